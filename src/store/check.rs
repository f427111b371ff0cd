//! The invariants of a store, checked over all its rows.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    backend::{Bytes, Rows},
    format::{self, KEY_BYTES, Table, damaged, decode, number},
};
use crate::{
    domain::{Approval, Event, ItemId, Result, TeamId, ThreadId},
    machine::record::{TaskRecord, ThreadRecord, Write},
};

/// Decodes a row into the write that would store it, unless it is a counter or a run of events.
pub(super) fn parse(row: &(Bytes, Bytes)) -> Result<Option<Write>> {
    let key = &row.0;
    if key.len() > KEY_BYTES {
        return Err(damaged(&key[..KEY_BYTES], "its key is too long"));
    }
    let (thread, team) = (|| number(key, 0).map(ThreadId), || number(key, 0).map(TeamId));
    Ok(Some(match Table::of(key).ok_or_else(|| damaged(key, "it is in no table"))? {
        Table::Ids | Table::Events => return Ok(None),
        Table::Threads if number(key, 1)? == 0 => Write::Profile(decode(row)?),
        Table::Threads => Write::Thread(thread()?, decode(row)?),
        Table::Busy => Write::Busy(thread()?, true),
        Table::Items => Write::Item(decode(row)?),
        Table::Outcomes => Write::Outcome(thread()?.item(number(key, 1)?), decode(row)?),
        Table::Turns if number(key, 2)? == 0 => Write::TurnStart(decode(row)?),
        Table::Turns => Write::TurnEnd(thread()?.turn(number(key, 1)?), decode(row)?),
        Table::Teams => Write::Team(decode(row)?),
        Table::TeamNames => Write::TeamName(thread()?, decode(row)?),
        Table::Members => Write::Member(team()?, decode(row)?),
        Table::Tasks => Write::Task(team()?, decode(row)?),
        Table::Children => Write::Child(thread()?, ThreadId(number(key, 1)?)),
        Table::Approvals => {
            decode(row).map(|approval: Approval| Write::Approval(approval.id, Some(approval)))?
        }
        Table::Agents => Write::Agent(decode(row)?),
        Table::Erased => Write::Erased(number(key, 0)?),
        Table::Keys => {
            Write::Key(crate::machine::Key(String::from_utf8_lossy(&key[1..]).into()), decode(row)?)
        }
        Table::Signals => Write::Signal(number(key, 0)?, Some(decode(row)?)),
    }))
}

/// What is wrong with these rows, which are in the order of their keys.
pub(super) fn problems(rows: &Rows) -> Vec<String> {
    let (mut problems, mut writes, mut last_id, mut last_event) =
        (Vec::new(), Vec::new(), None, None);
    for row in rows {
        let checked = parse(row).and_then(|write| match write {
            Some(write) if format::key(&write) != row.0 => {
                Err(damaged(&row.0, "it belongs under another key"))
            }
            Some(write) => {
                writes.push(write);
                Ok(())
            }
            None if row.0 == Table::Ids.key(&[]) => decode(row).map(|id: u64| last_id = Some(id)),
            None => {
                let mut events = decode::<Vec<Event>>(row)?.into_iter();
                let follow = events.all(|event| {
                    last_event
                        .replace(event.seq)
                        .is_none_or(|last| event.seq.checked_sub(1) == Some(last))
                });
                let whole =
                    follow && last_event.is_some_and(|last| row.0 == Table::Events.key(&[last]));
                if whole { Ok(()) } else { Err(damaged(&row.0, "the events have a gap")) }
            }
        });
        problems.extend(checked.err().map(|problem| problem.to_string()));
    }
    match last_id {
        Some(last_id) => problems.extend(broken_links(&writes, last_id)),
        None => problems.push("the counter of ids is missing".into()),
    }
    problems
}

fn broken_links(writes: &[Write], last_id: u64) -> Vec<String> {
    let keys: BTreeSet<_> = writes.iter().map(format::key).collect();
    let has = |table: Table, numbers: &[u64]| keys.contains(&table.key(numbers));
    let is_thread =
        |id: ThreadId| has(Table::Threads, &[id.0, 0]) && has(Table::Threads, &[id.0, 1]);
    let is_item = |id: ItemId| has(Table::Items, &[id.thread.0, id.seq]);
    let is_erased = |id: u64| has(Table::Erased, &[id]);
    let records: BTreeMap<_, &ThreadRecord> = writes
        .iter()
        .filter_map(|write| {
            if let Write::Thread(id, record) = write { Some((*id, &**record)) } else { None }
        })
        .collect();

    let mut problems = Vec::new();
    let mut require = |holds: bool, problem: std::fmt::Arguments<'_>| {
        problems.extend((!holds).then(|| problem.to_string()))
    };
    for write in writes {
        match write {
            Write::Profile(profile) => {
                let id = profile.id;
                require(
                    is_thread(id) && id.0 <= last_id,
                    format_args!("{id} has no state, or an id that was never given out"),
                );
                require(
                    profile.parent.is_none_or(|parent| is_thread(parent) && parent < id),
                    format_args!("the parent of {id} is missing"),
                );
            }
            Write::Thread(id, record) => {
                require(is_thread(*id), format_args!("{id} has no profile"));
                require(
                    record.needs_actor() == has(Table::Busy, &[id.0]),
                    format_args!("start-up is wrong about whether {id} has work"),
                );
                let running =
                    record.turn.iter().flat_map(|turn| &turn.items).map(|seq| id.item(*seq));
                for item in running.chain(record.owed.iter().map(|owed| owed.request)) {
                    require(
                        is_item(item),
                        format_args!("{item}, which {id} is working on, is missing"),
                    );
                }
            }
            Write::Item(record) => {
                let id = record.item.id;
                let floor = records.get(&id.thread).map(|thread| thread.floor);
                let reachable =
                    floor.is_some_and(|floor| record.settled_at.is_some() || id.seq >= floor);
                require(
                    reachable || is_erased(id.thread.0),
                    format_args!("no thread would ever load {id}"),
                );
            }
            Write::Team(team) => {
                require(
                    is_thread(team.lead) && team.id.0 <= last_id,
                    format_args!("{} has no lead, or an id that was never given out", team.id),
                );
            }
            Write::Member(team, member) => {
                require(
                    has(Table::Teams, &[team.0]) || is_erased(team.0),
                    format_args!("the team of {} is missing", member.thread),
                );
            }
            Write::Task(team, TaskRecord { id, depends_on, .. }) => {
                let whole = has(Table::Teams, &[team.0])
                    && depends_on.iter().all(|other| has(Table::Tasks, &[team.0, other.0]));
                require(
                    whole || is_erased(team.0),
                    format_args!("the team of {id}, or a task that it depends on, is missing"),
                );
            }
            Write::Approval(id, _) => {
                let waits = records.get(&id.thread).is_some_and(|thread| {
                    thread.approvals.iter().any(|approval| approval.id == *id)
                });
                require(waits, format_args!("no thread waits for {id}"));
            }
            _ => {}
        }
    }
    problems
}
