//! A thread and its teams: creating one, calling one, and acting on what one says.

use std::collections::BTreeSet;

use super::spawn::check_metadata;
use crate::{
    domain::{DropReason, Error, EventKind, LEAD, Result, TaskId, TeamId, ThreadId, check_name},
    machine::{
        Cx,
        message::{
            CalledBy, Letter, TeamInput,
            act::CreateTeam,
            to_team::{Broadcast, Message, TeamCall},
        },
        record::{Duty, ItemRange, Phase, TeamRecord, TeamRef, Teams, Topic, Write},
        roles::Retired,
        thread::{Thread, inbox},
    },
};

impl Thread {
    pub(super) fn teams(&self) -> Teams {
        Teams { member_of: self.profile.team.clone(), led: self.lead.led().cloned() }
    }

    pub(super) fn create_team(&mut self, call: CreateTeam, cx: &mut Cx<'_>) -> Result<TeamId> {
        let CreateTeam { name, metadata } = call;
        self.life.check_takes_work()?;
        check_name(&name, true)?;
        check_metadata(&metadata)?;
        self.lead.check_can_lead()?;
        if self.profile.team.as_ref().is_some_and(|own| own.name == name) {
            let reason = "the team that you are a member of has that name";
            return Err(Error::InvalidName { name, reason });
        }
        let id = TeamId(cx.ids.next());
        let lead = self.id();
        let team = TeamRef { id, name: name.clone() };
        cx.emit(EventKind::TeamCreated { team: id, name: name.clone(), lead });
        cx.write(Write::TeamName(lead, team.clone()));
        cx.write(Write::Led(lead, id));
        cx.write(Write::Team(Box::new(TeamRecord {
            id,
            name,
            lead,
            phase: Phase::Active,
            metadata,
            created_at: cx.now,
            lead_full: self.published.presence().full,
            mail: ItemRange { after: self.inbox.admitted(), until: None },
            at_work: BTreeSet::new(),
            set_aside: None,
            told_fault: None,
        })));
        self.lead.begin(team);
        Ok(id)
    }

    /// Passes a call on to the team that it means, with what only this thread knows filled in.
    pub(super) fn call_team(&mut self, name: Option<&str>, mut call: TeamCall, cx: &mut Cx<'_>) {
        let team = match self.team_for(name, &call) {
            Ok(team) => team,
            Err(error) => return cx.step.replies.push(call.refusal(error)),
        };
        let as_member = self.profile.team_id() == Some(team);
        match &mut call {
            TeamCall::Message(Message { content, .. }, _)
            | TeamCall::Broadcast(Broadcast(content), _) => {
                // All the counts go along, since only the team knows which thread a name stands for.
                content.exchanges = self.exchanges.counts();
                content.for_host = as_member && self.duty() == Duty::None;
            }
            TeamCall::Claim(claim, _) if as_member => {
                if let Some(member) = &mut self.member {
                    claim.task = member.task_to_claim(claim.task, &self.loose_ends.claimed_tasks());
                }
            }
            TeamCall::Cleanup(_, caller) => self.lead.on_cleanup_called(caller.id),
            _ => {}
        }
        cx.post(Letter::Team(team, TeamInput::Call(CalledBy::Thread(self.id()), call)));
    }

    fn team_for(&self, name: Option<&str>, call: &TeamCall) -> Result<TeamId> {
        let teams = self.teams();
        let is_to_own_lead = matches!(call, TeamCall::Message(message, _) if message.to == LEAD);
        let team = match &teams.member_of {
            _ if call.is_for_lead() => teams.led()?,
            Some(own) if is_to_own_lead && name.is_none() => own,
            Some(_) | None => teams.pick(name)?,
        };
        Ok(team.id)
    }

    /// Withdraws the offer of a task that is now claimed. If a turn has already tried that item, it
    /// stays, so that the retry knows what to do.
    pub(super) fn on_task_claimed(&mut self, task: TaskId, cx: &mut Cx<'_>) {
        let untried =
            self.inbox.on_topic(&Topic::Task(task)).filter(|entry| entry.tried_by.is_none());
        let stale = self.inbox.remove_all(inbox::seqs(untried));
        self.drop_items(stale, DropReason::Withdrawn, cx);
    }

    /// The item that offered the task is no longer true, but the turn that it woke must finish.
    pub(super) fn on_task_ended(&mut self, task: TaskId, cx: &mut Cx<'_>) {
        let topic = Topic::Task(task);
        let woke_turn = self.inbox.taken().any(|entry| entry.topic.as_ref() == Some(&topic))
            || self.inbox.on_topic(&topic).any(|entry| entry.tried_by.is_some());
        if woke_turn {
            self.retries.set_ended_task(Some(task));
        }
        self.withdraw(&topic, cx);
    }

    pub(super) fn on_at_work(&mut self, members: BTreeSet<ThreadId>, cx: &mut Cx<'_>) {
        self.note_rest_if_external(&members);
        self.lead.on_at_work(members);
        if !self.lead.nobody_is_at_work() {
            self.withdraw(&Topic::Rest, cx);
        }
        self.wake_deferred(cx);
    }

    pub(super) fn on_retire_team(&mut self, cx: &mut Cx<'_>) {
        match self.lead.retire_team(&mut self.inbox, self.turns.active().ok()) {
            Retired::Covered { items, turn, call } => self.cover(items, turn, call, cx),
            Retired::Dropped(items) => self.drop_items(items, DropReason::TeamArchived, cx),
        }
    }

    /// Lets cleanup go on, unless a turn is committed and has yet to reach its provider. That turn
    /// may have the team's items, and would seem to start after cleanup has returned.
    pub(in crate::machine::thread) fn advance_retirement(&mut self, cx: &mut Cx<'_>) {
        if !self.turns.is_on_its_way() {
            self.lead.confirm_retirement(&self.inbox, cx);
        }
    }
}
