//! Progress on stderr: a timeline and, on a terminal, a live line for each agent below it.

use std::{collections::HashMap, time::Duration};

use anyhow::anyhow;
use futures::{StreamExt, stream::BoxStream};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use teamwake::{Event, EventKind, Progress, Status, ThreadId, ThreadInfo};

use crate::{output, timeline::Timeline};

pub struct Live {
    events: BoxStream<'static, teamwake::Result<Event>>,
    seen: u64,
    timeline: Timeline,
    /// It draws nothing unless stderr is a terminal.
    screen: MultiProgress,
    lines: HashMap<ThreadId, ProgressBar>,
}

impl Live {
    pub fn new(
        threads: &[ThreadInfo],
        root: ThreadId,
        events: BoxStream<'static, teamwake::Result<Event>>,
    ) -> Self {
        let (timeline, screen) = (Timeline::of(threads), MultiProgress::new());
        let mut live = Self { events, seen: 0, timeline, screen, lines: HashMap::new() };
        for thread in threads.iter().filter(|thread| thread.root == root) {
            live.set_status(thread.id, thread.status);
        }
        live
    }

    /// Shows events until they fail.
    pub async fn show(&mut self) -> anyhow::Error {
        loop {
            match self.events.next().await {
                Some(Ok(event)) => self.see(&event),
                Some(Err(error)) => return error.into(),
                None => return anyhow!("the runtime has ended"),
            }
        }
    }

    pub async fn catch_up(&mut self, last: u64) {
        while self.seen < last
            && let Some(Ok(event)) = self.events.next().await
        {
            self.see(&event);
        }
    }

    fn see(&mut self, event: &Event) {
        self.seen = event.seq;
        if let Some(line) = self.timeline.line(event) {
            self.screen.suspend(|| output::note(line));
        }
        match &event.kind {
            EventKind::StatusChanged { thread, status, .. } => self.set_status(*thread, *status),
            EventKind::Progress {
                turn,
                progress: Progress::Text(text) | Progress::Tool(text),
                ..
            } => {
                self.lines
                    .get(&turn.thread())
                    .inspect(|line| line.set_message(output::brief(text, 200)));
            }
            _ => {}
        }
    }

    fn set_status(&mut self, thread: ThreadId, status: Status) {
        if status == Status::Stopped {
            self.lines.remove(&thread).inspect(ProgressBar::finish_and_clear);
            return;
        }
        let line =
            self.lines.entry(thread).or_insert_with(|| self.screen.add(ProgressBar::new_spinner()));
        let at_work = matches!(status, Status::Starting | Status::Working | Status::Stopping);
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
        self.lines.values().for_each(ProgressBar::finish_and_clear);
    }
}
