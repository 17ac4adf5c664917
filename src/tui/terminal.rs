//! Taking the terminal, lending it out, and always giving it back.

use std::ffi::OsString;
use std::io::{self, BufWriter, Stdout};
use std::path::Path;
use std::{env, panic};

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture, Event,
    EventStream, MouseEventKind,
};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use futures::{FutureExt, StreamExt};
use ratatui::backend::CrosstermBackend;
use ratatui::{Frame, Terminal};
use rustix::process::Signal;

use crate::signals::Signals;

pub struct Screen {
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    /// Absent while another program has the keyboard.
    events: Option<EventStream>,
    mouse: bool,
}

impl Screen {
    pub fn enter(mouse: bool) -> io::Result<Self> {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            restore();
            report(info);
            // On another thread, the explorer would otherwise go on drawing without its screen.
            std::process::exit(101);
        }));
        let mut screen = Self { terminal: blank()?, events: None, mouse };
        screen.take()?;
        Ok(screen)
    }

    fn take(&mut self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        execute!(
            io::stdout(),
            EnterAlternateScreen,
            terminal::Clear(terminal::ClearType::All),
            EnableBracketedPaste
        )?;
        if self.mouse {
            execute!(io::stdout(), EnableMouseCapture)?;
        }
        self.events = Some(EventStream::new());
        Ok(())
    }

    fn release(&mut self) {
        self.events = None;
        restore();
    }

    /// Forgets what was drawn, so that the next frame is drawn whole.
    fn retake(&mut self) -> io::Result<()> {
        self.terminal = blank()?;
        self.take()
    }

    pub fn draw(&mut self, view: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        self.terminal.draw(view).map(drop)
    }

    /// The next event that could change anything.
    pub async fn input(&mut self) -> io::Result<Event> {
        let events = self.events.get_or_insert_with(EventStream::new);
        loop {
            match events.next().await.unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))? {
                Event::Mouse(mouse)
                    if matches!(
                        mouse.kind,
                        MouseEventKind::Moved | MouseEventKind::Drag(_) | MouseEventKind::Up(_)
                    ) => {}
                event => return Ok(event),
            }
        }
    }

    /// By OSC 52, which crosses ssh.
    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))
    }

    pub fn suspend(&mut self) -> io::Result<()> {
        self.release();
        rustix::process::kill_current_process_group(Signal::TSTP)?;
        self.retake()
    }

    /// Returns what went wrong with the editor, if anything.
    pub async fn edit(
        &mut self,
        file: &Path,
        line: Option<u32>,
        signals: &mut Signals,
    ) -> io::Result<Option<String>> {
        let chosen = ["VISUAL", "EDITOR"]
            .iter()
            .find_map(|name| env::var(name).ok().filter(|command| !command.trim().is_empty()));
        let command = chosen.unwrap_or_else(|| "vi".into());
        let words = shell_words::split(&command).unwrap_or_default();
        let Some((program, arguments)) = words.split_first() else {
            return Ok(Some(format!("cannot read the editor's command: {command}")));
        };
        self.release();
        let ended = tokio::process::Command::new(program)
            .args(arguments)
            .args(place_arguments(program, &std::path::absolute(file)?, line))
            .status()
            .await;
        // A Ctrl-C meant for the editor came here too.
        signals.interrupt().now_or_never();
        self.retake()?;
        Ok(ended.err().map(|error| format!("cannot run {program}: {error}; set $EDITOR")))
    }
}

/// How to tell an editor where to start. Most take `+LINE` before the file, as vi does.
fn place_arguments(editor: &str, file: &Path, line: Option<u32>) -> Vec<OsString> {
    let Some(line) = line else { return vec![file.into()] };
    let mut with_line = OsString::from(file);
    with_line.push(format!(":{line}"));
    match editor.rsplit('/').next() {
        Some("code" | "code-insiders" | "codium" | "cursor") => vec!["--goto".into(), with_line],
        Some("subl" | "zed" | "hx") => vec![with_line],
        _ => vec![format!("+{line}").into(), file.into()],
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.release();
    }
}

fn blank() -> io::Result<Terminal<CrosstermBackend<BufWriter<Stdout>>>> {
    Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout())))
}

/// Carries on past errors: the terminal may be gone, and each step helps on its own.
fn restore() {
    let _ = execute!(
        io::stdout(),
        DisableMouseCapture,
        DisableBracketedPaste,
        LeaveAlternateScreen,
        cursor::Show
    );
    let _ = terminal::disable_raw_mode();
}
