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
        if self.record.phase == Phase::Active && !force {
            let busy = self.live_members().filter(|member| member.presence.busy);
            let members: Vec<_> = busy.map(|member| member.name.clone()).collect();
            if !members.is_empty() {
                return Err(Error::TeamBusy { members });
            }
        }
        self.close(cx);
        if force {
            self.stop_members(cx.now, cx);
        }
        self.await_cleanup.push(caller.clone());
        Ok(Answer::Later)
    }

    pub(super) fn close(&mut self, cx: &mut Cx<'_>) {
        if self.record.phase == Phase::Active {
            self.update(|team| team.phase = Phase::Closing, cx);
            cx.signal(self.record.lead, Signal::TeamClosing);
            self.stop_members(cx.now + cx.policy.shutdown_deadline, cx);
        }
    }

    fn stop_members(&self, deadline: Timestamp, cx: &mut Cx<'_>) {
        for member in self.live.keys() {
            cx.signal(*member, Signal::Stop { deadline });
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
