//! What waits for a person or for a time: approvals, questions and timers.

use std::{sync::Arc, time::Duration};

use futures::stream::BoxStream;

use super::{Runtime, Thread, calls, listing};
use crate::{
    actors::System,
    domain::{Approval, ApprovalId, Question, QuestionId, Result, Schedule, Timer, TimerId},
    machine::message::act::When,
};

impl Runtime {
    /// The approvals that wait for an answer.
    pub async fn approvals(&self) -> Result<Vec<Approval>> {
        self.system().store.approvals().await
    }

    /// Allows what an approval asks for, this once.
    pub async fn approve(&self, id: ApprovalId) -> Result<()> {
        self.change().approve(id).await
    }

    /// Refuses what an approval asks for.
    pub async fn deny(&self, id: ApprovalId) -> Result<()> {
        self.change().deny(id).await
    }

    /// The questions that wait for a person, oldest first.
    pub async fn questions(&self) -> Result<Vec<Question>> {
        let mut questions = self.system().store.questions().await?;
        questions.sort_by_key(|question| question.id.seq);
        Ok(questions)
    }

    /// Answers a question, which wakes the thread that asked it.
    pub async fn answer(&self, id: QuestionId, text: impl Into<String>) -> Result<()> {
        self.change().answer(id, text).await
    }

    /// Wakes the thread that asked with word that it gets no answer. The reason may be empty.
    pub async fn decline(&self, id: QuestionId, reason: impl Into<String>) -> Result<()> {
        self.change().decline(id, reason).await
    }

    /// Every reminder and recurring prompt, or those after `after`, in the order of their threads. It
    /// reads a page at a time and loads no actor.
    pub fn timers(&self, after: Option<TimerId>) -> BoxStream<'static, Result<Timer>> {
        let read = |system: Arc<System>, after| async move {
            system.store.timers(after, listing::PAGE).await
        };
        listing::paged(self.system(), after, |timer| Some(timer.id), read)
    }

    /// Cancels a reminder or a recurring prompt. What it has already put in an inbox stays.
    pub async fn cancel_timer(&self, id: TimerId) -> Result<()> {
        self.change().cancel_timer(id).await
    }
}

impl Thread {
    /// Wakes it with this text after a while, as its own `thread_remind` does. Until then its
    /// requests stay open.
    pub fn remind(&self, text: impl Into<String>, after: Duration) -> calls::SetTimer {
        calls::SetTimer::new(self.system().clone(), self.id(), text.into(), When::After(after))
    }

    /// Prompts it again and again, until that is [cancelled](Runtime::cancel_timer) or it stops.
    ///
    /// No prompt comes while it is paused, or while the last one's request is open. One then comes
    /// for all the times that were missed, as it does after a restart.
    pub fn schedule(&self, text: impl Into<String>, schedule: Schedule) -> calls::SetTimer {
        let when = When::Always(Box::new(schedule));
        calls::SetTimer::new(self.system().clone(), self.id(), text.into(), when)
    }

    /// Its reminders and recurring prompts, the next one first.
    pub async fn timers(&self) -> Result<Vec<Timer>> {
        let mut timers = self.system().store.thread(self.id()).await?.1.timers;
        timers.sort_by_key(|timer| timer.due_at);
        Ok(timers)
    }
}
