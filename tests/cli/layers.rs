//! The layout of the code.

use std::collections::{BTreeMap, BTreeSet};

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

/// For each file under `folder`, by its module's path, the modules there that it imports from.
/// A name that a `mod.rs` defines or passes on counts as an import from that file.
fn imports_within(folder: &str) -> BTreeMap<String, BTreeSet<String>> {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/src/");
    let files = glob::glob(&format!("{}{folder}/**/*.rs", glob::Pattern::escape(source))).unwrap();
    let mut texts = BTreeMap::new();
    for file in files.flatten() {
        let path = file.to_str().unwrap()[source.len()..].trim_end_matches(".rs");
        if !path.contains("/tests") {
            let module = format!("crate::{}", path.trim_end_matches("/mod").replace('/', "::"));
            texts.insert(module, std::fs::read_to_string(&file).unwrap());
        }
    }
    let statement = Regex::new(r"(?m)^(?:pub\S* )?use ([\w:]+)(?:\{([^;]*)\})?").unwrap();
    let imports_of = |module: &str, text: &str| {
        let mut imports = BTreeSet::new();
        for found in statement.captures_iter(text) {
            let list = found.get(2).map_or("", |list| list.as_str().trim_end_matches([',', '\n']));
            for name in list.split(',').map(str::trim) {
                let path = absolute(module, &format!("{}{name}", &found[1]));
                // Of the modules that the path leads through, the last in order is the innermost.
                let owner = texts.keys().rfind(|known| path.starts_with(&format!("{known}::")));
                imports.extend(owner.filter(|owner| *owner != module).cloned());
            }
        }
        imports
    };
    texts.iter().map(|(module, text)| (module.clone(), imports_of(module, text))).collect()
}

/// A path that is written in `module`, from the crate's root and with `::` at its end.
fn absolute(module: &str, path: &str) -> String {
    let mut parts: Vec<_> = module.split("::").collect();
    for part in path.split("::") {
        match part {
            "crate" => parts.truncate(1),
            "super" => parts.truncate(parts.len() - 1),
            "self" => {}
            name => parts.push(name),
        }
    }
    parts.join("::") + "::"
}

#[test]
fn files_do_not_import_each_other_in_a_circle() {
    for folder in ["cli", "engine", "reproducer", "scenario/expr"] {
        let mut imports = imports_within(folder);
        assert!(imports.values().flatten().count() > 10, "too few imports were found in {folder}");
        // A file that imports none of the rest, or that none of them imports, is in no circle.
        while let Some(free) = imports.keys().find(|file| {
            !imports[*file].iter().any(|used| imports.contains_key(used))
                || !imports.values().any(|used| used.contains(*file))
        }) {
            imports.remove(&free.clone());
        }
        assert!(imports.is_empty(), "there is a circle among these: {imports:#?}");
    }
}
