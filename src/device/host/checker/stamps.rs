//! Who made an access and when, in four bytes.
//!
//! Up to 32 neighbouring threads that run one instruction at one time share a stamp. A record is
//! a stamp's number with a thread's place among those. Later stamps have higher numbers.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
#[allow(dead_code, reason = "kernels make most of these")]
pub enum AccessKind {
    Read,
    Write,
    /// A read by `memcpy`, which is also how a compiler moves a struct's padding.
    BulkRead,
    VolatileRead,
    VolatileWrite,
    AtomicRead,
    AtomicWrite,
    AtomicUpdate,
    /// An update that looks at the value first: a compare-and-swap, a minimum or a maximum.
    AtomicCompare,
    /// A copy's write of bytes that nothing had written at its source.
    CopyOfUnset,
    /// The free of a whole buffer.
    Free,
}

impl AccessKind {
    #[inline(always)]
    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::BulkRead | Self::VolatileRead | Self::AtomicRead)
    }

    /// Whether it is atomic or volatile. Two such accesses do not race.
    #[inline(always)]
    pub fn is_strong(self) -> bool {
        self.is_atomic() || matches!(self, Self::VolatileRead | Self::VolatileWrite)
    }

    #[inline(always)]
    pub fn is_atomic(self) -> bool {
        self.is_update() || matches!(self, Self::AtomicRead | Self::AtomicWrite)
    }

    #[inline(always)]
    pub fn is_plain_write(self) -> bool {
        self.writes() && !self.is_strong()
    }

    /// Whether what it finds there matters.
    #[inline(always)]
    pub fn uses_value(self) -> bool {
        !self.writes() || self.is_update()
    }

    #[inline(always)]
    pub fn is_update(self) -> bool {
        matches!(self, Self::AtomicUpdate | Self::AtomicCompare)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Read | Self::BulkRead => "read",
            Self::Write | Self::CopyOfUnset => "write",
            Self::VolatileRead => "volatile read",
            Self::VolatileWrite => "volatile write",
            Self::AtomicRead | Self::AtomicWrite | Self::AtomicUpdate | Self::AtomicCompare => {
                "atomic"
            }
            Self::Free => "free",
        }
    }
}

pub const GROUP_BITS: u32 = 5;

#[derive(Clone, Copy)]
pub struct Stamp {
    /// Where in the library the access was made, or 0 for a step.
    pub code: u32,
    /// Every block of every launch has its own number, and so has every other step.
    pub block: u32,
    pub time: u32,
    /// The thread's index in its block, without its last [`GROUP_BITS`].
    pub group: u8,
    pub kind: AccessKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Record(pub u32);

impl Record {
    pub const NONE: Self = Self(0);
    /// Stands for a write that comes before everything else.
    pub const SET: Self = Self(1);

    #[inline(always)]
    pub fn with_thread(self, thread: usize) -> Self {
        Self(self.0 | (thread as u32 & ((1 << GROUP_BITS) - 1)))
    }

    #[inline(always)]
    fn number(self) -> usize {
        (self.0 >> GROUP_BITS) as usize
    }
}

pub struct Stamps(Vec<Stamp>);

impl Default for Stamps {
    fn default() -> Self {
        Self(vec![Stamp { code: 0, block: 0, time: 0, group: 0, kind: AccessKind::Write }])
    }
}

impl Stamps {
    /// Far more than are added between two looks at the number, and far less than a record can tell apart.
    pub const LIMIT: usize = 1 << 26;

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// A record that is above all so far.
    #[inline(always)]
    pub fn next(&self) -> Record {
        Record((self.0.len() as u32) << GROUP_BITS)
    }

    #[inline(always)]
    pub fn push(&mut self, stamp: Stamp) -> Record {
        let record = self.next();
        self.0.push(stamp);
        record
    }

    #[inline(always)]
    pub fn get(&self, record: Record) -> &Stamp {
        &self.0[record.number()]
    }

    /// The index in its block of the thread that made the access.
    #[inline(always)]
    pub fn thread(&self, record: Record) -> usize {
        usize::from(self.get(record).group) << GROUP_BITS
            | record.0 as usize & ((1 << GROUP_BITS) - 1)
    }

    /// Drops the stamps that none of the `live` records has. Gives what each record has become.
    pub fn compact(
        &mut self,
        live: &mut dyn Iterator<Item = Record>,
    ) -> impl Fn(Record) -> Record + use<> {
        let mut is_live = vec![false; self.0.len() + 1];
        for record in live.chain([Record::NONE]) {
            is_live[record.number()] = true;
        }
        let count_before = |count: &mut u32, is_live: &bool| {
            Some(std::mem::replace(count, *count + u32::from(*is_live)))
        };
        let numbers: Vec<_> = is_live.iter().scan(0, count_before).collect();
        let mut is_live = is_live.into_iter();
        self.0.retain(|_| is_live.next() == Some(true));
        move |record| Record(numbers[record.number()] << GROUP_BITS).with_thread(record.0 as usize)
    }
}
