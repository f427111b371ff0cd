//! Fixes issues with a planner, two coders and a reviewer. Kill it at any time and run it again: it
//! goes on where it was. Each checkout is a git repository with an `ISSUE.md`, and must pass `TEST`.
//!
//!     MODEL=claude-sonnet-4-5 TEST="cargo test" cargo run --example issue_service -- STATE CHECKOUT...
//!
//! `MODEL_URL` names another server. The tests run what a model has written, in no sandbox. A fixed
//! issue is forgotten after 30 days, and would then be fixed again.

use std::{env, fs, io, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use futures::future::join_all;
use schemars::JsonSchema;
use serde::Deserialize;
use teamwake::provider::model::{Call, ModelAgent, Tool};
use teamwake::{OutcomeStatus, Permissions, Role, Runtime};

const PLANNER: &str = "Fix the issue through a team of two coders, with a task for each. Ask the \
    host if it is unclear. Merge their work, clean up, and comment on the issue.";

#[derive(Deserialize, JsonSchema)]
struct Verdict {
    approved: bool,
    /// What must change, and why.
    notes: String,
}

#[derive(Deserialize, JsonSchema)]
struct Read {
    /// A file, or a directory to list, such as `.`.
    path: PathBuf,
}

#[derive(Deserialize, JsonSchema)]
struct Write {
    path: PathBuf,
    content: String,
}

#[derive(Deserialize, JsonSchema)]
struct Comment {
    text: String,
}

#[tokio::main]
pub(crate) async fn main() -> Result<()> {
    let mut args = env::args().skip(1);
    let state = args.next().context("usage: issue_service STATE CHECKOUT...")?;
    let test = env::var("TEST").context("set TEST to the command that runs the tests")?;
    let mut model = ModelAgent::new(env::var("MODEL").context("set MODEL to a model's name")?);
    if let Ok(url) = env::var("MODEL_URL") {
        model = model.base_url(url);
    }
    let model = model.tool(Tool::new("read", "Reads a file or a directory.", read).read_only());
    let write = Tool::new("write", "Writes a whole file.", write).repeatable();
    let comment = Tool::new("comment", "Comments on the issue.", comment);
    let gated = || Role::new().permissions(Permissions::Allow).check(["sh", "-c", &test]);

    let runtime = Runtime::builder()
        .data_dir(state)
        .max_attempts(50) // A crash spends one.
        .purge_after(Duration::from_secs(30 * 24 * 3600))
        .agent("planner", model.clone().tool(comment))
        .role("planner", gated().instructions(PLANNER).may_spawn(["coder"]))
        .agent("coder", model.clone().tool(write))
        .role("coder", gated().description("Edits files").no_spawning().deny_tools(["host_ask"]))
        .agent("reviewer", model)
        .role("reviewer", Role::new().no_spawning().reply_as::<Verdict>())
        .start()
        .await?;

    let jobs = args.map(async |checkout| {
        let fixed = fix(&runtime, &checkout).await;
        fixed.inspect_err(|error| println!("{checkout} is not fixed: {error:#}")).is_ok()
    });
    let fixed = tokio::select! {
        fixed = join_all(jobs) => fixed,
        Err(error) = answer_questions(&runtime) => return Err(error),
    };
    runtime.shutdown(Duration::from_secs(30)).await?;
    ensure!(!fixed.contains(&false), "not every issue is fixed");
    Ok(())
}

/// Each call has a key, so after a restart it finds what it made before. No other store is needed.
async fn fix(runtime: &Runtime, checkout: &str) -> Result<()> {
    let dir = fs::canonicalize(checkout)?;
    let issue = fs::read_to_string(dir.join("ISSUE.md")).context("cannot read ISSUE.md")?;
    let thread = |agent| {
        let key = format!("{agent} {}", dir.display());
        runtime.create_thread(agent).cwd(&dir).metadata("issue", checkout).key(key)
    };
    let (planner, reviewer) = (thread("planner").await?, thread("reviewer").await?);
    let mut job = issue.clone();
    for round in ["first", "second", "third"] {
        let work = planner.prompt(job).key(round).await?.outcome().await?;
        ensure!(work.provenance.status == OutcomeStatus::Completed, "{}", work.text);
        ensure!(work.left().is_empty(), "work is left: {}", work.left()[0].text);
        let review = format!("Is this fixed in your directory?\n{issue}\nReport: {}", work.text);
        let verdict: Verdict =
            reviewer.prompt(review).key(round).await?.outcome().await?.value()?;
        if verdict.approved {
            println!("{checkout} is fixed: {}", work.text);
            planner.force_stop().await?;
            return Ok(reviewer.force_stop().await?);
        }
        job = format!("The reviewer wants changes: {}", verdict.notes);
    }
    bail!("three rounds were not enough. {job}")
}

/// A question holds no slot while it waits, and is still there after a restart.
async fn answer_questions(runtime: &Runtime) -> Result<()> {
    loop {
        for question in runtime.questions().await? {
            println!("{} asks: {}", question.thread, question.text);
            match tokio::task::spawn_blocking(|| io::stdin().lines().next()).await?.transpose()? {
                Some(line) if !line.trim().is_empty() => runtime.answer(question.id, line).await?,
                _ => runtime.decline(question.id, "Decide for yourself.").await?,
            }
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

fn inside(call: &Call, path: PathBuf) -> Result<PathBuf> {
    let stays = path.is_relative() && !path.iter().any(|part| part == ".." || part == ".git");
    ensure!(stays, "give a path within your directory");
    Ok(call.thread().cwd.as_ref().context("you have no directory")?.join(path))
}

async fn read(args: Read, call: Call) -> Result<String> {
    let path = inside(&call, args.path)?;
    let Ok(entries) = fs::read_dir(&path) else { return Ok(fs::read_to_string(path)?) };
    entries.map(|entry| Ok(format!("{}\n", entry?.file_name().display()))).collect()
}

async fn write(args: Write, call: Call) -> Result<&'static str> {
    let path = inside(&call, args.path)?;
    fs::create_dir_all(path.parent().context("give a file's path")?)?;
    Ok(fs::write(path, args.content).map(|()| "Written.")?)
}

/// This stands for a call to a tracker. It is not marked as repeatable, so it never runs twice.
async fn comment(args: Comment, call: Call) -> Result<&'static str> {
    println!("comment on {}: {}", call.thread().root_metadata["issue"], args.text);
    Ok("Posted.")
}
