//! One turn: ask the model, run its calls, and repeat until it replies.
//!
//! ```text
//!   prompt --> response --> [permission, begun] --> result --+
//!                 ^  |                 for each call         |
//!                 |  +--> reply                              |
//!                 +------------------------------------------+
//! ```
//!
//! Each stage is in the journal before the next begins, and what comes next follows from the
//! journal alone. So a retry needs no path of its own.

use futures::{
    FutureExt, StreamExt,
    stream::{BoxStream, Fuse},
};
use serde_json::Value;

use super::{
    ModelAgent,
    client::Client,
    conversation::{Conversation, Entry, Prompt, Step},
    failure::Failure,
    request, response,
    window::{self, Window},
};
use crate::{
    domain::{Error, ItemId, Mail, Progress},
    provider::{ProviderError, Steer, Turn, render},
};

const REPLY_NOT_SENT: &str = "[teamwake] Your last reply has not been sent, because more has come. \
    Your next reply takes its place, so repeat in it whatever still holds.";

const GIVEN_UP: &str = "[teamwake] Your last turn was interrupted or failed, and any request that \
    it was working on has ended. Do not go on with such a request unless it is asked again below. If \
    it is, go on from where you stopped, and repeat nothing that you have already done.";

pub(super) struct TurnLoop<'a> {
    pub agent: &'a ModelAgent,
    pub turn: &'a Turn,
    pub client: Client,
    pub conversation: Conversation,
    pub offers: Fuse<BoxStream<'static, Steer>>,
    window: &'a mut Window,
    tools: Vec<genai::chat::Tool>,
    /// The requests that are still open, and all that the turn started with or was steered with.
    items: Vec<ItemId>,
    steps: u32,
    has_spoken: bool,
}

impl<'a> TurnLoop<'a> {
    pub async fn load(
        agent: &'a ModelAgent,
        client: Client,
        window: &'a mut Window,
        turn: &'a Turn,
    ) -> Result<Self, ProviderError> {
        let offers = turn.steering().fuse();
        let mut conversation = Conversation::default();
        for entry in turn.journal().read::<Value>().await? {
            // Another provider may have had this agent's name. The runtime then starts anew.
            conversation.apply(serde_json::from_value(entry).map_err(|error| {
                ProviderError::context_full(format!("the journal is not a model agent's: {error}"))
            })?);
        }
        Ok(Self {
            agent,
            turn,
            client,
            conversation,
            offers,
            window,
            tools: declare_tools(agent, turn),
            items: turn.earlier_requests().to_vec(),
            steps: 0,
            has_spoken: false,
        })
    }

    pub async fn run(mut self) -> Result<String, ProviderError> {
        self.begin().await?;
        loop {
            while self.conversation.unanswered().is_some() {
                self.answer_next_call().await?;
            }
            let has_steps_left = self.steps < self.agent.max_steps;
            while has_steps_left && let Some(Some(offer)) = self.offers.next().now_or_never() {
                self.take_steering(offer).await?;
            }
            if let Some(reply) = self.conversation.reply() {
                return Ok(reply);
            }
            if !has_steps_left {
                return Err(ProviderError::fatal(format!(
                    "the model has not replied after {} steps, which is its agent's `max_steps`",
                    self.steps
                )));
            }
            self.step().await?;
        }
    }

    /// Adds to the journal, and then to the conversation. It is never cancelled, so that the two agree.
    pub async fn record(&mut self, entry: Entry) -> Result<(), ProviderError> {
        self.turn.journal().append(&entry).await.map_err(not_journalled)?;
        self.conversation.apply(entry);
        Ok(())
    }

    /// Closes what an earlier turn left, unless this one goes on with it, and adds what is new.
    async fn begin(&mut self) -> Result<(), ProviderError> {
        let turn = self.turn;
        self.note_items(turn.mail());
        let unfinished = self.conversation.unfinished_turn();
        let is_given_up =
            unfinished.is_some_and(|last| turn.resumes().is_none_or(|first| last < first));
        if is_given_up {
            self.abandon_calls().await?;
        }
        if let Some(system) = turn.briefing().filter(|system| *system != self.conversation.system) {
            self.record(Entry::System(system)).await?;
        }
        let new = self.unseen(turn.mail());
        if !new.is_empty() {
            let text = turn.news(|id| new.iter().any(|mail| mail.item.id == id));
            let mut prompt = Prompt::new(turn.envelope().turn, &new, text);
            if is_given_up {
                prompt.text = format!("{GIVEN_UP}\n\n{}", prompt.text);
            }
            // Each retry has the recap again, and it names the requests that are open.
            if let Some(recap) = turn.recap().filter(|_| self.conversation.messages.is_empty()) {
                prompt.text = format!("[teamwake] {recap}\n\n{}", prompt.text);
                prompt.has_request = true;
            }
            let is_retry = turn.resumes().is_some() && new.len() < turn.mail().len();
            self.add_prompt(prompt, is_retry).await?;
        }
        Ok(())
    }

    pub async fn take_steering(&mut self, offer: Steer) -> Result<(), ProviderError> {
        let new = self.unseen(offer.mail());
        if !new.is_empty() {
            let text = render::items(&new).join("\n\n");
            self.add_prompt(Prompt::new(self.turn.envelope().turn, &new, text), true).await?;
        }
        self.note_items(offer.mail());
        offer.accept();
        Ok(())
    }

    /// `is_same_work` says that a reply which the conversation ends in has reached nobody.
    async fn add_prompt(
        &mut self,
        mut prompt: Prompt,
        is_same_work: bool,
    ) -> Result<(), ProviderError> {
        if is_same_work && self.conversation.reply().is_some() {
            prompt.text = format!("{REPLY_NOT_SENT}\n\n{}", prompt.text);
        }
        self.record(Entry::Prompt(prompt)).await
    }

    fn unseen<'m>(&self, mail: &'m [Mail]) -> Vec<&'m Mail> {
        mail.iter().filter(|mail| !self.conversation.has_item(&mail.item)).collect()
    }

    fn note_items(&mut self, mail: &[Mail]) {
        self.items.extend(mail.iter().map(|mail| mail.item.id));
    }

    /// Gets one response from the model, and journals it.
    async fn step(&mut self) -> Result<(), ProviderError> {
        let (turn, api) = (self.turn, self.client.api);
        turn.check_budget().await?;
        if std::mem::take(&mut self.has_spoken) {
            turn.report(Progress::Text("\n\n".into()));
        }
        let mut bytes = self.fit().await?;
        if bytes > self.window.limit() {
            return Err(ProviderError::context_full(format!(
                "the instructions, tools and requests that must be kept take {bytes} bytes, and the \
                 agent's `context_tokens` leave room for {}",
                self.window.limit()
            )));
        }
        let (end, usage) = loop {
            let request = request::build(api, &self.conversation, &self.tools);
            let sent = turn.cancellation().run_until_cancelled(self.client.send(request, turn));
            let refusal = match sent.await.ok_or_else(cancelled)? {
                Ok(answer) => break answer,
                Err(Failure::Other(error)) => return Err(error),
                Err(Failure::TooLong(refusal)) => refusal,
            };
            self.window.on_refused(bytes);
            let fewer = self.fit().await?;
            if fewer >= bytes {
                return Err(ProviderError::context_full(refusal));
            }
            bytes = fewer;
        };
        self.window.on_counted(bytes, usage.input_tokens);

        self.steps += 1;
        let step = Step { turn: turn.envelope().turn, number: self.steps };
        let response = response::read(api, end, step, &self.conversation)?;
        self.has_spoken = !response.text.is_empty();
        self.record(Entry::Response(response)).await
    }

    /// Drops older messages if the next request would be too long, and returns its size.
    async fn fit(&mut self) -> Result<usize, ProviderError> {
        let tool_bytes: usize = self.tools.iter().map(genai::chat::Tool::size).sum();
        let room = self.window.room().saturating_sub(tool_bytes);
        if window::size(&self.conversation) > room {
            window::shrink(&mut self.conversation, room, &self.items);
            let entries = self.conversation.entries();
            self.turn.journal().replace(&entries).await.map_err(not_journalled)?;
        }
        Ok(tool_bytes + window::size(&self.conversation))
    }
}

/// The host may have set the journal's bound below the context's size, and no retry would fit.
fn not_journalled(error: Error) -> ProviderError {
    match error {
        Error::LimitExceeded { .. } => ProviderError::context_full(error),
        other => other.into(),
    }
}

pub(super) fn cancelled() -> ProviderError {
    ProviderError::retryable("the turn was cancelled")
}

fn declare_tools(agent: &ModelAgent, turn: &Turn) -> Vec<genai::chat::Tool> {
    let declare = |name: &str, description: &str, schema: &serde_json::Map<String, Value>| {
        genai::chat::Tool::new(name)
            .with_description(description)
            .with_schema(schema.clone().into())
    };
    let mut tools = Vec::new();
    for own in turn.tools().definitions() {
        tools.push(declare(own.name, &own.description, &own.input_schema));
    }
    for tool in &agent.tools {
        tools.push(declare(&tool.name, &tool.description, &tool.schema));
    }
    tools
}
