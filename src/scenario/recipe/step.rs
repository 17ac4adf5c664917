//! The steps of a scenario, with their sizes and arguments still as expressions.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::values::{Expectation, Values};
use crate::device::command::QueryApi;
use crate::device::{Attribute, ErrorCode};
use crate::document::Span;
use crate::scenario::expr::Expr;
use crate::scenario::template::Template;

#[derive(Debug, Serialize, Deserialize)]
pub struct Step {
    pub action: Action,
    /// The place of the key that says what the step does.
    pub span: Span,
    /// Counted from 1. It is 0 for a step that no file holds.
    pub line: u32,
    pub name: Option<String>,
    /// A group's stream has already been handed down to its members.
    pub stream: Option<Template>,
    /// The loop counters, each with its limit, from the outermost loop inwards.
    pub counters: Vec<(String, Expr)>,
    /// A condition, which is evaluated again for each round.
    pub when: Option<Expr>,
    pub expect_error: Option<ExpectedError>,
}

/// An expression that stands for a buffer here may also point into one, as `keys + 4` does.
#[derive(Debug, Serialize, Deserialize)]
pub enum Action {
    Launch(Box<LaunchStep>),
    Copy { from: Expr, to: Expr, extent: Box<Extent> },
    Fill { target: Expr, byte: Option<Expr>, extent: Box<Extent> },
    Write { target: Expr, values: Values, len: Option<Expr> },
    Record(Template),
    Wait(Template),
    Sync(Template),
    Check { buffer: Expr, expectation: Box<Expectation> },
    Query { query: Query, expect: Option<Expr>, holds: Option<Expr> },
    Allocate(Expr),
    Free(Expr),
    Advise(Expr),
    Prefetch { target: Expr, to: Template },
    Map { target: Expr, len: Option<Expr>, backing: Option<Template> },
    Access { target: Expr, len: Option<Expr>, mode: Template },
    Unmap { target: Expr, len: Option<Expr> },
    EnablePeer(Expr),
    Group(Vec<Step>),
    Capture { graph: Template, steps: Vec<Step> },
    Replay(Template),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LaunchStep {
    pub kernel: Template,
    pub args: Vec<Expr>,
    pub geometry: Geometry,
    pub cooperative: Option<Expr>,
    /// Whether to raise the kernel's limit on dynamic shared memory first. Only the search for that
    /// limit leaves this out.
    pub opt_in: bool,
}

/// The sizes of a launch. A dimension that is left out is 1.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Geometry {
    pub grid: Vec<Expr>,
    pub block: Vec<Expr>,
    pub shared: Option<Expr>,
}

/// How much a copy or a fill covers, in elements.
#[derive(Debug, Serialize, Deserialize)]
pub struct Extent {
    pub len: Option<Expr>,
    pub rows: Option<Expr>,
    pub from_pitch: Option<Expr>,
    pub to_pitch: Option<Expr>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Query {
    Done(Template),
    Elapsed(Template, Template),
    Priority(Template),
    Address(Expr),
    Grain(Expr),
    ReadMostly(Expr),
    /// Only a procedure asks this. Without a kernel, a null one is passed.
    KernelAttribute {
        api: QueryApi,
        kernel: Option<Template>,
        attribute: Attribute,
        null_result: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ExpectedError {
    Any,
    Exactly(ErrorCode),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StreamRecipe {
    pub name: Template,
    pub blocking: Option<Expr>,
    pub priority: Option<Template>,
    pub gpu: Option<Expr>,
}

impl Step {
    /// A step that runs once, without a stream.
    pub fn new(action: Action, span: &Span) -> Self {
        Self {
            action,
            span: span.clone(),
            line: 0,
            name: None,
            stream: None,
            counters: Vec::new(),
            when: None,
            expect_error: None,
        }
    }

    pub fn members(&self) -> &[Self] {
        match &self.action {
            Action::Group(steps) | Action::Capture { steps, .. } => steps,
            _ => &[],
        }
    }

    pub fn with_members(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.members().iter().flat_map(Self::with_members)).collect()
    }

    /// The expressions that must, or for a launch may, point into a buffer.
    pub fn pointers(&self) -> Vec<&Expr> {
        match &self.action {
            Action::Launch(launch) => launch.args.iter().collect(),
            Action::Copy { from, to, .. } => vec![from, to],
            Action::Fill { target, .. }
            | Action::Write { target, .. }
            | Action::Check { buffer: target, .. }
            | Action::Query {
                query: Query::Address(target) | Query::Grain(target) | Query::ReadMostly(target),
                ..
            }
            | Action::Allocate(target)
            | Action::Free(target)
            | Action::Advise(target)
            | Action::Prefetch { target, .. }
            | Action::Map { target, .. }
            | Action::Access { target, .. }
            | Action::Unmap { target, .. } => vec![target],
            _ => Vec::new(),
        }
    }

    /// The expressions that give one number each time that the step is reached.
    pub fn numbers(&self) -> Vec<&Expr> {
        let own = match &self.action {
            Action::Launch(launch) => {
                let Geometry { grid, block, shared } = &launch.geometry;
                grid.iter().chain(block).chain(shared).chain(&launch.cooperative).collect()
            }
            Action::Copy { extent, .. } => extent.expressions().collect(),
            Action::Fill { byte, extent, .. } => extent.expressions().chain(byte).collect(),
            Action::Write { len, .. }
            | Action::Map { len, .. }
            | Action::Access { len, .. }
            | Action::Unmap { len, .. } => len.iter().collect(),
            Action::EnablePeer(gpu) => vec![gpu],
            _ => Vec::new(),
        };
        self.when.iter().chain(own).collect()
    }

    /// The expressions that are evaluated while the case runs, rather than while it is planned.
    pub fn deferred(&self) -> Vec<&Expr> {
        match &self.action {
            Action::Write { values, .. } => values.expressions().iter().collect(),
            Action::Check { expectation, .. } => expectation.expressions(),
            Action::Query { expect, holds, .. } => expect.iter().chain(holds).collect(),
            _ => Vec::new(),
        }
    }

    /// All of its own expressions, without those of a group's members.
    pub fn expressions(&self) -> Vec<&Expr> {
        let limits = self.counters.iter().map(|(_, limit)| limit);
        limits.chain(self.pointers()).chain(self.numbers()).chain(self.deferred()).collect()
    }

    pub(super) fn templates(&self) -> Vec<&Template> {
        let own = match &self.action {
            Action::Launch(launch) => vec![&launch.kernel],
            Action::Query { query: Query::Elapsed(start, end), .. } => vec![start, end],
            Action::Map { backing, .. } => backing.iter().collect(),
            Action::Record(name)
            | Action::Wait(name)
            | Action::Sync(name)
            | Action::Query { query: Query::Done(name) | Query::Priority(name), .. }
            | Action::Prefetch { to: name, .. }
            | Action::Access { mode: name, .. }
            | Action::Capture { graph: name, .. }
            | Action::Replay(name) => vec![name],
            _ => Vec::new(),
        };
        self.stream.iter().chain(own).collect()
    }
}

impl Extent {
    fn expressions(&self) -> impl Iterator<Item = &Expr> {
        [&self.len, &self.rows, &self.from_pitch, &self.to_pitch].into_iter().flatten()
    }
}

impl StreamRecipe {
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.blocking.iter().chain(&self.gpu)
    }
}

impl ExpectedError {
    pub fn accepts(self, code: ErrorCode) -> bool {
        match self {
            Self::Any => true,
            Self::Exactly(expected) => code.is(expected),
        }
    }
}

impl fmt::Display for ExpectedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("an error"),
            Self::Exactly(code) => code.fmt(f),
        }
    }
}
