//! A merge never harms the user's files.

use super::*;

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
async fn an_edit_that_git_overlooks_is_merged_like_any_other() {
    for hiding in ["--assume-unchanged", "--skip-worktree", "same size and time"] {
        let crew = Crew::new().await;
        let file = fs::File::options().write(true).open(crew.dir.join("shared")).unwrap();
        let long_ago = std::time::UNIX_EPOCH + HOUR;
        file.set_modified(long_ago).unwrap();
        git(&crew.dir, "config core.trustctime false");
        git(&crew.dir, "update-index --refresh");
        if hiding.starts_with("--") {
            git(&crew.dir, &format!("update-index {hiding} shared"));
        }
        crew.idle("far", |dir| edit(dir, "shared", "seven", "far")).await;
        crew.idle("near", |dir| edit(dir, "shared", "one", "near")).await;
        crew.idle("deletes", |dir| drop(git(dir, "rm shared"))).await;
        edit(&crew.dir, "shared", "one", "ONE");
        file.set_modified(long_ago).unwrap();
        assert_eq!(git(&crew.dir, "status --porcelain"), "");

        for member in ["near", "deletes"] {
            assert!(matches!(crew.refusal(member).await, Error::MergeConflict { .. }), "{hiding}");
        }
        crew.merge("far").await;
        assert_eq!(read(&crew.dir, "shared"), LINES.replace("one", "ONE").replace("seven", "far"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_members_own_hidden_edit_is_work() {
    let crew = Crew::new().await;
    crew.idle("alpha", |dir| {
        git(dir, "update-index --assume-unchanged shared");
        edit(dir, "shared", "one", "hidden");
    })
    .await;
    assert_eq!(crew.merge("alpha").await, ["shared"]);
}

#[tokio::test(start_paused = true)]
async fn what_git_does_not_store_of_a_file_survives() {
    let crew = Crew::new().await;
    filter(&crew.dir, "strip", "grep -v output", "cat");
    write(&crew.dir, ".gitattributes", "notebook* filter=strip\nwindows text\n");
    for file in ["notebook", "notebook2", "windows"] {
        commit(&crew.dir, file, &format!("{file}\n{LINES}"));
    }
    crew.idle("alpha", |dir| {
        for file in ["notebook", "windows", "shared"] {
            edit(dir, file, "one", "alpha");
        }
    })
    .await;
    crew.idle("deletes", |dir| drop(git(dir, "rm notebook2"))).await;
    for file in ["notebook", "notebook2"] {
        edit(&crew.dir, file, "seven\n", "seven\nan hour's output\n");
    }
    write(&crew.dir, "windows", &read(&crew.dir, "windows").replace('\n', "\r\n"));
    fs::set_permissions(crew.dir.join("shared"), fs::Permissions::from_mode(0o600)).unwrap();

    crew.merge("alpha").await;
    let merged = LINES.replace("one", "alpha");
    assert_eq!(read(&crew.dir, "notebook"), format!("notebook\n{merged}an hour's output\n"));
    assert_eq!(read(&crew.dir, "windows"), format!("windows\n{merged}").replace('\n', "\r\n"));
    assert_eq!(crew.dir.join("shared").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(matches!(crew.refusal("deletes").await, Error::MergeOverlap { .. }));
}

#[tokio::test(start_paused = true)]
async fn nothing_is_written_over_an_untracked_or_ignored_file_or_through_a_link() {
    let crew = Crew::new().await;
    commit(&crew.dir, ".gitignore", "secret\nout\n");
    for file in ["notes", "secret", "out/file"] {
        crew.idle(&file.replace('/', "-"), |dir| {
            write(dir, file, "the member's");
            git(dir, &format!("add --force {file}"));
        })
        .await;
    }
    let elsewhere = crew.dir.with_file_name("elsewhere");
    write(&elsewhere, "file", "the user's");
    symlink(&elsewhere, crew.dir.join("out")).unwrap();
    for file in ["notes", "secret", "out/file"] {
        write(&crew.dir, file, "the user's");
        crew.refusal(&file.replace('/', "-")).await;
        assert_eq!(read(&crew.dir, file), "the user's");
    }
}

#[tokio::test(start_paused = true)]
async fn a_merge_that_fails_at_its_last_step_puts_the_same_bytes_back() {
    let crew = Crew::new().await;
    commit(&crew.dir, "dir/deleted", "old");
    git(&crew.dir, "update-index --assume-unchanged shared");
    let alpha = crew
        .idle("alpha", |dir| {
            edit(dir, "shared", "one", "alpha");
            git(dir, "rm -r dir");
            write(dir, "dir", "now a file");
            write(dir, "new/deep/file", "new");
        })
        .await;
    edit(&crew.dir, "shared", "seven", "hidden");
    let lock = format!(".git/refs/teamwake/merged/{}.lock", alpha.branch);
    write(&crew.dir, &lock, "");
    assert!(matches!(crew.refusal("alpha").await, Error::Git(_)));
    assert_eq!(read(&crew.dir, "shared"), LINES.replace("seven", "hidden"));
    assert!(!crew.dir.join("new").exists());

    fs::remove_file(crew.dir.join(lock)).unwrap();
    assert_eq!(crew.merge("alpha").await, ["dir", "dir/deleted", "new/deep/file", "shared"]);
}

#[tokio::test(start_paused = true)]
async fn an_edit_that_is_saved_during_a_merge_is_not_overwritten() {
    agents_on_this_disk();
    let crew = Crew::new().await;
    commit(&crew.dir, ".gitattributes", "shared filter=editor\n");
    crew.idle("alpha", |dir| {
        edit(dir, "shared", "one", "alpha");
        write(dir, "earlier", "is written first");
    })
    .await;
    // The merge runs this after it has read the file, and before it writes it.
    script(&crew.dir.join(".git/editor"), "echo saved >> shared; cat");
    filter(&crew.dir, "editor", "cat", ".git/editor");
    assert!(matches!(crew.team.merge("alpha").await, Err(Error::MergeOverlap { .. })));
    assert_eq!(read(&crew.dir, "shared"), format!("{LINES}saved\n"));
    assert!(!crew.dir.join("earlier").exists());
}

#[tokio::test(start_paused = true)]
async fn a_member_that_tidies_its_checkout_undoes_nothing_of_the_leads() {
    for tidy in ["checkout .", "stash --include-untracked", "clean -fdx", "reset --hard main"] {
        let crew = Crew::new().await;
        edit(&crew.dir, "shared", "seven", "the user");
        write(&crew.dir, "notes", "untracked");
        crew.idle("alpha", |dir| {
            edit(dir, "shared", "one", "first");
            write(dir, "made", "merged");
        })
        .await;
        crew.merge("alpha").await;
        crew.again("alpha", |dir| {
            git(dir, tidy);
            edit(dir, "shared", "four", "second");
        })
        .await;
        assert_eq!(crew.merge("alpha").await, ["shared"], "{tidy}");
        let all = "first\ntwo\nthree\nsecond\nfive\nsix\nthe user\n";
        let contents = ["shared", "notes", "made"].map(|file| read(&crew.dir, file));
        assert_eq!(contents, [all, "untracked", "merged"], "{tidy}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_leads_untracked_files_are_lent_and_never_stored() {
    let crew = Crew::new().await;
    for file in ["private", "deleted", "draft"] {
        write(&crew.dir, file, &format!("{file}\n{LINES}"));
    }
    crew.idle("alpha", |dir| {
        assert_eq!(read(dir, "private"), read(&crew.dir, "private"));
        edit(dir, "draft", "one", "alpha");
        fs::remove_file(dir.join("deleted")).unwrap();
    })
    .await;
    write(&crew.dir, "later", "private too");
    edit(&crew.dir, "draft", "seven", "the user");
    let merged = crew.team.merge("alpha").await.unwrap();
    assert_eq!((skipped(&merged), &merged.files), (vec!["deleted"], &vec!["draft".to_owned()]));
    assert!(read(&crew.dir, "draft").contains("alpha\ntwo\nthree\nfour\nfive\nsix\nthe user"));
    assert_eq!(crew.kept().await, [""; 0]);
    assert_eq!(["private", "deleted", "later"].map(|file| is_stored(&crew.dir, file)), [false; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_file_that_the_member_only_stops_tracking_is_not_deleted() {
    let crew = Crew::new().await;
    crew.idle("alpha", |dir| {
        git(dir, "rm --cached shared");
        commit(dir, ".gitignore", "shared\n");
    })
    .await;
    let merged = crew.team.merge("alpha").await.unwrap();
    assert_eq!(skipped(&merged), ["shared"]);
    assert_eq!(
        (merged.files, read(&crew.dir, "shared")),
        (vec![".gitignore".into()], LINES.into())
    );
}

#[tokio::test(start_paused = true)]
async fn a_member_that_checks_out_the_last_commits_files_undoes_no_edit_of_the_users() {
    let crew = Crew::new().await;
    edit(&crew.dir, "shared", "one", "the user");
    crew.idle("alpha", |dir| drop(git(dir, "checkout main -- ."))).await;
    for file in ["first", "second"] {
        crew.again("alpha", |dir| write(dir, file, "work")).await;
        let merged = crew.team.merge("alpha").await.unwrap();
        assert_eq!((skipped(&merged), &merged.files), (vec!["shared"], &vec![file.to_owned()]));
    }
    assert_eq!(crew.kept().await, [""; 0]);
    assert!(read(&crew.dir, "shared").starts_with("the user"));
}

#[tokio::test(start_paused = true)]
async fn merged_work_survives_tidying_whatever_state_the_worktree_was_in() {
    for state in ["another branch", "detached", "locked", "lost"] {
        let crew = Crew::new().await;
        let alpha = crew
            .idle("alpha", |dir| {
                edit(dir, "shared", "one", "first");
                write(dir, "made", "merged");
            })
            .await;
        let lock = Path::new(git(&alpha.path, "rev-parse --git-dir").trim()).join("index.lock");
        match state {
            "another branch" => drop(git(&alpha.path, "checkout -b feature")),
            "detached" => drop(git(&alpha.path, "checkout --detach")),
            "locked" => fs::write(&lock, "").unwrap(),
            _ => fs::remove_dir_all(&alpha.path).unwrap(),
        }
        assert_eq!(crew.merge("alpha").await, ["made", "shared"]);
        let _ = fs::remove_file(lock);
        for file in ["second", "third"] {
            crew.again("alpha", |dir| {
                git(dir, "stash --include-untracked");
                write(dir, file, "work");
            })
            .await;
            assert_eq!(crew.merge("alpha").await, [file], "{state}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_lead_is_told_of_merged_work_that_a_reset_has_left_behind() {
    let crew = Crew::new().await;
    crew.idle("alpha", |dir| write(dir, "made", "merged")).await;
    crew.merge("alpha").await;
    crew.again("alpha", |dir| drop(git(dir, "reset --hard HEAD~"))).await;
    assert_eq!(skipped(&crew.team.merge("alpha").await.unwrap()), ["made"]);
    assert_eq!(read(&crew.dir, "made"), "merged");
}
