//! Making a worktree ready to work in, for the first time or after it was lost.
//!
//! It takes two steps: [`check_out`], which changes the repository, and [`furnish`], which does
//! not. If either is cut short, both begin again.

use std::{
    ffi::OsString,
    fs::{self, File},
    path::Path,
    process::Stdio,
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use super::{
    command::{self, IsWanted},
    files::{self, Context},
    git::{Git, Paths, failure},
    given, history,
    index::Index,
    site::{Note, Ref, Side, Site, State},
};
use crate::domain::{Error, Result, WorktreeSettings, WorktreeStart};

/// How much of a failed setup's output its error quotes.
const LOG_TAIL: u64 = 1500;

/// Tells a worktree from an earlier one at the same path. A process that was started in the earlier
/// one still has that as its directory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Generation(SystemTime);

/// None if the worktree has to be prepared.
pub(crate) fn generation(site: &Site) -> Result<Option<Generation>> {
    if site.state()? != State::Ready {
        return Ok(None);
    }
    // git removes the member's directory with its last tracked file.
    fs::create_dir_all(&site.cwd).doing("make", &site.cwd)?;
    let link = site.worktree.path.join(".git");
    let made_at = link.metadata().and_then(|link| link.modified()).doing("read", &link)?;
    Ok(Some(Generation(made_at)))
}

/// Makes the worktree, with its branch checked out.
pub(crate) fn check_out(site: &Site) -> Result<()> {
    let (path, found) = (&site.worktree.path, site.note(Note::Found));
    // This comes first, so that nothing is moved if the repository itself has gone.
    let tip = match site.commit(Ref::Branch)? {
        Some(tip) => tip,
        None => {
            let tip = history::last_head(site)?;
            site.set(Ref::Branch, &tip)?;
            tip
        }
    };
    site.make_notes_dir()?;
    // The worktrees may lie inside the lead's own checkout, which must ignore them.
    let ignore = site.worktrees_dir().join(".gitignore");
    fs::write(&ignore, "*\n").doing("write", &ignore)?;

    let marker = site.note(Note::Preparing);
    if site.state()? == State::Broken && path.exists() && !marker.exists() {
        fs::create_dir_all(&found).doing("make", &found)?;
        move_files(path, &found)?;
    }
    File::create(&marker).and_then(|file| file.sync_all()).doing("write", &marker)?;
    site.delete_worktree()?;

    let add = ["worktree", "add", "--no-checkout", "--"].map(OsString::from);
    site.repository().run(add.into_iter().chain([path.into(), (&site.worktree.branch).into()]))?;
    let checkout = Git::at(path);
    checkout.run(["reset", "--hard", "--quiet", "--no-recurse-submodules"])?;

    // It is run apart from the checkout, because its failure must not cost the member its worktree.
    let no_commit = "0".repeat(tip.len());
    let hook = ["hook", "run", "--ignore-missing", "post-checkout", "--", &no_commit, &tip, "1"];
    let output = checkout.output(hook, &[])?;
    if !output.status.success() {
        tracing::warn!(worktree = %path.display(), cause = %failure(&output), "a hook failed");
    }
    Ok(())
}

/// Gives a worktree that has just been checked out all else that it needs. The setup is killed once
/// it is no longer wanted.
pub(crate) fn furnish(
    site: &Site,
    settings: &WorktreeSettings,
    is_wanted: IsWanted<'_>,
) -> Result<Generation> {
    let checkout = Git::at(&site.worktree.path);
    let head = checkout.head()?;
    let is_new = head == site.worktree.base
        && site.commit(Ref::Merged)?.is_none()
        && site.commit(Ref::Saved)?.is_none();

    let mut own = restore_saved(site, &checkout, &head)?;
    let (from, copies) = match site.side {
        Side::Member => (site.note(Note::Copies), files::list(&site.note(Note::Copies))?),
        Side::Both | Side::Lead { .. } => {
            let lead = site.lead()?;
            if is_new && settings.start == WorktreeStart::WorkingTree {
                given::borrow(site, &lead)?;
            }
            (lead.dir().to_owned(), given::to_copy(site, &lead, &settings.copy)?)
        }
    };
    own.extend(given::lend(site)?);
    given::copy(site, &from, &copies)?;
    fs::create_dir_all(&site.cwd).doing("make", &site.cwd)?;
    run_setup(site, &settings.setup, is_wanted)?;
    given::record_made(site, &checkout, &own)?;
    if is_new {
        // What the setup changed in tracked files, such as a lock file, needs no merging.
        let tree = Index::of_checkout(&checkout, |_, _| false)?.write_tree()?;
        site.set(Ref::Merged, &checkout.commit_tree(&tree, &[&head], history::AS_PREPARED)?)?;
    }

    // The marker goes first. If a crash follows, the files that are back count as work again.
    let (marker, found) = (site.note(Note::Preparing), site.note(Note::Found));
    fs::remove_file(&marker).doing("remove", &marker)?;
    if found.exists() {
        move_files(&found, &site.worktree.path)?;
        files::remove_dir(&found)?;
    }
    generation(site)?.ok_or_else(|| Error::Git(format!("cannot make {}", site.cwd.display())))
}

/// Brings back what the member had not committed when its last turn ended. Returns those paths.
fn restore_saved(site: &Site, checkout: &Git, head: &str) -> Result<Paths> {
    let Some(tree) = history::saved_tree(site, head)? else { return Ok(Paths::new()) };
    checkout.run(["read-tree", "--reset", "-u", "--no-recurse-submodules", &tree])?;
    checkout.run(["reset", "--quiet"])?;
    checkout.changes(head, &tree)
}

/// Moves all but `.git` from one directory into another, over what has the same name there.
fn move_files(from: &Path, to: &Path) -> Result<()> {
    fn move_entry(from: &Path, to: &Path) -> std::io::Result<()> {
        match (files::is_dir(from), files::is_dir(to)) {
            (true, true) => {
                for entry in fs::read_dir(from)? {
                    let name = entry?.file_name();
                    move_entry(&from.join(&name), &to.join(&name))?;
                }
                return Ok(());
            }
            (false, true) => fs::remove_dir_all(to)?,
            (true, false) if to.symlink_metadata().is_ok() => fs::remove_file(to)?,
            (_, false) => {}
        }
        fs::rename(from, to)
    }

    for entry in fs::read_dir(from).doing("read", from)? {
        let name = entry.doing("read", from)?.file_name();
        if name != ".git" {
            move_entry(&from.join(&name), &to.join(&name)).doing("move", &from.join(&name))?;
        }
    }
    Ok(())
}

fn run_setup(site: &Site, setup: &[OsString], is_wanted: IsWanted<'_>) -> Result<()> {
    let Some((program, arguments)) = setup.split_first() else { return Ok(()) };
    let failed = |cause: String| Error::Setup(format!("`{}` {cause}", program.display()));
    // A file and not a pipe, which a daemon that the setup starts would hold open.
    let log = site.note(Note::SetupLog);
    let output = File::create(&log).doing("write", &log)?;
    let errors = output.try_clone().doing("write", &log)?;
    let mut setup = command::command(program);
    setup.args(arguments).current_dir(&site.cwd).env("PWD", &site.cwd);
    setup.env("TEAMWAKE_LEAD_DIR", &site.lead_dir).env("TEAMWAKE_BRANCH", &site.worktree.branch);
    setup.stdin(Stdio::null()).stdout(output).stderr(errors);
    let ended = command::run(setup, &[], is_wanted)
        .map_err(|error| failed(format!("cannot run: {error}")))?;
    if ended.status.success() {
        return Ok(());
    }
    let printed = File::open(&log).and_then(|file| command::tail(file, LOG_TAIL));
    let (printed, _) = printed.doing("read", &log)?;
    Err(failed(format!("ended with {}. {} ends with:\n{printed}", ended.status, log.display())))
}
