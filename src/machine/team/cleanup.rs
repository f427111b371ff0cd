//! Cleanup: a stored sequence whose every stage is moved on by a stored signal, so that a restart
//! finishes it.
//!
//! Mailboxes keep their order. So by the time the lead is told to retire the team's items, it has
//! admitted every message that the team passed on and every outcome of every member.

use super::{Actor, Call, Team};
use crate::{
    domain::{Error, EventKind, ItemId, Result, Timestamp},
    machine::{
        Answer, Caller, Cx, Letter, Unread,
        record::Phase,
        thread::{self, Signal},
    },
};

impl Team {
    pub(super) fn cleanup(
        &mut self,
        by: Actor,
        force: bool,
        caller: &Caller,
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        if self.record.phase == Phase::Active && !force {
            let busy = self.live_members().filter(|member| member.presence.busy);
            let members: Vec<_> = busy.map(|member| member.name.clone()).collect();
            if !members.is_empty() {
                return Err(Error::TeamBusy { members });
            }
            // A member that looks idle may have work on its way that it has not reported yet.
            if let Some((&heard, &letter)) = self.unheard.first_key_value() {
                let back = Box::new(Call::ResumeCleanup { heard, letter });
                return cx.pass(heard, thread::Call::Echo(self.record.id, by, back), caller);
            }
        }
        self.close(cx);
        if force {
            self.stop_members(cx.now, cx);
        }
        self.await_cleanup.push(caller.clone());
        Ok(Answer::Later)
    }

    /// Notes each member that this step gives an item.
    pub(super) fn note_unheard(&mut self, cx: &mut Cx<'_>) {
        use thread::Input;
        for letter in &cx.step.letters {
            if let Letter::Thread(
                to,
                Input::Call(thread::Call::Admit(_), _) | Input::Signal(Signal::Deliver(_), _),
            ) = letter
                && self.live.contains_key(to)
            {
                self.unheard.insert(*to, cx.rng.u64(1..));
            }
        }
    }

    pub(super) fn close(&mut self, cx: &mut Cx<'_>) {
        if self.record.phase == Phase::Active {
            self.update(|team| team.phase = Phase::Closing, cx);
            cx.emit(EventKind::TeamClosing { team: self.record.id });
            cx.signal(self.record.lead, Signal::TeamClosing);
            self.stop_members(cx.now + cx.policy.shutdown_deadline, cx);
        }
    }

    fn stop_members(&self, deadline: Timestamp, cx: &mut Cx<'_>) {
        // One that has stopped and is still busy passes the deadline on to its descendants.
        for member in self
            .roster
            .values()
            .filter(|member| self.live.contains_key(&member.thread) || member.presence.busy)
        {
            cx.signal(member.thread, Signal::Stop { deadline });
        }
    }

    pub(super) fn archive(&mut self, unread: Vec<ItemId>, cx: &mut Cx<'_>) {
        cx.emit(EventKind::TeamArchived { team: self.record.id, unread: unread.len() });
        let at = cx.now;
        self.update(|team| team.phase = Phase::Archived { unread, at }, cx);
    }

    pub(super) fn advance_cleanup(&mut self, cx: &mut Cx<'_>) {
        match &self.record.phase {
            Phase::Closing if self.live.is_empty() => {
                self.update(|team| team.phase = Phase::Retiring, cx);
                cx.signal(self.record.lead, Signal::RetireTeam);
            }
            Phase::Archived { unread, .. } => {
                for caller in self.await_cleanup.drain(..) {
                    cx.answer(caller, Answer::now(Unread(self.record.id, unread.clone())));
                }
            }
            Phase::Active | Phase::Closing | Phase::Retiring => {}
        }
    }
}
