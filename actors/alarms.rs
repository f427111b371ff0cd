//! Loading each thread when its [alarm](crate::machine::record::ThreadRecord::alarm) is due.
//!
//! The alarms are rows in the order of their times, and one task sleeps until the first. So one that
//! waits takes no memory.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;

use super::System;
use crate::{
    domain::{Result, Timestamp},
    machine::message::to_thread::CatchUp,
};

/// How many threads are loaded at once.
const PAGE: usize = 128;
/// How long until a thread that could not be reached is tried again.
const RETRY_AFTER: Duration = Duration::from_secs(60);

pub(super) fn start(system: &Arc<System>) {
    let halted = system.store.halt.token.clone();
    system.tasks.spawn(halted.run_until_cancelled_owned(keep_waking(system.clone())));
}

async fn keep_waking(system: Arc<System>) {
    loop {
        let next = wake_due(&system).await.unwrap_or_else(|error| {
            if system.store.halt.check().is_ok() {
                tracing::warn!(%error, "the alarms could not be read");
            }
            Some(system.clock.now() + RETRY_AFTER)
        });
        // It remembers a change that was made while the alarms were read.
        let changed = system.alarms_changed.notified();
        match next {
            Some(at) => drop(tokio::time::timeout_at(system.clock.instant(at), changed).await),
            None => changed.await,
        }
    }
}

/// Returns when to look again.
async fn wake_due(system: &System) -> Result<Option<Timestamp>> {
    let (mut after, mut retry_at) = (None, None);
    loop {
        let page = system.store.alarms(after, PAGE).await?;
        let now = system.clock.now();
        let (due, later) = page.split_at(page.partition_point(|(at, _)| *at <= now));
        let replies = join_all(due.iter().map(|(_, thread)| system.call(*thread, CatchUp))).await;
        if replies.iter().any(Result::is_err) {
            retry_at = Some(now + RETRY_AFTER);
        }
        if due.len() < PAGE {
            return Ok(later.first().map(|(at, _)| *at).into_iter().chain(retry_at).min());
        }
        after = due.last().copied();
    }
}
