//! The last accesses to each part of some memory.

use super::stamps::{AccessKind, Record};

/// The bytes of the widest vector.
pub const MAX_GRANULE: usize = 16;

/// The accesses since a granule's last plain write are kept by class, two of each. Each class races
/// with other kinds of access, so none may take the place of another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Read,
    /// Atomic or volatile.
    StrongRead,
    StrongWrite,
    /// A plain write that the last one does not follow. That is no race if both wrote one value.
    UnorderedWrite,
}

impl Class {
    pub const ALL: [Self; 4] =
        [Self::Read, Self::StrongRead, Self::StrongWrite, Self::UnorderedWrite];

    #[inline(always)]
    pub fn of(kind: AccessKind) -> Self {
        match (kind.is_strong(), kind.writes()) {
            (false, false) => Self::Read,
            (true, false) => Self::StrongRead,
            (true, true) => Self::StrongWrite,
            (false, true) => Self::UnorderedWrite,
        }
    }

    /// The first of its two columns.
    #[inline(always)]
    fn column(self) -> usize {
        1 + 2 * self as usize
    }
}

/// Two accesses of one class. If they are far apart, any access that races with a third races with one of them.
pub type Pair = [Record; 2];

/// A granule is [`MAX_GRANULE`] bytes until something smaller is accessed. Each of its records is in a column
/// of its own, which is allocated when it is first needed. So memory that is only read or only
/// written costs one column.
pub struct Shadow {
    bytes: usize,
    /// The logarithm of a granule's size.
    pub shift: u32,
    /// The last plain write, and then the pair of each class.
    columns: [Vec<u32>; 1 + 2 * Class::ALL.len()],
    is_used: bool,
    /// A granule's size while no class but [`Class::Read`] has any record, and otherwise 0.
    plain_bytes: usize,
}

impl Shadow {
    pub fn new(bytes: usize) -> Self {
        Self {
            bytes,
            shift: MAX_GRANULE.ilog2(),
            columns: Default::default(),
            is_used: false,
            plain_bytes: MAX_GRANULE,
        }
    }

    /// Whether no class but [`Class::Read`] has any record.
    #[inline(always)]
    pub fn has_only_plain(&self) -> bool {
        self.plain_bytes != 0
    }

    /// The granule that an access covers exactly, unless a class other than [`Class::Read`] is in use.
    /// The shadow must have had an access through [`Self::granules`] since it was cleared.
    #[inline(always)]
    pub fn plain_granule(&self, offset: usize, bytes: usize) -> Option<usize> {
        let is_exact = bytes > 0 && bytes == self.plain_bytes && offset & (bytes - 1) == 0;
        is_exact.then_some(offset >> bytes.trailing_zeros())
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
        self.plain_bytes /= parts;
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
    pub fn last_write(&self, granule: usize) -> Record {
        self.get(0, granule)
    }

    #[inline(always)]
    pub fn set_last_write(&mut self, granule: usize, record: Record) {
        self.set(0, granule, record);
    }

    #[inline(always)]
    pub fn pair(&self, class: Class, granule: usize) -> Pair {
        [self.get(class.column(), granule), self.get(class.column() + 1, granule)]
    }

    #[inline(always)]
    pub fn set_in_pair(&mut self, class: Class, slot: usize, granule: usize, record: Record) {
        if class != Class::Read {
            self.plain_bytes = 0;
        }
        self.set(class.column() + slot, granule, record);
    }

    /// Says whether the column was there.
    #[inline(always)]
    pub fn try_set_read(&mut self, slot: usize, granule: usize, record: Record) -> bool {
        self.try_set(Class::Read.column() + slot, granule, record)
    }

    /// Sets the last write and forgets the plain reads. Says whether the write's column was there.
    #[inline(always)]
    pub fn try_overwrite(&mut self, granule: usize, record: Record) -> bool {
        if !self.try_set(0, granule, record) {
            return false;
        }
        for slot in 0..2 {
            // A page of zeros takes no memory until it is written.
            if self.get(Class::Read.column() + slot, granule) != Record::NONE {
                self.try_set_read(slot, granule, Record::NONE);
            }
        }
        true
    }

    /// Forgets the records of a pair that are not `is_kept`, and gives the pair that is left.
    #[inline(always)]
    pub fn retain(
        &mut self,
        class: Class,
        granule: usize,
        is_kept: impl Fn(Record) -> bool,
    ) -> Pair {
        let mut pair = self.pair(class, granule);
        for (slot, record) in pair.iter_mut().enumerate() {
            if *record != Record::NONE && !is_kept(*record) {
                *record = Record::NONE;
                self.set(class.column() + slot, granule, Record::NONE);
            }
        }
        pair
    }

    /// All that is kept of a granule, with its last write at the end.
    pub fn all_at(&self, granule: usize) -> impl Iterator<Item = Record> {
        (0..self.columns.len()).rev().map(move |column| self.get(column, granule))
    }

    #[inline(always)]
    fn get(&self, column: usize, granule: usize) -> Record {
        Record(self.columns[column].get(granule).copied().unwrap_or(0))
    }

    #[inline(always)]
    fn try_set(&mut self, column: usize, granule: usize, record: Record) -> bool {
        let Some(place) = self.columns[column].get_mut(granule) else { return false };
        *place = record.0;
        true
    }

    #[inline]
    fn set(&mut self, column: usize, granule: usize, record: Record) {
        if self.columns[column].is_empty() {
            self.columns[column] = vec![0; self.bytes.div_ceil(1 << self.shift)];
        }
        self.columns[column][granule] = record.0;
    }

    pub fn clear(&mut self) {
        if std::mem::take(&mut self.is_used) {
            for column in &mut self.columns {
                column.fill(0);
            }
            self.plain_bytes = 1 << self.shift;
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
