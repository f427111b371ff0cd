//! A store that hangs, many sessions, long texts and old teams.

use futures::TryStreamExt;

use crate::rig::*;

fn long(letter: &str) -> String {
    letter.repeat(1 << 20)
}

#[tokio::test(start_paused = true)]
async fn a_store_that_stops_answering_halts_the_runtime_and_a_slow_one_does_not() {
    let rig = Rig::in_memory().await;
    let (thread, _, _turn) = rig.root().await;
    rig.memory().stall();
    let (slow, ()) = tokio::join!(thread.prompt("slow").into_future(), async {
        tokio::time::sleep(59 * SECOND).await;
        rig.memory().repair();
    });
    slow.unwrap();

    rig.memory().stall();
    let cause = thread.prompt("lost").await.unwrap_err();
    assert!(cause.to_string().contains("has not answered for 60s"), "{cause}");
    assert_eq!(rig.runtime.halted().await, cause);
    assert_eq!(rig.runtime.shutdown(HOUR).await, Err(cause));
    assert_eq!(rig.agents.open_sessions(), 0);
}

#[tokio::test(start_paused = true)]
async fn the_longest_idle_session_makes_room() {
    agents_in_process();
    let rig = Rig::limited(Limit::OpenSessions, 2).await;
    let mut threads = Vec::new();
    for count in [1, 2, 2] {
        let (thread, _, turn) = rig.root().await;
        assert_eq!(rig.agents.open_sessions(), count);
        turn.reply("").await;
        threads.push(thread);
    }
    let gate = rig.agents.hold_sessions();
    let second = rig.prompt(threads[1].id(), "still open").await;
    threads[0].prompt("closed").await.unwrap();
    assert!(rig.agents.any_turn_within(SECOND).await.is_none());
    drop(gate);
    let _first = rig.turn(threads[0].id()).await;

    threads[2].prompt("waits for a place").await.unwrap();
    assert!(rig.agents.any_turn_within(SECOND).await.is_none());
    second.reply("").await;
    rig.turn(threads[2].id()).await;
    assert_eq!(rig.agents.open_sessions(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_parent_that_waits_does_not_keep_its_child_from_a_session() {
    agents_in_process();
    let rig = Rig::limited(Limit::OpenSessions, 1).await;
    let (_, _, turn) = rig.root().await;
    let child = turn.ok(ThreadSpawn::new("work")).await.thread;
    let (waited, ()) = tokio::join!(turn.ok(ThreadWait::new()), async {
        rig.turn(child).await.reply("done").await
    });
    assert_eq!(waited.outcomes[0].text, "done");
    settle().await;
    assert_eq!(rig.agents.open_sessions(), 1);
}

#[tokio::test(start_paused = true)]
async fn long_texts_reach_their_turns_whole_and_4_mib_at_a_time() {
    let rig = Rig::new().await;
    let thread = rig.runtime.create_thread("test").await.unwrap();
    thread.pause(Scope::Thread).await.unwrap();
    let team = thread.create_team("crew").await.unwrap();
    let sent = ["a", "b", "c", "d", "e", "f"].map(long);
    for text in &sent {
        team.broadcast(text).await.unwrap();
    }
    let rig = rig.crash().await;
    rig.thread(thread.id()).await.resume(Scope::Thread).await.unwrap();
    for batch in sent.chunks(4) {
        let turn = rig.turn(thread.id()).await;
        assert!(turn.texts() == batch);
        turn.reply("").await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_board_reads_back_its_long_contents_and_its_ended_tasks() {
    let rig = Rig::new().await;
    let lead = rig.runtime.create_thread("test").await.unwrap();
    let team = lead.create_team("crew").await.unwrap();
    let first = team.add_tasks([NewTask::new(long("a"))]).await.unwrap()[0].id;
    let next = NewTask::new(long("b")).depends_on(first).assignee("lead");
    team.add_tasks([next]).await.unwrap();

    let rig = rig.crash().await;
    let team = rig.runtime.team(team.id()).await.unwrap();
    team.complete_task_with(first, "found").await.unwrap();
    let offer = rig.turn(lead.id()).await;
    assert!(offer.texts()[0].ends_with(&format!("{}\n\nThe result of {first}:\nfound", long("b"))));
    team.complete_task_with(first, "found").await.unwrap();
    let tasks = team.tasks().await.unwrap();
    assert!(tasks.iter().map(|task| &task.content).eq(&[long("a"), long("b")]));
    assert_eq!(rig.runtime.check().await.unwrap(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn purging_one_of_a_leads_teams_takes_all_that_is_its_own_and_no_more() {
    let rig = Rig::new().await;
    let lead = rig.runtime.create_thread("test").await.unwrap();
    let mut teams = Vec::new();
    for word in ["first", "second", "third"] {
        let (team, text) = (lead.create_team("crew").await.unwrap(), word.repeat(1000));
        let (member, _) = team.spawn("alpha", &text).await.unwrap();
        team.add_tasks([NewTask::new(&text)]).await.unwrap();
        team.broadcast(&text).await.unwrap();
        team.cleanup().force().await.unwrap();
        teams.push((team, member.id()));
    }
    assert_eq!(teams[1].0.purge().await.unwrap().threads, [teams[1].1]);
    let backup = String::from_utf8(rig.runtime.export().await.unwrap()).unwrap();
    let is_kept = |word: &str| backup.contains(&word.repeat(2));
    assert_eq!(["first", "second", "third"].map(is_kept), [true, false, true]);
    let history: Vec<_> = teams[0].0.history(None).try_collect().await.unwrap();
    assert_eq!(history[0].mail.text, "first".repeat(1000));

    lead.force_stop().await.unwrap();
    assert_eq!(lead.purge().await.unwrap().teams, [teams[0].0.id(), teams[2].0.id()]);
    assert_eq!(rig.runtime.check().await.unwrap(), [""; 0]);
}

#[tokio::test]
async fn an_export_shows_nothing_that_is_committed_while_it_is_read() {
    let rig = Rig::durable().await;
    let lead = rig.runtime.create_thread("test").await.unwrap();
    let team = lead.create_team("crew").await.unwrap();
    team.add_tasks(["a", "b", "c"].map(long).map(NewTask::new)).await.unwrap();
    team.cleanup().await.unwrap();
    let before = rig.runtime.export().await.unwrap();

    let export = rig.runtime.export_stream().await.unwrap();
    team.purge().await.unwrap();
    rig.runtime.create_thread("test").await.unwrap();
    assert!(export.try_concat().await.unwrap() == before);
}
