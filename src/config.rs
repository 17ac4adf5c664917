//! The user's settings, laid over the defaults in `config/default.toml`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use directories::ProjectDirs;
use ratatui::style::Color;
use serde::{Deserialize, Deserializer};
use toml::de::{DeTable, DeValue};

use crate::document::{Document, FileError};
use crate::vendor::Paths;

const DEFAULTS: &str = include_str!("../config/default.toml");

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub run: RunConfig,
    pub cache: StoreConfig,
    pub history: StoreConfig,
    pub paths: Paths,
    pub explorer: ExplorerConfig,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RunConfig {
    #[serde(deserialize_with = "time_limit")]
    pub timeout: Duration,
    #[serde(deserialize_with = "time_limit")]
    pub start_timeout: Duration,
    #[serde(deserialize_with = "time_limit")]
    pub compile_timeout: Duration,
    pub compilers: u16,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoreConfig {
    #[serde(deserialize_with = "size")]
    pub max_size: u64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExplorerConfig {
    pub mouse: bool,
    pub colors: Colors,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Colors {
    pub accent: Color,
    pub pass: Color,
    pub quirk: Color,
    pub skip: Color,
    pub fail: Color,
    pub border: Color,
    pub keyword: Color,
    pub literal: Color,
}

impl Config {
    /// Reads `file` over the defaults.
    pub fn load(file: Option<&Path>) -> Result<Self, FileError> {
        let Some(path) = file else { return Ok(Self::default()) };
        let document = Document::read(path)?;
        let mut config =
            Self::parse(&document.text).map_err(|error| document.explain(&error.into()))?;
        config.paths.anchor(path.parent().unwrap_or(path));
        Ok(config)
    }

    fn parse(text: &str) -> Result<Self, toml::de::Error> {
        let mut table = DeTable::parse(DEFAULTS)?;
        overlay(table.get_mut(), DeTable::parse(text)?.into_inner());
        Self::deserialize(toml::de::Deserializer::from(table))
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::parse("").expect("the default configuration is valid")
    }
}

/// Merges parsed tables rather than values, so that errors keep their place in the user's file.
fn overlay<'a>(base: &mut DeTable<'a>, changes: DeTable<'a>) {
    for (key, mut change) in changes {
        match (base.get_mut(&key).map(toml::Spanned::get_mut), change.get_mut()) {
            (Some(DeValue::Table(base)), DeValue::Table(change)) => {
                overlay(base, std::mem::take(change))
            }
            _ => drop(base.insert(key, change)),
        }
    }
}

/// Parses a limit such as `10s` or `1m 30s`. A bare number is seconds.
pub fn parse_time_limit(text: &str) -> Result<Duration, String> {
    let limit = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string())?,
        Err(_) => {
            humantime::parse_duration(text).map_err(|_| "expected a time such as 10s or 500ms")?
        }
    };
    if limit.is_zero() { Err("the time must be above zero".into()) } else { Ok(limit) }
}

fn time_limit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    parse_time_limit(&crate::Value::deserialize(deserializer)?.to_string())
        .map_err(serde::de::Error::custom)
}

fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    parse_size::parse_size(crate::Value::deserialize(deserializer)?.to_string())
        .map_err(|_| serde::de::Error::custom("expected a size such as \"512 MiB\""))
}

fn folders() -> Option<ProjectDirs> {
    ProjectDirs::from("", "", "hipscope")
}

/// Where the user's own scenarios are found without being named.
pub fn scenario_folder() -> Option<PathBuf> {
    Some(folders()?.config_dir().join("scenarios"))
}

/// The user's own configuration, if there is one.
pub fn file() -> Option<PathBuf> {
    Some(folders()?.config_dir().join("config.toml")).filter(|path| path.exists())
}

/// The user's list of expected failures, if there is one.
pub fn expected_failures() -> Option<PathBuf> {
    Some(folders()?.config_dir().join("expected-failures.toml")).filter(|path| path.exists())
}

pub fn data_folder() -> Option<PathBuf> {
    Some(folders()?.data_dir().to_owned())
}

pub fn cache_folder() -> Option<PathBuf> {
    Some(folders()?.cache_dir().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Diagnostic;

    #[test]
    fn a_file_changes_only_the_keys_it_names() {
        let config =
            Config::parse("[run]\ntimeout = 2.5\n[explorer.colors]\npass = '#00ff00'").unwrap();
        assert_eq!(config.run.timeout, Duration::from_millis(2500));
        assert_eq!(config.run.start_timeout, Duration::from_secs(30));
        assert_eq!(config.explorer.colors.pass, Color::Rgb(0, 255, 0));
        assert_eq!(config.explorer.colors.fail, Color::Red);
    }

    #[test]
    fn a_mistake_points_into_the_users_file() {
        let diagnostic = Diagnostic::from(Config::parse("[run]\ntimeot = '1s'").unwrap_err());
        assert_eq!(
            diagnostic,
            Diagnostic::new(&(6..12), "unknown key `timeot`; did you mean `timeout`?")
        );
    }
}
