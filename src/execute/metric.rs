//! How fast a case was. These types are part of the report format.

use std::cmp::Ordering;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One measured quantity, over many samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Metric {
    pub name: String,
    pub unit: MetricUnit,
    pub median: f64,
    /// A quarter of the samples are below this.
    pub low: f64,
    /// A quarter of the samples are above this.
    pub high: f64,
    pub samples: u32,
    /// Whether another run may differ by more than 2%: the samples did not settle, or the pace is
    /// set by the CPU or its memory, which other programs share.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsteady: bool,
    /// The most that the device should reach, where the scenario says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peak: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum MetricUnit {
    #[serde(rename = "ns")]
    Nanoseconds,
    #[serde(rename = "GB/s")]
    GigabytesPerSecond,
    /// Billions of operations a second, on floats or integers.
    #[serde(rename = "Gop/s")]
    GigaoperationsPerSecond,
}

impl MetricUnit {
    pub fn higher_is_better(self) -> bool {
        self != Self::Nanoseconds
    }

    /// A value with three or four significant digits, such as `65.2 µs` or `3030 GB/s`.
    pub fn show(self, value: f64) -> String {
        let (value, unit) = match self {
            Self::Nanoseconds if value >= 1e9 => (value / 1e9, "s"),
            Self::Nanoseconds if value >= 1e6 => (value / 1e6, "ms"),
            Self::Nanoseconds if value >= 1e3 => (value / 1e3, "µs"),
            Self::Nanoseconds => (value, "ns"),
            Self::GigabytesPerSecond if value < 1.0 => (value * 1e3, "MB/s"),
            Self::GigabytesPerSecond => (value, "GB/s"),
            Self::GigaoperationsPerSecond if value < 1.0 => (value * 1e3, "Mop/s"),
            Self::GigaoperationsPerSecond if value >= 1e3 => (value / 1e3, "Top/s"),
            Self::GigaoperationsPerSecond => (value, "Gop/s"),
        };
        match value {
            ..9.995 => format!("{value:.2} {unit}"),
            ..99.95 => format!("{value:.1} {unit}"),
            _ => format!("{value:.0} {unit}"),
        }
    }
}

impl Metric {
    /// How many times as long this takes as `other`, which has the same unit. Below 1 it is faster.
    pub fn slowdown(&self, other: &Self) -> f64 {
        if self.unit.higher_is_better() {
            other.median / self.median
        } else {
            self.median / other.median
        }
    }

    /// The shortest time or the highest rate.
    pub fn fastest<'m>(metrics: impl Iterator<Item = &'m Self>) -> Option<&'m Self> {
        metrics.min_by(|a, b| a.by_speed(b))
    }

    /// Orders metrics of one unit from the fastest to the slowest.
    pub fn by_speed(&self, other: &Self) -> Ordering {
        let by_value = self.median.total_cmp(&other.median);
        if self.unit.higher_is_better() { by_value.reverse() } else { by_value }
    }

    /// Whether two variants are too close to say which one is faster.
    pub fn ties_with(&self, other: &Self) -> bool {
        !self.differs_from(other, if self.unsteady || other.unsteady { 0.05 } else { 0.01 })
    }

    /// Whether the two can be told apart: the gap between the middle halves of their samples is
    /// more than `margin`, a fraction such as 0.02.
    pub fn differs_from(&self, other: &Self, margin: f64) -> bool {
        self.low > other.high * (1.0 + margin) || other.low > self.high * (1.0 + margin)
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.unit.show(self.median))
    }
}
