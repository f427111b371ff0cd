//! `teamwake export`, `import` and `check`.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result};
use teamwake::{Builder, Runtime, api::Checked};

use crate::{
    client::Client,
    data::DataArg,
    output,
    postgres::{self, StoreArg},
    stores::Store,
};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Print a consistent backup of the store, as JSON Lines.
    Export(Place),
    /// Make a new store from a backup.
    Import {
        /// The backup [default: standard input]
        file: Option<PathBuf>,
        #[command(flatten)]
        place: Place,
    },
    /// Verify the store's invariants. The exit code is 1 if any is broken.
    Check {
        #[command(flatten)]
        place: Place,
        /// Print JSON.
        #[arg(long)]
        json: bool,
    },
}

/// A store in a directory, or on PostgreSQL.
#[derive(Debug, clap::Args)]
pub struct Place {
    #[command(flatten)]
    data: DataArg,
    #[command(flatten)]
    store: StoreArg,
}

impl Place {
    fn url(&self) -> Option<String> {
        self.store.url_unless(self.data.named())
    }

    async fn read<T>(&self, command: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        if let Some(url) = self.url() {
            return Client::on_postgres(&url, command).await;
        }
        let dir = self.data.find()?;
        let answer = Client::with(&dir, command).await?;
        Store::mention_others(&dir)?;
        Ok(answer)
    }

    fn builder(&self) -> Result<Builder> {
        if let Some(url) = self.url() {
            return Ok(Runtime::builder().postgres(url));
        }
        let dir = self.data.dir()?;
        postgres::refuse_if_marked(&dir)?;
        Ok(Runtime::builder().data_dir(dir))
    }
}

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Export(place) => {
            place.read(async |client| client.copy("/v1/export", io::stdout()).await).await?;
        }
        Command::Import { file, place } => {
            let backup: Box<dyn BufRead> = match &file {
                Some(path) => Box::new(BufReader::new(
                    File::open(path).with_context(|| format!("cannot read {}", path.display()))?,
                )),
                None => Box::new(io::stdin().lock()),
            };
            place.builder()?.import(backup).await?;
        }
        Command::Check { place, json } => {
            let checked: Checked = place.read(async |client| client.get("/v1/check").await).await?;
            let is_sound = checked.problems.is_empty();
            if json {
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
