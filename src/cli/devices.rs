//! `hipscope devices`.

use anyhow::{Result, ensure};
use itertools::Itertools;
use strum::VariantArray;

use super::exit::Exit;
use super::invocation::Invocation;
use super::{args, output};
use crate::device::{DeviceId, DeviceInfo};
use crate::present::device::{self, Row};
use crate::present::doctor::why_absent;
use crate::present::styled::{Line, Tone, table};
use crate::report::{self, Report};
use crate::vendor::Backend;

pub async fn devices(invocation: &Invocation, args: &args::Devices) -> Result<Exit> {
    let devices = if args.devices.is_empty() {
        let found = invocation.engine.discover_all(Backend::VARIANTS).await;
        let devices = found.iter().flat_map(|found| found.devices.clone());
        // `host64` differs from `host` only in its wave size.
        let devices = devices.filter(|device| device.id != DeviceId::HOST64).collect_vec();
        if devices.iter().all(|device| device.backend == Backend::Host) {
            output::diagnostic("note", "no GPU was found");
            output::eprint(why_absent(&found));
        }
        devices
    } else {
        invocation.devices(&args.devices).await?
    };
    if args.json {
        output::json(&Report {
            compilers: report::compilers(&invocation.engine, &devices).await,
            ..Report::new(devices)
        })?;
    } else if args.diff {
        let compared = devices
            .iter()
            .filter(|device| device.backend != Backend::Host || !args.devices.is_empty())
            .collect_vec();
        ensure!(compared.len() > 1, "--diff needs two devices");
        for other in &compared[1..] {
            output::print(difference(compared[0], other))?;
        }
    } else {
        for device in &devices {
            output::print(properties(device))?;
        }
    }
    Ok(Exit::Success)
}

fn properties(device: &DeviceInfo) -> Vec<Line> {
    let cells = |row: &Row| {
        let has_remark = row.note.is_some() || row.has_room_for_remark();
        let cells = [Line::plain(&row.name).indented(4), Line::plain(&row.value)];
        cells.into_iter().chain(has_remark.then(|| row.remark())).collect()
    };
    let mut lines = vec![device::title(device)];
    for group in
        device::rows(device, &device::known_quirks(device)).chunk_by(|a, b| a.group == b.group)
    {
        lines.push(Line::of(Tone::Strong, group[0].group).indented(2));
        lines.extend(table(group.iter().map(cells).collect()));
    }
    lines.push(Line::default());
    lines
}

fn difference(first: &DeviceInfo, other: &DeviceInfo) -> Vec<Line> {
    const WIDEST_VALUE: usize = 60;
    let header =
        vec![Line::default(), Line::of(Tone::Accent, first.id), Line::of(Tone::Accent, other.id)];
    let [own, others] = [first, other].map(|it| device::rows(it, &device::known_quirks(it)));
    // A quirk's sentence would push the second column out of view.
    let cell = |value| Line::plain(value).clipped(WIDEST_VALUE);
    let rows = device::differences(&own, &others)
        .into_iter()
        .map(|(row, value)| [row.name, row.value, value].map(cell).into());
    table([header].into_iter().chain(rows).chain([Vec::new()]).collect())
}
