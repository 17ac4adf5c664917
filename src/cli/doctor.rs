//! `hipscope doctor`.

use anyhow::Result;
use futures::future::join_all;
use serde::Serialize;

use super::exit::Exit;
use super::invocation::Invocation;
use super::{args, output};
use crate::doctor::Chain;
use crate::engine::RunOptions;
use crate::present::doctor::chains;
use crate::present::styled::{Line, Tone};
use crate::vendor::Backend;

#[derive(Serialize)]
struct Diagnosis {
    /// Whether a kernel ran on a GPU.
    ok: bool,
    backends: Vec<Chain>,
}

pub async fn doctor(invocation: &Invocation, args: &args::Doctor) -> Result<Exit> {
    let options = RunOptions::once(invocation.config.run.timeout);
    let backends =
        join_all(Backend::GPUS.map(|backend| Chain::walk(&invocation.engine, backend, options)))
            .await;
    let diagnosis = Diagnosis { ok: backends.iter().any(Chain::has_run_a_kernel), backends };
    if args.json {
        output::json(&diagnosis)?;
    } else {
        let verdict = if diagnosis.ok {
            Line::of(Tone::GOOD, "A kernel ran on a GPU.")
        } else {
            Line::of(Tone::BAD, "No kernel ran on a GPU.")
        };
        output::print(chains(&diagnosis.backends).into_iter().chain([Line::default(), verdict]))?;
    }
    Ok(if diagnosis.ok { Exit::Success } else { Exit::Failed })
}
