//! The system's C++ compiler, which builds kernels into a library for the host device.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SymbolKind};

use super::elf::{self, Elf};
use super::{BuildError, Header, Kernel, Metadata, Program, assemble, cxx_errors, log};

/// The bytes of dynamic shared memory that a host block can have.
pub const DYNAMIC_SHARED: u64 = 64 << 10;

/// The room after that, in which a write past the end of a launch's share is noticed.
pub const SHARED_GUARD: usize = 1024;

const STATIC_START: &str = "hipscope_static_shared";
const SHARED_SECTION: &str =
    ".section .note.GNU-stack,\"\",%progbits\n.section .tbss,\"awT\",%nobits\n.balign 256\n";

/// A section for each function and variable lets [`static_shared`] follow what a kernel uses.
const OPTIONS: &[&str] = &[
    "-c",
    "-pipe",
    "-std=c++17",
    "-O2",
    "-fPIC",
    "-fvisibility=hidden",
    "-ffunction-sections",
    "-fdata-sections",
    "-fno-exceptions",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-fsigned-char",
    "-Wno-attributes",
    "-Iinclude",
];

/// The prelude has what these declare.
const GROUPS_HEADERS: [&str; 2] = ["hip/hip_cooperative_groups.h", "cooperative_groups.h"];

/// A function that is called but never defined is an error here, rather than a crash on loading.
const LINK_OPTIONS: &[&str] = &["-shared", "-Wl,--no-undefined,--gc-sections"];

pub struct Cxx {
    pub path: PathBuf,
}

impl From<io::Error> for BuildError {
    fn from(error: io::Error) -> Self {
        Self::Toolchain(format!("cannot run the C++ compiler: {error}"))
    }
}

impl Cxx {
    pub fn find(chosen: Option<&Path>) -> Result<Self, String> {
        const ADVICE: &str = "Install g++ or clang++ (`apt install g++`, `dnf install gcc-c++`), or name one with --cxx";
        let path = match chosen {
            Some(program) => which::which(program).map_err(|_| {
                format!("the C++ compiler {} was not found. {ADVICE}", program.display())
            })?,
            None => {
                (["c++", "g++", "clang++"].iter().find_map(|name| which::which_global(name).ok()))
                    .ok_or_else(|| format!("the host device needs a C++ compiler. {ADVICE}"))?
            }
        };
        Ok(Self { path })
    }

    pub fn version(&self) -> Option<String> {
        Some(self.run(Path::new("/"), ["--version"]).ok()?.lines().next()?.to_owned())
    }

    pub fn compile(
        &self,
        source: &str,
        headers: &[Header],
        options: &[String],
        kernels: &[String],
    ) -> Result<Program, BuildError> {
        let folder = tempfile::tempdir()?;
        let folder = folder.path();
        fs::write(folder.join("unit.cpp"), source)?;
        for header in headers {
            fs::write(folder.join(&header.name), &header.text)?;
        }
        fs::create_dir_all(folder.join("include/hip"))?;
        for header in GROUPS_HEADERS {
            fs::write(folder.join("include").join(header), "")?;
        }
        let arguments =
            OPTIONS.iter().copied().chain(options.iter().map(String::as_str)).chain(["unit.cpp"]);
        let log = self.run(folder, arguments)?;

        let object = fs::read(folder.join("unit.o"))?;
        let object = Elf::parse(&object[..])
            .map_err(|error| BuildError::Toolchain(format!("unreadable object file: {error}")))?;
        fs::write(folder.join("shared.s"), dynamic_shared(&object))?;
        fs::write(folder.join("first.s"), format!("{SHARED_SECTION}{}", label(STATIC_START)))?;
        let inputs = ["first.s", "unit.o", "shared.s", "-lm", "-o", "unit.so"];
        let kept = keep_variables(&object);
        let options = LINK_OPTIONS.iter().copied().chain(kept.iter().map(String::as_str));
        self.run(folder, options.chain(inputs))?;

        let describe = |(index, name): (usize, &String)| {
            let symbol = assemble::entry_symbol(index);
            let metadata =
                Metadata { static_shared: static_shared(&object, &symbol), ..Metadata::default() };
            Kernel {
                name: name.clone(),
                symbol,
                parameters: elf::parameters(&object, index),
                metadata,
                listing: String::new(),
            }
        };
        Ok(Program::new(
            fs::read(folder.join("unit.so"))?,
            log,
            kernels.iter().enumerate().map(describe).collect(),
        ))
    }

    /// Runs the compiler in `folder` and returns what it printed.
    fn run<'a>(
        &self,
        folder: &Path,
        arguments: impl IntoIterator<Item = &'a str>,
    ) -> Result<String, BuildError> {
        let (reader, writer) = io::pipe()?;
        let mut child = Command::new(&self.path)
            .args(arguments)
            .current_dir(folder)
            .env("LC_ALL", "C")
            .env("TMPDIR", tempfile::env::temp_dir())
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;
        let log = log::read(reader)?;

        if child.wait()?.success() { Ok(log) } else { Err(cxx_errors::classify(log)) }
    }
}

/// Options that keep the variables which no kernel uses, since a step still may.
fn keep_variables(object: &Elf<'_>) -> Vec<String> {
    let variables =
        object.symbols().filter(|symbol| symbol.is_global() && symbol.kind() == SymbolKind::Data);
    variables.filter_map(|symbol| Some(format!("-u{}", symbol.name().ok()?))).collect()
}

/// Assembly that puts every `extern __shared__` array at one address, as a GPU does. Each also gets
/// an empty initialiser, which GCC calls from a template without asking whether there is one.
fn dynamic_shared(object: &Elf<'_>) -> String {
    let labels = |wanted: fn(&elf::Symbol<'_, '_>, &str) -> bool| -> String {
        let undefined = object.symbols().filter(ObjectSymbol::is_undefined);
        let names =
            undefined.filter_map(|symbol| symbol.name().ok().filter(|name| wanted(&symbol, name)));
        names.filter(|name| *name != STATIC_START).map(label).collect()
    };
    let (arrays, initialisers) = (
        labels(|symbol, _| symbol.kind() == SymbolKind::Tls),
        labels(|_, name| name.starts_with("_ZTH")),
    );
    let bytes = DYNAMIC_SHARED as usize + SHARED_GUARD;
    format!(".text\n{initialisers}ret\n{SHARED_SECTION}{arrays}.zero {bytes}\n")
}

fn label(name: &str) -> String {
    format!(".globl {name}\n.hidden {name}\n{name}:\n")
}

/// The size of the `__shared__` variables that `entry` can reach.
fn static_shared(object: &Elf<'_>, entry: &str) -> Option<u64> {
    let mut pending = vec![elf::symbol(object, entry)?.section_index()?];
    let (mut seen, mut bytes) = (HashSet::new(), 0);
    while let Some(index) = pending.pop() {
        if !seen.insert(index) {
            continue;
        }
        let section = object.section_by_index(index).ok()?;
        let name = section.name().ok()?;
        if name.starts_with(".tbss") && name != ".tbss.hipscope" {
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
