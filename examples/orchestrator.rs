//! A long-running orchestrator: it works through a list of jobs, answers approvals by a rule of its
//! own, and has the dashboard in its own web server.
//!
//! `cargo run --example orchestrator -- DIR`. Kill it at any point and start it again: it keeps no
//! state of its own, because each call has an idempotency key and so finds what the last run made.

use std::time::Duration;

use anyhow::{Context, Result};
use axum::{Router, routing::get};
use futures::TryStreamExt;
use teamwake::{
    Action, Approval, Budget, Error, EventKind, Progress, Runtime,
    provider::{ProviderError, Turn},
    server::HttpApi,
};

const SERVICES: [&str; 3] = ["billing", "search", "mail"];

#[tokio::main]
async fn main() -> Result<()> {
    let state = std::env::args_os().nth(1).context("name a directory for the state")?;
    let runtime = Runtime::builder()
        .data_dir(state)
        .agent("engineer", engineer)
        .budget(Budget::unlimited().turns(50))
        .start()
        .await?;

    let token = uuid::Uuid::new_v4().simple().to_string();
    let app = Router::new()
        .route("/", get("The orchestrator's own pages go here."))
        .nest("/agents", HttpApi::new(runtime.clone(), &token).into_router());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("dashboard: http://{}/agents#token={token}", listener.local_addr()?);

    let ended = tokio::select! {
        done = run_jobs(&runtime) => done,
        failed = answer_approvals(&runtime) => failed,
        never = teamwake::server::serve(listener, app) => match never {},
        cause = runtime.halted() => Err(cause.into()),
        signal = tokio::signal::ctrl_c() => signal.map_err(Into::into),
    };
    runtime.shutdown(Duration::from_secs(10)).await?;
    ended
}

async fn run_jobs(runtime: &Runtime) -> Result<()> {
    for service in SERVICES {
        let lead = runtime.create_thread("engineer").name(service).key(service).await?;
        let team = lead.create_team("release").key("release").await?;
        let mut requests = Vec::new();
        for stage in ["staging", "production"] {
            let job = format!("deploy {service} to {stage}");
            let (_, request) = team.spawn(stage, job).key(stage).await?;
            requests.push(request);
        }
        for request in requests {
            println!("{}: {}", request.id(), request.outcome().await?.text);
        }
        team.cleanup().await?;
        lead.stop().await?;
    }
    Ok(())
}

async fn answer_approvals(runtime: &Runtime) -> Result<()> {
    // Follow first and list second, so that no approval falls between the two.
    let mut events = runtime.events(runtime.last_event());
    for approval in runtime.approvals().await? {
        answer(runtime, &approval).await?;
    }
    while let Some(event) = events.try_next().await? {
        if let EventKind::ApprovalRequested { approval, .. } = event.kind {
            answer(runtime, &approval).await?;
        }
    }
    Ok(())
}

async fn answer(runtime: &Runtime, approval: &Approval) -> teamwake::Result<()> {
    let answered = if approval.action.title.ends_with("to staging") {
        runtime.approve(approval.id).await
    } else {
        runtime.deny(approval.id).await
    };
    match answered {
        // It was seen twice, answered on the dashboard, or withdrawn.
        Err(Error::UnknownApproval(_)) => Ok(()),
        answered => answered,
    }
}

/// Stands in for a model. A real one would get `turn.text()` and `turn.tools()`.
async fn engineer(turn: Turn) -> Result<String, ProviderError> {
    let mut report = Vec::new();
    for mail in turn.mail() {
        let job = &mail.text;
        turn.report(Progress::Text(format!("Preparing to {job}.")));
        tokio::time::sleep(Duration::from_secs(2)).await;
        let is_allowed = turn.ask_permission(Action::new(job)).await?;
        let verdict = if is_allowed { "done" } else { "not allowed" };
        report.push(format!("{job}: {verdict}"));
    }
    Ok(report.join("\n"))
}
