//! The signals that ask a program to end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, thread};

use futures::future::select_all;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// SIGHUP is last, since it may be left out.
pub const ENDING: [i32; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];

/// How long signals are still ignored once nobody listens. A scheduler may send one twice, and the
/// reports of an interrupted run are yet to be written.
const GRACE: Duration = Duration::from_secs(2);

pub struct Signals {
    streams: Vec<Signal>,
    /// Once this is set, the signals end the process as they usually do.
    are_fatal: Arc<AtomicBool>,
}

impl Drop for Signals {
    fn drop(&mut self) {
        let are_fatal = Arc::clone(&self.are_fatal);
        // If the process is still there by then, it may be stuck on a file.
        let _ = thread::Builder::new().spawn(move || {
            thread::sleep(GRACE);
            are_fatal.store(true, Ordering::Relaxed);
        });
    }
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        let are_fatal = Arc::default();
        let listen = |number| {
            signal_hook::flag::register_conditional_default(number, Arc::clone(&are_fatal))?;
            signal(SignalKind::from_raw(number))
        };
        let wanted = ENDING.into_iter().filter(|it| *it != libc::SIGHUP || !is_under_nohup());
        let streams = wanted.map(listen).collect::<io::Result<_>>()?;
        Ok(Self { streams, are_fatal })
    }

    /// Waits for SIGINT alone.
    pub async fn interrupt(&mut self) {
        self.streams[0].recv().await;
    }

    /// The number of the next one to arrive.
    pub async fn next(&mut self) -> i32 {
        ENDING[select_all(self.streams.iter_mut().map(|signal| Box::pin(signal.recv()))).await.1]
    }
}

/// Whether the process was started with SIGHUP ignored, to outlive its terminal.
#[allow(unsafe_code)]
fn is_under_nohup() -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
