//! What the link adds to a kernel's object file, and how that file is prepared for it.

use std::collections::HashSet;
use std::fmt::Write as _;

use object::elf::{SHF_WRITE, SectionHeader64};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, RelocationTarget, SymbolKind};

use crate::compile::elf::{self, Elf};

/// The bytes of dynamic shared memory that a host block can have.
pub const DYNAMIC_SHARED: u64 = 64 << 10;

/// The room after that, in which a write past the end of a launch's share is noticed.
pub const SHARED_GUARD: usize = 1024;

/// The thread-local variable in which a thread finds its place in the launch.
pub const POSITION: &str = "hipscope_position";

/// The section that holds all the text that was compiled.
pub const SOURCE_SECTION: &str = ".debug_hipscope";

/// The unused bytes after each variable and shared array, so that an overrun reaches no other.
const PADDING: u64 = 16 << 10;

/// The constants of `host.h` and their sizes, in the order of `Position` in `thread.rs`.
const POSITION_PARTS: [(&str, usize); 6] = [
    ("threadIdx", 12),
    ("blockIdx", 12),
    ("blockDim", 12),
    ("gridDim", 12),
    ("warpSize", 4),
    ("hipscope_lane", 4),
];

fn undefined<'a>(object: &Elf<'a>) -> impl Iterator<Item = (&'a str, SymbolKind)> {
    let symbols = object.symbols().filter(ObjectSymbol::is_undefined);
    symbols.filter_map(|symbol| Some((symbol.name().ok()?, symbol.kind())))
}

pub fn options(object: &Elf<'_>) -> Vec<String> {
    // A function that is called but never defined is an error here, rather than a crash on loading.
    let mut options = vec![
        "-shared".to_owned(),
        "-Wl,--no-undefined,--gc-sections,-Bsymbolic".to_owned(),
        "-Wl,--wrap=memmove,--wrap=memset,--wrap=malloc,--wrap=free,--wrap=printf,--wrap=__assert_fail".to_owned(),
    ];
    // A step may use a variable that no kernel does.
    let variables =
        object.symbols().filter(|symbol| symbol.is_global() && symbol.kind() == SymbolKind::Data);
    options.extend(variables.filter_map(|symbol| Some(format!("-u{}", symbol.name().ok()?))));
    let mut needs_cpp_library = false;
    for (name, kind) in undefined(object) {
        match hook_for(name) {
            Some(hook) => options.push(format!("-Wl,--defsym={name}={hook}")),
            None => {
                needs_cpp_library |=
                    kind != SymbolKind::Tls && (name.starts_with("_Z") || name.starts_with("__cxa"))
            }
        }
    }
    // Reading the C++ library's symbols takes longer than all the rest of the link.
    if !needs_cpp_library {
        options.extend(["-nodefaultlibs", "-lc", "-lgcc"].map(String::from));
    }
    options
}

/// The function of `host_hooks.h` that does the work of `name` too.
fn hook_for(name: &str) -> Option<String> {
    const ALIKE: [(&str, &str); 3] =
        [("_unaligned", ""), ("_store", "_exchange"), ("_weak", "_strong")];
    Some(match name {
        "memcpy" | "__tsan_memcpy" | "__tsan_memmove" => "__wrap_memmove".into(),
        "__tsan_memset" => "__wrap_memset".into(),
        "__tsan_vptr_read" => "__tsan_read8".into(),
        "__tsan_vptr_update" => "__tsan_write8".into(),
        // These are the forms of `new` and `delete`.
        "_Znwm" | "_Znam" => "__wrap_malloc".into(),
        "_ZdlPv" | "_ZdaPv" | "_ZdlPvm" | "_ZdaPvm" => "__wrap_free".into(),
        _ => {
            let (part, other) =
                ALIKE.iter().find(|(part, _)| name.starts_with("__tsan") && name.contains(part))?;
            name.replace(part, other)
        }
    })
}

/// Assembly that defines a thread's position, puts every `extern __shared__` array at one address
/// as a GPU does, and takes in the file `source` for findings to quote.
pub fn assembly(object: &Elf<'_>, source: &str) -> String {
    let label = |name: &str| format!(".globl {name}\n.hidden {name}\n{name}:\n");
    let mut text = format!(
        ".section .note.GNU-stack,\"\",%progbits\n.section {SOURCE_SECTION}\n.incbin \"{source}\"\n.text\n"
    );
    // GCC calls an array's initialiser from a template without asking whether there is one.
    text.extend(
        undefined(object).filter(|(name, _)| name.starts_with("_ZTH")).map(|(name, _)| label(name)),
    );
    let _ = writeln!(
        text,
        "ret\n.section .tbss,\"awT\",%nobits\n.balign 256\n.globl {POSITION}\n{POSITION}:"
    );
    for (name, bytes) in POSITION_PARTS {
        let _ = writeln!(text, "{}.zero {bytes}", label(name));
    }
    let _ = write!(text, ".zero {PADDING}\n.balign 256\n{}", label("hipscope_dynamic_shared"));
    for (name, kind) in undefined(object) {
        if kind == SymbolKind::Tls && POSITION_PARTS.iter().all(|part| part.0 != name) {
            text += &label(name);
        }
    }
    format!("{text}.zero {}\n", DYNAMIC_SHARED as usize + SHARED_GUARD)
}

/// The object file with [`PADDING`] after each variable. Each has a section of its own, which is
/// made longer. What the padding holds does not matter.
pub fn padded(object: &Elf<'_>) -> Vec<u8> {
    let is_variable = |symbol: &elf::Symbol<'_, '_>| {
        matches!(symbol.kind(), SymbolKind::Data | SymbolKind::Tls) && symbol.size() > 0
    };
    let sections: HashSet<_> =
        object.symbols().filter(is_variable).filter_map(|symbol| symbol.section_index()).collect();
    let mut bytes = object.data().to_vec();
    for section in object.sections().filter(|section| sections.contains(&section.index())) {
        let header = section.elf_section_header();
        if header.sh_flags.get(object.endian()).contains(SHF_WRITE) {
            let at = std::ptr::from_ref(header).addr() - object.data().as_ptr().addr()
                + std::mem::offset_of!(SectionHeader64<Endianness>, sh_size);
            bytes[at..][..8].copy_from_slice(&(section.size() + PADDING).to_ne_bytes());
        }
    }
    bytes.resize(bytes.len() + PADDING as usize, 0);
    bytes
}

/// The size of the `__shared__` variables that `entry` can reach.
pub fn static_shared(object: &Elf<'_>, entry: &str) -> Option<u64> {
    let mut pending = vec![elf::symbol(object, entry)?.section_index()?];
    let (mut seen, mut bytes) = (HashSet::new(), 0);
    while let Some(index) = pending.pop() {
        if !seen.insert(index) {
            continue;
        }
        let section = object.section_by_index(index).ok()?;
        let name = section.name().ok()?;
        if name.starts_with(".tbss") {
            bytes += section.size();
        }
        pending.extend(section.relocations().filter_map(
            |(_, relocation)| match relocation.target() {
                RelocationTarget::Symbol(symbol) => {
                    object.symbol_by_index(symbol).ok()?.section_index()
                }
                _ => None,
            },
        ));
    }
    Some(bytes)
}
