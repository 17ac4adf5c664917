//! The devices that are slower or less healthy than the others of their model.

use std::collections::{BTreeMap, HashMap};

use super::compare::DeviceInReport;
use super::difference::{Difference, Margin, link_width, uncorrected_errors};
use super::read::Scale;
use crate::device::DeviceId;
use crate::execute::Metric;

/// What can be held against a device's peers. It is much smaller than the device's report.
pub struct Readings {
    device: DeviceId,
    link_width: Option<u32>,
    uncorrected_errors: u64,
    /// Each case's id and first metric.
    metrics: Vec<(String, Metric)>,
    scales: Vec<(String, Scale)>,
    /// The cases that `bench` could not time, each with the reason.
    untimed: Vec<(String, String)>,
}

impl Readings {
    pub fn of(run: DeviceInReport<'_>) -> Self {
        let metrics =
            run.results().filter_map(|it| Some((it.id.clone(), it.metrics.first()?.clone())));
        Self {
            device: run.device.id,
            link_width: link_width(run.device),
            uncorrected_errors: uncorrected_errors(run.device),
            metrics: metrics.collect(),
            untimed: run
                .results()
                .filter_map(|it| Some((it.id.clone(), it.why_untimed()?.into())))
                .collect(),
            scales: run.results().filter_map(|it| Some((it.id.clone(), it.scale()?))).collect(),
        }
    }
}

/// The readings of all the devices of one model. A device is known by the order in which it was added.
#[derive(Default)]
pub struct Peers {
    devices: Vec<Readings>,
    /// By the case's id and the metric's name, so that those are stored once and not for each device.
    metrics: BTreeMap<(String, String), Vec<(usize, Metric)>>,
    scales: BTreeMap<String, Vec<(usize, Scale)>>,
}

impl Peers {
    pub fn add(&mut self, mut readings: Readings) {
        for (case, mut metric) in std::mem::take(&mut readings.metrics) {
            let name = std::mem::take(&mut metric.name);
            self.metrics.entry((case, name)).or_default().push((self.devices.len(), metric));
        }
        for (case, scale) in std::mem::take(&mut readings.scales) {
            self.scales.entry(case).or_default().push((self.devices.len(), scale));
        }
        self.devices.push(readings);
    }

    /// How each outlier falls short of the median device. Of an even number of devices, the better of
    /// the middle two is the median, so that the worse of just two devices stands out.
    pub fn outliers(mut self, margin: Margin) -> HashMap<usize, Vec<Difference>> {
        let mut found = HashMap::<_, Vec<_>>::new();
        let mut note = |index, difference: Option<Difference>| {
            if let Some(difference) = difference.filter(|it| it.regression) {
                found.entry(index).or_default().push(difference);
            }
        };
        let mut widths: Vec<_> = self.devices.iter().filter_map(|it| it.link_width).collect();
        widths.sort_unstable();
        let usual_width = widths.get(widths.len() / 2).copied();
        for (index, own) in self.devices.iter().enumerate() {
            if let Some((usual, width)) = usual_width.zip(own.link_width) {
                note(index, Difference::of_link_width(own.device, usual, width));
            }
            note(index, Difference::of_memory_errors(own.device, 0, own.uncorrected_errors));
            for (case, why) in &own.untimed {
                let is_timed_elsewhere = self.metrics.keys().any(|(timed, _)| timed == case);
                note(
                    index,
                    is_timed_elsewhere.then(|| Difference::of_lost_time(own.device, case, why)),
                );
            }
        }
        for ((case, _), metrics) in &mut self.metrics {
            let speed = |metric: &Metric| {
                if metric.unit.higher_is_better() { metric.median } else { -metric.median }
            };
            metrics.sort_by(|(_, a), (_, b)| speed(a).total_cmp(&speed(b)));
            let (slower, rest) = metrics.split_at(metrics.len() / 2);
            for (index, metric) in slower {
                let device = self.devices[*index].device;
                note(*index, Difference::of_metric(device, case, &rest[0].1, metric, margin));
            }
        }
        for (case, scales) in &mut self.scales {
            scales.sort_by_key(|(_, scale)| scale.reached);
            let (smaller, rest) = scales.split_at(scales.len() / 2);
            for &(index, scale) in smaller {
                note(
                    index,
                    Difference::of_scale(self.devices[index].device, case, rest[0].1, scale),
                );
            }
        }
        found
    }
}
