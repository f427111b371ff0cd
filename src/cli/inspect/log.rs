//! `teamwake log`: a thread's transcript.

use std::{io, process::ExitCode, time::Duration};

use anyhow::Result;
use teamwake::{Entry, EntryKind, ThreadId, TurnId, api::Transcript};

use super::Common;
use crate::{client::Client, names, output};

const POLL_EVERY: Duration = Duration::from_millis(500);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The thread's name or id.
    thread: String,
    /// If a server is running, go on printing until it ends.
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(Default)]
struct Printer {
    turn: Option<TurnId>,
    /// What the agent has said since the last other entry.
    said: String,
    /// Whether the last entry was a call, whose result is quoted as words are.
    follows_call: bool,
}

pub async fn run(Args { thread, follow, common }: Args) -> Result<ExitCode> {
    let (store, thread) = names::thread(&common.data.find()?, &thread).await?;
    let mut printer = Printer::default();
    let mut after = 0;
    loop {
        // Nothing is printed while the store is open, or a pager could keep a run from starting.
        let (entries, goes_on) = Client::with(&store.dir, async |client| {
            Ok((read(client, thread, after).await?, follow && client.has_server()))
        })
        .await?;
        for entry in entries.iter().take_while(|entry| !(goes_on && entry.open)) {
            after = entry.seq;
            if common.json { output::json(entry)? } else { printer.print(entry)? }
        }
        printer.flush()?;
        if !goes_on {
            return Ok(ExitCode::SUCCESS);
        }
        tokio::time::sleep(POLL_EVERY).await;
    }
}

async fn read(client: &Client, thread: ThreadId, after: u64) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let mut next = Some(after);
    while let Some(after) = next {
        let path = format!("/v1/threads/{thread}/transcript?limit=1000&after={after}");
        let page: Transcript = client.get(&path).await?;
        entries.extend(page.items);
        next = page.next;
    }
    Ok(entries)
}

impl Printer {
    fn print(&mut self, entry: &Entry) -> io::Result<()> {
        if self.turn.replace(entry.turn) != Some(entry.turn) {
            self.flush()?;
            output::print(format_args!("== {}, {}", entry.turn, output::time(entry.at)))?;
        }
        if let EntryKind::Said { text, .. } = &entry.kind {
            if std::mem::take(&mut self.follows_call) {
                output::print("[says]")?;
            }
            self.said.push_str(text);
            return Ok(());
        }
        self.flush()?;
        self.follows_call = matches!(entry.kind, EntryKind::Tool { .. });
        output::print(&entry.kind)
    }

    fn flush(&mut self) -> io::Result<()> {
        let said = std::mem::take(&mut self.said);
        if said.trim().is_empty() {
            Ok(())
        } else {
            output::print(output::quoted(said.trim_matches('\n')))
        }
    }
}
