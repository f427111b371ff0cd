//! `teamwake questions`, `answer` and `decline`.

use anyhow::{Result, bail};
use serde::Serialize;
use teamwake::{
    Question, QuestionId,
    api::{self, Done},
};

use super::{Data, Reply};
use crate::{client::Client, names, output, prompt, stores::Store, waiting};

#[derive(Debug, clap::Args)]
pub struct List {}

#[derive(Debug, clap::Args)]
pub struct Answer {
    /// The question (qu_…), or the name of who asks.
    question: String,
    /// The answer, an option's number, or `-` to read it from standard input.
    #[arg(allow_hyphen_values = true, value_parser = prompt::not_a_flag)]
    text: String,
}

#[derive(Debug, clap::Args)]
pub struct Decline {
    /// The question (qu_…), or the name of who asks.
    question: String,
    /// What the agent is told.
    reason: Option<String>,
}

#[derive(Serialize)]
pub struct Open {
    questions: Vec<Question>,
}

pub async fn list(data: &Data, _: List) -> Result<Reply<Open>> {
    let (mut questions, mut texts) = (Vec::new(), Vec::new());
    for store in Store::all(&data.dir)? {
        Client::with(&store.dir, async |client| {
            for question in client.questions().await? {
                let asker = client.thread(question.thread).await?;
                let team = client.team_of(&asker).await?;
                texts.push(output::question(&question, &asker, team.as_ref()));
                questions.push(question);
            }
            Ok(())
        })
        .await?;
    }
    let text = if texts.is_empty() { "No question is waiting.".into() } else { texts.join("\n\n") };
    Ok(Reply::new(Open { questions }, text))
}

pub async fn answer(data: &Data, args: Answer) -> Result<Reply<Done>> {
    let text = prompt::read(&args.text)?;
    let (store, Question { id, options, .. }) = find(data, &args.question).await?;
    let text = waiting::pick(&text, &options);
    Client::to_change(&store, async |client| {
        let done =
            client.post(&format!("/v1/questions/{id}/answer"), &api::Answer::new(text)).await?;
        Ok(Reply::going_on(client, done, format!("Answered \"{}\".", output::brief(text, 80))))
    })
    .await
}

pub async fn decline(data: &Data, args: Decline) -> Result<Reply<Done>> {
    let (store, Question { id, .. }) = find(data, &args.question).await?;
    let mut body = api::Decline::new();
    body.reason = args.reason;
    Client::to_change(&store, async |client| {
        let done = client.post(&format!("/v1/questions/{id}/decline"), &body).await?;
        Ok(Reply::going_on(client, done, "Declined."))
    })
    .await
}

async fn find(data: &Data, word: &str) -> Result<(Store, Question)> {
    let id = word.parse::<QuestionId>().ok();
    let (store, thread) = match id {
        Some(id) => (names::store_of(&data.dir, id.thread()).await?, id.thread()),
        None => names::thread(&data.dir, word).await?,
    };
    let mut meant = Client::with(&store.dir, Client::questions).await?;
    meant.retain(|question| question.thread == thread && id.is_none_or(|id| id == question.id));
    match (&meant[..], id) {
        ([only], _) => Ok((store, only.clone())),
        ([], Some(id)) => bail!(teamwake::Error::UnknownQuestion(id)),
        ([], None) => bail!("{word} has no open question"),
        (several, _) => {
            let ids = output::list(several.iter().map(|question| question.id), several.len());
            bail!("{word} has several open questions; give one of {ids}")
        }
    }
}
