//! A runtime on a model agent, whose turns can be watched, and frozen for a crash.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::TryStreamExt;
pub use futures::future::join_all;
use parking_lot::Mutex;
pub use serde_json::{Value, json};
use teamwake::provider::{Provider, Session, SessionContext, Turn};
pub use teamwake::{
    provider::{
        McpEndpoint, ProviderError, ProviderErrorKind,
        model::{Api, Call, ModelAgent, Tool},
    },
    *,
};

pub use super::mock_model::{Answer, Message, MockModel, Request, Vendor};
use crate::far::{Far, start_with, test_machine};
pub use crate::rig::TestStore;

const TICK: Duration = Duration::from_millis(2);
/// Only a test that has failed waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct Text {
    /// What to say.
    pub text: String,
}

pub fn agent(vendor: Vendor, mock: &MockModel) -> ModelAgent {
    ModelAgent::new(vendor.model()).base_url(mock.url())
}

pub fn say(tool: &str, text: &str) -> Answer {
    Answer::call(tool, json!({"text": text}))
}

/// The key of each run of a tool.
#[derive(Clone, Default)]
pub struct Runs(Arc<Mutex<Vec<String>>>);

impl Runs {
    /// A tool that returns its text, or never returns if that is `hang`.
    pub fn tool(&self, name: &str) -> Tool {
        let runs = self.clone();
        Tool::new(name, "Says a text.", async move |Text { text }, call: Call| {
            runs.note(&call);
            // A crash can come between its effect and its result.
            tokio::task::yield_now().await;
            if text == "hang" {
                std::future::pending::<()>().await;
            }
            Ok::<_, String>(text)
        })
    }

    pub fn note(&self, call: &Call) {
        self.0.lock().push(call.key().to_owned());
    }

    pub fn keys(&self) -> Vec<String> {
        self.0.lock().clone()
    }

    pub fn count(&self) -> usize {
        self.0.lock().len()
    }
}

pub fn echo() -> Tool {
    Runs::default().tool("echo").read_only()
}

pub async fn until(holds: impl AsyncFn() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(TICK).await;
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.expect("it never came true");
}

/// Where a turn stops for good: when it has been polled so often since its journal got so long, or
/// else just before it returns.
#[derive(Debug, Clone, Copy)]
pub struct Point {
    pub entries: usize,
    pub polls: usize,
}

#[derive(Default)]
pub struct Seen {
    /// The journal that each turn began with.
    pub journals: Vec<Vec<Value>>,
    pub ends: Vec<Result<String, ProviderError>>,
    pub freeze_at: Option<Point>,
    pub is_frozen: bool,
}

struct Watched<T>(T, Arc<Mutex<Seen>>);

impl<P: Provider> Provider for Watched<P> {
    type Session = Watched<P::Session>;

    async fn open(&self, context: SessionContext) -> Result<Self::Session, ProviderError> {
        let opened = self.0.open(context).await;
        if let Err(error) = &opened {
            self.1.lock().ends.push(Err(error.clone()));
        }
        Ok(Watched(opened?, self.1.clone()))
    }
}

impl<S: Session> Session for Watched<S> {
    async fn run(&mut self, turn: Turn) -> Result<String, ProviderError> {
        let journal = turn.journal().read().await?;
        self.1.lock().journals.push(journal);
        let mut run = pin!(self.0.run(turn.clone()));
        let Some(Point { entries, mut polls }) = self.1.lock().freeze_at.take() else {
            let end = run.await;
            self.1.lock().ends.push(end.clone());
            return end;
        };
        loop {
            let is_there = turn.journal().read::<Value>().await?.len() >= entries;
            if (is_there && polls == 0) || futures::poll!(&mut run).is_ready() {
                break;
            }
            polls -= usize::from(is_there);
            tokio::time::sleep(TICK).await;
        }
        self.1.lock().is_frozen = true;
        std::future::pending().await
    }

    fn is_usable(&self) -> bool {
        self.0.is_usable()
    }

    async fn close(self) {
        self.0.close().await;
    }
}

pub struct Rig {
    pub runtime: Runtime,
    pub thread: Thread,
    pub seen: Arc<Mutex<Seen>>,
    store: TestStore,
    permissions: Permissions,
    worker: Option<Far>,
}

impl Rig {
    pub async fn new(agent: ModelAgent) -> Self {
        Self::with(agent, Permissions::Allow).await
    }

    pub async fn with(agent: ModelAgent, permissions: Permissions) -> Self {
        Self::start(agent, permissions, TestStore::new()).await
    }

    async fn start(agent: ModelAgent, permissions: Permissions, store: TestStore) -> Self {
        let seen = Arc::<Mutex<Seen>>::default();
        let builder = store.builder().batch_window(Duration::ZERO);
        let configure = |builder: Builder| builder.permissions("model", permissions);
        let agent = Watched(agent, seen.clone());
        let (runtime, worker) =
            start_with(builder, &configure, "model", agent, test_machine()).await;
        let thread = runtime.create_thread("model").key("root").metadata("user", "ada");
        Self { thread: thread.await.unwrap(), runtime, seen, store, permissions, worker }
    }

    /// Drops the runtime without a shutdown, and starts another on its store.
    pub async fn crash(self, agent: ModelAgent) -> Self {
        drop((self.runtime, self.thread, self.worker));
        Self::start(agent, self.permissions, self.store).await
    }

    pub async fn send(&self, text: &str) -> ItemId {
        self.thread.prompt(text).await.unwrap().id()
    }

    /// Sends a prompt whose turn stops at this point.
    pub async fn send_and_freeze(&self, text: &str, point: Point) -> ItemId {
        self.seen.lock().freeze_at = Some(point);
        let request = self.send(text).await;
        until(async || self.seen.lock().is_frozen).await;
        request
    }

    pub async fn reply(&self, request: ItemId) -> String {
        let request = self.runtime.request(request).await.unwrap();
        let outcome = tokio::time::timeout(PATIENCE, request.outcome()).await.unwrap().unwrap();
        assert_eq!(outcome.provenance.status, OutcomeStatus::Completed, "{}", outcome.text);
        outcome.text
    }

    pub async fn ask(&self, text: &str) -> String {
        self.reply(self.send(text).await).await
    }

    /// The kind and the message of the first error that a turn or an opening ends in.
    pub async fn error(&self) -> (ProviderErrorKind, String) {
        let first = || self.seen.lock().ends.iter().find_map(|end| end.clone().err());
        until(async || first().is_some()).await;
        let error = first().unwrap();
        (error.kind(), error.to_string())
    }

    pub async fn approval(&self) -> Approval {
        until(async || !self.runtime.approvals().await.unwrap().is_empty()).await;
        self.runtime.approvals().await.unwrap().remove(0)
    }

    pub async fn transcript(&self) -> Vec<EntryKind> {
        self.thread.transcript(None).map_ok(|entry| entry.kind).try_collect().await.unwrap()
    }

    /// All that the store holds.
    pub async fn stored(&self) -> String {
        String::from_utf8(self.runtime.export().await.unwrap()).unwrap()
    }
}

/// How the first turn on this agent fails.
pub async fn failure(agent: ModelAgent) -> (ProviderErrorKind, String) {
    let rig = Rig::new(agent).await;
    rig.send("begin").await;
    rig.error().await
}

pub fn last(mock: &MockModel) -> Request {
    mock.requests().pop().unwrap()
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
