//! The difference between two listings.

use std::time::{Duration, Instant};

use itertools::{EitherOrBoth, Itertools};
use similar::{Algorithm, DiffTag};

use super::findings::mnemonic;

/// One row of two listings side by side, as indices into each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Same(usize, usize),
    /// The same instruction, with other operands.
    Operands(usize, usize),
    Different(Option<usize>, Option<usize>),
}

impl Change {
    pub fn sides(self) -> (Option<usize>, Option<usize>) {
        match self {
            Self::Same(old, new) | Self::Operands(old, new) => (Some(old), Some(new)),
            Self::Different(old, new) => (old, new),
        }
    }
}

/// Lines are matched by instruction alone: one more register in use renumbers all the others.
pub fn diff(old: &[String], new: &[String]) -> Vec<Change> {
    let [a, b] = [old, new].map(|lines| lines.iter().map(|line| mnemonic(line)).collect_vec());
    // Past the deadline the result is still right, though no longer the shortest.
    let deadline = Instant::now() + Duration::from_millis(200);
    let rows = |(tag, before, after): (DiffTag, std::ops::Range<usize>, std::ops::Range<usize>)| {
        before.zip_longest(after).map(move |pair| match pair {
            EitherOrBoth::Both(x, y) if old[x] == new[y] => Change::Same(x, y),
            EitherOrBoth::Both(x, y) if tag == DiffTag::Equal => Change::Operands(x, y),
            pair => Change::Different(pair.left(), pair.right()),
        })
    };
    similar::capture_diff_slices_deadline(Algorithm::Myers, &a, &b, Some(deadline))
        .iter()
        .map(|op| op.as_tag_tuple())
        .flat_map(rows)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn renumbered_registers_do_not_hide_the_real_change() {
        let lines = |text: &str| text.lines().map(str::to_owned).collect_vec();
        let changes = diff(&lines("load v0\nadd v0\nend"), &lines("load v1\nswap v1\nbranch\nend"));
        let expected = [
            Change::Operands(0, 0),
            Change::Different(Some(1), Some(1)),
            Change::Different(None, Some(2)),
            Change::Same(2, 3),
        ];
        assert_eq!(changes, expected);
    }
}
