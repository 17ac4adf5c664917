//! What is shown of devices, results and kernels, as styled lines for the explorer and the command
//! line alike.

pub mod comparison;
pub mod device;
pub mod highlight;
pub mod kernel;
mod line;
pub mod result;

pub use line::{Line, Tone, paragraph, table};
