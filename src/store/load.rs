//! Rebuilding a machine, and reading for a team what it does not keep in memory.

use super::{
    Store,
    backend::{PAGE_ROWS, Pages},
    format::{Table, number},
    read::{all, first},
};
use crate::{
    domain::{Address, Error, Result, Task, TaskId, TeamId, ThreadId},
    machine::{
        Machine,
        message::to_team::ListTasks,
        record::{ItemRecord, TaskRecord},
        team::{Found, Lookup, Team},
        thread::Thread,
    },
};

impl Store {
    /// The cost goes by what is unsettled or open, not by the length of its history or its texts.
    pub async fn load(&self, address: Address) -> Result<Machine> {
        Ok(match address {
            Address::Thread(id) => Machine::Thread(Box::new(self.load_thread(id).await?)),
            Address::Team(id) => Machine::Team(Box::new(self.load_team(id).await?)),
        })
    }

    async fn load_thread(&self, id: ThreadId) -> Result<Thread> {
        let (profile, record) = self.thread(id).await?;
        let mut pages = Pages::of(Table::Items.from(&[id.0], Some(record.floor)));
        let mut items = Vec::<ItemRecord>::new();
        while let Some(rows) = pages.next(&mut &*self).await? {
            for item in all(&rows)? {
                // Of the settled ones only the newest is needed, for its number.
                items.pop_if(|previous| previous.settled_at.is_some());
                items.push(item);
            }
        }
        Ok(Thread::load(profile, record, items))
    }

    async fn load_team(&self, id: TeamId) -> Result<Team> {
        let tables = [Table::Teams, Table::Members, Table::OpenTasks];
        let [team, members, marks] = self.get(tables.map(|table| table.under(&[id.0]))).await?;
        let record = first(&team)?.ok_or(Error::UnknownTeam(id))?;
        let mut open = Vec::new();
        for marks in marks.chunks(PAGE_ROWS) {
            let ids = marks.iter().map(|(key, _)| number(key, 1).map(TaskId));
            open.extend(self.tasks(id, ids.collect::<Result<Vec<_>>>()?).await?);
        }
        Ok(Team::load(record, all(&members)?, open))
    }

    pub async fn look_up(&self, lookup: Lookup) -> Result<Found> {
        let Lookup { team, records, mut contents, page } = lookup;
        let mut records = self.tasks(team, records).await?;
        if let Some(page) = page {
            let listed = self.task_page(team, page).await?;
            let long = listed.iter().filter(|task| task.content.whole().is_none());
            contents.extend(long.map(|task| task.id));
            records.extend(listed);
        }
        let mut found = Found { records, contents: Vec::new() };
        for task in contents {
            let content = self.one(Table::Bodies.key(&[team.0, task.0])).await?;
            found.contents.extend(content.map(|content| (task, content)));
        }
        Ok(found)
    }

    /// Every task of a team with its whole content, oldest first.
    pub async fn board(&self, team: TeamId) -> Result<Vec<Task>> {
        self.team(team).await?;
        let mut pages = Pages::of(Table::Tasks.under(&[team.0]));
        let mut board = Vec::new();
        while let Some(rows) = pages.next(&mut &*self).await? {
            for record in all::<TaskRecord>(&rows)? {
                let content = match record.content.whole() {
                    Some(content) => Some(content.clone()),
                    None => self.one(Table::Bodies.key(&[team.0, record.id.0])).await?,
                };
                // A text is missing only while its team is being purged.
                board.push(record.view(&content.ok_or(Error::UnknownTeam(team))?));
            }
        }
        Ok(board)
    }

    /// Those of these tasks that are on the team's board.
    async fn tasks(
        &self,
        team: TeamId,
        ids: impl IntoIterator<Item = TaskId>,
    ) -> Result<Vec<TaskRecord>> {
        self.each(ids.into_iter().map(|id| Table::Tasks.key(&[team.0, id.0])).collect()).await
    }

    async fn task_page(&self, team: TeamId, page: ListTasks) -> Result<Vec<TaskRecord>> {
        let mut pages = Pages::of(Table::Tasks.from(&[team.0], page.after.map(|id| id.0)));
        let mut found = Vec::new();
        while found.len() < ListTasks::LOOK_AT
            && let Some(rows) = pages.next(&mut &*self).await?
        {
            found.extend(all(&rows)?.into_iter().filter(|task| page.lists(task)));
        }
        found.truncate(ListTasks::LOOK_AT);
        Ok(found)
    }
}
