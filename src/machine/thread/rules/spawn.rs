//! Creating threads, and giving children work.
//!
//! A spawn is checked by the parent, then by the root (room in the tree), then by the team if it
//! has one. The last of them writes the thread, so a refusal stores nothing. The new thread starts no
//! turn until its parent has adopted it. So it cannot miss a pause or a stop that the parent has had.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::checks::plan_has_no_schema;
use crate::{
    domain::{
        Error, EventKind, ItemKind, LEAD, Limit, Origin, Result, Scope, Sender, TeamId, ThreadId,
        Worktree, check_name, check_schema, excerpt,
    },
    machine::{
        Cx,
        message::{
            ActedBy, Admitted, Caller, Draft, NewThread, Options, Replied, SpawnAs, ThreadSignal,
            act::{Request, Spawn},
            to_team::AddMember,
            to_thread::{Admit, CreateDescendant},
        },
        record::{Life, Profile, TeamRef, ThreadRecord, Write},
        thread::{Thread, life::Move, session::check_setting},
    },
};

/// Creates a thread that has no parent.
pub(crate) fn create_root(agent: String, options: Options, cx: &mut Cx<'_>) -> Result<ThreadId> {
    if options.external {
        check_name(&agent, true)?;
    } else {
        cx.agents.registry().get(&agent)?;
    }
    check_options(&options, true)?;
    let Options { name, model, mode, cwd, metadata, budget, tenant, external, .. } = options;
    if let Some(budget) = &budget {
        budget.validate()?;
    }
    if let Some(tenant) = &tenant {
        check_name(tenant, true)?;
        cx.add_tenant(tenant);
    }
    let id = ThreadId(cx.ids.next());
    let mut record = ThreadRecord::default();
    record.session.model = model;
    record.session.mode = mode;
    record.root.budget = budget;
    let profile =
        Profile { name, cwd, metadata, tenant, external, ..Profile::root(id, agent, cx.now) };
    create(profile, record, Vec::new(), cx);
    Ok(id)
}

/// Writes a spawned thread with its first request, and tells its parent.
pub(crate) fn create_spawned(new: NewThread, cx: &mut Cx<'_>) -> ThreadId {
    let NewThread { profile, model, mode, needs_plan, group, prompt, notices, claim: _ } = new;
    let child = profile.id;
    if let Some(parent) = profile.parent {
        let asked = prompt.kind == ItemKind::Request;
        cx.write(Write::Child(parent, child));
        cx.signal(parent, ThreadSignal::Adopt { child, group, asked });
    }
    let mut record = ThreadRecord { life: Life::Spawned, ..ThreadRecord::default() };
    record.session.model = model;
    record.session.mode = mode;
    record.approvals.needs_plan = needs_plan;
    create(profile, record, [prompt].into_iter().chain(notices).collect(), cx);
    child
}

fn create(profile: Profile, mut record: ThreadRecord, items: Vec<Draft>, cx: &mut Cx<'_>) {
    cx.emit(EventKind::ThreadCreated {
        thread: profile.id,
        name: profile.name.clone(),
        agent: profile.agent.clone(),
        parent: profile.parent,
        team: profile.team_id(),
    });
    if record.session.model.is_none() {
        record.session.model = cx.next_in_pool(&profile.agent);
    }
    let mut thread = Thread::load(profile, record, Vec::new());
    cx.write(Write::Profile(thread.profile.clone()));
    for mut item in items {
        if item.kind.is_request() {
            thread.settle_schema(&mut item, cx).expect("the parent has checked its schema");
        }
        thread.inbox.admit(item, cx);
    }
    thread.publish_first(cx);
}

impl Thread {
    /// The parent's checks.
    pub(super) fn spawn(
        &mut self,
        by: ActedBy,
        spawn: Spawn,
        caller: &Caller<ThreadId>,
        cx: &mut Cx<'_>,
    ) -> Result<Replied<ThreadId>> {
        let Spawn { options, prompt, role } = spawn;
        let (team, claim) = match role {
            SpawnAs::Child => (None, None),
            SpawnAs::Member { team, claim } => (Some(self.team_to_spawn_in(team)?), claim),
        };
        self.life.check_takes_work()?;
        if self.approvals.needs_plan() {
            return Err(Error::PlanNotApproved);
        }
        check_options(&options, false)?;
        cx.policy.limits.check_body(&prompt)?;
        cx.policy.limits.check(Limit::TreeDepth, self.profile.depth + 1)?;
        let agent = options.agent.clone().unwrap_or_else(|| self.profile.agent.clone());
        if by != ActedBy::Host {
            self.check_may_spawn(&agent, cx)?;
        }
        cx.agents.registry().get(&agent)?;

        // A mode means something only to the agent that it was chosen for.
        let inherited_mode = if agent == self.profile.agent { self.session.mode() } else { None };
        let profile = self.child_profile(agent, team, &options, cx);
        let kind = if by == ActedBy::Host { ItemKind::Prompt } else { ItemKind::Request };
        let is_from_lead = profile.team.is_some() && by != ActedBy::Host;
        let prompt = Draft {
            from_name: is_from_lead.then(|| LEAD.to_owned()),
            team: profile.team_id(),
            reply_schema: options.reply_schema,
            ..Draft::new(kind, by.into(), prompt)
        };
        let new = NewThread {
            profile,
            model: options.model,
            mode: options.mode.or(inherited_mode),
            needs_plan: options.needs_plan,
            group: options.group,
            prompt,
            notices: Vec::new(),
            claim,
        };
        Ok(cx.forward(self.profile.root, CreateDescendant(Box::new(new)), caller))
    }

    fn check_may_spawn(&self, agent: &str, cx: &Cx<'_>) -> Result<()> {
        let role = &cx.agents.spec(&self.profile.agent).role;
        // An external thread's agent is only a label, which a role may happen to share.
        if self.profile.external || role.allows_spawning(agent) {
            return Ok(());
        }
        let allowed = role.may_spawn.clone().unwrap_or_default();
        Err(Error::SpawnDenied { agent: excerpt(agent), allowed })
    }

    fn team_to_spawn_in(&self, wanted: Option<TeamId>) -> Result<TeamRef> {
        let led = self.teams().led()?.clone();
        let wanted = wanted.unwrap_or(led.id);
        if self.lead.active_team() == Some(wanted) {
            Ok(led)
        } else {
            Err(Error::TeamArchived(wanted))
        }
    }

    fn child_profile(
        &self,
        agent: String,
        team: Option<TeamRef>,
        options: &Options,
        cx: &mut Cx<'_>,
    ) -> Profile {
        let parent = &*self.profile;
        // An external agent has no policy here, and so bounds nobody's.
        let parents_agent = (!parent.external).then_some(&parent.agent);
        let mut child = Profile {
            id: ThreadId(cx.ids.next()),
            name: options.name.clone(),
            agent,
            parent: Some(parent.id),
            root: parent.root,
            depth: parent.depth + 1,
            team,
            ancestors: parent.ancestors.iter().chain(parents_agent).cloned().collect(),
            external: false,
            tenant: parent.tenant.clone(),
            cwd: options.cwd.clone().or_else(|| parent.cwd.clone()),
            worktree: None,
            project: if options.cwd.is_none() { parent.project.clone() } else { None },
            metadata: options.metadata.clone(),
            created_at: cx.now,
        };
        if let (Some(origin), Some(dir), Some(team), Some(name)) =
            (&options.origin, &cx.policy.worktree_dir, &child.team, &child.name)
        {
            let (worktree, cwd) = plan_worktree(origin.clone(), dir, &team.name, name, cx.rng);
            child.worktree = Some(worktree);
            child.project = parent.project.clone().or_else(|| parent.cwd.clone());
            child.cwd = Some(cwd);
        }
        child
    }

    /// The root's check. It creates a child itself, and leaves a member to its team.
    pub(super) fn create_descendant(
        &mut self,
        new: Box<NewThread>,
        caller: &Caller<ThreadId>,
        cx: &mut Cx<'_>,
    ) -> Result<Replied<ThreadId>> {
        let root = self.as_root();
        root.check_room(cx.policy)?;
        if let Some(team) = new.profile.team_id() {
            root.reserve();
            return Ok(cx.forward(team, AddMember(new), caller));
        }
        root.add_descendant();
        Ok(Replied::Now(create_spawned(*new, cx)))
    }

    pub(super) fn adopt(
        &mut self,
        child: ThreadId,
        group: Option<String>,
        asked: bool,
        cx: &mut Cx<'_>,
    ) {
        self.parent.adopt(child, group, asked);
        if let Some(member) = &mut self.member {
            member.on_call_landed();
        }
        let signal = if self.life.takes_work() {
            ThreadSignal::Adopted { paused: self.holds.is_tree_paused() }
        } else {
            ThreadSignal::Stop { deadline: cx.now }
        };
        cx.signal(child, signal);
    }

    pub(super) fn on_adopted(&mut self, paused: bool, cx: &mut Cx<'_>) {
        let is_now_live = self.life.apply(Move::Adopt, cx);
        if is_now_live && paused {
            self.holds.pause(Scope::Tree);
        }
    }

    pub(super) fn request(
        &mut self,
        Request { child, text }: Request,
        caller: &Caller<Admitted>,
        cx: &mut Cx<'_>,
    ) -> Result<Replied<Admitted>> {
        cx.policy.limits.check_body(&text)?;
        let draft = Draft {
            exchange_count: Some(self.exchanges.send_to(child)),
            ..Draft::new(ItemKind::Request, Sender::Thread(self.id()), text)
        };
        Ok(cx.forward(child, Admit(Box::new(draft)), caller))
    }
}

pub(super) fn check_metadata(metadata: &BTreeMap<String, String>) -> Result<()> {
    let bytes = metadata.iter().map(|(key, value)| key.len() + value.len()).sum();
    check_setting("metadata", bytes)
}

fn check_options(options: &Options, is_root: bool) -> Result<()> {
    if let Some(name) = &options.name {
        check_name(name, is_root)?;
    }
    if let Some(group) = &options.group {
        check_name(group, true)?;
    }
    if options.cwd.as_ref().is_some_and(|cwd| cwd.to_str().is_none()) {
        return Err(Error::InvalidArgument("the directory's path is not valid UTF-8".into()));
    }
    match &options.reply_schema {
        Some(_) if options.needs_plan => return Err(plan_has_no_schema()),
        Some(schema) => check_schema(schema)?,
        None => {}
    }
    check_setting("the model", options.model.as_ref().map_or(0, String::len))?;
    check_setting("the mode", options.mode.as_ref().map_or(0, String::len))?;
    check_metadata(&options.metadata)
}

/// Names a member's worktree, which is made when the member first runs, and its directory there.
fn plan_worktree(
    origin: Origin,
    dir: &Path,
    team: &str,
    member: &str,
    rng: &mut fastrand::Rng,
) -> (Worktree, PathBuf) {
    // Git restricts dots in the name of a branch.
    let team = team.replace('.', "-");
    let member = member.replace('.', "-");
    // Random, because several stores can serve one repository.
    let name = format!("{member}-{:08x}", rng.u32(..));
    let path = dir.join(&name);
    let cwd = path.join(origin.prefix).components().collect();
    let branch = format!("{}/{team}/{name}", origin.branch_prefix);
    (Worktree { path, branch, base: origin.base, git_dir: origin.git_dir }, cwd)
}
