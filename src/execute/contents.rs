//! Moving a buffer's contents and its guards between the CPU and a device.

use std::borrow::Cow;
use std::ops::Range;

use super::{Check, Stop};
use crate::device::command::{Accessor, BufferId, Place};
use crate::device::{Device, POISON, Result};
use crate::scenario::expr::Buffer;
use crate::text;

/// Large buffers move in pieces of this size, and so need no second whole copy on the host.
pub const WINDOW_BYTES: usize = 8 << 20;

/// Writes a new buffer's initial contents, or else poison, with `guard` on each side.
pub fn upload(
    device: &mut dyn Device,
    id: BufferId,
    buffer: &Buffer,
    guard: &[u8],
    by: Accessor,
) -> Result<()> {
    let bytes = buffer.bytes();
    let mut write =
        |offset: isize, piece: &[u8]| device.write(Place { buffer: id, offset }, piece, by);
    let poison =
        if buffer.contents.is_none() { vec![POISON; bytes.min(WINDOW_BYTES)] } else { Vec::new() };
    let contents = buffer.contents.as_deref().unwrap_or(&poison);
    if bytes <= WINDOW_BYTES {
        // A small copy costs about the same whatever its size, so the guards travel with the contents.
        return write(-guard.len().cast_signed(), &[guard, contents, guard].concat());
    }
    for start in (0..bytes).step_by(contents.len()) {
        write(start.cast_signed(), &contents[..contents.len().min(bytes - start)])?;
    }
    if !guard.is_empty() {
        write(-guard.len().cast_signed(), guard)?;
        write(bytes.cast_signed(), guard)?;
    }
    Ok(())
}

/// What a buffer holds: a copy on the host, or else the buffer itself while nothing changes it.
pub struct Contents {
    id: BufferId,
    bytes: usize,
    guard_bytes: usize,
    /// With the guards.
    copy: Option<Vec<u8>>,
}

impl Contents {
    /// For a buffer that no work is using. A small one is fetched in one copy, which all reads then share.
    pub fn at_rest(
        device: &mut dyn Device,
        id: BufferId,
        bytes: usize,
        guard_bytes: usize,
    ) -> Result<Self> {
        let mut contents = Self { id, bytes, guard_bytes, copy: None };
        if bytes <= WINDOW_BYTES {
            contents.fetch(device, Accessor::Harness)?;
        }
        Ok(contents)
    }

    /// What a buffer holds at this moment, without its guards.
    pub fn snapshot(
        device: &mut dyn Device,
        id: BufferId,
        bytes: usize,
        by: Accessor,
    ) -> Result<Self> {
        let mut contents = Self { id, bytes, guard_bytes: 0, copy: None };
        contents.fetch(device, by).map(|()| contents)
    }

    fn fetch(&mut self, device: &mut dyn Device, by: Accessor) -> Result<()> {
        let copy = self.copy.insert(vec![0; self.bytes + 2 * self.guard_bytes]);
        if copy.is_empty() {
            return Ok(());
        }
        device.read(Place { buffer: self.id, offset: -self.guard_bytes.cast_signed() }, copy, by)
    }

    /// These bytes, which are read into `window` unless there is a copy of them already.
    fn read<'a>(
        &'a self,
        device: &mut dyn Device,
        offset: isize,
        count: usize,
        window: &'a mut Vec<u8>,
    ) -> Result<&'a [u8]> {
        if let Some(copy) = &self.copy {
            return Ok(&copy[self.guard_bytes.wrapping_add_signed(offset)..][..count]);
        }
        window.resize(count, 0);
        device.read(Place { buffer: self.id, offset }, window, Accessor::Harness)?;
        Ok(window)
    }

    /// The bytes of a [snapshot](Self::snapshot).
    pub fn into_bytes(self) -> Vec<u8> {
        self.copy.unwrap_or_default()
    }

    pub fn whole(&self, device: &mut dyn Device) -> Result<Cow<'_, [u8]>> {
        if let Some(copy) = &self.copy {
            return Ok(Cow::Borrowed(&copy[self.guard_bytes..][..self.bytes]));
        }
        let mut window = Vec::new();
        self.read(device, 0, self.bytes, &mut window)?;
        Ok(Cow::Owned(window))
    }

    /// Visits these elements a window at a time, each with the index of its first element.
    pub fn for_each_window(
        &self,
        device: &mut dyn Device,
        elements: Range<usize>,
        element_bytes: usize,
        mut visit: impl FnMut(usize, &[u8]) -> std::result::Result<(), Stop> + Send,
    ) -> std::result::Result<(), Stop> {
        let per_window = WINDOW_BYTES / element_bytes;
        let bytes_of = |start: usize| {
            (
                (start * element_bytes).cast_signed(),
                per_window.min(elements.end - start) * element_bytes,
            )
        };
        let starts = elements.clone().step_by(per_window);
        let (mut current, mut next) = (Vec::new(), Vec::new());
        if self.copy.is_some() {
            for start in starts {
                let (offset, count) = bytes_of(start);
                visit(start, self.read(device, offset, count, &mut current)?)?;
            }
            return Ok(());
        }
        // Each window is visited on other threads while this one fetches the next.
        let mut fetched = None;
        for start in starts.map(Some).chain([None]) {
            let mut visited = Ok(());
            rayon::in_place_scope(|scope| {
                if let Some(start) = fetched {
                    let (visit, visited, current) = (&mut visit, &mut visited, &current);
                    scope.spawn(move |_| *visited = visit(start, current));
                }
                start.map(bytes_of).map_or(Ok(()), |(offset, count)| {
                    self.read(device, offset, count, &mut next).map(drop)
                })
            })?;
            visited?;
            std::mem::swap(&mut current, &mut next);
            fetched = start;
        }
        Ok(())
    }

    /// A failed check if a guard has changed. It names the damage that is nearest to the contents.
    pub fn stray_write(
        &self,
        device: &mut dyn Device,
        buffer: &Buffer,
        guard: &[u8],
    ) -> Result<Option<Check>> {
        let mut window = Vec::new();
        let differs = |(found, wanted): (&u8, &u8)| found != wanted;
        let (before, after) = (-guard.len().cast_signed(), self.bytes.cast_signed());
        for start in [after, before] {
            let found = self.read(device, start, guard.len(), &mut window)?;
            if found == guard {
                continue;
            }
            let mut pairs = found.iter().zip(guard);
            let nearest =
                if start == after { pairs.position(differs) } else { pairs.rposition(differs) };
            let size = buffer.kind.size().cast_signed();
            let element = (start + nearest.unwrap_or(0).cast_signed()).div_euclid(size);
            let Buffer { name, len, .. } = buffer;
            return Ok(Some(Check::new(
                &format!("guards of {name}"),
                false,
                format!("writes only to its {}", text::count(*len, "element")),
                format!(
                    "a write out of bounds at {name}[{element}] (byte offset {})",
                    element * size
                ),
            )));
        }
        Ok(None)
    }
}
