//! A parent reads one child's result during its turn, and is woken for another's.
//!
//! A coordinator that delivers results as bare prompts makes the parent answer the first twice,
//! and cannot say whose the second is. Here the wake names its source, and what it left out.

use teamwake::{
    Runtime,
    testing::{MemoryStore, ScriptedProvider},
    tools::{ThreadSpawn, ThreadWait},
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
    thread.prompt("Ask two experts").await?;

    let parent = agents.turn(thread.id()).await;
    let quick = parent.tools().call(ThreadSpawn::new("Answer").name("quick")).await?.thread;
    let slow = parent.tools().call(ThreadSpawn::new("Answer").name("slow")).await?.thread;
    agents.turn(quick).await.reply("Yes").await;
    parent.tools().call(ThreadWait::new().threads([quick])).await?;
    parent.reply("The first says yes").await;
    agents.turn(slow).await.reply("No").await;

    let wake = agents.turn(thread.id()).await;
    assert_eq!((wake.envelope().items.len(), wake.envelope().covered.len()), (1, 1));
    println!("{:#?}\n\nThe model reads:\n{}", wake.envelope(), wake.text());
    Ok(())
}
