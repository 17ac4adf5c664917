//! What is refused when a file is read, and where the message points.

use crate::scenario::{Origin, Scenario};

const BUFFERS: &str = "buffer = [
  { name = 'a', type = 'int', len = 8, init = 'i', expect = 'i' },
  { name = 'b', type = 'int', len = 4, memory = 'host-coherent' },
  { name = 'v', type = 'int', len = 64, memory = 'virtual' },
]";

/// The complaint about a file, without the file's name.
fn complaint(scenario: &str) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("k.toml");
    std::fs::write(&path, scenario).unwrap();
    std::fs::write(
        path.with_extension("hip"),
        "__constant__ int table[4];\n__global__ void k(int* out) {}",
    )
    .unwrap();
    let summary = Scenario::load(&path, Origin::Path).err()?.summary;
    Some(summary.split_once("k.toml:").unwrap().1.to_owned())
}

/// Each step stands on a line of its own, from line 2.
fn complaint_about(steps: &[&str]) -> Option<String> {
    complaint(&format!("step = [\n{{ {} }},\n]\n{BUFFERS}", steps.join(" },\n{ ")))
}

#[test]
fn a_mistake_in_a_step_is_refused_at_its_line() {
    for (steps, expected) in [
        (&["copy = 'a', to = 'bb'"][..], "unknown buffer `bb`; did you mean `b`?"),
        (&["copy = 'a', to = 'out'"], "unknown buffer `out`"),
        (&["launch = 'k', args = ['aa + 1']"], "unknown buffer or variable `aa`"),
        (&["launch = 'kk', args = ['a']"], "unknown kernel `kk`; did you mean `k`?"),
        (&["launch = 'k', args = ['a + 9']"], "points to element 9 of `a`, which has 8 elements"),
        (
            &["record = 'done'", "wait = 'dnoe'"],
            "no step records this: unknown event `dnoe`; did you mean `done`?",
        ),
        (&["record = 'e', when = false", "wait = 'e'"], "no step records `e` in this case"),
        (
            &["fill = 'a', stream = 'work'", "sync = 'wrok'"],
            "unknown stream or event `wrok`; did you mean `work`?",
        ),
        (&["record = 'e'", "fill = 'a', stream = 'e'"], "would be ambiguous"),
        (&["copy = 'a', to = 'b'"], "past the end of `b`: it needs 8 elements, and that has 4"),
        (
            &["copy = 'a + 2 * k', to = 'b', len = 4, for = { k = 4 }"],
            "it needs 10 elements, and that has 8 elements (at k = 3)",
        ),
        (&["fill = 'a', len = 2, rows = 3, pitch = 4"], "it needs 10 elements"),
        (&["copy = 'a', to = 'a + 1', len = 2"], "overlap"),
        (&["copy = 'a', to = 'a + 1', len = 2, rows = 2, pitch = 3"], "overlap"),
        (&["fill = 'a', byte = 256"], "256 is out of range for uchar"),
        (&["write = 'a', value = 1"], "the CPU cannot reach `a`"),
        (&["write = 'b', value = [1, 2, 3, 4, 5]"], "past the end of `b`"),
        (&["replay = 'g'"], "no earlier step captures this"),
        (&["graph = 'g', steps = [{ check = 'a', expect = 1 }]"], "a graph cannot hold this step"),
        (&["free = 'b'", "free = 'b'"], "`b` was already freed at line 2"),
        (&["fill = 'b'", "allocate = 'b'"], "an earlier step has used or allocated `b`"),
        (&["free = 'b'", "check = 'b', expect = 1"], "`b` was freed at line 2"),
        (
            &["map = 'v', len = 32", "access = 'v', len = 32", "fill = 'v'"],
            "`v[32]` cannot be used like this now",
        ),
        (
            &["map = 'v'", "access = 'v', mode = 'read'", "fill = 'v'"],
            "`v[0]` cannot be used like this now",
        ),
        (&["map = 'a'"], "this step is for virtual memory"),
        (&["check = 'a', holds = 'a[i] > 0'"], "what it holds now is `result.a`"),
        (&["check = 'a'"], "needs `expect` or `holds`"),
        (&["query = 'done', of = 'null', holds = '1'"], "says nothing of the query's `answer`"),
        (&["fill = 'a', copy = 'b'"], "has both `copy` and `fill`"),
        (&["fill = 'a', grid = 1"], "a `fill` step takes no `grid`"),
        (&["stream = 's'"], "a step needs one of these keys"),
        (&["fill = 'a', for = { a = 2 }"], "`a` already means something"),
        (&["fill = 'a', for = { k = 1000000000000 }"], "at most 200000 steps"),
        (&["fill = 'a', for = { j = 1000, k = 1000 }"], "at most 200000 steps"),
        (&["fill = 'a', when = false, for = { j = 100000, k = 100000 }"], "at most 200000 steps"),
    ] {
        let found = complaint_about(steps).unwrap_or_default();
        assert!(
            found.starts_with(&format!("{}:", steps.len() + 1)) && found.contains(expected),
            "{steps:?}: {found}"
        );
    }
}

#[test]
fn sound_steps_are_accepted() {
    for steps in [
        &["wait = 'later'", "record = 'later'"][..],
        &["launch = 'k', args = ['a + 8']", "copy = 'b', to = 'table'"],
        &["allocate = 'b'", "free = 'b'", "allocate = 'b'"],
        &["map = 'v + 32'", "map = 'v', len = 32", "access = 'v'", "fill = 'v'"],
        &["copy = 'a', to = 'b', len = 'device.warp_size / 32'"],
    ] {
        assert_eq!(complaint_about(steps), None, "{steps:?}");
    }
}

#[test]
fn slips_with_axes_and_conditions_are_refused() {
    let launch = |more: &str| {
        complaint(&format!(
            "kernel = 'k'\n{more}\narg = [{{ name = 'out', type = 'int', init = [0], expect = 1 }}]"
        ))
    };
    let skip = |axis: &str, when: &str| {
        format!("axes = {{ {axis} }}\nskip = [{{ why = 'w', when = '{when}' }}]")
    };
    for (more, expected) in [
        ("axes.n = [1, 2]".to_owned(), "nothing uses the axis `n`"),
        ("axes.memmory = ['managed']".into(), "did you mean `memory`?"),
        ("axes.dtype = ['float']".into(), "every argument has a `type` of its own"),
        ("axes.grid = [1, 2]".into(), "write `grid = \"grid\"` in the launch"),
        (skip("memory = 'device'", "memory != \"mangaed\""), "did you mean `managed`?"),
        (skip("memory = 'device'", "starts_with(memory, \"hots\")"), "unknown memory kind `hots`"),
        (skip("dtype = 'float'", "dtype != \"f32\""), "that type's value is \"float\""),
        (
            skip("mode = ['fast', 'exact']", "mode == \"fast\" || mode == \"fsat\""),
            "did you mean \"fast\"?",
        ),
        (skip("mode = ['fast', 'exact']", "one_of(mode, \"exakt\")"), "did you mean \"exact\"?"),
        (skip("", "device.backend != \"cdua\""), "did you mean `cuda`?"),
        (skip("n = 1", "sum(k, 1000000, k * n) == 7"), "the limit of 10000 operations"),
        (
            "axes.n = 1\nomit = 'sum(k, 1000000, k * n) == 7'".into(),
            "the limit of 10000 operations",
        ),
        (
            "check = [{ name = 'n', that = 'out[0] == 0' }]".into(),
            "what it holds now is `result.out`",
        ),
    ] {
        let found = launch(&more).unwrap_or_default();
        assert!(found.contains(expected), "{more}: {found}");
    }
    // An axis may be shortened without touching the conditions that name its other values.
    assert_eq!(
        launch(&skip("op = ['xor']", "op == \"or\" || op == \"xor\" || op == \"add\"")),
        None
    );
}
