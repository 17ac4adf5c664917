//! Scenarios of many steps, right and wrong.

use crate::support::text;
use crate::{On, tests};

tests! {
    Nothing every_kind_of_step_does_its_work,
    Nothing a_failure_names_its_step_and_its_round,
    Nothing arguments_are_held_to_the_signature_before_anything_runs,
    Nothing a_refused_call_is_an_error_unless_expected_or_known,
    Nothing a_condition_has_a_row_and_each_kernel_its_attributes,
    Nothing steps_can_be_compared_with_the_host,
    Gpu a_gpu_is_never_handed_freed_memory,
    Gpu a_hang_names_the_step_that_waited,
    Gpu copies_of_former_procedures_still_run,
}

const KERNELS: &str = include_str!("steps/steps.hip");

/// Scenarios that pass on every device that has what they use.
pub const SAMPLES: [(&str, &str); 5] = [
    ("scan", include_str!("steps/scan.toml")),
    ("arguments", include_str!("steps/arguments.toml")),
    ("ordering", include_str!("steps/ordering.toml")),
    ("memory", include_str!("steps/memory.toml")),
    ("peer", include_str!("steps/peer.toml")),
];

pub fn write_samples(on: &On) {
    on.home.write("steps.hip", KERNELS);
    for (name, scenario) in SAMPLES {
        on.home.write(&format!("{name}.toml"), scenario);
    }
}

/// Writes `k.toml`, with a buffer `x` of eight zeros. Its steps start at line 8.
fn scenario(on: &On, steps: &str) {
    on.home.write("steps.hip", KERNELS);
    let buffer = "[[buffer]]\nname = 'x'\ntype = 'int'\nlen = 8\ninit = 0";
    on.home.write("k.toml", format!("source = 'steps.hip'\n{buffer}\n[[step]]\n{steps}"));
}

fn every_kind_of_step_does_its_work(on: &On) {
    write_samples(on);
    for (name, _) in SAMPLES {
        for result in on.run(&format!("{name}.toml")).results() {
            let reason = text(&result["reason"]);
            let may_be_skipped = match name {
                "memory" => on.property("virtual_memory_management") != true,
                "peer" => reason.contains("a second GPU") || reason.contains("are built for"),
                _ => false,
            };
            assert_eq!(
                result["status"],
                if may_be_skipped { "skip" } else { "pass" },
                "{result:#}"
            );
        }
    }
}

fn a_failure_names_its_step_and_its_round(on: &On) {
    scenario(
        on,
        "for = { round = 4 }\nsteps = [
          { launch = 'add', args = ['x', 'round == 2 ? 5 : 1', 8], block = 8 },
          { check = 'x', expect = 'round + 1' },
        ]",
    );
    let result = on.run("k.toml").exits(1).results().remove(0);
    assert_eq!(
        result["reason"],
        "x[0]: expected 3, observed 7; 8 of 8 elements differ (line 11, round = 2)"
    );
    let steps = result["steps"].as_array().unwrap().iter();
    let steps: Vec<_> = steps
        .map(|step| {
            format!(
                "{} {} ×{} {}",
                step["line"],
                text(&step["call"]),
                step["count"],
                text(&step["status"])
            )
        })
        .collect();
    assert_eq!(steps, ["10 hipModuleLaunchKernel ×4 done", "11 check ×4 failed"]);

    scenario(
        on,
        "launch = 'add'\nargs = ['x + 3', -1, 1]\n[[step]]\ncheck = 'x'\nholds = 'i == 0 || result.x[i - 1] <= result.x[i]'",
    );
    on.run("k.toml")
        .exits(1)
        .says("x[3]: expected i == 0 || result.x[i - 1] <= result.x[i], observed -1");
}

fn arguments_are_held_to_the_signature_before_anything_runs(on: &On) {
    for (args, complaint) in [
        (
            "[1, 1, 8]",
            "k.toml:11:9: `1` is a number, but the kernel takes a pointer to 32-bit integer there",
        ),
        (
            "['x', 'x', 8]",
            "`x` is a pointer to 32-bit integer, but the kernel takes a 32-bit integer there",
        ),
        ("['x', 0.5, 8]", "0.5 is not a whole number"),
        ("['x', 3000000000, 8]", "3000000000 is out of range for int"),
        ("['x', 1, -8]", "-8 is out of range for uint"),
        ("['x', 1]", "k.toml:10:10: the kernel takes 3 arguments"),
    ] {
        scenario(
            on,
            &format!(
                "launch = 'trap'\n[[step]]\nlaunch = 'add'\nargs = {args}\n[[step]]\ncheck = 'x'\nexpect = 1"
            ),
        );
        assert_eq!(on.run("k.toml").says(complaint).statuses(), ["error"]);
    }
}

fn a_refused_call_is_an_error_unless_expected_or_known(on: &On) {
    let steps = "name = 'wide'\nlaunch = 'add'\nargs = ['x', 1, 8]\nblock = 4096\n[[step]]\ncheck = 'x'\nexpect = 0\n";
    scenario(on, steps);
    assert_eq!(on.run("k.toml").says("(line 9)").statuses(), ["error"]);
    scenario(on, &steps.replace("4096", "4096\nexpect_error = 'InvalidValue'"));
    assert_eq!(on.run("k.toml").statuses(), ["pass"]);

    let quirk = "[[quirk]]\nwhen = true\nwhy = 'w'\nsource = 's'\nbug = true\nfixed_in = 'v9'\nexpect = { wide = 'InvalidValue' }";
    scenario(on, &format!("{steps}{quirk}"));
    let result = on.run("k.toml").exits(0).results().remove(0);
    assert!(result["status"] == "quirk" && result["bug"] == true, "{result:#}");
    assert_eq!(result["reason"], "known bug, fixed in v9: w");
    on.home.edit("k.toml", "'InvalidValue'", "'OutOfMemory'");
    assert_eq!(on.run("k.toml").statuses(), ["error"]);
}

fn a_condition_has_a_row_and_each_kernel_its_attributes(on: &On) {
    on.home.write(
        "k.hip",
        "__global__ void a(int* x) { *x = 1; }\n\
         __global__ void b(int* x) { __shared__ volatile int s[64]; s[*x] = 2; *x = s[*x]; }",
    );
    on.home.write(
        "k.toml",
        "buffer = [{ name = 'x', type = 'int', len = 1 }]\n\
         step = [{ launch = 'a', args = ['x'] }, { launch = 'b', args = ['x'] }]\n\
         [[check]]\nthat = 'result.x[0] == 3'\nname = 'x is three'",
    );
    let result = &on.run("k.toml").exits(1).results()[0];
    let row = result["steps"].as_array().unwrap().last().unwrap();
    assert_eq!([&row["subject"], &row["status"]], ["x is three, at the end", "failed"]);
    assert_eq!((&row["line"], &row["reason"]), (&4.into(), &result["reason"]));
    assert_eq!(["a", "b"].map(|name| &result["kernels"][name]["static_shared"]), [0, 256]);
}

fn steps_can_be_compared_with_the_host(on: &On) {
    write_samples(on);
    on.home.edit(
        "scan.toml",
        "expect = \"sum(k, i + 1, front[k])\"",
        "expect = { same_as = 'host' }\ntolerance = { ulp = 0 }",
    );
    assert_eq!(on.run("scan.toml").statuses(), [if on.is("host") { "skip" } else { "pass" }; 2]);
}

fn a_gpu_is_never_handed_freed_memory(on: &On) {
    scenario(
        on,
        "check = 'x'\nexpect = 0\n[[step]]\nfree = 'x'\n[[step]]\nlaunch = 'add'\nargs = ['x', 1, 8]",
    );
    on.run("k.toml").exits(1).says("`x` was freed at line 11");
}

fn a_hang_names_the_step_that_waited(on: &On) {
    scenario(
        on,
        "launch = 'spin'\nargs = ['x']\n[[step]]\nsync = 'device'\n[[step]]\ncheck = 'x'\nexpect = 1",
    );
    let result = on.run("k.toml --timeout 1s").exits(1).results().remove(0);
    assert_eq!(result["status"], "timeout");
    assert_eq!(
        [0, 1, 2].map(|step| text(&result["steps"][step]["status"])),
        ["done", "failed", "unreached"]
    );
}

fn copies_of_former_procedures_still_run(on: &On) {
    for (name, axes) in [
        ("memory-kinds", "check = ['visibility', 'copy']\nmemory = ['host-coherent']"),
        ("memory-pool", "bytes = ['4 KiB', '8 KiB']\nallocator = ['plain']"),
        (
            "peer-copy",
            &format!(
                "route = ['default']\nto = [{}]\nbytes = [64, 128]",
                &on.id().replace(char::is_alphabetic, "")[1..]
            ),
        ),
    ] {
        on.home.write(
            "old.toml",
            format!("procedure = \"{name}\"\nkernel = \"mine\"\n[axes]\n{axes}"),
        );
        on.home.write(
            "old.hip",
            include_str!("../../kernels/increment.hip").replace("increment", "mine"),
        );
        assert_eq!(on.run("old.toml").statuses(), ["pass"; 2], "{name}");
        on.home.edit("old.hip", "words[i]++", "words[i] += i != 9");
        assert_eq!(on.run("old.toml").statuses()[0], "fail", "{name}");
    }
}
