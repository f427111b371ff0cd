//! What falls due while a thread may have no actor: its timers, and the expiry of its questions.
//!
//! The thread stores the time of the first as its alarm. Any letter at that time is enough, since
//! every step runs `advance_timers`.

use crate::{
    domain::{ItemId, ItemKind, Question, Result, Sender, Timer, TimerId, Timestamp, excerpt},
    machine::{
        Cx,
        message::{Draft, act::SetTimer},
        record::{Topic, Wake},
        thread::{Thread, timers::is_reminder},
    },
};

impl Thread {
    pub(super) fn set_timer(&mut self, call: SetTimer, cx: &mut Cx<'_>) -> Result<Timer> {
        self.life.check_takes_work()?;
        self.timers.set(self.id(), call, cx)
    }

    pub(super) fn cancel_timer(
        &mut self,
        id: TimerId,
        by_host: bool,
        cx: &mut Cx<'_>,
    ) -> Result<TimerId> {
        let reminder = self.timers.reminders().find(|timer| timer.id == id).map(name_reminder);
        self.timers.cancel(id, by_host, cx)?;
        if by_host {
            self.tell_of_withdrawn("The host has cancelled", reminder.as_slice(), cx);
        }
        Ok(id)
    }

    pub(in crate::machine::thread) fn advance_timers(&mut self, cx: &mut Cx<'_>) {
        if !self.life.takes_work() {
            self.timers.cancel_where(|_| true, cx);
            self.host_questions.withdraw_all(cx);
        }
        for notice in self.host_questions.expire(cx) {
            self.deliver(notice, cx);
        }
        let mut due: Vec<_> =
            self.armed_timers().filter(|timer| timer.due_at <= cx.now).cloned().collect();
        due.sort_by_key(|timer| timer.due_at);
        for timer in due {
            let item = self.fire(&timer, cx);
            self.timers.on_fired(timer, item, cx);
        }
    }

    fn fire(&mut self, timer: &Timer, cx: &mut Cx<'_>) -> ItemId {
        let text = timer.text.as_str().into();
        if is_reminder(timer) {
            let reminder = Draft::new(ItemKind::Reminder, Sender::Runtime, text);
            return self.deliver(Draft { topic: Some(Topic::FollowUp), ..reminder }, cx);
        }
        let mut prompt = Draft::new(ItemKind::Prompt, Sender::Host, text);
        self.settle_schema(&mut prompt, cx).expect("only a request's own schema is refused");
        self.unpark(cx);
        self.exchanges.reset();
        self.deliver(prompt, cx)
    }

    /// The timers that fire when their time has come. A recurring prompt waits for its last request
    /// to end, so that prompts never pile up.
    fn armed_timers(&self) -> impl Iterator<Item = &Timer> {
        self.timers.all().iter().filter(|timer| {
            !self.holds.is_paused() && timer.last_request.is_none_or(|last| !self.is_open(last))
        })
    }

    fn is_open(&self, request: ItemId) -> bool {
        self.inbox.get(request.seq).is_some()
            || self.inbox.taken().any(|entry| entry.item.id == request)
            || self.requests.owed().iter().any(|owed| owed.request == request)
    }

    pub(in crate::machine::thread) fn alarm(&self) -> Option<Timestamp> {
        self.armed_timers().map(|timer| timer.due_at).chain(self.host_questions.next_expiry()).min()
    }

    /// Ends all that would only carry on work which has failed or been cut off.
    pub(super) fn drop_follow_ups(&mut self, cx: &mut Cx<'_>) {
        let reminders = self.timers.reminders().map(name_reminder);
        let questions = self.host_questions.open().iter().map(name_question);
        let awaited: Vec<_> = reminders.chain(questions).collect();
        self.tell_of_withdrawn("Your earlier work was cut off, and that has ended", &awaited, cx);
        self.timers.cancel_where(is_reminder, cx);
        self.host_questions.withdraw_all(cx);
        self.checks.reset(cx);
        self.withdraw(&Topic::FollowUp, cx);
    }

    /// The agent's conversation still says that these will wake it, so its next turn would wait.
    fn tell_of_withdrawn(&mut self, cause: &str, awaited: &[String], cx: &mut Cx<'_>) {
        if awaited.is_empty() || !self.life.takes_work() {
            return;
        }
        let text =
            format!("{cause} what is listed here. It will not wake you:\n{}", awaited.join("\n"));
        self.deliver(Draft { wake: Wake::Never, ..Draft::notice(text) }, cx);
    }
}

fn name_reminder(Timer { id, text, .. }: &Timer) -> String {
    format!("- the reminder {id}: {:?}", excerpt(text))
}

fn name_question(Question { id, text, .. }: &Question) -> String {
    format!("- your question {id}, which nobody has answered: {:?}", excerpt(text))
}
