//! The 8-bit floats: those of the OCP specification, and the FNUZ ones of AMD's gfx942.

const SIGN: u8 = 0x80;

#[derive(Clone, Copy)]
pub struct Fp8 {
    pub fraction_bits: i32,
    /// Such a format has no infinity and no negative zero, whose bits are its one NaN.
    pub is_fnuz: bool,
}

impl Fp8 {
    /// The exponent of the least normal number.
    fn least_exponent(self) -> i32 {
        2 - (1 << (6 - self.fraction_bits)) - i32::from(self.is_fnuz)
    }

    fn has_infinity(self) -> bool {
        self.fraction_bits == 2 && !self.is_fnuz
    }

    /// The bits of the largest finite value.
    pub fn largest(self) -> u8 {
        if self.is_fnuz {
            0x7f
        } else if self.has_infinity() {
            0x7b
        } else {
            0x7e
        }
    }

    pub fn decode(self, bits: u8) -> f64 {
        let size = bits & !SIGN;
        let magnitude = if size > self.largest() || (self.is_fnuz && bits == SIGN) {
            let is_infinite = self.has_infinity() && size == self.largest() + 1;
            if is_infinite { f64::INFINITY } else { f64::NAN }
        } else {
            // The subnormal numbers have the same spacing as the first normal ones.
            let octave = (i32::from(size) >> self.fraction_bits).max(1) - 1;
            let steps = i32::from(size) - (octave << self.fraction_bits);
            f64::from(steps) * self.spacing(octave)
        };
        if bits & SIGN == 0 { magnitude } else { -magnitude }
    }

    /// The nearest value, with ties to even. Beyond the largest comes infinity, or else NaN.
    pub fn encode(self, value: f64) -> u8 {
        let sign = if value.is_sign_negative() { SIGN } else { 0 };
        let exponent = (value.abs().to_bits() >> 52) as i32 - 1023;
        let octave = (exponent - self.least_exponent()).max(0);
        let steps = (value.abs() / self.spacing(octave)).round_ties_even();
        let size = (octave << self.fraction_bits) + steps.min(256.0) as i32;
        match u8::try_from(size).ok().filter(|size| *size <= self.largest()) {
            Some(0) if self.is_fnuz => 0,
            Some(size) => sign | size,
            None if self.is_fnuz => SIGN,
            None if self.has_infinity() && !value.is_nan() => sign | (self.largest() + 1),
            None => sign | !SIGN,
        }
    }

    /// The distance between neighbours, this many doublings above the least normal number.
    fn spacing(self, octave: i32) -> f64 {
        let exponent = self.least_exponent() + octave - self.fraction_bits;
        f64::from_bits(((exponent + 1023) as u64) << 52)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From the OCP specification's table, and HIP's guide to low-precision types.
    const FORMATS: [(Fp8, f64, f64, usize); 4] = [
        (Fp8 { fraction_bits: 3, is_fnuz: false }, 448.0, 1.0 / 512.0, 2),
        (Fp8 { fraction_bits: 2, is_fnuz: false }, 57344.0, 1.0 / 65536.0, 6),
        (Fp8 { fraction_bits: 3, is_fnuz: true }, 240.0, 1.0 / 1024.0, 1),
        (Fp8 { fraction_bits: 2, is_fnuz: true }, 57344.0, 1.0 / 131_072.0, 1),
    ];

    #[test]
    fn each_format_has_its_documented_range_and_nans() {
        for (format, largest, least, nans) in FORMATS {
            assert_eq!([format.largest(), 1].map(|bits| format.decode(bits)), [largest, least]);
            assert_eq!((0..=255).filter(|bits| format.decode(*bits).is_nan()).count(), nans);
            assert!(format.decode(format.encode(f64::NAN)).is_nan());
            assert!(!format.decode(format.encode(-largest * 1.2)).is_finite());
        }
    }

    #[test]
    fn every_value_is_kept_and_every_tie_goes_to_even() {
        for (format, ..) in FORMATS {
            for bits in (0..=255).filter(|bits| !format.decode(*bits).is_nan()) {
                assert_eq!(format.encode(format.decode(bits)), bits);
            }
            for bits in 0..format.largest() {
                let tie = format.decode(bits).midpoint(format.decode(bits + 1));
                let rounded = [tie.next_down(), tie, tie.next_up()].map(|it| format.encode(it));
                assert_eq!(rounded, [bits, bits.next_multiple_of(2), bits + 1]);
            }
        }
    }
}
