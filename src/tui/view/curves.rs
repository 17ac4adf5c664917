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
/// Each axis has a label at both ends and at this many equal steps.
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
                if let Some(metric) = result.outcome.metrics.first() {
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
        let [y_bounds, y_values] = self.fit_height();
        let sizes = self.lines.values().flatten().map(|(size, _)| *size);
        let (least, most) = sizes.minmax().into_option().unwrap_or_default();
        let (least, steps) = (least.floor(), f64::from(STEPS));
        let step = ((most - least) / steps).ceil().max(1.0);
        let size_label = |index| {
            let size = (least + step * f64::from(index)).exp2() as u64;
            axis_value(self.axis, &Value::from(size))
        };

        let tones = || TONES.into_iter().cycle();
        let named = self.lines.keys().zip(tones()).filter(|(label, _)| !label.is_empty());
        let legend = named.fold(Line::default(), |line, (label, tone)| {
            line.and(tone, format!("━\u{a0}{}  ", label.replace(' ', "\u{a0}")))
        });
        let legend = [legend].into_iter().filter(|line| line.width() > 0).collect_vec();
        let height = Constraint::Length(canvas.height_of(&legend, area.width).min(area.height / 4));
        let [above, plot] = Layout::vertical([height, Constraint::Fill(1)]).areas(area);
        canvas.text(above, &legend, &Scroll::default());

        let theme = canvas.theme;
        let datasets = self.lines.values().zip(tones()).map(|(points, tone)| {
            let line = Dataset::default().marker(Marker::Braille).graph_type(GraphType::Line);
            line.style(theme.style(tone)).data(points)
        });
        let axis = || Axis::default().style(theme.style(Tone::Dim));
        let chart = Chart::new(datasets.collect())
            .x_axis(
                axis().bounds([least, least + step * steps]).labels((0..=STEPS).map(size_label)),
            )
            .y_axis(
                axis()
                    .bounds([y_bounds[0], y_bounds[STEPS as usize]])
                    .labels(y_values.map(|value| self.unit.show(value))),
            );
        canvas.frame.render_widget(chart, plot);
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
