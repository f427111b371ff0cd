//! Typed reads. None of them loads an actor.

use std::collections::HashSet;

use serde::de::DeserializeOwned;

use super::{
    Store,
    backend::{Range, Rows},
    format::{Table, damaged, decode, number},
};
use crate::{
    domain::{
        Approval, Error, Event, ItemId, ItemInfo, ItemState, Member, Outcome, Result, TeamId,
        ThreadId, TurnId, TurnInfo,
    },
    machine::{
        Address, Agents, Key, Machine, Made, Signal,
        record::{
            ItemRecord, KeyRecord, MemberRecord, OutcomeRecord, Profile, StoredOutcome, TeamRecord,
            TeamRef, ThreadRecord, TurnStart, Wake,
        },
        team::Team,
        thread::Thread,
    },
};

/// What the last run left unfinished.
#[derive(Debug)]
pub(crate) struct Backlog {
    pub signals: Vec<(u64, Signal)>,
    pub busy: Vec<ThreadId>,
}

fn all<T: DeserializeOwned>(rows: &Rows) -> Result<Vec<T>> {
    rows.iter().map(decode).collect()
}

fn first<T: DeserializeOwned>(rows: &Rows) -> Result<Option<T>> {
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

    async fn one<T: DeserializeOwned>(&self, key: Vec<u8>) -> Result<Option<T>> {
        let [rows] = self.get([Range::one(key)]).await?;
        first(&rows)
    }

    pub async fn backlog(&self) -> Result<Backlog> {
        let [signals, busy] = self.get([Table::Signals.under(&[]), Table::Busy.under(&[])]).await?;
        let signals = signals.iter().map(|row| Ok((number(&row.0, 0)?, decode(row)?)));
        let busy = busy.iter().map(|(key, _)| number(key, 0).map(ThreadId));
        Ok(Backlog { signals: signals.collect::<Result<_>>()?, busy: busy.collect::<Result<_>>()? })
    }

    /// Rebuilds a machine. The cost goes by what is unsettled, not by the length of its history.
    pub async fn load(&self, address: Address) -> Result<Machine> {
        match address {
            Address::Thread(id) => {
                let (profile, record) = self.thread(id).await?;
                let [items] = self.get([Table::Items.from(&[id.0], Some(record.floor))]).await?;
                Ok(Machine::Thread(Box::new(Thread::load(profile, record, all(&items)?))))
            }
            Address::Team(id) => {
                let tables = [Table::Teams, Table::Members, Table::Tasks];
                let [team, members, tasks] =
                    self.get(tables.map(|table| table.under(&[id.0]))).await?;
                let record = first(&team)?.ok_or(Error::UnknownTeam(id))?;
                Ok(Machine::Team(Box::new(Team::load(record, all(&members)?, all(&tasks)?))))
            }
        }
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

    /// The latest team of each name that a thread has led.
    pub async fn teams_led(&self, lead: ThreadId) -> Result<Vec<TeamRef>> {
        let [rows] = self.get([Table::TeamNames.under(&[lead.0])]).await?;
        all(&rows)
    }

    pub async fn roster(&self, team: TeamId) -> Result<Vec<Member>> {
        let [rows] = self.get([Table::Members.under(&[team.0])]).await?;
        Ok(all(&rows)?.iter().map(MemberRecord::view).collect())
    }

    pub async fn item(&self, id: ItemId) -> Result<ItemInfo> {
        let items = self.items(id.thread, id.seq - 1, 1).await?;
        items.into_iter().find(|info| info.mail.item.id == id).ok_or(Error::UnknownItem(id))
    }

    /// A thread's items with numbers above `after`, oldest first.
    pub async fn items(&self, thread: ThreadId, after: u64, limit: usize) -> Result<Vec<ItemInfo>> {
        let items = Table::Items.from(&[thread.0], Some(after.saturating_add(1))).limit(limit);
        let [record, items] =
            self.get([Range::one(Table::Threads.key(&[thread.0, 1])), items]).await?;
        let turn = first::<ThreadRecord>(&record)?.and_then(|record| record.turn);
        let info = |record: ItemRecord| {
            let running = turn.as_ref().filter(|turn| turn.items.contains(&record.item.id.seq));
            let state = running.map_or(record.state, |turn| ItemState::InTurn { turn: turn.id });
            ItemInfo {
                mail: record.mail(),
                state,
                wakes: record.wake == Wake::Now,
                admitted_at: record.at,
            }
        };
        Ok(all(&items)?.into_iter().map(info).collect())
    }

    /// The items with these ids that are still stored.
    pub async fn item_records(&self, ids: &[ItemId]) -> Result<Vec<ItemRecord>> {
        let ranges = ids.iter().map(|id| Range::one(Table::Items.key(&[id.thread.0, id.seq])));
        self.scan(ranges.collect()).await?.iter().flatten().map(decode).collect()
    }

    /// How a request ended, if it has.
    pub async fn outcome(&self, request: ItemId) -> Result<Option<Outcome>> {
        let stored = async |id| {
            self.outcome_record(id).await.map(|record| record.map(|record| record.outcome))
        };
        match stored(request).await? {
            // It is open, unless it has expired or been purged.
            None => self.item(request).await.map(|_| None),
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
        let [links] = self.get([Table::Children.under(&[parent.0])]).await?;
        let ranges = links.iter().map(|(key, _)| Ok(Table::Threads.under(&[number(key, 1)?])));
        threads(&self.scan(ranges.collect::<Result<_>>()?).await?.concat())
    }

    /// Every team that these threads have led, oldest first. This reads all teams.
    pub async fn teams_of(&self, leads: HashSet<ThreadId>) -> Result<Vec<TeamRecord>> {
        let (mut found, mut after) = (Vec::new(), 0);
        while !leads.is_empty()
            && let page = self.teams(after, 256).await?
            && let Some(last) = page.last()
        {
            after = last.id.0;
            found.extend(page.into_iter().filter(|team| leads.contains(&team.lead)));
        }
        Ok(found)
    }

    pub async fn approvals(&self) -> Result<Vec<Approval>> {
        let [rows] = self.get([Table::Approvals.under(&[])]).await?;
        all(&rows)
    }

    pub async fn agents(&self) -> Result<Agents> {
        let [rows] = self.get([Table::Agents.under(&[])]).await?;
        all(&rows).map(Agents::load)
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
            // These go with the thread or the team that was called, and so does the key.
            Made::Item(_) | Made::Tasks(_) | Made::Broadcast(_) => true,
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
