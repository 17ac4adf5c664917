//! What AMD's, NVIDIA's and the host's object files have in common.

use std::collections::HashMap;

use itertools::Itertools;
use object::elf::SHF_WRITE;
use object::read::elf::{ElfFile64, ElfSection64, ElfSymbol64};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, SymbolKind};

use super::{Parameter, signature};

pub type Elf<'a> = ElfFile64<'a, Endianness>;
pub type Section<'a, 'file> = ElfSection64<'a, 'file, Endianness>;
pub type Symbol<'a, 'file> = ElfSymbol64<'a, 'file, Endianness>;

pub fn symbol<'a, 'file>(elf: &'file Elf<'a>, name: &str) -> Option<Symbol<'a, 'file>> {
    elf.symbols().chain(elf.dynamic_symbols()).find(|symbol| symbol.name() == Ok(name))
}

/// Finds symbols by name, for a code object that has thousands.
pub struct Symbols<'a, 'file> {
    elf: &'file Elf<'a>,
    by_name: HashMap<&'a [u8], Symbol<'a, 'file>>,
}

impl<'a, 'file> Symbols<'a, 'file> {
    pub fn of(elf: &'file Elf<'a>) -> Self {
        let symbols = elf.dynamic_symbols().chain(elf.symbols());
        let by_name = symbols.filter_map(|it| Some((it.name_bytes().ok()?, it))).collect();
        Self { elf, by_name }
    }

    pub fn contents(&self, name: &str) -> Option<&'a [u8]> {
        contents(self.elf, self.by_name.get(name.as_bytes())?)
    }
}

/// The bytes that a symbol covers.
pub fn contents<'a>(elf: &Elf<'a>, symbol: &Symbol<'a, '_>) -> Option<&'a [u8]> {
    elf.section_by_index(symbol.section_index()?)
        .ok()?
        .data_range(symbol.address(), symbol.size())
        .ok()?
}

/// The parameters of the `index`th kernel that was assembled into this object.
pub fn parameters(elf: &Elf<'_>, index: usize) -> Option<Vec<Parameter>> {
    signature::decode(contents(elf, &symbol(elf, &signature::symbol(index))?)?)
}

/// Whether the code has data that one launch could change for the next. If in doubt, it has.
///
/// NVRTC puts every constant and string into writable memory, used or not, so its `ptx` has to say
/// which of them anything refers to.
pub fn has_variables(code: &[u8], ptx: &str) -> bool {
    const CONSTANTS: [&str; 5] =
        ["hipscope_signature_", "hipscope_entry_", "__hip_cuid", "__cudart_", "$str"];
    let Ok(elf) = Elf::parse(code) else { return true };
    let mentions = ptx.split(|c: char| !c.is_alphanumeric() && !"_$".contains(c)).counts();
    let outlasts_a_launch = |section: Section<'_, '_>| {
        section.elf_section_header().sh_flags.get(elf.endian()).contains(SHF_WRITE)
            && !section.name().is_ok_and(|name| name.starts_with(".nv.shared"))
    };
    let is_variable = |symbol: Symbol<'_, '_>| {
        let name = symbol.name().unwrap_or_default();
        let section = symbol.section_index().and_then(|index| elf.section_by_index(index).ok());
        let is_only_declared = mentions.get(name) == Some(&1);
        symbol.size() > 0
            && symbol.kind() != SymbolKind::Tls
            && section.is_some_and(outlasts_a_launch)
            && !is_only_declared
            && !CONSTANTS.iter().any(|prefix| name.starts_with(prefix))
    };
    elf.symbol_table().is_none() || elf.symbols().any(is_variable)
}
