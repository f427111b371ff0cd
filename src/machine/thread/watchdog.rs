//! The deadlines of a running turn: for silence, and for the whole turn. Neither clock runs while
//! the turn waits for its children or for an approval.

use super::{Draft, Signal, Thread};
use crate::{
    domain::{EventKind, ItemKind, Sender, Timestamp},
    machine::{
        Cx,
        record::{Topic, Wake, Why},
    },
};

#[derive(Debug, Clone, Copy)]
pub(super) struct Watch {
    /// When the turn began, moved forward by the time that it has spent waiting.
    began: Timestamp,
    waiting_since: Option<Timestamp>,
    /// The turn's last sign of life, as it is stamped and as its silence is counted from.
    last_active: Timestamp,
    silent_since: Timestamp,
    stall: Stall,
    pub deadline: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stall {
    NotYet,
    /// The parent was told, and the turn is still silent since this time.
    Reported(Timestamp),
    Over,
}

impl Watch {
    pub fn new(began: Timestamp) -> Self {
        let (last_active, silent_since, stall) = (began, began, Stall::NotYet);
        Self { began, waiting_since: None, last_active, silent_since, stall, deadline: None }
    }

    pub fn shifted(self, millis: i64) -> Self {
        Self {
            began: self.began.shifted(millis),
            waiting_since: self.waiting_since.map(|since| since.shifted(millis)),
            silent_since: self.silent_since.shifted(millis),
            ..self
        }
    }
}

impl Thread {
    pub(super) fn advance_watch(&mut self, cx: &mut Cx<'_>) {
        let (Some(mut watch), Ok(turn)) = (self.in_turn.watch, self.active_turn()) else {
            self.in_turn.watch.iter_mut().for_each(|watch| watch.deadline = None);
            return;
        };
        if let Some(since) = watch.waiting_since.take() {
            watch.began = watch.began + cx.now.since(since);
            self.record.edit_lazily().last_active = Some(cx.now);
        }
        let last_active = self.record.last_active.unwrap_or(watch.began);
        if last_active != watch.last_active {
            (watch.last_active, watch.silent_since) = (last_active, last_active);
        }
        let (silent_at, timeout_at) =
            (watch.silent_since + cx.policy.stall_after, watch.began + cx.policy.turn_timeout);
        match watch.stall {
            Stall::NotYet if silent_at <= cx.now => {
                watch.stall = Stall::Reported(last_active);
                let text = format!(
                    "It has shown no sign of life for {} seconds. You may wait, or stop it with force.",
                    cx.now.since(watch.silent_since).as_secs()
                );
                let wake = if self.is_hosts_alone() { Wake::Never } else { Wake::Now };
                self.alert_parent(Topic::Stall(turn), text, wake, cx);
                cx.emit(EventKind::TurnStalled { turn });
            }
            Stall::Reported(since) if since != last_active => {
                watch.stall = Stall::Over;
                self.unalert_parent(Topic::Stall(turn), cx);
            }
            Stall::NotYet | Stall::Reported(_) | Stall::Over => {}
        }

        watch.deadline = None;
        if timeout_at <= cx.now {
            self.cancel_turn(Why::Timeout, cx);
        } else if self.turn_only_waits() {
            watch.waiting_since = Some(cx.now);
        } else {
            watch.deadline = Some(if watch.stall == Stall::NotYet {
                silent_at.min(timeout_at)
            } else {
                timeout_at
            });
        }
        self.in_turn.watch = Some(watch);
    }

    /// Whether the running turn is inside `thread_wait`, or waits for an approval.
    pub(super) fn turn_only_waits(&self) -> bool {
        self.in_turn.is_waiting() || !self.record.approvals.is_empty()
    }

    /// A stall is no longer news once the turn has ended.
    pub(super) fn end_watch(&self, cx: &mut Cx<'_>) {
        if let (Some(Watch { stall: Stall::Reported(_), .. }), Some(turn)) =
            (self.in_turn.watch, &self.record.turn)
        {
            self.unalert_parent(Topic::Stall(turn.id), cx);
        }
    }

    pub(super) fn alert_parent(&self, topic: Topic, text: String, wake: Wake, cx: &mut Cx<'_>) {
        let Some(parent) = self.profile.parent else { return };
        let draft = Draft {
            from_name: self.profile.name.clone(),
            team: self.member_of(),
            wake,
            topic: Some(topic),
            ..Draft::new(ItemKind::ChildNeedsAttention, Sender::Thread(self.id()), text.into())
        };
        cx.signal(parent, Signal::Deliver(Box::new(draft)));
    }

    pub(super) fn unalert_parent(&self, topic: Topic, cx: &mut Cx<'_>) {
        if let Some(parent) = self.profile.parent {
            cx.signal(parent, Signal::Withdraw(topic));
        }
    }
}
