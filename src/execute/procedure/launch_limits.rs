//! The limits of a launch: what the properties claim, beside what the runtime accepts.

use super::Attempt;
use super::search::search;
use crate::device::{Dim, Launch};
use crate::execute::runner::{Runner, kernel_id};
use crate::execute::{Check, Stop};
use crate::scenario::recipe::Recipe;

/// The largest grid that is really run. Larger ones would take too long.
const MODEST_GRID: u64 = 1 << 16;
const LAUNCH_BOUND: u64 = 256;
const ONE: Dim = Dim::linear(1);

#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
enum Limit {
    Threads,
    BlockX,
    BlockY,
    BlockZ,
    LaunchBounds,
    GridX,
    GridY,
    GridZ,
    EmptyGrid,
    EmptyBlock,
    TotalThreads,
    BeyondTotalThreads,
}

impl Limit {
    /// A launch whose very last thread must write down how many there were.
    fn runs(self, grid: Dim, block: Dim) -> Attempt<'static> {
        Attempt {
            name: self.into(),
            kernel: usize::from(self == Self::LaunchBounds),
            launch: Launch { grid, block, shared: 0 },
            opt_in: false,
            buffer: "threads_run",
            kind: "ulonglong",
            len: 1,
            expect: Some((grid.volume() * block.volume()).to_string()),
            numbers: &[],
        }
    }

    fn is_refused(self, grid: Dim, block: Dim) -> Attempt<'static> {
        Attempt { expect: None, ..self.runs(grid, block) }
    }
}

fn along(axis: usize, size: u32) -> Dim {
    Dim(std::array::from_fn(|index| if index == axis { size } else { 1 }))
}

impl Runner<'_> {
    pub(super) fn launch_limits(&mut self) -> Result<Vec<Recipe>, Stop> {
        let limit: Limit = self.axis("limit")?;
        let attempt = match limit {
            // With rows of two threads, the limit on the total is reached before that on any one
            // dimension.
            Limit::Threads => {
                return self.largest_block(
                    limit,
                    self.property("max_threads_per_block")?,
                    |rows| Dim([2, rows, 1]),
                );
            }
            Limit::BlockX => return self.longest_side(limit, "max_block_x", 0),
            Limit::BlockY => return self.longest_side(limit, "max_block_y", 1),
            Limit::BlockZ => return self.longest_side(limit, "max_block_z", 2),
            Limit::LaunchBounds => {
                if let Some(program) = &self.programs.device {
                    let attributes =
                        self.device.attributes(kernel_id(program, &self.kernel_name(1)?.text)?)?;
                    self.describe_kernel(&attributes, 0);
                }
                return self.largest_block(limit, LAUNCH_BOUND, Dim::linear);
            }
            // Only one block more than the claimed limit is tried. The limit itself would be
            // accepted, and would launch billions of blocks.
            Limit::GridX => {
                let claimed = self.property("max_grid_x")?;
                self.measure("claimed", claimed);
                limit.is_refused(Dim::linear(claimed as u32 + 1), ONE)
            }
            Limit::GridY => self.tall_grid(limit, self.property("max_grid_y")?, 1)?,
            Limit::GridZ => self.tall_grid(limit, self.property("max_grid_z")?, 2)?,
            Limit::EmptyGrid => limit.is_refused(Dim::linear(0), ONE),
            Limit::EmptyBlock => limit.is_refused(ONE, Dim::linear(0)),
            Limit::TotalThreads | Limit::BeyondTotalThreads => {
                let blocks = (1 << 22) + u32::from(limit == Limit::BeyondTotalThreads);
                self.measure("claimed_blocks", self.property("max_grid_x")?);
                self.measure("tried", format!("{blocks} blocks of 1024").as_str());
                limit.runs(Dim::linear(blocks), Dim::linear(1024))
            }
        };
        Ok(vec![self.judge_by(self.recipe_of(&attempt)?)?])
    }

    fn longest_side(
        &mut self,
        limit: Limit,
        property: &str,
        axis: usize,
    ) -> Result<Vec<Recipe>, Stop> {
        self.largest_block(limit, self.property(property)?, |size| along(axis, size))
    }

    /// Searches for the largest size at which `block(size)` runs, and compares it with the claim.
    fn largest_block(
        &mut self,
        limit: Limit,
        claimed: u64,
        block: impl Fn(u32) -> Dim,
    ) -> Result<Vec<Recipe>, Stop> {
        let found = search(|size| self.try_out(&limit.runs(ONE, block(size))))?;
        self.measure("one_more", found.beyond.as_str());
        self.conclude(Check::equal(limit.into(), claimed, block(found.size).volume()))?;
        let size = (claimed / block(1).volume()) as u32;
        Ok(vec![
            self.recipe_of(&limit.runs(ONE, block(size)))?,
            self.recipe_of(&limit.is_refused(ONE, block(size + 1)))?,
        ])
    }

    fn tall_grid(
        &mut self,
        limit: Limit,
        claimed: u64,
        axis: usize,
    ) -> Result<Attempt<'static>, Stop> {
        let tried = claimed.min(MODEST_GRID);
        self.measure("claimed", claimed);
        self.measure("tried", tried);
        if tried == claimed {
            let beyond = self.try_out(&limit.runs(along(axis, tried as u32 + 1), ONE))?;
            self.measure("one_more", beyond.as_deref().unwrap_or("success"));
        }
        Ok(limit.runs(along(axis, tried as u32), ONE))
    }
}
