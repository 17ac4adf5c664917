//! The system's C++ compiler, which builds kernels into a library for the host device.
//!
//! The code is always instrumented, so one compile serves checked and plain runs at every wave size.

mod errors;
mod link;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

pub use self::link::{DYNAMIC_SHARED, POSITION, SHARED_GUARD, SOURCE_SECTION};
use super::elf::{self, Elf};
use super::{BuildError, Header, Kernel, Metadata, Program, assemble, log};

/// These come before the scenario's own. A section for each function and variable lets the link
/// follow what a kernel uses.
const OPTIONS: &str = "-c -pipe -std=c++17 -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections \
    -fno-exceptions -fno-threadsafe-statics -fno-strict-aliasing -ffp-contract=off -fsigned-char \
    -fno-math-errno -fno-asynchronous-unwind-tables -ftls-model=local-dynamic -Wno-attributes";

/// These come after the scenario's own. Higher levels of optimisation make accesses that the source
/// does not, and each would be a false alarm.
const INSTRUMENT: &str = "-O1 -g1 -gz=none -fdebug-prefix-map=/proc/self/cwd=. -U_FORTIFY_SOURCE \
    -fno-stack-protector -fno-builtin-memcpy -fno-builtin-memmove -fno-builtin-memset -fno-builtin-printf";
const INSTRUMENT_GCC: &str = "-fsanitize=thread,alignment,bounds-strict,object-size -Wno-tsan \
    --param=tsan-distinguish-volatile=1 --param=tsan-instrument-func-entry-exit=0 \
    -fno-tree-loop-im -fno-tree-sink -fno-tree-sra -fno-reorder-blocks";
/// Clang is told to inline everything, as `flatten` tells GCC, and to leave each access on its line.
const INSTRUMENT_CLANG: &str = "-fsanitize=thread,alignment,array-bounds -fno-optimize-sibling-calls \
    -mllvm -tsan-distinguish-volatile -mllvm -tsan-instrument-read-before-write \
    -mllvm -tsan-instrument-func-entry-exit=0 -mllvm -inline-threshold=100000 \
    -mllvm -simplifycfg-sink-common=false -mllvm -simplifycfg-hoist-common=false";

pub struct Cxx {
    pub path: PathBuf,
    version: OnceCell<Option<String>>,
}

impl From<io::Error> for BuildError {
    fn from(error: io::Error) -> Self {
        Self::Toolchain(format!("cannot use the C++ compiler's temporary files: {error}"))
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
        Ok(Self { path, version: OnceCell::new() })
    }

    pub fn version(&self) -> Option<String> {
        let ask = || Some(self.run(Path::new("/"), ["--version"]).ok()?.lines().next()?.to_owned());
        self.version.get_or_init(ask).clone()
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
        let is_clang = self.version().is_some_and(|version| version.contains("clang"));
        let instrument = [INSTRUMENT, if is_clang { INSTRUMENT_CLANG } else { INSTRUMENT_GCC }];
        let arguments = (OPTIONS.split_whitespace())
            .chain(options.iter().map(String::as_str))
            .chain(instrument.into_iter().flat_map(str::split_whitespace));
        let log = self.run(folder, arguments.chain(["unit.cpp"]))?;

        let object = fs::read(folder.join("unit.o"))?;
        let object = Elf::parse(&object[..])
            .map_err(|error| BuildError::Toolchain(format!("unreadable object file: {error}")))?;
        let texts: Vec<_> = headers.iter().map(|header| &header.text[..]).chain([source]).collect();
        fs::write(folder.join("all.txt"), texts.join("\n"))?;
        fs::write(folder.join("padded.o"), link::padded(&object))?;
        fs::write(folder.join("rest.s"), link::assembly(&object, "all.txt"))?;
        let inputs = ["padded.o", "rest.s", "-lm", "-o", "unit.so"];
        self.run(
            folder,
            inputs.into_iter().chain(link::options(&object).iter().map(String::as_str)),
        )?;

        let describe = |(index, name): (usize, &String)| {
            let symbol = assemble::entry_symbol(index);
            let metadata = Metadata {
                static_shared: link::static_shared(&object, &symbol),
                ..Metadata::default()
            };
            Kernel {
                name: name.clone(),
                symbol,
                parameters: elf::parameters(&object, index),
                metadata,
                ..Kernel::default()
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
            // With this as the name of the folder, its real one stays out of the debug information.
            .env("PWD", "/proc/self/cwd")
            .env("LC_ALL", "C")
            .env("TMPDIR", tempfile::env::temp_dir())
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()
            .map_err(|error| {
                BuildError::Toolchain(format!("cannot run the C++ compiler: {error}"))
            })?;
        let log = log::read(reader)?;

        if child.wait()?.success() { Ok(log) } else { Err(errors::classify(log)) }
    }
}
