//! What is typed or chosen is not lost, and all can be reached, on a phone too.

use super::*;

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_draft_a_selection_and_a_filter_last_and_stay_in_sight() {
    let project = Project::serving("stall_after = '300ms'", "");
    let silent = project.root();
    let other = text(&project.post("/v1/threads", json!({}))["id"]);
    let browser = open(&project);
    let value = |field: &str| browser.run(&format!("document.querySelector({field:?}).value"));

    // The alert moves the rows down, and a click at that moment would miss its row.
    browser.shows(".alert", "th_1 has stalled");
    browser.click("#th_1 .name");
    browser.click("textarea");
    browser.keys("half a thought");
    browser.click(&format!("#{other} .name"));
    assert_eq!(value("textarea"), "");
    browser.click("#th_1 .name");
    assert_eq!(value("textarea"), "half a thought");
    browser.press("Messages");
    browser.reload();
    browser.shows(".inspector h2", "th_1");
    browser.shows(".tabs [aria-pressed=true]", "Messages");
    assert_eq!(value("textarea"), "half a thought");

    browser.click("[type=search]");
    browser.keys("stalled");
    browser.counts("[role=treeitem]", 1);
    browser.shows("#th_1", "stalled");
    browser.go(&project.url("/#token=wrong"));
    browser.shows(".lock [role=alert]", "The server refused this token.");
    browser.click(".lock input");
    browser.keys(&format!("{}{ENTER}", project.authorization().trim_start_matches("Bearer ")));
    browser.shows(".chart > .rest", "1 thread hidden.");
    assert_eq!(value("[type=search]"), "stalled");

    browser.press("Restart its turn");
    assert_eq!(project.agents.turn("th_1").first(), silent.first());
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn another_project_at_the_same_address_gets_none_of_the_drafts() {
    let mut first = Project::serving("", "");
    let browser = open(&first);
    browser.click(".job textarea");
    browser.keys("drop the old tables");
    let address = first.url("").trim_start_matches("http://").to_owned();
    first.stop("TERM");

    let second = Project::new("", "");
    let mut server = second.spawn(&["serve", "--listen", &address]);
    browser.go(&printed_link(&mut server));
    eventually("the page has the second project", || {
        let directory = browser.run("document.querySelector('.job input')?.value");
        (directory == json!(second.path("work"))).then_some(())
    });
    assert_eq!(browser.run("document.querySelector('.job textarea').value"), "");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn long_approvals_and_a_full_board_fit_a_desktop_and_a_phone() {
    let project = Project::serving("", "");
    let lead = project.root();
    let team = text(&lead.call("team_create", json!({"name": "crew"}))["team"]);
    let tasks: Vec<_> =
        (0..62).map(|number| json!({"content": format!("task {number}.")})).collect();
    let tasks = lead.call("team_tasks_add", json!({"tasks": tasks}))["tasks"].clone();
    let complete = |task: &Value| {
        project.post(&format!("/v1/teams/{team}/tasks/{}/complete", text(&task["id"])), json!({}))
    };
    for task in &tasks.as_array().unwrap()[1..] {
        complete(task);
    }
    let (alice, bob) = (project.member(&lead, "alice"), project.member(&lead, "bob"));
    let browser = open(&project);
    browser.press("Board");
    browser.shows("[aria-label=Ended] .rest", "Showing 20 of 61 tasks.");
    complete(&tasks[0]);
    browser.shows("[aria-label=Ended] .task:first-of-type", "task 0.");

    let dir = text(&alice.setup["cwd"]);
    let diff = json!({"type": "diff", "path": format!("{dir}/main.rs"), "oldText": "old\n", "newText": "new\n".repeat(300)});
    let edit = json!({"toolCallId": "1", "title": "Edit", "kind": "edit", "content": [diff]});
    let command = json!({"toolCallId": "2", "title": "Run", "kind": "execute", "rawInput": {"command": "make all"}});
    scope(|scope| {
        scope.spawn(|| alice.ask_permission(edit));
        browser.shows(".approval .removed", "-old");
        scope.spawn(|| bob.ask_permission(command));
        browser.shows(".approval .box", "make all");
        browser.shows(".approval", "alice of crew");
        browser.shows(".approval", &dir);
        for (width, height) in [(1440, 900), (390, 844)] {
            browser.resize(width, height);
            browser.all(
                ".approval .actions button",
                "box.bottom < innerHeight && box.right < innerWidth",
            );
        }
        for left in [1, 0] {
            browser.press("Allow");
            browser.counts(".approval", left);
        }
    });

    let fills_the_width = "box.width > 320 && box.right <= 390";
    browser.all(".task", fills_the_width);
    browser.all(".lanes", fills_the_width);
    browser.all(".bar", "box.left >= 0 && box.right <= 390");
    browser.press("Messages");
    browser.all(".messages .body", fills_the_width);
    assert_eq!(browser.run("document.documentElement.scrollWidth"), 390);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn with_the_read_token_it_shows_all_and_says_that_it_can_change_nothing() {
    let project = crate::tokens::serving_with_tokens();
    let lead = project.root();
    let browser = Browser::open(&project.url(&format!("/#token={}", crate::tokens::READ)));
    browser.shows("#access", "Read only");
    browser.click(&format!("#{} .name", lead.thread));
    browser.press("Pause");
    browser.shows(".notice", "this token can only look");
    assert_eq!(project.thread(&lead.thread)["status"], "working");
}
