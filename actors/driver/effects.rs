//! Passes a thread machine's effects on to the executor, each at the right moment.
//!
//! What the agent could notice waits until its step is on disk, since a crash could otherwise take
//! back a turn that has already run. Waiting for a slot and releasing an attempt need not wait.

use std::sync::Arc;

use tokio::task::JoinHandle;

use crate::{
    actors::system::{Callback, System},
    domain::{ItemId, Mail, Result, ThreadId, TurnId},
    executor::{Attempt, Runner},
    machine::{
        message::{
            ThreadInput,
            attempt::{Effect, Report},
        },
        record::ItemRecord,
    },
};

pub(super) struct Effects {
    system: Arc<System>,
    runner: Runner,
    attempt: Option<Arc<Attempt>>,
    /// The task of the latest offer to steer. Each waits for the one before, so none overtakes.
    last_offer: Option<JoinHandle<()>>,
}

impl Effects {
    pub fn new(system: Arc<System>, thread: ThreadId) -> Self {
        let runner = Runner::new(system.executor.clone(), thread, system.clone());
        Self { system, runner, attempt: None, last_offer: None }
    }

    /// `commit` is given what to do once the step is on disk.
    pub fn carry_out(&mut self, effects: Vec<Effect>, commit: impl FnOnce(Vec<Callback>)) {
        let mut once_on_disk: Vec<Callback> = Vec::new();
        let mut start = None;
        let mut check = None;
        let mut offers = Vec::new();
        for effect in effects {
            match (effect, self.attempt.clone()) {
                (Effect::Start { ticket, session }, _) => start = Some((ticket, session)),
                (Effect::OpenSession, Some(attempt)) => attempt.open_session(),
                (Effect::Run(turn), Some(attempt)) => {
                    once_on_disk.push(Box::new(move || attempt.run(turn)))
                }
                (Effect::Cancel, Some(attempt)) => {
                    once_on_disk.push(Box::new(move || attempt.cancel()))
                }
                (Effect::Steer { turn, item, items }, attempt) => {
                    offers.push(Offer { turn, item, items, attempt });
                }
                (Effect::Release, _) => self.release(),
                (Effect::Check { ticket, work }, _) => check = Some((ticket, work)),
                (Effect::CancelCheck, _) => {
                    check = None;
                    self.runner.cancel_check();
                }
                (Effect::OpenSession | Effect::Run(_) | Effect::Cancel, None) => {}
            }
        }
        commit(once_on_disk);

        // These three wait for the disk themselves, so they must begin after the commit is queued.
        for offer in offers {
            let task = offer.make(self.system.clone(), self.last_offer.take());
            self.last_offer = Some(self.system.tasks.spawn(task));
        }
        if let Some((ticket, work)) = check {
            self.runner.start_check(ticket, work);
        }
        if let Some((ticket, session)) = start {
            self.release();
            self.attempt = Some(self.runner.start(ticket, session));
        }
    }

    fn release(&mut self) {
        if let Some(attempt) = self.attempt.take() {
            attempt.release();
        }
    }
}

impl Drop for Effects {
    fn drop(&mut self) {
        self.release();
    }
}

/// Items to steer a running turn with.
struct Offer {
    turn: TurnId,
    item: ItemId,
    items: Vec<Arc<ItemRecord>>,
    attempt: Option<Arc<Attempt>>,
}

impl Offer {
    async fn make(self, system: Arc<System>, previous: Option<JoinHandle<()>>) {
        if let Some(previous) = previous {
            let _ = previous.await;
        }
        let mail = self.read(&system).await;
        let Self { turn, item, attempt, .. } = self;
        match (mail, attempt) {
            (Ok(mail), Some(attempt)) => attempt.steer(turn, item, mail),
            (Err(_), _) | (_, None) => {
                let declined = Report::Steered { turn, item, accepted: false };
                system.post(turn.thread(), ThreadInput::Report(declined));
            }
        }
    }

    async fn read(&self, system: &System) -> Result<Vec<Mail>> {
        system.store.sync().await?;
        system.store.all_mail(&self.items).await
    }
}
