//! Carrying the user's trust of a project over to its worktrees.
//!
//! In a folder that it does not trust, Gemini starts no MCP server and says nothing. A worktree
//! lies outside the project, and so outside the user's rule for it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::environment::{Environment, parse_settings};

const TRUST: &str = "GEMINI_CLI_TRUST_WORKSPACE";

/// One entry of `trustedFolders.json`.
struct Rule {
    folder: PathBuf,
    trusts: bool,
    /// Of all the rules that cover a folder, Gemini follows the one with the longest key.
    key_length: usize,
}

pub(super) fn carry_trust(environment: &mut Environment, project: &Path, worktree: &Path) {
    if environment.get(TRUST).is_some() {
        return;
    }
    let rules = read_rules(environment).unwrap_or_default();
    let (project, worktree) = (real(project), real(worktree));
    let (for_project, others): (Vec<_>, Vec<_>) =
        rules.iter().partition(|rule| project.starts_with(&rule.folder));
    let deciding = for_project.iter().max_by_key(|rule| (rule.key_length, !rule.trusts));
    let is_refused = others.iter().any(|rule| !rule.trusts && worktree.starts_with(&rule.folder));
    if deciding.is_some_and(|rule| rule.trusts) && !is_refused {
        environment.set(TRUST, "true");
    }
}

fn read_rules(environment: &Environment) -> Option<Vec<Rule>> {
    let file =
        environment.filled("GEMINI_CLI_TRUSTED_FOLDERS_PATH").map(PathBuf::from).or_else(|| {
            let homes = ["GEMINI_CLI_HOME", "HOME", "USERPROFILE"];
            let home = homes.into_iter().find_map(|name| environment.filled(name))?;
            Some(Path::new(&home).join(".gemini/trustedFolders.json"))
        })?;
    let mut rules = Vec::new();
    for (key, level) in parse_settings(&fs::read_to_string(file).ok()?)? {
        let (folder, trusts) = match level.as_str()? {
            "TRUST_FOLDER" => (Path::new(&key), true),
            "TRUST_PARENT" => (Path::new(&key).parent().unwrap_or(Path::new(&key)), true),
            _ => (Path::new(&key), false),
        };
        // Any path starts with an empty one.
        if folder.is_absolute() {
            rules.push(Rule { folder: real(folder), trusts, key_length: key.len() });
        }
    }
    Some(rules)
}

fn real(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.into())
}
