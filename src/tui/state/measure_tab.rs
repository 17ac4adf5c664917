//! What the Measure tab lists and draws, which depends on the scenarios and devices in use.

use std::sync::Arc;

use itertools::Itertools;

use super::App;
use super::measurements::{MeasureEntry, Measurements};
use crate::present::speed::Series;
use crate::scenario::{Catalogue, Scenario};

impl App {
    /// The user's own scenarios, then the device and its parts, then what only other runs have.
    pub(in crate::tui) fn measure_entries(&self) -> Vec<MeasureEntry> {
        let is_measuring = |name: &&String| Catalogue::measuring().any(|it| it.name == **name);
        let sheets = self.scenarios.sheets.iter().map(|sheet| &sheet.scenario);
        let own = sheets.filter(|it| {
            it.origin.is_on_disk() && !it.is_bare()
                || self.measurements.timed_versions.contains_key(&it.name)
        });
        let own = own.map(|scenario| &scenario.name).filter(|name| !is_measuring(name));
        let others =
            Catalogue::measuring().map(|it| &it.name).chain(self.measurements.recorded_scenarios());
        let entry = |name: &String| MeasureEntry::Scenario(name.clone());
        own.map(entry).chain([MeasureEntry::Device]).chain(others.map(entry)).unique().collect()
    }

    pub(in crate::tui) fn measure_entry(&self) -> Option<MeasureEntry> {
        self.measure_entries().into_iter().nth(self.measurements.cursor)
    }

    pub(in crate::tui) fn measured_scenario(&self, name: &str) -> Option<&Arc<Scenario>> {
        let sheets = self.scenarios.sheets.iter().map(|sheet| &sheet.scenario);
        let own = sheets.filter(|scenario| scenario.origin.is_on_disk());
        own.chain(Catalogue::measuring().map(|it| it as &_)).find(|scenario| scenario.name == name)
    }

    /// A scenario's results on the devices in use, and then those of other runs.
    pub(in crate::tui) fn times_of(&self, scenario: &str) -> Vec<Series<'_>> {
        let Measurements { here, opened, pinned, .. } = &self.measurements;
        let in_use =
            self.own_devices().into_iter().map(|place| &self.device_list.members[place].info.id);
        let in_use = in_use.filter_map(|device| here.get(device));
        let mut all = in_use.filter_map(|times| times.series(scenario, false)).collect_vec();
        for others in [opened, pinned] {
            let is_overlay = !all.is_empty();
            all.extend(others.iter().filter_map(|times| times.series(scenario, is_overlay)));
        }
        all
    }
}
