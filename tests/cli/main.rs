//! The `teamwake` command, run as a user runs it.

#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod demo;

use std::process::{Command, Output};

fn teamwake() -> Command {
    Command::new(env!("CARGO_BIN_EXE_teamwake"))
}

fn stdout(output: &Output) -> String {
    assert!(output.status.success(), "{}", stderr(output));
    String::from_utf8(output.stdout.clone()).unwrap()
}

fn stderr(output: &Output) -> String {
    String::from_utf8(output.stderr.clone()).unwrap()
}
