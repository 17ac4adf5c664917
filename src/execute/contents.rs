//! Moving a buffer's contents and its guards between the CPU and a device.

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};

use rayon::prelude::*;

use super::{Check, Stop};
use crate::device::command::{Accessor, BufferId, Place};
use crate::device::{Device, POISON, Result, WINDOW_BYTES};
use crate::scenario::expr::Buffer;
use crate::text;

/// Writes a new buffer's initial contents, or else poison, with `guard` on each side.
pub fn upload(
    device: &mut dyn Device,
    id: BufferId,
    buffer: &Buffer,
    guard: &[u8],
    by: Accessor,
) -> Result<()> {
    let bytes = buffer.bytes();
    let at = |offset| Place { buffer: id, offset };
    if bytes <= WINDOW_BYTES {
        // A small copy costs about the same whatever its size, so the guards travel with the contents.
        let contents = buffer.contents.clone().unwrap_or_else(|| vec![POISON; bytes].into());
        let whole = [guard, &contents, guard].concat();
        return device.write(at(-guard.len().cast_signed()), &whole, by);
    }
    match &buffer.contents {
        Some(_) if buffer.fingerprint.is_some() && device.take_label(id) == buffer.fingerprint => {}
        Some(contents) => device.write(at(0), contents, by)?,
        None => device.poison(id, bytes)?,
    }
    if !guard.is_empty() {
        device.write(at(-guard.len().cast_signed()), guard, by)?;
        device.write(at(bytes.cast_signed()), guard, by)?;
    }
    Ok(())
}

/// Reads a buffer back from its device. A small buffer is copied once and kept. A large one is read
/// in windows when needed, so nothing may change it meanwhile.
pub struct Readback {
    id: BufferId,
    bytes: usize,
    guard_bytes: usize,
    /// With the guards.
    copy: Option<Vec<u8>>,
}

impl Readback {
    /// Reads a buffer, with its guards, while no work on the device is using it.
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

    /// Returns `count` bytes from `offset`. They come from the copy if there is one, and are
    /// otherwise read from the device into `window`.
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
        mut visit: impl FnMut(usize, &[u8]) -> std::result::Result<(), Stop>,
    ) -> std::result::Result<(), Stop> {
        let per_window = WINDOW_BYTES / element_bytes;
        let offset = elements.start * element_bytes;
        let bytes = elements.len() * element_bytes;
        let mut starts = elements.step_by(per_window);
        let mut visited = Ok(());
        let mut visit_next = |window: &[u8]| {
            visited = starts.next().map_or(Ok(()), |start| visit(start, window));
            if visited.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let window_bytes = per_window * element_bytes;
        if let Some(copy) = &self.copy {
            let mut windows = copy[self.guard_bytes + offset..][..bytes].chunks(window_bytes);
            let _ = windows.try_for_each(visit_next);
        } else {
            let from = Place { buffer: self.id, offset: offset.cast_signed() };
            device.read_in_pieces(from, bytes, window_bytes, &mut visit_next)?;
        }
        visited
    }

    /// Whether the buffer holds what it did at the start.
    pub fn is_initial(
        &self,
        device: &mut dyn Device,
        buffer: &Buffer,
    ) -> std::result::Result<bool, Stop> {
        let size = buffer.kind.size();
        let mut is_initial = true;
        self.for_each_window(device, 0..buffer.len, size, |start, bytes| {
            is_initial &= match &buffer.contents {
                Some(initial) => starts_with(&initial[start * size..], bytes),
                None => bytes.iter().all(|byte| *byte == POISON),
            };
            Ok(())
        })?;
        Ok(is_initial)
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

/// The same as `slice::starts_with`, but on all processors for a large slice.
fn starts_with(whole: &[u8], start: &[u8]) -> bool {
    const SHARE_BYTES: usize = 256 << 10;
    if start.len() <= SHARE_BYTES {
        return whole.starts_with(start);
    }
    let shares = whole.par_chunks(SHARE_BYTES).zip(start.par_chunks(SHARE_BYTES));
    shares.all(|(whole, start)| whole.starts_with(start))
}
