//! Applying what the user typed after `/` to a scenario's cases.

use itertools::Itertools;

use crate::scenario::{Axis, Scenario};
use crate::search::Filter;

/// A scenario's name and then each axis's values, as ids spell them and with the slash that follows.
pub struct IdParts(Vec<Vec<String>>);

impl IdParts {
    pub fn of(scenario: &Scenario) -> Self {
        let parts =
            |axis: &Axis| axis.values.iter().map(|value| axis.id_part(value) + "/").collect();
        Self(
            [vec![format!("{}/", scenario.name)]]
                .into_iter()
                .chain(scenario.axes.iter().map(parts))
                .collect(),
        )
    }

    /// Unlists the cases whose ids lack a word. Each part of an id is searched once, rather than
    /// once for each case that has it.
    pub fn narrow(&self, listed: &mut [bool], filter: &Filter) {
        for piece in filter.words().iter().flat_map(|word| pieces(word)) {
            let found = self.0.iter().fold(vec![false], |earlier, parts| {
                let own = parts.iter().map(|part| filter.finds(piece, part)).collect_vec();
                let mut found = Vec::with_capacity(earlier.len() * own.len());
                for earlier in earlier {
                    found.extend(own.iter().map(|own| earlier | own));
                }
                found
            });
            for (listed, found) in listed.iter_mut().zip(found) {
                *listed &= found;
            }
        }
    }
}

/// `g/a=1/b` is `g/`, `/a=1/` and `/b`, so that each lies within one part and keeps its ends.
fn pieces(word: &str) -> impl Iterator<Item = &str> {
    let slashes = word.match_indices('/').map(|(at, _)| (at, at + 1));
    let bounds = [(0, 0)].into_iter().chain(slashes).chain([(word.len(), word.len())]);
    bounds.tuple_windows().map(|((start, _), (_, end))| &word[start..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cases_are_found_by_any_part_of_their_ids() {
        let catalogue = crate::scenario::Catalogue::built_in();
        let scenario = catalogue.get("atomics").unwrap();
        for typed in ["ato", "=int/ sys", "cs/op=min/dtype=f", "FLOAT", "/", "/ato"] {
            let mut listed = vec![true; scenario.case_count()];
            IdParts::of(scenario).narrow(&mut listed, &Filter::new(typed));
            let expected = scenario.cases().map(|case| Filter::new(typed).matches(&case.id()));
            assert_eq!(listed, expected.collect_vec(), "{typed}");
        }
    }
}
