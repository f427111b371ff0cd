//! Agents' questions in the editor.
//!
//! While a prompt is open, the user can only choose among the options of a request for permission.
//! So one of those ends the prompt, and the next prompt is then the answer.

use std::collections::HashMap;

use anyhow::Result;
use futures::{
    FutureExt, StreamExt,
    future::{AbortHandle, Abortable, BoxFuture, abortable},
    stream::FuturesUnordered,
};
use serde_json::json;
use teamwake::{Question, QuestionEnd, QuestionId, Runtime, ThreadId};

use super::editor::{Editor, content, fenced};
use crate::{
    output::brief,
    waiting::{Response, Waiting},
};

const WRITE: &str = "write";
const DECLINE: &str = "decline";

/// A question, and the id of the option that was chosen for it, if one was.
pub type Choice = (QuestionId, Option<String>);

pub struct Questions {
    runtime: Runtime,
    editor: Editor,
    open: HashMap<QuestionId, Shown>,
    /// Dropping a request tells the editor that it is cancelled.
    requests: FuturesUnordered<Abortable<BoxFuture<'static, Choice>>>,
}

struct Shown {
    question: Question,
    /// A question can be shown in several prompts, so this is not its own id.
    call: String,
    request: AbortHandle,
}

impl Questions {
    pub fn new(runtime: Runtime, editor: Editor) -> Self {
        Self { runtime, editor, open: HashMap::new(), requests: FuturesUnordered::new() }
    }

    pub fn has_one_of(&self, thread: ThreadId) -> bool {
        self.open.keys().any(|id| id.thread() == thread)
    }

    pub async fn ask(&mut self, question: Question, asker: &str) -> Result<()> {
        let id = question.id;
        if self.open.contains_key(&id) {
            return Ok(());
        }
        let text = Waiting::Question(question.clone()).describe(&self.runtime).await?;
        let call_id = uuid::Uuid::new_v4().to_string();
        let call = json!({
            "toolCallId": call_id,
            "title": format!("{asker} asks you: {}", brief(&question.text, 200)),
            "kind": "other",
            "status": "pending",
            "content": content([fenced("", &text)]),
        });
        self.editor.call(true, call.clone())?;

        let option =
            |id: &str, kind, name: &str| json!({"optionId": id, "kind": kind, "name": name});
        // It comes first, so that an editor which allows everything does not answer for the user.
        let mut options = vec![option(WRITE, "allow_once", "Write an answer")];
        for (at, text) in question.options.iter().enumerate() {
            options.push(option(&at.to_string(), "allow_once", &brief(text, 100)));
        }
        options.push(option(DECLINE, "reject_once", "Decline to answer"));
        let choice = self.editor.choose(call, &options)?.map(move |option| (id, option));
        let (choice, request) = abortable(choice.boxed());
        self.requests.push(choice);
        self.open.insert(id, Shown { question, call: call_id, request });
        Ok(())
    }

    /// Waits for the user's next choice. It is cancel-safe.
    pub async fn next_choice(&mut self) -> Choice {
        while let Some(request) = self.requests.next().await {
            if let Ok(choice) = request {
                return choice;
            }
        }
        std::future::pending().await
    }

    /// Returns the question if its answer has to be written. That is so too after an error of the
    /// editor's, which is no refusal.
    pub async fn act_on(&mut self, (id, option): Choice) -> Result<Option<Question>> {
        let Some(Shown { question, .. }) = self.open.get(&id) else { return Ok(None) };
        let option = option.unwrap_or_default();
        let picked = option.parse().ok().and_then(|at: usize| question.options.get(at));
        let response = match picked {
            Some(text) if !text.trim().is_empty() => Response::Answer(text),
            None if option == DECLINE => Response::Decline(""),
            Some(_) | None => return Ok(Some(question.clone())),
        };
        response.send(&self.runtime, id).await?;
        Ok(None)
    }

    /// It was answered, here or elsewhere, or it no longer waits.
    pub fn on_ended(&mut self, id: QuestionId, end: QuestionEnd) -> Result<()> {
        let Some(Shown { call, request, .. }) = self.open.remove(&id) else { return Ok(()) };
        request.abort();
        let status = if end == QuestionEnd::Answered { "completed" } else { "failed" };
        self.editor.call(false, json!({"toolCallId": call, "status": status, "rawOutput": end}))
    }

    /// Takes them off the screen. They stay open, and the next prompt shows them again.
    pub fn put_off_all(&mut self) -> Result<()> {
        self.requests.clear();
        for (_, Shown { call, .. }) in self.open.drain() {
            let call =
                json!({"toolCallId": call, "status": "completed", "rawOutput": "still open"});
            self.editor.call(false, call)?;
        }
        Ok(())
    }
}
