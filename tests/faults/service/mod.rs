//! `examples/issue_service.rs` on a mock model, under `kill -9`: each issue is fixed, no tool has its
//! effect twice, and no step that was journalled is paid for again.

#[path = "../../../examples/issue_service.rs"]
pub mod example;
mod model;

use std::{
    collections::HashMap,
    fs::{self, File},
    io::Write,
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use futures::TryStreamExt;
use teamwake::{EventKind, Runtime, TaskStatus};

use crate::{
    count,
    mock_model::{MockModel, Request, Vendor},
};

const ISSUES: [&str; 3] = ["easy-1", "hard-2", "easy-3"];
/// How long the service may ask the model nothing. Only a failing test uses it up.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn the_issue_service_fixes_every_issue_across_kills() {
    let (mut kills, mut issues, mut requests, mut repeated) = (0, 0, 0, 0);
    for vendor in Vendor::ALL.into_iter().cycle() {
        if kills >= count("TEAMWAKE_KILLS", 30) {
            break;
        }
        let (dir, model) = (tempfile::tempdir().unwrap(), MockModel::start(model::decide));
        ISSUES.iter().for_each(|issue| check_out(&dir.path().join(issue), issue));
        while is_killed(start(dir.path(), &model, vendor), dir.path(), &model) {
            kills += 1;
        }
        assert_eq!(model.refusals(), [""; 0]);
        check_results(dir.path(), &model.requests());
        check_store(&dir.path().join("state"));
        issues += ISSUES.len();
        requests += model.request_count();
        repeated += repeated_requests(&model.requests());
    }
    println!("{kills} kills in {issues} issues; {repeated} of {requests} requests were repeated");
}

fn check_out(dir: &Path, issue: &str) {
    fs::create_dir(dir).unwrap();
    fs::write(dir.join("ISSUE.md"), format!("Greet people. This is {issue}.")).unwrap();
    let init = "git init -q && git add . && git -c user.name=test -c user.email=test@localhost \
        -c commit.gpgSign=false commit -qm start";
    assert!(Command::new("sh").args(["-c", init]).current_dir(dir).status().unwrap().success());
}

fn start(dir: &Path, model: &MockModel, vendor: Vendor) -> Child {
    let output = File::options().create(true).append(true).open(dir.join("output")).unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env("TEAMWAKE_EXAMPLE", "issue_service").arg("state").args(ISSUES).current_dir(dir);
    command.env("MODEL", vendor.model()).env("MODEL_URL", model.url()).env("TEST", model::TEST);
    let mut service = command.stdin(Stdio::piped()).stdout(output).spawn().unwrap();
    let answers = format!("{}\n", model::GREETING).repeat(ISSUES.len());
    service.stdin.take().unwrap().write_all(answers.as_bytes()).unwrap();
    service
}

/// Kills it a few requests from now, unless it has ended by then.
fn is_killed(mut service: Child, dir: &Path, model: &MockModel) -> bool {
    let (until, began) = (model.request_count() + fastrand::usize(0..12), Instant::now());
    while model.request_count() < until && began.elapsed() < PATIENCE {
        if let Some(status) = service.try_wait().unwrap() {
            assert!(status.success(), "{}", fs::read_to_string(dir.join("output")).unwrap());
            return false;
        }
        thread::sleep(Duration::from_millis(1));
    }
    // Most steps take less than the first, and git and the gate less than the second.
    let most = if fastrand::bool() { 8_000 } else { 150_000 };
    thread::sleep(Duration::from_micros(fastrand::u64(0..most)));
    service.kill().unwrap();
    service.wait().unwrap();
    let last = || model.requests().last().map(|request| request.messages.clone());
    assert!(began.elapsed() < PATIENCE, "the service is stuck after {:#?}", last());
    true
}

fn check_results(dir: &Path, requests: &[Request]) {
    let output = fs::read_to_string(dir.join("output")).unwrap();
    for issue in ISSUES {
        assert!(output.contains(&format!("{issue} is fixed: It greets.")), "{output}");
        let is_hard = model::is_hard(issue);
        for (file, is_wanted) in [("a.txt", true), ("b.txt", true), ("c.txt", is_hard)] {
            let content = fs::read_to_string(dir.join(issue).join(file)).ok();
            assert_eq!(content.as_deref(), is_wanted.then_some(model::GREETING), "{issue}/{file}");
        }

        let is_planners = |request: &&Request| {
            request.calls().contains(&"comment") && request.prompts().contains(issue)
        };
        let planner = requests.iter().rfind(is_planners).unwrap();
        let mut rounds = ["first", "second"].into_iter();
        for (call, result) in planner.calls().into_iter().zip(planner.results()) {
            if call != "comment" {
                assert!(result.starts_with('{'), "{issue}: {call} was refused: {result}");
                continue;
            }
            let line = format!("comment on {issue}: {} round", rounds.next().unwrap());
            let at_least = usize::from(!result.contains("may or may not have taken effect"));
            assert!((at_least..=1).contains(&output.matches(&line).count()), "{line}: {output}");
        }
    }
}

/// teamwake's own tools have had each effect once.
#[tokio::main(flavor = "current_thread")]
async fn check_store(state: &Path) {
    let runtime = Runtime::builder().data_dir(state).inspect().await.unwrap();
    assert_eq!(runtime.check().await.unwrap(), [""; 0]);
    let hard = ISSUES.into_iter().filter(|issue| model::is_hard(issue)).count();
    let (threads, teams): (Vec<_>, Vec<_>) = (
        runtime.threads(None).try_collect().await.unwrap(),
        runtime.teams(None).try_collect().await.unwrap(),
    );
    assert_eq!((threads.len(), teams.len()), (4 * ISSUES.len() + hard, ISSUES.len() + hard));
    let mut tasks = Vec::new();
    for team in teams {
        let board = runtime.team(team.id).await.unwrap().tasks().await.unwrap();
        tasks.extend(board.iter().map(|task| task.status));
    }
    assert_eq!(tasks, vec![TaskStatus::Completed; 2 * ISSUES.len() + hard]);

    let (mut events, mut questions) = (runtime.events(0), 0);
    while let Some(event) = events.try_next().await.unwrap() {
        questions += usize::from(matches!(event.kind, EventKind::QuestionAsked { .. }));
        if event.seq == runtime.last_event() {
            break;
        }
    }
    assert_eq!(questions, ISSUES.len());
}

/// Only the request whose response a kill cut off is made again, and never an earlier one.
fn repeated_requests(requests: &[Request]) -> usize {
    let (mut lengths, mut repeated) = (HashMap::new(), 0);
    for request in requests {
        let (_, rest) = request.system.split_once("You are thread ").unwrap();
        let (thread, length) = (rest.split([',', '.']).next().unwrap(), request.messages.len());
        let before = lengths.insert(thread, length).unwrap_or(0);
        assert!(before <= length, "{thread} went back from {before} messages to {length}");
        repeated += usize::from(before == length);
    }
    repeated
}
