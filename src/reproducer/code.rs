//! The kernels: their source or their code object, and the calls that load them.

use std::collections::BTreeSet;
use std::fmt::Write as _;

use itertools::Itertools;

use super::cpp::{Lines, identifier, list, literal, source_literal};
use super::request::Request;
use crate::compile::kernel_name::{overload_address, plain};
use crate::compile::{self, Code, Kernel};
use crate::device::command::KernelId;
use crate::scenario::Scalar;
use crate::vendor::Backend;

/// Tracks which kernels the program uses, and writes the code that compiles and loads them.
pub struct KernelLoader<'a> {
    request: &'a Request,
    /// Each with the GPU that it is loaded on, unless that is the case's own.
    used: BTreeSet<(Option<u16>, usize)>,
    needs_module: bool,
}

impl<'a> KernelLoader<'a> {
    pub fn new(request: &'a Request) -> Self {
        Self { request, used: BTreeSet::new(), needs_module: false }
    }

    pub fn describe(&self, kernel: KernelId) -> &'a Kernel {
        &self.request.programs.device.as_ref().expect("a plan with a kernel has a program").kernels
            [kernel.0]
    }

    /// The variable that holds the kernel on this GPU.
    pub fn handle(&mut self, kernel: KernelId, gpu: Option<u16>) -> String {
        self.needs_module = true;
        self.used.insert((gpu, kernel.0));
        self.name(gpu, kernel.0)
    }

    /// The scenario's first kernel, which is the one that `kernel.` means.
    pub fn first(&mut self) -> Option<String> {
        let (name, program) =
            self.request.job.kernels.first().zip(self.request.programs.device.as_ref())?;
        let index = program.position_of(name)?;
        Some(self.handle(KernelId(index), None))
    }

    pub fn module(&mut self) -> &'static str {
        self.needs_module = true;
        "module"
    }

    fn name(&self, gpu: Option<u16>, index: usize) -> String {
        let name = self.describe(KernelId(index)).name.as_str();
        let is_unique =
            self.request.job.kernels.iter().filter(|other| plain(other) == plain(name)).count()
                == 1;
        identifier(if is_unique { plain(name) } else { name }, index, "kernel") + &on_gpu(gpu)
    }

    /// A pointer to the code object.
    pub fn image(&self) -> &'static str {
        if self.is_prebuilt() { "code_object" } else { "compiled.code.data()" }
    }

    pub fn symbol(&self, kernel: KernelId) -> String {
        let Kernel { name, symbol, .. } = self.describe(kernel);
        if self.is_prebuilt() {
            literal(symbol)
        } else {
            format!("compiled.symbol({}, {})", literal(name), literal(symbol))
        }
    }

    fn is_prebuilt(&self) -> bool {
        self.request.unit.as_ref().is_some_and(|unit| unit.input.source().is_none())
    }

    /// The definitions that go before `main`.
    pub fn source(&self) -> String {
        let Some(unit) = self.request.unit.as_ref().filter(|_| self.needs_module) else {
            return String::new();
        };
        match &unit.input.code {
            Code::Prebuilt(_) => {
                let code =
                    self.request.programs.device.as_ref().map_or(&[][..], |program| &program.code);
                format!(
                    "alignas(8) const unsigned char code_object[] = {};\n\n",
                    list(Scalar::Uchar, code)
                )
            }
            Code::Source(source) => {
                let assembled = compile::assemble(source, Backend::Hip, unit);
                let mut text =
                    format!("const char* source = {};\n\n", source_literal(&assembled.text));
                for (index, header) in assembled.headers.iter().enumerate() {
                    let _ = write!(
                        text,
                        "const char* header_{index} = {};\n\n",
                        source_literal(&header.text)
                    );
                }
                text
            }
        }
    }

    /// The statements that compile and load them.
    pub fn load(&self) -> Lines {
        let mut lines = Lines::default();
        let Some(unit) = self.request.unit.as_ref().filter(|_| self.needs_module) else {
            return lines;
        };
        if let Some(source) = unit.input.source() {
            let mut assembled = compile::assemble(source, Backend::Hip, unit);
            // A reproducer is made to be shared, so it names no folder in the user's home.
            let home = std::env::home_dir().unwrap_or_default().display().to_string() + "/";
            let options = &self.request.header_options;
            if assembled.text.contains("<amd_hip_") && !options.concat().contains(&home) {
                assembled.options.extend_from_slice(options);
            }
            let strings = |texts: &[String]| texts.iter().map(|text| literal(text)).join(", ");
            let headers = assembled.headers.iter().enumerate();
            let headers = headers
                .map(|(index, header)| format!("{{{}, header_{index}}}", literal(&header.name)))
                .join(", ");
            let headers = if headers.is_empty() { headers } else { format!(", {{{headers}}}") };
            // hipRTC cannot name an overload, which is found by its symbol instead.
            let mut names = unit.kernels.clone();
            names.retain(|name| overload_address(name).is_none());
            lines.push(format!(
                "Compiled compiled = compile(source, {{{}}}, {{{}}}{headers});",
                strings(&names),
                strings(&assembled.options)
            ));
        }
        for gpu in [None].into_iter().chain(self.used.iter().map(|(gpu, _)| *gpu)).dedup() {
            let module = format!("module{}", on_gpu(gpu));
            lines.on_gpu(gpu, |lines| {
                let image = self.image();
                lines.push(format!("hipModule_t {module};"));
                lines.push(format!("CHECK(hipModuleLoadData(&{module}, {image}));"));
                for (_, index) in self.used.iter().filter(|(own, _)| *own == gpu) {
                    let name = self.name(gpu, *index);
                    let symbol = self.symbol(KernelId(*index));
                    lines.push(format!("hipFunction_t {name};"));
                    lines
                        .push(format!("CHECK(hipModuleGetFunction(&{name}, {module}, {symbol}));"));
                }
            });
        }
        lines
    }
}

fn on_gpu(gpu: Option<u16>) -> String {
    gpu.map(|gpu| format!("_on_{gpu}")).unwrap_or_default()
}
