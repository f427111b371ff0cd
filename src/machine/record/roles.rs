//! What a thread stores as a root, a parent and a lead.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{TeamRef, is_default};
use crate::domain::{Budget, Error, ItemId, Result, Spent, TeamId, ThreadId, excerpt};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RootRecord {
    /// What the tree may spend, unless that is the runtime's default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    pub spent: Spent,
    /// How many descendants have not stopped.
    pub descendants: usize,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct ChildRecord {
    /// How many of this thread's requests the child has yet to end.
    pub open: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LeadRecord {
    /// The team that it leads or, once that is archived, last led.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub led: Option<(TeamRef, Leading)>,
    /// The unread items of a retired team, until the team has been told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retired: Option<(TeamId, Vec<ItemId>)>,
    /// What the team has told it.
    #[serde(skip_serializing_if = "is_default")]
    pub team: TeamView,
}

/// A lead's own view of its team's life.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Leading {
    Active,
    Closing,
    Retired,
}

/// A lead's knowledge of its team's work.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TeamView {
    pub at_work: BTreeSet<ThreadId>,
    /// What has happened since the lead last looked.
    pub unseen: Unseen,
    /// Whether the team has come to rest since then.
    pub rested: bool,
}

/// Whether coming to rest is news. Each overrides those before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Unseen {
    #[default]
    Nothing,
    /// A member left something undone and said nothing. It is news if anything is still left.
    LooseEnd,
    /// The board has changed, or the lead gave up a wait for the team. It is news.
    Progress,
    /// The host has interrupted the tree. It is no news, whatever else has happened.
    Interrupt,
}

/// The teams whose mail a thread can have.
#[derive(Debug, Clone)]
pub(crate) struct Teams {
    pub member_of: Option<TeamRef>,
    pub led: Option<(TeamRef, Leading)>,
}

impl Teams {
    /// The team that a call means: the one it names, or else the one that the thread leads, the one
    /// that it is a member of, or the one that it last led.
    pub fn pick(&self, name: Option<&str>) -> Result<&TeamRef> {
        let in_order = match &self.led {
            Some((team, Leading::Retired)) => [self.member_of.as_ref(), Some(team)],
            Some((team, _)) => [Some(team), self.member_of.as_ref()],
            None => [self.member_of.as_ref(), None],
        };
        let teams = || in_order.into_iter().flatten();
        let Some(name) = name else { return teams().next().ok_or(Error::NoTeam) };
        teams().find(|team| team.name == name || team.id.to_string() == name).ok_or_else(|| {
            let known = teams().map(|team| team.name.clone()).collect();
            Error::UnknownTeamName { name: excerpt(name), known }
        })
    }

    /// The team that the thread leads or last led.
    pub fn led(&self) -> Result<&TeamRef> {
        match (&self.led, &self.member_of) {
            (Some((team, _)), _) => Ok(team),
            (None, Some(_)) => Err(Error::NotLead),
            (None, None) => Err(Error::NoTeam),
        }
    }
}
