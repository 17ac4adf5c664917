//! Expressions as C++, for reproducers. Whatever is the same throughout a case is worked out first.
//!
//! The text relies on `Int`, `sum`, `pattern` and `random_value` from `assets/reproducer.cpp`.

use itertools::Itertools;

use super::ast::{Expr, Name, Node, Operator, RESULT_PREFIX};
use super::constant::Constant;
use super::error::EvalError;
use super::parse::OPERATORS;
use super::scope::Scope;
use crate::document::Diagnostic;
use crate::scenario::{Scalar, Type};

/// These extend the precedences in [`OPERATORS`], to decide where C++ needs parentheses.
const CONDITIONAL: u8 = 0;
const UNARY: u8 = 11;
const PRIMARY: u8 = 12;

/// What the names that vary are called in the program around an expression.
pub trait CppNames {
    /// `None` for a variable that is constant. One that varies must be an `Int`.
    fn variable(&self, name: &str) -> Option<String>;
    /// The array of scalars that holds a buffer's initial contents, or else its results.
    fn contents(&self, buffer: &str, is_result: bool) -> String;
    /// The pointer to a buffer's first scalar.
    fn pointer(&self, buffer: &str) -> String;
}

struct Cpp {
    text: String,
    precedence: u8,
    kind: CppType,
}

#[derive(Clone, Copy, PartialEq)]
enum CppType {
    /// An `Int`, which is wide enough for any value.
    Wide,
    /// A literal, a `bool` or a stored integer, with which C++ would calculate in fewer bits.
    Narrow,
    Double,
    /// A stored float that is not a `double`.
    Float,
}

impl Cpp {
    fn primary(text: String, kind: CppType) -> Self {
        Self { text, precedence: PRIMARY, kind }
    }

    fn is_float(&self) -> bool {
        matches!(self.kind, CppType::Double | CppType::Float)
    }

    fn at_least(&self, precedence: u8) -> String {
        if self.precedence >= precedence { self.text.clone() } else { format!("({})", self.text) }
    }

    fn wide(self) -> Self {
        if self.kind == CppType::Wide {
            self
        } else {
            Self::primary(format!("Int({})", self.text), CppType::Wide)
        }
    }

    fn double(self) -> Self {
        if self.kind == CppType::Double {
            self
        } else {
            Self::primary(format!("double({})", self.text), CppType::Double)
        }
    }
}

struct CppPrinter<'a> {
    scope: &'a Scope<'a>,
    expr: &'a Expr,
    names: &'a dyn CppNames,
    element: Option<Scalar>,
    sum_counters: Vec<&'a str>,
}

impl Scope<'_> {
    /// An expression that gives elements of type `element`, if it gives elements.
    pub fn to_cpp(
        &self,
        expr: &Expr,
        names: &dyn CppNames,
        element: Option<Scalar>,
    ) -> Result<String, EvalError> {
        Ok(CppPrinter::new(self, expr, names, element).print(&expr.node)?.text)
    }

    pub fn pointer_to_cpp(&self, expr: &Expr, names: &dyn CppNames) -> Result<String, EvalError> {
        Ok(CppPrinter::new(self, expr, names, None).pointer(&expr.node)?.0.text)
    }

    /// The expression's value, if it is the same throughout the case.
    pub fn fold(&self, expr: &Expr, names: &dyn CppNames) -> Option<Constant> {
        CppPrinter::new(self, expr, names, None).constant(&expr.node)
    }
}

impl Constant {
    fn to_cpp(&self) -> Cpp {
        let (text, kind) = match *self {
            Self::Int(number) if i32::try_from(number).is_ok() => {
                (number.to_string(), CppType::Narrow)
            }
            Self::Int(number) if u64::try_from(number).is_ok() => {
                (format!("Int({number:#x})"), CppType::Wide)
            }
            Self::Int(number) => {
                (format!("((Int({}) << 64) + {:#x}u)", number >> 64, number as u64), CppType::Wide)
            }
            Self::Float(number) if number.is_nan() => ("double(NAN)".into(), CppType::Double),
            Self::Float(number) if number.is_infinite() => {
                (format!("{}HUGE_VAL", if number < 0.0 { "-" } else { "" }), CppType::Double)
            }
            Self::Float(number) => (format!("{number:?}"), CppType::Double),
            // Text takes part only in comparisons, and those are constant.
            Self::Text(_) => ("0".into(), CppType::Narrow),
        };
        Cpp { precedence: if text.starts_with('-') { UNARY - 1 } else { PRIMARY }, text, kind }
    }
}

impl<'a> CppPrinter<'a> {
    fn new(
        scope: &'a Scope<'a>,
        expr: &'a Expr,
        names: &'a dyn CppNames,
        element: Option<Scalar>,
    ) -> Self {
        Self { scope, expr, names, element, sum_counters: Vec::new() }
    }

    fn unprintable<T>(&self, what: &str) -> Result<T, EvalError> {
        Err(Diagnostic::new(&self.expr.span, format!("a reproducer cannot repeat {what} here"))
            .into())
    }

    fn varying_name(&self, name: &str) -> Option<String> {
        match self.sum_counters.iter().rposition(|counter| *counter == name) {
            Some(depth) => Some(format!("k{depth}")),
            None => self.names.variable(name),
        }
    }

    fn constant(&self, node: &Node) -> Option<Constant> {
        let varies = |node: &Node| match node {
            Node::Variable(name) => self.varying_name(&name.text).is_some(),
            Node::Call(name, _) => ["random", "pattern"].contains(&name.text.as_str()),
            Node::Element(..) | Node::Sum(..) => true,
            _ => false,
        };
        (!node.descendants().any(varies)).then(|| self.scope.evaluate_part(self.expr, node).ok())?
    }

    fn print(&mut self, node: &'a Node) -> Result<Cpp, EvalError> {
        if let Some(value) = self.constant(node) {
            return Ok(value.to_cpp());
        }
        match node {
            Node::Constant(value) => Ok(value.to_cpp()),
            Node::Variable(name) => match self.varying_name(&name.text) {
                Some(name) => Ok(Cpp::primary(name, CppType::Wide)),
                None => Ok(self.scope.lookup(&name.text)?.to_cpp()),
            },
            Node::Element(name, index, component) => self.element(name, index, *component),
            Node::Call(name, arguments) => {
                let arguments =
                    arguments.iter().map(|argument| self.print(argument)).try_collect()?;
                self.call(&name.text, arguments)
            }
            Node::Sum(counter, parts) => {
                let count = self.print(&parts[0])?.text;
                let depth = self.sum_counters.len();
                self.sum_counters.push(&counter.text);
                let term = self.print(&parts[1])?;
                self.sum_counters.pop();
                let term = if term.is_float() { term.double() } else { term.wide() };
                Ok(Cpp::primary(
                    format!("sum({count}, [&](Int k{depth}) {{ return {}; }})", term.text),
                    term.kind,
                ))
            }
            Node::Unary(operator, operand) => {
                let operand = self.print(operand)?;
                let operand = match operator {
                    '!' => Cpp { kind: CppType::Narrow, ..operand },
                    '~' => operand.wide(),
                    _ if operand.is_float() => operand.double(),
                    _ => operand.wide(),
                };
                Ok(Cpp {
                    text: format!("{operator}{}", operand.at_least(PRIMARY)),
                    precedence: UNARY,
                    kind: operand.kind,
                })
            }
            Node::Binary(operator, operands) => self.binary(*operator, operands),
            Node::Conditional(parts) => match self.constant(&parts[0]) {
                Some(condition) => self.print(&parts[if condition.is_true() { 1 } else { 2 }]),
                None => {
                    let (chosen, otherwise) =
                        balance(self.print(&parts[1])?, self.print(&parts[2])?);
                    let kind = if chosen.is_float() || otherwise.is_float() {
                        CppType::Double
                    } else {
                        CppType::Wide
                    };
                    self.conditional(&parts[0], &chosen, &otherwise, kind)
                }
            },
        }
    }

    fn conditional(
        &mut self,
        condition: &'a Node,
        chosen: &Cpp,
        otherwise: &Cpp,
        kind: CppType,
    ) -> Result<Cpp, EvalError> {
        let condition = self.print(condition)?.at_least(CONDITIONAL + 1);
        let text =
            format!("{condition} ? {} : {}", chosen.at_least(CONDITIONAL + 1), otherwise.text);
        Ok(Cpp { text, precedence: CONDITIONAL, kind })
    }

    fn binary(
        &mut self,
        operator: Operator,
        [left, right]: &'a [Node; 2],
    ) -> Result<Cpp, EvalError> {
        use Operator::{And, BitAnd, BitOr, BitXor, Or, Remainder, ShiftLeft, ShiftRight};
        let &(symbol, precedence, _) =
            OPERATORS.iter().find(|known| known.2 == operator).expect("every operator is listed");
        let is_logical = matches!(operator, And | Or);
        // The right side may name what this device lacks.
        if is_logical && self.constant(left).is_some_and(|left| left.is_true() == (operator == Or))
        {
            return Ok(Constant::Int((operator == Or).into()).to_cpp());
        }
        let (left, right) = (self.print(left)?, self.print(right)?);
        let has_float = left.is_float() || right.is_float();
        let (left, right) = match operator {
            _ if is_logical => (left, right),
            Remainder if has_float => return self.call("fmod", vec![left, right]),
            BitAnd | BitOr | BitXor | ShiftLeft | ShiftRight if has_float => {
                (left.wide(), right.wide())
            }
            ShiftLeft | ShiftRight => (left.wide(), right),
            _ => balance(left, right),
        };
        let kind = match precedence {
            1 | 2 | 6 | 7 => CppType::Narrow,
            _ if left.is_float() || right.is_float() => CppType::Double,
            _ => CppType::Wide,
        };
        Ok(Cpp {
            text: format!(
                "{} {symbol} {}",
                left.at_least(precedence),
                right.at_least(precedence + 1)
            ),
            precedence,
            kind,
        })
    }

    fn element(
        &mut self,
        name: &Name,
        index: &'a Node,
        component: Option<usize>,
    ) -> Result<Cpp, EvalError> {
        let result = name.text.strip_prefix(RESULT_PREFIX);
        let buffer = result.unwrap_or(&name.text);
        let Type { scalar, components } =
            self.scope.buffers[self.scope.slot(buffer).ok_or(EvalError::Pending)?].kind;
        let index = self.print(index)?;
        let own_component = || self.names.variable("c").unwrap_or_else(|| "0".into());
        let index = match components {
            1 => index.text,
            _ => format!(
                "{components} * {} + {}",
                index.at_least(UNARY),
                component.map_or_else(own_component, |c| c.to_string())
            ),
        };
        let kind = match scalar {
            Scalar::Double => CppType::Double,
            _ if scalar.is_float() => CppType::Float,
            _ => CppType::Narrow,
        };
        Ok(Cpp::primary(
            format!("{}[{index}]", self.names.contents(buffer, result.is_some())),
            kind,
        ))
    }

    fn call(&self, name: &str, arguments: Vec<Cpp>) -> Result<Cpp, EvalError> {
        let has_float = arguments.iter().any(Cpp::is_float);
        let listed = arguments.iter().map(|argument| &argument.text).join(", ");
        let cpp_type = |scalar| Type { scalar, components: 1 }.cpp();
        let stored =
            |scalar: Scalar| if scalar.is_float() { CppType::Float } else { CppType::Narrow };

        let place = || {
            ["i", "c"]
                .map(|name| self.names.variable(name).unwrap_or_else(|| "0".into()))
                .join(", ")
        };
        let (text, kind) = match (name, name.parse::<Scalar>()) {
            (_, Ok(scalar)) if scalar.is_native() => {
                (format!("static_cast<{}>({listed})", cpp_type(scalar)), stored(scalar))
            }
            (_, Ok(_)) => return self.unprintable("a cast to a short float"),
            ("pattern", _) => match self.element.filter(|scalar| scalar.is_native()) {
                Some(scalar) => {
                    (format!("pattern<{}>({listed})", cpp_type(scalar)), stored(scalar))
                }
                None => return self.unprintable("`pattern`"),
            },
            ("random", _) if arguments.is_empty() => {
                return self.unprintable("`random` without a seed");
            }
            ("random", _) => (format!("random_value({listed}, {})", place()), CppType::Double),
            ("min" | "max", _) if !has_float => {
                (format!("std::{name}<Int>({listed})"), CppType::Wide)
            }
            ("abs", _) if !has_float => {
                (format!("std::max<Int>({listed}, -Int({listed}))"), CppType::Wide)
            }
            ("popcount", _) => (format!("__builtin_popcountll(Int({listed}))"), CppType::Narrow),
            _ => {
                let listed =
                    arguments.into_iter().map(|argument| argument.double().text).join(", ");
                let text = match name {
                    "rsqrt" => format!("(1 / std::sqrt({listed}))"),
                    "min" | "max" | "abs" => format!("std::f{name}({listed})"),
                    _ => format!("std::{name}({listed})"),
                };
                (text, CppType::Double)
            }
        };
        Ok(Cpp::primary(text, kind))
    }

    /// Prints a pointer, and returns it with the number of scalars in each element of its buffer.
    fn pointer(&mut self, node: &'a Node) -> Result<(Cpp, usize), EvalError> {
        match node {
            Node::Variable(name) => {
                let slot = self.scope.slot(&name.text).ok_or(EvalError::Pending)?;
                Ok((
                    Cpp::primary(self.names.pointer(&name.text), CppType::Wide),
                    self.scope.buffers[slot].kind.components,
                ))
            }
            Node::Binary(operator, operands) => {
                let (base, components) = self.pointer(&operands[0])?;
                let sign = if *operator == Operator::Add { '+' } else { '-' };
                let offset = self.print(&operands[1])?;
                let offset = if components == 1 {
                    offset.at_least(10)
                } else {
                    format!("{components} * {}", offset.at_least(UNARY))
                };
                Ok((
                    Cpp {
                        text: format!("{} {sign} {offset}", base.at_least(9)),
                        precedence: 9,
                        ..base
                    },
                    components,
                ))
            }
            Node::Conditional(parts) => match self.constant(&parts[0]) {
                Some(condition) => self.pointer(&parts[if condition.is_true() { 1 } else { 2 }]),
                None => {
                    let (chosen, components) = self.pointer(&parts[1])?;
                    let (otherwise, _) = self.pointer(&parts[2])?;
                    Ok((
                        self.conditional(&parts[0], &chosen, &otherwise, CppType::Wide)?,
                        components,
                    ))
                }
            },
            _ => self.unprintable("this pointer"),
        }
    }
}

/// Widens one of two operands where C++ would otherwise calculate with less precision than
/// hipscope.
fn balance(left: Cpp, right: Cpp) -> (Cpp, Cpp) {
    match (left.kind, right.kind) {
        (CppType::Double, _) | (_, CppType::Double) => (left, right),
        (CppType::Float, _) => (left.double(), right),
        (_, CppType::Float) => (left, right.double()),
        (CppType::Narrow, CppType::Narrow) => (left.wide(), right),
        _ => (left, right),
    }
}
