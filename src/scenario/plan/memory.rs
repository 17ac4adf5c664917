//! The steps that touch memory, held to each buffer's bounds and lifetime.

use std::ops::Range;

use strum::VariantNames;

use super::unroll::Unroller;
use super::{PlannedBuffer, Result, refuse, unless_pending};
use crate::device::MemoryKind;
use crate::device::command::{Access, BackingId, BufferId, Command, Place, Question, Region, Rows};
use crate::document::Span;
use crate::scenario::expr::{Buffer, EvalError, Expr};
use crate::scenario::recipe::{Expectation, Extent, Step, Template, Values};
use crate::scenario::{ElementGenerator, Scalar, Type};
use crate::text;
use crate::vendor::Backend;

/// Where a buffer stands at the step that has been reached.
#[derive(Clone, Default)]
pub struct Lifetime {
    state: AllocationState,
    pub frees: u32,
    /// For virtual memory, the bytes of each mapping in order, and what the GPU may do with them.
    mappings: Vec<(Range<usize>, Access)>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum AllocationState {
    #[default]
    Untouched,
    Live,
    Freed {
        line: u32,
    },
}

impl<'a> Unroller<'_, 'a, '_> {
    pub fn is_on_gpu(&self) -> bool {
        self.plan.scope.device.is_some_and(|device| device.backend != Backend::Host)
    }

    /// Gives each `__device__` or `__constant__` variable a place among the buffers.
    pub fn add_variables(&mut self) -> Result {
        if self.runtime.is_none() {
            return Ok(());
        }
        for variable in &self.plan.recipe.variables {
            let bytes = match self
                .ask(&Question::VariableSize(variable.name.clone()), &variable.span)
            {
                Err(EvalError::Invalid(why)) => {
                    let name = &variable.name;
                    return refuse(
                        &variable.span,
                        format!(
                            "`{name}` is no buffer, and the kernels have no such variable: {why}"
                        ),
                    );
                }
                bytes => bytes? as usize,
            };
            let like = variable.like.as_ref().and_then(|name| self.plan.scope.slot(name));
            let kind = like.map_or(Type { scalar: Scalar::Uchar, components: 1 }, |slot| {
                self.plan.scope.buffers[slot].kind
            });
            self.plan.add_buffer(
                Buffer::new(&variable.name, kind, bytes / kind.size()),
                PlannedBuffer::variable(&variable.span),
            );
            self.lifetimes.push(Lifetime::default());
        }
        Ok(())
    }

    fn buffer(&self, id: BufferId) -> &Buffer {
        &self.plan.scope.buffers[id.0]
    }

    /// Notes that a step uses the buffer. A GPU is never handed freed memory. The host is, since it
    /// reports the access without making it.
    pub fn require_live(&mut self, id: BufferId, span: &Span) -> Result {
        if let Some(buffers) = &mut self.capture {
            buffers.push(id.0);
        }
        match self.lifetimes[id.0].state {
            AllocationState::Untouched => self.lifetimes[id.0].state = AllocationState::Live,
            AllocationState::Freed { line } if self.is_on_gpu() => {
                return refuse(
                    span,
                    format!("`{}` was freed at line {line}", self.buffer(id).name),
                );
            }
            _ => {}
        }
        Ok(())
    }

    pub fn live_place(&mut self, pointer: &Expr) -> Result<Place> {
        let place = self.plan.place(pointer)?;
        self.require_live(place.buffer, &pointer.span).map(|()| place)
    }

    /// A pointer that must be to the start of its buffer.
    fn whole_buffer(&self, pointer: &Expr) -> Result<BufferId> {
        match self.plan.place(pointer)? {
            Place { buffer, offset: 0 } => Ok(buffer),
            _ => refuse(&pointer.span, "this step takes a whole buffer"),
        }
    }

    /// `len` elements from `start`, or else the rest of the buffer, in bytes.
    fn bytes_from(&self, start: Place, len: Option<&Expr>) -> Result<usize> {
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
    fn within_bounds(&self, region: Region, span: &Span) -> Result<Range<usize>> {
        let Buffer { name, kind, len, .. } = self.buffer(region.start.buffer);
        let start = region.start.offset.cast_unsigned();
        let end = start.saturating_add(region.extent().max(region.bytes));
        if end > len * kind.size() {
            let (needed, has) = (end.div_ceil(kind.size()), text::count(*len, "element"));
            return refuse(
                span,
                format!(
                    "this goes past the end of `{name}`: it needs {needed} elements, and that has {has}"
                ),
            );
        }
        Ok(start..end)
    }

    fn require_access(&mut self, region: Region, access: Access, span: &Span) -> Result {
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
        if from.start.buffer == to.start.buffer
            && from.rows.is_none()
            && from.start.offset.abs_diff(to.start.offset) < bytes
        {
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
        let (memory, &Buffer { ref name, kind, .. }) =
            (self.plan.buffers[start.buffer.0].memory, self.buffer(start.buffer));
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

    fn require_readable(&mut self, buffer: BufferId, span: &Span) -> Result {
        if let AllocationState::Freed { line } = self.lifetimes[buffer.0].state {
            let name = &self.buffer(buffer).name;
            return refuse(
                span,
                format!("`{name}` was freed at line {line}; use a `check` step before that"),
            );
        }
        self.require_live(buffer, span)?;
        let whole = Region {
            start: Place { buffer, offset: 0 },
            bytes: self.buffer(buffer).bytes(),
            rows: None,
        };
        self.require_access(whole, Access::Read, span)
    }

    fn require_results(&mut self, exprs: &[&Expr]) -> Result {
        for expr in exprs {
            for name in expr.results() {
                let slot = self.plan.scope.slot(name).ok_or(EvalError::Pending)?;
                self.require_readable(BufferId(slot), &expr.span)?;
            }
        }
        Ok(())
    }

    /// What is checked after the last step must still be there.
    pub fn check_final_reads(&mut self) -> Result {
        for slot in 0..self.plan.buffers.len() {
            let (buffer, lifetime) = (&mut self.plan.buffers[slot], &self.lifetimes[slot]);
            buffer.is_freed_by_step = lifetime.frees > 0;
            buffer.is_gone_at_end = matches!(lifetime.state, AllocationState::Freed { .. });
            let PlannedBuffer { recipe, span, .. } = *buffer;
            if let Some(recipe) = recipe.filter(|recipe| !recipe.expectation.is_empty()) {
                self.require_readable(BufferId(slot), span)?;
                self.require_results(&recipe.expectation.expressions())?;
            }
        }
        self.plan.recipe.checks.iter().try_for_each(|rule| self.require_results(&[&rule.when]))
    }

    pub fn allocate(&mut self, step: &Step, buffer: &Expr) -> Result<BufferId> {
        let id = self.whole_buffer(buffer)?;
        match self.lifetimes[id.0].state {
            AllocationState::Live => {
                let name = &self.buffer(id).name;
                return refuse(
                    &buffer.span,
                    format!(
                        "an earlier step has used or allocated `{name}`, and none has freed it"
                    ),
                );
            }
            AllocationState::Untouched => self.plan.buffers[id.0].is_allocated_by_step = true,
            AllocationState::Freed { .. } => {}
        }
        let is_refused = step.expect_error.is_some();
        self.lifetimes[id.0].state = if is_refused {
            AllocationState::Freed { line: step.line }
        } else {
            AllocationState::Live
        };
        Ok(id)
    }

    pub fn free(&mut self, step: &Step, buffer: &Expr) -> Result<BufferId> {
        let id = self.whole_buffer(buffer)?;
        if let AllocationState::Freed { line } = self.lifetimes[id.0].state {
            return refuse(
                &buffer.span,
                format!("`{}` was already freed at line {line}", self.buffer(id).name),
            );
        }
        if step.expect_error.is_none() {
            let frees = self.lifetimes[id.0].frees + 1;
            self.lifetimes[id.0] = Lifetime {
                state: AllocationState::Freed { line: step.line },
                frees,
                mappings: Vec::new(),
            };
        }
        Ok(id)
    }

    /// The rest of a buffer, or `len` elements of it, which must be memory of a kind that `accepts`.
    fn region_of(
        &mut self,
        target: &Expr,
        len: Option<&Expr>,
        wanted: &str,
        accepts: fn(MemoryKind) -> bool,
    ) -> Result<(Region, Range<usize>)> {
        let start = self.live_place(target)?;
        let memory = self.plan.buffers[start.buffer.0].memory;
        if !accepts(memory) {
            let name = &self.buffer(start.buffer).name;
            return refuse(
                &target.span,
                format!("this step is for {wanted} memory, and `{name}` is {memory} memory"),
            );
        }
        let region = Region { start, bytes: self.bytes_from(start, len)?, rows: None };
        Ok((region, self.within_bounds(region, &target.span)?))
    }

    pub fn managed_region(&mut self, target: &Expr) -> Result<Region> {
        Ok(self.region_of(target, None, "managed", MemoryKind::is_managed)?.0)
    }

    pub fn prefetch(&mut self, target: &Expr, to: &Template) -> Result<Command> {
        let to_host = to.parse(self.plan.variant, |word| match word {
            "host" | "device" => Ok(word == "host"),
            _ => Err(text::unknown("destination", word, ["device", "host"])),
        })?;
        Ok(Command::Prefetch { region: self.managed_region(target)?, to_host })
    }

    /// Applies `change` to a virtual buffer's mappings, unless the step is expected to be refused.
    fn change_mappings(
        &mut self,
        step: &Step,
        target: &Expr,
        len: Option<&Expr>,
        change: impl FnOnce(&mut Vec<(Range<usize>, Access)>, Range<usize>),
    ) -> Result<Region> {
        let (region, bytes) =
            self.region_of(target, len, "virtual", |memory| memory == MemoryKind::Virtual)?;
        if step.expect_error.is_none() {
            change(&mut self.lifetimes[region.start.buffer.0].mappings, bytes);
        }
        Ok(region)
    }

    pub fn map(
        &mut self,
        step: &Step,
        target: &Expr,
        len: Option<&Expr>,
        backing: Option<&Template>,
    ) -> Result<Command> {
        let region = self.change_mappings(step, target, len, |mappings, bytes| {
            let at = mappings.partition_point(|(mapping, _)| mapping.start < bytes.start);
            mappings.insert(at, (bytes, Access::None));
        })?;
        // No name that a file gives has braces left in it, so this one is new.
        let unnamed = || format!("{{{}}}", self.plan.backings.len());
        let name = backing.map_or_else(unnamed, |name| name.fill_plain(self.plan.variant).into());
        Ok(Command::Map(region, BackingId(self.plan.backings.insert_full(name).0)))
    }

    pub fn set_access(
        &mut self,
        step: &Step,
        target: &Expr,
        len: Option<&Expr>,
        mode: &Template,
    ) -> Result<Command> {
        let parse =
            |word: &str| word.parse().map_err(|_| text::unknown("mode", word, Access::VARIANTS));
        let access = mode.parse(self.plan.variant, parse)?;
        let region = self.change_mappings(step, target, len, |mappings, bytes| {
            for (_, given) in
                mappings.iter_mut().filter(|(mapping, _)| bytes.contains(&mapping.start))
            {
                *given = access;
            }
        })?;
        Ok(Command::SetAccess(region, access))
    }

    pub fn unmap(&mut self, step: &Step, target: &Expr, len: Option<&Expr>) -> Result<Command> {
        let region = self.change_mappings(step, target, len, |mappings, bytes| {
            mappings.retain(|(mapping, _)| !bytes.contains(&mapping.start));
        })?;
        Ok(Command::Unmap(region))
    }

    pub fn enable_peer(&mut self, number: &Expr) -> Result<Command> {
        let gpu = self.plan.scope.bits(number, Scalar::Ushort)? as u16;
        self.enabled_peers.push(gpu);
        Ok(Command::EnablePeer(gpu))
    }
}
