//! Questions between teammates.
//!
//! The asker waits until the recipient's next message to it, or else the end of the turn that took
//! the question. That turn does not wait for anything in return, so no two can wait for each other.

use crate::{
    domain::{DropReason, ItemId, ItemKind, LEAD, Sender, Text, ThreadId},
    machine::{
        Cx,
        message::{Draft, TeamSignal, ThreadSignal},
        record::{Duty, ItemRecord, Wake},
        thread::{Entry, Thread},
    },
};

impl Thread {
    /// As the asker: the question is in the recipient's inbox, so the wait for it begins.
    pub(super) fn on_question_admitted(&mut self, question: ItemId) {
        self.questions.add(question);
        if let Some(member) = &mut self.member {
            member.on_call_landed();
        }
    }

    /// As the asker: makes a direct message the answer to all that its sender has been asked.
    pub(super) fn take_as_answer(&mut self, draft: &mut Draft, cx: &mut Cx<'_>) {
        let Sender::Thread(sender) = draft.from else { return };
        // Two questions that cross do not answer each other.
        if draft.asks {
            return;
        }
        for question in self.questions.asked_of(sender) {
            self.questions.remove(question);
            cx.signal(sender, ThreadSignal::QuestionAnswered(question));
            draft.answers = Some(question);
            draft.wake = Wake::Now;
        }
    }

    /// As the asker: the turn that took the question has ended, or never will.
    pub(super) fn on_answer(&mut self, draft: Draft, cx: &mut Cx<'_>) {
        let was_open = draft.answers.is_some_and(|question| self.questions.remove(question));
        if was_open {
            self.deliver(draft, cx);
        } else if draft.kind == ItemKind::Message {
            // The recipient sent a message before it had read the question, and that was taken for
            // the answer. This is the real one, so it must not be lost.
            self.deliver(Draft { answers: None, ..draft }, cx);
        }
    }

    /// As the recipient, here and below. A parked thread fails the question at once.
    pub(super) fn admit_question(
        &mut self,
        asker: ThreadId,
        draft: Draft,
        cx: &mut Cx<'_>,
    ) -> ItemId {
        let question = self.deliver(draft, cx);
        cx.signal(asker, ThreadSignal::QuestionAdmitted(question));
        if self.holds.is_parked_by_failures() {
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
        // An external thread's turn is over before its agent has seen the question.
        if self.profile.external {
            return false;
        }
        let questions = self.open_questions(entries);
        for question in &questions {
            let name = self.name_for(question);
            let draft = if reply.trim().is_empty() {
                Draft::notice(format!("{name} ended its turn and gave no answer."))
            } else {
                let message =
                    Draft::new(ItemKind::Message, Sender::Thread(self.id()), reply.clone());
                Draft { from_name: Some(name), ..message }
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

    /// Cleanup stops every asker, so a question of a team whose cleanup has begun needs no answer.
    fn open_questions(&self, entries: &[Entry]) -> Vec<Entry> {
        let teams = [self.profile.team_id(), self.lead.active_team()];
        let is_open = |entry: &&Entry| entry.is_open_question() && teams.contains(&entry.item.team);
        entries.iter().filter(is_open).cloned().collect()
    }

    /// What the asker calls this thread.
    fn name_for(&self, question: &ItemRecord) -> String {
        match &self.profile.name {
            Some(name) if question.item.team == self.profile.team_id() => name.clone(),
            Some(_) | None => LEAD.to_owned(),
        }
    }

    /// It goes through the team, which must know of all work that is on its way to a member.
    fn send_answer(&mut self, question: &ItemRecord, draft: Draft, cx: &mut Cx<'_>) {
        let (Sender::Thread(asker), Some(team)) = (question.item.from, question.item.team) else {
            return;
        };
        let answer = Box::new(Draft {
            team: Some(team),
            answers: Some(question.item.id),
            exchange_count: Some(self.exchanges.send_to(asker)),
            for_host: question.for_host && self.duty() == Duty::None,
            ..draft
        });
        cx.signal_team(team, TeamSignal::Answer { asker, answer });
    }
}
