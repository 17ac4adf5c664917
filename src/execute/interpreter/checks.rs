//! The interpreter's checks: of buffers, of guards, of answers and of the scenario's own conditions.

use itertools::Itertools;

use super::Interpreter;
use super::steps::StepError;
use crate::Value;
use crate::device::command::{Accessor, BufferId, Question};
use crate::device::{DeviceError, ErrorCode};
use crate::execute::compare::Comparison;
use crate::execute::contents::Readback;
use crate::execute::{Check, Observation, Observations, StepStatus, Stop};
use crate::scenario::expr::{Constant, EvalError, Expr, Scope};
use crate::scenario::plan::{ANSWER, Instruction};
use crate::scenario::recipe::{Expectation, Expected, Rule, Step, Values};

impl Interpreter<'_, '_> {
    pub(super) fn contents_at_rest(&mut self, id: BufferId) -> Result<Readback, DeviceError> {
        let bytes = self.plan.scope.buffers[id.0].bytes();
        Readback::at_rest(self.device, id, bytes, self.live[id.0].unwrap_or(0))
    }

    /// Whether a buffer that no work is using still has its initial contents.
    pub(super) fn is_unchanged(&mut self, id: BufferId) -> Result<bool, Stop> {
        let contents = self.contents_at_rest(id)?;
        contents.is_initial(self.device, &self.plan.scope.buffers[id.0])
    }

    /// Adds a failed check if the buffer's guards were written to. Returns whether they are intact.
    pub(super) fn check_guards(
        &mut self,
        id: BufferId,
        contents: &Readback,
    ) -> Result<bool, DeviceError> {
        let stray = contents.stray_write(
            self.device,
            &self.plan.scope.buffers[id.0],
            self.guards.bytes(id.0),
        )?;
        let is_intact = stray.is_none();
        self.has_stray_write |= !is_intact;
        self.observed.checks.extend(stray.map(Observation::from));
        Ok(is_intact)
    }

    /// The checks that follow the last step. Guards come first, since a stray write explains the rest.
    pub(super) fn check_final_state(&mut self) -> Result<(), Stop> {
        let recipe = self.plan.recipe;
        let mut buffers = Vec::new();
        for id in (0..self.plan.buffers.len()).map(BufferId) {
            let Some((planned, guard_bytes)) = self.plan.buffers[id.0].recipe.zip(self.live[id.0])
            else {
                continue;
            };
            let contents = if guard_bytes > 0 || !planned.expectation.is_empty() {
                self.contents_at_rest(id)?
            } else {
                continue;
            };
            if guard_bytes > 0 && !self.check_guards(id, &contents)? {
                self.list_final_checks(id, self.observed.checks.len() - 1);
            }
            buffers.push((id, &planned.expectation, contents));
        }

        let expectations = buffers.iter().flat_map(|(_, expectation, _)| expectation.expressions());
        let readers = expectations.chain(recipe.checks.iter().map(|rule| &rule.when)).collect_vec();
        self.load_results(&readers, None, Accessor::Harness)?;
        for (id, expectation, contents) in &buffers {
            let first = self.observed.checks.len();
            let name = self.plan.scope.buffers[id.0].name.clone();
            let observations = self.compare(Some(&name), *id, expectation, contents, true)?;
            self.observed.checks.extend(observations);
            let planned = &self.plan.buffers[id.0];
            if planned.is_const_argument && !planned.may_change && self.live[id.0] != Some(0) {
                let change = comparison(
                    &self.plan.scope,
                    *id,
                    expectation,
                    contents,
                    self.context,
                    &self.guards,
                )
                .change(self.device)?;
                match (change, self.plan.scope.buffers[id.0].fingerprint) {
                    (Some(change), _) => self.observed.checks.push(change.into()),
                    (None, Some(fingerprint)) => self.device.label(*id, fingerprint),
                    (None, None) => {}
                }
            }
            self.list_final_checks(*id, first);
        }
        for rule in &recipe.checks {
            let first = self.observed.checks.len();
            check_conditions(std::slice::from_ref(rule), &self.plan.scope, &mut self.observed)?;
            self.list_checks_at(rule.line, first);
        }
        if self.observed.checks.is_empty()
            && recipe.expect_output.is_empty()
            && recipe.compares_with_host()
        {
            self.observed.undecided.push(
                "the kernel ran, but the scenario only compares it with the host, which this is"
                    .into(),
            );
        }
        self.forget_results();
        Ok(())
    }

    /// Gives the trace a row for a buffer's checks, which are the observations from `first` on.
    fn list_final_checks(&mut self, id: BufferId, first: usize) {
        self.list_checks_at(self.plan.buffers[id.0].recipe.map_or(0, |recipe| recipe.line), first);
    }

    fn list_checks_at(&mut self, line: u32, first: usize) {
        let checks = self.observed.checks[first..].iter().map(|observation| &observation.check);
        let Some(worst) = checks.min_by_key(|check| check.passed) else { return };
        let row = self.trace.add_final_check(line, &worst.name);
        if !worst.passed {
            self.trace.rows[row].stop(StepStatus::Failed, worst.complaint());
        }
    }

    /// Performs a `check` step, which reads the buffer without waiting for the device.
    pub(super) fn check_now(
        &mut self,
        step: &Step,
        id: BufferId,
        expectation: &Expectation,
        by: Accessor,
    ) -> Result<Vec<Observation>, StepError> {
        let contents =
            Readback::snapshot(self.device, id, self.plan.scope.buffers[id.0].bytes(), by)?;
        self.load_results(&expectation.expressions(), Some((id, &contents)), by)?;
        let compared = self.context.reporter.while_evaluating(|| {
            self.compare(step.name.as_deref(), id, expectation, &contents, false)
        });
        self.forget_results();
        let mut observations = compared?;
        for Observation { check, .. } in &mut observations {
            check.name = step
                .name
                .clone()
                .unwrap_or_else(|| format!("{} at line {}", check.name, step.line));
        }
        Ok(observations)
    }

    /// Reads back the buffers that these expressions or the quirks use as `result.NAME`. `known` is
    /// a buffer that has just been read, and is not read again.
    fn load_results(
        &mut self,
        readers: &[&Expr],
        known: Option<(BufferId, &Readback)>,
        by: Accessor,
    ) -> Result<(), DeviceError> {
        let of_quirks = self
            .context
            .quirks
            .iter()
            .flat_map(|quirk| &quirk.expect)
            .flat_map(|(_, it)| it.expressions());
        let readers = readers.iter().copied().chain(of_quirks);
        let slots = readers
            .flat_map(Expr::results)
            .filter_map(|name| self.plan.scope.slot(name))
            .unique()
            .collect_vec();
        for id in slots.into_iter().filter(|slot| self.live[*slot].is_some()).map(BufferId) {
            let result = match known.filter(|(known, _)| *known == id) {
                Some((_, contents)) => contents.whole(self.device)?.into_owned(),
                None => {
                    Readback::snapshot(self.device, id, self.plan.scope.buffers[id.0].bytes(), by)?
                        .into_bytes()
                }
            };
            self.plan.scope.buffers[id.0].result = Some(result.into());
        }
        Ok(())
    }

    fn forget_results(&mut self) {
        for buffer in &mut self.plan.scope.buffers {
            buffer.result = None;
        }
    }

    /// Compares a buffer with its expectation, and with that of each quirk which names it as
    /// `name`.
    fn compare(
        &mut self,
        name: Option<&str>,
        id: BufferId,
        expectation: &Expectation,
        contents: &Readback,
        is_final: bool,
    ) -> Result<Vec<Observation>, Stop> {
        let comparison =
            comparison(&self.plan.scope, id, expectation, contents, self.context, &self.guards);
        let depends_on_results =
            || expectation.expressions().iter().any(|expr| expr.results().next().is_some());
        let cache = self
            .comparison_caches
            .as_mut()
            .filter(|_| is_final && !depends_on_results())
            .map(|comparison_caches| comparison_caches.entry(id).or_default());
        let of_values = expectation
            .values
            .as_ref()
            .map(|expected| comparison.values(expected, self.device, cache));
        let of_condition =
            expectation.holds.as_ref().map(|condition| comparison.holds(condition, self.device));
        let mut checks = Vec::new();
        for made in of_values.into_iter().chain(of_condition) {
            match made {
                Err(Stop::Unsupported(why)) => self.observed.undecided.push(why),
                made => checks.extend(made?),
            }
        }

        let mut under_quirks = Vec::new();
        for (index, quirk) in self.context.quirks.iter().enumerate().filter(|_| !checks.is_empty())
        {
            if let Some(expected) = name.and_then(|name| quirk.expects(name)) {
                under_quirks.push((
                    index,
                    comparison
                        .values(expected, self.device, None)?
                        .is_none_or(|check| check.passed),
                ));
            }
        }
        if checks.iter().any(|check| !check.passed) {
            self.wrong_memory.push(self.plan.buffers[id.0].memory);
        }
        Ok(checks
            .into_iter()
            .map(|check| Observation { check, under_quirks: under_quirks.clone() })
            .collect())
    }

    pub(super) fn check_answer(
        &mut self,
        step: &Step,
        question: &Question,
        answer: &Value,
        expect: Option<&Expr>,
        holds: Option<&Expr>,
    ) -> Result<Vec<Observation>, EvalError> {
        let answer = match (question, answer) {
            (Question::FineGrained(_), Value::Bool(is_fine)) => {
                &Value::from(if *is_fine { "fine" } else { "coarse" })
            }
            _ => answer,
        };
        let check = if let Some(expect) = expect {
            let expected = self.plan.scope.evaluate(expect)?;
            let shown = match (answer, &expected) {
                (Value::Bool(_), Constant::Int(flag)) => (*flag != 0).to_string(),
                _ => expected.to_string(),
            };
            Check::new("", expected.equals(&answer.into()), shown, answer)
        } else if let Some(holds) = holds {
            let passed = self.with_bindings(&[(ANSWER.into(), answer.into())], |this| {
                this.plan.scope.holds(holds)
            })?;
            Check::new("", passed, holds, answer)
        } else {
            return Ok(Vec::new());
        };
        let under_quirks = self.under_quirks(step, |expected| expected.equals(&answer.into()))?;
        Ok(vec![Observation { check, under_quirks }])
    }

    /// Compares what a call returned, as given in `check`, with the error that each quirk expects.
    pub(super) fn answer_of_call(
        &self,
        instruction: &Instruction<'_>,
        check: Check,
    ) -> Result<Observation, EvalError> {
        let matches = |expected: &Constant| {
            let expected = expected.to_string();
            expected.parse::<ErrorCode>().map_or(expected, |code| code.to_string())
                == check.observed
        };
        Ok(Observation { under_quirks: self.under_quirks(instruction.step, matches)?, check })
    }

    /// For each quirk that names this step: its index, and whether its expected value `matches`.
    fn under_quirks(
        &self,
        step: &Step,
        matches: impl Fn(&Constant) -> bool,
    ) -> Result<Vec<(usize, bool)>, EvalError> {
        let quirks = self.context.quirks.iter().enumerate();
        let speaking =
            quirks.filter_map(|(index, quirk)| Some((index, quirk.expects(step.name.as_ref()?)?)));
        speaking
            .map(|(index, expected)| {
                Ok((
                    index,
                    single_value(&self.plan.scope, expected)?.is_some_and(|it| matches(&it)),
                ))
            })
            .collect()
    }
}

fn comparison<'c>(
    scope: &'c Scope<'c>,
    id: BufferId,
    expectation: &'c Expectation,
    observed: &'c Readback,
    context: &'c super::CaseContext<'c>,
    guards: &'c super::Guards,
) -> Comparison<'c> {
    let reference = context.reference.get(&id).map(Vec::as_slice);
    Comparison { scope, buffer: &scope.buffers[id.0], expectation, observed, reference, guards }
}

/// What a quirk expects, if that is one value rather than a buffer's elements.
pub fn single_value(scope: &Scope<'_>, expected: &Expected) -> Result<Option<Constant>, EvalError> {
    match expected {
        Expected::Values(Values::Each(expr)) => scope.evaluate(expr).map(Some),
        _ => Ok(None),
    }
}

/// Makes the scenario's `[[check]]`s. One that cannot be decided does not keep the others from failing.
pub fn check_conditions(
    rules: &[Rule],
    scope: &Scope<'_>,
    observed: &mut Observations,
) -> Result<(), Stop> {
    for rule in rules {
        match scope.holds(&rule.when) {
            Err(EvalError::Absent(why)) => {
                observed.undecided.push(format!("cannot tell whether {}: {why}", rule.says))
            }
            holds => observed.checks.push(Check::equal(&rule.says, true, holds?).into()),
        }
    }
    Ok(())
}
