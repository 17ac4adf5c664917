//! A case's steps, with a lane for the CPU and one for each stream.
//!
//! ```text
//! line  CPU  upload  work  call
//!   21  │    ✓       │     hipMemcpyAsync ×4         in → staged, 4 KiB
//!   22  │    ✓       │     hipEventRecord ×4         arrived
//!   23  │    ├──────▸✓     hipStreamWaitEvent ×4     arrived
//!   24  │    │       ✓     hipModuleLaunchKernel ×4  scale, grid 4, block 256
//! ```

use std::ops::Range;

use indexmap::IndexSet;
use itertools::Itertools;

use super::styled::{Line, Tone};
use crate::execute::{Outcome, Status, StepResult, StepStatus};
use crate::text;

/// The most steps that are ever listed. More would make the explorer slow to draw.
pub const MOST_STEPS: usize = 1000;
/// Any further streams share the last lane.
const MOST_LANES: usize = 12;
const LONGEST_NAME: usize = 16;
const LONGEST_CALL: usize = 42;
/// The room that lanes with headings must leave for what a call is made on.
const SUBJECT_ROOM: usize = 24;

/// Steps laid out for some room.
pub struct StepListing {
    pub lines: Vec<Line>,
    /// Whether there was room for every step.
    pub is_complete: bool,
}

/// Lists the steps in about `height` lines. If they need more, those around the failing one are kept.
pub fn listing(outcome: &Outcome, width: usize, height: usize) -> StepListing {
    let steps = &outcome.steps;
    if steps.is_empty() {
        return StepListing { lines: Vec::new(), is_complete: true };
    }
    let lanes = Lanes::new(outcome, width);
    let failing_step = outcome.decisive_step();
    let explained = failing_step.map_or(0, |index| lanes.explanation(&steps[index]).len());
    let shown = window(steps.len(), failing_step, height.saturating_sub(1 + explained));

    let mut lines = vec![lanes.heading()];
    lines.extend(lanes.left_out(&steps[..shown.start], "earlier step"));
    for step in &steps[shown.clone()] {
        lines.push(lanes.row(step));
        lines.extend(lanes.explanation(step));
    }
    lines.extend(lanes.left_out(&steps[shown.end..], "later step"));
    let lines = lines.into_iter().map(|line| line.clipped(width)).collect();
    StepListing { lines, is_complete: shown.len() == steps.len() }
}

/// The steps that fit in `rows`, with a row to spare at each end where some are left out.
fn window(len: usize, failing_step: Option<usize>, rows: usize) -> Range<usize> {
    if len <= rows.max(3) {
        return 0..len;
    }
    let failing_step = failing_step.unwrap_or(0);
    let size = rows.saturating_sub(2).max(1);
    // What led to a failure says more than what followed it.
    let start = failing_step.saturating_sub(size * 3 / 4);
    if start <= 1 {
        0..size + 1
    } else if start + size + 1 >= len {
        len - size - 1..len
    } else {
        start..start + size
    }
}

struct Lanes<'a> {
    /// The status of the whole case.
    status: Status,
    /// Each lane's stream. The first is the CPU's, which has none.
    lanes: IndexSet<Option<&'a str>>,
    lane_widths: Vec<usize>,
    /// If the lanes are too narrow for headings, each row names its own in a column this wide.
    name_width: Option<usize>,
    number_width: usize,
    call_width: usize,
    width: usize,
}

impl<'a> Lanes<'a> {
    fn new(outcome: &'a Outcome, width: usize) -> Self {
        let steps = &outcome.steps;
        let streams = steps.iter().map(|step| step.stream.as_deref());
        let mut lanes: IndexSet<_> = [None].into_iter().chain(streams).collect();
        let mut lane_widths = lanes.iter().map(|lane| lane_name(*lane).width() + 2).collect_vec();
        let last_line = steps.iter().map(|step| step.line).max().unwrap_or(0);
        let number_width = last_line.to_string().len().max("line".len()) + 2;
        let call_width = steps.iter().map(|step| call(step).width() + 2).max().unwrap_or(0);

        let headed: usize = lane_widths.iter().sum();
        let name_width = lane_widths.iter().copied().fold("stream  ".len(), usize::max);
        let spare = width.saturating_sub(number_width + call_width + SUBJECT_ROOM);
        let has_headings =
            lanes.len() <= MOST_LANES && headed <= spare.max(2 * lanes.len() + name_width);
        if !has_headings {
            lanes.truncate(MOST_LANES);
            lane_widths = vec![2; lanes.len()];
        }
        Self {
            status: outcome.status,
            name_width: (!has_headings).then_some(name_width),
            lanes,
            lane_widths,
            number_width,
            call_width,
            width,
        }
    }

    fn lane_of(&self, stream: Option<&str>) -> usize {
        self.lanes.get_index_of(&stream).unwrap_or(self.lanes.len() - 1)
    }

    fn heading(&self) -> Line {
        let mut heading = Line::of(Tone::Dim, "line").padded(self.number_width);
        for (lane, width) in self.lanes.iter().zip(&self.lane_widths) {
            let name = if self.name_width.is_none() { lane_name(*lane) } else { Line::default() };
            heading = heading.join(name.padded(*width));
        }
        let names = self.name_width.map(|width| Line::of(Tone::Dim, "stream").padded(width));
        heading.join(names.unwrap_or_default()).and(Tone::Dim, "call")
    }

    fn row(&self, step: &StepResult) -> Line {
        let (mark, tone) = self.mark(step);
        let number = format!("{:>1$}  ", step.line, self.number_width - 2);
        let name = self.name_width.map(|width| lane_name(step.stream.as_deref()).padded(width));
        let label = step.name.as_ref().map(|name| Line::of(Tone::Dim, format!("  {name}")));
        Line::of(Tone::Dim, number)
            .join(self.lanes_with(step, mark))
            .join(name.unwrap_or_default())
            .join(call(step).toned(tone).padded(self.call_width))
            .and(tone, &step.subject)
            .join(label.unwrap_or_default())
    }

    /// The step's mark in its lane, and the tone of its text.
    fn mark(&self, step: &StepResult) -> (Line, Tone) {
        let of = |status: Status| Line::of(Tone::Status(status), status.symbol());
        match step.status {
            _ if !step.reason.is_empty() => {
                let status = self.status_of_stop(step);
                (of(status), Tone::Status(status))
            }
            StepStatus::Failed => (of(Status::Fail), Tone::BAD),
            StepStatus::Unreached => (Line::of(Tone::Dim, "·"), Tone::Dim),
            StepStatus::Done if step.graph.is_some() => (Line::of(Tone::GOOD, "○"), Tone::Plain),
            StepStatus::Done => (of(Status::Pass), Tone::Plain),
        }
    }

    /// A step that went wrong takes the case's status, so that a quirk does not look like a failure.
    fn status_of_stop(&self, step: &StepResult) -> Status {
        if step.status == StepStatus::Failed { self.status } else { Status::Skip }
    }

    /// Every lane, with `mark` in the step's own and an arrow to it from each that it waits for.
    fn lanes_with(&self, step: &StepResult, mark: Line) -> Line {
        let own = self.lane_of(step.stream.as_deref());
        let awaited = step.waits_for.iter().map(|stream| self.lane_of(Some(stream))).collect_vec();
        let first = awaited.iter().copied().fold(own, usize::min);
        let last = awaited.iter().copied().fold(own, usize::max);
        let arrow = if step.status == StepStatus::Unreached { Tone::Dim } else { Tone::Accent };
        let mut line = Line::default();
        for (lane, width) in self.lane_widths.iter().enumerate() {
            line = match lane {
                _ if lane == own => line.join(mark.clone()),
                _ if lane < first || lane > last => line.and(Tone::Dim, "│"),
                _ if lane == first => line.and(arrow, "├"),
                _ if lane == last => line.and(arrow, "┤"),
                _ if awaited.contains(&lane) => line.and(arrow, "┼"),
                _ => line.and(arrow, "─"),
            };
            let gap = match lane {
                _ if lane < first || lane >= last => " ".repeat(width - 1),
                _ if lane == own => format!("◂{}", "─".repeat(width - 2)),
                _ if lane + 1 == own => format!("{}▸", "─".repeat(width - 2)),
                _ => "─".repeat(width - 1),
            };
            line = line.and(arrow, gap);
        }
        line
    }

    /// The lanes alone, each drawn with `stroke`.
    fn bare_lanes(&self, stroke: &str) -> Line {
        let lanes = self.lane_widths.iter().map(|width| format!("{stroke:width$}")).join("");
        Line::of(Tone::Dim, lanes).indented(self.number_width)
    }

    /// Why the case went wrong at this step, wrapped so that the lanes go on beside it.
    fn explanation(&self, step: &StepResult) -> Vec<Line> {
        const LEAST_ROOM: usize = 30;
        if step.reason.is_empty() {
            return Vec::new();
        }
        let lanes = self.bare_lanes("│");
        let margin = if lanes.width() + LEAST_ROOM <= self.width { lanes } else { Line::default() };
        let options = textwrap::Options::new(self.width.saturating_sub(margin.width()).max(3))
            .initial_indent("└ ")
            .subsequent_indent("  ");
        let tone = Tone::Status(self.status_of_stop(step));
        textwrap::wrap(&text::one_line(&step.reason), options)
            .into_iter()
            .map(|part| margin.clone().and(tone, part))
            .collect()
    }

    fn left_out(&self, steps: &[StepResult], noun: &str) -> Option<Line> {
        let failed = match steps.iter().filter(|step| step.status == StepStatus::Failed).count() {
            0 => String::new(),
            count => format!(", {count} {}", self.status.symbol()),
        };
        (!steps.is_empty()).then(|| {
            self.bare_lanes("┆")
                .and(Tone::Dim, text::count(steps.len(), noun))
                .and(Tone::Status(self.status), failed)
        })
    }
}

fn lane_name(stream: Option<&str>) -> Line {
    stream
        .map_or(Line::of(Tone::Dim, "CPU"), |name| Line::of(Tone::Keyword, name))
        .clipped(LONGEST_NAME)
}

/// `hipMemcpyAsync ×4`. What a graph captures is indented between the two calls that capture it.
fn call(step: &StepResult) -> Line {
    let indent = if step.graph.is_some() { "  " } else { "" };
    let rounds = if step.count > 1 { format!(" ×{}", step.count) } else { String::new() };
    Line::plain(format!("{indent}{}{rounds}", step.call)).clipped(LONGEST_CALL)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn step(line: u32, stream: &str, call: &str, subject: &str) -> StepResult {
        StepResult {
            stream: (!stream.is_empty()).then(|| stream.into()),
            count: 1,
            status: StepStatus::Done,
            ..StepResult::new(line, call, subject.into())
        }
    }

    fn waiting(step: StepResult, streams: &[&str]) -> StepResult {
        StepResult { waits_for: streams.iter().map(ToString::to_string).collect(), ..step }
    }

    fn shown(status: Status, steps: Vec<StepResult>, width: usize, height: usize) -> Vec<String> {
        let lines = listing(&Outcome { steps, ..Outcome::new(status, "") }, width, height).lines;
        lines.iter().map(|line| line.to_string().trim_end().to_owned()).collect()
    }

    fn launches(count: u32, failing: usize) -> Vec<StepResult> {
        let launch = |line| step(line, "work", "hipModuleLaunchKernel", "add, grid 1, block 64");
        let mut steps = (1..=count).map(launch).collect_vec();
        steps[failing].stop(StepStatus::Failed, "it was refused".into());
        steps
    }

    #[test]
    fn six_streams_lose_their_headings_in_a_narrow_pane() {
        let streams = ["upload", "left-half", "right-half", "reduce", "download", "null"];
        let mut steps =
            streams.iter().map(|stream| step(3, stream, "hipEventRecord", "done")).collect_vec();
        steps.extend([
            waiting(step(7, "reduce", "hipStreamWaitEvent", "done"), &["upload"]),
            waiting(step(8, "left-half", "hipStreamWaitEvent", "done"), &["download"]),
            waiting(step(9, "", "hipDeviceSynchronize", "device"), &streams),
        ]);
        let at = |width| shown(Status::Pass, steps.clone(), width, 40).join("\n");
        insta::assert_snapshot!([at(120), at(76)].join("\n\n"));
    }

    #[test]
    fn a_step_that_stops_a_case_takes_its_status() {
        let mut steps = vec![
            step(4, "g", "hipStreamBeginCapture", "g"),
            StepResult {
                graph: Some("g".into()),
                count: 8,
                ..step(5, "g", "hipMemsetAsync", "x, 4 B")
            },
            step(4, "g", "hipStreamEndCapture", "g"),
            StepResult { name: Some("again".into()), ..StepResult::new(9, "check", "x".into()) },
        ];
        let why = "this reason is so long that it has to go on in a second line";
        let mut with = |status, of_step| {
            steps[2].stop(of_step, why.into());
            shown(status, steps.clone(), 60, 40).join("\n")
        };
        insta::assert_snapshot!(
            [
                with(Status::Quirk, StepStatus::Failed),
                with(Status::Timeout, StepStatus::Failed),
                with(Status::Skip, StepStatus::Unreached),
            ]
            .join("\n\n")
        );
    }

    proptest! {
        #[test]
        fn the_failing_step_is_kept_in_any_room(count in 1..60_u32, at: usize, height in 5..40_usize) {
            let failing = at % count as usize;
            let lines = shown(Status::Fail, launches(count, failing), 76, height);
            prop_assert_eq!(lines.len(), height.min(count as usize + 2));
            let marked = lines.iter().position(|line| line.contains('✗')).unwrap();
            prop_assert_eq!(lines[marked][..4].trim(), (failing + 1).to_string());
            prop_assert!(lines[marked + 1].ends_with("└ it was refused"));
        }

        #[test]
        fn no_line_is_too_wide(streams in prop::collection::vec("\\PC{0,30}", 1..20), width in 0..200_usize) {
            let mut steps = streams.iter().map(|it| waiting(step(1, it, it, it), &[&streams[0], "?"])).collect_vec();
            steps[0].stop(StepStatus::Failed, streams.concat());
            let outcome = Outcome { steps, ..Outcome::new(Status::Fail, "") };
            prop_assert!(listing(&outcome, width, 10).lines.iter().all(|line| line.width() <= width));
        }
    }
}
