//! `teamwake export`, `import` and `check`.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use teamwake::Runtime;

use crate::{client::Client, data::DataArg, inspect::Common, output};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Print a consistent backup of the store, as JSON Lines.
    Export(DataArg),
    /// Make a new store from a backup.
    Import {
        /// The backup [default: standard input]
        file: Option<PathBuf>,
        #[command(flatten)]
        data: DataArg,
    },
    /// Verify the store's invariants. The exit code is 1 if any is broken.
    Check(Common),
}

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Export(data) => {
            let export = async |client: &Client| client.copy("/v1/export", io::stdout()).await;
            Client::with(&data.dir()?, export).await?;
        }
        Command::Import { file, data } => {
            let backup: Box<dyn BufRead> = match &file {
                Some(path) => Box::new(BufReader::new(
                    File::open(path).with_context(|| format!("cannot read {}", path.display()))?,
                )),
                None => Box::new(io::stdin().lock()),
            };
            Runtime::builder().data_dir(data.dir()?).import(backup).await?;
        }
        Command::Check(common) => {
            #[derive(Serialize, Deserialize)]
            struct Checked {
                problems: Vec<String>,
            }
            let checked: Checked =
                Client::with(&common.data.dir()?, async |client| client.get("/v1/check").await)
                    .await?;
            match (common.json, checked.problems.is_empty()) {
                (true, _) => output::json(&checked)?,
                (false, true) => output::print("The store is sound.")?,
                (false, false) => output::print(checked.problems.join("\n"))?,
            }
            return Ok(u8::from(!checked.problems.is_empty()).into());
        }
    }
    Ok(ExitCode::SUCCESS)
}
