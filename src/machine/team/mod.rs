//! A team's machine: the roster, the way of its messages, the task board and cleanup.

mod board;
mod cleanup;
mod lookup;
mod mail;
mod rest;
mod roster;
mod tasks;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use board::Board;
pub(crate) use lookup::{Found, Lookup};
use rest::Probe;
use roster::Roster;

use super::{
    ActorFault, Cx,
    message::{
        CalledBy, Caller, Draft, Letter, NewThread, Replied, TeamInput, TeamSignal, ThreadInput,
        ThreadSignal,
        to_team::{
            AddMember, AddTasks, Broadcast, FindMember, GetTask, ListTasks, Shutdown, TeamCall,
            Unread,
        },
        to_thread::Stop,
    },
    record::{Holder, MemberRecord, Phase, Presence, TaskRecord, TeamRecord, Unseen, Wake, Write},
    thread,
};
use crate::domain::{Error, ItemKind, Result, Status, ThreadId, tools::Tasks};

#[derive(Debug)]
pub(crate) struct Team {
    record: TeamRecord,
    roster: Roster,
    board: Board,
    cleanup_callers: Vec<Caller<Unread>>,
    /// The members that were passed work since the team last made sure of their presence.
    unconfirmed: BTreeMap<ThreadId, Probe>,
    /// Whether the lead has yet to be told who is at work.
    at_work_changed: bool,
}

impl Team {
    pub fn load(record: TeamRecord, members: Vec<MemberRecord>, open: Vec<TaskRecord>) -> Self {
        Self {
            roster: Roster::load(record.id, record.lead, members),
            board: Board::load(record.id, record.lead, open),
            record,
            cleanup_callers: Vec::new(),
            unconfirmed: BTreeMap::new(),
            at_work_changed: false,
        }
    }

    /// Takes up the work of a team that was just loaded.
    pub fn recover(&mut self, fault: Option<&ActorFault>, cx: &mut Cx<'_>) {
        // What the previous actor passed on is not stored, so any member may have work on its way.
        for member in self.roster.live().map(|member| member.thread).collect::<Vec<_>>() {
            self.unconfirmed.insert(member, Probe::NotSent);
            self.review(member, cx);
        }
        self.tell_lead_of_work(cx);
        if let Some(fault) = fault {
            self.on_fault(fault, cx);
        }
    }

    /// The driver must first [`preload`](Self::preload) what [`lookup`](Self::lookup) asks for.
    pub fn handle(&mut self, input: TeamInput, cx: &mut Cx<'_>) {
        if self.record.set_aside.take().is_some() {
            self.store(cx);
        }
        let unseen = self.meaning_to_lead(&input);
        match input {
            TeamInput::Call(by, call) => self.on_call(by, call, cx),
            TeamInput::Signal(signal) => self.on_signal(signal, cx),
        }
        // In this order, so that the lead knows what is left by the time that it hears of a rest,
        // and hears of the rest before it retires the team.
        self.board.tell_changes(unseen, cx);
        self.note_work_on_its_way(cx);
        self.tell_lead_of_work(cx);
        self.advance_cleanup(cx);
        self.board.forget();
    }

    pub fn phase(&self) -> &Phase {
        &self.record.phase
    }

    /// Whether a call to cleanup waits for its reply.
    pub fn has_cleanup_callers(&self) -> bool {
        !self.cleanup_callers.is_empty()
    }

    /// What it means to the lead if this input changes the board. None if the lead knows of it.
    fn meaning_to_lead(&self, input: &TeamInput) -> Option<Unseen> {
        match input {
            TeamInput::Call(CalledBy::Thread(id), _) if *id == self.record.lead => None,
            // It comes by way of the root, but it is the lead or the host that spawns.
            TeamInput::Call(_, TeamCall::AddMember(..)) => None,
            TeamInput::Call(..) => Some(Unseen::Progress),
            // The tasks of a member that has stopped are released.
            TeamInput::Signal(TeamSignal::Presence { .. }) => Some(Unseen::LooseEnd),
            TeamInput::Signal(_) => None,
        }
    }

    fn on_call(&mut self, by: CalledBy, call: TeamCall, cx: &mut Cx<'_>) {
        match call {
            TeamCall::AddMember(AddMember(new), caller) => {
                let root = new.profile.root;
                let added = self.add_member(*new, cx);
                match added {
                    Ok(_) => cx.signal(root, ThreadSignal::MemberAdded),
                    Err(_) => cx.post(Letter::Thread(root, ThreadInput::MemberRefused)),
                }
                caller.reply(added, cx);
            }
            TeamCall::GetRoster(_, caller) => caller.reply(Ok(self.roster.view()), cx),
            TeamCall::FindMember(FindMember(name), caller) => {
                caller.reply(self.roster.find(&name), cx)
            }
            TeamCall::Shutdown(call, caller) => {
                caller.reply_or_defer(self.shut_down(by, call, &caller, cx), cx)
            }

            TeamCall::Message(message, caller) => {
                caller.reply_or_defer(self.message(by, message, &caller, cx), cx)
            }
            TeamCall::Broadcast(Broadcast(content), caller) => {
                caller.reply(self.broadcast(by, &content, cx), cx);
            }

            TeamCall::AddTasks(AddTasks(tasks), caller) => {
                caller.reply(self.add_tasks(by, tasks, cx), cx)
            }
            TeamCall::ListTasks(page, caller) => {
                caller.reply(Ok(self.list_tasks(by, page, cx)), cx)
            }
            TeamCall::GetTask(GetTask(task), caller) => {
                caller.reply(self.board.get(task).map(|record| self.board.view(record)), cx);
            }
            TeamCall::Claim(claim, caller) => caller.reply(self.claim(by, claim, cx), cx),
            TeamCall::EndTask(end, caller) => caller.reply(self.end_task(by, end, cx), cx),
            TeamCall::AssignTask(assign, caller) => caller.reply(self.assign(by, assign, cx), cx),

            TeamCall::Cleanup(cleanup, caller) => self.cleanup(cleanup.force, caller, cx),
            TeamCall::Resume(_, caller) => {
                self.resume(cx);
                caller.reply(Ok(()), cx);
            }
        }
    }

    fn on_signal(&mut self, signal: TeamSignal, cx: &mut Cx<'_>) {
        match signal {
            TeamSignal::Presence { name, thread, presence } => {
                self.on_presence(&name, thread, presence, cx);
            }
            TeamSignal::ProbeAnswered { member, probe } => {
                self.on_probe_answered(member, probe, cx)
            }
            TeamSignal::Answer { asker, answer } => {
                if self.record.phase == Phase::Active {
                    cx.signal(asker, ThreadSignal::Answer(answer));
                }
            }
            TeamSignal::Recount => {
                self.at_work_changed = true;
                self.board.touch_all();
            }
            TeamSignal::Resume => self.resume(cx),
            TeamSignal::LeadFull(full) => {
                self.record.lead_full = full;
                self.store(cx);
            }
            TeamSignal::LeadStopped => self.close(cx),
            TeamSignal::Retired { unread, mail_until } => self.archive(unread, mail_until, cx),
        }
    }

    fn add_member(&mut self, mut new: NewThread, cx: &mut Cx<'_>) -> Result<ThreadId> {
        self.check_active()?;
        let thread = new.profile.id;
        let name = new.profile.name.clone().unwrap_or_default();
        self.roster.check_room_for(&name, &cx.policy.limits)?;
        if let Some(task) = new.claim {
            self.board.claim(task, Holder { thread, name: name.clone() }, cx)?;
            // An item of its own: an agent may have written the task, and the prompt may be the host's.
            let brief = self.board.brief(task);
            let notice =
                Draft::notice(format!("This task has been claimed for you, as {task}:\n{brief}"));
            new.notices.push(Draft { team: Some(self.record.id), wake: Wake::Never, ..notice });
        }
        let at_work = new.prompt.kind == ItemKind::Request;
        let presence = Presence { status: Status::Starting, busy: true, at_work, full: false };
        self.roster.add(MemberRecord { name, thread, presence }, cx);
        self.review(thread, cx);
        Ok(thread::create_spawned(new, cx))
    }

    fn on_presence(&mut self, name: &str, thread: ThreadId, presence: Presence, cx: &mut Cx<'_>) {
        if !self.roster.set_presence(name, thread, presence, cx) {
            return;
        }
        if presence.status == Status::Stopped {
            self.board.release_all(thread, cx);
        }
        self.review(thread, cx);
    }

    fn shut_down(
        &self,
        by: CalledBy,
        Shutdown { member, force }: Shutdown,
        caller: &Caller<Status>,
        cx: &mut Cx<'_>,
    ) -> Result<Replied<Status>> {
        if let Phase::Archived { .. } = self.record.phase {
            return Err(Error::TeamArchived(self.record.id));
        }
        Ok(cx.forward(self.roster.find(&member)?, Stop { force, by: by.into() }, caller))
    }

    fn list_tasks(&self, by: CalledBy, page: ListTasks, cx: &mut Cx<'_>) -> Tasks {
        if by == CalledBy::Thread(self.record.lead) {
            cx.signal(self.record.lead, ThreadSignal::BoardListed);
        }
        self.board.page(page)
    }

    /// Tells the lead, unless it has been told just that since the host last resumed the team.
    fn on_fault(&mut self, fault: &ActorFault, cx: &mut Cx<'_>) {
        let effect = if fault.set_aside {
            "does nothing until the host resumes it or it is cleaned up with force"
        } else {
            "gave up a call"
        };
        let text = format!("Your team's actor kept failing, and {effect}: {}", fault.cause);
        if self.record.told_fault.as_ref() != Some(&text) {
            let notice = Draft { team: Some(self.record.id), ..Draft::notice(text.clone()) };
            cx.signal(self.record.lead, ThreadSignal::Deliver(Box::new(notice)));
        }
        self.record.told_fault = Some(text);
        self.record.set_aside = fault.set_aside.then(|| fault.cause.clone());
        self.store(cx);
    }

    fn resume(&mut self, cx: &mut Cx<'_>) {
        if self.record.told_fault.take().is_some() {
            self.store(cx);
        }
    }

    fn store(&self, cx: &mut Cx<'_>) {
        cx.write(Write::Team(Box::new(self.record.clone())));
    }

    fn check_active(&self) -> Result<()> {
        if self.record.phase == Phase::Active {
            Ok(())
        } else {
            Err(Error::TeamArchived(self.record.id))
        }
    }

    fn has_lead_rights(&self, by: CalledBy) -> bool {
        by == CalledBy::Host || by == CalledBy::Thread(self.record.lead)
    }
}
