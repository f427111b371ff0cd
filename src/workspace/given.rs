//! The files that a worktree is given beside those that git checks out. They are not the member's
//! work.
//!
//! - *Lent* files are the lead's untracked ones. One becomes work when the member changes it.
//! - *Made* files come from the agents' settings, `copy`, `setup` and hooks. They never do.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::{
    files::{self, Context},
    git::{Git, Paths, fields, to_fields, to_path},
    site::{Note, Site},
    start,
};
use crate::domain::Result;

/// The project settings that agents read and that git often ignores. Without them a member would
/// lose the user's rules on what it may do.
const SETTINGS_DIRS: [&str; 5] = [".agents", ".claude", ".codex", ".gemini", ".opencode"];
const SETTINGS_FILES: [&str; 10] = [
    ".geminiignore",
    ".mcp.json",
    "AGENTS.md",
    "AGENTS.override.md",
    "CLAUDE.md",
    "CLAUDE.local.md",
    "CONTEXT.md",
    "GEMINI.md",
    "opencode.json",
    "opencode.jsonc",
];
/// What agents keep among their settings that is not one.
const NOT_SETTINGS: [&str; 2] = [".claude/worktrees", ".opencode/node_modules"];

/// Whether a path lies among an agent's settings, where the agent itself writes files.
pub(super) fn is_among_settings(path: &Path) -> bool {
    path.iter().any(|part| SETTINGS_DIRS.iter().any(|dir| part == *dir))
}

pub(super) struct Given {
    top: PathBuf,
    lent_dir: PathBuf,
    made: Paths,
    made_at: Option<SystemTime>,
}

impl Given {
    pub fn read(site: &Site) -> Result<Self> {
        let list = site.note(Note::Made);
        let made = match fs::read(&list) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            made => made.doing("read", &list)?,
        };
        let made_elsewhere = site.remarks().into_iter().flat_map(|remarks| &remarks.made);
        Ok(Self {
            top: site.worktree.path.clone(),
            lent_dir: site.note(Note::Lent),
            made: fields(&made).map(to_path).chain(made_elsewhere.map(PathBuf::from)).collect(),
            made_at: list.metadata().and_then(|list| list.modified()).ok(),
        })
    }

    pub fn is_made(&self, path: &Path) -> bool {
        path.ancestors().any(|part| self.made.contains(part))
    }

    /// Whether a file has been written since the worktree was prepared.
    pub fn was_written_since(&self, path: &Path) -> bool {
        self.top.join(path).symlink_metadata().and_then(|file| file.modified()).ok() > self.made_at
    }

    pub fn is_lent(&self, path: &Path) -> bool {
        files::find(&self.lent_dir, path).is_some()
    }

    pub fn is_as_lent(&self, path: &Path) -> Result<bool> {
        let Some(lent) = files::find(&self.lent_dir, path) else { return Ok(false) };
        files::same(Some(&lent), files::find(&self.top, path).as_deref())
    }

    /// The directory that has each lent file as it was.
    pub fn lent_dir(&self) -> &Path {
        &self.lent_dir
    }

    pub fn lent(&self) -> Result<Paths> {
        if self.lent_dir.exists() { files::list(&self.lent_dir) } else { Ok(Paths::new()) }
    }
}

/// Takes a copy of each untracked file of the lead's that the new worktree lacks.
pub(super) fn borrow(site: &Site, lead: &Git) -> Result<()> {
    let lent_dir = site.note(Note::Lent);
    files::remove_dir(&lent_dir)?;
    let (mut lendable, _) = start::lendable(lead.dir(), lead.untracked()?.files);
    let in_base = lead.entries(&site.worktree.base)?;
    lendable.retain(|path| !in_base.contains_key(path));
    copy_missing(lead.dir(), &lendable, &site.worktree.path, &lent_dir).map(drop)
}

/// Puts those copies in the worktree, and returns their paths.
pub(super) fn lend(site: &Site) -> Result<Paths> {
    let given = Given::read(site)?;
    copy_missing(&given.lent_dir, &given.lent()?, &given.top, &given.top)
}

/// The agents' settings and the files that match `patterns`, as far as git does not track them. A
/// pattern counts from the lead's directory, and from each one above it in the checkout.
pub(super) fn to_copy(site: &Site, lead: &Git, patterns: &[String]) -> Result<Paths> {
    let mut wanted = Paths::new();
    let mut args = vec!["--full-name".to_owned(), "--".to_owned()];
    let settings = SETTINGS_DIRS.into_iter().chain(SETTINGS_FILES);
    let patterns = settings.chain(patterns.iter().map(String::as_str));
    args.extend(patterns.map(|pattern| format!(":(glob){pattern}")));
    args.extend(NOT_SETTINGS.map(|path| format!(":(exclude){path}")));
    for dir in site.prefix().ancestors() {
        wanted.extend(Git::at(&lead.dir().join(dir)).list_untracked(&args)?.files);
    }
    Ok(wanted)
}

/// Gives the worktree those of these files that it lacks.
pub(super) fn copy(site: &Site, from: &Path, paths: &Paths) -> Result<()> {
    let top = &site.worktree.path;
    for path in copy_missing(from, paths, top, top)? {
        mend_link(&from.join(&path), &top.join(&path))?;
    }
    Ok(())
}

/// A relative link may lead nowhere from its new place. It then gets the target that it had.
fn mend_link(original: &Path, copy: &Path) -> Result<()> {
    if !copy.exists()
        && let Ok(target) = fs::canonicalize(original)
    {
        fs::remove_file(copy).and_then(|()| files::link(&target, copy)).doing("link", copy)?;
    }
    Ok(())
}

/// Copies from `from` to `to` those files that `worktree` has room for, and returns their paths.
fn copy_missing(from: &Path, paths: &Paths, worktree: &Path, to: &Path) -> Result<Paths> {
    let exists = |path: &Path| worktree.join(path).symlink_metadata().is_ok();
    let is_in_the_way = |parent: &Path| exists(parent) && !files::is_dir(&worktree.join(parent));
    let mut copied = Paths::new();
    for path in paths {
        if !exists(path)
            && !files::parents(path).any(is_in_the_way)
            && let Some(file) = files::find(from, path)
        {
            files::copy(&file, &to.join(path))?;
            copied.insert(path.clone());
        }
    }
    Ok(copied)
}

/// Records as made all that git does not track in a worktree that has just been prepared, apart
/// from `own`: the files that were lent or restored.
pub(super) fn record_made(site: &Site, checkout: &Git, own: &Paths) -> Result<()> {
    let untracked = checkout.untracked()?;
    let found = [untracked.files, untracked.repositories, checkout.ignored()?];
    let made = found.iter().flatten().filter(|path| !own.contains(*path));
    let list = site.note(Note::Made);
    fs::write(&list, to_fields(made)).doing("write", &list)
}
