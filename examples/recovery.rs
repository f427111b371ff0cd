//! A runtime dies in the middle of a turn. The next one on that directory finishes the request.

use std::time::Duration;

use teamwake::{Runtime, provider::Turn, testing::ScriptedProvider};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let state = tempfile::tempdir()?;

    let never_answers = ScriptedProvider::new();
    let runtime = Runtime::builder()
        .data_dir(state.path())
        .agent("agent", never_answers.clone())
        .start()
        .await?;
    let thread = runtime.create_thread("agent").key("nightly").await?;
    let request = thread.prompt("Write the report").key("report").await?;
    never_answers.turn(thread.id()).await;
    println!("{} is running, and the runtime dies", request.id());
    drop(runtime);

    let answers = |turn: Turn| async move {
        let envelope = turn.envelope();
        let mut reply = format!("attempt {}", envelope.attempt);
        for item in &envelope.items {
            reply += &format!(" has {}, redelivered: {}", item.id, item.redelivered);
        }
        Ok(reply)
    };
    let runtime = Runtime::builder().data_dir(state.path()).agent("agent", answers).start().await?;
    // The host simply repeats its calls. Their keys find what the first run made.
    let thread = runtime.create_thread("agent").key("nightly").await?;
    let same = thread.prompt("Write the report").key("report").await?;
    assert_eq!(same.id(), request.id());
    println!("{}", same.outcome().await?.text);
    Ok(runtime.shutdown(Duration::from_secs(30)).await?)
}
