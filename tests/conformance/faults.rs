//! Kills, closes and a bad network, in the middle of a job.

use serde_json::{Value, json};

use crate::{Setup, Subject, functions::check, patience::eventually, puppet::Turn};

/// A lead that has journalled a step, and two children, of which one has answered.
struct Job {
    lead: Value,
    request: Value,
    slow: Value,
    turns: [Turn; 2],
}

fn spawn(lead: &Turn, name: &str) -> Value {
    let arguments = json!({"prompt": "Count", "name": name});
    lead.does("tool", json!({"name": "thread_spawn", "arguments": arguments, "key": name}))
}

impl Job {
    fn half_done(subject: &Subject) -> Self {
        let (lead, request, leading) = subject.begin("plain");
        let [quick, slow] = ["quick", "slow"].map(|name| spawn(&leading, name));
        leading.does("append", json!({"entry": {"spawned": 2}}));
        subject.turn(&quick["thread"]).reply("1");
        subject.completes(&quick["request"], "1");
        // Only a turn that completes has read it.
        leading.tool("thread_wait", json!({"threads": [quick["thread"]]}));
        let counting = subject.turn(&slow["thread"]);
        Self { lead, request, slow, turns: [leading, counting] }
    }

    /// Both turns run again and go on from where they were. Nothing is lost, or done twice.
    fn finish(&self, subject: &Subject) {
        let leading = subject.turn(&self.lead);
        assert_eq!(leading.mail("text"), json!(["begin", "1"]));
        assert_eq!(leading.mail("redelivered")[0], true);
        assert_eq!(leading.given["envelope"]["attempt"], 2);
        assert_eq!(leading.does("journal", json!({})), json!([{"spawned": 2}]));
        assert_eq!(spawn(&leading, "slow"), self.slow);
        leading.reply("One is missing");

        subject.turn(&self.slow["thread"]).reply("2");
        let wake = subject.turn(&self.lead);
        assert_eq!(wake.mail("text"), json!(["2"]));
        wake.reply("3");
        subject.completes(&self.request, "3");
        assert_eq!(subject.functions().notices("turn"), [Value::Null; 0]);
    }
}

pub fn a_job_outlives_a_kill_of_the_runtime(setup: Setup) {
    let mut subject = Subject::new(setup);
    subject.host().send("follow", json!({"after": 0}));
    let job = Job::half_done(&subject);
    let wait = json!({"request": job.request});
    let (first_host, mut waiting) =
        (subject.host().clone(), subject.host().send("outcome", wait.clone()));

    subject.kill_runtime();
    let mut events = first_host.notices("event");
    // A host in Rust has died with its runtime. An SDK's waits go on by themselves.
    if setup == Setup::Rust {
        let after = events.last().map_or(json!(0), |event| event["seq"].clone());
        subject.host().send("follow", json!({"after": after}));
        waiting = subject.host().send("outcome", wait);
    }
    assert_eq!(subject.does("info", json!({"thread": job.lead}))["id"], job.lead);
    job.turns.iter().for_each(Turn::is_cancelled);
    job.finish(&subject);
    assert_eq!(subject.host().answer(waiting).unwrap()["text"], "3");

    let last = subject.does("last_event", json!({})).as_u64().unwrap();
    eventually("all events have come", || {
        events.extend(subject.host().notices("event"));
        (events.last()?["seq"].as_u64() >= Some(last)).then_some(())
    });
    let numbers = Vec::from_iter(events.iter().map(|event| event["seq"].as_u64().unwrap()));
    assert_eq!(numbers, Vec::from_iter(1..=events.len() as u64));
}

pub fn a_job_outlives_a_kill_of_the_functions(setup: Setup) {
    let mut subject = Subject::new(setup);
    let job = Job::half_done(&subject);
    subject.kill_functions();
    job.finish(&subject);
}

pub fn a_check_outlives_a_kill_of_its_function(setup: Setup) {
    let mut subject = Subject::new(setup);
    let (thread, request, turn) = subject.begin("checked");
    turn.reply("good");
    subject.functions().notice("check", |_| true);
    subject.kill_functions();
    assert_eq!(check(&subject, &thread, "pass", "")["text"], "good");
    subject.completes(&request, "good");
}

pub fn a_turn_that_a_close_cuts_off_spends_no_attempt(setup: Setup) {
    let mut subject = Subject::new(setup);
    let (thread, request, turn) = subject.begin("plain");
    let closing = turn.puppet.send("close", json!({}));
    turn.is_cancelled();
    turn.puppet.answer(closing).unwrap();
    subject.kill_functions();

    let again = subject.turn(&thread);
    assert_eq!(again.given["envelope"]["attempt"], 1);
    again.reply("Done");
    subject.completes(&request, "Done");
}

pub fn a_turn_outlives_a_broken_connection(setup: Setup) {
    let subject = Subject::new(setup);
    let (thread, request, turn) = subject.begin("plain");
    for entry in 0..20 {
        let appending = turn.send("append", json!({"entry": entry}));
        // So that the cut comes before the call, after its answer, and in between.
        std::thread::sleep(std::time::Duration::from_micros(200 * entry));
        subject.network().cut();
        subject.network().heal();
        turn.puppet.answer(appending).unwrap();
    }
    assert_eq!(turn.does("journal", json!({})), json!(Vec::from_iter(0..20)));
    turn.reply("Done");
    subject.completes(&request, "Done");
    assert_eq!(subject.does("info", json!({"thread": thread}))["turns"], 1);
}

pub fn functions_that_are_cut_off_are_cancelled(setup: Setup) {
    let subject = Subject::with_lease(setup, 9);
    let (thread, request, turn) = subject.begin("plain");
    subject.network().silence();
    turn.is_cancelled();
    subject.network().cut();
    subject.network().heal();
    subject.turn(&thread).reply("Done");
    subject.completes(&request, "Done");
}

pub fn a_call_whose_reply_is_lost_has_one_effect(setup: Setup) {
    let subject = Subject::new(setup);
    let losing = |route: &str, op, order| {
        subject.network().swallow_reply_to(route);
        let result = subject.does(op, order);
        assert!(subject.network().has_struck(), "{op} was not on its way");
        result
    };
    let thread = losing("POST /v1/threads ", "create_thread", json!({"agent": "plain"}));
    assert_eq!(thread, "th_1");
    let prompt = json!({"thread": thread, "text": "begin", "steer": false});
    let request = losing("/prompt", "prompt", prompt);
    let turn = subject.turn(&thread);
    assert_eq!(turn.mail("id"), json!([request]));

    let asking = turn.send("ask_permission", json!({"text": "Deploy"}));
    subject.reaches(&thread, "blocked");
    losing("/approve", "approve", json!({"id": subject.does("approvals", json!({}))[0]["id"]}));
    assert_eq!(turn.puppet.answer(asking), Ok(json!(true)));
    let timer =
        losing("/timers", "remind", json!({"thread": thread, "text": "x", "after_s": 9000}));
    losing("/cancel", "cancel_timer", json!({"id": timer["id"]}));
    let question = turn.tool("host_ask", json!({"text": "Where to?"}));
    turn.reply("I have asked");
    subject.reaches(&thread, "blocked");
    let id = subject.does("questions", json!({}))[0]["id"].take();
    assert_eq!(id, question["question"]);
    losing("/answer", "answer", json!({"id": id, "text": "Oslo"}));

    let answered = subject.turn(&thread);
    // The notice is of the one reminder that was cancelled.
    assert_eq!(answered.mail("kind"), json!(["notice", "answer"]));
    answered.reply("Done");
    subject.completes(&request, "Done");
}
