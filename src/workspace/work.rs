//! A member's work as one commit, whose ancestry tells git what the member and its lead share.

use std::{collections::BTreeMap, path::PathBuf};

use super::{
    git::Git,
    given::Given,
    history,
    index::Index,
    site::{Ref, Site},
    sorter::Sorter,
};
use crate::domain::{LeftOut, Result};

pub(super) struct Work {
    /// None if the worktree is gone, so that this is what was last known of it.
    pub checkout: Option<Git>,
    pub head: String,
    pub tree: String,
    /// The state of the files that needs no merging.
    pub base: String,
    /// `tree`, on top of `head` and `base`.
    pub commit: String,
    pub left_out: BTreeMap<PathBuf, LeftOut>,
}

impl Work {
    /// None if the member never ran, or if cleanup has removed all of it.
    pub fn read(site: &Site) -> Result<Option<Self>> {
        let repository = site.repository();
        let checkout = site.checkout()?;
        let lead = site.lead().ok();
        let lead_head = lead.as_ref().and_then(|lead| lead.head().ok());
        let (head, index) = match &checkout {
            Some(git) => (git.head()?, Index::of_checkout(git, |_, is_hidden| is_hidden)?),
            None => {
                let head = match (site.commit(Ref::Branch)?, site.commit(Ref::Saved)?) {
                    (Some(tip), _) => tip,
                    (None, Some(_)) => history::last_head(site)?,
                    (None, None) => return Ok(None),
                };
                let saved = history::saved_tree(site, &head)?;
                let index = Index::of_tree(&repository, saved.as_ref().unwrap_or(&head))?;
                (head, index)
            }
        };
        let base = history::base(site, &head, lead_head.as_deref())?;

        let mut sorter = Sorter {
            top: &site.worktree.path,
            lead: lead.as_ref(),
            given: Given::read(site)?,
            shared: history::shared_paths(site, &base, &head, lead_head)?,
            left_out: BTreeMap::new(),
        };
        if checkout.is_some() {
            sorter.add_untracked(&index)?;
        }
        let in_base = repository.entries(&base)?;
        let entries = sorter.remove_what_is_no_work(&index, &in_base)?;
        sorter.keep_fragile(&index, &entries, &in_base, history::fragile_changes(site, &base)?)?;
        sorter.note_abandoned(&entries, history::abandoned_changes(site, &base)?);
        let base = sorter.with_lent(&repository, base, &entries)?;
        if let Some(git) = &checkout {
            sorter.note_the_rest(git, &entries)?;
        }

        if let Some(remarks) = site.remarks() {
            sorter.left_out.extend(remarks.left_out.iter().map(|(path, why)| (path.into(), *why)));
        }

        let tree = index.write_tree()?;
        let commit = repository.commit_tree(&tree, &[&head, &base], "The member's files")?;
        Ok(Some(Self { checkout, head, tree, base, commit, left_out: sorter.left_out }))
    }

    /// The nested repositories, which hold work that no merge can bring.
    pub fn repositories(&self) -> impl Iterator<Item = &PathBuf> {
        let nested = self.left_out.iter().filter(|(_, why)| **why == LeftOut::Repository);
        nested.map(|(path, _)| path)
    }
}
