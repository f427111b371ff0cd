//! What the actors of one runtime share. Nothing is process-wide.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;

use super::{call::Calls, driver::Mailboxes, heartbeat, retention, supervisor};
use crate::{
    domain::{Address, AgentInfo, EventKind, ItemId, Outcome, Reading, Result, ThreadId, TurnId},
    executor::{Executor, LocalExecutor, TurnScope},
    machine::{
        Agents, Cx, Policy, Step,
        message::{Letter, ThreadInput},
    },
    provider::{AnyProvider, ToolHost},
    store::{Commit, Location, Purpose, Store},
    support::{Clock, Tasks, Watchers},
};

/// Something to do once a step is on disk.
pub(super) type Callback = Box<dyn FnOnce() + Send>;

pub(crate) struct Settings {
    pub policy: Policy,
    pub idle_timeout: Duration,
    pub start_timeout: Duration,
    pub store_timeout: Duration,
    pub retention: Duration,
    /// Whether to serve reads alone, with no actor.
    pub read_only: bool,
    /// Whether no turn starts until the host allows it.
    pub hold_turns: bool,
    /// New ids are above this one.
    pub ids_after: u64,
    /// Binds the tools to a turn. They live a layer above this one.
    pub bind_tools: fn(Arc<System>, TurnId, TurnScope) -> Arc<dyn ToolHost>,
}

pub(crate) struct System {
    pub settings: Settings,
    pub store: Store,
    pub executor: Arc<dyn Executor>,
    pub tasks: Tasks,
    pub(super) clock: Arc<Clock>,
    pub(super) mailboxes: Mailboxes,
    pub(super) calls: Calls,
    run: Run,
    /// Those who wait for a request to end.
    requests: Watchers<ItemId>,
    /// Each inbox that had pending items when its actor last looked.
    depths: Mutex<HashMap<ThreadId, usize>>,
}

/// What every decision is told about this run. [`Cx`] explains the fields.
struct Run {
    agents: Agents,
    boot: u64,
    is_held: AtomicBool,
    winding_down: AtomicBool,
}

impl System {
    /// Opens the store, and starts only the actors that have something left to do.
    pub async fn start(
        location: Location,
        settings: Settings,
        providers: BTreeMap<String, Arc<dyn AnyProvider>>,
    ) -> Result<Arc<Self>> {
        let purpose = if settings.read_only { Purpose::Inspect } else { Purpose::Run };
        let store = Store::open(location.clone(), purpose, settings.store_timeout).await?;
        if !settings.read_only {
            store.migrate().await?;
        }
        store.ids.skip_to(settings.ids_after);
        let backlog = store.backlog().await?;
        let run = Run {
            agents: store.agents().await?,
            boot: fastrand::u64(..),
            is_held: AtomicBool::new(settings.hold_turns),
            winding_down: AtomicBool::new(false),
        };
        let clock = Arc::new(Clock::start(location.now(), matches!(location, Location::Disk(_))));
        let tasks = Tasks::on_current_runtime();
        let executor = Arc::new(LocalExecutor::new(
            providers,
            &settings.policy,
            settings.start_timeout,
            store.name.clone(),
            clock.clone(),
            tasks.clone(),
            store.halt.token.clone(),
        ));
        let system = Arc::new(Self {
            settings,
            store,
            executor,
            tasks,
            clock,
            mailboxes: Mailboxes::default(),
            calls: Calls::default(),
            run,
            requests: Watchers::default(),
            depths: Mutex::default(),
        });
        if !system.settings.read_only {
            // If the caller stops waiting, nothing must go on running or keep the store.
            let halt_on_drop = system.store.halt.token.clone().drop_guard();
            heartbeat::start(&system)?;
            system.executor.reclaim().await;
            supervisor::start(&system, backlog).await?;
            retention::start(&system);
            halt_on_drop.disarm();
        }
        Ok(system)
    }

    /// Makes one decision, which `decide` records in the context.
    pub(super) fn decide(&self, rng: &mut fastrand::Rng, decide: impl FnOnce(&mut Cx<'_>)) -> Step {
        let Reading { now, skipped } = self.clock.read();
        let mut cx = Cx {
            now,
            skipped,
            policy: &self.settings.policy,
            ids: &self.store.ids,
            agents: &self.run.agents,
            rng,
            boot: self.run.boot,
            holds_turns: self.is_held() || self.is_shutting_down(),
            step: Step::default(),
        };
        decide(&mut cx);
        cx.step
    }

    /// Hands a step to the store and its letters to their mailboxes, and takes the letter that it
    /// handled out of the mailbox of `handled`, all as one. Once the step is on disk, `then` runs
    /// and the step's replies are sent.
    pub(super) fn commit(
        self: &Arc<Self>,
        step: Step,
        handled: Option<Address>,
        mut then: Vec<Callback>,
    ) {
        let Step { writes, events, letters, replies, effects: _ } = step;
        for event in &events {
            if let EventKind::RequestsEnded { outcome } = event {
                let system = self.clone();
                let requests = outcome.requests.clone();
                then.push(Box::new(move || {
                    for request in &requests {
                        system.requests.notify(request);
                    }
                }));
            }
        }
        let mut commit = Commit { writes, events, at: self.clock.now(), then: None };
        if !then.is_empty() || !replies.is_empty() {
            commit.then = Some(Box::new(move || {
                for callback in then {
                    callback();
                }
                for reply in replies {
                    reply.send();
                }
            }));
        }
        self.mailboxes.commit(handled, letters, commit, &self.store);
    }

    /// Posts a letter that nobody waits for an answer to.
    pub(super) fn post(&self, thread: ThreadId, input: ThreadInput) {
        self.mailboxes.post(Letter::Thread(thread, input));
    }

    /// Waits until an actor has drained its mailbox and stopped.
    pub async fn actor_stopped(&self, address: Address) {
        self.mailboxes.removed(address).await;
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

    pub(super) fn note_depth(&self, thread: ThreadId, pending: usize) {
        match pending {
            0 => self.depths.lock().remove(&thread),
            _ => self.depths.lock().insert(thread, pending),
        };
    }

    pub(super) fn begin_shutdown(&self) {
        self.run.winding_down.store(true, Ordering::SeqCst);
    }

    pub fn is_shutting_down(&self) -> bool {
        self.run.winding_down.load(Ordering::SeqCst)
    }

    pub(super) fn is_held(&self) -> bool {
        self.run.is_held.load(Ordering::SeqCst)
    }

    pub fn allow_turns(&self) {
        self.run.is_held.store(false, Ordering::SeqCst);
        self.recheck_launches();
    }

    pub fn agent(&self, name: &str) -> AgentInfo {
        self.run.agents.info(name, self.clock.now())
    }

    /// The registered agents, and any others that the store has a record of.
    pub fn agent_names(&self) -> BTreeSet<String> {
        self.settings.policy.agents().into_iter().chain(self.run.agents.names()).collect()
    }

    /// Lifts an agent's backoff. It needs no actor, so it works on a store that is only inspected.
    pub async fn resume_agent(&self, name: &str) -> Result<()> {
        self.change_agents(|cx| cx.resume_agent(name));
        self.store.sync().await
    }

    pub(super) fn change_agents(&self, change: impl FnOnce(&mut Cx<'_>)) {
        let Step { writes, events, .. } = self.decide(&mut fastrand::Rng::new(), change);
        self.store.commit(Commit { writes, events, at: self.clock.now(), then: None });
        self.recheck_launches();
    }

    /// A thread that wants a turn stays loaded while a backoff or a hold keeps it back.
    fn recheck_launches(&self) {
        for thread in self.mailboxes.threads() {
            self.post(thread, ThreadInput::RecheckBackoff);
        }
    }
}

impl fmt::Debug for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("System").finish_non_exhaustive()
    }
}
