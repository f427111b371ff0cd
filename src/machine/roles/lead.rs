//! A lead follows its team's work, and takes the team's items out of its inbox at cleanup.
//!
//! This is where cleanup drops wakes, in three steps:
//!
//! 1. [`Lead::on_team_closing`] *fences* the team's items, those still to come included: they stay
//!    in the inbox, but no turn can start with them. It runs when cleanup begins or the lead stops.
//! 2. [`Lead::retire_team`] runs once every member has stopped. It takes them out of the inbox, and
//!    decides whether they are covered by the turn that called cleanup, or dropped.
//! 3. From then on [`Lead::has_retired`] is true of the team. An item of it that arrives late, or
//!    that a failed turn would return, is never pending again.

use std::collections::BTreeSet;

use crate::{
    domain::{Error, Result, TeamId, ThreadId, TurnId},
    machine::{
        Cx,
        message::{CallId, Draft, TeamSignal},
        record::{LeadRecord, Leading, TeamRef, TeamView, Topic, Unseen},
        thread::{Entry, Inbox},
        tracked::Tracked,
    },
};

#[derive(Debug)]
pub(crate) struct Lead {
    record: Tracked<LeadRecord>,
    /// The running turn's calls to cleanup that may still be waiting.
    cleanup_calls: Vec<CallId>,
}

/// What becomes of a team's unread items at cleanup.
#[derive(Debug)]
pub(crate) enum Retired {
    /// The turn that called cleanup gets them as its result, and so covers them.
    Covered { items: Vec<Entry>, turn: TurnId, call: CallId },
    /// No turn waits for them, so they are dropped as `team-archived`.
    Dropped(Vec<Entry>),
}

impl Lead {
    pub fn load(record: LeadRecord) -> Self {
        Self { record: Tracked::new(record), cleanup_calls: Vec::new() }
    }

    pub fn record(&self) -> LeadRecord {
        self.record.clone()
    }

    pub fn take_changed(&mut self) -> bool {
        self.record.take_changed()
    }

    /// The team that it leads or last led.
    pub fn led(&self) -> Option<&(TeamRef, Leading)> {
        self.record.led.as_ref()
    }

    /// Its team, until cleanup begins.
    pub fn active_team(&self) -> Option<TeamId> {
        self.team_in(&[Leading::Active])
    }

    /// Its team, until cleanup has retired the team's items.
    pub fn live_team(&self) -> Option<TeamId> {
        self.team_in(&[Leading::Active, Leading::Closing])
    }

    pub fn closing_team(&self) -> Option<TeamId> {
        self.team_in(&[Leading::Closing])
    }

    /// The team whose items its inbox keeps away from every turn.
    pub fn fenced_team(&self) -> Option<TeamId> {
        self.team_in(&[Leading::Closing, Leading::Retired])
    }

    fn team_in(&self, stages: &[Leading]) -> Option<TeamId> {
        let (team, stage) = self.led()?;
        stages.contains(stage).then_some(team.id)
    }

    /// A thread leads one team at a time. A retired team still counts until it has been told so,
    /// because the record has room for only one team that is yet to be told.
    pub fn check_can_lead(&self) -> Result<()> {
        let is_leading = self.live_team().is_some() || self.record.retired.is_some();
        match self.led() {
            Some((team, _)) if is_leading => Err(Error::AlreadyLeads(team.name.clone())),
            Some(_) | None => Ok(()),
        }
    }

    pub fn begin(&mut self, team: TeamRef) {
        let record = self.record.edit();
        record.led = Some((team, Leading::Active));
        record.team = TeamView::default();
    }

    pub fn on_cleanup_called(&mut self, call: CallId) {
        self.cleanup_calls.push(call);
    }

    pub fn on_caller_gone(&mut self, call: CallId) {
        self.cleanup_calls.retain(|other| *other != call);
    }

    pub fn on_turn_ended(&mut self) {
        self.cleanup_calls.clear();
    }

    /// From here on nothing of the team starts a turn, not even its members' last outcomes.
    pub fn on_team_closing(&mut self, inbox: &mut Inbox) {
        if let Some((team, stage)) = &mut self.record.edit().led {
            *stage = Leading::Closing;
            inbox.fence(team.id);
        }
    }

    /// Removes the team's pending items from the inbox. `turn` is the one that is running.
    pub fn retire_team(&mut self, inbox: &mut Inbox, turn: Option<TurnId>) -> Retired {
        let items = inbox.remove_fenced();
        let record = self.record.edit();
        if let Some((team, stage)) = &mut record.led {
            *stage = Leading::Retired;
            record.retired = Some((team.id, items.iter().map(|entry| entry.item.id).collect()));
        }
        match (turn, std::mem::take(&mut self.cleanup_calls).pop()) {
            (Some(turn), Some(call)) => Retired::Covered { items, turn, call },
            (None, _) | (_, None) => Retired::Dropped(items),
        }
    }

    /// Whether a team that this thread has led is retired, and so can never wake it again.
    pub fn has_retired(&self, team: TeamId) -> bool {
        self.live_team() != Some(team)
    }

    /// Tells the team that its items are retired, unless it has been told. It is then archived.
    pub fn confirm_retirement(&mut self, inbox: &Inbox, cx: &mut Cx<'_>) {
        if self.record.retired.is_some()
            && let Some((team, unread)) = self.record.edit().retired.take()
        {
            cx.signal_team(
                team,
                TeamSignal::Retired { unread, mail_until: Some(inbox.admitted()) },
            );
        }
    }

    pub fn members_at_work(&self) -> &BTreeSet<ThreadId> {
        &self.record.team.at_work
    }

    pub fn nobody_is_at_work(&self) -> bool {
        self.members_at_work().is_empty()
    }

    pub fn leads_team_at_rest(&self) -> bool {
        self.active_team().is_some() && self.nobody_is_at_work()
    }

    pub fn on_at_work(&mut self, members: BTreeSet<ThreadId>) {
        let team = &mut self.record.edit().team;
        let was_at_work = !team.at_work.is_empty();
        team.rested = members.is_empty() && (was_at_work || team.rested);
        team.at_work = members;
        if team.at_work.is_empty() && team.unseen == Unseen::Interrupt {
            self.mark_seen();
        }
    }

    pub fn on_unseen(&mut self, unseen: Unseen) {
        let team = &mut self.record.edit().team;
        // The last rest had nothing for the lead to see. Forget it, so that a later change, which
        // only the host can make to a team at rest, does not wake the lead for it.
        if team.unseen == Unseen::Nothing {
            team.rested = false;
        }
        team.unseen = team.unseen.max(unseen);
    }

    /// The lead's agent has been given the state of its board and what is left.
    pub fn mark_seen(&mut self) {
        if self.record.team.unseen != Unseen::Nothing || self.record.team.rested {
            let team = &mut self.record.edit().team;
            team.unseen = Unseen::Nothing;
            team.rested = false;
        }
    }

    /// Nothing that has happened is news after an interrupt, and nor is the rest that it leads to.
    pub fn on_tree_interrupted(&mut self) {
        self.mark_seen();
        if !self.nobody_is_at_work() {
            self.on_unseen(Unseen::Interrupt);
        }
    }

    /// Whether its team has come to rest since it last looked.
    pub fn has_unseen_rest(&self) -> bool {
        self.record.team.rested && self.leads_team_at_rest()
    }

    /// The item that wakes the lead for an unseen rest, if that is news.
    pub fn notice_of_rest(&mut self, is_anything_left: bool) -> Option<Draft> {
        let is_news = match self.record.team.unseen {
            Unseen::Nothing | Unseen::Interrupt => false,
            Unseen::LooseEnd => is_anything_left,
            Unseen::Progress => true,
        };
        if !is_news {
            self.mark_seen();
            return None;
        }
        let notice = Draft::notice("Your team has come to rest. team_tasks_list has the results.");
        Some(Draft { team: self.active_team(), topic: Some(Topic::Rest), ..notice })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        domain::ItemKind,
        machine::test_rig::{ALICE, LEAD, Rig, TEAM, team_mail},
    };

    fn lead() -> Lead {
        let mut lead = Lead::load(LeadRecord::default());
        lead.begin(TeamRef { id: TEAM, name: "crew".into() });
        lead
    }

    /// A lead whose cleanup has begun, with one message from before that and one from after.
    fn closing_lead(rig: &mut Rig) -> (Lead, Inbox) {
        let (mut lead, mut inbox) = (lead(), Inbox::new(LEAD, None, 0, None));
        rig.run(|cx| inbox.admit(team_mail(ItemKind::Message, ALICE), cx));
        assert!(inbox.has_waking());
        lead.on_team_closing(&mut inbox);
        rig.run(|cx| inbox.admit(team_mail(ItemKind::Message, ALICE), cx));
        (lead, inbox)
    }

    #[test]
    fn no_item_of_a_closing_team_wakes_and_the_team_is_told_once_what_was_unread() {
        let mut rig = Rig::new();
        let (mut lead, mut inbox) = closing_lead(&mut rig);
        assert!(!inbox.has_waking());
        assert_eq!(lead.check_can_lead(), Err(Error::AlreadyLeads("crew".into())));

        let retired = lead.retire_team(&mut inbox, None);
        assert!(matches!(retired, Retired::Dropped(items) if items.len() == 2));
        assert!(lead.has_retired(TEAM));
        assert_eq!(lead.check_can_lead(), Err(Error::AlreadyLeads("crew".into())));

        let ((), step) = rig.step(|cx| {
            lead.confirm_retirement(&inbox, cx);
            lead.confirm_retirement(&inbox, cx);
        });
        let [TeamSignal::Retired { unread, .. }] = step.signals_to_team()[..] else { panic!() };
        assert_eq!(unread, &[LEAD.item(1), LEAD.item(2)]);
        assert_eq!(lead.check_can_lead(), Ok(()));
    }

    #[test]
    fn only_a_turn_that_still_waits_for_cleanup_covers_the_items() {
        for caller_has_gone in [false, true] {
            let (mut lead, mut inbox) = closing_lead(&mut Rig::new());
            lead.on_cleanup_called(CallId(7));
            if caller_has_gone {
                lead.on_caller_gone(CallId(7));
            }
            let retired = lead.retire_team(&mut inbox, Some(LEAD.turn(1)));
            assert_eq!(matches!(retired, Retired::Dropped(_)), caller_has_gone);
        }
    }

    #[test]
    fn a_rest_is_news_only_after_progress_or_with_a_loose_end() {
        for (unseen, is_anything_left, wakes) in [
            (Unseen::Nothing, true, false),
            (Unseen::LooseEnd, false, false),
            (Unseen::LooseEnd, true, true),
            (Unseen::Progress, false, true),
        ] {
            let mut lead = lead();
            lead.on_at_work([ALICE].into());
            lead.on_unseen(unseen);
            assert!(!lead.has_unseen_rest());
            lead.on_at_work(BTreeSet::new());
            assert!(lead.has_unseen_rest());
            assert_eq!(lead.notice_of_rest(is_anything_left).is_some(), wakes, "{unseen:?}");
        }
    }

    #[test]
    fn the_rest_that_an_interrupt_leads_to_is_no_news() {
        let mut lead = lead();
        lead.on_at_work([ALICE].into());
        lead.on_tree_interrupted();
        lead.on_unseen(Unseen::Progress);
        lead.on_at_work(BTreeSet::new());
        assert!(!lead.has_unseen_rest());
    }
}
