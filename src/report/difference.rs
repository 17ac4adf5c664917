//! One thing that differs between two runs, or between a device and the others of its model.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::Serialize;

use super::read::Scale;
use crate::device::{DeviceId, DeviceInfo};
use crate::execute::{Metric, Status};

/// Stands for a value that one side does not have.
pub const ABSENT: &str = "–";

/// In the order to show them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Something that went wrong outside any case.
    Problem,
    Device,
    /// The link's width, or uncorrected memory errors.
    Health,
    Status,
    Metric,
    Version,
    Property,
    Kernel,
    /// Cases that only one of the two ran.
    Coverage,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    pub regression: bool,
    pub kind: Kind,
    pub device: String,
    /// A case's id, or a name. For a kernel it is the id, a space and the attribute.
    pub what: String,
    pub before: String,
    pub after: String,
    /// Why the case has its later status, or, if that is a pass, why it had the earlier one.
    /// For a problem, its diagnosis.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// For a metric, how many times as long the work now takes. Below 1 it is faster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slowdown: Option<f64>,
}

impl Difference {
    /// One that is no regression.
    pub fn new(
        kind: Kind,
        device: impl Display,
        what: impl Display,
        before: impl Display,
        after: impl Display,
    ) -> Self {
        Self {
            regression: false,
            kind,
            device: device.to_string(),
            what: what.to_string(),
            before: before.to_string(),
            after: after.to_string(),
            reason: String::new(),
            slowdown: None,
        }
    }

    #[must_use]
    pub fn regression_if(self, regression: bool) -> Self {
        Self { regression, ..self }
    }

    /// `None` unless the metric moved by more than its noise and the margin.
    pub fn of_metric(
        device: DeviceId,
        case: &str,
        before: &Metric,
        after: &Metric,
        margin: Margin,
    ) -> Option<Self> {
        let slowdown = margin.slowdown(before, after)?;
        let difference = Self::new(Kind::Metric, device, case, before, after);
        Some(Self { regression: slowdown > 1.0, slowdown: Some(slowdown), ..difference })
    }

    /// For a case that `bench` ran on one side and found the other too slow for. A device near the
    /// limit falls on either side of it by chance, so the scales must be far apart.
    pub fn of_scale(device: DeviceId, case: &str, before: Scale, after: Scale) -> Option<Self> {
        const LEAST_RATIO: u64 = 8;
        let is_far_below = |slow: Scale, fast: Scale| {
            slow.is_too_small && !fast.is_too_small && slow.reached <= fast.reached / LEAST_RATIO
        };
        let status = |scale: Scale| if scale.is_too_small { Status::Skip } else { Status::Pass };
        (is_far_below(after, before) || is_far_below(before, after)).then(|| Self {
            regression: after.is_too_small,
            reason: "the device is too slow for this case's size".into(),
            ..Self::new(Kind::Status, device, case, status(before), status(after))
        })
    }

    /// For a case that has a time on the other side. It may have become slower by any amount.
    pub fn of_lost_time(device: DeviceId, case: &str, why: &str) -> Self {
        let difference = Self::new(Kind::Status, device, case, "timed", "not timed");
        Self { regression: true, reason: why.into(), ..difference }
    }

    pub fn of_link_width(device: DeviceId, before: u32, after: u32) -> Option<Self> {
        let [old, new] = [before, after].map(|lanes| format!("x{lanes}"));
        let difference = Self::new(Kind::Health, device, "link width", old, new);
        (before != after).then(|| difference.regression_if(after < before))
    }

    /// The count starts again when the driver is loaded, so only a rise means something.
    pub fn of_memory_errors(device: DeviceId, before: u64, after: u64) -> Option<Self> {
        let what = "uncorrected memory errors";
        (after > before)
            .then(|| Self::new(Kind::Health, device, what, before, after).regression_if(true))
    }
}

/// Regressions first, and otherwise by kind.
pub fn sort(differences: &mut [Difference]) {
    differences.sort_by_key(|difference| (!difference.regression, difference.kind));
}

/// `None` if it is not known, or if the link was idle.
pub fn link_width(device: &DeviceInfo) -> Option<u32> {
    device.health.as_ref()?.link?.working_width()
}

pub fn uncorrected_errors(device: &DeviceInfo) -> u64 {
    let errors = device.health.as_ref().and_then(|health| health.ecc_errors);
    errors.map_or(0, |errors| errors.uncorrected)
}

/// How far a metric must move, beyond its noise, to count as changed. It is a fraction.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Margin(f64);

impl Margin {
    /// An unsteady metric must move by this factor on top of the margin. That still shows a link
    /// with half its lanes.
    const UNSTEADY_FACTOR: f64 = 1.5;
    /// A very large move must show however widely the samples scatter.
    const MOST_FOR_SPREAD: f64 = 10.0;

    /// How many times as long `after` takes, or `None` if the two cannot be told apart.
    pub fn slowdown(self, before: &Metric, after: &Metric) -> Option<f64> {
        let mut factor = 1.0 + self.0;
        if before.unsteady || after.unsteady {
            // Samples that scatter widely, as on a busy machine, scatter even more from run to run.
            let spread = (before.high / before.low) * (after.high / after.low);
            factor *= Self::UNSTEADY_FACTOR * (spread * spread).min(Self::MOST_FOR_SPREAD);
        }
        let differs = before.unit == after.unit && after.differs_from(before, factor - 1.0);
        Some(after.slowdown(before)).filter(|slowdown| differs && slowdown.is_normal())
    }
}

impl Default for Margin {
    fn default() -> Self {
        Self(0.1)
    }
}

impl FromStr for Margin {
    type Err = String;

    /// The sign is required, since `0.1` could be meant as a fraction or as a percentage.
    fn from_str(text: &str) -> Result<Self, String> {
        let percent = text.strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
        let percent = percent.filter(|percent| percent.is_finite() && *percent >= 0.0);
        Ok(Self(percent.ok_or("expected a percentage, such as 10%")? / 100.0))
    }
}

impl Display for Margin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}%", (self.0 * 1e6).round() / 1e4)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::execute::MetricUnit;

    /// A time whose middle half lies within `noise` of the median.
    fn time(median: f64, noise: f64) -> Metric {
        Metric {
            name: "time".into(),
            unit: MetricUnit::Nanoseconds,
            median,
            low: median - noise,
            high: median + noise,
            samples: 20,
            unsteady: false,
            peak: None,
        }
    }

    #[test]
    fn a_move_must_exceed_both_the_noise_and_the_margin() {
        let slowdown = |after| Margin::default().slowdown(&time(100.0, 1.0), &after);
        assert_eq!(slowdown(time(111.0, 1.0)), None);
        assert_eq!(slowdown(time(125.0, 1.0)), Some(1.25));
        assert_eq!(slowdown(time(125.0, 20.0)), None);
        assert_eq!(slowdown(time(50.0, 1.0)), Some(0.5));
        assert_eq!(slowdown(Metric { unsteady: true, ..time(150.0, 1.0) }), None);
        assert_eq!(slowdown(Metric { unsteady: true, ..time(200.0, 1.0) }), Some(2.0));
        assert_eq!(slowdown(Metric { unsteady: true, ..time(400.0, 100.0) }), None);
        assert_eq!(slowdown(Metric { unsteady: true, ..time(9e3, 7e3) }), Some(90.0));
        assert_eq!(slowdown(time(0.0, 0.0)), None);
    }

    #[test]
    fn a_margin_is_a_percentage_with_its_sign() {
        assert_eq!("7%".parse::<Margin>().unwrap().to_string(), "7%");
        assert_eq!("10%".parse(), Ok(Margin::default()));
        for text in ["0.1", "-5%", "nan%", "inf%", "%"] {
            assert!(text.parse::<Margin>().is_err(), "{text}");
        }
    }
}
