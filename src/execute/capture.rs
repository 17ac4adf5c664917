//! A case reduced to plain data, from which a reproducer is written.

use serde::{Deserialize, Serialize};

use super::compare::Comparison;
use super::{Execution, Job, Outcome, Programs, Status, Stop};
use crate::device::{Device, ErrorCode, Launch, MemoryKind};
use crate::scenario::recipe::{Expected, Tolerance};
use crate::scenario::{Argument, Type};
use crate::text;

/// A reproducer holds its data, and must stay a file that can be attached to a report.
const MAX_BYTES: usize = 16 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct Capture {
    pub launch: Launch,
    pub expect_error: Option<ErrorCode>,
    pub arguments: Vec<Captured>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Captured {
    Value { name: String, shown: String, bytes: Vec<u8> },
    Buffer(Box<CapturedBuffer>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CapturedBuffer {
    pub name: String,
    pub kind: Type,
    pub memory: MemoryKind,
    pub len: usize,
    #[serde(with = "serde_bytes")]
    pub init: Option<Vec<u8>>,
    pub expect: Option<Expectation>,
    /// What the quirk that applies here, if any, expects instead.
    pub documented: Option<Expectation>,
    pub tolerance: Option<Tolerance>,
    pub unordered: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Expectation {
    /// The runs of components that are checked.
    pub places: Vec<std::ops::Range<usize>>,
    /// Their values, packed.
    #[serde(with = "serde_bytes")]
    pub values: Vec<u8>,
}

/// Evaluates a case without launching it on the device, so that one which crashes can be captured too.
pub fn capture(device: &dyn Device, job: &Job, programs: &Programs) -> Result<Capture, String> {
    let mut execution = Execution {
        device,
        job,
        programs,
        report: &|_| {},
        outcome: Outcome::new(Status::Error, ""),
        tainted: false,
    };
    execution.capture().map_err(|stop| stop.to_string())
}

impl Execution<'_> {
    fn capture(&mut self) -> Result<Capture, Stop> {
        let (recipe, (_, attributes)) = (&*self.job.recipe, self.load()?);
        let instance = self.instantiate(&attributes, |trial| {
            if trial
                .scope
                .buffers
                .iter()
                .map(|buffer| buffer.len * buffer.kind.size())
                .sum::<usize>()
                <= MAX_BYTES
            {
                return Ok(());
            }
            Err(Stop::Error(format!(
                "a reproducer holds at most {} of buffers; make the case smaller with --set",
                text::size(MAX_BYTES as u64)
            )))
        })?;
        let (scope, reference) = (&instance.scope, self.run_reference(&instance)?);
        let quirk = recipe.quirks.iter().find(|quirk| quirk.applies(scope) == Ok(true));

        let mut arguments = Vec::new();
        for (index, (arg, argument)) in recipe.args.iter().zip(&instance.arguments).enumerate() {
            let name = arg.name.clone();
            match (argument, instance.buffers().find(|(place, ..)| *place == index)) {
                (Argument::Buffer { memory, .. }, Some((_, buffer, recipe))) => {
                    let comparison = Comparison {
                        scope,
                        buffer,
                        recipe,
                        reference: reference.as_ref().and_then(|staged| staged.buffer(index)),
                    };
                    let evaluate = |expected: Option<&Expected>| {
                        expected.map_or(Ok(None), |expected| comparison.expectation(expected))
                    };
                    arguments.push(Captured::Buffer(Box::new(CapturedBuffer {
                        expect: evaluate(recipe.expect.as_ref())?,
                        documented: evaluate(quirk.and_then(|quirk| quirk.expects(&name)))?,
                        name,
                        kind: buffer.kind,
                        memory: *memory,
                        len: buffer.len,
                        init: buffer.contents.clone(),
                        tolerance: recipe.tolerance,
                        unordered: recipe.unordered,
                    })));
                }
                (Argument::Value { bytes, .. }, _) => {
                    let values = arg.shape.fields().iter().filter_map(|field| {
                        Some(format!("{} = {}", field.name, scope.lookup(&field.name).ok()?))
                    });
                    arguments.push(Captured::Value {
                        name,
                        shown: itertools::join(values, ", "),
                        bytes: bytes.clone(),
                    });
                }
                _ => {}
            }
        }
        Ok(Capture { launch: instance.launch, expect_error: recipe.expect_error, arguments })
    }
}
