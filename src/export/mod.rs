//! Results in the forms that other programs and people read.

mod junit;
mod markdown;
mod privacy;
mod repro;

pub use junit::junit;
pub use markdown::{MARKDOWN_OPENING, markdown};
pub use repro::reproducer;
