//! Takes the host's code out of a program, and leaves every other line where it was.

use std::fmt::Write as _;
use std::ops::Range;

use foldhash::HashSet;
use itertools::Itertools;

use super::brackets::nesting;
use super::declarations::Outline;
use super::lambdas::Lambda;
use super::lexer::Spliced;
use super::libraries::{self, Mentions};
use super::preprocessor::{Branches, Files, Preprocessed, preprocess};
use super::search::Search;
use crate::compile::log::first_error;
use crate::compile::source::{SUPPLIED, header_name};
use crate::compile::{Header, Source, Unit};

/// A unit's kernels and all that they use. A source without host code stays whole.
pub struct DeviceCode {
    pub main: String,
    pub headers: Vec<Header>,
    /// The text that decides which parts of the prelude are needed.
    pub mentioned: String,
    pub left_out: LeftOut,
}

/// A place in the source's text, and what is to stand on its last line instead.
type Edit = (Range<usize>, String);

impl DeviceCode {
    pub fn of(source: &Source, unit: &Unit) -> Self {
        let files = Files::new(source, &unit.options);
        let mut program = preprocess(&files, Branches::All);
        // Conditions that depend on each other can pair their brackets in a way that makes sense
        // only for one choice of branches.
        if program.tokens.iter().map(|token| nesting(token)).sum::<isize>() != 0 {
            program = preprocess(&files, Branches::AllWithLikelyBrackets);
        }
        let tokens = program.tokens.iter().map(AsRef::as_ref).collect_vec();
        let outline = Outline::new(&tokens);
        let mut search = Search::new(source, &program, &tokens, &outline);
        let names = Spliced::new(&unit.kernels.join(" "));
        let names = names.tokens().map(|token| token.text).collect_vec();
        let is_global = |name: &&str| outline.declarations.iter().any(|it| it.names.contains(name));
        let locals = names.iter().copied().unique().filter(|name| !is_global(name));
        let lambdas = locals.filter_map(|name| Lambda::named(&tokens, name)).collect_vec();
        let in_lambdas = lambdas.iter().flat_map(|lambda| &tokens[lambda.tokens()]);
        let names = names.iter().chain(in_lambdas).copied().collect_vec();
        search.follow(names.iter().copied());

        let is_program = search.has_host_code();
        let kept = if is_program { search.kept_tokens() } else { vec![true; tokens.len()] };
        let mentions = Mentions::new(&tokens, &kept).with(&names);
        let mut edits = blanks(&program, &kept);
        edits.extend(
            directives_to_drop(source, &program, &kept).map(|place| (place, String::new())),
        );
        let mut left_out = LeftOut::default();
        let mut optional = Vec::new();
        for (header, place) in program.includes.iter().unique().filter(|_| !unit.is_probe) {
            if mentions.needs_header(header, &outline.namespaces) {
                continue;
            }
            if libraries::could_be_the_users(header) {
                left_out.headers.push((*header).to_owned());
            }
            let mut directive = String::new();
            if !is_program || !source.prelude && header.starts_with("hip/") {
                // In a file of its own, the condition moves none of the user's lines.
                let name = header_name(source.header_starts.len() + optional.len());
                directive = format!("#include \"{name}\"");
                optional
                    .push(format!("#if __has_include(<{header}>)\n#include <{header}>\n#endif\n"));
            }
            edits.push((place.clone(), directive));
        }
        if is_program {
            left_out.names = search.host_names();
        }

        edits.sort_by_key(|(place, _)| place.start);
        let mut texts = source.places().map(|file| edited(&source.text, file, &edits));
        let mut main = texts.next().unwrap_or_default();
        main.extend(lambdas.iter().map(|lambda| lambda.as_struct(source, &program.origins)));
        if let Some(name) = sole_compiler(&source.text).filter(|_| is_program) {
            main.insert_str(0, &format!("#ifndef {name}\n#define {name} 1\n#endif\n"));
        }
        let header = |(index, text)| Header { name: header_name(index), text };
        let headers = texts.chain(optional).enumerate().map(header).collect_vec();
        let mut mentioned = source.text.clone();
        if is_program {
            let all = [&main].into_iter().chain(headers.iter().map(|header| &header.text)).join("");
            mentioned = with_needed_headers(all, source, &mentions);
        }
        Self { main, headers, mentioned, left_out }
    }
}

/// Makes `code` name just those of the supplied headers that it uses, since each takes time to compile.
fn with_needed_headers(mut code: String, source: &Source, mentions: &Mentions) -> String {
    for header in SUPPLIED {
        let trace = format!("/* {header} */");
        if !source.text.contains(&trace) {
            continue;
        }
        if mentions.needs_header(header, &[]) {
            code += &trace;
        } else {
            code = code.replace(&trace, "");
        }
    }
    code
}

/// The macro by which a program that knows only one vendor tells a GPU's compiler from the host's.
/// Without it, the other vendor's compiler would not be shown the device code.
fn sole_compiler(text: &str) -> Option<&'static str> {
    match (text.contains("__CUDACC__"), text.contains("__HIPCC__")) {
        (true, false) if !text.contains("__HIP") => Some("__CUDACC__"),
        (false, true) if !text.to_ascii_lowercase().contains("cuda") => Some("__HIPCC__"),
        _ => None,
    }
}

/// What the compiler did not get, and may turn out to need.
#[derive(Default)]
pub struct LeftOut {
    /// Those that were not found, and that the user may have in another folder.
    headers: Vec<String>,
    /// The functions and variables that device code names, but that belong to the host.
    names: Vec<String>,
}

impl LeftOut {
    /// Adds the likely cause to a failed compile's first error, if that is about an unknown name.
    pub fn explain(&self, log: String) -> String {
        const LISTED: usize = 6;
        const UNKNOWN: [&str; 8] = [
            "incomplete",
            "undeclared",
            "undefined",
            "declared",
            "unknown type",
            "not name a type",
            "no template named",
            "no member named",
        ];
        let error = first_error(&log);
        let is_quoted = |name: &&String| {
            error.contains(&format!("'{name}'")) || error.contains(&format!("\"{name}\""))
        };
        let cause = match self.names.iter().find(is_quoted) {
            Some(name) => format!("`{name}` belongs to the host; mark it __device__ or constexpr"),
            None if !self.headers.is_empty() && UNKNOWN.iter().any(|it| error.contains(it)) => {
                let mut headers = self.headers.iter().unique().map(String::as_str).collect_vec();
                if headers.len() > LISTED {
                    headers.splice(LISTED.., ["another"]);
                }
                let headers = headers.join(" or ");
                format!("if it is from {headers}, give that header's folder with `include` or -I")
            }
            None => return log,
        };
        log.replacen(error, &format!("{error} ({cause})"), 1)
    }
}

/// What to put in place of the tokens that do not stay.
fn blanks(program: &Preprocessed<'_>, kept: &[bool]) -> Vec<Edit> {
    // A header that is included twice has two tokens at each place, and keeps what either needs.
    let kept_places: HashSet<_> =
        kept.iter().positions(|kept| *kept).map(|index| &program.origins[index]).collect();
    let mut replaced = Vec::<Edit>::new();
    let mut end = 0;
    for group in program.origins.chunk_by(|a, b| a == b) {
        let (place, indices) = (&group[0], end..end + group.len());
        end = indices.end;
        // One macro can define a kernel and the function that launches it.
        let stay = indices.clone().filter(|index| kept[*index]);
        if kept[indices].iter().all(|kept| *kept) {
            continue;
        }
        let text: String = stay.flat_map(|index| [" ", &program.tokens[index]]).collect();
        match replaced.last_mut() {
            _ if !text.is_empty() => replaced.push((place.clone(), text)),
            _ if kept_places.contains(place) => {}
            Some((last, blank)) if last.end == place.start && blank.is_empty() => {
                last.end = place.end
            }
            _ => replaced.push((place.clone(), text)),
        }
    }
    replaced
}

/// The `#pragma`s inside host code, and the `#error`s of files that have nothing but host code.
fn directives_to_drop<'a>(
    source: &'a Source,
    program: &'a Preprocessed<'_>,
    kept: &'a [bool],
) -> impl Iterator<Item = Range<usize>> {
    let file = |place: &Range<usize>| source.header_starts.partition_point(|it| *it <= place.start);
    let mut has_host_code = vec![false; source.header_starts.len() + 1];
    let mut has_device_code = has_host_code.clone();
    for ((place, token), kept) in program.origins.iter().zip(&program.tokens).zip(kept) {
        has_host_code[file(place)] |= !kept;
        // A namespace stays even if it is empty, and every declaration has one of these.
        has_device_code[file(place)] |= *kept && (token == ";" || token == "(");
    }
    let mut depth = 0;
    let mut counted = 0;
    let is_idle = move |(next, place): &&(usize, Range<usize>)| {
        let gone = (counted..*next).filter(|index| !kept[*index]);
        depth += gone.map(|index| nesting(&program.tokens[index])).sum::<isize>();
        counted = *next;
        let is_pragma = source.text[place.clone()].contains("pragma");
        depth > 0 || !is_pragma && has_host_code[file(place)] && !has_device_code[file(place)]
    };
    program.pragmas_and_errors.iter().filter(is_idle).map(|(_, place)| place.clone())
}

/// The part of `text` that is one `file`. What stays keeps its line and its column.
fn edited(text: &str, file: Range<usize>, edits: &[Edit]) -> String {
    let first = edits.partition_point(|(place, _)| place.start < file.start);
    let mut output = String::new();
    let mut copied = file.start;
    for (place, replacement) in edits[first..].iter().take_while(|(it, _)| it.start < file.end) {
        // The edits of a header that is included twice overlap.
        let place = place.start.max(copied)..place.end;
        if place.is_empty() {
            continue;
        }
        output += &text[copied..place.start];
        let mut lines = text[place.clone()].split('\n');
        let width = lines.next_back().map_or(0, |last| last.chars().count());
        for _ in lines {
            output.truncate(output.trim_end_matches(' ').len());
            output.push('\n');
        }
        let _ = write!(output, "{replacement:width$}", width = width.min(u16::MAX.into()));
        copied = place.end;
    }
    output + &text[copied..file.end]
}
