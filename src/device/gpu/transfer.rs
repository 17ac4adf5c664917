//! Reading, writing, copying, filling and migrating memory.

use std::ffi::c_int;
use std::{ptr, slice};

use super::Gpu;
use super::api::{Address, CopyEnd, Handle, RowCopy};
use crate::device::command::{Accessor, BufferId, Place, Region, Rows, Stream, Work};
use crate::device::{POISON, Result, VisitPiece, WINDOW_BYTES};

const COPY_DEFAULT: c_int = 4; // hipMemcpyDefault
const MEMORY_UNIFIED: c_int = 4; // CU_MEMORYTYPE_UNIFIED
const ADVISE_READ_MOSTLY: c_int = 1; // hipMemAdviseSetReadMostly CU_MEM_ADVISE_SET_READ_MOSTLY
const RANGE_READ_MOSTLY: c_int = 1; // hipMemRangeAttributeReadMostly CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY
const PROCESSOR: c_int = -1; // hipCpuDeviceId CU_DEVICE_CPU

/// How the CPU gets at some bytes of a buffer.
enum Route {
    Direct(*mut u8),
    /// By a copy, which is asynchronous if there is a stream.
    Copied(Address, Option<Handle>),
}

impl Gpu {
    /// With a stream, makes its GPU current and returns its handle. Without, makes the buffer's GPU
    /// current.
    fn enter_for(&mut self, buffer: BufferId, stream: Option<Stream>) -> Result<Option<Handle>> {
        if stream.is_some() {
            return self.enter_stream(stream).map(Some);
        }
        self.enter(self.buffer(buffer)?.block.gpu).map(|()| None)
    }

    fn route(&mut self, place: Place, bytes: usize, by: Accessor) -> Result<Route> {
        let address = self.address(place, bytes)?;
        let block = &self.buffer(place.buffer)?.block;
        if !block.host.is_null() {
            return Ok(Route::Direct(block.host.wrapping_add((address - block.address) as usize)));
        }
        let stream = match by {
            Accessor::Harness => None,
            Accessor::Step { stream, .. } => stream,
        };
        Ok(Route::Copied(address, self.enter_for(place.buffer, stream)?))
    }

    pub(super) fn upload(&mut self, to: Place, bytes: &[u8], by: Accessor) -> Result<()> {
        let from = bytes.as_ptr();
        let count = bytes.len();
        let route = self.route(to, count, by)?;
        // SAFETY: the range lies within the block, and an asynchronous copy is waited for.
        unsafe {
            match route {
                Route::Direct(host) => ptr::copy_nonoverlapping(from, host, count),
                Route::Copied(to, None) if count > WINDOW_BYTES && by == Accessor::Harness => {
                    self.upload_staged(to, bytes)?
                }
                Route::Copied(to, None) => self.api.copy_to_device(to, from, count)?,
                Route::Copied(to, Some(stream)) => {
                    self.api.copy_to_device_async(to, from, count, stream)?;
                    self.api.synchronize_stream(stream)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn download(&mut self, from: Place, bytes: &mut [u8], by: Accessor) -> Result<()> {
        let to = bytes.as_mut_ptr();
        let count = bytes.len();
        let route = self.route(from, count, by)?;
        // SAFETY: the range lies within the block, and an asynchronous copy is waited for.
        unsafe {
            match route {
                Route::Direct(host) => ptr::copy_nonoverlapping(host, to, count),
                Route::Copied(from, None) => self.api.copy_to_host(to, from, count)?,
                Route::Copied(from, Some(stream)) => {
                    self.api.copy_to_host_async(to, from, count, stream)?;
                    self.api.synchronize_stream(stream)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn download_in_pieces(
        &mut self,
        from: Place,
        bytes: usize,
        piece_bytes: usize,
        visit: VisitPiece<'_>,
    ) -> Result<()> {
        match self.route(from, bytes, Accessor::Harness)? {
            Route::Direct(host) => {
                // SAFETY: the range lies within the block, which no work is using.
                let whole = unsafe { slice::from_raw_parts(host, bytes) };
                let _ = whole.chunks(piece_bytes).try_for_each(visit);
                Ok(())
            }
            // SAFETY: the range lies within the block, whose GPU is the current one.
            Route::Copied(from, _) => unsafe {
                self.download_staged(from, bytes, piece_bytes, visit)
            },
        }
    }

    pub(super) fn fill_with_poison(&mut self, buffer: BufferId, bytes: usize) -> Result<()> {
        let start = Place { buffer, offset: 0 };
        let is_managed = self.buffer(buffer)?.block.kind.is_managed();
        match self.route(start, bytes, Accessor::Harness)? {
            // SAFETY: the range lies within the block, which no work is using.
            Route::Direct(host) if !is_managed => unsafe { host.write_bytes(POISON, bytes) },
            _ => {
                self.fill(Region { start, bytes, rows: None }, POISON, None)?;
                self.synchronize(Work::Device)?;
            }
        }
        Ok(())
    }

    pub(super) fn copy(
        &mut self,
        source: Region,
        target: Region,
        stream: Option<Stream>,
    ) -> Result<()> {
        let (from, to) = (self.region_address(source)?, self.region_address(target)?);
        let from_gpu = c_int::from(self.buffer(source.start.buffer)?.block.gpu);
        let to_gpu = c_int::from(self.buffer(target.start.buffer)?.block.gpu);
        let handle = self.enter_stream(stream)?;
        let stream = stream.map(|_| handle);
        let api = self.api;
        let bytes = source.bytes;
        if let Some(rows) = source.rows.zip(target.rows) {
            return self.copy_rows([from, to], bytes, rows.into(), stream);
        }
        // SAFETY: both ranges lie within buffers, which the plan keeps until the copy is done.
        unsafe {
            match (self.is_amd(), from_gpu == to_gpu, stream) {
                (true, true, None) => api.hip_copy(to, from, bytes, COPY_DEFAULT),
                (true, true, Some(stream)) => {
                    api.hip_copy_async(to, from, bytes, COPY_DEFAULT, stream)
                }
                (true, false, None) => api.hip_copy_to_peer(to, to_gpu, from, from_gpu, bytes),
                (true, false, Some(stream)) => {
                    api.hip_copy_to_peer_async(to, to_gpu, from, from_gpu, bytes, stream)
                }
                (false, _, None) => api.cuda_copy(to, from, bytes),
                (false, _, Some(stream)) => api.cuda_copy_async(to, from, bytes, stream),
            }
        }?;
        Ok(())
    }

    fn copy_rows(
        &self,
        [from, to]: [Address; 2],
        width: usize,
        [source, target]: [Rows; 2],
        stream: Option<Handle>,
    ) -> Result<()> {
        let api = self.api;
        let height = source.count;
        let end = |address, pitch| CopyEnd {
            memory_type: MEMORY_UNIFIED,
            address,
            pitch,
            ..CopyEnd::default()
        };
        let copy =
            RowCopy { from: end(from, source.pitch), to: end(to, target.pitch), width, height };
        // SAFETY: every row lies within its buffer, which the plan keeps until the copy is done.
        unsafe {
            match (self.is_amd(), stream) {
                (true, None) => api.hip_copy_rows(
                    to,
                    target.pitch,
                    from,
                    source.pitch,
                    width,
                    height,
                    COPY_DEFAULT,
                ),
                (true, Some(stream)) => api.hip_copy_rows_async(
                    to,
                    target.pitch,
                    from,
                    source.pitch,
                    width,
                    height,
                    COPY_DEFAULT,
                    stream,
                ),
                (false, None) => api.cuda_copy_rows(&copy),
                (false, Some(stream)) => api.cuda_copy_rows_async(&copy, stream),
            }
        }?;
        Ok(())
    }

    pub(super) fn fill(&mut self, region: Region, byte: u8, stream: Option<Stream>) -> Result<()> {
        let to = self.region_address(region)?;
        let stream = self.enter_for(region.start.buffer, stream)?;
        let api = self.api;
        let bytes = region.bytes;
        let value = c_int::from(byte);
        // SAFETY: every row lies within the buffer, which the plan keeps until the fill is done.
        unsafe {
            match (self.is_amd(), region.rows, stream) {
                (true, None, None) => api.hip_fill(to, value, bytes),
                (true, None, Some(stream)) => api.hip_fill_async(to, value, bytes, stream),
                (true, Some(rows), None) => {
                    api.hip_fill_rows(to, rows.pitch, value, bytes, rows.count)
                }
                (true, Some(rows), Some(stream)) => {
                    api.hip_fill_rows_async(to, rows.pitch, value, bytes, rows.count, stream)
                }
                (false, None, None) => api.cuda_fill(to, byte, bytes),
                (false, None, Some(stream)) => api.cuda_fill_async(to, byte, bytes, stream),
                (false, Some(rows), None) => {
                    api.cuda_fill_rows(to, rows.pitch, byte, bytes, rows.count)
                }
                (false, Some(rows), Some(stream)) => {
                    api.cuda_fill_rows_async(to, rows.pitch, byte, bytes, rows.count, stream)
                }
            }
        }?;
        Ok(())
    }

    pub(super) fn advise_read_mostly(&self, region: Region) -> Result<()> {
        let address = self.region_address(region)?;
        // SAFETY: the range lies within a buffer.
        Ok(unsafe {
            self.api.advise(address, region.bytes, ADVISE_READ_MOSTLY, self.ordinal().into())
        }?)
    }

    pub(super) fn is_read_mostly(&self, buffer: BufferId) -> Result<bool> {
        Ok(self.range_attribute(buffer, RANGE_READ_MOSTLY)? == 1)
    }

    /// An attribute of a buffer's contents, leaving its guards aside.
    pub(super) fn range_attribute(&self, id: BufferId, attribute: c_int) -> Result<c_int> {
        let bytes = self.buffer(id)?.content_bytes();
        let address = self.address(Place { buffer: id, offset: 0 }, bytes)?;
        let mut value = 0;
        // SAFETY: the range lies within the buffer, and the size is that of `value`.
        unsafe {
            self.api.range_attribute(
                &mut value,
                size_of::<c_int>(),
                attribute,
                address,
                bytes.max(1),
            )
        }?;
        Ok(value)
    }

    pub(super) fn prefetch(
        &mut self,
        region: Region,
        to_host: bool,
        stream: Option<Stream>,
    ) -> Result<()> {
        let address = self.region_address(region)?;
        let stream = self.enter_stream(stream)?;
        let destination = if to_host { PROCESSOR } else { self.current.into() };
        // SAFETY: the range lies within a buffer, and the stream lives until the reset.
        Ok(unsafe { self.api.prefetch(address, region.bytes, destination, stream) }?)
    }
}
