//! Writes patterns over a large part of the device's memory, and reads them back.
//!
//! It makes no plan, because a plan's buffers are filled and checked by the CPU. Here kernels do
//! both, and only a small log of errors comes back.

use std::fs;

use itertools::{Itertools, iproduct};

use crate::Value;
use crate::device::command::{
    Accessor, Allocation, Arguments, BufferId, Command, KernelId, KernelLaunch, Place, Question,
    Work,
};
use crate::device::{Dim, Launch, MemoryKind};
use crate::execute::runner::{Runner, kernel_id};
use crate::execute::{Check, Mismatch, Mismatches, Phase, Progress, Stop};
use crate::text;
use crate::vendor::Backend;

// These four are as `memory-test.hip` declares them.
const PATTERNS: u64 = 5;
const PAIR_BYTES: u64 = 16;
const PARTS: usize = 32;
const RECORDS: usize = 64;

const LOG: Place = Place { buffer: BufferId(0), offset: 0 };
const LOG_BYTES: usize = (2 + PARTS + 3 * RECORDS) * size_of::<u64>();
const SHOWN_ERRORS: usize = 16;
const THREADS: u64 = 256;
const BLOCKS_PER_MULTIPROCESSOR: u64 = 8;
/// Memory is taken in pieces, so that it need not be contiguous and no launch holds up a desktop.
const PIECE_BYTES: u64 = 1 << 30;
/// What is left for the desktop, the runtime and other programs.
const RESERVED_BYTES: u64 = 1 << 30;

/// One allocation of the tested memory, counted in pairs of words.
struct Piece {
    place: Place,
    start: u64,
    pairs: u64,
    blocks: u64,
}

impl Runner<'_> {
    pub(super) fn memory_test(&mut self) -> Result<(), Stop> {
        let rounds: u32 = self.axis("rounds")?;
        if rounds == 0 {
            return Err(Stop::Error("`rounds` must be at least 1".into()));
        }
        let (write, verify) = (self.kernel_at(0)?, self.kernel_at(1)?);
        let total = self.bytes_to_test()? / PAIR_BYTES;
        self.measure("tested_bytes", total * PAIR_BYTES);

        self.allocate(LOG, LOG_BYTES as u64, true)?;
        self.device.write(LOG, &[0; LOG_BYTES], Accessor::Harness)?;
        let pieces = self.allocate_pieces(total)?;
        for (round, pattern, flip) in iproduct!(0..u64::from(rounds), 0..PATTERNS, [0, u64::MAX]) {
            // The time limit is for each pattern, so that it suits any number of rounds.
            (self.report)(Progress::Starting(Phase::First));
            let arguments = |piece: &Piece| {
                let mut arguments = Arguments::default();
                push_pointer(&mut arguments, piece.place);
                push_numbers(&mut arguments, [piece.pairs, pattern, round, flip]);
                arguments
            };
            // All is written before any is read, which empties the caches and shows aliased addresses.
            for piece in &pieces {
                self.launch(write, piece, arguments(piece))?;
            }
            for piece in &pieces {
                let mut arguments = arguments(piece);
                push_pointer(&mut arguments, LOG);
                push_numbers(&mut arguments, [piece.start, total]);
                self.launch(verify, piece, arguments)?;
            }
            self.device.command(Command::Synchronize(Work::Device))?;
        }

        let mut bytes = [0; LOG_BYTES];
        self.device.read(LOG, &mut bytes, Accessor::Harness)?;
        let log = Log::parse(&bytes);
        let passes = u64::from(rounds) * PATTERNS * 2;
        self.measure("patterns", passes);
        self.conclude(log.check(2 * total, passes))?;
        // Kernels that did nothing would find no error either.
        let blocks: u64 = pieces.iter().map(|piece| piece.blocks).sum();
        self.conclude(Check::equal("blocks that verified", blocks * passes, log.finished_blocks))
    }

    fn bytes_to_test(&mut self) -> Result<u64, Stop> {
        let size = TestSize::parse(self.job.variant.get("size"))?;
        let is_host = self.info.backend == Backend::Host;
        if is_host && matches!(size, TestSize::Percent(_)) {
            let why = "the host's memory is tested only at a given size, such as --set size=32MiB";
            return Err(Stop::Unsupported(why.into()));
        }
        let free = if is_host {
            available_system_memory()?
        } else {
            self.device.ask(&Question::FreeMemory)?.as_u64().unwrap_or(0)
        };
        self.measure("free_bytes", free);
        let mut limit = free - RESERVED_BYTES.min(free / 2);
        if is_host || self.info.has("integrated") {
            limit = limit.min(available_system_memory()? / 2);
        }
        size.bytes(free, limit).map_err(Stop::Error)
    }

    fn allocate_pieces(&mut self, total: u64) -> Result<Vec<Piece>, Stop> {
        const PIECE_PAIRS: u64 = PIECE_BYTES / PAIR_BYTES;
        let most_blocks = self.property("multiprocessor_count")? * BLOCKS_PER_MULTIPROCESSOR;
        let mut pieces = Vec::new();
        for start in (0..total).step_by(PIECE_PAIRS as usize) {
            (self.report)(Progress::Starting(Phase::First));
            let place = Place { buffer: BufferId(1 + pieces.len()), offset: 0 };
            let pairs = PIECE_PAIRS.min(total - start);
            self.allocate(place, pairs * PAIR_BYTES, false)?;
            let blocks = pairs.div_ceil(THREADS * 16).min(most_blocks);
            pieces.push(Piece { place, start, pairs, blocks });
        }
        Ok(pieces)
    }

    fn allocate(&mut self, place: Place, bytes: u64, is_log: bool) -> Result<(), Stop> {
        let allocation = Allocation {
            name: if is_log { "log" } else { "memory" }.into(),
            memory: MemoryKind::Device,
            bytes: bytes as usize,
            element_bytes: size_of::<u64>(),
            guard_bytes: 0,
            has_contents: is_log,
            fingerprint: None,
            gpu: None,
        };
        Ok(self.device.command(Command::Allocate(place.buffer, Box::new(allocation)))?)
    }

    fn launch(
        &mut self,
        kernel: KernelId,
        piece: &Piece,
        arguments: Arguments,
    ) -> Result<(), Stop> {
        let grid = Dim::linear(piece.blocks as u32);
        let shape = Launch { grid, block: Dim::linear(THREADS as u32), shared: 0 };
        let launch = KernelLaunch { kernel, shape, arguments, cooperative: false, opt_in: false };
        Ok(self.device.command(Command::Launch(Box::new(launch)))?)
    }

    fn kernel_at(&self, index: usize) -> Result<KernelId, Stop> {
        let name = self.kernel_name(index)?.text;
        let program = self.programs.device.as_ref();
        let program = program.ok_or_else(|| Stop::Error("the procedure has no kernel".into()))?;
        Ok(kernel_id(program, &name)?)
    }
}

fn push_numbers(arguments: &mut Arguments, numbers: impl IntoIterator<Item = u64>) {
    for number in numbers {
        arguments.offsets.push(arguments.bytes.len());
        arguments.bytes.extend(number.to_le_bytes());
    }
}

fn push_pointer(arguments: &mut Arguments, place: Place) {
    arguments.pointers.push((arguments.bytes.len(), place));
    push_numbers(arguments, [0]);
}

/// What Linux can give without swapping.
fn available_system_memory() -> Result<u64, Stop> {
    let text = fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let kib = text.lines().find_map(|line| {
        line.strip_prefix("MemAvailable:")?.split_whitespace().next()?.parse::<u64>().ok()
    });
    let unknown = || Stop::Unsupported("the system does not say how much memory is free".into());
    Ok(kib.ok_or_else(unknown)? * 1024)
}

/// A value of the axis `size`.
#[derive(Clone, Copy)]
enum TestSize {
    Bytes(u64),
    Percent(f64),
}

impl TestSize {
    fn parse(value: Option<&Value>) -> Result<Self, Stop> {
        let percent = |text: &str| text.strip_suffix('%')?.parse().ok();
        let size = match value {
            Some(Value::Text(text)) => {
                percent(text).filter(|it| *it > 0.0 && *it <= 100.0).map(Self::Percent)
            }
            _ => value.and_then(Value::as_u64).map(Self::Bytes),
        };
        let advice =
            "`size` must be a size such as 32MiB, or a share of the free memory up to 100%";
        size.ok_or_else(|| Stop::Error(advice.into()))
    }

    /// A percentage is reduced to `limit` if need be. An exact size above `limit` is refused.
    fn bytes(self, free: u64, limit: u64) -> Result<u64, String> {
        let bytes = match self {
            Self::Bytes(bytes) => bytes,
            Self::Percent(percent) => limit.min((free as f64 * percent / 100.0) as u64),
        };
        if bytes > limit {
            let [bytes, free, limit] = [bytes, free, limit].map(text::size);
            Err(format!("cannot test {bytes}: {free} is free, of which {limit} may be taken"))
        } else if bytes < PAIR_BYTES {
            Err(format!("cannot test {bytes} bytes: the least is {PAIR_BYTES}"))
        } else {
            Ok(bytes)
        }
    }
}

/// What the kernels found.
struct Log {
    finished_blocks: u64,
    /// The wrong words in each equal part of the tested memory.
    wrong_words: Vec<usize>,
    /// The first errors, each as its address, the expected word and the observed one.
    records: Vec<[u64; 3]>,
}

impl Log {
    fn parse(bytes: &[u8; LOG_BYTES]) -> Self {
        let words = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect_vec();
        let (parts, records) = words[2..].split_at(PARTS);
        Self {
            finished_blocks: words[0],
            wrong_words: parts.iter().map(|count| *count as usize).collect(),
            records: records.as_chunks().0.iter().copied().take(words[1] as usize).collect(),
        }
    }

    fn check(&self, words: u64, passes: u64) -> Check {
        const NAME: &str = "wrong words";
        let count = self.wrong_words.iter().copied().fold(0, usize::saturating_add);
        // Most patterns find the same bad bit, which is listed only once.
        let bad_bits = |[address, expected, observed]: &&[u64; 3]| (*address, expected ^ observed);
        let errors = self.records.iter().unique_by(bad_bits).take(SHOWN_ERRORS);
        let first = errors.sorted().map(mismatch).collect_vec();
        let Some(shown) = first.first() else { return Check::equal(NAME, 0, count) };
        let check = Check::new("memory", false, &shown.expected, &shown.observed);
        let mismatches = Mismatches {
            count,
            checked: (words * passes) as usize,
            len: words as usize,
            map: self.wrong_words.clone(),
            max_ulp: None,
            first,
        };
        let context = Some(format!("64-bit words, each read in {passes} patterns"));
        Check { mismatches: Some(mismatches), context, ..check }
    }
}

fn mismatch(&[address, expected, observed]: &[u64; 3]) -> Mismatch {
    let bits = (0..u64::BITS).filter(|bit| (expected ^ observed) >> bit & 1 == 1).collect_vec();
    let which = match bits[..] {
        [only] => format!("bit {only}"),
        _ if bits.len() <= 4 => format!("bits {}", bits.iter().join(", ")),
        _ => format!("{} bits", bits.len()),
    };
    let hex = |word: u64| format!("{word:#018x}");
    let value = |word: u64| match bits[..] {
        [only] => (word >> only & 1).to_string(),
        _ => hex(word),
    };
    Mismatch {
        place: format!("{address:#x} {which}"),
        expected: value(expected),
        observed: value(observed),
        expected_bits: hex(expected),
        observed_bits: hex(observed),
        unwritten: false,
        from: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_cut_to_the_limit_and_a_size_is_refused_beyond_it() {
        let bytes = |value: Value| TestSize::parse(Some(&value)).ok()?.bytes(1000, 800).ok();
        assert_eq!(bytes("12.5%".into()), Some(125));
        assert_eq!(bytes("100%".into()), Some(800));
        assert_eq!(bytes(800.into()), Some(800));
        for refused in [801.into(), 15.into(), "0%".into(), "101%".into(), "all".into()] {
            assert_eq!(bytes(refused), None);
        }
    }

    #[test]
    fn a_bad_bit_is_named_once_however_many_patterns_find_it() {
        let records = vec![[0x20, 0xff, 0xfb], [0x10, 0, 0x11], [0x20, 0x04, 0]];
        let log = Log { finished_blocks: 1, wrong_words: vec![1, 2], records };
        let found = log.check(8, 10).mismatches.unwrap();
        let places = found.first.iter().map(|it| it.place.as_str()).collect_vec();
        assert_eq!((places, found.count), (vec!["0x10 bits 0, 4", "0x20 bit 2"], 3));
    }
}
