//! The actors that drive the machines, and all that they share. Only this layer knows ractor.
//!
//! One [`supervisor`] starts and restarts a [`resident`] actor for each thread, member and team
//! that has mail or work. A resident holds no policy: it feeds letters to its machine and hands
//! each step to the store. The actor of a thread or a member also runs its provider ([`thread`]).

mod attempt;
mod call;
mod clock;
mod git;
mod janitor;
mod locks;
mod mailbox;
mod resident;
mod sessions;
mod shutdown;
mod slots;
mod supervisor;
mod thread;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64},
    },
    time::Duration,
};

pub(crate) use attempt::TurnScope;
pub(crate) use call::Hold;
use clock::Clock;
use locks::{Locks, Watchers};
use mailbox::Mailboxes;
use parking_lot::Mutex;
use sessions::Sessions;
use slots::Slots;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use crate::{
    domain::{AgentInfo, EventKind, ItemId, Limit, Outcome, Reading, Result, ThreadId, TurnId},
    machine::{self, Address, Agents, Cx, Key, Letter, Policy, Step},
    provider::{AnyProvider, Tools},
    store::{Commit, Location, Purpose, Store},
};

/// The most calls in flight. Mailboxes are unbounded, so this is what bounds them.
const CALLS_IN_FLIGHT: usize = 1 << 14;

/// Binds the tools to a turn. They live a layer above this one.
pub(crate) type BindTools = fn(Arc<System>, TurnId, TurnScope) -> Tools;

pub(crate) struct Settings {
    pub policy: Policy,
    pub providers: BTreeMap<String, Arc<dyn AnyProvider>>,
    pub idle_timeout: Duration,
    pub start_timeout: Duration,
    pub store_timeout: Duration,
    pub retention: Duration,
    /// Whether to serve reads alone, with no actor.
    pub read_only: bool,
    pub bind_tools: BindTools,
}

/// What the actors of one runtime share. Nothing is process-wide.
pub(crate) struct System {
    pub settings: Settings,
    pub store: Store,
    agents: Agents,
    /// Held while git changes a repository, because two commands can trip over its locks.
    repositories: Locks<PathBuf>,
    clock: Clock,
    mailboxes: Mailboxes,
    slots: Arc<Slots>,
    admission: Arc<Semaphore>,
    calls: AtomicU64,
    keys: Locks<Key>,
    sessions: Arc<Sessions>,
    requests: Watchers<ItemId>,
    /// Each inbox that had pending items when its actor last looked.
    depths: Mutex<HashMap<ThreadId, usize>>,
    tasks: TaskTracker,
    tokio: tokio::runtime::Handle,
    boot: u64,
    winding_down: AtomicBool,
}

impl System {
    /// Opens the store, and wakes only the actors that have something left to do.
    pub async fn start(location: Location, settings: Settings) -> Result<Arc<Self>> {
        let purpose = if settings.read_only { Purpose::Inspect } else { Purpose::Run };
        let store = Store::open(location.clone(), purpose, settings.store_timeout).await?;
        if !settings.read_only {
            store.migrate().await?;
        }
        let backlog = store.backlog().await?;
        let limits = &settings.policy.limits;
        let system = Arc::new(Self {
            agents: store.agents().await?,
            repositories: Locks::default(),
            store,
            clock: Clock::start(location.now(), matches!(location, Location::Disk(_))),
            mailboxes: Mailboxes::default(),
            slots: Slots::new(
                limits.get(Limit::ConcurrentTurns).min(limits.get(Limit::OpenSessions)),
            ),
            admission: Semaphore::new(CALLS_IN_FLIGHT).into(),
            calls: AtomicU64::new(0),
            keys: Locks::default(),
            sessions: Sessions::new(limits.get(Limit::OpenSessions)),
            requests: Watchers::default(),
            depths: Mutex::default(),
            tasks: TaskTracker::new(),
            tokio: tokio::runtime::Handle::current(),
            boot: fastrand::u64(..),
            winding_down: AtomicBool::new(false),
            settings,
        });
        if !system.settings.read_only {
            // If the caller stops waiting, nothing must go on running or keep the store.
            let given_up = system.store.halt.token.clone().drop_guard();
            clock::start_heartbeat(&system)?;
            let providers = system.settings.providers.values();
            let reclaim = providers.map(|provider| provider.reclaim(&system.store.name));
            futures::future::join_all(reclaim).await;
            supervisor::start(&system, backlog).await?;
            janitor::start(&system);
            given_up.disarm();
        }
        Ok(system)
    }

    /// Makes one decision, which `decide` records in the context.
    fn decide(&self, rng: &mut fastrand::Rng, decide: impl FnOnce(&mut Cx<'_>)) -> Step {
        let Reading { now, skipped } = self.clock.read();
        let mut cx = Cx {
            now,
            skipped,
            policy: &self.settings.policy,
            ids: &self.store.ids,
            agents: &self.agents,
            rng,
            boot: self.boot,
            winding_down: self.is_shutting_down(),
            step: Step::default(),
        };
        decide(&mut cx);
        cx.step
    }

    /// Hands a step to the store and its letters to their mailboxes, and takes the letter that it
    /// handled out of the mailbox of `handled`, all as one. `then` runs once the step is on disk.
    fn commit(self: &Arc<Self>, step: Step, handled: Option<Address>, mut then: Vec<Callback>) {
        let Step { writes, events, letters, replies, effects: _ } = step;
        for event in &events {
            if let EventKind::RequestsEnded { outcome } = event {
                let (system, requests) = (self.clone(), outcome.requests.clone());
                then.push(Box::new(move || {
                    requests.iter().for_each(|id| system.requests.notify(id))
                }));
            }
        }
        let waits = !(then.is_empty() && replies.is_empty());
        let then = waits.then(|| -> Callback {
            Box::new(move || {
                then.into_iter().for_each(|callback| callback());
                replies.into_iter().for_each(|(caller, reply)| caller.port.send(reply));
            })
        });
        let commit = Commit { writes, events, at: self.clock.now(), then };
        self.mailboxes.exchange(handled, letters, commit, &self.store);
    }

    /// Waits for a request to end.
    pub async fn outcome(&self, request: ItemId) -> Result<Outcome> {
        loop {
            // Watch first, so that an outcome between the read and the wait is not missed.
            let watch = self.requests.watch(request);
            if let Some(outcome) = self.store.outcome(request).await? {
                return Ok(outcome);
            }
            self.store.halt.token.run_until_cancelled(watch.notified()).await;
        }
    }

    pub fn inbox_depths(&self) -> Vec<usize> {
        self.depths.lock().values().copied().collect()
    }

    fn note_depth(&self, thread: ThreadId, pending: usize) {
        match pending {
            0 => self.depths.lock().remove(&thread),
            _ => self.depths.lock().insert(thread, pending),
        };
    }

    /// Waits until an actor has drained its mailbox and stopped.
    pub async fn vacated(&self, address: Address) {
        self.mailboxes.vacated(address).await;
    }

    /// Waits until a stopped thread's agent has ended.
    pub async fn session_closed(&self, thread: ThreadId) {
        self.sessions.exclusive(thread).await;
    }

    pub fn agent(&self, name: &str) -> AgentInfo {
        self.agents.info(name, self.clock.now())
    }

    /// The registered agents, and any others that the store has a record of.
    pub fn agent_names(&self) -> BTreeSet<String> {
        self.settings.providers.keys().cloned().chain(self.agents.names()).collect()
    }

    /// Lifts an agent's backoff. It needs no actor, so it works on a store that is only inspected.
    pub async fn resume_agent(&self, name: &str) -> Result<()> {
        self.change_agents(|cx| cx.resume_agent(name));
        self.store.sync().await
    }

    fn change_agents(&self, change: impl FnOnce(&mut Cx<'_>)) {
        let Step { writes, events, .. } = self.decide(&mut fastrand::Rng::new(), change);
        self.store.commit(Commit { writes, events, at: self.clock.now(), then: None });
        // A thread that waits out a backoff is loaded, and has set its alarm for the end of it.
        for thread in self.mailboxes.threads() {
            self.post(thread, machine::thread::Input::BackoffLifted);
        }
    }

    /// Runs a task that `shutdown` waits for. It can be called from any thread.
    pub fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<T> {
        self.tasks.spawn_on(task, &self.tokio)
    }

    /// Posts a letter that nobody waits for an answer to.
    fn post(&self, thread: ThreadId, input: machine::thread::Input) {
        self.mailboxes.post(Letter::Thread(thread, input));
    }
}

impl fmt::Debug for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("System").finish_non_exhaustive()
    }
}

type Callback = Box<dyn FnOnce() + Send>;

/// The message of a panic.
fn panic_message(panic: &(dyn std::any::Any + Send)) -> &str {
    let literal = panic.downcast_ref::<&str>().copied();
    literal.or(panic.downcast_ref::<String>().map(String::as_str)).unwrap_or("no message")
}
