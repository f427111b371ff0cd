//! Questions to the user in `teamwake run`, and the commands for questions and timers.

use crate::rig::*;

const HOW: &str = "To talk instead, begin with @lead.";

fn ask(turn: &Turn, question: &str) -> String {
    let asked = turn.call("host_ask", json!({"text": question, "options": ["sled", "SQLite"]}));
    text(&asked["question"])
}

/// The thread's next turn, which must have only an item of this kind and with this text.
#[track_caller]
fn woken(project: &Project, thread: &str, kind: &str, said: &str) -> Turn {
    let turn = project.agents.turn(thread);
    assert_eq!(turn.kinds(), [kind]);
    let item: Value =
        serde_json::from_str(&project.output(&["why", &turn.first(), "--json"])).unwrap();
    assert!(text(&item["text"]).starts_with(said), "{item}");
    turn
}

#[test]
fn a_line_typed_ahead_is_no_answer_and_a_number_picks_an_option() {
    let project = Project::new("", "");
    let mut terminal = Terminal::run(project.command(&["run", "the job"]), "xterm");
    let lead = project.agents.turn("th_1");
    lead.call("team_create", json!({"name": "crew"}));
    let alice = project.member(&lead, "alice");
    terminal.types("use ta");
    terminal.shows("use ta");
    ask(&alice, "Which \x1b[2Jdatabase?");
    alice.finish("asked");
    terminal.shows("alice of the team crew asks you:");
    assert!(terminal.shows(HOW).contains("  | Which \\u{1b}[2Jdatabase?\n  1. sled\n  2. SQLite"));
    terminal.shows("waits for your answer to: Which");
    terminal.answers("bs");
    terminal.shows("you, to lead, into its running turn:");

    // An approval goes first, and the question then comes back.
    let allowed = lead.begin_asking(command_call("make"));
    terminal.shows("Allow it?");
    terminal.answers("y");
    assert_eq!(allowed.join().unwrap(), "yes");
    terminal.shows(HOW);
    terminal.answers("2");
    woken(&project, &alice.thread, "answer", "SQLite");
}

#[test]
fn a_question_is_in_the_closing_report_comes_back_and_goes_when_it_is_answered_elsewhere() {
    let project = Project::new("", "");
    let mut terminal = Terminal::run(project.command(&["run", "the job"]), "xterm");
    let lead = project.agents.turn("th_1");
    let (first, second) = (ask(&lead, "Which database?"), ask(&lead, "Which cache?"));
    lead.finish("asked");
    terminal.shows("is blocked");
    terminal.process.signal("INT");
    assert_eq!(terminal.wait().status.code(), Some(130));
    terminal.shows("lead waits for your answer to: Which database?");
    terminal.shows(&format!("To answer it: teamwake answer {first} ANSWER --data ../data"));

    // Another run is not asked them, and so does not decline them.
    let other = project.spawn(&["run", "another job"]);
    let runs = || project.output(&["runs"]);
    let line = eventually("it runs", || {
        runs().lines().find(|run| run.contains("another")).map(String::from)
    });
    project.agents.turn(line.split(' ').next().unwrap()).finish("done");
    assert_eq!(stdout(&other.wait()), "done\n");

    let mut terminal = Terminal::run(project.command(&["run", "--resume", "th_1"]), "xterm");
    terminal.shows("| Which database?");
    terminal.types("half an ans");
    terminal.shows("half an ans");
    project.output(&["answer", &first, "1"]);
    woken(&project, "th_1", "answer", "sled").finish("one more");
    terminal.shows(&format!("{second}  lead asks you:"));
    terminal.answers("wer");
    terminal.shows(&format!("{first} no longer waits, so \"half an answer\" was not used."));
    terminal.types("/decline ask Bob\r");
    woken(&project, "th_1", "question-declined", "ask Bob").finish("Done.");
    assert_eq!(stdout(&terminal.wait()), "Done.\n");
}

#[test]
fn without_a_terminal_a_question_is_declined_unless_there_is_a_dashboard() {
    let project = Project::new("", "");
    let run = project.spawn(&["run", "the job"]);
    let lead = project.agents.turn("th_1");
    ask(&lead, "Which database?");
    lead.finish("asked");
    woken(&project, "th_1", "question-declined", "This run has no terminal").finish("I took sled.");
    let said = stderr(&run.wait());
    assert!(said.contains("With --dashboard, a question waits"), "{said}");
    assert!(said.contains("lead got no answer (declined) to: Which database?"), "{said}");

    let project = Project::new("", "");
    let run = project.spawn(&["run", "--dashboard", "the job"]);
    let lead = project.agents.turn("th_1");
    let question = ask(&lead, "Which database?");
    lead.finish("asked");
    project.output(&["answer", "lead", "Postgres"]);
    let wake = woken(&project, "th_1", "answer", "Postgres");
    let timer = text(&wake.call("thread_remind", json!({"text": "look", "after_s": 0.1}))["timer"]);
    wake.finish("later");
    woken(&project, "th_1", "reminder", "look").finish("Done.");
    let output = run.wait();
    let said = stderr(&output);
    assert_eq!(stdout(&output), "Done.\n");
    assert!(said.contains(&format!("To answer it: teamwake answer {question} ANSWER")), "{said}");
    assert!(said.contains(&format!("has the timer {timer} set for 2")), "{said}");
}

#[test]
fn an_open_question_does_not_keep_a_run_that_is_out_of_budget() {
    let project = Project::new("", "");
    let run = project.spawn(&["run", "--dashboard", "--max-turns", "2", "the job"]);
    let lead = project.agents.turn("th_1");
    ask(&lead, "Which database?");
    let child = lead.call("thread_spawn", json!({"prompt": "work"}));
    let child = project.agents.turn(&text(&child["thread"]));
    lead.finish("asked");
    child.call("thread_remind", json!({"text": "a third turn", "after_s": 0.1}));
    child.finish("later");
    eventually("the run ends", || (!is_alive(run.pid())).then_some(()));
    assert_eq!(run.wait().status.code(), Some(3));
}

#[test]
fn the_commands_list_and_answer_questions_with_and_without_a_server() {
    let mut project = Project::serving("", "");
    assert_eq!(project.output(&["questions"]), "No question is waiting.\n");
    let turn = project.root();
    let (first, second) = (ask(&turn, "Which database?"), ask(&turn, "Which cache?"));
    turn.finish("asked");
    project.reaches("th_1", "blocked");
    let listed = project.output(&["questions"]);
    assert!(
        listed.starts_with(&format!("{first}  th_1 asks you:\n  | Which database?\n  1. sled"))
    );
    let why = project.output(&["why", "th_1"]);
    assert!(why.contains(&format!("`teamwake answer {first}`")) && !why.contains("approvals"));
    assert!(project.refusal(&["answer", "th_1", "x"]).contains(&format!("{first}, {second}")));
    assert!(project.refusal(&["answer", &first, " "]).contains("empty"));
    assert_eq!(project.output(&["decline", &first, "ask Bob"]), "Declined.\n");
    assert!(project.refusal(&["decline", &first]).contains("may have been answered"));
    woken(&project, "th_1", "question-declined", "ask Bob").finish("");
    project.reaches("th_1", "blocked");

    project.stop("TERM");
    let status = project.output(&["status"]);
    assert!(status.contains("to \"Which cache?\"") && !status.contains("cut off"), "{status}");
    assert!(project.output(&["answer", "th_1", "2"]).contains("Nothing runs until"));
    project.serve();
    woken(&project, "th_1", "answer", "SQLite");
}

#[test]
fn timers_are_listed_and_cancelled_and_status_says_what_each_thread_waits_for() {
    let project = Project::serving("", "");
    let turn = project.root();
    let timer =
        text(&turn.call("thread_remind", json!({"text": "look", "after_s": 9000}))["timer"]);
    turn.finish("later");
    project.reaches("th_1", "waiting");
    let daily = json!({"text": "report", "schedule": {"every_s": 86_400}});
    project.post("/v1/threads/th_1/timers", daily);
    let listed = project.output(&["timers"]);
    let [next, last] = listed.lines().collect::<Vec<_>>()[..] else { panic!("{listed}") };
    assert!(next.starts_with(&timer) && next.ends_with("reminder: look"), "{listed}");
    assert!(last.ends_with("prompt every 86400s: report"), "{listed}");

    project.post("/v1/tenants/acme/hold", json!({}));
    let (held, _) = project.begin(json!({"tenant": "acme"}));
    project.post("/v1/tenants/trial/quota", json!({"budget": {"turns": 0}}));
    let (spent, _) = project.begin(json!({"tenant": "trial"}));
    let role = json!({"based_on": "main", "check": ["sleep", "600"]});
    project.post("/v1/agents/checked/role", role);
    let (checked, _) = project.begin(json!({"agent": "checked"}));
    project.agents.turn(&checked).finish("done");
    project.reaches(&checked, "checking");
    let status = project.output(&["status"]);
    for (thread, wait) in [
        ("th_1", "waits for a reminder at 2"),
        (&held, "its tenant acme is held"),
        (&spent, "its tenant trial has used up its budget"),
        (&checked, "waits for the check of its work"),
    ] {
        assert!(
            status.lines().any(|line| line.starts_with(thread) && line.contains(wait)),
            "{status}"
        );
        assert!(project.output(&["why", thread]).contains(wait), "{thread}");
    }

    project.output(&["cancel-timer", &timer]);
    assert_eq!(project.outcome(&turn.first()).0, "completed");
    assert!(project.refusal(&["cancel-timer", &timer]).contains("may have fired"));
}
