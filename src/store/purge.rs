//! Deleting what the host has purged.
//!
//! A thread or a team loses its other rows first, and its own record last. So for as long as
//! anything of it is left, a purge that was cut short can find it again.

use super::{
    Store,
    backend::Range,
    expire::{Decision, item_keys},
    format::{self, Table, decode},
};
use crate::{
    domain::{Address, Result},
    machine::{
        message::Key,
        record::{ItemRecord, TeamRecord, Write},
    },
};

impl Store {
    /// Deletes a lead's settled mail from an archived team.
    pub async fn delete_team_mail(&self, team: &TeamRecord) -> Result<()> {
        let admitted = self.thread(team.lead).await?.1.admitted;
        self.sweep(format::items(team.lead, team.mail), async |row| {
            let record: ItemRecord = decode(&row)?;
            // A request's outcome may be shared with others, so requests are left to expire.
            let is_teams_settled_mail = record.item.team == Some(team.id)
                && record.settled_at.is_some()
                && record.item.id.seq <= admitted
                && !record.item.kind.is_request();
            Ok(if is_teams_settled_mail {
                Decision::Delete(item_keys(&record))
            } else {
                Decision::Keep
            })
        })
        .await
    }

    /// Marks a thread or a team as being deleted, and deletes all of it but its own record.
    pub async fn begin_erasing(&self, address: Address) -> Result<()> {
        self.write(vec![Write::Erased(address.number())]);
        let keys = Key::prefixes(address).map(|prefix| Table::Keys.named_from(&prefix.0));
        self.delete_all(keys.chain(rows_of(address.number())).collect()).await
    }

    /// The writes after which a thread or a team no longer exists.
    pub async fn erasure(&self, address: Address) -> Result<Vec<Write>> {
        let mut keys = Vec::new();
        match address {
            Address::Thread(id) => {
                let parent = self.thread(id).await?.0.parent;
                keys.extend([0, 1].map(|part| Table::Threads.key(&[id.0, part])));
                if let Some(parent) = parent {
                    keys.push(Table::Children.key(&[parent.0, id.0]));
                }
            }
            Address::Team(id) => {
                let team = self.team(id).await?;
                let latest = self.team_named(team.lead, &team.name).await?;
                let is_latest = latest.is_some_and(|latest| latest.id == id);
                keys.extend([Table::Teams.key(&[id.0]), Table::Led.key(&[team.lead.0, id.0])]);
                if is_latest {
                    keys.push(Table::TeamNames.named(&[team.lead.0], &team.name));
                }
            }
        }
        Ok(keys.into_iter().map(Write::Delete).chain([Write::Erased(address.number())]).collect())
    }

    /// Deletes what an actor has written since the erasing began, and then the mark.
    pub async fn finish_erasing(&self, id: u64) -> Result<()> {
        self.delete_all(rows_of(id).chain([Table::Erased.under(&[id])]).collect()).await?;
        self.sync().await
    }

    /// Most ranges are empty. So one read first finds out which of them have any row.
    async fn delete_all(&self, ranges: Vec<Range>) -> Result<()> {
        let ranges: Vec<_> = ranges.into_iter().map(Range::keys_only).collect();
        let firsts = self.scan(ranges.iter().map(|range| range.clone().limit(1)).collect()).await?;
        for (range, first) in ranges.into_iter().zip(firsts) {
            if !first.is_empty() {
                self.sweep(range, async |row| Ok(Decision::Delete(vec![row.0]))).await?;
            }
        }
        Ok(())
    }
}

/// Threads and teams draw their ids from one counter, so one list of tables serves both.
///
/// A crash may stop the deleting anywhere, so the order matters. A mark is deleted before the row
/// that it stands for, and a text after the row that it belongs to.
fn rows_of(id: u64) -> impl Iterator<Item = Range> {
    use Table::*;
    let tables = [
        Items,
        Outcomes,
        Turns,
        Transcripts,
        Journals,
        Travels,
        Children,
        TeamNames,
        Members,
        OpenTasks,
        Tasks,
        Bodies,
    ];
    tables.into_iter().map(move |table| table.under(&[id]))
}
