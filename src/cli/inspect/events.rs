//! `teamwake events`.

use std::{pin::pin, process::ExitCode};

use anyhow::Result;
use futures::TryStreamExt;

use super::Common;
use crate::{client::Client, names, output, stores::Store, timeline::Timeline};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Take the store that has this thread, if several commands have run side by side.
    #[arg(long = "store-of", value_name = "NAME")]
    thread: Option<String>,
    /// Start after the event with this number.
    #[arg(long, value_name = "N", default_value_t = 0)]
    after: u64,
    /// If a server is running, go on printing events as they happen.
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    common: Common,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let data = args.common.data.find()?;
    let store = match &args.thread {
        Some(name) => names::thread(&data, name).await?.0,
        None => {
            Store::mention_others(&data)?;
            Store::first(&data)
        }
    };
    Client::with(&store.dir, async |client| {
        let mut timeline = Timeline::absolute(&client.threads().await?);
        let mut events = pin!(client.events(args.after, args.follow && client.has_server()).await?);
        while let Some(event) = events.try_next().await? {
            if args.common.json {
                output::json(&event)?;
            } else if let Some(line) = timeline.line(&event) {
                output::print(format_args!("{:>6}  {line}", event.seq))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    })
    .await
}
