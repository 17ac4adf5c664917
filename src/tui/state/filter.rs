//! What the user typed after `/`.

use itertools::Itertools;

use crate::scenario::{Axis, Scenario};

/// Words that must all occur. Case matters only if there is a capital.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    text: String,
    words: Vec<String>,
    minds_case: bool,
}

impl Filter {
    pub fn new(text: &str) -> Self {
        let words = text.split_whitespace().map(str::to_owned).collect();
        Self { text: text.to_owned(), words, minds_case: has_capital(text) }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn matches(&self, text: &str) -> bool {
        self.words.iter().all(|word| self.finds(word, text))
    }

    /// Unlists the cases whose ids lack a word. Each part of an id is searched once, rather than
    /// once for each case that has it.
    pub fn narrow(&self, listed: &mut [bool], ids: &IdParts) {
        for piece in self.words.iter().flat_map(|word| pieces(word)) {
            let found = ids.0.iter().fold(vec![false], |earlier, parts| {
                let own = parts.iter().map(|part| self.finds(piece, part)).collect_vec();
                let mut found = Vec::with_capacity(earlier.len() * own.len());
                earlier
                    .iter()
                    .for_each(|earlier| found.extend(own.iter().map(|own| earlier | own)));
                found
            });
            listed.iter_mut().zip(found).for_each(|(listed, found)| *listed &= found);
        }
    }

    fn finds(&self, word: &str, text: &str) -> bool {
        match !self.minds_case && has_capital(text) {
            true => text.to_ascii_lowercase().contains(word),
            false => text.contains(word),
        }
    }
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
}

/// `g/a=1/b` is `g/`, `/a=1/` and `/b`, so that each lies within one part and keeps its ends.
fn pieces(word: &str) -> impl Iterator<Item = &str> {
    let slashes = word.match_indices('/').map(|(at, _)| (at, at + 1));
    let bounds = [(0, 0)].into_iter().chain(slashes).chain([(word.len(), word.len())]);
    bounds.tuple_windows().map(|((start, _), (_, end))| &word[start..end])
}

fn has_capital(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_uppercase())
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
            Filter::new(typed).narrow(&mut listed, &IdParts::of(scenario));
            let expected = scenario.cases().map(|case| Filter::new(typed).matches(&case.id()));
            assert_eq!(listed, expected.collect_vec(), "{typed}");
        }
    }

    #[test]
    fn every_word_must_occur_and_only_a_capital_minds_case() {
        let finds = |typed| Filter::new(typed).matches("flags=O3/dtype=int");
        assert_eq!(["int o3", "O3", "Int", "int half"].map(finds), [true, true, false, false]);
    }
}
