//! The one helper that all tests go through.

use std::{sync::Arc, time::Duration};

pub use teamwake::{provider::ProviderError, testing::*, tools::*, *};
use tempfile::TempDir;

pub const HOUR: Duration = Duration::from_secs(3600);
pub const SECOND: Duration = Duration::from_secs(1);

pub struct Rig {
    pub runtime: Runtime,
    pub agents: ScriptedProvider,
    pub memory: MemoryStore,
    pub dir: Option<Arc<TempDir>>,
    configure: Arc<dyn Fn(Builder) -> Builder>,
}

impl Rig {
    pub async fn new() -> Self {
        Self::with(|builder| builder).await
    }

    pub async fn with(configure: impl Fn(Builder) -> Builder + 'static) -> Self {
        Self::start(MemoryStore::new(), None, Arc::new(configure)).await
    }

    pub async fn limited(limit: Limit, max: usize) -> Self {
        Self::with(move |builder| builder.limit(limit, max)).await
    }

    pub async fn on_sled() -> Self {
        Self::start(
            MemoryStore::new(),
            Some(TempDir::new().unwrap().into()),
            Arc::new(|builder| builder),
        )
        .await
    }

    async fn start(
        memory: MemoryStore,
        dir: Option<Arc<TempDir>>,
        configure: Arc<dyn Fn(Builder) -> Builder>,
    ) -> Self {
        let agents = ScriptedProvider::new();
        let builder = match &dir {
            Some(dir) => Runtime::builder().data_dir(dir.path()),
            None => Runtime::builder().memory_store(memory.clone()),
        };
        // Tests hold turns open for hours, which is not what the watchdog is there to catch.
        let builder = builder.stall_after(Duration::MAX).turn_timeout(Duration::MAX);
        let runtime = configure(builder.agent("test", agents.clone())).start().await.unwrap();
        Self { runtime, agents, memory, dir, configure }
    }

    /// Drops the runtime without a shutdown, and starts another on its store.
    pub async fn crash(self) -> Self {
        if self.dir.is_some() {
            assert_eq!(self.runtime.check().await.unwrap(), [""; 0]);
        }
        drop(self.runtime);
        settle().await;
        self.memory.repair();
        Self::start(self.memory, self.dir, self.configure).await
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

pub fn down() -> ProviderError {
    ProviderError::retryable("the model is down")
}

/// Lets other tasks take `steps` steps, to move one side of a race against the other.
pub async fn lag(steps: usize) {
    for _ in 0..steps {
        tokio::task::yield_now().await;
    }
}
