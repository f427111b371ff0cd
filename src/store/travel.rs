//! The worktrees that travel between machines: a record for each, and the parcels that it names.

use super::{
    Store,
    expire::Decision,
    format::{Table, damaged, number},
};
use crate::{
    domain::{Result, Text, ThreadId},
    machine::record::{TravelRecord, Write},
};

impl Store {
    pub async fn travel(&self, member: ThreadId) -> Result<Option<TravelRecord>> {
        self.one(Table::Travels.key(&[member.0, 0, 0])).await
    }

    /// Returns once the record is on disk. Then every parcel that it does not name is deleted, also
    /// one that a crash left half written.
    pub async fn set_travel(&self, member: ThreadId, record: TravelRecord) -> Result<()> {
        let named = [record.bundle, record.lent].map(|parcel| parcel.map(|parcel| parcel.id));
        self.write(vec![Write::Travel(member, Box::new(record))]);
        self.sweep(Table::Travels.from(&[member.0], Some(1)).keys_only(), async |(key, _)| {
            let is_named = named.contains(&Some(number(&key, 1)?));
            Ok(if is_named { Decision::Keep } else { Decision::Delete(vec![key]) })
        })
        .await
    }

    pub async fn parcel_part(&self, member: ThreadId, parcel: u64, part: u64) -> Result<Text> {
        let key = Table::Travels.key(&[member.0, parcel, part]);
        self.one(key.clone()).await?.ok_or_else(|| damaged(&key, "it is missing"))
    }

    /// Waits for the disk, so that a large parcel is never all in memory.
    pub async fn add_parcel_part(
        &self,
        member: ThreadId,
        parcel: u64,
        part: u64,
        base64: Text,
    ) -> Result<()> {
        self.write(vec![Write::ParcelPart(member, parcel, part, base64)]);
        self.sync().await
    }
}
