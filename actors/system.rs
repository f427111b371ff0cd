//! What the actors of one runtime share. Nothing is process-wide.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::{alarms, call::Calls, driver::Mailboxes, heartbeat, retention, supervisor};
use crate::{
    domain::{
        Address, AgentInfo, AgentSpec, EventKind, ItemId, Outcome, Reading, Result, ThreadId,
        Timestamp, TurnId,
    },
    executor::{Executor, HostCode, TurnScope},
    machine::{
        Agents, Cx, Policy, Registry, Step, Tenants,
        message::{Letter, ThreadInput},
        record::Write,
    },
    provider::ToolHost,
    store::{Commit, Location, Purpose, Store},
    support::{Clock, Tasks, Watchers},
};

/// Something to do once a step is on disk.
pub(super) type Callback = Box<dyn FnOnce() + Send>;

/// Binds the tools to a turn. They live a layer above this one.
type BindTools = fn(Arc<System>, TurnId, Arc<AgentSpec>, TurnScope) -> Arc<dyn ToolHost>;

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
    pub bind_tools: BindTools,
}

pub(crate) struct System {
    pub settings: Settings,
    pub store: Store,
    pub executor: Arc<Executor>,
    pub tasks: Tasks,
    pub(super) clock: Arc<Clock>,
    pub(super) mailboxes: Mailboxes,
    pub(super) calls: Calls,
    /// An alarm has been set, or the clock has jumped.
    pub(super) alarms_changed: Notify,
    run: Run,
    /// Those who wait for a request to end.
    requests: Watchers<ItemId>,
    /// Each inbox that had pending items when its actor last looked.
    depths: Mutex<HashMap<ThreadId, usize>>,
    /// See [`refresh_shared_writes`](Self::refresh_shared_writes).
    shared_writes: Mutex<()>,
}

/// What every decision is told about this run. [`Cx`] explains the fields.
struct Run {
    agents: Agents,
    tenants: Tenants,
    boot: u64,
    is_held: AtomicBool,
    winding_down: AtomicBool,
}

impl System {
    /// Opens the store. No actor runs until [`start`](Self::start).
    pub async fn open(
        location: Location,
        settings: Settings,
        registry: Registry,
        code: HostCode,
    ) -> Result<Arc<Self>> {
        let purpose = if settings.read_only { Purpose::Inspect } else { Purpose::Run };
        let store = Store::open(location.clone(), purpose, settings.store_timeout).await?;
        if !settings.read_only {
            store.migrate().await?;
        }
        store.ids.skip_to(settings.ids_after);
        let run = Run {
            agents: Agents::load(registry, store.agents().await?),
            tenants: Tenants::load(store.tenants().await?),
            boot: fastrand::u64(..),
            is_held: AtomicBool::new(settings.hold_turns),
            winding_down: AtomicBool::new(false),
        };
        let clock = Arc::new(Clock::start(location.now(), location.has_real_time()));
        let tasks = Tasks::on_current_runtime();
        let executor = Arc::new(Executor::new(
            code,
            &settings.policy,
            settings.start_timeout,
            store.name.clone(),
            clock.clone(),
            tasks.clone(),
            store.halt.token.clone(),
        ));
        Ok(Arc::new(Self {
            settings,
            store,
            executor,
            tasks,
            clock,
            mailboxes: Mailboxes::default(),
            calls: Calls::default(),
            alarms_changed: Notify::new(),
            run,
            requests: Watchers::default(),
            depths: Mutex::default(),
            shared_writes: Mutex::default(),
        }))
    }

    /// Starts only the actors that have something left to do.
    pub async fn start(self: &Arc<Self>) -> Result<()> {
        let backlog = self.store.backlog().await?;
        heartbeat::start(self)?;
        self.executor.reclaim().await;
        supervisor::start(self, backlog).await?;
        alarms::start(self);
        retention::start(self);
        Ok(())
    }

    /// Makes one decision, which `decide` records in the context.
    pub(super) fn decide(
        &self,
        Reading { now, skipped }: Reading,
        rng: &mut fastrand::Rng,
        decide: impl FnOnce(&mut Cx<'_>),
    ) -> Step {
        let mut cx = Cx {
            now,
            skipped,
            policy: &self.settings.policy,
            ids: &self.store.ids,
            agents: &self.run.agents,
            tenants: &self.run.tenants,
            rng,
            boot: self.run.boot,
            holds_turns: self.is_held() || self.is_shutting_down(),
            step: Step::default(),
        };
        decide(&mut cx);
        cx.step
    }

    /// Makes and commits a decision that no actor owns.
    pub(super) fn commit_decision(self: &Arc<Self>, decide: impl FnOnce(&mut Cx<'_>)) {
        let time = self.clock.read();
        let step = self.decide(time, &mut fastrand::Rng::new(), decide);
        self.commit(step, time.now, None, Vec::new());
    }

    /// Hands a step to the store and its letters to their mailboxes, and takes the letter that it
    /// handled out of the mailbox of `handled`, all as one. Once the step is on disk, `then` runs
    /// and the step's replies are sent.
    ///
    /// Returns whether that mailbox is now empty. Its actor is then told of the next letter.
    pub(super) fn commit(
        self: &Arc<Self>,
        step: Step,
        at: Timestamp,
        handled: Option<Address>,
        mut then: Vec<Callback>,
    ) -> bool {
        let Step { mut writes, events, letters, replies, effects: _ } = step;
        let _in_order = self.refresh_shared_writes(&mut writes);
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
        if writes.iter().any(|write| matches!(write, Write::Alarm(_, _, true))) {
            let system = self.clone();
            then.push(Box::new(move || system.alarms_changed.notify_one()));
        }
        let mut commit = Commit { writes, events, at, then: None };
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
        self.mailboxes.commit(handled, letters, commit, &self.store)
    }

    /// Two steps can change a record that no actor owns, and be committed in the other order. So each
    /// writes the record as it is by then, and keeps the guard until its commit is queued.
    fn refresh_shared_writes(&self, writes: &mut [Write]) -> Option<MutexGuard<'_, ()>> {
        let mut guard = None;
        for write in writes {
            if matches!(write, Write::Agent(_) | Write::Tenant(_)) {
                guard.get_or_insert_with(|| self.shared_writes.lock());
            }
            match write {
                Write::Agent(record) => {
                    *record = self.agents().record(&record.name).expect("no record is removed");
                }
                Write::Tenant(record) => **record = self.tenants().record(&record.name),
                _ => {}
            }
        }
        guard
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

    pub fn threads_loaded(&self) -> usize {
        self.mailboxes.threads().len()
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

    pub fn agents(&self) -> &Agents {
        &self.run.agents
    }

    pub fn tenants(&self) -> &Tenants {
        &self.run.tenants
    }

    /// Changes records that no actor owns. So it works on a store that is only inspected.
    pub async fn change_shared(
        self: &Arc<Self>,
        change: impl FnOnce(&mut Cx<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut result = Ok(());
        self.change_shared_now(|cx| result = change(cx));
        result?;
        self.store.sync().await
    }

    pub(super) fn change_shared_now(self: &Arc<Self>, change: impl FnOnce(&mut Cx<'_>)) {
        self.commit_decision(change);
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
