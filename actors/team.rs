//! The actor of a team.
//!
//! Cleanup ends here, in this order:
//!
//! 1. The machine stores `Archived`, once the members have stopped and the lead has dropped the
//!    team's wakes (`retire_team` in `src/machine/roles/lead.rs`).
//! 2. This actor drains its mailbox. Each letter that is left is handled like any other, so its
//!    caller gets a reply. None can wake the lead: an archived team answers reads and refuses the rest.
//! 3. It removes the empty mailbox and stops. A call to `cleanup` returns only then, because
//!    `finish_cleanup` in `src/runtime/team.rs` waits for it.

use ractor::{ActorProcessingErr, ActorRef};

use super::driver::{ActorMessage, Driver};
use crate::{
    domain::Result,
    machine::{message::Letter, record::Phase, team::Team},
};

pub(super) struct TeamActor;

pub(super) struct TeamState {
    pub team: Box<Team>,
    pub driver: Driver,
}

#[ractor::actor(message = ActorMessage, state = TeamState, arguments = TeamState)]
impl TeamActor {
    async fn pre_start(
        &self,
        _: ActorRef<ActorMessage>,
        state: TeamState,
    ) -> Result<TeamState, ActorProcessingErr> {
        Ok(state)
    }

    async fn handle(
        &self,
        myself: ActorRef<ActorMessage>,
        message: ActorMessage,
        TeamState { team, driver }: &mut TeamState,
    ) -> Result<(), ActorProcessingErr> {
        if let ActorMessage::Recover(fault) = &message {
            let step = driver.decide(|cx| team.recover(fault.as_ref(), cx));
            driver.commit(step, Vec::new());
        }
        handle_letters(team, driver).await?;
        driver.note_handled(&message);

        match team.phase() {
            Phase::Active if !team.has_cleanup_callers() => driver.stop_when_idle(myself),
            // Cleanup is under way, and its callers wait in memory. Only a letter moves it on.
            Phase::Active | Phase::Closing | Phase::Retiring => {}
            // The letters above were the drain. If another has come since, the actor handles that
            // first, and then tries again.
            Phase::Archived { .. } => driver.stop_if_drained(&myself),
        }
        Ok(())
    }
}

/// Handles every letter that waits, one step each.
async fn handle_letters(team: &mut Team, driver: &mut Driver) -> Result<()> {
    while let Some(letter) = driver.next_letter() {
        let Letter::Team(_, input) = letter else { unreachable!("it is a team's mailbox") };
        if let Some(lookup) = team.lookup(&input) {
            // Boxed, because ractor moves the handler's future for every message.
            team.preload(Box::pin(driver.store().look_up(lookup)).await?);
        }
        let step = driver.decide(|cx| team.handle(input, cx));
        driver.commit(step, Vec::new());
        tokio::task::coop::consume_budget().await;
    }
    Ok(())
}
