//! What the lead's side gives a worktree that is made elsewhere.

use std::{fs, path::Path};

use super::archive::{self, Links};
use crate::{
    domain::{Result, WorktreeStart},
    workspace::{
        given::{self, Given},
        history::LEADS_CHANGES,
        site::{Note, Ref, Site},
    },
};

/// Makes the member's branch, and packs the files that it is lent. Returns the last commit of the
/// user's own that it starts from, and whether there are such files.
pub(crate) fn begin(site: &Site, start: WorktreeStart, lent: &Path) -> Result<(String, bool)> {
    let (repository, base) = (site.repository(), &site.worktree.base);
    if site.commit(Ref::Branch)?.is_none() {
        site.set(Ref::Branch, base)?;
    }
    let is_ours = repository.subject(base)? == LEADS_CHANGES;
    let since = repository.commit(&format!("{base}^"))?.filter(|_| is_ours);

    site.make_notes_dir()?;
    if start == WorktreeStart::WorkingTree {
        given::borrow(site, &site.lead()?)?;
    }
    let files = Given::read(site)?.lent()?;
    if !files.is_empty() {
        archive::pack(&site.note(Note::Lent), &files, Links::Keep, lent)?;
    }
    Ok((since.unwrap_or_else(|| base.clone()), !files.is_empty()))
}

/// Packs the agents' settings and the files that match `patterns`. Returns the patterns that the
/// repository ignores without saying so in a commit.
pub(crate) fn pack_copies(site: &Site, patterns: &[String], parcel: &Path) -> Result<String> {
    let lead = site.lead()?;
    archive::pack(lead.dir(), &given::to_copy(site, &lead, patterns)?, Links::Follow, parcel)?;
    let excluded = fs::read(site.worktree.git_dir.join("info/exclude")).unwrap_or_default();
    Ok(String::from_utf8_lossy(&excluded).into())
}

/// The branch that the lead is on and its commit, unless it is on none.
pub(crate) fn branch(site: &Site) -> Result<Option<(String, String)>> {
    let lead = site.lead()?;
    let branch = lead.line(["branch", "--show-current"])?;
    Ok(Some((branch, lead.head()?)).filter(|(branch, _)| !branch.is_empty()))
}
