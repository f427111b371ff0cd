//! Creating threads and giving children work.
//!
//! A spawn is checked by the parent, then by the root (room in the tree), then by the team if it
//! has one. The last of them writes the thread, so a refusal stores nothing. The newborn starts no
//! turn until its parent has adopted it, which orders the spawn with a pause or a stop.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Birth, By, Call, Draft, Options, Role, Signal, Spawn, Thread};
use crate::{
    domain::{
        Budget, Error, EventKind, ItemKind, LEAD, Limit, Origin, Result, Scope, Sender, Text,
        ThreadId, Worktree, check_name,
    },
    machine::{
        Answer, Caller, Cx, Made,
        record::{Child, Life, Profile, ThreadRecord, Write},
        team,
    },
};

/// The most bytes in a setting, and in the metadata of one thread or team.
const SETTING_BYTES: usize = 16 << 10;

pub(super) fn check_metadata(metadata: &BTreeMap<String, String>) -> Result<()> {
    let bytes = metadata.iter().map(|(key, value)| key.len() + value.len()).sum();
    check_setting("metadata", bytes)
}

pub(super) fn check_setting(what: &str, bytes: usize) -> Result<()> {
    if bytes > SETTING_BYTES {
        return Err(Error::InvalidArgument(format!(
            "{what} takes more than {SETTING_BYTES} bytes"
        )));
    }
    Ok(())
}

fn check_options(options: &Options, is_root: bool) -> Result<()> {
    options.name.iter().try_for_each(|name| check_name(name, is_root))?;
    options.group.iter().try_for_each(|name| check_name(name, true))?;
    if options.cwd.as_ref().is_some_and(|cwd| cwd.to_str().is_none()) {
        return Err(Error::InvalidArgument("the directory's path is not valid UTF-8".into()));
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
    // Random, because several stores can serve one repository. A ref's name restricts dots.
    let (team, leaf) =
        (team.replace('.', "-"), format!("{}-{:08x}", member.replace('.', "-"), rng.u32(..)));
    let path = dir.join(&leaf);
    let cwd = path.join(origin.prefix).components().collect();
    (
        Worktree {
            path,
            branch: format!("teamwake/{team}/{leaf}"),
            base: origin.head,
            git_dir: origin.git_dir,
        },
        cwd,
    )
}

/// Creates a thread that has no parent.
pub(crate) fn create_root(agent: String, options: Options, cx: &mut Cx<'_>) -> Result<Answer> {
    cx.policy.check_agent(&agent)?;
    check_options(&options, true)?;
    let Options { name, model, mode, cwd, metadata, budget, .. } = options;
    budget.iter().try_for_each(Budget::validate)?;
    let id = ThreadId(cx.ids.next());
    let (parent, team, created_at) = (None, None, cx.now);
    let profile = Profile {
        id,
        name,
        agent,
        parent,
        root: id,
        depth: 0,
        ancestors: Vec::new(),
        worktree: None,
        team,
        cwd,
        metadata,
        created_at,
    };
    create(
        profile,
        ThreadRecord { model, mode, budget, ..ThreadRecord::default() },
        Vec::new(),
        cx,
    );
    Answer::now(Made::Thread(id))
}

/// Writes a spawned thread with its first request, and tells its parent.
pub(crate) fn give_birth(birth: Birth, cx: &mut Cx<'_>) -> Result<Answer> {
    let Birth { profile, model, mode, needs_plan, group, prompt, notices, role: _ } = birth;
    let (child, parent) = (profile.id, profile.parent);
    let asked = prompt.kind == ItemKind::Request;
    let record =
        ThreadRecord { life: Life::Newborn, model, mode, needs_plan, ..ThreadRecord::default() };
    if let Some(parent) = parent {
        cx.write(Write::Child(parent, child));
        cx.signal(parent, Signal::Adopt { child, group, asked });
    }
    create(profile, record, [prompt].into_iter().chain(notices).collect(), cx);
    Answer::now(Made::Thread(child))
}

fn create(profile: Profile, mut record: ThreadRecord, items: Vec<Draft>, cx: &mut Cx<'_>) {
    cx.emit(EventKind::ThreadCreated {
        thread: profile.id,
        name: profile.name.clone(),
        agent: profile.agent.clone(),
        parent: profile.parent,
        team: profile.team.as_ref().map(|team| team.id),
    });
    record.model = record.model.or_else(|| cx.next_in_pool(&profile.agent));
    let mut thread = Thread::load(profile, record, Vec::new());
    cx.write(Write::Profile(Arc::clone(&thread.profile)));
    for item in items {
        thread.inbox.admit(item, cx);
    }
    thread.record.edit();
    thread.publish(cx);
}

impl Thread {
    pub(super) fn sender(&self, by: By) -> Sender {
        match by {
            By::Host => Sender::Host,
            By::Turn(_) => Sender::Thread(self.id()),
        }
    }

    pub(super) fn spawn(
        &mut self,
        by: By,
        spawn: Spawn,
        caller: &Caller,
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        let Spawn { options, prompt, role } = spawn;
        let team = match &role {
            Role::Child => None,
            Role::Member { team, .. } => Some(self.team_to_spawn_in(*team)?),
        };
        self.check_live()?;
        if self.record.needs_plan {
            return Err(Error::PlanNotApproved);
        }
        check_options(&options, false)?;
        cx.policy.limits.check_body(&prompt)?;
        cx.policy.limits.check(Limit::TreeDepth, self.profile.depth + 1)?;
        let agent = options.agent.unwrap_or_else(|| self.profile.agent.clone());
        cx.policy.check_agent(&agent)?;

        let kind = if by == By::Host { ItemKind::Prompt } else { ItemKind::Request };
        let prompt = Draft {
            from_name: (team.is_some() && by != By::Host).then(|| LEAD.to_owned()),
            team: team.as_ref().map(|team| team.id),
            ..Draft::new(kind, self.sender(by), prompt)
        };
        let id = ThreadId(cx.ids.next());
        let place = match (options.origin, &cx.policy.worktree_dir, &team, &options.name) {
            (Some(origin), Some(dir), Some(team), Some(name)) => {
                Some(plan_worktree(origin, dir, &team.name, name, cx.rng))
            }
            _ => None,
        };
        let (worktree, in_worktree) = place.unzip();
        // A mode means something only to the agent that it was chosen for.
        let mode = options
            .mode
            .or_else(|| self.record.mode.clone().filter(|_| agent == self.profile.agent));
        let profile = Profile {
            id,
            worktree,
            ancestors: self
                .profile
                .ancestors
                .iter()
                .chain([&self.profile.agent])
                .cloned()
                .collect(),
            name: options.name,
            agent,
            parent: Some(self.id()),
            root: self.profile.root,
            depth: self.profile.depth + 1,
            team,
            cwd: in_worktree.or(options.cwd).or_else(|| self.profile.cwd.clone()),
            metadata: options.metadata,
            created_at: cx.now,
        };
        let birth = Birth {
            profile,
            model: options.model,
            mode,
            needs_plan: options.needs_plan,
            group: options.group,
            prompt,
            notices: Vec::new(),
            role,
        };
        cx.pass(self.profile.root, Call::Seat(Box::new(birth)), caller)
    }

    pub(super) fn seat(
        &mut self,
        birth: Box<Birth>,
        caller: &Caller,
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        if let Some(bound) = self.exhausted(cx.policy) {
            return Err(Error::BudgetExhausted(bound));
        }
        let others = 1 + self.record.descendants + self.seats_promised;
        cx.policy.limits.check(Limit::TreeThreads, others + 1)?;
        match birth.profile.team.as_ref().map(|team| team.id) {
            Some(team) => {
                self.seats_promised += 1;
                cx.pass_to_team(team, team::Actor::Host, team::Call::Enrol(birth), caller)
            }
            None => {
                self.record.edit().descendants += 1;
                give_birth(*birth, cx)
            }
        }
    }

    pub(super) fn adopt(
        &mut self,
        child: ThreadId,
        group: Option<String>,
        asked: bool,
        cx: &mut Cx<'_>,
    ) {
        self.record.edit().children.insert(child, Child { open: asked.into(), group });
        self.note_call_landed();
        let signal = match self.record.life {
            Life::Newborn | Life::Live => {
                Signal::Adopted { paused: self.record.paused == Some(Scope::Tree) }
            }
            Life::Stopping { .. } | Life::Stopped => Signal::Stop { deadline: cx.now },
        };
        cx.signal(child, signal);
    }

    pub(super) fn on_adopted(&mut self, paused: bool) {
        if self.record.life == Life::Newborn {
            let record = self.record.edit();
            record.life = Life::Live;
            record.paused = record.paused.max(paused.then_some(Scope::Tree));
        }
    }

    pub(super) fn request(
        &mut self,
        child: ThreadId,
        text: Text,
        caller: &Caller,
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        cx.policy.limits.check_body(&text)?;
        let volley = Some(self.next_volley(child));
        let draft =
            Draft { volley, ..Draft::new(ItemKind::Request, Sender::Thread(self.id()), text) };
        cx.pass(child, Call::Admit(Box::new(draft)), caller)
    }
}
