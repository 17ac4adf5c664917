//! Expressions that point into a buffer: `keys`, `keys + 4` or `pass % 2 ? back : front`.

use super::ast::{Expr, Name, Node, Operator};
use super::constant::Constant;
use super::error::EvalError;
use super::scope::Scope;
use crate::document::Diagnostic;

impl Expr {
    /// The names that stand where a buffer would, if this were a pointer.
    pub fn pointer_bases(&self) -> Vec<&Name> {
        fn collect<'a>(node: &'a Node, bases: &mut Vec<&'a Name>) {
            match node {
                Node::Variable(name) => bases.push(name),
                Node::Binary(Operator::Add | Operator::Subtract, operands) => {
                    collect(&operands[0], bases)
                }
                Node::Conditional(parts) => {
                    collect(&parts[1], bases);
                    collect(&parts[2], bases);
                }
                _ => {}
            }
        }
        let mut bases = Vec::new();
        collect(&self.node, &mut bases);
        bases
    }
}

impl Scope<'_> {
    /// The buffer's slot and the element that `expr` points to, or `None` if it is no pointer.
    pub fn pointee(&self, expr: &Expr) -> Result<Option<(usize, i128)>, EvalError> {
        self.pointee_of_part(expr, &expr.node)
    }

    fn pointee_of_part(
        &self,
        expr: &Expr,
        part: &Node,
    ) -> Result<Option<(usize, i128)>, EvalError> {
        let integer = |node| match self.evaluate_part(expr, node)? {
            Constant::Int(number) => Ok(number),
            _ => Err(EvalError::from(Diagnostic::new(
                &expr.span,
                "expected a whole number of elements",
            ))),
        };
        match part {
            Node::Variable(name) => Ok(self.slot(&name.text).map(|slot| (slot, 0))),
            Node::Binary(operator @ (Operator::Add | Operator::Subtract), operands) => {
                let Some((slot, element)) = self.pointee_of_part(expr, &operands[0])? else {
                    return Ok(None);
                };
                let sign = if *operator == Operator::Add { 1 } else { -1 };
                Ok(Some((
                    slot,
                    element.saturating_add(integer(&operands[1])?.saturating_mul(sign)),
                )))
            }
            Node::Conditional(parts) => {
                let is_true = self.evaluate_part(expr, &parts[0])?.is_true();
                self.pointee_of_part(expr, &parts[if is_true { 1 } else { 2 }])
            }
            _ => Ok(None),
        }
    }
}
