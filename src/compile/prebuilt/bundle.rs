//! AMD's container, as Clang's guide to its offload bundler describes it.

use std::io::{self, Read};
use std::ops::Range;

use super::part::{CodeObject, Part};
use super::stored::{Compression, Fields, Region, Stored, damaged};
use crate::compile::Target;

pub const MAGIC: &[u8; 24] = b"__CLANG_OFFLOAD_BUNDLE__";
pub const COMPRESSED_MAGIC: &[u8; 4] = b"CCOB";

const MAX_ENTRIES: u64 = 256;
const MAX_ID: u64 = 256;
/// In an executable, each bundle starts at a multiple of this from the first.
const ALIGNMENT: u64 = 4096;

struct Entry {
    /// The host's entry has none.
    target: Option<Target>,
    place: Range<u64>,
}

/// Takes one bundle from the start of `rest`.
pub fn read(rest: &mut Region<'_>) -> io::Result<Part> {
    let mut table = rest.clone();
    let entries = entries(&mut table)?;
    let table_len = rest.len() - table.len();
    let bundle = rest.split_off(entries.iter().map(|it| it.place.end).fold(table_len, u64::max))?;
    part(entries, |place| {
        let mut bundle = bundle.clone();
        bundle.split_off(place.start)?;
        Ok(Stored::plain(&bundle.split_off(place.end - place.start)?))
    })
}

/// Takes one compressed bundle from the start of `rest`, and decompresses only its table.
pub fn read_compressed(rest: &mut Region<'_>) -> io::Result<Part> {
    let mut header = rest.clone();
    header.split_off(COMPRESSED_MAGIC.len() as u64)?;
    let version = header.field::<2>()?;
    let compression = match header.field::<2>()? {
        0 => Compression::Zlib,
        1 => Compression::Zstd,
        method => return Err(damaged(format_args!("a bundle has compression method {method}"))),
    };
    let (stored_len, len) = match version {
        1 => (distance_to_next(rest)?, header.field::<4>()?),
        2 => (header.field::<4>()?, header.field::<4>()?),
        3 => (header.field::<8>()?, header.field::<8>()?),
        _ => {
            let why = format!("hipscope cannot read version {version} of compressed bundles");
            return Err(io::Error::other(why));
        }
    };
    let _hash = header.field::<8>()?;

    let header_len = rest.len() - header.len();
    let mut stream = rest.split_off(stored_len)?;
    stream.split_off(header_len)?;
    let entries = entries(&mut compression.reader(stream.clone())?.take(len))?;
    part(entries, |place| {
        if place.end > len {
            return Err(damaged("a code object lies outside its bundle"));
        }
        Ok(Stored::compressed(&stream, compression, place))
    })
}

/// The first version's header does not say how long the bundle is.
fn distance_to_next(bundle: &Region<'_>) -> io::Result<u64> {
    let mut rest = bundle.clone();
    loop {
        rest.split_off(ALIGNMENT.min(rest.len()))?;
        if rest.len() == 0 || rest.starts_with(COMPRESSED_MAGIC) || rest.starts_with(MAGIC) {
            return Ok(bundle.len() - rest.len());
        }
    }
}

fn part(
    entries: Vec<Entry>,
    locate: impl Fn(Range<u64>) -> io::Result<Stored>,
) -> io::Result<Part> {
    let mut objects = Vec::new();
    for Entry { target, place } in entries {
        if let Some(target) = target.filter(|_| !place.is_empty()) {
            objects.push(CodeObject { target, stored: locate(place)? });
        }
    }
    Ok(Part(objects))
}

/// The table: a count, then each entry's offset, size, and id with its length.
fn entries(table: &mut impl Read) -> io::Result<Vec<Entry>> {
    let mut magic = [0; MAGIC.len()];
    table.read_exact(&mut magic)?;
    let count = table.field::<8>()?;
    if magic != *MAGIC || count > MAX_ENTRIES {
        return Err(damaged("a bundle has no table of contents"));
    }
    let entry = |_| {
        let offset = table.field::<8>()?;
        let end = offset.checked_add(table.field::<8>()?);
        let id_len = table.field::<8>()?;
        let Some(end) = end.filter(|_| id_len <= MAX_ID) else {
            return Err(damaged("a bundle's entry has an impossible size"));
        };
        let mut id = vec![0; id_len as usize];
        table.read_exact(&mut id)?;
        Ok(Entry { target: target_of(&String::from_utf8_lossy(&id)), place: offset..end })
    };
    (0..count).map(entry).collect()
}

/// `gfx90a:xnack-` for `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`. Older ids have one dash fewer.
fn target_of(id: &str) -> Option<Target> {
    let (_, name) = id.split_once("-amd-amdhsa-")?;
    Some(Target::named(name.trim_start_matches('-')))
}
