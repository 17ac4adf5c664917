//! C's integer expressions, as conditions and launches have them.

use std::fmt;
use std::ops::Range;

use super::brackets::{closing, skip, split};
use super::lexer::is_word;
use regex::Regex;
use std::sync::LazyLock;

/// The usual names, in lower case, of a division that rounds up: `ceil_div`, `iDivUp`, `cdiv`.
static ROUNDS_UP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("^cdiv$|(ceil(ing)?|(^|_|round)up)_?div|div(ide)?_?(and_?)?(round_?)?(up|ceil)")
        .expect("it is valid")
});

/// From the loosest to the tightest.
const OPERATORS: &[&[&str]] = &[
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

/// This bounds the parser's recursion.
const MAX_TOKENS: usize = 300;

#[derive(Clone, Debug, PartialEq)]
pub enum Integer {
    Literal(i64),
    /// A value that is to be chosen later.
    Variable(String),
    /// One of C's operators, `min` or `max`.
    Binary(&'static str, Box<[Integer; 2]>),
}

impl Integer {
    /// Computes the result now if it can.
    pub fn binary(operator: &'static str, left: Self, right: Self) -> Self {
        match (operator, &left, &right) {
            ("*", Self::Literal(1), _) | ("*", _, Self::Literal(0)) => right,
            ("*" | "/", _, Self::Literal(1)) | ("+" | "-", _, Self::Literal(0)) => left,
            ("/", _, Self::Literal(divisor)) if let Some(quotient) = left.cancelled(*divisor) => {
                quotient
            }
            ("-", Self::Binary("+", sum), Self::Literal(less)) if sum[1].value().is_some() => {
                let rest = Self::binary("-", sum[1].clone(), Self::Literal(*less));
                Self::binary("+", sum[0].clone(), rest)
            }
            _ => {
                let whole = Self::Binary(operator, Box::new([left, right]));
                whole.value().map_or(whole, Self::Literal)
            }
        }
    }

    /// `self ? yes : no`.
    pub fn choose(self, yes: Self, no: Self) -> Self {
        if let Some(value) = self.value() {
            return if value == 0 { no } else { yes };
        }
        let holds = Self::binary("!=", self.clone(), Self::Literal(0));
        let fails = Self::binary("==", self, Self::Literal(0));
        Self::binary("+", Self::binary("*", holds, yes), Self::binary("*", fails, no))
    }

    pub fn divided_up(self, divisor: Self) -> Self {
        let spare = Self::binary("-", divisor.clone(), Self::Literal(1));
        Self::binary("/", Self::binary("+", self, spare), divisor)
    }

    /// The quotient, if a factor is a multiple of the divisor: `n * 4` bytes are `n` floats.
    fn cancelled(&self, divisor: i64) -> Option<Self> {
        match self {
            Self::Literal(value) if value.checked_rem(divisor) == Some(0) => {
                value.checked_div(divisor).map(Self::Literal)
            }
            Self::Binary("*", factors) => {
                let [left, right] = &**factors;
                match right.cancelled(divisor) {
                    Some(right) => Some(Self::binary("*", left.clone(), right)),
                    None => Some(Self::binary("*", left.cancelled(divisor)?, right.clone())),
                }
            }
            _ => None,
        }
    }

    pub fn variables(&self) -> Vec<&str> {
        match self {
            Self::Literal(_) => Vec::new(),
            Self::Variable(name) => vec![name],
            Self::Binary(_, operands) => operands.iter().flat_map(Self::variables).collect(),
        }
    }

    /// With numbers in place of the variables that have one.
    pub fn substituted(&self, variable: &dyn Fn(&str) -> Option<i64>) -> Self {
        match self {
            Self::Binary(operator, operands) => {
                let [left, right] = operands.each_ref().map(|it| it.substituted(variable));
                Self::binary(operator, left, right)
            }
            _ => self.value_with(variable).map_or_else(|| self.clone(), Self::Literal),
        }
    }

    /// `None` if it has a variable, overflows or divides by zero.
    pub fn value(&self) -> Option<i64> {
        self.value_with(&|_| None)
    }

    pub fn value_with(&self, variable: &dyn Fn(&str) -> Option<i64>) -> Option<i64> {
        let (operator, [left, right]) = match self {
            Self::Literal(value) => return Some(*value),
            Self::Variable(name) => return variable(name),
            Self::Binary(operator, operands) => (*operator, &**operands),
        };
        let left = left.value_with(variable)?;
        let right = right.value_with(variable)?;
        Some(match operator {
            "||" => (left != 0 || right != 0).into(),
            "&&" => (left != 0 && right != 0).into(),
            "|" => left | right,
            "^" => left ^ right,
            "&" => left & right,
            "==" => (left == right).into(),
            "!=" => (left != right).into(),
            "<" => (left < right).into(),
            ">" => (left > right).into(),
            "<=" => (left <= right).into(),
            ">=" => (left >= right).into(),
            "<<" => left.checked_mul(2_i64.checked_pow(right.try_into().ok()?)?)?,
            ">>" => left.checked_shr(right.try_into().ok()?)?,
            "+" => left.checked_add(right)?,
            "-" => left.checked_sub(right)?,
            "*" => left.checked_mul(right)?,
            "/" => left.checked_div(right)?,
            "%" => left.checked_rem(right)?,
            "min" => left.min(right),
            _ => left.max(right),
        })
    }

    /// `None` for what needs no parentheses anywhere.
    fn precedence(&self) -> Option<usize> {
        let Self::Binary(operator, _) = self else { return None };
        OPERATORS.iter().position(|level| level.contains(operator))
    }
}

impl fmt::Display for Integer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (operator, [left, right]) = match self {
            Self::Literal(value) => return value.fmt(f),
            Self::Variable(name) => return name.fmt(f),
            Self::Binary(operator, operands) => (operator, &**operands),
        };
        let Some(level) = self.precedence() else {
            return write!(f, "{operator}({left}, {right})");
        };
        let operand = |operand: &Self, least: usize| match operand.precedence() {
            Some(own) if own < least => format!("({operand})"),
            _ => operand.to_string(),
        };
        write!(f, "{} {operator} {}", operand(left, level), operand(right, level + 1))
    }
}

/// What the names in an expression mean.
pub trait Names {
    /// The value of the tokens in `range`, which are a name, a member, a call or a `sizeof`.
    fn value(&self, range: Range<usize>) -> Option<Integer>;

    fn is_type(&self, range: Range<usize>) -> bool;
}

/// `None` unless all of `range` is one integer expression.
pub fn parse(tokens: &[&str], range: Range<usize>, names: &dyn Names) -> Option<Integer> {
    if range.len() > MAX_TOKENS {
        return None;
    }
    let mut parser = Parser { tokens: &tokens[..range.end], next: range.start, names };
    parser.choice().filter(|_| parser.next == range.end)
}

/// Whether an `#if` holds, once its macros are expanded.
pub fn condition(tokens: &[&str]) -> bool {
    struct Undefined;

    impl Names for Undefined {
        fn value(&self, _: Range<usize>) -> Option<Integer> {
            Some(Integer::Literal(0))
        }

        fn is_type(&self, _: Range<usize>) -> bool {
            false
        }
    }

    parse(tokens, 0..tokens.len(), &Undefined).and_then(|it| it.value()).is_some_and(|it| it != 0)
}

struct Parser<'a> {
    tokens: &'a [&'a str],
    next: usize,
    names: &'a dyn Names,
}

impl Parser<'_> {
    fn accept(&mut self, expected: &str) -> bool {
        let is_next = self.tokens.get(self.next) == Some(&expected);
        self.next += usize::from(is_next);
        is_next
    }

    fn choice(&mut self) -> Option<Integer> {
        let condition = self.binary(0)?;
        if !self.accept("?") {
            return Some(condition);
        }
        let yes = self.choice()?;
        let no = self.accept(":").then(|| self.choice())??;
        Some(condition.choose(yes, no))
    }

    /// Takes the operators of precedence `least` and above.
    fn binary(&mut self, least: usize) -> Option<Integer> {
        let mut left = self.operand()?;
        while let Some((level, operator)) = self.operator().filter(|(level, _)| *level >= least) {
            self.next += 1;
            left = Integer::binary(operator, left, self.binary(level + 1)?);
        }
        Some(left)
    }

    fn operator(&self) -> Option<(usize, &'static str)> {
        let next = self.tokens.get(self.next)?;
        let mut levels = OPERATORS.iter().enumerate();
        levels.find_map(|(level, all)| Some((level, *all.iter().find(|it| *it == next)?)))
    }

    fn operand(&mut self) -> Option<Integer> {
        let start = self.next;
        self.next += 1;
        match *self.tokens.get(start)? {
            "+" => self.operand(),
            "-" => Some(Integer::binary("-", Integer::Literal(0), self.operand()?)),
            "~" => Some(Integer::binary("-", Integer::Literal(-1), self.operand()?)),
            "!" => Some(Integer::binary("==", self.operand()?, Integer::Literal(0))),
            "true" => Some(Integer::Literal(1)),
            "false" => Some(Integer::Literal(0)),
            "sizeof" if self.tokens.get(self.next) != Some(&"(") => {
                while self.accept("*") {}
                self.next += 1;
                while self.tokens.get(self.next) == Some(&"[") {
                    self.next = skip(self.tokens, self.next);
                }
                self.names.value(start..self.next)
            }
            "(" => {
                self.next = closing(self.tokens, start)? + 1;
                let inside = start + 1..self.next - 1;
                if self.names.is_type(inside.clone()) {
                    self.operand()
                } else {
                    parse(self.tokens, inside, self.names)
                }
            }
            word if is_word(word) => self.named(start),
            number => literal(number).map(Integer::Literal),
        }
    }

    /// What starts with a name.
    fn named(&mut self, start: usize) -> Option<Integer> {
        let mut name = start;
        let mut call = None;
        while let Some(&token) = self.tokens.get(self.next) {
            let after = skip(self.tokens, self.next);
            match token {
                "::" | "." | "->" => {
                    name = after;
                    self.next = after + 1;
                    continue;
                }
                "(" => call = Some(self.next + 1..after - 1),
                "[" => {}
                "<" if matches!(self.tokens.get(after), Some(&"(" | &"::"))
                    && after > self.next + 1 => {}
                _ => break,
            }
            self.next = after;
        }
        let name = self.tokens.get(name)?.to_ascii_lowercase();
        let arguments = call.clone().map(|call| split(self.tokens, call)).unwrap_or_default();
        let argument = |index: usize| parse(self.tokens, arguments[index].clone(), self.names);
        let is_cast = call.is_some_and(|call| self.names.is_type(start..call.start - 1));
        let rounds_up = ROUNDS_UP.is_match(&name);
        match (name.as_str(), arguments.len()) {
            ("min", 2) => Some(Integer::binary("min", argument(0)?, argument(1)?)),
            ("max", 2) => Some(Integer::binary("max", argument(0)?, argument(1)?)),
            (_, 2) if rounds_up => Some(argument(0)?.divided_up(argument(1)?)),
            ("ceil" | "ceilf", 1) => self.rounded_up(arguments[0].clone()),
            (_, 1) if is_cast || name == "static_cast" => argument(0),
            _ => self.names.value(start..self.next),
        }
    }

    /// `ceil(a / (float)b)`.
    fn rounded_up(&self, range: Range<usize>) -> Option<Integer> {
        let outermost = super::brackets::outermost(self.tokens, range.clone());
        let slash = outermost.filter(|&index| self.tokens[index] == "/").last()?;
        let dividend = parse(self.tokens, range.start..slash, self.names)?;
        Some(dividend.divided_up(parse(self.tokens, slash + 1..range.end, self.names)?))
    }
}

/// Takes a float too if it is whole, as in `n / 256.0`.
fn literal(token: &str) -> Option<i64> {
    let digits = token.to_ascii_lowercase().replace('\'', "");
    let digits = digits.trim_end_matches(['u', 'l', 'z']);
    if let Some(hexadecimal) = digits.strip_prefix("0x") {
        return i64::from_str_radix(hexadecimal, 16).ok();
    }
    if let Some(binary) = digits.strip_prefix("0b") {
        return i64::from_str_radix(binary, 2).ok();
    }
    let whole = i64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 });
    whole.ok().or_else(|| {
        let float: f64 = digits.trim_end_matches('f').parse().ok()?;
        (float.fract() == 0.0 && float.abs() < 1e15).then_some(float as i64)
    })
}
