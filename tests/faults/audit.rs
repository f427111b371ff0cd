//! Holds a store against what its victims printed.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    time::Duration,
};

use futures::{StreamExt, TryStreamExt};
use teamwake::{EventKind, ItemId, Runtime, TeamStatus, provider::Turn};

use crate::victim::body;

#[tokio::main(flavor = "current_thread")]
pub async fn audit(dir: &Path, lines: &[String]) {
    let builder = Runtime::builder().data_dir(dir).batch_window(Duration::ZERO);
    let runtime =
        builder.agent("agent", |_: Turn| async { Ok(String::new()) }).start().await.unwrap();
    let mut given = HashSet::<ItemId>::new();
    for line in lines {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["item", id, length] => {
                let item = runtime.item(id.parse().unwrap()).await.unwrap();
                assert!(item.mail.text == body(length.parse().unwrap()), "{id} is damaged");
                if item.mail.item.kind.is_request() {
                    let request = runtime.request(item.mail.item.id).await.unwrap();
                    tokio::time::timeout(Duration::from_secs(120), request.outcome())
                        .await
                        .expect("a request never ends")
                        .unwrap();
                }
            }
            ["given", id, redelivered, turn] => {
                assert!(
                    given.insert(id.parse().unwrap()) || redelivered == "true",
                    "{id} ran again, unmarked"
                );
                runtime
                    .turn(turn.parse().unwrap())
                    .await
                    .expect("a turn started before it was on disk");
            }
            ["archived", team] => {
                let team = runtime.team(team.parse().unwrap()).await.unwrap();
                assert_eq!(team.info().await.unwrap().status, TeamStatus::Archived);
            }
            _ => {}
        }
    }

    let events: Vec<_> =
        runtime.events(0).take(runtime.last_event() as usize).try_collect().await.unwrap();
    assert!(
        events.iter().map(|event| event.seq).eq(1..=events.len() as u64),
        "the events have a gap"
    );
    let (mut archived, mut endings) = (HashSet::new(), HashMap::new());
    for event in events {
        match event.kind {
            EventKind::TeamArchived { team, .. } => assert!(archived.insert(team)),
            EventKind::TurnStarted { turn, .. } => {
                let items = runtime.turn(turn).await.unwrap().envelope.items;
                assert!(
                    !items.iter().filter_map(|item| item.team).any(|team| archived.contains(&team)),
                    "{turn} is a stale wake"
                );
            }
            EventKind::RequestsEnded { outcome, .. } => {
                assert!(
                    outcome
                        .requests
                        .iter()
                        .all(|request| endings.insert(*request, event.seq).is_none()),
                    "{outcome:?} is a second end"
                );
            }
            _ => {}
        }
    }
    assert_eq!(runtime.check().await.unwrap(), [""; 0]);
    runtime.shutdown(Duration::ZERO).await.unwrap();
}
