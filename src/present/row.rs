//! One fact about a device, as the Devices tab and `hipscope devices` list it.

use super::styled::{Line, Tone};
use crate::device::properties::PROPERTIES;

pub(super) const HEALTH: &str = "Health";
pub(super) const QUIRKS: &str = "Known quirks";
pub(super) const IDENTITY: &str = "Identity";

/// These groups come first. The others follow in the order of the property table.
const FIRST_GROUPS: [&str; 4] = ["Overview", HEALTH, QUIRKS, IDENTITY];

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
    pub(super) fn new(group: &'static str, name: &str, value: String, about: &'static str) -> Self {
        Self { group, name: name.into(), exact: value.clone(), value, about, note: None }
    }

    /// Tells this row from the others of its device. A scenario's quirks all have its name.
    pub fn key(&self) -> (&str, &str) {
        (&self.name, self.about)
    }

    /// A quirk's value is a whole sentence, which `about` repeats and adds advice to.
    pub fn is_quirk(&self) -> bool {
        self.group == QUIRKS
    }

    /// A long value, such as a path, would push the remarks of its whole group aside.
    pub fn has_room_for_remark(&self) -> bool {
        self.value.len() <= 28
    }

    pub(super) fn order(&self) -> (usize, Option<usize>) {
        let group = FIRST_GROUPS.iter().position(|group| *group == self.group);
        let place = PROPERTIES.get_index_of(&self.name);
        match group {
            Some(group) => (group, place),
            // A report from a newer hipscope may have properties that this one has not heard of.
            None => (FIRST_GROUPS.len(), place.or(Some(usize::MAX))),
        }
    }

    /// The warning if there is one, and otherwise the explanation.
    pub fn remark(&self) -> Line {
        self.note.as_ref().map_or_else(
            || Line::of(Tone::Dim, self.about),
            |(note, _)| Line::of(Tone::NOTABLE, format!("warning: {note}")),
        )
    }
}
