//! The commands and their options.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::config::parse_time_limit;
use crate::device::DeviceId;
use crate::engine::CheckMode;
use crate::execute::Status;
use crate::report::Policy;
use crate::scenario::{self, BareCode, Selection};
use crate::vendor::Paths;

const EXAMPLES: &str = "\
Examples:
  hipscope                                # explore this machine's GPUs
  hipscope run                            # every scenario on every GPU
  hipscope run ldg/dtype=int4 --json      # one case, as a report
  hipscope check k.toml                   # races and stray accesses, with no GPU
  hipscope bench                          # bandwidth, copies, latency and more
  hipscope bench sweep.toml               # which variant is the fastest
  hipscope compare old.json new.json      # what an upgrade changed
  hipscope inspect ldg --arch gfx90a      # instructions, with no GPU
  hipscope new k && hipscope open k.toml  # your kernel, rerun on save

Exit codes: 0 nothing failed, 1 something failed, 2 bad usage or a bad file, 3 nothing ran.";

/// Shows what a GPU and its HIP runtime really do. Without a command, opens the explorer.
#[derive(Debug, Parser)]
#[command(name = "hipscope", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Neither read nor write the cache of compiled kernels
    #[arg(long, global = true)]
    pub no_cache: bool,
    /// The configuration file [default: ~/.config/hipscope/config.toml]
    #[arg(
        long,
        global = true,
        env = "HIPSCOPE_CONFIG",
        value_name = "FILE",
        help_heading = "Locations"
    )]
    pub config: Option<PathBuf>,
    /// Failures that are not to fail a run [default: ~/.config/hipscope/expected-failures.toml]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Locations")]
    pub expected_failures: Option<PathBuf>,
    #[command(flatten)]
    pub paths: Paths,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Open the explorer on a selection, or on reports
    Open(Open),
    /// List the devices and their properties
    Devices(Devices),
    /// List scenarios and their cases
    List(List),
    /// Run cases and show what came of them
    Run(Run),
    /// Look for races, stray accesses and unset reads on the CPU, at both wave sizes; needs no GPU
    #[command(mut_arg("no_check", |arg| arg.hide(true)))]
    #[command(mut_arg("devices", |arg| arg.help("The devices to run on; may be repeated [default: host and host64]")))]
    Check(Run),
    /// Time the cases that are right and rank their variants; with no selection, measure the device
    #[command(mut_arg("terms", |arg| arg.help("Scenario names, globs, case ids, and paths of scenario files or folders [default: the scenarios that measure a device]")))]
    #[command(mut_arg("repeat", |arg| arg.hide(true)))]
    Bench(Run),
    /// Show a kernel's registers, occupancy and instructions; needs no GPU
    Inspect(Inspect),
    /// Write a scenario for your own source, or one with a kernel to start from
    New(New),
    /// Print a stand-alone HIP program that does what a case does
    Repro(Repro),
    /// Show what changed between two reports, or the odd devices among many
    Compare(Compare),
    /// Find out why no GPU is found, or why none works
    Doctor(Doctor),
    /// Print a JSON Schema
    Schema { of: SchemaKind },
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Print a manual page, or write them all
    Man(Man),
}

impl Command {
    pub fn as_run(&self) -> Option<&Run> {
        if let Self::Run(args) | Self::Check(args) | Self::Bench(args) = self {
            Some(args)
        } else {
            None
        }
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum SchemaKind {
    Scenario,
    Report,
}

impl SchemaKind {
    pub fn schema(self) -> schemars::Schema {
        match self {
            Self::Scenario => scenario::schema(),
            Self::Report => schemars::schema_for!(crate::report::Report),
        }
    }
}

#[derive(Debug, Default, Args)]
pub struct DeviceChoice {
    /// hip:N, cuda:N, host or host64; may be repeated [default: every GPU]
    #[arg(long = "device", value_name = "ID", value_delimiter = ',')]
    pub devices: Vec<DeviceId>,
}

#[derive(Debug, Default, Args)]
pub struct Targets {
    /// Compile for this target, such as gfx90a or sm_90, without needing the GPU; may be repeated
    #[arg(long = "arch", value_name = "GFX", value_delimiter = ',')]
    pub archs: Vec<String>,
    /// In a source or a code object, only this kernel, such as 'add<float>'; may be repeated
    #[arg(long = "kernel", value_name = "NAME")]
    pub kernels: Vec<String>,
    #[command(flatten)]
    pub code: BareCode,
}

impl Targets {
    pub fn bare_code(&self) -> BareCode {
        BareCode { kernels: self.kernels.clone(), ..self.code.clone() }
    }
}

#[derive(Debug, Default, Args)]
pub struct Limits {
    /// How long each run of a case may take, such as 10s or 500ms
    #[arg(long, value_name = "TIME", value_parser = parse_time_limit)]
    pub timeout: Option<Duration>,
    /// Give each case a fresh worker
    #[arg(long)]
    pub isolate: bool,
    /// Do not check your own scenarios for races and stray accesses on the CPU
    #[arg(long)]
    pub no_check: bool,
}

#[derive(Debug, Default, Args)]
pub struct Open {
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub on: DeviceChoice,
    #[command(flatten)]
    pub targets: Targets,
    #[command(flatten)]
    pub limits: Limits,
}

#[derive(Debug, Default, Args)]
pub struct Devices {
    /// Only this device; may be repeated
    #[arg(long = "device", value_name = "ID", value_delimiter = ',')]
    pub devices: Vec<DeviceId>,
    /// Show only what differs between the devices
    #[arg(long, conflicts_with = "json")]
    pub diff: bool,
    /// Print a report without results
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Args)]
pub struct List {
    #[command(flatten)]
    pub selection: Selection,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Args)]
pub struct Run {
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub on: DeviceChoice,
    #[command(flatten)]
    pub limits: Limits,
    /// Run each case this often, for its failure rate and the spread of its time
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    pub repeat: u32,
    /// Run only what failed in the last run on this host and has not passed since
    #[arg(long)]
    pub failed: bool,
    /// Fail unless there are exactly this many devices to run on
    #[arg(long, value_name = "N")]
    pub expect_devices: Option<usize>,
    /// Let these statuses fail the run too
    #[arg(long, value_name = "STATUS", value_delimiter = ',')]
    pub fail_on: Vec<Status>,
    /// Print the report
    #[arg(long, help_heading = "Output")]
    pub json: bool,
    /// Write JUnit XML, for CI
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub junit: Option<PathBuf>,
    /// Write a summary for a bug report, without your name, home path or host name
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub markdown: Option<PathBuf>,
    /// Leave the report in this folder, under a name of its own
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    pub report_dir: Option<PathBuf>,
    /// Write each case's buffers as it leaves them, to DIR/CASE/DEVICE/BUFFER.npy
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    pub save_buffers: Option<PathBuf>,
    /// Show only failures and the summary
    #[arg(long, short, conflicts_with = "verbose", help_heading = "Output")]
    pub quiet: bool,
    /// Show every case's checks and kernel attributes
    #[arg(long, short, help_heading = "Output")]
    pub verbose: bool,
}

#[derive(Debug, Args)]
#[command(mut_arg("terms", |terms| terms.required(true).help("Scenarios, case ids, scenario files, sources, or built files such as programs and libraries")))]
pub struct Inspect {
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub targets: Targets,
    #[command(flatten)]
    pub on: DeviceChoice,
    /// Also print the source
    #[arg(long, conflicts_with = "json")]
    pub source: bool,
    /// Write the code object to this new file
    #[arg(long, value_name = "FILE")]
    pub save_code: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Args)]
pub struct New {
    /// The scenario's name, after a folder if it is not to go in this one
    pub name: PathBuf,
    /// Run a kernel of this source, which may be a whole program; or copy this built-in scenario
    #[arg(long, value_name = "FILE|SCENARIO")]
    pub from: Option<String>,
    /// Which of the source's kernels, such as add or 'add<float>'
    #[arg(long, value_name = "NAME", requires = "from")]
    pub kernel: Option<String>,
    #[command(flatten)]
    pub code: BareCode,
}

#[derive(Debug, Args)]
#[command(mut_arg("terms", |terms| terms.required(true).value_name("CASE").help("A case id, or a scenario file with --with")))]
pub struct Repro {
    #[command(flatten)]
    pub selection: Selection,
    /// hip:N, cuda:N or host [default: the first GPU]
    #[arg(long, value_name = "ID")]
    pub device: Option<DeviceId>,
    #[command(flatten)]
    pub limits: Limits,
    /// Write to this new file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct Compare {
    /// Two reports, the earlier first; or more, or folders of them
    #[arg(value_name = "REPORT", required = true)]
    pub reports: Vec<PathBuf>,
    /// How far a speed must move, beyond its noise, to count as changed
    #[arg(long, value_name = "PERCENT", default_value_t)]
    pub margin: crate::report::difference::Margin,
    /// List every case by itself, instead of grouping those with one cause
    #[arg(short, long)]
    pub verbose: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Args)]
pub struct Doctor {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Args)]
pub struct Man {
    /// The command whose page to print [default: hipscope's own]
    pub command: Option<String>,
    /// Write every page into this folder
    #[arg(long, value_name = "DIR", conflicts_with = "command")]
    pub output: Option<PathBuf>,
}

impl Run {
    pub fn policy(&self) -> Policy {
        Policy { also: self.fail_on.clone() }
    }
}

impl Limits {
    pub fn options(&self, config: &crate::config::Config) -> crate::engine::RunOptions {
        let once = crate::engine::RunOptions::once(self.timeout.unwrap_or(config.run.timeout));
        let check = if self.no_check { CheckMode::Off } else { CheckMode::Brief };
        crate::engine::RunOptions { isolate: self.isolate, check, ..once }
    }
}
