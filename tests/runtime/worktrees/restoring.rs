//! A worktree that is lost between two turns.

use super::*;

#[tokio::test(start_paused = true)]
async fn a_lost_worktree_is_back_with_all_its_work_before_the_next_turn() {
    agents_on_this_disk();
    for loss in ["deleted", "emptied", "deleted with its branch", "unlinked", "forgotten by git"] {
        let crew = Crew::with(|it| it.worktree_setup(["touch", "installed"])).await;
        write(&crew.dir, "lent", "the lead's");
        let alpha = crew.idle("alpha", |dir| write(dir, "merged", "first")).await;
        crew.merge("alpha").await;
        crew.again("alpha", |dir| {
            write(dir, "committed", "second");
            git(dir, "add committed");
            git(dir, "commit -m second");
            write(dir, "uncommitted", "third");
        })
        .await;

        match loss {
            "unlinked" => fs::remove_file(alpha.path.join(".git")).unwrap(),
            "forgotten by git" => fs::remove_dir_all(crew.dir.join(".git/worktrees")).unwrap(),
            _ => fs::remove_dir_all(&alpha.path).unwrap(),
        }
        match loss {
            "emptied" => fs::create_dir(&alpha.path).unwrap(),
            "deleted with its branch" => {
                git(&crew.dir, "worktree prune");
                git(&crew.dir, &format!("branch -D {}", alpha.branch));
            }
            "deleted" => {}
            _ => write(&alpha.path, "uncommitted", "third, and newer"),
        }
        crew.again("alpha", |dir| {
            assert_eq!(git(dir, "log -1 --format=%s"), "second\n", "{loss}");
            let status = git(dir, "status --porcelain");
            assert_eq!(status, "?? installed\n?? lent\n?? uncommitted\n", "{loss}");
        })
        .await;
        assert_eq!(crew.merge("alpha").await, ["committed", "uncommitted"], "{loss}");
        let is_newer = read(&crew.dir, "uncommitted").ends_with("newer");
        assert_eq!(is_newer, matches!(loss, "unlinked" | "forgotten by git"));
    }
}

#[tokio::test(start_paused = true)]
async fn the_work_of_a_lost_worktree_is_still_left_and_can_be_merged() {
    let crew = Crew::new().await;
    let alpha = crew.member("alpha", |dir| write(dir, "uncommitted", "work")).await;
    fs::remove_dir_all(alpha.path.parent().unwrap()).unwrap();
    assert_eq!(crew.kept().await, ["alpha"]);
    assert_eq!(crew.team.merge("alpha").await.unwrap().files, ["uncommitted"]);
    assert_eq!((crew.kept().await, crew.branches()), (vec![], String::new()));
}

#[tokio::test(start_paused = true)]
async fn a_child_restores_the_worktree_that_it_works_in() {
    let crew = Crew::new().await;
    let alpha = crew.idle("alpha", |dir| write(dir, "uncommitted", "work")).await;
    let (child, request) = crew.team.member("alpha").await.unwrap().spawn("help").await.unwrap();
    crew.rig.turn(child.id()).await.reply("done").await;
    request.outcome().await.unwrap();
    fs::remove_dir_all(&alpha.path).unwrap();
    crew.rig.prompt(child.id(), "again").await;
    assert_eq!(read(&alpha.path, "uncommitted"), "work");
}
