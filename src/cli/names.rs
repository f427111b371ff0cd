//! From what the user calls a thread or a team to its id and its store.
//!
//! A name can have many holders. It means the one in the tree that is running or, if none is, in
//! the tree that was active last. If that leaves a choice, the user has to make it.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use teamwake::{Address, Status, TeamId, TeamInfo, TeamStatus, ThreadId, ThreadInfo, Timestamp};

use crate::{client::Client, output, stores::Store};

/// How many names or ids an error lists.
const LISTED: usize = 20;

/// All that one store has.
pub struct Listing {
    pub store: Store,
    pub has_server: bool,
    pub threads: Vec<ThreadInfo>,
    pub teams: Vec<TeamInfo>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Thread,
    Team,
    Either,
}

/// A thread or a team that a word could mean.
struct Candidate<'a> {
    store: &'a Store,
    address: Address,
    name: Option<&'a str>,
    /// For a member, the name of its team.
    team: Option<&'a str>,
    has_ended: bool,
    root: ThreadId,
    is_tree_running: bool,
    tree_active_at: Timestamp,
}

impl Listing {
    pub async fn read(store: &Store, client: &Client) -> Result<Self> {
        // Teams first, so that the lead of each is among the threads.
        let teams = client.teams().await?;
        let threads = client.threads().await?;
        Ok(Self { store: store.clone(), has_server: client.has_server(), threads, teams })
    }

    pub async fn all(data: &Path) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for store in Store::all(data)? {
            all.push(
                Client::with(&store.dir, async |client| Self::read(&store, client).await).await?,
            );
        }
        Ok(all)
    }

    /// Whether a process has the tree of this root, and lets it work.
    pub fn is_running(&self, root: &ThreadInfo) -> bool {
        self.has_server && !matches!(root.status, Status::Paused | Status::Stopped)
    }

    fn thread(&self, id: ThreadId) -> Option<&ThreadInfo> {
        self.threads.get(self.threads.binary_search_by_key(&id, |thread| thread.id).ok()?)
    }

    fn team(&self, id: TeamId) -> Option<&TeamInfo> {
        self.teams.get(self.teams.binary_search_by_key(&id, |team| team.id).ok()?)
    }

    fn candidates(&self) -> impl Iterator<Item = Candidate<'_>> {
        let threads = self.threads.iter().filter_map(|thread| self.candidate(thread));
        let teams = self.teams.iter().filter_map(|team| {
            Some(Candidate {
                address: Address::Team(team.id),
                name: Some(&team.name),
                team: None,
                has_ended: team.status == TeamStatus::Archived,
                ..self.candidate(self.thread(team.lead)?)?
            })
        });
        threads.chain(teams)
    }

    fn candidate<'a>(&'a self, thread: &'a ThreadInfo) -> Option<Candidate<'a>> {
        let root = self.thread(thread.root)?;
        Some(Candidate {
            store: &self.store,
            address: Address::Thread(thread.id),
            name: thread.name.as_deref(),
            team: thread.team.and_then(|team| self.team(team)).map(|team| team.name.as_str()),
            has_ended: thread.status == Status::Stopped,
            root: root.id,
            is_tree_running: self.is_running(root),
            tree_active_at: active_at(root),
        })
    }
}

pub fn active_at(thread: &ThreadInfo) -> Timestamp {
    thread.last_active.unwrap_or(thread.created_at)
}

impl Wanted {
    fn accepts(self, address: Address) -> bool {
        match address {
            Address::Thread(_) => self != Self::Team,
            Address::Team(_) => self != Self::Thread,
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Thread => "thread",
            Self::Team => "team",
            Self::Either => "thread or team",
        }
    }
}

impl Candidate<'_> {
    fn is_called(&self, word: &str) -> bool {
        if let Ok(address) = word.parse::<Address>() {
            return address == self.address;
        }
        match word.split_once('/') {
            Some((team, name)) => self.team == Some(team) && self.name == Some(name),
            None => self.name == Some(word),
        }
    }
}

pub async fn thread(data: &Path, word: &str) -> Result<(Store, ThreadId)> {
    match find(data, word, Wanted::Thread).await? {
        (store, Address::Thread(id)) => Ok((store, id)),
        (_, Address::Team(id)) => bail!("{id} is a team, and not a thread"),
    }
}

pub async fn team(data: &Path, word: &str) -> Result<(Store, TeamId)> {
    match find(data, word, Wanted::Team).await? {
        (store, Address::Team(id)) => Ok((store, id)),
        (_, Address::Thread(id)) => bail!("{id} is a thread, and not a team"),
    }
}

/// The store of a thread, and so of its items, turns and approvals.
pub async fn store_of(data: &Path, id: ThreadId) -> Result<Store> {
    Ok(thread(data, &id.to_string()).await?.0)
}

/// `word` is an id, a name, or `TEAM/MEMBER`.
pub async fn find(data: &Path, word: &str, wanted: Wanted) -> Result<(Store, Address)> {
    if let (Ok(address), [only]) = (word.parse(), &Store::all(data)?[..]) {
        return Ok((only.clone(), address));
    }
    choose(&Listing::all(data).await?, word, wanted)
}

/// For what cannot be undone: it takes a name only if nothing else has ever had it.
pub async fn find_only(data: &Path, word: &str) -> Result<(Store, Address)> {
    if word.parse::<Address>().is_ok() {
        return find(data, word, Wanted::Either).await;
    }
    the_one(&called(&Listing::all(data).await?, word, Wanted::Either)?, word)
}

pub fn choose(listings: &[Listing], word: &str, wanted: Wanted) -> Result<(Store, Address)> {
    let mut found = called(listings, word, wanted)?;
    if word.parse::<Address>().is_ok() {
        return the_one(&found, word);
    }
    let holders = found.len();
    if found.iter().any(|one| one.is_tree_running) {
        found.retain(|one| one.is_tree_running);
    } else {
        let latest = found.iter().map(|one| (one.tree_active_at, one.root)).max();
        found.retain(|one| Some((one.tree_active_at, one.root)) == latest);
    }
    if found.iter().any(|one| !one.has_ended) {
        found.retain(|one| !one.has_ended);
    }
    let (store, address) = the_one(&found, word)?;
    if holders > 1 {
        let root = found[0].root;
        output::note(format_args!(
            "Of the {holders} called {word}, this is {address}, under {root}."
        ));
    }
    Ok((store, address))
}

/// At least one.
fn called<'a>(listings: &'a [Listing], word: &str, wanted: Wanted) -> Result<Vec<Candidate<'a>>> {
    let all = listings.iter().flat_map(Listing::candidates);
    let (found, others): (Vec<_>, Vec<_>) =
        all.filter(|one| wanted.accepts(one.address)).partition(|one| one.is_called(word));
    if !found.is_empty() {
        return Ok(found);
    }
    let mut names: Vec<_> = others.iter().filter_map(|one| one.name).collect();
    names.sort_unstable();
    names.dedup();
    let known = match names.len() {
        0 => String::new(),
        count => {
            format!("; the names are: {}", output::list(names.into_iter().take(LISTED), count))
        }
    };
    Err(anyhow!("there is no {} {:?}{known}", wanted.noun(), output::brief(word, 60)))
}

fn the_one(found: &[Candidate<'_>], word: &str) -> Result<(Store, Address)> {
    if let [one] = found {
        return Ok((one.store.clone(), one.address));
    }
    if word.parse::<Address>().is_ok() {
        let dirs = found.iter().map(|one| one.store.dir.display());
        bail!(
            "{word} is in several stores; pass one as --data: {}",
            output::list(dirs, found.len())
        );
    }
    let ids = found.iter().take(LISTED).map(|one| format!("{} under {}", one.address, one.root));
    bail!("{word} could mean {}; give the id", output::list(ids, found.len()))
}
