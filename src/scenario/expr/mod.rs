//! The expressions of scenario files.
//!
//! An [`Expr`] is parsed once. For each case it is bound to a [`Scope`], which folds everything that
//! is constant and leaves a [`Formula`]: typed closures that run once for each element.

mod ast;
mod bind;
mod buffer;
mod constant;
mod cpp;
mod error;
mod evaluate;
mod formula;
mod functions;
mod parse;
mod pointer;
mod scope;
#[cfg(test)]
mod tests;

pub use ast::{Expr, Name, RESULT_PREFIX, TextComparison, Use};
pub use buffer::Buffer;
pub use constant::Constant;
pub use cpp::CppNames;
pub use error::EvalError;
pub use formula::{EvalFrame, Formula, Point};
pub(super) use functions::check_call;
pub(super) use scope::{DEVICE_NAMES, KERNEL_NAMES};
pub use scope::{KernelFacts, STEP_NUMBER, Scope};
