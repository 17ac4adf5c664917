//! Counts of each status.

use std::sync::Arc;

use indexmap::IndexMap;
use strum::{EnumCount, VariantArray};

use crate::engine::CaseResult;
use crate::execute::Status;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally([usize; Status::COUNT]);

impl Tally {
    pub fn by_scenario(results: &[Arc<CaseResult>]) -> IndexMap<&str, Self> {
        let mut tallies = IndexMap::<_, Self>::new();
        results.iter().for_each(|result| {
            tallies.entry(result.scenario.as_str()).or_default().add(result.outcome.status)
        });
        tallies
    }

    pub fn add(&mut self, status: Status) {
        self.0[status as usize] += 1;
    }

    pub fn remove(&mut self, status: Status) {
        self.0[status as usize] -= 1;
    }

    pub fn of(&self, status: Status) -> usize {
        self.0[status as usize]
    }

    /// The statuses that occur, from best to worst.
    pub fn counts(&self) -> impl DoubleEndedIterator<Item = (Status, usize)> {
        Status::VARIANTS.iter().copied().zip(self.0).filter(|(_, count)| *count > 0)
    }

    pub fn total(&self) -> usize {
        self.0.iter().sum()
    }

    pub fn failures(&self) -> usize {
        self.counts().filter(|(status, _)| status.is_failure()).map(|(_, count)| count).sum()
    }
}

impl FromIterator<Status> for Tally {
    fn from_iter<I: IntoIterator<Item = Status>>(statuses: I) -> Self {
        let mut tally = Self::default();
        statuses.into_iter().for_each(|status| tally.add(status));
        tally
    }
}

impl<'a> std::iter::Sum<&'a Self> for Tally {
    fn sum<I: Iterator<Item = &'a Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), |sum, tally| {
            Self(std::array::from_fn(|index| sum.0[index] + tally.0[index]))
        })
    }
}
