//! Drawing. A view reads the state, and notes only where it put things.

mod axes;
mod canvas;
mod causes;
mod chrome;
mod code;
mod columns;
mod curves;
mod devices;
mod grid;
mod help;
mod history;
mod kernel;
mod kernel_list;
mod measure;
mod picker;
mod result;
mod scenarios;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::widgets::{Paragraph, Wrap};

use self::canvas::Canvas;
use super::state::{App, Mode, Tab};
use super::theme::Theme;

const SMALLEST: (u16, u16) = (40, 12);

pub fn draw(frame: &mut Frame<'_>, app: &App, theme: &Theme) {
    app.hits.borrow_mut().clear();
    let area = frame.area();
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        let notice = format!("hipscope needs {}×{}", SMALLEST.0, SMALLEST.1);
        return frame.render_widget(Paragraph::new(notice).wrap(Wrap { trim: true }), area);
    }
    let canvas = &mut Canvas { frame, app, theme };
    let footer = Constraint::Length(chrome::footer_height(app, area.width));
    let [header, body, footer] =
        Layout::vertical([Constraint::Length(1), Constraint::Fill(1), footer]).areas(area);
    chrome::header(canvas, header);
    match app.tab {
        Tab::Devices => devices::draw(canvas, body),
        Tab::Scenarios => scenarios::draw(canvas, body),
        Tab::Kernel => kernel::draw(canvas, body),
        Tab::History => history::draw(canvas, body),
        Tab::Measure => measure::draw(canvas, body),
    }
    chrome::footer(canvas, footer);
    if let Mode::Help(scroll) = &app.mode {
        help::draw(canvas, body, scroll);
    }
}
