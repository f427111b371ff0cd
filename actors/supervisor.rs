//! The supervisor. It starts an actor when its mailbox gets mail, and restarts each on its own.
//!
//! No actor has a name: names are process-wide in ractor, and two runtimes can share a process.

use std::{collections::HashMap, sync::Arc, time::Duration};

use ractor::{Actor, ActorId, ActorProcessingErr, ActorRef, SpawnErr, SupervisionEvent};
use tokio::time::Instant;

use super::{
    System,
    driver::{self, ActorMessage, Driver, Remedy, ThreadDriver},
    member::MemberActor,
    team::{TeamActor, TeamState},
    thread::ThreadActor,
};
use crate::{
    domain::{Address, Error, EventKind, Result},
    machine::{ActorFault, Machine, Step, backoff},
    store::Backlog,
    support::catch_panic,
};

struct RestartPolicy {
    restarts: usize,
    within: Duration,
    first_pause: Duration,
}

const POLICY: RestartPolicy = RestartPolicy {
    restarts: 5,
    within: Duration::from_secs(60),
    first_pause: Duration::from_millis(20),
};

/// `fault` is why the address's previous actor ran out of restarts, if it did.
#[derive(Debug)]
pub(super) enum SupervisorMessage {
    /// A mailbox needs an actor. Which kind it needs is known once its machine is loaded.
    Load { address: Address, fault: Option<ActorFault> },
    /// The end of that load: the machine, none if nothing is stored there, or why it failed.
    Start { address: Address, fault: Option<ActorFault>, loaded: Result<Option<Machine>, String> },
}

#[cfg(feature = "ractor-cluster")]
impl ractor::Message for SupervisorMessage {}

struct Supervisor {
    system: Arc<System>,
}

#[derive(Default)]
struct Children {
    running: HashMap<ActorId, Address>,
    /// When each has failed lately.
    failures: HashMap<Address, Vec<Instant>>,
}

/// Starts the supervisor, and a task that takes every actor down once the store halts.
pub(super) async fn start(system: &Arc<System>, backlog: Backlog) -> Result<()> {
    let spawned = Actor::spawn(None, Supervisor { system: system.clone() }, ()).await;
    let (supervisor, mut ended) = spawned.map_err(|error| Error::ActorFailed(error.to_string()))?;
    system.mailboxes.open(supervisor.clone(), backlog);

    let shared = system.clone();
    system.tasks.spawn(async move {
        let halt = &shared.store.halt;
        let has_died = halt.token.run_until_cancelled(&mut ended).await.is_some();
        // If the store has halted already, it keeps its own cause.
        halt.trigger(Error::ActorFailed("the supervisor died".into()));
        shared.mailboxes.close();
        // The children first, because in ractor a parent's exit does not wait for them.
        for child in supervisor.get_children() {
            let _ = child.kill_and_wait(None).await;
        }
        if !has_died {
            supervisor.stop(None);
            let _ = ended.await;
        }
    });
    Ok(())
}

#[ractor::actor(message = SupervisorMessage, state = Children)]
impl Supervisor {
    async fn pre_start(
        &self,
        _: ActorRef<SupervisorMessage>,
        (): (),
    ) -> Result<Children, ActorProcessingErr> {
        Ok(Children::default())
    }

    async fn handle(
        &self,
        myself: ActorRef<SupervisorMessage>,
        message: SupervisorMessage,
        children: &mut Children,
    ) -> Result<(), ActorProcessingErr> {
        if self.system.store.halt.check().is_err() {
            return Ok(());
        }
        match message {
            SupervisorMessage::Load { address, fault } => self.load(myself, address, fault),
            SupervisorMessage::Start { address, fault, loaded: Ok(Some(machine)) } => {
                let actor = self.spawn_actor(&myself, address, machine).await?;
                children.running.insert(actor.get_id(), address);
                if !self.system.mailboxes.attach(address, actor.clone(), fault) {
                    // It was purged while it was loaded.
                    actor.stop(None);
                }
            }
            SupervisorMessage::Start { address, loaded: Ok(None), .. } => {
                children.failures.remove(&address);
            }
            SupervisorMessage::Start { address, loaded: Err(cause), .. } => {
                self.restart(myself, address, cause, children);
            }
        }
        Ok(())
    }

    // ractor's default would stop the supervisor, and with it every sibling.
    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<SupervisorMessage>,
        event: SupervisionEvent,
        children: &mut Children,
    ) -> Result<(), ActorProcessingErr> {
        match event {
            SupervisionEvent::ActorTerminated(actor, _, _) => {
                if let Some(address) = children.running.remove(&actor.get_id()) {
                    children.failures.remove(&address);
                }
            }
            SupervisionEvent::ActorFailed(actor, cause) => {
                if let Some(address) = children.running.remove(&actor.get_id()) {
                    self.restart(myself, address, cause.to_string(), children);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl Supervisor {
    /// In a task, so that the supervisor never waits for the store.
    fn load(
        &self,
        myself: ActorRef<SupervisorMessage>,
        address: Address,
        fault: Option<ActorFault>,
    ) {
        let system = self.system.clone();
        let load = async move {
            let loaded = match catch_panic(driver::load(&system, address)).await {
                Ok(result) => result.map_err(|error| error.to_string()),
                Err(panic) => Err(panic),
            };
            let _ = myself.cast(SupervisorMessage::Start { address, fault, loaded });
        };
        self.system
            .tasks
            .spawn(self.system.store.halt.token.clone().run_until_cancelled_owned(load));
    }

    async fn spawn_actor(
        &self,
        myself: &ActorRef<SupervisorMessage>,
        address: Address,
        machine: Machine,
    ) -> Result<ActorRef<ActorMessage>, SpawnErr> {
        let system = self.system.clone();
        let supervisor = myself.get_cell();
        let (actor, _) = match machine {
            Machine::Thread(member) if member.is_member() => {
                let state = ThreadDriver::new(system, member);
                Actor::spawn_linked(None, MemberActor, state, supervisor).await?
            }
            Machine::Thread(thread) => {
                let state = ThreadDriver::new(system, thread);
                Actor::spawn_linked(None, ThreadActor, state, supervisor).await?
            }
            Machine::Team(team) => {
                let state = TeamState { team, driver: Driver::new(system, address) };
                Actor::spawn_linked(None, TeamActor, state, supervisor).await?
            }
        };
        Ok(actor)
    }

    fn restart(
        &self,
        myself: ActorRef<SupervisorMessage>,
        address: Address,
        cause: String,
        children: &mut Children,
    ) {
        let system = &self.system;
        if system.store.halt.check().is_err() {
            return;
        }
        let failures = children.failures.entry(address).or_default();
        failures.retain(|at| at.elapsed() < POLICY.within);
        failures.push(Instant::now());
        let failures = failures.len();

        let mut step = Step::default();
        let mut fault = None;
        if failures > POLICY.restarts {
            let again = failures > POLICY.restarts + 1;
            fault = self.on_restarts_exhausted(address, &cause, again, &mut step);
            if fault.is_none() {
                tracing::error!(%address, cause, "an actor cannot be loaded, and is left down");
                children.failures.remove(&address);
                system.commit(step, system.clock.now(), None, Vec::new());
                return;
            }
        }

        let rng = &mut fastrand::Rng::new();
        let pause = backoff(POLICY.first_pause, POLICY.within / 2, failures as u32, rng);
        tracing::warn!(%address, cause, ?pause, "an actor failed and will be restarted");
        step.events.insert(0, EventKind::ActorRestarted { actor: address.to_string(), cause });
        system.commit(step, system.clock.now(), None, Vec::new());
        let halted = system.store.halt.token.clone();
        system.tasks.spawn(async move {
            halted.run_until_cancelled(tokio::time::sleep(pause)).await;
            let _ = myself.cast(SupervisorMessage::Load { address, fault });
        });
    }

    /// Deals with an actor that has run out of restarts. Returns the fault to tell its successor,
    /// or none if it is to have no successor.
    fn on_restarts_exhausted(
        &self,
        address: Address,
        cause: &str,
        again: bool,
        step: &mut Step,
    ) -> Option<ActorFault> {
        let refusal = Error::ActorFailed(format!("{address}: {cause}"));
        let (remedy, write) = self.system.mailboxes.on_restarts_exhausted(address, refusal, again);
        step.writes.extend(write);
        let set_aside = matches!(remedy, Remedy::SetAside | Remedy::LeftDown { set_aside: true });
        if set_aside {
            tracing::error!(%address, cause, "an actor is set aside until it is resumed or stopped");
            let actor = address.to_string();
            step.events.push(EventKind::ActorSetAside { actor, cause: cause.into() });
        }
        match remedy {
            Remedy::GoOn | Remedy::SetAside => Some(ActorFault { cause: cause.into(), set_aside }),
            Remedy::LeftDown { .. } => None,
        }
    }
}
