//! Tones as the terminal shows them.

use ratatui::style::{Color, Style};
use ratatui::text::Span;

use crate::config::Colors;
use crate::execute::Status;
use crate::present::styled::{Line, Tone};

pub struct Theme {
    /// `None` under `NO_COLOR`. No colour is then ever set, since crossterm would reset bold and reverse with it.
    colors: Option<Colors>,
}

impl Theme {
    pub fn new(colors: Option<Colors>) -> Self {
        Self { colors }
    }

    pub fn from_environment(colors: &Colors) -> Self {
        Self::new(
            std::env::var_os("NO_COLOR")
                .is_none_or(|value| value.is_empty())
                .then(|| colors.clone()),
        )
    }

    fn colored(&self, pick: impl FnOnce(&Colors) -> Color, otherwise: Style) -> Style {
        self.colors.as_ref().map_or(otherwise, |colors| Style::new().fg(pick(colors)))
    }

    pub fn style(&self, tone: Tone) -> Style {
        let plain = Style::new();
        match tone {
            Tone::Plain => plain,
            Tone::Dim => plain.dim(),
            Tone::Strong => plain.bold(),
            Tone::Accent => self.colored(|it| it.accent, plain.bold()),
            Tone::Keyword => self.colored(|it| it.keyword, plain),
            Tone::Literal => self.colored(|it| it.literal, plain),
            Tone::Status(Status::Pass) => self.colored(|it| it.pass, plain),
            Tone::Status(Status::Quirk) => self.colored(|it| it.quirk, plain),
            Tone::Status(Status::Skip) => self.colored(|it| it.skip, plain.dim()),
            Tone::Status(_) => self.colored(|it| it.fail, plain).bold(),
        }
    }

    pub fn border(&self, focused: bool) -> Style {
        if focused {
            self.style(Tone::Accent)
        } else {
            self.colored(|it| it.border, Style::new().dim())
        }
    }

    /// The item under the cursor, in one colour throughout.
    pub fn cursor(&self, tone: Tone) -> Style {
        self.style(tone).reversed().not_dim()
    }

    pub fn line(&self, line: &Line) -> ratatui::text::Line<'static> {
        line.parts().map(|(tone, text)| Span::styled(text.to_owned(), self.style(tone))).collect()
    }
}
