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

/// By each module's path, the names that it imports, with the path that each comes from.
type Imports = BTreeMap<String, Vec<(String, String)>>;

fn imports() -> Imports {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/src/");
    let files = glob::glob(&format!("{}**/*.rs", glob::Pattern::escape(source))).unwrap();
    let statement = Regex::new(r"(?m)^(?:pub\S* )?use ([\w:]+::)\{?([^;}]*)").unwrap();
    let mut imports = Imports::new();
    for file in files.flatten() {
        let path = file.to_str().unwrap()[source.len()..].trim_end_matches(".rs");
        if path.contains("/tests") {
            continue;
        }
        let module = format!("crate::{}", path.trim_end_matches("/mod").replace('/', "::"));
        let mut names = Vec::new();
        for found in statement.captures_iter(&std::fs::read_to_string(&file).unwrap()) {
            for item in found[2].split(',').map(str::trim).filter(|item| !item.is_empty()) {
                let (name, alias) = item.split_once(" as ").unwrap_or((item, item));
                names.push((alias.to_owned(), absolute(&module, &format!("{}{name}", &found[1]))));
            }
        }
        imports.insert(module, names);
    }
    imports
}

/// The module that defines what `path` names, whichever others re-export it on the way.
fn definer<'a>(path: &str, imports: &'a Imports) -> Option<&'a String> {
    // Of the modules that the path leads through, the last in order is the innermost.
    let (module, names) = imports.iter().rfind(|(it, _)| path.starts_with(&format!("{it}::")))?;
    match names.iter().find(|(name, _)| path == format!("{module}::{name}::")) {
        Some((_, origin)) if origin != path => definer(origin, imports),
        _ => Some(module),
    }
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

/// For each file or folder that is directly in `folder`, the others there that it imports from.
/// The folder's own `mod.rs` is left out, since a type's methods may be spread over its files.
fn imports_among(folder: &str, imports: &Imports) -> BTreeMap<String, BTreeSet<String>> {
    let entry = |module: &str| {
        Some(module.strip_prefix(folder)?.strip_prefix("::")?.split("::").next()?.to_owned())
    };
    let mut graph = BTreeMap::<_, BTreeSet<_>>::new();
    for (module, names) in imports {
        let Some(own) = entry(module) else { continue };
        let used = names.iter().filter_map(|(_, path)| entry(definer(path, imports)?));
        graph.entry(own.clone()).or_default().extend(used.filter(|used| *used != own));
    }
    graph
}

#[test]
fn the_parts_of_a_folder_do_not_import_each_other_in_a_circle() {
    let imports = imports();
    let mut edges = 0;
    for folder in imports.keys() {
        let mut graph = imports_among(folder, &imports);
        edges += graph.values().flatten().count();
        // A part that imports none of the rest, or that none of them imports, is in no circle.
        while let Some(free) = graph.keys().find(|part| {
            !graph[*part].iter().any(|used| graph.contains_key(used))
                || !graph.values().any(|used| used.contains(*part))
        }) {
            graph.remove(&free.clone());
        }
        assert!(graph.is_empty(), "in {folder} there is a circle among {graph:?}");
    }
    assert!(edges > 500, "only {edges} imports were found");
}
