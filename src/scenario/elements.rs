//! Turning what a file says of a buffer into its elements.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;

use super::expr::{EvalError, EvalFrame, Formula, Point, Scope};
use super::npy::Shape;
use super::recipe::Values;
use super::{Elements, Type, Variant, specialised};
use crate::device::POISON;
use crate::document::{Diagnostic, Span};

/// Gives the value of any element of a buffer: its initial contents, or its expected ones.
pub enum ElementGenerator<'a> {
    Formula(Formula),
    Stored(Cow<'a, [u8]>),
    /// What a buffer without initial contents starts as.
    Poison,
}

impl ElementGenerator<'_> {
    /// The elements that one thread takes at a time.
    pub const BATCH: usize = 1 << 12;

    pub fn new(
        values: &Values,
        kind: Type,
        len: usize,
        scope: &Scope<'_>,
    ) -> Result<Self, EvalError> {
        if let Some((count, span)) = values.len(kind, scope)?.filter(|(count, _)| *count != len) {
            return Err(Diagnostic::new(
                span,
                format!("this gives {count} elements of {kind}, but {len} are needed"),
            )
            .into());
        }
        Ok(match values {
            Values::Each(expr) => Self::Formula(scope.bind(expr, Some(kind.scalar))?),
            Values::File(..) if scope.trial => return Err(EvalError::Pending),
            Values::File(file) => Self::Stored(file.read(variant(scope)?, kind, len)?.into()),
            Values::List(items, _) => {
                let mut bytes = vec![0; len * kind.size()];
                for (index, (item, place)) in
                    items.iter().zip(bytes.chunks_mut(kind.scalar.size())).enumerate()
                {
                    kind.scalar.store(scope.bits_of_item(item, kind.scalar, index)?, place);
                }
                Self::Stored(bytes.into())
            }
        })
    }

    /// The value at each of these points.
    pub fn bits(
        &self,
        kind: Type,
        frame: &mut EvalFrame<'_>,
        points: &[Point],
    ) -> Result<Vec<u64>, EvalError> {
        match self {
            Self::Formula(formula) => formula.bits(frame, points, kind.scalar),
            Self::Poison => Ok(vec![kind.scalar.load(&[POISON; 8]); points.len()]),
            Self::Stored(bytes) => Ok(load_at(kind, bytes, 0, points)),
        }
    }

    /// Writes the values at these points into `bytes`, which are the elements from `first` on.
    pub fn write(
        &self,
        kind: Type,
        frame: &mut EvalFrame<'_>,
        points: &[Point],
        first: usize,
        bytes: &mut [u8],
    ) -> Result<(), EvalError> {
        let values = self.bits(kind, frame, points)?.into_iter().zip(points);
        specialised!(own = kind.scalar => for (bits, point) in values {
            own().store(bits, &mut bytes[((point.i - first) * kind.components + point.c) * own().size()..]);
        });
        Ok(())
    }

    /// Evaluates the elements with these indices. Stored elements are returned whole, whatever the
    /// indices.
    pub fn collect(
        self,
        kind: Type,
        places: Range<usize>,
        scope: &Scope<'_>,
    ) -> Result<Elements, EvalError> {
        self.collect_where(None, kind, places, scope)
    }

    /// As [`Self::collect`], but a formula gives zero wherever `only` does not hold.
    pub fn collect_where(
        self,
        only: Option<&Formula>,
        kind: Type,
        places: Range<usize>,
        scope: &Scope<'_>,
    ) -> Result<Elements, EvalError> {
        if let Self::Stored(bytes) = self {
            return Ok(bytes.into_owned());
        }
        let len = places.len();
        let mut bytes = vec![0; len * kind.size()];
        let fill = |(batch, bytes): (usize, &mut [u8])| {
            let mut frame = scope.frame(len * kind.components);
            let first = places.start + batch * Self::BATCH;
            Point::blocks(first..first + bytes.len() / kind.size(), kind.components).try_for_each(
                |points| {
                    let points = Formula::select_if(only, &mut frame, points)?;
                    self.write(kind, &mut frame, &points, first, bytes)
                },
            )
        };
        // Starting the thread pool would cost a small case more than all its other work.
        let error = if len <= Self::BATCH {
            fill((0, &mut bytes)).err()
        } else {
            bytes
                .par_chunks_mut(Self::BATCH * kind.size())
                .enumerate()
                .map(fill)
                .find_map_first(Result::err)
        };
        error.map_or(Ok(bytes), Err)
    }
}

/// The values at these points, out of `bytes`, which are the elements from `first` on.
pub fn load_at(kind: Type, bytes: &[u8], first: usize, points: &[Point]) -> Vec<u64> {
    specialised!(own = kind.scalar => points
        .iter()
        .map(|point| own().load(&bytes[((point.i - first) * kind.components + point.c) * own().size()..]))
        .collect())
}

impl Values {
    /// The number of elements, where the values themselves fix it.
    pub fn len(&self, kind: Type, scope: &Scope<'_>) -> Result<Option<(usize, &Span)>, EvalError> {
        let (bytes, span) = match self {
            Self::Each(_) => return Ok(None),
            Self::List(items, span) => (items.len() * kind.scalar.size(), span),
            Self::File(file) => (file.open(variant(scope)?, kind)?.bytes(), &file.span),
        };
        if !bytes.is_multiple_of(kind.size()) {
            let message = format!(
                "this is not a whole number of {kind} elements: it has {bytes} bytes, and each takes {}",
                kind.size()
            );
            return Err(Diagnostic::new(span, message).into());
        }
        Ok(Some((bytes / kind.size(), span)))
    }

    /// The shape of an array that has more than one dimension.
    pub fn shape(&self, kind: Type, scope: &Scope<'_>) -> Option<Shape> {
        let Self::File(file) = self else { return None };
        file.open(scope.variant?, kind).ok()?.into_shape()
    }
}

fn variant<'a>(scope: &Scope<'a>) -> Result<&'a Variant, EvalError> {
    scope.variant.ok_or(EvalError::Pending)
}
