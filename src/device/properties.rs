//! The table of device properties in `assets/properties.toml`.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

use crate::{Value, text};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Property {
    #[serde(skip)]
    pub group: String,
    pub about: String,
    #[serde(default)]
    pub unit: PropertyUnit,
    pub(super) hip: Option<i32>,
    pub(super) field: Option<usize>,
    pub(super) cuda: Option<i32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PropertyUnit {
    #[default]
    Count,
    Flag,
    Bytes,
    Bits,
    Khz,
    Hex,
}

/// Every property by name, in the order to show them.
pub static PROPERTIES: LazyLock<IndexMap<String, Property>> = LazyLock::new(|| {
    let groups: IndexMap<String, IndexMap<String, Property>> =
        toml::from_str(include_str!("../../assets/properties.toml"))
            .expect("the property table is valid");
    let label = |(group, properties): (String, IndexMap<String, Property>)| {
        properties
            .into_iter()
            .map(move |(name, property)| (name, Property { group: group.clone(), ..property }))
    };
    groups.into_iter().flat_map(label).collect()
});

impl PropertyUnit {
    pub(super) fn value(self, raw: i32) -> Value {
        match self {
            Self::Flag => Value::Bool(raw != 0),
            Self::Hex => Value::Int(raw.cast_unsigned().into()),
            _ => Value::Int(raw.into()),
        }
    }

    /// The value in human units.
    pub fn show(self, value: &Value) -> String {
        match (self, value.as_u64()) {
            _ if *value == Value::Bool(true) => "yes".into(),
            _ if *value == Value::Bool(false) => "no".into(),
            (Self::Bytes, Some(bytes)) => text::size(bytes),
            (Self::Bits, Some(bits)) => format!("{bits} bits"),
            (Self::Khz, Some(khz @ 1_000_000..)) => format!("{} GHz", khz as f64 / 1e6),
            (Self::Khz, Some(khz)) => format!("{} MHz", khz as f64 / 1e3),
            (Self::Hex, Some(bits)) => format!("{bits:#x}"),
            _ => value.to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn every_attribute_is_listed_once() {
        let cuda = PROPERTIES.values().filter_map(|property| property.cuda).sorted();
        assert_eq!(cuda.collect_vec(), (1..=147).collect_vec());
        assert!(
            PROPERTIES
                .values()
                .filter_map(|property| property.hip)
                .chain([10005, 10006])
                .all_unique()
        );
    }

    #[test]
    fn values_are_shown_in_human_units() {
        assert_eq!(PropertyUnit::Khz.show(&Value::Int(1_700_000)), "1.7 GHz");
        assert_eq!(PropertyUnit::Bytes.show(&Value::Int(65536)), "64 KiB");
        assert_eq!(PropertyUnit::Flag.show(&PropertyUnit::Flag.value(1)), "yes");
    }
}
