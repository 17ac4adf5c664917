use super::*;
use crate::scenario::Scalar;

fn evaluate(text: &str) -> Result<String, String> {
    let mut scope = Scope::default();
    scope.allows_slow_evaluation = true;
    scope.define("n", Constant::Int(3));
    scope.define("dtype", Constant::Text("int2".into()));
    scope.buffers.push(Buffer {
        shape: None,
        name: "in".into(),
        kind: "uchar2".parse().unwrap(),
        len: 3,
        contents: Some(vec![1, 2, 3, 4, 5, 6].into()),
        fingerprint: None,
        result: Some(vec![7, 8, 9, 10, 11, 12].into()),
    });
    let expr = Expr::parse(text, 0)
        .map_err(|diagnostic| format!("{}: {diagnostic}", diagnostic.span.start))?;
    scope.evaluate(&expr).map(|value| value.to_string()).map_err(|error| error.to_string())
}

#[test]
fn expressions_mean_what_they_do_in_c() {
    for (text, value) in [
        ("1 + 2 * 3 << 1", "14"),
        ("-7 / 2 + -7 % 2", "-4"),
        ("7 / 2.0", "3.5"),
        ("1 | 2 ^ 3 & 6 == 6", "3"),
        ("n > 2 ? n < 3 ? 1 : 2 : 3", "2"),
        ("0xffffffffffffffffull - 1", "18446744073709551614"),
        ("uint(-1) + char(200) + int(2.9)", "4294967241"),
        ("0.1f == float(0.1) && 0.1f != 0.1", "1"),
        ("64 KiB + 1", "65537"),
        ("0 && 1 / 0", "0"),
        ("sum(k, n, in[k].y * sum(j, k, 1))", "16"),
        ("result.in[1].y - in[1].y", "6"),
        ("sizeof(dtype) + sizeof(half)", "10"),
        ("dtype == 'int2' && starts_with(dtype, \"int\")", "1"),
        ("max(n, 2.5) + pow(2, n)", "11.0"),
    ] {
        assert_eq!(evaluate(text).as_deref(), Ok(value), "{text}");
    }
}

#[test]
fn mistakes_name_their_cause() {
    for (text, message) in [
        ("1 +", "3: expected a number, a name or `(`"),
        ("(1", "2: expected `)`"),
        ("64 KB", "0: `KB` can mean a power of 1000 or of 1024; write KiB, or the number itself"),
        ("1 / (n - 3)", "division by zero"),
        ("in[n]", "`in` has 3 elements, so no element 3"),
        ("dtype + 1", "expected a number, not text"),
        ("sqr(2)", "unknown function `sqr`; did you mean `sqrt`?"),
        (
            "sum(k, 1 << 20, sum(j, 1 << 20, j))",
            "this would take more than the limit of 34359738368 operations",
        ),
    ] {
        assert_eq!(evaluate(text), Err(message.to_owned()), "{text}");
    }
}

#[test]
fn random_values_are_fixed_and_spread() {
    let scope = Scope::default();
    let sample = |text| {
        let formula = scope.bind(&Expr::parse(text, 0).unwrap(), None).unwrap();
        let blocks = Point::blocks(0..1000, 1)
            .map(|points| formula.bits(&mut scope.frame(1), &points, Scalar::Double));
        blocks.flat_map(Result::unwrap).map(f64::from_bits).collect::<Vec<_>>()
    };
    let values = sample("random(1)");
    assert_eq!(values, sample("random(1)"));
    assert_ne!(values, sample("random(2)"));
    assert!(
        values.iter().all(|value| (0.0..1.0).contains(value))
            && (450.0..550.0).contains(&values.iter().sum())
    );
}

#[test]
fn each_point_of_a_block_takes_its_own_branches_and_sums() {
    let mut scope = Scope::default();
    scope.allows_slow_evaluation = true;
    let values = |text| {
        let formula = scope.bind(&Expr::parse(text, 0).unwrap(), None).unwrap();
        let points = Point::blocks(0..100, 1).next().unwrap();
        formula
            .bits(&mut scope.frame(100), &points, Scalar::Ulong)
            .map_err(|error| error.to_string())
    };
    let expected = |value: fn(u64) -> u64| Ok((0..100).map(value).collect());
    assert_eq!(
        values("i % 3 && 6 / (i % 3) == 3 ? i : 7"),
        expected(|i| if i % 3 == 2 { i } else { 7 })
    );
    assert_eq!(values("sum(k, i, sum(j, k, j < 2))"), expected(|i| (0..i).map(|k| k.min(2)).sum()));
    assert_eq!(
        values("i < 50 ? 1 / (i - 40) + 1 : 1 / (i - 60) + 1"),
        Err("division by zero (at i = 40)".into())
    );
}

proptest::proptest! {
    #[test]
    fn no_text_panics(text in r"([-+*/%!~<>=&|^?:(),.\[\] é']|[0-9]{1,19}|n|in|i|min|int|sum|1e99|KiB|0x){0,40}|[-(]{90,2100}") {
        if let Err(message) = evaluate(&text) {
            proptest::prop_assert!(!message.is_empty());
        }
    }
}
