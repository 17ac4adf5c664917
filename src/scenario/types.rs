//! The types of buffers and arguments, and their values as bits.

use std::fmt;
use std::str::FromStr;

use half::{bf16, f16};
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use super::fp8::Fp8;
use crate::compile::Number;
use crate::text;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub enum Scalar {
    Char,
    Schar,
    Uchar,
    Short,
    Ushort,
    Int,
    Uint,
    Long,
    Ulong,
    Longlong,
    Ulonglong,
    Float,
    Double,
    Half,
    Bfloat16,
    #[strum(serialize = "fp8_e4m3")]
    Fp8E4m3,
    #[strum(serialize = "fp8_e5m2")]
    Fp8E5m2,
    #[strum(serialize = "fp8_e4m3_fnuz")]
    Fp8E4m3Fnuz,
    #[strum(serialize = "fp8_e5m2_fnuz")]
    Fp8E5m2Fnuz,
}

/// Compiles `$body` once for each common scalar type and once for the rest, so that a loop over a
/// buffer does not branch on the type at every value. In the body, `$of_values()` gives the type.
macro_rules! specialised {
    ($of_values:ident = $scalar:expr => $body:expr) => {
        specialised!($of_values = $scalar => $body, for Float Double Int Uint)
    };
    ($of_values:ident = $scalar:expr => $body:expr, for $($common:ident)*) => {
        match $scalar {
            $($crate::scenario::Scalar::$common => {
                let $of_values = || $crate::scenario::Scalar::$common;
                $body
            })*
            other => {
                let $of_values = || other;
                $body
            }
        }
    };
}
pub(crate) use specialised;

/// Other spellings that people use. For each type, the first is the one that C++ is given.
const SPELLINGS: &[(Scalar, &[&str])] = &[
    (Scalar::Schar, &["signed char", "i8", "int8", "int8_t"]),
    (Scalar::Uchar, &["unsigned char", "u8", "uint8", "uint8_t", "bool"]),
    (Scalar::Short, &["short", "i16", "int16", "int16_t"]),
    (Scalar::Ushort, &["unsigned short", "u16", "uint16", "uint16_t"]),
    (Scalar::Int, &["int", "i32", "int32", "int32_t"]),
    (Scalar::Uint, &["unsigned int", "unsigned", "u32", "uint32", "uint32_t"]),
    (Scalar::Ulong, &["unsigned long", "size_t"]),
    (Scalar::Longlong, &["long long", "i64", "int64", "int64_t"]),
    (Scalar::Ulonglong, &["unsigned long long", "u64", "uint64", "uint64_t"]),
    (Scalar::Float, &["float", "f32", "fp32", "float32"]),
    (Scalar::Double, &["double", "f64", "fp64", "float64"]),
    (Scalar::Half, &["__half", "f16", "fp16", "float16"]),
    (Scalar::Bfloat16, &["hip_bfloat16", "bf16", "__hip_bfloat16", "__nv_bfloat16"]),
    (Scalar::Fp8E4m3, &["__hip_fp8_e4m3", "__nv_fp8_e4m3", "float8_e4m3fn", "e4m3"]),
    (Scalar::Fp8E5m2, &["__hip_fp8_e5m2", "__nv_fp8_e5m2", "float8_e5m2", "e5m2"]),
    (Scalar::Fp8E4m3Fnuz, &["__hip_fp8_e4m3_fnuz", "float8_e4m3fnuz", "e4m3_fnuz"]),
    (Scalar::Fp8E5m2Fnuz, &["__hip_fp8_e5m2_fnuz", "float8_e5m2fnuz", "e5m2_fnuz"]),
];

impl Scalar {
    pub const fn size(self) -> usize {
        match self {
            Self::Char | Self::Schar | Self::Uchar => 1,
            Self::Fp8E4m3 | Self::Fp8E5m2 | Self::Fp8E4m3Fnuz | Self::Fp8E5m2Fnuz => 1,
            Self::Short | Self::Ushort | Self::Half | Self::Bfloat16 => 2,
            Self::Int | Self::Uint | Self::Float => 4,
            Self::Long | Self::Ulong | Self::Longlong | Self::Ulonglong | Self::Double => 8,
        }
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::Float | Self::Double | Self::Half | Self::Bfloat16)
            || self.fp8().is_some()
    }

    /// Whether plain C++ has the type, and so can round a number to it.
    pub const fn is_native(self) -> bool {
        !self.is_float() || self.size() >= 4
    }

    pub const fn fp8(self) -> Option<Fp8> {
        let (fraction_bits, is_fnuz) = match self {
            Self::Fp8E4m3 => (3, false),
            Self::Fp8E5m2 => (2, false),
            Self::Fp8E4m3Fnuz => (3, true),
            Self::Fp8E5m2Fnuz => (2, true),
            _ => return None,
        };
        Some(Fp8 { fraction_bits, is_fnuz })
    }

    pub const fn is_unsigned(self) -> bool {
        matches!(self, Self::Uchar | Self::Ushort | Self::Uint | Self::Ulong | Self::Ulonglong)
    }

    const fn width(self) -> u32 {
        self.size() as u32 * 8
    }

    /// The bits of the largest finite value.
    pub fn largest(self) -> u64 {
        if self.is_float() {
            return self.round(f64::INFINITY) - 1;
        }
        u64::MAX >> (64 - self.width() + u32::from(!self.is_unsigned()))
    }

    pub fn number(self) -> Number {
        Number { float: self.is_float(), size: self.size() }
    }

    /// The integer that the low bits stand for.
    #[inline(always)]
    pub fn int_of(self, bits: u64) -> i128 {
        let spare = 64 - self.width();
        if self.is_unsigned() {
            (bits << spare >> spare).into()
        } else {
            ((bits << spare).cast_signed() >> spare).into()
        }
    }

    #[inline(always)]
    pub fn float_of(self, bits: u64) -> f64 {
        match self {
            Self::Double => f64::from_bits(bits),
            Self::Float => f32::from_bits(bits as u32).into(),
            _ if self.is_float() => self.widen_short(bits as u16),
            _ => int_to_float(self.int_of(bits)),
        }
    }

    /// The nearest value of this floating-point type.
    #[inline(always)]
    pub fn round(self, value: f64) -> u64 {
        match self {
            Self::Float => (value as f32).to_bits().into(),
            _ if self.is_float() && self.size() < 4 => self.narrow_to_short(value).into(),
            _ => value.to_bits(),
        }
    }

    /// What converting to this floating-point type gives in a kernel, where fp8 saturates.
    #[inline]
    pub fn cast(self, value: f64) -> f64 {
        let limit = self.fp8().map_or(f64::INFINITY, |format| format.decode(format.largest()));
        self.float_of(self.round(value.clamp(-limit, limit)))
    }

    // These two are not inlined, so that they do not slow the loops over other types.
    #[inline(never)]
    fn widen_short(self, bits: u16) -> f64 {
        match self.fp8() {
            Some(format) => format.decode(bits as u8),
            None if self == Self::Half => f16::from_bits(bits).into(),
            None => bf16::from_bits(bits).into(),
        }
    }

    #[inline(never)]
    fn narrow_to_short(self, value: f64) -> u16 {
        match self.fp8() {
            Some(format) => format.encode(value).into(),
            None if self == Self::Half => f16::from_f64(value).to_bits(),
            None => bf16::from_f64(value).to_bits(),
        }
    }

    /// `None` if the type cannot hold the value.
    #[inline(always)]
    pub fn encode_int(self, value: i128) -> Option<u64> {
        if self.is_float() {
            return self.encode_float(int_to_float(value));
        }
        let bits = value as u64 & u64::MAX >> (64 - self.width());
        (self.int_of(bits) == value).then_some(bits)
    }

    /// `None` if the value is too large for the type, or is not whole and the type is an integer.
    #[inline(always)]
    pub fn encode_float(self, value: f64) -> Option<u64> {
        if !self.is_float() {
            return self.encode_int((value.fract() == 0.0).then_some(value as i128)?);
        }
        let bits = self.round(value);
        (self.float_of(bits).is_finite() == value.is_finite()).then_some(bits)
    }

    /// The `index`th of a sequence that uses all the bits, and repeats only when it must.
    /// Floats stay between 2⁻³ and 2⁵ in magnitude, so that arithmetic on them is ordinary.
    #[inline]
    pub fn pattern(self, index: u64) -> u64 {
        // An odd factor permutes the integers of every width.
        let mixed = index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        if !self.is_float() {
            return mixed;
        }
        let smallest = self.round(0.125);
        let span = self.round(32.0) - self.round(0.125);
        let sign = u64::from(mixed & span != 0) << (self.width() - 1);
        sign | (smallest + (mixed & (span - 1)))
    }

    /// A key that sorts values numerically, and makes neighbouring floats differ by one.
    pub fn rank(self, bits: u64) -> i128 {
        let sign = 1 << (self.width() - 1);
        match self.is_float() {
            true if bits & sign != 0 => -i128::from(bits ^ sign),
            true => bits.into(),
            false => self.int_of(bits),
        }
    }

    pub fn show(self, bits: u64) -> String {
        let shown = match self {
            Self::Double => format!("{:?}", f64::from_bits(bits)),
            _ if self.is_float() => format!("{:?}", self.float_of(bits) as f32),
            _ => self.int_of(bits).to_string(),
        };
        shown.strip_suffix(".0").unwrap_or(&shown).to_owned()
    }

    pub fn show_bits(self, bits: u64) -> String {
        format!("{bits:#0digits$x}", digits = 2 + self.size() * 2)
    }

    /// Reads one value from the start of `bytes`.
    #[inline(always)]
    pub fn load(self, bytes: &[u8]) -> u64 {
        let word = match self.size() {
            1 => bytes.first().map(|byte| u64::from(*byte)),
            2 => bytes.first_chunk().map(|word| u16::from_le_bytes(*word).into()),
            4 => bytes.first_chunk().map(|word| u32::from_le_bytes(*word).into()),
            _ => bytes.first_chunk().map(|word| u64::from_le_bytes(*word)),
        };
        word.expect("room for one value")
    }

    /// Writes one value at the start of `bytes`.
    #[inline(always)]
    pub fn store(self, bits: u64, bytes: &mut [u8]) {
        // Constant lengths compile to plain moves.
        let word = bits.to_le_bytes();
        match self.size() {
            1 => bytes[0] = word[0],
            2 => bytes[..2].copy_from_slice(&word[..2]),
            4 => bytes[..4].copy_from_slice(&word[..4]),
            _ => bytes[..8].copy_from_slice(&word),
        }
    }
}

/// Converting from 128 bits is a slow library call, and seldom needed.
pub(super) fn int_to_float(value: i128) -> f64 {
    #[cold]
    #[inline(never)]
    fn wide(value: i128) -> f64 {
        value as f64
    }
    i64::try_from(value).map_or_else(|_| wide(value), |narrow| narrow as f64)
}

/// A scalar, or one of HIP's vectors of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Type {
    pub scalar: Scalar,
    pub components: usize,
}

impl Type {
    pub fn size(self) -> usize {
        self.scalar.size() * self.components
    }

    pub fn align(self) -> usize {
        if self.components == 3 { self.scalar.size() } else { self.size().min(16) }
    }

    /// The spelling that every backend's C++ knows.
    pub fn cpp(self) -> String {
        match (self.components, SPELLINGS.iter().find(|(scalar, _)| *scalar == self.scalar)) {
            (1, Some((_, spellings))) => spellings[0].to_owned(),
            _ if self.scalar == Scalar::Half => format!("__{self}"),
            _ if self.scalar == Scalar::Bfloat16 => format!("__hip_{self}"),
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.components {
            1 => self.scalar.fmt(f),
            components => write!(f, "{}{components}", self.scalar),
        }
    }
}

impl FromStr for Type {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let word = name.trim().trim_start_matches("std::").to_lowercase();
        let alias = || {
            SPELLINGS
                .iter()
                .find(|(_, spellings)| spellings.contains(&word.as_str()))
                .map(|(scalar, _)| *scalar)
        };
        let vector = || {
            let prefixes = ["__hip_", "__nv_", "__"];
            let word = prefixes.iter().find_map(|it| word.strip_prefix(it)).unwrap_or(&word);
            let (scalar, components) = word.split_at_checked(word.len().checked_sub(1)?)?;
            match (scalar.parse::<Scalar>().ok()?, components.parse().ok()?) {
                (Scalar::Schar, _) | (Scalar::Half | Scalar::Bfloat16, 3..) => None,
                (scalar, _) if scalar.fp8().is_some() => None,
                (scalar, components @ 2..=4) => Some(Self { scalar, components }),
                _ => None,
            }
        };
        let scalar = word.parse().ok().or_else(alias).map(|scalar| Self { scalar, components: 1 });
        scalar.or_else(vector).ok_or_else(|| text::unknown("type", name, Scalar::VARIANTS))
    }
}

/// Values in their in-memory form.
pub type Elements = Vec<u8>;

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn common_spellings_name_the_same_type() {
        for (typed, name, cpp) in [
            ("f32", "float", "float"),
            ("uint32_t", "uint", "unsigned int"),
            ("uchar4", "uchar4", "uchar4"),
            ("half2", "half2", "__half2"),
            ("__nv_bfloat162", "bfloat162", "__hip_bfloat162"),
            ("e4m3_fnuz", "fp8_e4m3_fnuz", "__hip_fp8_e4m3_fnuz"),
        ] {
            let parsed: Type = typed.parse().unwrap();
            assert_eq!((parsed.to_string().as_str(), parsed.cpp().as_str()), (name, cpp));
        }
        assert!("float5".parse::<Type>().is_err());
    }

    #[test]
    fn values_outside_a_type_are_refused() {
        assert_eq!(Scalar::Char.encode_int(-128), Some(0x80));
        assert_eq!(Scalar::Ulong.encode_int(u64::MAX.into()), Some(u64::MAX));
        assert_eq!(Scalar::Int.encode_float(5.0), Some(5));
        let refused = [
            Scalar::Char.encode_int(128),
            Scalar::Uint.encode_int(-1),
            Scalar::Int.encode_float(0.5),
            Scalar::Half.encode_int(70_000),
            Scalar::Int.encode_float(f64::NAN),
        ];
        assert_eq!(refused, [None; 5]);
    }

    #[test]
    fn patterns_are_distinct_finite_and_use_every_bit() {
        for scalar in Scalar::VARIANTS.iter().map(|name| name.parse::<Scalar>().unwrap()) {
            let mask = u64::MAX >> (64 - scalar.width());
            let count = if scalar.fp8().is_some() { 64 } else { 256 };
            let values = (0..count).map(|index| scalar.pattern(index) & mask).collect_vec();
            assert!(
                values.iter().all_unique()
                    && values.iter().all(|bits| scalar.float_of(*bits).is_finite()),
                "{scalar}"
            );
            assert_eq!(
                values.iter().fold(0, |varied, bits| varied | (bits ^ values[0])),
                mask,
                "{scalar}"
            );
        }
    }
}
