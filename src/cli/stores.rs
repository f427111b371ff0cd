//! The stores of a data directory.
//!
//! One process at a time can use a store. So that several can work in one project, the data
//! directory is only the first store, and further ones are made under it when they are needed.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::{
    config::Config,
    data::{self, ServerFile},
    output, postgres,
};

const FURTHER_STORES: &str = "stores";
const NOTE: &str = "host.json";
/// How far apart the stores' first ids lie.
const IDS_PER_STORE: u32 = 1_000_000;

/// The command whose leads a store keeps. If a run could take an editor's store, the editor would
/// find its team locked away when it came back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Use {
    Run,
    Acp,
    Mcp,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Store {
    pub dir: PathBuf,
    number: u16,
}

/// What the processes that have run agents on a store leave for later ones.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    pub used_for: Option<Use>,
    /// The last one's config file. A command that changes the store keeps to its limits.
    pub config: Option<PathBuf>,
}

impl Store {
    /// The data directory itself.
    pub fn first(data: &Path) -> Self {
        Self { dir: data.into(), number: 0 }
    }

    /// The store of this number, whether or not it exists.
    pub fn numbered(data: &Path, number: u16) -> Self {
        if number == 0 {
            return Self::first(data);
        }
        Self { dir: data.join(FURTHER_STORES).join(number.to_string()), number }
    }

    /// The first store, and every further one that exists.
    pub fn all(data: &Path) -> Result<Vec<Self>> {
        let mut stores = vec![Self::first(data)];
        let further = data.join(FURTHER_STORES);
        if further.is_dir() {
            let unreadable = || format!("cannot read {}", further.display());
            for entry in fs::read_dir(&further).with_context(unreadable)? {
                let name = entry.with_context(unreadable)?.file_name();
                if let Ok(number @ 1..) = name.to_string_lossy().parse() {
                    stores.push(Self::numbered(data, number));
                }
            }
        }
        stores.retain(|store| store.number == 0 || store.exists());
        stores.sort_by_key(|store| store.number);
        Ok(stores)
    }

    /// For a command that takes only the first store: says how to reach the others.
    pub fn mention_others(data: &Path) -> Result<()> {
        for store in Self::all(data)?.iter().skip(1) {
            let flag = data::flag("--data", Some(&store.dir));
            output::note(format_args!("This leaves out a further store. For that one, add{flag}"));
        }
        Ok(())
    }

    /// Whether it has been made, here or on PostgreSQL.
    pub fn exists(&self) -> bool {
        self.is_on_disk() || postgres::is_marked(&self.dir)
    }

    pub fn is_on_disk(&self) -> bool {
        self.dir.join("store").is_dir()
    }

    /// Gives a server that is shutting down some seconds to end.
    pub async fn server_gone(&self) {
        let gone = async {
            while ServerFile::find(&self.dir).is_some() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        // If it stays, the caller's next call says what is wrong with it.
        let _ = tokio::time::timeout(Duration::from_secs(20), gone).await;
    }

    /// The id above which its own begin.
    pub fn ids_after(&self) -> u32 {
        u32::from(self.number).saturating_mul(IDS_PER_STORE)
    }

    pub fn note(&self) -> Result<Note> {
        let path = self.dir.join(NOTE);
        let note = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Note::default()),
            Err(error) => Err(error),
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(io::Error::from),
        };
        note.with_context(|| format!("cannot read {}", path.display()))
    }

    /// Only the process that has the store open may do this.
    pub fn leave_note(&self, kind: Option<Use>, config: &Config) -> Result<()> {
        let used_for = self.note()?.used_for.or(kind);
        let written = self.write_note(&Note { used_for, config: config.file.clone() });
        written.with_context(|| format!("cannot write to {}", self.dir.display()))
    }

    fn write_note(&self, note: &Note) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
        file.write_all(&serde_json::to_vec(note)?)?;
        file.as_file().sync_all()?;
        file.persist(self.dir.join(NOTE))?;
        Ok(())
    }
}
