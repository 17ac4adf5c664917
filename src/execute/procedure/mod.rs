//! Scenarios whose steps depend on what earlier ones gave: searches for a limit, and queries.
//!
//! Their axes, skips, checks and quirks are in their files like any other's. Each attempt is a
//! small recipe that is built here, and is planned and interpreted like any other.

mod kernel_attributes;
mod launch_limits;
mod memory_test;
mod search;
mod shared_limit;

use std::str::FromStr;

use super::guards::GuardValues;
use super::interpreter::{CaseContext, Interpreter, Reference, check_conditions, single_value};
use super::runner::Runner;
use super::{Check, Observation, Observations, Stop};
use crate::Value;
use crate::device::{Dim, Launch};
use crate::scenario::expr::{Constant, Expr};
use crate::scenario::recipe::{
    Action, Arg, ArgKind, BufferRecipe, Definition, Expectation, Expected, ExpectedError, Geometry,
    LaunchStep, Procedure, Recipe, Step, Template, Values,
};

/// One launch with one buffer, which the kernel must fill.
struct Attempt<'a> {
    /// What results and quirks call the launch.
    name: &'a str,
    /// The kernel's index in the scenario's `kernel` list.
    kernel: usize,
    launch: Launch,
    opt_in: bool,
    buffer: &'a str,
    kind: &'a str,
    len: u64,
    /// An expression for each element. Without one, the launch must be refused.
    expect: Option<String>,
    /// What the kernel takes after the buffer.
    numbers: &'a [u32],
}

impl Runner<'_> {
    /// Returns the recipes that decide the verdict, which are what a reproducer repeats.
    pub(super) fn run_procedure(&mut self, procedure: Procedure) -> Result<Vec<Recipe>, Stop> {
        let decisive = match procedure {
            Procedure::KernelAttributes => self.kernel_attributes(),
            Procedure::SharedLimit => self.shared_limit(),
            Procedure::LaunchLimits => self.launch_limits(),
            Procedure::MemoryTest => self.memory_test().map(|()| Vec::new()),
        };
        let recipe = &*self.job.recipe;
        let scope = self.scope.clone();
        self.add_hints(&recipe.hints, &scope);
        let decisive = decisive?;
        check_conditions(&recipe.checks, &scope, &mut self.execution.observations)?;
        Ok(decisive)
    }

    /// Runs a recipe. Procedures look for the point where a call is refused, so a refusal is
    /// returned as a failed check and not as an error.
    fn observe(&mut self, recipe: &Recipe) -> Result<Observations, Stop> {
        self.reload()?;
        let (mut plan, reporter) = self.plan(recipe)?;
        let quirks = self.select_quirks(&plan.scope)?;
        let context = CaseContext { quirks: &quirks, reference: &Reference::new(), reporter };
        let mut interpreter = Interpreter::new(self.device, &mut plan, &context, GuardValues::High);
        interpreter.run();
        self.execution.tainted |= interpreter.has_stray_write;
        let mut observed = interpreter.observed;
        match observed.stop.take() {
            None | Some(Stop::CallFailed(_)) => Ok(observed),
            Some(stop) => Err(stop),
        }
    }

    /// Runs a recipe, adds its checks to those of the case, and returns it for the reproducer.
    fn judge_by(&mut self, recipe: Recipe) -> Result<Recipe, Stop> {
        let observed = self.observe(&recipe)?;
        self.execution.observations.checks.extend(observed.checks);
        Ok(recipe)
    }

    /// `None` if the attempt works, or else what happened.
    fn try_out(&mut self, attempt: &Attempt<'_>) -> Result<Option<String>, Stop> {
        let observed = self.observe(&self.recipe_of(attempt)?)?;
        let describe = |check: &Check| {
            if check.name == attempt.name { check.observed.clone() } else { WRONG_DATA.into() }
        };
        Ok(observed.first_failure().map(describe))
    }

    /// Adds a check that sums up many attempts.
    fn conclude(&mut self, check: Check) -> Result<(), Stop> {
        let scope = self.scope.clone();
        let mut under_quirks = Vec::new();
        for (index, quirk) in self.select_quirks(&scope)?.into_iter().enumerate() {
            if let Some(expected) = quirk.expects(&check.name) {
                under_quirks.push((
                    index,
                    single_value(&scope, expected)?
                        .is_some_and(|it| it.to_string() == check.observed),
                ));
            }
        }
        self.execution.observations.checks.push(Observation { check, under_quirks });
        Ok(())
    }

    fn recipe_of(&self, attempt: &Attempt<'_>) -> Result<Recipe, Stop> {
        let span = &self.job.recipe.kernel_span;
        let number = |number: u64| Expr::constant(Constant::Int(number.into()), span.clone());
        let dim = |dim: Dim| dim.0.map(|size| number(size.into())).into();
        let expected = attempt.expect.as_ref().map(|text| self.expression(text)).transpose()?;
        let buffer = BufferRecipe {
            allow: Vec::new(),
            kind: Template::new(attempt.kind, span),
            memory: Template::new("device", span),
            gpu: None,
            len: Some(number(attempt.len)),
            init: None,
            line: 0,
            expectation: Expectation {
                values: expected.map(|it| Expected::Values(Values::Each(it))),
                ..Expectation::default()
            },
        };
        let Launch { grid, block, shared } = attempt.launch;
        let numbers = attempt.numbers.iter().map(|value| number((*value).into()));
        let launch = LaunchStep {
            kernel: self.kernel_name(attempt.kernel)?,
            args: [Expr::variable(attempt.buffer, span)].into_iter().chain(numbers).collect(),
            geometry: Geometry {
                grid: dim(grid),
                block: dim(block),
                shared: Some(number(shared.into())),
            },
            cooperative: None,
            opt_in: attempt.opt_in,
        };
        let expect_error = attempt.expect.is_none().then_some(ExpectedError::Any);
        Ok(Recipe {
            args: vec![Arg {
                name: attempt.buffer.into(),
                span: span.clone(),
                kind: ArgKind::Buffer(Box::new(buffer)),
            }],
            order: vec![Definition::Arg(0)],
            ..self.one_step(attempt.name, Action::Launch(Box::new(launch)), expect_error)
        })
    }

    fn one_step(&self, name: &str, action: Action, expect_error: Option<ExpectedError>) -> Recipe {
        let step = Step {
            name: Some(name.into()),
            expect_error,
            ..Step::new(action, &self.job.recipe.kernel_span)
        };
        Recipe { steps: vec![step], ..Recipe::default() }
    }

    fn expression(&self, text: &str) -> Result<Expr, Stop> {
        Ok(Expr::parse(text, self.job.recipe.kernel_span.start)?)
    }

    fn kernel_name(&self, index: usize) -> Result<Template, Stop> {
        let name = self.job.kernels.get(index);
        let name = name.ok_or_else(|| {
            Stop::Error("the scenario names too few kernels for its procedure".into())
        })?;
        Ok(Template::new(name, &self.job.recipe.kernel_span))
    }

    fn axis<T: FromStr>(&self, name: &str) -> Result<T, Stop> {
        let value = self
            .job
            .variant
            .get(name)
            .ok_or_else(|| Stop::Error(format!("this procedure needs an axis `{name}`")))?;
        value
            .to_string()
            .parse()
            .map_err(|_| Stop::Error(format!("this procedure does not know {name} = {value}")))
    }

    fn property(&self, name: &str) -> Result<u64, Stop> {
        self.info
            .number(name)
            .ok_or_else(|| Stop::Unsupported(format!("this device does not report {name}")))
    }

    fn measure(&mut self, name: &str, value: impl Into<Value>) {
        self.execution.details.measured.insert(name.to_owned(), value.into());
    }
}

/// What came of a launch that was accepted but did not do its work.
const WRONG_DATA: &str = "success, but wrong data";
