//! `teamwake why`: the stored record of an item or a turn, in plain words.

use std::{path::Path, process::ExitCode};

use anyhow::{Result, bail};
use serde::Serialize;
use teamwake::{
    Initiator, ItemId, ItemInfo, ItemKind, ItemState, Outcome, ParkReason, Provenance, Sender,
    Status, ThreadId, ThreadInfo, Timestamp, TurnEnd, TurnId, TurnInfo, Usage, api::Fate,
};

use super::{
    Common,
    obstacles::{Asked, obstacles},
};
use crate::{
    client::Client,
    names,
    output::{self, brief, time},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// An item (it_…), a turn (tn_…), or a thread's name or id for its last turn and what holds it up.
    id: String,
    #[command(flatten)]
    common: Common,
}

/// A record, and the same in sentences. `--json` prints both.
#[derive(Serialize)]
struct Explained {
    #[serde(flatten)]
    record: Record,
    explanation: String,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Record {
    Item(ItemInfo),
    Request {
        #[serde(flatten)]
        item: ItemInfo,
        ended_in: Option<Outcome>,
    },
    Turn(TurnInfo),
    Thread(Box<ThreadInfo>),
}

pub async fn run(Args { id, common }: Args) -> Result<ExitCode> {
    let explained = explain(&common.data.find()?, &id).await?;
    if common.json {
        output::json(&explained)?;
    } else {
        output::print(explained.explanation)?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn explain(data: &Path, word: &str) -> Result<Explained> {
    if let Ok(item) = word.parse::<ItemId>() {
        let store = names::store_of(data, item.thread()).await?;
        Client::with(&store.dir, async |client| explain_item(client, item).await).await
    } else if let Ok(turn) = word.parse::<TurnId>() {
        let store = names::store_of(data, turn.thread()).await?;
        Client::with(&store.dir, async |client| explain_turn(client, turn).await).await
    } else {
        let (store, thread) = names::thread(data, word).await?;
        Client::with(&store.dir, async |client| explain_thread(client, thread).await).await
    }
}

async fn explain_thread(client: &Client, id: ThreadId) -> Result<Explained> {
    let thread = client.thread(id).await?;
    if let Some(turn) = thread.last_turn {
        return explain_turn(client, turn).await;
    }
    let Some(state) = present_state(client, &thread).await? else { bail!("{id} has had no turn") };
    let explanation = format!("{id} has had no turn.\n{state}");
    Ok(Explained { record: Record::Thread(Box::new(thread)), explanation })
}

/// What holds a thread up now, if anything does.
async fn present_state(client: &Client, thread: &ThreadInfo) -> Result<Option<String>> {
    let mut asked = Asked::default();
    asked.read(client).await?;
    let mut obstacles = obstacles(thread, &asked);
    match thread.status {
        Status::Paused => obstacles.push(format!("it waits for `teamwake resume {}`", thread.id)),
        Status::Parked if thread.park_reason == Some(ParkReason::Budget) => {
            obstacles
                .push(format!("it goes on once `teamwake budget {}` has raised that", thread.root));
        }
        _ => {}
    }
    if obstacles.is_empty() {
        return Ok(None);
    }
    Ok(Some(format!("Now {} is {}: {}.", title(thread), thread.status, obstacles.join("; "))))
}

async fn explain_item(client: &Client, id: ItemId) -> Result<Explained> {
    let item: ItemInfo = client.get(&format!("/v1/items/{id}")).await?;
    let recipient = client.thread(id.thread()).await?;
    let mut lines = vec![
        format!("{}.", summary(&item)),
        format!("It reached {} at {}.", title(&recipient), time(item.admitted_at)),
        Fate::of(&item, &recipient).explanation,
    ];
    let waits_for_recipient;
    let record = if item.mail.item.kind.is_request() {
        let outcome = client.outcome(id, 0).await?;
        lines.extend(request_lines(outcome.as_ref()));
        waits_for_recipient = outcome.is_none();
        Record::Request { item, ended_in: outcome }
    } else {
        waits_for_recipient = item.state == ItemState::Pending && item.wakes;
        Record::Item(item)
    };
    if waits_for_recipient && let Some(state) = present_state(client, &recipient).await? {
        lines.push(state);
    }
    Ok(Explained { record, explanation: lines.join("\n") })
}

fn request_lines(outcome: Option<&Outcome>) -> Vec<String> {
    let Some(outcome) = outcome else { return vec!["The request is still open.".into()] };
    let status = outcome.provenance.status;
    let mut lines = vec![format!("The request ended as {status}: {}", brief(&outcome.text, 200))];
    for left in outcome.left() {
        lines.push(format!("Left: {}", left.text));
    }
    lines
}

async fn explain_turn(client: &Client, id: TurnId) -> Result<Explained> {
    let turn: TurnInfo = client.get(&format!("/v1/turns/{id}")).await?;
    let thread = client.thread(id.thread()).await?;
    let mut items: Vec<ItemInfo> = Vec::new();
    for item in &turn.envelope.items {
        items.push(client.get(&format!("/v1/items/{}", item.id)).await?);
    }
    // The initiator also counts a quiet message, which did not start the turn.
    let was_written_to = items.iter().any(|info| {
        info.wakes && matches!(info.mail.item.kind, ItemKind::Request | ItemKind::Message)
    });
    let has = |kind| items.iter().any(|info| info.mail.item.kind == kind);
    let cause = match turn.envelope.initiator {
        _ if has(ItemKind::Answer) => "its question was answered",
        _ if has(ItemKind::QuestionDeclined) => "its question was declined",
        Initiator::Host => "the host prompted it",
        Initiator::Agent if was_written_to => "it was sent a request or a message",
        _ => "there was news for it",
    };
    let mut lines = vec![format!(
        "{} started {id} at {}, as attempt {}, because {cause}:",
        title(&thread),
        time(turn.started_at),
        turn.envelope.attempt,
    )];
    for (item, info) in turn.envelope.items.iter().zip(&items) {
        let quiet = if info.wakes { "" } else { " (rode along)" };
        let redelivered = if item.redelivered { " (redelivered)" } else { "" };
        lines.push(format!("  {}{quiet}{redelivered}", summary(info)));
    }
    if let Some(end) = &turn.end {
        for item in &end.steered {
            lines.push(format!("While it ran, it was steered with {item}."));
        }
    }
    for covered in &turn.envelope.covered {
        lines.push(format!(
            "It was not woken for {} from {}, which {} had read.",
            covered.item, covered.outcome.thread, covered.covered_by
        ));
    }
    match &turn.end {
        Some(end) => lines.extend(end_lines(end, turn.started_at)),
        None => lines.push("It has not ended.".into()),
    }
    if thread.last_turn == Some(id)
        && let Some(state) = present_state(client, &thread).await?
    {
        lines.push(state);
    }
    Ok(Explained { record: Record::Turn(turn), explanation: lines.join("\n") })
}

fn end_lines(end: &TurnEnd, started_at: Timestamp) -> Vec<String> {
    let seconds = end.at.since(started_at).as_secs_f64();
    let unconfirmed = if end.confirmed { "" } else { ", which its agent did not confirm" };
    let text = brief(&end.text, 200);
    let mut lines =
        vec![format!("It ended as {} after {seconds:.1}s{unconfirmed}: {text}", end.status)];
    if end.usage != Usage::default() {
        lines.push(format!("It used {}.", output::usage(end.usage)));
    }
    lines
}

fn summary(info: &ItemInfo) -> String {
    let item = &info.mail.item;
    let from = match (item.from, &item.from_name) {
        (Sender::Thread(id), Some(name)) => format!("{name} ({id})"),
        (Sender::Thread(id), None) => id.to_string(),
        (other, _) => format!("the {other}"),
    };
    let answering = item.outcome.as_ref().map(answering).unwrap_or_default();
    let text = brief(&info.mail.text, 80);
    let article = if item.kind == ItemKind::Answer { "an" } else { "a" };
    format!("{} is {article} {} from {from}{answering}: \"{text}\"", item.id, item.kind)
}

/// Such as `, answering it_3_1 in tn_3_1`.
fn answering(outcome: &Provenance) -> String {
    let requests: Vec<_> = outcome.requests.iter().map(ToString::to_string).collect();
    let requests = if requests.is_empty() { "no request".into() } else { requests.join(", ") };
    match outcome.turn {
        Some(turn) => format!(", answering {requests} in {turn}"),
        None => format!(", answering {requests}"),
    }
}

fn title(thread: &ThreadInfo) -> String {
    match &thread.name {
        Some(name) => format!("{name} ({})", thread.id),
        None => thread.id.to_string(),
    }
}
