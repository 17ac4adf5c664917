//! C's expression grammar, with sizes such as `64 KiB` as literals.

use winnow::LocatingSlice;
use winnow::ascii::{digit0, digit1, hex_digit1, multispace0};
use winnow::combinator::{alt, delimited, opt, preceded, repeat};
use winnow::error::{ContextError, ParserError};
use winnow::prelude::*;
use winnow::stream::Location;
use winnow::token::{one_of, take_till, take_while};

use super::ast::{Expr, Name, Node, Operator};
use super::constant::Constant;
use crate::document::Diagnostic;
use crate::scenario::Type;

const MAX_LENGTH: usize = 2000;
/// Bounds the recursion here and in everything that walks the tree.
const MAX_DEPTH: usize = 100;

/// The binary operators and their precedence. `<<` must come before `<`, and so on, because the
/// first match wins.
pub(super) const OPERATORS: &[(&str, u8, Operator)] = &[
    ("||", 1, Operator::Or),
    ("&&", 2, Operator::And),
    ("|", 3, Operator::BitOr),
    ("^", 4, Operator::BitXor),
    ("&", 5, Operator::BitAnd),
    ("==", 6, Operator::Equal),
    ("!=", 6, Operator::NotEqual),
    ("<<", 8, Operator::ShiftLeft),
    (">>", 8, Operator::ShiftRight),
    ("<=", 7, Operator::LessOrEqual),
    (">=", 7, Operator::GreaterOrEqual),
    ("<", 7, Operator::Less),
    (">", 7, Operator::Greater),
    ("+", 9, Operator::Add),
    ("-", 9, Operator::Subtract),
    ("*", 10, Operator::Multiply),
    ("/", 10, Operator::Divide),
    ("%", 10, Operator::Remainder),
];

type Cursor<'a> = LocatingSlice<&'a str>;

impl Expr {
    /// Parses `text`, which starts at byte `offset` of its file.
    pub fn parse(text: &str, offset: usize) -> Result<Self, Diagnostic> {
        let span = offset..offset + text.len();
        Ok(Self { node: parse(text, offset)?, text: text.to_owned(), span })
    }
}

fn parse(text: &str, offset: usize) -> Result<Node, Diagnostic> {
    if text.len() > MAX_LENGTH {
        return Err(Diagnostic::new(
            &(offset..offset + 1),
            format!("an expression may have at most {MAX_LENGTH} characters"),
        ));
    }
    let mut parser = ExprParser { input: LocatingSlice::new(text), offset };
    let node = parser.conditional(0)?;
    if parser.input.trim().is_empty() {
        Ok(node)
    } else {
        Err(parser.diagnostic("expected an operator"))
    }
}

struct ExprParser<'a> {
    input: Cursor<'a>,
    offset: usize,
}

impl<'a> ExprParser<'a> {
    fn position(&self) -> usize {
        self.offset + self.input.current_token_start()
    }

    fn diagnostic(&mut self, message: &str) -> Diagnostic {
        self.token("");
        Diagnostic::new(&(self.position()..self.position() + 1), message)
    }

    /// Consumes what `parser` matches after any white space, or nothing.
    fn token<T>(&mut self, parser: impl Parser<Cursor<'a>, T, ContextError>) -> Option<T> {
        opt(preceded(multispace0, parser)).parse_next(&mut self.input).ok()?
    }

    fn expect(&mut self, symbol: char) -> Result<(), Diagnostic> {
        self.token(symbol).map(drop).ok_or_else(|| self.diagnostic(&format!("expected `{symbol}`")))
    }

    fn conditional(&mut self, depth: usize) -> Result<Node, Diagnostic> {
        let condition = self.binary(1, depth)?;
        if self.token('?').is_none() {
            return Ok(condition);
        }
        let chosen = self.conditional(depth + 1)?;
        self.expect(':')?;
        Ok(Node::Conditional(Box::new([condition, chosen, self.conditional(depth + 1)?])))
    }

    fn binary(&mut self, weakest: u8, mut depth: usize) -> Result<Node, Diagnostic> {
        let mut left = self.operand(depth)?;
        loop {
            let rest = self.input.trim_start();
            let next = OPERATORS.iter().find(|(symbol, ..)| rest.starts_with(symbol));
            let Some(&(symbol, precedence, operator)) =
                next.filter(|operator| operator.1 >= weakest)
            else {
                return Ok(left);
            };
            self.token(symbol);
            depth += 1;
            left = Node::Binary(operator, Box::new([left, self.binary(precedence + 1, depth)?]));
        }
    }

    fn operand(&mut self, depth: usize) -> Result<Node, Diagnostic> {
        if depth > MAX_DEPTH {
            return Err(
                self.diagnostic(&format!("an expression may nest at most {MAX_DEPTH} operations"))
            );
        }
        if let Some(operator) = self.token(one_of(['-', '+', '!', '~'])) {
            return Ok(Node::Unary(operator, Box::new(self.operand(depth + 1)?)));
        }
        if self.token('(').is_some() {
            let inner = self.conditional(depth + 1)?;
            return self.expect(')').map(|()| inner);
        }
        let quoted = |quote| delimited(quote, take_till(0.., quote), quote);
        if let Some(text) = self.token(alt((quoted('"'), quoted('\'')))) {
            return Ok(Node::Constant(Constant::Text(text.to_owned())));
        }
        match self.name() {
            Some(name) => self.after_name(name, depth + 1),
            None => self.number().map(Node::Constant),
        }
    }

    fn name(&mut self) -> Option<Name> {
        let dotted = (word, repeat::<_, _, (), _, _>(0.., (alt((".", "::")), word))).take();
        let (text, span) = self.token(dotted.with_span())?;
        Some(Name { text: text.to_owned(), span: self.offset + span.start..self.offset + span.end })
    }

    fn after_name(&mut self, name: Name, depth: usize) -> Result<Node, Diagnostic> {
        if self.token('[').is_some() {
            let index = self.conditional(depth)?;
            self.expect(']')?;
            let component = self
                .token(preceded('.', one_of(['x', 'y', 'z', 'w'])))
                .and_then(|letter| "xyzw".find(letter));
            return Ok(Node::Element(name, Box::new(index), component));
        }
        if self.token('(').is_none() {
            return Ok(named_constant(&name.text).map_or(Node::Variable(name), Node::Constant));
        }
        let mut arguments = Vec::new();
        while self.token(')').is_none() {
            if !arguments.is_empty() {
                self.token(',').ok_or_else(|| self.diagnostic("expected `,` or `)`"))?;
            }
            arguments.push(self.conditional(depth)?);
        }
        match (name.text.as_str(), &arguments[..]) {
            ("sum", [Node::Variable(counter), count, term]) => {
                Ok(Node::Sum(counter.clone(), Box::new([count.clone(), term.clone()])))
            }
            ("sum", _) => Err(Diagnostic::new(&name.span, "a sum is written sum(k, count, term)")),
            ("sizeof", [Node::Variable(bare)]) if bare.text.parse::<Type>().is_ok() => {
                Ok(Node::Call(name, vec![Node::Constant(Constant::Text(bare.text.clone()))]))
            }
            _ => Ok(Node::Call(name, arguments)),
        }
    }

    fn number(&mut self) -> Result<Constant, Diagnostic> {
        let start = self.diagnostic("expected a number, a name or `(`");
        let mantissa = alt(((digit1, opt(('.', digit0))).void(), ('.', digit1).void()));
        let decimal = (mantissa, opt((one_of(['e', 'E']), opt(one_of(['+', '-'])), digit1))).take();
        let hexadecimal = (alt(("0x", "0X")), hex_digit1).take();
        let digits = self.token(alt((hexadecimal, decimal))).ok_or_else(|| start.clone())?;
        let suffix = self.token(word).unwrap_or_default();
        literal(digits, suffix)
            .map_err(|message| Diagnostic::new(&(start.span.start..self.position()), message))
    }
}

fn word<'a, E: ParserError<Cursor<'a>>>(input: &mut Cursor<'a>) -> Result<&'a str, E> {
    let rest = take_while(0.., |c: char| c.is_ascii_alphanumeric() || c == '_');
    (one_of(|c: char| c.is_ascii_alphabetic() || c == '_'), rest).take().parse_next(input)
}

fn named_constant(name: &str) -> Option<Constant> {
    match name {
        "true" | "false" => Some(Constant::Int((name == "true").into())),
        "inf" | "INFINITY" => Some(Constant::Float(f64::INFINITY)),
        "nan" | "NAN" => Some(Constant::Float(f64::NAN)),
        "M_PI" => Some(Constant::Float(std::f64::consts::PI)),
        _ => None,
    }
}

fn literal(digits: &str, suffix: &str) -> Result<Constant, String> {
    let too_large = || format!("{digits} does not fit in 64 bits");
    let whole = digits.bytes().all(|digit| digit.is_ascii_digit());
    let number = match digits.to_lowercase().strip_prefix("0x") {
        Some(hex) => Constant::Int(u64::from_str_radix(hex, 16).map_err(|_| too_large())?.into()),
        None if whole && digits.len() > 1 && digits.starts_with('0') => {
            return Err("drop the leading zero, which C reads as octal".into());
        }
        None if whole => Constant::Int(digits.parse::<u64>().map_err(|_| too_large())?.into()),
        None => Constant::Float(digits.parse().map_err(|_| too_large())?),
    };
    let unit = ["b", "kib", "mib", "gib"]
        .iter()
        .position(|unit| suffix.eq_ignore_ascii_case(unit))
        .map(|power| 1_i128 << (10 * power));
    match (number, suffix.to_lowercase().as_str(), unit) {
        (Constant::Int(number), _, Some(unit)) => Ok(Constant::Int(number * unit)),
        (Constant::Float(number), _, Some(unit)) => Ok(Constant::Float(number * unit as f64)),
        (Constant::Float(number), "f", _) => Ok(Constant::Float((number as f32).into())),
        (number, "", _) | (number @ Constant::Int(_), "u" | "l" | "ul" | "ll" | "ull", _) => {
            Ok(number)
        }
        (_, "k" | "kb" | "m" | "mb" | "g" | "gb", _) => Err(format!(
            "`{suffix}` can mean a power of 1000 or of 1024; write {}iB, or the number itself",
            suffix[..1].to_uppercase()
        )),
        _ => Err(format!("expected an operator, not `{suffix}`")),
    }
}
