//! The functions that expressions can call.

use std::ops::RangeInclusive;

use itertools::izip;
use strum::VariantNames;

use super::ast::Name;
use super::error::EvalError;
use super::formula::{Bound, OpResult, Point, Term};
use super::scope::KernelFacts;
use crate::document::Diagnostic;
use crate::scenario::{Scalar, Type};
use crate::text;

type UnaryFn = fn(f64) -> f64;
type BinaryFn = fn(f64, f64) -> f64;

const UNARY: &[(&str, UnaryFn)] = &[
    ("sqrt", f64::sqrt),
    ("rsqrt", |x| x.sqrt().recip()),
    ("cbrt", f64::cbrt),
    ("fabs", f64::abs),
    ("exp", f64::exp),
    ("exp2", f64::exp2),
    ("log", f64::ln),
    ("log2", f64::log2),
    ("log10", f64::log10),
    ("sin", f64::sin),
    ("cos", f64::cos),
    ("tan", f64::tan),
    ("asin", f64::asin),
    ("acos", f64::acos),
    ("atan", f64::atan),
    ("sinh", f64::sinh),
    ("cosh", f64::cosh),
    ("tanh", f64::tanh),
    ("floor", f64::floor),
    ("ceil", f64::ceil),
    ("round", f64::round),
    ("rint", f64::round_ties_even),
    ("trunc", f64::trunc),
];
const BINARY: &[(&str, BinaryFn)] = &[
    ("pow", f64::powf),
    ("atan2", f64::atan2),
    ("hypot", f64::hypot),
    ("fmod", |a, b| a % b),
    ("fmin", f64::min),
    ("fmax", f64::max),
    ("copysign", f64::copysign),
];
/// The other functions, with the number of arguments that each takes.
const OTHERS: &[(&str, RangeInclusive<usize>)] = &[
    ("min", 2..=2),
    ("max", 2..=2),
    ("abs", 1..=1),
    ("fma", 3..=3),
    ("popcount", 1..=1),
    ("sizeof", 1..=1),
    ("one_of", 2..=32),
    ("starts_with", 2..=32),
    ("kernel.emits", 1..=32),
    ("pattern", 1..=2),
    ("random", 0..=1),
    ("sum", 3..=3),
];

/// What a function may need to know besides its arguments.
pub struct CallSite<'a> {
    pub kernel: Option<KernelFacts<'a>>,
    /// The type of the elements that the expression fills, if it fills any.
    pub element: Option<Scalar>,
    /// The seed for a `random()` that is given none.
    pub default_seed: i128,
}

fn signatures() -> impl Iterator<Item = (&'static str, RangeInclusive<usize>)> {
    let unary =
        UNARY.iter().map(|(name, _)| name).chain(Scalar::VARIANTS).map(|name| (*name, 1..=1));
    unary.chain(BINARY.iter().map(|(name, _)| (*name, 2..=2))).chain(OTHERS.iter().cloned())
}

pub fn check_call(name: &Name, arguments: usize) -> Result<(), Diagnostic> {
    let message = match signatures().find(|(known, _)| *known == name.text) {
        Some((_, takes)) if takes.contains(&arguments) => return Ok(()),
        Some((_, takes)) if takes.start() == takes.end() => {
            format!("`{}` takes {}", name.text, text::count(*takes.end(), "argument"))
        }
        Some((_, takes)) => {
            format!("`{}` takes {} to {} arguments", name.text, takes.start(), takes.end())
        }
        None => text::unknown("function", &name.text, signatures().map(|(name, _)| name)),
    };
    Err(Diagnostic::new(&name.span, message))
}

pub fn call(site: &CallSite<'_>, name: &Name, arguments: Vec<Bound>) -> Result<Bound, EvalError> {
    check_call(name, arguments.len())?;
    if name.text == "kernel.emits" && site.kernel.ok_or(EvalError::Pending)?.listing.is_empty() {
        return Err(EvalError::Absent("there is no listing of this kernel's instructions".into()));
    }
    apply(&name.text, arguments, site).map_err(|why| Diagnostic::new(&name.span, why).into())
}

fn apply(name: &str, arguments: Vec<Bound>, site: &CallSite<'_>) -> OpResult<Bound> {
    let count = arguments.len();
    let mut arguments = arguments.into_iter();
    let test: Option<fn(&str, &str) -> bool> = match name {
        "one_of" => Some(|text, word| text == word),
        "starts_with" => Some(|text, word| text.starts_with(word)),
        "kernel.emits" => Some(|text, word| text.contains(word)),
        _ => None,
    };
    if let Some(test) = test {
        let words = arguments.map(Bound::text).collect::<OpResult<Vec<_>>>()?;
        let (text, words) = if name == "kernel.emits" {
            (site.kernel.map_or("", |kernel| kernel.listing), &words[..])
        } else {
            (words[0].as_str(), &words[1..])
        };
        return Ok(Bound::Int(Term::Constant(words.iter().any(|word| test(text, word)).into())));
    }
    // An optional argument is zero when it is left out.
    let mut next = || arguments.next().unwrap_or(Bound::Int(Term::Constant(0)));
    if let Some(&(_, function)) = UNARY.iter().find(|(known, _)| *known == name) {
        return Ok(Bound::Float(next().float()?.map(move |x| Ok(function(x)))));
    }
    if let Some(&(_, function)) = BINARY.iter().find(|(known, _)| *known == name) {
        return Ok(Bound::Float(
            next().float()?.zip(next().float()?, move |a, b| Ok(function(a, b))),
        ));
    }
    Ok(match (name, next(), next()) {
        ("min", Bound::Int(a), Bound::Int(b)) => Bound::Int(a.zip(b, |a, b| Ok(a.min(b)))),
        ("max", Bound::Int(a), Bound::Int(b)) => Bound::Int(a.zip(b, |a, b| Ok(a.max(b)))),
        ("abs", Bound::Int(a), _) => Bound::Int(a.map(|a| Ok(a.saturating_abs()))),
        ("min", a, b) => apply("fmin", vec![a, b], site)?,
        ("max", a, b) => apply("fmax", vec![a, b], site)?,
        ("abs", a, _) => apply("fabs", vec![a], site)?,
        ("fma", a, b) => {
            let (a, b, c) = (a.float()?, b.float()?, next().float()?);
            Bound::Float(Term::varying(move |frame, points| {
                let operands =
                    izip!(a.get(frame, points), b.get(frame, points), c.get(frame, points));
                operands.map(|(a, b, c)| a.mul_add(b, c)).collect()
            }))
        }
        ("popcount", a, _) => Bound::Int(a.int()?.map(|a| Ok((a as u64).count_ones().into()))),
        ("sizeof", a, _) => Bound::Int(Term::Constant(
            a.text()?.parse::<Type>().map_err(|_| "expected a type")?.size() as i128,
        )),
        ("pattern", i, c) => pattern(
            site.element.ok_or("`pattern` needs a type to fill, as `init` and `expect` have")?,
            i.int()?,
            c.int()?,
        ),
        ("random", ..) if count == 0 => random(Term::Constant(site.default_seed)),
        ("random", seed, _) => random(seed.int()?),
        (_, value, _) => cast(name.parse().map_err(|_| "unknown function")?, value)?,
    })
}

/// As in C: integers wrap, and floats are truncated or rounded.
fn cast(scalar: Scalar, value: Bound) -> OpResult<Bound> {
    Ok(match value {
        value if scalar.is_float() => Bound::Float(value.float()?.map(move |x| Ok(scalar.cast(x)))),
        Bound::Float(term) => Bound::Int(term.map(move |x| {
            scalar
                .encode_float(x.trunc())
                .map(|bits| scalar.int_of(bits))
                .ok_or("the value is out of range for the cast")
        })),
        value => Bound::Int(value.int()?.map(move |x| Ok(scalar.int_of(x as u64)))),
    })
}

fn pattern(scalar: Scalar, i: Term<i128>, c: Term<i128>) -> Bound {
    // The components start far apart in every width, so those of one element always differ.
    let bits = move |i: i128, c: i128| {
        scalar.pattern((i as u64).wrapping_add((c as u64).wrapping_mul(0x3d3d_3d3d_3d3d)))
    };
    if scalar.is_float() {
        Bound::Float(i.zip(c, move |i, c| Ok(scalar.float_of(bits(i, c)))))
    } else {
        Bound::Int(i.zip(c, move |i, c| Ok(scalar.int_of(bits(i, c)))))
    }
}

/// Uniform in [0, 1), and a function of the seed and the place alone, so any thread can compute any
/// element. Scenarios depend on these very values: the mixing must never change.
fn random(seed: Term<i128>) -> Bound {
    let mix = |bits: u64| {
        let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    };
    let value = move |(seed, point): (i128, &Point)| {
        let stream = mix((seed as u64).wrapping_add(1));
        let place = (point.i * 4 + point.c) as u64;
        let bits = mix(stream.wrapping_add(place.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
        // 24 bits, so that rounding to a float never gives 1.
        f64::from((bits >> 40) as u32) / f64::from(1 << 24)
    };
    Bound::Float(Term::varying(move |frame, points| {
        seed.get(frame, points).into_iter().zip(points).map(value).collect()
    }))
}
