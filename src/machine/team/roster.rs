//! Who is in a team, under which name, and what each last said of itself.

use std::collections::BTreeMap;

use crate::{
    domain::{Error, LEAD, Limit, Limits, Member, Result, Status, TeamId, ThreadId, excerpt},
    machine::{
        Cx,
        message::CalledBy,
        record::{Holder, MemberRecord, Presence, Write},
    },
};

#[derive(Debug)]
pub(super) struct Roster {
    team: TeamId,
    lead: ThreadId,
    /// The latest holder of each name.
    by_name: BTreeMap<String, MemberRecord>,
    /// The names of the members that have not stopped.
    live: BTreeMap<ThreadId, String>,
}

impl Roster {
    pub fn load(team: TeamId, lead: ThreadId, members: Vec<MemberRecord>) -> Self {
        let live = members.iter().filter(|member| member.presence.status != Status::Stopped);
        let live = live.map(|member| (member.thread, member.name.clone())).collect();
        let by_name = members.into_iter().map(|member| (member.name.clone(), member)).collect();
        Self { team, lead, by_name, live }
    }

    pub fn check_room_for(&self, name: &str, limits: &Limits) -> Result<()> {
        if self.live.values().any(|taken| taken.eq_ignore_ascii_case(name)) {
            return Err(Error::NameTaken(name.to_owned()));
        }
        limits.check(Limit::TeamMembers, self.live.len() + 1)
    }

    pub fn add(&mut self, member: MemberRecord, cx: &mut Cx<'_>) {
        cx.write(Write::Member(self.team, member.clone()));
        self.live.insert(member.thread, member.name.clone());
        self.by_name.insert(member.name.clone(), member);
    }

    /// Returns false, and does nothing, if the name has passed to a new member.
    pub fn set_presence(
        &mut self,
        name: &str,
        thread: ThreadId,
        presence: Presence,
        cx: &mut Cx<'_>,
    ) -> bool {
        let Some(member) = self.by_name.get_mut(name).filter(|member| member.thread == thread)
        else {
            return false;
        };
        if member.presence != presence {
            member.presence = presence;
            cx.write(Write::Member(self.team, member.clone()));
        }
        if presence.status == Status::Stopped {
            self.live.remove(&thread);
        }
        true
    }

    /// None if it has stopped.
    pub fn presence_of(&self, member: ThreadId) -> Option<Presence> {
        self.live.get(&member).map(|name| self.by_name[name].presence)
    }

    /// The latest holder of each name, in the order of the names.
    pub fn all(&self) -> impl Iterator<Item = &MemberRecord> {
        self.by_name.values()
    }

    pub fn view(&self) -> Vec<Member> {
        self.all().map(MemberRecord::view).collect()
    }

    /// The members that have not stopped, oldest first.
    pub fn live(&self) -> impl Iterator<Item = &MemberRecord> {
        self.live.values().map(|name| &self.by_name[name])
    }

    /// The latest member of this name, even if it has stopped.
    pub fn find(&self, name: &str) -> Result<ThreadId> {
        match self.by_name.get(name) {
            Some(member) => Ok(member.thread),
            None => Err(self.unknown(name, Vec::new())),
        }
    }

    /// The lead or member of this name, who must be able to take work.
    pub fn teammate(&self, name: &str) -> Result<Holder> {
        let thread = match self.by_name.get(name) {
            None if name == LEAD => self.lead,
            None => return Err(self.unknown(name, vec![LEAD.to_owned()])),
            Some(member) if member.takes_work() => member.thread,
            Some(member) => return Err(Error::Stopped(member.thread)),
        };
        Ok(Holder { thread, name: name.to_owned() })
    }

    fn unknown(&self, name: &str, mut known: Vec<String>) -> Error {
        known.extend(self.live.values().cloned());
        Error::UnknownMember { name: excerpt(name), known }
    }

    /// What the team calls the caller.
    pub fn name_of(&self, caller: CalledBy) -> Option<String> {
        match caller {
            CalledBy::Host => None,
            CalledBy::Thread(id) if id == self.lead => Some(LEAD.to_owned()),
            CalledBy::Thread(id) => self.live.get(&id).cloned(),
        }
    }
}
