//! Reads the constants in which `signature.h` records each kernel's parameters.

use super::parameter::{Class, Number, Parameter};

// The two enums of `signature.h`.
const OTHER: usize = 0;
const FLOAT: usize = 2;
const SIGNED: usize = 3;
const UNSIGNED: usize = 4;
const BY_VALUE: usize = 0;
const POINTER_TO_CONST: usize = 2;

/// The name of the constant for a unit's `index`th kernel.
pub fn symbol(index: usize) -> String {
    format!("hipscope_signature_{index}")
}

/// Decodes a `Signature`, and lays the parameters out as every target does.
pub fn decode(signature: &[u8]) -> Option<Vec<Parameter>> {
    let words: Vec<_> =
        signature.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word) as usize).collect();
    let (count, entries) = words.split_first()?;
    let mut end = 0_usize;
    let decode = |&[size, align, passing, kind, width]: &[usize; 5]| {
        let number = (kind != OTHER).then_some(Number { float: kind == FLOAT, size: width });
        let class = if passing == BY_VALUE {
            number.map_or(Class::Aggregate, Class::Number)
        } else {
            Class::Pointer(number)
        };
        let offset = end.checked_next_multiple_of(align)?;
        end = offset + size;
        Some(Parameter {
            offset,
            size,
            class,
            read_only: passing == POINTER_TO_CONST,
            signed: matches!(kind, SIGNED | UNSIGNED).then_some(kind == SIGNED),
        })
    };
    entries.as_chunks().0.get(..*count)?.iter().map(decode).collect()
}
