//! Moving through lists and text.

use std::cell::Cell;
use std::ops::{Range, RangeInclusive};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Up,
    Down,
    PageUp,
    PageDown,
    Top,
    Bottom,
}

/// The part of a list that is in view. Only drawing knows the sizes, so it records them here.
#[derive(Clone, Debug, Default)]
pub struct Scroll {
    offset: Cell<usize>,
    height: Cell<usize>,
}

impl Scroll {
    /// Where a motion leads from `position`, among `len` items.
    pub fn moved(&self, position: usize, motion: Motion, len: usize) -> usize {
        let page = self.height.get().saturating_sub(1).max(1);
        let target = match motion {
            Motion::Up => position.saturating_sub(1),
            Motion::Down => position.saturating_add(1),
            Motion::PageUp => position.saturating_sub(page),
            Motion::PageDown => position.saturating_add(page),
            Motion::Top => 0,
            Motion::Bottom => len,
        };
        target.min(len.saturating_sub(1))
    }

    /// Moves the view of a text, which has no cursor.
    pub fn pan(&mut self, motion: Motion) {
        self.jump(self.moved(self.offset.get(), motion, usize::MAX));
    }

    pub fn jump(&mut self, offset: usize) {
        self.offset.set(offset);
    }

    /// Scrolls a row that is out of view to a little below the top.
    pub fn reveal(&mut self, row: usize) {
        if !(self.offset()..self.offset() + self.height()).contains(&row) {
            self.jump(row.saturating_sub(self.height() / 4));
        }
    }

    /// Records how many items are in view, for a view that chooses them by itself.
    pub fn set_page(&self, items: usize) {
        self.height.set(items);
    }

    /// As of the last frame.
    pub fn height(&self) -> usize {
        self.height.get()
    }

    pub fn offset(&self) -> usize {
        self.offset.get()
    }

    /// Moves the offset as little as will bring it into `allowed`.
    pub fn keep_within(&self, allowed: RangeInclusive<usize>) -> usize {
        self.offset.set(self.offset.get().clamp(*allowed.start(), *allowed.end()));
        self.offset.get()
    }

    pub fn window(&self, len: usize, height: usize) -> Range<usize> {
        self.height.set(height);
        self.offset.set(self.offset.get().min(len.saturating_sub(height)));
        self.offset.get()..len.min(self.offset.get() + height)
    }

    /// The window that moves least while showing the cursor, and the line above it where there is room.
    pub fn follow(&self, cursor: usize, len: usize, height: usize) -> Range<usize> {
        self.offset.set(
            self.offset
                .get()
                .min(cursor.saturating_sub(1))
                .max((cursor + 1).saturating_sub(height)),
        );
        self.window(len, height)
    }
}
