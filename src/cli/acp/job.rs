//! One prompt, from the editor's request to its response. The tree runs only meanwhile.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use teamwake::{
    BudgetBound, Event, EventKind, ItemId, Outcome, OutcomeStatus, Question, Request, Scope,
    Status, TeamId, ThreadId,
};
use tokio_util::sync::CancellationToken;

use super::{
    board,
    editor::fenced,
    members::Members,
    permissions::Permissions,
    questions::Questions,
    sessions::{Session, State},
};
use crate::{
    leads,
    output::{self, brief},
    report::Report,
    waiting::{DECLINE, Response, Waiting},
};

/// How often the lead's transcript is read while it works. The end of a tool call is no event.
const READ_EVERY: Duration = Duration::from_millis(250);
const EVENTS_AT_ONCE: usize = 256;

enum End {
    Outcome(Outcome),
    OutOfBudget(BudgetBound),
    /// The user wants to write the answer to this question. The request stays open.
    ToAnswer(Question, ItemId),
    Cancelled,
}

struct Job<'a> {
    session: &'a Session,
    state: &'a mut State,
    events: BoxStream<'static, Vec<teamwake::Result<Event>>>,
    /// The number of the last event that was read.
    seen: u64,
    tree: HashMap<ThreadId, Known>,
    /// The teams whose boards make up the plan.
    teams: BTreeSet<TeamId>,
    members: Members,
    permissions: Permissions,
    questions: Questions,
    /// Whether the tree has been suspended, and only its last events are left to show.
    has_ended: bool,
}

struct Known {
    name: String,
    agent: String,
    status: Status,
    /// What has run out, if it is parked for want of budget.
    out_of: Option<BudgetBound>,
}

/// Returns the `stopReason`.
pub async fn run(
    session: &Session,
    state: &mut State,
    prompt: String,
    cancelled: &CancellationToken,
) -> Result<&'static str> {
    if cancelled.is_cancelled() {
        return Ok("cancelled");
    }
    state.conversation.on_prompt();
    if let Some(remark) = state.remark.take() {
        session.editor.note(&remark)?;
    }
    let mut job = Job::new(session, state).await?;
    let request = job.begin(prompt).await?;
    let mut end = job.follow(&request, cancelled).await;
    if matches!(end, Ok(End::ToAnswer(..))) {
        leads::suspend_and_wait(&session.runtime, &session.lead).await?;
        // An editor may dismiss its requests for permission just before it cancels the prompt.
        if cancelled.is_cancelled() {
            end = Ok(End::Cancelled);
        }
    }
    if matches!(end, Ok(End::Cancelled)) {
        request.withdraw().await?;
        session.lead.interrupt(Scope::Tree).await?;
    }
    // Even after a success, since nobody would see an approval.
    leads::suspend_and_wait(&session.runtime, &session.lead).await?;
    job.finish(end?).await
}

impl<'a> Job<'a> {
    async fn new(session: &'a Session, state: &'a mut State) -> Result<Self> {
        let Session { runtime, lead, editor, .. } = session;
        let seen = runtime.last_event();
        let mut job = Self {
            session,
            state,
            events: runtime.events(seen).ready_chunks(EVENTS_AT_ONCE).boxed(),
            seen,
            tree: HashMap::new(),
            teams: BTreeSet::new(),
            members: Members::new(editor.clone()),
            permissions: Permissions::new(runtime.clone(), editor.clone()),
            questions: Questions::new(runtime.clone(), editor.clone()),
            has_ended: false,
        };
        let mut threads = runtime.threads(None);
        while let Some(thread) = threads.try_next().await? {
            if thread.root == lead.id() {
                job.teams.extend(thread.leads);
                job.add(thread.id, thread.name, thread.agent, thread.status);
            }
        }
        Ok(job)
    }

    fn add(&mut self, id: ThreadId, name: Option<String>, agent: String, status: Status) {
        let name = name.unwrap_or_else(|| id.to_string());
        self.tree.insert(id, Known { name, agent, status, out_of: None });
    }

    /// Takes the user's message as the answer that was asked for, or else as a prompt to the lead.
    async fn begin(&mut self, message: String) -> Result<Request> {
        let Session { runtime, lead, editor, .. } = self.session;
        if let Some((question, request)) = self.state.to_answer.clone() {
            // If the answer is refused, the next message is the answer again.
            let was_open =
                Response::read(&message, &question.options).send(runtime, question.id).await?;
            self.state.to_answer = None;
            if was_open {
                return Ok(runtime.request(request).await?);
            }
            editor.note("That question no longer waits, so your message goes to the lead.")?;
        }
        Ok(lead.prompt(message).await?)
    }

    async fn follow(&mut self, request: &Request, cancelled: &CancellationToken) -> Result<End> {
        let Session { runtime, lead, .. } = self.session;
        lead.resume(Scope::Tree).await?;
        for agent in runtime.agents() {
            if let Some(until) = agent.rate_limited_until {
                self.tell_of_rate_limit(&agent.name, until)?;
            }
        }
        for approval in runtime.approvals().await? {
            if self.tree.contains_key(&approval.thread()) {
                self.permissions.ask(&approval, &self.state.always).await?;
            }
        }
        for question in runtime.questions().await? {
            self.ask(question).await?;
        }
        for thread in self.tree.keys().copied().collect::<Vec<_>>() {
            self.tell_of_reminder(thread).await?;
        }
        let mut outcome = std::pin::pin!(request.outcome());
        loop {
            let lead_works =
                self.tree.get(&lead.id()).is_some_and(|lead| lead.status == Status::Working);
            tokio::select! {
                biased;
                () = cancelled.cancelled() => return Ok(End::Cancelled),
                outcome = &mut outcome => return Ok(End::Outcome(outcome?)),
                choice = self.permissions.next_choice() => {
                    self.permissions.act_on(choice, &mut self.state.always).await?;
                }
                choice = self.questions.next_choice() => {
                    if let Some(question) = self.questions.act_on(choice).await? {
                        return Ok(End::ToAnswer(question, request.id()));
                    }
                }
                events = self.events.next() => self.show(events).await?,
                () = tokio::time::sleep(READ_EVERY), if lead_works => self.show_lead().await?,
            }
            if let Some(bound) = self.budget_that_holds_all() {
                return Ok(End::OutOfBudget(bound));
            }
        }
    }

    fn budget_that_holds_all(&self) -> Option<BudgetBound> {
        use Status::{Blocked, Checking, Starting, Stopping, Working};
        let moves = |(thread, known): (&ThreadId, &Known)| match known.status {
            Blocked => !self.questions.has_one_of(*thread),
            status => matches!(status, Starting | Working | Checking | Stopping),
        };
        if self.tree.iter().any(moves) {
            return None;
        }
        self.tree.values().find_map(|known| known.out_of)
    }

    async fn show_lead(&mut self) -> Result<()> {
        self.state.conversation.catch_up(&self.session.lead, &self.session.editor).await
    }

    async fn show(&mut self, events: Option<Vec<teamwake::Result<Event>>>) -> Result<()> {
        // What the lead said comes before what has followed from it.
        self.show_lead().await?;
        let mut has_board_changed = false;
        for event in events.context("the runtime has ended")? {
            let Event { seq, kind, .. } = event?;
            self.seen = seq;
            has_board_changed |=
                matches!(&kind, EventKind::TaskChanged { team, .. } if self.teams.contains(team));
            self.on_event(kind).await?;
        }
        if has_board_changed {
            board::show(&self.session.runtime, &self.teams, &self.session.editor).await?;
        }
        Ok(())
    }

    async fn on_event(&mut self, event: EventKind) -> Result<()> {
        let Session { runtime, lead, .. } = self.session;
        match event {
            EventKind::ThreadCreated { thread, name, agent, parent: Some(parent), .. }
                if self.tree.contains_key(&parent) =>
            {
                self.add(thread, name, agent, Status::Starting);
            }
            EventKind::TeamCreated { team, lead, .. } if self.tree.contains_key(&lead) => {
                self.teams.insert(team);
            }
            EventKind::StatusChanged { thread, status, .. } => {
                if status == Status::Paused && !self.has_ended {
                    self.tell_of(thread, &format!("is paused until `teamwake resume {thread}`."))?;
                }
                if status == Status::Checking {
                    self.inform_of(thread, "waits for the check of its work.")?;
                }
                if let Some(known) = self.tree.get_mut(&thread) {
                    known.status = status;
                    known.out_of = known.out_of.filter(|_| status == Status::Parked);
                }
            }
            EventKind::BudgetExhausted { thread, bound, .. } => {
                if let Some(known) = self.tree.get_mut(&thread) {
                    known.out_of = bound;
                }
            }
            EventKind::TurnStarted { turn, .. } if turn.thread() != lead.id() => {
                if let Some(known) = self.tree.get(&turn.thread()) {
                    self.members.on_started(turn, known.name.clone())?;
                }
            }
            EventKind::Progress { turn, progress, .. } => {
                self.members.on_progress(turn, &progress)?
            }
            EventKind::TurnEnded { turn, .. } if self.tree.contains_key(&turn.thread()) => {
                if let Some(end) = runtime.turn(turn).await?.end {
                    self.members.on_ended(turn, &end)?;
                }
            }
            EventKind::ApprovalRequested { approval, .. }
                if self.tree.contains_key(&approval.thread()) =>
            {
                self.permissions.ask(&approval, &self.state.always).await?;
            }
            EventKind::ApprovalEnded { approval, verdict, .. } => {
                self.permissions.on_ended(approval, verdict)?;
            }
            EventKind::QuestionAsked { question, .. } if !self.has_ended => {
                self.ask(question).await?
            }
            EventKind::QuestionEnded { question, end, .. } => {
                self.questions.on_ended(question, end)?
            }
            EventKind::TimerSet { timer, .. } if self.tree.contains_key(&timer.thread()) => {
                self.tell_of_reminder(timer.thread()).await?;
            }
            EventKind::WorkChecked { thread, task, refusal: None, .. } => {
                self.inform_of(thread, &output::checked(task, None))?;
            }
            EventKind::WorkChecked { thread, task, refusal, .. } => {
                self.tell_of(thread, &output::checked(task, refusal.as_deref()))?;
            }
            EventKind::RateLimited { agent, until, .. } => {
                self.tell_of_rate_limit(&agent, until)?
            }
            EventKind::SessionFailed { thread, cause, .. } => {
                self.tell_of(thread, &format!("could not start: {}", brief(&cause, 500)))?;
            }
            EventKind::SessionWarning { thread, cause, .. } => {
                self.tell_of(thread, &format!("has a warning: {}", brief(&cause, 500)))?;
            }
            EventKind::SessionLost { thread, .. } => {
                self.tell_of(thread, "has lost its conversation, and begins a new one.")?;
            }
            EventKind::TurnStalled { turn, .. } => {
                self.tell_of(turn.thread(), "has been silent for a long time.")?;
            }
            _ => {}
        }
        Ok(())
    }

    async fn ask(&mut self, question: Question) -> Result<()> {
        let Some(Known { name, .. }) = self.tree.get(&question.thread) else { return Ok(()) };
        self.questions.ask(question, name).await
    }

    async fn tell_of_reminder(&mut self, thread: ThreadId) -> Result<()> {
        let info = self.session.runtime.thread(thread).await?.info().await?;
        let Some(at) = info.reminder_at else { return Ok(()) };
        self.inform_of(thread, &output::reminder(at))
    }

    fn inform_of(&self, thread: ThreadId, what: &str) -> Result<()> {
        let Some(Known { name, .. }) = self.tree.get(&thread) else { return Ok(()) };
        self.session.editor.inform(&format!("{name} {what}"))
    }

    fn tell_of(&self, thread: ThreadId, what: &str) -> Result<()> {
        let Some(Known { name, .. }) = self.tree.get(&thread) else { return Ok(()) };
        self.session.editor.alert(&format!("{name} {what}"))
    }

    fn tell_of_rate_limit(&self, agent: &str, until: teamwake::Timestamp) -> Result<()> {
        if !self.tree.values().any(|known| known.agent == agent) {
            return Ok(());
        }
        self.session.editor.alert(&format!("{agent} {}", output::rate_limit(agent, until)))
    }

    async fn finish(mut self, end: End) -> Result<&'static str> {
        let Session { runtime, lead, editor, .. } = self.session;
        self.has_ended = true;
        let last = runtime.last_event();
        while self.seen < last {
            let events = self.events.next().await;
            self.show(events).await?;
        }
        self.show_lead().await?;
        self.members.end_all()?;
        self.permissions.end_all()?;
        self.questions.put_off_all()?;

        let typing = self.session.typing()?;
        let (outcome, stop_reason) = match end {
            End::Cancelled => return Ok("cancelled"),
            End::ToAnswer(question, request) => {
                let text = Waiting::Question(question.clone()).describe(runtime).await?;
                editor.note(&format!(
                    "The job is not finished. Your next message is the answer to this, or \
                     `{DECLINE}`, and the team then goes on.\n\n{}",
                    fenced("", &text)
                ))?;
                self.state.to_answer = Some((question, request));
                return Ok("end_turn");
            }
            End::Outcome(outcome) => {
                if outcome.provenance.status != OutcomeStatus::Completed {
                    // The lead's last reply may follow the cause, and has been shown.
                    let cause =
                        outcome.text.split("\n\nIts last reply:").next().unwrap_or_default();
                    let status = outcome.provenance.status;
                    editor.note(&format!(
                        "The job has ended as {status}: {cause}\n\nSend a message to try again."
                    ))?;
                }
                (Some(outcome), "end_turn")
            }
            End::OutOfBudget(bound) => {
                let (flag, stop_reason) = match bound {
                    BudgetBound::Turns(_) => ("--max-turns N", "max_turn_requests"),
                    BudgetBound::Tokens(_) => ("--max-tokens N", "max_tokens"),
                    _ => ("--max-cost DOLLARS", "max_tokens"),
                };
                editor.note(&format!(
                    "The budget of {bound} is used up. To go on, raise it with `teamwake budget {} \
                     {flag}{}`, and send a message.",
                    lead.id(),
                    typing.flags
                ))?;
                (None, stop_reason)
            }
        };
        let report = Report::read(runtime, lead, outcome.as_ref()).await?;
        // A lead that has only talked has nothing to report.
        if self.tree.len() > 1 || !report.left.is_empty() || !report.questions.is_empty() {
            let text = report.text(&typing, "ask the lead, here");
            editor.say(&format!("\n\n{}\n", fenced("", &text)))?;
        }
        Ok(stop_reason)
    }
}
