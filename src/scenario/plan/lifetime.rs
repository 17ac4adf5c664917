//! When each buffer exists, so that a step which uses freed memory is refused before it runs.

use super::unroll::{AllocationState, Lifetime, Unroller};
use super::{PlannedBuffer, Result, refuse};
use crate::device::command::{Access, BufferId, Place, Question, Region};
use crate::document::Span;
use crate::scenario::expr::{Buffer, EvalError, Expr};
use crate::scenario::recipe::Step;
use crate::scenario::{Scalar, Type};

impl Unroller<'_, '_, '_> {
    /// Gives each `__device__` or `__constant__` variable a place among the buffers.
    pub fn add_variables(&mut self) -> Result {
        if self.runtime.is_none() {
            return Ok(());
        }
        for variable in &self.plan.recipe.variables {
            let bytes = match self
                .ask(&Question::VariableSize(variable.name.clone()), &variable.span)
            {
                Err(EvalError::Invalid(why)) => {
                    let name = &variable.name;
                    return refuse(
                        &variable.span,
                        format!(
                            "`{name}` is no buffer, and the kernels have no such variable: {why}"
                        ),
                    );
                }
                bytes => bytes? as usize,
            };
            let like = variable.like.as_ref().and_then(|name| self.plan.scope.slot(name));
            let kind = like.map_or(Type { scalar: Scalar::Uchar, components: 1 }, |slot| {
                self.plan.scope.buffers[slot].kind
            });
            self.plan.add_buffer(
                Buffer::new(&variable.name, kind, bytes / kind.size()),
                PlannedBuffer::variable(&variable.span),
            );
            self.lifetimes.push(Lifetime::default());
        }
        Ok(())
    }

    pub fn allocate(&mut self, step: &Step, buffer: &Expr) -> Result<BufferId> {
        let id = self.whole_buffer(buffer)?;
        match self.lifetimes[id.0].state {
            AllocationState::Live => {
                let name = &self.buffer(id).name;
                return refuse(
                    &buffer.span,
                    format!(
                        "an earlier step has used or allocated `{name}`, and none has freed it"
                    ),
                );
            }
            AllocationState::Untouched => self.plan.buffers[id.0].is_allocated_by_step = true,
            AllocationState::Freed { .. } => {}
        }
        let is_refused = step.expect_error.is_some();
        self.lifetimes[id.0].state = if is_refused {
            AllocationState::Freed { line: step.line }
        } else {
            AllocationState::Live
        };
        Ok(id)
    }

    pub fn free(&mut self, step: &Step, buffer: &Expr) -> Result<BufferId> {
        let id = self.whole_buffer(buffer)?;
        if let AllocationState::Freed { line } = self.lifetimes[id.0].state {
            return refuse(
                &buffer.span,
                format!("`{}` was already freed at line {line}", self.buffer(id).name),
            );
        }
        if step.expect_error.is_none() {
            let frees = self.lifetimes[id.0].frees + 1;
            self.lifetimes[id.0] = Lifetime {
                state: AllocationState::Freed { line: step.line },
                frees,
                mappings: Vec::new(),
            };
        }
        Ok(id)
    }

    /// Notes that a step uses the buffer, and refuses the step if it would hand a GPU freed memory.
    /// The host may have it, since it reports such an access without making it.
    pub fn require_live(&mut self, id: BufferId, span: &Span) -> Result {
        if let Some(buffers) = &mut self.capture {
            buffers.push(id.0);
        }
        match self.lifetimes[id.0].state {
            AllocationState::Untouched => self.lifetimes[id.0].state = AllocationState::Live,
            AllocationState::Freed { line } if self.is_on_gpu() => {
                return refuse(
                    span,
                    format!("`{}` was freed at line {line}", self.buffer(id).name),
                );
            }
            _ => {}
        }
        Ok(())
    }

    pub fn live_place(&mut self, pointer: &Expr) -> Result<Place> {
        let place = self.plan.place(pointer)?;
        self.require_live(place.buffer, &pointer.span).map(|()| place)
    }

    pub fn require_readable(&mut self, buffer: BufferId, span: &Span) -> Result {
        if let AllocationState::Freed { line } = self.lifetimes[buffer.0].state {
            let name = &self.buffer(buffer).name;
            return refuse(
                span,
                format!("`{name}` was freed at line {line}; use a `check` step before that"),
            );
        }
        self.require_live(buffer, span)?;
        let whole = Region {
            start: Place { buffer, offset: 0 },
            bytes: self.buffer(buffer).bytes(),
            rows: None,
        };
        self.require_access(whole, Access::Read, span)
    }

    pub fn require_results(&mut self, exprs: &[&Expr]) -> Result {
        for expr in exprs {
            for name in expr.results() {
                let slot = self.plan.scope.slot(name).ok_or(EvalError::Pending)?;
                self.require_readable(BufferId(slot), &expr.span)?;
            }
        }
        Ok(())
    }

    /// Refuses a scenario whose final checks read a buffer that has been freed.
    pub fn check_final_reads(&mut self) -> Result {
        for slot in 0..self.plan.buffers.len() {
            let buffer = &mut self.plan.buffers[slot];
            let lifetime = &self.lifetimes[slot];
            buffer.is_freed_by_step = lifetime.frees > 0;
            buffer.is_gone_at_end = matches!(lifetime.state, AllocationState::Freed { .. });
            let PlannedBuffer { recipe, span, .. } = *buffer;
            if let Some(recipe) = recipe.filter(|recipe| !recipe.expectation.is_empty()) {
                self.require_readable(BufferId(slot), span)?;
                self.require_results(&recipe.expectation.expressions())?;
            }
        }
        self.plan.recipe.checks.iter().try_for_each(|rule| self.require_results(&[&rule.when]))
    }
}
