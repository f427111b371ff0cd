//! Bringing an older store up to the current format.
//!
//! Every record of format 1 is a record of format 2. What is added:
//!
//! - The long texts of unsettled items and open tasks move to rows of their own.
//! - A thread that is parked for want of budget is marked as such.
//! - Open tasks are marked, and teams are listed under their leads.
//! - Leads and members keep track of their open tasks and of who is at work, which in format 1 only
//!   the team knew. So each team that is not archived is sent a signal to tell them.

use super::{
    Store,
    backend::{Bytes, Pages, Range},
    format::{Table, VERSION, decode, number},
};
use crate::{
    domain::{Result, TeamId, ThreadId},
    machine::{
        message::{Signal, TeamSignal},
        record::{
            Body, BodyId, ItemRecord, Phase, SHORT_BODY, TaskRecord, TeamRecord, ThreadRecord,
            Write,
        },
    },
};

impl Store {
    pub(super) async fn is_migrated(&self) -> Result<bool> {
        let [ids] = self.get([Range::one(Table::Ids.key(&[]))]).await?;
        Ok(ids.iter().all(|(_, value)| value.first() == Some(&VERSION)))
    }

    /// Only its last commit says that it is done, and all before that can be repeated. So after a
    /// crash it begins again. No actor may be running.
    pub async fn migrate(&self) -> Result<()> {
        if self.is_migrated().await? {
            return Ok(());
        }
        self.rewrite(Table::Items, raise_item).await?;
        self.rewrite(Table::Tasks, raise_task).await?;
        self.rewrite(Table::Threads, raise_thread).await?;

        let [last_signal] = self.get([Table::Signals.under(&[]).last_only()]).await?;
        let mut signal = last_signal.first().map_or(Ok(0), |(key, _)| number(key, 0))?;
        let mut last_commit = vec![Write::LastId(self.ids.last())];
        self.rewrite(Table::Teams, |row| {
            let team: TeamRecord = decode(row)?;
            if !matches!(team.phase, Phase::Archived { .. }) {
                signal += 1;
                let recount = Signal::Team(team.id, TeamSignal::Recount);
                last_commit.push(Write::Signal(signal, Some(Box::new(recount))));
            }
            Ok(vec![Write::Led(team.lead, team.id)])
        })
        .await?;
        self.write(last_commit);
        self.sync().await
    }

    /// Commits, a page at a time, what `raise` makes of each row.
    async fn rewrite(
        &self,
        table: Table,
        mut raise: impl FnMut(&(Bytes, Bytes)) -> Result<Vec<Write>>,
    ) -> Result<()> {
        let mut pages = Pages::of(table.under(&[]));
        while let Some(rows) = pages.next(&mut &*self).await? {
            // A damaged row is for `check` to report, and does not keep the rest from opening.
            self.write(rows.iter().filter_map(|row| raise(row).ok()).flatten().collect());
        }
        Ok(())
    }
}

fn raise_item(row: &(Bytes, Bytes)) -> Result<Vec<Write>> {
    let mut writes = Vec::new();
    if row.1.len() > SHORT_BODY {
        let mut record: ItemRecord = decode(row)?;
        if record.settled_at.is_none() {
            record.text = set_apart(record.body_id(), record.text, &mut writes);
            writes.push(Write::Item(record.into()));
        }
    }
    Ok(writes)
}

/// In format 1 only the text of the cause says that the budget parked a thread.
fn raise_thread(row: &(Bytes, Bytes)) -> Result<Vec<Write>> {
    let is_profile = number(&row.0, 1)? == 0;
    if is_profile {
        return Ok(Vec::new());
    }
    let mut record: ThreadRecord = decode(row)?;
    if !record.holds.parked.as_ref().is_some_and(|cause| cause.starts_with("the tree's budget of "))
    {
        return Ok(Vec::new());
    }
    record.holds.out_of_budget = true;
    Ok(vec![Write::Thread(ThreadId(number(&row.0, 0)?), Box::new(record))])
}

fn raise_task(row: &(Bytes, Bytes)) -> Result<Vec<Write>> {
    let (team, mut task): (_, TaskRecord) = (TeamId(number(&row.0, 0)?), decode(row)?);
    let mut writes = Vec::new();
    if !task.status.has_ended() {
        task.content = set_apart(BodyId(team.0, task.id.0), task.content, &mut writes);
        writes.extend([Write::OpenTask(team, task.id, true), Write::Task(team, task)]);
    }
    Ok(writes)
}

fn set_apart(id: BodyId, body: Body, writes: &mut Vec<Write>) -> Body {
    match body {
        Body::Whole(text) => Body::store(id, text, writes),
        Body::Apart { .. } => body,
    }
}
