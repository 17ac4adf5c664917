//! What AMD's, NVIDIA's and the host's object files have in common.

use object::read::elf::{ElfFile64, ElfSymbol64};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, SectionFlags, SymbolKind};

use super::{Parameter, assemble};

pub type Elf<'a> = ElfFile64<'a, Endianness>;
pub type Symbol<'a, 'file> = ElfSymbol64<'a, 'file, Endianness>;

pub fn symbol<'a, 'file>(elf: &'file Elf<'a>, name: &str) -> Option<Symbol<'a, 'file>> {
    elf.symbols().chain(elf.dynamic_symbols()).find(|symbol| symbol.name() == Ok(name))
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
    assemble::parameters(contents(elf, &symbol(elf, &assemble::signature_symbol(index))?)?)
}

/// Whether the code has writable data beyond the compilers' own bookkeeping. If in doubt, it has.
pub fn has_variables(code: &[u8]) -> bool {
    const BOOKKEEPING: [&str; 2] = ["hipscope_", "__hip_cuid"];
    let Ok(elf) = Elf::parse(code) else { return true };
    let writable = |symbol: &Symbol<'_, '_>| {
        let section = symbol.section_index().and_then(|index| elf.section_by_index(index).ok());
        section.is_some_and(|section| {
            matches!(section.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(object::elf::SHF_WRITE))
        })
    };
    let is_variable = |symbol: Symbol<'_, '_>| {
        let name = symbol.name().unwrap_or_default();
        symbol.size() > 0
            && symbol.kind() != SymbolKind::Tls
            && writable(&symbol)
            && !BOOKKEEPING.iter().any(|prefix| name.starts_with(prefix))
    };
    elf.symbol_table().is_none() || elf.symbols().any(is_variable)
}
