//! Checks the source text against the layering in docs/architecture.md.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Each crate's source directory, and its modules in dependency order. A module may use only the modules that
/// precede it.
const MODULE_ORDERS: [(&str, &str); 5] = [
    (
        "crates/core/src",
        "limits error cancellation parallel coords seed span color simd scratch memory grid kernels formula topology \
         paths carve measure",
    ),
    ("crates/engine/src", "limits error contract planner cache executor test_steps"),
    ("crates/dungeon/src", "limits features passes level steps"),
    ("crates/geography/src", "ids raster curves sites stamp roads rivers flow erosion collector"),
    (
        "src",
        "limits kernels topology paths error text files theme features map assets steps recipe generator invariance \
         extend tiles geometry picture store codecs live batch loader formats cli main",
    ),
];

fn list_source_files(directory: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(list_source_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}

/// Returns the text of a file without its comments and its unit tests.
fn read_code(path: &Path) -> String {
    let text = std::fs::read_to_string(path).unwrap();
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

fn split_identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric() && character != '_')
        .filter(|word| !word.is_empty())
}

/// Maps each name that the crate root source `library` re-exports to the module that defines it.
fn map_reexports(library: &str) -> BTreeMap<&str, &str> {
    let mut modules = BTreeMap::new();
    for statement in library.split("pub use ").skip(1) {
        let mut names = split_identifiers(statement.split(';').next().unwrap());
        let module = names.next().unwrap();
        modules.extend(names.map(|name| (name, module)));
    }
    modules
}

/// Returns the first segment of each path in `code` that starts with `crate::`.
fn list_root_names(code: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for path in code.split("crate::").skip(1) {
        match path.strip_prefix('{') {
            Some(list) => names.extend(split_identifiers(list.split('}').next().unwrap())),
            None => names.extend(split_identifiers(path).next()),
        }
    }
    names
}

#[test]
fn each_module_uses_only_lower_modules() {
    let mut violations = Vec::new();
    let mut dependency_count = 0;
    for (directory, order) in MODULE_ORDERS {
        let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join(directory);
        let find_rank = |module: &str| order.split_whitespace().position(|name| name == module);
        let library = read_code(&directory.join("lib.rs"));
        let reexports = map_reexports(&library);
        for path in list_source_files(&directory) {
            if path.ends_with("lib.rs") || path.ends_with("tests.rs") {
                continue;
            }
            let first_component = path.strip_prefix(&directory).unwrap().iter().next().unwrap();
            let module = first_component.to_str().unwrap().trim_end_matches(".rs");
            let rank = find_rank(module).unwrap_or_else(|| panic!("`{module}` is not in MODULE_ORDERS"));
            for name in list_root_names(&read_code(&path)) {
                let used_module = reexports.get(name).copied().unwrap_or(name);
                let Some(used_rank) = find_rank(used_module) else { continue };
                dependency_count += 1;
                if used_rank > rank {
                    violations.push(format!("{} uses `{name}` of `{used_module}`", path.display()));
                }
            }
        }
    }
    assert!(dependency_count > 500, "`dependency_count` = {dependency_count}, expected more than 500");
    assert_eq!(violations, [""; 0]);
}

#[test]
fn engine_has_no_dungeon_theme_or_file_identifiers() {
    let forbidden_words =
        ["room", "rooms", "corridor", "door", "dungeon", "theme", "toml", "png", "dlv", "dls", "fs"];
    for path in list_source_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("crates/engine/src")) {
        let text = std::fs::read_to_string(&path).unwrap().to_lowercase();
        let word = text
            .split(|character: char| !character.is_alphabetic())
            .find(|word| forbidden_words.contains(word));
        assert_eq!(word, None, "{}", path.display());
    }
}
