//! A kernel's thread, run as a coroutine.

use std::cell::{Cell, RefCell};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use corosensei::stack::{DefaultStack, Stack, StackPointer};
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::checker::{AccessKind, Checker};
use super::library::Entry;
use super::wave::{Operation, Wait};
use crate::device::{DeviceError, Result};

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
    static IDLE: Cell<Vec<Thread>> = const { Cell::new(Vec::new()) };
    static RUNNING: Cell<*const Running<'static>> = const { Cell::new(ptr::null()) };
}

/// What the threads on one system thread share. It outlives them.
pub struct Context<'a> {
    pub entry: Entry,
    pub arguments: *const u8,
    pub checker: Option<&'a RefCell<Checker>>,
}

impl Context<'_> {
    /// Its address. One number goes to a coroutine in a register.
    #[inline(always)]
    pub fn handle(&self) -> u64 {
        ptr::from_ref(self).expose_provenance() as u64
    }
}

pub enum Stop<'a> {
    Finished,
    /// It was about to make an access that must not be made.
    Killed,
    Waits(&'a Wait),
}

/// It is boxed because it moves at every switch. It is given what [`Thread::resume`] takes.
pub struct Thread(Box<Coroutine<u64, Signal, (), StaggeredStack>>);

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
    pub checker: Option<&'a RefCell<Checker>>,
    suspender: &'a Yielder<u64, Signal>,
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
    #[cold]
    fn new() -> Result<Self> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let pages = DefaultStack::new(STACK_BYTES).map_err(|error| {
            DeviceError::Refused(format!("no memory for a thread's stack: {error}"))
        })?;
        let stack_top = pages.base().get();
        let stack =
            StaggeredStack { pages, unused: COUNT.fetch_add(1, Ordering::Relaxed) * 448 % 4096 };
        Ok(Self(Box::new(Coroutine::with_stack(stack, move |suspender, mut context: u64| {
            loop {
                // SAFETY: a thread starts with the handle of a context, which outlives it.
                let Context { entry, arguments, checker } =
                    unsafe { &*(context as *const Context<'static>) };
                let running = Running {
                    checker: *checker,
                    suspender,
                    stack_top,
                    fuel: TURN.into(),
                    reads_in_a_row: 0.into(),
                    polls: Default::default(),
                };
                running.make_current();
                // SAFETY: the arguments fit the kernel's parameters, and the library is loaded.
                unsafe { entry(*arguments) };
                context = suspender.suspend(ptr::null());
            }
        }))))
    }

    /// Runs the thread until it stops.
    ///
    /// # Safety
    /// At its start, `input` must be the [`Context::handle`] of a context that outlives it. Later
    /// it is the result of what the thread waited for.
    #[inline(always)]
    pub unsafe fn resume(&mut self, input: u64) -> Stop<'_> {
        match self.0.resume(input) {
            CoroutineResult::Yield(signal) if signal != KILLED => {
                // SAFETY: the wait lies on the stack of the thread, which is suspended.
                unsafe { signal.as_ref() }.map_or(Stop::Finished, Stop::Waits)
            }
            _ => Stop::Killed,
        }
    }
}

/// The system thread's coroutines whose last thread has finished. They are kept for its next launch.
pub struct IdleThreads {
    threads: Vec<Thread>,
    /// Only an unusually large number of waiting threads needs more stacks than this.
    kept: usize,
}

impl IdleThreads {
    pub fn new(kept: usize) -> Self {
        Self { threads: IDLE.take(), kept }
    }

    /// One that is idle, or else a new one.
    #[inline(always)]
    pub fn take(&mut self) -> Result<Thread> {
        match self.threads.pop() {
            Some(thread) => Ok(thread),
            None => Thread::new(),
        }
    }

    #[inline(always)]
    pub fn recycle(&mut self, thread: Thread) {
        self.threads.push(thread);
    }
}

impl Drop for IdleThreads {
    fn drop(&mut self) {
        self.threads.truncate(self.kept);
        IDLE.set(std::mem::take(&mut self.threads));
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
    #[inline(always)]
    pub unsafe fn current<'a>() -> Option<&'a Running<'a>> {
        // SAFETY: a hook is called by a kernel, whose coroutine has made itself current.
        unsafe { RUNNING.get().cast::<Running<'a>>().as_ref() }
    }

    #[inline(always)]
    fn make_current(&self) {
        RUNNING.set(ptr::from_ref(self).cast());
    }

    #[inline(always)]
    pub fn wait(&self, wait: &Wait) -> u64 {
        if wait.is_barrier() {
            self.reads_in_a_row.set(0);
        }
        let result = self.suspender.suspend(wait);
        self.make_current();
        result
    }

    pub fn kill(&self) -> ! {
        loop {
            self.suspender.suspend(KILLED);
        }
    }

    /// Whether the address is on this thread's own stack.
    #[inline]
    pub fn owns(&self, address: usize) -> bool {
        self.stack_top.wrapping_sub(address) <= STACK_BYTES
    }

    /// Counts some accesses, and says whether the thread's turn is over.
    #[inline]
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
            self.wait(&Wait::new(Operation::Spin, caller));
        } else if matches!(kind, AccessKind::VolatileRead | AccessKind::VolatileWrite) {
            self.wait(&Wait::new(Operation::Step, caller));
        }
    }
}
