//! Finds a kernel's launches, and the calls that lead to each.

use std::collections::HashMap;
use std::ops::Range;

use itertools::Itertools;

use super::brackets::{skip, split};
use super::declarations::Declaration;
use super::frame::{Call, Code, Frame, arguments, template_arguments};
use super::lexer::is_word;

/// How many callers are followed from a launch, and in how many ways.
const MAX_CALLERS: usize = 4;
const MAX_LAUNCHES: usize = 16;

/// Where the program's functions name each other.
pub struct Calls<'a> {
    /// For each function's name, the indices where it occurs and the functions that those are in.
    places: HashMap<&'a str, Vec<(usize, &'a Declaration<'a>)>>,
}

impl<'a> Calls<'a> {
    pub fn new(tokens: &'a [&'a str], globals: &'a [Declaration<'a>]) -> Self {
        let functions = globals.iter().flat_map(|it| [it].into_iter().chain(&it.members));
        let in_bodies = functions.flat_map(|function| {
            function.body().into_iter().flatten().map(move |index| (index, function))
        });
        let is_call = |index: usize| {
            is_word(tokens[index])
                && matches!(tokens.get(index + 1), Some(&"(" | &"<" | &"<<<" | &"," | &")"))
        };
        let calls = in_bodies.filter(|(index, _)| is_call(*index));
        Self { places: calls.map(|place| (tokens[place.0], place)).into_group_map() }
    }

    fn of(&self, function: &Declaration<'a>) -> impl Iterator<Item = (usize, &'a Declaration<'a>)> {
        let places = function.names.first().and_then(|name| self.places.get(name));
        places.into_iter().flatten().copied()
    }

    pub fn launches(&self, kernel: &Frame<'a>) -> Vec<Launch<'a>> {
        let tokens = kernel.tokens;
        let mut launches = Vec::new();
        for (at, function) in self.of(kernel.function) {
            let (template_arguments, after) = template_arguments(tokens, at);
            let Some((launcher, configuration, arguments)) = launch_at(tokens, at, after) else {
                continue;
            };
            for caller in self.frames(&kernel.entering(function, None), MAX_CALLERS) {
                let configuration = configuration.iter().map(|it| (caller.clone(), it.clone()));
                let configuration = configuration.collect();
                let call = Call {
                    caller,
                    template_arguments: template_arguments.clone(),
                    arguments: arguments.clone(),
                };
                let kernel = kernel.entering(kernel.function, Some(call));
                let is_cooperative = tokens[launcher].contains("LaunchCooperative");
                launches.push(Launch { kernel, at: Some(at), configuration, is_cooperative });
            }
            if launches.len() >= MAX_LAUNCHES {
                break;
            }
        }
        launches
    }

    /// The ways in which a function is called. Only a template's differ in a way that matters.
    fn frames(&self, callee: &Frame<'a>, levels: usize) -> Vec<Frame<'a>> {
        let tokens = callee.tokens;
        let wanted = if callee.function.template.is_some() { MAX_LAUNCHES / 4 } else { 1 };
        let mut frames = Vec::new();
        for (at, function) in self.of(callee.function).filter(|_| levels > 0) {
            let (template_arguments, after) = template_arguments(tokens, at);
            if tokens.get(after) != Some(&"(") || function.tokens == callee.function.tokens {
                continue;
            }
            for caller in self.frames(&callee.entering(function, None), levels - 1) {
                let template_arguments = template_arguments.clone();
                let call = Call { caller, template_arguments, arguments: arguments(tokens, after) };
                frames.push(callee.entering(callee.function, Some(call)));
            }
            if frames.len() >= wanted {
                break;
            }
        }
        if frames.is_empty() { vec![callee.clone()] } else { frames }
    }
}

pub type Ranges = Vec<Range<usize>>;

/// The index of the `<<<` or the function, the grid, block and shared bytes, and the arguments, if
/// the kernel's name from `name` to `after` is part of a launch.
fn launch_at(tokens: &[&str], name: usize, after: usize) -> Option<(usize, Ranges, Ranges)> {
    if tokens.get(after) == Some(&"<<<") {
        let close = (after..tokens.len())
            .find(|it| matches!(tokens[*it..], [">>>", "(", ..] | [";", ..]))?;
        return Some((after, split(tokens, after + 1..close), arguments(tokens, close + 1)));
    }
    let is_launcher = |index: &usize| {
        let function = tokens[*index].strip_prefix("hip").or(tokens[*index].strip_prefix("cuda"));
        function.is_some_and(|it| it.starts_with("Launch") && it.contains("Kernel"))
    };
    let call = (name.saturating_sub(12)..name).rfind(is_launcher)?;
    match &arguments(tokens, call + 1)[..] {
        [kernel, ..] if !kernel.contains(&name) => None,
        [_, grid, block, shared, _, given @ ..] if tokens[call].ends_with("GGL") => {
            Some((call, vec![grid.clone(), block.clone(), shared.clone()], given.to_vec()))
        }
        // The other calls take an array of the arguments' addresses.
        [_, grid, block, array, rest @ ..] => {
            let configuration = [grid, block].into_iter().chain(rest.first()).cloned().collect();
            Some((call, configuration, addressed(tokens, array.end - 1).unwrap_or_default()))
        }
        _ => None,
    }
}

/// The variables in the nearest `void* array[] = {&a, (void*)&b}` before the name at `array`.
fn addressed(tokens: &[&str], array: usize) -> Option<Ranges> {
    let declared = (0..array).rfind(|at| tokens[*at..].starts_with(&[tokens[array], "["]))?;
    let equals = skip(tokens, declared + 1);
    let variable = |element: Range<usize>| {
        let ampersand = element.clone().find(|index| tokens[*index] == "&")?;
        Some(ampersand + 1..ampersand + 2).filter(|name| name.end == element.end)
    };
    tokens[equals..].starts_with(&["=", "{"]).then_some(())?;
    arguments(tokens, equals + 1).into_iter().map(variable).collect()
}

pub struct Launch<'a> {
    pub kernel: Frame<'a>,
    /// The index of the kernel's name. `None` for a kernel that the program does not launch.
    pub at: Option<usize>,
    /// The grid, the block and the shared bytes.
    pub configuration: Vec<Code<'a>>,
    pub is_cooperative: bool,
}
