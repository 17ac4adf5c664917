//! What one system thread needs to run a launch's blocks: shared memory, and stacks for threads.

use std::cell::RefCell;
use std::ops::Range;

use super::checker::Checker;
use super::launch::HostLaunch;
use super::library::Position;
use super::thread::{Context, IdleThreads};
use super::wave::Chooser;
use crate::compile::HOST_SHARED_GUARD;
use crate::device::{DeviceError, Dim, POISON, Result};

/// Each waiting thread's stack takes two of the 65,530 mappings that Linux allows a process.
pub const MAX_RESIDENT_THREADS: u64 = 24 << 10;

pub struct Processor<'a> {
    pub launch: &'a HostLaunch<'a>,
    pub context: Context<'a>,
    pub position: *mut Position,
    pub chooser: Chooser<'a>,
    pub idle: IdleThreads,
    /// Each thread's place in a block, by its index.
    pub places: Vec<Dim>,
    /// The addresses of shared memory. The last are the dynamic part and its guard.
    shared: Vec<Range<usize>>,
}

impl<'a> Processor<'a> {
    pub fn new(launch: &'a HostLaunch<'a>, checker: Option<&'a RefCell<Checker>>) -> Result<Self> {
        let library = launch.library;
        let base = library.thread_memory()?;
        let dynamic = library.dynamic_shared.addresses.start;
        let dynamic = dynamic..dynamic + launch.shape.shared as usize + HOST_SHARED_GUARD;
        let shared = library.shared.iter().map(|array| array.addresses.clone()).chain([dynamic]);
        let block = launch.shape.block;
        let share = MAX_RESIDENT_THREADS as usize / 4 / rayon::current_num_threads();
        Ok(Self {
            launch,
            context: Context { entry: launch.entry, arguments: launch.arguments.as_ptr(), checker },
            position: (base + library.position_offset) as *mut Position,
            chooser: Chooser::new(&library.sources),
            idle: IdleThreads::new(share.max(block.volume() as usize)),
            places: (0..block.volume()).map(|index| block.point(index)).collect(),
            shared: shared.map(|offsets| base + offsets.start..base + offsets.end).collect(),
        })
    }

    /// Tells the checker, if it is still watching.
    #[inline(always)]
    pub fn checker<T>(&self, tell: impl FnOnce(&mut Checker) -> T) -> Option<T> {
        let mut checker = self.context.checker?.borrow_mut();
        if checker.is_watching() { Some(tell(&mut checker)) } else { None }
    }

    pub fn shared_memory(&mut self) -> impl Iterator<Item = &mut [u8]> {
        // SAFETY: these are disjoint parts of this system thread's own memory, and no kernel is running on it.
        self.shared.iter().map(|part| unsafe {
            std::slice::from_raw_parts_mut(part.start as *mut u8, part.len())
        })
    }

    /// A GPU's shared memory starts as rubbish, and a kernel that relies on zeros must not pass here.
    pub fn poison_shared(&mut self) {
        for part in self.shared_memory() {
            part.fill(POISON);
        }
    }

    /// Notices an overrun of the dynamic shared memory where the checker was not watching.
    pub fn check_guard(&mut self) -> Result<()> {
        let bytes = self.launch.shape.shared;
        if self
            .shared_memory()
            .last()
            .is_some_and(|dynamic| dynamic.ends_with(&[POISON; HOST_SHARED_GUARD]))
        {
            return Ok(());
        }
        Err(DeviceError::Violation(format!(
            "the kernel wrote past the {bytes} bytes of dynamic shared memory that it was launched with"
        )))
    }
}
