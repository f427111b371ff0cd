//! The process that the faults happen to. It prints a line for all that it has been promised.

use std::{io::Write, path::PathBuf, time::Duration};

use teamwake::{ItemId, ItemKind, Result, Runtime, provider::Turn, tools::TeamMessage};

/// One write, so that a kill leaves no half line.
pub fn print(line: String) {
    std::io::stdout().write_all((line + "\n").as_bytes()).unwrap();
}

/// A body that its length alone can reproduce.
pub fn body(length: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(length as u64);
    std::iter::repeat_with(|| rng.alphanumeric()).take(length).collect()
}

fn acknowledged(item: ItemId, length: usize) {
    print(format!("item {item} {length}"));
}

async fn agent(turn: Turn) -> std::result::Result<String, teamwake::provider::ProviderError> {
    for item in &turn.envelope().items {
        print(format!("given {} {} {}", item.id, item.redelivered, turn.envelope().turn));
    }
    if turn.mail().iter().any(|mail| mail.item.kind == ItemKind::Prompt && mail.item.team.is_some())
    {
        for length in [100, 5000] {
            if let Ok(sent) = turn.tools().call(TeamMessage::new("lead", body(length))).await {
                acknowledged(sent.item, length);
            }
        }
    }
    Ok("done".into())
}

async fn run_teams(runtime: &Runtime, large_bodies: bool) -> Result<()> {
    loop {
        let lead = runtime.create_thread("agent").await?;
        let team = lead.create_team("crew").await?;
        let mut requests = Vec::new();
        for name in ["alice", "bob"] {
            let length = if large_bodies {
                [300, 20_000, 1 << 20][fastrand::usize(..3)]
            } else {
                fastrand::usize(1..6000)
            };
            let (_, request) = team.spawn(name, body(length)).await?;
            acknowledged(request.id(), length);
            requests.push(request);
        }
        requests[0].outcome().await?;
        print(format!("cleaning {}", team.id()));
        team.cleanup().force().await?;
        print(format!("archived {}", team.id()));
    }
}

#[tokio::main(worker_threads = 2)]
pub async fn run(dir: PathBuf, large_bodies: bool) {
    print("starting".into());
    let runtime = Runtime::builder()
        .data_dir(dir)
        .batch_window(Duration::ZERO)
        .agent("agent", agent)
        .start()
        .await
        .unwrap();
    print("open".into());
    let error =
        tokio::try_join!(run_teams(&runtime, large_bodies), run_teams(&runtime, large_bodies))
            .unwrap_err();
    print(format!("failed {}", error.code()));
    print(format!("then {}", runtime.create_thread("agent").await.unwrap_err().code()));
    print(format!("shutdown {}", runtime.shutdown(Duration::ZERO).await.unwrap_err().code()));
}
