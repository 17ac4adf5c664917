//! The syntax tree of an expression, and what can be read from it without evaluating it.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::constant::Constant;
use crate::document::Span;
use crate::scenario::Scalar;

/// Before a buffer's name, this means what it holds now rather than at the start.
pub const RESULT_PREFIX: &str = "result.";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expr {
    pub(super) node: Node,
    /// As it was written, for messages.
    pub(super) text: String,
    pub span: Span,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Node {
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
pub(super) enum Operator {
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

/// `mode == "fast"`, or the like with `!=`, `one_of` or `starts_with`.
pub struct TextComparison<'a> {
    pub variable: &'a Name,
    pub text: &'a str,
    pub is_prefix: bool,
}

impl Expr {
    pub fn constant(value: Constant, span: Span) -> Self {
        Self { text: value.to_string(), node: Node::Constant(value), span }
    }

    pub fn variable(name: &str, span: &Span) -> Self {
        Self {
            node: Node::Variable(Name { text: name.into(), span: span.clone() }),
            text: name.into(),
            span: span.clone(),
        }
    }

    /// The name, if the expression is nothing more.
    pub fn as_variable(&self) -> Option<&str> {
        match &self.node {
            Node::Variable(name) => Some(&name.text),
            _ => None,
        }
    }

    /// The type, if the whole expression is a cast such as `half(x)`.
    pub fn cast(&self) -> Option<Scalar> {
        match &self.node {
            Node::Call(name, _) => name.text.parse().ok(),
            _ => None,
        }
    }

    pub fn mentions(&self, variable: &str) -> bool {
        self.node.mentions(variable)
    }

    /// The buffers whose elements it reads as `result.NAME[i]`.
    pub fn results(&self) -> impl Iterator<Item = &str> {
        let buffers = self.uses().into_iter().filter(|(_, usage)| *usage == Use::Buffer);
        buffers.filter_map(|(name, _)| name.text.strip_prefix(RESULT_PREFIX))
    }

    /// Whether evaluating it even once may take long.
    pub fn has_sum(&self) -> bool {
        self.node.descendants().any(|node| matches!(node, Node::Sum(..)))
    }

    /// Whether it calls `random()` without a seed.
    pub fn has_default_seed(&self) -> bool {
        self.uses().iter().any(|(name, usage)| name.text == "random" && *usage == Use::Function(0))
    }

    /// Each place where it compares a variable with text that is written out.
    pub fn text_comparisons(&self) -> Vec<TextComparison<'_>> {
        let mut found = Vec::new();
        for node in self.node.descendants() {
            let (operands, is_prefix) = match node {
                Node::Binary(Operator::Equal | Operator::NotEqual, operands) => {
                    (&operands[..], false)
                }
                Node::Call(name, arguments) if name.text == "one_of" => (&arguments[..], false),
                Node::Call(name, arguments) if name.text == "starts_with" => (&arguments[..], true),
                _ => continue,
            };
            for (variable, literal) in operands.iter().cartesian_product(operands) {
                if let (Node::Variable(variable), Node::Constant(Constant::Text(text))) =
                    (variable, literal)
                {
                    found.push(TextComparison { variable, text, is_prefix });
                }
            }
        }
        found
    }

    /// The names that must come from outside: all but the counters of sums.
    pub fn uses(&self) -> Vec<(&Name, Use)> {
        let mut uses = Vec::new();
        self.node.collect_uses(&mut uses);
        uses
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.split_whitespace().format(" ").fmt(f)
    }
}

impl Node {
    fn children(&self) -> &[Self] {
        match self {
            Self::Constant(_) | Self::Variable(_) => &[],
            Self::Element(_, operand, _) | Self::Unary(_, operand) => std::slice::from_ref(operand),
            Self::Call(_, arguments) => arguments,
            Self::Sum(_, operands) | Self::Binary(_, operands) => &operands[..],
            Self::Conditional(parts) => &parts[..],
        }
    }

    fn mentions(&self, variable: &str) -> bool {
        match self {
            Self::Variable(name) => name.text == variable,
            Self::Sum(counter, parts) if counter.text == variable => parts[0].mentions(variable),
            _ => self.children().iter().any(|child| child.mentions(variable)),
        }
    }

    /// This node and all those below it.
    pub(super) fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|node| pending.extend(node.children())))
    }

    fn collect_uses<'a>(&'a self, uses: &mut Vec<(&'a Name, Use)>) {
        match self {
            Self::Variable(name) => uses.push((name, Use::Variable)),
            Self::Element(name, ..) => uses.push((name, Use::Buffer)),
            Self::Call(name, arguments) => uses.push((name, Use::Function(arguments.len()))),
            Self::Sum(counter, parts) => {
                let [count, term] = &**parts;
                let mut inner = Vec::new();
                term.collect_uses(&mut inner);
                inner.retain(|(name, usage)| *usage != Use::Variable || name.text != counter.text);
                uses.extend(inner);
                return count.collect_uses(uses);
            }
            _ => {}
        }
        for child in self.children() {
            child.collect_uses(uses);
        }
    }
}
