//! What the engine is told once, when it starts.

use std::path::PathBuf;

use crate::compile::Cache;
use crate::config::{self, Config};
use crate::scenario::ExpectedFailures;
use crate::vendor::Paths;
use crate::vendor::host_name;

#[derive(Clone, Debug)]
pub struct Settings {
    /// The hipscope binary, which is also every helper.
    pub program: PathBuf,
    pub paths: Paths,
    pub limits: config::RunConfig,
    pub cache: Option<Cache>,
    pub expected: ExpectedFailures,
    /// Where each case that runs leaves its buffers.
    pub save_buffers: Option<PathBuf>,
    /// The file that is locked while a case is timed.
    pub bench_lock: Option<PathBuf>,
}

impl Settings {
    pub fn new(config: &Config, program: PathBuf) -> Self {
        let cache = config::cache_folder().map(|folder| Cache::new(&folder, config.cache.max_size));
        Self {
            program,
            paths: config.paths.clone(),
            limits: config.run.clone(),
            cache,
            expected: ExpectedFailures::default(),
            save_buffers: None,
            bench_lock: config::data_folder().map(|folder| {
                // The nodes of a cluster may share the folder.
                let node = host_name().replace('/', "-");
                folder.join("locks").join(node)
            }),
        }
    }
}
