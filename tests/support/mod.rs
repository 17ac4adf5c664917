//! Runs the real binary in a home folder of its own.
#![allow(dead_code, clippy::unwrap_used, reason = "each test program uses a part of this")]

pub mod terminal;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::Value;

/// `HIPSCOPE_BINARY` lets the tests be built on one machine and run on another.
pub fn binary() -> PathBuf {
    env::var_os("HIPSCOPE_BINARY")
        .map_or_else(|| env!("CARGO_BIN_EXE_hipscope").into(), PathBuf::from)
}

pub struct Home {
    folder: tempfile::TempDir,
    variables: Vec<(&'static str, OsString)>,
}

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Home {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("hipscope test é ").tempdir().unwrap();
        let places = [
            ("HOME", ""),
            ("XDG_CONFIG_HOME", "config"),
            ("XDG_CACHE_HOME", "cache"),
            ("XDG_DATA_HOME", "data"),
        ];
        Self {
            variables: places.map(|(name, place)| (name, folder.path().join(place).into())).into(),
            folder,
        }
    }

    /// A home on a machine that has no GPU runtime, whatever this one has.
    pub fn without_gpus() -> Self {
        let home = Self::new();
        let empty = home.path("no-runtime");
        fs::create_dir(&empty).unwrap();
        home.with("HIPSCOPE_HIP", &empty).with("HIPSCOPE_CUDA", &empty)
    }

    pub fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = self.read(name);
        assert!(text.contains(old), "{name} has no `{old}`");
        self.write(name, text.replace(old, new));
    }

    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        let mut files: Vec<_> = fs::read_dir(self.path(folder))
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().path())
            .collect();
        files.sort();
        files
    }

    /// Writes `NAME.toml` and `NAME.hip` for a kernel `k` whose one argument is `out`, four ints
    /// that must become 7. `more` goes at the top of the scenario.
    pub fn kernel(&self, name: &str, more: &str, source: &str) {
        self.write(&format!("{name}.hip"), source);
        self.write(&format!("{name}.toml"), format!("kernel = \"k\"\n{more}\n[launch]\nblock = 4\n[[arg]]\nname = \"out\"\ntype = \"int\"\nlen = 4\nexpect = 7\n"));
    }

    /// Gives the `out` of [`Self::kernel`] a starting value. That uses axes without a compile for each.
    pub fn init_out(&self, name: &str, expression: &str) {
        self.edit(
            &format!("{name}.toml"),
            "expect = 7",
            &format!("init = '{expression}'\nexpect = 7"),
        );
    }

    /// Writes each titled example of the tutorial.
    pub fn tutorial(&self) {
        self.examples(include_str!("../../docs/tutorial.md"));
    }

    /// Writes each titled example of a page of the manual.
    pub fn examples(&self, page: &str) {
        for block in page.split("```").skip(1).step_by(2) {
            let (info, text) = block.split_once('\n').unwrap();
            info.split('"').nth(1).into_iter().for_each(|name| self.write(name, text));
        }
    }

    /// `arguments` are split as a shell would.
    pub fn command(&self, arguments: &str) -> Command {
        self.program(&binary(), arguments)
    }

    pub fn program(&self, program: &Path, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(shell_words::split(arguments).unwrap())
            .current_dir(self.folder.path())
            .envs(self.variables.clone())
            .stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &str) -> Output {
        let output = self.command(arguments).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            code,
            "{}\n{}",
            self.stdout.chars().take(4000).collect::<String>(),
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}\n{}", self.stderr))
    }

    #[track_caller]
    pub fn results(&self) -> Vec<Value> {
        self.json()["results"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn statuses(&self) -> Vec<String> {
        self.results().iter().map(|result| text(&result["status"]).to_owned()).collect()
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        match attempt() {
            Some(value) => return value,
            None => {
                assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting for {what}")
            }
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn children_of(process: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let lists: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    lists.split_whitespace().map(|id| id.parse().unwrap()).collect()
}

pub fn is_alive(process: u32) -> bool {
    fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

pub fn signal(process: u32, signal: rustix::process::Signal) {
    // It may have ended by itself in the meantime.
    let _ = rustix::process::kill_process(
        rustix::process::Pid::from_raw(process.cast_signed()).unwrap(),
        signal,
    );
}
