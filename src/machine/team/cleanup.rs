//! Cleanup, as the team sees it: a stored sequence whose every stage is moved on by a stored signal,
//! so that a restart finishes it.
//!
//! ```text
//! Active --> Closing ------------------> Retiring -----------------> Archived
//!            the lead fences the team's  the lead settles them       the actor drains
//!            items, and members stop     (`roles/lead.rs`)           (`actors/team.rs`)
//! ```
//!
//! Mailboxes keep their order. So by the time the lead is told to retire the team's items, it has
//! admitted every message that the team passed on and every outcome of every member.

use super::Team;
use crate::{
    domain::{Error, EventKind, ItemId, Status, Timestamp},
    machine::{
        Cx,
        message::{Caller, ThreadSignal, to_team::Unread},
        record::Phase,
    },
};

impl Team {
    pub(super) fn cleanup(&mut self, force: bool, caller: Caller<Unread>, cx: &mut Cx<'_>) {
        self.cleanup_callers.push(caller);
        if force {
            self.close(cx);
            self.stop_members(cx.now, cx);
        }
    }

    /// Begins a cleanup without force, or refuses it, once the state of every member is certain.
    fn close_if_idle(&mut self, cx: &mut Cx<'_>) {
        let busy = self.roster.live().filter(|member| member.presence.busy);
        let members: Vec<_> = busy.map(|member| member.name.clone()).collect();
        if !members.is_empty() {
            for caller in self.cleanup_callers.drain(..) {
                caller.reply(Err(Error::TeamBusy { members: members.clone() }), cx);
            }
        } else if self.unconfirmed.is_empty() {
            self.close(cx);
        } else {
            for member in self.unconfirmed.keys().copied().collect::<Vec<_>>() {
                self.probe(member, cx);
            }
        }
    }

    pub(super) fn close(&mut self, cx: &mut Cx<'_>) {
        if self.record.phase == Phase::Active {
            self.enter(Phase::Closing, cx);
            cx.emit(EventKind::TeamClosing { team: self.record.id });
            cx.signal(self.record.lead, ThreadSignal::TeamClosing);
            self.stop_members(cx.now + cx.policy.shutdown_deadline, cx);
        }
    }

    fn stop_members(&self, deadline: Timestamp, cx: &mut Cx<'_>) {
        for member in self.roster.all() {
            // One that has stopped and is still busy passes the deadline on to its descendants.
            if member.presence.status != Status::Stopped || member.presence.busy {
                cx.signal(member.thread, ThreadSignal::Stop { deadline });
            }
        }
    }

    fn enter(&mut self, phase: Phase, cx: &mut Cx<'_>) {
        self.record.phase = phase;
        self.store(cx);
    }

    pub(super) fn archive(
        &mut self,
        unread: Vec<ItemId>,
        mail_until: Option<u64>,
        cx: &mut Cx<'_>,
    ) {
        cx.emit(EventKind::TeamArchived { team: self.record.id, unread: unread.len() });
        self.record.mail.until = mail_until;
        self.enter(Phase::Archived { unread, at: cx.now }, cx);
    }

    pub(super) fn advance_cleanup(&mut self, cx: &mut Cx<'_>) {
        if self.record.phase == Phase::Active && !self.cleanup_callers.is_empty() {
            self.close_if_idle(cx);
        }
        match &self.record.phase {
            Phase::Closing if self.roster.live().next().is_none() => {
                self.enter(Phase::Retiring, cx);
                cx.signal(self.record.lead, ThreadSignal::RetireTeam);
            }
            Phase::Archived { unread, .. } => {
                for caller in self.cleanup_callers.drain(..) {
                    caller.reply(Ok(Unread { team: self.record.id, items: unread.clone() }), cx);
                }
            }
            Phase::Active | Phase::Closing | Phase::Retiring => {}
        }
    }
}
