//! The dashboard, in a real browser. `.ci/dashboard` runs the tests that need one.

mod browser;
mod history;
mod remedies;
mod usability;
mod waiting;

use std::{
    io::{BufRead, BufReader},
    net::{SocketAddr, TcpListener},
    process::Stdio,
    thread::scope,
};

use browser::*;
use teamwake::{Runtime, provider::Turn, server::HttpApi, testing::MemoryStore};

use crate::rig::*;

const MARKUP: &str = "<script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'>";

fn link_in(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    lines.into_iter().find_map(|line| Some(line.as_ref().strip_prefix("Dashboard: ")?.to_owned()))
}

fn open(project: &Project) -> Browser {
    // The log may have the link of an earlier server too.
    let start = project.url("/#token=");
    let find = || link_in(project.log().lines().filter(|line| line.contains(&start)).rev());
    let browser = Browser::open(&eventually("the link is printed", find));
    // The tabs move down as the threads are drawn, and a click before that would miss.
    browser.shows("#link", "Live");
    browser
}

/// Reads a command's stderr up to its link, and keeps draining it.
fn printed_link(command: &mut Running) -> String {
    let stderr = command.0.as_mut().unwrap().stderr.take().unwrap();
    let mut lines = BufReader::new(stderr).lines().map(Result::unwrap);
    let link = link_in(&mut lines).unwrap();
    std::thread::spawn(move || lines.count());
    link
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn it_updates_live_answers_an_approval_and_shows_markup_as_text() {
    let project = Project::serving("", "");
    let browser = open(&project);
    browser.shows(".chart", "No threads yet");
    assert_eq!(browser.run("location.hash"), "");

    let lead = project.root();
    lead.call("team_create", json!({"name": "crew"}));
    let alice = project.member(&lead, "alice");
    browser.shows(&format!("#{}", alice.thread), "working");

    alice.call("team_message", json!({"to": "lead", "text": MARKUP}));
    browser.press("Messages");
    browser.shows(".messages", MARKUP);
    alice.say(&format!("{MARKUP}\u{202e}\n"));
    browser.press("Transcript");
    browser.shows(".glimpses", &format!(r"{MARKUP}\u{{202e}}"));
    let tasks =
        json!([{"content": MARKUP, "key": "a"}, {"content": "second", "depends_on": ["a"]}]);
    lead.call("team_tasks_add", json!({"tasks": tasks}));
    browser.press("Board");
    browser.shows(".task[data-state=pending]", MARKUP);
    browser.shows(".task[data-state=blocked] .needs", "<script>");
    alice.call("team_claim", json!({}));
    browser.shows(".task[data-state=in_progress]", "alice");

    // A click that comes just as a card appears was meant for something else, and must not count.
    browser.run(
        "new MutationObserver(() => document.querySelector('.approval .primary')?.click())
            .observe(document.body, {childList: true})",
    );
    for (label, chosen) in [("Allow", "yes"), ("Deny", "no")] {
        scope(|scope| {
            let asked = scope.spawn(|| {
                alice.ask_permission(json!({"toolCallId": "1", "title": MARKUP, "kind": "edit"}))
            });
            browser.shows(".approval", MARKUP);
            browser.press(label);
            assert_eq!(asked.join().unwrap(), chosen);
            browser.counts(".approval", 0);
        });
    }
    browser.counts("body script, body img", 0);
    assert_eq!((browser.run("window.hacked"), browser.errors()), (Value::Null, json!([])));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn it_tells_why_a_turn_started_or_did_not_and_carries_out_each_action() {
    let project = Project::serving("", "");
    let lead = project.root();
    let team = text(&lead.call("team_create", json!({"name": "crew"}))["team"]);
    let (alice, bob) = (project.member(&lead, "alice"), project.member(&lead, "bob"));
    alice.finish("read in time");
    lead.call("thread_wait", json!({"threads": [alice.thread]}));
    let browser = open(&project);
    browser.press("Messages");
    browser.press("read in time");
    browser.shows(".inspector", "The running turn tn_1_1 has it.");
    lead.finish("waiting");
    let covered = "It started no turn, because the turn tn_1_1 had already read it.";
    browser.shows(".inspector", covered);
    browser.counts(".arrow.covered", 1);
    browser.run(
        "document.querySelector('.arrow.covered').dispatchEvent(new PointerEvent('pointerenter'))",
    );
    browser.shows(".arrow.covered", covered);
    bob.finish("worth a wake");
    let wake = project.agents.turn(&lead.thread);

    browser.click(&format!("[data-turn={}]", wake.envelope()["turn"]));
    browser.shows(".inspector .item", "child-completed from bob");
    browser.shows(".inspector .item", "worth a wake");
    browser.shows(".inspector", "it_1_2, which tn_1_1 had read");

    browser.click(&format!("#{} .name", alice.thread));
    browser.click("textarea");
    browser.keys("one more thing");
    browser.press("Send");
    let again = project.agents.turn(&alice.thread);
    assert!(again.text().ends_with("one more thing"));
    again.call("team_message", json!({"to": "lead", "text": "never read"}));
    browser.press("Pause");
    project.reaches(&alice.thread, "paused");
    browser.press("Resume");
    project.agents.turn(&alice.thread).finish("");
    project.reaches(&alice.thread, "idle");
    browser.press("Shut down");
    browser.press("After its turn");
    project.reaches(&alice.thread, "stopped");

    browser.click(&format!("#{team} .name"));
    browser.press("Clean up");
    browser.press("If nobody is at work");
    browser.shows(&format!("#{team}"), "archived");
    browser
        .shows(".messages", "It was dropped and started no turn, because its team was cleaned up.");

    project.output(&["budget", &lead.thread, "--max-turns", "70"]);
    browser.shows(".gauge", "of 70 turns");
    browser.press("crew ✕");
    project.output(&["purge", &team]);
    // The job's own prompt stays, and so does what the running turn has.
    browser.counts(".messages li", 2);
    browser.shows(".panel .rest", "The others have expired or been purged.");
    assert_eq!(browser.errors(), json!([]));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_reason_for_a_pending_item_follows_its_recipient() {
    let project = Project::serving("", "");
    let thread = project.root().thread;
    project.prompt(&thread, "second");
    let browser = open(&project);
    browser.press("Messages");
    browser.press("second");
    browser.shows(".inspector", "It is pending, because its recipient is in another turn.");
    project.output(&["suspend", &thread]);
    browser.shows(".inspector", "It is pending, because its recipient is paused.");
}

/// A host's own server, on a tokio runtime of its own so that dropping it cuts every connection.
fn mount(runtime: &Runtime, address: SocketAddr) -> (tokio::runtime::Runtime, SocketAddr) {
    let server = tokio::runtime::Runtime::new().unwrap();
    let listener = TcpListener::bind(address).unwrap();
    let app = axum::Router::new()
        .nest("/our/agents", HttpApi::new(runtime.clone(), "secret").into_router());
    let address = listener.local_addr().unwrap();
    listener.set_nonblocking(true).unwrap();
    server.spawn(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, app).await });
    (server, address)
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn mounted_in_a_host_it_takes_200_threads_and_the_keyboard_and_catches_up_after_a_reconnect() {
    let host = tokio::runtime::Runtime::new().unwrap();
    let builder = Runtime::builder().memory_store(MemoryStore::new());
    let runtime =
        host.block_on(builder.agent("echo", async |_: Turn| Ok("done".into())).start()).unwrap();
    let root = host.block_on(runtime.create_thread("echo").into_future()).unwrap();
    let spawn = |name: String| {
        host.block_on(async { root.spawn("work").name(name).await?.1.outcome().await }).unwrap();
    };
    for number in 1..200 {
        spawn(format!("child-{number}"));
    }
    let (server, address) = mount(&runtime, ([127, 0, 0, 1], 0).into());

    let browser = Browser::open(&format!("http://{address}/our/agents#token=wrong"));
    browser.shows(".lock", "refused this token");
    browser.go(&format!("http://{address}/our/agents#token=secret"));
    browser.counts("[role=treeitem]", 200);
    browser.counts(".bar.completed", 199);

    browser.click("#th_1 .name");
    browser.keys(&format!("{DOWN}{DOWN}{ENTER}"));
    browser.shows(".inspector h2", "child-2");
    browser.keys("]");
    browser.shows(".inspector", "The host prompted it.");
    browser.keys(&format!("{LEFT}{LEFT}"));
    browser.counts("[role=treeitem]", 1);
    browser.keys(&format!("{ESCAPE}/missed"));
    browser.shows(".chart", "No thread matches");

    drop(server);
    browser.shows("#link", "Reconnecting");
    spawn("missed".into());
    let _server = mount(&runtime, address);
    browser.shows("[role=treeitem]", "missed");
    browser.counts(".bar.completed", 1);

    let background = || browser.run("getComputedStyle(document.documentElement).backgroundColor");
    let before = background();
    browser.press("◐");
    assert_ne!(background(), before);
}

#[test]
fn the_page_is_public_and_names_no_other_site() {
    let project = Project::serving("", "");
    let response = client().get(project.url("/")).call().unwrap();
    let policy = response.headers()["content-security-policy"].to_str().unwrap();
    assert!(
        response.status() == 200
            && policy.starts_with("default-src 'none'")
            && !policy.contains("http")
    );
    for file in std::fs::read_dir("src/server/dashboard").unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        let is_served = request(&project.url(&format!("/dashboard/{name}")), &[], None).0 == 200;
        assert_eq!(is_served, name.ends_with(".js") || name.ends_with(".css"), "{name}");
    }
}

#[test]
fn run_with_a_dashboard_leaves_approvals_to_it() {
    let project = Project::new("", "");
    let mut run = project.spawn(&["run", "job", "--dashboard"]);
    let link = printed_link(&mut run);
    let (url, token) = link.split_once("/#token=").unwrap();
    let call = |path: &str, body| {
        request(&format!("{url}{path}"), &[("Authorization", &format!("Bearer {token}"))], body).1
    };
    let turn = project.agents.turn("th_1");
    scope(|scope| {
        let asked = scope.spawn(|| {
            turn.ask_permission(json!({"toolCallId": "1", "title": "Edit", "kind": "edit"}))
        });
        let id = eventually("it asks", || {
            Some(call("/v1/approvals", None)["approvals"][0]["id"].as_str()?.to_owned())
        });
        call(&format!("/v1/approvals/{id}/approve"), Some("{}"));
        assert_eq!(asked.join().unwrap(), "yes");
    });
    turn.finish("done");
    assert_eq!(stdout(&run.wait()), "done\n");
}

#[test]
fn the_demo_with_a_dashboard_stays_up_until_it_is_told_to_end() {
    let dir = tempfile::tempdir().unwrap();
    let mut command = teamwake();
    command
        .args(["demo", "--dashboard"])
        .current_dir(&dir)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut demo = Running(Some(command.spawn().unwrap()));
    let link = printed_link(&mut demo);
    let mut result = BufReader::new(demo.0.as_mut().unwrap().stdout.take().unwrap()).lines();
    assert!(result.nth(1).unwrap().unwrap().ends_with("stale wakes: 0"));
    let (url, token) = link.split_once("/#token=").unwrap();
    let teams =
        request(&format!("{url}/v1/teams"), &[("Authorization", &format!("Bearer {token}"))], None)
            .1;
    assert_eq!(teams["items"][0]["status"], "archived");
    demo.signal("INT");
    assert!(demo.wait().status.success());
}
