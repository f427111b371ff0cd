//! The tools that return mail. What one returns is covered only if the result is handed over.

use std::{sync::Arc, time::Duration};

use super::{LONGEST_WAIT, TurnTools};
use crate::{
    domain::{Error, Mail, Outcome, Result, TeamId, excerpt, prefix, tools::*},
    machine::{
        message::{
            BATCH,
            act::{CheckTurn, GetTeams, MailFilter, MailPage, TakeMail, Wait, WaitEnd, WaitResult},
            to_team::Cleanup,
        },
        record::{ItemRecord, Leading, Phase, Teams},
    },
    provider::render::{self, BODY_BUDGET},
    runtime::{team::finish_cleanup, worktrees::Remains},
};

/// How many of a lead's earlier teams an error names.
const TEAMS_NAMED: usize = 20;

impl TurnTools {
    pub(super) async fn wait(&self, wait: ThreadWait) -> Result<Waited> {
        let ThreadWait { threads, mode, timeout_s } = wait;
        let timeout = timeout_s.map_or(Ok(LONGEST_WAIT), Duration::try_from_secs_f64);
        let timeout = timeout.ok().filter(|timeout| *timeout <= LONGEST_WAIT).ok_or_else(|| {
            Error::InvalidArgument(
                "`timeout_s` must be from 0 to 50; to wait longer, end your turn".into(),
            )
        })?;
        let mut threads = threads.filter(|threads| !threads.is_empty());
        if let Some(threads) = &mut threads {
            threads.sort_unstable();
            threads.dedup();
            for id in threads {
                if self.system.store.thread(*id).await?.0.parent != Some(self.thread()) {
                    return Err(Error::NotParent(*id));
                }
            }
        }

        let _lent = self.scope.lend_slot();
        let undoable = self.undoable();
        let wait = Wait { threads, mode: mode.unwrap_or(WaitMode::All), timeout };
        let WaitResult { outcomes, end, left } = undoable.call(self.acting(), wait).await?;
        let mail = self.fitted(&outcomes).await?;
        undoable.hand_over();
        let outcome = |Mail { item, text }| Some(Outcome { provenance: item.outcome?, text });
        Ok(Waited {
            outcomes: mail.into_iter().filter_map(outcome).collect(),
            timed_out: end == WaitEnd::TimedOut,
            mail_waiting: end == WaitEnd::MailWaiting,
            left,
        })
    }

    pub(super) async fn cleanup(&self, cleanup: TeamCleanup) -> Result<CleanedUp> {
        let undoable = self.undoable();
        let call = Cleanup { force: cleanup.force.unwrap_or(false) };
        let unread = undoable.call(self.own_team(None), call).await?;
        let discard = cleanup.acknowledge_uncommitted.unwrap_or(false);
        let finishing = finish_cleanup(self.system.clone(), unread, discard);
        let (unread, Remains { kept, discarded }) = self.with_git(Box::pin(finishing)).await?;
        let unread = self.fitted(&unread).await?;
        undoable.hand_over();
        Ok(CleanedUp { unread, kept, discarded })
    }

    /// The items of a tool's result. Each text is cut to its share as soon as it is read.
    async fn fitted(&self, records: &[Arc<ItemRecord>]) -> Result<Vec<Mail>> {
        let share = render::share(records.iter().map(|record| record.text.bytes()));
        let mut fitted = Vec::new();
        for record in records {
            let Mail { item, text } = self.system.store.mail(record).await?;
            fitted.push(Mail { text: render::cut(item.id, &text, share).into_owned(), item });
        }
        Ok(fitted)
    }

    pub(super) async fn results(&self, results: TeamResults) -> Result<Results> {
        let TeamResults { from, team, all, after } = results;
        let teams = self.act(GetTeams).await?;
        let team = match team {
            Some(name) => Some(self.find_team(&teams, &name).await?),
            // With no live team, the caller can only mean the one that it has just cleaned up.
            None if teams.member_of.is_none() => Some(teams.pick(None)?.id),
            None => None,
        };
        let is_live = |id| {
            teams.member_of.as_ref().is_some_and(|team| team.id == id)
                || teams
                    .led
                    .as_ref()
                    .is_some_and(|(team, leading)| team.id == id && *leading != Leading::Retired)
        };
        let mut filter =
            MailFilter { team, from, after: after.map_or(0, |id| id.seq), until: None };

        let undoable = self.undoable();
        let MailPage { items, next } = match (all, team.filter(|team| !is_live(*team))) {
            (Some(true), _) => {
                let page = self.history(&filter).await?;
                filter.until = Some(page.items.last().map_or(0, |mail| mail.item.id.seq));
                undoable.call(self.acting(), TakeMail(filter)).await?;
                page
            }
            (_, Some(archived)) => self.left_unread(archived, &filter).await?,
            (_, None) => undoable.call(self.acting(), TakeMail(filter)).await?,
        };
        let items = self.fitted(&items).await?;
        undoable.hand_over();
        Ok(Results { items, next })
    }

    async fn find_team(&self, teams: &Teams, name: &str) -> Result<TeamId> {
        if let Ok(team) = teams.pick(Some(name)) {
            return Ok(team.id);
        }
        // An id reaches even a team whose name has since been used again.
        if let Ok(id) = name.parse()
            && self.system.store.team(id).await.is_ok_and(|team| team.lead == self.thread())
        {
            return Ok(id);
        }
        let store = &self.system.store;
        if let Some(team) = store.team_named(self.thread(), name).await? {
            return Ok(team.id);
        }
        let mut known = store.team_names(self.thread(), TEAMS_NAMED + 1).await?;
        if let Some(more) = known.get_mut(TEAMS_NAMED) {
            *more = "…".into();
        }
        known.splice(..0, teams.member_of.iter().map(|team| team.name.clone()));
        Err(Error::UnknownTeamName { name: excerpt(name), known })
    }

    async fn history(&self, filter: &MailFilter) -> Result<MailPage> {
        let store = &self.system.store;
        let mut found = Vec::new();
        let mut range = store.team_mail(filter.team, self.thread()).await?.after(filter.after);
        while found.len() <= BATCH {
            let page = store.item_page(self.thread(), range).await?;
            let Some(last) = page.last() else { break };
            range = range.after(last.item.id.seq);
            found.extend(page.into_iter().filter(|record| filter.matches(&record.item)));
        }
        Ok(first_page(found))
    }

    async fn left_unread(&self, team: TeamId, filter: &MailFilter) -> Result<MailPage> {
        let Phase::Archived { mut unread, .. } = self.system.store.team(team).await?.phase else {
            return self.history(filter).await;
        };
        unread.retain(|id| id.seq > filter.after);
        let mut found = Vec::new();
        for ids in unread.chunks(BATCH + 1) {
            let records = self.system.store.item_records(ids).await?;
            found.extend(records.into_iter().filter(|record| filter.matches(&record.item)));
            if found.len() > BATCH {
                break;
            }
        }
        Ok(first_page(found))
    }

    pub(super) async fn read(&self, read: ItemRead) -> Result<Page> {
        let ItemRead { id, offset } = read;
        self.act(CheckTurn).await?;
        if id.thread() != self.thread() {
            return Err(Error::NotRecipient(id));
        }
        let body = self.system.store.item(id).await?.mail.text;
        let offset = offset.unwrap_or(0);
        if offset > body.len() {
            return Err(Error::InvalidArgument(format!("{id} has only {} bytes", body.len())));
        }
        // An offset inside a character starts at that character.
        let start = prefix(&body, offset).len();
        let text = prefix(&body[start..], BODY_BUDGET);
        let end = start + text.len();
        Ok(Page { text: text.into(), next_offset: (end < body.len()).then_some(end) })
    }
}

fn first_page(items: Vec<ItemRecord>) -> MailPage {
    let next = (items.len() > BATCH).then(|| items[BATCH - 1].item.id);
    MailPage { items: items.into_iter().take(BATCH).map(Arc::new).collect(), next }
}
