//! NumPy's types, and which of a scenario's they stand for.

use std::fmt;

use crate::scenario::Scalar;

/// A type as a file's header spells it, such as `<f4`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dtype {
    pub is_big_endian: bool,
    kind: char,
    size: usize,
}

impl Dtype {
    pub fn parse(text: &str) -> Option<Self> {
        let mut letters = text.strip_prefix(['<', '>', '|', '='])?.chars();
        let kind = letters.next().filter(|kind| "biufcV".contains(*kind))?;
        let size = letters.as_str().parse::<u8>().ok()?.into();
        Some(Self { is_big_endian: text.starts_with('>'), kind, size })
    }

    /// NumPy has no bfloat16 and no fp8, so those are written as their bits.
    pub fn of(scalar: Scalar) -> Self {
        let kind = match scalar {
            Scalar::Half | Scalar::Float | Scalar::Double => 'f',
            _ if scalar.is_float() || scalar.is_unsigned() => 'u',
            _ => 'i',
        };
        Self { is_big_endian: false, kind, size: scalar.size() }
    }

    pub fn descriptor(self) -> String {
        let order = if self.size == 1 { '|' } else { '<' };
        format!("{order}{}{}", self.kind, self.size)
    }

    pub fn is_complex(self) -> bool {
        self.kind == 'c'
    }

    /// The type of each of a complex number's two parts, or else this one.
    pub fn part(self) -> Self {
        if self.is_complex() { Self { kind: 'f', size: self.size / 2, ..self } } else { self }
    }

    /// Whether values of this type are those of `scalar`, bit for bit.
    pub fn is(self, scalar: Scalar) -> bool {
        let own = Self::of(scalar);
        let is_alike = match self.kind {
            // The package ml_dtypes writes its floats as opaque bytes, and one of them as `f1`.
            _ if scalar.is_float() && own.kind == 'u' => {
                "uiV".contains(self.kind) || (self.kind == 'f' && scalar == Scalar::Fp8E5m2)
            }
            'b' => scalar == Scalar::Uchar,
            kind => kind == own.kind,
        };
        is_alike && self.size == own.size
    }

    /// This type, if it is a wider one of the same sort as `scalar`.
    pub fn wider_than(self, scalar: Scalar) -> Option<Scalar> {
        use Scalar::{Double, Float, Half, Int, Longlong, Short, Uint, Ulonglong, Ushort};
        let candidates = [Half, Float, Double, Short, Ushort, Int, Uint, Longlong, Ulonglong];
        let own = candidates.into_iter().find(|candidate| self.is(*candidate))?;
        (own.is_float() == scalar.is_float() && own.size() > scalar.size()).then_some(own)
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.kind {
            'b' => return f.write_str("bool"),
            'i' => "int",
            'u' => "uint",
            'f' => "float",
            'c' => "complex",
            _ => "void",
        };
        write!(f, "{name}{}", self.size * 8)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_the_same_wider_or_wrong() {
        for (text, scalar, is_same, is_wider) in [
            (">f4", Scalar::Float, true, false),
            ("<i4", Scalar::Float, false, false),
            ("<i8", Scalar::Float, false, false),
            ("<f8", Scalar::Int, false, false),
            ("<u4", Scalar::Int, false, false),
            ("<i8", Scalar::Uint, false, true),
            ("<i8", Scalar::Long, true, false),
            ("<f2", Scalar::Float, false, false),
            ("<f2", Scalar::Bfloat16, false, false),
            ("<u2", Scalar::Half, false, false),
            ("<i2", Scalar::Bfloat16, true, false),
            ("<f4", Scalar::Bfloat16, false, true),
            ("<f1", Scalar::Fp8E4m3, false, false),
            ("|b1", Scalar::Uchar, true, false),
        ] {
            let dtype = Dtype::parse(text).unwrap();
            let found = (dtype.is(scalar), dtype.wider_than(scalar).is_some());
            assert_eq!(found, (is_same, is_wider), "{text} for {scalar}");
        }
    }
}
