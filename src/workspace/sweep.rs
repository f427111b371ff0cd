//! Removing what a member leaves, as far as nothing is lost by that.

use std::path::Path;

use super::{
    branch_ref, enter,
    git::{Git, fields},
    merged_ref,
};
use crate::domain::{Kept, Result, Worktree};

/// Removes the worktree and the branch, or says what is kept and why. With `discard`, uncommitted
/// changes are no reason to keep a worktree. Unmerged commits are always kept.
pub(crate) fn sweep(member: &str, worktree: &Worktree, lead: &Path, discard: bool) -> Option<Kept> {
    let reason = remove(worktree, lead, discard)
        .unwrap_or_else(|error| Some(format!("it could not be inspected or removed: {error}")))?;
    let path = Some(worktree.path.clone()).filter(|path| path.exists());
    Some(Kept { member: member.into(), branch: worktree.branch.clone(), path, reason })
}

fn remove(worktree: &Worktree, lead: &Path, discard: bool) -> Result<Option<String>> {
    let repository = Git::at(&worktree.git_dir);
    let (tip, merged) =
        (repository.commit(&branch_ref(worktree))?, repository.commit(&merged_ref(worktree))?);
    let elsewhere = [Some(worktree.base.clone()), merged.clone(), Git::at(lead).head().ok()];
    let is_safe = |commit: &str| {
        elsewhere
            .iter()
            .flatten()
            .any(|other| repository.is_ancestor(commit, other).unwrap_or(false))
    };
    let remove_worktree = || {
        repository.run([
            "worktree".as_ref(),
            "remove".as_ref(),
            "--force".as_ref(),
            worktree.path.as_os_str(),
        ])
    };

    if worktree.path.try_exists().unwrap_or(true) {
        let git = enter(worktree)?;
        let head = git.head()?;
        if Some(&head) != tip.as_ref() && !is_safe(&head) {
            return Ok(Some("its worktree has commits that are not on its branch".into()));
        }
        let snapshot = git.snapshot()?;
        let tree = git.run(["ls-tree", "-r", "-z", &snapshot])?;
        let links = fields(&tree)
            .filter_map(|entry| Some(entry.strip_prefix("160000")?.split_once('\t')?.1.to_owned()));
        if let Some(nested) =
            links.into_iter().find(|path| worktree.path.join(path).join(".git").exists())
        {
            return Ok(Some(format!("its worktree has a repository of its own, in {nested}")));
        }
        let status = git.run([
            "status",
            "--porcelain",
            "-z",
            "--ignored=matching",
            "--untracked-files=all",
        ])?;
        let mut ignored =
            fields(&status).filter_map(|entry| entry.strip_prefix("!! ").map(str::to_owned));
        if !discard && let Some(path) = ignored.find(|path| !is_cache(&worktree.path.join(path))) {
            return Ok(Some(format!(
                "its worktree has files that git ignores and cannot merge, such as {path}"
            )));
        }
        let dirty = fields(&status).any(|entry| !entry.starts_with("!! "));
        let all_merged = || {
            merged
                .as_ref()
                .map_or(Ok(false), |merged| Ok(git.changes(merged, &snapshot)?.is_empty()))
        };
        if dirty && !discard && !all_merged()? {
            return Ok(Some("its worktree has uncommitted changes that were not merged".into()));
        }
        remove_worktree()?;
    } else {
        // If somebody deleted the directory, git still lists it.
        let _ = remove_worktree();
    }

    match tip {
        Some(tip) if !is_safe(&tip) => {
            return Ok(Some("its branch has commits that were not merged".into()));
        }
        Some(_) => _ = repository.run(["branch", "--delete", "--force", "--", &worktree.branch])?,
        None => {}
    }
    repository.run(["update-ref", "-d", &merged_ref(worktree)])?;
    Ok(None)
}

/// Whether an ignored path is one that tools make again.
fn is_cache(path: &Path) -> bool {
    const NAMES: [&str; 8] = [
        "target",
        "node_modules",
        "__pycache__",
        ".venv",
        ".cache",
        ".gradle",
        ".next",
        ".DS_Store",
    ];
    path.file_name().is_some_and(|name| NAMES.iter().any(|cache| name == *cache))
        || path.join("CACHEDIR.TAG").exists()
}
