//! NumPy's files, in and out. `tests/arrays/make.py` says what the samples hold.

use std::fs;

use crate::support::{Home, text};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/arrays");
const RUN: &str = "run k.toml --device host";

/// A home with the samples, and a scenario whose one buffer, `x`, has these keys and is left alone.
fn home_with(top: &str, keys: &str) -> Home {
    let home = Home::without_gpus();
    for sample in fs::read_dir(SAMPLES).unwrap().flatten() {
        fs::copy(sample.path(), home.path(sample.file_name())).unwrap();
    }
    home.write("k.hip", "__global__ void k(void* x) {}");
    home.write("k.toml", format!("kernel = 'k'\n{top}\n[[arg]]\nname = 'x'\n{keys}"));
    home
}

fn file(key: &str, name: &str) -> String {
    format!("{key} = {{ file = '{name}.npy' }}\n")
}

#[test]
fn each_type_is_read_from_its_own_file_and_compared_with_a_wider_one() {
    let types = "axes.dtype = ['float', 'half', 'bfloat16', \
        'fp8_e4m3', 'fp8_e5m2', 'fp8_e4m3_fnuz', 'fp8_e5m2_fnuz']";
    let home = home_with(types, &(file("init", "{dtype}") + &file("expect", "double")));
    assert_eq!(home.run(&format!("{RUN} --json")).exits(0).statuses(), ["pass"; 7]);
}

#[test]
fn the_order_of_bytes_and_of_dimensions_makes_no_difference() {
    for (kind, name, expect) in [
        ("float", "big_endian_fortran", "i"),
        ("float4", "big_endian_fortran", "i * 4 + c"),
        ("float2", "complex_fortran", "i * 2 + c"),
        ("bfloat16", "bfloat16_bits", "i"),
    ] {
        let keys = format!("type = '{kind}'\nexpect = '{expect}'\n{}", file("init", name));
        assert_eq!(
            home_with("", &keys).run(&format!("{RUN} --json")).statuses(),
            ["pass"],
            "{name}"
        );
    }
}

#[test]
fn a_mismatch_is_given_by_its_indices() {
    let keys = format!("type = 'int'\ninit = 'i + (i == 18)'\n{}", file("expect", "int"));
    home_with("", &keys).run(RUN).exits(1).says("x[1, 1, 2]: expected 18, observed 19");
}

#[test]
fn a_wrong_type_or_length_is_an_error_that_names_both() {
    for (keys, key, name, error) in [
        ("type = 'float'", "init", "double", "it holds float64, but the type here is float"),
        ("type = 'float'", "expect", "int", "it holds int32, but the type here is float"),
        ("type = 'bfloat16'", "expect", "half", "it holds float16, but the type here is bfloat16"),
        ("type = 'float'\nlen = 25", "init", "float", "gives 24 elements of float, but 25 are"),
        ("type = 'float'", "init", "records", "not plain numbers"),
        ("type = 'float'", "init", "cut", "promises 96 bytes of data, but it has 95"),
        ("type = 'float'", "init", "raw", "not a file that `numpy.save` wrote"),
        ("type = 'float'", "init", "{n}", "unknown axis `n`"),
    ] {
        let home =
            home_with("", &format!("{keys}\nholds = 'result.x[i] >= 0'\n{}", file(key, name)));
        let float = fs::read(home.path("float.npy")).unwrap();
        home.write("cut.npy", &float[..float.len() - 1]);
        home.write("raw.npy", [0; 96]);
        home.run(RUN).exits(2).says(error);
    }
    let keys = format!("type = 'uchar'\n{}", file("expect", "thousands"));
    home_with("", &keys).run(RUN).exits(1).says("1000, at [0, 0, 1], does not fit in uchar");
}

#[test]
fn a_passing_check_with_a_tolerance_shows_its_largest_error() {
    let keys =
        "type = 'float'\ninit = 'i + (i == 2) * 0.25 + (i == 16) * 0.5'\ntolerance = { abs = 1 }";
    let home = home_with("", &format!("{keys}\n{}", file("expect", "double")));
    home.run(RUN).exits(0).says("largest error in x: abs 5.00e-1, rel 1.25e-1, ulp 1048576");
    let result = home.run(&format!("{RUN} --json")).results().remove(0);
    assert_eq!(result["checks"][0]["largest_error"]["abs"], 0.5);
}

#[test]
fn buffers_are_saved_as_numpy_would_save_them() {
    let home = home_with(
        "axes.dtype = ['float', 'bfloat16']",
        &(file("init", "{dtype}") + "expect = 'i'"),
    );
    home.run(&format!("{RUN} --save-buffers out")).exits(0);
    let spaceless = |path: &str| {
        let mut bytes = fs::read(home.path(path)).unwrap();
        let data = bytes.split_off(bytes.iter().position(|byte| *byte == b'\n').unwrap());
        (String::from_utf8_lossy(&bytes[10..]).replace(' ', "").replace(",}", "}"), data)
    };
    for (dtype, sample) in [("float", "float.npy"), ("bfloat16", "bfloat16_bits.npy")] {
        assert_eq!(spaceless(&format!("out/k/dtype={dtype}/host/x.npy")), spaceless(sample));
    }
}

#[test]
fn saving_replaces_earlier_arrays_but_no_other_file_and_no_input() {
    const SAVED: &str = "out/k/host/x.npy";
    let save = format!("{RUN} --save-buffers out --json");
    let home = home_with("", "type = 'int'\nlen = 2\ninit = 1\nexpect = 2");
    for _ in 0..2 {
        assert_eq!(home.run(&save).statuses(), ["fail"]);
    }
    assert!(fs::read(home.path(SAVED)).unwrap().ends_with(&[1, 0, 0, 0, 1, 0, 0, 0]));

    home.edit("k.toml", "expect = 2", &format!("expect = {{ file = '{SAVED}' }}"));
    home.run(RUN).exits(0);
    home.run(&save).exits(2).says("is an input of this run");

    home.write("set/k/n=4/host/x.npy", fs::read(home.path(SAVED)).unwrap());
    home.write("set/k/n=2/host/x.npy", fs::read(home.path(SAVED)).unwrap());
    let by_axis = home.read("k.toml").replace(SAVED, "set/k/n={n}/host/x.npy");
    home.write(
        "by_axis/k.toml",
        "axes.n = [2]\n".to_owned() + &by_axis.replace("'set/", "'../set/"),
    );
    home.write("by_axis/k.hip", home.read("k.hip"));
    let of_typed_value = home.run("run by_axis/k.toml --device host --set n=4 --save-buffers set");
    of_typed_value.exits(2).says("is an input of this run");

    home.write("notes/k/host/x.npy", "mine");
    let result = home.run(&save.replace("out", "notes")).exits(1).results().remove(0);
    assert!(text(&result["reason"]).contains("something other than an array"), "{result}");
    assert_eq!(home.read("notes/k/host/x.npy"), "mine");
}
