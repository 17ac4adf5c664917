//! `hipscope repro`.

use std::io::{self, Write};
use std::sync::OnceLock;

use anyhow::{Context as _, Result, anyhow};
use itertools::Itertools;

use super::args;
use super::exit::Exit;
use super::invocation::Invocation;
use super::select::{join_unless_bad, select};
use crate::document::create_new;
use crate::engine::Event;
use crate::export::reproducer;
use crate::scenario::Selected;

pub async fn repro(invocation: &Invocation, args: args::Repro) -> Result<Exit> {
    let ((selected, _), devices) =
        join_unless_bad(select(args.selection), invocation.devices(args.device.as_slice())).await?;
    let devices = devices?;
    let case = selected.iter().flat_map(Selected::cases).exactly_one().map_err(|mut cases| {
        let example =
            cases.next().map(|case| case.command_with("repro", devices[0].id)).unwrap_or_default();
        anyhow!(
            "that is {} cases, and a reproducer is for one, as in: {example}",
            cases.count() + 1
        )
    })?;
    let engine = &invocation.engine;
    let device = devices[0].clone();

    let finished = OnceLock::new();
    let keep = |event| {
        if let Event::Finished(_, result) = event {
            let _ = finished.set(result);
        }
    };
    engine.run(&device, vec![case.clone()], args.limits.options(&invocation.config), &keep).await;
    let result = finished.get().context("the case gave no result")?;
    let text = reproducer(engine, &device, &case, result).await.map_err(|why| anyhow!(why))?;
    match &args.output {
        Some(path) => create_new(path, text.as_bytes())?,
        None => io::stdout().write_all(text.as_bytes())?,
    }
    Ok(Exit::Success)
}
