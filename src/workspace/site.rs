//! One member's place in git: its worktree, its lead's directory, and what is kept about both.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    files::{self, Context},
    git::{Git, to_path},
};
use crate::domain::{Error, Remarks, Result, Worktree};

/// The directory, beside the worktrees, that has the notes of each.
pub(super) const NOTES: &str = ".notes";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Site {
    pub worktree: Worktree,
    /// The member's directory, inside the worktree.
    pub cwd: PathBuf,
    pub lead_dir: PathBuf,
    pub side: Side,
}

/// Which of the two directories this machine has. See [`super::travel`].
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Side {
    Both,
    Member,
    /// With the checkout's path on its own machine unless it is gone, and what was last seen there.
    Lead {
        checkout: Option<PathBuf>,
        remarks: Remarks,
        /// Whether the lead's directory is a worktree that travels too.
        lead_travels: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Ready,
    /// There is no file that an agent can have written.
    Missing,
    /// There are files, but git no longer takes them for a worktree.
    Broken,
}

/// The refs that belong to one worktree.
#[derive(Debug, Clone, Copy)]
pub(super) enum Ref {
    Branch,
    /// The state of the member's files that needs no merging: as they were last merged, or else as
    /// they were prepared. Its first parent is the member's HEAD of that time.
    Merged,
    /// The member's files at the end of its last turn, from which a lost worktree is restored.
    Saved,
    /// The lead's files when a merge last met a conflict, for the member to merge with git.
    Lead,
    /// What cleanup was told to throw away.
    Discarded,
    /// In one that travels: has as its ancestors the commits that its own members start from.
    Starts,
}

/// What is kept on disk for one worktree, in a directory beside it.
#[derive(Debug, Clone, Copy)]
pub(super) enum Note {
    /// Exists until the worktree is ready. No agent has worked in it, so its files mean nothing.
    Preparing,
    /// The lead's untracked files, as the member got them.
    Lent,
    /// The list of what `copy`, `setup` and hooks made.
    Made,
    SetupLog,
    /// The files of a directory that had stopped being a worktree, until they are put back.
    Found,
    /// A worktree that is being deleted.
    Trash,
    /// On either side of one that travels: the refs that the store had when they were last taken.
    Received,
    /// On the member's side: its repository, whose it is, and the lead's files that it gets copies of.
    Repository,
    Stay,
    Copies,
}

impl Note {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Preparing => "preparing",
            Self::Lent => "lent",
            Self::Made => "made",
            Self::SetupLog => "setup.log",
            Self::Found => "found",
            Self::Trash => "trash",
            Self::Received => "received",
            Self::Repository => "repository",
            Self::Stay => "stay",
            Self::Copies => "copies",
        }
    }
}

impl Site {
    /// The member's side of this worktree, on a machine that keeps worktrees in this directory.
    pub(crate) fn for_member(&self, worktrees: &Path) -> Self {
        let mut site = self.moved_to(worktrees, Side::Member);
        site.worktree.git_dir = site.note(Note::Repository);
        site.lead_dir = site.note(Note::Copies).join(self.prefix());
        site
    }

    /// The lead's side, which must not find a checkout even if its machine has the member's side too.
    pub(crate) fn for_lead(&self, worktrees: &Path, side: Side) -> Self {
        self.moved_to(&worktrees.join(".led"), side)
    }

    fn moved_to(&self, worktrees: &Path, side: Side) -> Self {
        let mut site = Self { side, ..self.clone() };
        site.worktree.path = self.worktree.path_in(worktrees);
        site.cwd = self.translate(&self.cwd, worktrees);
        site
    }

    /// A path inside this worktree, on a machine that keeps worktrees in this directory.
    pub(crate) fn translate(&self, path: &Path, worktrees: &Path) -> PathBuf {
        let Ok(inside) = path.strip_prefix(&self.worktree.path) else { return path.into() };
        self.worktree.path_in(worktrees).join(inside).components().collect()
    }

    /// The member's directory, from the top of the worktree.
    pub(super) fn prefix(&self) -> &Path {
        self.cwd.strip_prefix(&self.worktree.path).unwrap_or("".as_ref())
    }

    pub(super) fn has_checkout_elsewhere(&self) -> bool {
        matches!(self.side, Side::Lead { checkout: Some(_), .. })
    }

    pub(super) fn remarks(&self) -> Option<&Remarks> {
        match &self.side {
            Side::Lead { remarks, .. } => Some(remarks),
            Side::Member | Side::Both => None,
        }
    }

    pub(super) fn repository(&self) -> Git {
        Git::at(&self.worktree.git_dir)
    }

    pub(super) fn ref_name(&self, which: Ref) -> String {
        let place = match which {
            Ref::Branch => "heads",
            Ref::Merged => "teamwake/merged",
            Ref::Saved => "teamwake/saved",
            Ref::Lead => "teamwake/lead",
            Ref::Discarded => "teamwake/discarded",
            Ref::Starts => "teamwake/starts",
        };
        format!("refs/{place}/{}", self.worktree.branch)
    }

    pub(super) fn commit(&self, which: Ref) -> Result<Option<String>> {
        self.repository().commit(&self.ref_name(which))
    }

    pub(super) fn set(&self, which: Ref, commit: &str) -> Result<()> {
        self.repository().set_ref(&self.ref_name(which), commit)
    }

    pub(super) fn delete(&self, which: Ref) -> Result<()> {
        self.repository().delete_ref(&self.ref_name(which))
    }

    /// The directory that holds all worktrees.
    pub(crate) fn worktrees_dir(&self) -> &Path {
        self.worktree.path.parent().unwrap_or(&self.worktree.path)
    }

    pub(super) fn notes_dir(&self) -> PathBuf {
        self.worktrees_dir().join(NOTES).join(self.worktree.name())
    }

    pub(super) fn make_notes_dir(&self) -> Result<PathBuf> {
        let dir = self.notes_dir();
        fs::create_dir_all(&dir).doing("make", &dir)?;
        Ok(dir)
    }

    pub(super) fn note(&self, which: Note) -> PathBuf {
        self.notes_dir().join(which.name())
    }

    /// Git at the top of the lead's checkout. If that is a worktree whose link to the repository is
    /// broken, git must not act on whatever repository lies above the worktrees.
    pub(super) fn lead(&self) -> Result<Git> {
        let git = Git::at(&self.lead_dir).with_env("GIT_CEILING_DIRECTORIES", self.worktrees_dir());
        Ok(Git::at(&git.path("--show-toplevel")?))
    }

    pub(crate) fn path_if_there(&self) -> Option<PathBuf> {
        let is_there = self.has_checkout_elsewhere() || self.worktree.path.exists();
        is_there.then(|| self.shown_path().into())
    }

    /// The worktree's path on the machine that has it.
    pub(super) fn shown_path(&self) -> &Path {
        match &self.side {
            Side::Lead { checkout: Some(path), .. } => path,
            Side::Lead { .. } | Side::Member | Side::Both => &self.worktree.path,
        }
    }

    /// Git in the member's worktree, or none if that is gone or was never finished. A directory
    /// that has files, but is no worktree any more, is an error.
    pub(super) fn checkout(&self) -> Result<Option<Git>> {
        let (path, found) = (&self.worktree.path, self.note(Note::Found));
        match self.state()? {
            State::Ready => Ok(Some(Git::at(path))),
            State::Missing => Ok(None),
            State::Broken if found.exists() => Err(Error::Git(format!(
                "{} is being made again, and its files wait in {}",
                path.display(),
                found.display()
            ))),
            State::Broken => Err(Error::Git(format!(
                "{} is no longer a worktree; if its member has not stopped, give it a turn, which mends that",
                path.display()
            ))),
        }
    }

    /// This runs no git, so it is cheap, and a git that cannot start is not taken for damage.
    pub(super) fn state(&self) -> Result<State> {
        let path = &self.worktree.path;
        if self.note(Note::Found).exists() {
            return Ok(State::Broken);
        }
        if self.note(Note::Preparing).exists() || !files::has_entries(path).doing("read", path)? {
            return Ok(State::Missing);
        }
        let link = path.join(".git");
        let text = if link.is_file() { fs::read(&link).doing("read", &link)? } else { Vec::new() };
        let Some(own_dir) = text.trim_ascii_end().strip_prefix(b"gitdir: ") else {
            return Ok(State::Broken);
        };
        let own_dir = path.join(to_path(own_dir));
        let has = |name| own_dir.join(name).try_exists().doing("read", &own_dir);
        Ok(match (has("HEAD")?, has("index")?) {
            (true, true) => State::Ready,
            // `git worktree add` was cut short. Worktrees of format 1 have no other mark of that.
            (true, false) if has("locked")? => State::Missing,
            (_, _) => State::Broken,
        })
    }

    /// Deletes the worktree. It is moved away first, because a worktree that a crash had left half
    /// deleted would look like a member's work.
    pub(super) fn delete_worktree(&self) -> Result<()> {
        let (path, trash) = (&self.worktree.path, self.note(Note::Trash));
        files::remove_dir(&trash)?;
        if path.exists() {
            self.make_notes_dir()?;
            fs::rename(path, &trash).doing("move", path)?;
        }
        // This fails if git has never heard of the path, or has forgotten it.
        let remove = ["worktree".as_ref(), "remove".as_ref(), "-ff".as_ref(), path.as_os_str()];
        let _ = self.repository().run(remove);
        files::remove_dir(&trash)
    }
}
