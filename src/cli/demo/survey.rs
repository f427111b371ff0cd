//! The work that the demo's agents do: listing files and measuring them.

use std::{
    fs::{self, File},
    io::{self, Read},
    ops::AddAssign,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

/// The files to measure. A task names one by its index, since a path need not be text.
#[derive(Debug)]
pub struct Survey {
    files: Vec<PathBuf>,
    pub unlisted: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub files: u64,
    pub lines: u64,
    pub todos: u64,
    pub unreadable: Vec<String>,
}

impl Totals {
    fn of_unreadable(problem: String) -> Self {
        Self { unreadable: vec![problem], ..Self::default() }
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, more: Self) {
        self.files += more.files;
        self.lines += more.lines;
        self.todos += more.todos;
        self.unreadable.extend(more.unreadable);
    }
}

impl Survey {
    /// Lists the regular files under `dir`, apart from git's own, those that it ignores, and the
    /// store in `data`. Links are not followed.
    pub fn of(dir: &Path, data: &Path) -> Result<Self> {
        let dir = fs::read_dir(dir)
            .and_then(|_| dir.canonicalize())
            .with_context(|| format!("cannot survey {}", dir.display()))?;
        let data = data.canonicalize().ok();
        let mut walk = ignore::WalkBuilder::new(dir);
        walk.hidden(false).ignore(false).parents(false).git_global(false).require_git(false);
        walk.filter_entry(move |entry| {
            entry.file_name() != ".git" && Some(entry.path()) != data.as_deref()
        });
        let mut survey = Self { files: Vec::new(), unlisted: Vec::new() };
        for entry in walk.sort_by_file_name(Ord::cmp).build() {
            match entry {
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) => {
                    survey.files.push(entry.into_path())
                }
                Ok(_) => {}
                Err(error) => survey.unlisted.push(error.to_string()),
            }
        }
        Ok(survey)
    }

    pub fn len(&self) -> usize {
        self.files.len()
    }

    pub fn tasks(&self) -> impl Iterator<Item = String> {
        self.files
            .iter()
            .enumerate()
            .map(|(index, path)| format!("{index}: measure {}", path.display()))
    }

    pub fn measure(&self, task: &str) -> Totals {
        let Some(path) = self.path_of(task) else {
            return Totals::of_unreadable(format!("no such file: {task}"));
        };
        match File::open(path).and_then(count) {
            Ok(totals) => totals,
            Err(error) => Totals::of_unreadable(format!("{}: {error}", path.display())),
        }
    }

    fn path_of(&self, task: &str) -> Option<&PathBuf> {
        let (index, _) = task.split_once(':')?;
        self.files.get(index.parse::<usize>().ok()?)
    }
}

/// Counts in constant memory. A last line needs no line break; a binary file has no lines.
fn count(mut file: impl Read) -> io::Result<Totals> {
    let mut totals = Totals { files: 1, ..Totals::default() };
    let mut buffer = vec![0; 64 << 10];
    let mut last_four = [b'\n'; 4];
    loop {
        let read = file.read(&mut buffer)?;
        if read == 0 {
            totals.lines += u64::from(last_four[3] != b'\n');
            return Ok(totals);
        } else if buffer[..read].contains(&0) {
            return Ok(Totals { files: 1, ..Totals::default() });
        }
        for &byte in &buffer[..read] {
            last_four = [last_four[1], last_four[2], last_four[3], byte];
            totals.lines += u64::from(byte == b'\n');
            totals.todos += u64::from(&last_four == b"TODO");
        }
    }
}
