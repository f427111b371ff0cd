//! What a thread's session tells it outside any one turn, and replacing a session that is full.

use crate::{
    domain::{Error, EventKind, ItemKind, ProviderError, ProviderErrorKind, Result, Usage},
    machine::{
        Cx,
        message::{
            attempt::{SessionNews, SessionOrigin},
            to_thread::WriteJournal,
        },
        record::{Duty, Wake},
        roles::child,
        thread::Thread,
    },
};

impl Thread {
    pub(super) fn note_origin(&mut self, origin: SessionOrigin, cx: &mut Cx<'_>) {
        let has_had_cost = self.turns.record().usage.cost > 0.0;
        match origin {
            SessionOrigin::Kept => {}
            SessionOrigin::Restored => self.session.on_restored(),
            SessionOrigin::New => self.session.on_begun(has_had_cost),
            SessionOrigin::Lost => {
                self.session.on_begun(has_had_cost);
                self.lose_history(cx);
            }
        }
    }

    fn lose_history(&mut self, cx: &mut Cx<'_>) {
        self.session.on_history_lost();
        cx.emit(EventKind::SessionLost { thread: self.id() });
    }

    /// Gives up the session if this error says that it is full. Returns the error to act on.
    pub(super) fn replace_if_full(
        &mut self,
        error: ProviderError,
        cx: &mut Cx<'_>,
    ) -> ProviderError {
        if error.kind != ProviderErrorKind::ContextFull {
            return error;
        }
        let was_new = self.session.has_lost_history();
        self.session.set_state(None);
        self.journal.clear(cx);
        self.lose_history(cx);
        if was_new {
            // The work may be too big for any session, so from here on each try costs an attempt.
            ProviderError::retryable(format!("the work does not fit even a new session: {error}"))
        } else {
            error
        }
    }

    /// A turn that has been cancelled may still write, since what it has just done must not be lost.
    pub(super) fn write_journal(&mut self, call: WriteJournal, cx: &mut Cx<'_>) -> Result<()> {
        if self.turns.running() != Some(call.turn) {
            return Err(Error::TurnOver);
        }
        self.turns.on_sign_of_life(cx.now);
        self.journal.write(call.entries, call.replaces, cx)?;
        // Otherwise a long turn would fail for faults that are hours apart. A write alone is not enough:
        // a provider that fails after each would never run out of attempts.
        if !call.replaces && self.turns.has_reported_usage() {
            self.retries.on_progress();
        }
        Ok(())
    }

    pub(super) fn on_session_news(&mut self, news: SessionNews, cx: &mut Cx<'_>) {
        let thread = self.id();
        match news {
            SessionNews::Said(text) => self.on_said_after_turn(text, cx),
            SessionNews::Warning(cause) => cx.emit(EventKind::SessionWarning { thread, cause }),
            SessionNews::TotalCost(total) => {
                let spent = self.session.count_cost(total, self.turns.record().usage.cost);
                if spent > 0.0 {
                    // Between turns it is put down to the last one, which set the work going.
                    let turn = thread.turn(self.turns.count().max(1));
                    self.on_usage(turn, Usage::new(0, 0, spent), cx);
                }
            }
        }
    }

    fn on_said_after_turn(&mut self, text: String, cx: &mut Cx<'_>) {
        self.turns.on_said_after_turn(text.clone(), cx);
        // The parent looks at the worktree again when its own turn ends.
        self.doubt_own_changes("it went on after its turn", cx);
        let is_news =
            self.life.takes_work() && !self.holds.is_paused() && self.session.take_late_wake();
        let wake = if is_news { Wake::Now } else { Wake::Never };
        let message = format!("[Said after its turn had ended]\n{text}");
        child::message_parent(&self.profile, message, wake, cx);
        cx.emit(EventKind::SaidAfterTurn { thread: self.id(), text });
    }

    /// Whether the running turn is the parent's business, and not the host's alone.
    pub(super) fn works_for_parent(&self) -> bool {
        if self.is_member() {
            return self.duty() != Duty::None;
        }
        let has = |kind| self.inbox.taken().any(|entry| entry.item.kind == kind);
        has(ItemKind::Request) || !has(ItemKind::Prompt)
    }
}
