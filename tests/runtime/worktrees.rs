//! Members' worktrees, in real repositories whose paths have spaces.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::rig::*;

fn git(dir: &Path, args: &str) -> String {
    let identity =
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgSign=false"];
    let output = Command::new("git")
        .arg("-C")
        .arg(dir)
        .args(identity)
        .args(args.split(' '))
        .output()
        .unwrap();
    assert!(output.status.success(), "git {args}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn commit(dir: &Path, file: &str, content: &str) {
    fs::write(dir.join(file), content).unwrap();
    git(dir, "add --all");
    git(dir, "commit -m change");
}

fn read(dir: &Path, file: &str) -> String {
    fs::read_to_string(dir.join(file)).unwrap()
}

struct Crew {
    rig: Rig,
    team: Team,
    lead: HeldTurn,
    /// The lead's directory.
    dir: PathBuf,
    _scratch: tempfile::TempDir,
}

impl Crew {
    /// A lead in a repository with one commit.
    async fn new() -> Self {
        Self::in_dir(|repository| {
            commit(repository, "shared", "one\ntwo\nthree\n");
            repository.into()
        })
        .await
    }

    async fn in_dir(prepare: impl FnOnce(&Path) -> PathBuf) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let (repository, worktrees) =
            (scratch.path().join("my project"), scratch.path().join("work trees"));
        fs::create_dir(&repository).unwrap();
        git(&repository, "init");
        let dir = prepare(&repository);
        let rig = Rig::with(move |builder| builder.worktree_dir(&worktrees)).await;
        let thread = rig.runtime.create_thread("test").cwd(&dir).await.unwrap();
        let (lead, team) = (
            rig.prompt(thread.id(), "begin").await,
            thread.create_team("crew..lock").await.unwrap(),
        );
        Self { rig, team, lead, dir, _scratch: scratch }
    }

    /// A member that has done `work` in its directory and stopped.
    async fn member(&self, name: &str, work: impl FnOnce(&Path)) -> Worktree {
        let (id, turn) = self.rig.member(&self.lead, name).await;
        let info = self.rig.thread(id).await.info().await.unwrap();
        work(&info.cwd.unwrap());
        turn.reply("done").await;
        assert_eq!(self.lead.call(TeamMerge::new(name)).await, Err(Error::NotStopped(id)));
        self.lead.ok(TeamShutdown::new(name)).await;
        info.worktree.unwrap()
    }

    fn branches(&self) -> String {
        git(&self.dir, "for-each-ref --format=%(refname:short) refs/heads/teamwake refs/teamwake")
    }
}

#[tokio::test(start_paused = true)]
async fn committed_and_uncommitted_work_merges_as_unstaged_changes_and_is_then_removed() {
    let crew = Crew::new().await;
    let alpha = crew
        .member("alpha", |dir| {
            commit(dir, "shared", "ONE\ntwo\nthree\n");
            fs::write(dir.join("--force"), [0, 255, 1]).unwrap();
        })
        .await;
    crew.member("beta.lock", |dir| fs::write(dir.join("a new file"), "new").unwrap()).await;
    fs::write(crew.dir.join("local"), "the lead's own").unwrap();

    assert_eq!(crew.lead.ok(TeamMerge::new("alpha")).await.files, ["--force", "shared"]);
    assert_eq!(crew.lead.ok(TeamMerge::new("alpha")).await.files, [""; 0]);
    crew.team.merge("beta.lock").await.unwrap();
    assert_eq!(
        git(&crew.dir, "status --porcelain"),
        " M shared\n?? --force\n?? \"a new file\"\n?? local\n"
    );
    assert_eq!(
        (read(&crew.dir, "shared"), fs::read(crew.dir.join("--force")).unwrap()),
        ("ONE\ntwo\nthree\n".into(), vec![0, 255, 1])
    );
    assert_eq!(crew.lead.ok(TeamCleanup::new()).await.kept, []);
    assert_eq!((alpha.path.exists(), crew.branches()), (false, String::new()));
}

#[tokio::test(start_paused = true)]
async fn an_overlap_or_a_conflict_leaves_the_leads_directory_as_it_was() {
    let crew = Crew::new().await;
    let beta = crew
        .member("beta", |dir| {
            commit(dir, "shared", "theirs\ntwo\nthree\n");
            commit(dir, "other", "harmless");
        })
        .await;
    fs::write(crew.dir.join("shared"), "ours\ntwo\nthree\n").unwrap();
    assert!(
        matches!(crew.team.merge("beta").await, Err(Error::MergeOverlap { files, .. }) if files == ["shared"])
    );
    git(&crew.dir, "commit -am ours");
    assert!(
        matches!(crew.team.merge("beta").await, Err(Error::MergeConflict { files, .. }) if files == ["shared"])
    );
    assert_eq!(
        (git(&crew.dir, "status --porcelain"), read(&crew.dir, "shared")),
        (String::new(), "ours\ntwo\nthree\n".into())
    );
    assert_eq!(crew.team.cleanup().await.unwrap().kept[0].branch, beta.branch);
}

#[tokio::test(start_paused = true)]
async fn a_commit_from_an_earlier_turn_survives_cleanup_and_can_still_be_merged() {
    let crew = Crew::new().await;
    let (beta, first) = crew.rig.member(&crew.lead, "beta").await;
    let worktree = crew.rig.thread(beta).await.info().await.unwrap().worktree.unwrap();
    commit(&worktree.path, "precious", "work");
    first.reply("committed").await;
    let rig = crew.rig.crash().await;
    rig.prompt(beta, "change nothing").await.reply("nothing changed").await;

    let team = rig.runtime.team(crew.team.id()).await.unwrap();
    let kept = team.cleanup().acknowledge_uncommitted().await.unwrap().kept;
    assert_eq!((&kept[0].branch, &kept[0].path), (&worktree.branch, &None));
    assert_eq!(git(&crew.dir, &format!("show {}:precious", worktree.branch)), "work");
    assert_eq!(team.merge("beta").await.unwrap().files, ["precious"]);
}

#[tokio::test(start_paused = true)]
async fn dirty_detached_and_unreadable_worktrees_are_kept() {
    let crew = Crew::new().await;
    let dirty = crew.member("beta", |dir| fs::write(dir.join("draft"), "unsaved").unwrap()).await;
    // The name is used again, and the first holder's work must not be forgotten.
    let detached = crew
        .member("beta", |dir| {
            git(dir, "checkout --detach");
            commit(dir, "adrift", "work");
        })
        .await;
    let broken =
        crew.member("gamma", |dir| fs::write(dir.join(".git"), "not a link").unwrap()).await;

    let paths = |cleaned: CleanedUp| {
        cleaned.kept.into_iter().map(|kept| kept.path.unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(
        paths(crew.lead.ok(TeamCleanup::new()).await),
        [&dirty, &detached, &broken].map(|worktree| worktree.path.clone())
    );
    assert_eq!(read(&dirty.path, "draft"), "unsaved");
    assert_eq!(
        paths(crew.lead.ok(TeamCleanup::new().acknowledge_uncommitted(true)).await),
        [detached.path, broken.path]
    );
    assert!(!dirty.path.exists());
}

#[tokio::test(start_paused = true)]
async fn a_lead_in_a_subdirectory_of_a_worktree_gets_its_members_work() {
    let crew = Crew::in_dir(|repository| {
        commit(repository, "shared", "one");
        git(repository, "worktree add ../linked");
        let dir = repository.with_file_name("linked").join("sub dir");
        fs::create_dir(&dir).unwrap();
        commit(&dir, "inner", "only on the lead's branch");
        dir
    })
    .await;
    crew.member("beta", |dir| fs::write(dir.join("inner"), read(dir, "inner") + "!").unwrap())
        .await;
    assert_eq!(crew.team.merge("beta").await.unwrap().files, ["sub dir/inner"]);
    assert_eq!(read(&crew.dir, "inner"), "only on the lead's branch!");
}

#[tokio::test(start_paused = true)]
async fn without_a_commit_or_a_repository_members_share_the_directory_and_are_told() {
    let outside = |repository: &Path| repository.parent().unwrap().to_owned();
    for (crew, cause) in [
        (Crew::in_dir(Path::to_owned).await, "has no commit yet"),
        (Crew::in_dir(outside).await, "not in a git repository"),
    ] {
        let spawned = crew.lead.ok(TeamSpawn::new("beta", "work")).await;
        assert!(
            spawned.worktree.is_none() && spawned.note.as_ref().unwrap().contains(cause),
            "{spawned:?}"
        );
        assert_eq!(crew.rig.thread(spawned.thread).await.info().await.unwrap().cwd, Some(crew.dir));
    }
}

#[tokio::test(start_paused = true)]
async fn a_name_like_a_git_option_or_no_wish_for_a_worktree_makes_no_branch() {
    let crew = Crew::new().await;
    assert!(matches!(
        crew.lead.call(TeamSpawn::new("--orphan", "work")).await,
        Err(Error::InvalidName { .. })
    ));
    assert!(matches!(crew.team.merge("--help").await, Err(Error::UnknownMember { .. })));
    crew.rig
        .turn(crew.lead.ok(TeamSpawn::new("reader", "work").worktree(false)).await.thread)
        .await;
    assert_eq!(crew.branches(), "");
}

#[tokio::test(start_paused = true)]
async fn an_ignored_directory_in_the_way_refuses_the_merge_before_any_file_changes() {
    let crew = Crew::new().await;
    commit(&crew.dir, ".gitignore", "vendor/\n");
    fs::create_dir(crew.dir.join("vendor")).unwrap();
    fs::write(crew.dir.join("vendor/library"), "installed").unwrap();
    crew.member("beta", |dir| {
        for file in ["vendor", "shared"] {
            fs::write(dir.join(file), "theirs").unwrap();
        }
    })
    .await;
    assert!(
        matches!(crew.team.merge("beta").await, Err(Error::MergeOverlap { files, .. }) if files == ["vendor"])
    );
    assert_eq!(
        (git(&crew.dir, "status --porcelain"), read(&crew.dir, "vendor/library")),
        (String::new(), "installed".into())
    );
}

#[tokio::test(start_paused = true)]
async fn a_merge_that_fails_half_way_is_undone() {
    let crew = Crew::new().await;
    crew.member("beta", |dir| {
        fs::write(dir.join("shared"), "theirs").unwrap();
        fs::write(dir.join("new.bad"), "cannot be checked out").unwrap();
    })
    .await;
    fs::write(crew.dir.join(".git/info/attributes"), "*.bad filter=broken\n").unwrap();
    for setting in ["clean cat", "smudge false", "required true"] {
        git(&crew.dir, &format!("config filter.broken.{setting}"));
    }
    assert!(matches!(crew.team.merge("beta").await, Err(Error::Git(_))));
    assert_eq!(git(&crew.dir, "status --porcelain"), "");
}

#[tokio::test(start_paused = true)]
async fn a_merge_does_not_bring_back_what_the_lead_has_dropped() {
    let crew = Crew::new().await;
    commit(&crew.dir, "secret", "committed by mistake");
    crew.member("beta", |dir| commit(dir, "new", "work")).await;
    git(&crew.dir, "reset --hard HEAD~");
    assert_eq!(crew.team.merge("beta").await.unwrap().files, ["new"]);
}

#[tokio::test(start_paused = true)]
async fn work_that_git_cannot_merge_is_kept_and_a_cache_is_not() {
    let crew = Crew::new().await;
    commit(&crew.dir, ".gitignore", "notes\nnode_modules/\n");
    let nested = crew
        .member("nested", |dir| {
            git(dir, "init app");
            commit(&dir.join("app"), "only copy", "work");
            commit(dir, "shared", "with a link to app");
            fs::write(dir.join("app/draft"), "more work").unwrap();
        })
        .await;
    crew.member("ignored", |dir| fs::write(dir.join("notes"), "findings").unwrap()).await;
    crew.member("cache", |dir| fs::create_dir_all(dir.join("node_modules/left")).unwrap()).await;
    assert!(
        matches!(crew.team.merge("nested").await, Err(Error::Git(cause)) if cause.contains("nested repository"))
    );

    let names =
        |cleaned: CleanedUp| cleaned.kept.into_iter().map(|kept| kept.member).collect::<Vec<_>>();
    assert_eq!(names(crew.team.cleanup().await.unwrap()), ["nested", "ignored"]);
    assert_eq!(names(crew.team.cleanup().acknowledge_uncommitted().await.unwrap()), ["nested"]);
    assert_eq!(read(&nested.path, "app/only copy"), "work");
}

#[tokio::test(start_paused = true)]
async fn an_inner_teams_work_is_reported_and_can_still_be_merged() {
    let crew = Crew::new().await;
    let (_, middle) = crew.rig.member(&crew.lead, "middle").await;
    let inner =
        crew.rig.runtime.team(middle.ok(TeamCreate::new("inner")).await.team).await.unwrap();
    let spawned = middle.ok(TeamSpawn::new("low", "work")).await;
    let work = crew.rig.turn(spawned.thread).await;
    commit(&spawned.worktree.unwrap().path, "precious", "work");
    work.reply("done").await;
    middle.ok(TeamShutdown::new("low")).await;

    let kept = crew.team.cleanup().force().await.unwrap().kept;
    assert_eq!(kept.iter().map(|kept| &kept.member).collect::<Vec<_>>(), ["low", "middle"]);
    inner.merge("low").await.unwrap();
    assert_eq!(crew.team.merge("middle").await.unwrap().files, ["precious"]);
}

fn unmerged(outcome: &Outcome) -> Vec<(&str, &[String])> {
    let unmerged = outcome.left().iter().map(|left| match &left.kind {
        LeftKind::Unmerged { member, changes, .. } => (member.as_str(), &changes.files[..]),
        other => panic!("{other:?}"),
    });
    unmerged.collect()
}

#[tokio::test(start_paused = true)]
async fn work_is_left_until_it_reaches_the_leads_directory_by_any_means() {
    for means in ["none", "team_merge", "git merge", "a copy"] {
        let crew = Crew::new().await;
        let worktree = crew.member("alpha", |dir| commit(dir, "new", "work")).await;
        let waited = crew.lead.ok(ThreadWait::new()).await;
        assert_eq!(unmerged(&waited.outcomes[0]), [("alpha", &["new".to_owned()][..])]);
        match means {
            "team_merge" => drop(crew.lead.ok(TeamMerge::new("alpha")).await),
            "git merge" => drop(git(&crew.dir, &format!("merge {}", worktree.branch))),
            "a copy" => fs::write(crew.dir.join("new"), "work").unwrap(),
            _ => {}
        }
        let request = crew.rig.runtime.request(crew.lead.first()).await.unwrap();
        crew.lead.reply("done").await;
        let outcome = request.outcome().await.unwrap();
        assert_eq!(unmerged(&outcome).len(), usize::from(means == "none"), "{means}");
    }
}

#[tokio::test(start_paused = true)]
async fn changes_refusals_and_discards_are_events() {
    let crew = Crew::new().await;
    crew.member("alpha", |dir| fs::write(dir.join("shared"), "alpha's").unwrap()).await;
    commit(&crew.dir, "shared", "the lead's");
    crew.team.merge("alpha").await.unwrap_err();
    crew.team.cleanup().acknowledge_uncommitted().await.unwrap();
    let events = crew.rig.events().await;
    let told = events.iter().filter_map(|event| match event {
        EventKind::FilesChanged { changes, .. } => Some(format!("changed {:?}", changes.files)),
        EventKind::MergeRefused { .. } => Some("refused".into()),
        EventKind::WorkDiscarded { changes, .. } => Some(format!("discarded {:?}", changes.files)),
        _ => None,
    });
    assert!(told.eq([r#"changed ["shared"]"#, "refused", r#"discarded ["shared"]"#]), "{events:?}");
}

#[tokio::test(start_paused = true)]
async fn work_from_below_and_from_an_earlier_team_is_left_until_it_is_merged_all_the_way() {
    let crew = Crew::new().await;
    let (middle, turn) = crew.rig.member(&crew.lead, "middle").await;
    turn.ok(TeamCreate::new("inner")).await;
    let (leaf, work) = crew.rig.member(&turn, "leaf").await;
    let dir = crew.rig.thread(leaf).await.info().await.unwrap().cwd.unwrap();
    fs::write(dir.join("new"), "work").unwrap();
    assert_eq!(work.call(TeamMerge::new(leaf.to_string())).await, Err(Error::NotLead));
    work.reply("done").await;
    turn.ok(ThreadWait::new()).await;
    turn.reply("done").await;
    crew.lead.ok(ThreadWait::new()).await;
    crew.lead.ok(TeamCleanup::new()).await;
    crew.lead.ok(TeamCreate::new("next")).await;

    for member in [leaf, middle] {
        let left = crew.lead.ok(ThreadWait::new()).await.left;
        assert!(
            matches!(left[..], [Left { kind: LeftKind::Unmerged { thread, .. }, .. }] if thread == member),
            "{left:?}"
        );
        crew.lead.ok(TeamMerge::new(member.to_string())).await;
    }
    assert_eq!(crew.lead.ok(ThreadWait::new()).await.left, []);
    assert_eq!(read(&crew.dir, "new"), "work");
}

#[cfg(unix)]
#[tokio::test]
async fn a_hook_that_hangs_holds_no_slot_and_no_other_repository() {
    use std::os::unix::fs::PermissionsExt;

    let configure = |builder: Builder| builder.limit(Limit::ConcurrentTurns, 1).max_attempts(1);
    let scratch = tempfile::tempdir().unwrap();
    let worktrees = scratch.path().join("worktrees");
    let rig =
        Rig::with(move |it| configure(it).start_timeout(SECOND).worktree_dir(&worktrees)).await;
    let mut teams = Vec::new();
    for name in ["stuck", "free"] {
        let dir = scratch.path().join(name);
        git(scratch.path(), &format!("init {name}"));
        commit(&dir, "file", "text");
        let lead = rig.runtime.create_thread("test").cwd(dir).await.unwrap();
        teams.push(lead.create_team("crew").await.unwrap());
    }
    let hook = scratch.path().join("stuck/.git/hooks/post-checkout");
    let script = "#!/bin/sh\ntouch \"$0.runs\"\nwhile [ -e \"$0\" ]; do sleep 0.1; done\n";
    fs::write(&hook, script).unwrap();
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();

    let (first, _) = teams[0].spawn("first", "work").await.unwrap();
    while !hook.with_extension("runs").exists() {
        tokio::time::sleep(SECOND / 50).await;
    }
    let (_, queued) = teams[0].spawn("second", "work").await.unwrap();
    assert!(queued.outcome().await.unwrap().text.contains("a hook may be hanging"));
    let (other, _) = teams[1].spawn("other", "work").await.unwrap();
    rig.turn(other.id()).await.reply("").await;
    fs::remove_file(hook).unwrap();
    rig.turn(first.id()).await;
}
