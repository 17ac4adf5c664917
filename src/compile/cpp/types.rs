//! The types of a kernel's parameters, as far as passing arguments needs them.

/// A type with its aliases resolved.
#[derive(Clone, Debug, PartialEq)]
pub enum CppType {
    /// One of the language's or the vendor's, spelled in one way: `unsigned int`, `float4`. Or else
    /// one whose definition was not found.
    Named(String),
    Pointer(Box<Self>),
    Array(Box<Self>, usize),
    /// With the name of each field.
    Struct(Vec<(String, Self)>),
}

/// The words from which C makes its integer types.
pub const INTEGER_WORDS: [&str; 6] = ["signed", "unsigned", "char", "short", "int", "long"];

/// Each size, and the names that have it. A vector's name is one of these and a digit.
const SIZES: [(usize, &str); 4] = [
    (1, "bool char uchar int8_t uint8_t"),
    (2, "short ushort int16_t uint16_t half __half hip_bfloat16"),
    (4, "int uint float int32_t uint32_t"),
    (8, "long ulong longlong ulonglong double size_t int64_t uint64_t"),
];

impl CppType {
    /// `words` are those of one type, such as `long unsigned int`, without qualifiers.
    pub(super) fn named(words: &[&str]) -> Self {
        let count = |word: &str| words.iter().filter(|it| **it == word).count();
        let name = match *words {
            [.., "__nv_bfloat16" | "nv_bfloat16" | "__hip_bfloat16"] => "hip_bfloat16",
            [.., "clock_t" | "intptr_t" | "ptrdiff_t" | "ssize_t"] => "long",
            [.., "uintptr_t"] => "size_t",
            [.., last] if !INTEGER_WORDS.contains(&last) => last,
            _ if count("char") > 0 && count("signed") > 0 => "signed char",
            _ if count("char") > 0 => "char",
            _ if count("short") > 0 => "short",
            _ => ["int", "long", "long long"][count("long").min(2)],
        };
        let sign = if count("unsigned") > 0 { "unsigned " } else { "" };
        Self::Named(format!("{sign}{name}"))
    }

    /// For the types that stand for several numbers of one type, that type and how many.
    pub fn components(&self) -> Option<(Self, usize)> {
        match self {
            Self::Named(name) => {
                let (component, count) = match name.trim_start_matches('_') {
                    "half2" => ("half", 2),
                    "nv_bfloat162" | "hip_bfloat162" => ("hip_bfloat16", 2),
                    "cuComplex" | "cuFloatComplex" | "hipComplex" | "hipFloatComplex" => {
                        ("float", 2)
                    }
                    "cuDoubleComplex" | "hipDoubleComplex" => ("double", 2),
                    "dim3" => ("uint", 3),
                    _ => return None,
                };
                Some((Self::Named(component.into()), count))
            }
            Self::Pointer(_) => None,
            Self::Array(element, len) => {
                let (component, count) = element.components().unwrap_or(((**element).clone(), 1));
                Some((component, count.checked_mul(*len)?))
            }
            Self::Struct(fields) => {
                let of_field =
                    |(_, field): &(_, Self)| field.components().unwrap_or((field.clone(), 1));
                let parts: Vec<_> = fields.iter().map(of_field).collect();
                let (first, _) = parts.first()?;
                let count = parts.iter().map(|(_, count)| count).sum();
                parts.iter().all(|(other, _)| other == first).then(|| (first.clone(), count))
            }
        }
    }

    pub fn size(&self) -> Option<usize> {
        Some(self.layout()?.0)
    }

    /// The size and the alignment.
    fn layout(&self) -> Option<(usize, usize)> {
        match self {
            Self::Pointer(_) => Some((8, 8)),
            Self::Array(element, len) => {
                let (size, align) = element.layout()?;
                Some((size.checked_mul(*len)?, align))
            }
            Self::Struct(fields) => {
                let (mut end, mut widest) = (0_usize, 1);
                for (_, field) in fields {
                    let (size, align) = field.layout()?;
                    end = end.checked_next_multiple_of(align)?.checked_add(size)?;
                    widest = widest.max(align);
                }
                Some((end.max(1).checked_next_multiple_of(widest)?, widest))
            }
            Self::Named(name) => {
                let last = name.rsplit(' ').next()?;
                let (size, count) = match (self.components(), scalar_size(last)) {
                    (Some((component, count)), _) => (component.size()?, count),
                    (_, Some(size)) => (size, 1),
                    _ => {
                        let (scalar, digit) = last.split_at_checked(last.len().checked_sub(1)?)?;
                        (scalar_size(scalar)?, digit.parse().ok().filter(|it| *it > 0)?)
                    }
                };
                Some((size * count, if count == 3 { size } else { (size * count).min(16) }))
            }
        }
    }
}

fn scalar_size(name: &str) -> Option<usize> {
    let (size, _) = SIZES.iter().find(|(_, names)| names.split(' ').any(|it| it == name))?;
    Some(*size)
}
