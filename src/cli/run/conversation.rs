//! A run from its first prompt to its end: what the user is shown, and what the user types.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use teamwake::{
    Event, EventKind, ItemId, ItemKind, Outcome, OutcomeStatus, Route, Runtime, Status, Thread,
    ThreadId, ThreadInfo, TurnStatus,
};

use super::{
    ask::Asker,
    job::Job,
    keyboard::{Keyboard, Typed},
    question::ends_on_question,
    screen::Screen,
    terminal,
};
use crate::{
    output,
    waiting::{Waiting, WaitingId},
};

/// Who is there.
#[derive(Debug, Clone, Copy)]
pub struct Audience {
    /// Whether somebody can type.
    pub has_terminal: bool,
    pub has_dashboard: bool,
    pub stays: Stay,
}

/// When a run whose job is over waits for the user to say more.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stay {
    Never,
    AfterQuestion,
    Always,
}

/// How a conversation has ended.
pub struct Ending {
    /// That of the lead's last prompt, unless the job is still open.
    pub outcome: Option<Outcome>,
    pub is_open: bool,
    pub out_of_budget: Option<String>,
    /// Whether the outcome's text is on the screen.
    pub is_shown: bool,
}

pub struct Conversation {
    runtime: Runtime,
    lead: Thread,
    audience: Audience,
    events: BoxStream<'static, teamwake::Result<Event>>,
    /// The number of the last event that was taken.
    seen: u64,
    job: Job,
    outcome: Option<Outcome>,
    /// The last reply that was printed, and whose it was.
    shown: Option<(ThreadId, String)>,
    asker: Asker,
    screen: Screen,
    keyboard: Option<Keyboard>,
    /// The approval or question that was on the screen when the user began the present line.
    line_is_for: Option<WaitingId>,
    /// Whether that had only just appeared.
    is_line_early: bool,
    /// Whether a turn of the lead has ended on a question since the user last spoke to it.
    has_asked: bool,
    /// Whether the user has been told that it is their turn.
    is_invited: bool,
}

impl Conversation {
    /// It shows all that happens from now on. `flags` is what the user has to add to a command.
    pub async fn begin(
        runtime: &Runtime,
        lead: &Thread,
        audience: Audience,
        flags: String,
    ) -> Result<Self> {
        let seen = runtime.last_event();
        let threads: Vec<_> = runtime.threads(None).try_collect().await?;
        let mut conversation = Self {
            runtime: runtime.clone(),
            lead: lead.clone(),
            audience,
            events: runtime.events(seen),
            seen,
            job: Job::new(lead.id(), &threads),
            outcome: None,
            shown: None,
            asker: Asker::new(runtime.clone(), flags),
            screen: Screen::new(&threads),
            keyboard: None,
            line_is_for: None,
            is_line_early: false,
            has_asked: false,
            is_invited: false,
        };
        for thread in threads.iter().filter(|thread| thread.root == lead.id()) {
            if let Some(at) = thread.reminder_at {
                conversation.note(format!("{} {}", output::name(thread), output::reminder(at)));
            }
        }
        if !terminal::is_in_background() {
            conversation.open_keyboard();
        }
        Ok(conversation)
    }

    fn open_keyboard(&mut self) {
        if self.audience.has_terminal && self.keyboard.is_none() {
            self.keyboard = Keyboard::open(self.screen.can_draw()).ok();
            self.audience.has_terminal = self.keyboard.is_some();
        }
    }

    /// Takes up a prompt, which may have ended in an earlier run.
    pub async fn add(&mut self, prompt: ItemId) -> Result<()> {
        match self.runtime.request(prompt).await?.try_outcome().await? {
            Some(outcome) => self.on_outcome(outcome),
            None => self.job.add(prompt),
        }
        Ok(())
    }

    /// Whether the job is open, or the user may have more to say.
    pub fn goes_on(&self) -> bool {
        self.job.is_open() || self.waits_for_user()
    }

    pub fn note(&mut self, line: String) {
        self.screen.note(line);
    }

    /// Goes on until the job is over and the user has no more to say, or the budget has run out.
    pub async fn follow(&mut self) -> Result<()> {
        for question in self.runtime.questions().await? {
            if self.job.has(question.thread) {
                self.ask(Waiting::Question(question)).await?;
            }
        }
        while self.job.out_of_budget().is_none() && self.goes_on() {
            self.prompt_user();
            tokio::select! {
                event = self.events.next() => {
                    self.on_event(event.context("the runtime has ended")??).await?;
                }
                typed = next_typed(&mut self.keyboard) => self.on_typed(typed).await?,
            }
        }
        Ok(())
    }

    /// Shows what has happened up to now, and gives the terminal back.
    pub async fn end(mut self) -> Result<Ending> {
        let out_of_budget = self.job.out_of_budget().cloned();
        let last = self.runtime.last_event();
        while self.seen < last
            && let Some(event) = self.events.try_next().await?
        {
            self.show(&event).await?;
        }
        let is_open = self.job.is_open();
        let outcome = self.outcome.take().filter(|_| !is_open);
        Ok(Ending {
            is_shown: outcome.as_ref().is_some_and(|outcome| self.is_shown(outcome)),
            outcome,
            is_open,
            out_of_budget: out_of_budget.filter(|_| is_open),
        })
    }

    fn waits_for_user(&self) -> bool {
        let Some(keyboard) = &self.keyboard else { return false };
        let is_question = |outcome: &Outcome| {
            outcome.provenance.status == OutcomeStatus::Completed && ends_on_question(&outcome.text)
        };
        match self.audience.stays {
            Stay::Never => false,
            Stay::AfterQuestion => {
                self.has_asked
                    || !keyboard.is_empty()
                    || self.outcome.as_ref().is_some_and(is_question)
            }
            Stay::Always => true,
        }
    }

    fn prompt_user(&mut self) {
        let Some(keyboard) = &self.keyboard else { return };
        let is_users_turn = !self.job.is_open();
        if is_users_turn && !self.is_invited {
            self.screen.note("Your turn. An empty line ends the run.".into());
        }
        self.is_invited = is_users_turn;
        let hint = self.asker.hint(&self.screen);
        let hint =
            hint.as_deref().unwrap_or("Type to the lead, or @NAME to a member. Ctrl-C suspends.");
        self.screen.draw_input(keyboard.drawing(hint));
    }

    async fn on_event(&mut self, event: Event) -> Result<()> {
        self.show(&event).await?;
        match event.kind {
            EventKind::ApprovalRequested { approval, .. } => {
                self.ask(Waiting::Approval(approval)).await
            }
            EventKind::ApprovalEnded { approval, .. } => {
                self.asker.remove(WaitingId::Approval(approval), &mut self.screen).await
            }
            EventKind::QuestionAsked { question, .. } if self.job.has(question.thread) => {
                self.ask(Waiting::Question(question)).await
            }
            EventKind::QuestionEnded { question, .. } => {
                self.asker.remove(WaitingId::Question(question), &mut self.screen).await
            }
            EventKind::StatusChanged {
                thread, status: Status::Waiting | Status::Blocked, ..
            } => self.show_wait(thread).await,
            _ => Ok(()),
        }
    }

    async fn show_wait(&self, thread: ThreadId) -> Result<()> {
        if !self.screen.can_draw() || !self.job.has(thread) {
            return Ok(());
        }
        let questions = self.runtime.questions().await?;
        if let Some(question) = questions.iter().find(|question| question.thread == thread) {
            let text = output::brief(&question.text, 200);
            self.screen.show_wait(thread, format!("waits for your answer to: {text}"));
        } else if let Some(at) = self.runtime.thread(thread).await?.info().await?.reminder_at {
            self.screen.show_wait(thread, output::reminder(at));
        }
        Ok(())
    }

    async fn show(&mut self, event: &Event) -> Result<()> {
        self.seen = event.seq;
        self.screen.show(event);
        if let EventKind::TurnEnded { turn, status: TurnStatus::Completed, .. } = event.kind
            && turn.thread() == self.lead.id()
            && let Some(end) = self.runtime.turn(turn).await?.end
        {
            self.show_reply(turn.thread(), &end.text);
            self.has_asked |= ends_on_question(&end.text);
        }
        if let EventKind::ItemAdmitted { item, kind: ItemKind::Prompt, .. } = event.kind
            && item.thread() == self.lead.id()
        {
            self.has_asked = false;
        }
        if let Some(prompt) = self.job.follow(&event.kind) {
            self.on_outcome(self.runtime.request(prompt).await?.outcome().await?);
        }
        Ok(())
    }

    fn on_outcome(&mut self, outcome: Outcome) {
        let (thread, status) = (outcome.provenance.thread, outcome.provenance.status);
        if status != OutcomeStatus::Completed {
            let (name, cause) = (self.screen.name(thread), output::brief(&outcome.text, 300));
            self.screen.note(format!("Your prompt to {name} ended as {status}: {cause}"));
        } else if !self.is_shown(&outcome) {
            self.show_reply(thread, &outcome.text);
        }
        if thread == self.lead.id() {
            self.outcome = Some(outcome);
        }
    }

    fn is_shown(&self, outcome: &Outcome) -> bool {
        let shown = self.shown.as_ref();
        shown.is_some_and(|(by, text)| *by == outcome.provenance.thread && *text == outcome.text)
    }

    fn show_reply(&mut self, thread: ThreadId, text: &str) {
        if io::stderr().is_terminal() && !text.trim().is_empty() {
            self.screen.note(format!(
                "\n{}:\n{}\n",
                self.screen.name(thread),
                output::quoted(text)
            ));
            self.shown = Some((thread, text.to_owned()));
        }
    }

    async fn ask(&mut self, waiting: Waiting) -> Result<()> {
        self.open_keyboard();
        if self.keyboard.is_some() {
            self.asker.add(waiting, &mut self.screen).await
        } else if self.audience.has_dashboard {
            self.asker.leave_open(&waiting, &mut self.screen).await
        } else {
            self.asker.refuse_unasked(&waiting, &mut self.screen).await
        }
    }

    /// `began_line` is whether the line was empty before this key.
    async fn on_typed(&mut self, (began_line, typed): (bool, Option<Typed>)) -> Result<()> {
        if began_line {
            self.line_is_for = self.asker.on_screen();
            self.is_line_early = self.asker.has_just_appeared();
        }
        match typed {
            Some(Typed::More) => {}
            Some(Typed::Line(line)) => self.on_line(line.trim()).await?,
            Some(Typed::End) if self.job.is_open() => self.asker.ask_again(&self.screen).await?,
            Some(Typed::End) => self.audience.stays = Stay::Never,
            None => {
                self.keyboard = None;
                self.audience.has_terminal = false;
                self.asker.give_up(&mut self.screen).await?;
            }
        }
        Ok(())
    }

    async fn on_line(&mut self, line: &str) -> Result<()> {
        // What was begun before a question appeared is no answer to it.
        let answers = self.line_is_for.filter(|_| !line.starts_with('@'));
        if let Some(id) = answers {
            if !(self.is_line_early && self.asker.has(id)) {
                return self.asker.answer(id, line, &mut self.screen).await;
            }
            self.screen.note_now(&format!("{line:?} came before you could have read this."));
        } else if !line.is_empty() {
            let receipt = self.send(line).await;
            let not_sent = |error| format!("Not sent, because {error}:\n{}", output::quoted(line));
            self.screen.note_now(&receipt.unwrap_or_else(not_sent));
        } else if !self.job.is_open() {
            self.audience.stays = Stay::Never;
        }
        self.asker.ask_again(&self.screen).await
    }

    /// Returns what to tell the user.
    async fn send(&mut self, line: &str) -> Result<String> {
        let (thread, text) = match line.strip_prefix('@') {
            Some(rest) => {
                let (name, text) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
                (self.find(name.trim_end_matches([':', ','])).await?, text.trim())
            }
            None => (self.lead.clone(), line),
        };
        let is_busy = match thread.status().await? {
            // One that is blocked by a question has ended its turn.
            Status::Blocked => {
                self.runtime.approvals().await?.iter().any(|open| open.thread() == thread.id())
            }
            status => status == Status::Working,
        };
        let prompt = thread.prompt(text).await?.id();
        self.job.add(prompt);
        let route = match is_busy {
            false => "",
            true if thread.steer(prompt).await?.route == Route::Steered => {
                ", into its running turn"
            }
            true => ", for its next turn",
        };
        Ok(format!(
            "\nyou, to {}{route}:\n{}\n",
            self.screen.name(thread.id()),
            output::quoted(text)
        ))
    }

    /// A thread of this run that has not stopped, by its name or id.
    async fn find(&self, name: &str) -> Result<Thread> {
        let mut live: Vec<ThreadInfo> = self.runtime.threads(None).try_collect().await?;
        live.retain(|thread| thread.root == self.lead.id() && thread.status != Status::Stopped);
        let is_meant = |thread: &&ThreadInfo| {
            thread.name.as_deref() == Some(name) || name.parse() == Ok(thread.id)
        };
        match live.iter().filter(is_meant).collect::<Vec<_>>()[..] {
            [only] => Ok(self.runtime.thread(only.id).await?),
            [] => {
                let names = live.iter().map(|thread| self.screen.name(thread.id));
                bail!(
                    "nobody here is called {name:?}; there are {}",
                    output::list(names, live.len())
                )
            }
            ref several => {
                let ids = several.iter().map(|thread| format!("@{}", thread.id));
                bail!("{name} could mean {}", output::list(ids, several.len()))
            }
        }
    }
}

/// Whether the line was empty, and the next key. With no keyboard it waits for ever.
async fn next_typed(keyboard: &mut Option<Keyboard>) -> (bool, Option<Typed>) {
    match keyboard {
        Some(keyboard) => (keyboard.is_empty(), keyboard.next().await),
        None => std::future::pending().await,
    }
}
