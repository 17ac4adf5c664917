//! The last accesses to each part of some memory.

use super::stamps::Record;

/// What is remembered of one granule. Two other accesses are enough to find nearly every race,
/// if they are chosen to be far apart.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Cell {
    /// The last plain write.
    pub write: Record,
    pub others: [Record; 2],
}

/// A granule is four bytes until something smaller is accessed. Each of a cell's records has an
/// array of its own, of untouched zeros until it is needed, so memory that is only read or only
/// written costs a third as much.
pub struct Shadow {
    bytes: usize,
    /// The logarithm of a granule's size.
    pub shift: u32,
    columns: [Vec<u32>; 3],
    is_used: bool,
}

impl Shadow {
    pub fn new(bytes: usize) -> Self {
        Self { bytes, shift: 2, columns: Default::default(), is_used: false }
    }

    /// Makes granules small enough for an access to cover whole ones, and gives those that it covers.
    #[inline(always)]
    pub fn granules(&mut self, offset: usize, bytes: usize) -> std::ops::Range<usize> {
        let shift = (offset | bytes).trailing_zeros();
        if shift < self.shift {
            self.split(shift);
        }
        self.is_used = true;
        offset >> self.shift..(offset + bytes) >> self.shift
    }

    #[cold]
    fn split(&mut self, shift: u32) {
        let parts = 1 << (self.shift - shift);
        self.shift = shift;
        for column in self.columns.iter_mut().filter(|column| !column.is_empty()) {
            let mut finer = vec![0; column.len() * parts];
            for (granules, &record) in
                finer.chunks_mut(parts).zip(&*column).filter(|(_, record)| **record != 0)
            {
                granules.fill(record);
            }
            *column = finer;
        }
    }

    #[inline(always)]
    pub fn get(&self, granule: usize) -> Cell {
        let record =
            |column: usize| Record(self.columns[column].get(granule).copied().unwrap_or(0));
        Cell { write: record(0), others: [record(1), record(2)] }
    }

    #[inline(always)]
    pub fn change(&mut self, granule: usize, old: Cell, new: Cell) {
        self.set(0, granule, old.write, new.write);
        self.set(1, granule, old.others[0], new.others[0]);
        self.set(2, granule, old.others[1], new.others[1]);
    }

    #[inline(always)]
    fn set(&mut self, column: usize, granule: usize, old: Record, new: Record) {
        if old != new {
            if self.columns[column].is_empty() {
                self.add_column(column);
            }
            self.columns[column][granule] = new.0;
        }
    }

    #[cold]
    fn add_column(&mut self, column: usize) {
        self.columns[column] = vec![0; self.bytes.div_ceil(1 << self.shift)];
    }

    pub fn clear(&mut self) {
        if std::mem::take(&mut self.is_used) {
            for column in &mut self.columns {
                column.fill(0);
            }
        }
    }

    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.bytes))
    }

    /// How many records it has room for.
    pub fn capacity(&self) -> usize {
        self.columns.iter().map(Vec::len).sum()
    }

    pub fn records(&self) -> impl Iterator<Item = Record> {
        self.columns.iter().flatten().map(|&record| Record(record))
    }

    pub fn renumber(&mut self, renumbered: &impl Fn(Record) -> Record) {
        for record in self.columns.iter_mut().flatten().filter(|record| **record != 0) {
            *record = renumbered(Record(*record)).0;
        }
    }
}
