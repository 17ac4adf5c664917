//! The usual case: fill buffers, launch once, and check what is in them.

use std::time::Duration;

use super::buffer::Guarded;
use super::compare::Comparison;
use super::{Check, Execution, Progress, Stop, Timing, find_kernel};
use crate::compile::Kernel;
use crate::device::host::Host;
use crate::device::{self, Device, DeviceError, Function, KernelAttributes, Launch, MemoryKind};
use crate::scenario::expr::{KernelFacts, Scope};
use crate::scenario::recipe::{Arg, BufferRecipe, Expected, Quirk};
use crate::scenario::{Argument, Instance};
use crate::vendor::Backend;

/// A case's arguments, on a device.
pub(super) struct Staged {
    /// By the place of the argument.
    buffers: Vec<Option<Guarded>>,
    packed: Vec<u8>,
    guessed: bool,
}

impl Staged {
    /// `memory` stands in for each buffer's own kind.
    fn new(
        device: &dyn Device,
        instance: &Instance<'_>,
        kernel: &Kernel,
        memory: Option<MemoryKind>,
    ) -> Result<Self, Stop> {
        let (mut buffers, mut packed) = (Vec::new(), Vec::new());
        for (argument, offset) in
            instance.arguments.iter().zip(instance.layout(kernel.parameters.as_deref())?)
        {
            packed.resize(offset, 0);
            buffers.push(match argument {
                Argument::Buffer { slot, memory: own } => {
                    let buffer = &instance.scope.buffers[*slot];
                    let guarded = Guarded::new(
                        device,
                        memory.unwrap_or(*own),
                        buffer.len * buffer.kind.size(),
                        buffer.contents.as_deref(),
                        *slot,
                    )?;
                    packed.extend(guarded.address().to_le_bytes());
                    Some(guarded)
                }
                Argument::Value { bytes, .. } => {
                    packed.extend(bytes);
                    None
                }
                Argument::Pending => None,
            });
        }
        Ok(Self { buffers, packed, guessed: false })
    }

    pub fn buffer(&self, argument: usize) -> Option<&Guarded> {
        self.buffers[argument].as_ref()
    }

    fn launch(&mut self, function: &dyn Function, launch: &Launch) -> device::Result<Duration> {
        if launch.shared > 0 {
            function.allow_dynamic_shared(launch.shared)?;
        }
        let time = function.launch(launch, &self.packed)?;
        self.guessed = function.guessed();
        self.buffers.iter_mut().flatten().try_for_each(Guarded::fetch)?;
        Ok(time)
    }

    /// A failed check for each buffer that was written past.
    fn stray_writes(&self, instance: &Instance<'_>) -> Result<Vec<Check>, Stop> {
        let mut checks = Vec::new();
        for (index, buffer, _) in instance.buffers() {
            if let Some(offset) =
                self.buffer(index).map(Guarded::stray_write).transpose()?.flatten()
            {
                let element = offset.div_euclid(buffer.kind.size().cast_signed());
                let expected =
                    format!("writes only to its {}", crate::text::count(buffer.len, "element"));
                let observed = format!(
                    "a write out of bounds at {}[{element}] (byte offset {offset})",
                    buffer.name
                );
                checks.push(Check::new(
                    &format!("guards of {}", buffer.name),
                    false,
                    expected,
                    observed,
                ));
            }
        }
        Ok(checks)
    }
}

impl<'a> Execution<'a> {
    /// Evaluates the case, once a trial that allocates nothing has passed `admit`.
    pub(super) fn instantiate<'s>(
        &self,
        attributes: &'s KernelAttributes,
        admit: impl Fn(&Instance<'_>) -> Result<(), Stop>,
    ) -> Result<Instance<'s>, Stop>
    where
        'a: 's,
    {
        let (job, info, (_, kernel)) = (self.job, self.device.info(), self.kernel(0)?);
        let scope = || {
            let mut scope = Scope::new(&job.variant, Some(info));
            scope.kernel = Some(KernelFacts { attributes, listing: &kernel.listing });
            scope
        };
        if let Some(reason) = job.recipe.skip(&scope())? {
            return Err(Stop::Skip(reason.to_owned()));
        }
        let trial = Instance::trial(&job.recipe, &job.variant, scope())?;
        trial.layout(kernel.parameters.as_deref())?;
        admit(&trial)?;
        Ok(Instance::new(&job.recipe, &job.variant, scope())?)
    }

    pub(super) fn run_launch(&mut self) -> Result<(), Stop> {
        let (recipe, device, (_, kernel)) = (&*self.job.recipe, self.device, self.kernel(0)?);
        let (function, attributes) = self.load()?;
        let instance = self.instantiate(&attributes, |_| Ok(()))?;
        self.outcome.launch = Some(instance.launch);
        self.outcome.shared = self.shared_use(&attributes, instance.launch.shared);

        let reference = self.run_reference(&instance)?;
        let mut staged = Staged::new(device, &instance, kernel, None)?;
        if let Some(expected) = recipe.expect_error {
            // It is the launch that must be refused, whatever came of opting in to its shared memory.
            let _ = function.allow_dynamic_shared(instance.launch.shared);
            self.outcome.checks.push(match function.launch(&instance.launch, &staged.packed) {
                Ok(_) => Check::new("launch", false, expected, "success"),
                Err(error) => error
                    .code()
                    .map(|code| Check::new("launch", code.is(expected), expected, code))
                    .ok_or(error)?,
            });
            self.check_rules(&instance.scope)?;
            return self.judge(&instance.scope, |_| Ok(false));
        }
        let launched = staged.launch(&*function, &instance.launch);
        self.outcome.time = Timing::of(&mut [launched
            .inspect_err(|_| self.add_hint(&instance.scope))?
            .as_nanos() as u64]);

        let compare =
            |quirk: Option<&Quirk>| compare_buffers(&instance, &staged, reference.as_ref(), quirk);
        let (strays, compared) = (staged.stray_writes(&instance)?, compare(None)?);
        self.tainted = !strays.is_empty();
        if compared.is_empty() && !self.tainted && recipe.expect_output.is_empty() {
            return Err(if recipe.compares_with_host() && device.info().backend == Backend::Host {
                Stop::Skip("the kernel ran, but the scenario only compares it with the host, which this is".into())
            } else {
                Stop::Error("the case checks nothing: no element of any buffer is selected".into())
            });
        }
        let is_guesswork = |check: &Check| {
            let from_host = |(arg, buffer): (&Arg, &BufferRecipe)| {
                arg.name == check.name && matches!(buffer.expect, Some(Expected::Host(_)))
            };
            let reference_guessed = reference.as_ref().is_some_and(|reference| reference.guessed);
            !check.passed
                && (staged.guessed || reference_guessed && recipe.buffers().any(from_host))
        };
        let (doubtful, compared): (Vec<_>, Vec<_>) = compared.into_iter().partition(is_guesswork);
        self.outcome.checks.extend(strays.into_iter().chain(compared));
        if let Some(check) = doubtful.first() {
            return Err(Stop::Skip(format!(
                "the host cannot tell which lanes of a diverged wave go together unless they use the `_sync` forms, so this proves nothing: {}",
                check.complaint()
            )));
        }
        let excusable = self.check_rules(&instance.scope)? && !self.tainted;
        self.judge(&instance.scope, |quirk| {
            Ok(excusable && compare(Some(quirk))?.iter().all(|check| check.passed))
        })?;
        self.add_hazard(instance);
        Ok(())
    }

    /// Makes the scenario's own checks, and says whether they all hold.
    fn check_rules(&mut self, scope: &Scope<'_>) -> Result<bool, Stop> {
        let before = self.outcome.checks.len();
        for rule in &self.job.recipe.checks {
            self.outcome.checks.push(Check::equal(&rule.says, true, scope.holds(&rule.when)?));
        }
        Ok(self.outcome.checks[before..].iter().all(|check| check.passed))
    }

    /// Runs the kernel on the CPU with this device's wave size, if the scenario compares with that.
    pub(super) fn run_reference(&self, instance: &Instance<'_>) -> Result<Option<Staged>, Stop> {
        let Some(program) = &self.programs.reference else { return Ok(None) };
        (self.report)(Progress::Reference);
        let (host, kernel) =
            (Host::new(self.device.info().clone()), find_kernel(program, &self.job.kernels[0])?);
        let mut staged = Staged::new(&host, instance, kernel, Some(MemoryKind::Device))?;
        staged.launch(&*host.load(program, kernel)?, &instance.launch).map_err(
            |error| match error {
                DeviceError::Call(error) => {
                    Stop::Skip(format!("the host cannot make this launch to compare with: {error}"))
                }
                other => other.into(),
            },
        )?;
        (self.report)(Progress::Device);
        Ok(Some(staged))
    }
}

/// Checks each buffer against what the scenario expects, or what `quirk` expects instead.
fn compare_buffers(
    instance: &Instance<'_>,
    staged: &Staged,
    reference: Option<&Staged>,
    quirk: Option<&Quirk>,
) -> Result<Vec<Check>, Stop> {
    let mut checks = Vec::new();
    for (index, buffer, recipe) in instance.buffers() {
        let expected =
            quirk.and_then(|quirk| quirk.expects(&buffer.name)).or(recipe.expect.as_ref());
        if let Some((expected, observed)) = expected.zip(staged.buffer(index)) {
            let reference = reference.and_then(|reference| reference.buffer(index));
            checks.extend(
                Comparison { scope: &instance.scope, buffer, recipe, reference }
                    .check(expected, observed)?,
            );
        }
    }
    Ok(checks)
}
