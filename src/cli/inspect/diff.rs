//! `teamwake diff`.

use std::process::ExitCode;

use anyhow::Result;
use teamwake::Diff;

use super::Common;
use crate::{client::Client, names, output};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Its name or id.
    member: String,
    #[command(flatten)]
    common: Common,
}

pub async fn run(Args { member, common }: Args) -> Result<ExitCode> {
    let (store, id) = names::thread(&common.data.find()?, &member).await?;
    let path = format!("/v1/threads/{id}/diff");
    let diff: Diff = Client::with(&store.dir, async |client| client.get(&path).await).await?;
    if common.json {
        output::json(&diff)?;
        return Ok(ExitCode::SUCCESS);
    }
    output::verbatim(&diff.text)?;
    if diff.files.is_empty() {
        output::note(format_args!("{member} has no changes that are not merged."));
    }
    if diff.cut > 0 {
        output::note(format_args!("{} bytes are cut, at the marks.", diff.cut));
    }
    for skipped in &diff.skipped {
        output::note(format_args!("A merge would skip {}: {}.", skipped.path, skipped.reason));
    }
    if !diff.conflicts.is_empty() {
        output::note(format_args!("A merge would conflict in {}.", diff.conflicts.join(", ")));
    }
    Ok(ExitCode::SUCCESS)
}
