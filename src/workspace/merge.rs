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
    git::{ABSENT, Git, NESTED_REPOSITORY, fields, succeeded},
    merged_ref,
};
use crate::domain::{Error, Result, Worktree};

/// How many paths an error names.
const NAMED: usize = 30;

/// Returns the paths that it changed.
pub(crate) fn merge(worktree: &Worktree, into: &Path) -> Result<Vec<String>> {
    let top = PathBuf::from(Git::at(into).line(["rev-parse", "--show-toplevel"])?);
    let lead = Git::at(&top);
    let Some(work) = members_work(worktree, &lead)? else { return Ok(Vec::new()) };
    let mut head = lead.head()?;
    // The lead's files as they are, with its uncommitted changes.
    let mut local = lead.snapshot()?;
    if !lead.is_ancestor(&worktree.base, &head)? {
        // The lead has moved to a history without the member's starting commit. Put the lead's files on
        // top of that commit, so that the merge brings in only what the member did since.
        head = lead.commit_tree(&format!("{head}^{{tree}}"), &worktree.base)?;
        local = lead.commit_tree(&format!("{local}^{{tree}}"), &head)?;
    }

    let merged = merge_trees(&lead, &head, &work)?;
    let changed_by_member = lead.changes(&head, &merged)?;
    let uncommitted = lead.changes(&head, &local)?;
    // A file that already is what the merge would make it is no overlap, so a merge can be repeated.
    let differing = lead.changes(&local, &merged)?;
    refuse_overlap(
        changed_by_member.intersection(&uncommitted).filter(|path| differing.contains(*path)),
    )?;

    let result = merge_trees(&lead, &local, &work)?;
    change_files(worktree, &top, &local, &result)?;
    lead.run(["update-ref", &merged_ref(worktree), &work])?;
    Ok(lead.changes(&local, &result)?.into_iter().collect())
}

/// A commit with all of the member's work. There is none if the member never ran, or if cleanup
/// found nothing to keep.
fn members_work(worktree: &Worktree, lead: &Git) -> Result<Option<String>> {
    if !worktree.path.exists() {
        return lead.commit(&branch_ref(worktree));
    }
    let git = enter(worktree)?;
    // A snapshot does not see inside a submodule. The third word of a status says `S` for one.
    let status =
        git.run(["status", "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=none"])?;
    if fields(&status).any(|entry| entry.starts_with("1 ") && entry.get(5..6) == Some("S")) {
        return Err(changes_nested_repository(worktree));
    }
    git.snapshot().map(Some)
}

fn changes_nested_repository(worktree: &Worktree) -> Error {
    Error::Git(format!("{} changes a nested repository; merge it by hand", worktree.path.display()))
}

/// Turns the files under `top`, which are as in `local`, into those of `result`. If that fails, they
/// are put back.
fn change_files(worktree: &Worktree, top: &Path, local: &str, result: &str) -> Result<()> {
    let lead = Git::at(top);
    let entries: Vec<_> =
        fields(&lead.run(["diff-tree", "-r", "-z", "--no-renames", local, result])?).collect();
    let mut added = Vec::new();
    let mut existing = BTreeSet::new();
    // Each change is two fields: ":OLD_MODE NEW_MODE ...", and the path.
    for [change, path] in entries.as_chunks().0 {
        let modes: Vec<_> = change.trim_start_matches(':').split(' ').take(2).collect();
        if modes.contains(&NESTED_REPOSITORY) {
            return Err(changes_nested_repository(worktree));
        }
        if modes.first() == Some(&ABSENT) {
            added.push(path);
        } else {
            existing.insert(path.as_str());
        }
    }
    refuse_overlap(
        added.iter().copied().filter(|path| is_obstructed(top, Path::new(path), &existing)),
    )?;

    let patch = lead.run([
        "diff-tree",
        "-p",
        "--binary",
        "--no-renames",
        "--no-ext-diff",
        "--no-textconv",
        local,
        result,
    ])?;
    if patch.is_empty() {
        return Ok(());
    }
    if let Err(error) = lead.output(["apply", "--whitespace=nowarn"], &patch).and_then(succeeded) {
        // git removes the old files before it writes the new ones, and may have failed in between.
        for path in added {
            let _ = fs::remove_file(top.join(path));
        }
        if !existing.is_empty() {
            let paths = Vec::from_iter(existing).join("\0");
            let restore = [
                "restore",
                "--worktree",
                "--source",
                local,
                "--pathspec-from-file=-",
                "--pathspec-file-nul",
            ];
            lead.output(restore, paths.as_bytes()).and_then(succeeded)?;
        }
        return Err(error);
    }
    Ok(())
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
