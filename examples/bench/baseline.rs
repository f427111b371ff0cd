//! What teamwake is measured against: the disk itself, and a coordinator that commits each message
//! to SQLite on its own.

use std::{fs::File, io::Write, path::Path, time::Instant};

use anyhow::Result;
use rusqlite::Connection;

use crate::{
    crew::body,
    measure::{Rates, micros_since, per_second},
};

/// The time of each append and `fdatasync`, in microseconds.
pub fn fsync(dir: &Path, count: usize) -> Result<Vec<f64>> {
    let mut file = File::create(dir.join("appended"))?;
    let body = body();
    let append = |_| {
        let start = Instant::now();
        file.write_all(body.as_bytes())?;
        file.sync_data()?;
        Ok(micros_since(start))
    };
    (0..count).map(append).collect()
}

/// It takes one commit to send a message, and another to mark it delivered.
pub fn sqlite(dir: &Path, count: usize) -> Result<Rates> {
    let db = Connection::open(dir.join("messages.db"))?;
    db.execute_batch(
        "PRAGMA journal_mode = WAL;
         PRAGMA synchronous = FULL;
         CREATE TABLE message (
             id INTEGER PRIMARY KEY, team INTEGER, sender TEXT, recipient TEXT, body TEXT,
             delivered INTEGER NOT NULL DEFAULT 0
         );",
    )?;
    let mut send = db.prepare(
        "INSERT INTO message (team, sender, recipient, body) VALUES (?, 'member', 'lead', ?)",
    )?;
    let mut deliver = db.prepare("UPDATE message SET delivered = 1 WHERE id = ?")?;
    let mut run = |count: usize, delivers: bool| -> Result<f64> {
        let start = Instant::now();
        for team in (0..100).cycle().take(count) {
            let id = send.insert((team, body()))?;
            if delivers {
                deliver.execute([id])?;
            }
        }
        Ok(per_second(count, start))
    };
    // SQLite is slower while its log first grows, and that would flatter teamwake.
    run(1000, false)?;
    Ok(Rates { sent: run(count, false)?, delivered: run(count / 2, true)? })
}
