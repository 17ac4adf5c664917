//! Checking cases on the host while another device runs them.
//!
//! The host imitates that device, with its properties and its wave size. Each result is cached, in
//! memory and on disk, until the kernel, the scenario or the device changes.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use futures::future::{BoxFuture, Either, OptionFuture, join_all, select};
use futures::{StreamExt, stream};
use itertools::Itertools;
use lru::LruCache;
use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, oneshot};
use tokio::task::spawn_blocking;
use tokio_util::task::AbortOnDropHandle;

use super::builder::Builder;
use super::check_request::CheckRequest;
use super::compilers::Build;
use super::protocol::WorkerRequest;
use super::settings::Settings;
use super::worker::Worker;
use crate::compile::{BuildError, Digest, Program, Unit};
use crate::device::{CheckerOptions, Coverage, DeviceInfo, Discovery, Finding, host};
use crate::execute::{Job, Outcome, Programs, Status, add_findings};
use crate::scenario::{Case, Scenario};
use crate::sync::lock;
use crate::vendor::Backend;

/// The checker's usual time for one case. Only `hipscope check` on the host allows more.
pub const BRIEF_BUDGET: Duration = Duration::from_secs(1);
/// The checker's first, short look at a case whose scenario has more than [`FEW_CASES`] to check.
const SAMPLE_BUDGET: Duration = Duration::from_millis(80);
const FEW_CASES: usize = 8;
const REMEMBERED: NonZeroUsize = NonZeroUsize::new(1 << 14).expect("not zero");

/// What checking a case on the host adds to its outcome on a device.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HostCheck {
    findings: Vec<Finding>,
    coverage: Option<Coverage>,
    not_checked: Option<String>,
    /// Present if the case fails at the device's wave size but passes at the other one.
    hint: Option<String>,
    note: Option<String>,
}

impl HostCheck {
    pub fn not_checked(why: impl ToString) -> Self {
        Self { not_checked: Some(why.to_string()), ..Self::default() }
    }

    pub fn cut_short() -> Self {
        Self::not_checked("the check was cut short")
    }

    /// Merges the findings, the note and the hint into a device's outcome.
    pub fn add_to(self, outcome: Outcome, scenario: &Scenario) -> Outcome {
        let Self { mut findings, coverage, not_checked, hint, note } = self;
        scenario.locate(&mut findings);
        let mut outcome = Outcome { coverage, not_checked, ..add_findings(outcome, findings) };
        outcome.notes.extend(note);
        Self { hint, ..Self::default() }.explain(outcome)
    }

    /// Adds only the hint about the wave size, if there is one and the case failed.
    pub fn explain(self, outcome: Outcome) -> Outcome {
        match self.hint.filter(|_| outcome.status.is_failure()) {
            Some(hint) => Outcome { hint: Some(hint), source: None, ..outcome },
            None => outcome,
        }
    }
}

/// How the pool is to treat the cases that it is given.
#[derive(Clone, Copy)]
pub struct PoolOptions<'a> {
    pub timeout: Duration,
    /// By scenario, how many cases the whole run has.
    pub case_counts: &'a HashMap<String, usize>,
    /// If present, nothing new is checked, and this is the reason given for a case with no earlier check.
    pub cached_only_reason: Option<&'static str>,
}

/// The host's workers that run the checker, and the results that they have given.
pub struct CheckerPool {
    settings: Arc<Settings>,
    builder: Arc<Builder>,
    host: LazyLock<Arc<Discovery>>,
    permits: Semaphore,
    idle: Mutex<Vec<Worker>>,
    known: Mutex<LruCache<Digest, HostCheck>>,
}

impl CheckerPool {
    pub fn new(settings: Arc<Settings>, builder: Arc<Builder>) -> Arc<Self> {
        Arc::new(Self {
            // The rest of the processors are left to the GPUs' workers and compilers.
            permits: Semaphore::new(builder.compilers.size.div_ceil(2)),
            settings,
            builder,
            host: LazyLock::new(|| Arc::new(host::discovery())),
            idle: Mutex::default(),
            known: Mutex::new(LruCache::new(REMEMBERED)),
        })
    }

    /// Starts checking. Dropping a receiver cancels its case, and dropping the handle cancels all.
    pub fn start(
        self: &Arc<Self>,
        device: &DeviceInfo,
        cases: Vec<Case>,
        options: PoolOptions<'_>,
    ) -> (AbortOnDropHandle<()>, Vec<oneshot::Receiver<HostCheck>>) {
        let device = Arc::new(device.clone());
        let (senders, receivers): (Vec<_>, Vec<_>) =
            cases.iter().map(|_| oneshot::channel()).unzip();
        let request = |case: Case| CheckRequest {
            // A second for each variant of a large kernel would add up to far more than the GPU takes.
            is_one_of_many: options.case_counts[&case.scenario.name] > FEW_CASES,
            case,
            device: Arc::clone(&device),
            timeout: options.timeout,
        };
        let requests = cases.into_iter().map(request).collect_vec().into_iter();
        let task = Arc::clone(self).check_all(requests.zip(senders), options.cached_only_reason);
        (AbortOnDropHandle::new(tokio::spawn(task)), receivers)
    }

    async fn check_all(
        self: Arc<Self>,
        requests: impl ExactSizeIterator<Item = (CheckRequest, oneshot::Sender<HostCheck>)>,
        cached_only_reason: Option<&'static str>,
    ) {
        if requests.len() == 0 {
            return;
        }
        let toolchain = self.builder.compilers.toolchain(&self.host).await;
        let target = host::info().target();
        let mut wanted = Vec::new();
        for (request, sender) in requests {
            let request = request.with_wave_size_of_kernel();
            let with_key = |unit: Unit| Ok((unit.key(&target, Some(&toolchain.clone()?)), unit));
            match request.unit().and_then(|unit| unit.map(with_key).transpose()) {
                Ok(code) => {
                    let (unit_key, unit) = code.unzip();
                    let key = request.cache_key(unit_key);
                    wanted.push((key, unit, request, sender));
                }
                Err(why) => drop(sender.send(HostCheck::not_checked(why))),
            }
            tokio::task::coop::consume_budget().await;
        }
        self.recall(wanted.iter().map(|(key, ..)| *key).collect()).await;
        let mut unknown = Vec::new();
        for (key, unit, request, sender) in wanted {
            let known = lock(&self.known).get(&key).cloned();
            match known.or_else(|| cached_only_reason.map(HostCheck::not_checked)) {
                Some(host_check) => drop(sender.send(host_check)),
                None => unknown.push((unit, (key, request, sender))),
            }
        }
        let (units, unknown): (Vec<_>, Vec<_>) = unknown.into_iter().unzip();
        let needed = units.iter().flatten().cloned().collect_vec();
        let mut builds =
            self.builder.start(Arc::clone(&self.host), &target, &needed, false).await.into_iter();
        let builds =
            units.iter().map(|unit| unit.as_ref().and_then(|_| builds.next())).collect_vec();
        let check = async |(build, (key, request, mut sender)): (
            Option<BoxFuture<'static, Build>>,
            (Digest, CheckRequest, oneshot::Sender<HostCheck>),
        )| {
            let build = OptionFuture::from(build);
            let host_check = Box::pin(async { self.check(key, &request, build.await).await });
            let host_check = match select(host_check, Box::pin(sender.closed())).await {
                Either::Left((host_check, _)) => host_check,
                Either::Right(_) => return,
            };
            let _ = sender.send(host_check);
        };
        // Each check in progress holds kilobytes, so the number in progress is bounded.
        stream::iter(builds.into_iter().zip(unknown)).for_each_concurrent(256, check).await;
    }

    /// Brings what is on disk for these keys into memory.
    async fn recall(&self, mut keys: Vec<Digest>) {
        keys.retain(|key| !lock(&self.known).contains(key));
        let Some(cache) = self.settings.cache.clone().filter(|_| !keys.is_empty()) else { return };
        let load = move || {
            keys.into_iter().filter_map(|key| Some((key, cache.load_value(&key)?))).collect_vec()
        };
        for (key, host_check) in spawn_blocking(load).await.unwrap_or_default() {
            lock(&self.known).put(key, host_check);
        }
    }

    async fn check(&self, key: Digest, request: &CheckRequest, build: Option<Build>) -> HostCheck {
        let host_check = match build.transpose() {
            Ok(program) => self.run_checker(request, program).await,
            Err(BuildError::Toolchain(why)) => Err(why),
            Err(error @ BuildError::Unsupported { .. }) => Ok(HostCheck::not_checked(error)),
            Err(error) => Err(format!("on the host it {error}")),
        };
        // A failure to check is not cached on disk. Its cause, such as a full disk, may go away
        // with no change to the case.
        let is_lasting = host_check.is_ok();
        let host_check = host_check.unwrap_or_else(HostCheck::not_checked);
        lock(&self.known).put(key, host_check.clone());
        if let Some(cache) = self.settings.cache.clone().filter(|_| is_lasting) {
            let host_check = host_check.clone();
            // The builder has already warned if the cache cannot be written.
            self.builder.storing.spawn_blocking(move || drop(cache.store_value(&key, &host_check)));
        }
        host_check
    }

    async fn run_checker(
        &self,
        request: &CheckRequest,
        program: Option<Arc<Program>>,
    ) -> Result<HostCheck, String> {
        let brief = CheckerOptions { budget: BRIEF_BUDGET, must_finish: false };
        let programs = Programs { device: program, reference: None };
        let budget = if request.is_one_of_many { SAMPLE_BUDGET } else { BRIEF_BUDGET };
        let mut own = self.run(request, &programs, CheckerOptions { budget, ..brief }).await?;
        // The short look says how many such looks the whole case would take. The factor of 1.5
        // allows for the look having included the start-up.
        let can_finish = |so_far: Coverage| {
            let samples = so_far.total_blocks as f64 / so_far.blocks.max(1) as f64;
            !so_far.complete && samples <= 1.5 * BRIEF_BUDGET.div_duration_f64(SAMPLE_BUDGET)
        };
        if request.is_one_of_many && own.coverage.is_some_and(can_finish) {
            own = self.run(request, &programs, brief).await?;
        }
        let is_wrong = own.status == Status::Fail;
        let Some(coverage) = own.coverage else {
            return Err(format!("on the host, {}", own.reason));
        };
        // No findings mean nothing if the host stopped at an error, or never ran a kernel or a
        // check.
        if own.findings.is_empty()
            && coverage.complete
            && (own.status == Status::Error || own.checks.is_empty() && coverage.total_blocks == 0)
        {
            return Ok(HostCheck::not_checked(format!("on the host, {}", own.reason)));
        }
        let is_clean = own.findings.is_empty();
        let mut host_check =
            HostCheck { findings: own.findings, coverage: Some(coverage), ..HostCheck::default() };
        if !request.case.scenario.uses_waves() {
            return Ok(host_check);
        }
        let [size, other_size] = request.wave_sizes();
        if is_wrong && self.is_right(&request.with_wave_size(other_size), brief).await {
            host_check.hint = Some(format!(
                "The kernel is right with waves of {other_size}, but here they have {size} lanes. \
                 Use warpSize, and 64-bit masks, in place of a fixed number."
            ));
        }
        if is_clean && request.case.scenario.recipe.compares_with_host() {
            let both = Programs { reference: programs.device.clone(), ..programs };
            let compared = self
                .run(request, &both, CheckerOptions { budget: Duration::ZERO, must_finish: true })
                .await;
            host_check.note = compared.ok().filter(|compared| compared.status == Status::Fail).map(|compared| {
                format!(
                    "the result depends on the wave size, so the host may have copied a mistake: \
                     with waves of {other_size} as the reference, {}",
                    compared.reason
                )
            });
        }
        Ok(host_check)
    }

    async fn is_right(&self, request: &CheckRequest, checking: CheckerOptions) -> bool {
        let Ok(Some(unit)) = request.unit() else { return false };
        let builds = self
            .builder
            .start(Arc::clone(&self.host), &host::info().target(), &[unit], false)
            .await;
        let Some(Ok(program)) = join_all(builds).await.pop() else { return false };
        let programs = Programs { device: Some(program), reference: None };
        self.run(request, &programs, checking)
            .await
            .is_ok_and(|outcome| outcome.status == Status::Pass)
    }

    async fn run(
        &self,
        request: &CheckRequest,
        programs: &Programs,
        checking: CheckerOptions,
    ) -> Result<Outcome, String> {
        let _permit = self.permits.acquire().await;
        let warm = lock(&self.idle).pop().and_then(Worker::if_alive);
        let mut worker = match warm {
            Some(worker) => worker,
            None => self
                .start_worker()
                .await
                .map_err(|error| format!("the host's worker {}", error.with_output()))?,
        };
        let job = Job {
            runs_twice: false,
            stands_in_for: Some(Arc::clone(&request.device)),
            ..Job::new(&request.case).with_checker(Some(checking))
        };
        let (execution, _) =
            worker.run(&job, programs, request.timeout.max(4 * BRIEF_BUDGET), drop).await;
        lock(&self.idle).extend((!execution.tainted).then_some(worker));
        Ok(execution.outcome())
    }

    async fn start_worker(&self) -> Result<Worker, super::helper::HelperError> {
        let mut worker = Worker::start(&self.settings, Backend::Host).await?;
        let open = WorkerRequest::Open { device: Box::new(host::info()), targets: Vec::new() };
        worker.ask::<Result<(), String>>(&open).await.map(|_| worker)
    }
}
