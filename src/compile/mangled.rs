//! What a mangled C++ name says of a prebuilt kernel.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use cpp_demangle::{DemangleOptions, Symbol};
use regex::Regex;

use super::parameter::{Class, Number, Parameter};

/// The name as the source spells it: `add<float>`.
pub fn name(symbol: &str) -> String {
    let name = demangle(symbol, DemangleOptions::new().no_params());
    without_casts(name.as_deref().unwrap_or(symbol)).into_owned()
}

/// `k<256>` for `k<(unsigned int)256>`, which is how the demangler spells it.
pub fn without_casts(name: &str) -> Cow<'_, str> {
    static CAST: LazyLock<Regex> = LazyLock::new(|| {
        let integer = "(?:(?:un)?signed ?)?(?:char|short|int|long|long ?long)";
        Regex::new(&format!(r"\({integer}\)(-?[0-9])")).expect("it is valid")
    });
    CAST.replace_all(name, "$1")
}

/// Adds the types in `symbol` to what the code object says of the parameters. If the two
/// disagree about any parameter, the code object is trusted and nothing changes.
pub fn add_types(symbol: &str, parameters: &mut Vec<Parameter>) {
    let Some(declaration) = demangle(symbol, DemangleOptions::new()) else { return };
    let types = parameter_types(&declaration);
    if types.len() == parameters.len()
        && let Some(typed) = parameters.iter().zip(types).map(with_type).collect()
    {
        *parameters = typed;
    }
}

fn demangle(symbol: &str, options: DemangleOptions) -> Option<String> {
    // Without the prefix, a kernel called `f` would be read as the type `float`.
    let parsed = Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"))?;
    let mut name = Bounded(String::new());
    parsed.structured_demangle(&mut name, &options.no_return_type()).ok()?;
    Some(name.0)
}

/// Takes no more text than a real name has. A short symbol can stand for gigabytes.
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        const MAX_NAME: usize = 1 << 15;
        self.0.push_str(text);
        if self.0.len() > MAX_NAME { Err(fmt::Error) } else { Ok(()) }
    }
}

/// Splits the list in parentheses that ends a declaration. Empty if there is no such list.
fn parameter_types(declaration: &str) -> Vec<&str> {
    let Some(text) = declaration.strip_suffix(')') else { return Vec::new() };
    let mut types = Vec::new();
    let mut end = text.len();
    let mut depth = 0;
    for (at, character) in text.char_indices().rev() {
        match character {
            ',' | '(' if depth == 0 => {
                types.push(text[at + 1..end].trim());
                end = at;
                if character == '(' {
                    types.reverse();
                    return types;
                }
            }
            ')' | '>' => depth += 1,
            '(' | '<' => depth -= 1,
            _ => {}
        }
    }
    Vec::new()
}

/// The parameter with its type, or `None` if it cannot be of that type.
fn with_type((parameter, spelling): (&Parameter, &str)) -> Option<Parameter> {
    let (spelling, _) = unqualified(spelling);
    if let Some(target) = spelling.strip_suffix('*') {
        let (target, read_only) = unqualified(target);
        let (number, signed) = arithmetic(target).unzip();
        let class = Class::Pointer(number);
        let fits = parameter.size == size_of::<u64>() && parameter.class != Class::Value;
        fits.then_some(Parameter { class, read_only, signed: signed.flatten(), ..*parameter })
    } else if let Some((number, signed)) = arithmetic(spelling) {
        let fits = parameter.size == number.size && parameter.class != Class::Pointer(None);
        fits.then_some(Parameter { class: Class::Number(number), signed, ..*parameter })
    } else {
        // A name does not show whether it is a struct, an enum or a template's alias.
        Some(*parameter)
    }
}

/// The type without its outermost qualifiers, and whether `const` was one of them.
fn unqualified(mut spelling: &str) -> (&str, bool) {
    let mut is_const = false;
    while let Some((rest, qualifier @ ("const" | "volatile" | "restrict"))) =
        spelling.rsplit_once(' ')
    {
        is_const |= qualifier == "const";
        spelling = rest;
    }
    (spelling, is_const)
}

/// The number that a built-in type is, and whether it is a signed integer.
fn arithmetic(spelling: &str) -> Option<(Number, Option<bool>)> {
    let (size, signed) = match spelling {
        "float" => return Some((Number { float: true, size: 4 }, None)),
        "double" => return Some((Number { float: true, size: 8 }, None)),
        "char" => (1, None),
        "signed char" => (1, Some(true)),
        "unsigned char" | "bool" => (1, Some(false)),
        "short" => (2, Some(true)),
        "unsigned short" => (2, Some(false)),
        "int" => (4, Some(true)),
        "unsigned int" => (4, Some(false)),
        "long" | "long long" => (8, Some(true)),
        "unsigned long" | "unsigned long long" => (8, Some(false)),
        _ => return None,
    };
    Some((Number { float: false, size }, signed))
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    /// The parameters of `symbol`, in a code object that gives only these sizes.
    fn typed(symbol: &str, sizes: &[usize]) -> String {
        let mut parameters =
            sizes.iter().map(|size| Parameter::new(0, *size, Class::Unknown)).collect();
        add_types(symbol, &mut parameters);
        let describe = |parameter: &Parameter| {
            let constness = if parameter.read_only { "const " } else { "" };
            let sign = parameter.signed.map_or("", |signed| if signed { " ±" } else { " +" });
            format!("{constness}{parameter}{sign}")
        };
        parameters.iter().map(describe).join(", ")
    }

    #[test]
    fn a_templates_numbers_are_spelled_as_in_the_source() {
        // template <unsigned, long> void k()
        assert_eq!(name("_Z1kILj256ELln3EEvv"), "k<256, -3>");
    }

    #[test]
    fn types_come_from_the_name() {
        // k(const float*, unsigned*, long)
        assert_eq!(
            typed("_Z1kPKfPjl", &[8, 8, 8]),
            "const pointer to 32-bit float, pointer to 32-bit integer +, 64-bit integer ±"
        );
        // k<double>(const T*, T)
        assert_eq!(
            typed("_Z1kIdEvPKT_S0_", &[8, 8]),
            "const pointer to 64-bit float, 64-bit float"
        );
        // k(Pair<int, float>, const int**, const Pair<int, float>*)
        assert_eq!(
            typed("_Z1k4PairIifEPPKiPKS0_", &[8, 8, 8]),
            "8-byte value, pointer, const pointer"
        );
    }

    #[test]
    fn a_name_that_disagrees_with_the_code_object_adds_nothing() {
        assert_eq!(typed("_Z1kPKfl", &[8, 4]), "8-byte value, 4-byte value");
        assert_eq!(typed("_Z1kPKfl", &[8]), "8-byte value");
        assert_eq!(typed("f", &[4]), "4-byte value");
    }
}
