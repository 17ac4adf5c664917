//! A stand-alone HIP program that does what one case does.
//!
//! Nothing that a user wrote becomes code here: it goes through [`literal`] or [`comment`].

use std::fmt::Write as _;

use itertools::Itertools;

use super::privacy::anonymous;
use crate::compile::{self, Code, Unit};
use crate::device::{DeviceInfo, Dim, POISON};
use crate::engine::CaseResult;
use crate::execute::{Capture, Captured, CapturedBuffer, Expectation, GUARD_BYTES, Status};
use crate::report::Report;
use crate::scenario::Scalar;
use crate::text;
use crate::vendor::Backend;

const SUPPORT: &str = include_str!("../../assets/reproducer.cpp");

pub struct Reproducer<'a> {
    pub report: &'a Report,
    pub device: &'a DeviceInfo,
    pub result: &'a CaseResult,
    /// With its options as HIP spells them.
    pub unit: &'a Unit,
    pub symbol: &'a str,
    /// What the device loaded.
    pub code: &'a [u8],
    pub capture: &'a Capture,
    pub expect_output: &'a [String],
}

impl Reproducer<'_> {
    pub fn write(&self) -> String {
        let ordinal = if self.device.backend == Backend::Hip { self.device.id.index } else { 0 };
        let constants = format!(
            "const int DEVICE = {ordinal};\nconst unsigned long GUARD = {GUARD_BYTES};\nconst unsigned char POISON = {POISON:#x};"
        );
        format!("{}\n{constants}\n\n{SUPPORT}\n{}", self.header(), self.main())
    }

    fn header(&self) -> String {
        let (device, outcome) = (self.device, &self.result.outcome);
        let mut lines = vec![
            self.result.id.clone(),
            String::new(),
            format!("Device:    {} ({})", device.name, device.target),
        ];
        if let Some(runtime) = &device.runtime {
            let driver = runtime
                .driver
                .as_ref()
                .map(|driver| format!(", driver {driver}"))
                .unwrap_or_default();
            lines.push(format!(
                "Runtime:   {} {}{driver}",
                device.backend.title(),
                runtime.version
            ));
        }
        lines.extend(
            self.report
                .compilers
                .values()
                .map(|compiler| format!("Compiler:  {}", compiler.version)),
        );
        lines.push(format!("System:    {}", self.report.system));
        lines.extend(
            self.report
                .environment
                .iter()
                .map(|(name, value)| format!("Variable:  {name}={value}")),
        );
        lines.push(format!("Result:    {} {}", outcome.status, outcome.reason));
        lines.extend(outcome.checks.iter().map(|check| {
            format!(
                "           {}: expected {}, observed {}",
                check.name, check.expected, check.observed
            )
        }));
        lines.extend([
            String::new(),
            "hipcc repro.cpp -lhiprtc -o repro, or".into(),
            "g++ -std=c++17 -D__HIP_PLATFORM_AMD__ -I/opt/rocm/include repro.cpp -L/opt/rocm/lib -lamdhip64 -lhiprtc -o repro".into(),
            "Before ROCm 7, leave out -lhiprtc if there is no such library. The last line printed is the verdict.".into(),
        ]);
        lines.iter().map(|line| comment(&anonymous(line, &self.report.host)) + "\n").collect()
    }

    fn main(&self) -> String {
        let (code, load) = match &self.unit.input.code {
            Code::Source(source) => {
                let source = compile::assemble(source, Backend::Hip, self.unit);
                let (kernel, options) = (
                    self.unit.kernels.iter().map(|name| literal(name)).join(""),
                    source.options.iter().map(|option| literal(option)).join(", "),
                );
                let headers = (source.headers.iter())
                    .map(|header| {
                        format!("{{{}, {}}}", literal(&header.name), literal(header.text))
                    })
                    .join(",\n");
                (
                    format!(
                        "const char* source = {};\nconst std::vector<Header> headers = {{{headers}}};",
                        literal(&source.text)
                    ),
                    format!(
                        "compile(source, headers, {kernel}, {}, {{{options}}})",
                        literal(self.symbol)
                    ),
                )
            }
            Code::Prebuilt(_) => (
                format!(
                    "alignas(8) const unsigned char code[] = {};",
                    list(Scalar::Uchar, self.code)
                ),
                format!("load(code, {})", literal(self.symbol)),
            ),
        };
        let mut main = format!(
            "{code}\n\nint main() {{\n  CHECK(hipSetDevice(DEVICE));\n  hipFunction_t kernel = {load};\n"
        );
        let mut pointers = Vec::new();
        for argument in &self.capture.arguments {
            let (declaration, pointer) = match argument {
                Captured::Value { name, shown, bytes } => (
                    format!(
                        "alignas(16) unsigned char arg_{name}[] = {{{}}};  {}",
                        bytes.iter().join(", "),
                        comment(shown)
                    ),
                    format!("arg_{name}"),
                ),
                Captured::Buffer(buffer) => {
                    (declare(buffer), format!("&arg_{}.pointer", buffer.name))
                }
            };
            let _ = writeln!(main, "  {declaration}");
            pointers.push(pointer);
        }
        let (launch, dim) =
            (self.capture.launch, |dim: Dim| format!("{{{}}}", dim.0.iter().join(", ")));
        let launch = format!(
            "launch(kernel, {}, {}, {}, {{{}}})",
            dim(launch.grid),
            dim(launch.block),
            launch.shared,
            pointers.join(", ")
        );
        match self.capture.expect_error {
            Some(code) => {
                main + &format!(
                    "  int status = {launch};\n  std::printf(\"expected {code} ({0}), observed %d\\n\", status);\n  return verdict(status == {0}, false);\n}}\n",
                    code.0
                )
            }
            None => {
                let line = |line: &String| format!("std::string({})", literal(line.trim_end()));
                let (hold, printed) = match self.expect_output {
                    [] => ("", "true".into()),
                    lines => (
                        "  Output output;\n",
                        format!("output.has({{{}}})", lines.iter().map(line).join(", ")),
                    ),
                };
                main + &format!(
                    "{hold}  hipError_t launched = {launch}, finished = hipDeviceSynchronize();\n  bool portable = {printed};\n  CHECK(launched);\n  CHECK(finished);\n\n{}}}\n",
                    self.checks()
                )
            }
        }
    }

    fn checks(&self) -> String {
        let buffers = self.capture.arguments.iter().filter_map(|argument| match argument {
            Captured::Buffer(buffer) => Some(buffer),
            Captured::Value { .. } => None,
        });
        let is_quirk = self.result.outcome.status == Status::Quirk;
        let mut checks = String::new();
        checks.extend(
            buffers.clone().map(|buffer| format!("  portable &= arg_{}.fetch();\n", buffer.name)),
        );
        checks += if is_quirk {
            "  bool documented = portable;\n"
        } else {
            "  bool documented = false;\n"
        };
        for buffer in buffers {
            checks.extend(
                buffer.expect.iter().map(|expected| {
                    format!("  portable &= {};\n", compare(buffer, expected, false))
                }),
            );
            let documented =
                buffer.documented.as_ref().or(buffer.expect.as_ref()).filter(|_| is_quirk);
            checks.extend(
                documented.map(|expected| {
                    format!("  documented &= {};\n", compare(buffer, expected, true))
                }),
            );
        }
        checks + "  return verdict(portable, documented);\n"
    }
}

fn declare(buffer: &CapturedBuffer) -> String {
    let CapturedBuffer { name, kind, memory, len, init, .. } = buffer;
    let element = match kind.scalar {
        Scalar::Half => "Half".into(),
        Scalar::Bfloat16 => "Bfloat16".into(),
        scalar => crate::scenario::Type { scalar, components: 1 }.cpp(),
    };
    let (memory, init) = (
        memory.to_string().replace('-', "_"),
        values(kind.scalar, init.as_deref().unwrap_or_default()),
    );
    format!(
        "Buffer<{element}> arg_{name}(\"{name}\", Memory::{memory}, {}, {init});",
        len * kind.components
    )
}

fn compare(buffer: &CapturedBuffer, expected: &Expectation, quiet: bool) -> String {
    let runs =
        expected.places.iter().map(|run| format!("{{{}, {}}}", run.start, run.end)).join(", ");
    let tolerance = buffer
        .tolerance
        .map_or("{}".into(), |it| format!("{{true, {}u, {:?}, {:?}}}", it.ulp, it.abs, it.rel));
    let unordered = if buffer.unordered { buffer.kind.components } else { 0 };
    format!(
        "arg_{}.holds({{{runs}}}, {}, {tolerance}, {unordered}, {quiet})",
        buffer.name,
        values(buffer.kind.scalar, &expected.values)
    )
}

/// A list, cut down to one value if they are all the same.
fn values(scalar: Scalar, bytes: &[u8]) -> String {
    let first =
        bytes.chunks(scalar.size()).next().filter(|_| bytes.chunks(scalar.size()).all_equal());
    list(scalar, first.unwrap_or(bytes))
}

fn list(scalar: Scalar, bytes: &[u8]) -> String {
    let number = |bits: u64| match (scalar, scalar.float_of(bits)) {
        (Scalar::Half | Scalar::Bfloat16, _) => format!("{bits:#x}"),
        (_, value) if value.is_nan() => "NAN".into(),
        (_, value) if value.is_infinite() => {
            format!("{}INFINITY", if value < 0.0 { "-" } else { "" })
        }
        (Scalar::Float, value) => format!("{:?}f", value as f32),
        (Scalar::Double, value) => format!("{value:?}"),
        _ => match scalar.int_of(bits) {
            value if value > i64::MAX.into() => format!("{value}u"),
            value if value == i64::MIN.into() => "INT64_MIN".into(),
            value => value.to_string(),
        },
    };
    let rows = bytes
        .chunks(scalar.size() * 8)
        .map(|row| row.chunks(scalar.size()).map(|value| number(scalar.load(value))).join(", "));
    format!("{{{}}}", rows.format(",\n      "))
}

/// A C++ string with exactly this text: raw where that reads better and is safe to show.
fn literal(text: &str) -> String {
    const END: &str = ")kernel\"";
    let is_tame = |line: &str| text::printable(line) == line;
    if text.contains('\n') && !text.contains(END) && text.split('\t').all(is_tame) {
        return format!("R\"kernel(\n{text}{END}");
    }
    let escape = |byte: u8| match byte {
        b'\n' => "\\n\"\n    \"".into(),
        b'"' | b'\\' | b'?' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

/// A backslash at the end, also as a trigraph, would carry the comment on to the next line.
fn comment(text: &str) -> String {
    format!("// {}", text::one_line(text).replace("??/", "?? /"))
        .trim_end_matches(['\\', ' '])
        .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_break_out_of_a_literal_or_a_comment() {
        assert_eq!(
            literal("a\n)kernel\"; evil();\x1b"),
            "\"a\\n\"\n    \")kernel\\\"; evil();\\033\""
        );
        assert_eq!(comment("a\nevil(); \\ "), "// a evil();");
    }
}
