//! What each process has seen, in a file of its own.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};

use crate::domain::{Envelope, Event, ItemId, Outcome, Timestamp, TurnId};

#[derive(Debug, Serialize, Deserialize)]
pub enum Line {
    Leads(Timestamp),
    /// A host has been told of this event.
    Saw(Event),
    /// A call of the host's or of an agent's has returned this item.
    Acknowledged(ItemId),
    Began {
        envelope: Envelope,
        at: Timestamp,
    },
    /// A turn is about to send a message with this text.
    Sends {
        turn: TurnId,
        text: String,
        at: Timestamp,
    },
    /// A member of this job works until it is stopped.
    Lingers {
        job: usize,
    },
    CleanedUp {
        job: usize,
    },
    Ended {
        job: usize,
        outcome: Outcome,
    },
}

pub fn now() -> Timestamp {
    Timestamp(0) + SystemTime::now().duration_since(UNIX_EPOCH).unwrap()
}

#[derive(Clone)]
pub struct Log(Arc<File>);

impl Log {
    pub fn open(dir: &Path, node: &str) -> Self {
        Self(
            File::options()
                .create(true)
                .append(true)
                .open(dir.join("logs").join(node))
                .unwrap()
                .into(),
        )
    }

    /// In one write, which a kill does not cut.
    pub fn write(&self, line: &Line) {
        (&*self.0).write_all(format!("{}\n", serde_json::json!(line)).as_bytes()).unwrap();
    }
}

/// The lines of all processes, each with the name of its own.
pub struct Logs {
    dir: PathBuf,
    bytes_read: HashMap<String, u64>,
    lines: Vec<(String, Line)>,
}

impl Logs {
    pub fn of(dir: &Path) -> Self {
        Self { dir: dir.join("logs"), bytes_read: HashMap::new(), lines: Vec::new() }
    }

    pub fn read(&mut self) -> &[(String, Line)] {
        for entry in fs::read_dir(&self.dir).unwrap().flatten() {
            let node = entry.file_name().into_string().unwrap();
            let (read, mut new) = (self.bytes_read.entry(node.clone()).or_default(), String::new());
            let mut file = File::open(entry.path()).unwrap();
            file.seek(SeekFrom::Start(*read)).and_then(|_| file.read_to_string(&mut new)).unwrap();
            for line in new.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
                *read += line.len() as u64;
                self.lines.push((node.clone(), serde_json::from_str(line).unwrap()));
            }
        }
        &self.lines
    }
}
