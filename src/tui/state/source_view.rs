//! A kernel's source as the Kernel tab shows it, with its links to the instructions.

use std::collections::HashMap;

use itertools::Itertools;

use crate::compile::{Source, SourceLine};
use crate::present::highlight;
use crate::present::styled::{Line, Tone};

#[derive(Debug)]
pub struct SourceRow {
    /// `None` for the row that names a header.
    pub line: Option<SourceLine>,
    pub text: Line,
    /// The instructions that were compiled from this row, in order.
    pub instructions: Vec<usize>,
}

/// The main file, and after it each header that the kernel has instructions from.
#[derive(Debug, Default)]
pub struct SourceView {
    pub rows: Vec<SourceRow>,
    /// The names of all files, by [`SourceLine::file`].
    pub files: Vec<String>,
    /// For each instruction, its row. Empty until the links are known.
    rows_by_instruction: Vec<Option<usize>>,
}

impl SourceView {
    /// `links` has each instruction's line.
    pub fn new(source: Option<&Source>, links: &[Option<SourceLine>]) -> Self {
        let mut view = Self::default();
        let mut rows_by_line = HashMap::new();
        for (file, (name, text)) in source.into_iter().flat_map(Source::named_texts).enumerate() {
            view.files.push(name.to_owned());
            if file > 0 {
                if !links.iter().flatten().any(|link| link.file == file) {
                    continue;
                }
                view.push(None, Line::of(Tone::Strong, format!("── {name} ──")));
            }
            for (text, line) in highlight::source(text).into_iter().zip(1..) {
                rows_by_line.insert((file, line), view.rows.len());
                view.push(Some(SourceLine { file, line }), text);
            }
        }
        let row_of = |link: SourceLine| rows_by_line.get(&(link.file, link.line)).copied();
        view.rows_by_instruction = links.iter().map(|link| row_of((*link)?)).collect_vec();
        for (instruction, row) in view.rows_by_instruction.iter().enumerate() {
            if let Some(row) = row {
                view.rows[*row].instructions.push(instruction);
            }
        }
        view
    }

    fn push(&mut self, line: Option<SourceLine>, text: Line) {
        self.rows.push(SourceRow { line, text, instructions: Vec::new() });
    }

    pub fn is_linked(&self) -> bool {
        !self.rows_by_instruction.is_empty()
    }

    /// The row that an instruction was compiled from.
    pub fn row_of(&self, instruction: usize) -> Option<usize> {
        *self.rows_by_instruction.get(instruction)?
    }

    /// The row of the first instruction from this one on that has a row.
    pub fn row_near(&self, instruction: usize) -> Option<usize> {
        self.rows_by_instruction.iter().skip(instruction).find_map(|row| *row)
    }

    /// The file's name and the line's number.
    pub fn location(&self, row: usize) -> Option<(&str, u32)> {
        let SourceLine { file, line } = self.rows.get(row)?.line?;
        Some((&self.files[file], line))
    }
}
