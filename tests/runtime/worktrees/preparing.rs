//! What a new worktree starts with.

use super::*;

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
async fn a_reviewer_sees_what_was_merged_and_what_the_lead_has_not_committed() {
    let crew = Crew::new().await;
    commit(&crew.dir, "obsolete", "old");
    crew.idle("alpha", |dir| write(dir, "src/schema", LINES)).await;
    crew.merge("alpha").await;
    edit(&crew.dir, "shared", "one", "uncommitted");
    write(&crew.dir, "docs/spec", "untracked");
    fs::remove_file(crew.dir.join("obsolete")).unwrap();
    let status = git(&crew.dir, "status --porcelain");

    crew.idle("reviewer", |dir| {
        for file in ["src/schema", "shared", "docs/spec"] {
            assert_eq!(read(dir, file), read(&crew.dir, file));
        }
        assert!(!dir.join("obsolete").exists());
    })
    .await;
    assert_eq!((crew.unmerged().await, git(&crew.dir, "status --porcelain")), (vec![], status));
    crew.again("reviewer", |dir| drop(git(dir, "mv src/schema src/renamed"))).await;
    assert_eq!(crew.merge("reviewer").await, ["src/renamed", "src/schema"]);
    assert_eq!(crew.kept().await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn from_head_a_member_sees_only_commits_and_settings() {
    let crew = Crew::with(|builder| builder.worktree_start(WorktreeStart::Head)).await;
    edit(&crew.dir, "shared", "one", "uncommitted");
    for file in ["untracked", "opencode.json"] {
        write(&crew.dir, file, "{}");
    }
    crew.idle("alpha", |dir| {
        assert_eq!([read(dir, "shared"), read(dir, "opencode.json")], [LINES, "{}"]);
        assert!(!dir.join("untracked").exists());
        edit(dir, "shared", "seven", "alpha");
    })
    .await;
    assert_eq!(crew.merge("alpha").await, ["shared"]);
    assert!(read(&crew.dir, "shared").starts_with("uncommitted"));
}

#[tokio::test(start_paused = true)]
async fn the_lead_is_told_of_an_untracked_file_that_is_too_large_to_lend() {
    let crew = Crew::new().await;
    fs::File::create(crew.dir.join("dataset")).unwrap().set_len(1 << 30).unwrap();
    for file in ["state/format", "state/store/conf", "state/server.json", "node_modules/file"] {
        write(&crew.dir, file, file);
    }
    let spawned = crew.lead.ok(TeamSpawn::new("alpha", "work")).await;
    assert!(spawned.note.unwrap().contains(r#"lacks 1 of your untracked files"#));
    let turn = crew.rig.turn(spawned.thread).await;
    assert_eq!(git(turn.thread().cwd.as_ref().unwrap(), "status --porcelain"), "");
}

#[tokio::test(start_paused = true)]
async fn settings_copies_and_what_setup_made_are_there_and_are_no_work() {
    let configure = |builder: Builder| {
        let setup = "test -e .env && mkdir deps && touch deps/a generated && echo again >> ../lock";
        builder.worktree_copy([".env*", "certs", "absent"]).worktree_setup(["sh", "-c", setup])
    };
    let given = [
        "app/.env",
        ".env.local",
        "app/certs/deep/key",
        "opencode.json",
        ".claude/settings.local.json",
        "app/.gemini/settings.json",
        ".codex/config.toml",
    ];
    let crew = Crew::start(configure, |top| {
        let ignored = ".env*\ncerts\ndeps\nother\nopencode.json\n.claude\n.gemini\n.codex\n";
        write(top, ".gitignore", ignored);
        write(top, "lock", "first\n");
        commit(top, "app/main", "code");
        for file in given.iter().chain(&["other", ".claude/worktrees/old/file"]) {
            write(top, file, file);
        }
        top.join("app")
    })
    .await;
    crew.idle("reader", |dir| {
        let top = dir.parent().unwrap();
        assert_eq!(given.map(|file| read(top, file)), given);
        assert!(dir.join("deps/a").exists());
        assert!(!top.join("other").exists() && !top.join(".claude/worktrees").exists());
    })
    .await;
    assert_eq!(crew.unmerged().await, [""; 0]);

    crew.idle("writer", |dir| {
        for file in [".env", "deps/b", "../.claude/written by the agent"] {
            write(dir, file, "changed");
        }
        git(dir, "add --force .env");
        commit(dir, "main", "new code");
    })
    .await;
    assert_eq!(crew.merge("writer").await, ["app/main"]);
    assert_eq!(crew.kept().await, [""; 0]);
    assert_eq!((read(&crew.dir, ".env"), crew.branches()), ("app/.env".into(), String::new()));
}

#[tokio::test(start_paused = true)]
async fn a_setup_that_fails_is_tried_afresh_and_then_told_with_its_output() {
    agents_on_this_disk();
    let crew = Crew::with(|builder| {
        let setup = r#"test ! -e half && touch half && cat "$TEAMWAKE_LEAD_DIR/.git/ready""#;
        builder.worktree_setup(["sh", "-c", setup]).max_attempts(2)
    })
    .await;
    let (member, request) = crew.team.spawn("alpha", "work").await.unwrap();
    let told = request.outcome().await.unwrap().text;
    assert!(told.contains("setup failed") && told.contains(".git/ready"), "{told}");

    write(&crew.dir, ".git/ready", "");
    member.resume(Scope::Thread).await.unwrap();
    request.retry().await.unwrap();
    crew.rig.turn(member.id()).await;
}

#[tokio::test]
async fn a_slow_setup_holds_up_no_other_member_and_ends_with_its_own() {
    agents_on_this_disk();
    let crew = Crew::with(|builder| {
        let setup = r#"case $TEAMWAKE_BRANCH in */slow-*) touch "$TEAMWAKE_LEAD_DIR/.git/runs"; sleep 600; esac"#;
        builder.worktree_setup(["sh", "-c", setup])
    })
    .await;
    crew.team.spawn("slow", "work").await.unwrap();
    appears(crew.dir.join(".git/runs")).await;
    crew.idle("quick", |_| ()).await;
    assert_eq!(crew.team.cleanup().force().await.unwrap().kept, []);
    assert_eq!(crew.branches(), "");
}

#[tokio::test]
async fn a_copy_from_outside_the_project_is_refused_at_the_start() {
    for pattern in ["../secrets", "/etc/passwd", ""] {
        let builder = TestStore::new().builder().worktree_copy([pattern]);
        assert!(builder.start().await.unwrap_err().to_string().contains("cannot copy"));
    }
}

#[tokio::test(start_paused = true)]
async fn no_branch_of_the_users_is_in_the_way() {
    for branch in ["teamwake", "teamwake/crew--lock"] {
        let crew = Crew::new().await;
        git(&crew.dir, &format!("checkout -b {branch}"));
        git(&crew.dir, "branch teamwake-2");
        let alpha = crew.member("alpha", |dir| commit(dir, "new", "work")).await;
        assert!(alpha.branch.starts_with("teamwake-3/crew--lock/alpha-"));
        assert_eq!((crew.merge("alpha").await, crew.kept().await), (vec!["new".into()], vec![]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_hook_has_the_users_environment_and_may_fail() {
    agents_on_this_disk();
    let crew = Crew::new().await;
    let hook = crew.dir.join(".git/hooks/post-checkout");
    script(&hook, r#"env > "$0.env"; git ls-files 'sha*' > listed; exit 1"#);
    crew.idle("alpha", |dir| assert_eq!(read(dir, "listed"), "shared\n")).await;
    let env = fs::read_to_string(hook.with_extension("env")).unwrap();
    for name in ["GIT_LITERAL_PATHSPECS", "GIT_CONFIG_PARAMETERS", "GIT_INDEX_FILE", "LC_ALL"] {
        let seen = env.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
        assert!(seen.is_none() || seen == std::env::var(name).ok().as_deref(), "{name}");
    }
    assert_eq!(crew.unmerged().await, [""; 0]);
}

#[tokio::test]
async fn a_hook_that_hangs_holds_no_slot_and_no_other_repository() {
    agents_in_process();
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
    script(&hook, r#"touch "$0.runs"; while [ -e "$0" ]; do sleep 0.1; done"#);

    let (first, _) = teams[0].spawn("first", "work").await.unwrap();
    appears(hook.with_extension("runs")).await;
    let (_, queued) = teams[0].spawn("second", "work").await.unwrap();
    assert!(queued.outcome().await.unwrap().text.contains("a hook may be hanging"));
    let (other, _) = teams[1].spawn("other", "work").await.unwrap();
    rig.turn(other.id()).await.reply("").await;
    fs::remove_file(hook).unwrap();
    rig.turn(first.id()).await;
}
