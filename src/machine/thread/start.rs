//! Starting a turn. The items are chosen last, when nothing else can delay the provider.

use std::sync::Arc;

use super::{Briefing, Dispatch, SessionSpec, Thread, cover::InTurn, inbox, watchdog::Watch};
use crate::{
    domain::{Envelope, EventKind, ItemKind, ProviderError, Timestamp, Usage},
    machine::{
        Cx, Effect,
        record::{Life, RunningTurn, TurnStart, Write},
    },
};

/// How far a thread without a running turn has got towards its next one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Launch {
    None,
    /// It waits out the batch window or a backoff.
    At(Timestamp),
    /// It waits for a slot, then for the budget to grant the turn, then for a session.
    Opening {
        ticket: u64,
        granted: bool,
    },
}

impl Launch {
    pub fn is_opening(self, wanted: u64) -> bool {
        matches!(self, Self::Opening { ticket, .. } if ticket == wanted)
    }

    pub fn deadline(self) -> Option<Timestamp> {
        match self {
            Self::At(time) => Some(time),
            Self::None | Self::Opening { .. } => None,
        }
    }
}

impl Thread {
    pub(super) fn advance_launch(&mut self, cx: &mut Cx<'_>) {
        // What failed has been retired or withdrawn, and new work starts with a clean slate.
        if self.record.retry.is_some() && self.record.turn.is_none() && !self.inbox.has_waking() {
            self.record.edit().retry = None;
        }
        self.launch = match (self.launch, self.due(cx)) {
            (Launch::None | Launch::At(_), None) => Launch::None,
            (Launch::None | Launch::At(_), Some(due)) if due > cx.now => Launch::At(due),
            (Launch::None | Launch::At(_), Some(_)) => {
                // Random, so that no report from before an actor's restart can match it.
                let ticket = cx.rng.u64(..);
                let (profile, state) = (self.profile.clone(), self.record.session.clone());
                let session = Box::new(SessionSpec { profile, state });
                cx.effect(Effect::Open { ticket, session });
                Launch::Opening { ticket, granted: false }
            }
            (opening @ Launch::Opening { .. }, Some(_)) if !self.agent_rests(cx) => opening,
            (Launch::Opening { .. }, due) => {
                cx.effect(Effect::Release);
                self.abandon_launch(cx);
                due.map_or(Launch::None, Launch::At)
            }
        };
    }

    /// When the next turn may start, if there is a reason for one and nothing holds it.
    fn due(&self, cx: &Cx<'_>) -> Option<Timestamp> {
        let record = &*self.record;
        let held = record.paused.is_some()
            || record.parked.is_some()
            || !record.approvals.is_empty()
            || cx.winding_down;
        if record.life != Life::Live || record.turn.is_some() || held {
            return None;
        }
        let since = self.inbox.waking_since()?;
        // An item from the future means that the clock was set back. It has waited long enough.
        let no_window = self.inbox.has_prompt() || since > cx.now;
        let gathered = if no_window { cx.now } else { since + cx.policy.batch_window };
        Some(gathered)
            .max(record.retry.map(|retry| retry.at))
            .max(cx.agents.resting_until(&self.profile.agent))
    }

    /// Another thread may hit a rate limit while this one waits for its slot or its session.
    fn agent_rests(&self, cx: &Cx<'_>) -> bool {
        cx.agents.resting_until(&self.profile.agent) > Some(cx.now)
    }

    pub(super) fn on_opened(
        &mut self,
        ticket: u64,
        session: Option<String>,
        history_lost: bool,
        cx: &mut Cx<'_>,
    ) {
        if !self.launch.is_opening(ticket) {
            return;
        }
        self.record.edit().session = session;
        if history_lost {
            self.record.edit().history_lost = true;
            cx.emit(EventKind::SessionLost { thread: self.id() });
        }
        if self.due(cx).is_some() && !self.agent_rests(cx) {
            self.launch = Launch::None;
            self.start_turn(cx);
        }
    }

    pub(super) fn on_open_failed(&mut self, ticket: u64, error: &ProviderError, cx: &mut Cx<'_>) {
        if !self.launch.is_opening(ticket) {
            return;
        }
        self.abandon_launch(cx);
        cx.emit(EventKind::SessionFailed { thread: self.id(), cause: error.message.clone() });
        if !self.schedule_retry(error.kind, cx) {
            self.park(&error.message, true, cx);
        }
    }

    fn start_turn(&mut self, cx: &mut Cx<'_>) {
        let items = self.inbox.take_batch();
        self.take_on(&items);
        let (left, team_rests) = (self.left_by_others(), self.leads_team_at_rest());
        self.looked_at_team();
        if items.iter().any(|entry| entry.item.kind.is_request()) {
            self.forget_denials();
        }
        let runs_again =
            self.record.work.cut_short || items.iter().any(|entry| entry.item.redelivered);
        let to_reclaim = if runs_again { self.claimed_tasks() } else { Vec::new() };
        let forgetful = self.record.briefed_in != Some(cx.boot)
            || self.record.history_lost
            || self.record.retry.is_some()
            || self.record.needs_plan;
        let briefing = forgetful.then(|| Briefing {
            profile: self.profile.clone(),
            teams: self.teams(),
            history_lost: self.record.history_lost,
        });

        let must_ask = self.must_ask(cx.policy);
        let (permissions, needs_plan) = (self.permissions(cx.policy), self.record.needs_plan);
        let record = self.record.edit();
        let is_work = |kind: ItemKind| kind.is_request() || kind == ItemKind::TaskReady;
        record.reported &= !items.iter().any(|entry| is_work(entry.item.kind));
        (record.work.cut_short, record.work.ended_task) = (false, None);
        record.turns += 1;
        record.last_active = Some(cx.now);
        let turn = self.profile.id.turn(record.turns);
        record.turn = Some(RunningTurn {
            id: turn,
            items: inbox::seqs(items.iter()),
            reported: false,
            cancel: None,
            usage: Usage::default(),
        });
        self.in_turn = InTurn::default();
        self.in_turn.to_reclaim = to_reclaim;
        self.in_turn.watch = Some(Watch::new(cx.now));

        let attempt = record.retry.map_or(0, |retry| retry.spent) + 1;
        let heads = items.iter().map(|entry| entry.item.clone()).collect();
        let envelope =
            Envelope::new(turn, attempt, heads, std::mem::take(&mut record.covered), left);
        let ids = envelope.items.iter().map(|item| item.id).collect();
        cx.emit(EventKind::TurnStarted {
            turn,
            attempt,
            initiator: envelope.initiator,
            items: ids,
        });

        let (model, mode) = (
            record.model.clone().or_else(|| cx.policy.model_of(&self.profile.agent)),
            record.mode.clone(),
        );
        let start = Arc::new(TurnStart { envelope, model, mode, at: cx.now });
        cx.write(Write::TurnStart(start.clone()));
        cx.effect(Effect::Run(Box::new(Dispatch {
            start,
            items,
            briefing,
            permissions,
            must_ask,
            needs_plan,
            team_rests,
        })));
    }
}
