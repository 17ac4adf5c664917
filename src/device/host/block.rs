//! One block, run as coroutines on one system thread.
//!
//! A coroutine runs thread after thread until one has to wait, so a kernel without barriers or
//! wave operations needs only one.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::rc::Rc;
use std::sync::Barrier;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::wave::{self, Progress, Wait};
use crate::compile::HOST_SHARED_GUARD;
use crate::device::{DeviceError, Dim, Launch, POISON, Result};

const STACK_BYTES: usize = 512 << 10;

thread_local! {
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// The exports of a library that was built around `host.h`.
#[derive(Clone, Copy)]
pub struct Code {
    pub entry: unsafe extern "C" fn(arguments: *const u8),
    /// Tells the kernel's code which thread it now is.
    pub switch: unsafe extern "C" fn(to: &Position),
    /// Gives the starts of this system thread's static and dynamic shared memory.
    pub shared: unsafe extern "C" fn(starts: &mut [*mut u8; 2]),
}

/// What the threads that waited together handed in.
#[repr(C)]
struct Meeting {
    lanes: u64,
    values: [u64; 64],
    votes: u32,
}

type Suspender = Yielder<*const Meeting, (usize, Wait)>;

#[repr(C)]
pub struct Position {
    thread: Dim,
    block: Dim,
    block_size: Dim,
    grid_size: Dim,
    wave_size: c_int,
    lane: u32,
    wait: extern "C" fn(&Running<'_>, &Wait) -> *const Meeting,
    coroutine: *const (),
}

struct Running<'a> {
    suspender: &'a Suspender,
    code: Code,
    thread: usize,
    position: Position,
}

extern "C" fn wait(running: &Running<'_>, wait: &Wait) -> *const Meeting {
    let meeting = running.suspender.suspend((running.thread, *wait));
    // SAFETY: the library is loaded, and the position lives on this coroutine's stack.
    unsafe { (running.code.switch)(&running.position) };
    meeting
}

/// A thread that is stopped at a barrier or a wave operation.
struct Stopped {
    coroutine: Coroutine<*const Meeting, (usize, Wait), ()>,
    progress: Progress,
}

/// The stopped threads by index. The others have finished.
struct Block(Vec<Option<Stopped>>);

/// `grid` is the barrier that all blocks of a cooperative launch share.
pub fn run(
    code: Code,
    launch: &Launch,
    index: u64,
    wave_size: usize,
    arguments: &[u8],
    grid: Option<&Barrier>,
) -> Result<()> {
    let (launch, arguments, threads) =
        (*launch, arguments.as_ptr(), launch.block.volume() as usize);
    let guard = poison_shared(code, launch.shared as usize);
    let started = Rc::new(Cell::new(0));
    let mut block = Block(Vec::new());
    while started.get() < threads {
        let started = Rc::clone(&started);
        let coroutine = Coroutine::with_stack(stack()?, move |suspender: &Suspender, _| {
            let block = launch.grid.point(index);
            while started.get() < threads {
                let thread = started.replace(started.get() + 1);
                let position = Position {
                    thread: launch.block.point(thread as u64),
                    block,
                    block_size: launch.block,
                    grid_size: launch.grid,
                    wave_size: wave_size as c_int,
                    lane: (thread & (wave_size - 1)) as u32,
                    wait,
                    coroutine: std::ptr::null(),
                };
                let mut running = Running { suspender, code, thread, position };
                running.position.coroutine = (&raw const running).cast();
                // SAFETY: the arguments fit the kernel's parameters and outlive `run`, after which
                // no coroutine is resumed.
                unsafe {
                    (code.switch)(&running.position);
                    (code.entry)(arguments);
                }
            }
        });
        block.resume(Stopped { coroutine, progress: Progress::default() }, std::ptr::null());
    }
    block.finish(wave_size, grid);
    // SAFETY: the guard lies in the library's thread-local memory, and the kernel has finished.
    if unsafe { *guard } != [POISON; _] {
        let bytes = launch.shared;
        return Err(DeviceError::Violation(format!(
            "the kernel wrote past the {bytes} bytes of dynamic shared memory that it was launched with"
        )));
    }
    Ok(())
}

/// A GPU's shared memory starts as rubbish, and a kernel that relies on zeros must not pass here.
/// Returns the guard that follows the `dynamic` bytes.
fn poison_shared(code: Code, dynamic: usize) -> *const [u8; HOST_SHARED_GUARD] {
    let mut starts = [std::ptr::null_mut(); 2];
    // SAFETY: both starts are in one block of thread-local memory, which has room for the guard
    // after any size that a launch is allowed. The state that lies between them is set anew for each thread.
    unsafe {
        (code.shared)(&mut starts);
        let [first, second] = starts;
        first.min(second).write_bytes(
            POISON,
            second.addr().saturating_sub(first.addr()) + dynamic + HOST_SHARED_GUARD,
        );
        second.add(dynamic).cast()
    }
}

fn stack() -> Result<DefaultStack> {
    let stack = STACKS.with_borrow_mut(Vec::pop).map_or_else(|| DefaultStack::new(STACK_BYTES), Ok);
    stack.map_err(|error| DeviceError::Refused(format!("no memory for a thread's stack: {error}")))
}

impl Block {
    fn resume(&mut self, mut stopped: Stopped, meeting: *const Meeting) {
        match stopped.coroutine.resume(meeting) {
            CoroutineResult::Yield((thread, wait)) => {
                stopped.progress.reach(wait);
                if self.0.len() <= thread {
                    self.0.resize_with(thread + 1, || None);
                }
                self.0[thread] = Some(stopped);
            }
            CoroutineResult::Return(()) => {
                STACKS.with_borrow_mut(|stacks| stacks.push(stopped.coroutine.into_stack()))
            }
        }
    }

    fn release(&mut self, threads: impl Iterator<Item = usize>, meeting: &Meeting) {
        for thread in threads {
            if let Some(stopped) = self.0[thread].take() {
                self.resume(stopped, meeting);
            }
        }
    }

    fn finish(mut self, wave_size: usize, grid: Option<&Barrier>) {
        let threads = self.0.len();
        while self.0.iter().any(Option::is_some) {
            for first in (0..threads).step_by(wave_size) {
                while self.advance_wave(first..threads.min(first + wave_size)).is_some() {}
            }
            // `host_groups.h` marks the grid's barrier with a mask.
            if let Some(grid) = grid
                && self.0.iter().flatten().any(|stopped| stopped.progress.wait.mask != 0)
            {
                grid.wait();
            }
            let votes =
                self.0.iter().flatten().filter(|stopped| stopped.progress.wait.value != 0).count();
            self.release(0..threads, &Meeting { lanes: 0, values: [0; 64], votes: votes as u32 });
        }
    }

    /// Carries out one wave operation, unless every lane has finished or is at the barrier.
    fn advance_wave(&mut self, wave: std::ops::Range<usize>) -> Option<()> {
        let stopped = &self.0[wave.clone()];
        let waiting = stopped
            .iter()
            .enumerate()
            .filter_map(|(lane, stopped)| Some((lane, &stopped.as_ref()?.progress)));
        let lanes = wave::next_group(waiting.clone())?;
        let mut meeting = Meeting { lanes, values: [0; 64], votes: 0 };
        waiting.clone().for_each(|(lane, progress)| meeting.values[lane] = progress.wait.value);
        if waiting.count() == lanes.count_ones() as usize {
            self.0[wave.clone()]
                .iter_mut()
                .flatten()
                .for_each(|stopped| stopped.progress.reconverge());
        }
        let first = wave.start;
        self.release(wave.filter(|thread| lanes >> (thread - first) & 1 == 1), &meeting);
        Some(())
    }
}
