//! What a new member's worktree starts from.
//!
//! The lead's uncommitted changes become one commit on top of its HEAD, so that nothing the member
//! does with `git stash` or `git checkout` can look like undoing them. An untracked file is in that
//! commit only if the repository has its content anyway, as it does after a merge. Any other is
//! *lent*: copied as a plain file, so that it never gets into `.git`.

use std::{path::Path, process::Output};

use super::{
    files,
    git::{Git, Paths, failure, names},
    history,
    index::Index,
    swap,
};
use crate::domain::{Origin, Result, WorktreeStart};

/// How many of the files that a member does not get are named.
const NAMED: usize = 5;

/// The repository that `dir` is in, or the reason why a member cannot have a worktree of it.
pub(crate) fn locate(dir: &Path, start: WorktreeStart) -> Result<Origin, String> {
    if !cfg!(feature = "git") {
        return Err("teamwake was built without its `git` feature".into());
    }
    let git = Git::at(dir);
    if !is_in_work_tree(&git).map_err(|error| error.to_string())? {
        return Err("it is not in a git repository".into());
    }
    let head = git.commit("HEAD").ok().flatten().ok_or("its repository has no commit yet")?;
    describe(&git, head, start).map_err(|error| error.to_string())
}

fn is_in_work_tree(git: &Git) -> Result<bool> {
    let untranslated = git.clone().with_env("LC_ALL", "C");
    let output = untranslated.output(["rev-parse", "--is-inside-work-tree"], &[])?;
    if !output.status.success() && !says_no_repository(&output) {
        return Err(failure(&output));
    }
    Ok(output.stdout == b"true\n")
}

/// This reads git's wording, because git exits with 128 for every fatal error, also for a repository
/// that it finds and distrusts.
fn says_no_repository(output: &Output) -> bool {
    String::from_utf8_lossy(&output.stderr).contains("not a git repository")
}

fn describe(git: &Git, head: String, start: WorktreeStart) -> Result<Origin> {
    const FROM_HEAD: &str =
        "It works in a checkout of your last commit, and does not see your uncommitted changes";
    let top = Git::at(&git.path("--show-toplevel")?);
    let (base, note) = match start {
        WorktreeStart::Head => (head, format!("{FROM_HEAD}.")),
        WorktreeStart::WorkingTree => match commit_working_tree(&top, &head) {
            Ok((commit, withheld)) => (commit, note_on_working_tree(&withheld)),
            Err(error) => (head, format!("{FROM_HEAD}, because {error}")),
        },
    };
    Ok(Origin {
        git_dir: git.path("--git-common-dir")?,
        base,
        prefix: git.path("--show-prefix")?,
        branch_prefix: free_branch_prefix(git)?,
        note,
    })
}

/// Returns the commit, and the untracked files that will not be lent either.
fn commit_working_tree(lead: &Git, head: &str) -> Result<(String, Paths)> {
    // An edit that the user has hidden from git is often a secret, so it stays out of the commit.
    let index = Index::of_checkout(lead, |_, _| false)?;
    let (lendable, withheld) = lendable(lead.dir(), index.untracked()?.files);
    index.add_if_stored(&lendable)?;
    let tree = index.write_tree()?;
    if tree == lead.tree_of(head)? {
        return Ok((head.to_owned(), withheld));
    }
    Ok((lead.commit_tree(&tree, &[head], history::LEADS_CHANGES)?, withheld))
}

/// Splits a lead's untracked files into those that a member gets, and those that are too many or too
/// large. Caches are in neither, and nor is teamwake's own data.
pub(super) fn lendable(top: &Path, mut untracked: Paths) -> (Paths, Paths) {
    let is_data_dir =
        |dir: &Path| ["format", "store/conf"].iter().all(|own| top.join(dir).join(own).exists());
    untracked.retain(|path| {
        files::cache_of(top, path).is_none()
            && !files::parents(path).any(is_data_dir)
            && !path.ends_with(swap::PARTIAL)
    });
    files::within_bounds(top, untracked)
}

fn note_on_working_tree(withheld: &Paths) -> String {
    let mut note = String::from(
        "It works in a checkout of its own, with your files as they are now. It does not see what \
         you change later.",
    );
    if !withheld.is_empty() {
        let (count, named) = (withheld.len(), names(withheld.iter().take(NAMED)));
        note.push_str(&format!(
            " It lacks {count} of your untracked files, which are too large, too many or \
             unreadable, such as {named:?}."
        ));
    }
    note
}

/// Members' branches are `PREFIX/TEAM/MEMBER`. git cannot make one while there is a branch called
/// `PREFIX` or `PREFIX/TEAM`.
fn free_branch_prefix(git: &Git) -> Result<String> {
    let listing = git.run(["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"])?;
    // In lower case, because a file system may not tell the cases apart.
    let branches = String::from_utf8_lossy(&listing).to_lowercase();
    let is_taken = |prefix: &str| {
        let mut short = branches.lines().filter(|branch| branch.matches('/').count() < 2);
        short.any(|branch| branch.split('/').next() == Some(prefix))
    };
    let mut prefix = String::from("teamwake");
    for number in 2.. {
        if !is_taken(&prefix) {
            break;
        }
        prefix = format!("teamwake-{number}");
    }
    Ok(prefix)
}
