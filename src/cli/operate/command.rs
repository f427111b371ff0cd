//! What the commands with which a person steps in have in common.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use serde::Serialize;

use crate::{client::Client, inspect::Common, output};

// A command's own arguments, with the ones that all share.
#[derive(Debug, clap::Args)]
pub struct With<T: clap::Args> {
    #[command(flatten)]
    own: T,
    #[command(flatten)]
    common: Common,
}

pub struct Data {
    pub dir: PathBuf,
    /// `--data` as the user would have to repeat it.
    pub flag: String,
}

/// What a command prints: the server's answer with `--json`, and else the text.
pub struct Reply<A> {
    pub answer: A,
    pub text: String,
    pub code: ExitCode,
}

impl<A> Reply<A> {
    pub fn new(answer: A, text: impl Into<String>) -> Self {
        Self { answer, text: text.into(), code: ExitCode::SUCCESS }
    }

    /// For a change that lets work go on. With no server, it says that none does yet.
    pub fn going_on(client: &Client, answer: A, text: impl Into<String>) -> Self {
        let mut reply = Self::new(answer, text);
        if !client.has_server() {
            reply.text.push_str(
                " Nothing runs until `teamwake run --resume`, `teamwake serve`, or the editor or \
                 agent that leads it goes on.",
            );
        }
        reply
    }
}

impl<T: clap::Args> With<T> {
    pub async fn run<A: Serialize>(
        self,
        command: impl AsyncFnOnce(&Data, T) -> Result<Reply<A>>,
    ) -> Result<ExitCode> {
        let data = Data { dir: self.common.data.find()?, flag: self.common.data.flag() };
        let reply = command(&data, self.own).await?;
        if self.common.json {
            output::json(&reply.answer)?;
        } else {
            output::print(reply.text)?;
        }
        Ok(reply.code)
    }
}
