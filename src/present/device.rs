//! A device's properties, health and known quirks, as rows in human units.

use std::sync::LazyLock;

use itertools::Itertools;
use serde::Deserialize;

use super::health;
pub use super::row::Row;
use super::row::{IDENTITY, QUIRKS};
use super::styled::{Line, Tone};
use crate::device::DeviceInfo;
use crate::device::properties::{PROPERTIES, PropertyUnit};
use crate::report::difference::ABSENT;
use crate::scenario::expr::{Expr, Scope};
use crate::scenario::{Catalogue, Variant};
use crate::vendor::Backend;
use crate::{Value, text};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Note {
    property: String,
    when: String,
    says: String,
    source: String,
}

static NOTES: LazyLock<Vec<Note>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        note: Vec<Note>,
    }
    toml::from_str::<File>(include_str!("../../assets/property-notes.toml"))
        .expect("the notes are valid")
        .note
});

pub fn title(device: &DeviceInfo) -> Line {
    Line::of(Tone::Accent, device.id).and(Tone::Strong, format!("  {}", device.headline()))
}

/// The catalogue's quirks that apply to this device and its runtime, except for those that depend
/// on the instructions that a compiler emits.
pub fn known_quirks(device: &DeviceInfo) -> Vec<Row> {
    if device.backend == Backend::Host {
        return Vec::new();
    }
    let mut rows = Vec::new();
    for scenario in Catalogue::built_in().scenarios.iter().filter(|it| !it.recipe.quirks.is_empty())
    {
        let recipe = &scenario.recipe;
        let scopes = (scenario.cases().filter(|case| !case.is_omitted(None)))
            .map(|case| Scope::new(&case.variant(), Some(device)))
            .filter(|scope| recipe.skip(scope) == Ok(None))
            .collect_vec();
        for quirk in &recipe.quirks {
            if scopes.iter().any(|scope| quirk.applies(scope) == Ok(true)) {
                let why = &quirk.rule.says;
                rows.push(Row::new(QUIRKS, &scenario.name, text::first_sentence(why).into(), why));
            }
        }
    }
    rows.into_iter().unique_by(|row| row.value.clone()).collect()
}

/// All that there is to say of a device, with `quirks` in their place.
pub fn rows(device: &DeviceInfo, quirks: &[Row]) -> Vec<Row> {
    let runtime = device.runtime.as_ref();
    let identity = [
        ("name", Some(device.name.clone()), "The product's name."),
        (
            "target",
            Some(device.target.clone()),
            "The architecture and features that kernels are compiled for.",
        ),
        (
            "pci",
            device.pci.clone(),
            "The PCI address. Unlike the id, schedulers do not renumber it.",
        ),
        ("uuid", device.uuid.clone(), "Names this very device, also in *_VISIBLE_DEVICES."),
        (
            "runtime",
            runtime.map(|it| it.version.clone()),
            "HIP's version, or the CUDA version that the driver offers.",
        ),
        ("driver", runtime.and_then(|it| it.driver.clone()), "The version of the kernel's driver."),
        (
            "library",
            runtime.map(|it| it.library.display().to_string()),
            "The library that was loaded.",
        ),
    ];
    let identity = identity
        .into_iter()
        .filter_map(|(name, value, about)| Some(Row::new(IDENTITY, name, value?, about)));
    let free = device.health.as_ref().and_then(|health| health.free_memory).map(Value::from);
    let properties = device.properties.iter().map(|(name, value)| (name.as_str(), value));
    let properties = properties.chain(free.iter().map(|free| ("free_memory", free)));
    let properties = properties.map(|(name, value)| {
        let (group, unit, about) = PROPERTIES
            .get(name)
            .map_or(("Other", PropertyUnit::Count, ""), |it| (&it.group, it.unit, &it.about));
        Row {
            group,
            name: name.into(),
            value: unit.show(value),
            exact: value.to_string(),
            about,
            note: note(device, name),
        }
    });
    let health = device.health.iter().flat_map(|reading| health::rows(device, reading));
    let rows = identity.chain(properties).chain(health).chain(quirks.iter().cloned());
    rows.sorted_by_cached_key(Row::order).collect()
}

/// The properties and known quirks in which two devices differ, each with the other's value.
pub fn differences(own: &[Row], others: &[Row]) -> Vec<(Row, String)> {
    let find =
        |rows: &'_ [Row], wanted: &Row| rows.iter().find(|row| row.key() == wanted.key()).cloned();
    let compare = |row: &Row| match (find(own, row), find(others, row)) {
        (Some(a), Some(b)) if a.exact == b.exact => None,
        (Some(a), Some(b)) if a.value == b.value => {
            Some((Row { value: a.exact.clone(), ..a }, b.exact))
        }
        (a, b) => Some((
            a.unwrap_or_else(|| Row {
                value: ABSENT.into(),
                exact: ABSENT.into(),
                note: None,
                ..row.clone()
            }),
            b.map_or(ABSENT.into(), |b| b.value),
        )),
    };
    own.iter()
        .chain(others)
        .unique_by(|row| row.key())
        .sorted_by_key(|row| row.order())
        .filter_map(compare)
        .collect()
}

fn note(device: &DeviceInfo, property: &str) -> Option<(String, &'static str)> {
    let evaluate = |text: &str| {
        Scope::new(&Variant::new(), Some(device))
            .evaluate(&Expr::parse(text, 0).ok()?)
            .ok()
            .map(|value| value.to_string())
    };
    let note = NOTES
        .iter()
        .find(|note| note.property == property && evaluate(&note.when).as_deref() == Some("1"))?;
    let fill = |(index, part): (usize, &str)| {
        if index % 2 == 0 { Some(part.to_owned()) } else { evaluate(part) }
    };
    Some((note.says.split(['{', '}']).enumerate().map(fill).collect::<Option<_>>()?, &note.source))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compile::Target;
    use crate::device::RuntimeInfo;

    fn radeon(processors: i64) -> DeviceInfo {
        let mut device =
            DeviceInfo::new("hip:0".parse().unwrap(), "Radeon".into(), &Target::named("gfx1100"));
        let properties = [
            ("multiprocessor_count", processors),
            ("compute_major", 11),
            ("max_threads_per_multiprocessor", 2048),
        ];
        device.properties.extend(properties.map(|(name, value)| (name.into(), Value::Int(value))));
        device
    }

    #[test]
    fn a_misleading_count_is_annotated() {
        assert_eq!(
            note(&radeon(48), "multiprocessor_count").unwrap().0,
            "48 work-group processors = 96 compute units"
        );
    }

    #[test]
    fn every_note_is_about_a_known_property_and_parses() {
        for note in NOTES.iter() {
            assert!(PROPERTIES.contains_key(&note.property), "{}", note.property);
            assert!(Expr::parse(&note.when, 0).is_ok(), "{}", note.when);
        }
    }

    #[test]
    fn known_quirks_follow_the_release() {
        let has_fill_bug = |version: &str| {
            let mut device = radeon(48);
            let library = Default::default();
            device.runtime = Some(RuntimeInfo { version: version.into(), driver: None, library });
            known_quirks(&device).iter().any(|row| row.value.starts_with("hipMemset2D fills only"))
        };
        assert!(has_fill_bug("6.3.0") && !has_fill_bug("7.2.0"));
    }

    #[test]
    fn a_comparison_has_only_what_differs() {
        let found = differences(&rows(&radeon(48), &[]), &rows(&radeon(42), &[]));
        assert_eq!(
            found.iter().map(|(row, other)| (&*row.name, &*row.value, &**other)).collect_vec(),
            [("multiprocessor_count", "48", "42")]
        );
    }
}
