//! What membership of a team, and leading one, add to a thread.

use std::collections::BTreeMap;

use super::{
    Thread,
    family::check_metadata,
    outcome::{Finale, owed},
};
use crate::{
    domain::{
        DropReason, Error, EventKind, LEAD, OutcomeStatus, Result, TaskId, TeamId, Text,
        check_name, excerpt,
    },
    machine::{
        Answer, Caller, Cx, Made,
        record::{
            Duty, ItemRange, ItemRecord, Leading, Phase, Presence, TeamRecord, TeamRef, TeamView,
            Teams, Write,
        },
        team,
    },
};

impl Teams {
    /// The team that a call means: the one it names, or else the one that the thread leads.
    pub fn pick(&self, name: Option<&str>) -> Result<&TeamRef> {
        let led = |wanted: fn(Leading) -> bool| {
            self.led.iter().filter(move |(_, leading)| wanted(*leading)).map(|(team, _)| team)
        };
        let mut teams = led(|leading| leading != Leading::Retired)
            .chain(&self.member_of)
            .chain(led(|leading| leading == Leading::Retired));
        let Some(name) = name else { return teams.next().ok_or(Error::NoTeam) };
        let known = teams.clone();
        teams.find(|team| team.name == name || team.id.to_string() == name).ok_or_else(|| {
            let known = known.map(|team| team.name.clone()).collect();
            Error::UnknownTeamName { name: excerpt(name), known }
        })
    }

    /// The team that the thread leads or last led.
    fn led(&self) -> Result<&TeamRef> {
        let refusal = if self.member_of.is_some() { Error::NotLead } else { Error::NoTeam };
        self.led.as_ref().map(|(team, _)| team).ok_or(refusal)
    }
}

impl Thread {
    pub(super) fn teams(&self) -> Teams {
        Teams { member_of: self.profile.team.clone(), led: self.record.led.clone() }
    }

    /// Whether an item of this team may never again be pending here.
    pub(super) fn is_retired(&self, team: Option<TeamId>) -> bool {
        let Some(team) = team else { return false };
        let is_member = self.member_of() == Some(team);
        let leads =
            |(led, leading): &(TeamRef, Leading)| led.id == team && *leading != Leading::Retired;
        !is_member && !self.record.led.as_ref().is_some_and(leads)
    }

    pub(super) fn create_team(
        &mut self,
        name: String,
        metadata: BTreeMap<String, String>,
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        self.check_live()?;
        check_name(&name, true)?;
        check_metadata(&metadata)?;
        if let Some((team, Leading::Active | Leading::Closing)) = &self.record.led {
            return Err(Error::AlreadyLeads(team.name.clone()));
        }
        if self.profile.team.as_ref().is_some_and(|own| own.name == name) {
            let reason = "the team that you are a member of has that name";
            return Err(Error::InvalidName { name, reason });
        }
        let (id, lead) = (TeamId(cx.ids.next()), self.id());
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
            lead_full: self.record.presence.full,
            mail: ItemRange { after: self.inbox.admitted(), until: None },
            at_work: Default::default(),
            set_aside: None,
            told_fault: None,
        })));
        let record = self.record.edit();
        (record.led, record.team) = (Some((team, Leading::Active)), TeamView::default());
        Answer::now(Made::Team(id))
    }

    pub(super) fn team_to_spawn_in(&self, wanted: Option<TeamId>) -> Result<TeamRef> {
        let teams = self.teams();
        let team = teams.led()?;
        let wanted = wanted.unwrap_or(team.id);
        match &teams.led {
            Some((team, Leading::Active)) if team.id == wanted => Ok(team.clone()),
            Some(_) | None => Err(Error::TeamArchived(wanted)),
        }
    }

    pub(super) fn call_team(
        &mut self,
        name: Option<&str>,
        mut call: team::Call,
        caller: &Caller,
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        let teams = self.teams();
        let team = match (&call, &teams.member_of) {
            (call, _) if call.is_for_lead() => teams.led()?,
            (team::Call::Message { to, .. }, Some(own)) if to == LEAD && name.is_none() => own,
            (_, _) => teams.pick(name)?,
        };
        match &mut call {
            team::Call::Message { post, .. } | team::Call::Broadcast(post) => {
                // Only the team can tell which thread a name stands for.
                post.rallies.clone_from(&self.record.rallies);
                post.for_host =
                    self.member_of() == Some(team.id) && self.record.work.duty == Duty::None;
            }
            team::Call::Claim { task, .. } if self.member_of() == Some(team.id) => {
                *task = self.task_to_claim(*task);
            }
            team::Call::Cleanup { .. } => self.in_turn.cleanups.push(caller.id),
            _ => {}
        }
        cx.pass_to_team(team.id, team::Actor::Thread(self.id()), call, caller)
    }

    /// An agent that runs again may not know what it had claimed, so it gets those tasks first.
    fn task_to_claim(&mut self, named: Option<TaskId>) -> Option<TaskId> {
        let claimed = self.claimed_tasks();
        let earlier = &mut self.in_turn.to_reclaim;
        let task = named.or_else(|| earlier.iter().copied().find(|task| claimed.contains(task)));
        earlier.retain(|other| Some(*other) != task);
        task
    }

    /// Ends the open requests now, with this text, instead of at the end of the turn.
    pub(super) fn report(
        &mut self,
        text: Text,
        caller: &Caller,
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        if self.profile.team.is_none() {
            let advice = "`report` is for members; your final reply is your report";
            return Err(Error::InvalidArgument(advice.into()));
        }
        cx.policy.limits.check_body(&text)?;
        let turn = self.active_turn()?;
        let record = self.record.edit();
        let mut requests = std::mem::take(&mut record.owed);
        requests.extend(owed(self.inbox.taken()));
        record.last_reply = None;
        record.turn.iter_mut().for_each(|turn| turn.reported = true);
        let again = std::mem::replace(&mut record.reported, true);
        // The lead must hear of a task's end, even if the only request is the host's.
        let occasion = self.occasion_of_success(&requests);
        self.duty_reported();
        if requests.is_empty() {
            let (to, post) = (LEAD.to_owned(), team::Post::new(text, !again));
            let message = team::Call::Message { to, post, asks: false, approves: None };
            return self.call_team(None, message, caller, cx);
        }
        self.inbox.change_taken(ItemRecord::is_open_request, |record| record.spent = true, cx);
        let (turn, status) = (Some(turn), OutcomeStatus::Completed);
        let finale = Finale { turn, status, text, occasion };
        self.end(&requests, finale, Some(caller.clone()), cx);
        Ok(Answer::Later)
    }

    pub(super) fn tell_teams(&self, before: Presence, cx: &mut Cx<'_>) {
        let presence = self.record.presence;
        if let (Some(team), Some(name)) = (&self.profile.team, &self.profile.name) {
            let signal = team::Signal::Presence { name: name.clone(), thread: self.id(), presence };
            cx.signal_team(team.id, signal);
        }
        if let Some((team, Leading::Active)) = &self.record.led
            && presence.full != before.full
        {
            cx.signal_team(team.id, team::Signal::LeadFull(presence.full));
        }
    }

    /// From here on nothing of the team starts a turn, not even its members' last outcomes.
    pub(super) fn on_team_closing(&mut self) {
        if let Some((team, leading)) = &mut self.record.edit().led {
            *leading = Leading::Closing;
            self.inbox.fence(team.id);
        }
    }

    pub(super) fn on_retire_team(&mut self, cx: &mut Cx<'_>) {
        let entries = self.inbox.remove_fenced();
        let unread = entries.iter().map(|entry| entry.item.id).collect();
        let record = self.record.edit();
        if let Some((team, leading)) = &mut record.led {
            *leading = Leading::Retired;
            record.retired = Some((team.id, unread));
        }
        match (self.active_turn(), self.in_turn.cleanups.pop()) {
            (Ok(turn), Some(call)) => drop(self.cover(entries, turn, call, cx)),
            (Ok(_) | Err(_), _) => self.drop_items(entries, DropReason::TeamArchived, cx),
        }
        self.in_turn.cleanups.clear();
    }

    /// Lets cleanup go on, unless a turn with the team's items is committed and has yet to reach
    /// its provider. That turn would otherwise seem to start after cleanup has returned.
    pub(super) fn advance_retirement(&mut self, cx: &mut Cx<'_>) {
        let in_transit = self.record.turn.is_some() && !self.in_turn.entered;
        if self.record.retired.is_some()
            && !in_transit
            && let Some((team, unread)) = self.record.edit().retired.take()
        {
            let mail_until = Some(self.inbox.admitted());
            cx.signal_team(team, team::Signal::Retired { unread, mail_until });
        }
    }
}
