//! Cleanup: a stored sequence whose every stage is moved on by a stored signal, so that a restart
//! finishes it.
//!
//! Mailboxes keep their order. So by the time the lead is told to retire the team's items, it has
//! admitted every message that the team passed on and every outcome of every member.

use super::Team;
use crate::{
    domain::{Error, EventKind, ItemId, Result, Timestamp},
    machine::{Answer, Caller, Cx, Unread, record::Phase, thread::Signal},
};

impl Team {
    pub(super) fn cleanup(
        &mut self,
        force: bool,
        caller: &Caller,
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        self.await_cleanup.push(caller.clone());
        if force {
            self.close(cx);
            self.stop_members(cx.now, cx);
        }
        Ok(Answer::Later)
    }

    /// Begins a cleanup without force, or refuses it, once the state of every member is certain.
    fn close_if_idle(&mut self, cx: &mut Cx<'_>) {
        let busy = self.live_members().filter(|member| member.presence.busy);
        let members: Vec<_> = busy.map(|member| member.name.clone()).collect();
        if !members.is_empty() {
            for caller in self.await_cleanup.drain(..) {
                cx.answer(caller, Err(Error::TeamBusy { members: members.clone() }));
            }
        } else if self.unheard.is_empty() {
            self.close(cx);
        } else {
            for member in self.unheard.keys().copied().collect::<Vec<_>>() {
                self.probe(member, cx);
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

    pub(super) fn archive(
        &mut self,
        unread: Vec<ItemId>,
        mail_until: Option<u64>,
        cx: &mut Cx<'_>,
    ) {
        cx.emit(EventKind::TeamArchived { team: self.record.id, unread: unread.len() });
        self.record.mail.until = mail_until;
        let at = cx.now;
        self.update(|team| team.phase = Phase::Archived { unread, at }, cx);
    }

    pub(super) fn advance_cleanup(&mut self, cx: &mut Cx<'_>) {
        if self.record.phase == Phase::Active && !self.await_cleanup.is_empty() {
            self.close_if_idle(cx);
        }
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
