//! The steps for managed and virtual memory, which decide where its pages are.

use std::ops::Range;

use strum::VariantNames;

use super::unroll::Unroller;
use super::{Result, refuse};
use crate::device::MemoryKind;
use crate::device::command::{Access, BackingId, Command, Region};
use crate::scenario::expr::Expr;
use crate::scenario::recipe::{Step, Template};
use crate::text;

impl Unroller<'_, '_, '_> {
    pub fn prefetch(&mut self, target: &Expr, to: &Template) -> Result<Command> {
        let to_host = to.parse(self.plan.variant, |word| match word {
            "host" | "device" => Ok(word == "host"),
            _ => Err(text::unknown("destination", word, ["device", "host"])),
        })?;
        Ok(Command::Prefetch { region: self.managed_region(target)?, to_host })
    }

    pub fn managed_region(&mut self, target: &Expr) -> Result<Region> {
        Ok(self.region_of(target, None, "managed", MemoryKind::is_managed)?.0)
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
        // Names from the file have no braces left in them, so this one cannot clash.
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

    /// The region from `target`, of `len` elements or else to the buffer's end. The buffer's memory
    /// must be of a kind that `accepts`, which `wanted` names for the error.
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
}
