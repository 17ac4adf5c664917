//! NVIDIA's container. Its layout is not published: this is what nvcc writes and cuobjdump reads.

use std::io;

use super::part::{CodeObject, Part};
use super::stored::{Compression, Fields, Region, Stored, damaged};
use crate::compile::Target;

pub const MAGIC: &[u8; 4] = &0xba55_ed50_u32.to_le_bytes();

const HEADER_LEN: u64 = 16;
const ENTRY_HEADER_LEN: u64 = 64;

// An entry's kind.
const PTX: u64 = 1;
const CUBIN: u64 = 2;

// An entry's flags.
const LZ4: u64 = 1 << 13;
const ZSTD: u64 = 1 << 15;
const ARCHITECTURE_SPECIFIC: u64 = 1 << 20;
const FAMILY_SPECIFIC: u64 = 1 << 21;

/// Takes one fatbin from the start of `rest`.
pub fn read(rest: &mut Region<'_>) -> io::Result<Part> {
    let mut header = rest.split_off(HEADER_LEN)?;
    let _magic_and_version = header.field::<8>()?;
    let mut entries = rest.split_off(header.field::<8>()?)?;
    let mut objects = Vec::new();
    while entries.len() > 0 {
        objects.extend(entry(&mut entries)?);
    }
    Ok(Part(objects))
}

/// Takes one entry. Kinds that no driver can run, such as code for link-time optimisation, give none.
fn entry(entries: &mut Region<'_>) -> io::Result<Option<CodeObject>> {
    let mut bytes = [0; ENTRY_HEADER_LEN as usize];
    io::Read::read_exact(&mut entries.clone(), &mut bytes)?;
    let at = |offset: usize| &bytes[offset..];
    let kind = at(0).field::<2>()?;
    let header_len = at(4).field::<4>()?;
    let padded_len = at(8).field::<8>()?;
    let compressed_len = at(16).field::<4>()?;
    let number = at(28).field::<4>()?;
    let flags = at(40).field::<8>()?;
    let len = at(56).field::<8>()?;

    if header_len < ENTRY_HEADER_LEN {
        return Err(damaged("a fatbin's entry has an impossible size"));
    }
    entries.split_off(header_len)?;
    let mut payload = entries.split_off(padded_len)?;
    let prefix = match kind {
        PTX => "compute",
        CUBIN => "sm",
        _ => return Ok(None),
    };
    let suffix = match flags & (ARCHITECTURE_SPECIFIC | FAMILY_SPECIFIC) {
        ARCHITECTURE_SPECIFIC => "a",
        FAMILY_SPECIFIC => "f",
        _ => "",
    };
    let stored = if flags & (LZ4 | ZSTD) == 0 {
        Stored::plain(&payload)
    } else {
        let compression = if flags & LZ4 == 0 { Compression::Zstd } else { Compression::Lz4(len) };
        Stored::compressed(&payload.split_off(compressed_len)?, compression, 0..len)
    };
    Ok(Some(CodeObject { target: Target::named(&format!("{prefix}_{number}{suffix}")), stored }))
}
