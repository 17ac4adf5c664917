//! The order that barriers, wave syncs, and fences with atomics give to the threads of a launch.
//!
//! Each thread has a time, which moves on whenever it synchronises. A barrier needs one number.
//! Only wave syncs and fences need clocks.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::clock::Clock;
use crate::device::host::wave::members;

/// Whose accesses an entry of a clock covers, up to its time.
#[derive(Clone, Copy)]
enum Who {
    Block,
    /// The wave with this first thread.
    Wave(usize),
    Thread(usize),
}

fn key(block: u32, who: Who) -> u64 {
    let within = match who {
        Who::Block => 0,
        Who::Wave(first) => 1 << 10 | first,
        Who::Thread(index) => 2 << 10 | index,
    };
    u64::from(block) << 12 | within as u64
}

/// `seen` includes `released_in_block`, which includes `released`.
#[derive(Clone, Default)]
struct Clocks {
    /// What comes before the thread's next access.
    seen: Clock,
    /// What its next atomic or volatile write makes visible to its own block, and to all.
    released_in_block: Clock,
    released: Clock,
}

impl Clocks {
    fn join(&mut self, other: &Self) {
        self.seen.join(&other.seen);
        self.released_in_block.join(&other.released_in_block);
        self.released.join(&other.released);
    }
}

/// What has been released at each word.
#[derive(Default)]
pub struct Releases(FxHashMap<usize, Clock>);

impl Releases {
    pub fn has(&self, word: usize) -> bool {
        self.0.contains_key(&word)
    }

    fn add(&mut self, word: usize, clock: &Clock) {
        if !clock.is_empty() {
            self.0.entry(word).or_default().join(clock);
        }
    }
}

#[derive(Default)]
pub struct BlockOrder {
    pub number: u32,
    wave_size: usize,
    /// Accesses with an earlier time came before the last barrier.
    barrier_time: u32,
    times: Vec<u32>,
    /// This is empty until a thread needs one.
    clocks: Vec<Clocks>,
    releases: Releases,
}

impl BlockOrder {
    pub fn new(number: u32, threads: usize, wave_size: usize) -> Self {
        Self { number, wave_size, times: vec![0; threads], ..Self::default() }
    }

    #[inline(always)]
    pub fn time(&self, thread: usize) -> u32 {
        self.times[thread]
    }

    #[inline(always)]
    pub fn is_before_barrier(&self, time: u32) -> bool {
        time < self.barrier_time
    }

    #[inline(always)]
    pub fn has_clocks(&self) -> bool {
        !self.clocks.is_empty()
    }

    /// Whether `thread` has synchronised with an access that `other` of `block` made at `time`.
    pub fn has_seen(&self, thread: usize, block: u32, other: usize, time: u32) -> bool {
        self.clocks.get(thread).is_some_and(|clocks| {
            let covers = [Who::Block, Who::Wave(other & !(self.wave_size - 1)), Who::Thread(other)];
            covers.into_iter().any(|who| time < clocks.seen.get(key(block, who)))
        })
    }

    fn clocks(&mut self, thread: usize) -> &mut Clocks {
        self.clocks.resize(self.times.len(), Clocks::default());
        &mut self.clocks[thread]
    }

    /// Gives all these threads one time, later than any that they had.
    fn tick(&mut self, threads: impl Iterator<Item = usize> + Clone) -> u32 {
        let time =
            threads.clone().map(|thread| self.times[thread]).max().unwrap_or(0).saturating_add(1);
        for thread in threads {
            self.times[thread] = time;
        }
        time
    }

    /// Gives each of these threads the clocks of all of them, and `more`.
    fn share(&mut self, threads: impl Iterator<Item = usize> + Clone, mut more: Clocks) {
        for thread in threads.clone() {
            more.join(self.clocks(thread));
        }
        for thread in threads {
            self.clocks[thread] = more.clone();
        }
    }

    /// Threads that have returned take part too: a GPU completes their accesses first.
    pub fn barrier(&mut self) {
        self.barrier_time = self.times.iter().copied().max().unwrap_or(0).saturating_add(1);
        self.times.fill(self.barrier_time);
        self.share(0..self.clocks.len(), Clocks::default());
    }

    pub fn sync_wave(&mut self, wave: Range<usize>, lanes: u64) {
        let threads = members(lanes).map(|lane| wave.start + lane);
        let mut seen = Clock::default();
        if lanes.count_ones() as usize == wave.len() {
            seen = Clock::of(key(self.number, Who::Wave(wave.start)), self.tick(wave.clone()));
        } else {
            let time = self.tick(threads.clone());
            for thread in threads.clone() {
                seen.join(&Clock::of(key(self.number, Who::Thread(thread)), time));
            }
        }
        self.share(threads, Clocks { seen, ..Clocks::default() });
    }

    /// A shuffle or a vote orders no access of its own lanes. It does pass on what has been through
    /// a fence, as when one lane takes a ticket for its wave.
    pub fn exchange(&mut self, first: usize, lanes: u64) {
        if self.clocks.is_empty() {
            return;
        }
        let mut fenced = Clocks::default();
        for lane in members(lanes) {
            fenced.released_in_block.join(&self.clocks[first + lane].released_in_block);
            fenced.released.join(&self.clocks[first + lane].released);
        }
        fenced.seen = fenced.released_in_block.clone();
        for lane in members(lanes) {
            self.clocks[first + lane].join(&fenced);
        }
    }

    pub fn fence(&mut self, thread: usize, is_device_wide: bool) {
        let mut own =
            Clock::of(key(self.number, Who::Thread(thread)), self.tick(thread..thread + 1));
        own.join(&Clock::of(key(self.number, Who::Block), self.barrier_time));
        let clocks = self.clocks(thread);
        clocks.seen.join(&own);
        clocks.released_in_block = clocks.seen.clone();
        if is_device_wide {
            clocks.released = clocks.seen.clone();
        }
    }

    /// An atomic or volatile read. It needs no fence after it: the vendors' own samples have none.
    /// `device` is `None` for shared memory.
    pub fn acquire(&mut self, thread: usize, word: usize, device: Option<&Releases>) {
        if let Some(clock) = device.and_then(|device| device.0.get(&word)) {
            let all = Clocks {
                seen: clock.clone(),
                released_in_block: clock.clone(),
                released: clock.clone(),
            };
            self.clocks(thread).join(&all);
        }
        if let Some(clock) = self.releases.0.get(&word).cloned() {
            self.clocks(thread).join(&Clocks {
                seen: clock.clone(),
                released_in_block: clock,
                released: Clock::default(),
            });
        }
    }

    pub fn has_released(&self, word: usize) -> bool {
        self.releases.has(word)
    }

    /// An atomic or volatile write.
    pub fn release(&mut self, thread: usize, word: usize, device: Option<&mut Releases>) {
        if let Some(clocks) = self.clocks.get(thread) {
            self.releases.add(word, &clocks.released_in_block);
            if let Some(device) = device {
                device.add(word, &clocks.released);
            }
        }
    }
}
