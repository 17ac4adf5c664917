//! Times and memory of whole processes.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::support::children_of;

/// The driver may still be tidying up after the last process.
pub const PAUSE: Duration = Duration::from_millis(250);

pub fn median(samples: usize, mut sample: impl FnMut() -> Duration) -> Duration {
    let mut times: Vec<_> = (0..samples).map(|_| sample()).collect();
    times.sort();
    times[samples / 2]
}

pub fn time(mut command: Command) -> Duration {
    thread::sleep(PAUSE);
    let start = Instant::now();
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    assert!(matches!(status.code(), Some(0 | 1)), "{command:?}: {status}");
    start.elapsed()
}

/// A field of `/proc/PID/status`, in bytes.
pub fn memory(process: u32, field: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse::<u64>().ok())
        .unwrap_or(0)
        << 10
}

/// The time, and the peak memory of the largest process.
pub fn weigh(mut command: Command) -> (Duration, u64) {
    thread::sleep(PAUSE);
    let (start, mut peak) = (Instant::now(), 0);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        peak = children_of(child.id())
            .into_iter()
            .chain([child.id()])
            .map(|process| memory(process, "VmHWM:"))
            .fold(peak, u64::max);
        thread::sleep(Duration::from_millis(5));
    }
    assert!(matches!(child.wait().unwrap().code(), Some(0 | 1)), "{command:?}");
    (start.elapsed(), peak)
}

/// The processor time that all of a process's threads have used.
pub fn busy(process: u32) -> Duration {
    let own = |thread: fs::DirEntry| {
        let statistics = fs::read_to_string(thread.path().join("schedstat")).ok()?;
        statistics.split(' ').next()?.parse().ok().map(Duration::from_nanos)
    };
    fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten().filter_map(own).sum()
}
