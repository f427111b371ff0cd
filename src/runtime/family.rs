//! What concerns a thread together with its descendants: what they have spent, and purging them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::worktrees;
use crate::{
    actors::System,
    domain::{Address, Error, Kept, Result, Spent, TeamId, ThreadId},
    executor::Sweep,
    machine::{
        message::{to_team::Cleanup, to_thread::AwaitStop},
        record::{Life, Phase, Profile, TeamRecord, ThreadRecord},
    },
};

type Stored = (Profile, ThreadRecord);

/// What a purge deleted or, in a dry run, would delete.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Purged {
    /// The threads, each with its items, turns and outcomes.
    pub threads: Vec<ThreadId>,
    /// The teams, each with its board and its mail.
    pub teams: Vec<TeamId>,
    /// Work that is left in git. A dry run does not look, and lists none.
    pub kept: Vec<Kept>,
}

/// These threads and all their descendants, each parent before its children.
pub(super) async fn with_descendants(
    system: &System,
    mut threads: Vec<Stored>,
) -> Result<Vec<Stored>> {
    let mut next = 0;
    while let Some((profile, _)) = threads.get(next) {
        threads.extend(system.store.children(profile.id).await?);
        next += 1;
    }
    Ok(threads)
}

pub(super) async fn spent(system: &System, threads: Vec<Stored>) -> Result<Spent> {
    let mut sum = Spent::default();
    for (_, record) in with_descendants(system, threads).await? {
        sum += Spent { turns: record.turns.count, usage: record.turns.usage };
    }
    Ok(sum)
}

/// What a purge deletes.
struct Contents {
    /// Each parent before its children.
    threads: Vec<Stored>,
    teams: Vec<TeamRecord>,
    /// The team that is purged, unless a whole tree is.
    own_team: Option<TeamRecord>,
}

impl Contents {
    async fn read(system: &System, target: Address) -> Result<Self> {
        let store = &system.store;
        let (tops, own_team) = match target {
            Address::Thread(id) => match store.thread(id).await? {
                (Profile { root, .. }, _) if root != id => {
                    return Err(Error::InvalidArgument(format!(
                        "only a whole tree can be purged; its root is {root}"
                    )));
                }
                root => (vec![root], None),
            },
            Address::Team(id) => {
                let team = store.team(id).await?;
                (store.members(&team).await?, Some(team))
            }
        };
        let threads = with_descendants(system, tops).await?;
        let mut teams = Vec::from_iter(own_team.clone());
        for (lead, _) in threads.iter().filter(|(_, record)| record.lead.led.is_some()) {
            teams.extend(store.teams_of(lead.id).await?);
        }
        teams.sort_by_key(|team| team.id);
        Ok(Self { threads, teams, own_team })
    }

    fn unarchived(&self) -> impl Iterator<Item = TeamId> {
        self.teams
            .iter()
            .filter(|team| !matches!(team.phase, Phase::Archived { .. }))
            .map(|team| team.id)
    }

    fn check_ended(&self) -> Result<()> {
        let live = self.threads.iter().find(|(_, record)| record.life != Life::Stopped);
        match (live, self.unarchived().next()) {
            (Some((thread, _)), _) => Err(Error::NotStopped(thread.id)),
            (None, Some(team)) => Err(Error::NotArchived(team)),
            (None, None) => Ok(()),
        }
    }

    /// Waits for a stop that is still on its way down the tree, or for a turn that it has cancelled.
    async fn await_end(&self, system: &System) -> Result<()> {
        // Parents come first, and each has passed the stop on to its children when it replies.
        for (thread, _) in &self.threads {
            system.call(thread.id, AwaitStop).await?;
        }
        // Their leads have stopped, so their cleanup has begun.
        for team in self.unarchived() {
            system.call(team, Cleanup { force: true }).await?;
        }
        Ok(())
    }
}

/// The threads that a purge would delete.
pub(super) async fn threads_of(system: &System, target: Address) -> Result<Vec<Stored>> {
    Ok(Contents::read(system, target).await?.threads)
}

pub(super) async fn purge(system: &System, target: Address, dry_run: bool) -> Result<Purged> {
    let store = &system.store;
    let mut contents = match Contents::read(system, target).await {
        // An earlier purge got as far as its last step.
        Err(Error::UnknownThread(_) | Error::UnknownTeam(_)) if !store.exists(target).await? => {
            store.finish_erasing(target.number()).await?;
            return Ok(Purged::default());
        }
        contents => contents?,
    };
    if let Some(team) = contents.unarchived().find(|team| Address::Team(*team) == target) {
        return Err(Error::NotArchived(team));
    }
    if contents.check_ended().is_err() && !system.settings.read_only {
        contents.await_end(system).await?;
        contents = Contents::read(system, target).await?;
    }
    contents.check_ended()?;

    let Contents { threads, teams, own_team } = contents;
    let ids = threads.iter().map(|(profile, _)| profile.id).collect();
    let mut purged = Purged {
        threads: ids,
        teams: teams.iter().map(|team| team.id).collect(),
        kept: Vec::new(),
    };
    if dry_run {
        return Ok(purged);
    }
    // Inner teams first, while their leads' directories exist; and the target last, so that a
    // purge which a crash cuts short can be repeated.
    for team in teams.iter().rev() {
        purged.kept.extend(worktrees::sweep(system, team, Sweep::Purge).await?.kept);
    }
    // A sweep also reports what the teams below it keep.
    purged.kept.sort_by(|one, other| one.branch.cmp(&other.branch));
    purged.kept.dedup();
    if let Some(team) = &own_team {
        store.delete_team_mail(team).await?;
    }
    let inner = purged.teams.iter().map(|id| Address::Team(*id));
    let all = inner.chain(purged.threads.iter().rev().map(|id| Address::Thread(*id)));
    for address in all.filter(|address| *address != target).chain([target]).collect::<Vec<_>>() {
        system.erase(address).await?;
    }
    Ok(purged)
}
