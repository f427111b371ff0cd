//! The signs that a member's work is not finished, and so must not be merged.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

use super::{
    files::Context,
    git::{Git, Paths, fields, rows, to_fields, to_path},
    index::Index,
    inspect::Trial,
    merge::named,
    stage::Stage,
    work::Work,
};
use crate::domain::{Error, Result};

/// What git keeps in a worktree's own directory while each of these commands is under way.
const UNDER_WAY: [(&str, &str); 8] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply/applying", "am"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick or revert"),
    ("BISECT_LOG", "bisect"),
];

/// Refuses a worktree in which git has stopped half way.
pub(super) fn check_git(checkout: &Git) -> Result<()> {
    let listing = checkout.run(["ls-files", "--unmerged", "-z"])?;
    let conflicts: Paths = rows(&listing).map(|(_, path)| path).collect();
    let git_dir = checkout.path("--git-dir")?;
    let path = checkout.dir().display();
    let mut cause = match UNDER_WAY.iter().find(|(file, _)| git_dir.join(file).exists()) {
        Some((_, command)) => format!("a git {command} is under way in {path}"),
        None if conflicts.is_empty() => return Ok(()),
        // As after `git stash pop`.
        None => format!("git has stopped in {path}"),
    };
    if !conflicts.is_empty() {
        cause.push_str(&format!(", with conflicts in: {}", named(&conflicts).join(", ")));
    }
    Err(Error::MergeUnfinished { files: named(&conflicts), cause })
}

/// Refuses a merge that would bring conflict markers, also ones that were committed. Markers that
/// the lead's files have already may stay, and may move to another file.
pub(super) fn check_markers(stage: &Stage, work: &Work, trial: &Trial) -> Result<()> {
    let (mut before, mut after) = (0, 0);
    let mut marked = Paths::new();
    for path in &stage.paths {
        let (old, new) = (conflicts_in(stage.old_file(path))?, conflicts_in(stage.new_file(path))?);
        (before, after) = (before + old, after + new);
        if new > old {
            marked.insert(path.clone());
        }
    }
    if after <= before {
        return Ok(());
    }
    // This attribute is git's own way to say that such lines are content.
    let name = "conflict-marker-size";
    let answers = match &work.checkout {
        Some(git) => git.feed(["check-attr", "-z", "--stdin", name], &to_fields(&marked))?,
        None => Index::of_tree(&trial.lead, &trial.result)?.attribute(name, &marked)?,
    };
    for [path, _, size] in Vec::from_iter(fields(&answers)).as_chunks().0 {
        if *size != b"unspecified" {
            marked.remove(&to_path(path));
        }
    }
    if marked.is_empty() {
        return Ok(());
    }
    let cause = format!(
        "it has conflict markers in: {} (if they are meant, give those files the attribute \
         `conflict-marker-size=32` in .gitattributes)",
        named(&marked).join(", ")
    );
    Err(Error::MergeUnfinished { files: named(&marked), cause })
}

/// How many lines of a file open or close a conflict.
fn conflicts_in(file: Option<impl AsRef<Path>>) -> Result<usize> {
    let Some(file) = file.filter(|file| !file.as_ref().is_symlink()) else { return Ok(0) };
    let count = || -> io::Result<usize> {
        let mut reader = BufReader::new(File::open(&file)?);
        // This is how git tells a binary file.
        if reader.fill_buf()?.contains(&0) {
            return Ok(0);
        }
        let mut markers = 0;
        for line in reader.split(b'\n') {
            let line = line?;
            markers += usize::from(line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "));
        }
        Ok(markers)
    };
    count().doing("read", file.as_ref())
}
