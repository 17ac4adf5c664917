//! A GPU's link, sensors and error counts, as rows beside its properties.

use super::row::{HEALTH, Row};
use super::styled::{Line, Tone};
use crate::device::DeviceInfo;
use crate::text;
use crate::vendor::health::{Health, PcieLink};

/// `PCIe 4.0 x16`.
fn link_name(generation: u32, width: u32) -> String {
    format!("PCIe {generation}.0 x{width}")
}

fn link_warning(link: PcieLink) -> Option<String> {
    link.working_width()
        .filter(|width| *width < link.max_width)
        .map(|width| format!("only {width} of {} lanes work, so copies are slower", link.max_width))
}

fn ecc_warning(health: &Health) -> Option<String> {
    let count = health.ecc_errors?.uncorrected as usize;
    (count > 0).then(|| text::count(count, "uncorrected memory error"))
}

/// A few words for a list of devices, such as `41 °C  62 W  PCIe 4.0 x16`.
pub fn glance(health: &Health) -> Line {
    let sensors = [(health.temperature_celsius, "°C"), (health.power_watts, "W")];
    let mut line = Line::of(Tone::BAD, ecc_warning(health).map(|it| it + "  ").unwrap_or_default());
    for (value, unit) in sensors {
        if let Some(value) = value {
            line = line.and(Tone::Plain, format!("{value} {unit}  "));
        }
    }
    if let Some(link) = health.link {
        let tone = if link_warning(link).is_some() { Tone::NOTABLE } else { Tone::Plain };
        line = line.and(tone, link_name(link.generation, link.width) + "  ");
    }
    line
}

pub fn rows(device: &DeviceInfo, health: &Health) -> Vec<Row> {
    let beside = |value: Option<u32>, most: Option<u64>, unit: &str| {
        let most = most.map(|most| format!(" of {most}")).unwrap_or_default();
        Some(format!("{}{most} {unit}", value?))
    };
    let peak = |property| device.number(property).map(|khz| khz / 1000);
    let others = [
        (
            "clock",
            beside(health.clock_mhz, peak("clock_rate"), "MHz"),
            "The shader cores' clock now, and its peak.",
        ),
        (
            "memory_clock",
            beside(health.memory_clock_mhz, peak("memory_clock_rate"), "MHz"),
            "The memory's clock now, and its peak.",
        ),
        ("temperature", beside(health.temperature_celsius, None, "°C"), "Measured on the chip."),
        (
            "power",
            beside(health.power_watts, health.power_limit_watts.map(u64::from), "W"),
            "What the GPU draws now, and its limit.",
        ),
    ];
    let others = others
        .into_iter()
        .filter_map(|(name, value, about)| Some(Row::new(HEALTH, name, value?, about)));
    let errors = health.ecc_errors.map(|errors| Row {
        note: ecc_warning(health)
            .map(|what| (format!("{what}; `run memory-test` looks for more"), "")),
        ..Row::new(
            HEALTH,
            "ecc_errors",
            format!("{} corrected, {} uncorrected", errors.corrected, errors.uncorrected),
            "The memory errors that the driver has counted.",
        )
    });
    health.link.map(link_row).into_iter().chain(others).chain(errors).collect()
}

fn link_row(link: PcieLink) -> Row {
    let speed = |generation| {
        PcieLink::speed_of(generation).map(|it| format!(" ({it} GT/s)")).unwrap_or_default()
    };
    let now = link_name(link.generation, link.width);
    let most = link_name(link.max_generation, link.max_width);
    let value = match link.is_idle() {
        _ if now == most => format!("{now}, its maximum"),
        true => format!("{now} (idle), at most {most}"),
        false => format!("{now}, at most {most}"),
    };
    Row {
        exact: format!(
            "{now}{}, at most {most}{}",
            speed(link.generation),
            speed(link.max_generation)
        ),
        note: link_warning(link).map(|warning| (warning, "")),
        ..Row::new(HEALTH, "link", value, "The link to the host. Many cards slow it when idle.")
    }
}
