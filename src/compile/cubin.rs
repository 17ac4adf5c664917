//! NVIDIA's compiled code: a cubin's `.nv.info` records, and PTX.

use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use super::elf::Elf;
use super::{Class, Kernel, Metadata, Parameter};

// The attributes that `cuobjdump --dump-elf` prints as `EIATTR_…`.
const MAX_THREADS: u8 = 0x05;
const FRAME_SIZE: u8 = 0x11;
const PARAMETER_INFO: u8 = 0x17;
const REGISTER_COUNT: u8 = 0x2f;
const CLUSTER_SIZE: u8 = 0x3d;
/// Set in a symbol's `st_other` if it is a kernel.
const ENTRY: u8 = 0x10;

/// The `sm_` target that a cubin was built for.
pub fn target(elf: &Elf<'_>) -> Option<String> {
    let header = elf.elf_header();
    if header.e_machine.get(elf.endian()).0 != 190 {
        return None;
    }
    // The number moved up a byte in version 8 of the format.
    let flags = header.e_flags.get(elf.endian()).0.to_le_bytes();
    Some(format!("sm_{}", flags[usize::from(header.e_ident.abi_version >= 8)]))
}

/// Every kernel in a cubin, named by its symbol, with its listing if `ptx` holds one.
pub fn kernels(elf: &Elf<'_>, ptx: &str) -> Vec<Kernel> {
    let shared_records = records(elf, ".nv.info");
    let entries = elf.symbols().filter(|symbol| {
        symbol.kind() == SymbolKind::Text && symbol.elf_symbol().st_other.0 & ENTRY != 0
    });
    let describe = |symbol: super::elf::Symbol<'_, '_>| {
        let name = symbol.name().ok()?;
        let own = records(elf, &format!(".nv.info.{name}"));
        let of_symbol = |wanted| {
            shared_records.iter().find_map(|(attribute, words)| match words[..] {
                [index, value] if *attribute == wanted && index == symbol.index().0 as u64 => {
                    Some(value)
                }
                _ => None,
            })
        };
        let triple = |wanted| {
            own.iter()
                .find(|record| record.0 == wanted)
                .and_then(|record| <[u64; 3]>::try_from(&record.1[..]).ok())
        };
        let listing = listing(ptx, name);
        let metadata = Metadata {
            registers: of_symbol(REGISTER_COUNT),
            scratch: of_symbol(FRAME_SIZE),
            static_shared: Some(static_shared(elf, name)),
            wave_size: Some(32),
            max_threads: triple(MAX_THREADS)
                .map(|sizes| sizes.into_iter().fold(1, u64::saturating_mul)),
            cluster_size: triple(CLUSTER_SIZE),
            ..Metadata::default()
        };
        Some(Kernel {
            name: name.to_owned(),
            symbol: name.to_owned(),
            parameters: Some(parameters(&own)),
            metadata,
            listing,
        })
    };
    entries.filter_map(describe).collect()
}

fn static_shared(elf: &Elf<'_>, kernel: &str) -> u64 {
    let size =
        elf.section_by_name(&format!(".nv.shared.{kernel}")).map_or(0, |section| section.size());
    // From Hopper on, the section begins with a kibibyte that the driver keeps for itself.
    let reserved = elf
        .symbols()
        .any(|symbol| symbol.name().is_ok_and(|name| name.starts_with(".nv.reservedSmem")));
    size.saturating_sub(if reserved { 1024 } else { 0 })
}

fn parameters(records: &[(u8, Vec<u64>)]) -> Vec<Parameter> {
    let describe = |(attribute, words): &(u8, Vec<u64>)| match words[..] {
        [_, place, shape] if *attribute == PARAMETER_INFO => {
            Some(Parameter::new((place >> 16) as usize, (shape >> 18) as usize, Class::Unknown))
        }
        _ => None,
    };
    let mut parameters: Vec<_> = records.iter().filter_map(describe).collect();
    parameters.sort_by_key(|parameter| parameter.offset);
    parameters
}

/// The records of a section that carry a payload, as each one's attribute and 32-bit words.
fn records(elf: &Elf<'_>, section: &str) -> Vec<(u8, Vec<u64>)> {
    const WITH_PAYLOAD: u8 = 4;
    let mut rest =
        elf.section_by_name(section).and_then(|section| section.data().ok()).unwrap_or_default();
    let mut records = Vec::new();
    while let Some((&[format, attribute, low, high], after)) = rest.split_first_chunk() {
        let length = if format == WITH_PAYLOAD { u16::from_le_bytes([low, high]) } else { 0 };
        let Some((payload, after)) = after.split_at_checked(length.into()) else { break };
        records.push((
            attribute,
            payload.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word).into()).collect(),
        ));
        rest = after;
    }
    records
}

/// The instructions and labels of one kernel.
fn listing(ptx: &str, symbol: &str) -> String {
    let body = ptx.split_once(&format!(".entry {symbol}(")).map_or("", |(_, rest)| rest);
    let lines = body
        .lines()
        .skip_while(|line| *line != "{")
        .skip(1)
        .take_while(|line| *line != "}")
        .map(str::trim);
    let code = lines.filter(|line| !line.is_empty() && !line.starts_with(['.', '/']));
    code.map(|line| itertools::join(line.split_whitespace(), " ") + "\n").collect()
}
