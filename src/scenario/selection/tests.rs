use super::*;

fn ids(terms: &[&str], with: &[&str], set: &[&str]) -> Result<Vec<String>, String> {
    let parse = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect();
    let selection = Selection {
        terms: terms.iter().map(ToString::to_string).collect(),
        with: parse(with),
        set: parse(set),
        ..Selection::default()
    };
    let (selected, _) = selection.resolve(Catalogue::built_in()).map_err(|error| error.0)?;
    Ok(selected.iter().flat_map(Selected::cases).map(|case| case.id()).collect())
}

#[test]
fn names_globs_and_ids_select_each_case_once() {
    assert_eq!(ids(&["ldg", "l?g", "ldg/dtype=int"], &[], &[]).unwrap().len(), 27);
    assert_eq!(
        ids(&["ldg/dtype=float*"], &[], &[]).unwrap(),
        ["ldg/dtype=float", "ldg/dtype=float2", "ldg/dtype=float4"]
    );
}

#[test]
fn values_of_one_axis_are_alternatives_and_axes_all_apply() {
    let ids =
        ids(&["unsafe-*", "l?g"], &["dtype=f32,double,flags=safe", "memory=device"], &[]).unwrap();
    assert_eq!(
        ids,
        ["float", "double"]
            .map(|dtype| format!("unsafe-atomic-add/dtype={dtype}/flags=safe/memory=device"))
    );
}

#[test]
fn a_named_scenario_is_never_dropped_in_silence() {
    let lacks_axis = Err("`ldg` has no axis `memory`; run it separately".into());
    assert_eq!(ids(&["atomics", "ldg"], &["memory=device"], &[]), lacks_axis);
    assert_eq!(ids(&["atomics", "ldg/dtype=int"], &[], &["memory=device"]), lacks_axis);
    assert_eq!(
        ids(&["atomics", "ldg"], &["dtype=int4"], &[]).unwrap_err(),
        "`atomics` has no case with all of those values"
    );
}

#[test]
fn set_tries_unlisted_values() {
    assert_eq!(
        ids(&["ldg"], &[], &["dtype=half", "block=4x4"]).unwrap(),
        ["ldg/dtype=half/launch.block=4x4"]
    );
}

#[test]
fn a_path_that_is_missing_is_no_unknown_scenario() {
    for path in ["./build/app", "build/app", "libfoo.so", "mine.toml"] {
        assert_eq!(ids(&[path], &[], &[]).unwrap_err(), format!("{path}: no such file"));
    }
}

#[test]
fn a_typo_is_an_error_rather_than_an_empty_run() {
    assert_eq!(ids(&["lgd"], &[], &[]).unwrap_err(), "unknown scenario `lgd`; did you mean `ldg`?");
    assert_eq!(
        ids(&["ldg"], &["dtyp=int"], &[]).unwrap_err(),
        "unknown axis `dtyp`; did you mean `dtype`?"
    );
    assert!(
        ids(&["ldg/dtype=flot"], &[], &[])
            .unwrap_err()
            .starts_with("unknown dtype `flot`; did you mean `float`?")
    );
}

proptest::proptest! {
    #[test]
    fn any_term_selects_something_or_says_why(term in r"(ldg|dtype|int|é|[=*?\[\]!,-]|/d){1,8}") {
        let quotes_a_part = |why: &str| term.split(['/', '=']).any(|part| why.contains(&format!("`{part}")));
        match ids(&[&term], &[], &[]) {
            Ok(ids) => proptest::prop_assert!(!ids.is_empty() && ids.iter().all_unique()),
            Err(why) => proptest::prop_assert!(why.starts_with(&term) || quotes_a_part(&why), "{}", why),
        }
    }
}
