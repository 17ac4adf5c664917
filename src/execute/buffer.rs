//! Device memory with guards on both sides.

use crate::device::{Device, Memory, MemoryKind, POISON, Result};

/// A multiple of 256, so that the contents are as aligned as the allocation.
pub const GUARD_BYTES: usize = 4096;
/// Large buffers move in pieces of this size, and so need no second whole copy on the host.
pub const WINDOW_BYTES: usize = 8 << 20;

pub struct Guarded {
    memory: Box<dyn Memory>,
    bytes: usize,
    guard: Vec<u8>,
}

impl Guarded {
    /// Each `seed` gives other guards, so that copying one buffer's onto another's shows.
    pub fn new(
        device: &dyn Device,
        kind: MemoryKind,
        bytes: usize,
        contents: Option<&[u8]>,
        seed: usize,
    ) -> Result<Self> {
        let guard: Vec<_> =
            (0..GUARD_BYTES).map(|at| 0x40 + ((at + seed * 17) % 61) as u8).collect();
        let mut memory = device.allocate(kind, bytes + 2 * GUARD_BYTES)?;
        // A copy costs about the same whatever its size, so the guards travel with the contents.
        let (mut piece, mut written) = (guard.clone(), 0);
        for start in (0..bytes.max(1)).step_by(WINDOW_BYTES) {
            let end = bytes.min(start + WINDOW_BYTES);
            match contents {
                Some(contents) => piece.extend_from_slice(&contents[start..end]),
                None => piece.resize(piece.len() + end - start, POISON),
            }
            if end == bytes {
                piece.extend_from_slice(&guard);
            }
            memory.write(written, &piece)?;
            written += piece.len();
            piece.clear();
        }
        Ok(Self { memory, bytes, guard })
    }

    pub fn address(&self) -> u64 {
        self.memory.address() + GUARD_BYTES as u64
    }

    /// Brings a small buffer to the host in one copy, which all later reads then share.
    pub fn fetch(&mut self) -> Result<()> {
        if self.bytes <= WINDOW_BYTES {
            let mut copy = vec![0; self.bytes + 2 * GUARD_BYTES];
            self.memory.read(0, &mut copy)?;
            self.memory = Box::new(copy);
        }
        Ok(())
    }

    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.memory.read(GUARD_BYTES + offset, bytes)
    }

    pub fn contents(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.bytes];
        self.read(0, &mut bytes).map(|()| bytes)
    }

    /// The damaged guard byte that is nearest to the contents, as an offset from their start.
    pub fn stray_write(&self) -> Result<Option<isize>> {
        let mut found = [0; GUARD_BYTES];
        self.memory.read(GUARD_BYTES + self.bytes, &mut found)?;
        if found[..] != self.guard {
            return Ok(found
                .iter()
                .zip(&self.guard)
                .position(|(a, b)| a != b)
                .map(|at| (self.bytes + at).cast_signed()));
        }
        self.memory.read(0, &mut found)?;
        let damaged = (found[..] != self.guard)
            .then(|| found.iter().zip(&self.guard).rposition(|(a, b)| a != b));
        Ok(damaged.flatten().map(|at| at.cast_signed() - GUARD_BYTES.cast_signed()))
    }
}

/// The bytes of a launch's arguments, for a kernel that takes only pointers and then 32-bit integers.
pub fn pack(addresses: &[u64], numbers: &[u32]) -> Vec<u8> {
    addresses
        .iter()
        .flat_map(|address| address.to_le_bytes())
        .chain(numbers.iter().flat_map(|number| number.to_le_bytes()))
        .collect()
}
