//! Locks and notifications by key, which take memory only while they are in use.

use std::{collections::HashMap, hash::Hash, sync::Arc};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// Something that happens once, and that any number of tasks can wait for.
#[derive(Debug, Clone, Default)]
pub(crate) struct Latch(CancellationToken);

impl Latch {
    fn set(&self) {
        self.0.cancel();
    }

    pub async fn wait(&self) {
        self.0.cancelled().await;
    }
}

type Table<K, V> = Arc<Mutex<HashMap<K, V>>>;

#[derive(Debug)]
pub(crate) struct Locks<K>(Table<K, Latch>);

#[derive(Debug)]
pub(crate) struct Lock<K: Eq + Hash> {
    key: K,
    table: Table<K, Latch>,
}

impl<K> Default for Locks<K> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<K: Eq + Hash + Clone> Locks<K> {
    pub async fn lock(&self, key: K) -> Lock<K> {
        loop {
            match self.try_lock(key.clone()) {
                Ok(lock) => return lock,
                Err(released) => released.wait().await,
            }
        }
    }

    /// If the key is taken, returns a latch that is set when its present holder lets go.
    pub fn try_lock(&self, key: K) -> Result<Lock<K>, Latch> {
        let mut table = self.0.lock();
        if let Some(held) = table.get(&key) {
            return Err(held.clone());
        }
        table.insert(key.clone(), Latch::default());
        Ok(Lock { key, table: self.0.clone() })
    }
}

impl<K: Eq + Hash> Drop for Lock<K> {
    fn drop(&mut self) {
        if let Some(released) = self.table.lock().remove(&self.key) {
            released.set();
        }
    }
}

/// Notifications of things that happen once.
#[derive(Debug)]
pub(crate) struct Watchers<K>(Mutex<HashMap<K, (Latch, usize)>>);

pub(crate) struct Watch<'a, K: Eq + Hash> {
    key: K,
    happened: Latch,
    watchers: &'a Watchers<K>,
}

impl<K> Default for Watchers<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash + Clone> Watchers<K> {
    pub fn watch(&self, key: K) -> Watch<'_, K> {
        let mut table = self.0.lock();
        let (happened, watches) = table.entry(key.clone()).or_default();
        *watches += 1;
        Watch { key, happened: happened.clone(), watchers: self }
    }

    pub fn notify(&self, key: &K) {
        if let Some((happened, _)) = self.0.lock().get(key) {
            happened.set();
        }
    }
}

impl<K: Eq + Hash> Watch<'_, K> {
    pub async fn notified(&self) {
        self.happened.wait().await;
    }
}

impl<K: Eq + Hash> Drop for Watch<'_, K> {
    fn drop(&mut self) {
        let mut table = self.watchers.0.lock();
        match table.get_mut(&self.key) {
            Some((_, watches @ 2..)) => *watches -= 1,
            Some(_) | None => {
                table.remove(&self.key);
            }
        }
    }
}
