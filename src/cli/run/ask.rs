//! The approvals that wait for the user at the terminal, one at a time.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use anyhow::Result;
use teamwake::{Approval, ApprovalId, Error, Runtime};

use super::screen::Screen;
use crate::{always::Always, output};

/// Nobody has read a question sooner than this. What is typed meanwhile was meant for another.
const READ_IN: Duration = Duration::from_millis(500);

pub struct Asker {
    runtime: Runtime,
    /// The first is on the screen.
    queue: VecDeque<Approval>,
    shown_at: Instant,
    always: Always,
}

impl Asker {
    pub fn new(runtime: Runtime) -> Self {
        Self {
            runtime,
            queue: VecDeque::new(),
            shown_at: Instant::now(),
            always: Always::default(),
        }
    }

    pub fn on_screen(&self) -> Option<ApprovalId> {
        self.queue.front().map(|approval| approval.id)
    }

    pub fn has_just_appeared(&self) -> bool {
        self.shown_at.elapsed() < READ_IN
    }

    pub async fn add(&mut self, approval: Approval, screen: &mut Screen) -> Result<()> {
        if self.always.covers(&approval) {
            return self.send(approval.id, true, screen).await;
        }
        self.queue.push_back(approval);
        if self.queue.len() == 1 {
            self.show_first(screen).await?;
        }
        Ok(())
    }

    /// It was answered, here or elsewhere, or it no longer waits.
    pub async fn remove(&mut self, id: ApprovalId, screen: &mut Screen) -> Result<()> {
        let was_on_screen = self.on_screen() == Some(id);
        self.queue.retain(|approval| approval.id != id);
        if was_on_screen {
            self.show_first(screen).await?;
        }
        Ok(())
    }

    async fn show_first(&mut self, screen: &mut Screen) -> Result<()> {
        let Some(approval) = self.queue.front() else {
            screen.end_question();
            return Ok(());
        };
        let asker = self.runtime.thread(approval.thread()).await?.info().await?;
        let team = match asker.team {
            Some(team) => Some(self.runtime.team(team).await?.info().await?),
            None => None,
        };
        let action = output::approval(approval, &asker, team.as_ref());
        screen.ask(&format!("\n{action}\n{}", question(approval)));
        self.shown_at = Instant::now();
        Ok(())
    }

    pub fn ask_again(&self, screen: &Screen) {
        if let Some(approval) = self.queue.front() {
            screen.note_now(&question(approval));
        }
    }

    /// Takes a line as the answer to the approval on the screen.
    pub async fn answer(&mut self, line: &str, screen: &mut Screen) -> Result<()> {
        let Some(approval) = self.queue.front().cloned() else { return Ok(()) };
        let allow = match line.trim().to_lowercase().as_str() {
            "y" | "yes" => true,
            "n" | "no" => false,
            "a" | "always" => {
                self.always.add(&approval);
                true
            }
            _ => {
                let line = output::brief(line, 60);
                screen.note_now(&format!(
                    "{line:?} is no answer. To talk instead, begin with @lead."
                ));
                self.ask_again(screen);
                return Ok(());
            }
        };
        for other in std::mem::take(&mut self.queue) {
            if other.id == approval.id {
                self.send(other.id, allow, screen).await?;
            } else if self.always.covers(&other) {
                self.send(other.id, true, screen).await?;
            } else {
                self.queue.push_back(other);
            }
        }
        self.show_first(screen).await
    }

    /// For when nobody can be asked.
    pub async fn deny_all(&mut self, screen: &mut Screen) -> Result<()> {
        screen.end_question();
        for approval in std::mem::take(&mut self.queue) {
            self.deny_unasked(&approval, screen).await?;
        }
        Ok(())
    }

    pub async fn deny_unasked(&self, approval: &Approval, screen: &mut Screen) -> Result<()> {
        let advice = r#"To allow such things, pass --allow or --dashboard, or set permissions = "allow" for the agent."#;
        screen.note(format!("Denied, because there is no terminal to ask on. {advice}"));
        self.send(approval.id, false, screen).await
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

fn question(approval: &Approval) -> String {
    format!("Allow it? y: yes, n: no, a: always {}, for this run", Always::scope(approval))
}
