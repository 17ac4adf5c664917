//! One case from start to end: loading its kernels, planning it, and interpreting the plan.

use std::collections::HashMap;
use std::sync::LazyLock;

use itertools::Itertools;
use serde::Deserialize;

use super::guards::GuardValues;
use super::interpreter::{CaseContext, Interpreter, ProgressReporter, Reference};
use super::judge::{Hint, QuirkRule};
use super::{Execution, Job, Phase, Programs, Progress, SharedUse, Stop};
use crate::compile::Program;
use crate::device::command::{BufferId, KernelId, Question};
use crate::device::host::{self, Host};
use crate::device::{self, Device, DeviceError, DeviceInfo, KernelAttributes};
use crate::scenario::expr::{Constant, Expr, KernelFacts, Scope};
use crate::scenario::plan::{LoadedDevice, Plan};
use crate::scenario::recipe::{Expected, Procedure, Quirk, Recipe, Rule};
use crate::scenario::{ElementCache, SCALE};
use crate::vendor::process;

/// Above this many elements, evaluating a case's expressions may take a noticeable time.
const MANY_ELEMENTS: usize = 1 << 16;

/// Known ways in which any kernel goes wrong, from `assets/hazards.toml`.
static HAZARDS: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct HazardFile {
        hazard: Vec<Hazard>,
    }
    #[derive(Deserialize)]
    struct Hazard {
        when: String,
        why: String,
        source: String,
    }
    let file: HazardFile =
        toml::from_str(include_str!("../../assets/hazards.toml")).expect("the hazards are valid");
    let rule = |Hazard { when, why, source }| Rule {
        when: Expr::parse(&when, 0).expect("the hazards are valid"),
        says: why,
        source: Some(source),
        line: 0,
    };
    file.hazard.into_iter().map(rule).collect()
});

/// What a worker keeps from one case to the next.
pub struct OpenDevice<'a> {
    pub device: &'a mut dyn Device,
    pub info: &'a DeviceInfo,
    pub elements: &'a ElementCache,
}

/// A case in progress. What it learns goes into `execution`, which outlasts an early stop.
pub struct Runner<'a> {
    pub(super) device: &'a mut dyn Device,
    pub(super) info: &'a DeviceInfo,
    pub(super) job: &'a Job,
    pub(super) programs: &'a Programs,
    pub(super) report: &'a dyn Fn(Progress),
    /// What expressions can name so far: the axes, the device and the first kernel.
    pub(super) scope: Scope<'a>,
    pub(super) execution: &'a mut Execution,
}

/// A plan with all that its checks need, before it has run.
pub struct PreparedPlan<'p, 'a> {
    pub plan: &'p mut Plan<'a>,
    /// The quirks that apply to the case.
    pub quirks: &'p [&'p Quirk],
    /// What the buffers that are compared with the host hold there.
    pub reference: &'p HashMap<BufferId, Vec<u8>>,
}

impl<'a> Runner<'a> {
    /// Loads the case's kernels and calls `then`, unless one of the scenario's skips applies.
    pub(super) fn start(
        OpenDevice { device, info, elements }: OpenDevice<'_>,
        job: &Job,
        programs: &Programs,
        report: &dyn Fn(Progress),
        execution: &mut Execution,
        then: impl FnOnce(&mut Runner<'_>) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let mut first_kernel = None;
        if let Some(program) = &programs.device {
            device.load(program)?;
            if let Some(name) = job.kernels.first() {
                let id = kernel_id(program, name)?;
                first_kernel = Some((device.attributes(id)?, &program.kernels[id.0].listing));
            }
            if job.kernels.len() > 1 {
                let describe = |name: &String| {
                    Some((name.clone(), device.attributes(kernel_id(program, name).ok()?).ok()?))
                };
                execution.details.kernels = job.kernels.iter().filter_map(describe).collect();
            }
        }
        let mut scope = Scope::new(&job.variant, Some(info));
        scope.cache = Some(elements);
        scope.kernel =
            first_kernel.as_ref().map(|(attributes, listing)| KernelFacts { attributes, listing });
        let mut runner = Runner { device, info, job, programs, report, scope, execution };
        if let Some((attributes, _)) = &first_kernel {
            runner.describe_kernel(attributes, 0);
        }
        runner.define_runtime_names()?;
        let ended = runner.require_no_skip().and_then(|()| then(&mut runner));
        // Planning can change the device's state, as by opting in to shared memory, so the device
        // is reset even if the case never ran.
        runner.device.reset().map_err(Stop::from).and(ended)
    }

    /// Evaluates the skips before and after `scale` is chosen. The first time saves choosing one
    /// for a case that is skipped anyway, and the second is for skips that depend on it.
    fn require_no_skip(&mut self) -> Result<(), Stop> {
        let recipe = &*self.job.recipe;
        let ask = |scope: &Scope<'_>| match recipe.skip(scope)? {
            Some(reason) => Err(Stop::Unsupported(reason.to_owned())),
            None => Ok(()),
        };
        ask(&self.scope)?;
        match (&recipe.measure.scale, self.job.warm_up) {
            (None, _) => return Ok(()),
            (Some(_), None) => self.scope.define(SCALE, Constant::Int(1)),
            (Some(limit), Some(_)) => self.choose_scale(limit)?,
        }
        ask(&self.scope).inspect_err(|_| self.execution.details.notes.clear())
    }

    /// Asks the runtime for the variables that only it knows, such as `gpus`.
    fn define_runtime_names(&mut self) -> Result<(), Stop> {
        for name in &self.job.recipe.runtime_names {
            let question = if name == "runtime.map_granularity" {
                Question::MapGranularity
            } else {
                Question::Gpus
            };
            let number = match self.device.ask(&question) {
                Err(error) if error.is_unsupported() => Err(error.to_string()),
                answer => Ok(answer?.as_u64().unwrap_or(0)),
            };
            let value = match number {
                Ok(..2) if name == "runtime.peer" => Err("this needs a second GPU".to_owned()),
                Ok(gpus) if name == "runtime.peer" => {
                    Ok((u64::from(self.info.id.index) + 1) % gpus)
                }
                other => other,
            };
            match value {
                Ok(value) => self.scope.define(name, Constant::Int(value.into())),
                Err(why) => self.scope.withhold(name, why),
            }
        }
        Ok(())
    }

    pub(super) fn describe_kernel(&mut self, attributes: &KernelAttributes, dynamic_shared: u32) {
        self.execution.details.shared = self.shared_use(attributes, dynamic_shared);
        self.execution.details.kernel = Some(attributes.clone());
    }

    /// The limit is the device's usual one if the launch fits that, and otherwise the higher one
    /// that a kernel can opt in to.
    pub(super) fn shared_use(
        &self,
        attributes: &KernelAttributes,
        dynamic: u32,
    ) -> Option<SharedUse> {
        let fixed = attributes.static_shared;
        let dynamic = u64::from(dynamic);
        let usual =
            self.info.number("max_shared_per_block").filter(|limit| fixed + dynamic <= *limit);
        Some(SharedUse { fixed, dynamic, limit: usual.or(self.info.shared_limit())? })
    }

    /// Plans `recipe`. A trial comes first, which finds oversized buffers without allocating them.
    pub(super) fn plan<'p>(
        &mut self,
        recipe: &'p Recipe,
    ) -> Result<(Plan<'p>, ProgressReporter<'a>), Stop>
    where
        'a: 'p,
    {
        let variant = &self.job.variant;
        let trial = Plan::trial_of_inputs(recipe, variant, self.scope.clone())?;
        let elements: usize = trial.scope.buffers.iter().map(|buffer| buffer.len).sum();
        let is_slow_to_evaluate = recipe.has_loops
            || elements > MANY_ELEMENTS
            || trial.buffers.len() < recipe.buffers().count();
        let reporter = ProgressReporter { report: self.report, is_slow_to_evaluate };
        let runtime =
            LoadedDevice { device: self.device, program: self.programs.device.as_deref() };
        Ok((
            reporter
                .while_evaluating(|| Plan::new(recipe, variant, self.scope.clone(), runtime))?,
            reporter,
        ))
    }

    /// Returns the scenario's quirks that apply to this case, and records them for the judge.
    pub(super) fn select_quirks(&mut self, scope: &Scope<'_>) -> Result<Vec<&'a Quirk>, Stop> {
        let mut quirks = Vec::new();
        for quirk in &self.job.recipe.quirks {
            if quirk.applies(scope)? {
                quirks.push(quirk);
            }
        }
        let rule = |quirk: &&Quirk| QuirkRule {
            why: quirk.rule.says.clone(),
            source: quirk.rule.source.clone(),
            required: quirk.required,
            is_bug: quirk.is_bug,
            fixed_in: quirk.fixed_in.clone(),
        };
        self.execution.rules.quirks = quirks.iter().map(rule).collect();
        Ok(quirks)
    }

    /// Records the hints whose conditions hold. The judge shows the first one if the case fails.
    pub(super) fn add_hints(&mut self, rules: &[Rule], scope: &Scope<'_>) {
        let applying = rules.iter().filter(|rule| scope.holds(&rule.when) == Ok(true));
        self.execution.rules.hints.extend(
            applying.map(|rule| Hint { why: rule.says.clone(), source: rule.source.clone() }),
        );
    }

    pub(super) fn run(&mut self) -> Result<(), Stop> {
        let recipe = &*self.job.recipe;
        if let Some(procedure) = recipe.procedure {
            if self.job.warm_up.is_some() {
                self.note_not_timed("it is a search or a query");
            }
            return self.run_procedure(procedure).map(drop);
        }
        let (mut plan, reporter) = self.plan(recipe)?;
        self.execution.details.launch = plan.launch;
        if let Some((kernel, launch)) = self.scope.kernel.zip(plan.launch) {
            self.describe_kernel(kernel.attributes, launch.shared);
        }
        let quirks = self.select_quirks(&plan.scope)?;
        let reference = self.run_reference(&mut plan, reporter)?;
        let context = CaseContext { quirks: &quirks, reference: &reference, reporter };
        let wrong_memory = self.interpret(&mut plan, &context)?;

        self.add_hints(&recipe.hints, &plan.scope);
        for memory in wrong_memory.into_iter().unique() {
            plan.scope.define("memory", Constant::Text(memory.to_string()));
            self.add_hints(&HAZARDS, &plan.scope);
        }
        Ok(())
    }

    /// Makes the kernels usable again after a run, with their variables as the compiler left them.
    pub(super) fn reload(&mut self) -> Result<(), Stop> {
        if let Some(program) = &self.programs.device {
            self.device.load(program)?;
        }
        Ok(())
    }

    /// Runs the plan on the CPU with the wave size of the device's kernels, if the scenario compares with that.
    fn run_reference(
        &mut self,
        plan: &mut Plan<'_>,
        reporter: ProgressReporter<'_>,
    ) -> Result<Reference, Stop> {
        let Some((own, on_host)) =
            self.programs.device.as_ref().zip(self.programs.reference.as_ref())
        else {
            return Ok(Reference::new());
        };
        (self.report)(Progress::Starting(Phase::Reference));
        let mut info = self.info.clone();
        let mut kernels = HashMap::new();
        for name in &self.job.kernels {
            let id = kernel_id(own, name)?;
            kernels.insert(id, kernel_id(on_host, name)?);
            info.properties.extend(
                own.kernels[id.0]
                    .metadata
                    .wave_size
                    .map(|size| ("warp_size".to_owned(), size.into())),
            );
        }
        if self.job.stands_in_for.is_some() {
            info = info.with_wave_size(host::other_wave_size(info.wave_size()));
        }
        let mut host = Host::new(info);
        host.load(on_host)?;

        let recipe = plan.recipe;
        let is_compared = |name: &str, own: Option<&Expected>| {
            let of_quirks = recipe.quirks.iter().filter_map(|quirk| quirk.expects(name));
            own.into_iter().chain(of_quirks).any(|expected| matches!(expected, Expected::Host(_)))
        };
        let compared = recipe
            .buffers()
            .filter(|(arg, buffer)| is_compared(&arg.name, buffer.expectation.values.as_ref()));
        let compared =
            compared.filter_map(|(arg, _)| plan.scope.slot(&arg.name)).map(BufferId).collect_vec();

        let context = CaseContext { quirks: &[], reference: &Reference::new(), reporter };
        let mut interpreter = Interpreter::new(&mut host, plan, &context, GuardValues::High);
        interpreter.host_kernels = Some(kernels);
        let reference =
            process::without_output(|| interpreter.run_as_reference(compared.into_iter()))
                .map_err(|stop| match stop {
                    Stop::CallFailed(why) => Stop::Unsupported(format!(
                        "the host cannot run this case to compare with: {why}"
                    )),
                    other => other,
                })?;
        (self.report)(Progress::Starting(Phase::First));
        Ok(reference)
    }

    pub(super) fn visit_plans(
        &mut self,
        mut visit: impl FnMut(PreparedPlan<'_, '_>) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let own = &*self.job.recipe;
        if own.procedure == Some(Procedure::MemoryTest) {
            let why = "a memory test has no reproducer, since another program gets other memory";
            return Err(Stop::Error(why.into()));
        }
        let chosen = own.procedure.map(|procedure| self.run_procedure(procedure)).transpose()?;
        for recipe in chosen.as_ref().map_or(vec![own], |recipes| recipes.iter().collect()) {
            let (mut plan, reporter) = self.plan(recipe)?;
            let quirks = self.select_quirks(&plan.scope)?;
            let reference = self.run_reference(&mut plan, reporter)?;
            visit(PreparedPlan { plan: &mut plan, quirks: &quirks, reference: &reference })?;
        }
        Ok(())
    }
}

pub(super) fn kernel_id(program: &Program, name: &str) -> device::Result<KernelId> {
    program
        .position_of(name)
        .map(KernelId)
        .ok_or_else(|| DeviceError::Refused(format!("the program has no kernel `{name}`")))
}
