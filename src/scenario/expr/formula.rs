//! Bound expressions, and the state in which they run.

use super::{Buffer, EvalError};
use crate::document::{Diagnostic, Span};
use crate::scenario::Scalar;
use crate::scenario::types::int_to_float;

/// The most operations that one expression may take over a whole buffer.
pub const MAX_OPERATIONS: u64 = 1 << 35;
/// The same for a condition that decides whether a case runs. A front end evaluates those for
/// every case, and must stay responsive.
pub(super) const MAX_QUICK_OPERATIONS: u64 = 10_000;
pub(super) const MAX_NESTED_SUMS: usize = 4;

/// The element that a formula is evaluated for.
pub struct Frame<'a> {
    pub i: usize,
    pub c: usize,
    pub(super) buffers: &'a [Buffer],
    pub(super) counters: [i128; MAX_NESTED_SUMS],
    /// How often the current operation will run in all, judging by the sums around it.
    pub(super) repeats: u64,
    pub(super) max_operations: u64,
    /// Whether this is only a trial, which need not finish long sums.
    pub(super) trial: bool,
    /// The first thing that went wrong. Closures carry on with a zero, which keeps them free of branches.
    pub(super) stop: Option<EvalStop>,
}

pub(super) enum EvalStop {
    Invalid(String),
    Pending,
}

impl Frame<'_> {
    #[cold]
    pub(super) fn fail<T: Default>(&mut self, stop: impl FnOnce() -> EvalStop) -> T {
        self.stop.get_or_insert_with(stop);
        T::default()
    }
}

type Closure<T> = Box<dyn Fn(&mut Frame<'_>) -> T + Send + Sync>;

pub(super) enum Term<T> {
    Constant(T),
    Varying(Closure<T>),
}

/// What an operation gives, or why it gives nothing.
pub(super) type Checked<T> = Result<T, &'static str>;

pub(super) trait Plain: Copy + Default + Send + Sync + 'static {}
impl Plain for i128 {}
impl Plain for f64 {}

impl<T: Plain> Term<T> {
    pub fn varying(closure: impl Fn(&mut Frame<'_>) -> T + Send + Sync + 'static) -> Self {
        Self::Varying(Box::new(closure))
    }

    #[inline]
    pub fn get(&self, frame: &mut Frame<'_>) -> T {
        match self {
            Self::Constant(value) => *value,
            Self::Varying(closure) => closure(frame),
        }
    }

    pub fn map<R: Plain>(
        self,
        operation: impl Fn(T) -> Checked<R> + Send + Sync + 'static,
    ) -> Term<R> {
        self.zip(Term::Constant(0), move |value, _: i128| operation(value))
    }

    /// A constant that fails is left varying, since it may stand in a branch that is never taken.
    pub fn zip<U: Plain, R: Plain>(
        self,
        other: Term<U>,
        operation: impl Fn(T, U) -> Checked<R> + Send + Sync + 'static,
    ) -> Term<R> {
        if let (Self::Constant(a), Term::Constant(b)) = (&self, &other)
            && let Ok(value) = operation(*a, *b)
        {
            return Term::Constant(value);
        }
        Term::varying(move |frame| {
            let (a, b) = (self.get(frame), other.get(frame));
            operation(a, b).unwrap_or_else(|why| frame.fail(|| EvalStop::Invalid(why.into())))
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
    pub fn int(self) -> Checked<Term<i128>> {
        match self {
            Self::Int(term) => Ok(term),
            Self::Float(term) => Ok(term.map(|value| {
                (value.fract() == 0.0).then_some(value as i128).ok_or("expected a whole number")
            })),
            Self::Text(_) => Err("expected a number, not text"),
        }
    }

    pub fn float(self) -> Checked<Term<f64>> {
        match self {
            Self::Float(term) => Ok(term),
            other => Ok(other.int()?.map(|value| Ok(int_to_float(value)))),
        }
    }

    /// Zero for false, and anything else for true.
    pub fn truth(self) -> Checked<Term<i128>> {
        match self {
            Self::Float(term) => Ok(term.map(|value| Ok((value != 0.0).into()))),
            other => other.int(),
        }
    }

    pub fn text(self) -> Checked<String> {
        match self {
            Self::Text(text) => Ok(text),
            _ => Err("expected text"),
        }
    }
}

pub struct Formula {
    pub(super) bound: Bound,
    pub(super) span: Span,
}

impl Formula {
    /// The value as the bits of `scalar`, which must be able to hold it.
    #[inline]
    pub fn bits(&self, frame: &mut Frame<'_>, scalar: Scalar) -> Result<u64, EvalError> {
        let misfit = |frame: &mut Frame<'_>, value: &dyn std::fmt::Debug, whole: bool| {
            let why = if whole {
                "is out of range for"
            } else {
                "is not a whole number, so it does not fit"
            };
            frame.fail(|| EvalStop::Invalid(format!("{value:?} {why} {scalar}")))
        };
        let bits = match &self.bound {
            Bound::Int(term) => {
                let value = term.get(frame);
                scalar.encode_int(value).unwrap_or_else(|| misfit(frame, &value, true))
            }
            Bound::Float(term) => {
                let value = term.get(frame);
                scalar
                    .encode_float(value)
                    .unwrap_or_else(|| misfit(frame, &value, value.fract() == 0.0))
            }
            Bound::Text(_) => {
                frame.fail(|| EvalStop::Invalid("expected a number, not text".into()))
            }
        };
        self.checked(frame, bits)
    }

    pub fn holds(&self, frame: &mut Frame<'_>) -> Result<bool, EvalError> {
        Ok(self.bits(frame, Scalar::Double)? << 1 != 0)
    }

    #[inline]
    pub(super) fn checked<T>(&self, frame: &mut Frame<'_>, value: T) -> Result<T, EvalError> {
        if frame.stop.is_none() { Ok(value) } else { Err(self.error(frame)) }
    }

    #[cold]
    fn error(&self, frame: &mut Frame<'_>) -> EvalError {
        match frame.stop.take() {
            Some(EvalStop::Invalid(why)) if frame.i > 0 => {
                Diagnostic::new(&self.span, format!("{why} (at i = {})", frame.i)).into()
            }
            Some(EvalStop::Invalid(why)) => Diagnostic::new(&self.span, why).into(),
            Some(EvalStop::Pending) | None => EvalError::Pending,
        }
    }
}
