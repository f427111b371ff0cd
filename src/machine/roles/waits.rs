//! A parent's calls to `thread_wait`. They last no longer than its turn, so nothing here is stored.
//!
//! `busy` is always the children that owe the parent a result, and its members that are at work.

use std::collections::BTreeMap;

use crate::{
    domain::{BudgetBound, Error, Result, Sender, ThreadId, Timestamp, tools::WaitMode},
    machine::{
        message::{
            BATCH, CallId, Caller,
            act::{self, WaitEnd, WaitResult},
        },
        record::ItemRecord,
        thread::{Entry, Inbox},
    },
};

#[derive(Debug, Default)]
pub(crate) struct Waits {
    open: Vec<Wait>,
    /// Waking items up to this number have ended a wait once, and do not end another.
    announced: u64,
    /// The children that have run out of budget, and of which part.
    out_of_budget: BTreeMap<ThreadId, BudgetBound>,
}

#[derive(Debug)]
pub(crate) struct Wait {
    pub caller: Caller<WaitResult>,
    /// None for all children.
    threads: Option<Vec<ThreadId>>,
    mode: WaitMode,
    until: Timestamp,
}

impl Wait {
    pub fn new(call: act::Wait, caller: Caller<WaitResult>, now: Timestamp) -> Self {
        Self { caller, threads: call.threads, mode: call.mode, until: now + call.timeout }
    }

    pub fn is_for(&self, thread: ThreadId) -> bool {
        self.threads.as_ref().is_none_or(|threads| threads.contains(&thread))
    }

    /// Refuses a wait for a member that is itself waiting for this turn to answer a question.
    pub fn check_not_mutual(
        &self,
        busy: impl Iterator<Item = ThreadId> + Clone,
        inbox: &Inbox,
    ) -> Result<()> {
        for question in inbox.taken().filter(|entry| entry.is_open_question()) {
            if let Sender::Thread(asker) = question.item.from
                && self.is_for(asker)
                && busy.clone().any(|id| id == asker)
            {
                return Err(Error::InvalidArgument(format!(
                    "{} waits for your answer to {}; send it with team_message, or end your turn with it",
                    question.item.from_name.as_deref().unwrap_or_default(),
                    question.item.id
                )));
            }
        }
        Ok(())
    }

    fn wants(&self, record: &ItemRecord) -> bool {
        record.item.outcome.as_ref().is_some_and(|outcome| self.is_for(outcome.thread))
    }
}

impl Waits {
    pub fn add(&mut self, wait: Wait) {
        self.open.push(wait);
    }

    /// Takes the waits out to be looked at. Those that go on must be added again.
    pub fn take_all(&mut self) -> Vec<Wait> {
        std::mem::take(&mut self.open)
    }

    pub fn remove(&mut self, call: CallId) {
        self.open.retain(|wait| wait.caller.id != call);
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        self.open.iter().map(|wait| wait.until).min()
    }

    pub fn shift(&mut self, millis: i64) {
        for wait in &mut self.open {
            wait.until = wait.until.shifted(millis);
        }
    }

    /// With no bound, the child is trying again.
    pub fn on_child_out_of_budget(&mut self, child: ThreadId, bound: Option<BudgetBound>) {
        match bound {
            Some(bound) => self.out_of_budget.insert(child, bound),
            None => self.out_of_budget.remove(&child),
        };
    }

    /// How a wait ends now, or none if it goes on. It fails if only the host could end it.
    pub fn end_of(
        &self,
        wait: &Wait,
        busy: impl Iterator<Item = ThreadId>,
        inbox: &Inbox,
        now: Timestamp,
    ) -> Result<Option<WaitEnd>> {
        let mut awaited = busy.filter(|id| wait.is_for(*id)).peekable();
        let one_has_ended = || !inbox.outcomes_of(wait.threads.as_deref()).is_empty();
        if awaited.peek().is_none() || wait.mode == WaitMode::Any && one_has_ended() {
            return Ok(Some(WaitEnd::Satisfied));
        }
        if inbox.waking_after(self.announced).any(|entry| !wait.wants(entry)) {
            return Ok(Some(WaitEnd::MailWaiting));
        }
        if wait.until <= now {
            return Ok(Some(WaitEnd::TimedOut));
        }
        match self.bound_of_all(awaited) {
            Some(bound) => Err(Error::BudgetExhausted(bound.to_string())),
            None => Ok(None),
        }
    }

    /// What has run out, if every one of these children is out of budget.
    fn bound_of_all(&self, children: impl Iterator<Item = ThreadId>) -> Option<BudgetBound> {
        let mut bound = None;
        for child in children {
            bound = Some(*self.out_of_budget.get(&child)?);
        }
        bound
    }

    /// Removes the outcomes that an ended wait returns. If some do not fit, it ends as one that
    /// has mail waiting.
    pub fn take_outcomes(
        &mut self,
        wait: &Wait,
        mut end: WaitEnd,
        inbox: &mut Inbox,
    ) -> (Vec<Entry>, WaitEnd) {
        let mut found = inbox.outcomes_of(wait.threads.as_deref());
        if end == WaitEnd::MailWaiting {
            self.announced = inbox.admitted();
        } else if found.len() > BATCH {
            end = WaitEnd::MailWaiting;
        }
        found.truncate(BATCH);
        (inbox.remove_all(found), end)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{
        domain::ItemKind,
        machine::{
            message::Draft,
            test_rig::{ALICE, BOB, LEAD, Rig, caller, team_mail},
        },
    };

    const NOW: Timestamp = Timestamp(0);

    fn wait_for(threads: &[ThreadId]) -> Wait {
        let (threads, timeout) = (Some(threads.to_vec()), Duration::from_secs(1));
        Wait::new(act::Wait { threads, mode: WaitMode::All, timeout }, caller().0, NOW)
    }

    #[test]
    fn a_wait_ends_when_its_own_children_are_done_or_its_time_is_up() {
        let (waits, inbox) = (Waits::default(), Inbox::new(LEAD, None, 0, None));
        let end = |busy: ThreadId, now| {
            waits.end_of(&wait_for(&[ALICE]), [busy].into_iter(), &inbox, now).unwrap()
        };
        assert_eq!(end(ALICE, NOW), None);
        assert_eq!(end(BOB, NOW), Some(WaitEnd::Satisfied));
        assert_eq!(end(ALICE, Timestamp(1000)), Some(WaitEnd::TimedOut));
    }

    #[test]
    fn other_mail_ends_one_wait_and_not_the_next() {
        let (mut waits, mut inbox) = (Waits::default(), Inbox::new(LEAD, None, 0, None));
        Rig::new().run(|cx| inbox.admit(team_mail(ItemKind::Message, BOB), cx));
        let (wait, busy) = (wait_for(&[ALICE]), || [ALICE].into_iter());
        assert_eq!(waits.end_of(&wait, busy(), &inbox, NOW), Ok(Some(WaitEnd::MailWaiting)));

        waits.take_outcomes(&wait, WaitEnd::MailWaiting, &mut inbox);
        assert_eq!(waits.end_of(&wait, busy(), &inbox, NOW), Ok(None));
    }

    #[test]
    fn a_wait_fails_once_all_that_it_waits_for_are_out_of_budget() {
        let (mut waits, inbox) = (Waits::default(), Inbox::new(LEAD, None, 0, None));
        let refusal = Error::BudgetExhausted("3 turns".into());
        for (child, end) in [(ALICE, Ok(None)), (BOB, Err(refusal))] {
            waits.on_child_out_of_budget(child, Some(BudgetBound::Turns(3)));
            let busy = [ALICE, BOB].into_iter();
            assert_eq!(waits.end_of(&wait_for(&[ALICE, BOB]), busy, &inbox, NOW), end);
        }
    }

    #[test]
    fn a_lead_cannot_wait_for_a_member_that_waits_for_its_answer() {
        let mut inbox = Inbox::new(LEAD, None, 0, None);
        let question = Draft { asks: true, ..team_mail(ItemKind::Message, ALICE) };
        Rig::new().run(|cx| inbox.admit(question, cx));
        inbox.take_batch();
        let check = |child| wait_for(&[child]).check_not_mutual([ALICE, BOB].into_iter(), &inbox);
        assert!(matches!(check(ALICE), Err(Error::InvalidArgument(_))));
        assert_eq!(check(BOB), Ok(()));
    }
}
