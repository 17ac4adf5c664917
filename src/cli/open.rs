//! `hipscope open`.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::{Context, Exit, args, resolve};
use crate::compile::Target;
use crate::scenario::Selection;
use crate::tui::{self, Start};

pub async fn open(context: &Context, args: args::Open) -> Result<Exit> {
    if !io::stdout().is_terminal() {
        bail!("the explorer needs a terminal; `hipscope run` does the same without one");
    }
    let named = !args.selection.terms.is_empty();
    let (selected, problems) =
        resolve(Selection { bare_kernels: Some(args.targets.kernels), ..args.selection }).await?;
    let mut targets = args.targets.archs.iter().map(|name| Target::named(name)).collect_vec();
    if targets.is_empty() {
        targets = selected
            .iter()
            .filter(|it| it.scenario.is_bare())
            .flat_map(|it| it.scenario.built_for())
            .unique()
            .collect();
    }
    let start = Start {
        selected,
        problems,
        named,
        devices: args.on.devices,
        targets,
        options: args.limits.options(&context.config),
    };
    let signal = tui::explore(Arc::clone(&context.engine), &context.config.explorer, start).await?;
    Ok(signal.map_or(Exit::Fine, Exit::Signalled))
}
