//! Tests that run kernels: on the host always, and on whatever GPUs are present.
//!
//! With no GPU, those tests show as ignored. `HIPSCOPE_REQUIRE_GPU=1` makes that an error instead.
#![allow(clippy::unwrap_used)]

mod bench;
mod catalogue;
mod checker;
mod headers;
mod inspector;
mod kernels;
mod programs;
mod reproducer;
mod statuses;
mod steps;
mod supplied;
#[path = "../support/mod.rs"]
mod support;
mod verdicts;

use std::sync::Arc;

use libtest_mimic::{Arguments, Trial};
use serde_json::Value;
use support::{Home, Output, text};

/// A device under test, and a fresh home that shares one cache with the other tests.
pub struct On {
    pub home: Home,
    pub device: Value,
}

impl On {
    fn run(&self, selection: &str) -> Output {
        self.home.run(&format!("run {selection} --device {} --json", self.id()))
    }

    fn id(&self) -> &str {
        text(&self.device["id"])
    }

    fn arch(&self) -> &str {
        text(&self.device["arch"])
    }

    fn is(&self, backend: &str) -> bool {
        self.device["backend"] == backend
    }

    fn property(&self, name: &str) -> &Value {
        &self.device["properties"][name]
    }
}

/// What a test needs of a device.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Nothing,
    Gpu,
    Amd,
    /// An AMD GPU, and `HIPSCOPE_HIP_HEADERS` naming a folder with HIP's headers.
    AmdAndHeaders,
}

pub type Test = (&'static str, Needs, fn(&On));

#[macro_export]
macro_rules! tests {
    ($($needs:ident $name:ident,)*) => {
        pub const TESTS: &[$crate::Test] = &[$((stringify!($name), $crate::Needs::$needs, $name),)*];
    };
}

fn main() {
    let cache = Arc::new(tempfile::tempdir().unwrap());
    let mut devices =
        Home::new().run("devices --json").exits(0).json()["devices"].as_array().unwrap().clone();
    if devices.len() == 1 {
        assert!(std::env::var_os("HIPSCOPE_REQUIRE_GPU").is_none(), "no GPU was found");
        devices.push(Value::Null);
    }
    let mut trials = Vec::new();
    for device in devices {
        let (is_host, is_amd) = (device["backend"] == "host", device["backend"] == "hip");
        let place = if is_host {
            "host".into()
        } else {
            format!(
                "gpu{}",
                device["arch"].as_str().map(|arch| format!("::{arch}")).unwrap_or_default()
            )
        };
        for &(name, needs, test) in [
            bench::TESTS,
            catalogue::TESTS,
            checker::TESTS,
            kernels::TESTS,
            headers::TESTS,
            inspector::TESTS,
            programs::TESTS,
            reproducer::TESTS,
            steps::TESTS,
            supplied::TESTS,
            verdicts::TESTS,
        ]
        .concat()
        .iter()
        .filter(|test| !is_host || test.1 == Needs::Nothing)
        {
            let can_run = match needs {
                Needs::Nothing | Needs::Gpu => !device.is_null(),
                Needs::Amd => is_amd,
                Needs::AmdAndHeaders => {
                    is_amd && std::env::var_os("HIPSCOPE_HIP_HEADERS").is_some()
                }
            };
            let (device, cache) = (device.clone(), Arc::clone(&cache));
            let run = move || {
                assert!(can_run, "this machine lacks what the test needs");
                test(&On { home: Home::new().with("XDG_CACHE_HOME", cache.path()), device });
                Ok(())
            };
            trials.push(Trial::test(format!("{place}::{name}"), run).with_ignored_flag(!can_run));
        }
    }
    let conclusion = libtest_mimic::run(&Arguments::from_args(), trials);
    drop(cache);
    conclusion.exit();
}
