//! `teamwake export`, `import` and `check`.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result};
use teamwake::{Runtime, api::Checked};

use crate::{client::Client, data::DataArg, inspect::Common, output, stores::Store};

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
            let dir = data.find()?;
            Client::with(&dir, export).await?;
            Store::mention_others(&dir)?;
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
            let dir = common.data.find()?;
            let checked: Checked =
                Client::with(&dir, async |client| client.get("/v1/check").await).await?;
            Store::mention_others(&dir)?;
            let is_sound = checked.problems.is_empty();
            if common.json {
                output::json(&checked)?;
            } else if is_sound {
                output::print("The store is sound.")?;
            } else {
                output::print(checked.problems.join("\n"))?;
            }
            if !is_sound {
                return Ok(ExitCode::FAILURE);
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}
