//! Carrying a worktree's refs from one side to the store, and from there to the other.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{archive, check_commit_id, history};
use crate::{
    domain::{Refs, Result},
    workspace::{
        files::Context,
        git::Git,
        history::AS_PREPARED,
        site::{Note, Ref, Side, Site},
    },
};

/// What a side needs before it can take the stored refs.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Lacks {
    pub bundle: bool,
    pub lent: bool,
}

/// What the store has of a worktree, as far as it has been sent.
pub(crate) struct Stored {
    pub refs: Refs,
    pub has_lent: bool,
    pub bundle: Option<PathBuf>,
    pub lent: Option<PathBuf>,
}

fn each(refs: &Refs) -> [(Ref, Option<&str>); 5] {
    let Refs { branch, merged, saved, lead, starts } = refs;
    [
        (Ref::Branch, branch),
        (Ref::Merged, merged),
        (Ref::Saved, saved),
        (Ref::Lead, lead),
        (Ref::Starts, starts),
    ]
    .map(|(which, commit)| (which, commit.as_deref()))
}

/// This side's refs. Unless they are the `stored` ones, it also bundles their commits after `since`,
/// and says whether there are any.
pub(crate) fn pack(site: &Site, since: &str, stored: &Refs, parcel: &Path) -> Result<(Refs, bool)> {
    check_commit_id(since)?;
    let refs = Refs {
        branch: site.commit(Ref::Branch)?,
        merged: site.commit(Ref::Merged)?,
        saved: site.commit(Ref::Saved)?,
        lead: site.commit(Ref::Lead)?,
        starts: site.commit(Ref::Starts)?,
    };
    if refs == *stored {
        return Ok((refs, false));
    }
    let present = each(&refs).into_iter().filter(|(_, commit)| commit.is_some());
    let names: Vec<_> = present.map(|(which, _)| site.ref_name(which)).collect();
    let has_bundle = history::bundle(&site.repository(), &names, &[since.to_owned()], parcel)?;
    Ok((refs, has_bundle))
}

/// Takes what the other side has changed. If it lacks something for that, it changes no ref.
pub(crate) fn receive(site: &Site, stored: &Stored) -> Result<Lacks> {
    let repository = site.repository();
    if let Some(bundle) = &stored.bundle {
        history::unbundle(&repository, bundle)?;
    }
    if let Some(lent) = &stored.lent {
        site.make_notes_dir()?;
        archive::unpack(lent, &site.note(Note::Lent))?;
    }
    let before = last_received(site);
    let mut lacks =
        Lacks { bundle: false, lent: stored.has_lent && !site.note(Note::Lent).exists() };
    if before == stored.refs {
        return Ok(lacks);
    }
    for commit in each(&stored.refs).into_iter().filter_map(|(_, commit)| commit) {
        check_commit_id(commit)?;
        lacks.bundle |= repository.commit(commit)?.is_none();
    }
    if lacks != Lacks::default() {
        return Ok(lacks);
    }

    match site.side {
        Side::Member if site.worktree.path.exists() => follow_lead(site, &stored.refs)?,
        Side::Lead { lead_travels: false, .. } => {
            let merged = merged_here(site, &stored.refs)?;
            take_changed(
                site,
                &Refs { merged: None, ..before },
                &Refs { merged, ..stored.refs.clone() },
            )?;
        }
        _ => take_changed(site, &before, &stored.refs)?,
    }
    let note = site.make_notes_dir().map(|_| site.note(Note::Received))?;
    fs::write(&note, serde_json::json!(stored.refs).to_string()).doing("write", &note)?;
    Ok(lacks)
}

/// Without the note, every stored ref counts as changed.
fn last_received(site: &Site) -> Refs {
    let note = fs::read(site.note(Note::Received)).unwrap_or_default();
    serde_json::from_slice(&note).unwrap_or_default()
}

/// A ref that has not changed in the store stays as it is here. It may be ahead: a crash can come
/// between a merge and the storing of its refs.
fn take_changed(site: &Site, before: &Refs, stored: &Refs) -> Result<()> {
    for ((which, before), (_, commit)) in each(before).into_iter().zip(each(stored)) {
        match commit {
            _ if commit == before => {}
            Some(commit) => site.set(which, commit)?,
            None => site.delete(which)?,
        }
    }
    Ok(())
}

/// A user's repository has the work only as far as it was merged there. So if the lead has moved to
/// another clone, that starts from the worktree as it was prepared.
fn merged_here(site: &Site, stored: &Refs) -> Result<Option<String>> {
    let (own, Some(merged)) = (site.commit(Ref::Merged)?, &stored.merged) else { return Ok(None) };
    if own.is_some() {
        return Ok(own);
    }
    let (subject, since) = (format!("--grep=^{AS_PREPARED}$"), format!("^{}", site.worktree.base));
    let prepared = site.repository().line(["rev-list", "-1", &subject, merged, &since])?;
    Ok(Some(prepared).filter(|commit| !commit.is_empty()))
}

/// A checkout has the member's latest work, so only what a merge has done is news to it.
fn follow_lead(site: &Site, stored: &Refs) -> Result<()> {
    if let Some(lead) = &stored.lead {
        site.set(Ref::Lead, lead)?;
    }
    let Some(merged) = &stored.merged else { return Ok(()) };
    if site.commit(Ref::Merged)?.as_ref() == Some(merged) {
        return Ok(());
    }
    if let Ok(Some(checkout)) = site.checkout() {
        commit_merged(&checkout, merged)?;
    }
    site.set(Ref::Merged, merged)
}

/// A merge commits on the branch what the member had not, unless the member has gone on since.
fn commit_merged(checkout: &Git, merged: &str) -> Result<()> {
    let (head, Some(committed)) = (checkout.head()?, checkout.commit(&format!("{merged}^"))?)
    else {
        return Ok(());
    };
    if head != committed && checkout.is_ancestor(&head, &committed)? {
        checkout.run(["reset", "--quiet", &committed])?;
    }
    Ok(())
}
