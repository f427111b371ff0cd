//! The approvals and questions that wait for the user at the terminal, one at a time.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use anyhow::Result;
use teamwake::{Approval, ApprovalId, Error, Question, Runtime};

use super::screen::Screen;
use crate::{
    always::Always,
    output,
    waiting::{self, DECLINE, Response, Waiting, WaitingId},
};

/// Nobody has read a question sooner than this. What is typed meanwhile was meant for another.
const READ_IN: Duration = Duration::from_millis(500);

const NOBODY_TO_ASK: &str = "This run has no terminal, so nobody has seen your question, and nobody \
    would see another. Go on if you safely can, and say in your reply what you assumed or left undone.";

pub struct Asker {
    runtime: Runtime,
    /// What the user has to add to a command.
    flags: String,
    /// The first is on the screen. Approvals come before questions, since they hold a turn up and
    /// soon expire.
    queue: VecDeque<Waiting>,
    shown_at: Instant,
    always: Always,
}

impl Asker {
    pub fn new(runtime: Runtime, flags: String) -> Self {
        Self {
            runtime,
            flags,
            queue: VecDeque::new(),
            shown_at: Instant::now(),
            always: Always::default(),
        }
    }

    pub fn on_screen(&self) -> Option<WaitingId> {
        self.queue.front().map(Waiting::id)
    }

    pub fn has_just_appeared(&self) -> bool {
        self.shown_at.elapsed() < READ_IN
    }

    pub fn has(&self, id: WaitingId) -> bool {
        self.queue.iter().any(|waiting| waiting.id() == id)
    }

    /// What the empty line says, if something is asked.
    pub fn hint(&self, screen: &Screen) -> Option<String> {
        Some(match self.queue.front()? {
            Waiting::Approval(_) => "y, n or a".into(),
            Waiting::Question(Question { thread, text, .. }) => {
                format!("Answer {}: {}", screen.name(*thread), output::brief(text, 60))
            }
        })
    }

    pub async fn add(&mut self, new: Waiting, screen: &mut Screen) -> Result<()> {
        if self.has(new.id()) {
            return Ok(());
        }
        let place = match &new {
            Waiting::Approval(approval) if self.always.covers(approval) => {
                return self.send(approval.id, true, screen).await;
            }
            Waiting::Approval(_) => {
                self.queue.partition_point(|other| matches!(other, Waiting::Approval(_)))
            }
            Waiting::Question(_) => self.queue.len(),
        };
        self.queue.insert(place, new);
        if place == 0 {
            self.show_first(screen).await?;
        }
        Ok(())
    }

    /// It was answered, here or elsewhere, or it no longer waits.
    pub async fn remove(&mut self, id: WaitingId, screen: &mut Screen) -> Result<()> {
        let was_on_screen = self.on_screen() == Some(id);
        self.queue.retain(|waiting| waiting.id() != id);
        if was_on_screen {
            self.show_first(screen).await?;
        }
        Ok(())
    }

    async fn show_first(&mut self, screen: &mut Screen) -> Result<()> {
        screen.end_question();
        let Some(first) = self.queue.front() else { return Ok(()) };
        let text = format!("\n{}\n{}", first.describe(&self.runtime).await?, how_to_answer(first));
        // A question can wait for hours, so the timeline goes on if the hint keeps it in view.
        if matches!(first, Waiting::Question(_)) && screen.can_draw() {
            screen.note_now(&text);
        } else {
            screen.ask(&text);
        }
        self.shown_at = Instant::now();
        Ok(())
    }

    /// A question is repeated whole, since it may have scrolled away.
    pub async fn ask_again(&self, screen: &Screen) -> Result<()> {
        let Some(first) = self.queue.front() else { return Ok(()) };
        if matches!(first, Waiting::Question(_)) {
            screen.note_now(&first.describe(&self.runtime).await?);
        }
        screen.note_now(&how_to_answer(first));
        Ok(())
    }

    /// Takes a line as the answer to what was on the screen when the user began it.
    pub async fn answer(&mut self, id: WaitingId, line: &str, screen: &mut Screen) -> Result<()> {
        match self.queue.iter().find(|waiting| waiting.id() == id).cloned() {
            Some(Waiting::Approval(approval)) => self.decide(&approval, line, screen).await,
            Some(Waiting::Question(question)) => self.respond(&question, line, screen).await,
            None => {
                screen.note_now(&format!("{id} no longer waits, so {line:?} was not used."));
                self.ask_again(screen).await
            }
        }
    }

    async fn respond(
        &mut self,
        question: &Question,
        line: &str,
        screen: &mut Screen,
    ) -> Result<()> {
        if line.is_empty() {
            return self.ask_again(screen).await;
        }
        let (id, name) = (question.id, screen.name(question.thread));
        let response = Response::read(line, &question.options);
        let receipt = match (response.send(&self.runtime, id).await, response) {
            (Ok(true), Response::Answer(text)) => {
                format!("\nyou, answering {name}:\n{}\n", output::quoted(text))
            }
            (Ok(true), Response::Decline(_)) => format!("You have declined to answer {name}."),
            (Ok(false), _) => format!("{id} no longer waits, so {line:?} was not used."),
            (Err(error), _) => {
                screen.note_now(&format!("Not sent, because {error}."));
                return self.ask_again(screen).await;
            }
        };
        screen.note_now(&receipt);
        self.remove(WaitingId::Question(id), screen).await
    }

    async fn decide(&mut self, approval: &Approval, line: &str, screen: &mut Screen) -> Result<()> {
        let allow = match line.trim().to_lowercase().as_str() {
            "y" | "yes" => true,
            "n" | "no" => false,
            "a" | "always" => {
                self.always.add(approval);
                true
            }
            _ => {
                let line = output::brief(line, 60);
                screen.note_now(&format!(
                    "{line:?} is no answer. To talk instead, begin with @lead."
                ));
                return self.ask_again(screen).await;
            }
        };
        for waiting in std::mem::take(&mut self.queue) {
            match waiting {
                Waiting::Approval(other) if other.id == approval.id => {
                    self.send(other.id, allow, screen).await?;
                }
                Waiting::Approval(other) if self.always.covers(&other) => {
                    self.send(other.id, true, screen).await?;
                }
                waiting => self.queue.push_back(waiting),
            }
        }
        self.show_first(screen).await
    }

    /// For when the terminal has gone. The questions stay open, since the user may come back to them.
    pub async fn give_up(&mut self, screen: &mut Screen) -> Result<()> {
        screen.end_question();
        for waiting in std::mem::take(&mut self.queue) {
            match waiting {
                Waiting::Approval(_) => self.refuse_unasked(&waiting, screen).await?,
                Waiting::Question(_) => self.leave_open(&waiting, screen).await?,
            }
        }
        Ok(())
    }

    /// For what has to be answered elsewhere. The timeline's line says enough of an approval.
    pub async fn leave_open(&self, waiting: &Waiting, screen: &mut Screen) -> Result<()> {
        if let Waiting::Question(question) = waiting {
            let command = waiting::answer_command(question.id, &self.flags);
            let text = waiting.describe(&self.runtime).await?;
            screen.note(format!("{text}\n  To answer it: {command}"));
        }
        Ok(())
    }

    /// For when nobody can be asked.
    pub async fn refuse_unasked(&self, waiting: &Waiting, screen: &mut Screen) -> Result<()> {
        match waiting {
            Waiting::Approval(approval) => {
                let advice = r#"To allow such things, pass --allow or --dashboard, or set permissions = "allow" for the agent."#;
                screen.note(format!("Denied, because there is no terminal to ask on. {advice}"));
                self.send(approval.id, false, screen).await
            }
            Waiting::Question(question) => {
                let advice = "With --dashboard, a question waits to be answered there or with `teamwake answer`.";
                screen.note(waiting.describe(&self.runtime).await?);
                if Response::Decline(NOBODY_TO_ASK).send(&self.runtime, question.id).await? {
                    screen.note(format!(
                        "Declined, because there is no terminal to ask on. {advice}"
                    ));
                }
                Ok(())
            }
        }
    }

    async fn send(&self, id: ApprovalId, allow: bool, screen: &Screen) -> Result<()> {
        let sent = if allow { self.runtime.approve(id).await } else { self.runtime.deny(id).await };
        match sent {
            Err(Error::UnknownApproval(_)) => screen.note_now(&format!("{id} no longer waits.")),
            sent => sent?,
        }
        Ok(())
    }
}

fn how_to_answer(waiting: &Waiting) -> String {
    match waiting {
        Waiting::Approval(approval) => {
            format!("Allow it? y: yes, n: no, a: always {}, for this run", Always::scope(approval))
        }
        Waiting::Question(question) => {
            let number = if question.options.is_empty() { "" } else { ", an option's number" };
            format!("Type your answer{number}, or {DECLINE}. To talk instead, begin with @lead.")
        }
    }
}
