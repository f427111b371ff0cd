//! `status`, `why` and `events`.

use crate::rig::*;

#[test]
fn status_why_and_events_say_the_same_with_a_server_and_after_it_is_killed() {
    let mut project = Project::serving("", "");
    let lead = project.root();
    lead.call("team_create", json!({"name": "crew"}));
    let beta = project.member(&lead, "beta");
    beta.call("team_message", json!({"to": "lead", "text": "red \u{1b}[31m alert"}));
    lead.finish("delegated");
    let wake = project.agents.turn(&lead.thread);
    beta.finish("the result");
    wake.call("thread_wait", json!({}));
    wake.finish("summary");
    project.reaches(&lead.thread, "idle");
    // A turn is open when the server dies. Looking at the store must not run it again.
    project.prompt(&beta.thread, "more");
    project.agents.turn(&beta.thread);

    let look = |project: &Project| {
        [&["status"][..], &["why", "tn_1_2"], &["why", "it_1_3"], &["why", "it_3_1"], &["events"]]
            .map(|args| project.output(args))
    };
    let live = look(&project);
    let [status, turn, covered, request, events] = &live;
    assert!(
        status.contains("leads crew (tm_2, active)")
            && status.contains("\n  th_3 beta              working"),
        "{status}"
    );
    assert!(
        turn.contains(
            "because it was sent a request or a message:\n  it_1_2 is a message from beta (th_3)"
        ),
        "{turn}"
    );
    assert!(turn.contains(r"red \u{1b}[31m alert") && !turn.contains('\u{1b}'), "{turn}");
    assert!(
        covered.contains("answering it_3_1 in tn_3_1")
            && covered.contains("the turn tn_1_2 had already read it"),
        "{covered}"
    );
    assert!(request.contains("The request ended as completed: the result"), "{request}");
    assert!(events.contains("starts tn_1_2 with message from beta"), "{events}");

    project.stop("KILL");
    let stopped = look(&project);
    assert_eq!(
        stopped[0],
        live[0]
            .replace(
                "A runtime is running.",
                "No runtime is running. This is where the last one left off."
            )
            .replace("Total:", "beta was cut off in its turn.\nTotal:")
    );
    assert_eq!((&stopped[1..], project.agents.untaken_turns()), (&live[1..], 0));
    let record: Value =
        serde_json::from_str(&project.output(&["why", "it_1_3", "--json"])).unwrap();
    assert_eq!([&record["state"], &record["turn"]], ["covered", "tn_1_2"]);
}

#[test]
fn a_missing_store_or_a_bad_id_is_named() {
    let mut project = Project::new("", "");
    let error = |project: &Project, args| stderr(&project.command(args).output().unwrap());
    assert!(
        error(&project, &["status"]).contains("there is no store in ../data")
            && !project.path("data").exists()
    );
    project.serve();
    assert!(error(&project, &["why", "it_7_7"]).contains("there is no item it_7_7"));
    assert!(error(&project, &["why", "../x"]).contains(r#"there is no thread "../x""#));
}

#[test]
fn a_running_server_is_backed_up_and_restored_elsewhere() {
    let (project, mut restored) = (Project::serving("", ""), Project::new("", ""));
    let turn = project.root();
    std::fs::write(restored.path("backup"), project.output(&["export"])).unwrap();
    restored.output(&["import", "../backup"]);
    assert_eq!(restored.output(&["check"]), "The store is sound.\n");
    restored.serve();
    assert_eq!(restored.agents.turn(&turn.thread).first(), turn.first());
}
