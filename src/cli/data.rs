//! The data directory, and the file in it that says where its server listens.

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::{
    postgres,
    stores::{Store, Use},
};

const SERVER_FILE: &str = "server.json";

#[derive(Debug, clap::Args)]
pub struct DataArg {
    /// Where the state is kept [default: a directory for the current one, under ~/.local/state/teamwake]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
}

impl DataArg {
    /// The data directory of the current directory.
    pub fn dir(&self) -> Result<PathBuf> {
        self.dir_for(&current_dir()?)
    }

    /// The same or, if that has no store, the one of the nearest directory above that has.
    pub fn find(&self) -> Result<PathBuf> {
        self.dir_for(&self.find_project()?)
    }

    /// The directory whose data [`find`](Self::find) finds. It lies within the current checkout,
    /// since what is above that is another project.
    pub fn find_project(&self) -> Result<PathBuf> {
        let here = current_dir()?;
        for project in here.ancestors() {
            if Store::first(&self.dir_for(project)?).exists() {
                return Ok(project.into());
            }
            if project.join(".git").exists() {
                break;
            }
        }
        Ok(here)
    }

    /// The default lies outside the project, so that an agent which searches the project does not
    /// come upon the host's token.
    pub fn dir_for(&self, project: &Path) -> Result<PathBuf> {
        if let Some(dir) = &self.data {
            ensure!(
                !postgres::is_url(&dir.to_string_lossy()),
                "--data takes a directory; a store's URL goes after --store"
            );
            return Ok(dir.clone());
        }
        let state =
            env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
        let state = state.or_else(|| Some(env::home_dir()?.join(".local/state")));
        let state =
            state.context("there is no home directory to keep the state in; pass --data DIR")?;
        // FNV-1a, because the standard library's hash may change and the name must not.
        let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3);
        let hash = project.as_os_str().as_encoded_bytes().iter().fold(0xcbf2_9ce4_8422_2325, mix);
        let name: String =
            project.file_name().unwrap_or_default().to_string_lossy().chars().take(40).collect();
        Ok(state.join("teamwake").join(format!("{name}-{hash:016x}")))
    }

    /// The directory, if the user has named one.
    pub fn named(&self) -> Option<&Path> {
        self.data.as_deref()
    }

    /// The flag as the user would have to repeat it.
    pub fn flag(&self) -> String {
        flag("--data", self.data.as_deref())
    }
}

pub fn current_dir() -> Result<PathBuf> {
    env::current_dir().context("cannot tell the current directory")
}

pub fn flag(name: &str, path: Option<&Path>) -> String {
    path.map(|path| format!(" {name} {}", shell_words::quote(&path.to_string_lossy())))
        .unwrap_or_default()
}

/// The content of `server.json`.
#[derive(Serialize, Deserialize)]
pub struct ServerFile {
    pub url: String,
    pub token: String,
    pub pid: u32,
    /// The command that it serves, unless that is `serve` or `demo`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<Use>,
}

/// A `server.json` that is locked for as long as its server lives, and removed when this is dropped.
pub struct Published {
    path: PathBuf,
    _lock: File,
}

impl ServerFile {
    /// Writes the file atomically, and lets only its owner read it.
    pub fn publish(&self, dir: &Path) -> io::Result<Published> {
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(&serde_json::to_vec(self)?)?;
        file.as_file().lock()?;
        let path = dir.join(SERVER_FILE);
        Ok(Published { _lock: file.persist(&path)?, path })
    }

    /// The file of the server that is running on `dir`, if one is.
    pub fn find(dir: &Path) -> Option<Self> {
        let file = File::open(dir.join(SERVER_FILE)).ok()?;
        // A running server holds the lock. If we get it, a killed server left the file behind, and
        // another program may have its port by now. That one must not be sent the token.
        if file.try_lock_shared().is_ok() {
            return None;
        }
        serde_json::from_reader(file).ok()
    }
}

impl Drop for Published {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
