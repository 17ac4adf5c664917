//! What `bench` adds to a case: choosing its size, and turning samples into metrics.

use super::guards::GuardValues;
use super::interpreter::{CaseContext, Interpreter, Reference};
use super::runner::Runner;
use super::sampling::Samples;
use super::{Metric, MetricUnit, Phase, Progress, Stop, Timing};
use crate::document::Diagnostic;
use crate::scenario::SCALE;
use crate::scenario::expr::{Constant, Expr, Scope};
use crate::scenario::plan::TimedPart;
use crate::scenario::recipe::Measure;

/// A scenario with a `scale` grows until its steps take about this long, or it has its full size.
const SCALED_MILLISECONDS: f64 = 50.0;

impl Runner<'_> {
    /// Gives `scale` the largest value at which the device is quick, up to the scenario's limit.
    pub(super) fn choose_scale(&mut self, limit: &Expr) -> Result<(), Stop> {
        let largest = amount(&self.scope, limit, 1.0)? as i64;
        let mut scale = 1;
        loop {
            self.scope.define(SCALE, Constant::Int(scale.into()));
            if scale == largest {
                break;
            }
            // A first launch or copy can be slow for reasons of its own, so a slow try is made again.
            let mut room = SCALED_MILLISECONDS / self.try_steps()?;
            if room < 2.0 {
                room = SCALED_MILLISECONDS / self.try_steps()?;
            }
            if room < 2.0 {
                let note = "this device is slow, so the case is smaller than usual";
                self.execution.details.notes.push(note.into());
                break;
            }
            scale = scale.saturating_mul(1 << room.min(4096.0).log2() as u32).min(largest);
        }
        self.execution.details.measured.insert(SCALE.into(), scale.cast_unsigned().into());
        Ok(())
    }

    /// The milliseconds that the steps take, with no checks.
    fn try_steps(&mut self) -> Result<f64, Stop> {
        let (mut plan, reporter) = self.plan(&self.job.recipe)?;
        let context = CaseContext { quirks: &[], reference: &Reference::new(), reporter };
        let milliseconds =
            Interpreter::new(self.device, &mut plan, &context, GuardValues::High).time_once()?;
        self.reload()?;
        // What follows has the whole time limit again.
        (self.report)(Progress::Starting(Phase::First));
        Ok(milliseconds)
    }

    /// Turns the samples into metrics: a throughput and a bandwidth where the scenario gives
    /// `flops` and `bytes`, and then the time.
    pub(super) fn add_metrics(
        &mut self,
        samples: &Samples,
        part: &TimedPart,
        scope: &Scope<'_>,
    ) -> Result<(), Stop> {
        // Each run gets a different processor and different pages of host memory. Times that depend
        // on those vary between runs, even if the samples of one run agree.
        let depends_on_host = samples.is_paced_by_cpu || part.uses_host_memory;
        let Measure { bytes, flops, count, peak, .. } = &self.job.recipe.measure;
        let evaluate =
            |expr: &Option<Expr>| expr.as_ref().map(|it| amount(scope, it, 0.0)).transpose();
        // Events can be too coarse to show any time at all, and a rate must stay finite.
        let [low, median, high] = samples.quartiles().map(|nanoseconds| nanoseconds.max(1e-3));
        let metric = |name: &str, unit, [low, median, high]: [f64; 3]| Metric {
            name: name.into(),
            unit,
            median,
            low,
            high,
            samples: samples.len() as u32,
            unsteady: !samples.is_steady || depends_on_host,
            peak: None,
        };
        let mut metrics = Vec::new();
        for (name, unit, amount) in [
            ("throughput", MetricUnit::GigaoperationsPerSecond, evaluate(flops)?),
            ("bandwidth", MetricUnit::GigabytesPerSecond, evaluate(bytes)?),
        ] {
            let rates = |amount: f64| [high, median, low].map(|nanoseconds| amount / nanoseconds);
            metrics.extend(amount.filter(|it| *it > 0.0).map(|it| metric(name, unit, rates(it))));
        }
        if let Some(rate) = metrics.first_mut() {
            rate.peak = evaluate(peak)?.filter(|peak| *peak > 0.0).map(|peak| peak / 1e9);
        }
        let count = count.as_ref().map_or(Ok(1.0), |count| amount(scope, count, 1.0))?;
        let times = [low, median, high].map(|nanoseconds| nanoseconds / count);
        metrics.push(metric("time", MetricUnit::Nanoseconds, times));

        let details = &mut self.execution.details;
        details.metrics = metrics;
        details.time = Timing::of(&mut [median as u64]);
        Ok(())
    }
}

fn amount(scope: &Scope<'_>, expr: &Expr, least: f64) -> Result<f64, Stop> {
    let value = scope.evaluate(expr)?;
    let number = match value {
        Constant::Int(number) => Some(number as f64),
        Constant::Float(number) => Some(number),
        Constant::Text(_) => None,
    };
    number.filter(|number| (least..f64::INFINITY).contains(number)).ok_or_else(|| {
        let message = format!("expected a finite number of at least {least}, but this is {value}");
        Diagnostic::new(&expr.span, message).into()
    })
}
