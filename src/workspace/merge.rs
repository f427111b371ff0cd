//! Bringing a member's work into the lead's directory.
//!
//! The merge is worked out among trees in the object store. Only a clean result touches a file, as
//! one patch that git applies wholly or not at all.

use std::path::Path;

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
    let lead = Git::at(Path::new(&Git::at(into).line(["rev-parse", "--show-toplevel"])?));
    let work = if worktree.path.exists() {
        Some(enter(worktree)?.snapshot()?)
    } else {
        lead.commit(&branch_ref(worktree))?
    };
    // It never ran, or cleanup found nothing to keep.
    let Some(work) = work else { return Ok(Vec::new()) };
    let (head, local) = (lead.head()?, lead.snapshot()?);

    let merged = merge_trees(&lead, &head, &work)?;
    let (theirs, ours) = (lead.changes(&head, &merged)?, lead.changes(&head, &local)?);
    // A file that already is what the merge would make it is no overlap, so a merge can be repeated.
    let differing = lead.changes(&local, &merged)?;
    let overlap = theirs.intersection(&ours).filter(|path| differing.contains(*path));
    let files: Vec<_> = overlap.take(NAMED).cloned().collect();
    if !files.is_empty() {
        return Err(Error::MergeOverlap { files });
    }

    let result = merge_trees(&lead, &local, &work)?;
    let entries = lead.run(["diff-tree", "-r", "-z", "--no-renames", &local, &result])?;
    if fields(&entries)
        .step_by(2)
        .any(|modes| modes.trim_start_matches(':').split(' ').take(2).any(|mode| mode == "160000"))
    {
        return Err(Error::Git(format!(
            "{} changes a nested repository; merge it by hand",
            worktree.path.display()
        )));
    }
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
    if !patch.is_empty() {
        succeeded(lead.output(["apply", "--whitespace=nowarn"], &patch)?)?;
    }
    lead.run(["update-ref", &merged_ref(worktree), &work])?;
    Ok(lead.changes(&local, &result)?.into_iter().collect())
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
