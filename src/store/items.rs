//! Reading items, and their long texts one at a time.

use std::sync::Arc;

use super::{
    Store,
    backend::Range,
    format::{self, Table, damaged},
    read::{all, first},
};
use crate::{
    domain::{Error, ItemId, ItemInfo, ItemState, Mail, Result, TeamId, ThreadId},
    machine::record::{ItemRange, ItemRecord, ThreadRecord, Wake},
};

impl Store {
    pub async fn item(&self, id: ItemId) -> Result<ItemInfo> {
        self.info(self.item_record(id).await?).await
    }

    pub async fn item_record(&self, id: ItemId) -> Result<ItemRecord> {
        let only = ItemRange { after: id.seq.saturating_sub(1), until: Some(id.seq) };
        self.item_page(id.thread, only).await?.pop().ok_or(Error::UnknownItem(id))
    }

    /// The oldest items in a range, and at least one if there is any. Those that the running turn
    /// started with get the state `InTurn`, which their own rows do not record.
    pub async fn item_page(&self, thread: ThreadId, range: ItemRange) -> Result<Vec<ItemRecord>> {
        self.items_in(thread, format::items(thread, range).page()).await
    }

    pub(super) async fn items_in(&self, thread: ThreadId, rows: Range) -> Result<Vec<ItemRecord>> {
        let state = Range::one(Table::Threads.key(&[thread.0, 1]));
        let [state, items] = self.get([state, rows]).await?;
        let mut items: Vec<ItemRecord> = all(&items)?;
        if let Some(turn) = first::<ThreadRecord>(&state)?.and_then(|record| record.turns.running) {
            for record in items.iter_mut().filter(|record| turn.items.contains(&record.item.id.seq))
            {
                record.state = ItemState::InTurn { turn: turn.id };
            }
        }
        Ok(items)
    }

    /// Where in a thread's items its mail from a team lies. That is all of them if no team is named,
    /// or if the thread is not its lead.
    pub async fn team_mail(&self, team: Option<TeamId>, thread: ThreadId) -> Result<ItemRange> {
        let Some(team) = team else { return Ok(ItemRange::default()) };
        match self.team(team).await {
            Ok(team) if team.lead == thread => Ok(team.mail),
            Ok(_) | Err(Error::UnknownTeam(_)) => Ok(ItemRange::default()),
            Err(error) => Err(error),
        }
    }

    /// The items with these ids that are still stored.
    pub async fn item_records(&self, ids: &[ItemId]) -> Result<Vec<ItemRecord>> {
        self.each(ids.iter().map(|id| Table::Items.key(&[id.thread.0, id.seq])).collect()).await
    }

    pub async fn info(&self, record: ItemRecord) -> Result<ItemInfo> {
        let ItemRecord { state, wake, at, .. } = record;
        let mail = self.mail(&record).await?;
        Ok(ItemInfo { mail, state, wakes: wake == Wake::Now, admitted_at: at })
    }

    /// An item with its whole text. It is unknown if it has been deleted since its record was read.
    pub async fn mail(&self, record: &ItemRecord) -> Result<Mail> {
        let item = record.item.clone();
        if let Some(text) = record.text.whole() {
            return Ok(Mail { item, text: text.to_string() });
        }
        let key = |table: Table| table.key(&[item.id.thread.0, item.id.seq]);
        let ranges = [Range::one(key(Table::Items)).keys_only(), Range::one(key(Table::Bodies))];
        let [row, body] = self.get(ranges).await?;
        match first(&body)? {
            Some(text) => Ok(Mail { item, text }),
            None if row.is_empty() => Err(Error::UnknownItem(item.id)),
            None => Err(damaged(&key(Table::Items), "its text is missing")),
        }
    }

    pub async fn all_mail(&self, records: &[Arc<ItemRecord>]) -> Result<Vec<Mail>> {
        let mut mail = Vec::with_capacity(records.len());
        for record in records {
            mail.push(self.mail(record).await?);
        }
        Ok(mail)
    }
}
