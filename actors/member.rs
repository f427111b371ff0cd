//! The actor of a team's member.
//!
//! A member that is told to stop never drifts back to idle. Its shutdown goes one way:
//!
//! 1. `Stopping` is stored in the step that handles the order. From then on the member refuses new
//!    work and starts no turn, also after a crash or a restart of this actor.
//! 2. Its running turn may finish until the deadline, and is then cancelled.
//! 3. With no turn left it ends its requests, drops its pending items, and stores `Stopped`. Its
//!    team is told in the same step, and releases its tasks.
//! 4. This actor stops, which closes the agent's session.
//!
//! The table in `src/machine/thread/life.rs` allows no other move, and has none out of `Stopped`.

use ractor::{ActorProcessingErr, ActorRef};

use super::driver::{ActorMessage, ThreadDriver};
use crate::machine::record::Life;

pub(super) struct MemberActor;

#[ractor::actor(message = ActorMessage, state = ThreadDriver, arguments = ThreadDriver)]
impl MemberActor {
    async fn pre_start(
        &self,
        _: ActorRef<ActorMessage>,
        member: ThreadDriver,
    ) -> Result<ThreadDriver, ActorProcessingErr> {
        Ok(member)
    }

    async fn handle(
        &self,
        myself: ActorRef<ActorMessage>,
        message: ActorMessage,
        member: &mut ThreadDriver,
    ) -> Result<(), ActorProcessingErr> {
        member.handle_mail(message).await;
        match member.life() {
            Life::Spawned | Life::Live => member.stay_until_idle(myself),
            // Its last turn is running. The actor must be here to cancel that at the deadline.
            Life::Stopping { .. } => member.stay_for_deadline(myself),
            // Terminal. A later letter starts an actor only for as long as it takes to answer: a
            // call that brings work is refused, and an item that cannot be refused is dropped.
            Life::Stopped => member.stop_if_drained(&myself),
        }
        Ok(())
    }
}
