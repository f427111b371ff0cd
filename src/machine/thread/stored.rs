//! A thread and the store: loading its parts from its record, and publishing what a step changed.

use std::sync::Arc;

use super::{
    Inbox, Thread, approvals::Approvals, checks::Checks, covers::Covers, exchanges::Exchanges,
    holds::Holds, host_questions::HostQuestions, journal::Journal, launch::Launch, life::LifeCycle,
    loose_ends::LooseEnds, questions::Questions, requests::Requests, retries::Retries,
    session::Session, timers::Timers, turns::Turns, wind_down::WindDown,
};
use crate::{
    domain::{EventKind, Limit, Status, Timestamp},
    machine::{
        Cx,
        message::TeamSignal,
        record::{ItemRecord, Life, Presence, Profile, ThreadRecord, WorkRecord, Write},
        roles::{Lead, Member, Parent, Root, Waits},
        tracked::Tracked,
    },
};

/// What the store and the thread's teams were last told.
#[derive(Debug)]
pub(super) struct Published {
    presence: Tracked<Presence>,
    /// See [`ThreadRecord::floor`].
    floor: u64,
    /// Whether start-up has to load the thread.
    needs_actor: bool,
    /// See [`ThreadRecord::alarm`].
    alarm: Tracked<Option<Timestamp>>,
}

impl Published {
    pub fn needs_actor(&self) -> bool {
        self.needs_actor
    }

    pub fn presence(&self) -> Presence {
        *self.presence
    }
}

impl Thread {
    /// Rebuilds a thread from its rows. `items` must have the unsettled ones and, unless it is below
    /// the record's floor, the newest.
    pub fn load(profile: Profile, record: ThreadRecord, items: Vec<ItemRecord>) -> Self {
        let profile = Arc::new(profile);
        let published = Published {
            presence: Tracked::new(record.presence),
            floor: record.floor,
            needs_actor: record.needs_actor(),
            alarm: Tracked::new(record.alarm),
        };
        let member = profile.team_id().map(|team| Member::load(team, &record));
        let lead = Lead::load(record.lead);
        let mut inbox =
            Inbox::new(profile.id, profile.team_id(), record.admitted, lead.fenced_team());
        for item in items {
            inbox.restore(item, record.turns.running.as_ref());
        }
        Self {
            life: LifeCycle::load(profile.id, record.life, record.stopped_at),
            holds: Holds::load(record.holds),
            inbox,
            launch: Launch::None,
            session: Session::load(record.session),
            journal: Journal::load(profile.id, record.journal),
            turns: Turns::load(profile.id, record.turns),
            retries: Retries::load(record.retry, &record.work),
            requests: Requests::load(record.requests),
            questions: Questions::load(record.work.questions),
            approvals: Approvals::load(profile.clone(), record.approvals),
            host_questions: HostQuestions::load(profile.clone(), record.host_questions),
            timers: Timers::load(record.timers),
            checks: Checks::load(record.checks),
            covers: Covers::load(record.covered),
            loose_ends: LooseEnds::load(profile.clone(), record.loose_ends),
            exchanges: Exchanges::load(record.exchanges),
            wind_down: WindDown::default(),
            root: profile.parent.is_none().then(|| Root::load(record.root)),
            parent: Parent::load(record.children),
            waits: Waits::default(),
            lead,
            member,
            published,
            skipped: None,
            profile,
        }
    }

    /// Puts its record together.
    pub fn record(&self) -> ThreadRecord {
        let mut record = ThreadRecord {
            life: self.life.stage(),
            stopped_at: self.life.stopped_at(),
            presence: *self.published.presence,
            floor: self.inbox.floor(),
            admitted: self.inbox.admitted(),
            alarm: *self.published.alarm,
            holds: self.holds.record(),
            session: self.session.record(),
            journal: self.journal.record(),
            turns: self.turns.record().clone(),
            retry: self.retries.scheduled(),
            requests: self.requests.record(),
            approvals: self.approvals.record().clone(),
            host_questions: self.host_questions.open().to_vec(),
            timers: self.timers.all().to_vec(),
            checks: self.checks.record(),
            work: WorkRecord {
                questions: self.questions.record(),
                cut_short: self.retries.was_cut_short(),
                ended_task: self.retries.ended_task(),
                ..WorkRecord::default()
            },
            loose_ends: self.loose_ends.record(),
            covered: self.covers.record(),
            exchanges: self.exchanges.counts(),
            root: self.root.as_ref().map(Root::record).unwrap_or_default(),
            children: self.parent.record(),
            lead: self.lead.record(),
            reported: false,
        };
        if let Some(member) = &self.member {
            member.store(&mut record);
        }
        record
    }

    /// Whether any share of the record has changed since this was last asked.
    fn take_changed(&mut self) -> bool {
        let changes = [
            self.life.take_changed(),
            self.published.presence.take_changed(),
            self.holds.take_changed(),
            self.session.take_changed(),
            self.journal.take_changed(),
            self.turns.take_changed(),
            self.retries.take_changed(),
            self.requests.take_changed(),
            self.approvals.take_changed(),
            self.host_questions.take_changed(),
            self.timers.take_changed(),
            self.checks.take_changed(),
            self.published.alarm.take_changed(),
            self.questions.take_changed(),
            self.loose_ends.take_changed(),
            self.covers.take_changed(),
            self.root.as_mut().is_some_and(Root::take_changed),
            self.parent.take_changed(),
            self.lead.take_changed(),
            self.member.as_mut().is_some_and(Member::take_changed),
        ];
        changes.contains(&true)
    }

    pub(super) fn status(&self) -> Status {
        match self.life.stage() {
            Life::Stopped => Status::Stopped,
            Life::Stopping { .. } => Status::Stopping,
            _ if self.holds.is_paused() => Status::Paused,
            _ if self.holds.is_parked() => Status::Parked,
            _ if self.approvals.is_blocked() => Status::Blocked,
            _ if self.turns.is_running() => Status::Working,
            _ if self.checks.is_pending() => Status::Checking,
            _ if self.inbox.has_waking() && !self.profile.external => Status::Starting,
            _ if !self.host_questions.open().is_empty() => Status::Blocked,
            _ if self.is_waiting() => Status::Waiting,
            Life::Spawned | Life::Live => Status::Idle,
        }
    }

    fn is_waiting(&self) -> bool {
        self.requests.owes_any() || self.waits_for_others()
    }

    /// Writes the record of a thread that has none yet.
    pub(super) fn publish_first(&mut self, cx: &mut Cx<'_>) {
        self.published.presence.mark_changed();
        self.publish(cx);
    }

    /// Ends a step: tells the host and the teams of a new presence, and writes what has changed.
    pub(super) fn publish(&mut self, cx: &mut Cx<'_>) {
        self.publish_presence(cx);
        self.publish_alarm(cx);

        let presence = self.published.presence();
        let needs_actor = presence.needs_actor(self.turns.record(), self.approvals.record());
        if needs_actor != self.published.needs_actor {
            self.published.needs_actor = needs_actor;
            cx.write(Write::Busy(self.id(), needs_actor));
        }
        if self.take_changed() || self.inbox.floor() > self.published.floor {
            self.published.floor = self.inbox.floor();
            cx.write(Write::Thread(self.id(), Box::new(self.record())));
        }
    }

    fn publish_alarm(&mut self, cx: &mut Cx<'_>) {
        let (before, alarm) = (*self.published.alarm, self.alarm());
        if alarm != before {
            *self.published.alarm.edit() = alarm;
            cx.step.writes.extend(before.map(|at| Write::Alarm(at, self.id(), false)));
            cx.step.writes.extend(alarm.map(|at| Write::Alarm(at, self.id(), true)));
        }
    }

    fn publish_presence(&mut self, cx: &mut Cx<'_>) {
        let status = self.status();
        let busy = match status {
            Status::Stopped => self.parent.has_children(),
            _ => self.turns.is_running() || self.inbox.has_waking() || self.is_waiting(),
        };
        let full = self.inbox.waking_len() >= cx.policy.limits.get(Limit::PendingItems);
        let presence = Presence { status, busy, at_work: self.is_at_work(), full };
        let before = self.published.presence();
        if presence == before {
            return;
        }
        *self.published.presence.edit() = presence;
        let thread = self.id();
        if status != before.status {
            cx.emit(EventKind::StatusChanged { thread, status });
        }
        if let (Some(team), Some(name)) = (self.profile.team_id(), &self.profile.name) {
            cx.signal_team(team, TeamSignal::Presence { name: name.clone(), thread, presence });
        }
        if let Some(team) = self.lead.active_team()
            && full != before.full
        {
            cx.signal_team(team, TeamSignal::LeadFull(full));
        }
    }
}
