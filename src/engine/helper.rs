//! A helper process, from its parent's side.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use futures::StreamExt;
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};

use super::output::{OutputCapture, Printed};
use super::protocol::{self, HELPER_FLAG, MAX_MESSAGE, Role, Setup};
use super::settings::Settings;
use crate::vendor::Backend;

/// Why a helper can no longer be used. The message has no subject, so that the caller can put "the
/// worker" or "the compiler" before it.
#[derive(Debug, thiserror::Error)]
#[error("{what}")]
pub struct HelperError {
    what: String,
    pub timed_out: bool,
    pub output: String,
}

impl HelperError {
    /// The message, followed by the line of the helper's output that best explains it.
    pub fn with_output(&self) -> String {
        // A runtime prints its error last, except that it may then add a remark about core dumps.
        let is_remark = |line: &str| {
            ["core dump", "coredump", "gpucore"]
                .iter()
                .any(|sign| line.to_lowercase().contains(sign))
        };
        let mut lines = self.output.lines().rev().map(str::trim);
        let assertion = lines.clone().find(|line| line.contains("ssertion `"));
        let last = assertion.or_else(|| lines.find(|line| !line.is_empty() && !is_remark(line)));
        last.map_or_else(|| self.what.clone(), |line| format!("{self}: {line}"))
    }
}

pub struct Helper {
    child: Child,
    socket: FramedRead<UnixStream, LengthDelimitedCodec>,
    output: pipe::Receiver,
    pub capture: OutputCapture,
    /// The helper's temporary folder, so that killing it leaves no files behind.
    _scratch: tempfile::TempDir,
}

impl Helper {
    pub async fn start(
        settings: &Settings,
        role: Role,
        backend: Backend,
    ) -> Result<Self, HelperError> {
        let unstarted = |error| HelperError {
            what: format!("could not be started: {error}"),
            timed_out: false,
            output: String::new(),
        };
        let mut helper = Self::spawn(settings).map_err(unstarted)?;
        helper.send(&Setup { role, backend, paths: settings.paths.clone() }).await?;
        Ok(helper)
    }

    fn spawn(settings: &Settings) -> io::Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let (output, writer) = io::pipe()?;
        let scratch = tempfile::TempDir::with_prefix("hipscope-")?;
        let child = Command::new(&settings.program)
            .arg(HELPER_FLAG)
            .arg(scratch.path())
            .stdin(OwnedFd::from(theirs))
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .process_group(0)
            .spawn()?;
        let socket = LengthDelimitedCodec::builder()
            .max_frame_length(MAX_MESSAGE)
            .new_read(UnixStream::from_std(ours)?);
        let output = pipe::Receiver::from_owned_fd(output.into())?;
        Ok(Self { child, socket, output, capture: OutputCapture::default(), _scratch: scratch })
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Sends a request and waits at most `limit` for its one reply.
    pub async fn ask<R: DeserializeOwned>(
        &mut self,
        request: &impl Serialize,
        limit: Duration,
    ) -> Result<R, HelperError> {
        let exchange = async {
            self.send(request).await?;
            self.receive().await
        };
        let reply = tokio::time::timeout(limit, exchange)
            .await
            .unwrap_or_else(|_| Err(self.timed_out(limit)))?;
        self.take_output();
        Ok(reply)
    }

    pub async fn send(&mut self, request: &impl Serialize) -> Result<(), HelperError> {
        let frame = protocol::encode(request)
            .map_err(|error| self.give_up(format!("could not be sent its work: {error}")))?;
        match self.socket.get_mut().write_all(&frame).await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.died().await),
        }
    }

    pub async fn receive<R: DeserializeOwned>(&mut self) -> Result<R, HelperError> {
        let (mut chunk, mut open) = ([0; 4096], true);
        loop {
            tokio::select! {
                biased;
                frame = self.socket.next() => return match frame {
                    Some(Ok(frame)) => rmp_serde::from_slice(&frame).map_err(|error| self.give_up(format!("sent a damaged reply: {error}"))),
                    _ => Err(self.died().await),
                },
                read = tokio::io::AsyncReadExt::read(&mut self.output, &mut chunk), if open => match read {
                    Ok(length @ 1..) => self.capture.push(&chunk[..length]),
                    _ => open = false,
                },
            }
        }
    }

    /// What the helper has printed since the last call. All that it wrote before replying is in the pipe.
    pub fn take_output(&mut self) -> Printed {
        let mut chunk = [0; 4096];
        // Bounded, in case something is still writing.
        for _ in 0..256 {
            let Ok(length @ 1..) = rustix::io::read(&self.output, &mut chunk) else { break };
            self.capture.push(&chunk[..length]);
        }
        std::mem::take(&mut self.capture).finish()
    }

    pub fn timed_out(&mut self, limit: Duration) -> HelperError {
        HelperError {
            timed_out: true,
            ..self.give_up(format!("did not finish within {}", humantime::format_duration(limit)))
        }
    }

    fn give_up(&mut self, what: String) -> HelperError {
        self.kill();
        HelperError { what, timed_out: false, output: self.take_output().text }
    }

    async fn died(&mut self) -> HelperError {
        // Killing first makes sure that the wait ends. A process that is already dying keeps its
        // own exit status.
        self.kill();
        let status = tokio::time::timeout(Duration::from_secs(2), self.child.wait())
            .await
            .ok()
            .and_then(Result::ok);
        let name = |signal| match signal {
            libc::SIGABRT => "aborted".into(),
            libc::SIGSEGV | libc::SIGBUS => "died of a bad memory access".into(),
            libc::SIGILL | libc::SIGTRAP => "died at a trap".into(),
            libc::SIGFPE => "died of an arithmetic fault".into(),
            libc::SIGKILL => "was killed".into(),
            other => format!("died of signal {other}"),
        };
        let exited = |code| format!("exited with status {code}");
        self.give_up(
            status
                .and_then(|status| status.signal().map(name).or(status.code().map(exited)))
                .unwrap_or_else(|| "stopped answering".into()),
        )
    }

    /// Kills the helper's whole process group, because a C++ compiler has children of its own. This
    /// one call is all that a crate such as `process-wrap` would replace.
    fn kill(&self) {
        if let Some(leader) = self.child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.kill();
    }
}
