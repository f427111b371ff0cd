//! Reading from the store how far a thread's work has got, for an agent that has lost its
//! conversation.

use std::collections::BTreeSet;

use crate::{
    domain::{Error, ItemId, ItemState, LeftKind, Mail, Result, TaskId, ThreadId, TurnStatus},
    machine::{
        record::{ItemRecord, Leading, Profile, ThreadRecord},
        team::Lookup,
    },
    provider::{ChildSummary, Recap},
    store::Store,
};

/// How many open requests are repeated, and how many other items.
const REQUESTS: usize = 20;
const RECEIVED: u64 = 20;
/// How many turns are searched for the last reply.
const TURNS: usize = 20;

pub(super) async fn read(store: &Store, profile: &Profile) -> Result<Recap> {
    let (_, record) = store.thread(profile.id).await?;
    let mut open: Vec<_> = record.requests.owed.iter().map(|owed| owed.request).collect();
    open.sort_unstable();
    let more_requests = open.len().saturating_sub(REQUESTS);
    open.truncate(REQUESTS);

    // What a parent asks later, such as to carry out a plan, often builds on its first request.
    let first = profile.id.spawn_request();
    let has_ended_first = profile.parent.is_some() && !open.contains(&first);
    let first_request =
        if has_ended_first { mail(store, &[first], is_used).await?.pop() } else { None };
    Ok(Recap {
        first_request,
        open_requests: mail(store, &open, |_| true).await?,
        more_requests,
        received: received(store, profile, &record, open.first()).await?,
        tasks: tasks(store, profile, &record).await?,
        children: children(store, &record).await?,
        questions: record.work.questions.iter().copied().collect(),
        unmerged: record.loose_ends.unmerged.get(&profile.id).map(|own| own.changes.clone()),
        last_reply: last_reply(store, profile.id, &record).await?,
    })
}

fn is_used(record: &ItemRecord) -> bool {
    matches!(record.state, ItemState::Delivered { .. } | ItemState::Covered { .. })
}

/// Those of these items that are wanted, and have not expired.
async fn mail(
    store: &Store,
    ids: &[ItemId],
    is_wanted: impl Fn(&ItemRecord) -> bool,
) -> Result<Vec<Mail>> {
    let mut mail = Vec::new();
    for record in store.item_records(ids).await? {
        if is_wanted(&record) {
            mail.extend(unless_gone(store.mail(&record).await)?);
        }
    }
    Ok(mail)
}

/// A record may have expired or been purged.
fn unless_gone<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Ok(found) => Ok(Some(found)),
        Err(Error::UnknownItem(_) | Error::UnknownTurn(_) | Error::UnknownThread(_)) => Ok(None),
        Err(error) => Err(error),
    }
}

async fn received(
    store: &Store,
    profile: &Profile,
    record: &ThreadRecord,
    oldest_open: Option<&ItemId>,
) -> Result<Vec<Mail>> {
    let Some(oldest_open) = oldest_open else { return Ok(Vec::new()) };
    let after = oldest_open.seq.max(record.admitted.saturating_sub(RECEIVED));
    let ids: Vec<_> = (after + 1..=record.admitted).map(|seq| profile.id.item(seq)).collect();
    // No turn may have an item of a team that has been cleaned up.
    let led = record.lead.led.as_ref().filter(|(_, leading)| *leading == Leading::Active);
    let teams = [None, profile.team_id(), led.map(|(team, _)| team.id)];
    let is_wanted = |record: &ItemRecord| {
        is_used(record) && !record.item.kind.is_request() && teams.contains(&record.item.team)
    };
    mail(store, &ids, is_wanted).await
}

async fn tasks(
    store: &Store,
    profile: &Profile,
    record: &ThreadRecord,
) -> Result<Vec<(TaskId, String)>> {
    let Some(team) = profile.team_id() else { return Ok(Vec::new()) };
    let mut held = BTreeSet::new();
    for left in record.loose_ends.tasks.get(&team).into_iter().flat_map(|tasks| tasks.iter()) {
        if let LeftKind::Task { task, .. } = left.kind {
            held.insert(task);
        }
    }
    let lookup = Lookup { team, records: held.clone(), contents: held, page: None };
    let found = store.look_up(lookup).await?;
    let short = found.records.iter().filter_map(|task| Some((task.id, task.content.whole()?)));
    let long = found.contents.iter().map(|(task, content)| (*task, content));
    Ok(short.chain(long).map(|(task, content)| (task, content.to_string())).collect())
}

/// The members of its team are left out, because the briefing lists those anyway.
async fn children(store: &Store, record: &ThreadRecord) -> Result<Vec<ChildSummary>> {
    let mut children = Vec::new();
    for (thread, child) in &record.children {
        if let Some((Profile { name, team: None, .. }, _)) =
            unless_gone(store.thread(*thread).await)?
        {
            children.push(ChildSummary { thread: *thread, name, owes_result: child.open > 0 });
        }
    }
    Ok(children)
}

async fn last_reply(
    store: &Store,
    thread: ThreadId,
    record: &ThreadRecord,
) -> Result<Option<String>> {
    for seq in (1..record.turns.count).rev().take(TURNS) {
        let turn = unless_gone(store.turn(thread.turn(seq)).await)?;
        if let Some(end) = turn.and_then(|turn| turn.end)
            && end.status == TurnStatus::Completed
            && !end.text.trim().is_empty()
        {
            return Ok(Some(end.text));
        }
    }
    Ok(record.requests.last_reply.as_ref().map(|(_, reply)| reply.to_string()))
}
