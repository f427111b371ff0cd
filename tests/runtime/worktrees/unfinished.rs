//! A merge brings only finished work, and is not blocked by what is no work.

use super::*;

#[tokio::test(start_paused = true)]
async fn a_git_command_that_has_stopped_half_way_refuses_the_merge() {
    agents_on_this_disk();
    for command in
        ["rebase main", "rebase --apply main", "merge main", "cherry-pick main", "stash pop"]
    {
        let crew = Crew::new().await;
        crew.idle("alpha", |dir| {
            commit(&crew.dir, "shared", "the lead's\n");
            write(dir, "shared", "stashed\n");
            git(dir, "stash");
            commit(dir, "shared", "the member's\n");
            assert!(!try_git(dir, command).status.success());
        })
        .await;
        let refusal = crew.refusal("alpha").await;
        let is_named =
            matches!(&refusal, Error::MergeUnfinished { files, .. } if *files == ["shared"]);
        assert!(is_named && refusal.to_string().contains("shared"), "{command}: {refusal}");
        assert_eq!(crew.unmerged().await, ["shared"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_rebase_or_a_bisect_that_shows_an_old_commit_refuses_the_merge() {
    for command in ["rebase --exec false HEAD~3", "bisect start HEAD HEAD~3"] {
        let crew = Crew::new().await;
        crew.idle("alpha", |dir| {
            for file in ["first", "second", "third"] {
                commit(dir, file, file);
            }
            try_git(dir, command);
        })
        .await;
        assert!(matches!(crew.refusal("alpha").await, Error::MergeUnfinished { .. }), "{command}");
    }
}

#[tokio::test(start_paused = true)]
async fn committed_conflict_markers_are_refused_unless_they_are_content() {
    let markers =
        ["<".repeat(7) + " HEAD", "=".repeat(7), ">".repeat(7) + " main"].join("\nside\n");
    let crew = Crew::new().await;
    commit(&crew.dir, "fixture", &markers);
    crew.idle("honest", |dir| {
        git(dir, "mv fixture moved");
        write(dir, "README", "Heading\n=======\n");
    })
    .await;
    assert_eq!(crew.merge("honest").await, ["README", "fixture", "moved"]);

    crew.idle("careless", |dir| commit(dir, "new", &markers)).await;
    let refusal = crew.refusal("careless").await;
    assert!(matches!(refusal, Error::MergeUnfinished { files, .. } if files == ["new"]));
    crew.again("careless", |dir| write(dir, ".gitattributes", "new conflict-marker-size=32\n"))
        .await;
    assert_eq!(crew.merge("careless").await, [".gitattributes", "new"]);
}

#[tokio::test(start_paused = true)]
async fn a_file_under_a_new_filter_arrives_as_the_member_wrote_it() {
    agents_on_this_disk();
    for only_the_branch_is_left in [false, true] {
        let crew = Crew::new().await;
        filter(&crew.dir, "store", "base64", "base64 -d");
        crew.member("alpha", |dir| {
            write(dir, ".gitattributes", "*.bin filter=store\n");
            commit(dir, "model.bin", "the weights");
            assert_ne!(git(dir, "show HEAD:model.bin"), "the weights");
        })
        .await;
        if only_the_branch_is_left {
            assert_eq!(crew.team.cleanup().await.unwrap().kept[0].path, None);
        }
        crew.team.merge("alpha").await.unwrap();
        assert_eq!(read(&crew.dir, "model.bin"), "the weights");
    }
}

#[tokio::test(start_paused = true)]
async fn links_to_the_leads_files_and_stray_caches_are_skipped() {
    for is_committed in [false, true] {
        let crew = Crew::new().await;
        commit(&crew.dir, ".gitignore", "node_modules/\nvendor/\nbuild/\n");
        for dir in ["node_modules", "vendor", "build", "__pycache__"] {
            write(&crew.dir, &format!("{dir}/file"), "the lead's");
        }
        crew.idle("alpha", |dir| {
            for name in ["node_modules", "vendor"] {
                symlink(crew.dir.join(name), dir.join(name)).unwrap();
            }
            symlink(std::env::temp_dir(), dir.join("build")).unwrap();
            if is_committed {
                commit(dir, "new", "work")
            } else {
                write(dir, "new", "work")
            }
            write(dir, "__pycache__/file", "the member's");
        })
        .await;
        assert_eq!(crew.unmerged().await, ["new"]);
        let merged = crew.team.merge("alpha").await.unwrap();
        assert_eq!(merged.files, ["new"]);
        assert_eq!(skipped(&merged), ["__pycache__", "build", "node_modules", "vendor"]);
        assert_eq!(crew.kept().await, [""; 0]);
        assert_eq!(read(&crew.dir, "node_modules/file"), "the lead's");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stray_repository_on_either_side_blocks_nothing_and_the_members_is_left() {
    let crew = Crew::new().await;
    for repository in ["empty", "clone"] {
        git(&crew.dir, &format!("init {repository}"));
    }
    commit(&crew.dir.join("clone"), "file", "the lead's");
    crew.idle("alpha", |dir| {
        git(dir, "init committed");
        commit(&dir.join("committed"), "file", "the member's");
        commit(dir, "new", "work");
        git(dir, "init scaffold");
        write(dir, "scaffold/app", "more work");
    })
    .await;
    let merged = crew.team.merge("alpha").await.unwrap();
    assert_eq!(
        (skipped(&merged), &merged.files),
        (vec!["committed", "scaffold"], &vec!["new".to_owned()])
    );
    assert_eq!(crew.unmerged().await, ["committed", "scaffold"]);

    crew.again("alpha", |dir| fs::remove_dir_all(dir.join("scaffold/.git")).unwrap()).await;
    assert_eq!(crew.merge("alpha").await, ["scaffold/app"]);
    let kept = crew.team.cleanup().acknowledge_uncommitted().await.unwrap().kept;
    assert_eq!(read(kept[0].path.as_ref().unwrap(), "committed/file"), "the member's");
}

#[tokio::test(start_paused = true)]
async fn only_a_change_to_a_submodule_stands_in_the_way() {
    agents_on_this_disk();
    let crew = Crew::new().await;
    let library = crew.dir.with_file_name("library");
    git(&crew.dir, "init ../library");
    commit(&library, "file", "first");
    git(&crew.dir, "-c protocol.file.allow=always submodule add ../library");
    git(&crew.dir, "commit -m submodule");
    let check_out = |dir: &Path| git(dir, "-c protocol.file.allow=always submodule update --init");
    crew.idle("uses", |dir| {
        check_out(dir);
        write(dir, "new", "work");
    })
    .await;
    crew.idle("edits", |dir| {
        check_out(dir);
        write(dir, "library/file", "not committed");
    })
    .await;
    crew.idle("commits", |dir| {
        check_out(dir);
        commit(&dir.join("library"), "file", "second");
    })
    .await;
    crew.idle("branches", |dir| {
        check_out(dir);
        git(&dir.join("library"), "checkout -b fix");
        commit(&dir.join("library"), "file", "on a side branch");
        check_out(dir);
    })
    .await;
    crew.idle("adds", |dir| {
        check_out(dir);
        write(dir, "library/new", "untracked");
    })
    .await;
    crew.idle("strays", |dir| write(dir, "library/new", "in the empty directory")).await;
    assert_eq!(crew.merge("uses").await, ["new"]);
    assert_eq!(skipped(&crew.team.merge("edits").await.unwrap()), ["library"]);
    assert!(crew.refusal("commits").await.to_string().contains("nested repository: library"));
    assert_eq!(crew.kept().await, ["edits", "commits", "branches", "adds", "strays"]);
}

#[tokio::test(start_paused = true)]
async fn a_new_filter_alone_is_no_change_to_a_file() {
    agents_on_this_disk();
    let crew = Crew::new().await;
    filter(&crew.dir, "store", "base64", "base64 -d");
    for file in ["members.bin", "users.bin"] {
        commit(&crew.dir, file, "old");
    }
    crew.idle("alpha", |dir| {
        write(dir, ".gitattributes", "*.bin filter=store\n");
        git(dir, "add --renormalize users.bin");
    })
    .await;
    write(&crew.dir, "users.bin", "the user's");
    assert_eq!(crew.merge("alpha").await, [".gitattributes"]);
    crew.again("alpha", |dir| write(dir, "members.bin", "the member's")).await;
    assert_eq!(crew.merge("alpha").await, ["members.bin"]);
    let contents = ["members.bin", "users.bin"].map(|file| read(&crew.dir, file));
    assert_eq!(contents, ["the member's", "the user's"]);
}
