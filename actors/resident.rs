//! The actor of a thread, a member or a team: it loads the machine, feeds it, and unloads.

use std::sync::Arc;

use ractor::{ActorProcessingErr, ActorRef};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{System, thread::Runner};
use crate::{
    domain::{Error, Reading, Result, Timestamp},
    machine::{ActorFault, Address, Cx, Letter, Machine, Residence, Step},
};

#[derive(Debug)]
pub(super) enum Bell {
    Mail,
    Alarm,
}

#[cfg(feature = "ractor-cluster")]
impl ractor::Message for Bell {}

pub(super) struct Resident {
    pub system: Arc<System>,
    pub address: Address,
}

pub(super) struct State {
    loaded: Option<Loaded>,
    /// Why the previous actor ran out of restarts, until the machine has been told.
    fault: Option<ActorFault>,
    alarm: Option<(Instant, AbortOnDropHandle<()>)>,
    /// In [running time](crate::domain::Reading::running).
    last_mail: Timestamp,
}

struct Loaded {
    machine: Machine,
    rng: fastrand::Rng,
    /// A team has no provider to run.
    runner: Option<Runner>,
    /// The depth of its inbox, as the system last heard it.
    depth: Option<usize>,
}

#[ractor::actor(message = Bell, state = State, arguments = Option<ActorFault>)]
impl Resident {
    async fn pre_start(
        &self,
        _: ActorRef<Bell>,
        fault: Option<ActorFault>,
    ) -> Result<State, ActorProcessingErr> {
        Ok(State {
            loaded: None,
            fault,
            alarm: None,
            last_mail: self.system.clock.read().running(),
        })
    }

    async fn handle(
        &self,
        myself: ActorRef<Bell>,
        bell: Bell,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        if state.loaded.is_none() {
            // Boxed, because ractor moves this handler's future for every ring.
            Box::pin(self.load(&mut state.loaded, &mut state.fault)).await?;
        }
        let Some(loaded) = &mut state.loaded else {
            myself.stop(None);
            return Ok(());
        };
        while let Some(letter) = self.system.mailboxes.peek(self.address) {
            if let (Machine::Team(team), Letter::Team(_, input)) = (&mut loaded.machine, &letter)
                && let Some(lookup) = team.lookup(input)
            {
                team.lend(Box::pin(self.system.store.look_up(lookup)).await?);
            }
            self.step(loaded, Some(self.address), |machine, cx| machine.handle(letter, cx));
            tokio::task::coop::consume_budget().await;
        }
        match bell {
            Bell::Mail => state.last_mail = self.system.clock.read().running(),
            // After the mail, which may hold the very report that the deadline waits for.
            Bell::Alarm => {
                state.alarm = None;
                self.step(loaded, None, Machine::tick);
            }
        }

        if let (Address::Thread(id), Machine::Thread(thread)) = (self.address, &loaded.machine)
            && loaded.depth.replace(thread.pending()) != Some(thread.pending())
        {
            self.system.note_depth(id, thread.pending());
        }

        let Reading { now, skipped } = self.system.clock.read();
        let idle_until = state.last_mail.shifted(skipped) + self.system.settings.idle_timeout;
        let next = match loaded.machine.residence() {
            Residence::Busy => loaded.machine.deadline(),
            Residence::Idle if idle_until > now => Some(idle_until),
            Residence::Idle | Residence::Finished => {
                // If the mailbox is not empty, the bell has been rung again, or it is set aside.
                if self.system.mailboxes.vacate(self.address) {
                    myself.stop(None);
                }
                None
            }
        };
        self.set_alarm(myself, next, state);
        Ok(())
    }
}

impl Resident {
    /// Loads the machine, unless nothing is stored at this address and the mailbox is gone.
    async fn load(
        &self,
        loaded: &mut Option<Loaded>,
        fault: &mut Option<ActorFault>,
    ) -> Result<()> {
        let mailboxes = &self.system.mailboxes;
        while loaded.is_none() {
            // Only a letter that came before the read is refuted by it: a later one may be for a
            // thread that has been created since.
            let letter = mailboxes.first_caller(self.address);
            match self.system.store.load(self.address).await {
                Ok(machine) => {
                    let runner = match self.address {
                        Address::Thread(id) => Some(Runner::new(self.system.clone(), id)),
                        Address::Team(_) => None,
                    };
                    let loaded = loaded.insert(Loaded {
                        machine,
                        rng: fastrand::Rng::new(),
                        runner,
                        depth: None,
                    });
                    self.step(loaded, None, |machine, cx| {
                        machine.recover(fault.take().as_ref(), cx)
                    });
                }
                Err(unknown @ (Error::UnknownThread(_) | Error::UnknownTeam(_))) => {
                    if let Some(caller) = letter {
                        let replies =
                            caller.map(|caller| (caller, Err(unknown))).into_iter().collect();
                        self.system.commit(
                            Step { replies, ..Step::default() },
                            Some(self.address),
                            Vec::new(),
                        );
                    }
                    if mailboxes.vacate(self.address) {
                        break;
                    }
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn step(
        &self,
        loaded: &mut Loaded,
        handled: Option<Address>,
        decide: impl FnOnce(&mut Machine, &mut Cx<'_>),
    ) {
        let mut step = self.system.decide(&mut loaded.rng, |cx| decide(&mut loaded.machine, cx));
        tracing::trace!(actor = %self.address, letter = handled.is_some(), writes = step.writes.len(), "decided");
        let effects = std::mem::take(&mut step.effects);
        let commit = |then| self.system.commit(step, handled, then);
        match &mut loaded.runner {
            Some(runner) => runner.carry_out(effects, commit),
            None => commit(Vec::new()),
        }
    }

    /// An alarm that is too early costs one look at the clock, so only a late one is replaced.
    fn set_alarm(&self, myself: ActorRef<Bell>, at: Option<Timestamp>, state: &mut State) {
        let at = at.map(|at| self.system.clock.instant(at));
        let Some(at) = at.filter(|at| state.alarm.as_ref().is_none_or(|(set, _)| at < set)) else {
            return;
        };
        let timer = tokio::spawn(async move {
            tokio::time::sleep_until(at).await;
            let _ = myself.cast(Bell::Alarm);
        });
        state.alarm = Some((at, AbortOnDropHandle::new(timer)));
    }
}
