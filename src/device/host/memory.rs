//! A case's buffers, and what the CPU does to their bytes.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::ops::Range;

use rustix::fs::{MemfdFlags, memfd_create};

use super::library::Variable;
use super::pages::{self, Pages};
use super::status::{self, failure, require};
use crate::device::command::{Access, Allocation, BackingId, BufferId, Place, Region};
use crate::device::{DeviceError, MemoryKind, POISON, Result};

/// What virtual memory is mapped in multiples of. It is a multiple of every size of page.
pub const MAP_GRANULARITY: usize = 64 << 10;

pub struct Buffer {
    pub allocation: Allocation,
    /// The address of the contents.
    pub start: usize,
    /// A variable lies in its library instead.
    pages: Option<Pages>,
    is_constant: bool,
    pub is_freed: bool,
    pub is_read_mostly: bool,
    /// What stands behind each granule of a virtual buffer.
    pub granules: HashMap<usize, Granule>,
}

#[derive(Clone, Copy)]
pub struct Granule {
    pub backing: BackingId,
    /// From the start of the backing, in bytes.
    pub offset: usize,
    pub backing_bytes: usize,
    pub access: Access,
}

impl Buffer {
    fn new(allocation: Allocation, start: usize, pages: Option<Pages>) -> Self {
        Self {
            allocation,
            start,
            pages,
            is_constant: false,
            is_freed: false,
            is_read_mostly: false,
            granules: HashMap::new(),
        }
    }

    /// Whether these bytes of the contents have memory behind them that allows the access.
    pub fn allows(&self, bytes: Range<usize>, needed: Access) -> bool {
        let allowed = |index| {
            self.granules
                .get(&index)
                .is_some_and(|granule| [needed, Access::ReadWrite].contains(&granule.access))
        };
        !self.is_freed
            && (self.allocation.memory != MemoryKind::Virtual || granules(bytes).all(allowed))
    }
}

fn granules(bytes: Range<usize>) -> Range<usize> {
    bytes.start / MAP_GRANULARITY..bytes.end.div_ceil(MAP_GRANULARITY)
}

#[derive(Default)]
pub struct Memory {
    buffers: HashMap<BufferId, Buffer>,
    backings: HashMap<BackingId, File>,
}

impl Memory {
    pub fn buffer(&self, id: BufferId) -> Result<&Buffer> {
        self.buffers.get(&id).ok_or_else(|| status::missing("buffer"))
    }

    pub fn buffer_mut(&mut self, id: BufferId) -> Result<&mut Buffer> {
        self.buffers.get_mut(&id).ok_or_else(|| status::missing("buffer"))
    }

    pub fn allocate(&mut self, id: BufferId, allocation: &Allocation) -> Result<()> {
        let &Allocation { memory, bytes, guard_bytes, .. } = allocation;
        // A buffer that is allocated again keeps its address, which a graph may have captured.
        let earlier = self.buffers.remove(&id).map(|buffer| pages::slot_of(buffer.start));
        let slots =
            earlier.into_iter().chain(pages::SLOTS.skip(self.buffers.len())).chain(pages::SLOTS);
        let lead = if memory == MemoryKind::Virtual {
            guard_bytes.next_multiple_of(MAP_GRANULARITY)
        } else {
            guard_bytes
        };
        let out_of_memory = |_| failure("the allocation", status::OUT_OF_MEMORY);
        let pages = Pages::reserve(bytes.saturating_add(lead + guard_bytes), slots)
            .map_err(out_of_memory)?;
        if memory != MemoryKind::Virtual {
            pages.protect(pages.range(), Access::ReadWrite).map_err(out_of_memory)?;
        }
        self.buffers.insert(id, Buffer::new(allocation.clone(), pages.start + lead, Some(pages)));
        // The interpreter cannot poison what a graph or a stream allocates, so that is done here.
        if memory == MemoryKind::Pool && !allocation.has_contents {
            self.fill(
                Region { start: Place { buffer: id, offset: 0 }, bytes, rows: None },
                POISON,
            )?;
        }
        Ok(())
    }

    pub fn bind_variable(&mut self, id: BufferId, variable: &Variable) {
        let Variable { name, addresses, is_constant } = variable;
        let allocation = Allocation {
            fingerprint: None,
            name: name.clone(),
            memory: MemoryKind::Device,
            bytes: addresses.len(),
            element_bytes: 1,
            guard_bytes: 0,
            has_contents: true,
            gpu: None,
        };
        let buffer = Buffer::new(allocation, addresses.start, None);
        self.buffers.insert(id, Buffer { is_constant: *is_constant, ..buffer });
    }

    /// The addresses stay reserved, so that a later use of them is known for what it is.
    pub fn free(&mut self, id: BufferId) -> Result<()> {
        let buffer = self.buffer_mut(id)?;
        let pages = buffer.pages.as_ref().filter(|_| !buffer.is_freed);
        require(pages.is_some_and(|pages| pages.discard(pages.range()).is_ok()), "the free")?;
        buffer.is_freed = true;
        Ok(())
    }

    pub fn address(&self, place: Place) -> Result<u64> {
        Ok(self.buffer(place.buffer)?.start.wrapping_add_signed(place.offset) as u64)
    }

    /// Where these bytes are, if all of them may be accessed so. The guards count as the buffer's.
    fn reach(&self, place: Place, bytes: usize, needed: Access) -> Result<*mut u8> {
        let buffer = self.buffer(place.buffer)?;
        let guard = buffer.allocation.guard_bytes.cast_signed();
        let end = place.offset.saturating_add_unsigned(bytes);
        let is_inside =
            place.offset >= -guard && end <= buffer.allocation.bytes.cast_signed() + guard;
        let is_allowed = || match buffer.allocation.memory {
            MemoryKind::Virtual => {
                place.offset >= 0 && buffer.allows(place.offset as usize..end as usize, needed)
            }
            _ => !buffer.is_freed && (needed == Access::Read || !buffer.is_constant),
        };
        require(is_inside && is_allowed(), "the access")?;
        Ok(self.address(place)? as *mut u8)
    }

    pub fn write(&mut self, to: Place, bytes: &[u8]) -> Result<()> {
        let to = self.reach(to, bytes.len(), Access::ReadWrite)?;
        // SAFETY: `reach` found the bytes writable, and nothing holds a reference to a buffer.
        unsafe { to.copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    pub fn read(&self, from: Place, bytes: &mut [u8]) -> Result<()> {
        let from = self.reach(from, bytes.len(), Access::Read)?;
        // SAFETY: `reach` found the bytes readable.
        unsafe { from.copy_to(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    pub fn copy(&mut self, from: Region, to: Region) -> Result<()> {
        require(from.bytes == to.bytes, "the copy")?;
        for (source, target) in rows(from)?.zip(rows(to)?) {
            let source = self.reach(source, from.bytes, Access::Read)?;
            let target = self.reach(target, from.bytes, Access::ReadWrite)?;
            // SAFETY: `reach` found both ends usable. They may overlap.
            unsafe { target.copy_from(source, from.bytes) };
        }
        Ok(())
    }

    pub fn fill(&mut self, region: Region, byte: u8) -> Result<()> {
        for row in rows(region)? {
            let row = self.reach(row, region.bytes, Access::ReadWrite)?;
            // SAFETY: `reach` found the bytes writable.
            unsafe { row.write_bytes(byte, region.bytes) };
        }
        Ok(())
    }

    /// The part of a virtual buffer that `region` covers, if each granule of it is as `is_mapped` says.
    fn virtual_part(&mut self, region: Region, is_mapped: bool) -> Result<VirtualPart<'_>> {
        let Buffer { allocation, start, pages, is_freed, granules: table, .. } =
            self.buffer_mut(region.start.buffer)?;
        let offset = region.start.offset.cast_unsigned();
        let bytes = offset..offset.saturating_add(region.bytes);
        let is_valid = allocation.memory == MemoryKind::Virtual
            && !*is_freed
            && !bytes.is_empty()
            && bytes.end <= allocation.bytes
            && (offset | region.bytes).is_multiple_of(MAP_GRANULARITY)
            && granules(bytes.clone()).all(|index| table.contains_key(&index) == is_mapped);
        let pages = pages
            .as_ref()
            .filter(|_| is_valid)
            .ok_or_else(|| failure("the mapping", status::INVALID_VALUE))?;
        Ok(VirtualPart {
            pages,
            table,
            addresses: *start + bytes.start..*start + bytes.end,
            granules: granules(bytes),
        })
    }

    pub fn map(&mut self, region: Region, id: BackingId) -> Result<()> {
        self.virtual_part(region, false)?;
        let backing = match self.backings.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(new_backing(region.bytes).map_err(system_error)?),
        };
        let backing = backing.try_clone().map_err(system_error)?;
        let backing_bytes = backing.metadata().map_err(system_error)?.len() as usize;
        require(backing_bytes >= region.bytes, "the mapping")?;
        let part = self.virtual_part(region, false)?;
        part.pages.map(part.addresses, &backing).map_err(system_error)?;
        for (index, offset) in part.granules.zip((0..).step_by(MAP_GRANULARITY)) {
            part.table.insert(
                index,
                Granule { backing: id, offset, backing_bytes, access: Access::None },
            );
        }
        Ok(())
    }

    pub fn set_access(&mut self, region: Region, access: Access) -> Result<()> {
        let part = self.virtual_part(region, true)?;
        for index in part.granules {
            part.table.entry(index).and_modify(|granule| granule.access = access);
        }
        part.pages.protect(part.addresses, access).map_err(system_error)
    }

    pub fn unmap(&mut self, region: Region) -> Result<()> {
        let part = self.virtual_part(region, true)?;
        part.table.retain(|index, _| !part.granules.contains(index));
        part.pages.discard(part.addresses).map_err(system_error)
    }
}

struct VirtualPart<'a> {
    pages: &'a Pages,
    table: &'a mut HashMap<usize, Granule>,
    addresses: Range<usize>,
    granules: Range<usize>,
}

fn new_backing(bytes: usize) -> std::io::Result<File> {
    let file = File::from(memfd_create("backing", MemfdFlags::CLOEXEC)?);
    std::io::copy(&mut std::io::Read::take(std::io::repeat(POISON), bytes as u64), &mut &file)?;
    Ok(file)
}

fn system_error(error: impl Into<std::io::Error>) -> DeviceError {
    DeviceError::Refused(format!("cannot map memory: {}", error.into()))
}

/// Where each row of the region starts.
pub fn rows(region: Region) -> Result<impl Iterator<Item = Place>> {
    let (count, pitch) = region.rows.map_or((1, region.bytes), |rows| (rows.count, rows.pitch));
    if pitch < region.bytes {
        return Err(failure("the copy or fill", status::INVALID_PITCH));
    }
    let offset =
        move |row: usize| region.start.offset.saturating_add_unsigned(row.saturating_mul(pitch));
    Ok((0..count).map(move |row| Place { offset: offset(row), ..region.start }))
}
