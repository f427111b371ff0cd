//! What cleanup removes, keeps and saves.

use super::*;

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
async fn ignored_files_keep_a_worktree_and_a_cache_does_not() {
    let crew = Crew::new().await;
    commit(&crew.dir, ".gitignore", "notes\nnode_modules/\ntarget/\n");
    crew.member("ignored", |dir| write(dir, "notes", "findings")).await;
    crew.member("cache", |dir| {
        write(dir, "node_modules/left", "installed");
        write(dir, "target/debug/app", "built");
    })
    .await;
    assert_eq!(crew.kept().await, ["ignored"]);
}

#[tokio::test(start_paused = true)]
async fn what_is_discarded_stays_under_a_ref_until_the_purge() {
    let crew = Crew::new().await;
    commit(&crew.dir, ".gitignore", "dist/\nnode_modules/\n");
    crew.member("builder", |dir| {
        write(dir, "dist/app", "built");
        write(dir, "node_modules/left", "a cache");
        fs::File::create(dir.join("dist/image")).unwrap().set_len(1 << 30).unwrap();
    })
    .await;
    crew.member("writer", |dir| write(dir, "chapter", "a day's work")).await;

    let cleaned = crew.lead.ok(TeamCleanup::new().acknowledge_uncommitted(true)).await;
    let [builder, writer] = &cleaned.discarded[..] else { panic!("{cleaned:?}") };
    assert_eq!((&builder.files, builder.unsaved), (&vec!["dist/app".to_owned()], 1));
    assert_eq!(cleaned.kept, []);

    assert_eq!(crew.kept().await, [""; 0]);
    git(&crew.dir, "gc --quiet --prune=now");
    git(&crew.dir, &format!("restore --source {} -- chapter", writer.saved_as));
    assert_eq!(read(&crew.dir, "chapter"), "a day's work");
    crew.team.purge().await.unwrap();
    assert_eq!(crew.branches(), "");
}

#[tokio::test(start_paused = true)]
async fn a_branch_that_is_merged_after_cleanup_undoes_no_earlier_merge() {
    let crew = Crew::new().await;
    crew.idle("alpha", |dir| write(dir, "first", "merged")).await;
    crew.merge("alpha").await;
    crew.again("alpha", |dir| commit(dir, "second", "committed")).await;
    assert_eq!(crew.kept().await, ["alpha"]);
    assert_eq!(crew.team.merge("alpha").await.unwrap().files, ["second"]);
    assert_eq!((crew.kept().await, crew.branches()), (vec![], String::new()));
}

#[tokio::test(start_paused = true)]
async fn what_setup_made_and_the_member_committed_is_not_merged_from_its_branch() {
    let setup = |it: Builder| it.worktree_setup(["sh", "-c", "touch lock; echo setup >> shared"]);
    let crew = Crew::with(setup).await;
    crew.member("alpha", |dir| commit(dir, "new", "work")).await;
    assert_eq!(crew.team.cleanup().await.unwrap().kept[0].path, None);
    assert_eq!(crew.team.merge("alpha").await.unwrap().files, ["new"]);
    assert_eq!((crew.kept().await, crew.branches()), (vec![], String::new()));
}

#[tokio::test(start_paused = true)]
async fn what_a_leads_cleanup_kept_is_stored_until_it_is_merged() {
    let crew = Crew::new().await;
    let worktree = crew.member("beta", |dir| write(dir, "draft", "unsaved")).await;
    let first = crew.team.member("beta").await.unwrap().id();
    // The name is used again, so only its id finds the first holder.
    crew.member("beta", |_| ()).await;
    let kept = crew.lead.ok(TeamCleanup::new()).await.kept.pop().unwrap();
    assert_eq!(kept.path, Some(worktree.path));

    let rig = crew.rig.crash().await;
    let (team, member) = (rig.runtime.team(crew.team.id()).await.unwrap(), rig.thread(first).await);
    let info = member.info().await.unwrap();
    assert_eq!((info.kept, info.unmerged.unwrap().files), (Some(kept), vec!["draft".into()]));
    assert_eq!(team.merge(&first.to_string()).await.unwrap().files, ["draft"]);
    let info = member.info().await.unwrap();
    assert_eq!((info.kept, info.unmerged, info.cleaned_up), (None, None, false));
    team.cleanup().await.unwrap();
    assert!(member.info().await.unwrap().cleaned_up);
}

#[tokio::test(start_paused = true)]
async fn purge_after_leaves_unmerged_work_and_its_records_until_it_is_merged() {
    for commits in [false, true] {
        let crew = Crew::with(|builder| builder.purge_after(HOUR)).await;
        let work = if commits { commit } else { write };
        let worktree = crew.member("beta", |dir| work(dir, "precious", "work")).await;
        let lead = crew.rig.thread(crew.lead.id().thread()).await;
        lead.force_stop().await.unwrap();
        tokio::time::sleep(2 * HOUR).await;
        assert_eq!(crew.team.merge("beta").await.unwrap().files, ["precious"]);

        tokio::time::sleep(HOUR).await;
        assert_eq!(lead.info().await, Err(Error::UnknownThread(lead.id())));
        assert!(!worktree.path.exists() && read(&crew.dir, "precious") == "work");
    }
}
