//! A grid's rows divided into panels, which stand side by side like a newspaper's columns.

use std::cell::RefCell;
use std::ops::Range;

use super::scroll::Scroll;

/// The rows of each panel. Only drawing knows how many fit, so it records them here.
#[derive(Clone, Debug, Default)]
pub struct Panels {
    ranges: RefCell<Vec<Range<usize>>>,
    scroll: Scroll,
}

impl Panels {
    /// Records the panels, and returns up to `count` of them with the cursor's among them.
    pub fn show(
        &self,
        panels: Vec<Range<usize>>,
        cursor: usize,
        count: usize,
    ) -> Vec<Range<usize>> {
        let own = panels.partition_point(|panel| panel.end <= cursor);
        self.scroll.keep_within((own + 1).saturating_sub(count)..=own);
        let shown = panels[self.scroll.window(panels.len(), count)].to_vec();
        self.ranges.replace(panels);
        shown
    }

    /// The row at the same height as `row` in the panel to its right, or to its left.
    pub fn row_beside(&self, row: usize, rightwards: bool) -> Option<usize> {
        let panels = self.ranges.borrow();
        let own = panels.iter().position(|panel| panel.contains(&row))?;
        let other = panels.get(if rightwards { own + 1 } else { own.checked_sub(1)? })?;
        Some((other.start + row - panels[own].start).min(other.end - 1))
    }
}

/// Divides rows into panels of at most `height` lines, which must be more than `heading_height`.
///
/// Each of `sections` is the rows under one heading, and the heading is the row before them, if
/// there is one. A section is cut only if it is too tall for any panel, and its heading then repeats.
pub fn split(sections: &[Range<usize>], heading_height: usize, height: usize) -> Vec<Range<usize>> {
    let mut panels = Vec::new();
    let mut panel = 0..0;
    let mut used = 0;
    for section in sections {
        if used > 0 && used + heading_height + section.len() > height {
            panels.push(panel.clone());
            panel.start = panel.end;
            used = 0;
        }
        used += heading_height;
        let mut next = section.start;
        while used + (section.end - next) > height {
            next += height - used;
            panels.push(panel.start..next);
            panel.start = next;
            used = heading_height;
        }
        used += section.end - next;
        panel.end = section.end;
    }
    panels.push(panel);
    panels
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_section_that_is_too_tall_is_cut() {
        let sections = [1..3, 4..6, 7..9, 10..20];
        assert_eq!(split(&sections, 2, 8), [0..6, 6..9, 9..16, 16..20]);
    }
}
