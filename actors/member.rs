//! The actor of a team's member.
//!
//! A member that is told to stop never drifts back to idle. Any thread stops by the same rules, which
//! are in `src/machine/thread/`. Its shutdown goes one way:
//!
//! | | What happens | Where |
//! | --- | --- | --- |
//! | 1 | `Stopping` is stored. From then on it refuses work and starts no turn, also after a crash | `rules/stop.rs`: `stop` |
//! | 2 | Its running turn may finish until the deadline, and is then cancelled | `rules/running_turn.rs`: `advance_turn` |
//! | 3 | With no turn left, it ends its requests, drops its items, and stores `Stopped` | `rules/stop.rs`: `advance_stop` |
//! | 4 | Its team is told in the same step, and releases its tasks | `stored.rs`: `publish_presence` |
//! | 5 | This actor stops. That drops its [runner](crate::executor::Runner), which closes the session | below |
//!
//! The table in `life.rs` allows no other move, and has none out of `Stopped`.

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
        member.handle_letters(message).await;
        match member.life() {
            Life::Spawned | Life::Live => member.stay_until_idle(myself),
            // Its last turn is running. The actor must be here to cancel that at the deadline.
            Life::Stopping { .. } => member.stay_until_deadline(myself),
            // Terminal. A later letter starts an actor only for as long as it takes to answer: a
            // call that brings work is refused, and an item that cannot be refused is dropped.
            Life::Stopped => member.stop_if_drained(&myself),
        }
        Ok(())
    }
}
