//! Members' worktrees, in real repositories whose paths have spaces.

#![cfg(unix)]

mod cleanup;
mod diffing;
mod harm;
mod left;
mod merging;
mod preparing;
mod restoring;
mod travelling;
mod unfinished;

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Command,
};

use crate::rig::*;

fn try_git(dir: &Path, args: &str) -> std::process::Output {
    let identity =
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgSign=false"];
    let mut git = Command::new("git");
    git.arg("-C").arg(dir).args(identity).args(args.split(' ')).env("GIT_EDITOR", "true");
    git.output().unwrap()
}

fn git(dir: &Path, args: &str) -> String {
    let output = try_git(dir, args);
    assert!(output.status.success(), "git {args}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn write(dir: &Path, file: &str, content: &str) {
    fs::create_dir_all(dir.join(file).parent().unwrap()).unwrap();
    fs::write(dir.join(file), content).unwrap();
}

fn commit(dir: &Path, file: &str, content: &str) {
    write(dir, file, content);
    git(dir, "add --all");
    git(dir, "commit -m change");
}

fn read(dir: &Path, file: &str) -> String {
    fs::read_to_string(dir.join(file)).unwrap()
}

/// Replaces text that must be there.
fn edit(dir: &Path, file: &str, from: &str, to: &str) {
    let content = read(dir, file);
    assert!(content.contains(from), "{file} has no {from:?}: {content:?}");
    write(dir, file, &content.replacen(from, to, 1));
}

fn script(path: &Path, body: &str) {
    fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Defines a filter, whose commands may have spaces.
fn filter(dir: &Path, name: &str, clean: &str, smudge: &str) {
    let section = format!("[filter \"{name}\"]\nclean = {clean}\nsmudge = {smudge}\nrequired\n");
    write(dir, ".git/config", &(read(dir, ".git/config") + &section));
}

/// Whether the repository has stored this file's content.
fn is_stored(dir: &Path, file: &str) -> bool {
    let id = git(dir, &format!("hash-object {file}"));
    try_git(dir, &format!("cat-file -e {}", id.trim())).status.success()
}

fn skipped(merged: &Merged) -> Vec<&str> {
    merged.skipped.iter().map(|skipped| skipped.path.as_str()).collect()
}

const LINES: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";

struct Crew {
    rig: Rig,
    team: Team,
    lead: HeldTurn,
    /// The lead's directory.
    dir: PathBuf,
    _scratch: tempfile::TempDir,
}

impl Crew {
    /// A lead in a repository whose one commit has `shared`, with the [`LINES`].
    async fn new() -> Self {
        Self::with(|builder| builder).await
    }

    async fn with(configure: fn(Builder) -> Builder) -> Self {
        let prepare = |repository: &Path| {
            commit(repository, "shared", LINES);
            repository.into()
        };
        Self::start(configure, prepare).await
    }

    async fn in_dir(prepare: impl FnOnce(&Path) -> PathBuf) -> Self {
        Self::start(|builder| builder, prepare).await
    }

    async fn start(
        configure: fn(Builder) -> Builder,
        prepare: impl FnOnce(&Path) -> PathBuf,
    ) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let (repository, worktrees) =
            (scratch.path().join("my project"), scratch.path().join("work trees"));
        fs::create_dir(&repository).unwrap();
        git(&repository, "init --initial-branch main");
        let dir = prepare(&repository);
        let rig = Rig::with(move |builder| configure(builder.worktree_dir(&worktrees))).await;
        let thread = rig.runtime.create_thread("test").cwd(&dir).await.unwrap();
        let (lead, team) = (
            rig.prompt(thread.id(), "begin").await,
            thread.create_team("crew..lock").await.unwrap(),
        );
        Self { rig, team, lead, dir, _scratch: scratch }
    }

    /// A member that has done `work` in its directory, and is idle.
    async fn idle(&self, name: &str, work: impl FnOnce(&Path)) -> Worktree {
        let (_, turn) = self.rig.member(&self.lead, name).await;
        self.finish(turn, work).await
    }

    /// The same, and it has then stopped.
    async fn member(&self, name: &str, work: impl FnOnce(&Path)) -> Worktree {
        let worktree = self.idle(name, work).await;
        self.lead.ok(TeamShutdown::new(name)).await;
        worktree
    }

    /// Gives an idle member another turn.
    async fn again(&self, name: &str, work: impl FnOnce(&Path)) {
        let member = self.lead.say(name, "more").await.thread();
        self.finish(self.rig.turn(member).await, work).await;
    }

    async fn finish(&self, turn: HeldTurn, work: impl FnOnce(&Path)) -> Worktree {
        let info = self.rig.thread(turn.id().thread()).await.info().await.unwrap();
        work(&info.cwd.unwrap());
        let request = self.rig.runtime.request(turn.first()).await.unwrap();
        turn.reply("done").await;
        request.outcome().await.unwrap();
        info.worktree.unwrap()
    }

    async fn merge(&self, name: &str) -> Vec<String> {
        self.lead.ok(TeamMerge::new(name)).await.files
    }

    /// Asserts that a merge is refused and changes nothing, and returns the refusal.
    async fn refusal(&self, name: &str) -> Error {
        let state = || (git(&self.dir, "status --porcelain --ignored"), git(&self.dir, "diff"));
        let before = state();
        let refusal = self.team.merge(name).await.unwrap_err();
        assert_eq!(state(), before, "{refusal}");
        refusal
    }

    /// The files that are left as unmerged.
    async fn unmerged(&self) -> Vec<String> {
        let left = self.lead.ok(ThreadWait::new()).await.left.into_iter();
        let files = left.flat_map(|left| match left.kind {
            LeftKind::Unmerged { changes, .. } if changes.doubt.is_none() => changes.files,
            other => panic!("{other:?}"),
        });
        files.collect()
    }

    async fn kept(&self) -> Vec<String> {
        self.team.cleanup().await.unwrap().kept.into_iter().map(|kept| kept.member).collect()
    }

    fn branches(&self) -> String {
        git(&self.dir, "for-each-ref --format=%(refname:short) refs/heads/teamwake refs/teamwake")
    }
}

async fn appears(file: PathBuf) {
    while !file.exists() {
        tokio::time::sleep(SECOND / 50).await;
    }
}
