//! A thread's questions to a person. Unlike an approval, a question belongs to no turn: the asker
//! ends its turn, and the answer is an item.

use std::sync::Arc;

use super::session::check_setting;
use crate::{
    domain::{
        Error, EventKind, ItemKind, Limit, Question, QuestionEnd, QuestionId, Result, Sender,
        Timestamp,
    },
    machine::{
        Cx,
        message::{Draft, act::AskHost, to_thread::AnswerQuestion},
        record::{Profile, Topic, Wake, Write},
        roles::child,
        tracked::Tracked,
    },
};

const EXPIRED: &str = "Nobody has answered in time. That is neither a yes nor a no. Go on if you \
    safely can without the answer, and say in your reply what you assumed or left undone.";

#[derive(Debug)]
pub(super) struct HostQuestions {
    profile: Arc<Profile>,
    open: Tracked<Vec<Question>>,
}

impl HostQuestions {
    pub fn load(profile: Arc<Profile>, open: Vec<Question>) -> Self {
        Self { profile, open: Tracked::new(open) }
    }

    pub fn open(&self) -> &[Question] {
        &self.open
    }

    pub fn take_changed(&mut self) -> bool {
        self.open.take_changed()
    }

    pub fn ask(&mut self, call: AskHost, cx: &mut Cx<'_>) -> Result<QuestionId> {
        let AskHost { text, options, expiry } = call;
        cx.policy.limits.check_body(&text)?;
        let option_bytes: usize = options.iter().map(|option| option.len() + 1).sum();
        check_setting("a question with its options", text.len() + option_bytes)?;
        // A turn that runs again asks again, and the person must not get the question twice.
        if let Some(same) =
            self.open.iter().find(|open| open.text == text && open.options == options)
        {
            return Ok(same.id);
        }
        cx.policy.limits.check(Limit::OpenQuestions, self.open.len() + 1)?;

        let thread = self.profile.id;
        let id = QuestionId { thread, seq: cx.ids.next() };
        let alert =
            format!("It waits for a person to answer its question, which you cannot do: {text}");
        child::alert_parent(&self.profile, Topic::Question(id), alert, Wake::Never, cx);
        let expiry = [expiry, cx.policy.question_expiry].into_iter().flatten().min();
        let expires_at = expiry.map(|expiry| cx.now + expiry);
        let question = Question { id, thread, text, options, asked_at: cx.now, expires_at };
        cx.write(Write::Question(id, Some(Box::new(question.clone()))));
        cx.emit(EventKind::QuestionAsked { question: question.clone() });
        self.open.edit().push(question);
        Ok(id)
    }

    /// Returns the item that tells the asker.
    pub fn answer(&mut self, call: AnswerQuestion, cx: &mut Cx<'_>) -> Result<Draft> {
        let AnswerQuestion { id, text, declines } = call;
        let at = self.open.iter().position(|open| open.id == id && !has_expired(open, cx.now));
        let at = at.ok_or(Error::UnknownQuestion(id))?;
        cx.policy.limits.check_body(&text)?;
        let (end, kind) = if declines {
            (QuestionEnd::Declined, ItemKind::QuestionDeclined)
        } else {
            (QuestionEnd::Answered, ItemKind::Answer)
        };
        Ok(Draft { question: Some(self.end(at, end, cx)), ..Draft::new(kind, Sender::Host, text) })
    }

    /// Returns the items that tell the asker.
    pub fn expire(&mut self, cx: &mut Cx<'_>) -> Vec<Draft> {
        let mut notices = Vec::new();
        while let Some(at) = self.open.iter().position(|open| has_expired(open, cx.now)) {
            notices.push(Draft {
                kind: ItemKind::QuestionExpired,
                question: Some(self.end(at, QuestionEnd::Expired, cx)),
                topic: Some(Topic::FollowUp),
                ..Draft::notice(EXPIRED)
            });
        }
        notices
    }

    pub fn withdraw_all(&mut self, cx: &mut Cx<'_>) {
        while !self.open.is_empty() {
            self.end(0, QuestionEnd::Withdrawn, cx);
        }
    }

    pub fn next_expiry(&self) -> Option<Timestamp> {
        self.open.iter().filter_map(|question| question.expires_at).min()
    }

    fn end(&mut self, at: usize, end: QuestionEnd, cx: &mut Cx<'_>) -> Arc<Question> {
        let question = self.open.edit().remove(at);
        child::withdraw_alert(&self.profile, Topic::Question(question.id), cx);
        cx.write(Write::Question(question.id, None));
        cx.emit(EventKind::QuestionEnded { question: question.id, end });
        Arc::new(question)
    }
}

fn has_expired(question: &Question, now: Timestamp) -> bool {
    question.expires_at.is_some_and(|at| at <= now)
}
