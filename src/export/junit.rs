//! A report as JUnit XML, keeping to the strictest schema in use: Jenkins's `junit-10.xsd`.
//!
//! The `quick-junit` crate is not used, because that schema forbids the `skipped` attribute that it
//! puts on `<testsuites>`.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::engine::CaseResult;
use crate::execute::{Metric, Status};
use crate::present::{finding, result};
use crate::report::{Policy, Problem, Report};
use crate::text::{one_line, printable};

struct Test {
    class: String,
    name: String,
    seconds: f64,
    /// The element that marks it as anything but a pass, with its type and message.
    mark: Option<(&'static str, String, String)>,
    text: String,
    metrics: Vec<Metric>,
}

/// Each device is a suite, and so are the problems of the run as a whole.
pub fn junit(report: &Report, policy: &Policy) -> io::Result<Vec<u8>> {
    let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    writer.create_element("testsuites").with_attribute(("name", "hipscope")).write_inner_content(
        |writer| {
            for device in &report.devices {
                let tests: Vec<_> = report
                    .results()
                    .iter()
                    .filter(|result| result.device == device.id)
                    .map(|result| test(result, policy))
                    .collect();
                suite(writer, report, &format!("{} {}", device.id, device.headline()), &tests)?;
            }
            let problems = problems(report);
            if !problems.is_empty() {
                suite(writer, report, "hipscope", &problems)?;
            }
            Ok(())
        },
    )?;
    Ok([writer.into_inner(), b"\n".into()].concat())
}

/// A failed test for each problem, and for an interruption.
fn problems(report: &Report) -> Vec<Test> {
    let interruption = (!report.complete).then(|| Problem::new("the run was interrupted".into()));
    let failed = |(problem, number): (&Problem, usize)| Test {
        class: "hipscope".into(),
        name: format!("problem {number}"),
        seconds: 0.0,
        mark: Some(("failure", "run".into(), problem.message.clone())),
        text: problem.text(),
        metrics: Vec::new(),
    };
    report.problems.iter().chain(&interruption).zip(1..).map(failed).collect()
}

fn test(result: &CaseResult, policy: &Policy) -> Test {
    let outcome = &result.outcome;
    let mark =
        |element, message: &str| Some((element, outcome.status.to_string(), message.to_owned()));
    let mark = match (outcome.status, &result.expected_failure) {
        (status, _) if policy.fails(result) => {
            mark(if status > Status::Fail { "error" } else { "failure" }, &outcome.reason)
        }
        (status, Some(why)) if status.is_failure() => {
            mark("skipped", &format!("expected to fail: {why}"))
        }
        (Status::Skip, _) => mark("skipped", &outcome.reason),
        _ => None,
    };
    let details = if outcome.status == Status::Pass {
        finding::caveats(outcome)
    } else {
        result::details(outcome, result::PAGE_WIDTH)
    };
    let details = details.iter().map(ToString::to_string);
    let lines = [outcome.reason.clone()].into_iter().chain(details).chain(result.rerun.clone());
    Test {
        class: format!("{}.{}", result.device, result.scenario),
        name: result.id.clone(),
        seconds: outcome.time.map_or(0.0, |time| time.median_ns as f64 / 1e9),
        mark,
        text: itertools::join(lines, "\n"),
        metrics: outcome.metrics.clone(),
    }
}

fn suite(
    writer: &mut Writer<Vec<u8>>,
    report: &Report,
    name: &str,
    tests: &[Test],
) -> io::Result<()> {
    let count = |element| {
        tests
            .iter()
            .filter(|test| test.mark.as_ref().is_some_and(|mark| mark.0 == element))
            .count()
            .to_string()
    };
    let attributes = [
        ("name", one_line(name)),
        ("tests", tests.len().to_string()),
        ("failures", count("failure")),
        ("errors", count("error")),
        ("skipped", count("skipped")),
        (
            "time",
            format!(
                "{:.3}",
                tests.iter().map(|test| test.seconds).fold(0.0, |sum, seconds| sum + seconds)
            ),
        ),
        ("timestamp", report.created.strftime("%Y-%m-%dT%H:%M:%S").to_string()),
        ("hostname", one_line(&report.host)),
    ];
    let element = writer
        .create_element("testsuite")
        .with_attributes(attributes.iter().map(|(key, value)| (*key, value.as_str())));
    let content = |writer: &mut Writer<Vec<u8>>| {
        if tests.iter().any(|test| !test.metrics.is_empty()) {
            writer.create_element("properties").write_inner_content(|it| metrics(it, tests))?;
        }
        tests.iter().try_for_each(|test| case(writer, test))
    };
    element.write_inner_content(content).map(drop)
}

/// Each median as a property of the suite, since the schema allows a test case none of its own.
fn metrics(writer: &mut Writer<Vec<u8>>, tests: &[Test]) -> io::Result<()> {
    for test in tests {
        for metric in &test.metrics {
            let unit = serde_json::to_value(metric.unit)?;
            let unit = unit.as_str().unwrap_or_default();
            let name = one_line(&format!("{} {} ({unit})", test.name, metric.name));
            let attributes = [("name", &*name), ("value", &metric.median.to_string())];
            writer.create_element("property").with_attributes(attributes).write_empty()?;
        }
    }
    Ok(())
}

fn case(writer: &mut Writer<Vec<u8>>, test: &Test) -> io::Result<()> {
    let (class, name, time, text) = (
        one_line(&test.class),
        one_line(&test.name),
        format!("{:.6}", test.seconds),
        printable(&test.text),
    );
    let element = writer.create_element("testcase").with_attributes([
        ("classname", &*class),
        ("name", &name),
        ("time", &time),
    ]);
    if test.mark.is_none() && text.is_empty() {
        return element.write_empty().map(drop);
    }
    let content = |writer: &mut Writer<Vec<u8>>| {
        let element = match &test.mark {
            Some((element, kind, message)) => writer
                .create_element(*element)
                .with_attributes([("type", kind.as_str()), ("message", &one_line(message))]),
            None => writer.create_element("system-out"),
        };
        element.write_text_content(BytesText::new(&text)).map(drop)
    };
    element.write_inner_content(content).map(drop)
}
