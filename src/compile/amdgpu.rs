//! AMD's code objects, as LLVM's AMDGPU guide describes them.

use std::cell::LazyCell;
use std::fmt::Write as _;

use itertools::Itertools;
use object::read::elf::SectionHeader;
use object::{Object, ObjectSymbol, ObjectSymbolTable, RelocationTarget, SymbolKind};
use serde::Deserialize;

use super::comgr::{Comgr, TRIPLE};
use super::elf::{self, Elf, Symbols};
use super::{Class, Kernel, Metadata, Parameter};

const METADATA_NOTE: u32 = 32;

#[derive(Deserialize)]
struct Note {
    #[serde(rename = "amdhsa.target")]
    target: String,
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<KernelNote>,
}

#[derive(Deserialize)]
struct KernelNote {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".args", default)]
    arguments: Vec<ArgumentNote>,
    #[serde(rename = ".vgpr_count")]
    registers: Option<u64>,
    #[serde(rename = ".sgpr_count")]
    scalar_registers: Option<u64>,
    #[serde(rename = ".agpr_count")]
    accumulator_registers: Option<u64>,
    #[serde(rename = ".vgpr_spill_count")]
    register_spills: Option<u64>,
    #[serde(rename = ".sgpr_spill_count")]
    scalar_spills: Option<u64>,
    #[serde(rename = ".private_segment_fixed_size")]
    scratch: Option<u64>,
    #[serde(rename = ".uses_dynamic_stack")]
    dynamic_stack: Option<bool>,
    #[serde(rename = ".group_segment_fixed_size")]
    static_shared: Option<u64>,
    #[serde(rename = ".wavefront_size")]
    wave_size: Option<u64>,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_threads: Option<u64>,
    #[serde(rename = ".cluster_dims")]
    cluster_size: Option<[u64; 3]>,
}

#[derive(Deserialize)]
struct ArgumentNote {
    #[serde(rename = ".offset")]
    offset: u16,
    #[serde(rename = ".size")]
    size: u16,
    #[serde(rename = ".value_kind")]
    kind: String,
}

fn note(elf: &Elf<'_>) -> Option<Note> {
    let endian = elf.endian();
    let sections = elf.elf_section_table().iter();
    let mut notes = sections
        .filter_map(|section| section.notes(endian, elf.data()).ok()?)
        .flat_map(|notes| notes.map_while(Result::ok));
    let note =
        notes.find(|note| note.name() == b"AMDGPU" && note.n_type(endian).0 == METADATA_NOTE)?;
    rmp_serde::from_slice(note.desc()).ok()
}

/// The target that an AMD code object was built for.
pub fn target(elf: &Elf<'_>) -> Option<String> {
    Some(note(elf)?.target.strip_prefix(TRIPLE)?.to_owned())
}

/// The function that the pointer called `pointer` is set to when the code is loaded.
pub fn pointee(elf: &Elf<'_>, pointer: &str) -> Option<String> {
    let place = elf::symbol(elf, pointer)?.address();
    let (_, relocation) = elf.dynamic_relocations()?.find(|(address, _)| *address == place)?;
    let symbol = match relocation.target() {
        RelocationTarget::Symbol(index) => {
            elf.dynamic_symbol_table()?.symbol_by_index(index).ok()?
        }
        _ => elf.symbols().find(|symbol| {
            symbol.kind() == SymbolKind::Text
                && symbol.address() == relocation.addend().cast_unsigned()
        })?,
    };
    Some(symbol.name().ok()?.to_owned())
}

/// Every kernel in a code object, named by its symbol and with no listing.
pub fn kernels(elf: &Elf<'_>) -> Option<Vec<Kernel>> {
    let Note { target, kernels } = note(elf)?;
    let symbols = Symbols::of(elf);
    let is_rdna = target.contains("--gfx1");
    let describe = |note: KernelNote| Kernel {
        parameters: Some(note.parameters()),
        metadata: note.metadata(Modes::read(&symbols, &note.name).filter(|_| is_rdna)),
        name: note.name.clone(),
        symbol: note.name,
        ..Kernel::default()
    };
    Some(kernels.into_iter().map(describe).collect())
}

/// Gives each kernel its instructions and labels.
pub fn add_listings(elf: &Elf<'_>, comgr: &Comgr, kernels: &mut [Kernel]) {
    let Some(Ok(disassembler)) = note(elf).map(|note| comgr.disassembler(&note.target)) else {
        return;
    };
    let symbols = Symbols::of(elf);
    let list = |name: &str, label: &str| {
        Some(listing(&disassembler.decode(symbols.contents(name)?), label))
    };
    let functions = LazyCell::new(|| {
        let code = elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
        let names = code.filter_map(|symbol| symbol.name().ok());
        let functions = names.filter(|name| Modes::read(&symbols, name).is_none()).enumerate();
        let labelled =
            |(index, name)| Some(format!("{name}:\n{}", list(name, &format!("F{index}_L"))?));
        functions.filter_map(labelled).collect::<String>()
    });
    for Kernel { symbol, listing, .. } in kernels {
        *listing = list(symbol, "L").unwrap_or_default();
        if Modes::read(&symbols, symbol).is_some_and(Modes::flushes_denormals) {
            listing.insert_str(0, ".amdhsa_float_denorm_mode_32 0\n");
        }
        // A call's target is computed at run time, so any function that was not inlined may be it.
        if listing.contains("s_swappc") || listing.contains("s_swap_pc") {
            listing.push_str(&functions);
        }
    }
}

/// One instruction to a line, with a numbered `label` in place of each branch's distance.
fn listing(instructions: &[(u64, String)], label: &str) -> String {
    // The distance is in words from the next instruction. It is signed, but printed unsigned.
    let target = |(address, text): &(u64, String)| {
        let (_, words) = text.split_once(' ').filter(|(name, _)| name.contains("branch"))?;
        address.checked_add_signed(4 + 4 * i64::from(words.parse::<u16>().ok()?.cast_signed()))
    };
    let targets = instructions.iter().filter_map(target).sorted().dedup().collect_vec();
    let name = |address: u64| Some(format!("{label}{}", targets.binary_search(&address).ok()?));
    let mut listing = String::new();
    for instruction @ (address, text) in instructions {
        listing.extend(name(*address).map(|name| name + ":\n"));
        let _ = match target(instruction).and_then(name).zip(text.split_once(' ')) {
            Some((name, (branch, _))) => writeln!(listing, "{branch} {name}"),
            None => writeln!(listing, "{text}"),
        };
    }
    listing
}

/// The `COMPUTE_PGM_RSRC1` word of a kernel's descriptor. It sets modes that no instruction shows.
#[derive(Clone, Copy)]
struct Modes(u32);

impl Modes {
    fn read(symbols: &Symbols<'_, '_>, kernel: &str) -> Option<Self> {
        const OFFSET: usize = 48;
        let descriptor = symbols.contents(&format!("{kernel}.kd"))?;
        Some(Self(u32::from_le_bytes(*descriptor.get(OFFSET..)?.first_chunk()?)))
    }

    fn flushes_denormals(self) -> bool {
        self.0 >> 16 & 3 == 0
    }

    fn uses_work_group_processor(self) -> bool {
        self.0 >> 29 & 1 == 1
    }
}

impl KernelNote {
    fn parameters(&self) -> Vec<Parameter> {
        let visible =
            self.arguments.iter().filter(|argument| !argument.kind.starts_with("hidden_"));
        let describe = |argument: &ArgumentNote| {
            let is_pointer = argument.kind == "global_buffer";
            let class = if is_pointer { Class::Pointer(None) } else { Class::Value };
            Parameter::new(argument.offset.into(), argument.size.into(), class)
        };
        visible.map(describe).collect()
    }

    fn metadata(&self, rdna_modes: Option<Modes>) -> Metadata {
        Metadata {
            registers: self.registers,
            scalar_registers: self.scalar_registers,
            accumulator_registers: self.accumulator_registers,
            register_spills: self.register_spills,
            scalar_spills: self.scalar_spills,
            scratch: self.scratch,
            dynamic_stack: self.dynamic_stack,
            static_shared: self.static_shared,
            wave_size: self.wave_size,
            max_threads: self.max_threads,
            cluster_size: self.cluster_size,
            work_group_processor_mode: rdna_modes.map(Modes::uses_work_group_processor),
            host_calls: self.arguments.iter().any(|it| it.kind == "hidden_hostcall_buffer"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn branches_lead_to_labels() {
        let code = [
            (0, "s_cbranch_execz 3"),
            (4, "global_load_dword v0"),
            (12, "s_branch 65533"),
            (16, "s_endpgm"),
        ];
        assert_eq!(
            listing(&code.map(|(address, text)| (address, text.to_owned())), "L"),
            "s_cbranch_execz L1\nL0:\nglobal_load_dword v0\ns_branch L0\nL1:\ns_endpgm\n"
        );
    }
}
