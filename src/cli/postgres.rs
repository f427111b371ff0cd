//! The URL of a store on PostgreSQL, and the mark on a data directory that goes with one.

use std::{
    env, fmt, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

const VARIABLE: &str = "TEAMWAKE_STORE";
const MARK: &str = "store-is-on-postgres";

#[derive(clap::Args)]
pub struct StoreArg {
    /// A store on PostgreSQL, such as postgres://user@host/database. Keep its password in PGPASSWORD
    /// [default: the variable TEAMWAKE_STORE]
    #[arg(long, value_name = "URL")]
    store: Option<String>,
}

impl StoreArg {
    pub fn url(&self) -> Option<String> {
        let variable = || env::var_os(VARIABLE).filter(|url| !url.is_empty());
        self.store.clone().or_else(|| Some(variable()?.to_string_lossy().into()))
    }

    /// For a command that works on a URL or else on a directory. One that was named with `--data`
    /// goes before the variable, unless it has no store of its own.
    pub fn url_unless(&self, named: Option<&Path>) -> Option<String> {
        match named {
            Some(dir) if !is_marked(dir) => self.store.clone(),
            _ => self.url(),
        }
    }
}

/// The URL may hold a password.
impl fmt::Debug for StoreArg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoreArg").finish_non_exhaustive()
    }
}

pub fn is_url(text: &str) -> bool {
    text.starts_with("postgres://") || text.starts_with("postgresql://")
}

/// An error without the URLs of the command line, for one that was given in the wrong place.
pub fn hide_urls(mut error: String) -> String {
    for argument in env::args_os() {
        let argument = argument.to_string_lossy();
        let after_flag = argument.split_once('=').map_or("", |(_, value)| value);
        if let Some(url) = [&argument, after_flag].into_iter().find(|text| is_url(text)) {
            error = error.replace(url, "<a store's URL, which goes after --store>");
        }
    }
    error
}

pub fn is_marked(dir: &Path) -> bool {
    dir.join(MARK).exists()
}

/// Call it before a store in `dir` is opened or made.
pub fn refuse_if_marked(dir: &Path) -> Result<()> {
    ensure!(
        !is_marked(dir),
        "the store of {} is on PostgreSQL, and no `serve` is running on that directory. Start one with \
         --store, or give --data of the coordinator that leads. `export` and `check` take --store too. \
         To use a store in the directory itself again, remove {}",
        dir.display(),
        dir.join(MARK).display()
    );
    Ok(())
}

/// A mark on a data directory.
pub struct Mark {
    path: PathBuf,
    is_new: bool,
}

impl Mark {
    /// Makes the directory if need be, as the library does for a store of its own.
    pub fn set(dir: &Path) -> Result<Self> {
        let mark = Self { path: dir.join(MARK), is_new: !is_marked(dir) };
        let write = || {
            if !dir.exists() {
                let mut builder = fs::DirBuilder::new();
                #[cfg(unix)]
                std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
                builder.recursive(true).create(dir)?;
                fs::write(dir.join(".gitignore"), "*\n")?;
            }
            fs::write(&mark.path, "")
        };
        write().with_context(|| format!("cannot write to {}", dir.display()))?;
        Ok(mark)
    }

    /// For a start that has failed: a mistyped URL must not shut a directory's own store away.
    pub fn undo(self) {
        if self.is_new {
            let _ = fs::remove_file(self.path);
        }
    }
}
