//! Unmerged work in outcomes and events.

use super::*;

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
