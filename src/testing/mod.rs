//! A kit for testing orchestration: agents that the test plays, and a store in memory.
//!
//! Run such tests on tokio's paused clock. It moves only when every task is idle, so a test takes
//! no real time, and a short sleep means "until the runtime has done all that it can".
//!
//! ```
//! use std::time::Duration;
//! use teamwake::{Runtime, testing::{MemoryStore, ScriptedProvider}, tools::ThreadSpawn};
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() -> teamwake::Result<()> {
//! let agents = ScriptedProvider::new();
//! let builder = Runtime::builder().memory_store(MemoryStore::new());
//! let runtime = builder.agent("test", agents.clone()).start().await?;
//! let parent = runtime.create_thread("test").await?;
//! parent.prompt("Delegate this").await?;
//!
//! let turn = agents.turn(parent.id()).await;
//! let child = turn.tools().call(ThreadSpawn::new("Do the work")).await?.thread;
//! turn.reply("Delegated").await;
//! agents.turn(child).await.reply("42").await;
//!
//! let wake = agents.turn(parent.id()).await;
//! assert!(wake.mail().iter().any(|mail| mail.text == "42"));
//! wake.reply("It is 42").await;
//! assert!(agents.turn_within(parent.id(), Duration::from_secs(3600)).await.is_none());
//! # Ok(()) }
//! ```

mod held;
mod scripted;

pub use held::HeldTurn;
pub use scripted::{Gate, ScriptedProvider};

pub use crate::store::MemoryStore;

/// On a paused clock, returns once the runtime has done all that it can without time passing.
pub async fn settle() {
    tokio::time::sleep(std::time::Duration::from_millis(1)).await;
}
