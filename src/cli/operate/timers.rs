//! `teamwake timers` and `cancel-timer`.

use anyhow::Result;
use serde::Serialize;
use teamwake::{
    Schedule, ThreadInfo, Timer, TimerId,
    api::{Done, Nothing},
};

use super::{Data, Reply};
use crate::{client::Client, names, output, stores::Store};

#[derive(Debug, clap::Args)]
pub struct List {}

#[derive(Debug, clap::Args)]
pub struct Cancel {
    /// The timer (ti_…).
    timer: TimerId,
}

#[derive(Serialize)]
pub struct Set {
    /// The next one first.
    timers: Vec<Timer>,
}

pub async fn list(data: &Data, _: List) -> Result<Reply<Set>> {
    let mut found = Vec::new();
    for store in Store::all(&data.dir)? {
        Client::with(&store.dir, async |client| {
            for timer in client.timers().await? {
                let line = line(&timer, &client.thread(timer.thread).await?);
                found.push((timer, line));
            }
            Ok(())
        })
        .await?;
    }
    found.sort_by_key(|(timer, _)| timer.due_at);
    let (timers, lines): (_, Vec<_>) = found.into_iter().unzip();
    let text = if lines.is_empty() { "No timer is set.".into() } else { lines.join("\n") };
    Ok(Reply::new(Set { timers }, text))
}

fn line(timer: &Timer, thread: &ThreadInfo) -> String {
    let kind = timer.schedule.as_ref().map_or("reminder".into(), recurrence);
    let (id, due, name) = (timer.id.to_string(), output::time(timer.due_at), output::name(thread));
    format!("{id:<10} {due}  {name:<10} {kind}: {}", output::brief(&timer.text, 80))
}

fn recurrence(schedule: &Schedule) -> String {
    if let Some(seconds) = schedule.every_s {
        return format!("prompt every {seconds}s");
    }
    let cron = schedule.cron.as_deref().unwrap_or_default();
    format!("prompt at {cron:?} in {}", schedule.time_zone.as_deref().unwrap_or("UTC"))
}

pub async fn cancel(data: &Data, Cancel { timer }: Cancel) -> Result<Reply<Done>> {
    let store = names::store_of(&data.dir, timer.thread()).await?;
    let path = format!("/v1/timers/{timer}/cancel");
    let done =
        Client::to_change(&store, async |client| client.post(&path, &Nothing::new()).await).await?;
    Ok(Reply::new(done, format!("{timer} is cancelled.")))
}
