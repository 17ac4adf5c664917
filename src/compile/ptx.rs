//! NVIDIA's portable assembly, as its guide to the PTX instruction set describes it.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::{Class, Kernel, Metadata, Number, Parameter};

/// A kernel's text.
struct Entry<'a> {
    symbol: &'a str,
    parameters: &'a str,
    /// Between the parameters and the body, such as `.maxntid 128, 1, 1`.
    directives: &'a str,
    /// From the start of the body to the end of the module.
    rest: &'a str,
}

/// The `compute_` target that a module names, if `text` is the start of one.
pub fn target(text: &str) -> Option<String> {
    static HEAD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?ms)^\s*\.version\s.*?\.target\s+sm_([0-9]+[af]?)").expect("it is valid")
    });
    Some(format!("compute_{}", &HEAD.captures(text)?[1]))
}

/// Every kernel in a module, named by its symbol. Registers are not known until a driver compiles it.
pub fn kernels(ptx: &str) -> Vec<Kernel> {
    let describe = |entry: Entry<'_>| Kernel {
        name: entry.symbol.to_owned(),
        symbol: entry.symbol.to_owned(),
        parameters: parameters(entry.parameters),
        metadata: Metadata {
            wave_size: Some(32),
            max_threads: max_threads(entry.directives),
            ..Metadata::default()
        },
        ..Kernel::default()
    };
    entries(ptx).map(describe).collect()
}

/// Gives each kernel its instructions and labels.
pub fn add_listings(ptx: &str, kernels: &mut [Kernel]) {
    let bodies: HashMap<_, _> = entries(ptx).map(|entry| (entry.symbol, entry.rest)).collect();
    for kernel in kernels {
        let body = bodies.get(kernel.symbol.as_str()).copied().unwrap_or_default();
        let code = lines_of(body).filter(|line| is_listed(line));
        kernel.listing =
            code.map(|line| itertools::join(line.split_whitespace(), " ") + "\n").collect();
    }
}

/// The lines of one kernel's body, with its directives.
pub fn body_of<'a>(ptx: &'a str, symbol: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    lines_of(entries(ptx).find(|entry| entry.symbol == symbol).map_or("", |entry| entry.rest))
}

/// The trimmed lines up to the brace that closes a body.
fn lines_of(body: &str) -> impl Iterator<Item = &str> {
    let mut depth = 1;
    body.lines().map(str::trim).take_while(move |line| {
        depth += line.matches('{').count();
        depth = depth.saturating_sub(line.matches('}').count());
        depth > 0
    })
}

/// Whether a line is an instruction or a label, and not a directive or a comment.
pub fn is_listed(line: &str) -> bool {
    !line.is_empty() && !line.starts_with(['.', '/'])
}

fn entries(ptx: &str) -> impl Iterator<Item = Entry<'_>> {
    static HEAD: LazyLock<Regex> = LazyLock::new(|| {
        let head = r"(?m-u)^[ \t]*(?:\.(?:visible|weak)\s+)?\.entry\s+(?u:[^{;]*)\{";
        Regex::new(head).expect("it is valid")
    });
    HEAD.find_iter(ptx).filter_map(|head| {
        let (_, declaration) = head.as_str().trim_end_matches('{').split_once(".entry")?;
        let declaration = declaration.trim_start();
        let symbol = declaration.split(|c: char| c == '(' || c.is_whitespace()).next()?;
        let after = &declaration[symbol.len()..];
        let (parameters, directives) = after.split_once(')').unwrap_or(("", after));
        Some(Entry { symbol, parameters, directives, rest: &ptx[head.end()..] })
    })
}

/// Lays out a list such as `.param .u64 a, .param .align 8 .b8 b[16]`.
fn parameters(list: &str) -> Option<Vec<Parameter>> {
    let mut end = 0_usize;
    let place = |declaration: &str| {
        let (size, align, class) = shape(declaration)?;
        let offset = end.checked_next_multiple_of(align)?;
        end = offset + size;
        Some(Parameter::new(offset, size, class))
    };
    list.split(".param").skip(1).map(place).collect()
}

/// A parameter's size, alignment and class.
fn shape(declaration: &str) -> Option<(usize, usize, Class)> {
    let after = |word: &str| {
        let digits = declaration.split_once(word)?.1.trim_start();
        digits.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u16>().ok().map(usize::from)
    };
    let (kind, size) = declaration.split_whitespace().find_map(|word| {
        let (kind, bits) = word.strip_prefix('.')?.split_at_checked(1)?;
        Some((kind, usize::from(bits.parse::<u8>().ok()?) / 8))
    })?;
    if declaration.contains('[') {
        return Some((size * after("[")?, after(".align").unwrap_or(size), Class::Unknown));
    }
    let class = match kind {
        "f" => Class::Number(Number { float: true, size }),
        // A pointer is a 64-bit integer here.
        "u" | "s" if size < 8 => Class::Number(Number { float: false, size }),
        _ => Class::Unknown,
    };
    Some((size, size, class))
}

fn max_threads(directives: &str) -> Option<u64> {
    let (_, sizes) = directives.split_once(".maxntid")?;
    let mut sizes = sizes.split(['.', '\n']).next()?.split(',');
    sizes.try_fold(1, |threads: u64, size| threads.checked_mul(size.trim().parse().ok()?))
}
