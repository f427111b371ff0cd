//! Starting a turn. The items are chosen last, when nothing else can delay the provider.

use std::sync::Arc;

use crate::{
    domain::{Envelope, EventKind, Permissions, ProviderError, Timestamp},
    machine::{
        Cx,
        message::{
            ThreadSignal,
            attempt::{BriefingSpec, Dispatch, Effect, SessionSpec},
        },
        record::{Life, TurnStart, Write},
        roles::Waits,
        thread::{Thread, inbox, launch::Launch},
    },
};

impl Thread {
    pub(in crate::machine::thread) fn advance_launch(&mut self, cx: &mut Cx<'_>) {
        let is_retry_pointless = !self.turns.is_running() && !self.inbox.has_waking();
        if self.retries.scheduled().is_some() && is_retry_pointless {
            // The items that failed have been retired or withdrawn.
            self.retries.forget_failures();
        }
        let due = self.due(cx);
        match self.launch {
            Launch::None | Launch::At(_) => {
                self.launch = match due {
                    None => Launch::None,
                    Some(due) if due > cx.now => Launch::At(due),
                    Some(_) => self.start_attempt(cx),
                };
            }
            Launch::Queued { .. } | Launch::Opening { .. } => {
                if due.is_none() || self.is_rate_limited(cx) {
                    self.release_launch(cx);
                    self.launch = due.map_or(Launch::None, Launch::At);
                }
            }
        }
    }

    /// When the next turn may start, if there is a reason for one and nothing holds it.
    fn due(&self, cx: &Cx<'_>) -> Option<Timestamp> {
        let is_held = self.holds.is_paused()
            || self.holds.is_parked()
            || self.approvals.is_blocked()
            || self.checks.is_pending()
            || self.profile.external
            || cx.holds_turns;
        if self.life.stage() != Life::Live || self.turns.is_running() || is_held {
            return None;
        }
        let since = self.inbox.waking_since()?;
        if cx.tenants.hold(&self.profile, cx.policy).is_some() {
            return None;
        }
        // An item from the future means that the clock was set back. It has waited long enough.
        let skips_window = self.inbox.has_prompt() || since > cx.now;
        let window_ends = if skips_window { cx.now } else { since + cx.policy.batch_window };
        let retry_at = self.retries.scheduled().map(|retry| retry.at);
        let backoff_ends = cx.agents.backoff_until(&self.profile.agent);
        [Some(window_ends), retry_at, backoff_ends].into_iter().flatten().max()
    }

    /// Another thread may hit a rate limit while this one waits for its slot or its session.
    fn is_rate_limited(&self, cx: &Cx<'_>) -> bool {
        cx.agents.backoff_until(&self.profile.agent).is_some_and(|until| until > cx.now)
    }

    fn start_attempt(&self, cx: &mut Cx<'_>) -> Launch {
        // Random, so that no report from before an actor's restart can match it.
        let ticket = cx.rng.u64(..);
        let is_restricted = self.approvals.needs_plan()
            || self.approvals.permissions(cx.agents) != Permissions::Allow;
        let session = SessionSpec {
            share: cx.share_of(&self.profile),
            profile: self.profile.clone(),
            agent: cx.agents.registry().get(&self.profile.agent),
            state: self.session.state(),
            is_restricted,
            is_placed: self.session.placement().is_some(),
            has_moved: self.session.has_moved(),
        };
        cx.effect(Effect::Start { ticket, session: Box::new(session) });
        Launch::Queued { ticket }
    }

    /// Calls off an attempt that is still under way, and frees its slot.
    pub(super) fn release_launch(&mut self, cx: &mut Cx<'_>) {
        cx.effect(Effect::Release);
        self.abandon_launch(cx);
    }

    /// Ends an attempt that has not become a turn.
    pub(super) fn abandon_launch(&mut self, cx: &mut Cx<'_>) {
        let was_granted = self.launch.is_granted();
        self.launch = Launch::None;
        if was_granted {
            self.signal(self.profile.root, ThreadSignal::TurnUnused, cx);
        }
    }

    pub(super) fn on_open_failed(&mut self, error: &ProviderError, cx: &mut Cx<'_>) {
        self.abandon_launch(cx);
        cx.emit(EventKind::SessionFailed { thread: self.id(), cause: error.message.clone() });
        if !self.retries.schedule(error.kind, &self.profile.agent, cx) {
            self.park_without_turn(&error.message, cx);
        }
    }

    pub(super) fn on_opened(&mut self, state: Option<String>, cx: &mut Cx<'_>) {
        self.session.set_state(state);
        let is_due = self.due(cx).is_some() && !self.is_rate_limited(cx);
        if is_due && cx.spend_tenants_turn(&self.profile) {
            self.launch = Launch::None;
            self.start_turn(cx);
        } else {
            self.release_launch(cx);
        }
    }

    fn start_turn(&mut self, cx: &mut Cx<'_>) {
        let items = self.inbox.take_batch();
        let turn = self.turns.start(inbox::seqs(items.iter()), cx.now);
        let resumes = self.turns.set_resumes(self.retries.was_cut_short());
        self.session.on_turn_started(cx.briefing_edition());

        if let Some(member) = &mut self.member {
            let runs_again = resumes.is_some() || items.iter().any(|entry| entry.item.redelivered);
            let to_reclaim = if runs_again { self.loose_ends.claimed_tasks() } else { Vec::new() };
            member.on_turn_started(&items, to_reclaim);
        }
        if items.iter().any(|entry| entry.item.kind.is_request()) {
            self.loose_ends.forget_denials();
        }
        self.retries.set_cut_short(false);
        self.retries.set_ended_task(None);
        self.waits = Waits::default();
        // The envelope says what is left on the team's board.
        self.lead.mark_seen();

        let attempt = self.retries.attempt();
        let envelope = Envelope::new(
            turn,
            attempt,
            items.iter().map(|entry| entry.item.clone()).collect(),
            self.covers.take_outcomes(),
            self.loose_ends.left_by_others(),
        );
        let ids = items.iter().map(|entry| entry.item.id).collect();
        cx.emit(EventKind::TurnStarted {
            turn,
            attempt,
            initiator: envelope.initiator,
            items: ids,
        });

        let model = self.session.model().or_else(|| cx.model_of(&self.profile.agent));
        let start = Arc::new(TurnStart { envelope, model, mode: self.session.mode(), at: cx.now });
        cx.write(Write::TurnStart(start.clone()));
        cx.effect(Effect::Run(Box::new(Dispatch {
            start,
            items,
            agent: cx.agents.spec(&self.profile.agent),
            resumes,
            owed: self.requests.owed().iter().map(|owed| owed.request).collect(),
            briefing: self.briefing(),
            permissions: self.approvals.permissions(cx.agents),
            must_ask: self.approvals.must_ask(cx.agents),
            needs_plan: self.approvals.needs_plan(),
            has_more_mail: self.inbox.has_waking(),
            team_rests: self.lead.leads_team_at_rest(),
            reminders: self.timers.reminders().cloned().collect(),
            questions: self.host_questions.open().to_vec(),
        })));
    }

    /// None if the agent can be trusted to remember who it is, and what it may do.
    fn briefing(&self) -> Option<BriefingSpec> {
        let is_needed = !self.session.is_briefed()
            || self.retries.scheduled().is_some()
            || self.approvals.needs_plan();
        is_needed.then(|| BriefingSpec {
            profile: self.profile.clone(),
            teams: self.teams(),
            history_lost: self.session.has_lost_history(),
        })
    }
}
