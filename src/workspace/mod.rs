//! Git worktrees for members, through the `git` program. When in doubt, work is kept.
//!
//! Everything here blocks, and is safe to repeat after a crash.

mod git;
mod inspect;
mod merge;
mod sweep;

use std::{fs, path::Path};

use git::Git;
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
    match git.line(["rev-parse", "--is-inside-work-tree"]).as_deref() {
        Ok("true") => {}
        Err(error) if !error.to_string().contains("not a git repository") => {
            return Err(error.to_string());
        }
        Ok(_) | Err(_) => return Err("it is not in a git repository".into()),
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

/// Whether [`ensure`] would have nothing to do.
pub(crate) fn is_ready(worktree: &Worktree, cwd: &Path) -> bool {
    cwd.is_dir() && is_checked_out(worktree)
}

fn is_checked_out(worktree: &Worktree) -> bool {
    if !worktree.path.join(".git").exists() {
        return false;
    }
    // git removes this lock when the checkout is whole. Before that no agent has worked there.
    let lock = ["rev-parse", "--path-format=absolute", "--git-path", "locked"];
    let reason = Git::at(&worktree.path).line(lock).map(fs::read_to_string);
    !matches!(reason, Ok(Ok(reason)) if reason.trim() == "initializing")
}

/// Makes the worktree if it is not there, and `cwd` inside it.
pub(crate) fn ensure(worktree: &Worktree, cwd: &Path) -> Result<()> {
    let (repository, path) = (Git::at(&worktree.git_dir), worktree.path.as_os_str());
    let failed = |error| Error::Git(format!("cannot make {}: {error}", worktree.path.display()));
    if !is_checked_out(worktree) {
        // This fails if git has never heard of the path, which is the usual case.
        let _ = repository.run(["worktree".as_ref(), "remove".as_ref(), "-ff".as_ref(), path]);
        if let Some(all) = worktree.path.parent() {
            // They may lie inside the lead's own checkout.
            fs::create_dir_all(all)
                .and_then(|()| fs::write(all.join(".gitignore"), "*\n"))
                .map_err(failed)?;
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
    // The lead's directory may have no tracked file.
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
