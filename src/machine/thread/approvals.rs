//! Permissions: the policy, the plan that must be approved first, and approvals by the host.
//!
//! An approval outlives a turn that a crash or a shutdown cuts off. The thread stays blocked, and
//! the answer is given to the retry when it asks the same thing.

use std::sync::Arc;

use super::loose_ends::LooseEnds;
use crate::{
    domain::{
        Action, Approval, ApprovalId, Error, EventKind, Permissions, Result, Timestamp, TurnId,
        Verdict, clip, clip_title, transcript::TITLE_BYTES,
    },
    machine::{
        Agents, Cx,
        message::{CallId, Caller, act::Permission},
        record::{ApprovalsRecord, Profile, Topic, Wake, Write},
        roles::child,
        tracked::Tracked,
    },
};

/// The most approvals that one thread can wait for, and the most bytes of a detail or an input.
const OPEN_APPROVALS: usize = 32;
const DETAIL_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub(super) struct Approvals {
    profile: Arc<Profile>,
    record: Tracked<ApprovalsRecord>,
    /// The running turn's calls that have opened an approval, and have not been given its answer.
    opened_by: Vec<(CallId, ApprovalId)>,
    /// Its calls that wait for an answer.
    callers: Vec<(ApprovalId, Caller<bool>)>,
    /// The titles of what the turn has been refused in this step, with the causes.
    denials: Vec<(String, &'static str)>,
}

impl Approvals {
    pub fn load(profile: Arc<Profile>, record: ApprovalsRecord) -> Self {
        Self {
            profile,
            record: Tracked::new(record),
            opened_by: Vec::new(),
            callers: Vec::new(),
            denials: Vec::new(),
        }
    }

    pub fn record(&self) -> &ApprovalsRecord {
        &self.record
    }

    pub fn take_changed(&mut self) -> bool {
        self.record.take_changed()
    }

    /// The narrowest policy of its own agent and of all its ancestors' agents.
    pub fn permissions(&self, agents: &Agents) -> Permissions {
        let line = self.profile.ancestors.iter().chain([&self.profile.agent]);
        line.map(|agent| agents.spec(agent).permissions()).min().unwrap_or(Permissions::Ask)
    }

    /// Whether an ancestor runs another agent that may not act freely. This thread's agent must
    /// then not be in a mode that lets it decide for itself.
    pub fn must_ask(&self, agents: &Agents) -> bool {
        let mut others =
            self.profile.ancestors.iter().filter(|agent| **agent != self.profile.agent);
        others.any(|agent| agents.spec(agent).permissions() != Permissions::Allow)
    }

    pub fn needs_plan(&self) -> bool {
        self.record.needs_plan
    }

    pub fn answer_plan(&mut self, approves: bool) -> Result<()> {
        if !self.needs_plan() {
            return Err(Error::NoPlan(self.profile.id));
        }
        self.record.edit().needs_plan = !approves;
        Ok(())
    }

    /// Whether it waits for the host.
    pub fn is_blocked(&self) -> bool {
        !self.record.open.is_empty()
    }

    /// Decides by the policy or by an earlier answer, or else asks the host.
    pub fn ask(
        &mut self,
        turn: TurnId,
        call: CallId,
        mut action: Action,
        loose_ends: &mut LooseEnds,
        cx: &mut Cx<'_>,
    ) -> Permission {
        let cut = action.title.len() > TITLE_BYTES || action.detail.len() > DETAIL_BYTES;
        action.title = clip_title(action.title, TITLE_BYTES);
        action.detail = clip(action.detail, DETAIL_BYTES);
        if action.input.len() > DETAIL_BYTES {
            action.input = String::new();
        }

        let permissions = self.permissions(cx.agents);
        if let Some(cause) = self.cause_to_deny(&action, permissions) {
            let title = action.title.clone();
            cx.emit(EventKind::PermissionDenied { turn, title, cause: cause.into() });
            self.denials.push((action.title.clone(), cause));
            loose_ends.on_permission(action.title, false);
            return Permission::Decided(false);
        }
        if permissions == Permissions::Allow {
            loose_ends.on_permission(action.title, true);
            return Permission::Decided(true);
        }
        // Two texts that were cut may differ in the part that nobody saw.
        let is_same = |(earlier, _): &(Approval, bool)| {
            earlier.turn != turn && earlier.action == action && !earlier.cut && !cut
        };
        if let Some(at) = self.record.answers.iter().position(is_same) {
            return Permission::Decided(self.hand_over_answer(at, loose_ends));
        }
        let id = ApprovalId { thread: self.profile.id, seq: cx.ids.next() };
        let expires_at = cx.now + cx.policy.approval_expiry;
        self.open(Approval { id, turn, action, cut, expires_at }, cx);
        self.opened_by.push((call, id));
        Permission::Pending(id)
    }

    fn cause_to_deny(&self, action: &Action, permissions: Permissions) -> Option<&'static str> {
        if self.needs_plan() && !action.read_only {
            return Some("its plan is not approved yet");
        }
        match permissions {
            Permissions::Deny => Some("its permissions are `deny`"),
            Permissions::Ask if self.record.open.len() >= OPEN_APPROVALS => {
                Some("it has too many open approvals")
            }
            Permissions::Ask | Permissions::Allow => None,
        }
    }

    fn open(&mut self, approval: Approval, cx: &mut Cx<'_>) {
        let text = format!(
            "It is blocked until the host answers its request for permission, which you cannot do: {}",
            approval.action.title
        );
        child::alert_parent(&self.profile, Topic::Approval(approval.id), text, Wake::Never, cx);
        cx.write(Write::Approval(approval.id, Some(approval.clone())));
        cx.emit(EventKind::ApprovalRequested { approval: approval.clone() });
        self.record.edit().open.push(approval);
    }

    /// An answer is given to one call, and then forgotten.
    fn hand_over_answer(&mut self, at: usize, loose_ends: &mut LooseEnds) -> bool {
        let (approval, allowed) = self.record.edit().answers.remove(at);
        self.opened_by.retain(|(_, id)| *id != approval.id);
        if !allowed {
            self.denials.push((approval.action.title.clone(), "the host did not allow it"));
        }
        loose_ends.on_permission(approval.action.title, allowed);
        allowed
    }

    pub fn take_denials(&mut self) -> Vec<(String, &'static str)> {
        std::mem::take(&mut self.denials)
    }

    pub fn reply_when_answered(&mut self, id: ApprovalId, caller: Caller<bool>) {
        self.callers.push((id, caller));
    }

    /// Replies to each caller whose approval has been answered.
    pub fn reply_to_callers(&mut self, loose_ends: &mut LooseEnds, cx: &mut Cx<'_>) {
        for (id, caller) in std::mem::take(&mut self.callers) {
            match self.record.answers.iter().position(|(approval, _)| approval.id == id) {
                Some(at) => caller.reply(Ok(self.hand_over_answer(at, loose_ends)), cx),
                None => self.callers.push((id, caller)),
            }
        }
    }

    /// Their turn is over, or has been cancelled.
    pub fn refuse_callers(&mut self, cx: &mut Cx<'_>) {
        self.opened_by.clear();
        for (_, caller) in self.callers.drain(..) {
            caller.reply(Err(Error::TurnOver), cx);
        }
    }

    /// Withdraws the approval of a call that the active turn has given up.
    pub fn on_caller_gone(&mut self, call: CallId, cx: &mut Cx<'_>) {
        self.callers.retain(|(_, caller)| caller.id != call);
        if let Some(at) = self.opened_by.iter().position(|(opener, _)| *opener == call) {
            let (_, id) = self.opened_by.remove(at);
            self.end(|approval| approval.id == id, Verdict::Withdrawn, cx);
        }
    }

    /// The host's answer.
    pub fn answer(&mut self, id: ApprovalId, allow: bool, cx: &mut Cx<'_>) -> Result<()> {
        let is_waiting = |approval: &Approval| approval.id == id && approval.expires_at > cx.now;
        if !self.record.open.iter().any(is_waiting) {
            return Err(Error::UnknownApproval(id));
        }
        let verdict = if allow { Verdict::Allowed } else { Verdict::Denied };
        self.end(|approval| approval.id == id, verdict, cx);
        Ok(())
    }

    pub fn expire(&mut self, cx: &mut Cx<'_>) {
        let now = cx.now;
        self.end(|approval| approval.expires_at <= now, Verdict::Expired, cx);
    }

    /// Forgets the approvals and answers of work that will not run again.
    pub fn withdraw_all(&mut self, cx: &mut Cx<'_>) {
        self.end(|_| true, Verdict::Withdrawn, cx);
        if !self.record.answers.is_empty() {
            self.record.edit().answers.clear();
        }
    }

    fn end(&mut self, matches: impl Fn(&Approval) -> bool, verdict: Verdict, cx: &mut Cx<'_>) {
        while let Some(at) = self.record.open.iter().position(&matches) {
            let approval = self.record.edit().open.remove(at);
            child::withdraw_alert(&self.profile, Topic::Approval(approval.id), cx);
            cx.write(Write::Approval(approval.id, None));
            cx.emit(EventKind::ApprovalEnded { approval: approval.id, verdict });
            if verdict != Verdict::Withdrawn {
                self.record.edit().answers.push((approval, verdict == Verdict::Allowed));
            }
        }
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        self.record.open.iter().map(|approval| approval.expires_at).min()
    }

    pub fn shift(&mut self, millis: i64, cx: &mut Cx<'_>) {
        for approval in &mut self.record.edit().open {
            approval.expires_at = approval.expires_at.shifted(millis);
            cx.write(Write::Approval(approval.id, Some(approval.clone())));
        }
    }
}
