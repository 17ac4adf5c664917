//! Tells what kind of file this is, and finds the code objects in it.

use std::fs::File;
use std::io::{self, Read};

use object::elf::{ELFMAG, EM_AMDGPU, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, ReadCache};

use super::part::{CodeObject, Part};
use super::stored::{Region, Stored, damaged};
use super::{bundle, fatbin};
use crate::compile::elf::Elf;
use crate::compile::{Target, amdgpu, cubin, ptx};
use crate::text;

/// Where an executable, a library or an object file keeps its containers.
const SECTIONS: [&str; 2] = [".hip_fatbin", ".nv_fatbin"];

/// A file's code may decompress to `ALLOWANCE` bytes, and `MAX_RATIO` times the file's size more.
/// Real libraries come to between 10 and 100 times.
const ALLOWANCE: u64 = 256 << 20;
const MAX_RATIO: u64 = 500;
const MAX_CODE_OBJECTS: usize = 200_000;

pub fn read(file: &File, len: u64) -> io::Result<Vec<Part>> {
    let mut parts = find_parts(file, len).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => damaged("it ends before its contents do"),
        _ => error,
    })?;
    parts.retain(|part| !part.0.is_empty());
    if parts.is_empty() {
        return Err(io::Error::other("there is no linked HIP or CUDA code in this file"));
    }
    // One code object of each part is read at a time.
    let costs = parts.iter().filter_map(|part| part.0.iter().map(|it| it.stored.cost()).max());
    let limit = ALLOWANCE + len * MAX_RATIO;
    if costs.fold(0, u64::saturating_add) > limit {
        let (len, limit) = (text::size(len), text::size(limit));
        let why = format!("a file of {len} may decompress to {limit}, and this one claims more");
        return Err(io::Error::other(why));
    }
    Ok(parts)
}

fn find_parts(file: &File, len: u64) -> io::Result<Vec<Part>> {
    let whole = Region::new(file, 0..len);
    let alone = |target: &str| {
        let object = CodeObject { target: Target::named(target), stored: Stored::plain(&whole) };
        vec![Part(vec![object])]
    };
    if reader_for(&whole).is_some() {
        return containers(whole);
    }
    if !whole.starts_with(&ELFMAG) {
        let mut start = Vec::new();
        whole.clone().take(1 << 16).read_to_end(&mut start)?;
        let target = ptx::target(&String::from_utf8_lossy(&start));
        let unknown = || io::Error::other("this is not a file that hipcc or nvcc built");
        return Ok(alone(&target.ok_or_else(unknown)?));
    }

    let cache = &ReadCache::new(file);
    let header = FileHeader64::<Endianness>::parse(cache).map_err(damaged)?;
    let endian = header.endian().map_err(damaged)?;
    if [EM_AMDGPU, cubin::MACHINE].contains(&header.e_machine(endian)) {
        let code = Stored::plain(&whole).read(file)?;
        let elf = Elf::parse(&code[..]).map_err(damaged)?;
        let target = amdgpu::target(&elf).or_else(|| cubin::target(&elf));
        return Ok(alone(&target.ok_or_else(|| damaged("the code object names no target"))?));
    }
    let sections = header.sections(endian, cache).map_err(damaged)?;
    let mut parts = Vec::new();
    for name in SECTIONS {
        let section = sections.section_by_name(endian, name.as_bytes());
        if let Some((offset, size)) = section.and_then(|(_, it)| it.file_range(endian)) {
            let mut rest = whole.clone();
            rest.split_off(offset)?;
            parts.extend(containers(rest.split_off(size)?)?);
        }
    }
    Ok(parts)
}

/// A linker puts the containers of all source files one after another.
fn containers(mut rest: Region<'_>) -> io::Result<Vec<Part>> {
    let mut parts = Vec::new();
    let mut objects = 0;
    while rest.len() > 0 {
        let unknown = || damaged(format_args!("no GPU code starts at byte {}", rest.range.start));
        let part = reader_for(&rest).ok_or_else(unknown)?(&mut rest)?;
        objects += part.0.len().max(1);
        if objects > MAX_CODE_OBJECTS {
            return Err(io::Error::other(format!("more than {MAX_CODE_OBJECTS} code objects")));
        }
        parts.push(part);
        rest.skip_padding()?;
    }
    Ok(parts)
}

type ContainerReader = fn(&mut Region<'_>) -> io::Result<Part>;

fn reader_for(container: &Region<'_>) -> Option<ContainerReader> {
    let readers: [(&[u8], ContainerReader); 3] = [
        (bundle::MAGIC, bundle::read),
        (bundle::COMPRESSED_MAGIC, bundle::read_compressed),
        (fatbin::MAGIC, fatbin::read),
    ];
    readers.into_iter().find(|(magic, _)| container.starts_with(magic)).map(|(_, reader)| reader)
}
