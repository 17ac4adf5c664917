//! What the engine and its helpers say to each other.
//!
//! Each message is MessagePack after its length, on a socket that is the helper's standard input.
//! Standard output is left to kernels and vendors' libraries. A request's comment names its reply.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::compile::{Program, Target, Unit};
use crate::device::DeviceInfo;
use crate::execute::{Execution, Job, Programs, Progress};
use crate::reproducer;
use crate::scenario::recipe::Recipe;
use crate::vendor::{Backend, Paths};

/// The argument that makes the binary a helper.
pub const HELPER_FLAG: &str = "--internal-helper";
/// Bounds what a damaged helper can make its parent allocate.
pub const MAX_MESSAGE: usize = 1 << 30;

/// The first message, which has no reply.
#[derive(Debug, Serialize, Deserialize)]
pub struct Setup {
    pub role: Role,
    pub backend: Backend,
    pub paths: Paths,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Role {
    Worker,
    /// With the runtime's library, if one was found.
    Compiler(Option<PathBuf>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum WorkerRequest {
    /// `Discovery`
    Discover,
    /// `Vec<Option<Health>>`
    Health,
    /// `Result<(), String>`. The targets are those of all the runtime's GPUs.
    Open { device: Box<DeviceInfo>, targets: Vec<String> },
    /// [`Update`]s. The recipe and the programs are left out when they are those of the last job.
    Run {
        /// The job's own `recipe` is left empty, because the recipe is sent separately.
        job: Box<Job>,
        recipe: Option<Arc<Recipe>>,
        programs: Option<Programs>,
    },
    /// `Result<String, Stop>`
    Reproduce(Box<reproducer::Request>),
    /// `Result<Probe, String>`
    Probe { program: Arc<Program>, kernel: String, dynamic_shared: u32 },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Update {
    Progress(Progress),
    Finished(Box<Execution>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum CompilerRequest {
    /// `Result<ToolchainInfo, String>`
    Describe,
    /// `Result<Program, BuildError>`
    Build(Target, Unit),
}

pub fn encode(message: &impl Serialize) -> Result<Vec<u8>, rmp_serde::encode::Error> {
    let mut frame = vec![0; 4];
    // Fields are written by name, not by position, because the report's types leave out empty ones.
    rmp_serde::encode::write_named(&mut frame, message)?;
    let length = u32::try_from(frame.len() - 4).unwrap_or(u32::MAX);
    frame[..4].copy_from_slice(&length.to_be_bytes());
    Ok(frame)
}
