//! The one helper that all tests go through.

use std::{sync::Arc, time::Duration};

pub use teamwake::{provider::ProviderError, testing::*, tools::*, *};
use tempfile::TempDir;

use crate::far::{Far, Machine, start_with, test_machine};
pub use crate::{
    far::{agents_in_process, agents_on_this_disk},
    race::{Race, lag, lags},
};

pub const HOUR: Duration = Duration::from_secs(3600);
pub const SECOND: Duration = Duration::from_secs(1);

/// A test's store. It is in memory, unless `TEAMWAKE_TEST_POSTGRES` has the URL of a database to
/// make a schema in. `.ci/postgres` sets that.
#[derive(Debug, Clone)]
pub enum TestStore {
    Memory(MemoryStore),
    Sled(Arc<TempDir>),
    #[cfg(feature = "postgres")]
    Postgres {
        url: String,
        clock: MemoryStore,
    },
}

impl TestStore {
    pub fn new() -> Self {
        Self::postgres().unwrap_or_else(|| Self::Memory(MemoryStore::new()))
    }

    fn sled() -> Self {
        Self::Sled(TempDir::new().unwrap().into())
    }

    #[cfg(feature = "postgres")]
    fn postgres() -> Option<Self> {
        let database = std::env::var("TEAMWAKE_TEST_POSTGRES").ok()?;
        let separator = if database.contains('?') { '&' } else { '?' };
        let url = format!("{database}{separator}schema=test_{}", fastrand::u64(..));
        Some(Self::Postgres { url, clock: MemoryStore::new() })
    }

    #[cfg(not(feature = "postgres"))]
    fn postgres() -> Option<Self> {
        None
    }

    pub fn builder(&self) -> Builder {
        match self {
            Self::Memory(memory) => Runtime::builder().memory_store(memory.clone()),
            Self::Sled(dir) => Runtime::builder().data_dir(dir.path()),
            #[cfg(feature = "postgres")]
            Self::Postgres { url, clock } => {
                Runtime::builder().postgres(url).clock_of(clock.clone())
            }
        }
    }
}

pub struct Rig {
    pub runtime: Runtime,
    pub agents: ScriptedProvider,
    pub store: TestStore,
    configure: Arc<dyn Fn(Builder) -> Builder>,
    worker: Option<Far>,
}

impl Rig {
    pub async fn new() -> Self {
        Self::on(TestStore::new()).await
    }

    pub async fn with(configure: impl Fn(Builder) -> Builder + 'static) -> Self {
        Self::start(TestStore::new(), Arc::new(configure), test_machine(), ScriptedProvider::new())
            .await
    }

    /// The agent `test` runs in the runtime, whatever the environment says.
    pub async fn local(configure: impl Fn(Builder) -> Builder + 'static) -> Self {
        Self::start(TestStore::new(), Arc::new(configure), None, ScriptedProvider::new()).await
    }

    pub async fn limited(limit: Limit, max: usize) -> Self {
        Self::with(move |builder| builder.limit(limit, max)).await
    }

    /// On a real back end: PostgreSQL if the tests are run on that, or else sled.
    pub async fn durable() -> Self {
        Self::on(TestStore::postgres().unwrap_or_else(TestStore::sled)).await
    }

    pub async fn on_sled() -> Self {
        Self::on(TestStore::sled()).await
    }

    /// For a test that makes its [store](Self::memory) stall or fail.
    pub async fn in_memory() -> Self {
        Self::on(TestStore::Memory(MemoryStore::new())).await
    }

    async fn on(store: TestStore) -> Self {
        Self::start(store, Arc::new(|builder| builder), test_machine(), ScriptedProvider::new())
            .await
    }

    async fn start(
        store: TestStore,
        configure: Arc<dyn Fn(Builder) -> Builder>,
        machine: Option<Machine>,
        agents: ScriptedProvider,
    ) -> Self {
        // Tests hold turns open for hours, which is not what the watchdog is there to catch.
        let builder = store.builder().stall_after(Duration::MAX).turn_timeout(Duration::MAX);
        let (runtime, worker) =
            start_with(builder, &*configure, "test", agents.clone(), machine).await;
        Self { runtime, agents, store, configure, worker }
    }

    pub fn memory(&self) -> &MemoryStore {
        let TestStore::Memory(memory) = &self.store else { panic!("use `Rig::in_memory`") };
        memory
    }

    /// Drops the runtime without a shutdown, and starts another on its store.
    pub async fn crash(self) -> Self {
        self.restart_with(ScriptedProvider::new()).await
    }

    pub async fn crash_and_keep_agents(self) -> Self {
        let agents = self.agents.clone();
        self.restart_with(agents).await
    }

    async fn restart_with(self, agents: ScriptedProvider) -> Self {
        if matches!(self.store, TestStore::Sled(_)) {
            assert_eq!(self.runtime.check().await.unwrap(), [""; 0]);
        }
        drop(self.runtime);
        let machine = self.worker.and_then(|far| far.disk);
        settle().await;
        if let TestStore::Memory(memory) = &self.store {
            memory.repair();
        }
        Self::start(self.store, self.configure, machine, agents).await
    }

    /// A new root thread, inside its first turn.
    pub async fn root(&self) -> (Thread, Request, HeldTurn) {
        let thread = self.runtime.create_thread("test").await.unwrap();
        let request = thread.prompt("begin").await.unwrap();
        let turn = self.turn(thread.id()).await;
        (thread, request, turn)
    }

    /// A new lead of the team `crew`, inside its first turn.
    pub async fn lead(&self) -> (ThreadId, Team, HeldTurn) {
        let (lead, _, turn) = self.root().await;
        let team = turn.ok(TeamCreate::new("crew")).await.team;
        (lead.id(), self.runtime.team(team).await.unwrap(), turn)
    }

    pub async fn member(&self, lead: &HeldTurn, name: &str) -> (ThreadId, HeldTurn) {
        let thread = lead.ok(TeamSpawn::new(name, "work")).await.thread;
        (thread, self.turn(thread).await)
    }

    /// A member that has finished its first request, whose outcome the lead has read.
    pub async fn idle_member(&self, lead: &HeldTurn, name: &str) -> ThreadId {
        let (thread, work) = self.member(lead, name).await;
        work.reply("ready").await;
        lead.ok(ThreadWait::new().threads([thread])).await;
        thread
    }

    pub async fn child(&self, parent: &HeldTurn) -> (ThreadId, HeldTurn) {
        let thread = parent.ok(ThreadSpawn::new("work")).await.thread;
        (thread, self.turn(thread).await)
    }

    pub async fn turn(&self, thread: ThreadId) -> HeldTurn {
        self.agents.turn(thread).await
    }

    pub async fn thread(&self, id: ThreadId) -> Thread {
        self.runtime.thread(id).await.unwrap()
    }

    pub async fn prompt(&self, thread: ThreadId, text: &str) -> HeldTurn {
        self.thread(thread).await.prompt(text).await.unwrap();
        self.turn(thread).await
    }

    pub async fn status(&self, thread: ThreadId) -> Status {
        self.thread(thread).await.status().await.unwrap()
    }

    pub async fn state(&self, item: ItemId) -> ItemState {
        self.runtime.item(item).await.unwrap().state
    }

    pub async fn outcome(&self, request: ItemId) -> Option<Outcome> {
        self.runtime.request(request).await.unwrap().try_outcome().await.unwrap()
    }

    /// The outcome of a request that must have ended.
    pub async fn ended(&self, request: ItemId) -> (OutcomeStatus, String) {
        let outcome = self.outcome(request).await.expect("the request is still open");
        (outcome.provenance.status, outcome.text)
    }

    /// Asserts that no thread starts a turn in the next hour.
    pub async fn no_turn(&self) {
        if let Some(turn) = self.agents.any_turn_within(HOUR).await {
            panic!("a needless turn started: {:#?}", turn.mail());
        }
    }

    pub async fn events(&self) -> Vec<EventKind> {
        use futures::{StreamExt, TryStreamExt};
        let events = self.runtime.events(0).take(self.runtime.last_event() as usize);
        events.map_ok(|event| event.kind).try_collect().await.unwrap()
    }

    /// Asserts that a call is refused and changes nothing, and returns the refusal.
    pub async fn refusal<T: std::fmt::Debug>(
        &self,
        call: impl IntoFuture<Output = Result<T>>,
    ) -> Error {
        settle().await;
        let before = self.runtime.last_event();
        let refusal = call.await.unwrap_err();
        settle().await;
        for event in &self.events().await[before as usize..] {
            let is_note = matches!(event, EventKind::ToolRefused { .. });
            assert!(is_note, "a refused call led to {event:?}: {refusal}");
        }
        refusal
    }
}

pub trait Play {
    async fn call<T: Tool>(&self, tool: T) -> Result<T::Output>;
    async fn ok<T: Tool>(&self, tool: T) -> T::Output;
    async fn say(&self, to: &str, text: &str) -> ItemId;
    fn id(&self) -> TurnId;
    fn kinds(&self) -> Vec<ItemKind>;
    fn texts(&self) -> Vec<&str>;
    /// The id of the item that the turn started with first.
    fn first(&self) -> ItemId;
}

impl Play for HeldTurn {
    async fn call<T: Tool>(&self, tool: T) -> Result<T::Output> {
        self.tools().call(tool).await
    }

    async fn ok<T: Tool>(&self, tool: T) -> T::Output {
        self.call(tool).await.unwrap_or_else(|error| panic!("{} was refused: {error}", T::NAME))
    }

    async fn say(&self, to: &str, text: &str) -> ItemId {
        self.ok(TeamMessage::new(to, text)).await.item
    }

    fn id(&self) -> TurnId {
        self.envelope().turn
    }

    fn kinds(&self) -> Vec<ItemKind> {
        self.envelope().items.iter().map(|item| item.kind).collect()
    }

    fn texts(&self) -> Vec<&str> {
        texts(self.mail())
    }

    fn first(&self) -> ItemId {
        self.envelope().items[0].id
    }
}

pub fn texts(mail: &[Mail]) -> Vec<&str> {
    mail.iter().map(|mail| mail.text.as_str()).collect()
}

/// It names the worker, if the tests are run through one.
pub fn failure_to_open(cause: &str) -> String {
    match crate::far::test_machine() {
        Some(_) => format!("on the worker far, {cause}"),
        None => cause.into(),
    }
}

pub fn down() -> ProviderError {
    ProviderError::retryable("the model is down")
}
