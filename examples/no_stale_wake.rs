//! A member reports three times behind a busy lead, which then cleans the team up.
//!
//! A coordinator that queues a prompt for each report wakes the lead three times for a team that
//! no longer exists. Here the reports are cleanup's result, and no turn follows.

use std::time::Duration;

use teamwake::{
    Runtime,
    testing::{MemoryStore, ScriptedProvider},
    tools::{TeamCleanup, TeamCreate, TeamMessage, TeamShutdown, TeamSpawn},
};

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> teamwake::Result<()> {
    let agents = ScriptedProvider::new();
    let runtime = Runtime::builder()
        .memory_store(MemoryStore::new())
        .agent("agent", agents.clone())
        .start()
        .await?;
    let thread = runtime.create_thread("agent").await?;
    thread.prompt("Get this reviewed").await?;

    let lead = agents.turn(thread.id()).await;
    lead.tools().call(TeamCreate::new("review")).await?;
    let beta = lead.tools().call(TeamSpawn::new("beta", "Review it")).await?.thread;
    let member = agents.turn(beta).await;
    for n in 1..=3 {
        member.tools().call(TeamMessage::new("lead", format!("report {n}"))).await?;
        println!(
            "asked to shut down, beta is {}",
            lead.tools().call(TeamShutdown::new("beta")).await?.status
        );
    }

    for mail in lead.tools().call(TeamCleanup::new().force(true)).await?.unread {
        println!("unread at cleanup: {}", mail.text);
    }
    lead.reply("Reviewed").await;

    assert!(agents.any_turn_within(Duration::from_secs(3600)).await.is_none());
    println!("no turn started in the next hour");
    Ok(())
}
