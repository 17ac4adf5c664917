//! From a step as it is written to one that is known to make sense.

use itertools::Itertools;

use super::recipe::ExpectationKeys;
use super::{Result, ScenarioLoader, identifier};
use crate::document::{Diagnostic, Span};
use crate::scenario::expr::Expr;
use crate::scenario::format::{self, At, File};
use crate::scenario::recipe::{
    Action, Expected, ExpectedError, Extent, Geometry, LaunchStep, Query, Recipe, Step,
    StreamRecipe, Template, Values, Variable,
};
use crate::{Value, text};

/// Each key that says what a step does, with the other keys that it takes.
const VERBS: &[(&str, &[&str])] = &[
    ("launch", &["args", "grid", "block", "shared", "cooperative"]),
    ("copy", &["to", "len", "rows", "pitch", "from_pitch", "to_pitch"]),
    ("fill", &["byte", "len", "rows", "pitch"]),
    ("write", &["value", "len"]),
    ("record", &[]),
    ("wait", &[]),
    ("sync", &[]),
    ("check", &["expect", "holds", "tolerance", "only", "unordered"]),
    ("query", &["of", "expect", "holds"]),
    ("allocate", &[]),
    ("free", &[]),
    ("advise", &[]),
    ("prefetch", &["to"]),
    ("map", &["len", "backing"]),
    ("access", &["len", "mode"]),
    ("unmap", &["len"]),
    ("enable_peer", &[]),
    ("steps", &["graph"]),
    ("replay", &[]),
];
const COMMON_KEYS: [&str; 5] = ["name", "stream", "for", "when", "expect_error"];
const QUERIES: [&str; 6] = ["done", "elapsed", "priority", "address", "grain", "read-mostly"];

impl ScenarioLoader<'_> {
    /// The step that `[launch]` and `[[arg]]` are shorthand for. Its sizes are evaluated with the arguments.
    pub(super) fn only_launch(&self, file: &File, kernel: &Template) -> Result<Step> {
        let span = &kernel.span;
        let dim = |name: &str| {
            ["x", "y", "z"].map(|axis| Expr::variable(&format!("{name}.{axis}"), span)).into()
        };
        let launch = LaunchStep {
            kernel: kernel.clone(),
            args: file.arg.iter().map(|arg| Expr::variable(&arg.name, &arg.name.span())).collect(),
            geometry: Geometry {
                grid: dim("grid"),
                block: dim("block"),
                shared: Some(Expr::variable("launch.shared", span)),
            },
            cooperative: None,
            opt_in: true,
        };
        Ok(Step {
            line: self.line(span),
            name: Some("launch".into()),
            expect_error: expected_error(
                file.launch.as_ref().and_then(|launch| launch.expect_error.as_ref()),
            )?,
            ..Step::new(Action::Launch(Box::new(launch)), span)
        })
    }

    pub(super) fn stream(
        &self,
        name: &At<String>,
        stream: &format::Stream,
    ) -> Result<StreamRecipe> {
        Ok(StreamRecipe {
            name: template(name),
            blocking: self.optional(stream.blocking.as_ref())?,
            priority: stream.priority.as_ref().map(template),
            gpu: self.optional(stream.gpu.as_ref())?,
        })
    }

    /// `stream` is the enclosing group's stream, which the steps inherit.
    pub(super) fn steps(
        &self,
        steps: &[At<format::Step>],
        stream: Option<&Template>,
    ) -> Result<Vec<Step>> {
        steps.iter().map(|step| self.step(step, stream)).collect()
    }

    fn step(&self, written: &At<format::Step>, inherited: Option<&Template>) -> Result<Step> {
        let span = verb_span(written)?;
        let graph = written.graph.as_ref().map(template);
        // The null stream cannot be captured, so a graph that names no stream gets one of its own.
        let stream = written.stream.as_ref().map(template).or(inherited.cloned()).or(graph.clone());
        let counters = written.r#for.iter().flat_map(|counters| counters.iter());
        let counters =
            counters.map(|(name, limit)| Ok((identifier(name)?, self.expr(limit, &limit.span())?)));
        let step = Step {
            action: self.action(written, stream.as_ref(), &span)?,
            line: self.line(&span),
            name: written.name.as_deref().cloned(),
            counters: counters.collect::<Result<_>>()?,
            when: self.optional(written.when.as_ref())?,
            expect_error: expected_error(written.expect_error.as_ref())?,
            stream,
            span,
        };
        match (graph, &written.expect_error) {
            (Some(graph), _) => Ok(capture(graph, step)),
            (None, Some(error)) if written.steps.is_some() => Err(Diagnostic::new(
                &error.span(),
                "a group makes no call of its own; put this on one of its steps",
            )),
            (None, _) => Ok(step),
        }
    }

    fn action(
        &self,
        step: &format::Step,
        stream: Option<&Template>,
        span: &Span,
    ) -> Result<Action> {
        let missing = |key: &str| Diagnostic::new(span, format!("this step needs `{key}`"));
        let or_default = |written: &Option<At<String>>, default| {
            written.as_ref().map_or(Template::new(default, span), template)
        };
        let len = self.optional(step.len.as_ref())?;
        Ok(if let Some(kernel) = &step.launch {
            let args = step.args.iter().flat_map(|args| args.iter());
            Action::Launch(Box::new(LaunchStep {
                kernel: template(kernel),
                args: args.map(|arg| self.expr(arg, &arg.span())).try_collect()?,
                geometry: self.geometry(
                    step.grid.as_ref(),
                    step.block.as_ref(),
                    step.shared.as_ref(),
                )?,
                cooperative: self.optional(step.cooperative.as_ref())?,
                opt_in: true,
            }))
        } else if let Some(from) = &step.copy {
            let to = step.to.as_ref().ok_or_else(|| missing("to"))?;
            Action::Copy {
                from: self.pointer(from)?,
                to: self.pointer(to)?,
                extent: self.extent(step, len)?,
            }
        } else if let Some(target) = &step.fill {
            let byte = self.optional(step.byte.as_ref())?;
            Action::Fill { target: self.pointer(target)?, byte, extent: self.extent(step, len)? }
        } else if let Some(target) = &step.write {
            let values = self.values(step.value.as_ref().ok_or_else(|| missing("value"))?)?;
            Action::Write { target: self.pointer(target)?, values, len }
        } else if let Some(buffer) = &step.check {
            self.check(step, buffer)?
        } else if let Some(query) = &step.query {
            self.query(step, query)?
        } else if let Some(event) = &step.record {
            Action::Record(template(event))
        } else if let Some(event) = &step.wait {
            Action::Wait(template(event))
        } else if let Some(work) = &step.sync {
            Action::Sync(template(work))
        } else if let Some(buffer) = &step.allocate {
            Action::Allocate(self.pointer(buffer)?)
        } else if let Some(buffer) = &step.free {
            Action::Free(self.pointer(buffer)?)
        } else if let Some(buffer) = &step.advise {
            Action::Advise(self.pointer(buffer)?)
        } else if let Some(target) = &step.prefetch {
            Action::Prefetch { target: self.pointer(target)?, to: or_default(&step.to, "device") }
        } else if let Some(target) = &step.map {
            Action::Map {
                target: self.pointer(target)?,
                len,
                backing: step.backing.as_ref().map(template),
            }
        } else if let Some(target) = &step.access {
            Action::Access {
                target: self.pointer(target)?,
                len,
                mode: or_default(&step.mode, "read-write"),
            }
        } else if let Some(target) = &step.unmap {
            Action::Unmap { target: self.pointer(target)?, len }
        } else if let Some(gpu) = &step.enable_peer {
            Action::EnablePeer(self.expr(gpu, &gpu.span())?)
        } else if let Some(graph) = &step.replay {
            Action::Replay(template(graph))
        } else {
            Action::Group(self.steps(step.steps.as_ref().ok_or_else(|| missing("steps"))?, stream)?)
        })
    }

    fn pointer(&self, text: &At<String>) -> Result<Expr> {
        self.expr(&Value::Text(String::clone(text)), &text.span())
    }

    fn extent(&self, step: &format::Step, len: Option<Expr>) -> Result<Box<Extent>> {
        let pitch = [&step.pitch, &step.from_pitch, &step.to_pitch].into_iter().flatten().next();
        match (&step.rows, pitch) {
            (None, Some(pitch)) => {
                Err(Diagnostic::new(&pitch.span(), "a pitch has no effect without `rows`"))
            }
            (Some(rows), _) if len.is_none() => {
                Err(Diagnostic::new(&rows.span(), "`len` must say how long each row is"))
            }
            _ => Ok(Box::new(Extent {
                len,
                rows: self.optional(step.rows.as_ref())?,
                from_pitch: self.optional(step.from_pitch.as_ref().or(step.pitch.as_ref()))?,
                to_pitch: self.optional(step.to_pitch.as_ref().or(step.pitch.as_ref()))?,
            })),
        }
    }

    fn check(&self, step: &format::Step, buffer: &At<String>) -> Result<Action> {
        let expectation = self.expectation(&ExpectationKeys {
            expect: step.expect.as_ref(),
            holds: step.holds.as_ref(),
            tolerance: step.tolerance.as_ref(),
            only: step.only.as_ref(),
            unordered: step.unordered.as_ref(),
        })?;
        if expectation.is_empty() {
            return Err(Diagnostic::new(&buffer.span(), "this step needs `expect` or `holds`"));
        }
        if let Some(Expected::Host(span)) = &expectation.values {
            return Err(Diagnostic::new(
                span,
                "only a buffer's final contents can be compared with the host's",
            ));
        }
        Ok(Action::Check { buffer: self.pointer(buffer)?, expectation: Box::new(expectation) })
    }

    fn query(&self, step: &format::Step, name: &At<String>) -> Result<Action> {
        let refuse = |message: String| Diagnostic::new(&name.span(), message);
        let of = step.of.as_ref().ok_or_else(|| refuse("this step needs `of`".into()))?;
        let named = |name: &str| Template::new(name, &of.span());
        let pointer = |text: &str| self.expr(&text.into(), &of.span());
        let query = match (name.as_str(), of.as_slice()) {
            ("done", [work]) => Query::Done(named(work)),
            ("elapsed", [start, end]) => Query::Elapsed(named(start), named(end)),
            ("priority", [stream]) => Query::Priority(named(stream)),
            ("address", [buffer]) => Query::Address(pointer(buffer)?),
            ("grain", [buffer]) => Query::Grain(pointer(buffer)?),
            ("read-mostly", [buffer]) => Query::ReadMostly(pointer(buffer)?),
            ("elapsed", _) => {
                return Err(Diagnostic::new(&of.span(), "expected a list of two events"));
            }
            (known, _) if QUERIES.contains(&known) => {
                return Err(Diagnostic::new(&of.span(), "expected one name"));
            }
            (unknown, _) => return Err(refuse(text::unknown("query", unknown, QUERIES))),
        };
        let expect = match step.expect.as_ref().map(|data| self.values(data)).transpose()? {
            Some(Values::Each(expr)) if step.holds.is_none() => Some(expr),
            None if step.holds.is_some() || step.expect_error.is_some() => None,
            _ => return Err(refuse(
                "a query needs either one value in `expect`, or a condition on `answer` in `holds`"
                    .into(),
            )),
        };
        Ok(Action::Query { query, expect, holds: self.optional(step.holds.as_ref())? })
    }
}

/// Wraps a group in a capture, so that all of the group's rounds go into the one graph.
fn capture(graph: Template, mut group: Step) -> Step {
    let when = group.when.take_if(|_| group.counters.is_empty());
    Step {
        span: group.span.clone(),
        line: group.line,
        name: group.name.take(),
        stream: group.stream.clone(),
        counters: Vec::new(),
        when,
        expect_error: group.expect_error.take(),
        action: Action::Capture { graph, steps: vec![group] },
    }
}

/// Checks that the step does one thing and has only keys for that, and returns the place of that one key.
fn verb_span(step: &At<format::Step>) -> Result<Span> {
    let keys = step.keys();
    let mut verbs = keys
        .iter()
        .filter_map(|(key, span)| Some((VERBS.iter().find(|(verb, _)| verb == key)?, span)));
    let Some(((verb, takes), span)) = verbs.next() else {
        let verbs = VERBS.iter().map(|(verb, _)| verb).join(", ");
        return Err(Diagnostic::new(
            &step.span(),
            format!("a step needs one of these keys: {verbs}"),
        ));
    };
    if let Some(((other, _), span)) = verbs.next() {
        return Err(Diagnostic::new(
            span,
            format!("a step does one thing, but this has both `{verb}` and `{other}`"),
        ));
    }
    match keys
        .iter()
        .find(|(key, _)| key != verb && !takes.contains(key) && !COMMON_KEYS.contains(key))
    {
        Some((key, span)) => {
            Err(Diagnostic::new(span, format!("a `{verb}` step takes no `{key}`")))
        }
        None => Ok(span.clone()),
    }
}

fn template(text: &At<String>) -> Template {
    Template::new(text.trim(), &text.span())
}

fn expected_error(name: Option<&At<String>>) -> Result<Option<ExpectedError>> {
    let parse = |name: &At<String>| match name.as_str() {
        "any" => Ok(ExpectedError::Any),
        code => code
            .parse()
            .map(ExpectedError::Exactly)
            .map_err(|why| Diagnostic::new(&name.span(), why)),
    };
    name.map(parse).transpose()
}

/// The `__device__` and `__constant__` variables that the steps use. These are the names in copies
/// and fills that are not buffers.
pub(super) fn variables(recipe: &Recipe) -> Vec<Variable> {
    let is_buffer = |name: &str| recipe.buffers().any(|(arg, _)| arg.name == name);
    let mut variables = Vec::new();
    for step in recipe.all_steps() {
        if matches!(step.action, Action::Copy { .. } | Action::Fill { .. }) {
            let bases = step.pointers().into_iter().flat_map(Expr::pointer_bases);
            let (buffers, others): (Vec<_>, Vec<_>) = bases.partition(|base| is_buffer(&base.text));
            variables.extend(others.into_iter().map(|base| Variable {
                name: base.text.clone(),
                span: base.span.clone(),
                like: buffers.first().map(|buffer| buffer.text.clone()),
            }));
        }
    }
    // A copy says more about a variable's type than a fill does.
    variables.sort_by_key(|variable| variable.like.is_none());
    variables.into_iter().unique_by(|variable| variable.name.clone()).collect()
}
