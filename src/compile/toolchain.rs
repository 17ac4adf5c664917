//! One backend's compiler, loaded into a compiler process.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::assemble::Assembled;
use super::comgr::Comgr;
use super::cxx::Cxx;
use super::elf::{self, Elf};
use super::libraries::{comgr_problem, hiprtc, nvrtc};
use super::rtc::{Compiled, Rtc};
use super::vendor_headers::VendorHeaders;
use super::{
    BuildError, Code, Header, Kernel, Program, Target, ToolchainInfo, Unit, advice, amdgpu,
    assemble, cubin, kernel_name, line_table, log, ptx,
};
use crate::vendor::{self, Backend, Library, LoadError, Paths, locate};

pub struct Toolchain {
    backend: Backend,
    /// Prebuilt code needs no compiler, so a missing one matters only when there is source.
    compiler: Result<Compiler, String>,
    /// The comgr that hipRTC uses.
    comgr_file: Option<PathBuf>,
    comgr: OnceCell<Result<Comgr, LoadError>>,
    headers: VendorHeaders,
}

enum Compiler {
    Rtc(Box<Rtc>, PathBuf),
    Cxx(Cxx),
}

impl Toolchain {
    /// `runtime` is the library that will load the code: AMD's compiler must come from its install.
    pub fn load(backend: Backend, paths: &Paths, runtime: Option<&Path>) -> Self {
        let rtc = |library: Library| {
            Compiler::Rtc(Box::new(Rtc::resolve(&library, backend)), library.path().to_owned())
        };
        let mut comgr_file = None;
        let compiler = match backend {
            Backend::Hip => hiprtc(paths, runtime).and_then(|library| {
                comgr_file = Some(vendor::comgr::used_by(&library).map_err(comgr_problem)?);
                Ok(rtc(library))
            }),
            Backend::Cuda => nvrtc(paths).map(rtc),
            Backend::Host => Cxx::find(paths.cxx.as_deref()).map(Compiler::Cxx),
        };
        let headers = match &compiler {
            Ok(Compiler::Rtc(_, library)) => VendorHeaders::find(backend, library),
            _ => VendorHeaders::default(),
        };
        Self { backend, compiler, comgr_file, comgr: OnceCell::new(), headers }
    }

    pub fn info(&self) -> Result<ToolchainInfo, String> {
        let (path, version) = match self.compiler.as_ref()? {
            Compiler::Cxx(cxx) => (
                &cxx.path,
                cxx.version().ok_or_else(|| format!("{} does not run", cxx.path.display()))?,
            ),
            Compiler::Rtc(rtc, path) if self.backend == Backend::Cuda => {
                let (major, minor) = rtc.release().map_err(|error| error.to_string())?;
                (path, format!("NVRTC {major}.{minor}"))
            }
            // hiprtcVersion gives a constant, but the file's real name has the release.
            Compiler::Rtc(_, path) => {
                let real = path.canonicalize().unwrap_or_default();
                let release = real
                    .to_str()
                    .and_then(|real| real.rsplit_once(".so."))
                    .map_or("", |(_, release)| release);
                (path, format!("hipRTC {release}").trim_end().to_owned())
            }
        };
        Ok(ToolchainInfo::new(version, path.clone(), self.comgr_file.clone(), &self.headers))
    }

    /// The targets that the compiler knows.
    fn targets(&self) -> Vec<String> {
        match (&self.compiler, self.backend) {
            (Ok(Compiler::Rtc(rtc, _)), Backend::Cuda) => rtc.nvidia_targets().unwrap_or_default(),
            _ => self.comgr().map(Comgr::targets).unwrap_or_default(),
        }
    }

    pub fn build(&self, target: &Target, unit: &Unit) -> Result<Program, BuildError> {
        match self.compile(target, unit) {
            // An error with no place in the code, such as running out of memory, says nothing of the code.
            Err(BuildError::Rejected { log })
                if unit.is_probe && log.lines().any(log::is_located_error) =>
            {
                // A header can be installed tomorrow, so its absence is not cached.
                let may_change = ["not found", "not open", "No such file", "No space"]
                    .iter()
                    .any(|sign| log.contains(sign));
                if may_change {
                    Err(BuildError::lacking(log))
                } else {
                    Ok(Program::new(Vec::new(), log, Vec::new()))
                }
            }
            Err(BuildError::Rejected { log }) => {
                Err(BuildError::Rejected { log: advice::explain(log) })
            }
            built => built,
        }
    }

    fn compile(&self, target: &Target, unit: &Unit) -> Result<Program, BuildError> {
        let source = match &unit.input.code {
            Code::Source(source) => assemble::with_signatures(source, self.backend, unit),
            Code::Prebuilt(file) => {
                return file.program(target, &unit.kernels, self.comgr());
            }
        };
        self.compile_source(target, unit, &source).map_err(|error| match error {
            BuildError::Rejected { log } => {
                BuildError::Rejected { log: source.left_out.explain(log) }
            }
            other => other,
        })
    }

    fn compile_source(
        &self,
        target: &Target,
        unit: &Unit,
        source: &Assembled,
    ) -> Result<Program, BuildError> {
        match self.compiler.as_ref().map_err(|problem| BuildError::Toolchain(problem.clone()))? {
            Compiler::Cxx(cxx) => {
                cxx.compile(&source.text, &source.headers, &source.options, &unit.kernels)
            }
            Compiler::Rtc(rtc, _) => {
                self.check_target(target)?;
                let mut options = vec![format!("--gpu-architecture={target}")];
                if !unit
                    .options
                    .iter()
                    .any(|option| option.trim_start_matches('-').starts_with("std="))
                {
                    options.push("-std=c++17".into());
                }
                if self.backend == Backend::Cuda {
                    // Lets device code call a plain `constexpr` function, as Clang does.
                    options.push("-default-device".into());
                    // From 12.9 NVRTC has a cache of its own. It starts the driver, and in 13.0 it
                    // answers a compile with --ftz=true with code that was compiled without.
                    options.extend((rtc.release()? >= (12, 9)).then(|| "--no-cache".into()));
                }
                options.extend_from_slice(&self.headers.options);
                options.extend_from_slice(&source.options);
                let mut headers = source.headers.clone();
                headers.extend(self.headers.stand_in());
                let compiled = if self.backend == Backend::Cuda {
                    compile_with_nvrtc(rtc, source, &headers, &options, &unit.kernels)?
                } else {
                    rtc.compile(&source.text, &headers, &options, &[])?
                };
                self.describe(compiled, unit)
            }
        }
    }

    fn check_target(&self, target: &Target) -> Result<(), BuildError> {
        let known = match self.backend {
            Backend::Hip => {
                let comgr = self
                    .load_comgr()
                    .map_err(|error| BuildError::Toolchain(comgr_problem(error)))?;
                comgr.knows(&target.name)
            }
            _ => self.targets().iter().any(|name| name == target.name.trim_end_matches(['a', 'f'])),
        };
        let refusal = || {
            format!(
                "this compiler does not know the target `{target}`. It knows: {}",
                self.targets().join(", ")
            )
        };
        if known { Ok(()) } else { Err(BuildError::Toolchain(refusal())) }
    }

    fn describe(&self, compiled: Compiled, unit: &Unit) -> Result<Program, BuildError> {
        let Compiled { code, log, ptx, symbols } = compiled;
        let rejected = |why: &str| BuildError::Rejected {
            log: format!("{log}\nerror: {why}").trim_start().to_owned(),
        };
        let elf =
            Elf::parse(&code[..]).map_err(|_| rejected("the compiler produced no code object"))?;
        let found = amdgpu::kernels(&elf).or_else(|| cubin::kernels(&elf)).unwrap_or_default();
        let pick = |(index, name): (usize, &String)| {
            let symbol = symbols
                .get(index)
                .cloned()
                .or_else(|| amdgpu::pointee(&elf, &assemble::entry_symbol(index)));
            let kernel = found.iter().find(|kernel| Some(&kernel.symbol) == symbol.as_ref());
            let kernel = kernel
                .ok_or_else(|| rejected(&format!("`{name}` is not a __global__ function")))?
                .clone();
            Ok(Kernel {
                name: name.clone(),
                parameters: elf::parameters(&elf, index).or(kernel.parameters),
                ..kernel
            })
        };
        let mut kernels =
            unit.kernels.iter().enumerate().map(pick).collect::<Result<Vec<_>, BuildError>>()?;
        match self.comgr() {
            Some(comgr) => amdgpu::add_listings(&elf, comgr, &mut kernels),
            None => ptx::add_listings(&ptx, &mut kernels),
        }
        let has_lines = |option: &String| Some(&**option) == line_table::option(self.backend);
        if let Some(source) = unit.input.source().filter(|_| unit.options.iter().any(has_lines)) {
            let files: Vec<_> = source.named_texts().map(|(name, _)| name).collect();
            for kernel in &mut kernels {
                kernel.source_lines = match self.comgr() {
                    Some(comgr) => {
                        line_table::of_amd(&elf, comgr, kernel, &files).unwrap_or_default()
                    }
                    None => line_table::of_ptx(&ptx, kernel, &files),
                };
            }
        }
        Ok(Program::with_ptx(code, &ptx, log, kernels))
    }

    /// Loaded on first use, since it is large. hipRTC then finds this copy when it asks by soname.
    fn load_comgr(&self) -> Result<&Comgr, LoadError> {
        let load = || Ok(Comgr::new(&locate::COMGR.load(self.comgr_file.as_deref())?));
        self.comgr.get_or_init(load).as_ref().map_err(Clone::clone)
    }

    /// Prebuilt code runs without comgr, and then has no listing.
    fn comgr(&self) -> Option<&Comgr> {
        (self.backend == Backend::Hip).then(|| self.load_comgr().ok())?
    }
}

/// With `--minimal`, NVRTC does not declare textures or CUDA's runtime, which saves a sixth of a
/// small compile. Code that turns out to need them is compiled again.
fn compile_with_nvrtc(
    rtc: &Rtc,
    source: &Assembled,
    headers: &[Header],
    options: &[String],
    kernels: &[String],
) -> Result<Compiled, BuildError> {
    let expression =
        |name: &String| kernel_name::overload_address(name).unwrap_or_else(|| name.clone());
    let names: Vec<_> = kernels.iter().map(expression).collect();
    // `--minimal` leaves `CUDART_*` undefined, and an `#if` would silently take the other branch.
    let mut texts = headers.iter().map(|header| &header.text).chain([&source.text]);
    if source.is_plain && rtc.release()? >= (12, 4) && !texts.any(|text| text.contains("CUDART_")) {
        let minimal = [options, &["--minimal".into()]].concat();
        if let Ok(compiled) = rtc.compile(&source.text, headers, &minimal, &names) {
            return Ok(compiled);
        }
    }
    rtc.compile(&source.text, headers, options, &names)
}

#[cfg(test)]
mod tests {
    use std::env;

    use super::*;
    use crate::compile::{Files, Input, Source};

    fn unit(text: String) -> Unit {
        let source = Source {
            main: String::new(),
            text,
            header_starts: Vec::new(),
            prelude: true,
            files: Vec::new(),
        };
        let input = Input::new(Code::Source(source));
        Unit { input, options: Vec::new(), kernels: vec!["k".into()], is_probe: false }
    }

    fn both_nvrtc_releases() -> [Toolchain; 2] {
        let root = PathBuf::from(env::var_os("HIPSCOPE_HEADERS").expect("HIPSCOPE_HEADERS"));
        ["cuda-12/nvidia/cuda_nvrtc", "cuda-13/nvidia/cu13"].map(|folder| {
            let paths = Paths { nvrtc: Some(root.join(folder)), ..Paths::default() };
            Toolchain::load(Backend::Cuda, &paths, None)
        })
    }

    fn assert_reads_constness_and_sign(toolchain: &Toolchain, target: &str) {
        let parameters = [
            ("const float* __restrict__", true, None),
            ("const volatile unsigned*", true, Some(false)),
            ("const void*", true, None),
            ("short* const", false, Some(true)),
            ("const int**", false, None),
            ("const long", false, Some(true)),
            ("unsigned char", false, Some(false)),
            ("char", false, None),
        ];
        let list = parameters.map(|(spelling, ..)| spelling).join(", ");
        let unit = unit(format!("__global__ void k({list}) {{}}\n"));
        let program = toolchain.build(&Target::named(target), &unit).unwrap();
        let found = program.kernels[0].parameters.iter().flatten();
        assert_eq!(
            found.map(|it| (it.read_only, it.signed)).collect::<Vec<_>>(),
            parameters.map(|(_, read_only, signed)| (read_only, signed))
        );
    }

    #[test]
    fn the_host_compiler_records_constness_and_sign() {
        let toolchain = Toolchain::load(Backend::Host, &Paths::default(), None);
        assert_reads_constness_and_sign(&toolchain, "host");
    }

    #[test]
    #[ignore = "needs the vendors' headers"]
    fn nvrtc_records_constness_and_sign() {
        for toolchain in both_nvrtc_releases() {
            assert_reads_constness_and_sign(&toolchain, "sm_90");
        }
    }

    #[test]
    #[ignore = "needs the vendors' headers"]
    fn nvrtc_includes_the_users_headers() {
        let folder = tempfile::tempdir().unwrap();
        let main = folder.path().join("k.hip");
        std::fs::write(folder.path().join("once.h"), "#pragma once\nconstexpr int a = A;").unwrap();
        std::fs::write(folder.path().join("add.h"), "+ a").unwrap();
        let text =
            "#include \"once.h\"\n#include \"./once.h\"\n__global__ void k(int* out) { *out =
            #include \"add.h\"\n#include \"add.h\"\n; }";
        std::fs::write(&main, text).unwrap();
        let input = Input::new(Code::Source(Source::load(Files::Disk, &main, &[], true).unwrap()));
        for toolchain in both_nvrtc_releases() {
            let build = |option: &str| {
                let options = vec![option.to_owned()];
                let unit = Unit { input: input.clone(), options, ..unit(String::new()) };
                toolchain.build(&Target::named("sm_90"), &unit)
            };
            assert!(build("-DA=617").unwrap().kernels[0].listing.contains(", 1234;"));
            let error = build("-DB").unwrap_err().to_string();
            assert!(error.contains("once.h(2): error"), "{error}");
        }
    }

    #[test]
    #[ignore = "needs the vendors' headers"]
    fn nvrtc_gives_each_instruction_its_source_line() {
        let folder = tempfile::tempdir().unwrap();
        let main = folder.path().join("ké.hip");
        std::fs::write(
            &main,
            "__global__ void k(int* out) {\n*out = 7;\natomicAdd(out + 1, 2);\n}",
        )
        .unwrap();
        let input = Input::new(Code::Source(Source::load(Files::Disk, &main, &[], true).unwrap()));
        let options = line_table::option(Backend::Cuda).into_iter().map(String::from).collect();
        let unit = Unit { input, options, ..unit(String::new()) };
        for toolchain in both_nvrtc_releases() {
            let program = toolchain.build(&Target::named("sm_90"), &unit).unwrap();
            let Kernel { listing, source_lines, .. } = &program.kernels[0];
            let line_of = |part| {
                let index = listing.lines().position(|line| line.contains(part))?;
                Some(source_lines[index]?.line)
            };
            assert_eq!(["st.global", ".global.add"].map(line_of), [Some(2), Some(3)], "{listing}");
        }
    }

    #[test]
    #[ignore = "needs the vendors' headers"]
    fn nvrtc_has_textures_and_chooses_an_overload() {
        let text = "__global__ void k(int*) {}
            __global__ void k(float* out, cudaTextureObject_t image) { *out = tex2D<float>(image, 0, 0); }\n";
        let unit =
            Unit { kernels: vec!["k(float*, cudaTextureObject_t)".into()], ..unit(text.into()) };
        for toolchain in both_nvrtc_releases() {
            let program = toolchain.build(&Target::named("sm_90"), &unit).unwrap();
            assert_eq!(program.kernels[0].symbol, "_Z1kPfy");
        }
    }

    /// The device tests run these kernels where there is a GPU.
    #[test]
    #[ignore = "needs the vendors' headers"]
    fn nvrtc_compiles_the_supplied_headers() {
        let kernels = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/devices/supplied");
        for toolchain in both_nvrtc_releases() {
            for name in ["short_floats", "fp8", "groups", "library"] {
                let path = PathBuf::from(format!("{kernels}/{name}.hip"));
                let source = Source::load(Files::Disk, &path, &[], true).unwrap();
                let unit = Unit { input: Input::new(Code::Source(source)), ..unit(String::new()) };
                let built = toolchain.build(&Target::named("sm_90"), &unit);
                assert_eq!(built.err(), None, "{name}");
            }
        }
    }

    #[test]
    #[ignore = "needs the vendors' headers"]
    fn only_variables_that_a_kernel_can_reach_make_nvidia_reload_it() {
        for toolchain in both_nvrtc_releases() {
            for (outside, inside, is_stateful) in [
                ("__device__ int unused;", "*out = 1", false),
                ("", "__shared__ volatile int a[2]; a[*out] = 1; printf(\"%d\", a[0])", false),
                ("", "*out = sinf(*out)", false),
                ("__device__ int a;", "*out = a++", true),
                ("__managed__ int a;", "*out = a++", true),
                ("__device__ int a; __constant__ int* b = &a;", "*out = ++*b", true),
                ("", "static int a; *out = a++", true),
            ] {
                let text = format!("{outside} __global__ void k(int* out) {{ {inside}; }}\n");
                let program = toolchain.build(&Target::named("sm_90"), &unit(text)).unwrap();
                assert_eq!(program.stateful, is_stateful, "{outside} {inside}");
            }
        }
    }
}
