//! Embedding teamwake with a closure as the provider.

use std::time::Duration;

use teamwake::{Runtime, provider::Turn};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let state = tempfile::tempdir()?;
    let runtime = Runtime::builder()
        .data_dir(state.path())
        .agent("coder", |turn: Turn| async move {
            let texts: Vec<_> = turn.mail().iter().map(|mail| mail.text.as_str()).collect();
            Ok(format!("I looked into {:?}.", texts.join("; ")))
        })
        .start()
        .await?;

    let lead = runtime.create_thread("coder").await?;
    let team = lead.create_team("review").await?;
    let (_, parser) = team.spawn("alice", "Review the parser").await?;
    let (_, lexer) = team.spawn("bob", "Review the lexer").await?;
    for request in [parser, lexer] {
        let outcome = request.outcome().await?;
        println!("{} ({}): {}", outcome.provenance.thread, outcome.provenance.status, outcome.text);
    }

    team.cleanup().await?;
    Ok(runtime.shutdown(Duration::from_secs(30)).await?)
}
