//! Git worktrees for members, through the `git` program. When in doubt, work is kept.
//!
//! | A worktree | In |
//! | --- | --- |
//! | is planned, from the lead's files | `start` |
//! | is made, or made again | `prepare`, with `given` |
//! | is looked at after each turn | `inspect`, with `work`, `history` and `sorter` |
//! | is checked, as any other directory can be | `check` |
//! | is shown to a person | `diff` |
//! | is merged | `merge`, which lists its steps |
//! | is removed | `sweep` |
//! | is on another machine than its lead | `travel` |
//!
//! `site` names the refs and the files that these share. Everything here blocks, and is safe to
//! repeat after a crash.

mod check;
mod command;
mod diff;
mod files;
mod git;
mod given;
mod history;
mod index;
mod inspect;
mod lock;
mod merge;
mod prepare;
mod site;
mod sorter;
mod stage;
mod start;
mod swap;
mod sweep;
pub(crate) mod travel;
mod unfinished;
mod work;

pub(crate) use check::CheckCommand;
pub(crate) use diff::diff;
pub(crate) use inspect::{save, unmerged};
pub(crate) use lock::RepositoryLock;
pub(crate) use merge::merge;
pub(crate) use prepare::{Generation, check_out, furnish, generation};
pub(crate) use site::{Side, Site};
pub(crate) use start::locate;
pub(crate) use sweep::{Sweep, Swept, before_sweep, sweep};
