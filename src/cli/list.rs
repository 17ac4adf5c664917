//! `hipscope list`.

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::exit::Exit;
use super::select::select;
use super::{args, output};
use crate::present::styled::{Line, Tone};
use crate::scenario::{Origin, Selected, Variant};
use crate::{Value, text};

#[derive(Serialize)]
struct Listing<'a> {
    scenarios: Vec<ListedScenario<'a>>,
    cases: Vec<ListedCase<'a>>,
}

#[derive(Serialize)]
struct ListedScenario<'a> {
    name: &'a str,
    summary: &'a str,
    /// Absent for a built-in scenario.
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    axes: IndexMap<&'a str, &'a IndexSet<Value>>,
}

#[derive(Serialize)]
struct ListedCase<'a> {
    id: String,
    scenario: &'a str,
    variant: Variant,
}

pub async fn list(args: args::List) -> Result<Exit> {
    let (selected, bad_files) = select(args.selection).await?;
    if args.json {
        output::json(&listing(&selected))?;
    } else {
        for selected in &selected {
            let scenario = &selected.scenario;
            let count = text::count(selected.cases().count(), "case");
            let title = Line::of(Tone::Strong, &scenario.name)
                .and(Tone::Dim, format!("  {count}  "))
                .and(Tone::Plain, &scenario.summary);
            output::print(
                [title]
                    .into_iter()
                    .chain(selected.cases().map(|case| Line::plain(case.id()).indented(2))),
            )?;
        }
    }
    Ok(bad_files.or(Exit::Success))
}

fn listing(selected: &[Selected]) -> Listing<'_> {
    let scenarios = selected.iter().map(|Selected { scenario, .. }| ListedScenario {
        name: &scenario.name,
        summary: &scenario.summary,
        path: (scenario.origin != Origin::BuiltIn)
            .then(|| scenario.document.path.display().to_string()),
        axes: scenario.axes.iter().map(|axis| (axis.name.as_str(), &axis.values)).collect(),
    });
    let cases = selected.iter().flat_map(|it| {
        it.cases().map(|case| ListedCase {
            id: case.id(),
            scenario: &it.scenario.name,
            variant: case.variant(),
        })
    });
    Listing { scenarios: scenarios.collect(), cases: cases.collect() }
}
