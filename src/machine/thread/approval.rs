//! Permissions: the policy, the plan that must be approved first, and approvals by the host.
//!
//! An approval outlives a turn that a crash or a shutdown cuts off. The thread stays blocked, and
//! the answer is given to the retry when it asks the same thing.

use super::{Asked, Thread};
use crate::{
    domain::{
        Action, Approval, ApprovalId, Error, EventKind, Permissions, Result, Timestamp, Verdict,
        prefix,
    },
    machine::{
        Answer, CallId, Caller, Cx, Policy,
        record::{Topic, Wake, Why, Write},
    },
};

/// The most approvals that one thread can wait for, and the most bytes of their texts.
const OPEN_APPROVALS: usize = 32;
const TITLE_BYTES: usize = 1 << 10;
const DETAIL_BYTES: usize = 16 << 10;

impl Thread {
    /// The narrowest policy of its own agent and of all its ancestors' agents.
    pub(super) fn permissions(&self, policy: &Policy) -> Permissions {
        let agents = self.profile.ancestors.iter().chain([&self.profile.agent]);
        let policies =
            agents.map(|agent| policy.permissions.get(agent).copied().unwrap_or(Permissions::Ask));
        policies.min().unwrap_or(Permissions::Ask)
    }

    /// Whether an ancestor of another make may not act freely. This thread's agent must then not
    /// be in a mode that lets it decide for itself.
    pub(super) fn must_ask(&self, policy: &Policy) -> bool {
        let mut others =
            self.profile.ancestors.iter().filter(|agent| **agent != self.profile.agent);
        others.any(|agent| policy.permissions.get(agent) != Some(&Permissions::Allow))
    }

    pub(super) fn ask(
        &mut self,
        mut action: Action,
        caller: &Caller,
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        let turn = self.active_turn()?;
        let cut = action.title.len() > TITLE_BYTES || action.detail.len() > DETAIL_BYTES;
        action.title.truncate(prefix(&action.title, TITLE_BYTES).len());
        action.detail.truncate(prefix(&action.detail, DETAIL_BYTES).len());
        let refusal = match self.permissions(cx.policy) {
            _ if self.record.needs_plan && !action.read_only => "its plan is not approved yet",
            Permissions::Allow => return self.decide(action.title, true),
            Permissions::Deny => "its permissions are `deny`",
            Permissions::Ask if self.record.approvals.len() >= OPEN_APPROVALS => {
                "it has too many open approvals"
            }
            Permissions::Ask => {
                // Two texts that were cut may differ in what nobody saw.
                let same = |(old, _): &(Approval, bool)| {
                    old.turn != turn && old.action == action && !old.cut && !cut
                };
                if let Some(at) = self.record.answers.iter().position(same) {
                    return self.hand_over_answer(at);
                }
                let id = ApprovalId { thread: self.id(), seq: cx.ids.next() };
                self.open_approval(
                    Approval {
                        id,
                        turn,
                        action,
                        cut,
                        expires_at: cx.now + cx.policy.approval_expiry,
                    },
                    cx,
                );
                self.in_turn.opened.push((caller.id, id));
                return Answer::now(Asked::Pending(id));
            }
        };
        cx.emit(EventKind::PermissionDenied {
            turn,
            title: action.title.clone(),
            cause: refusal.into(),
        });
        self.decide(action.title, false)
    }

    fn decide(&mut self, title: String, allowed: bool) -> Result<Answer> {
        self.note_permission(title, allowed);
        Answer::now(Asked::Decided(allowed))
    }

    fn hand_over_answer(&mut self, at: usize) -> Result<Answer> {
        let (approval, allowed) = self.record.edit().answers.remove(at);
        self.in_turn.opened.retain(|(_, id)| *id != approval.id);
        self.decide(approval.action.title, allowed)
    }

    /// Withdraws the approval of a call that the turn has given up. Once the turn is cancelled,
    /// the reason for that decides instead.
    pub(super) fn undo_ask(&mut self, call: CallId, cx: &mut Cx<'_>) {
        self.in_turn.asks.retain(|(_, caller)| caller.id != call);
        let opened = self.in_turn.opened.iter().position(|(opener, _)| *opener == call);
        if let Some(at) = opened.filter(|_| self.active_turn().is_ok()) {
            let (_, id) = self.in_turn.opened.remove(at);
            self.end_approvals(|approval| approval.id == id, Verdict::Withdrawn, cx);
        }
    }

    fn open_approval(&mut self, approval: Approval, cx: &mut Cx<'_>) {
        let text = format!(
            "It is blocked until the host answers its request for permission, which you cannot do: {}",
            approval.action.title
        );
        self.alert_parent(Topic::Approval(approval.id), text, Wake::Never, cx);
        cx.write(Write::Approval(approval.id, Some(approval.clone())));
        cx.emit(EventKind::ApprovalRequested { approval: approval.clone() });
        self.record.edit().approvals.push(approval);
    }

    pub(super) fn await_answer(&mut self, id: ApprovalId, caller: &Caller) -> Result<Answer> {
        self.in_turn.asks.push((id, caller.clone()));
        Ok(Answer::Later)
    }

    pub(super) fn answer(
        &mut self,
        id: ApprovalId,
        allow: bool,
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        let now = cx.now;
        if !self
            .record
            .approvals
            .iter()
            .any(|approval| approval.id == id && approval.expires_at > now)
        {
            return Err(Error::UnknownApproval(id));
        }
        self.end_approvals(
            |approval| approval.id == id,
            if allow { Verdict::Allowed } else { Verdict::Denied },
            cx,
        );
        Answer::now(())
    }

    fn end_approvals(
        &mut self,
        matches: impl Fn(&Approval) -> bool,
        verdict: Verdict,
        cx: &mut Cx<'_>,
    ) {
        while let Some(at) = self.record.approvals.iter().position(&matches) {
            let approval = self.record.edit().approvals.remove(at);
            self.unalert_parent(Topic::Approval(approval.id), cx);
            cx.write(Write::Approval(approval.id, None));
            cx.emit(EventKind::ApprovalEnded { approval: approval.id, verdict });
            if verdict != Verdict::Withdrawn {
                self.record.edit().answers.push((approval, verdict == Verdict::Allowed));
            }
        }
    }

    /// Forgets the approvals and answers of work that will not run again.
    pub(super) fn withdraw_approvals(&mut self, cx: &mut Cx<'_>) {
        self.end_approvals(|_| true, Verdict::Withdrawn, cx);
        if !self.record.answers.is_empty() {
            self.record.edit().answers.clear();
        }
    }

    pub(super) fn advance_approvals(&mut self, cx: &mut Cx<'_>) {
        let now = cx.now;
        self.end_approvals(|approval| approval.expires_at <= now, Verdict::Expired, cx);
        let goes_on = match &self.record.turn {
            Some(turn) => turn.cancel.is_none_or(|cancel| cancel.why == Why::RuntimeShutdown),
            None => self.is_live() && self.record.paused.is_none() && self.inbox.has_waking(),
        };
        if !goes_on {
            self.withdraw_approvals(cx);
        }
        for (id, caller) in std::mem::take(&mut self.in_turn.asks) {
            match (
                self.active_turn(),
                self.record.answers.iter().position(|(approval, _)| approval.id == id),
            ) {
                (Err(over), _) => cx.answer(caller, Err(over)),
                (Ok(_), Some(at)) => cx.answer(caller, self.hand_over_answer(at)),
                (Ok(_), None) => self.in_turn.asks.push((id, caller)),
            }
        }
    }

    pub(super) fn approval_deadline(&self) -> Option<Timestamp> {
        self.record.approvals.iter().map(|approval| approval.expires_at).min()
    }
}
