//! Computing all of a buffer's elements, or finding them in the cache.

use bytes::Bytes;

use super::expr::{EvalError, Expr, STEP_NUMBER, Scope, Use};
use super::recipe::Values;
use super::{ElementCache, ElementGenerator, Type};
use crate::compile::{Digest, digest_of};

/// Everything that is needed to compute the elements of a whole buffer.
pub struct ElementSource<'a> {
    pub values: &'a Values,
    pub kind: Type,
    pub len: usize,
    /// Selects the elements to evaluate. The others are zero.
    pub only: Option<&'a Expr>,
    pub scope: &'a Scope<'a>,
}

impl ElementSource<'_> {
    /// A digest of everything that the elements depend on. It is `None` if they are cheap to
    /// compute, or depend on a kernel's results or instructions.
    pub fn fingerprint(&self) -> Option<Digest> {
        let Self { values, kind, len, only, scope } = *self;
        let (formula, file) = match values {
            Values::Each(expr) => (Some(expr), None),
            Values::File(file) => (None, Some(file.version(scope.variant?)?)),
            Values::List(..) => return None,
        };
        if len <= ElementGenerator::BATCH && !formula.is_some_and(Expr::has_sum) {
            return None;
        }
        let mut variables = Vec::new();
        let mut buffers = Vec::new();
        for (name, usage) in formula.into_iter().chain(only).flat_map(Expr::uses) {
            match usage {
                Use::Variable => variables.push(scope.lookup(&name.text).ok()),
                Use::Buffer => {
                    // `result.NAME` has no slot.
                    let buffer = &scope.buffers[scope.slot(&name.text)?];
                    let contents = buffer.contents.as_deref()?;
                    let digest = buffer.fingerprint.unwrap_or_else(|| blake3::hash(contents));
                    buffers.push((buffer.kind.to_string(), digest));
                }
                Use::Function(_) if name.text == "kernel.emits" => return None,
                Use::Function(_) => {}
            }
        }
        // The seed of a `random()` depends on how many names are defined, and on the step.
        let shape = (kind.to_string(), len, scope.defined(), scope.lookup(STEP_NUMBER).ok());
        Some(digest_of(&(formula, file, only, shape, variables, buffers)))
    }

    pub fn evaluate(&self) -> Result<Bytes, EvalError> {
        let Self { values, kind, len, only, scope } = *self;
        let only = only.map(|only| scope.bind(only, None)).transpose()?;
        let generator = ElementGenerator::new(values, kind, len, scope)?;
        Ok(generator.collect_where(only.as_ref(), kind, 0..len, scope)?.into())
    }

    /// Returns the elements from the scope's cache, computing them first if need be. It is `None`
    /// if there is no cache or they are too large to keep.
    pub fn cached(&self, fingerprint: Digest) -> Result<Option<Bytes>, EvalError> {
        let bytes = self.len * self.kind.size();
        let cache = self.scope.cache.filter(|_| ElementCache::takes(bytes));
        cache.map(|cache| cache.get_or_compute(fingerprint, bytes, || self.evaluate())).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::expr::{Buffer, Constant};

    const LEN: usize = ElementGenerator::BATCH + 1;

    /// `in[i] * factor`, where `in` is `i + offset`, and `tile` is a name that neither uses.
    fn product(cache: &ElementCache, [offset, factor, tile]: [i128; 3]) -> Bytes {
        let kind = "int".parse().unwrap();
        let mut scope = Scope::default();
        scope.cache = Some(cache);
        for (name, value) in [("offset", offset), ("factor", factor), ("tile", tile)] {
            scope.define(name, Constant::Int(value));
        }
        let evaluate = |text, scope: &Scope<'_>| {
            let values = Values::Each(Expr::parse(text, 0).unwrap());
            let source = ElementSource { values: &values, kind, len: LEN, only: None, scope };
            let fingerprint = source.fingerprint();
            (source.cached(fingerprint.unwrap()).unwrap(), fingerprint)
        };
        let (contents, fingerprint) = evaluate("i + offset", &scope);
        scope.buffers.push(Buffer { contents, fingerprint, ..Buffer::new("in", kind, LEN) });
        evaluate("in[i] * factor", &scope).0.unwrap()
    }

    #[test]
    fn elements_are_shared_exactly_when_all_that_they_use_is_the_same() {
        let cache = ElementCache::default();
        let first = product(&cache, [1, 2, 16]);
        assert_eq!(product(&cache, [1, 2, 32]).as_ptr(), first.as_ptr());
        assert_eq!(first[..4], 2_i32.to_le_bytes());
        assert_eq!(product(&cache, [1, 3, 16])[..4], 3_i32.to_le_bytes());
        assert_eq!(product(&cache, [5, 2, 16])[..4], 10_i32.to_le_bytes());
    }
}
