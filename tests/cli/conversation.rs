//! `teamwake run` on a terminal, and the other ways to talk to a thread.

use std::{io::Write, process::Stdio};

use crate::rig::*;

fn on_terminal(project: &Project, args: &[&str]) -> Terminal {
    Terminal::run(project.command(args), "xterm")
}

fn edit(id: &str, turn: &Turn, file: &str) -> Value {
    let path = format!("{}/{file}", text(&turn.setup["cwd"]));
    let diff = json!({"type": "diff", "path": path, "oldText": "old\n", "newText": "new\n"});
    json!({"toolCallId": id, "title": format!("Edit {path}"), "kind": "edit", "content": [diff]})
}

#[test]
fn the_user_talks_to_the_lead_and_a_member_and_answers_the_closing_question() {
    let project = Project::new("", "");
    let mut terminal = on_terminal(&project, &["run", "the job"]);
    let lead = project.agents.turn("th_1");
    lead.call("team_create", json!({"name": "crew"}));
    let alice = project.member(&lead, "alice");
    terminal.types("use tabz\x7fs\r");
    terminal.shows("you, to lead, into its running turn:");
    assert!(project.agents.received("_session/steering")[0].to_string().contains("use tabs"));
    lead.finish("Alice is on it.");
    terminal.shows("| Alice is on it.");

    terminal.types("@bob hello\r");
    terminal.shows(r#"nobody here is called "bob"; there are lead, alice"#);
    terminal.types("@alice too late\r");
    terminal.shows("you, to alice, for its next turn:");
    alice.finish("first part");
    let again = project.agents.turn(&alice.thread);
    assert!(again.text().ends_with("too late"));
    again.finish("noted");
    terminal.shows("| noted");

    project.agents.turn("th_1").finish("Which database?");
    terminal.shows("| Which database?");
    terminal.shows("Your turn.");
    terminal.types("\x1b[200~Postgres\rversion 15\x1b[201~\r");
    let answered = project.agents.turn("th_1");
    assert!(answered.text().ends_with("Postgres\nversion 15"), "{}", answered.text());
    answered.finish("Done with Postgres.");
    assert_eq!(stdout(&terminal.wait()), "Done with Postgres.\n");
    terminal.shows("Nothing is left.");
}

#[test]
fn a_chat_begins_with_no_prompt_and_ends_on_an_empty_line_even_on_a_dumb_terminal() {
    let project = Project::new("", "");
    let mut terminal = Terminal::run(project.command(&["run"]), "dumb");
    for (prompt, reply) in [("hello", "Hello."), ("and now", "Now.")] {
        terminal.shows("Your turn.");
        terminal.types(&format!("{prompt}\r"));
        let turn = project.agents.turn("th_1");
        assert!(turn.text().ends_with(prompt));
        turn.finish(reply);
    }
    terminal.shows("Your turn.");
    terminal.types("\r");
    assert_eq!(stdout(&terminal.wait()), "Now.\n");
}

#[test]
fn an_approval_is_readable_is_asked_again_after_a_stray_line_and_can_be_given_for_the_run() {
    let project = Project::new("", "");
    let mut terminal = on_terminal(&project, &["run", "the job"]);
    let lead = project.agents.turn("th_1");
    lead.call("team_create", json!({"name": "crew"}));
    let alice = project.member(&lead, "alice");

    let answer = alice.begin_asking(edit("1", &alice, "src/app.rs"));
    terminal.shows("alice of the team crew asks for permission");
    let shown = terminal.shows("Allow it?");
    let directory = format!("In {}", text(&alice.setup["cwd"]));
    for part in ["| Edit src/app.rs\n", "| -old\n", "| +new\n", &directory] {
        assert!(shown.contains(part), "no {part:?} in {shown}");
    }
    for stray in ["", "sure thing"] {
        terminal.answers(stray);
        terminal.shows("is no answer");
        terminal.shows("Allow it?");
    }
    terminal.answers("a");
    assert_eq!(answer.join().unwrap(), "yes");
    assert_eq!(lead.ask_permission(edit("2", &lead, "other.rs")), "yes");

    // That was for edits in the directory, and for nothing else.
    for call in [command_call("rm -r \"my dir\""), edit("4", &lead, "../../outside")] {
        let answer = lead.begin_asking(call);
        let shown = terminal.shows("Allow it?");
        assert!(
            shown.contains(r#"| rm -r "my dir""#) || shown.contains("reaches outside"),
            "{shown}"
        );
        terminal.answers("n");
        assert_eq!(answer.join().unwrap(), "no");
    }
    terminal.process.signal("INT");
    assert_eq!(terminal.wait().status.code(), Some(130));
}

#[test]
fn a_line_that_was_begun_before_an_approval_does_not_answer_it() {
    let project = Project::new("", "");
    let mut terminal = on_terminal(&project, &["run", "the job"]);
    let lead = project.agents.turn("th_1");
    terminal.types("y");
    terminal.shows("> y");
    let answer = lead.begin_asking(command_call("make"));
    terminal.shows("Allow it?");
    terminal.types("\r");
    terminal.shows("you, to lead");
    terminal.answers("no");
    assert_eq!(answer.join().unwrap(), "no");
}

#[test]
fn a_second_yes_in_one_burst_does_not_answer_the_next_approval() {
    let project = Project::new("", "");
    let mut terminal = on_terminal(&project, &["run", "the job"]);
    let lead = project.agents.turn("th_1");
    lead.call("team_create", json!({"name": "crew"}));
    let alice = project.member(&lead, "alice");
    let harmless = lead.begin_asking(command_call("ls"));
    terminal.shows("Allow it?");
    let harmful = alice.begin_asking(command_call("git push --force"));
    eventually("both wait", || (project.events("approval-requested").len() == 2).then_some(()));
    terminal.answers("y\ry");
    assert_eq!(harmless.join().unwrap(), "yes");
    terminal.shows("came before you could have read this");
    terminal.answers("n");
    assert_eq!(harmful.join().unwrap(), "no");
}

#[test]
fn a_question_is_still_awaited_after_a_later_reply() {
    let project = Project::new("", "");
    let mut terminal = on_terminal(&project, &["run", "the job"]);
    let lead = project.agents.turn("th_1");
    lead.call("team_create", json!({"name": "crew"}));
    let alice = project.member(&lead, "alice");
    lead.finish("Tabs or spaces?");
    terminal.shows("| Tabs or spaces?");
    alice.finish("done");
    project.agents.turn("th_1").finish("Alice is done.");
    terminal.shows("Your turn.");
    terminal.types("tabs\r");
    project.agents.turn("th_1").finish("Tabs it is.");
    assert_eq!(stdout(&terminal.wait()), "Tabs it is.\n");
}

#[test]
fn a_prompt_can_be_piped_or_begin_with_a_dash_and_a_misspelt_flag_is_no_prompt() {
    let project = Project::new("", "");
    let piped = "\u{feff}- one\r\n- two\r\n";
    let forms = [(&["run", "-"][..], piped), (&["run"], piped), (&["run", "- one\n- two\n"], "")];
    for (number, (args, input)) in forms.into_iter().enumerate() {
        let mut command = project.command(args);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let run = Running(Some(child));
        let turn = project.agents.turn(&format!("th_{}", number + 1));
        assert!(turn.text().trim_end().ends_with("\n- one\n- two"), "{:?}", turn.text());
        turn.finish("Shall I go on?");
        let notes = stderr(&run.wait());
        assert!(notes.contains("To answer: teamwake run --resume th_"));
        assert_eq!(notes.contains("Standard input is not read"), input.is_empty(), "{notes}");
    }
    for args in [&["run", "--resume", "--alow"][..], &["run"], &["run", "two", "words"]] {
        assert_eq!(project.command(args).output().unwrap().status.code(), Some(2), "{args:?}");
    }
}

#[test]
fn send_waits_for_the_reply_and_the_run_waits_for_it_too() {
    let project = Project::new("", "");
    let run = project.spawn(&["run", "the job"]);
    let lead = project.agents.turn("th_1");
    lead.call("team_create", json!({"name": "crew"}));
    project.member(&lead, "alice").finish("ready");
    lead.call("thread_wait", json!({}));

    let send = project.spawn(&["send", "alice", "--wait", "-v is missing, why"]);
    let asked = project.agents.turn("th_3");
    lead.finish("all done");
    eventually("the job ends", || (project.events("requests-ended").len() == 2).then_some(()));
    asked.finish("I forgot it.");
    assert_eq!(stdout(&send.wait()), "I forgot it.\n");
    assert_eq!(stdout(&run.wait()), "all done\n");
    assert!(project.refusal(&["send", "alice", "more"]).contains("teamwake run --resume th_1"));
}
