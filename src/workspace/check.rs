//! Running an agent's check command in its directory.

use std::{io, path::Path, process::Stdio};

use super::command::{self, IsWanted};
use crate::domain::cut_mark;

/// How much of the end of its output the agent gets.
const OUTPUT_BYTES: u64 = 16 << 10;

/// A check command, with all that it is given.
pub(crate) struct CheckCommand<'a> {
    pub words: &'a [String],
    pub cwd: Option<&'a Path>,
    pub env: &'a [(&'static str, String)],
    /// For its standard input.
    pub text: &'a str,
}

impl CheckCommand<'_> {
    /// Returns what the agent is to be told, unless it succeeds. It is killed, with all that it has
    /// started, once it is no longer wanted.
    pub fn run(&self, is_wanted: IsWanted<'_>) -> io::Result<Option<String>> {
        let [program, arguments @ ..] = self.words else { return Ok(None) };
        // A file and not a pipe, which a daemon that the check starts would hold open.
        let log = tempfile::tempfile()?;
        let mut check = command::command(program);
        check.args(arguments).envs(self.env.iter().map(|(name, value)| (name, value)));
        if let Some(cwd) = self.cwd {
            check.current_dir(cwd).env("PWD", cwd);
        }
        check.stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log.try_clone()?);
        let status = command::run_while(check, self.text.as_bytes(), is_wanted)?.status;
        if status.success() {
            return Ok(None);
        }
        let (output, skipped) = command::tail(log, OUTPUT_BYTES)?;
        let mark = if skipped > 0 { cut_mark(skipped as usize) + "\n" } else { String::new() };
        Ok(Some(format!("`{}` ended with {status}:\n{mark}{output}", self.words.join(" "))))
    }
}
