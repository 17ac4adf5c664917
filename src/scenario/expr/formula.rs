//! Bound expressions, and the state in which they run.
//!
//! Each operation works through a block of points at a time. Calling a closure costs more than
//! most operations do, and a block shares that cost among its points.

use std::ops::Range;

use super::buffer::Buffer;
use super::error::EvalError;
use crate::document::{Diagnostic, Span};
use crate::scenario::types::int_to_float;
use crate::scenario::{Scalar, specialised};

/// The most operations that one expression may take over a whole buffer.
pub const MAX_OPERATIONS: u64 = 1 << 35;
/// The same for a condition that decides whether a case runs. A front end evaluates those for
/// every case, and must stay responsive.
pub(super) const MAX_QUICK_OPERATIONS: u64 = 10_000;
pub(super) const MAX_NESTED_SUMS: usize = 4;

/// Enough points to outweigh a call, and few enough to stay in the fastest cache.
pub const BLOCK: usize = 256;

/// One component of one element, for which a formula is evaluated.
#[derive(Clone, Copy, Default)]
pub struct Point {
    pub i: usize,
    pub c: usize,
    /// The current counters of the enclosing sums.
    pub(super) counters: [u64; MAX_NESTED_SUMS],
}

impl Point {
    pub fn component(self, c: usize) -> Self {
        Self { c, ..self }
    }

    /// Every component of these elements in order, as blocks of whole elements.
    pub fn blocks(elements: Range<usize>, components: usize) -> impl Iterator<Item = Vec<Self>> {
        let point = |i, c| Self { i, c, ..Self::default() };
        let per_block = BLOCK / components;
        elements.clone().step_by(per_block).map(move |first| {
            let block = first..elements.end.min(first + per_block);
            match components {
                1 => block.map(|i| point(i, 0)).collect(),
                _ => block.flat_map(|i| (0..components).map(move |c| point(i, c))).collect(),
            }
        })
    }
}

/// What the operations of a formula share while it is evaluated.
pub struct EvalFrame<'a> {
    pub(super) buffers: &'a [Buffer],
    /// How often the current operation will run in all, judging by the sums around it.
    pub(super) repeats: u64,
    pub(super) max_operations: u64,
    /// Whether this is only a trial, which need not finish long sums.
    pub(super) trial: bool,
    /// The first element at which evaluation failed, and why. The failed operation gives zero, so
    /// that loops need no early exit.
    pub(super) stop: Option<(usize, EvalStop)>,
}

pub(super) enum EvalStop {
    Invalid(String),
    Pending,
}

impl EvalFrame<'_> {
    #[cold]
    pub(super) fn fail<T: Default>(&mut self, point: &Point, stop: impl FnOnce() -> EvalStop) -> T {
        if self.stop.as_ref().is_none_or(|(i, _)| point.i < *i) {
            self.stop = Some((point.i, stop()));
        }
        T::default()
    }

    #[inline]
    fn settle<T: Default>(
        &mut self,
        points: &[Point],
        results: impl Iterator<Item = OpResult<T>>,
    ) -> Vec<T> {
        let settle = |(result, point): (OpResult<T>, _)| {
            result.unwrap_or_else(|why| self.fail(point, || EvalStop::Invalid(why.into())))
        };
        results.zip(points).map(settle).collect()
    }
}

/// Gives one value for each point.
type Closure<T> = Box<dyn Fn(&mut EvalFrame<'_>, &[Point]) -> Vec<T> + Send + Sync>;

/// A value that is either known when the expression is bound, or computed for each point.
pub(super) enum Term<T> {
    Constant(T),
    Varying(Closure<T>),
}

/// What an operation gives, or why it gives nothing.
pub(super) type OpResult<T> = Result<T, &'static str>;

pub(super) trait Numeric: Copy + Default + Send + Sync + 'static {}
impl Numeric for i128 {}
impl Numeric for f64 {}

impl<T: Numeric> Term<T> {
    pub fn varying(
        closure: impl Fn(&mut EvalFrame<'_>, &[Point]) -> Vec<T> + Send + Sync + 'static,
    ) -> Self {
        Self::Varying(Box::new(closure))
    }

    pub fn of_point(value: impl Fn(&Point) -> T + Send + Sync + 'static) -> Self {
        Self::varying(move |_, points| points.iter().map(&value).collect())
    }

    pub fn get(&self, frame: &mut EvalFrame<'_>, points: &[Point]) -> Vec<T> {
        match self {
            Self::Constant(value) => vec![*value; points.len()],
            Self::Varying(closure) => closure(frame, points),
        }
    }

    pub fn get_one(&self, frame: &mut EvalFrame<'_>) -> T {
        match self {
            Self::Constant(value) => *value,
            Self::Varying(closure) => closure(frame, &[Point::default()])[0],
        }
    }

    /// Each side is evaluated only at the points that take it, since it may have no value elsewhere.
    pub fn either(condition: Term<i128>, chosen: Self, otherwise: Self) -> Self {
        Self::varying(move |frame, points| {
            let conditions = condition.get(frame, points);
            let mut side = |term: &Self, wanted: bool| {
                let taking = points
                    .iter()
                    .zip(&conditions)
                    .filter(|(_, condition)| (**condition != 0) == wanted);
                term.get(frame, &taking.map(|(point, _)| *point).collect::<Vec<_>>()).into_iter()
            };
            let (mut chosen, mut otherwise) = (side(&chosen, true), side(&otherwise, false));
            conditions
                .iter()
                .filter_map(
                    |condition| if *condition != 0 { chosen.next() } else { otherwise.next() },
                )
                .collect()
        })
    }

    pub fn map<R: Numeric>(
        self,
        operation: impl Fn(T) -> OpResult<R> + Send + Sync + 'static,
    ) -> Term<R> {
        self.zip(Term::Constant(0), move |value, _: i128| operation(value))
    }

    /// Combines two terms, and folds them if both are constant. A constant operation that fails is
    /// not folded, since it may be in a branch that is never taken.
    pub fn zip<U: Numeric, R: Numeric>(
        self,
        other: Term<U>,
        operation: impl Fn(T, U) -> OpResult<R> + Send + Sync + 'static,
    ) -> Term<R> {
        if let (Self::Constant(a), Term::Constant(b)) = (&self, &other)
            && let Ok(value) = operation(*a, *b)
        {
            return Term::Constant(value);
        }
        // Most operations have a constant on the right, as in `i % 8`.
        if let Term::Constant(b) = other {
            return Term::varying(move |frame, points| {
                let left = self.get(frame, points);
                frame.settle(points, left.iter().map(|a| operation(*a, b)))
            });
        }
        Term::varying(move |frame, points| {
            let (left, right) = (self.get(frame, points), other.get(frame, points));
            frame.settle(points, left.iter().zip(&right).map(|(a, b)| operation(*a, *b)))
        })
    }
}

/// Integers are wide enough to hold both `long` and `ulong` exactly. Truth is an integer, as in C.
pub(super) enum Bound {
    Int(Term<i128>),
    Float(Term<f64>),
    /// Text comes only from axes, devices and literals, so it never varies.
    Text(String),
}

impl Bound {
    pub fn int(self) -> OpResult<Term<i128>> {
        match self {
            Self::Int(term) => Ok(term),
            Self::Float(term) => Ok(term.map(|value| {
                (value.fract() == 0.0).then_some(value as i128).ok_or("expected a whole number")
            })),
            Self::Text(_) => Err("expected a number, not text"),
        }
    }

    pub fn float(self) -> OpResult<Term<f64>> {
        match self {
            Self::Float(term) => Ok(term),
            other => Ok(other.int()?.map(|value| Ok(int_to_float(value)))),
        }
    }

    /// Zero for false, and anything else for true.
    pub fn truth(self) -> OpResult<Term<i128>> {
        match self {
            Self::Float(term) => Ok(term.map(|value| Ok((value != 0.0).into()))),
            other => other.int(),
        }
    }

    pub fn text(self) -> OpResult<String> {
        match self {
            Self::Text(text) => Ok(text),
            _ => Err("expected text"),
        }
    }
}

/// An expression that is bound to one case, and ready to be evaluated for many elements.
pub struct Formula {
    pub(super) bound: Bound,
    pub(super) span: Span,
}

impl Formula {
    /// The value at each point, as the bits of `scalar`, which must be able to hold it.
    pub fn bits(
        &self,
        frame: &mut EvalFrame<'_>,
        points: &[Point],
        scalar: Scalar,
    ) -> Result<Vec<u64>, EvalError> {
        let bits = match &self.bound {
            Bound::Int(term) => {
                let values = term.get(frame, points);
                let mut refuse =
                    |value: i128, point| frame.fail(point, || misfit(value, true, scalar));
                let values = values.into_iter().zip(points);
                specialised!(own = scalar => values
                    .map(|(value, point)| own().encode_int(value).unwrap_or_else(|| refuse(value, point)))
                    .collect())
            }
            Bound::Float(term) => {
                let values = term.get(frame, points);
                let mut refuse = |value: f64, point| {
                    frame.fail(point, || misfit(value, value.fract() == 0.0, scalar))
                };
                let values = values.into_iter().zip(points);
                specialised!(own = scalar => values
                    .map(|(value, point)| own().encode_float(value).unwrap_or_else(|| refuse(value, point)))
                    .collect())
            }
            Bound::Text(_) => {
                return Err(Diagnostic::new(&self.span, "expected a number, not text").into());
            }
        };
        self.checked(frame, bits)
    }

    pub fn holds(
        &self,
        frame: &mut EvalFrame<'_>,
        points: &[Point],
    ) -> Result<Vec<bool>, EvalError> {
        // The shift drops the sign, so that -0 is false too.
        Ok(self.bits(frame, points, Scalar::Double)?.iter().map(|bits| bits << 1 != 0).collect())
    }

    /// The points at which it holds.
    pub fn select(
        &self,
        frame: &mut EvalFrame<'_>,
        mut points: Vec<Point>,
    ) -> Result<Vec<Point>, EvalError> {
        let mut holds = self.holds(frame, &points)?.into_iter();
        points.retain(|_| holds.next() == Some(true));
        Ok(points)
    }

    /// The same as [`Self::select`], but with no condition it keeps every point.
    pub fn select_if(
        condition: Option<&Self>,
        frame: &mut EvalFrame<'_>,
        points: Vec<Point>,
    ) -> Result<Vec<Point>, EvalError> {
        match condition {
            Some(condition) => condition.select(frame, points),
            None => Ok(points),
        }
    }

    pub(super) fn checked<T>(&self, frame: &mut EvalFrame<'_>, value: T) -> Result<T, EvalError> {
        match frame.stop.take() {
            None => Ok(value),
            Some((0, EvalStop::Invalid(why))) => Err(Diagnostic::new(&self.span, why).into()),
            Some((i, EvalStop::Invalid(why))) => {
                Err(Diagnostic::new(&self.span, format!("{why} (at i = {i})")).into())
            }
            Some((_, EvalStop::Pending)) => Err(EvalError::Pending),
        }
    }
}

fn misfit(value: impl std::fmt::Debug, is_whole: bool, scalar: Scalar) -> EvalStop {
    let why =
        if is_whole { "is out of range for" } else { "is not a whole number, so it does not fit" };
    EvalStop::Invalid(format!("{value:?} {why} {scalar}"))
}
