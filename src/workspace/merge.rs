//! Bringing a member's work into the lead's directory.
//!
//! ```text
//! work.rs        the member's files, as a commit
//! unfinished.rs  refused if git is in the middle of something there
//! inspect.rs     merged with the lead's files, among trees; refused on a conflict
//! stage.rs       each file's old and new bytes, outside the lead's directory
//! unfinished.rs  refused if the new ones bring conflict markers
//! swap.rs        the new bytes put in place, or else the old ones put back
//! ```

use super::{
    git::{Git, Paths, names, to_fields},
    inspect::Trial,
    site::{Ref, Site},
    stage::Stage,
    swap, unfinished,
    work::Work,
};
use crate::domain::{Error, LeftOut, Result, Skipped, tools::Merged};

/// How many paths an error names, and how many a result lists as skipped.
const NAMED: usize = 30;

pub(crate) fn merge(site: &Site) -> Result<Merged> {
    let Some(work) = Work::read(site)? else {
        return Ok(Merged::nothing());
    };
    if let Some(checkout) = &work.checkout {
        unfinished::check_git(checkout)?;
    }
    if let Some((files, cause)) = site.remarks().and_then(|remarks| remarks.unfinished.clone()) {
        return Err(Error::MergeUnfinished { files, cause });
    }
    let trial = Trial::run(site, &work)?;
    if !trial.conflicts.is_empty() {
        site.set(Ref::Lead, &trial.local)?;
        return Err(Error::MergeConflict {
            files: named(&trial.conflicts),
            advice: how_to_resolve(site, &work),
        });
    }

    let stage = Stage::build(site, &work, &trial)?;
    unfinished::check_markers(&stage, &work, &trial)?;
    let files = names(&stage.paths);
    let hidden = stage.deleted_unseen.clone();
    swap::swap(stage, &site.lead_dir, || {
        show_as_deleted(&trial.lead, &hidden)?;
        record(site, &work)
    })?;
    Ok(Merged { files, skipped: skipped(&work) })
}

/// The first paths of a list, and how many more there are.
pub(super) fn named(paths: &Paths) -> Vec<String> {
    let mut named = names(paths.iter().take(NAMED));
    if paths.len() > NAMED {
        named.push(format!("and {} more", paths.len() - NAMED));
    }
    named
}

pub(super) fn skipped(work: &Work) -> Vec<Skipped> {
    let each = work.left_out.iter().take(NAMED).map(|(path, why)| Skipped {
        path: path.to_string_lossy().into(),
        reason: why.reason().into(),
    });
    let mut skipped: Vec<_> = each.collect();
    if let Some(last) = skipped.last_mut()
        && work.left_out.len() > NAMED
    {
        last.reason.push_str(&format!("; {} more are skipped too", work.left_out.len() - NAMED));
    }
    skipped
}

fn how_to_resolve(site: &Site, work: &Work) -> String {
    let steps = format!(
        "commit all work there, run `git merge {}`, which has the lead's files as they are now, \
         resolve the conflicts, and commit",
        site.ref_name(Ref::Lead)
    );
    let path = site.shown_path().display();
    if work.checkout.is_some() || site.has_checkout_elsewhere() {
        format!(
            "Do this in its worktree, {path}, or ask the member to (a lead does so with \
             team_message), and then merge again: {steps}"
        )
    } else {
        format!(
            "Its worktree is gone, so make one with `git worktree add \"{path}\" {}`; {steps}. Then \
             merge again",
            site.worktree.branch
        )
    }
}

/// A sparse checkout has no file to delete. Without its mark in the index, git shows it as deleted.
fn show_as_deleted(lead: &Git, paths: &Paths) -> Result<()> {
    if !paths.is_empty() {
        lead.feed(["update-index", "--no-skip-worktree", "-z", "--stdin"], &to_fields(paths))?;
    }
    Ok(())
}

/// Notes that the work needs no more merging.
fn record(site: &Site, work: &Work) -> Result<()> {
    let head = commit_on_branch(site, work).unwrap_or_else(|error| {
        tracing::warn!(%error, "a member's merged work could not be committed on its branch");
        work.head.clone()
    });
    let merged = site.repository().commit_tree(&work.tree, &[&head, &work.commit], "As merged")?;
    if work.checkout.is_some() {
        site.set(Ref::Saved, &merged)?;
    }
    // Last of all: after any failure the files are put back, and must then not count as merged.
    site.set(Ref::Merged, &merged)
}

/// Commits what the member had not, and returns its HEAD. Otherwise a member that tidies up with
/// `git checkout .` or `git stash` would undo its work, and the next merge would pass that on.
fn commit_on_branch(site: &Site, work: &Work) -> Result<String> {
    let repository = site.repository();
    // An undone file differs from the work. Once that was committed, it would count as an edit.
    let has_undone = work.left_out.values().any(|why| *why == LeftOut::Undone);
    if has_undone || repository.tree_of(&work.head)? == work.tree {
        return Ok(work.head.clone());
    }
    let commit =
        repository.commit_tree(&work.tree, &[&work.head], "Work that the lead has merged")?;
    match &work.checkout {
        Some(checkout) => checkout.run(["reset", "--quiet", &commit]).map(drop)?,
        None => site.set(Ref::Branch, &commit)?,
    }
    Ok(commit)
}
