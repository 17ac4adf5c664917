//! The layout of the code.

use regex::Regex;

/// The modules in the order of the manual's table.
fn layers() -> Vec<&'static str> {
    let manual = include_str!("../../docs/architecture.md");
    let table = manual.split("\n\n").find(|part| part.starts_with("| In `src/`")).unwrap();
    let modules = |row: &'static str| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2);
    table.lines().skip(2).flat_map(modules).collect()
}

#[test]
fn each_module_uses_only_those_that_the_manual_lists_after_it() {
    let (layers, source) = (layers(), concat!(env!("CARGO_MANIFEST_DIR"), "/src/"));
    let place = |module: &str| {
        let found = layers.iter().position(|name| module.eq_ignore_ascii_case(name));
        found.unwrap_or_else(|| panic!("the manual does not list `{module}`"))
    };
    let (path, head) =
        (Regex::new(r"crate::(\w+|\{[^;]*)").unwrap(), Regex::new(r"(?:^|[{,])\s*(\w+)").unwrap());
    let mut uses = 0;
    for file in glob::glob(&format!("{}**/*.rs", glob::Pattern::escape(source))).unwrap().flatten()
    {
        let module = file.to_str().unwrap()[source.len()..].split(['/', '.']).next().unwrap();
        let text = std::fs::read_to_string(&file).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for found in path.captures_iter(code) {
            for used in head.captures_iter(&found[1]) {
                assert!(place(&used[1]) >= place(module), "{} uses {}", file.display(), &used[1]);
                uses += 1;
            }
        }
    }
    assert!(uses > 100, "only {uses} uses were found");
}
