//! Holds the source to the layers of `docs/architecture.md`, and the docs to the tests.

#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use proc_macro2::{TokenStream, TokenTree};

/// Each layer's directory, and the other layers that it may name.
const LAYERS: [(&str, &[&str]); 16] = [
    ("src/domain", &[]),
    ("src/machine", &["domain"]),
    ("src/simulation", &["domain", "machine", "store", "provider", "runtime", "server", "worker"]),
    ("src/store", &["domain", "machine", "support"]),
    ("src/provider", &["domain", "support"]),
    ("src/workspace", &["domain"]),
    ("src/support", &["domain"]),
    ("src/protocol", &["domain", "machine", "provider", "workspace"]),
    // Not the store, which a worker does not have.
    ("src/executor", &["domain", "machine", "provider", "workspace", "support", "protocol"]),
    ("src/worker", &["domain", "provider", "support", "protocol", "executor"]),
    ("actors", &["domain", "machine", "store", "provider", "support", "executor"]),
    ("src/runtime", &["domain", "machine", "store", "provider", "protocol", "executor", "actors"]),
    ("src/testing", &["domain", "store", "provider"]),
    // These two may also use what the crate's root exports.
    ("src/api", &[]),
    ("src/server", &["provider", "worker", "api"]),
    // A crate of its own, so the compiler confines it to the public API.
    ("src/cli", &[]),
];

/// Words that only some layers may use.
const CONFINED: [(&str, &[&str]); 2] = [("ractor", &["actors"]), ("sled", &["src/store"])];

/// What would give the pure layers a clock, a thread or I/O.
const IMPURE: [&str; 9] =
    ["tokio", "futures", "async", "Instant", "fs", "io", "net", "process", "tracing"];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn sources(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

#[derive(Default)]
struct Names {
    /// Every identifier, comments and strings aside.
    words: BTreeSet<String>,
    /// The first segment of every path that starts at the crate's root.
    modules: BTreeSet<String>,
}

impl Names {
    /// `depth` is how many `super`s reach the crate's root.
    fn collect(&mut self, stream: TokenStream, depth: usize) {
        let tokens: Vec<_> = stream.into_iter().collect();
        let mut supers = 0;
        for (at, token) in tokens.iter().enumerate() {
            match token {
                TokenTree::Group(group) => self.collect(group.stream(), depth),
                TokenTree::Ident(word) => {
                    supers = if word == "super" { supers + 1 } else { 0 };
                    if word == "crate" || supers == depth.max(2) {
                        self.modules.extend(tokens.get(at + 3).map(heads).unwrap_or_default());
                    }
                    self.words.insert(word.to_string());
                }
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
        }
    }
}

/// The `a` of `a`, and the `a` and `c` of `{a::b, c}`.
fn heads(token: &TokenTree) -> Vec<String> {
    let TokenTree::Group(list) = token else { return vec![token.to_string()] };
    let tokens: Vec<_> = list.stream().into_iter().map(|token| token.to_string()).collect();
    tokens.split(|token| token == ",").filter_map(|path| path.first().cloned()).collect()
}

#[test]
fn each_layer_uses_only_what_it_may() {
    let mut breaches = Vec::new();
    for (layer, allowed) in LAYERS {
        let own = layer.rsplit('/').next().unwrap();
        for path in sources(&root().join(layer)) {
            let inside = path.strip_prefix(root().join(layer)).unwrap();
            let depth = 1 + inside.components().count() - usize::from(inside.ends_with("mod.rs"));
            let mut names = Names::default();
            names.collect(fs::read_to_string(&path).unwrap().parse().unwrap(), depth);

            let foreign = names
                .modules
                .iter()
                .filter(|module| *module != own && !allowed.contains(&module.as_str()))
                .filter(|module| {
                    !matches!(own, "server" | "api")
                        || LAYERS.iter().any(|(layer, _)| layer.ends_with(module.as_str()))
                });
            let confined = CONFINED
                .iter()
                .filter(|(_, layers)| !layers.contains(&layer))
                .map(|(word, _)| word);
            let impure = IMPURE.iter().filter(|_| matches!(own, "domain" | "machine"));
            let words = confined
                .chain(impure)
                .filter(|word| names.words.contains(**word))
                .map(|word| word.to_string());
            let names = foreign.filter(|_| own != "cli").cloned().chain(words);
            breaches.extend(names.map(|name| format!("{} uses `{name}`", path.display())));
        }
    }
    assert_eq!(breaches, [""; 0]);
}

#[test]
fn every_source_directory_is_a_layer() {
    for entry in fs::read_dir(root().join("src")).unwrap() {
        let name = format!("src/{}", entry.unwrap().file_name().display());
        assert!(
            name == "src/lib.rs" || LAYERS.iter().any(|(layer, _)| *layer == name),
            "{name} has no rules"
        );
    }
}

#[test]
fn every_test_that_the_guarantees_cite_exists() {
    let tests: String = sources(&root().join("tests"))
        .iter()
        .map(|path| fs::read_to_string(path).unwrap())
        .collect();
    let page = fs::read_to_string(root().join("docs/guarantees.md")).unwrap();
    let cited: Vec<_> =
        page.lines().filter_map(|line| line.strip_prefix("- `")?.strip_suffix('`')).collect();
    assert!(cited.len() >= 10);
    for name in cited {
        assert!(tests.contains(&format!("fn {name}(")), "there is no test {name}");
    }
}

/// The words of a source file, comments and strings aside.
fn words_in(file: &str) -> BTreeSet<String> {
    let mut names = Names::default();
    names.collect(fs::read_to_string(root().join(file)).unwrap().parse().unwrap(), usize::MAX);
    names.words
}

#[test]
fn machines_and_roles_meet_only_through_messages_and_rules() {
    let roles = [("root", "Root"), ("parent", "Parent"), ("lead", "Lead"), ("member", "Member")];
    for (file, own) in roles {
        let words = words_in(&format!("src/machine/roles/{file}.rs"));
        for (_, other) in roles.iter().filter(|(_, role)| *role != own) {
            assert!(!words.contains(*other), "the role {own} names the role {other}");
        }
    }
    for dir in ["thread", "roles", "message"] {
        for file in sources(&root().join("src/machine").join(dir)) {
            let source = fs::read_to_string(&file).unwrap().replace("to_team::", "");
            assert!(!source.contains("team::"), "{} uses the team's machine", file.display());
        }
    }
}

/// The map names code as `path` or as `path`: `function`.
#[test]
fn every_file_and_function_that_the_architecture_names_exists() {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let spans: Vec<_> = page.split('`').collect();
    let mut functions = 0;
    for (at, path) in spans.iter().enumerate() {
        if !(path.starts_with("src/") || path.starts_with("actors/")) {
            continue;
        }
        assert!(root().join(path).exists(), "there is no {path}");
        if spans[at + 1] == ": " {
            let source = fs::read_to_string(root().join(path)).unwrap();
            let function = spans[at + 2];
            assert!(source.contains(&format!("fn {function}(")), "{path} has no {function}");
            functions += 1;
        }
    }
    assert!(functions >= 10);
}
