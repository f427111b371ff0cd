//! Who is woken, and with what.

use serde_json::json;

use crate::{Setup, Subject, patience::eventually};

/// A coordinator that queues a prompt for each report would wake the lead three times here.
pub fn no_report_wakes_the_lead_after_cleanup(setup: Setup) {
    let subject = Subject::new(setup);
    let (lead, request, leading) = subject.begin("plain");
    leading.tool("team_create", json!({"name": "review"}));
    let beta = leading.tool("team_spawn", json!({"name": "beta", "prompt": "Review it"}));
    let beta = &beta["thread"];
    let member = subject.turn(beta);
    for text in ["one", "two", "three"] {
        member.tool("team_message", json!({"to": "lead", "text": text}));
        assert_eq!(leading.tool("team_shutdown", json!({"member": "beta"}))["status"], "stopping");
    }
    member.reply("Reviewed");
    subject.reaches(beta, "stopped");
    let unread = leading.tool("team_cleanup", json!({}))["unread"].take();
    let texts = Vec::from_iter(unread.as_array().unwrap().iter().map(|mail| &mail["text"]));
    assert_eq!(texts, ["one", "two", "three", "Reviewed"]);
    leading.reply("Done");
    subject.completes(&request, "Done");

    // Whatever was still due would come before this prompt, or with it.
    subject.prompt(&lead, "next");
    assert_eq!(subject.turn(&lead).mail("text"), json!(["next"]));
    assert_eq!(subject.does("turns", json!({"thread": lead})).as_array().unwrap().len(), 2);
    assert_eq!(subject.does("info", json!({"thread": beta}))["status"], "stopped");
}

/// A coordinator that delivers results as bare prompts would repeat the first, and name neither.
pub fn a_result_arrives_once_and_names_its_source(setup: Setup) {
    let subject = Subject::new(setup);
    let (parent, request, first) = subject.begin("plain");
    let [quick, slow] = ["quick", "slow"]
        .map(|name| first.tool("thread_spawn", json!({"prompt": "Answer", "name": name})));
    subject.turn(&quick["thread"]).reply("Yes");
    let waited = first.tool("thread_wait", json!({"threads": [quick["thread"]]}));
    assert_eq!(waited["outcomes"][0]["text"], "Yes");
    first.reply("The first says yes");
    let answering = subject.turn(&slow["thread"]);
    answering.reply("No");

    let wake = subject.turn(&parent);
    assert_eq!((wake.mail("text"), wake.mail("from")), (json!(["No"]), json!([slow["thread"]])));
    let envelope = &wake.given["envelope"];
    let source = &envelope["items"][0]["outcome"];
    assert_eq!((&source["name"], &source["turn"]), (&json!("slow"), answering.id()));
    assert_eq!(source["requests"], json!([slow["request"]]));
    assert_eq!(envelope["covered"][0]["outcome"]["name"], "quick");
    assert_eq!(&envelope["covered"][0]["covered_by"], first.id());
    assert!(wake.given["text"].as_str().unwrap().contains(r#"name="slow""#));
    wake.reply("They differ");
    subject.completes(&request, "They differ");
}

pub fn a_call_that_is_given_up_covers_nothing(setup: Setup) {
    let subject = Subject::new(setup);
    let (parent, request, first) = subject.begin("plain");
    let child = first.tool("thread_spawn", json!({"prompt": "Answer"}));
    let answering = subject.turn(&child["thread"]);
    let wait = json!({"name": "thread_wait", "arguments": {}, "give_up_ms": 200});
    assert_eq!(first.does("tool", wait), "given up");
    answering.reply("42");
    subject.completes(&child["request"], "42");
    first.reply("I have not seen it");

    let wake = subject.turn(&parent);
    assert_eq!(wake.mail("text"), json!(["42"]));
    wake.reply("It is 42");
    subject.completes(&request, "It is 42");
}

pub fn a_job_waits_for_an_approval_an_answer_and_a_timer(setup: Setup) {
    let subject = Subject::new(setup);
    let (thread, request, turn) = subject.begin("plain");
    let first = |list| eventually(list, || subject.does(list, json!({})).get(0).cloned());
    let asking = turn.send("ask_permission", json!({"text": "Deploy"}));
    let approval = first("approvals");
    assert_eq!((&approval["action"]["title"], &approval["turn"]), (&json!("Deploy"), turn.id()));
    subject.does("approve", json!({"id": approval["id"]}));
    assert_eq!(turn.puppet.answer(asking), Ok(json!(true)));

    turn.tool("host_ask", json!({"text": "Where to?"}));
    turn.reply("I have asked");
    subject.reaches(&thread, "blocked");
    let late = subject.does("remind", json!({"thread": thread, "text": "Late", "after_s": 9000}));
    subject.does("answer", json!({"id": first("questions")["id"], "text": "Oslo"}));
    let answered = subject.turn(&thread);
    assert_eq!(answered.mail("kind"), json!(["answer"]));
    assert_eq!(answered.mail("question")[0]["text"], "Where to?");

    answered.reply("Deploying");
    subject.reaches(&thread, "waiting");
    subject.does("remind", json!({"thread": thread, "text": "Look", "after_s": 1}));
    let reminded = subject.turn(&thread);
    assert_eq!(reminded.mail("kind"), json!(["reminder"]));
    subject.does("cancel_timer", json!({"id": late["id"]}));
    reminded.reply("It runs");
    subject.completes(&request, "It runs");
}
