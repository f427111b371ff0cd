//! Progress on stderr: a timeline and, on a terminal, a live line for each agent below it.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use anyhow::{Context, Result};
use futures::{StreamExt, stream::BoxStream};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use teamwake::{Event, EventKind, Progress, Runtime, Status, ThreadId, ThreadInfo};

use super::ask::Asker;
use crate::{output, timeline::Timeline};

pub struct Live {
    events: BoxStream<'static, teamwake::Result<Event>>,
    seen: u64,
    timeline: Timeline,
    /// It draws nothing unless stderr is a terminal.
    screen: MultiProgress,
    lines: HashMap<ThreadId, ProgressBar>,
    asker: Asker,
    /// Lines that wait until the user has answered a question.
    held: Vec<String>,
    at_work: HashSet<ThreadId>,
    /// The threads that are parked for want of budget.
    out_of_budget: HashMap<ThreadId, String>,
}

impl Live {
    pub fn new(
        runtime: &Runtime,
        threads: &[ThreadInfo],
        root: ThreadId,
        events: BoxStream<'static, teamwake::Result<Event>>,
        has_dashboard: bool,
    ) -> Self {
        let screen = MultiProgress::new();
        let asker = Asker::new(runtime.clone(), screen.clone(), has_dashboard);
        let mut live = Self {
            events,
            seen: 0,
            timeline: Timeline::of(threads),
            screen,
            lines: HashMap::new(),
            asker,
            held: Vec::new(),
            at_work: HashSet::new(),
            out_of_budget: HashMap::new(),
        };
        for thread in threads.iter().filter(|thread| thread.root == root) {
            live.set_status(thread.id, thread.status);
        }
        live
    }

    /// Shows events and asks for approvals, until the budget has run out and the last turn has
    /// ended. Returns what ran out.
    pub async fn show(&mut self) -> Result<String> {
        loop {
            tokio::select! {
                event = self.events.next() => self.show_event(&event.context("the runtime has ended")??).await,
                line = self.asker.next_line() => self.asker.answer(&line).await,
            }
            if self.at_work.is_empty()
                && let Some(cause) = self.out_of_budget.values().next()
            {
                return Ok(cause.clone());
            }
        }
    }

    /// Shows the events up to the one numbered `last`.
    pub async fn catch_up(&mut self, last: u64) {
        while self.seen < last
            && let Some(Ok(event)) = self.events.next().await
        {
            self.show_event(&event).await;
        }
    }

    async fn show_event(&mut self, event: &Event) {
        self.seen = event.seq;
        if let Some(line) = self.timeline.line(event) {
            self.held.push(line);
        }
        if !self.asker.is_asking() {
            self.screen.suspend(|| {
                for line in self.held.drain(..) {
                    output::note(line);
                }
            });
        }
        match &event.kind {
            EventKind::ApprovalRequested { approval, .. } => {
                self.asker.add(approval.clone(), self.timeline.name(approval.thread())).await;
            }
            EventKind::ApprovalEnded { approval, .. } => self.asker.remove(*approval),
            EventKind::BudgetExhausted { thread, cause, .. } => {
                self.out_of_budget.insert(*thread, cause.clone());
            }
            EventKind::StatusChanged { thread, status, .. } => self.set_status(*thread, *status),
            EventKind::Progress {
                turn,
                progress: Progress::Text(text) | Progress::Tool(text),
                ..
            } => {
                if let Some(line) = self.lines.get(&turn.thread()) {
                    line.set_message(output::brief(text, 200));
                }
            }
            _ => {}
        }
    }

    fn set_status(&mut self, thread: ThreadId, status: Status) {
        let at_work = matches!(status, Status::Starting | Status::Working | Status::Stopping);
        if status != Status::Parked {
            self.out_of_budget.remove(&thread);
        }
        if at_work || status == Status::Blocked {
            self.at_work.insert(thread);
        } else {
            self.at_work.remove(&thread);
        }
        if status == Status::Stopped {
            if let Some(line) = self.lines.remove(&thread) {
                line.finish_and_clear();
            }
            return;
        }
        let line =
            self.lines.entry(thread).or_insert_with(|| self.screen.add(ProgressBar::new_spinner()));
        let template = if at_work {
            "{spinner:.cyan} {prefix} {elapsed:>4.dim} {wide_msg:.dim}"
        } else {
            "  {prefix:.dim}"
        };
        line.set_style(
            ProgressStyle::with_template(template)
                .unwrap_or_else(|_| ProgressStyle::default_spinner()),
        );
        line.set_prefix(format!("{:<12} {status:<8}", self.timeline.name(thread)));
        line.set_message("");
        line.reset_elapsed();
        if at_work && !self.screen.is_hidden() {
            line.enable_steady_tick(Duration::from_millis(120));
        } else {
            line.disable_steady_tick();
        }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        for line in self.lines.values() {
            line.finish_and_clear();
        }
    }
}
