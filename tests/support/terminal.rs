//! The explorer in a real pseudo-terminal.

use std::io::{Read, Write};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

use super::{Home, binary};

pub struct Terminal {
    pub parser: vt100::Parser,
    /// Everything that was written to it.
    pub raw: Vec<u8>,
    pub started: Instant,
    /// When the last of that arrived, which leaves out the time that it takes to read it here.
    pub written: Instant,
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    output: mpsc::Receiver<(Instant, Vec<u8>)>,
}

impl Terminal {
    pub fn open(home: &Home, arguments: &str, cols: u16, rows: u16) -> Self {
        let pair = portable_pty::native_pty_system()
            .openpty(PtySize { rows, cols, ..PtySize::default() })
            .unwrap();
        let mut command = CommandBuilder::new(binary());
        command.args(shell_words::split(arguments).unwrap());
        command.cwd(home.path(""));
        home.variables.iter().for_each(|(name, value)| command.env(name, value));
        let (mut reader, (sender, output)) =
            (pair.master.try_clone_reader().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            let mut chunk = [0; 1 << 16];
            while let Ok(length @ 1..) = reader.read(&mut chunk) {
                let _ = sender.send((Instant::now(), chunk[..length].to_vec()));
            }
        });
        let started = Instant::now();
        let child = pair.slave.spawn_command(command).unwrap();
        Self {
            parser: vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0),
            raw: Vec::new(),
            started,
            written: started,
            child,
            keys: pair.master.take_writer().unwrap(),
            master: pair.master,
            output,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        self.parser.screen_mut().set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
        self
    }

    pub fn screen(&self) -> String {
        self.parser.screen().contents()
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, holds: impl Fn(&vt100::Screen) -> bool) -> &mut Self {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !holds(self.parser.screen()) {
            let chunk =
                self.output.recv_timeout(deadline.saturating_duration_since(Instant::now()));
            self.take(chunk.unwrap_or_else(|_| panic!("never saw {what} in:\n{}", self.screen())));
        }
        self
    }

    #[track_caller]
    pub fn sees(&mut self, text: &str) -> &mut Self {
        self.until(&format!("`{text}`"), |screen| screen.contents().contains(text))
    }

    #[track_caller]
    pub fn loses(&mut self, text: &str) -> &mut Self {
        self.until(&format!("`{text}` go"), |screen| !screen.contents().contains(text))
    }

    /// Takes in what arrives until nothing has for `pause`.
    pub fn settle(&mut self, pause: Duration) -> &mut Self {
        while let Ok(chunk) = self.output.recv_timeout(pause) {
            self.take(chunk);
        }
        self
    }

    fn take(&mut self, (written, chunk): (Instant, Vec<u8>)) {
        self.written = written;
        self.parser.process(&chunk);
        self.raw.extend(chunk);
    }

    /// Waits for the end, checks that the terminal was given back, and returns the exit code.
    #[track_caller]
    pub fn ends(&mut self) -> u32 {
        self.until("the normal screen", |screen| {
            !screen.alternate_screen() && !screen.hide_cursor()
        });
        let code = self.child.wait().unwrap().exit_code();
        assert_eq!(self.parser.screen().mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        assert!(
            format!("{:?}", self.master.get_termios().unwrap().local_flags).contains("ICANON"),
            "the terminal is still raw"
        );
        code
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = self.child.kill();
        }
    }
}
