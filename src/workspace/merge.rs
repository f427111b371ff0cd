//! Bringing a member's work into the lead's directory.
//!
//! The merge is worked out among trees in the object store. Only a clean result touches a file.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use super::{
    branch_ref, enter,
    git::{Git, fields, succeeded},
    merged_ref,
};
use crate::domain::{Error, Result, Worktree};

/// How many paths an error names.
const NAMED: usize = 30;

/// Returns the paths that it changed.
pub(crate) fn merge(worktree: &Worktree, into: &Path) -> Result<Vec<String>> {
    let top = PathBuf::from(Git::at(into).line(["rev-parse", "--show-toplevel"])?);
    let lead = Git::at(&top);
    let nested = || {
        Error::Git(format!(
            "{} changes a nested repository; merge it by hand",
            worktree.path.display()
        ))
    };
    let work = if worktree.path.exists() {
        let git = enter(worktree)?;
        // A snapshot does not see inside a submodule. The third word of a status says `S` for one.
        let status = git.run([
            "status",
            "--porcelain=v2",
            "-z",
            "--no-renames",
            "--ignore-submodules=none",
        ])?;
        if fields(&status).any(|entry| entry.starts_with("1 ") && entry.get(5..6) == Some("S")) {
            return Err(nested());
        }
        Some(git.snapshot()?)
    } else {
        lead.commit(&branch_ref(worktree))?
    };
    // It never ran, or cleanup found nothing to keep.
    let Some(work) = work else { return Ok(Vec::new()) };
    let (mut head, mut local) = (lead.head()?, lead.snapshot()?);
    if !lead.is_ancestor(&worktree.base, &head)? {
        // The lead has left the commit that the member started from, which is not the member's work.
        head = lead.commit_tree(&format!("{head}^{{tree}}"), &worktree.base)?;
        local = lead.commit_tree(&format!("{local}^{{tree}}"), &head)?;
    }

    let merged = merge_trees(&lead, &head, &work)?;
    let (theirs, ours) = (lead.changes(&head, &merged)?, lead.changes(&head, &local)?);
    // A file that already is what the merge would make it is no overlap, so a merge can be repeated.
    let differing = lead.changes(&local, &merged)?;
    refuse_overlap(theirs.intersection(&ours).filter(|path| differing.contains(*path)))?;

    let result = merge_trees(&lead, &local, &work)?;
    let entries: Vec<_> =
        fields(&lead.run(["diff-tree", "-r", "-z", "--no-renames", &local, &result])?).collect();
    let (mut added, mut existing) = (Vec::new(), BTreeSet::new());
    for [modes, path] in entries.as_chunks().0 {
        match modes.trim_start_matches(':').split(' ').take(2).collect::<Vec<_>>()[..] {
            ["160000", _] | [_, "160000"] => return Err(nested()),
            ["000000", _] => added.push(path),
            _ => _ = existing.insert(path.as_str()),
        }
    }
    refuse_overlap(
        added.iter().copied().filter(|path| is_obstructed(&top, Path::new(path), &existing)),
    )?;

    let patch = lead.run([
        "diff-tree",
        "-p",
        "--binary",
        "--no-renames",
        "--no-ext-diff",
        "--no-textconv",
        &local,
        &result,
    ])?;
    if !patch.is_empty()
        && let Err(error) =
            lead.output(["apply", "--whitespace=nowarn"], &patch).and_then(succeeded)
    {
        // git removes the old files before it writes the new ones, and may have failed in between.
        added.iter().for_each(|path| _ = fs::remove_file(top.join(path)));
        if !existing.is_empty() {
            let paths = Vec::from_iter(existing).join("\0");
            let restore = [
                "restore",
                "--worktree",
                "--source",
                &local,
                "--pathspec-from-file=-",
                "--pathspec-file-nul",
            ];
            lead.output(restore, paths.as_bytes()).and_then(succeeded)?;
        }
        return Err(error);
    }
    lead.run(["update-ref", &merged_ref(worktree), &work])?;
    Ok(lead.changes(&local, &result)?.into_iter().collect())
}

fn refuse_overlap<'a>(paths: impl Iterator<Item = &'a String>) -> Result<()> {
    let files: Vec<_> = paths.take(NAMED).cloned().collect();
    if files.is_empty() { Ok(()) } else { Err(Error::MergeOverlap { files }) }
}

/// Whether something that the merge does not remove, such as an ignored file, is where a new file
/// or one of its directories must go.
fn is_obstructed(top: &Path, path: &Path, removed: &BTreeSet<&str>) -> bool {
    let is_file =
        |path: &Path| top.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir());
    let stays =
        |path: &Path| is_file(path) && !path.to_str().is_some_and(|path| removed.contains(path));
    let mut inside = fs::read_dir(top.join(path)).into_iter().flatten().flatten();
    path.ancestors().any(stays)
        || inside.any(|entry| is_obstructed(top, &path.join(entry.file_name()), removed))
}

fn merge_trees(git: &Git, ours: &str, theirs: &str) -> Result<String> {
    let (clean, output) = git.test([
        "merge-tree",
        "--write-tree",
        "-z",
        "--name-only",
        "--no-messages",
        ours,
        theirs,
    ])?;
    let mut fields = fields(&output);
    match fields.next() {
        Some(tree) if clean => Ok(tree),
        Some(_) => Err(Error::MergeConflict { files: fields.take(NAMED).collect() }),
        None => Err(Error::Git(
            "`git merge-tree` gave no result; merging needs git 2.38 or newer".into(),
        )),
    }
}
