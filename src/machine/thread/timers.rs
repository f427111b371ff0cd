//! A thread's reminders and recurring prompts. `rules/timers.rs` fires them.
//!
//! They go by the world's time, so the hours for which no runtime ran count towards them.

use super::session::check_setting;
use crate::{
    domain::{Error, EventKind, ItemId, Limit, Result, ThreadId, Timer, TimerId},
    machine::{
        Cx,
        message::act::{LONGEST_DELAY, SetTimer, When},
        record::Write,
        tracked::Tracked,
    },
};

#[derive(Debug)]
pub(super) struct Timers(Tracked<Vec<Timer>>);

pub(super) fn is_reminder(timer: &Timer) -> bool {
    timer.schedule.is_none()
}

impl Timers {
    pub fn load(timers: Vec<Timer>) -> Self {
        Self(Tracked::new(timers))
    }

    pub fn all(&self) -> &[Timer] {
        &self.0
    }

    pub fn take_changed(&mut self) -> bool {
        self.0.take_changed()
    }

    pub fn reminders(&self) -> impl Iterator<Item = &Timer> {
        self.0.iter().filter(|timer| is_reminder(timer))
    }

    pub fn set(&mut self, thread: ThreadId, call: SetTimer, cx: &mut Cx<'_>) -> Result<Timer> {
        let SetTimer { text, when } = call;
        cx.policy.limits.check_body(&text)?;
        check_setting("a timer's text", text.len())?;
        cx.policy.limits.check(Limit::Timers, self.0.len() + 1)?;
        let (due_at, schedule) = match when {
            When::After(delay) if delay > LONGEST_DELAY => {
                return Err(Error::InvalidArgument("a reminder's delay is at most a year".into()));
            }
            When::After(delay) => (cx.now + delay, None),
            When::Always(schedule) => (schedule.next(cx.now, cx.now)?, Some(*schedule)),
        };
        let id = TimerId { thread, seq: cx.ids.next() };
        let timer = Timer { id, thread, text, due_at, schedule, last_request: None };
        cx.emit(EventKind::TimerSet { timer: id, due_at });
        self.store(timer.clone(), cx);
        Ok(timer)
    }

    /// Only the host can cancel a recurring prompt.
    pub fn cancel(&mut self, id: TimerId, by_host: bool, cx: &mut Cx<'_>) -> Result<TimerId> {
        if !self.0.iter().any(|timer| timer.id == id && (by_host || is_reminder(timer))) {
            return Err(Error::UnknownTimer(id));
        }
        self.cancel_where(|timer| timer.id == id, cx);
        Ok(id)
    }

    pub fn cancel_where(&mut self, matches: impl Fn(&Timer) -> bool, cx: &mut Cx<'_>) {
        while let Some(id) = self.0.iter().find(|timer| matches(timer)).map(|timer| timer.id) {
            self.remove(id, cx);
            cx.emit(EventKind::TimerCancelled { timer: id });
        }
    }

    /// Sets a recurring prompt to its first time after now, so that all which it has missed count
    /// as this one.
    pub fn on_fired(&mut self, timer: Timer, item: ItemId, cx: &mut Cx<'_>) {
        cx.emit(EventKind::TimerFired { timer: timer.id, item });
        self.remove(timer.id, cx);
        match timer.schedule.as_ref().map(|schedule| schedule.next(timer.due_at, cx.now)) {
            Some(Ok(due_at)) => self.store(Timer { due_at, last_request: Some(item), ..timer }, cx),
            // It names a year that is over, or a zone that this machine does not know.
            Some(Err(_)) => cx.emit(EventKind::TimerCancelled { timer: timer.id }),
            None => {}
        }
    }

    fn store(&mut self, timer: Timer, cx: &mut Cx<'_>) {
        cx.write(Write::Timer(timer.id, Some(Box::new(timer.clone()))));
        self.0.edit().push(timer);
    }

    fn remove(&mut self, id: TimerId, cx: &mut Cx<'_>) {
        cx.write(Write::Timer(id, None));
        self.0.edit().retain(|timer| timer.id != id);
    }
}
