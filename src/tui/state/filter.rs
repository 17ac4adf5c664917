//! Applying what the user typed after `/` to cases: to their statuses, and to their ids.

use itertools::Itertools;
use strum::VariantArray;

use super::cause::Cause;
use crate::execute::Status;
use crate::scenario::{Axis, Scenario};
use crate::search::Filter;

/// The statuses that are listed, as one bit for each and one for a case that has not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StatusFilter(u16);

impl Default for StatusFilter {
    fn default() -> Self {
        Self::ALL
    }
}

impl StatusFilter {
    pub const ALL: Self = Self(u16::MAX);

    /// Known bugs are a kind of quirk, with a bit of their own.
    const BUGS: Self = Self(1 << 15);

    pub fn of(statuses: impl IntoIterator<Item = Status>) -> Self {
        let bits = |status| bit(status) | if status == Status::Quirk { Self::BUGS.0 } else { 0 };
        Self(statuses.into_iter().fold(0, |all, status| all | bits(status)))
    }

    pub fn failures() -> Self {
        Self::of(Status::VARIANTS.iter().copied().filter(|status| status.is_failure()))
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn admits(self, cause: Option<Cause>) -> bool {
        let bit = cause.map_or(1, |it| if it.is_bug { Self::BUGS.0 } else { bit(it.status) });
        self.0 & bit != 0
    }

    /// Whether any case with this status can be listed.
    pub fn may_admit(self, status: Status) -> bool {
        self.and(Self::of([status])).0 != 0
    }
}

fn bit(status: Status) -> u16 {
    2 << status as u16
}

/// Separates the words that name statuses from those to look for in ids.
///
/// `qui` and `quirks` name a status too, unless an id has them. So the list does not empty while
/// the word is being typed.
pub fn split_statuses(typed: &str, is_in_an_id: impl Fn(&str) -> bool) -> (StatusFilter, Filter) {
    let names = Status::VARIANTS.iter().map(|it| (it.to_string(), StatusFilter::of([*it])));
    let names = names.chain([("bug".into(), StatusFilter::BUGS)]).collect_vec();
    let mut statuses = Vec::new();
    let mut others = Vec::new();
    for word in typed.split_whitespace() {
        let is_named = |(name, _): &&(String, StatusFilter)| {
            let is_longer =
                word.strip_prefix(name).is_some_and(|end| end.chars().all(char::is_alphabetic));
            name == word || ((name.starts_with(word) || is_longer) && !is_in_an_id(word))
        };
        match names.iter().find(is_named) {
            Some((_, filter)) => statuses.push(filter.0),
            None => others.push(word),
        }
    }
    let statuses =
        statuses.into_iter().reduce(|a, b| a | b).map_or(StatusFilter::ALL, StatusFilter);
    (statuses, Filter::new(&others.join(" ")))
}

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

    /// Whether any case's id has this word, which is in lower case and has no slash.
    pub fn contain(&self, word: &str) -> bool {
        let filter = Filter::new(word);
        self.0.iter().flatten().any(|part| filter.matches(part))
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
    fn a_word_names_a_status_if_it_is_exact_or_in_no_id() {
        let split = |typed| {
            let (statuses, rest) =
                split_statuses(typed, |word| "passive-skip/error=1".contains(word));
            (statuses, rest.text().to_owned())
        };
        let of = |statuses: &[Status]| StatusFilter::of(statuses.iter().copied());
        assert_eq!(split("qui int skip"), (of(&[Status::Quirk, Status::Skip]), "int".into()));
        assert_eq!(split("bugs"), (StatusFilter::BUGS, String::new()));
        assert_eq!(split("failed"), (of(&[Status::Fail]), String::new()));
        assert_eq!(split("pas error=2"), (StatusFilter::ALL, "pas error=2".into()));
    }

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
