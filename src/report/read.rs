//! Reading reports, which may come from anyone and from any release.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::{FORMAT, Report};
use crate::device::{DeviceId, KernelAttributes};
use crate::document::FileError;
use crate::execute::{Metric, Outcome, Status};
use crate::files;

const MAX_BYTES: u64 = 1 << 30;

/// The parts of a result that lists and comparisons need. It is several times quicker to read.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct BriefResult {
    pub id: String,
    pub device: DeviceId,
    pub status: Status,
    #[serde(default)]
    pub reason: String,
    #[serde(default)]
    pub kernel: Option<KernelAttributes>,
    #[serde(default)]
    pub metrics: Vec<Metric>,
    #[serde(default)]
    measured: Measured,
    #[serde(default)]
    notes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
struct Measured {
    scale: Option<u64>,
}

/// The size that `bench` chose for a case, by how fast the device was.
#[derive(Clone, Copy)]
pub struct Scale {
    pub reached: u64,
    /// Whether the case was skipped because it needs a larger one.
    pub is_too_small: bool,
}

impl BriefResult {
    /// Why `bench` has no time for this case, although it did not fail.
    pub fn why_untimed(&self) -> Option<&str> {
        let why = self.notes.iter().find_map(|note| note.strip_prefix(Outcome::NOT_TIMED));
        why.filter(|_| !self.status.is_failure())
    }

    pub fn scale(&self) -> Option<Scale> {
        let reached = self.measured.scale.filter(|_| !self.status.is_failure())?;
        Some(Scale { reached, is_too_small: self.status == Status::Skip })
    }

    /// Whether a device is too slow for a case can change from run to run. So such a skip is compared
    /// as a speed, by its scale, and here it is no different from a pass.
    pub fn repeatable_status(&self) -> Status {
        if self.scale().is_some_and(|scale| scale.is_too_small) {
            Status::Pass
        } else {
            self.status
        }
    }
}

pub type BriefReport = Report<BriefResult>;

impl BriefReport {
    pub fn has_metrics(&self) -> bool {
        self.results().iter().any(|result| !result.metrics.is_empty())
    }
}

impl<R: DeserializeOwned> Report<R> {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let text =
            files::read_text(path, MAX_BYTES).map_err(|error| FileError::new(path, error))?;
        Self::parse(&text).map_err(|why| FileError::new(path, why))
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let parsed = serde_json::from_str::<Self>(text);
        let format = parsed
            .as_ref()
            .map(|report| report.format)
            .ok()
            .or_else(|| serde_json::from_str::<Header>(text).ok().map(|header| header.format));
        match format {
            Some(newer) if newer > FORMAT => Err(format!(
                "this report has format {newer}, and this hipscope reads up to {FORMAT}; upgrade to open it"
            )),
            _ => parsed.map_err(|error| format!("damaged, or not a hipscope report: {error}")),
        }
    }
}

impl Report<IgnoredAny> {
    /// Reads all but the results, in constant memory, so any size works. `None` if it is damaged or newer.
    pub(super) fn skim(path: &Path) -> Option<Self> {
        let report: Self = serde_json::from_reader(BufReader::new(File::open(path).ok()?)).ok()?;
        (report.format <= FORMAT).then_some(report)
    }
}

/// The reports in a folder, by name.
pub fn reports_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    Ok(fs::read_dir(folder)?
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| is_report(path))
        .sorted()
        .collect())
}

pub fn is_report(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = include_str!("../../tests/reports/format-1.json");

    #[test]
    fn format_1_opens_whole() {
        let report: Report = Report::parse(FORMAT_1).unwrap();
        assert_eq!(
            serde_json::to_value(&report).unwrap(),
            serde_json::from_str::<serde_json::Value>(FORMAT_1).unwrap()
        );
        assert_eq!(BriefReport::parse(FORMAT_1).unwrap().results().len(), report.results().len());
    }

    #[test]
    fn a_newer_format_is_named_as_such() {
        assert!(
            BriefReport::parse(r#"{"format": 2, "devices": 7}"#)
                .unwrap_err()
                .starts_with("this report has format 2")
        );
    }

    proptest::proptest! {
        #[test]
        fn a_damaged_report_is_refused_with_its_place_or_read_whole(at in 0..FORMAT_1.len(), cut in 0..40_usize, patch in r#"[0-9"{}\[\],:a-z-]{0,22}"#) {
            let (start, end) = (FORMAT_1.floor_char_boundary(at), FORMAT_1.floor_char_boundary(at + cut));
            let damaged = format!("{}{patch}{}", &FORMAT_1[..start], &FORMAT_1[end..]);
            let json = serde_json::from_str::<serde_json::Value>(&damaged);
            match (<Report>::parse(&damaged), json) {
                (Ok(report), Ok(json)) => {
                    let written = json["results"].as_array().map_or(0, Vec::len);
                    proptest::prop_assert_eq!(report.results().len(), written);
                    let page = crate::export::markdown(&report);
                    proptest::prop_assert!(page.contains(&crate::text::count(written, "case")), "{}", page);
                }
                (Ok(_), Err(_)) => proptest::prop_assert!(serde_json::from_str::<IgnoredAny>(&damaged).is_ok()),
                (Err(why), Ok(json)) if json["format"].as_u64().is_some_and(|it| (2..1 << 32).contains(&it)) => {
                    proptest::prop_assert!(why.contains("upgrade"), "{}", why);
                }
                (Err(why), _) => {
                    let line = why.rsplit_once(" at line ").and_then(|(_, place)| place.split(' ').next()?.parse().ok());
                    let first_damaged = FORMAT_1[..start].matches('\n').count() + 1;
                    proptest::prop_assert!(why.starts_with("damaged") && line >= Some(first_damaged), "{}", why);
                }
            }
        }
    }
}
