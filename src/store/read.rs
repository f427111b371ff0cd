//! Typed reads. None of them loads an actor.

use serde::de::DeserializeOwned;

use super::{
    Store,
    backend::{Pages, Range, Rows},
    format::{Table, damaged, decode, number},
};
use crate::{
    domain::{
        Address, Error, Event, ItemId, Member, Outcome, Result, TeamId, Text, ThreadId, TurnId,
        TurnInfo,
    },
    machine::{
        message::{Key, Made, Signal},
        record::{
            AgentRecord, KeyRecord, MemberRecord, OutcomeRecord, Profile, StoredOutcome,
            TeamRecord, TeamRef, TenantRecord, ThreadRecord, TurnStart,
        },
    },
};

/// A page of members is short, because most teams are small and the rest of a page is read in vain.
const MEMBERS_AT_ONCE: usize = 16;

/// What the last run left unfinished.
#[derive(Debug)]
pub(crate) struct Backlog {
    pub signals: Vec<(u64, Signal)>,
    pub busy: Vec<ThreadId>,
}

pub(super) fn all<T: DeserializeOwned>(rows: &Rows) -> Result<Vec<T>> {
    rows.iter().map(decode).collect()
}

pub(super) fn first<T: DeserializeOwned>(rows: &Rows) -> Result<Option<T>> {
    rows.first().map(decode).transpose()
}

fn threads(rows: &Rows) -> Result<Vec<(Profile, ThreadRecord)>> {
    let pair = |rows: &[_]| match rows {
        [profile, record] => Ok((decode(profile)?, decode(record)?)),
        _ => Err(damaged(&[Table::Threads as u8], "a thread has only one of its two records")),
    };
    rows.chunks(2).map(pair).collect()
}

impl Store {
    pub(super) async fn get<const N: usize>(&self, ranges: [Range; N]) -> Result<[Rows; N]> {
        let rows = self.scan(ranges.into()).await?;
        rows.try_into().map_err(|_| Error::Storage("the back end skipped a range".into()))
    }

    pub(super) async fn one<T: DeserializeOwned>(&self, key: Vec<u8>) -> Result<Option<T>> {
        let [rows] = self.get([Range::one(key)]).await?;
        first(&rows)
    }

    /// The records of those of these keys that are stored.
    pub(super) async fn each<T: DeserializeOwned>(&self, keys: Vec<Vec<u8>>) -> Result<Vec<T>> {
        let rows = self.scan(keys.into_iter().map(Range::one).collect()).await?;
        rows.iter().flatten().map(decode).collect()
    }

    pub async fn backlog(&self) -> Result<Backlog> {
        let [signals, busy] = self.get([Table::Signals.under(&[]), Table::Busy.under(&[])]).await?;
        let signals = signals.iter().map(|row| Ok((number(&row.0, 0)?, decode(row)?)));
        let busy = busy.iter().map(|(key, _)| number(key, 0).map(ThreadId));
        Ok(Backlog { signals: signals.collect::<Result<_>>()?, busy: busy.collect::<Result<_>>()? })
    }

    pub async fn thread(&self, id: ThreadId) -> Result<(Profile, ThreadRecord)> {
        let [rows] = self.get([Table::Threads.under(&[id.0])]).await?;
        threads(&rows)?.pop().ok_or(Error::UnknownThread(id))
    }

    /// The threads whose ids are above `after`, oldest first.
    pub async fn threads(&self, after: u64, limit: usize) -> Result<Vec<(Profile, ThreadRecord)>> {
        let [rows] = self
            .get([Table::Threads.from(&[], Some(after.saturating_add(1))).limit(2 * limit)])
            .await?;
        threads(&rows)
    }

    pub async fn team(&self, id: TeamId) -> Result<TeamRecord> {
        self.one(Table::Teams.key(&[id.0])).await?.ok_or(Error::UnknownTeam(id))
    }

    pub async fn teams(&self, after: u64, limit: usize) -> Result<Vec<TeamRecord>> {
        let [rows] =
            self.get([Table::Teams.from(&[], Some(after.saturating_add(1))).limit(limit)]).await?;
        all(&rows)
    }

    /// The latest team of this name that a thread has led.
    pub async fn team_named(&self, lead: ThreadId, name: &str) -> Result<Option<TeamRef>> {
        self.one(Table::TeamNames.named(&[lead.0], name)).await
    }

    /// The first of the names that a thread has given its teams.
    pub async fn team_names(&self, lead: ThreadId, limit: usize) -> Result<Vec<String>> {
        let [rows] = self.get([Table::TeamNames.under(&[lead.0]).limit(limit)]).await?;
        Ok(all::<TeamRef>(&rows)?.into_iter().map(|team| team.name).collect())
    }

    pub async fn roster(&self, team: TeamId) -> Result<Vec<Member>> {
        let [rows] = self.get([Table::Members.under(&[team.0])]).await?;
        Ok(all(&rows)?.iter().map(MemberRecord::view).collect())
    }

    /// How a request ended, if it has.
    pub async fn outcome(&self, request: ItemId) -> Result<Option<Outcome>> {
        let stored = async |id| {
            self.outcome_record(id).await.map(|record| record.map(|record| record.outcome))
        };
        match stored(request).await? {
            None => {
                // The request is open, unless its item has expired or been purged.
                self.item_record(request).await?;
                Ok(None)
            }
            Some(StoredOutcome::Is(outcome)) => Ok(Some(outcome)),
            Some(StoredOutcome::SameAs(other)) => match stored(other).await? {
                Some(StoredOutcome::Is(outcome)) => Ok(Some(outcome)),
                Some(StoredOutcome::SameAs(_)) | None => Err(Error::UnknownItem(request)),
            },
        }
    }

    pub(super) async fn outcome_record(&self, request: ItemId) -> Result<Option<OutcomeRecord>> {
        self.one(Table::Outcomes.key(&[request.thread.0, request.seq])).await
    }

    /// Every child that a thread has had, oldest first.
    pub async fn children(&self, parent: ThreadId) -> Result<Vec<(Profile, ThreadRecord)>> {
        let mut pages = Pages::of(Table::Children.under(&[parent.0]));
        let mut children = Vec::new();
        while let Some(links) = pages.next(&mut &*self).await? {
            children.extend(threads(&self.follow(&links, Table::Threads).await?)?);
        }
        Ok(children)
    }

    /// Everybody who has been a member of the team, under whatever name.
    ///
    /// Ids only grow, and a thread leads one team at a time. So they are among the lead's children
    /// that are younger than the team and older than any member of its next.
    pub async fn members(&self, team: &TeamRecord) -> Result<Vec<(Profile, ThreadRecord)>> {
        let younger = Table::Children.from(&[team.lead.0], Some(team.id.0));
        let mut pages = Pages::of(younger.limit(MEMBERS_AT_ONCE));
        let mut members = Vec::new();
        while let Some(links) = pages.next(&mut &*self).await? {
            for child in threads(&self.follow(&links, Table::Threads).await?)? {
                match &child.0.team {
                    Some(own) if own.id == team.id => members.push(child),
                    Some(own) if own.id > team.id => return Ok(members),
                    Some(_) | None => {}
                }
            }
        }
        Ok(members)
    }

    /// Every team that a thread has led, oldest first.
    pub async fn teams_of(&self, lead: ThreadId) -> Result<Vec<TeamRecord>> {
        // A store in format 1 that is only inspected does not list them.
        let is_migrated = self.is_migrated().await?;
        let range = if is_migrated { Table::Led.under(&[lead.0]) } else { Table::Teams.under(&[]) };
        let mut pages = Pages::of(range);
        let mut teams = Vec::new();
        while let Some(rows) = pages.next(&mut &*self).await? {
            let rows = if is_migrated { self.follow(&rows, Table::Teams).await? } else { rows };
            teams.extend(all::<TeamRecord>(&rows)?.into_iter().filter(|team| team.lead == lead));
        }
        Ok(teams)
    }

    /// Each link's key ends with an id. This reads the rows that `table` has for those ids.
    async fn follow(&self, links: &Rows, table: Table) -> Result<Rows> {
        let ranges = links.iter().map(|(key, _)| Ok(table.under(&[number(key, 1)?])));
        Ok(self.scan(ranges.collect::<Result<_>>()?).await?.concat())
    }

    pub async fn tenants(&self) -> Result<Vec<TenantRecord>> {
        let [rows] = self.get([Table::Tenants.under(&[])]).await?;
        all(&rows)
    }

    pub async fn agents(&self) -> Result<Vec<AgentRecord>> {
        let [rows] = self.get([Table::Agents.under(&[])]).await?;
        all(&rows)
    }

    /// In one read, so that a replacement cannot come between two parts of it.
    pub async fn journal(&self, thread: ThreadId) -> Result<Vec<Text>> {
        let [rows] = self.get([Table::Journals.under(&[thread.0])]).await?;
        all(&rows)
    }

    pub async fn turn(&self, id: TurnId) -> Result<TurnInfo> {
        let part = |part| Range::one(Table::Turns.key(&[id.thread.0, id.seq, part]));
        let [start, end] = self.get([part(0), part(1)]).await?;
        let TurnStart { envelope, model, mode, at } =
            first(&start)?.ok_or(Error::UnknownTurn(id))?;
        Ok(TurnInfo { envelope, model, mode, started_at: at, end: first(&end)? })
    }

    /// What the first call with this idempotency key made, unless that has been purged since.
    pub async fn made(&self, key: &Key) -> Result<Option<Made>> {
        let record: Option<KeyRecord> = self.one(Table::Keys.named(&[], &key.0)).await?;
        let Some(KeyRecord { made, .. }) = record else { return Ok(None) };
        let exists = match &made {
            Made::Thread(id) => self.exists(Address::Thread(*id)).await?,
            Made::Team(id) => self.exists(Address::Team(*id)).await?,
            // All else goes with the thread or the team that was called, and so does the key.
            _ => true,
        };
        Ok(exists.then_some(made))
    }

    pub async fn exists(&self, address: Address) -> Result<bool> {
        let key = match address {
            Address::Thread(id) => Table::Threads.key(&[id.0, 0]),
            Address::Team(id) => Table::Teams.key(&[id.0]),
        };
        let [rows] = self.get([Range::one(key)]).await?;
        Ok(!rows.is_empty())
    }

    /// Some of the events after number `after`, and at least one if there is any. After 0 they
    /// start with the oldest that is stored.
    pub async fn events(&self, after: u64) -> Result<Vec<Event>> {
        let next = after.saturating_add(1);
        let [rows] = self.get([Table::Events.from(&[], Some(next)).limit(64)]).await?;
        let events = all::<Vec<Event>>(&rows)?.into_iter().flatten();
        let events: Vec<_> = events.filter(|event| event.seq >= next).collect();
        match events.first() {
            Some(oldest) if oldest.seq > next && after > 0 => {
                Err(Error::EventsExpired { oldest: oldest.seq })
            }
            Some(_) | None => Ok(events),
        }
    }
}
