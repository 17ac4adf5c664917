//! The kernels of a built file: all of them to list, or a few to inspect and run.

use std::fs::File;
use std::io;

use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::binary::Binary;
use super::part::{CodeObject, Part};
use super::stored::damaged;
use crate::compile::comgr::Comgr;
use crate::compile::elf::Elf;
use crate::compile::{BuildError, Kernel, Metadata, Program, Target, amdgpu, cubin, mangled, ptx};
use crate::text;

/// One row of the list of a file's kernels.
#[derive(Clone, Debug, Serialize)]
pub struct BuiltKernel {
    pub name: String,
    pub symbol: String,
    /// The target whose code the metadata is from.
    pub arch: String,
    #[serde(flatten)]
    pub metadata: Metadata,
    /// The parts that have it. A template is compiled into each source file that launches it.
    #[serde(skip)]
    pub parts: Vec<usize>,
}

impl BuiltKernel {
    /// Whether `name` is its symbol, or its name however that is spaced.
    pub fn is_called(&self, name: &str) -> bool {
        fn unspaced(name: &str) -> impl Iterator<Item = u8> {
            name.bytes().filter(|byte| *byte != b' ')
        }
        self.symbol == name || unspaced(&self.name).eq(unspaced(&mangled::without_casts(name)))
    }

    /// Says that none of `kernels` is called `name`.
    pub fn unknown(name: &str, kernels: &[Self]) -> String {
        // Looking for the nearest among the names of a large library would take minutes.
        const MAX_COMPARISONS: usize = 1 << 22;
        let letters: usize = kernels.iter().map(|kernel| kernel.name.len()).sum();
        if letters * name.len() <= MAX_COMPARISONS {
            return text::unknown("kernel", name, kernels.iter().map(|kernel| &kernel.name));
        }
        format!("unknown kernel `{name}`; `hipscope inspect FILE` lists those that there are")
    }
}

impl Binary {
    /// The same file, without the parts that `kernel` is not in.
    pub fn narrowed_to(&self, kernel: &BuiltKernel) -> Self {
        let parts = kernel.parts.iter().map(|part| self.parts[*part].clone()).collect_vec();
        Self { path: self.path.clone(), version: self.version.clone(), parts }
    }

    /// Every kernel, as compiled for `device`, or else for the newest target that has it.
    pub fn kernels(&self, device: Option<&Target>) -> io::Result<Vec<BuiltKernel>> {
        let file = self.reopen()?;
        let list = |(index, part): (usize, &Part)| {
            let Some(object) = part.readable_for(device) else { return Ok(Vec::new()) };
            let row = |kernel: Kernel| BuiltKernel {
                name: mangled::name(&kernel.symbol),
                symbol: kernel.symbol,
                arch: object.target.name.clone(),
                metadata: kernel.metadata,
                parts: vec![index],
            };
            Ok(object.kernels(&object.stored.read(&file)?)?.into_par_iter().map(row).collect())
        };
        let lists: io::Result<Vec<Vec<_>>> = self.parts.par_iter().enumerate().map(list).collect();

        let mut kernels = IndexMap::<_, BuiltKernel>::new();
        for kernel in lists?.into_iter().flatten() {
            let known = kernels.entry(kernel.symbol.clone());
            known.and_modify(|known| known.parts.extend(&kernel.parts)).or_insert(kernel);
        }
        Ok(kernels.into_values().collect())
    }

    /// The code object that has all of `names` for `device`.
    pub fn program(
        &self,
        device: &Target,
        names: &[String],
        comgr: Option<&Comgr>,
    ) -> Result<Program, BuildError> {
        let unreadable = |error: io::Error| BuildError::Toolchain(error.to_string());
        let choices = self.choices(device);
        if choices.iter().all(Option::is_none) {
            return Err(self.no_code_for(device));
        }
        let all = self.kernels(Some(device)).map_err(unreadable)?;
        let wanted: Vec<_> = names.iter().map(|name| find(&all, name)).try_collect()?;

        let has_all = |part: &usize| wanted.iter().all(|kernel| kernel.parts.contains(part));
        let parts = (0..self.parts.len()).filter(has_all).map(|part| &self.parts[part]);
        let Some((part, object)) = parts.clone().find_map(|it| Some((it, it.best_for(device)?)))
        else {
            return Err(match wanted.first().filter(|_| parts.count() > 0) {
                Some(kernel) => self.narrowed_to(kernel).no_code_for(device),
                None => rejected("these kernels are in different code objects of the file".into()),
            });
        };
        if object.target.is_spirv() {
            let reason = format!("for {device} there is only SPIR-V, which hipscope cannot read");
            return Err(BuildError::Unsupported { reason, log: String::new() });
        }

        let symbols = wanted.iter().map(|kernel| kernel.symbol.as_str()).collect_vec();
        let file = self.reopen().map_err(unreadable)?;
        let (code, mut kernels) = part.load(&file, object, &symbols, comgr).map_err(unreadable)?;
        for (kernel, name) in kernels.iter_mut().zip(names) {
            kernel.name.clone_from(name);
            if let Some(parameters) = &mut kernel.parameters {
                mangled::add_types(&kernel.symbol, parameters);
            }
        }
        Ok(Program::new(code, String::new(), kernels))
    }

    fn no_code_for(&self, device: &Target) -> BuildError {
        let built = self.targets().iter().join(", ");
        let reason = format!("the code object is for {built}, not {device}");
        BuildError::Unsupported { reason, log: String::new() }
    }
}

fn find<'a>(kernels: &'a [BuiltKernel], name: &str) -> Result<&'a BuiltKernel, BuildError> {
    if let Some(kernel) = kernels.iter().find(|kernel| kernel.symbol == name) {
        return Ok(kernel);
    }
    match kernels.iter().filter(|kernel| kernel.is_called(name)).at_most_one() {
        Ok(Some(kernel)) => Ok(kernel),
        Ok(None) => Err(rejected(BuiltKernel::unknown(name, kernels))),
        Err(overloads) => {
            let symbols = overloads.map(|kernel| &kernel.symbol).join(", ");
            Err(rejected(format!("`{name}` is overloaded; name one by its symbol: {symbols}")))
        }
    }
}

fn rejected(log: String) -> BuildError {
    BuildError::Rejected { log }
}

impl Part {
    fn readable_for(&self, device: Option<&Target>) -> Option<&CodeObject> {
        let readable = self.0.iter().filter(|object| !object.target.is_spirv());
        let newest = || readable.max_by_key(|object| object.target.preference());
        device
            .and_then(|device| self.best_for(device))
            .filter(|object| !object.target.is_spirv())
            .or_else(newest)
    }

    /// One of the part's code objects as a runtime loads it, and `symbols` with their listings.
    fn load(
        &self,
        file: &File,
        object: &CodeObject,
        symbols: &[&str],
        comgr: Option<&Comgr>,
    ) -> io::Result<(Vec<u8>, Vec<Kernel>)> {
        let mut code = object.stored.read(file)?;
        let all = object.kernels(&code)?;
        let pick = |symbol: &&str| {
            let missing = || io::Error::other(format!("{} has no kernel {symbol}", object.target));
            all.iter().find(|kernel| kernel.symbol == *symbol).cloned().ok_or_else(missing)
        };
        let mut kernels: Vec<_> = symbols.iter().map(pick).try_collect()?;

        if let Some(source) = self.0.iter().find(|it| it.target.is_ptx_of(&object.target)) {
            let ptx = source.stored.read(file)?;
            ptx::add_listings(&String::from_utf8_lossy(&ptx), &mut kernels);
        } else if let Some(comgr) = comgr {
            amdgpu::add_listings(&Elf::parse(&code[..]).map_err(damaged)?, comgr, &mut kernels);
        }
        if object.target.is_ptx() {
            // The driver reads PTX as a C string.
            code.push(0);
        }
        Ok((code, kernels))
    }
}

impl CodeObject {
    /// Without listings.
    fn kernels(&self, code: &[u8]) -> io::Result<Vec<Kernel>> {
        if self.target.is_ptx() {
            return Ok(ptx::kernels(&String::from_utf8_lossy(code)));
        }
        let broken = || damaged(format_args!("its code for {} is no code object", self.target));
        let elf = Elf::parse(code).map_err(|_| broken())?;
        amdgpu::kernels(&elf).or_else(|| cubin::kernels(&elf)).ok_or_else(broken)
    }
}
