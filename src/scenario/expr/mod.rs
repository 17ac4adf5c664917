//! The expressions of scenario files.
//!
//! An [`Expr`] is parsed once. For each case it is bound to a [`Scope`], which folds everything that
//! is constant and leaves a [`Formula`]: typed closures that run once for each element.

mod bind;
mod formula;
mod functions;
mod parse;
mod scope;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use formula::{Formula, Frame, MAX_STEPS};
pub(super) use functions::check_call;
pub use scope::{Buffer, Constant, KernelFacts, Scope};
pub(super) use scope::{DEVICE_NAMES, KERNEL_NAMES};

use crate::document::{Mistake, Span};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expr {
    node: Node,
    pub span: Span,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Node {
    Constant(Constant),
    Variable(Name),
    /// `buffer[index]`, with the component that `.x` to `.w` pick.
    Element(Name, Box<Node>, Option<usize>),
    Call(Name, Vec<Node>),
    /// `sum(counter, count, term)`.
    Sum(Name, Box<[Node; 2]>),
    Unary(char, Box<Node>),
    Binary(Operator, Box<[Node; 2]>),
    Conditional(Box<[Node; 3]>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Operator {
    Or,
    And,
    BitOr,
    BitXor,
    BitAnd,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// How an expression uses a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Variable,
    Buffer,
    /// With this many arguments.
    Function(usize),
}

/// Why an expression has no value.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Mistake(#[from] Mistake),
    #[error("this device has no {0}")]
    Absent(String),
    /// It needs a device, a kernel or a buffer's contents, and those are not there yet.
    #[error("it depends on a device or a running kernel")]
    Pending,
}

impl Expr {
    /// Parses `text`, which starts at byte `offset` of its file.
    pub fn parse(text: &str, offset: usize) -> Result<Self, Mistake> {
        Ok(Self { node: parse::parse(text, offset)?, span: offset..offset + text.len() })
    }

    pub fn constant(value: Constant, span: Span) -> Self {
        Self { node: Node::Constant(value), span }
    }

    pub fn is_variable(&self, name: &str) -> bool {
        matches!(&self.node, Node::Variable(own) if own.text == name)
    }

    /// The names that must come from outside: all but the counters of sums.
    pub fn uses(&self) -> Vec<(&Name, Use)> {
        let mut uses = Vec::new();
        self.node.collect_uses(&mut uses);
        uses
    }
}

impl Node {
    fn collect_uses<'a>(&'a self, uses: &mut Vec<(&'a Name, Use)>) {
        let children =
            match self {
                Self::Constant(_) => &[],
                Self::Variable(name) => return uses.push((name, Use::Variable)),
                Self::Element(name, index, _) => {
                    uses.push((name, Use::Buffer));
                    std::slice::from_ref(&**index)
                }
                Self::Call(name, arguments) => {
                    uses.push((name, Use::Function(arguments.len())));
                    arguments
                }
                Self::Sum(counter, parts) => {
                    let mut inner = Vec::new();
                    parts[1].collect_uses(&mut inner);
                    uses.extend(inner.into_iter().filter(|(name, usage)| {
                        *usage != Use::Variable || name.text != counter.text
                    }));
                    &parts[..1]
                }
                Self::Unary(_, operand) => std::slice::from_ref(&**operand),
                Self::Binary(_, operands) => &operands[..],
                Self::Conditional(parts) => &parts[..],
            };
        children.iter().for_each(|child| child.collect_uses(uses));
    }
}
