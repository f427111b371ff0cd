//! The member's side: a repository for one checkout, from when it comes until it is given up.

use std::{fs, path::Path};

use serde::{Deserialize, Serialize};

use super::{archive, check_commit_id, history};
use crate::{
    domain::{Changes, Error, Remarks, Result, ThreadId},
    workspace::{
        files::{self, Context},
        git::names,
        given::Given,
        inspect,
        site::{NOTES, Note, Ref, Site},
        sweep, unfinished,
        work::Work,
    },
};

/// Whose worktree a machine has, and from which of that member's times on it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Stay {
    pub member: ThreadId,
    pub number: u64,
    pub site: Site,
}

fn read_stay(notes: &Path) -> Option<Stay> {
    serde_json::from_slice(&fs::read(notes.join(Note::Stay.name())).ok()?).ok()
}

/// Every worktree that has come to this directory.
pub(crate) fn stays(worktrees: &Path) -> Vec<Stay> {
    let entries = fs::read_dir(worktrees.join(NOTES)).into_iter().flatten().flatten();
    entries.filter_map(|notes| read_stay(&notes.path())).collect()
}

pub(crate) fn is_here(stay: &Stay) -> bool {
    read_stay(&stay.site.notes_dir()).is_some_and(|own| own.number == stay.number)
}

/// Makes the repository, in the place of one from an earlier stay.
pub(crate) fn arrive(stay: &Stay, cache: &Path) -> Result<()> {
    let site = &stay.site;
    if !is_here(stay) {
        give_up(site)?;
    }
    history::init(&site.worktree.git_dir, &site.worktree.base)?;
    history::borrow(&site.worktree.git_dir, cache)?;
    let note = site.note(Note::Stay);
    fs::write(&note, serde_json::json!(stay).to_string()).doing("write", &note)
}

/// Takes what [`pack_copies`](super::lead::pack_copies) has made, for the worktree to be furnished.
pub(crate) fn take_copies(site: &Site, parcel: &Path, excluded: &str) -> Result<()> {
    archive::unpack(parcel, &site.note(Note::Copies))?;
    let info = site.worktree.git_dir.join("info");
    fs::create_dir_all(&info).doing("make", &info)?;
    fs::write(info.join("exclude"), excluded).doing("write in", &info)
}

/// Saves the work. Returns what the lead's side must know of it, and how it differs from what was
/// last merged.
pub(crate) fn save(site: &Site) -> Result<(Remarks, Changes)> {
    let Some(work) = Work::read(site)? else { return Ok(Default::default()) };
    // The same work as a new commit would have to travel again.
    if !is_saved(site, &work)? {
        site.set(Ref::Saved, &work.commit)?;
    }
    let unfinished = match work.checkout.as_ref().map(unfinished::check_git) {
        Some(Err(Error::MergeUnfinished { files, cause })) => Some((files, cause)),
        Some(Err(error)) => return Err(error),
        Some(Ok(())) | None => None,
    };
    let changed = names(&inspect::unmerged_paths(site, &work)?);
    let left_out = names(work.left_out.keys()).into_iter().zip(work.left_out.values().copied());
    let (given, committed) = (Given::read(site)?, site.repository().entries(&work.head)?);
    let made = names(committed.keys().filter(|path| given.is_made(path)));
    let remarks = Remarks { left_out: left_out.collect(), made, unfinished };
    Ok((remarks, Changes::of(changed, site.path_if_there())))
}

/// Gives the repository the branch that the lead is on, whose history the machine must have.
pub(crate) fn set_leads_branch(
    site: &Site,
    cache: &Path,
    branch: &str,
    commit: &str,
) -> Result<()> {
    check_commit_id(commit)?;
    history::borrow(&site.worktree.git_dir, cache)?;
    // This refuses a branch that the member has checked out.
    site.repository().run(["branch", "--force", "--", branch, commit]).map(drop)
}

/// Lets a commit travel with the worktree. It would otherwise be lost with this machine.
pub(crate) fn keep_start(site: &Site, commit: &str) -> Result<()> {
    check_commit_id(commit)?;
    let (repository, earlier) = (site.repository(), site.commit(Ref::Starts)?);
    let parents: Vec<_> = earlier.iter().map(String::as_str).chain([commit]).collect();
    site.set(
        Ref::Starts,
        &repository.commit_tree(&repository.tree_of(commit)?, &parents, "Starts")?,
    )
}

fn is_saved(site: &Site, work: &Work) -> Result<bool> {
    let Some(saved) = site.commit(Ref::Saved)? else { return Ok(false) };
    let repository = site.repository();
    Ok(repository.tree_of(&saved)? == work.tree
        && repository.commit(&format!("{saved}^"))?.as_ref() == Some(&work.head))
}

/// Removes the worktree. Its files are moved aside instead if some have not travelled.
pub(crate) fn give_up(site: &Site) -> Result<()> {
    let path = &site.worktree.path;
    let has_more = || -> Result<bool> {
        let Some(work) = Work::read(site)? else { return Ok(false) };
        Ok(sweep::reason_in_checkout(site, &work)?.is_some() || !is_saved(site, &work)?)
    };
    if path.exists() && has_more().unwrap_or(true) {
        let kept = site.worktrees_dir().join(".kept");
        fs::create_dir_all(&kept).doing("make", &kept)?;
        let to = kept.join(format!("{}-{:08x}", site.worktree.name().display(), fastrand::u32(..)));
        fs::rename(path, &to).doing("move", path)?;
        tracing::warn!(path = %to.display(), "an old worktree has files that exist nowhere else");
    }
    remove(site)
}

/// Removes the worktree, whatever it has.
pub(crate) fn remove(site: &Site) -> Result<()> {
    site.delete_worktree()?;
    files::remove_dir(&site.notes_dir())
}
