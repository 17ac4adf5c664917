//! The parts of a kernel's name, as in `image::blur<3>(float*, int)`.
//!
//! The parameters are given only to choose among overloads.

/// The name without its template arguments and parameters.
pub fn plain(name: &str) -> &str {
    name.split(['<', '(']).next().unwrap_or_default().trim()
}

/// What comes before the parameters, and those with their brackets. They are empty if there are none.
pub fn split_parameters(name: &str) -> (&str, &str) {
    let mut depth = 0;
    let is_start = |&(_, letter): &(usize, char)| {
        depth += i32::from(letter == ')') - i32::from(letter == '(');
        depth == 0
    };
    let start = name.char_indices().rev().find(is_start).filter(|(_, letter)| *letter == '(');
    name.split_at(start.map_or(name.len(), |(start, _)| start))
}

/// The C++ for the kernel's address, if it takes a cast to choose an overload.
pub fn overload_address(name: &str) -> Option<String> {
    let (function, parameters) = split_parameters(name);
    (!parameters.is_empty()).then(|| format!("static_cast<void (*){parameters}>(&{function})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_brackets_at_the_end_hold_parameters() {
        assert_eq!(split_parameters("k<(1 + 2)>"), ("k<(1 + 2)>", ""));
        assert_eq!(split_parameters("k<(3)>(int (*)(int))"), ("k<(3)>", "(int (*)(int))"));
        assert_eq!(plain("a::k (Pair<int>)"), "a::k");
    }
}
