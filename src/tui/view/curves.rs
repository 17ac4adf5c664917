//! A metric by size, as a line for each device and kind of case.

use indexmap::IndexMap;
use itertools::Itertools;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::symbols::Marker;
use ratatui::widgets::{Axis, Chart, Dataset, GraphType};

use super::canvas::Canvas;
use crate::Value;
use crate::execute::MetricUnit;
use crate::present::speed::{Series, axis_value};
use crate::present::styled::{Line, Tone};
use crate::tui::state::Scroll;

const TONES: [Tone; 6] =
    [Tone::Accent, Tone::GOOD, Tone::NOTABLE, Tone::Keyword, Tone::Plain, Tone::BAD];
/// The upright axis is labelled in this many equal steps.
const STEPS: u32 = 3;

pub struct Curves<'a> {
    axis: &'a str,
    unit: MetricUnit,
    /// By label. A point has the logarithm of its size.
    lines: IndexMap<String, Vec<(f64, f64)>>,
}

impl<'a> Curves<'a> {
    /// `None` unless the scenario's last axis is a number, and there are points enough for a line.
    pub fn of(all: &[Series<'a>]) -> Option<Self> {
        let first =
            all.iter().flat_map(|it| &it.results).find(|it| !it.outcome.metrics.is_empty())?;
        let (axis, _) = first.variant.last().filter(|_| first.outcome.work.is_none())?;
        let mut lines = IndexMap::<_, Vec<_>>::new();
        for series in all {
            for result in &series.results {
                let size = result.variant.get(axis)?.as_u64().filter(|size| *size > 0)?;
                let kind = result.variant.iter().filter(|(name, _)| *name != axis);
                let device = (all.len() > 1).then(|| series.label.clone());
                let label = device.into_iter().chain(kind.map(|(_, it)| it.to_string())).join(" ");
                if let Some(metric) = result.outcome.headline() {
                    lines.entry(label).or_default().push(((size as f64).log2(), metric.median));
                }
            }
        }
        for points in lines.values_mut() {
            points.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        let unit = first.outcome.metrics[0].unit;
        lines.values().any(|points| points.len() > 2).then_some(Self { axis, unit, lines })
    }

    pub fn draw(mut self, canvas: &mut Canvas<'_, '_>, area: Rect) {
        // Lines can hide one another, so the legend also gives the value at which each one ends.
        let tones = || TONES.into_iter().cycle();
        let named = self.lines.iter().zip(tones()).filter(|((label, _), _)| !label.is_empty());
        let legend = named.fold(Line::default(), |line, ((label, points), tone)| {
            let last = points.last().map(|(_, value)| self.unit.show(*value)).unwrap_or_default();
            line.and(tone, format!("━ {label} {last}").replace(' ', "\u{a0}"))
                .and(Tone::Plain, "  ")
        });
        let [heights, values] = self.fit_height();
        let legend = legend.and(Tone::Dim, if heights == values { "" } else { "log\u{a0}scale" });
        let legend = [legend].into_iter().filter(|line| line.width() > 0).collect_vec();
        let height = Constraint::Length(canvas.height_of(&legend, area.width).min(area.height / 4));
        let [above, plot] = Layout::vertical([height, Constraint::Fill(1)]).areas(area);
        canvas.text(above, &legend, &Scroll::default());

        let value_labels = values.map(|value| self.unit.show(value));
        let margin = value_labels.iter().map(|label| label.chars().count()).max().unwrap_or(0) + 1;
        let sizes = self.lines.values().flatten().map(|(size, _)| *size);
        let sizes = <[f64; 2]>::from(sizes.minmax().into_option().unwrap_or_default());

        let theme = canvas.theme;
        let datasets = self.lines.values().zip(tones()).map(|(points, tone)| {
            let line = Dataset::default().marker(Marker::Braille).graph_type(GraphType::Line);
            line.style(theme.style(tone)).data(points)
        });
        let axis = || Axis::default().style(theme.style(Tone::Dim));
        // The chart would space the sizes' labels evenly, rather than put each under its size.
        let chart = Chart::new(datasets.collect())
            .x_axis(axis().bounds(sizes).labels(["", ""]))
            .y_axis(axis().bounds([heights[0], heights[STEPS as usize]]).labels(value_labels));
        canvas.frame.render_widget(chart, plot);
        let labels = self.size_labels(sizes, usize::from(plot.width).saturating_sub(margin));
        if let Some(last_row) = plot.rows().next_back() {
            canvas.line(last_row, labels.indented(margin));
        }
    }

    /// As many powers of two as fit, each starting under its place between the logarithms given.
    fn size_labels(&self, [least, most]: [f64; 2], width: usize) -> Line {
        const ROOM: f64 = 9.0;
        let columns_per_power = width.saturating_sub(1) as f64 / (most - least).max(1.0);
        let step = (ROOM / columns_per_power).ceil().clamp(1.0, 64.0) as usize;
        let mut line = Line::default();
        for power in (least.ceil() as u32..=most as u32).step_by(step) {
            let label = axis_value(self.axis, &Value::from(1_u64 << power.min(62)));
            let column = ((f64::from(power) - least) * columns_per_power).round() as usize;
            if column + label.len() <= width {
                line = line.padded(column).and(Tone::Dim, label);
            }
        }
        line
    }

    /// Gives the height and the value of each label. Values that span decades get a logarithmic
    /// scale, and are changed to their logarithms.
    fn fit_height(&mut self) -> [[f64; STEPS as usize + 1]; 2] {
        let values = self.lines.values().flatten().map(|(_, value)| *value);
        let (least, most) = values.minmax().into_option().unwrap_or((1.0, 1.0));
        let spread = |from: f64, to: f64| {
            std::array::from_fn(|index| from + (to - from) * index as f64 / f64::from(STEPS))
        };
        if most < 100.0 * least {
            return [spread(0.0, most); 2];
        }
        for (_, value) in self.lines.values_mut().flatten() {
            *value = value.log10();
        }
        let heights = spread(least.log10(), most.log10());
        [heights, heights.map(|height| 10_f64.powf(height))]
    }
}
