//! Follows a source's includes and expands its macros, and remembers where each token came from.

use std::collections::{HashMap, HashSet};
use std::fmt::Write as _;
use std::ops::Range;

use super::arithmetic;
use super::brackets::nesting;
use super::lexer::{Spliced, Token, Tokens};
use super::macros::{Macro, Macros, Text};
use crate::compile::Source;
use crate::compile::options::definition;
use crate::compile::source::header_index;

/// The words that make a declaration device code.
pub const DEVICE_WORDS: [&str; 5] =
    ["__global__", "__device__", "__constant__", "__shared__", "__managed__"];

const PREDEFINED: &str = "\
#define __cplusplus 201703L
#define __linux__ 1
#define __GNUC__ 4
#define __CUDACC__ 1
#define __HIPCC__ 1
#define __HIP__ 1
#define __HIP_PLATFORM_AMD__ 1
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
";

/// Headers without guards can include each other exponentially often.
const MAX_REPEATS: usize = 1000;
const MAX_INCLUDE_DEPTH: usize = 200;

/// A source's files, ready to be split into tokens.
pub struct Files {
    /// Each with its start in the source's text. The main file is first.
    texts: Vec<(usize, Spliced)>,
    definitions: Spliced,
}

impl Files {
    /// Of the compiler's `options`, those that define macros count.
    pub fn new(source: &Source, options: &[String]) -> Self {
        let mut definitions = PREDEFINED.to_owned();
        for (name, value) in options.iter().filter_map(|option| definition(option)) {
            let _ = writeln!(definitions, "#undef {name}\n#define {name} {value}");
        }
        let file = |place: Range<usize>| (place.start, Spliced::new(&source.text[place]));
        Self { texts: source.places().map(file).collect(), definitions: Spliced::new(&definitions) }
    }
}

/// Which branches of an `#if` to read.
#[derive(Clone, Copy, PartialEq)]
pub enum Branches {
    /// Every one that some compiler could take. If several branches of one condition leave a
    /// bracket open, only the first one's counts.
    All,
    /// The same, but only the [`Self::Likely`] branches can leave a bracket open.
    AllWithLikelyBrackets,
    /// Those that hipcc would take if no header but the user's defined a macro.
    Likely,
}

#[derive(Default)]
pub struct Preprocessed<'a> {
    pub tokens: Vec<Text<'a>>,
    /// For each token, its place in the source's text, from the end of what came before it. All
    /// the tokens from one macro call have the place of that call.
    pub origins: Vec<Range<usize>>,
    /// The includes that name none of the user's files, and their places.
    pub includes: Vec<(&'a str, Range<usize>)>,
    /// The place of each `#pragma` and `#error`, and the index of the token after it.
    pub pragmas_and_errors: Vec<(usize, Range<usize>)>,
    /// For each macro, the names in all of its definitions.
    pub macro_uses: HashMap<&'a str, Vec<&'a str>>,
}

pub fn preprocess(files: &Files, branches: Branches) -> Preprocessed<'_> {
    let mut preprocessor = Preprocessor {
        files,
        branches,
        macros: Macros::default(),
        open: Vec::new(),
        seen: HashSet::new(),
        once_only: HashSet::new(),
        repeats: 0,
        output: Preprocessed::default(),
    };
    preprocessor.read(0, &files.definitions);
    preprocessor.include(0);
    preprocessor.output
}

struct Preprocessor<'a> {
    files: &'a Files,
    branches: Branches,
    macros: Macros<'a>,
    /// The files that are being read, with the innermost last.
    open: Vec<usize>,
    seen: HashSet<usize>,
    once_only: HashSet<usize>,
    repeats: usize,
    output: Preprocessed<'a>,
}

/// An `#if` whose `#endif` is still to come.
struct Conditional {
    is_active: bool,
    /// Whether every later branch is to be skipped.
    is_settled: bool,
    /// The index of this branch's first token.
    start: usize,
    /// Whether this branch may open a bracket that it does not close, or the reverse.
    may_be_lopsided: bool,
    /// Whether an earlier branch has used up that right.
    has_lopsided: bool,
}

impl<'a> Preprocessor<'a> {
    fn include(&mut self, file: usize) {
        let Some((start, text)) = self.files.texts.get(file) else { return };
        if self.once_only.contains(&file) || self.open.contains(&file) {
            return;
        }
        let is_repeat = !self.seen.insert(file);
        self.repeats += usize::from(is_repeat);
        if is_repeat && self.repeats > MAX_REPEATS || self.open.len() > MAX_INCLUDE_DEPTH {
            return;
        }
        if has_guard(text.tokens()) {
            self.once_only.insert(file);
        }
        self.open.push(file);
        self.read(*start, text);
        self.open.pop();
    }

    fn read(&mut self, start: usize, text: &'a Spliced) {
        let place = |range: Range<usize>| {
            let Range { start: from, end } = text.original(range);
            start + from..start + end
        };
        let mut conditionals = Vec::<Conditional>::new();
        let mut tokens = text.tokens();
        let mut end = 0;
        loop {
            let (code, hash) = until_directive(&mut tokens);
            let is_active = conditionals.last().is_none_or(|inner| inner.is_active);
            let texts: Vec<Text<'a>> = code.iter().map(|token| token.text.into()).collect();
            let mut next = 0;
            while is_active && next < code.len() {
                next += self.macros.expand_first(&texts[next..], &mut self.output.tokens);
                if self.output.tokens.len() > self.output.origins.len() {
                    let last = code[next - 1];
                    let origin = end..last.start + last.text.len();
                    end = origin.end;
                    self.output.origins.resize(self.output.tokens.len(), place(origin));
                }
            }
            let Some(hash) = hash else { return };
            let header = tokens.clone();
            let line: Vec<_> = tokens.by_ref().take_while(|token| token.text != "\n").collect();
            let last = line.last().unwrap_or(&hash);
            end = last.start + last.text.len();
            if !self.branch(&line, &mut conditionals) && is_active {
                self.apply_directive(&line, header, place(hash.start..end));
            }
        }
    }

    /// Returns whether the directive is part of a conditional.
    fn branch(&mut self, line: &[Token<'a>], conditionals: &mut Vec<Conditional>) -> bool {
        let words: Vec<_> = line.iter().map(|token| token.text).collect();
        let start = self.output.tokens.len();
        match words[..] {
            ["if" | "ifdef" | "ifndef", ..] => {
                let is_settled = conditionals.last().is_some_and(|outer| !outer.is_active);
                conditionals.push(Conditional {
                    is_active: false,
                    is_settled,
                    start,
                    may_be_lopsided: false,
                    has_lopsided: false,
                });
            }
            ["elif" | "elifdef" | "elifndef" | "else" | "endif", ..] => {}
            _ => return false,
        }
        let Some(conditional) = conditionals.last_mut() else { return true };
        // Two branches that each open a function's body are closed by a single brace.
        let branch = &mut self.output.tokens[conditional.start..];
        let is_lopsided = branch.iter().map(|token| nesting(token)).sum::<isize>() != 0;
        if is_lopsided && !conditional.may_be_lopsided {
            for token in branch.iter_mut().filter(|token| nesting(token) != 0) {
                *token = "".into();
            }
        }
        conditional.has_lopsided |= is_lopsided && conditional.may_be_lopsided;
        conditional.may_be_lopsided =
            !conditional.has_lopsided && (self.branches == Branches::All || self.is_likely(&words));
        // `None` if it could be either.
        let holds = match words[..] {
            ["if" | "elif", "0" | "1"] | ["else" | "endif", ..] => Some(self.is_likely(&words)),
            _ => (self.branches == Branches::Likely).then(|| self.is_likely(&words)),
        };
        conditional.start = start;
        conditional.is_active = !conditional.is_settled && holds != Some(false);
        conditional.is_settled |= holds == Some(true);
        if words[0] == "endif" {
            conditionals.pop();
        }
        true
    }

    fn is_likely(&self, directive: &[&'a str]) -> bool {
        let is_defined = |name: &str| self.macros.defined.contains_key(name);
        match directive {
            ["else" | "endif", ..] => true,
            ["ifdef" | "elifdef", name, ..] => is_defined(name),
            ["ifndef" | "elifndef", name, ..] => !is_defined(name),
            _ => {
                let mut rest = &directive[1..];
                let mut tokens = Vec::<Text<'a>>::new();
                while let [first, after_first @ ..] = rest {
                    let token;
                    (token, rest) = match rest {
                        ["defined", "(", name, ")", after @ ..] | ["defined", name, after @ ..] => {
                            (if is_defined(name) { "1" } else { "0" }, after)
                        }
                        _ => (*first, after_first),
                    };
                    tokens.push(token.into());
                }
                let tokens = self.macros.expand(&tokens);
                let tokens: Vec<_> = tokens.iter().map(AsRef::as_ref).collect();
                arithmetic::condition(&tokens)
            }
        }
    }

    /// `header` is at the start of `line`.
    fn apply_directive(&mut self, line: &[Token<'a>], mut header: Tokens<'a>, place: Range<usize>) {
        let words: Vec<_> = line.iter().map(|token| token.text).collect();
        match words[..] {
            ["define", name, ref rest @ ..] => {
                let touches_name = |next: &Token<'_>| next.start == line[1].start + name.len();
                let has_parameters = rest.first() == Some(&"(") && touches_name(&line[2]);
                self.define(name, Macro::new(rest, has_parameters));
            }
            ["undef", name] => drop(self.macros.defined.remove(name)),
            ["pragma", "once"] => self.once_only.extend(self.open.last()),
            ["pragma" | "error" | "warning", ..] => {
                self.output.pragmas_and_errors.push((self.output.tokens.len(), place));
            }
            ["include", ..] => {
                header.next();
                let Some(quoted) = header.header_name() else { return };
                let name = &quoted[1..quoted.len() - 1];
                match header_index(name) {
                    Some(index) => self.include(index + 1),
                    None => self.output.includes.push((name, place)),
                }
            }
            _ => {}
        }
    }

    fn define(&mut self, name: &'a str, new: Macro<'a>) {
        // Portable headers define these away for compilers that do not know them.
        if DEVICE_WORDS.contains(&name) {
            return;
        }
        self.output.macro_uses.entry(name).or_default().extend(new.free_names());
        // Of several branches' definitions, the one for a GPU's compiler says the most.
        let rank = |definition: &Macro<'_>| {
            let is_for_device = definition.body.iter().any(|word| DEVICE_WORDS.contains(word));
            (is_for_device, !definition.body.is_empty())
        };
        let old = self.macros.defined.get(name).filter(|_| self.branches != Branches::Likely);
        if old.is_none_or(|old| rank(&new) > rank(old)) {
            self.macros.defined.insert(name, new);
        }
    }
}

/// The tokens before the next directive, and its `#`. `tokens` must be at the start of a line.
fn until_directive<'a>(tokens: &mut Tokens<'a>) -> (Vec<Token<'a>>, Option<Token<'a>>) {
    let mut code = Vec::new();
    let mut starts_line = true;
    for token in tokens {
        match token.text {
            "#" | "%:" if starts_line => return (code, Some(token)),
            "\n" => {}
            _ => code.push(token),
        }
        starts_line = token.text == "\n";
    }
    (code, None)
}

/// Whether a file starts with `#ifndef NAME` and `#define NAME`, after the `#line` that names it.
fn has_guard(tokens: Tokens<'_>) -> bool {
    let words = tokens.map(|token| token.text).filter(|word| *word != "\n");
    let start: Vec<_> = words.skip(4).take(6).collect();
    matches!(start[..], ["#", "ifndef", tested, "#", "define", defined] if tested == defined)
}
