//! The open connections of one server, and which one is closed when there are too many.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};
use tokio_util::sync::CancellationToken;

/// A connection that has been idle for less may have a request on its way.
const GRACE: Duration = Duration::from_millis(250);
/// How often a full server looks for a connection that has become idle for long enough.
const LOOK_EVERY: Duration = Duration::from_millis(50);

pub(super) struct Connections {
    most: usize,
    open: Mutex<HashMap<u64, Entry>>,
    closed: Notify,
}

struct Entry {
    /// None while a request is being answered.
    idle_since: Option<Instant>,
    has_sent_request: bool,
    close: CancellationToken,
}

/// Keeps a connection among the open ones, until this is dropped.
pub(super) struct Registration {
    number: u64,
    connections: Arc<Connections>,
}

/// Keeps a connection from being closed to make room.
pub(super) struct Busy(Arc<Registration>);

impl Connections {
    pub fn new(most: usize) -> Arc<Self> {
        Arc::new(Self { most, open: Mutex::default(), closed: Notify::new() })
    }

    /// Adds a connection, which must end when `close` is cancelled.
    pub fn add(self: &Arc<Self>, number: u64, close: CancellationToken) -> Arc<Registration> {
        let entry = Entry { idle_since: Some(Instant::now()), has_sent_request: false, close };
        self.open.lock().insert(number, entry);
        Arc::new(Registration { number, connections: self.clone() })
    }

    /// Returns once another may be added.
    pub async fn make_room(&self) {
        while self.open.lock().len() >= self.most {
            self.close_one();
            let _ = tokio::time::timeout(LOOK_EVERY, self.closed.notified()).await;
        }
    }

    /// Closes the longest idle of those that have never sent a request, or else of all.
    pub fn close_one(&self) {
        let open = self.open.lock();
        let idle = |entry: &&Entry| entry.idle_since.is_some_and(|since| since.elapsed() >= GRACE);
        let first = open
            .values()
            .filter(idle)
            .min_by_key(|entry| (entry.has_sent_request, entry.idle_since));
        if let Some(entry) = first {
            entry.close.cancel();
        }
    }
}

impl Registration {
    pub fn begin_request(self: &Arc<Self>) -> Busy {
        self.set_idle_since(None);
        Busy(self.clone())
    }

    fn set_idle_since(&self, since: Option<Instant>) {
        if let Some(entry) = self.connections.open.lock().get_mut(&self.number) {
            entry.idle_since = since;
            entry.has_sent_request = true;
        }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.set_idle_since(Some(Instant::now()));
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.connections.open.lock().remove(&self.number);
        self.connections.closed.notify_one();
    }
}
