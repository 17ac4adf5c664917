//! The signals that ask a program to end.

use std::io;

use futures::future::select_all;
use tokio::signal::unix::{Signal, SignalKind, signal};

pub const ENDING: [i32; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];

pub struct Signals(Vec<Signal>);

impl Signals {
    pub fn listen() -> io::Result<Self> {
        ENDING
            .iter()
            .map(|number| signal(SignalKind::from_raw(*number)))
            .collect::<io::Result<_>>()
            .map(Self)
    }

    /// Waits for SIGINT alone.
    pub async fn interrupt(&mut self) {
        self.0[0].recv().await;
    }

    /// The number of the next one to arrive.
    pub async fn next(&mut self) -> i32 {
        ENDING[select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await.1]
    }
}
