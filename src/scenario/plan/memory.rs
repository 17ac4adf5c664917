//! The steps that copy, fill, write and check memory, each held to its buffer's bounds.

use std::ops::Range;

use super::unroll::Unroller;
use super::{Result, refuse, unless_pending};
use crate::device::MemoryKind;
use crate::device::command::{Access, BufferId, Command, Place, Region, Rows};
use crate::document::Span;
use crate::scenario::expr::{Buffer, Expr};
use crate::scenario::recipe::{Expectation, Extent, Values};
use crate::scenario::{ElementGenerator, Scalar};
use crate::text;
use crate::vendor::Backend;
use itertools::Itertools;

impl Unroller<'_, '_, '_> {
    pub fn is_on_gpu(&self) -> bool {
        self.plan.scope.device.is_some_and(|device| device.backend != Backend::Host)
    }

    pub fn buffer(&self, id: BufferId) -> &Buffer {
        &self.plan.scope.buffers[id.0]
    }

    /// A pointer that must be to the start of its buffer.
    pub fn whole_buffer(&self, pointer: &Expr) -> Result<BufferId> {
        match self.plan.place(pointer)? {
            Place { buffer, offset: 0 } => Ok(buffer),
            _ => refuse(&pointer.span, "this step takes a whole buffer"),
        }
    }

    /// `len` elements from `start`, or else the rest of the buffer, in bytes.
    pub fn bytes_from(&self, start: Place, len: Option<&Expr>) -> Result<usize> {
        let buffer = self.buffer(start.buffer);
        match len {
            Some(len) => Ok(self.plan.count(len)?.saturating_mul(buffer.kind.size())),
            None => Ok(buffer.bytes() - start.offset.cast_unsigned()),
        }
    }

    fn rows(
        &self,
        start: Place,
        bytes: usize,
        count: Option<&Expr>,
        pitch: Option<&Expr>,
    ) -> Result<Option<Rows>> {
        let Some(count) = count else { return Ok(None) };
        let pitch = pitch.map_or(Ok(bytes), |pitch| self.bytes_from(start, Some(pitch)))?;
        Ok(Some(Rows { count: self.plan.count(count)?, pitch }))
    }

    /// The region's bytes, counted from the start of its buffer, if they all lie within it.
    pub fn within_bounds(&self, region: Region, span: &Span) -> Result<Range<usize>> {
        let Buffer { name, kind, len, .. } = self.buffer(region.start.buffer);
        let start = region.start.offset.cast_unsigned();
        let end = start.saturating_add(region.extent().max(region.bytes));
        if end > len * kind.size() {
            let needed = end.div_ceil(kind.size());
            let has = text::count(*len, "element");
            return refuse(
                span,
                format!(
                    "this goes past the end of `{name}`: it needs {needed} elements, and that has {has}"
                ),
            );
        }
        Ok(start..end)
    }

    pub fn require_access(&mut self, region: Region, access: Access, span: &Span) -> Result {
        let id = region.start.buffer;
        let bytes = self.within_bounds(region, span)?;
        if access == Access::ReadWrite {
            self.note_change(id.0);
        }
        if self.plan.buffers[id.0].memory != MemoryKind::Virtual {
            return Ok(());
        }
        let usable = self.lifetimes[id.0]
            .mappings
            .iter()
            .filter(|(_, given)| [access, Access::ReadWrite].contains(given));
        let reached =
            usable.fold(
                bytes.start,
                |at, (mapping, _)| if mapping.contains(&at) { mapping.end } else { at },
            );
        if reached < bytes.end {
            let Buffer { name, kind, .. } = self.buffer(id);
            let element = reached / kind.size();
            return refuse(
                span,
                format!(
                    "`{name}[{element}]` cannot be used like this now; it needs `map` and `access` first"
                ),
            );
        }
        Ok(())
    }

    pub fn copy(&mut self, source: &Expr, target: &Expr, extent: &Extent) -> Result<Command> {
        let (from, to) = (self.live_place(source)?, self.live_place(target)?);
        let bytes = self.bytes_from(from, extent.len.as_ref())?;
        let region = |start, pitch: &Option<Expr>| {
            self.rows(start, bytes, extent.rows.as_ref(), pitch.as_ref()).map(|rows| Region {
                start,
                bytes,
                rows,
            })
        };
        let (from, to) = (region(from, &extent.from_pitch)?, region(to, &extent.to_pitch)?);
        self.require_access(from, Access::Read, &source.span)?;
        self.require_access(to, Access::ReadWrite, &target.span)?;
        if overlap(from, to) {
            return refuse(
                &target.span,
                "the two ends of this copy overlap, and its result would be undefined",
            );
        }
        Ok(Command::Copy { from, to })
    }

    pub fn fill(&mut self, target: &Expr, byte: Option<&Expr>, extent: &Extent) -> Result<Command> {
        let start = self.live_place(target)?;
        if self.plan.buffers[start.buffer.0].memory == MemoryKind::Pageable {
            return refuse(&target.span, "the runtime cannot fill pageable memory; use `write`");
        }
        let bytes = self.bytes_from(start, extent.len.as_ref())?;
        let region = Region {
            start,
            bytes,
            rows: self.rows(start, bytes, extent.rows.as_ref(), extent.to_pitch.as_ref())?,
        };
        self.require_access(region, Access::ReadWrite, &target.span)?;
        let byte = byte.map_or(Ok(0), |byte| self.plan.scope.bits(byte, Scalar::Uchar))? as u8;
        Ok(Command::Fill { region, byte })
    }

    /// Returns where the write starts, and its number of elements.
    pub fn write(
        &mut self,
        target: &Expr,
        values: &Values,
        len: Option<&Expr>,
    ) -> Result<(Place, usize)> {
        let start = self.live_place(target)?;
        let memory = self.plan.buffers[start.buffer.0].memory;
        let &Buffer { ref name, kind, .. } = self.buffer(start.buffer);
        if !memory.cpu_can_reach() {
            return refuse(
                &target.span,
                format!(
                    "the CPU cannot reach `{name}`, which is {memory} memory; use `copy` or `fill`"
                ),
            );
        }
        let bytes = match values.len(kind, &self.plan.scope)? {
            Some((count, _)) if len.is_none() => count * kind.size(),
            _ => self.bytes_from(start, len)?,
        };
        self.require_access(Region { start, bytes, rows: None }, Access::ReadWrite, &target.span)?;
        if self.plan.scope.trial {
            ElementGenerator::new(values, kind, bytes / kind.size(), &self.plan.scope)?;
        }
        Ok((start, bytes / kind.size()))
    }

    pub fn check(&mut self, buffer: &Expr, expectation: &Expectation) -> Result<BufferId> {
        let id = self.whole_buffer(buffer)?;
        self.require_readable(id, &buffer.span)?;
        self.require_results(&expectation.expressions())?;
        if self.plan.scope.trial {
            unless_pending(self.plan.sample_expectation(id.0, expectation))?;
        }
        Ok(id)
    }

    pub fn enable_peer(&mut self, number: &Expr) -> Result<Command> {
        let gpu = self.plan.scope.bits(number, Scalar::Ushort)? as u16;
        self.enabled_peers.push(gpu);
        Ok(Command::EnablePeer(gpu))
    }
}

fn overlap(one: Region, other: Region) -> bool {
    let starts = |region: Region, side: bool| {
        let Rows { count, pitch } = region.rows.unwrap_or(Rows { count: 1, pitch: 0 });
        (0..count).map(move |row| (region.start.offset + (row * pitch).cast_signed(), side))
    };
    one.start.buffer == other.start.buffer
        && (starts(one, false).merge(starts(other, true)).tuple_windows())
            .any(|((a, side), (b, next_side))| side != next_side && a.abs_diff(b) < one.bytes)
}
