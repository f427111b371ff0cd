//! The supervisor. It starts an actor when its mailbox gets mail, and restarts each on its own.

use std::{collections::HashMap, sync::Arc, time::Duration};

use ractor::{Actor, ActorId, ActorProcessingErr, ActorRef, SupervisionEvent};
use tokio::time::Instant;

use super::{System, mailbox::Remedy, resident::Resident};
use crate::{
    domain::{Error, EventKind, Result},
    machine::{ActorFault, Address, Step, backoff},
    store::Backlog,
};

/// How each actor is restarted.
struct Budget {
    restarts: usize,
    within: Duration,
    first_pause: Duration,
}

const BUDGET: Budget =
    Budget { restarts: 5, within: Duration::from_secs(60), first_pause: Duration::from_millis(20) };

/// Asks for an actor. `fault` is why its predecessor ran out of restarts, if it did.
#[derive(Debug)]
pub(super) struct Start {
    pub address: Address,
    pub fault: Option<ActorFault>,
}

#[cfg(feature = "ractor-cluster")]
impl ractor::Message for Start {}

struct Supervisor(Arc<System>);

#[derive(Default)]
struct Children {
    running: HashMap<ActorId, Address>,
    failures: HashMap<Address, Vec<Instant>>,
}

/// Starts the supervisor, and a task that takes every actor down once the store halts.
pub(super) async fn start(system: &Arc<System>, backlog: Backlog) -> Result<()> {
    // Names are process-wide in ractor, so no actor has one.
    let spawned = Actor::spawn(None, Supervisor(system.clone()), ()).await;
    let (supervisor, mut ended) = spawned.map_err(|error| Error::ActorFailed(error.to_string()))?;
    system.mailboxes.open(supervisor.clone(), backlog);

    let shared = system.clone();
    system.spawn(async move {
        let halt = &shared.store.halt;
        let died = halt.token.run_until_cancelled(&mut ended).await.is_some();
        halt.trigger(Error::ActorFailed("the supervisor died".into()));
        shared.mailboxes.close();
        // Bottom-up: a parent's exit does not wait for its children.
        for child in supervisor.get_children() {
            let _ = child.kill_and_wait(None).await;
        }
        if !died {
            supervisor.stop(None);
            let _ = ended.await;
        }
    });
    Ok(())
}

#[ractor::actor(message = Start, state = Children)]
impl Supervisor {
    async fn pre_start(&self, _: ActorRef<Start>, (): ()) -> Result<Children, ActorProcessingErr> {
        Ok(Children::default())
    }

    async fn handle(
        &self,
        myself: ActorRef<Start>,
        message: Start,
        children: &mut Children,
    ) -> Result<(), ActorProcessingErr> {
        let Start { address, fault } = message;
        if self.0.store.halt.check().is_ok() {
            // This does not wait for the store: an actor loads when it is first rung.
            let resident = Resident { system: self.0.clone(), address };
            let (actor, _) = Actor::spawn_linked(None, resident, fault, myself.get_cell()).await?;
            children.running.insert(actor.get_id(), address);
            self.0.mailboxes.attach(address, actor);
        }
        Ok(())
    }

    // ractor's default would stop the supervisor, and with it every sibling.
    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Start>,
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
    fn restart(
        &self,
        myself: ActorRef<Start>,
        address: Address,
        cause: String,
        children: &mut Children,
    ) {
        let system = &self.0;
        if system.store.halt.check().is_err() {
            return;
        }
        let failures = children.failures.entry(address).or_default();
        failures.retain(|at| at.elapsed() < BUDGET.within);
        let was_past_budget = failures.len() > BUDGET.restarts;
        failures.push(Instant::now());
        let pause = backoff(
            BUDGET.first_pause,
            BUDGET.within / 2,
            failures.len() as u32,
            &mut fastrand::Rng::new(),
        );

        let (actor, mut step, mut fault) = (address.to_string(), Step::default(), None);
        if failures.len() > BUDGET.restarts {
            let refusal = Error::ActorFailed(format!("{address}: {cause}"));
            let (remedy, write) = system.mailboxes.give_up(address, refusal, was_past_budget);
            step.writes.extend(write);
            let set_aside =
                matches!(remedy, Remedy::SetAside | Remedy::LeftDown { set_aside: true });
            if set_aside {
                tracing::error!(%address, cause, "an actor is set aside until it is resumed or stopped");
                step.events
                    .push(EventKind::ActorSetAside { actor: actor.clone(), cause: cause.clone() });
            }
            if let Remedy::LeftDown { .. } = remedy {
                tracing::error!(%address, cause, "an actor cannot be loaded, and is left down");
                children.failures.remove(&address);
                return system.commit(step, None, Vec::new());
            }
            fault = Some(ActorFault { cause: cause.clone(), set_aside });
        }

        tracing::warn!(%address, cause, ?pause, "an actor failed and will be restarted");
        step.events.insert(0, EventKind::ActorRestarted { actor, cause });
        system.commit(step, None, Vec::new());
        let halted = system.store.halt.token.clone();
        system.spawn(async move {
            halted.run_until_cancelled(tokio::time::sleep(pause)).await;
            let _ = myself.cast(Start { address, fault });
        });
    }
}
