//! What is shown of devices, results and kernels, as styled lines for the explorer and the command
//! line alike.

pub mod comparison;
pub mod contents;
pub mod device;
mod difference;
pub mod doctor;
pub mod finding;
pub mod health;
pub mod highlight;
pub mod kernel;
pub mod report;
pub mod resources;
pub mod result;
mod row;
pub mod speed;
pub mod steps;
pub mod styled;
