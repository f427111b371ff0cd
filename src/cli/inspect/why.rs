//! `teamwake why`: the stored record of an item or a turn, in plain words.

use std::process::ExitCode;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::{Value, json};
use teamwake::{
    DropReason, Initiator, ItemId, ItemInfo, ItemState, Outcome, Sender, Status, ThreadId,
    ThreadInfo, TurnId, TurnInfo, Usage,
};

use super::{Common, holds};
use crate::{
    client::Client,
    output::{self, brief, time},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// An item (it_…), a turn (tn_…), or a thread (th_…) for its last turn and what holds it up.
    id: String,
    #[command(flatten)]
    common: Common,
}

/// The record, and the same in sentences.
type Story = (Value, Vec<String>);

pub async fn run(Args { id, common }: Args) -> Result<ExitCode> {
    let (mut record, lines) = Client::with(&common.data.dir()?, async |client| {
        match (id.parse(), id.parse(), id.parse()) {
            (Ok(item), _, _) => of_item(client, item).await,
            (_, Ok(turn), _) => of_turn(client, turn).await,
            (_, _, Ok(id)) => of_thread(client, id).await,
            _ => bail!(
                "{:?} is not the id of an item (it_…), a turn (tn_…) or a thread (th_…)",
                brief(&id, 60)
            ),
        }
    })
    .await?;
    if common.json {
        record["explanation"] = lines.join("\n").into();
        output::json(&record)?;
    } else {
        output::print(lines.join("\n"))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn of_thread(client: &Client, id: ThreadId) -> Result<Story> {
    let info = thread(client, id).await?;
    match (info.last_turn, present_state(&info)) {
        (Some(turn), _) => of_turn(client, turn).await,
        (None, Some(state)) => Ok((json!(info), vec![format!("{id} has had no turn."), state])),
        (None, None) => bail!("{id} has had no turn"),
    }
}

/// What holds a thread up now, if anything does.
fn present_state(thread: &ThreadInfo) -> Option<String> {
    let mut holds = holds(thread);
    match thread.status {
        Status::Blocked => holds.push("it waits for an answer; see `teamwake approvals`".into()),
        Status::Paused => holds.push(format!("it waits for `teamwake resume {}`", thread.id)),
        _ => {}
    }
    (!holds.is_empty())
        .then(|| format!("Now {} is {}: {}.", title(thread), thread.status, holds.join("; ")))
}

async fn of_item(client: &Client, id: ItemId) -> Result<Story> {
    let (info, recipient): (ItemInfo, _) =
        (client.get(&format!("/v1/items/{id}")).await?, thread(client, id.thread()).await?);
    let mut lines = vec![
        format!("{}.", summary(&info)),
        format!("It reached {} at {}.", title(&recipient), time(info.admitted_at)),
        fate(&info, &recipient),
    ];
    let (mut record, mut is_open) = (json!(info), info.state == ItemState::Pending && info.wakes);
    if info.mail.item.kind.is_request() {
        #[derive(Deserialize)]
        struct Request {
            outcome: Option<Outcome>,
        }
        let Request { outcome } = client.get(&format!("/v1/requests/{id}")).await?;
        lines.push(outcome.as_ref().map_or("The request is still open.".into(), |outcome| {
            format!(
                "The request ended as {}: {}",
                outcome.provenance.status,
                brief(&outcome.text, 200)
            )
        }));
        lines.extend(
            outcome.iter().flat_map(Outcome::left).map(|left| format!("Left: {}", left.text)),
        );
        is_open = outcome.is_none();
        record["ended_in"] = json!(outcome);
    }
    if is_open {
        lines.extend(present_state(&recipient));
    }
    Ok((record, lines))
}

fn fate(info: &ItemInfo, recipient: &ThreadInfo) -> String {
    match info.state {
        ItemState::Pending if !info.wakes => {
            "It is pending. It starts no turn now, and rides along with the next one.".into()
        }
        ItemState::Pending => {
            let reason = match recipient.status {
                Status::Working => "is in another turn".into(),
                Status::Starting if recipient.rate_limited_until.is_some() => {
                    "waits out a rate limit".into()
                }
                Status::Starting => {
                    "waits for its batch window, a retry, a free slot or its agent".into()
                }
                status => format!("is {status}"),
            };
            format!("It is pending, because its recipient {reason}.")
        }
        ItemState::InTurn { turn } => format!("The running turn {turn} has it."),
        ItemState::Delivered { turn } => {
            format!("It was delivered: the turn {turn} had it.")
        }
        ItemState::Covered { turn } => {
            format!("It started no turn, because the turn {turn} had already read it.")
        }
        ItemState::Dropped { reason } => {
            let reason = match reason {
                DropReason::TeamArchived => "its team was cleaned up".into(),
                DropReason::ThreadStopped => "its recipient was stopped".into(),
                DropReason::ThreadParked => "its recipient could not run a turn".into(),
                DropReason::InboxFull => "its inbox had too many quiet items".into(),
                reason => format!("it was {reason}"),
            };
            format!("It was dropped and started no turn, because {reason}.")
        }
        state => format!("It is {state:?}."),
    }
}

async fn of_turn(client: &Client, id: TurnId) -> Result<Story> {
    let (turn, runner): (TurnInfo, _) =
        (client.get(&format!("/v1/turns/{id}")).await?, thread(client, id.thread()).await?);
    let cause = match turn.envelope.initiator {
        Initiator::Host => "the host prompted it",
        Initiator::Agent => "it was sent a request or a message",
        _ => "there was news for it",
    };
    let (who, when, attempt) = (title(&runner), time(turn.started_at), turn.envelope.attempt);
    let mut lines =
        vec![format!("{who} started {id} at {when}, as attempt {attempt}, because {cause}:")];
    for item in &turn.envelope.items {
        let info: ItemInfo = client.get(&format!("/v1/items/{}", item.id)).await?;
        let notes = [(!info.wakes, " (rode along)"), (item.redelivered, " (redelivered)")];
        let notes: String =
            notes.iter().filter_map(|(applies, note)| applies.then_some(*note)).collect();
        lines.push(format!("  {}{notes}", summary(&info)));
    }
    let steered = turn.end.iter().flat_map(|end| &end.steered);
    lines.extend(steered.map(|item| format!("While it ran, it was steered with {item}.")));
    lines.extend(turn.envelope.covered.iter().map(|covered| {
        format!(
            "It was not woken for {} from {}, which {} had read.",
            covered.item, covered.outcome.thread, covered.covered_by
        )
    }));
    lines.push(turn.end.as_ref().map_or("It has not ended.".into(), |end| {
        let unconfirmed = if end.confirmed { "" } else { ", which its agent did not confirm" };
        let seconds = end.at.since(turn.started_at).as_secs_f64();
        format!(
            "It ended as {} after {seconds:.1}s{unconfirmed}: {}",
            end.status,
            brief(&end.text, 200)
        )
    }));
    let usage = turn.end.as_ref().map(|end| end.usage).filter(|usage| *usage != Usage::default());
    lines.extend(usage.map(|usage| format!("It used {}.", output::usage(usage))));
    if runner.last_turn == Some(id) {
        lines.extend(present_state(&runner));
    }
    Ok((json!(turn), lines))
}

fn summary(info: &ItemInfo) -> String {
    let item = &info.mail.item;
    let from = match (item.from, &item.from_name) {
        (Sender::Thread(id), Some(name)) => format!("{name} ({id})"),
        (Sender::Thread(id), None) => id.to_string(),
        (other, _) => format!("the {other}"),
    };
    let source = item.outcome.as_ref().map(|outcome| {
        let requests: Vec<_> = outcome.requests.iter().map(ToString::to_string).collect();
        let answers = if requests.is_empty() { "no request".into() } else { requests.join(", ") };
        format!(
            ", answering {answers}{}",
            outcome.turn.map(|turn| format!(" in {turn}")).unwrap_or_default()
        )
    });
    format!(
        "{} is a {} from {from}{}: \"{}\"",
        item.id,
        item.kind,
        source.unwrap_or_default(),
        brief(&info.mail.text, 80)
    )
}

async fn thread(client: &Client, id: ThreadId) -> Result<ThreadInfo> {
    client.get(&format!("/v1/threads/{id}")).await
}

fn title(thread: &ThreadInfo) -> String {
    thread.name.as_ref().map_or(thread.id.to_string(), |name| format!("{name} ({})", thread.id))
}
