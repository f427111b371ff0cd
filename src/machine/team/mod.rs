//! A team's machine: the roster, the way of its messages, the task board and cleanup.

mod board;
mod cleanup;
mod input;
mod lookup;
mod mail;
mod rest;
mod tasks;

use std::collections::BTreeMap;

use board::Board;
pub(crate) use input::*;
pub(crate) use lookup::{Found, Lookup, TaskPage};

use super::{
    ActorFault, Answer, Caller, Cx, Made, Residence,
    record::{Holder, MemberRecord, Phase, Presence, TaskRecord, TeamRecord, Unseen, Wake, Write},
    thread::{self, Birth, Draft, Role},
};
use crate::domain::{Error, ItemKind, LEAD, Limit, Result, Status, ThreadId, excerpt};

#[derive(Debug)]
pub(crate) struct Team {
    record: TeamRecord,
    /// The latest holder of each name.
    roster: BTreeMap<String, MemberRecord>,
    /// The names of the members that have not stopped.
    live: BTreeMap<ThreadId, String>,
    board: Board,
    await_cleanup: Vec<Caller>,
    /// Members that were woken since the team last made sure of their presence, each with the
    /// probe that has been sent after that, if one has.
    unheard: BTreeMap<ThreadId, Option<u64>>,
    /// Whether the lead has yet to be told who is at work.
    at_work_changed: bool,
}

impl Team {
    pub fn load(record: TeamRecord, members: Vec<MemberRecord>, open: Vec<TaskRecord>) -> Self {
        let live = members.iter().filter(|member| member.presence.status != Status::Stopped);
        Self {
            unheard: BTreeMap::new(),
            at_work_changed: false,
            live: live.map(|member| (member.thread, member.name.clone())).collect(),
            roster: members.into_iter().map(|member| (member.name.clone(), member)).collect(),
            board: Board::load(record.id, record.lead, open),
            record,
            await_cleanup: Vec::new(),
        }
    }

    pub(super) fn recover(&mut self, fault: Option<&ActorFault>, cx: &mut Cx<'_>) {
        // What the previous actor passed on is not stored, so any member may have work on its way.
        for member in self.live.keys().copied().collect::<Vec<_>>() {
            self.unheard.insert(member, None);
            self.review(member, cx);
        }
        self.tell_lead_of_work(cx);
        if let Some(fault) = fault {
            self.on_fault(fault, cx);
        }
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
            cx.signal(self.record.lead, thread::Signal::Deliver(Box::new(notice)));
        }
        let set_aside = fault.set_aside.then(|| fault.cause.clone());
        self.update(|team| (team.told_fault, team.set_aside) = (Some(text), set_aside), cx);
    }

    fn resume(&mut self, cx: &mut Cx<'_>) {
        if self.record.told_fault.is_some() {
            self.update(|team| team.told_fault = None, cx);
        }
    }

    pub(super) fn handle(&mut self, input: Input, cx: &mut Cx<'_>) {
        if self.record.set_aside.is_some() {
            self.update(|team| team.set_aside = None, cx);
        }
        let unseen = match input {
            Input::Call(by, call, caller) => {
                // An enrolment comes by way of the root, and is the lead's or the host's doing.
                let is_leads_own =
                    by == Actor::Thread(self.record.lead) || matches!(call, Call::Enrol(_));
                let answer = self.on_call(by, call, &caller, cx);
                cx.answer(caller, answer);
                (!is_leads_own).then_some(Unseen::Progress)
            }
            Input::Signal(signal) => {
                // The tasks of a member that has stopped are released.
                let releases = matches!(signal, Signal::Presence { .. });
                self.on_signal(signal, cx);
                releases.then_some(Unseen::LooseEnd)
            }
        };
        // In this order, so that the lead knows what is left by the time that it hears of a rest,
        // and of that before it retires the team.
        self.board.tell_changes(unseen, cx);
        self.note_work_on_its_way(cx);
        self.tell_lead_of_work(cx);
        self.advance_cleanup(cx);
        self.board.forget();
    }

    pub(super) fn residence(&self) -> Residence {
        match self.record.phase {
            Phase::Active if self.await_cleanup.is_empty() => Residence::Idle,
            Phase::Active | Phase::Closing | Phase::Retiring => Residence::Busy,
            Phase::Archived { .. } => Residence::Finished,
        }
    }

    fn on_call(
        &mut self,
        by: Actor,
        call: Call,
        caller: &Caller,
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        match call {
            Call::Enrol(birth) => {
                let root = birth.profile.root;
                let answer = self.enrol(*birth, cx);
                match answer {
                    Ok(_) => cx.signal(root, thread::Signal::SeatTaken),
                    Err(_) => cx.post(root, thread::Input::SeatReturned),
                }
                answer
            }
            Call::Message { approves: Some(_), .. } if !self.has_lead_rights(by) => {
                Err(Error::NotLead)
            }
            Call::Message { to, post, asks, approves } => {
                let (to, draft) = self.address(by, &to, &post, cx)?;
                // The lead's message is a request, which it waits for anyway.
                let asks = asks && draft.kind == ItemKind::Message;
                cx.pass(
                    to,
                    thread::Call::Admit(Box::new(Draft { asks, approves, ..draft })),
                    caller,
                )
            }
            Call::Broadcast(post) => self.broadcast(by, &post, cx),
            Call::Roster => {
                Answer::now(self.roster.values().map(MemberRecord::view).collect::<Vec<_>>())
            }
            Call::View { member } => {
                cx.pass(self.member(&member)?.thread, thread::Call::Activity, caller)
            }
            Call::Find { member } => Answer::now(Made::Thread(self.member(&member)?.thread)),
            Call::AddTasks(tasks) => self.add_tasks(by, tasks, cx),
            Call::ListTasks { status, after } => {
                if by == Actor::Thread(self.record.lead) {
                    cx.signal(self.record.lead, thread::Signal::BoardListed);
                }
                Answer::now(self.board.page(TaskPage { status, after }))
            }
            Call::GetTask(task) => Answer::now(self.board.view(self.board.get(task)?)),
            Call::Claim { task, member } => self.claim(by, task, member.as_deref(), cx),
            Call::EndTask { task, status, result } => self.end_task(by, task, status, result, cx),
            Call::AssignTask { task, assignee } => self.assign(by, task, assignee.as_deref(), cx),
            Call::Shutdown { member, force } => {
                if let Phase::Archived { .. } = self.record.phase {
                    return Err(Error::TeamArchived(self.record.id));
                }
                let stop = thread::Call::Stop { force, by: by.into() };
                cx.pass(self.member(&member)?.thread, stop, caller)
            }
            Call::Cleanup { force } => self.cleanup(force, caller, cx),
            Call::Resume => {
                self.resume(cx);
                Answer::now(())
            }
        }
    }

    fn on_signal(&mut self, signal: Signal, cx: &mut Cx<'_>) {
        match signal {
            Signal::Presence { name, thread, presence } => {
                self.on_presence(&name, thread, presence, cx)
            }
            Signal::Heard { member, probe } => self.on_heard(member, probe, cx),
            Signal::Answer { asker, answer } => {
                if self.record.phase == Phase::Active {
                    cx.signal(asker, thread::Signal::Answer(answer));
                }
            }
            Signal::Recount => {
                self.at_work_changed = true;
                self.board.touch_all();
            }
            Signal::Resume => self.resume(cx),
            Signal::LeadFull(full) => self.update(|team| team.lead_full = full, cx),
            Signal::LeadStopped => self.close(cx),
            Signal::Retired { unread, mail_until } => self.archive(unread, mail_until, cx),
        }
    }

    fn enrol(&mut self, birth: Birth, cx: &mut Cx<'_>) -> Result<Answer> {
        self.check_active()?;
        let (thread, name) = (birth.profile.id, birth.profile.name.clone().unwrap_or_default());
        if self.live.values().any(|taken| taken.eq_ignore_ascii_case(&name)) {
            return Err(Error::NameTaken(name));
        }
        cx.policy.limits.check(Limit::TeamMembers, self.live.len() + 1)?;
        let mut birth = birth;
        if let Role::Member { claim: Some(task), .. } = birth.role {
            let task = self.board.claim(task, Holder { thread, name: name.clone() }, cx)?;
            // An item of its own: an agent may have written the task, and the prompt may be the host's.
            let notice = Draft::notice(format!(
                "This task has been claimed for you, as {}:\n{}",
                task.id,
                self.board.brief(task.id)
            ));
            birth.notices.push(Draft { team: Some(self.record.id), wake: Wake::Never, ..notice });
        }
        let at_work = birth.prompt.kind == ItemKind::Request;
        let presence = Presence { status: Status::Starting, busy: true, at_work, full: false };
        let member = MemberRecord { name: name.clone(), thread, presence };
        cx.write(Write::Member(self.record.id, member.clone()));
        self.live.insert(thread, name.clone());
        self.roster.insert(name, member);
        self.review(thread, cx);
        thread::give_birth(birth, cx)
    }

    fn on_presence(&mut self, name: &str, thread: ThreadId, presence: Presence, cx: &mut Cx<'_>) {
        // The name may have passed to a new member.
        let Some(member) = self.roster.get_mut(name).filter(|member| member.thread == thread)
        else {
            return;
        };
        if std::mem::replace(&mut member.presence, presence) != presence {
            cx.write(Write::Member(self.record.id, member.clone()));
        }
        if presence.status == Status::Stopped {
            self.live.remove(&thread);
            self.board.release_all(thread, cx);
        }
        self.review(thread, cx);
    }

    fn update(&mut self, change: impl FnOnce(&mut TeamRecord), cx: &mut Cx<'_>) {
        change(&mut self.record);
        self.store(cx);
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

    fn live_members(&self) -> impl Iterator<Item = &MemberRecord> {
        self.live.values().map(|name| &self.roster[name])
    }

    fn member(&self, name: &str) -> Result<&MemberRecord> {
        self.roster.get(name).ok_or_else(|| self.unknown(name, None))
    }

    /// The lead or member of this name, who must be able to take work.
    fn teammate(&self, name: &str) -> Result<Holder> {
        let thread = match self.roster.get(name) {
            None if name == LEAD => self.record.lead,
            None => return Err(self.unknown(name, Some(LEAD))),
            Some(member) if takes_work(member) => member.thread,
            Some(member) => return Err(Error::Stopped(member.thread)),
        };
        Ok(Holder { thread, name: name.to_owned() })
    }

    fn unknown(&self, name: &str, also: Option<&str>) -> Error {
        let known =
            also.map(str::to_owned).into_iter().chain(self.live.values().cloned()).collect();
        Error::UnknownMember { name: excerpt(name), known }
    }

    /// What the team calls the caller.
    fn name_of(&self, actor: Actor) -> Option<String> {
        match actor {
            Actor::Host => None,
            Actor::Thread(id) if id == self.record.lead => Some(LEAD.to_owned()),
            Actor::Thread(id) => self.live.get(&id).cloned(),
        }
    }

    fn has_lead_rights(&self, actor: Actor) -> bool {
        actor == Actor::Host || actor == Actor::Thread(self.record.lead)
    }
}

fn takes_work(member: &MemberRecord) -> bool {
    !matches!(member.presence.status, Status::Stopping | Status::Stopped)
}
