//! Prints a case's plan as the plain HIP program that a person would write for a bug report.
//!
//! Nothing that a user wrote becomes code here except the names of buffers and counters, which
//! are identifiers. All else goes through [`literal`] or [`comment`].

mod buffers;
mod calls;
mod checks;
mod code;
mod cpp;
mod helpers;
mod launches;
mod queries;
mod request;
mod steps;
mod writer;

use self::code::KernelLoader;
use self::cpp::{Lines, literal};
use self::writer::Writer;
use crate::execute::{Executor, Stop};

pub use self::cpp::comment;
pub use self::request::Request;

/// The whole program, but for the comment at its top.
pub fn write(executor: &mut Executor, request: &Request) -> Result<String, Stop> {
    let Request { job, programs, outcome, .. } = request;
    let mut kernels = KernelLoader::new(request);
    let mut plans = Vec::new();
    let mut quirk_is_required = None;
    executor.visit_plans(job, programs, |prepared| {
        // The reason for a quirk, or for missing a required one, ends in the quirk's own words.
        let quirk = prepared
            .quirks
            .iter()
            .find(|quirk| outcome.reason.ends_with(&quirk.rule.says))
            .copied();
        quirk_is_required = quirk.map(|quirk| quirk.required);
        plans.push(Writer::new(request, prepared, quirk, &mut kernels).write()?);
        Ok(())
    })?;

    let mut main = Lines::default();
    main.open("int main()");
    main.push("CHECK(hipSetDevice(DEVICE));");
    main.append(&kernels.load());
    let lines = &job.recipe.expect_output;
    if !lines.is_empty() {
        main.push("static Output output;");
    }
    for plan in &plans {
        main.blank();
        if plans.len() > 1 {
            main.open("");
        }
        main.append(plan);
        if plans.len() > 1 {
            main.close();
        }
    }
    if !lines.is_empty() {
        let lines = lines.iter().map(|line| format!("std::string({})", literal(line.trim_end())));
        main.push(format!("require(output.has({{{}}}));", itertools::join(lines, ", ")));
    }
    main.push("return verdict();");
    main.close();

    let body = format!("{}\n{main}", verdict(quirk_is_required));
    Ok(format!("{}\n{}{body}", helpers::used_by(&body, request), kernels.source()))
}

/// The two functions that gather results and print the verdict. They say as little as the case allows.
fn verdict(quirk_is_required: Option<bool>) -> String {
    let Some(is_required) = quirk_is_required else {
        return "bool require(bool is_right) {\n  portable &= is_right;\n  return is_right;\n}\n\n\
                int verdict() {\n  std::puts(portable ? \"pass\" : \"fail\");\n  return !portable;\n}\n"
            .into();
    };
    let (note, if_portable, is_failure) = if is_required {
        (
            "// The vendor documents that this device differs, so the portable result is a failure.\n",
            "fail",
            "portable || !documented",
        )
    } else {
        ("", "pass", "!portable && !documented")
    };
    format!(
        "bool require(bool is_portable, bool is_documented) {{\n  portable &= is_portable;\n  documented &= is_documented;\n  \
         return is_portable;\n}}\n\nbool require(bool is_right) {{ return require(is_right, is_right); }}\n\n\
         {note}int verdict() {{\n  std::puts(portable ? \"{if_portable}\" : documented ? \"quirk\" : \"fail\");\n  return {is_failure};\n}}\n"
    )
}
