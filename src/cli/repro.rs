//! `hipscope repro`.

use std::io::{self, Write};
use std::sync::OnceLock;

use anyhow::{Context as _, Result, anyhow, bail};
use itertools::Itertools;

use super::{Context, Exit, args, join_unless_bad, output, select};
use crate::device::DeviceInfo;
use crate::engine::Event;
use crate::export::Reproducer;
use crate::report::{self, Report};
use crate::scenario::{Plan, Selected};
use crate::vendor::Backend;

pub async fn repro(context: &Context, args: args::Repro) -> Result<Exit> {
    let ((selected, _), devices) =
        join_unless_bad(select(args.selection), context.devices(args.device.as_slice())).await?;
    let mut devices = devices?;
    let case = selected.iter().flat_map(Selected::cases).exactly_one().map_err(|mut cases| {
        let example = cases
            .next()
            .map(|case| case.command(devices[0].id).replacen(" run ", " repro ", 1))
            .unwrap_or_default();
        anyhow!(
            "that is {} cases, and a reproducer is for one, as in: {example}",
            cases.count() + 1
        )
    })?;
    if case.scenario.recipe.procedure.is_some() {
        bail!(
            "{} is a series of questions to the runtime, not one launch, so it has no reproducer",
            case.scenario.name
        );
    }
    devices.truncate(1);
    let (engine, device) = (&context.engine, &devices[0].clone());
    let capture = engine
        .capture(device, &case)
        .await
        .map_err(|why| anyhow!("{} cannot be reproduced on {}: {why}", case.id(), device.id))?;

    let finished = OnceLock::new();
    let keep = |event| {
        if let Event::Finished(_, result) = event {
            let _ = finished.set(result);
        }
    };
    engine.run(device, vec![case.clone()], args.limits.options(&context.config), &keep).await;
    let report =
        Report { compilers: report::compilers(engine, &devices).await, ..Report::new(devices) };

    let (Plan::Compile(own), Plan::Compile(unit)) = (
        case.unit(device, device.backend)?,
        case.unit(&DeviceInfo { backend: Backend::Hip, ..device.clone() }, Backend::Hip)?,
    ) else {
        bail!("{} has no kernel", case.id())
    };
    let program = engine.build(&device.target(), &[own]).await.remove(0)?;
    let symbol =
        &program.kernel(&unit.kernels[0]).context("the kernel is not in its program")?.symbol;
    let (result, expect_output) =
        (finished.get().context("the case gave no result")?, &case.scenario.recipe.expect_output);
    let text = Reproducer {
        report: &report,
        device,
        result,
        unit: &unit,
        symbol,
        code: &program.code,
        capture: &capture,
        expect_output,
    }
    .write();
    let rules = &case.scenario.recipe.checks;
    if result
        .outcome
        .checks
        .iter()
        .any(|check| !check.passed && rules.iter().any(|rule| rule.says == check.name))
    {
        output::complain(
            "warning",
            "a [[check]] of this case fails, and a reproducer does not repeat those",
        );
    }
    match &args.output {
        Some(path) => output::new_file(path, text.as_bytes())?,
        None => io::stdout().write_all(text.as_bytes())?,
    }
    Ok(Exit::Fine)
}
