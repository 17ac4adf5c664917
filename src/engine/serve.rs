//! A helper process, from the inside.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs, thread};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Resource, Rlimit, Signal};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::protocol::{self, CompilerRequest, HELPER_FLAG, Role, Setup, Update, WorkerRequest};
use crate::compile::Toolchain;
use crate::device::gpu::Runtime;
use crate::device::host::Host;
use crate::device::{Device, DeviceInfo, Discovery};
use crate::execute::{Executor, Job, Programs};
use crate::vendor::{Backend, Paths, process};
use crate::{reproducer, signals};

/// If the engine started this process as a helper, serves it until it hangs up.
pub fn serve_if_helper() -> Option<ExitCode> {
    let [_, flag, scratch]: [OsString; 3] = env::args_os().collect::<Vec<_>>().try_into().ok()?;
    if flag != HELPER_FLAG {
        return None;
    }
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned().ok()?);
    // The engine always passes a socket. Without one, somebody typed the flag, and the folder is
    // not ours to remove.
    socket.local_addr().ok()?;
    // Crashes are expected here, and a runtime's core file can be as large as the GPU's memory.
    let _ =
        rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    // Setting TMPDIR would do the same, but it is part of the key of comgr's cache, so every helper
    // would start with that cache empty.
    let _ = tempfile::env::override_temp_dir(scratch.as_ref());
    process::ignore(&signals::ENDING);
    process::buffer_by_line();

    let channel = Channel(socket);
    thread::scope(|scope| {
        scope.spawn(|| channel.await_hang_up(scratch.as_ref()));
        let served = std::panic::catch_unwind(|| channel.serve());
        if let Ok(Err(error)) = served {
            eprintln!("{error}");
        }
        end(scratch.as_ref())
    })
}

/// Ends this process and its children with SIGKILL. `exit` would run the runtime's exit handlers,
/// which wait for a kernel that may never end.
fn end(scratch: &Path) -> ! {
    let _ = fs::remove_dir_all(scratch);
    let _ = rustix::process::kill_process_group(rustix::process::getpid(), Signal::KILL);
    std::process::abort()
}

struct Channel(UnixStream);

impl Channel {
    /// Ends the process when the parent goes, however it goes and whatever this one is doing.
    fn await_hang_up(&self, scratch: &Path) {
        while poll(&mut [PollFd::new(&self.0, PollFlags::RDHUP)], None).is_err() {}
        end(scratch);
    }

    fn receive<T: DeserializeOwned>(&self) -> io::Result<T> {
        let mut length = [0; 4];
        (&self.0).read_exact(&mut length)?;
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        (&self.0).read_exact(&mut frame)?;
        rmp_serde::from_slice(&frame).map_err(io::Error::other)
    }

    fn send(&self, reply: &impl Serialize) -> io::Result<()> {
        process::flush();
        (&self.0).write_all(&protocol::encode(reply).map_err(io::Error::other)?)
    }

    fn serve(&self) -> io::Result<()> {
        let Setup { role, backend, paths } = self.receive()?;
        match role {
            Role::Worker => self.work(backend, &paths),
            Role::Compiler(runtime) => {
                self.compile(&Toolchain::load(backend, &paths, runtime.as_deref()))
            }
        }
    }

    fn compile(&self, toolchain: &Toolchain) -> io::Result<()> {
        loop {
            match self.receive()? {
                CompilerRequest::Describe => self.send(&toolchain.info()),

                CompilerRequest::Build(target, unit) => self.send(&toolchain.build(&target, &unit)),
            }?;
        }
    }

    fn work(&self, backend: Backend, paths: &Paths) -> io::Result<()> {
        let loaded = (backend != Backend::Host).then(|| Runtime::load(backend, paths));
        let runtime = loaded.as_ref().and_then(|loaded| loaded.as_ref().ok());
        let devices = std::cell::LazyCell::new(|| runtime.map_or(Ok(Vec::new()), Runtime::devices));
        let open = |info: DeviceInfo, targets| -> Result<Box<dyn Device>, String> {
            match &loaded {
                Some(Ok(runtime)) => {
                    Ok(Box::new(runtime.open(info, targets).map_err(|error| error.to_string())?))
                }
                Some(Err(error)) => Err(error.to_string()),
                None => Ok(Box::new(Host::new(info))),
            }
        };
        let mut executor = None;
        let mut job = Job::default();
        let mut programs = Programs::default();
        loop {
            match (self.receive()?, executor.as_mut()) {
                (WorkerRequest::Discover, _) => self.send(&Discovery {
                    backend,
                    runtime: loaded.as_ref().map(|loaded| {
                        loaded.as_ref().map(|runtime| runtime.info.clone()).map_err(Clone::clone)
                    }),
                    devices: devices.clone().unwrap_or_default(),
                    failure: devices.as_ref().err().map(ToString::to_string),
                }),
                (WorkerRequest::Health, _) => self.send(
                    &devices.iter().flatten().map(|info| runtime?.health(info)).collect::<Vec<_>>(),
                ),
                (WorkerRequest::Open { device, targets }, _) => self.send(
                    &open(*device, targets).map(|opened| executor = Some(Executor::new(opened))),
                ),
                (WorkerRequest::Run { job: next, recipe, programs: sent }, Some(executor)) => {
                    job = Job { recipe: recipe.unwrap_or(job.recipe), ..*next };
                    programs = sent.unwrap_or(programs);
                    let execution = executor.run(&job, &programs, &|progress| {
                        drop(self.send(&Update::Progress(progress)))
                    });
                    self.send(&Update::Finished(Box::new(execution)))
                }
                (WorkerRequest::Reproduce(request), Some(executor)) => {
                    self.send(&reproducer::write(executor, &request))
                }
                (WorkerRequest::Probe { program, kernel, dynamic_shared }, Some(executor)) => self
                    .send(
                        &executor
                            .probe(&program, &kernel, dynamic_shared)
                            .map_err(|error| error.to_string()),
                    ),
                (_, None) => Err(io::Error::other("no device is open")),
            }?;
        }
    }
}
