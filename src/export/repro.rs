//! A reproducer's file: the program, under a comment that describes the case.

use super::privacy::anonymous;
use crate::device::DeviceInfo;
use crate::engine::{CaseResult, Engine};
use crate::report::{self, Report};
use crate::reproducer::comment;
use crate::scenario::Case;

/// A plain HIP program that does what `case` did when it gave `result`, or why there can be none.
pub async fn reproducer(
    engine: &Engine,
    device: &DeviceInfo,
    case: &Case,
    result: &CaseResult,
) -> Result<String, String> {
    let program = engine
        .reproduce(device, case, &result.outcome)
        .await
        .map_err(|why| format!("{} cannot be reproduced on {}: {why}", case.id(), device.id))?;
    let mut report = Report::new(vec![device.clone()]);
    report.compilers = report::compilers(engine, &report.devices).await;
    Ok(format!("{}\n{program}", header(&report, device, result)))
}

/// Where the case ran, what came of it, and how to build the program.
fn header(report: &Report, device: &DeviceInfo, result: &CaseResult) -> String {
    let outcome = &result.outcome;
    let mut lines = vec![
        result.id.clone(),
        String::new(),
        format!("Device:    {} ({})", device.name, device.target),
    ];
    if let Some(runtime) = &device.runtime {
        let driver =
            runtime.driver.as_ref().map(|driver| format!(", driver {driver}")).unwrap_or_default();
        lines.push(format!("Runtime:   {} {}{driver}", device.backend.title(), runtime.version));
    }
    lines.extend(
        report.compilers.values().map(|compiler| format!("Compiler:  {}", compiler.version)),
    );
    lines.push(format!("System:    {}", report.system));
    lines.extend(
        report.environment.iter().map(|(name, value)| format!("Variable:  {name}={value}")),
    );
    lines.push(format!("Result:    {} {}", outcome.status, outcome.reason));
    lines.extend(outcome.checks.iter().map(|check| {
        format!(
            "           {}: expected {}, observed {}",
            check.name, check.expected, check.observed
        )
    }));
    if !outcome.findings.is_empty() {
        let note =
            "Only `hipscope check` sees that finding. This program checks values, and may pass.";
        lines.extend([String::new(), note.into()]);
    }
    lines.extend([
            String::new(),
            "hipcc repro.cpp -lhiprtc -o repro, or".into(),
            "g++ -std=c++17 -D__HIP_PLATFORM_AMD__ -I/opt/rocm/include repro.cpp -L/opt/rocm/lib -lamdhip64 -lhiprtc -o repro".into(),
            "Before ROCm 7, leave out -lhiprtc if there is no such library. The last line printed is the verdict.".into(),
        ]);
    lines.iter().map(|line| comment(&anonymous(line, &report.host)) + "\n").collect()
}
