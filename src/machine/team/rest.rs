//! Which members are at work, as the lead is told.
//!
//! Each member says so itself, in its presence. But a member that looks idle may have work on its
//! way that it has not seen yet. So it counts as at work from the moment that the team passes it
//! any, and until it has answered a probe that was sent behind that work.

use super::Team;
use crate::{
    domain::{ItemKind, Status, ThreadId},
    machine::{
        Cx, Letter,
        record::{Presence, Wake},
        thread::{Call, Input, Signal},
    },
};

impl Team {
    /// Notes each member that this step gives a waking item.
    pub(super) fn note_work_on_its_way(&mut self, cx: &mut Cx<'_>) {
        let mut woken = Vec::new();
        for letter in &cx.step.letters {
            if let Letter::Thread(
                to,
                Input::Call(Call::Admit(draft), _)
                | Input::Signal(Signal::Deliver(draft) | Signal::Answer(draft), _),
            ) = letter
                && draft.wake == Wake::Now
                && self.presence_of(*to).is_some_and(|presence| !has_given_up(presence))
            {
                woken.push((*to, draft.kind != ItemKind::Prompt && !draft.for_host));
            }
        }
        for (member, is_team_work) in woken {
            self.unheard.insert(member, None);
            if is_team_work {
                self.set_at_work(member, true);
            }
            self.review(member, cx);
        }
    }

    pub(super) fn on_heard(&mut self, member: ThreadId, probe: u64, cx: &mut Cx<'_>) {
        if self.unheard.get(&member) == Some(&Some(probe)) {
            self.unheard.remove(&member);
            self.review(member, cx);
        }
    }

    /// Draws the conclusion from what is known of a member, or else asks it.
    pub(super) fn review(&mut self, member: ThreadId, cx: &mut Cx<'_>) {
        let presence = self.presence_of(member);
        if presence.is_none_or(has_given_up) {
            // No work can reach it, and it may be in no state to answer.
            self.unheard.remove(&member);
        }
        if presence.is_some_and(|presence| presence.at_work) {
            self.set_at_work(member, true);
        } else if !self.unheard.contains_key(&member) {
            self.set_at_work(member, false);
        } else if self.record.at_work.contains(&member) {
            self.probe(member, cx);
        }
    }

    /// Asks an unheard member to speak, unless it has been asked since it was last sent anything.
    pub(super) fn probe(&mut self, member: ThreadId, cx: &mut Cx<'_>) {
        if let Some(probe @ None) = self.unheard.get_mut(&member) {
            // Random, so that no answer from before an actor's restart can match it.
            let number = *probe.insert(cx.rng.u64(..));
            cx.signal(member, Signal::Probe(number));
        }
    }

    pub(super) fn tell_lead_of_work(&mut self, cx: &mut Cx<'_>) {
        if std::mem::take(&mut self.at_work_changed) {
            self.store(cx);
            cx.signal(self.record.lead, Signal::AtWork(self.record.at_work.clone()));
        }
    }

    fn set_at_work(&mut self, member: ThreadId, at_work: bool) {
        let members = &mut self.record.at_work;
        self.at_work_changed |=
            if at_work { members.insert(member) } else { members.remove(&member) };
    }

    /// None if it has stopped.
    fn presence_of(&self, member: ThreadId) -> Option<Presence> {
        self.live.get(&member).map(|name| self.roster[name].presence)
    }
}

fn has_given_up(presence: Presence) -> bool {
    presence.status == Status::Parked && !presence.at_work
}
