//! Differences as rows. Cases of one scenario that changed for the same cause share a row.
//!
//! A case's row starts with the change, so that a narrow window cuts off the case's id instead.

use indexmap::{IndexMap, IndexSet};
use itertools::{Itertools, MinMaxResult};

use super::styled::{Line, Tone, table};
use crate::execute::Status;
use crate::report::difference::{Difference, Kind};
use crate::text;

/// Text under a row is wrapped so that it fits a pane in a window of 80 columns.
const DETAIL_WIDTH: usize = 70;
const SHOWN_REASON_LINES: usize = 4;
const SHOWN_AXIS_VALUES: usize = 4;
const SHOWN_METRICS: usize = 5;
const SHOWN_DEVICES: usize = 4;

#[derive(Clone, Copy)]
pub struct RowOptions {
    /// Whether each difference has a row of its own, with no limit on their number.
    pub is_verbose: bool,
    pub shows_devices: bool,
    pub max_rows: usize,
}

struct DifferenceRow<'a> {
    kind: Kind,
    devices: Vec<&'a str>,
    /// The cells before and after the devices.
    first: Line,
    last: Line,
    details: Vec<Line>,
    /// The differences that it stands for.
    count: usize,
}

/// `total` also counts the differences that the caller has left out.
pub fn rows(differences: &[Difference], total: usize, options: RowOptions) -> Vec<Line> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for (index, it) in differences.iter().enumerate() {
        let key = cause(it).filter(|_| !options.is_verbose).ok_or(index);
        groups.entry((it.kind, it.regression, &it.device, key)).or_default().push(it);
    }
    // What happened alike on several devices is told once.
    let mut merged = IndexMap::<_, DifferenceRow<'_>>::new();
    for group in groups.values() {
        let row = row(group, options);
        let cases = group.iter().map(|it| &it.what).collect_vec();
        let text = [&row.first, &row.last].into_iter().chain(&row.details).join("\n");
        let same = merged.entry((cases, text)).or_insert(DifferenceRow {
            devices: Vec::new(),
            count: 0,
            ..row
        });
        same.devices.push(&group[0].device);
        same.count += group.len();
    }
    let limit = if options.is_verbose { usize::MAX } else { options.max_rows };
    let shown = merged.into_values().take(limit).collect_vec();

    let mut lines = Vec::new();
    for rows in shown.chunk_by(|a, b| a.kind == b.kind) {
        let cells = table(rows.iter().map(|row| row.cells(options)).collect());
        for (line, row) in cells.into_iter().zip(rows) {
            lines.push(line.indented(2));
            lines.extend(row.details.iter().map(|line| line.clone().indented(6)));
        }
    }
    let left_out = total - shown.iter().map(|row| row.count).sum::<usize>();
    if left_out > 0 {
        lines.push(Line::of(Tone::Dim, format!("  and {left_out} more")));
    }
    lines
}

impl DifferenceRow<'_> {
    fn cells(&self, options: RowOptions) -> Vec<Line> {
        let devices = match self.devices.len() {
            count if count > SHOWN_DEVICES && !options.is_verbose => text::count(count, "device"),
            _ => self.devices.join(" "),
        };
        let has_devices = options.shows_devices && !devices.is_empty();
        let devices = has_devices.then(|| Line::of(Tone::Dim, devices));
        [self.first.clone()].into_iter().chain(devices).chain([self.last.clone()]).collect()
    }
}

/// The case that a difference is about, and for a kernel the attribute.
fn case_and_attribute(difference: &Difference) -> (&str, &str) {
    let split = difference.what.rsplit_once(' ').filter(|_| difference.kind == Kind::Kernel);
    split.unwrap_or((&difference.what, ""))
}

fn scenario(case: &str) -> &str {
    case.split_once('/').map_or(case, |(scenario, _)| scenario)
}

/// What differences must have in common to share a row: their scenario, and a text. `None` for those
/// that are not about a case.
fn cause(it: &Difference) -> Option<(&str, String)> {
    let (case, attribute) = case_and_attribute(it);
    let cause = match it.kind {
        Kind::Status => {
            let words = text::without_numbers(&it.reason);
            format!("{} {} {words}", it.before, it.after)
        }
        Kind::Kernel => format!("{attribute} {}", number(&it.after) > number(&it.before)),
        Kind::Metric => String::new(),
        _ => return None,
    };
    Some((scenario(case), cause))
}

fn number(text: &str) -> u64 {
    text.parse().unwrap_or(0)
}

fn row<'a>(group: &[&'a Difference], options: RowOptions) -> DifferenceRow<'a> {
    let it = group[0];
    let tone = if it.regression { Tone::BAD } else { Tone::NOTABLE };
    let arrow =
        |before: &str, after: &str| Line::plain(before).and(Tone::Dim, " → ").and(tone, after);
    let (first, last, details) = match it.kind {
        Kind::Status => (arrow(&it.before, &it.after), cases(group), reason(it, options)),
        Kind::Metric => {
            let (title, details) = speed(group);
            (Line::of(if it.regression { tone } else { Tone::GOOD }, title), cases(group), details)
        }
        Kind::Kernel => {
            let before = range(group.iter().map(|it| number(&it.before)), u64::to_string);
            let after = range(group.iter().map(|it| number(&it.after)), u64::to_string);
            let name = Line::plain(format!("{} ", case_and_attribute(it).1));
            (name.join(arrow(&before, &after)), cases(group), Vec::new())
        }
        Kind::Problem => {
            let diagnosis = it.reason.lines().flat_map(wrapped).collect();
            (arrow(&it.before, &it.after), Line::plain(&it.what), diagnosis)
        }
        _ => (Line::plain(&it.what), arrow(&it.before, &it.after), Vec::new()),
    };
    DifferenceRow { kind: it.kind, devices: Vec::new(), first, last, details, count: group.len() }
}

/// `7`, or `7–14`.
fn range<T: PartialOrd + Copy>(values: impl Iterator<Item = T>, show: fn(&T) -> String) -> String {
    match values.minmax() {
        MinMaxResult::NoElements => String::new(),
        MinMaxResult::OneElement(only) => show(&only),
        MinMaxResult::MinMax(least, most) => [least, most].iter().map(show).dedup().join("–"),
    }
}

/// One case's id, or else the scenario, the number of cases and the values that they have.
fn cases(group: &[&Difference]) -> Line {
    let ids = group.iter().map(|it| case_and_attribute(it).0).collect_vec();
    if let [only] = ids[..] {
        return Line::plain(only);
    }
    let mut axes = IndexMap::<_, IndexSet<_>>::new();
    for (axis, value) in ids.iter().flat_map(|id| id.split('/')).filter_map(|it| it.split_once('='))
    {
        axes.entry(axis).or_default().insert(value);
    }
    let axes = axes.iter().map(|(axis, values)| {
        let more = (values.len() > SHOWN_AXIS_VALUES).then_some(&"…");
        format!("{axis}={}", values.iter().take(SHOWN_AXIS_VALUES).chain(more).join(","))
    });
    Line::plain(format!("{}, {} cases", scenario(ids[0]), ids.len()))
        .and(Tone::Dim, format!("  {}", axes.format(" ")))
}

fn reason(difference: &Difference, options: RowOptions) -> Vec<Line> {
    let reason = difference.reason.lines().next().unwrap_or_default();
    if reason.is_empty() {
        return Vec::new();
    }
    // A quirk's later sentences give advice, which nobody needs once it has gone.
    let lines = if difference.after == Status::Pass.to_string() {
        wrapped(&format!("was: {}", text::first_sentence(reason)))
    } else {
        wrapped(reason)
    };
    lines
        .into_iter()
        .take(if options.is_verbose { usize::MAX } else { SHOWN_REASON_LINES })
        .collect()
}

pub fn wrapped(text: &str) -> Vec<Line> {
    // An option or a path must stay in one piece, so that it can be copied.
    let options = textwrap::Options::new(DETAIL_WIDTH)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(false);
    textwrap::wrap(text, options).iter().map(|line| Line::of(Tone::Dim, line)).collect()
}

/// Such as `1.2–13 × slower`, and the figures of the cases that moved most.
fn speed(group: &[&Difference]) -> (String, Vec<Line>) {
    let factor = |it: &Difference| it.slowdown.map_or(1.0, |slowdown| slowdown.max(1.0 / slowdown));
    let show = |factor: &f64| match *factor {
        ..1.995 => format!("{factor:.2}"),
        ..9.95 => format!("{factor:.1}"),
        _ => format!("{factor:.0}"),
    };
    let direction = if group[0].regression { "slower" } else { "faster" };
    let title = format!("{} × {direction}", range(group.iter().map(|it| factor(it)), show));
    let figures = |it: &&Difference| {
        let variant = it.what.split_once('/').filter(|_| group.len() > 1);
        let figures = Line::plain(&it.before).and(Tone::Dim, " → ").and(Tone::Plain, &it.after);
        [figures].into_iter().chain(variant.map(|(_, it)| Line::of(Tone::Dim, it))).collect()
    };
    let largest_first = group.iter().sorted_by(|a, b| factor(b).total_cmp(&factor(a)));
    (title, table(largest_first.take(SHOWN_METRICS).map(figures).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(differences: &[Difference], is_verbose: bool) -> Vec<String> {
        let options = RowOptions { is_verbose, shows_devices: true, max_rows: 3 };
        rows(differences, differences.len(), options).iter().map(Line::to_string).collect()
    }

    #[test]
    fn cases_with_one_cause_share_a_row_across_devices() {
        let failure = |device, case: &str, reason: &str| Difference {
            reason: reason.into(),
            ..Difference::new(Kind::Status, device, case, "pass", "fail")
        };
        let differences = ["hip:0", "hip:1"].map(|device| {
            [
                failure(device, "sum/n=1/op=add", "out[0]: expected 7, observed 8"),
                failure(device, "sum/n=2/op=add", "out[31]: expected -1.5, observed 0"),
                failure(device, "sum/n=3/op=add", "a race"),
            ]
        });
        assert_eq!(
            shown(differences.as_flattened(), false),
            [
                "  pass → fail  hip:0 hip:1  sum, 2 cases  n=1,2 op=add",
                "      out[0]: expected 7, observed 8",
                "  pass → fail  hip:0 hip:1  sum/n=3/op=add",
                "      a race",
            ]
        );
        assert_eq!(shown(differences.as_flattened(), true).len(), 6);
    }

    #[test]
    fn attributes_are_grouped_by_direction_and_the_rest_is_counted() {
        let differences =
            [("a/n=1", 7, 8), ("a/n=2", 9, 12), ("a/n=3", 9, 8), ("b", 1, 2), ("c", 1, 2)].map(
                |(case, before, after)| {
                    Difference::new(
                        Kind::Kernel,
                        "hip:0",
                        format!("{case} registers"),
                        before,
                        after,
                    )
                },
            );
        assert_eq!(
            shown(&differences, false),
            [
                "  registers 7–9 → 8–12  hip:0  a, 2 cases  n=1,2",
                "  registers 9 → 8       hip:0  a/n=3",
                "  registers 1 → 2       hip:0  b",
                "  and 1 more",
            ]
        );
    }
}
