//! The driver: what the actors, the mailboxes and the writer do, one seeded move at a time.

mod providers;

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

pub use self::providers::Stage;
use super::{
    checker::Checker,
    disk::Disk,
    job::Job,
    orchestration::OrchestrationChecker,
    reply::{self, Checked, Pending, Prepared, Promises, ReplySlot},
    workload,
};
use crate::{
    domain::{Address, Budget, ItemId, Scope, ThreadId, Timestamp, TurnId},
    machine::{
        Agents, Cx, Ids, Machine, Policy, Registry, Step, Tenants,
        message::{
            Acting, Call, CallId, Control, Letter, Options, Recipient, ThreadInput,
            act::CancelTimer,
            attempt::{Effect, Report},
            to_thread::{ApplyControl, CatchUp, SetBudget},
        },
        record::{Phase, Wake, Write},
        thread,
    },
};

pub struct World {
    pub rng: fastrand::Rng,
    pub checker: Checker,
    pub orchestration: OrchestrationChecker,
    /// What has been synced, and that with everything queued behind it.
    pub durable: Disk,
    pub ahead: Disk,
    pub attempts: BTreeMap<ThreadId, Stage>,
    /// The ticket of each running check.
    checks: BTreeMap<ThreadId, u64>,
    /// The calls that each turn's end has to wait for.
    pub held: BTreeMap<TurnId, Vec<Pending>>,
    pub calls: u64,
    /// With a job, its agents and its host act, and not random ones.
    pub job: Option<Job>,
    unsynced: VecDeque<Step>,
    mailboxes: BTreeMap<Address, VecDeque<(Letter, Option<u64>)>>,
    machines: BTreeMap<Address, Machine>,
    offers: Vec<(TurnId, ItemId)>,
    promises: Promises,
    policy: Policy,
    ids: Ids,
    registry: Registry,
    agents: Agents,
    tenants: Tenants,
    now: Timestamp,
    boot: u64,
    signals: u64,
}

impl World {
    pub fn new(mut rng: fastrand::Rng, policy: Policy) -> Self {
        let has_check = rng.u32(0..3) == 0;
        let mut registry = Registry::default();
        registry.add_provider("agent".into());
        if has_check {
            registry.add_check_function("agent".into());
        }
        Self {
            rng,
            orchestration: OrchestrationChecker::new(has_check, &policy),
            checks: BTreeMap::new(),
            checker: Checker::new(policy.budget.turns),
            durable: Disk::default(),
            ahead: Disk::default(),
            attempts: BTreeMap::new(),
            held: BTreeMap::new(),
            calls: 0,
            job: None,
            unsynced: VecDeque::new(),
            mailboxes: BTreeMap::new(),
            machines: BTreeMap::new(),
            offers: Vec::new(),
            promises: Promises::default(),
            policy,
            ids: Ids::default(),
            agents: Agents::load(registry.clone(), Vec::new()),
            registry,
            tenants: Tenants::default(),
            now: Timestamp(1),
            boot: 0,
            signals: 0,
        }
    }

    pub fn disturb(&mut self) {
        match self.rng.u32(0..1000) {
            0..450 => {
                self.deliver();
            }
            450..560 => {
                let steps = self.rng.usize(0..=self.unsynced.len());
                self.sync(steps.max(self.unsynced.len() / 2));
            }
            560..740 => {
                self.provide(true);
            }
            740..940 if self.job.is_some() => {
                self.provide(true);
            }
            940..950 if self.job.is_some() => Job::host_acts(self),
            740..890 => workload::agent_acts(self),
            890..950 => workload::host_acts(self),
            // A job is long, and would otherwise hardly ever get past its deadlines.
            950.. if self.job.is_some() && self.rng.u32(0..3) > 0 => {}
            950..988 => {
                let longest = [300, 300, 6_000, 200_000][self.rng.usize(0..4)];
                let later = self.now + Duration::from_millis(self.rng.u64(0..longest));
                self.jump(later);
            }
            988..997 => self.restart_or_unload(),
            _ => self.crash(),
        }
    }

    /// Lifts every hold, and runs with healthy providers until nothing is left to do.
    pub fn heal(&mut self) {
        self.checker.note("the faults stop".into());
        // The first round lets what is in flight land, and the next undoes what that held.
        for _ in 0..2 {
            self.run_to_rest();
            self.checker.lift_holds();
            self.change_shared(workload::free_tenant);
            for (id, profile) in self.ahead.profiles.clone() {
                if profile.parent.is_none() {
                    self.call(id, SetBudget(Budget::unlimited()));
                }
                self.call(id, ApplyControl(Control::Resume, Scope::Thread));
            }
        }
        self.run_to_rest();
    }

    pub fn run_to_rest(&mut self) {
        for _ in 0..100_000 {
            if self.deliver() || self.sync(self.unsynced.len()) || self.provide(false) {
                continue;
            }
            if self.attend() {
                continue;
            }
            let alarm = self.ahead.alarms.first().map(|(at, _)| *at);
            let Some(next) = self.machines.values().filter_map(deadline).chain(alarm).min() else {
                return;
            };
            self.jump(next.max(self.now));
        }
        panic!("it never comes to rest");
    }

    /// Answers the questions and cancels the prompts that would go on for good. Returns whether
    /// there were any.
    fn attend(&mut self) -> bool {
        let calls = self.calls;
        for id in self.ahead.questions.clone() {
            self.call(id.thread, workload::answer(id));
        }
        for timer in
            self.ahead.timers.clone().into_values().filter(|timer| timer.schedule.is_some())
        {
            self.call(Acting::for_host(timer.thread), CancelTimer(timer.id));
        }
        self.calls > calls
    }

    /// Changes what no actor owns, as the host does.
    pub fn change_shared(&mut self, change: impl FnOnce(&mut Cx<'_>)) {
        self.decide(None, None, change);
        for address in self.machines.keys().copied().collect::<Vec<_>>() {
            if let Address::Thread(thread) = address {
                self.post(Letter::Thread(thread, ThreadInput::RecheckBackoff));
            }
        }
    }

    pub fn create_root(&mut self) -> ThreadId {
        let tenant = self.rng.bool().then(|| workload::TENANT.into());
        self.decide(None, None, |cx| {
            thread::create_root("agent".into(), Options { tenant, ..Options::default() }, cx)
                .unwrap();
        });
        ThreadId(self.ids.last())
    }

    /// The call gets the number of the next one that is sent.
    pub fn prepare<C: Call<Reply: Checked> + 'static>(
        &self,
        call: C,
        slot: ReplySlot<C::Reply>,
    ) -> Prepared<C::Any> {
        reply::prepare(call, CallId(self.calls + 1), slot, self.promises.clone())
    }

    pub fn send<R: Recipient>(&mut self, to: R, prepared: Prepared<R::Call>) -> Pending {
        self.calls += 1;
        let letter = to.letter(prepared.call);
        self.checker.called(&letter, prepared.copy);
        self.mailboxes.entry(letter.address()).or_default().push_back((letter, None));
        prepared.pending
    }

    /// Makes a call whose reply only the checker looks at.
    pub fn call<R: Recipient, C: Call<Any = R::Call, Reply: Checked> + 'static>(
        &mut self,
        to: R,
        call: C,
    ) -> Pending {
        self.send(to, self.prepare(call, ReplySlot::default()))
    }

    pub fn post(&mut self, letter: Letter) {
        self.checker.posted(&letter);
        self.mailboxes.entry(letter.address()).or_default().push_back((letter, None));
    }

    pub fn report(&mut self, thread: ThreadId, report: Report) {
        self.post(Letter::Thread(thread, ThreadInput::Report(report)));
    }

    fn deliver(&mut self) -> bool {
        let Some(address) = self.rng.choice(self.mailboxes.keys()).copied() else { return false };
        let mailbox = self.mailboxes.get_mut(&address).unwrap();
        let (letter, number) = mailbox.pop_front().unwrap();
        if mailbox.is_empty() {
            self.mailboxes.remove(&address);
        }
        self.load(address);
        let mut machine = self.machines.remove(&address).unwrap();
        match (&mut machine, letter) {
            (Machine::Thread(thread), Letter::Thread(_, input)) => {
                self.decide(Some(address), number, |cx| thread.handle(input, cx));
            }
            (Machine::Team(team), Letter::Team(_, input)) => {
                if let Some(lookup) = team.lookup(&input) {
                    team.preload(self.ahead.look_up(lookup));
                }
                self.decide(Some(address), number, |cx| team.handle(input, cx));
            }
            (_, _) => unreachable!("a letter's address picks its machine"),
        }
        self.machines.insert(address, machine);
        true
    }

    fn load(&mut self, address: Address) {
        if !self.machines.contains_key(&address) {
            let mut machine = self.ahead.load(address);
            self.decide(Some(address), None, |cx| match &mut machine {
                Machine::Thread(thread) => thread.recover(None, cx),
                Machine::Team(team) => team.recover(None, cx),
            });
            self.machines.insert(address, machine);
        }
    }

    /// Loads a machine that no letter has asked for, as a restart does.
    fn reload(&mut self, address: Address) {
        self.load(address);
        self.decide(Some(address), None, |_| {});
    }

    fn tick(&mut self, address: Address) {
        let Some(Machine::Thread(mut thread)) = self.machines.remove(&address) else {
            unreachable!("only threads have deadlines")
        };
        self.decide(Some(address), None, |cx| thread.tick(cx));
        self.machines.insert(address, Machine::Thread(thread));
    }

    fn decide(
        &mut self,
        address: Option<Address>,
        handled: Option<u64>,
        decide: impl FnOnce(&mut Cx<'_>),
    ) {
        let Self { now, boot, policy, ids, agents, tenants, rng, .. } = self;
        let mut cx = Cx {
            now: *now,
            skipped: 0,
            policy,
            ids,
            agents,
            tenants,
            rng,
            boot: *boot,
            holds_turns: false,
            step: Step::default(),
        };
        decide(&mut cx);
        let mut step = cx.step;

        step.writes.extend(handled.map(|number| Write::Signal(number, None)));
        for letter in step.letters.drain(..) {
            let number = letter.signal().map(|signal| {
                self.signals += 1;
                step.writes.push(Write::Signal(self.signals, Some(Box::new(signal))));
                self.signals
            });
            self.mailboxes.entry(letter.address()).or_default().push_back((letter, number));
        }
        for write in &step.writes {
            self.ahead.apply(write.clone());
        }
        for effect in &step.effects {
            let Some(Address::Thread(thread)) = address else {
                unreachable!("only threads have effects")
            };
            match (effect, self.attempts.get(&thread)) {
                (Effect::Start { ticket, .. }, _) => {
                    self.attempts.insert(thread, Stage::Queued(*ticket));
                }
                (Effect::OpenSession, Some(&Stage::HasSlot(ticket))) => {
                    self.attempts.insert(thread, Stage::Granted(ticket));
                }
                (Effect::Release, _) => {
                    self.attempts.remove(&thread);
                }
                (Effect::Check { ticket, .. }, _) => {
                    self.checks.insert(thread, *ticket);
                }
                // A check that is cancelled here may still report, as a real one may.
                // These wait for the disk. A cancelled provider here is one that ends when it likes.
                _ => {}
            }
        }
        self.unsynced.push_back(step);
    }

    fn sync(&mut self, steps: usize) -> bool {
        for step in self.unsynced.drain(..steps) {
            for write in step.writes {
                self.durable.apply(write);
            }
            for event in &step.events {
                self.checker.event(event.clone());
            }
            self.orchestration.step(&step.events, &self.durable);
            if let Some(job) = &mut self.job {
                job.checker.step(&step.events, &self.durable);
            }
            for reply in step.replies {
                reply.send();
            }
            for promise in self.promises.lock().drain(..) {
                self.checker.promised(promise, &self.durable);
            }
            for effect in step.effects {
                match effect {
                    Effect::Run(dispatch) => {
                        let turn = dispatch.start.envelope.turn;
                        assert!(
                            dispatch.items.iter().any(|item| item.wake == Wake::Now),
                            "{turn} has no news"
                        );
                        self.checker.dispatched(&dispatch.start.envelope);
                        if let Some(job) = &mut self.job {
                            job.dispatched(*dispatch, self.rng.fork());
                        }
                        let still_wanted = self.ahead.threads[&turn.thread]
                            .turns
                            .running
                            .as_ref()
                            .is_some_and(|running| running.id == turn);
                        if still_wanted
                            && let Some(stage @ Stage::Opened) = self.attempts.get_mut(&turn.thread)
                        {
                            *stage = Stage::Dispatched(turn);
                        }
                    }
                    Effect::Steer { turn, item, .. } => self.offers.push((turn, item)),
                    Effect::Start { .. }
                    | Effect::OpenSession
                    | Effect::Cancel
                    | Effect::Check { .. }
                    | Effect::CancelCheck
                    | Effect::Release => {}
                }
            }
        }
        steps > 0
    }

    fn jump(&mut self, to: Timestamp) {
        self.now = to;
        let due = self
            .machines
            .iter()
            .filter(|(_, machine)| deadline(machine).is_some_and(|at| at <= to));
        for address in due.map(|(address, _)| *address).collect::<Vec<_>>() {
            self.tick(address);
        }
        for (_, thread) in self.ahead.alarms.clone().into_iter().take_while(|(at, _)| *at <= to) {
            self.call(thread, CatchUp);
        }
    }

    fn restart_or_unload(&mut self) {
        let Some(address) = self.rng.choice(self.machines.keys()).copied() else { return };
        self.checker.note(format!("the actor of {address} is dropped"));
        let is_busy = match self.machines.remove(&address).unwrap() {
            Machine::Thread(thread) => {
                self.attempts.remove(&thread.id());
                self.checks.remove(&thread.id());
                self.ahead.assert_stored(&thread);
                thread.needs_actor()
            }
            Machine::Team(team) => match team.phase() {
                Phase::Active => team.has_cleanup_callers(),
                Phase::Closing | Phase::Retiring => true,
                Phase::Archived { .. } => false,
            },
        };
        if is_busy {
            self.reload(address);
        }
    }

    fn crash(&mut self) {
        self.checker.note(format!("a crash loses {} steps", self.unsynced.len()));
        self.unsynced.clear();
        self.mailboxes.clear();
        self.machines.clear();
        self.attempts.clear();
        self.offers.clear();
        self.ahead = self.durable.clone();
        self.checks.clear();
        let agents = self.durable.agents.values().cloned().collect();
        self.agents = Agents::load(self.registry.clone(), agents);
        self.tenants = Tenants::load(self.durable.tenants.values().cloned().collect());
        self.boot += 1;
        for (number, signal) in self.durable.signals.clone() {
            let letter = Letter::from(signal);
            self.mailboxes.entry(letter.address()).or_default().push_back((letter, Some(number)));
        }
        for thread in self.durable.busy.clone() {
            self.reload(Address::Thread(thread));
        }
    }
}

fn deadline(machine: &Machine) -> Option<Timestamp> {
    match machine {
        Machine::Thread(thread) => thread.deadline(),
        Machine::Team(_) => None,
    }
}
