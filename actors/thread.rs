//! The actor of a thread that is in no team: a root, or a child that a parent has spawned.
//!
//! Most of the time such a thread is a parent that waits for others, or waits for the host's next
//! prompt. All that it knows is then stored, so its actor need not stay: the next letter starts
//! another.

use ractor::{ActorProcessingErr, ActorRef};

use super::driver::{ActorMessage, ThreadDriver};
use crate::machine::record::Life;

pub(super) struct ThreadActor;

#[ractor::actor(message = ActorMessage, state = ThreadDriver, arguments = ThreadDriver)]
impl ThreadActor {
    async fn pre_start(
        &self,
        _: ActorRef<ActorMessage>,
        thread: ThreadDriver,
    ) -> Result<ThreadDriver, ActorProcessingErr> {
        Ok(thread)
    }

    async fn handle(
        &self,
        myself: ActorRef<ActorMessage>,
        message: ActorMessage,
        thread: &mut ThreadDriver,
    ) -> Result<(), ActorProcessingErr> {
        thread.handle_letters(message).await;
        if thread.life() == Life::Stopped {
            thread.stop_if_drained(&myself);
        } else {
            thread.stay_until_idle(myself);
        }
        Ok(())
    }
}
