//! Git worktrees for members, through the `git` program. When in doubt, work is kept.
//!
//! Everything here blocks, and is safe to repeat after a crash.

mod git;
mod inspect;
mod merge;
mod sweep;

use std::{fs, path::Path, process::Output};

use git::{Git, succeeded};
pub(crate) use inspect::unmerged;
pub(crate) use merge::merge;
pub(crate) use sweep::sweep;

use crate::domain::{Error, Origin, Result, Worktree};

/// The repository that `dir` is in, or the reason why a member cannot have a worktree of it.
pub(crate) fn locate(dir: &Path) -> Result<Origin, String> {
    if !cfg!(feature = "git") {
        return Err("teamwake was built without its `git` feature".into());
    }
    let git = Git::at(dir);
    if !is_in_work_tree(&git).map_err(|error| error.to_string())? {
        return Err("it is not in a git repository".into());
    }
    let head = git.commit("HEAD").ok().flatten().ok_or("its repository has no commit yet")?;
    let path = |flag| {
        git.line(["rev-parse", "--path-format=absolute", flag]).map_err(|error| error.to_string())
    };
    Ok(Origin {
        git_dir: path("--git-common-dir")?.into(),
        head,
        prefix: path("--show-prefix")?.into(),
    })
}

fn is_in_work_tree(git: &Git) -> Result<bool> {
    let output = git.output(["rev-parse", "--is-inside-work-tree"], &[])?;
    if says_no_repository(&output) {
        return Ok(false);
    }
    Ok(succeeded(output)? == b"true\n")
}

/// This reads git's wording, because git exits with 128 for every fatal error, also for a repository
/// that it finds and distrusts. [`Git`] sets `LC_ALL=C`, so the message is never translated.
fn says_no_repository(output: &Output) -> bool {
    !output.status.success()
        && String::from_utf8_lossy(&output.stderr).contains("not a git repository")
}

/// Whether [`ensure`] would have nothing to do.
pub(crate) fn is_ready(worktree: &Worktree, cwd: &Path) -> bool {
    cwd.is_dir() && is_checked_out(worktree)
}

fn is_checked_out(worktree: &Worktree) -> bool {
    worktree.path.join(".git").exists() && !is_half_made(worktree)
}

/// Whether `git worktree add` was cut short. No agent has worked in such a worktree.
///
/// git locks a worktree until its checkout is whole. This reads the lock's wording, because nothing
/// else tells that lock from one that a person has set.
fn is_half_made(worktree: &Worktree) -> bool {
    let find_lock = ["rev-parse", "--path-format=absolute", "--git-path", "locked"];
    let Ok(lock) = Git::at(&worktree.path).line(find_lock) else { return false };
    fs::read_to_string(lock).is_ok_and(|reason| reason.trim() == "initializing")
}

/// Makes the worktree if it is not there, and `cwd` inside it.
pub(crate) fn ensure(worktree: &Worktree, cwd: &Path) -> Result<()> {
    let repository = Git::at(&worktree.git_dir);
    let path = worktree.path.as_os_str();
    let failed = |error| Error::Git(format!("cannot make {}: {error}", worktree.path.display()));
    if !is_checked_out(worktree) {
        // This fails if git has never heard of the path, which is the usual case.
        let _ = repository.run(["worktree".as_ref(), "remove".as_ref(), "-ff".as_ref(), path]);
        if let Some(parent) = worktree.path.parent() {
            // The worktrees may lie inside the lead's own checkout, which must ignore them.
            fs::create_dir_all(parent).map_err(failed)?;
            fs::write(parent.join(".gitignore"), "*\n").map_err(failed)?;
        }
        if repository.commit(&branch_ref(worktree))?.is_none() {
            repository.run(["update-ref", &branch_ref(worktree), &worktree.base, ""])?;
        }
        repository.run([
            "worktree".as_ref(),
            "add".as_ref(),
            "--".as_ref(),
            path,
            worktree.branch.as_ref(),
        ])?;
    }
    // git does not make `cwd` if the lead's directory of that name has no tracked file.
    fs::create_dir_all(cwd).map_err(failed)
}

fn branch_ref(worktree: &Worktree) -> String {
    format!("refs/heads/{}", worktree.branch)
}

/// Points to the state of the member's work that was last merged.
fn merged_ref(worktree: &Worktree) -> String {
    format!("refs/teamwake/merged/{}", worktree.branch)
}

/// Git in a member's worktree. If its link to the repository is broken, git would act on whatever
/// repository lies above it instead.
fn enter(worktree: &Worktree) -> Result<Git> {
    let git = Git::at(&worktree.path);
    let top = git.line(["rev-parse", "--show-toplevel"])?;
    if fs::canonicalize(&worktree.path).is_ok_and(|path| path == Path::new(&top)) {
        return Ok(git);
    }
    Err(Error::Git(format!("{} is no longer a worktree", worktree.path.display())))
}
