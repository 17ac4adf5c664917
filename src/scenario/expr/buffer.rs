//! A buffer as expressions see it.

use bytes::Bytes;

use crate::compile::Digest;
use crate::scenario::Type;
use crate::scenario::npy::Shape;

#[derive(Clone)]
pub struct Buffer {
    pub name: String,
    pub kind: Type,
    pub len: usize,
    /// The shape of the NumPy array that gives its values, if that has more than one dimension.
    pub shape: Option<Shape>,
    /// The initial contents. Absent for poison, and during a trial.
    pub contents: Option<Bytes>,
    /// A digest of what the initial contents were computed from, which saves hashing large ones.
    pub fingerprint: Option<Digest>,
    /// What it holds now, while an expression that reads `result.NAME` is being evaluated.
    pub result: Option<Bytes>,
}

impl Buffer {
    pub fn new(name: &str, kind: Type, len: usize) -> Self {
        Self {
            name: name.into(),
            kind,
            len,
            shape: None,
            contents: None,
            fingerprint: None,
            result: None,
        }
    }

    pub fn bytes(&self) -> usize {
        self.len * self.kind.size()
    }
}
