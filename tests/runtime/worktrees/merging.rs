//! Merging three ways into the lead's directory.

use super::*;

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
async fn a_merge_does_not_bring_back_what_the_lead_has_dropped() {
    let crew = Crew::new().await;
    commit(&crew.dir, "secret", "committed by mistake");
    crew.member("beta", |dir| commit(dir, "new", "work")).await;
    git(&crew.dir, "reset --hard HEAD~");
    assert_eq!(crew.team.merge("beta").await.unwrap().files, ["new"]);
}

#[tokio::test(start_paused = true)]
async fn an_inner_teams_work_is_reported_and_can_still_be_merged() {
    let crew = Crew::new().await;
    let (_, middle) = crew.rig.member(&crew.lead, "middle").await;
    let inner =
        crew.rig.runtime.team(middle.ok(TeamCreate::new("inner")).await.team).await.unwrap();
    let spawned = middle.ok(TeamSpawn::new("low", "work")).await;
    let work = crew.rig.turn(spawned.thread).await;
    commit(work.thread().cwd.as_ref().unwrap(), "precious", "work");
    work.reply("done").await;
    middle.ok(TeamShutdown::new("low")).await;

    let kept = crew.team.cleanup().force().await.unwrap().kept;
    assert_eq!(kept.iter().map(|kept| &kept.member).collect::<Vec<_>>(), ["low", "middle"]);
    inner.merge("low").await.unwrap();
    assert_eq!(crew.team.merge("middle").await.unwrap().files, ["precious"]);
}

#[tokio::test(start_paused = true)]
async fn two_members_and_the_user_change_one_file_with_no_commit_between() {
    let crew = Crew::new().await;
    edit(&crew.dir, "shared", "seven", "before the members began");
    crew.idle("alpha", |dir| edit(dir, "shared", "one", "alpha")).await;
    crew.idle("beta", |dir| edit(dir, "shared", "three", "beta")).await;
    edit(&crew.dir, "shared", "five", "the user");
    git(&crew.dir, "add shared");
    let staged = git(&crew.dir, "diff --cached");
    for member in ["alpha", "beta"] {
        assert_eq!(crew.merge(member).await, ["shared"]);
    }
    let all = "alpha\ntwo\nbeta\nfour\nthe user\nsix\nbefore the members began\n";
    assert_eq!(read(&crew.dir, "shared"), all);
    assert_eq!(git(&crew.dir, "diff --cached"), staged);
    assert_eq!(git(&crew.dir, "rev-list --count HEAD"), "1\n");
    assert_eq!((crew.unmerged().await, crew.kept().await), (vec![], vec![]));
}

#[tokio::test(start_paused = true)]
async fn an_idle_member_is_merged_again_for_what_it_has_done_since() {
    let crew = Crew::new().await;
    crew.idle("alpha", |dir| {
        edit(dir, "shared", "one", "first");
        for file in ["kept", "dropped by the user", "dropped by the member"] {
            write(dir, file, file);
        }
    })
    .await;
    crew.merge("alpha").await;
    fs::remove_file(crew.dir.join("dropped by the user")).unwrap();
    edit(&crew.dir, "shared", "seven", "the user");
    crew.again("alpha", |dir| {
        edit(dir, "shared", "first", "second");
        edit(dir, "kept", "kept", "changed");
        fs::remove_file(dir.join("dropped by the member")).unwrap();
    })
    .await;
    let changed = ["dropped by the member", "kept", "shared"];
    assert_eq!(crew.unmerged().await, changed);
    assert_eq!(crew.merge("alpha").await, changed);
    assert_eq!(
        read(&crew.dir, "shared"),
        LINES.replace("one", "second").replace("seven", "the user")
    );
    assert_eq!(git(&crew.dir, "status --porcelain"), " M shared\n?? kept\n");
}

#[tokio::test(start_paused = true)]
async fn a_member_at_work_or_with_a_child_at_work_is_not_merged() {
    let crew = Crew::new().await;
    let (alpha, turn) = crew.rig.member(&crew.lead, "alpha").await;
    assert_eq!(crew.refusal("alpha").await, Error::NotStopped(alpha));
    crew.finish(turn, |dir| write(dir, "new", "work")).await;

    let (child, _) = crew.rig.thread(alpha).await.spawn("help").await.unwrap();
    let turn = crew.rig.turn(child.id()).await;
    assert_eq!(crew.refusal("alpha").await, Error::NotStopped(child.id()));
    let request = crew.rig.runtime.request(turn.first()).await.unwrap();
    turn.reply("done").await;
    request.outcome().await.unwrap();
    assert_eq!(crew.merge("alpha").await, ["new"]);
}

#[tokio::test(start_paused = true)]
async fn a_conflict_changes_nothing_and_its_advice_resolves_it() {
    let crew = Crew::new().await;
    write(&crew.dir, "notes", "untracked");
    crew.idle("alpha", |dir| {
        edit(dir, "shared", "one", "alpha");
        write(dir, "from alpha", "new");
    })
    .await;
    crew.idle("beta", |dir| {
        edit(dir, "shared", "one", "beta");
        write(dir, "from beta", "harmless");
    })
    .await;
    crew.merge("alpha").await;
    let refusal = crew.refusal("beta").await;
    assert!(matches!(&refusal, Error::MergeConflict { files, .. } if *files == ["shared"]));

    let told = refusal.to_string();
    assert!(told.contains("team_message"), "{told}");
    let merge = told.split('`').nth(1).unwrap().strip_prefix("git ").unwrap();
    crew.again("beta", |dir| {
        git(dir, "add --all");
        git(dir, "commit -m work");
        assert!(!try_git(dir, merge).status.success());
        assert_eq!(read(dir, "from alpha"), "new");
        commit(dir, "shared", &LINES.replace("one", "alpha and beta"));
    })
    .await;
    edit(&crew.dir, "shared", "seven", "meanwhile");
    assert_eq!(crew.merge("beta").await, ["from beta", "shared"]);
    let both = LINES.replace("one", "alpha and beta").replace("seven", "meanwhile");
    assert_eq!([read(&crew.dir, "shared"), read(&crew.dir, "notes")], [&both, "untracked"]);
    assert_eq!(crew.kept().await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn an_edit_follows_a_file_that_either_side_has_moved() {
    for (member_moves, how) in [(true, "git"), (false, "git"), (false, "mv")] {
        let crew = Crew::new().await;
        let rename = |dir: &Path| match how {
            "git" => drop(git(dir, "mv shared moved")),
            _ => fs::rename(dir.join("shared"), dir.join("moved")).unwrap(),
        };
        let change = |dir: &Path| edit(dir, "shared", "one", "edited");
        crew.idle("alpha", |dir| if member_moves { rename(dir) } else { change(dir) }).await;
        if member_moves {
            change(&crew.dir)
        } else {
            rename(&crew.dir)
        }
        crew.merge("alpha").await;
        assert_eq!(read(&crew.dir, "moved"), LINES.replace("one", "edited"));
        assert!(!crew.dir.join("shared").exists());
    }
}

#[tokio::test(start_paused = true)]
async fn a_member_may_take_in_the_leads_commits_and_rewrite_its_own() {
    for update in ["merge main", "rebase main", "commit --amend -m reworded"] {
        let crew = Crew::new().await;
        write(&crew.dir, "draft", "the user's");
        git(&crew.dir, "add draft");
        crew.idle("alpha", |dir| edit(dir, "shared", "one", "first")).await;
        crew.merge("alpha").await;
        write(&crew.dir, "later", "committed");
        git(&crew.dir, "add later");
        git(&crew.dir, "commit -m later later");
        crew.again("alpha", |dir| {
            git(dir, update);
            edit(dir, "shared", "first", "second");
        })
        .await;
        write(&crew.dir, "later", "changed since");
        assert_eq!(crew.merge("alpha").await, ["shared"], "{update}");
        assert_eq!(read(&crew.dir, "shared"), LINES.replace("one", "second"));
    }
}

#[tokio::test(start_paused = true)]
async fn files_links_and_directories_may_take_each_others_place() {
    let crew = Crew::new().await;
    commit(&crew.dir, "dir/deep/file", "in a directory");
    commit(&crew.dir, "gone/last", "the last of its directory");
    symlink("dir", crew.dir.join("link")).unwrap();
    commit(&crew.dir, "tool", "a script");
    let odd =
        Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"a\n\"*\xff"));
    crew.idle("alpha", |dir| {
        git(dir, "rm -r dir gone link shared");
        write(dir, "dir", "now a file");
        write(dir, "shared/inner", "now a directory");
        write(dir, "link/deep/file", "not through the link");
        symlink("/etc/hostname", dir.join("outside")).unwrap();
        fs::set_permissions(dir.join("tool"), fs::Permissions::from_mode(0o755)).unwrap();
        // Some file systems take only UTF-8.
        let _ = fs::write(dir.join(odd), "odd");
    })
    .await;
    crew.merge("alpha").await;
    let contents = ["dir", "shared/inner", "link/deep/file"].map(|file| read(&crew.dir, file));
    assert_eq!(contents, ["now a file", "now a directory", "not through the link"]);
    assert_eq!(fs::read_link(crew.dir.join("outside")).unwrap(), Path::new("/etc/hostname"));
    assert!(git(&crew.dir, "diff tool").contains("new mode 100755"));
    assert!(!crew.dir.join("gone").exists());
    assert_eq!(crew.dir.join(odd).exists(), cfg!(target_os = "linux"));
    assert_eq!(crew.unmerged().await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_sparse_checkout_takes_changes_inside_and_outside_its_cone() {
    agents_on_this_disk();
    for index in ["--no-sparse-index", "--sparse-index"] {
        let crew = Crew::new().await;
        for file in ["app/main", "lib/edited", "lib/deleted", "lib/untouched"] {
            commit(&crew.dir, file, "old");
        }
        git(&crew.dir, &format!("sparse-checkout set {index} app"));
        crew.idle("alpha", |dir| {
            assert!(!dir.join("lib").exists());
            write(dir, "app/main", "new");
            write(dir, "docs/outside", "new");
        })
        .await;
        assert_eq!(crew.merge("alpha").await, ["app/main", "docs/outside"]);
        crew.again("alpha", |dir| {
            git(dir, "sparse-checkout disable");
            write(dir, "lib/edited", "new");
            fs::remove_file(dir.join("lib/deleted")).unwrap();
        })
        .await;
        assert_eq!(crew.merge("alpha").await, ["lib/deleted", "lib/edited"]);
        let status = " M app/main\n D lib/deleted\n M lib/edited\n?? docs/\n";
        assert_eq!(git(&crew.dir, "status --porcelain"), status);
    }
}

#[tokio::test]
async fn a_turn_does_not_end_before_a_merge_that_it_has_dropped() {
    agents_on_this_disk();
    let crew = Crew::new().await;
    commit(&crew.dir, ".gitattributes", "shared filter=slow\n");
    crew.idle("alpha", |dir| edit(dir, "shared", "one", "alpha")).await;
    let gate = crew.dir.join(".git/gate");
    script(&gate, r#"touch "$0.waits"; while [ -e "$0" ]; do sleep 0.02; done; cat"#);
    filter(&crew.dir, "slow", "cat", ".git/gate");
    tokio::select! {
        merged = crew.lead.call(TeamMerge::new("alpha")) => panic!("{merged:?}"),
        () = appears(gate.with_extension("waits")) => {}
    }
    let turn = crew.lead.id();
    crew.lead.reply("done").await;
    tokio::time::sleep(3 * SECOND).await;
    assert_eq!(crew.rig.runtime.turn(turn).await.unwrap().end, None);
    fs::remove_file(gate).unwrap();
    while crew.rig.runtime.turn(turn).await.unwrap().end.is_none() {
        tokio::time::sleep(SECOND / 50).await;
    }
    assert!(read(&crew.dir, "shared").starts_with("alpha"));
}

#[tokio::test(start_paused = true)]
async fn resolving_a_conflict_brings_back_no_edit_that_the_user_has_dropped() {
    let crew = Crew::new().await;
    edit(&crew.dir, "shared", "one", "an experiment");
    let alpha = crew.idle("alpha", |dir| commit(dir, "new", "the member's")).await;
    git(&crew.dir, "checkout shared");
    write(&crew.dir, "new", "the user's");
    crew.refusal("alpha").await;
    crew.again("alpha", |dir| {
        try_git(dir, &format!("merge refs/teamwake/lead/{}", alpha.branch));
        commit(dir, "new", "both");
    })
    .await;
    assert_eq!(crew.merge("alpha").await, ["new"]);
}
