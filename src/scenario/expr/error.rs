//! Why an expression has no value.

use crate::document::Diagnostic;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum EvalError {
    #[error(transparent)]
    Invalid(#[from] Diagnostic),
    /// It needs something that this device or kernel does not have. The text says what.
    #[error("{0}")]
    Absent(String),
    /// It needs a device, a kernel or a buffer's contents, and those are not there yet.
    #[error("it depends on a device or a running kernel")]
    Pending,
}
