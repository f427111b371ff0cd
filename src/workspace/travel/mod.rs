//! A worktree that is on another machine than its lead's directory, or that may have to move.
//!
//! It then has two *sides*, each with its own copy of the worktree's refs:
//!
//! | Side | Has | Changes |
//! | --- | --- | --- |
//! | `member` | The checkout, in a repository of its own | The branch, and what is saved |
//! | `lead` | No checkout, as if that had been lost | What is merged, and the branch with it |
//!
//! So each runs the same code as a worktree that never travels. `exchange` carries the refs between
//! them, with a git bundle of their commits. The history before those is in `history`, and the files
//! that git does not track are in `archive`. Whatever is carried is a *parcel*: a file that is
//! deleted once it has been used.

mod archive;
pub(crate) mod exchange;
pub(crate) mod history;
pub(crate) mod lead;
pub(crate) mod member;
pub(crate) mod parcel;

use std::path::Component;

use crate::domain::{Error, Origin, Result, check_name, excerpt};

/// What a worker says of a repository becomes paths and arguments on other machines.
pub(crate) fn check_origin(origin: &Origin) -> Result<()> {
    check_commit_id(&origin.base)?;
    check_name(&origin.branch_prefix, true)?;
    if origin.prefix.components().all(|part| matches!(part, Component::Normal(_))) {
        Ok(())
    } else {
        Err(Error::Git("the lead's directory is not inside its checkout".into()))
    }
}

/// An id that comes from another machine is an argument of git's, and must not pass for a flag.
fn check_commit_id(id: &str) -> Result<()> {
    if matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        Ok(())
    } else {
        Err(Error::Git(format!("{:?} is not the id of a commit", excerpt(id))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_that_could_reach_outside_its_worktree_is_refused() {
        let commit = "a".repeat(40);
        for (base, prefix, branch_prefix, passes) in [
            (&*commit, "", "teamwake", true),
            (&commit, "src/app/", "teamwake-2", true),
            ("--output=file", "", "teamwake", false),
            (&commit, "../..", "teamwake", false),
            (&commit, "/etc", "teamwake", false),
            (&commit, "", "--force", false),
        ] {
            let origin = Origin {
                git_dir: ".git".into(),
                base: base.into(),
                prefix: prefix.into(),
                branch_prefix: branch_prefix.into(),
                note: String::new(),
            };
            assert_eq!(check_origin(&origin).is_ok(), passes, "{origin:?}");
        }
    }
}
