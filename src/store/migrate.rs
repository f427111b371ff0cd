//! Bringing an older store up to the current format.
//!
//! Format 2 only adds to format 1, so no record is rewritten. But its leads and members keep track
//! of their open tasks and of who is at work, which in format 1 only the team knew. So each team
//! that is not archived is sent a signal to tell them.

use super::{
    Store,
    backend::Range,
    format::{Table, VERSION, number},
};
use crate::{
    domain::Result,
    machine::{
        Signal,
        record::{Phase, Write},
        team,
    },
};

const PAGE: usize = 256;

impl Store {
    /// It is one commit, so a crash leaves the old format or the new. No actor may be running.
    pub async fn migrate(&self) -> Result<()> {
        let ranges = [Range::one(Table::Ids.key(&[])), Table::Signals.under(&[]).last_only()];
        let [ids, last_signal] = self.get(ranges).await?;
        if ids.iter().all(|(_, value)| value.first() == Some(&VERSION)) {
            return Ok(());
        }
        let mut signal = last_signal.first().map_or(Ok(0), |(key, _)| number(key, 0))?;
        let (mut writes, mut after) = (vec![Write::LastId(self.ids.last())], 0);
        loop {
            let teams = self.teams(after, PAGE).await?;
            let Some(last) = teams.last() else { break };
            after = last.id.0;
            for team in teams.iter().filter(|team| !matches!(team.phase, Phase::Archived { .. })) {
                signal += 1;
                let recount = Signal::Team(team.id, team::Signal::Recount);
                writes.push(Write::Signal(signal, Some(Box::new(recount))));
            }
        }
        self.write(writes);
        self.sync().await
    }
}
