//! What a merge would bring, as a unified diff. Only the object store is written to.

use std::{
    ffi::OsString,
    io::{self, BufRead, BufReader, Read},
};

use super::{
    files::Context,
    git::{Git, Paths, names},
    inspect::Trial,
    merge::skipped,
    site::Site,
    work::Work,
};
use crate::domain::{Diff, Result, cut_mark};

/// The most bytes of one file's diff, and of the whole.
const FILE_BYTES: usize = 1 << 20;
const DIFF_BYTES: usize = 8 << 20;
/// How each file's diff begins. No line of a file can, since it follows a `+`, a `-` or a space.
const HEADER: &[u8] = b"diff --git ";

pub(crate) fn diff(site: &Site) -> Result<Diff> {
    let Some(work) = Work::read(site)? else { return Ok(Diff::default()) };
    // If the lead's directory is gone, none of the work is there.
    let trial = if site.lead().is_ok() { Some(Trial::run(site, &work)?) } else { None };
    let (from, to) = match &trial {
        Some(trial) if trial.conflicts.is_empty() => (&trial.local, &trial.result),
        Some(_) | None => (&work.base, &work.tree),
    };
    let git = site.repository();
    let (text, cut) = patch(&git, from, to)?;
    let files = names(&git.changes(from, to)?);
    let conflicts = names(&trial.map_or_else(Paths::new, |trial| trial.conflicts));
    Ok(Diff { text, cut, files, conflicts, skipped: skipped(&work) })
}

/// The diff between two trees, and how many of its bytes were cut.
fn patch(git: &Git, from: &str, to: &str) -> Result<(String, usize)> {
    // Through a file, because git's output has no bound.
    let file = tempfile::NamedTempFile::new().doing("make a file in", &std::env::temp_dir())?;
    let mut output = OsString::from("--output=");
    output.push(file.path());
    let flags = ["-r", "-p", "-M", "--no-ext-diff", "--no-textconv", "--no-color"];
    let args = ["diff-tree", "--ignore-submodules=none"].into_iter().chain(flags);
    let args = args.map(OsString::from).chain([output, from.into(), to.into()]);
    let settings = ["core.quotePath=false", "diff.suppressBlankEmpty=false"];
    git.clone().with_config(&settings).with_env("GIT_DIFF_OPTS", "").run(args)?;
    within_bounds(BufReader::new(file.as_file())).doing("read", file.path())
}

/// Keeps whole lines. Each file that is too long has a mark, and so has the end if files are missing.
fn within_bounds(mut patch: impl BufRead) -> io::Result<(String, usize)> {
    let mut text = String::new();
    // `missing` is what has been cut since the last line that was kept.
    let (mut in_file, mut missing, mut cut) = (0, 0, 0);
    let mut line = Vec::new();
    loop {
        line.clear();
        let mut length = patch.by_ref().take(FILE_BYTES as u64).read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            length += patch.skip_until(b'\n')?;
        }
        in_file = if line.starts_with(HEADER) { length } else { in_file + length };
        if length > 0 && (in_file > FILE_BYTES || text.len() >= DIFF_BYTES) {
            missing += length;
            continue;
        }
        if missing > 0 {
            text.push_str(&format!("{}\n", cut_mark(missing)));
            cut += std::mem::take(&mut missing);
        }
        if length == 0 {
            return Ok((text, cut));
        }
        text.push_str(&String::from_utf8_lossy(&line));
    }
}
