//! A kernel's thread, run as a coroutine.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use corosensei::stack::{DefaultStack, Stack, StackPointer};
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::checker::{AccessKind, Checker};
use super::library::Entry;
use super::wave::{Operation, Wait};
use crate::device::{DeviceError, Dim, Result};

const STACK_BYTES: usize = 512 << 10;
/// How many accesses make a long turn. A thread that waits in a way that is not recognised gives way then.
const TURN: u32 = 1 << 20;
/// How many plain accesses an atomic or volatile one counts as.
const STRONG_COST: u32 = 32;
/// A thread is taken to be spinning once it has repeated one access this often in vain,
const REPEATS: u32 = 3;
/// or has made this many volatile or atomic reads and no volatile write.
const READS_IN_A_ROW: u32 = 1024;

thread_local! {
    /// Coroutines whose last thread has finished.
    static IDLE: RefCell<Vec<Thread>> = const { RefCell::new(Vec::new()) };
    static RUNNING: Cell<*const Running<'static>> = const { Cell::new(ptr::null()) };
}

/// What a kernel reads as `threadIdx` and the like.
#[repr(C)]
pub struct Position {
    pub thread: Dim,
    pub block: Dim,
    pub block_size: Dim,
    pub grid_size: Dim,
    pub wave_size: c_int,
    pub lane: u32,
}

/// What the threads on one system thread share. It outlives them.
pub struct Context<'a> {
    pub entry: Entry,
    pub arguments: *const u8,
    pub checker: Option<&'a RefCell<Checker>>,
}

#[derive(Clone, Copy)]
pub enum Stop {
    Finished,
    /// It was about to make an access that must not be made.
    Killed,
    Waits(Wait),
}

/// A context, and the result of what the thread waited for.
type Resumption = (*const Context<'static>, u64);

/// It is boxed because it moves at every switch.
pub struct Thread(Box<Coroutine<Resumption, Signal, (), StaggeredStack>>);

/// A [`Stop`] that fits in a register: null, [`KILLED`], or a wait on the thread's own stack.
type Signal = *const Wait;
const KILLED: Signal = ptr::dangling();

/// Stacks start at different places in their pages. Otherwise the tops of all would compete for the
/// same few lines of the processor's cache.
struct StaggeredStack {
    pages: DefaultStack,
    unused: usize,
}

// SAFETY: this is the same stack with its guard page, less an aligned piece at its start.
unsafe impl Stack for StaggeredStack {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.pages.base().get() - self.unused).unwrap_or(self.pages.base())
    }

    fn limit(&self) -> StackPointer {
        self.pages.limit()
    }
}

/// The thread that is running, as its hooks see it.
pub struct Running<'a> {
    pub context: &'a Context<'a>,
    suspender: &'a Yielder<Resumption, Signal>,
    stack_top: usize,
    fuel: Cell<u32>,
    reads_in_a_row: Cell<u32>,
    polls: [Cell<Poll>; 4],
}

#[derive(Clone, Copy, Default)]
struct Poll {
    /// A hash of the access and of what it found.
    fingerprint: u64,
    repeats: u32,
}

impl Thread {
    /// One that is idle, or else a new one.
    #[inline]
    pub fn take() -> Result<Self> {
        IDLE.with_borrow_mut(Vec::pop).map_or_else(Self::new, Ok)
    }

    #[cold]
    fn new() -> Result<Self> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let pages = DefaultStack::new(STACK_BYTES).map_err(|error| {
            DeviceError::Refused(format!("no memory for a thread's stack: {error}"))
        })?;
        let stack_top = pages.base().get();
        let stack =
            StaggeredStack { pages, unused: COUNT.fetch_add(1, Ordering::Relaxed) * 448 % 4096 };
        Ok(Self(Box::new(Coroutine::with_stack(
            stack,
            move |suspender, (mut context, _): Resumption| {
                loop {
                    let running = Running {
                        // SAFETY: a context outlives the threads that are resumed with it.
                        context: unsafe { &*context },
                        suspender,
                        stack_top,
                        fuel: TURN.into(),
                        reads_in_a_row: 0.into(),
                        polls: Default::default(),
                    };
                    running.make_current();
                    // SAFETY: the arguments fit the kernel's parameters, and the library is loaded.
                    unsafe { (running.context.entry)(running.context.arguments) };
                    (context, _) = suspender.suspend(ptr::null());
                }
            },
        ))))
    }

    /// Runs the thread from its start or from where it waited.
    #[inline]
    pub fn resume(&mut self, context: &Context<'_>, result: u64) -> Stop {
        match self.0.resume((ptr::from_ref(context).cast(), result)) {
            CoroutineResult::Yield(signal) if signal != KILLED => {
                // SAFETY: the wait lies on the stack of the thread, which is suspended.
                unsafe { signal.as_ref() }.map_or(Stop::Finished, |wait| Stop::Waits(*wait))
            }
            _ => Stop::Killed,
        }
    }

    /// Keeps the coroutine of a finished thread for another.
    #[inline]
    pub fn recycle(self) {
        IDLE.with_borrow_mut(|idle| idle.push(self));
    }

    /// Frees the stacks that only an unusually large number of waiting threads needed.
    pub fn trim_idle(kept: usize) {
        IDLE.with_borrow_mut(|idle| idle.truncate(kept));
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        // SAFETY: nothing on a suspended stack needs to be dropped. It must not be unwound instead,
        // because a kernel's frames cannot be.
        unsafe { self.0.force_reset() };
    }
}

impl Running<'_> {
    /// # Safety
    /// Only a hook may call this, and it must not keep the result.
    pub unsafe fn current<'a>() -> Option<&'a Running<'a>> {
        // SAFETY: a hook is called by a kernel, whose coroutine has made itself current.
        unsafe { RUNNING.get().cast::<Running<'a>>().as_ref() }
    }

    fn make_current(&self) {
        RUNNING.set(ptr::from_ref(self).cast());
    }

    pub fn wait(&self, wait: Wait) -> u64 {
        if wait.is_barrier() {
            self.reads_in_a_row.set(0);
        }
        let (_, result) = self.suspender.suspend(&raw const wait);
        self.make_current();
        result
    }

    pub fn kill(&self) -> ! {
        loop {
            self.suspender.suspend(KILLED);
        }
    }

    /// Whether the address is on this thread's own stack.
    pub fn owns(&self, address: usize) -> bool {
        self.stack_top.wrapping_sub(address) <= STACK_BYTES
    }

    /// Counts an access, and says whether the thread's turn is over.
    pub fn spend(&self, cost: u32) -> bool {
        let left = self.fuel.get().checked_sub(cost);
        self.fuel.set(left.unwrap_or(TURN));
        left.is_none()
    }

    /// Lets other threads run before an atomic or volatile access, if they should.
    /// `fingerprint` stands for the address, the operand and the value that is there now.
    pub fn give_way(&self, kind: AccessKind, caller: usize, fingerprint: u64) {
        let mut is_spinning = self.spend(STRONG_COST);
        if kind == AccessKind::VolatileWrite {
            self.reads_in_a_row.set(0);
            for poll in &self.polls {
                poll.take();
            }
        } else {
            let poll = &self.polls[(caller ^ caller >> 4) % self.polls.len()];
            let fingerprint = fingerprint ^ caller as u64;
            let repeats = if poll.get().fingerprint == fingerprint {
                poll.get().repeats.saturating_add(1)
            } else {
                0
            };
            poll.set(Poll { fingerprint, repeats });
            let reads = self.reads_in_a_row.get().wrapping_add(u32::from(!kind.writes()));
            self.reads_in_a_row.set(reads % READS_IN_A_ROW);
            is_spinning |= repeats >= REPEATS || reads == READS_IN_A_ROW;
        }
        if is_spinning {
            self.wait(Wait::new(Operation::Spin, caller));
        } else if matches!(kind, AccessKind::VolatileRead | AccessKind::VolatileWrite) {
            self.wait(Wait::new(Operation::Step, caller));
        }
    }
}
