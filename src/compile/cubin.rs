//! NVIDIA's compiled code: a cubin's `.nv.info` records.

use std::collections::HashMap;

use object::elf::Machine;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use super::elf::{Elf, Section, Symbol};
use super::{Class, Kernel, Metadata, Parameter};

pub const MACHINE: Machine = Machine(190);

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
    if header.e_machine.get(elf.endian()) != MACHINE {
        return None;
    }
    // The number moved up a byte in version 8 of the format.
    let flags = header.e_flags.get(elf.endian()).0.to_le_bytes();
    Some(format!("sm_{}", flags[usize::from(header.e_ident.abi_version >= 8)]))
}

/// Every kernel in a cubin, named by its symbol and with no listing.
pub fn kernels(elf: &Elf<'_>) -> Option<Vec<Kernel>> {
    target(elf)?;
    let sections: HashMap<_, _> =
        elf.sections().filter_map(|section| Some((section.name().ok()?, section))).collect();
    let of_symbols: HashMap<_, _> = records(sections.get(".nv.info"))
        .into_iter()
        .filter_map(|(attribute, words)| match words[..] {
            [symbol, value] => Some(((attribute, symbol), value)),
            _ => None,
        })
        .collect();
    let reserved_shared = reserved_shared(elf);
    let entries = elf.symbols().filter(|symbol| {
        symbol.kind() == SymbolKind::Text && symbol.elf_symbol().st_other.0 & ENTRY != 0
    });
    let describe = |symbol: Symbol<'_, '_>| {
        let name = symbol.name().ok()?;
        let own_section = |prefix| sections.get(format!("{prefix}.{name}").as_str());
        let own = records(own_section(".nv.info"));
        let of_symbol = |attribute| of_symbols.get(&(attribute, symbol.index().0 as u64)).copied();
        let triple = |wanted| {
            own.iter()
                .find(|record| record.0 == wanted)
                .and_then(|record| <[u64; 3]>::try_from(&record.1[..]).ok())
        };
        let shared = own_section(".nv.shared").map_or(0, ObjectSection::size);
        let metadata = Metadata {
            registers: of_symbol(REGISTER_COUNT),
            scratch: of_symbol(FRAME_SIZE),
            static_shared: Some(shared.saturating_sub(reserved_shared)),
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
            ..Kernel::default()
        })
    };
    Some(entries.filter_map(describe).collect())
}

/// From Hopper on, a kernel's shared memory begins with a kibibyte that the driver keeps for itself.
fn reserved_shared(elf: &Elf<'_>) -> u64 {
    let mut names = elf.symbols().filter_map(|symbol| symbol.name().ok());
    if names.any(|name| name.starts_with(".nv.reservedSmem")) { 1024 } else { 0 }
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
fn records(section: Option<&Section<'_, '_>>) -> Vec<(u8, Vec<u64>)> {
    const WITH_PAYLOAD: u8 = 4;
    let mut rest = section.and_then(|section| section.data().ok()).unwrap_or_default();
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
