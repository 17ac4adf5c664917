//! Comparing a buffer with what was expected of it.

mod differences;
mod tolerance;
mod unordered;

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use bytes::Bytes;
use itertools::Itertools;
use twox_hash::XxHash3_128;

use self::differences::{Criterion, Differences};
use super::contents::Readback;
use super::guards::Guards;
use super::{Check, Stop};
use crate::device::{Device, POISON};
use crate::document::Diagnostic;
use crate::scenario::expr::{Buffer, EvalError, Expr, Formula, Point, Scope};
use crate::scenario::recipe::{Expectation, Expected};
use crate::scenario::{ElementGenerator, ElementSource, Elements};

/// Remembers how each window of a buffer compared, by the window's first element and the hash of
/// its bytes.
///
/// It is for buffers whose expected elements are too many to keep. The second run nearly always
/// gives the same bytes as the first, and hashing them is far cheaper than evaluating again.
#[derive(Default)]
pub struct ComparisonCache(HashMap<(usize, u128), Differences>);

/// One buffer, and what it is compared with.
pub struct Comparison<'a> {
    pub scope: &'a Scope<'a>,
    pub buffer: &'a Buffer,
    pub expectation: &'a Expectation,
    pub observed: &'a Readback,
    /// The same buffer after the case ran on the host.
    pub reference: Option<&'a [u8]>,
    pub guards: &'a Guards,
}

impl Comparison<'_> {
    /// Compares the buffer with `expected`. Returns `None` if there is no element to check.
    pub fn values(
        &self,
        expected: &Expected,
        device: &mut dyn Device,
        cache: Option<&mut ComparisonCache>,
    ) -> Result<Option<Check>, Stop> {
        // This device is the host itself, so there is no reference to compare it with.
        if matches!(expected, Expected::Host(_)) && self.reference.is_none() {
            return Ok(None);
        }
        let cached = self.cached(expected)?;
        let (generator, len) = match &cached {
            Some(elements) => (ElementGenerator::Stored(Cow::Borrowed(elements)), self.buffer.len),
            None => generator(self.scope, self.buffer, expected, self.reference)?,
        };
        // The cache only saves evaluating a formula. Stored elements are as quick to compare as to
        // hash.
        let cache = cache.filter(|_| matches!(generator, ElementGenerator::Formula(_)));
        let only = self.only()?;
        let mut differences = if self.expectation.unordered {
            self.in_any_order(&generator, only.as_ref(), len, device)?
        } else {
            self.in_order(
                &Criterion::Equals(&generator, self.expectation.tolerance),
                only.as_ref(),
                0..len,
                device,
                cache,
            )?
        };
        // `keep` gives fewer elements than the buffer has. The rest must be unchanged.
        let rest = Criterion::Equals(&initial(self.buffer), None);
        differences = differences.merge(self.in_order(
            &rest,
            only.as_ref(),
            len..self.buffer.len,
            device,
            None,
        )?);
        self.conclude(differences, None)
    }

    fn cached(&self, expected: &Expected) -> Result<Option<Bytes>, EvalError> {
        let Some(values) = expected.values() else { return Ok(None) };
        let &Buffer { kind, len, .. } = self.buffer;
        let only = self.expectation.only.as_ref();
        let source = ElementSource { values, kind, len, only, scope: self.scope };
        source.fingerprint().map_or(Ok(None), |fingerprint| source.cached(fingerprint))
    }

    pub fn holds(&self, condition: &Expr, device: &mut dyn Device) -> Result<Option<Check>, Stop> {
        let criterion =
            Criterion::Holds(&self.scope.bind(condition, Some(self.buffer.kind.scalar))?);
        let differences =
            self.in_order(&criterion, self.only()?.as_ref(), 0..self.buffer.len, device, None)?;
        self.conclude(differences, Some(condition))
    }

    /// A failed check if the buffer is not as it was at the start.
    pub fn change(&self, device: &mut dyn Device) -> Result<Option<Check>, Stop> {
        let Buffer { name, len, .. } = self.buffer;
        if self.observed.is_initial(device, self.buffer)? {
            return Ok(None);
        }
        let differences = self.in_order(
            &Criterion::Equals(&initial(self.buffer), None),
            None,
            0..*len,
            device,
            None,
        )?;
        let check =
            differences.describe(self.buffer, None, false, self.buffer.shape.as_ref(), self.guards);
        let context = Some("the kernel takes it as `const`, so it must not change".into());
        Ok((!check.passed).then(|| Check {
            name: format!("{name} is unchanged"),
            context,
            ..check
        }))
    }

    fn only(&self) -> Result<Option<Formula>, EvalError> {
        self.expectation.only.as_ref().map(|expr| self.scope.bind(expr, None)).transpose()
    }

    fn conclude(
        &self,
        differences: Differences,
        condition: Option<&Expr>,
    ) -> Result<Option<Check>, Stop> {
        if differences.checked > 0 {
            let is_sorted = self.expectation.unordered && condition.is_none();
            let values = self.expectation.values.as_ref().and_then(Expected::values);
            let own_shape = values.and_then(|values| values.shape(self.buffer.kind, self.scope));
            let shape = own_shape.as_ref().or(self.buffer.shape.as_ref());
            return Ok(Some(differences.describe(
                self.buffer,
                condition,
                is_sorted,
                shape,
                self.guards,
            )));
        }
        // Nothing was checked. That is deliberate if `only` depends on the case alone, as in `mode
        // == "exact"`. If it depends on the element, it is probably a mistake.
        let is_switch =
            |only: &Expr| !only.uses().is_empty() && !only.mentions("i") && !only.mentions("c");
        match self.expectation.only.as_ref().filter(|only| self.buffer.len > 0 && !is_switch(only))
        {
            Some(only) => {
                let message = format!(
                    "this selects no element of `{}`, so nothing of it would be checked",
                    self.buffer.name
                );
                Err(Diagnostic::new(&only.span, message).into())
            }
            None => Ok(None),
        }
    }

    fn in_order(
        &self,
        criterion: &Criterion<'_>,
        only: Option<&Formula>,
        elements: Range<usize>,
        device: &mut dyn Device,
        mut cache: Option<&mut ComparisonCache>,
    ) -> Result<Differences, Stop> {
        let mut all = Differences::default();
        self.observed.for_each_window(
            device,
            elements,
            self.buffer.kind.size(),
            |start, bytes| {
                let key = cache.as_ref().map(|_| (start, XxHash3_128::oneshot(bytes)));
                let known =
                    cache.as_ref().zip(key).and_then(|(cache, key)| cache.0.get(&key).cloned());
                let found = known.map_or_else(
                    || Differences::find(self.scope, self.buffer, criterion, only, start, bytes),
                    Ok,
                )?;
                if let Some((cache, key)) = cache.as_mut().zip(key) {
                    cache.0.insert(key, found.clone());
                }
                all = std::mem::take(&mut all).merge(found);
                Ok(())
            },
        )?;
        Ok(all)
    }

    fn in_any_order(
        &self,
        generator: &ElementGenerator<'_>,
        only: Option<&Formula>,
        len: usize,
        device: &mut dyn Device,
    ) -> Result<Differences, Stop> {
        let kind = self.buffer.kind;
        let tolerance = self.expectation.tolerance;
        let mut observed = gather(
            self.scope,
            self.buffer,
            &ElementGenerator::Stored(self.observed.whole(device)?),
            len,
            only,
        )?;
        let mut expected = gather(self.scope, self.buffer, generator, len, only)?;
        unordered::pair_up(kind, &mut expected, &mut observed, tolerance);
        let criterion = Criterion::Equals(&ElementGenerator::Stored(expected.into()), tolerance);
        Ok(Differences::find(self.scope, self.buffer, &criterion, None, 0, &observed)?)
    }
}

fn initial(buffer: &Buffer) -> ElementGenerator<'_> {
    buffer.contents.as_deref().map_or(ElementGenerator::Poison, |contents| {
        ElementGenerator::Stored(Cow::Borrowed(contents))
    })
}

/// The expected values, and how many elements they cover.
fn generator<'a>(
    scope: &Scope<'_>,
    buffer: &Buffer,
    expected: &Expected,
    reference: Option<&'a [u8]>,
) -> Result<(ElementGenerator<'a>, usize), EvalError> {
    let &Buffer { ref name, kind, len, .. } = buffer;
    Ok(match (expected, reference) {
        (Expected::Values(values), _) => (ElementGenerator::new(values, kind, len, scope)?, len),
        (Expected::Host(_), None) => {
            return Err(EvalError::Absent(format!(
                "`{name}` is compared with the host, which this is"
            )));
        }
        (Expected::Host(span), Some(bytes))
            if len > 0 && bytes.iter().all(|byte| *byte == POISON) =>
        {
            return Err(Diagnostic::new(
                span,
                format!("on the host, the kernel writes nothing to `{name}`"),
            )
            .into());
        }
        (Expected::Host(_), Some(bytes)) => (ElementGenerator::Stored(Cow::Borrowed(bytes)), len),
        (Expected::Kept { value, condition }, _) => {
            let value = ElementGenerator::Formula(scope.bind(value, Some(kind.scalar))?);
            let condition = scope.bind(condition, None)?;
            let mut frame = scope.frame(len);
            let mut kept = Vec::new();
            for elements in Point::blocks(0..len, 1) {
                let chosen = condition.select(&mut frame, elements)?;
                let points =
                    chosen.iter().flat_map(|it| (0..kind.components).map(|c| it.component(c)));
                let values = value.bits(kind, &mut frame, &points.collect::<Vec<_>>())?;
                kept.extend(
                    values
                        .iter()
                        .flat_map(|bits| bits.to_le_bytes().into_iter().take(kind.scalar.size())),
                );
            }
            let count = kept.len() / kind.size();
            (ElementGenerator::Stored(kept.into()), count)
        }
    })
}

/// All the elements that `expected` gives. For kept values, they are fewer than the buffer has.
pub fn expected_elements(
    scope: &Scope<'_>,
    buffer: &Buffer,
    expected: &Expected,
    reference: Option<&[u8]>,
) -> Result<Elements, EvalError> {
    let (generator, len) = generator(scope, buffer, expected, reference)?;
    generator.collect(buffer.kind, 0..len, scope)
}

/// The elements of which `only` selects any component, packed together. The other components are zero.
fn gather(
    scope: &Scope<'_>,
    buffer: &Buffer,
    generator: &ElementGenerator<'_>,
    len: usize,
    only: Option<&Formula>,
) -> Result<Elements, EvalError> {
    let kind = buffer.kind;
    let mut frame = scope.frame(len * kind.components);
    let mut gathered = Vec::new();
    for points in Point::blocks(0..len, kind.components) {
        let first = points[0].i;
        let mut block = vec![0; points.len() * kind.scalar.size()];
        let points = Formula::select_if(only, &mut frame, points)?;
        generator.write(kind, &mut frame, &points, first, &mut block)?;
        for i in points.iter().map(|point| point.i).dedup() {
            gathered.extend(&block[(i - first) * kind.size()..][..kind.size()]);
        }
    }
    Ok(gathered)
}
