//! Which line of the user's source each instruction of a kernel was compiled from.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use gimli::{EndianSlice, LittleEndian};
use object::{Object, ObjectSection, ObjectSymbol};
use regex::{Regex, bytes};

use super::comgr::{Comgr, TRIPLE};
use super::elf::{self, Elf};
use super::{Kernel, SourceLine, amdgpu, ptx};
use crate::vendor::Backend;

/// The option that makes a GPU's compiler record source lines.
pub fn option(backend: Backend) -> Option<&'static str> {
    match backend {
        Backend::Hip => Some("-gline-tables-only"),
        Backend::Cuda => Some("--generate-line-info"),
        Backend::Host => None,
    }
}

/// `None` unless `path` is one of `files`. A compiler puts its working `folder` before each name.
fn user_line(files: &[&str], folder: &Path, path: &Path, line: u32) -> Option<SourceLine> {
    let file = files.iter().position(|name| folder.join(name) == folder.join(path))?;
    (line > 0).then_some(SourceLine { file, line })
}

/// Reads an AMD code object's DWARF, for each line of the kernel's listing.
pub fn of_amd(
    elf: &Elf<'_>,
    comgr: &Comgr,
    kernel: &Kernel,
    files: &[&str],
) -> Option<Vec<Option<SourceLine>>> {
    let section = |id: gimli::SectionId| {
        let data = elf.section_by_name(id.name()).and_then(|section| section.data().ok());
        Ok::<_, gimli::Error>(EndianSlice::new(data.unwrap_or_default(), LittleEndian))
    };
    let dwarf = gimli::Dwarf::load(section).ok()?;
    let folder = dwarf.unit(dwarf.units().next().ok()??).ok()?.comp_dir;
    let folder = Path::new(folder.and_then(|it| it.to_string().ok()).unwrap_or_default());
    let dwarf = addr2line::Context::from_dwarf(dwarf).ok()?;
    // Code that was inlined from a vendor's header belongs to the user's line that called it.
    let line_at = |address: u64| {
        let mut frames = dwarf.find_frames(address).skip_all_loads().ok()?;
        std::iter::from_fn(|| frames.next().ok()?)
            .filter_map(|frame| frame.location)
            .find_map(|location| user_line(files, folder, location.file?.as_ref(), location.line?))
    };
    let isa = format!("{}{}", TRIPLE, amdgpu::target(elf)?);
    let disassembler = comgr.disassembler(&isa).ok()?;
    let addresses_of = |function: &str| {
        let symbol = elf::symbol(elf, function)?;
        let start = symbol.address();
        let instructions = disassembler.decode(elf::contents(elf, &symbol)?);
        Some(instructions.into_iter().map(move |(offset, _)| start + offset))
    };

    let mut addresses = addresses_of(&kernel.symbol)?;
    let mut lines = Vec::new();
    for text in kernel.listing.lines() {
        let label = text.strip_suffix(':');
        // The functions that a kernel calls follow it in the listing, each under its own name.
        if addresses.len() == 0
            && let Some(function) = label.and_then(addresses_of)
        {
            addresses = function;
        }
        let is_instruction = label.is_none() && !text.starts_with('.');
        lines.push(if is_instruction { addresses.next().and_then(line_at) } else { None });
    }
    Some(lines)
}

/// Reads PTX's `.file` and `.loc` directives, for each line of the kernel's listing.
pub fn of_ptx(module: &str, kernel: &Kernel, files: &[&str]) -> Vec<Option<SourceLine>> {
    static FILE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)^\s*\.file\s+(\d+)\s+"((?:\\.|[^"])*)""#).expect("it is valid")
    });
    static LOC: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\.loc\s+((\d+) (\d+) \d+)(?:.*inlined_at (\d+ \d+ \d+))?")
            .expect("it is valid")
    });
    let paths: HashMap<&str, PathBuf> = FILE
        .captures_iter(module)
        .map(|it| it.extract().1)
        .map(|[number, path]| (number, unescape(path)))
        .collect();
    let folder = std::env::current_dir().unwrap_or_default();
    // An inlined call names the place that called it, which an earlier `.loc` has described.
    let mut described = HashMap::new();
    let mut current = None;
    let mut lines = Vec::new();
    for text in ptx::body_of(module, &kernel.symbol) {
        if let Some(loc) = LOC.captures(text) {
            let own = || user_line(files, &folder, paths.get(&loc[2])?, loc[3].parse().ok()?);
            current = own().or_else(|| *described.get(loc.get(4)?.as_str())?);
            described.insert(loc[1].to_owned(), current);
        } else if ptx::is_listed(text) {
            lines.push(current.filter(|_| !text.ends_with(':')));
        }
    }
    lines
}

/// PTX spells a path as C does, with each byte that is not ASCII in octal.
fn unescape(path: &str) -> PathBuf {
    static ESCAPE: LazyLock<bytes::Regex> =
        LazyLock::new(|| bytes::Regex::new(r"\\([0-3][0-7]{2}|.)").expect("it is valid"));
    let byte = |escape: &bytes::Captures<'_>| match escape[1] {
        [a, b, c] => [(a & 7) << 6 | (b & 7) << 3 | c & 7],
        ref other => [other[0]],
    };
    OsStr::from_bytes(&ESCAPE.replace_all(path.as_bytes(), byte)).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inlined_ptx_belongs_to_the_users_line_that_called_it() {
        let module = ".visible .entry k()\n{\n.loc 1 4 3\nmov.u32 %r1, 1;\n.loc 1 5 3\n\
            .loc 2 90 1, function_name $L__a, inlined_at 1 5 3\n\
            .loc 2 70 1, function_name $L__b, inlined_at 2 90 1\natom.add %r1;\n$L1:\n\
            .loc 3 2 1, function_name $L__c, inlined_at 1 5 3\nret;\n}\n\
            .file 1 \"k\\303\\251\\\".hip\"\n.file 2 \"hipscope/cuda.h\"\n.file 3 \"cuda.h\"\n";
        let kernel = Kernel { symbol: "k".into(), ..Kernel::default() };
        let at = |file, line| Some(SourceLine { file, line });
        assert_eq!(
            of_ptx(module, &kernel, &["ké\".hip", "cuda.h"]),
            [at(0, 4), at(0, 5), None, at(1, 2)]
        );
    }
}
