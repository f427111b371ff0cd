//! The `git` program. Paths go in and out as bytes that end in NUL, so any name is safe.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    process::{Output, Stdio},
};

use bstr::ByteSlice;

use super::command;
use crate::domain::{Error, Result};

/// Paths from the top of a checkout.
pub(super) type Paths = BTreeSet<PathBuf>;
/// The files of a tree or an index.
pub(super) type Entries = BTreeMap<PathBuf, Entry>;

/// One version of a file, as git stores it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Entry {
    pub mode: String,
    pub id: String,
}

impl Entry {
    pub fn is_link(&self) -> bool {
        self.mode == "120000"
    }

    /// Whether it stands for a nested repository, such as a submodule.
    pub fn is_repository(&self) -> bool {
        self.mode == "160000"
    }
}

/// A path that differs between two trees. It is none on the side where it does not exist.
#[derive(Debug)]
pub(super) struct Difference {
    pub path: PathBuf,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

/// What a checkout has that git neither tracks nor ignores.
#[derive(Debug, Default)]
pub(super) struct Untracked {
    pub files: Paths,
    pub repositories: Paths,
}

#[derive(Debug, Clone)]
pub(super) struct Git {
    dir: PathBuf,
    env: Vec<(&'static str, OsString)>,
    config: Vec<&'static str>,
}

impl Git {
    pub fn at(dir: &Path) -> Self {
        Self { dir: dir.into(), env: Vec::new(), config: Vec::new() }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn with_env(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.env.push((name, value.into()));
        self
    }

    pub fn with_config(mut self, settings: &[&'static str]) -> Self {
        self.config.extend(settings);
        self
    }

    /// The same repository, with its files in another directory.
    pub fn with_work_tree(&self, dir: &Path) -> Result<Self> {
        let git_dir = self.path("--git-dir")?;
        let moved = Self { dir: dir.into(), ..self.clone() };
        Ok(moved.with_env("GIT_DIR", git_dir).with_env("GIT_WORK_TREE", dir))
    }

    /// Runs git to its end, whatever its exit code.
    pub fn output(
        &self,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: &[u8],
    ) -> Result<Output> {
        let mut git = command::command("git");
        git.arg("-C").arg(&self.dir).envs(self.env.clone());
        for setting in &self.config {
            git.args(["-c", setting]);
        }
        git.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command::run(git, input, &|| true)
            .map_err(|error| Error::Git(format!("cannot run git: {error}")))
    }

    pub fn feed(
        &self,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: &[u8],
    ) -> Result<Vec<u8>> {
        succeeded(self.output(args, input)?)
    }

    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<u8>> {
        self.feed(args, &[])
    }

    pub fn line(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        let line = String::from_utf8(self.run(args)?)
            .map_err(|_| Error::Git("a path is not valid UTF-8".into()))?;
        Ok(line.strip_suffix('\n').unwrap_or(&line).to_owned())
    }

    /// The path that `git rev-parse` gives for this flag.
    pub fn path(&self, flag: &str) -> Result<PathBuf> {
        self.line(["rev-parse", "--path-format=absolute", flag]).map(PathBuf::from)
    }

    /// Runs a command that says "no" with exit code 1. Returns its answer and its output.
    pub fn test(
        &self,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<(bool, Vec<u8>)> {
        let output = self.output(args, &[])?;
        if output.status.code() == Some(1) {
            return Ok((false, output.stdout));
        }
        Ok((true, succeeded(output)?))
    }

    /// The commit that a name stands for, if it exists.
    pub fn commit(&self, name: &str) -> Result<Option<String>> {
        let (exists, id) =
            self.test(["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")])?;
        Ok(exists.then(|| String::from_utf8_lossy(&id).trim().to_owned()))
    }

    pub fn head(&self) -> Result<String> {
        self.commit("HEAD")?
            .ok_or_else(|| Error::Git(format!("{} has no commit", self.dir.display())))
    }

    pub fn tree_of(&self, commit: &str) -> Result<String> {
        self.line(["rev-parse", &format!("{commit}^{{tree}}")])
    }

    pub fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        let (is_ancestor, _) = self.test(["merge-base", "--is-ancestor", older, newer])?;
        Ok(is_ancestor)
    }

    pub fn set_ref(&self, name: &str, commit: &str) -> Result<()> {
        self.run(["update-ref", name, commit]).map(drop)
    }

    pub fn delete_ref(&self, name: &str) -> Result<()> {
        self.run(["update-ref", "-d", name]).map(drop)
    }

    /// A commit that no branch points to. git ignores a parent that is repeated.
    pub fn commit_tree(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let mut args = vec!["commit-tree", "--no-gpg-sign", "-m", message, tree];
        for parent in parents {
            args.extend(["-p", parent]);
        }
        // Not as settings, which these variables would override if the host had them.
        let own = self
            .clone()
            .with_env("GIT_AUTHOR_NAME", "teamwake")
            .with_env("GIT_AUTHOR_EMAIL", "teamwake@localhost")
            .with_env("GIT_COMMITTER_NAME", "teamwake")
            .with_env("GIT_COMMITTER_EMAIL", "teamwake@localhost");
        own.line(args)
    }

    /// The first line of a commit's message.
    pub fn subject(&self, commit: &str) -> Result<String> {
        let subject = self.run(["rev-list", "--no-commit-header", "-1", "--format=%s", commit])?;
        Ok(subject.trim_ascii_end().to_str_lossy().into())
    }

    pub fn entries(&self, tree: &str) -> Result<Entries> {
        // Each is "MODE TYPE ID", a tab, and the path.
        let listing = self.run(["ls-tree", "-r", "-z", "--full-tree", tree])?;
        let entries = rows(&listing).filter_map(|(words, path)| match words[..] {
            [mode, _, id] => Some((path, Entry { mode: mode.into(), id: id.into() })),
            _ => None,
        });
        Ok(entries.collect())
    }

    pub fn differences(&self, from: &str, to: &str) -> Result<Vec<Difference>> {
        let flags = ["-r", "-z", "--no-renames", "--ignore-submodules=none"];
        let listing = self.run(["diff-tree"].iter().chain(&flags).chain(&[from, to]))?;
        let entry = |mode: &str, id: &str| {
            (mode != "000000").then(|| Entry { mode: mode.into(), id: id.into() })
        };
        let mut differences = Vec::new();
        // Each is two fields: ":OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS", and the path.
        for [words, path] in Vec::from_iter(fields(&listing)).as_chunks().0 {
            let words = words.to_str_lossy();
            let words: Vec<_> = words.trim_start_matches(':').split(' ').collect();
            if let [old_mode, new_mode, old_id, new_id, _] = words[..] {
                let (old, new) = (entry(old_mode, old_id), entry(new_mode, new_id));
                differences.push(Difference { path: to_path(path), old, new });
            }
        }
        Ok(differences)
    }

    /// The paths that differ between two trees.
    pub fn changes(&self, from: &str, to: &str) -> Result<Paths> {
        Ok(self.differences(from, to)?.into_iter().map(|difference| difference.path).collect())
    }

    /// Merges two commits in the object store. Returns the tree, and the paths that conflict.
    pub fn merge_commits(&self, ours: &str, theirs: &str) -> Result<(String, Paths)> {
        let flags = ["--write-tree", "-z", "--name-only", "--no-messages"];
        let (is_clean, output) =
            self.test(["merge-tree"].iter().chain(&flags).chain(&[ours, theirs]))?;
        let mut fields = fields(&output);
        let tree = fields.next().ok_or_else(|| {
            Error::Git("`git merge-tree` gave no result; merging needs git 2.38 or newer".into())
        })?;
        let mut conflicts: Paths = fields.map(to_path).collect();
        if !is_clean && conflicts.is_empty() {
            // git names no file for some conflicts between renamed directories.
            conflicts.insert(".".into());
        }
        Ok((tree.to_str_lossy().into(), conflicts))
    }

    pub fn untracked(&self) -> Result<Untracked> {
        self.list_untracked(["--exclude-standard"])
    }

    /// What `git ls-files --others` lists with these further arguments.
    pub fn list_untracked(
        &self,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Result<Untracked> {
        let command = ["ls-files", "--others", "-z"].map(OsString::from).into_iter();
        let mut untracked = Untracked::default();
        for name in fields(&self.run(command.chain(args.into_iter().map(Into::into)))?) {
            match name.strip_suffix(b"/") {
                Some(repository) => untracked.repositories.insert(to_path(repository)),
                None => untracked.files.insert(to_path(name)),
            };
        }
        Ok(untracked)
    }

    /// What git ignores in a checkout. An ignored directory stands for all that it holds.
    pub fn ignored(&self) -> Result<Paths> {
        let flags = ["-z", "--no-renames", "--ignored=matching", "--untracked-files=all"];
        let status = ["--no-optional-locks", "status", "--porcelain"].iter().chain(&flags);
        let status = self.run(status)?;
        Ok(fields(&status).filter_map(|row| row.strip_prefix(b"!! ")).map(to_path).collect())
    }
}

fn succeeded(output: Output) -> Result<Vec<u8>> {
    if output.status.success() { Ok(output.stdout) } else { Err(failure(&output)) }
}

pub(super) fn failure(output: &Output) -> Error {
    let said: String = String::from_utf8_lossy(&output.stderr).trim().chars().take(1000).collect();
    Error::Git(if said.is_empty() { output.status.to_string() } else { said })
}

/// The fields of output that was asked for with `-z`.
pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

/// The same, where each field is some words, a tab and a path.
pub(super) fn rows(output: &[u8]) -> impl Iterator<Item = (Vec<&str>, PathBuf)> {
    fields(output).filter_map(|field| {
        let (words, path) = field.split_once_str("\t")?;
        Some((words.to_str().ok()?.split(' ').collect(), to_path(path)))
    })
}

pub(super) fn to_path(name: &[u8]) -> PathBuf {
    name.to_path_lossy().into_owned()
}

/// Paths as the input of a command that is given `-z`.
pub(super) fn to_fields<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    let mut input = Vec::new();
    for path in paths {
        input.extend(path.as_os_str().as_encoded_bytes());
        input.push(0);
    }
    input
}

/// Paths as text, for a result or an error.
pub(super) fn names<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<String> {
    paths.into_iter().map(|path| path.to_string_lossy().into()).collect()
}
