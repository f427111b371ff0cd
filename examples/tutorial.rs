//! The program of `docs/tutorial.md`. Kill it while it adds, and run it again.

use std::time::Duration;

use teamwake::{
    Runtime,
    provider::{ProviderError, Turn},
    tools::ThreadSpawn,
};

#[tokio::main]
pub(crate) async fn main() -> teamwake::Result<()> {
    let state = std::env::args().nth(1).unwrap_or("tutorial-state".into());
    let runtime = Runtime::builder()
        .data_dir(state)
        .agent("lead", lead)
        .agent("adder", adder)
        .start()
        .await?;

    let thread = runtime.create_thread("lead").key("my lead").await?;
    let request = thread.prompt("1 2; 3 4 5 6 7").key("my job").await?;
    let outcome = request.outcome().await?;
    println!("{}: {}", outcome.provenance.status, outcome.text);
    runtime.shutdown(Duration::from_secs(10)).await
}

async fn lead(turn: Turn) -> Result<String, ProviderError> {
    let mut total = 0;
    for mail in turn.mail() {
        if let Some(outcome) = &mail.item.outcome {
            println!("lead: woken by {}, which says {}", outcome.thread, mail.text);
            total += number(&mail.text)?;
            continue;
        }
        for (index, part) in mail.text.split("; ").enumerate() {
            let spawn = ThreadSpawn::new(part).agent("adder").group("parts");
            let key = format!("{} {index}", mail.item.id);
            let child = turn.tools().keyed(key).call(spawn).await?;
            println!("lead: {} adds {part}", child.thread);
        }
    }
    Ok(format!("The total is {total}."))
}

async fn adder(turn: Turn) -> Result<String, ProviderError> {
    let sums: Vec<u64> = turn.journal().read().await?;
    let mut sum = sums.last().copied().unwrap_or(0);
    for word in turn.mail()[0].text.split(' ').skip(sums.len()) {
        tokio::time::sleep(Duration::from_secs(1)).await;
        sum += number(word)?;
        turn.journal().append(&sum).await?;
        println!("{}: added {word} in attempt {}", turn.thread().id, turn.envelope().attempt);
    }
    Ok(sum.to_string())
}

fn number(text: &str) -> Result<u64, ProviderError> {
    text.parse().map_err(|_| ProviderError::fatal(format!("{text:?} is no number")))
}
