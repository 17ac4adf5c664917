//! The limits of a launch: what the properties claim, beside what the runtime accepts.

use super::answer;
use super::search::search;
use crate::device::{Dim, Function, Launch, MemoryKind};
use crate::execute::buffer::{Guarded, pack};
use crate::execute::{Check, Execution, Stop};

/// The most blocks that are launched in the expectation that they will run.
const MODEST_GRID: u64 = 1 << 16;
const LAUNCH_BOUND: u32 = 256;

#[derive(Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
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
}

impl Execution<'_> {
    pub(super) fn launch_limits(&mut self) -> Result<(), Stop> {
        let limit: Limit = self.axis("limit")?;
        let (function, _) = self.load_kernel(usize::from(limit == Limit::LaunchBounds))?;
        let (name, one) = (&limit.to_string(), Dim::linear(1));
        let along = |axis: usize, size: u32| {
            Dim(std::array::from_fn(|index| if index == axis { size } else { 1 }))
        };
        let attempt = |this: &Self, grid, block| {
            this.attempt_launch(&*function, Launch { grid, block, shared: 0 })
        };
        let refusal = |answer: Option<String>| {
            Check::new(
                name,
                answer.as_deref().is_some_and(|it| it != WRONG),
                "an error",
                answer.as_deref().unwrap_or("success"),
            )
        };
        let success = |answer: Option<String>| {
            Check::equal(name, "success", answer.as_deref().unwrap_or("success"))
        };

        let check = match limit {
            Limit::Threads
            | Limit::BlockX
            | Limit::BlockY
            | Limit::BlockZ
            | Limit::LaunchBounds => {
                // Rows of two make the total run out before any one dimension does.
                let (claimed, axis, width) = match limit {
                    Limit::Threads => (self.property("max_threads_per_block")?, 1, 2),
                    Limit::BlockX => (self.property("max_block_x")?, 0, 1),
                    Limit::BlockY => (self.property("max_block_y")?, 1, 1),
                    Limit::BlockZ => (self.property("max_block_z")?, 2, 1),
                    _ => (LAUNCH_BOUND.into(), 0, 1),
                };
                let found = search(|size| {
                    attempt(
                        self,
                        one,
                        if width == 1 { along(axis, size) } else { Dim([width, size, 1]) },
                    )
                })?;
                self.outcome.measure("one_more", found.beyond.as_str());
                Check::equal(name, claimed, (found.size * width).into())
            }
            // Only one more than the claim is tried, since the claim itself would be accepted and is huge.
            Limit::GridX => {
                let claimed = self.property("max_grid_x")?;
                self.outcome.measure("claimed", claimed);
                refusal(attempt(self, Dim::linear(claimed as u32 + 1), one)?)
            }
            Limit::GridY | Limit::GridZ => {
                let (claimed, axis) = if limit == Limit::GridY {
                    (self.property("max_grid_y")?, 1)
                } else {
                    (self.property("max_grid_z")?, 2)
                };
                let tried = claimed.min(MODEST_GRID);
                self.outcome.measure("claimed", claimed);
                self.outcome.measure("tried", tried);
                if tried == claimed {
                    let beyond = attempt(self, along(axis, tried as u32 + 1), one)?;
                    self.outcome.measure("one_more", beyond.as_deref().unwrap_or("success"));
                }
                success(attempt(self, along(axis, tried as u32), one)?)
            }
            Limit::EmptyGrid => refusal(attempt(self, Dim::linear(0), one)?),
            Limit::EmptyBlock => refusal(attempt(self, one, Dim::linear(0))?),
            Limit::TotalThreads => {
                let (blocks, threads) = (1 << 22, 1 << 10);
                self.outcome.measure("claimed_blocks", self.property("max_grid_x")?);
                self.outcome.measure("tried", format!("{blocks} blocks of {threads}").as_str());
                success(attempt(self, Dim::linear(blocks), Dim::linear(threads))?)
            }
        };
        self.outcome.checks.push(check);
        Ok(())
    }

    /// `None` if the launch ran to its very last thread, or else what happened.
    fn attempt_launch(
        &self,
        function: &dyn Function,
        launch: Launch,
    ) -> Result<Option<String>, Stop> {
        let out = Guarded::new(self.device, MemoryKind::Device, 8, None, 0)?;
        match function.launch(&launch, &pack(&[out.address()], &[])) {
            Ok(_) => Ok((out.contents()?
                != (launch.grid.volume() * launch.block.volume()).to_le_bytes())
            .then(|| WRONG.into())),
            refusal => Ok(Some(answer(refusal)?)),
        }
    }
}

const WRONG: &str = "success, but the last thread did not run";
