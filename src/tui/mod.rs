//! The explorer.
//!
//! A [`Message`] comes in, [`App::update`] changes the state and returns [`Effect`]s, and the views
//! only read. Everything slow is an effect, whose result comes back as another message.

mod effects;
mod history;
mod keys;
mod message;
mod save;
mod state;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod update;
mod view;
mod watch;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

pub use state::{App, Start};

use self::effects::Effects;
use self::message::{Effect, Message};
use self::terminal::Screen;
use self::theme::Theme;
use self::view::draw;
use crate::config::Config;
use crate::engine::{Engine, Event};
use crate::report::History;
use crate::signals::Signals;

/// Results are drawn this often while they stream in.
const FRAME: Duration = Duration::from_millis(33);
/// How often a spinner moves.
const PULSE: Duration = Duration::from_millis(100);
/// A rerun is usually over within this, and then one frame can show both the key and the result.
const RERUN_GRACE: Duration = Duration::from_millis(5);
const MESSAGES_PER_TURN: usize = 256;

/// Runs until the user quits, or a signal ends it, which is then returned.
pub async fn explore(
    engine: Arc<Engine>,
    config: &Config,
    mut app: App,
) -> io::Result<Option<i32>> {
    let (sender, mut messages) = mpsc::unbounded_channel();
    let theme = Theme::from_environment(&config.explorer.colors);
    let mut effects = Effects::new(engine, History::of(config), sender);
    let mut signals = Signals::listen()?;
    let mut screen = Screen::enter(config.explorer.mouse)?;
    let mut pending = app.first_effects();
    let mut next_frame = Some(Instant::now());
    let mut inbox = Vec::new();
    let mut drawn = Instant::now();
    let mut answered: Option<Instant> = None;
    loop {
        if next_frame.is_some_and(|due| due <= Instant::now()) {
            pending.extend(app.prepare_frame());
            screen.draw(|frame| draw(frame, &app, &theme))?;
            drawn = Instant::now();
            next_frame = app.is_animated().then(|| drawn + PULSE);
        }
        for effect in pending.drain(..) {
            match effect {
                Effect::Quit => return Ok(None),
                Effect::Suspend => screen.suspend()?,
                Effect::Copy(text) => screen.copy(&text)?,
                Effect::Edit(path, line) => {
                    inbox.extend(screen.edit(&path, line, &mut signals).await?.map(Message::Failed))
                }
                Effect::Background(task) => {
                    effects.start(task);
                    continue;
                }
            }
            next_frame = Some(Instant::now());
        }
        tokio::select! {
            biased;
            signal = signals.next() => return Ok(Some(signal)),
            () = std::future::ready(()), if !inbox.is_empty() => {}
            input = screen.input() => inbox.push(Message::Input(input?)),
            _ = messages.recv_many(&mut inbox, MESSAGES_PER_TURN) => {}
            () = sleep_until(next_frame.unwrap_or(drawn)), if next_frame.is_some() => {}
        }
        for message in std::mem::take(&mut inbox) {
            // A GPU's answer to a save is drawn at once, although the run goes on for the host's check.
            let is_first_answer = matches!(message, Message::Engine(Event::Answered(..)))
                && answered.replace(Instant::now()).is_none_or(|last| last.elapsed() > FRAME);
            let is_streamed = matches!(message, Message::Engine(_)) && !is_first_answer;
            let was_running = app.is_running();
            pending.extend(app.update(message));
            let due = if is_streamed {
                drawn + FRAME
            } else if app.is_running() && !was_running {
                Instant::now() + RERUN_GRACE
            } else {
                Instant::now()
            };
            // A frame that is already planned for a rerun is not brought forward by its first event.
            next_frame = Some(
                next_frame
                    .filter(|planned| {
                        *planned < due || (is_streamed && *planned < Instant::now() + RERUN_GRACE)
                    })
                    .unwrap_or(due),
            );
        }
    }
}
