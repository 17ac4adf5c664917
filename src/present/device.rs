//! A device's properties, grouped, in human units, and with their traps pointed out.

use std::sync::LazyLock;

use itertools::Itertools;
use serde::Deserialize;

use super::styled::{Line, Tone};
use crate::device::DeviceInfo;
use crate::device::properties::{PROPERTIES, Unit};
use crate::scenario::Variant;
use crate::scenario::expr::{Expr, Scope};

const IDENTITY: &str = "Identity";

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

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub group: &'static str,
    pub name: String,
    pub value: String,
    /// The value as the runtime gave it.
    pub exact: String,
    pub about: &'static str,
    /// What misleads about this value on this device, and where that is written.
    pub note: Option<(String, &'static str)>,
}

impl Row {
    /// The note if there is one, since that matters more.
    pub fn remark(&self) -> Line {
        self.note.as_ref().map_or_else(
            || Line::of(Tone::Dim, self.about),
            |(note, _)| Line::of(Tone::NOTABLE, format!("▲ {note}")),
        )
    }
}

pub fn title(device: &DeviceInfo) -> Line {
    Line::of(Tone::Accent, device.id).and(Tone::Strong, format!("  {}", device.headline()))
}

pub fn rows(device: &DeviceInfo) -> Vec<Row> {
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
    let identity = identity.into_iter().filter_map(|(name, value, about)| {
        Some(Row {
            group: IDENTITY,
            name: name.into(),
            exact: value.clone()?,
            value: value?,
            about,
            note: None,
        })
    });
    // A report from a newer hipscope may have properties that this one has not heard of.
    let ordered = device
        .properties
        .iter()
        .sorted_by_key(|(name, _)| PROPERTIES.get_index_of(*name).unwrap_or(usize::MAX));
    let properties = ordered.map(|(name, value)| {
        let (group, unit, about) = PROPERTIES
            .get(name)
            .map_or(("Other", Unit::Count, ""), |it| (&it.group, it.unit, &it.about));
        Row {
            group,
            name: name.clone(),
            value: unit.show(value),
            exact: value.to_string(),
            about,
            note: note(device, name),
        }
    });
    identity.chain(properties).collect()
}

/// The properties in which two devices differ, each with the other's value.
pub fn differences(device: &DeviceInfo, other: &DeviceInfo) -> Vec<(Row, String)> {
    const ABSENT: &str = "–";
    let (own, others) = (rows(device), rows(other));
    let find = |rows: &'_ [Row], name: &str| rows.iter().find(|row| row.name == name).cloned();
    let place = |row: &&Row| PROPERTIES.get_index_of(&row.name);
    let compare = |row: &Row| match (find(&own, &row.name), find(&others, &row.name)) {
        (Some(a), Some(b)) if a.exact == b.exact => None,
        (Some(a), Some(b)) if a.value == b.value => {
            Some((Row { value: a.exact.clone(), ..a }, b.exact))
        }
        (a, b) => Some((
            a.unwrap_or_else(|| Row { value: ABSENT.into(), note: None, ..row.clone() }),
            b.map_or(ABSENT.into(), |b| b.value),
        )),
    };
    own.iter()
        .chain(&others)
        .unique_by(|row| &row.name)
        .sorted_by_key(place)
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
    use crate::Value;
    use crate::compile::Target;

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
    fn a_comparison_has_only_what_differs() {
        let found = differences(&radeon(48), &radeon(42));
        assert_eq!(
            found.iter().map(|(row, other)| (&*row.name, &*row.value, &**other)).collect_vec(),
            [("multiprocessor_count", "48", "42")]
        );
    }
}
