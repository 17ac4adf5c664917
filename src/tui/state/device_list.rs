//! The devices, which of them are in use, and the view of their properties.

use std::cell::OnceCell;
use std::sync::Arc;

use itertools::Itertools;
use strum::VariantArray;

use super::{Filter, Scroll};
use crate::device::{DeviceId, DeviceInfo, Discovery};
use crate::inspect::Subject;
use crate::present::device::{self, Row};
use crate::present::styled::Line;
use crate::report::Report;
use crate::vendor::Backend;
use crate::vendor::health::Health;

pub struct ListedDevice {
    pub info: Arc<DeviceInfo>,
    pub in_use: bool,
    /// The latest reading. `info` keeps the one from when the device was found.
    pub health: Option<Box<Health>>,
    /// These take milliseconds to work out, and the rows are made again for each reading.
    quirks: OnceCell<Vec<Row>>,
    /// Present if it is from a report, and not one of this machine's.
    recorded_in: Option<RecordedRun>,
}

/// Tells one report from another.
#[derive(Clone, PartialEq)]
struct RecordedRun {
    host: String,
    created: jiff::Timestamp,
}

impl ListedDevice {
    fn new(info: &DeviceInfo, recorded_in: Option<RecordedRun>) -> Self {
        Self {
            info: Arc::new(info.clone()),
            in_use: false,
            health: info.health.clone(),
            quirks: OnceCell::new(),
            recorded_in,
        }
    }

    pub fn quirks(&self) -> &[Row] {
        self.quirks.get_or_init(|| device::known_quirks(&self.info))
    }

    /// All that there is to say of the device, with its latest reading.
    fn rows(&self) -> Vec<Row> {
        let info = DeviceInfo { health: self.health.clone(), ..DeviceInfo::clone(&self.info) };
        device::rows(&info, self.quirks())
    }

    pub fn is_here(&self) -> bool {
        self.recorded_in.is_none()
    }

    /// `hip:0`, or `hip:0@node7`.
    pub fn name(&self) -> String {
        self.recorded_in.as_ref().map_or_else(
            || self.info.id.to_string(),
            |run| format!("{}@{}", self.info.id, run.host),
        )
    }

    /// A report's device can only be compiled for.
    pub fn subject(&self) -> Subject {
        if self.is_here() {
            Subject::device(Arc::clone(&self.info))
        } else {
            Subject::target(&self.info.target())
        }
    }

    pub fn label(&self) -> String {
        format!("{} {}", self.name(), self.info.arch)
    }
}

#[derive(Default)]
pub struct DeviceList {
    /// In the order found, since results are kept by a device's place here.
    pub members: Vec<ListedDevice>,
    searching: Vec<Backend>,
    /// The devices that the command line named.
    wanted: Vec<DeviceId>,
    /// Whether it has been decided which devices are in use.
    pub is_ready: bool,
    /// Why backends have no devices.
    explanations: Vec<(Backend, Vec<Line>)>,
    /// The backends whose health is being polled.
    pub polled: Vec<Backend>,

    pub cursor: usize,
    pub pinned: Option<usize>,
    pub filter: Filter,
    /// The properties in view, each with the pinned device's value if there is a comparison.
    pub rows: Vec<(Row, Option<String>)>,
    pub row: usize,
    pub list: Scroll,
    pub table: Scroll,
}

/// Unless others are asked for, every GPU is in use, or else `host`.
fn is_default(id: DeviceId, has_gpu: bool) -> bool {
    if has_gpu { id.backend != Backend::Host } else { id == DeviceId::HOST }
}

impl DeviceList {
    pub fn new(wanted: Vec<DeviceId>) -> Self {
        Self { searching: Backend::VARIANTS.into(), wanted, ..Self::default() }
    }

    pub fn is_searching(&self) -> bool {
        !self.searching.is_empty()
    }

    /// Returns a device that the command line named, if it now turns out not to be there.
    pub fn add(&mut self, found: &Discovery, explanation: Vec<Line>) -> Option<DeviceId> {
        self.searching.retain(|backend| *backend != found.backend);
        self.explanations.push((found.backend, explanation));
        self.explanations.sort_by_key(|(backend, _)| *backend);
        self.members.extend(found.devices.iter().map(|info| ListedDevice::new(info, None)));
        let awaited = |backend: &Backend| {
            self.wanted.is_empty() || self.wanted.iter().any(|id| id.backend == *backend)
        };
        if !self.is_ready && !self.searching.iter().any(awaited) {
            let (wanted, has_gpu) = (self.wanted.clone(), self.has_gpu());
            self.use_only(|id| {
                if wanted.is_empty() { is_default(id, has_gpu) } else { wanted.contains(&id) }
            });
            self.cursor = self.in_use().first().copied().unwrap_or(0);
        }
        self.refresh();
        self.wanted
            .iter()
            .copied()
            .find(|id| id.backend == found.backend && self.place(*id).is_none())
    }

    /// Puts a report's devices in use in place of any other report's, and returns their places.
    pub fn add_recorded(&mut self, report: &Report) -> Vec<(DeviceId, usize)> {
        for member in &mut self.members {
            member.in_use &= member.is_here();
        }
        let run = Some(RecordedRun { host: report.host.clone(), created: report.created });
        let place = |info: &DeviceInfo| {
            let is_same =
                |member: &ListedDevice| member.recorded_in == run && *member.info == *info;
            let place = self.members.iter().position(is_same).unwrap_or_else(|| {
                self.members.push(ListedDevice::new(info, run.clone()));
                self.members.len() - 1
            });
            self.members[place].in_use = true;
            (info.id, place)
        };
        report.devices.iter().map(place).collect()
    }

    /// Takes a new reading for each of a backend's devices.
    pub fn set_health(&mut self, backend: Backend, readings: Vec<Option<Health>>) {
        let members = self.members.iter_mut();
        let members = members.filter(|member| member.is_here() && member.info.backend == backend);
        for (member, health) in members.zip(readings) {
            member.health = health.map(Box::new);
        }
        self.refresh();
    }

    pub fn gpus(&self) -> impl Iterator<Item = &ListedDevice> {
        self.members
            .iter()
            .filter(|member| member.is_here() && member.info.backend != Backend::Host)
    }

    fn has_gpu(&self) -> bool {
        self.gpus().next().is_some()
    }

    /// Empty unless the search is over and found no GPU.
    pub fn why_no_gpu(&self) -> Vec<Line> {
        let explanations =
            self.explanations.iter().filter(|_| !self.has_gpu() && !self.is_searching());
        explanations.flat_map(|(_, lines)| lines.clone()).collect()
    }

    pub fn place(&self, id: DeviceId) -> Option<usize> {
        self.members.iter().position(|member| member.is_here() && member.info.id == id)
    }

    /// The places of all devices, in the order to list them.
    pub fn listed(&self) -> Vec<usize> {
        (0..self.members.len())
            .sorted_by_key(|place| (self.members[*place].is_here(), self.members[*place].info.id))
            .collect()
    }

    pub fn in_use(&self) -> Vec<usize> {
        self.listed().into_iter().filter(|place| self.members[*place].in_use).collect()
    }

    pub fn use_only(&mut self, wanted: impl Fn(DeviceId) -> bool) {
        for member in self.members.iter_mut().filter(|member| member.is_here()) {
            member.in_use = wanted(member.info.id);
        }
        self.is_ready = true;
    }

    /// From several devices to the first alone, on through each, and back to every GPU.
    pub fn cycle(&mut self) {
        let here = self.members.iter().filter(|member| member.is_here());
        let ids = here.clone().map(|member| member.info.id);
        let next = match here.filter(|member| member.in_use).exactly_one() {
            Ok(only) => ids.filter(|id| *id > only.info.id).min(),
            Err(_) => ids.min(),
        };
        let has_gpu = self.has_gpu();
        self.use_only(|id| next.map_or(is_default(id, has_gpu), |next| id == next));
    }

    /// The device that the one under the cursor is compared with.
    pub fn baseline(&self) -> Option<&ListedDevice> {
        self.members.get(self.pinned.filter(|pinned| *pinned != self.cursor)?)
    }

    /// Makes the rows again, keeping the cursor on the same property.
    pub fn refresh(&mut self) {
        let Some(member) = self.members.get(self.cursor) else { return };
        let current = self.rows.get(self.row).map(|(row, _)| row.clone());
        let rows = match self.baseline() {
            Some(other) => device::differences(&member.rows(), &other.rows())
                .into_iter()
                .map(|(row, value)| (row, Some(value)))
                .collect_vec(),
            None => member.rows().into_iter().map(|row| (row, None)).collect(),
        };
        self.rows = rows
            .into_iter()
            .filter(|(row, _)| {
                self.filter
                    .matches(&format!("{} {} {} {}", row.name, row.group, row.value, row.about))
            })
            .collect();
        let is_current = |row: &Row| current.as_ref().is_some_and(|it| it.key() == row.key());
        self.row = self.rows.iter().position(|(row, _)| is_current(row)).unwrap_or(0);
    }
}
