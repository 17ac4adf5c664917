//! All the memory that a kernel may touch, and which part of it an address belongs to.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::shadow::Shadow;
use crate::device::MemoryKind;
use crate::device::command::{Access, BackingId, BufferId};
use crate::device::host::library::{Library, Variable};
use crate::device::host::memory::{Buffer, Granule, MAP_GRANULARITY};
use crate::device::host::pages;

/// How far from a variable or an array a stray address is still taken to be meant for it.
const NEAR: usize = 1 << 34;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Buffer,
    /// The memory behind a virtual buffer. It has no address of its own.
    Backing,
    Variable,
    /// What a kernel got from `malloc` or `new`.
    Heap,
    Shared,
    DynamicShared,
}

pub struct Area {
    pub name: String,
    pub space: Space,
    pub start: usize,
    pub bytes: usize,
    /// Only a scenario's buffers say so.
    pub element_bytes: Option<usize>,
    /// Whether it had contents from the start.
    pub starts_set: bool,
    pub has_unset_copies: bool,
    pub is_freed: bool,
    /// The step that allocated it in a stream's order, by its block number.
    pub allocated_by: Option<u32>,
    pub shadow: Shadow,
    /// For a virtual buffer, what is behind each granule, and that backing's area.
    granules: Option<FxHashMap<usize, (Granule, usize)>>,
}

impl Area {
    pub fn new(name: &str, space: Space, addresses: Range<usize>) -> Self {
        Self {
            name: name.to_owned(),
            space,
            start: addresses.start,
            bytes: addresses.len(),
            element_bytes: None,
            starts_set: space == Space::Variable,
            has_unset_copies: false,
            is_freed: false,
            allocated_by: None,
            shadow: Shadow::new(addresses.len()),
            granules: None,
        }
    }

    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        matches!(self.space, Space::Shared | Space::DynamicShared)
    }

    #[inline(always)]
    pub fn offset_of(&self, address: usize, bytes: usize) -> Option<usize> {
        let offset = address.wrapping_sub(self.start);
        (offset < self.bytes && bytes <= self.bytes - offset).then_some(offset)
    }

    /// The granule that is just these bytes, if only plain accesses need to be considered there.
    #[inline(always)]
    pub fn usual_granule(&self, address: usize, bytes: usize) -> Option<usize> {
        let offset = self.offset_of(address, bytes).filter(|_| !self.has_unset_copies)?;
        self.shadow.plain_granule(offset, bytes)
    }

    /// The element at this offset, as in `out[3]`. An access of `bytes` stands in for an unknown element.
    pub fn element(&self, offset: isize, bytes: usize) -> String {
        let size = self.element_bytes.unwrap_or(bytes).max(1);
        if self.element_bytes.is_none() && offset == 0 && size == self.bytes {
            self.name.clone()
        } else if self.element_bytes.is_none() && (size == 1 || offset % size.cast_signed() != 0)
            || self.name.contains(' ')
        {
            format!("byte {offset} of {}", self.name)
        } else {
            format!("{}[{}]", self.name, offset.div_euclid(size.cast_signed()))
        }
    }

    fn distance(&self, address: usize) -> usize {
        self.start.saturating_sub(address).max(address.saturating_sub(self.start + self.bytes))
    }
}

/// Where an access lands.
pub enum Landing {
    Inside {
        area: usize,
        offset: usize,
    },
    /// In memory that is no concern of the checker's, such as a constant.
    Elsewhere,
    /// With the area that it was probably meant for.
    Stray(Option<usize>, Reason),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    Outside,
    Freed,
    NotYetAllocated,
    Unmapped,
    Constant,
}

#[derive(Default)]
pub struct Areas {
    pub all: Vec<Area>,
    by_slot: FxHashMap<usize, usize>,
    by_buffer: HashMap<BufferId, usize>,
    backings: HashMap<BackingId, usize>,
    /// The areas that are no buffer, by their addresses.
    by_start: BTreeMap<usize, usize>,
    /// The dynamic part is the last.
    pub shared: Vec<usize>,
    constant_variables: Vec<Area>,
    /// What may be read freely. Only the compiler's own flags among these are ever written.
    constants: Vec<Range<usize>>,
    thread_state: Vec<Range<usize>>,
    arguments: Range<usize>,
}

impl Areas {
    /// `thread_memory` is that of the system thread on which blocks are checked.
    pub fn new(library: &Library, thread_memory: usize) -> Self {
        let shifted =
            |offsets: &Range<usize>| thread_memory + offsets.start..thread_memory + offsets.end;
        let mut areas = Self {
            constants: library.constants.clone(),
            thread_state: library.thread_state.iter().map(shifted).collect(),
            ..Self::default()
        };
        for Variable { name, addresses, is_constant } in &library.variables {
            let area = Area::new(name, Space::Variable, addresses.clone());
            if *is_constant {
                areas.constant_variables.push(area);
            } else {
                areas.add(area);
            }
        }
        let arrays = library.shared.iter().map(|array| (array, Space::Shared));
        for (Variable { name, addresses, .. }, space) in
            arrays.chain([(&library.dynamic_shared, Space::DynamicShared)])
        {
            let name = name.rsplit("::").next().unwrap_or(name);
            let area = areas.add(Area::new(name, space, shifted(addresses)));
            areas.shared.push(area);
        }
        areas
    }

    pub fn add(&mut self, area: Area) -> usize {
        let index = self.all.len();
        match area.space {
            Space::Buffer => drop(self.by_slot.insert(pages::slot_of(area.start), index)),
            Space::Backing => {}
            _ => drop(self.by_start.insert(area.start, index)),
        }
        self.all.push(area);
        index
    }

    pub fn add_buffer(&mut self, id: BufferId, buffer: &Buffer, allocated_by: Option<u32>) {
        let allocation = &buffer.allocation;
        let area = Area {
            element_bytes: Some(allocation.element_bytes),
            starts_set: allocation.has_contents,
            allocated_by,
            granules: (allocation.memory == MemoryKind::Virtual).then(FxHashMap::default),
            ..Area::new(
                &allocation.name,
                Space::Buffer,
                buffer.start..buffer.start + allocation.bytes,
            )
        };
        let index = self.add(area);
        self.by_buffer.insert(id, index);
    }

    pub fn of_buffer(&self, id: BufferId) -> Option<usize> {
        self.by_buffer.get(&id).copied()
    }

    pub fn starting_at(&self, address: usize) -> Option<usize> {
        self.by_start.get(&address).copied()
    }

    /// Takes over what is now mapped behind a virtual buffer.
    pub fn remap(&mut self, id: BufferId, buffer: &Buffer) {
        let mut table = FxHashMap::default();
        for (&index, &granule) in &buffer.granules {
            let area = self.backings.get(&granule.backing).copied().unwrap_or_else(|| {
                let area =
                    Area::new(&buffer.allocation.name, Space::Backing, 0..granule.backing_bytes);
                self.add(Area { starts_set: buffer.allocation.has_contents, ..area })
            });
            self.backings.insert(granule.backing, area);
            table.insert(index, (granule, area));
        }
        if let Some(area) = self.of_buffer(id) {
            self.all[area].granules = Some(table);
        }
    }

    pub fn begin_launch(&mut self, dynamic_bytes: usize, arguments: &[u8]) {
        self.arguments = arguments.as_ptr().addr()..arguments.as_ptr().addr() + arguments.len();
        if let Some(&dynamic) = self.shared.last() {
            self.all[dynamic].bytes = dynamic_bytes;
            self.all[dynamic].shadow = Shadow::new(dynamic_bytes);
        }
    }

    /// The area that has this address, or else the one that it was probably meant for.
    pub fn nearest(&self, address: usize) -> Option<usize> {
        self.by_slot.get(&pages::slot_of(address)).copied().or_else(|| {
            let neighbours = [
                self.by_start.range(..=address).next_back(),
                self.by_start.range(address..).next(),
            ];
            let nearest = neighbours
                .into_iter()
                .flatten()
                .map(|(_, &area)| area)
                .min_by_key(|&area| self.all[area].distance(address));
            nearest.filter(|&area| self.all[area].distance(address) < NEAR)
        })
    }

    /// The constant that has this address, or is just beside it.
    pub fn constant_at(&self, address: usize) -> Option<&Area> {
        let is_constant = self.constants.iter().any(|constants| constants.contains(&address));
        self.constant_variables
            .iter()
            .filter(|_| is_constant)
            .min_by_key(|area| area.distance(address))
    }

    /// An access to a virtual buffer is taken to stay within one granule.
    pub fn locate(&self, address: usize, bytes: usize, writes: bool) -> Landing {
        let covers =
            |range: &Range<usize>| range.contains(&address) && bytes <= range.end - address;
        if self.thread_state.iter().any(covers) || covers(&self.arguments) {
            return Landing::Elsewhere;
        }
        if self.constants.iter().any(covers) {
            return if writes {
                Landing::Stray(None, Reason::Constant)
            } else {
                Landing::Elsewhere
            };
        }
        let Some(index) = self.nearest(address) else {
            return Landing::Stray(None, Reason::Outside);
        };
        let stray = |reason| Landing::Stray(Some(index), reason);
        let area = &self.all[index];
        let Some(offset) = area.offset_of(address, bytes) else { return stray(Reason::Outside) };
        if area.is_freed {
            return stray(Reason::Freed);
        }
        let Some(granules) = &area.granules else { return Landing::Inside { area: index, offset } };
        let usable = |offset: usize| {
            let (granule, area) = granules.get(&(offset / MAP_GRANULARITY))?;
            (granule.access == Access::ReadWrite || granule.access == Access::Read && !writes)
                .then_some((granule, *area))
        };
        match usable(offset + bytes - 1).and(usable(offset)) {
            Some((granule, area)) => {
                Landing::Inside { area, offset: granule.offset + offset % MAP_GRANULARITY }
            }
            None => stray(Reason::Unmapped),
        }
    }
}

impl Landing {
    pub fn is_stray_by(&self, wanted: Reason) -> bool {
        matches!(self, Self::Stray(_, reason) if *reason == wanted)
    }
}
