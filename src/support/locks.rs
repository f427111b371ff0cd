//! Locks and notifications by key, which take memory only while they are in use.

use std::{collections::HashMap, hash::Hash, sync::Arc};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

type Table<K, V> = Arc<Mutex<HashMap<K, V>>>;

#[derive(Debug)]
pub(crate) struct Locks<K>(Table<K, CancellationToken>);

#[derive(Debug)]
pub(crate) struct Lock<K: Eq + Hash> {
    key: K,
    table: Table<K, CancellationToken>,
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
                Err(released) => released.cancelled().await,
            }
        }
    }

    /// If the key is taken, returns what is cancelled when its present holder lets go.
    pub fn try_lock(&self, key: K) -> Result<Lock<K>, CancellationToken> {
        let mut table = self.0.lock();
        if let Some(held) = table.get(&key) {
            return Err(held.clone());
        }
        table.insert(key.clone(), CancellationToken::new());
        Ok(Lock { key, table: self.0.clone() })
    }
}

impl<K: Eq + Hash> Drop for Lock<K> {
    fn drop(&mut self) {
        if let Some(released) = self.table.lock().remove(&self.key) {
            released.cancel();
        }
    }
}

/// Notifications of things that happen once.
#[derive(Debug)]
pub(crate) struct Watchers<K>(Mutex<HashMap<K, (CancellationToken, usize)>>);

pub(crate) struct Watch<'a, K: Eq + Hash> {
    key: K,
    happened: CancellationToken,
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
            happened.cancel();
        }
    }
}

impl<K: Eq + Hash> Watch<'_, K> {
    pub async fn notified(&self) {
        self.happened.cancelled().await;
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
