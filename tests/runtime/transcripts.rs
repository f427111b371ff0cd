//! What is stored of all that an agent receives, says and does.

use futures::{StreamExt, TryStreamExt};
use serde_json::json;
use tokio::time::sleep;

use crate::rig::*;

async fn entries(thread: &Thread) -> Vec<Entry> {
    // Longer than reports wait to be stored.
    sleep(SECOND).await;
    thread.transcript(None).try_collect().await.unwrap()
}

async fn lines(thread: &Thread) -> Vec<String> {
    entries(thread).await.iter().map(|entry| entry.kind.to_string()).collect()
}

async fn streamed(rig: &Rig) -> String {
    let text = |event: EventKind| match event {
        EventKind::Progress { progress: Progress::Text(text), .. } => text,
        _ => String::new(),
    };
    rig.events().await.into_iter().map(text).collect()
}

fn stream(turn: &HeldTurn, text: &str) {
    turn.report(Progress::Text(text.into()));
}

#[tokio::test(start_paused = true)]
async fn a_transcript_has_all_that_happened_in_order_and_each_thing_once() {
    let rig = Rig::with(|builder| builder.permissions("test", Permissions::Deny)).await;
    let (_, _, lead) = rig.lead().await;
    let (beta, turn) = rig.member(&lead, "beta").await;
    stream(&turn, "Let me ");
    sleep(SECOND).await;
    stream(&turn, "look.");
    let read = turn.begin_tool("Read", "a.txt");
    sleep(SECOND).await;
    turn.begin_tool("Run", "make").fail("no rule");
    read.complete("one\ntwo");
    drop(turn.begin_tool("Wait", ""));
    turn.report(Progress::Tool("Think".into()));
    assert!(!turn.ask_permission(Action::new("Deploy")).await.unwrap());
    turn.call(TeamMessage::new("nobody", "hello")).await.unwrap_err();
    turn.tools().call_json("team_roster", json!({"of": 1})).await.unwrap_err();
    turn.say("lead", "news").await;
    turn.ok(TeamClaim::new()).await;
    let mut offers = turn.steering();
    let accept = async { offers.next().await.unwrap().accept() };
    sleep(SECOND).await;
    tokio::join!(lead.ok(TeamMessage::new("beta", "use tabs").steer(true)), accept);
    turn.fail(down()).await;
    rig.turn(beta).await.reply("Done.").await;

    let lines = lines(&rig.thread(beta).await).await;
    let starts = [
        "[request from lead] work",
        "Let me look.",
        "[tool] Read\n  a.txt\n  | one\n  | two",
        "[tool] Run (failed)\n  make\n  | no rule",
        "[tool] Wait (unfinished)",
        "[tool] Think",
        "[denied, because its permissions are `deny`] Deploy",
        "[tool] team_message (failed)\n",
        "[tool] team_roster (failed)\n  of: 1\n  | ",
        "[tool] team_message\n",
        "[tool] team_claim\n  | task: null",
        "[request from lead] use tabs",
        "[turn failed] the model is down",
        "[request from lead] work",
        "[request from lead] use tabs",
        "Done.",
        "[turn completed]",
    ];
    assert_eq!(lines.len(), starts.len(), "{lines:#?}");
    for (line, start) in lines.iter().zip(starts) {
        assert!(line.starts_with(start), "{line:?} is not {start:?}");
    }
    assert!(lines[7].contains("text: hello") && lines[7].contains("nobody"), "{}", lines[7]);
    assert!(lines[9].contains("text: news") && lines[9].contains("| item: it_"), "{}", lines[9]);
}

#[tokio::test(start_paused = true)]
async fn a_reply_appears_once_whether_it_was_streamed_or_not() {
    let rig = Rig::new().await;
    let long = "word ".repeat(100_000);
    for (text, reply, said) in [
        ("", &*long, vec![&*long]),
        (&long, &long, vec![&long]),
        ("Thinking... It is\nfine.\n", "It is fine.", vec!["Thinking... It is\nfine.\n"]),
        ("not done", "done", vec!["not done", "done"]),
    ] {
        let (thread, _, turn) = rig.root().await;
        stream(&turn, text);
        turn.reply(reply).await;
        let lines = lines(&thread).await;
        assert!(lines[1..lines.len() - 1] == said, "{:.80}", lines.join("|"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_running_turn_is_shown_and_survives_a_crash() {
    let rig = Rig::with(|builder| builder.recovery(Recovery::Report)).await;
    let (thread, _, turn) = rig.root().await;
    let _running = turn.begin_tool("Test", "cargo test");
    stream(&turn, "Meanwhile");
    let open: Vec<_> = entries(&thread).await.iter().map(|entry| entry.open).collect();
    assert_eq!(open, [false, true, true]);
    assert_eq!(lines(&thread).await[1], "[tool] Test (running)\n  cargo test");

    let id = thread.id();
    drop(thread);
    let rig = rig.crash().await;
    let thread = rig.thread(id).await;
    assert!(entries(&thread).await.iter().all(|entry| !entry.open));
    assert_eq!(
        lines(&thread).await[1..],
        [
            "[tool] Test (unfinished)\n  cargo test",
            "Meanwhile",
            "[turn crashed] a crash cut the turn off"
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_huge_text_or_result_keeps_its_start_and_its_end_and_says_how_much_is_cut() {
    let rig = Rig::new().await;
    let (thread, _, turn) = rig.root().await;
    let huge = |bytes: usize| format!("START{}END", "x".repeat(bytes + 1000 - 8));
    turn.begin_tool("Read", huge(128 << 10)).complete(huge(128 << 10));
    stream(&turn, &huge(1 << 20));
    turn.reply(huge(1 << 20)).await;
    let entries = entries(&thread).await;
    let [_, Entry { kind: EntryKind::Tool { call, .. }, .. }, said, _] = &entries[..] else {
        panic!("there are {} entries", entries.len());
    };
    for text in [&call.arguments, &call.result, &said.kind.to_string(), &streamed(&rig).await] {
        assert_eq!(text.replace('x', ""), "START\n[… 1000 bytes cut …]\nEND");
    }
}

#[tokio::test(start_paused = true)]
async fn a_flood_is_bounded_and_counted_and_the_reply_is_still_there() {
    let rig = Rig::new().await;
    let (thread, _, turn) = rig.root().await;
    let (calls, result) = (12_000, "x".repeat(1500));
    for call in 0..calls {
        turn.begin_tool("Read", "").complete(&result);
        if call % 1000 == 0 {
            sleep(SECOND).await;
        }
    }
    stream(&turn, "The end.");
    turn.reply("The end.").await;

    let entries = entries(&thread).await;
    let (mut kept, mut bytes, mut cut) = (0, 0, 0);
    for entry in &entries {
        match &entry.kind {
            EntryKind::Tool { call, .. } => (kept, bytes) = (kept + 1, bytes + call.result.len()),
            EntryKind::Cut { reports, .. } => cut += reports,
            _ => {}
        }
    }
    assert!(bytes < 16 << 20 && cut > 0, "{bytes} bytes, and {cut} cut");
    assert_eq!(kept + cut, calls + 1);
    assert_eq!(entries[entries.len() - 2].kind.to_string(), "The end.");
    assert_eq!(streamed(&rig).await, "\n[… 8 bytes cut …]");
}

#[tokio::test(start_paused = true)]
async fn reading_from_any_entry_in_either_direction_misses_none_and_repeats_none() {
    let rig = Rig::durable().await;
    let (thread, _, mut turn) = rig.root().await;
    for calls in [5, 0, 300] {
        for call in 0..calls {
            turn.report(Progress::Tool(call.to_string()));
            if calls > 5 || call == 2 {
                sleep(SECOND).await;
            }
        }
        turn.reply("done").await;
        turn = rig.prompt(thread.id(), "again").await;
    }
    let all = entries(&thread).await;
    assert_eq!(all.len(), 305 + 3 * 3 + 1);
    for (at, entry) in all.iter().enumerate().filter(|(at, _)| *at < 14 || *at > 310) {
        let later: Vec<_> = thread.transcript(Some(entry.seq)).try_collect().await.unwrap();
        let earlier = thread.latest_entries(Some(entry.seq));
        let earlier: Vec<_> = earlier.try_collect().await.unwrap();
        assert!(later == all[at + 1..] && earlier.iter().rev().eq(&all[..at]), "at {at}");
    }
}

#[tokio::test(start_paused = true)]
async fn team_view_survives_a_restart_fits_a_context_and_pages_back() {
    let rig = Rig::new().await;
    let (lead, _, turn) = rig.lead().await;
    let (_, work) = rig.member(&turn, "beta").await;
    for call in 0..70 {
        work.begin_tool(format!("Step {call}"), "").complete("x".repeat(5000));
    }
    work.reply(format!("DO NOT MERGE{}END", "x".repeat(500_000))).await;
    let rig = rig.crash().await;
    let turn = rig.turn(lead).await;

    let mut view = turn.ok(TeamView::new("beta")).await;
    let reply = view.recent.pop().unwrap();
    assert_eq!(reply.replace('x', ""), "DO NOT MERGE\n[… 479535 bytes cut …]\nEND");
    let mut steps = view.recent;
    while let Some(before) = view.earlier {
        view = turn.ok(TeamView::new("beta").before(before)).await;
        assert!(view.recent.concat().len() <= 32 << 10);
        steps.splice(..0, view.recent.drain(..));
    }
    let titles = steps.iter().map(|step| step.lines().next().unwrap());
    assert!(titles.eq((0..70).map(|call| format!("[tool] Step {call}"))));
}

async fn backup(rig: &Rig) -> String {
    String::from_utf8(rig.runtime.export().await.unwrap()).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_transcript_is_backed_up_and_goes_when_its_turn_expires_or_its_thread_is_purged() {
    let rig = Rig::with(|builder| builder.retention(10 * HOUR)).await;
    let (thread, _, turn) = rig.root().await;
    turn.begin_tool("Read", "").complete("old result");
    turn.reply("").await;
    sleep(8 * HOUR).await;
    let turn = rig.prompt(thread.id(), "again").await;
    turn.begin_tool("Read", "").complete("new result");
    turn.reply("").await;

    let store = TestStore::new();
    let builder = || store.builder();
    builder().import(backup(&rig).await.as_bytes()).await.unwrap();
    let copy = builder().inspect().await.unwrap();
    assert_eq!(entries(&copy.thread(thread.id()).await.unwrap()).await, entries(&thread).await);

    sleep(8 * HOUR).await;
    assert_eq!(
        lines(&thread).await[..2],
        ["[… its turns up to number 1 have expired …]", "[prompt from host] again"]
    );
    let stored = backup(&rig).await;
    assert!(!stored.contains("old result") && stored.contains("new result"));
    thread.stop().await.unwrap();
    thread.purge().await.unwrap();
    assert!(!backup(&rig).await.contains("new result"));
    assert_eq!(rig.runtime.check().await.unwrap(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_turn_of_format_1_shows_what_it_received_and_its_reply() {
    let store = TestStore::new();
    let builder = || store.builder();
    builder().import(include_bytes!("../fixtures/format-1.jsonl").as_slice()).await.unwrap();
    let runtime = builder().inspect().await.unwrap();
    let mut all = Vec::new();
    for thread in runtime.threads(None).try_collect::<Vec<_>>().await.unwrap() {
        all.extend(lines(&runtime.thread(thread.id).await.unwrap()).await);
    }
    let turn = ["[request from lead] work", "ready", "[turn completed]"];
    assert!(all.windows(3).any(|lines| lines == turn), "{all:#?}");
}
