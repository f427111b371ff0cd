//! Questions between teammates.
//!
//! The asker waits until the recipient's next message to it, or else the end of the turn that took
//! the question. That turn does not wait for anything in return, so no two can wait for each other.

use super::{Draft, Signal, Thread, inbox::Entry};
use crate::{
    domain::{DropReason, ItemId, ItemKind, LEAD, Sender, Text, ThreadId},
    machine::{
        Cx,
        record::{Duty, ItemRecord, Leading, Wake},
        team,
    },
};

// The asker's side.
impl Thread {
    pub(super) fn on_question_admitted(&mut self, question: ItemId) {
        self.record.edit().work.questions.insert(question);
        self.note_call_landed();
    }

    /// Makes a direct message the answer to all that its sender has been asked.
    pub(super) fn take_as_answer(&mut self, draft: &mut Draft, cx: &mut Cx<'_>) {
        let Sender::Thread(sender) = draft.from else { return };
        // Two questions that cross do not answer each other.
        if draft.asks {
            return;
        }
        let asked = self.record.work.questions.range(sender.item(0)..=sender.item(u64::MAX));
        for question in asked.copied().collect::<Vec<_>>() {
            self.record.edit().work.questions.remove(&question);
            cx.signal(sender, Signal::QuestionAnswered(question));
            (draft.answers, draft.wake) = (Some(question), Wake::Now);
        }
    }

    pub(super) fn on_answer(&mut self, draft: Draft, cx: &mut Cx<'_>) {
        let questions = &mut self.record.edit().work.questions;
        if draft.answers.is_some_and(|question| questions.remove(&question)) {
            self.deliver(draft, cx);
        } else if draft.kind == ItemKind::Message {
            // A message that crossed the question was taken for the answer. This is the real one.
            self.deliver(Draft { answers: None, ..draft }, cx);
        }
    }
}

// The recipient's side.
impl Thread {
    pub(super) fn admit_question(
        &mut self,
        asker: ThreadId,
        draft: Draft,
        cx: &mut Cx<'_>,
    ) -> ItemId {
        let question = self.deliver(draft, cx);
        cx.signal(asker, Signal::QuestionAdmitted(question));
        if self.has_given_up() {
            let entries = self.inbox.remove_all(vec![question.seq]);
            self.drop_items(entries, DropReason::ThreadParked, cx);
        }
        question
    }

    /// A question that no turn has seen stays open, since the message cannot have been about it.
    pub(super) fn on_question_answered(&mut self, question: ItemId, cx: &mut Cx<'_>) {
        let mark = |record: &mut ItemRecord| record.answered = true;
        self.inbox.change_taken(|record| record.item.id == question, mark, cx);
    }

    /// Answers the open questions among a completed turn's items. Returns whether there were any.
    pub(super) fn answer_questions(
        &mut self,
        entries: &[Entry],
        reply: &Text,
        cx: &mut Cx<'_>,
    ) -> bool {
        let questions = self.open_questions(entries);
        for question in &questions {
            let draft = if reply.trim().is_empty() {
                Draft::notice(format!(
                    "{} ended its turn and gave no answer.",
                    self.name_for(question)
                ))
            } else {
                Draft {
                    from_name: Some(self.name_for(question)),
                    ..Draft::new(ItemKind::Message, Sender::Thread(self.id()), reply.clone())
                }
            };
            self.send_answer(question, draft, cx);
        }
        !questions.is_empty()
    }

    /// Tells the askers of the open questions among these items that no answer will come.
    pub(super) fn fail_questions(&mut self, entries: &[Entry], cause: &str, cx: &mut Cx<'_>) {
        for question in self.open_questions(entries) {
            let text = format!("{} cannot answer your question: {cause}", self.name_for(&question));
            self.send_answer(&question, Draft::notice(text), cx);
        }
    }

    /// Cleanup stops every asker, so a question of a team that has begun it needs no answer.
    fn open_questions(&self, entries: &[Entry]) -> Vec<Entry> {
        let led = self.record.led.as_ref().filter(|(_, leading)| *leading == Leading::Active);
        let teams = [self.member_of(), led.map(|(team, _)| team.id)];
        let is_open = |entry: &&Entry| entry.is_open_question() && teams.contains(&entry.item.team);
        entries.iter().filter(is_open).cloned().collect()
    }

    /// What the asker calls this thread.
    fn name_for(&self, question: &ItemRecord) -> String {
        let own = self.profile.name.as_deref().filter(|_| question.item.team == self.member_of());
        own.unwrap_or(LEAD).to_owned()
    }

    /// It goes through the team, which must know of all work that is on its way to a member.
    fn send_answer(&mut self, question: &ItemRecord, draft: Draft, cx: &mut Cx<'_>) {
        let (Sender::Thread(asker), Some(team)) = (question.item.from, question.item.team) else {
            return;
        };
        let answer = Box::new(Draft {
            team: Some(team),
            answers: Some(question.item.id),
            volley: Some(self.next_volley(asker)),
            for_host: question.for_host && self.record.work.duty == Duty::None,
            ..draft
        });
        cx.signal_team(team, team::Signal::Answer { asker, answer });
    }
}
