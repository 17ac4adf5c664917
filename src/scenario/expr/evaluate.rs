//! Evaluating expressions in a scope.

use super::ast::{Expr, Node};
use super::bind::Binder;
use super::constant::Constant;
use super::error::EvalError;
use super::formula::{Bound, EvalFrame, Formula, MAX_OPERATIONS, MAX_QUICK_OPERATIONS, Point};
use super::scope::Scope;
use crate::scenario::Scalar;

impl Scope<'_> {
    /// Turns an expression into a formula. `element` is the type of the elements that it fills, if
    /// any.
    pub fn bind(&self, expr: &Expr, element: Option<Scalar>) -> Result<Formula, EvalError> {
        self.bind_part(expr, &expr.node, element)
    }

    fn bind_part(
        &self,
        expr: &Expr,
        part: &Node,
        element: Option<Scalar>,
    ) -> Result<Formula, EvalError> {
        Ok(Formula { bound: Binder::new(self, expr, element).bind(part)?, span: expr.span.clone() })
    }

    /// A frame for evaluating a formula `values` times.
    pub fn frame(&self, values: usize) -> EvalFrame<'_> {
        EvalFrame {
            buffers: &self.buffers,
            repeats: values as u64,
            max_operations: if self.allows_slow_evaluation {
                MAX_OPERATIONS
            } else {
                MAX_QUICK_OPERATIONS
            },
            trial: self.trial,
            stop: None,
        }
    }

    pub fn evaluate(&self, expr: &Expr) -> Result<Constant, EvalError> {
        self.evaluate_part(expr, &expr.node)
    }

    pub(super) fn evaluate_part(&self, expr: &Expr, part: &Node) -> Result<Constant, EvalError> {
        let formula = self.bind_part(expr, part, None)?;
        let mut frame = self.frame(1);
        let value = match &formula.bound {
            Bound::Int(term) => Constant::Int(term.get_one(&mut frame)),
            Bound::Float(term) => Constant::Float(term.get_one(&mut frame)),
            Bound::Text(text) => Constant::Text(text.clone()),
        };
        formula.checked(&mut frame, value)
    }

    pub fn bits(&self, expr: &Expr, scalar: Scalar) -> Result<u64, EvalError> {
        self.bits_of_item(expr, scalar, 0)
    }

    /// [`Self::bits`] for the value at this place in a list.
    pub fn bits_of_item(&self, expr: &Expr, scalar: Scalar, item: usize) -> Result<u64, EvalError> {
        let mut binder = Binder::new(self, expr, Some(scalar));
        binder.item = item;
        Formula { bound: binder.bind(&expr.node)?, span: expr.span.clone() }
            .bits(&mut self.frame(1), &[Point::default()], scalar)
            .map(|bits| bits[0])
    }

    pub fn holds(&self, expr: &Expr) -> Result<bool, EvalError> {
        self.bind(expr, None)?.holds(&mut self.frame(1), &[Point::default()]).map(|holds| holds[0])
    }
}
