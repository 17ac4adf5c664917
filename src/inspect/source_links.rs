//! Links from a kernel's instructions to the lines of source that they were compiled from.

use itertools::Itertools;

use super::{Change, Inspection, Subject, diff};
use crate::compile::{Kernel, SourceLine, line_table_option};
use crate::engine::Engine;
use crate::scenario::{Case, Preparation};

/// A source line for each of the kernel's instructions, or `None` if there is no way to tell.
///
/// This compiles the kernel again with line tables, so the code that runs never carries any.
pub async fn source_links(
    engine: &Engine,
    subject: &Subject,
    case: &Case,
    kernel: &Inspection,
) -> Option<Vec<Option<SourceLine>>> {
    let Ok(Preparation::Compile(mut unit)) = case.unit(&subject.info, subject.info.backend) else {
        return None;
    };
    unit.input.source()?;
    unit.options.push(line_table_option(subject.info.backend)?.into());
    let program = engine.build(&subject.info.target(), &[unit]).await.pop()?.ok()?;
    let with_lines = program.kernels.iter().find(|it| it.symbol == kernel.symbol)?;
    Some(carry_over(with_lines, &kernel.instructions))
}

/// Line tables can change a listing a little. An instruction without a counterpart gets no line.
fn carry_over(with_lines: &Kernel, instructions: &[String]) -> Vec<Option<SourceLine>> {
    let listing = with_lines.listing.lines().map(str::to_owned).collect_vec();
    let mut links = vec![None; instructions.len()];
    for change in diff(&listing, instructions) {
        if let Change::Same(from, to) | Change::Operands(from, to) = change {
            links[to] = with_lines.source_lines.get(from).copied().flatten();
        }
    }
    links
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_instructions_that_both_builds_have_are_linked() {
        let at = |line| Some(SourceLine { file: 0, line });
        let with_lines = Kernel {
            listing: "load v0\nnop\nadd v0\nend\n".into(),
            source_lines: vec![at(1), at(2), at(3), at(4)],
            ..Kernel::default()
        };
        let shown = ["load v1", "add v1", "wait", "end"].map(String::from);
        assert_eq!(carry_over(&with_lines, &shown), [at(1), at(3), None, at(4)]);
    }
}
