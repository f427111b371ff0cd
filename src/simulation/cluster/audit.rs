//! Holds what the processes have logged, and what the store has, against the guarantees.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    time::Duration,
};

use futures::{StreamExt, TryStreamExt};

use super::{
    Cluster,
    agents::{DONE, FILES, Kind},
    log::Line,
    node::job_dir,
};
use crate::{
    domain::{Event, EventKind, ItemKind, Status, Timestamp, TurnId, TurnStatus},
    runtime::Runtime,
    simulation::{checker::Checker, disk::Disk},
    store::writes_of_backup,
};

/// An event bears its coordinator's clock, which may be this far from the system's.
const DRIFT: Duration = Duration::from_millis(50);

type Lines = [(String, Line)];

#[tokio::main(flavor = "current_thread")]
pub async fn audit(cluster: &Cluster) -> BTreeMap<&'static str, usize> {
    let (runtime, disk) = at_rest(cluster).await;
    for machine in cluster.coordinators.iter().chain(&cluster.workers) {
        machine.node.lock().assert_alive();
    }
    let logs = &mut super::log::Logs::of(&cluster.dir);
    let lines = logs.read();
    let stream = runtime.events(0).take(runtime.last_event() as usize);
    let events: Vec<_> = stream.try_collect().await.unwrap();
    assert!(
        events.iter().map(|event| event.seq).eq(1..=runtime.last_event()),
        "the events have a gap"
    );
    assert_eq!(runtime.check().await.unwrap(), [""; 0]);

    let acknowledged = nothing_acknowledged_is_lost(lines, &events, &disk);
    the_checker_passes(lines, &events, &disk);
    no_turn_starts_stale(lines, &events);
    let late_calls = no_superseded_turn_has_an_effect(lines, &events, &runtime).await;
    every_job_has_its_result(cluster, lines);

    let count = |is_it: &dyn Fn(&EventKind) -> bool| {
        events.iter().filter(|event| is_it(&event.kind)).count()
    };
    let placed = events.iter().filter_map(|event| match event.kind {
        EventKind::ThreadPlaced { thread, .. } => Some(thread),
        _ => None,
    });
    let tally = BTreeMap::from([
        ("jobs", cluster.jobs.lock().len()),
        ("events", events.len()),
        ("acknowledged items", acknowledged),
        (
            "terms of a leader",
            lines.iter().filter(|(_, line)| matches!(line, Line::Leads(_))).count(),
        ),
        ("turns", count(&|kind| matches!(kind, EventKind::TurnStarted { .. }))),
        (
            "crashed turns",
            count(&|kind| matches!(kind, EventKind::TurnEnded { status: TurnStatus::Crashed, .. })),
        ),
        (
            "moves of a thread",
            placed.clone().count() - std::collections::HashSet::<_>::from_iter(placed).len(),
        ),
        ("calls after a turn's end", late_calls),
    ]);
    assert!(tally.values().all(|count| *count > 0), "the faults have missed something: {tally:?}");
    tally
}

/// The store, once nothing moves in it any more.
async fn at_rest(cluster: &Cluster) -> (Runtime, Disk) {
    for _ in 0..300 {
        let runtime = Runtime::builder().postgres(cluster.postgres.url()).inspect().await.unwrap();
        let mut disk = Disk::default();
        for write in writes_of_backup(&runtime.export().await.unwrap()) {
            disk.apply(write);
        }
        let rests = |status| matches!(status, Status::Idle | Status::Stopped);
        if disk.signals.is_empty()
            && disk.threads.values().all(|thread| rests(thread.presence.status))
        {
            return (runtime, disk);
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    panic!("the store never comes to rest");
}

fn nothing_acknowledged_is_lost(lines: &Lines, events: &[Event], disk: &Disk) -> usize {
    let mut items = std::collections::HashSet::new();
    for (node, line) in lines {
        match line {
            Line::Acknowledged(item) => {
                assert!(
                    disk.items.contains_key(item),
                    "{item} was acknowledged to {node}, and is lost"
                );
                items.insert(item);
            }
            // A worker may join or leave after the store was read.
            Line::Saw(event)
                if !matches!(
                    event.kind,
                    EventKind::WorkerJoined { .. } | EventKind::WorkerLeft { .. }
                ) =>
            {
                assert_eq!(
                    events.get(event.seq as usize - 1),
                    Some(event),
                    "{node} saw an event that is lost"
                );
            }
            _ => {}
        }
    }
    items.len()
}

fn the_checker_passes(lines: &Lines, events: &[Event], disk: &Disk) {
    let mut began = HashMap::new();
    for (_, line) in lines {
        if let Line::Began { envelope, .. } = line {
            assert!(
                began.insert(envelope.turn, envelope).is_none(),
                "{} has run twice",
                envelope.turn
            );
        }
    }
    let mut checker = Checker::new(None);
    for event in events {
        checker.event(event.kind.clone());
        if let EventKind::TurnStarted { turn, .. } = event.kind
            && let Some(envelope) = began.remove(&turn)
        {
            checker.dispatched(envelope);
        }
    }
    checker.finish(disk);
    assert!(began.is_empty(), "these turns ran and were never stored: {:?}", began.keys());
}

fn ends_of_turns(events: &[Event]) -> HashMap<TurnId, Timestamp> {
    let end = |event: &Event| match event.kind {
        EventKind::TurnEnded { turn, .. } => Some((turn, event.at + DRIFT)),
        _ => None,
    };
    events.iter().filter_map(end).collect()
}

/// The checker sees the order in which things were stored. This sees when the agent really began.
fn no_turn_starts_stale(lines: &Lines, events: &[Event]) {
    let archived = |event: &Event| match event.kind {
        EventKind::TeamArchived { team, .. } => Some((team, event.at + DRIFT)),
        _ => None,
    };
    let (archived, ends): (HashMap<_, _>, _) =
        (events.iter().filter_map(archived).collect(), ends_of_turns(events));
    for (node, line) in lines {
        let Line::Began { envelope, at } = line else { continue };
        let turn = envelope.turn;
        assert!(*at <= ends[&turn], "{node} began {turn} after it had ended");
        for team in envelope.items.iter().filter_map(|item| item.team) {
            assert!(
                archived.get(&team).is_none_or(|end| at <= end),
                "{node} began {turn} after {team} was archived"
            );
        }
    }
}

/// Each message is admitted at most once, and none that was sent after its turn's end. Returns how
/// many were sent that late.
async fn no_superseded_turn_has_an_effect(
    lines: &Lines,
    events: &[Event],
    runtime: &Runtime,
) -> usize {
    let (ends, mut is_late) = (ends_of_turns(events), HashMap::new());
    for (_, line) in lines {
        if let Line::Sends { turn, text, at } = line {
            is_late.insert(text.as_str(), *at > ends[turn]);
        }
    }
    let late = is_late.values().filter(|is_late| **is_late).count();
    for event in events {
        if let EventKind::ItemAdmitted { item, kind: ItemKind::Message, .. } = event.kind {
            let text = runtime.item(item).await.unwrap().mail.text;
            assert_eq!(
                is_late.remove(text.as_str()),
                Some(false),
                "`{text}` came too late, or twice"
            );
        }
    }
    late
}

fn every_job_has_its_result(cluster: &Cluster, lines: &Lines) {
    let kinds = cluster.jobs.lock();
    for (_, line) in lines {
        let Line::Ended { job, outcome } = line else { continue };
        if kinds[*job] == Kind::Lingering {
            continue;
        }
        assert_eq!((outcome.text.as_str(), outcome.left()), (DONE, &[][..]), "job {job}");
        for file in FILES {
            let merged = fs::read_to_string(job_dir(&cluster.dir, *job).join(file));
            assert_eq!(merged.ok().as_deref(), Some(file), "job {job} lacks a member's work");
        }
    }
}
