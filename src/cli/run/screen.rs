//! What a run shows on stderr: lines that scroll and, on a terminal, a live line for each agent and
//! the line that the user types.

use std::{collections::HashMap, time::Duration};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use teamwake::{Event, EventKind, Progress, Status, ThreadId, ThreadInfo};

use crate::{output, timeline::Timeline};

pub struct Screen {
    timeline: Timeline,
    /// It draws nothing unless stderr is a terminal that can move its cursor.
    bottom: MultiProgress,
    agents: HashMap<ThreadId, ProgressBar>,
    input: ProgressBar,
    /// While a question is on the screen: the lines that would have pushed it away.
    held: Option<Vec<String>>,
}

impl Screen {
    pub fn new(threads: &[ThreadInfo]) -> Self {
        let bottom = MultiProgress::new();
        let input = bottom.add(ProgressBar::new_spinner().with_style(style("{msg}")));
        Self { timeline: Timeline::of(threads), bottom, agents: HashMap::new(), input, held: None }
    }

    pub fn can_draw(&self) -> bool {
        !self.bottom.is_hidden()
    }

    pub fn name(&self, thread: ThreadId) -> String {
        self.timeline.name(thread)
    }

    /// Prints a line, once no question is on the screen.
    pub fn note(&mut self, line: String) {
        match &mut self.held {
            Some(held) => held.push(line),
            None => self.note_now(&line),
        }
    }

    pub fn note_now(&self, line: &str) {
        self.bottom.suspend(|| output::note(line));
    }

    /// Prints a question, and keeps it in view until [`end_question`](Self::end_question).
    pub fn ask(&mut self, question: &str) {
        self.end_question();
        self.note_now(question);
        self.held = Some(Vec::new());
    }

    pub fn end_question(&mut self) {
        for line in self.held.take().unwrap_or_default() {
            self.note_now(&line);
        }
    }

    pub fn draw_input(&self, drawing: String) {
        self.input.set_message(drawing);
        // Drawing is limited to some times a second, which would leave the last key out.
        self.input.force_draw();
    }

    pub fn show(&mut self, event: &Event) {
        if let Some(line) = self.timeline.line(event) {
            self.note(line);
        }
        match &event.kind {
            EventKind::StatusChanged { thread, status, .. } => self.set_status(*thread, *status),
            EventKind::Progress {
                turn,
                progress: Progress::Text(text) | Progress::Tool(text),
                ..
            } => {
                if let Some(line) = self.agents.get(&turn.thread()) {
                    line.set_message(output::brief(text, 200));
                }
            }
            _ => {}
        }
    }

    /// Says on a thread's live line what it waits for, until its status next changes.
    pub fn show_wait(&self, thread: ThreadId, wait: String) {
        if let Some(line) = self.agents.get(&thread) {
            line.set_message(wait);
            line.force_draw();
        }
    }

    fn set_status(&mut self, thread: ThreadId, status: Status) {
        if status == Status::Stopped {
            if let Some(line) = self.agents.remove(&thread) {
                line.finish_and_clear();
            }
            return;
        }
        let add = || self.bottom.insert_before(&self.input, ProgressBar::new_spinner());
        let line = self.agents.entry(thread).or_insert_with(add);
        let is_moving = matches!(
            status,
            Status::Starting | Status::Working | Status::Checking | Status::Stopping
        );
        line.set_style(style(if is_moving {
            "{spinner:.cyan} {prefix} {elapsed:>4.dim} {wide_msg:.dim}"
        } else {
            "  {prefix:.dim} {wide_msg:.dim}"
        }));
        line.set_prefix(format!("{:<12} {status:<8}", self.timeline.name(thread)));
        line.set_message("");
        line.reset_elapsed();
        if is_moving && !self.bottom.is_hidden() {
            line.enable_steady_tick(Duration::from_millis(120));
        } else {
            line.disable_steady_tick();
        }
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner())
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.end_question();
        for line in self.agents.values().chain([&self.input]) {
            line.finish_and_clear();
        }
    }
}
