//! Which members are at work, as the lead is told.
//!
//! Each member says so itself, in its presence. But a member that looks idle may have work on its
//! way that it has not seen yet. So it counts as at work from the moment that the team passes it
//! any, and until it has answered a probe that was sent behind that work.

use super::Team;
use crate::{
    domain::{ItemKind, ThreadId},
    machine::{
        Cx,
        message::{
            Draft, Letter, ThreadInput, ThreadSignal,
            to_thread::{Admit, ThreadCall},
        },
        record::{Presence, Wake},
    },
};

/// Whether a probe has been sent to a member since it was last passed work, and its number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Probe {
    NotSent,
    Sent(u64),
}

/// The item that a letter carries, with its recipient.
fn item_in(letter: &Letter) -> Option<(ThreadId, &Draft)> {
    match letter {
        Letter::Thread(
            to,
            ThreadInput::Call(ThreadCall::Admit(Admit(draft), _))
            | ThreadInput::Signal(ThreadSignal::Deliver(draft) | ThreadSignal::Answer(draft), _),
        ) => Some((*to, draft)),
        _ => None,
    }
}

impl Team {
    /// Notes each member that this step gives a waking item.
    pub(super) fn note_work_on_its_way(&mut self, cx: &mut Cx<'_>) {
        let mut woken = Vec::new();
        for (to, draft) in cx.step.letters.iter().filter_map(item_in) {
            let can_wake = self
                .roster
                .presence_of(to)
                .is_some_and(|presence| !presence.is_parked_by_failures());
            if draft.wake == Wake::Now && can_wake {
                woken.push((to, draft.kind != ItemKind::Prompt && !draft.for_host));
            }
        }
        for (member, is_team_work) in woken {
            self.unconfirmed.insert(member, Probe::NotSent);
            if is_team_work {
                self.set_at_work(member, true);
            }
            self.review(member, cx);
        }
    }

    pub(super) fn on_probe_answered(&mut self, member: ThreadId, probe: u64, cx: &mut Cx<'_>) {
        if self.unconfirmed.get(&member) == Some(&Probe::Sent(probe)) {
            self.unconfirmed.remove(&member);
            self.review(member, cx);
        }
    }

    /// Decides whether a member is at work or, if that is not certain, probes it.
    pub(super) fn review(&mut self, member: ThreadId, cx: &mut Cx<'_>) {
        let presence = self.roster.presence_of(member);
        if presence.is_none_or(Presence::is_parked_by_failures) {
            // No work can reach it, and it may be in no state to answer.
            self.unconfirmed.remove(&member);
        }
        if presence.is_some_and(|presence| presence.at_work) {
            self.set_at_work(member, true);
        } else if !self.unconfirmed.contains_key(&member) {
            self.set_at_work(member, false);
        } else if self.record.at_work.contains(&member) {
            self.probe(member, cx);
        }
    }

    /// Sends a probe to an unconfirmed member, unless one has gone since its last work.
    pub(super) fn probe(&mut self, member: ThreadId, cx: &mut Cx<'_>) {
        if self.unconfirmed.get(&member) == Some(&Probe::NotSent) {
            // Random, so that no answer from before an actor's restart can match it.
            let number = cx.rng.u64(..);
            self.unconfirmed.insert(member, Probe::Sent(number));
            cx.signal(member, ThreadSignal::Probe(number));
        }
    }

    pub(super) fn tell_lead_of_work(&mut self, cx: &mut Cx<'_>) {
        if std::mem::take(&mut self.at_work_changed) {
            self.store(cx);
            cx.signal(self.record.lead, ThreadSignal::AtWork(self.record.at_work.clone()));
        }
    }

    fn set_at_work(&mut self, member: ThreadId, at_work: bool) {
        let members = &mut self.record.at_work;
        let has_changed = if at_work { members.insert(member) } else { members.remove(&member) };
        self.at_work_changed |= has_changed;
    }
}
