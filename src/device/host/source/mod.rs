//! From an address in a loaded library to the place in the source that it was compiled from.

mod outline;

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use gimli::{EndianArcSlice, NativeEndian};
use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;

use self::outline::Outline;
use crate::compile::{HOST_SOURCE_SECTION, Program};
use crate::sync::lock;

/// What the names of the prelude's files start with.
const PRELUDE: &str = "hipscope/";

/// Nothing is read until it is first asked for, which most launches never do.
pub struct SourceMap {
    program: Arc<Program>,
    /// The address at which the library is loaded.
    pub base: usize,
    text: OnceLock<Text>,
    outline: OnceLock<Outline>,
    debug_info: OnceLock<Option<Mutex<addr2line::Context<EndianArcSlice<NativeEndian>>>>>,
}

/// All that was compiled, with the offset at which each line of each file starts.
struct Text {
    whole: String,
    lines: HashMap<String, FxHashMap<u32, usize>>,
}

/// One call on the way to an instruction. Kernels are inlined whole, so all are known.
struct Frame {
    file: String,
    line: u32,
    /// From 0.
    column: usize,
}

/// A line that the user wrote.
#[derive(Default)]
pub struct Line {
    pub file: String,
    pub number: u32,
    pub text: String,
}

/// The calls that lead to an instruction, outermost first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Path(Vec<Spot>);

/// Offsets into the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Spot {
    statement: usize,
    exact: usize,
}

impl Path {
    /// Which comes first in the program. The source does not say so within one statement.
    pub fn order(&self, other: &Self) -> Ordering {
        let parting = self.0.iter().zip(&other.0).find(|(own, other)| own != other);
        parting.map_or(Ordering::Equal, |(own, other)| own.statement.cmp(&other.statement))
    }
}

impl SourceMap {
    pub fn new(program: Arc<Program>, base: usize) -> Self {
        Self {
            program,
            base,
            text: OnceLock::new(),
            outline: OnceLock::new(),
            debug_info: OnceLock::new(),
        }
    }

    fn section(&self, name: &str) -> &[u8] {
        let find =
            || object::File::parse(&self.program.code[..]).ok()?.section_by_name(name)?.data().ok();
        find().unwrap_or_default()
    }

    fn text(&self) -> &Text {
        self.text.get_or_init(|| {
            Text::new(String::from_utf8_lossy(self.section(HOST_SOURCE_SECTION)).into())
        })
    }

    fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::of(&self.text().whole))
    }

    /// The frames of the call that returns to `caller`, innermost first.
    fn frames(&self, caller: usize) -> Vec<Frame> {
        let load = || {
            let section = |id: gimli::SectionId| {
                Ok::<_, gimli::Error>(EndianArcSlice::new(
                    self.section(id.name()).into(),
                    NativeEndian,
                ))
            };
            Some(Mutex::new(
                addr2line::Context::from_dwarf(gimli::Dwarf::load(section).ok()?).ok()?,
            ))
        };
        let Some(context) = self.debug_info.get_or_init(load) else { return Vec::new() };
        let context = lock(context);
        let address = caller.wrapping_sub(self.base + 1) as u64;
        let Ok(mut frames) = context.find_frames(address).skip_all_loads() else {
            return Vec::new();
        };
        let locations =
            std::iter::from_fn(|| frames.next().ok().flatten()).filter_map(|frame| frame.location);
        let frame = |location: addr2line::Location<'_>| {
            Some(Frame {
                file: plain_name(location.file?).to_owned(),
                line: location.line.filter(|&line| line > 0)?,
                column: location.column.unwrap_or(0).saturating_sub(1) as usize,
            })
        };
        locations.filter_map(frame).collect()
    }

    /// The innermost line of the user's own on the way to the call that returns to `caller`.
    pub fn line(&self, caller: usize) -> Line {
        let text = self.text();
        let frames = self.frames(caller);
        let is_users = |frame: &&Frame| {
            !frame.file.starts_with(PRELUDE) && text.lines.contains_key(&frame.file)
        };
        frames.iter().find(is_users).or(frames.last()).map_or_else(Line::default, |frame| Line {
            file: frame.file.clone(),
            number: frame.line,
            text: text.line(&frame.file, frame.line).trim().to_owned(),
        })
    }

    /// The array that is subscripted at this place, and whether only an element's address is taken.
    pub fn subscript(&self, file: &str, line: u32, column: u32) -> Option<(&str, bool)> {
        outline::subscript(
            self.text().line(plain_name(file), line),
            column.saturating_sub(1) as usize,
        )
    }

    pub fn path(&self, caller: usize) -> Path {
        let spot = |frame: &Frame| {
            Some(self.spot(self.text().offset(&frame.file, frame.line)? + frame.column))
        };
        Path(self.frames(caller).iter().rev().filter_map(spot).collect())
    }

    fn spot(&self, exact: usize) -> Spot {
        Spot { statement: self.outline().statement(exact), exact }
    }

    /// The end of the loop that a thread went round, to get from one place back to the other.
    pub fn loop_end(&self, from: &Path, to: &Path) -> Option<Path> {
        let shared = from.0.iter().zip(&to.0).take_while(|(from, to)| from == to).count();
        (0..=shared).rev().find_map(|depth| {
            let end = self.outline().loop_end(from.0.get(depth)?.exact, to.0.get(depth)?.exact)?;
            Some(Path([&from.0[..depth], &[Spot { statement: end, exact: end }]].concat()))
        })
    }
}

impl Text {
    fn new(whole: String) -> Self {
        let mut lines: HashMap<_, FxHashMap<_, _>> = HashMap::new();
        let (mut file, mut number, mut offset) = ("", 1, 0);
        for line in whole.split_inclusive('\n') {
            let mark =
                line.strip_prefix("#line ").and_then(|mark| mark.split_once(char::is_whitespace));
            if let Some((Ok(first), name)) = mark.map(|(first, name)| (first.parse(), name)) {
                file = name.split('"').nth(1).map_or(file, plain_name);
                number = first;
            } else {
                lines.entry(file.to_owned()).or_default().insert(number, offset);
                number = u32::saturating_add(number, 1);
            }
            offset += line.len();
        }
        Self { whole, lines }
    }

    fn offset(&self, file: &str, line: u32) -> Option<usize> {
        self.lines.get(file)?.get(&line).copied()
    }

    fn line(&self, file: &str, line: u32) -> &str {
        self.offset(file, line)
            .and_then(|start| self.whole[start..].lines().next())
            .unwrap_or_default()
    }
}

fn plain_name(file: &str) -> &str {
    file.trim_start_matches("./")
}
