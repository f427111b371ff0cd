//! A team's machine: the roster, the way of its messages, the task board and cleanup.

mod board;
mod cleanup;
mod input;
mod mail;
mod tasks;

use std::collections::BTreeMap;

use board::Board;
pub(crate) use input::*;

use super::{
    Answer, Caller, Cx, Made, Residence,
    record::{Holder, MemberRecord, Phase, Presence, TaskRecord, TeamRecord, Wake, Write},
    thread::{self, Birth, Draft, Role},
};
use crate::domain::{Error, ItemKind, LEAD, Limit, Result, Sender, Status, ThreadId, excerpt};

#[derive(Debug)]
pub(crate) struct Team {
    record: TeamRecord,
    /// The latest holder of each name.
    roster: BTreeMap<String, MemberRecord>,
    /// The names of the members that have not stopped.
    live: BTreeMap<ThreadId, String>,
    board: Board,
    await_cleanup: Vec<Caller>,
    /// Members that were sent something since the team last made sure of their presence. The
    /// number tells one such letter from the next.
    unheard: BTreeMap<ThreadId, u64>,
}

impl Team {
    pub fn load(record: TeamRecord, members: Vec<MemberRecord>, tasks: Vec<TaskRecord>) -> Self {
        let live = members.iter().filter(|member| member.presence.status != Status::Stopped);
        Self {
            unheard: live.clone().map(|member| (member.thread, 0)).collect(),
            live: live.map(|member| (member.thread, member.name.clone())).collect(),
            roster: members.into_iter().map(|member| (member.name.clone(), member)).collect(),
            board: Board::load(record.id, tasks),
            record,
            await_cleanup: Vec::new(),
        }
    }

    pub(super) fn recover(&mut self, fault: Option<&str>, cx: &mut Cx<'_>) {
        if let Some(fault) = fault {
            let text = format!("Your team's actor kept failing, and gave up one call: {fault}");
            let notice = Draft::new(ItemKind::Notice, Sender::Runtime, text.into());
            let notice = Draft { team: Some(self.record.id), ..notice };
            cx.signal(self.record.lead, thread::Signal::Deliver(Box::new(notice)));
        }
    }

    pub(super) fn handle(&mut self, input: Input, cx: &mut Cx<'_>) {
        match input {
            Input::Call(by, call, caller) => {
                let answer = self.on_call(by, call, &caller, cx);
                cx.answer(caller, answer);
            }
            Input::Signal(signal) => {
                self.on_signal(signal, cx);
                self.advance_rest(cx);
            }
        }
        self.note_unheard(cx);
        self.advance_cleanup(cx);
    }

    pub(super) fn residence(&self) -> Residence {
        match self.record.phase {
            Phase::Active => Residence::Idle,
            Phase::Closing | Phase::Retiring => Residence::Busy,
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
            Call::Message { to, text, wake, approves, rallies } => {
                let (to, draft) = self.address(by, &to, text, wake, &rallies, cx)?;
                cx.pass(to, thread::Call::Admit(Box::new(Draft { approves, ..draft })), caller)
            }
            Call::Broadcast { text, wake, rallies } => {
                self.broadcast(by, &text, wake, &rallies, cx)
            }
            Call::Roster => {
                Answer::now(self.roster.values().map(MemberRecord::view).collect::<Vec<_>>())
            }
            Call::View { member } => {
                cx.pass(self.member(&member)?.thread, thread::Call::Activity, caller)
            }
            Call::Find { member } => Answer::now(Made::Thread(self.member(&member)?.thread)),
            Call::AddTasks(tasks) => self.add_tasks(by, tasks, cx),
            Call::ListTasks { status, after } => Answer::now(self.board.page(status, after)),
            Call::Claim { task, member } => self.claim(by, task, member.as_deref(), cx),
            Call::EndTask { task, status } => self.end_task(by, task, status, cx),
            Call::Shutdown { member, force } => {
                if let Phase::Archived { .. } = self.record.phase {
                    return Err(Error::TeamArchived(self.record.id));
                }
                let stop = thread::Call::Stop { force, by: by.into() };
                cx.pass(self.member(&member)?.thread, stop, caller)
            }
            Call::Cleanup { force } => self.cleanup(by, force, caller, cx),
            Call::ResumeCleanup { heard, letter } => {
                if self.unheard.get(&heard) == Some(&letter) {
                    self.unheard.remove(&heard);
                }
                self.cleanup(by, false, caller, cx)
            }
        }
    }

    fn on_signal(&mut self, signal: Signal, cx: &mut Cx<'_>) {
        match signal {
            Signal::Presence { name, thread, presence } => {
                self.on_presence(&name, thread, presence, cx)
            }
            Signal::ReplyHeld => self.update(|team| team.replies_held = true, cx),
            Signal::LeadFull(full) => self.update(|team| team.lead_full = full, cx),
            Signal::LeadStopped => self.close(cx),
            Signal::Retired { unread } => self.archive(unread, cx),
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
            let text =
                format!("This task has been claimed for you, as {}:\n{}", task.id, task.content);
            let notice = Draft::new(ItemKind::Notice, Sender::Runtime, text.into());
            birth.notices.push(Draft { team: Some(self.record.id), wake: Wake::Never, ..notice });
        }
        let presence = Presence { status: Status::Starting, busy: true, full: false };
        let member = MemberRecord { name: name.clone(), thread, presence };
        cx.write(Write::Member(self.record.id, member.clone()));
        self.live.insert(thread, name.clone());
        self.roster.insert(name, member);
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
            self.unheard.remove(&thread);
            self.board.release(thread, cx);
        }
    }

    fn advance_rest(&mut self, cx: &mut Cx<'_>) {
        let at_work = |member: &MemberRecord| {
            matches!(member.presence.status, Status::Starting | Status::Working | Status::Stopping)
        };
        if self.record.replies_held && !self.live_members().any(at_work) {
            self.update(|team| team.replies_held = false, cx);
            cx.signal(self.record.lead, thread::Signal::TeamRests);
        }
    }

    fn update(&mut self, change: impl FnOnce(&mut TeamRecord), cx: &mut Cx<'_>) {
        change(&mut self.record);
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
