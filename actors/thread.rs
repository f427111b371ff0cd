//! What the actor of a thread or a member has beyond a team's: a session, and a task that uses it.

use std::sync::Arc;

use futures::{TryFutureExt, future::OptionFuture};
use tokio::{sync::oneshot, task::JoinHandle};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::task_tracker::TaskTrackerToken,
};

use super::{Callback, System, attempt::Attempt, sessions::Owner};
use crate::{
    domain::{ItemId, ThreadId, TurnId},
    machine::{
        Effect,
        record::ItemRecord,
        thread::{Dispatch, Input, Report},
    },
    provider::{Steer, Steering},
};

/// Carries out a thread machine's effects. Dropping it ends the attempt and closes the session.
pub(super) struct Runner {
    system: Arc<System>,
    thread: ThreadId,
    owner: Owner,
    /// The latest attempt's task. Each task waits for the one before.
    task: Option<JoinHandle<()>>,
    controls: Option<Controls>,
    /// The task of the latest offer to steer. Each waits for the one before, so none overtakes.
    offering: Option<JoinHandle<()>>,
    /// Makes `shutdown` wait for this runner's drop, and so for the task that the drop starts.
    _tracked: TaskTrackerToken,
}

struct Controls {
    dispatch: Option<oneshot::Sender<Box<Dispatch>>>,
    granted: CancellationToken,
    steering: Arc<Steering>,
    cancel: CancellationToken,
    _release: DropGuard,
}

impl Runner {
    pub fn new(system: Arc<System>, thread: ThreadId) -> Self {
        Self {
            _tracked: system.tasks.token(),
            owner: system.sessions.new_owner(),
            system,
            thread,
            task: None,
            controls: None,
            offering: None,
        }
    }

    /// Carries out a step's effects around its `commit`. What the agent could notice waits for
    /// the disk; queueing for a slot does not.
    pub fn carry_out(&mut self, effects: Vec<Effect>, commit: impl FnOnce(Vec<Callback>)) {
        let mut then: Vec<Callback> = Vec::new();
        let (mut open, mut offers) = (None, Vec::new());
        for effect in effects {
            match (effect, &mut self.controls) {
                (Effect::Open { ticket, session }, _) => open = Some((ticket, session)),
                (Effect::Run(dispatch), Some(controls)) => {
                    let sender = controls.dispatch.take();
                    then.push(Box::new(move || drop(sender.map(|sender| sender.send(dispatch)))));
                }
                (Effect::Cancel, Some(controls)) => {
                    let cancel = controls.cancel.clone();
                    then.push(Box::new(move || cancel.cancel()));
                }
                (Effect::Proceed, Some(controls)) => controls.granted.cancel(),
                (Effect::Steer { turn, item, items }, controls) => {
                    let steering = controls.as_ref().map(|controls| controls.steering.clone());
                    offers.push(Offer {
                        turn,
                        item,
                        items,
                        steering: steering.unwrap_or_default(),
                    });
                }
                (Effect::Release, _) => self.controls = None,
                (Effect::Proceed | Effect::Run(_) | Effect::Cancel, None) => {}
            }
        }
        commit(then);

        for offer in offers {
            let making = offer.make(self.system.clone(), self.offering.take());
            self.offering = Some(self.system.spawn(making));
        }
        if let Some((ticket, spec)) = open {
            let (dispatch, dispatched) = oneshot::channel();
            let released = self.system.store.halt.token.child_token();
            let cancel = released.child_token();
            let (system, thread) = (self.system.clone(), self.thread);
            let (granted, steering) = (CancellationToken::new(), Arc::<Steering>::default());
            let attempt = Attempt {
                system,
                thread,
                owner: self.owner,
                ticket,
                spec,
                granted: granted.clone(),
                steering: steering.clone(),
                released: released.clone(),
                cancel: cancel.clone(),
            };
            self.task = Some(self.system.spawn(attempt.run(self.task.take(), dispatched)));
            self.controls = Some(Controls {
                dispatch: Some(dispatch),
                granted,
                steering,
                cancel,
                _release: released.drop_guard(),
            });
        }
    }
}

struct Offer {
    turn: TurnId,
    item: ItemId,
    items: Vec<Arc<ItemRecord>>,
    steering: Arc<Steering>,
}

impl Offer {
    async fn make(self, system: Arc<System>, previous: Option<JoinHandle<()>>) {
        let Self { turn, item, items, steering } = self;
        OptionFuture::from(previous).await;
        let mail = system.store.sync().and_then(|()| system.store.all_mail(&items)).await;
        let answer = move |accepted| {
            system.post(turn.thread(), Input::Report(Report::Steered { turn, item, accepted }));
        };
        match mail {
            Ok(mail) => steering.offer(Steer::new(mail, answer)),
            Err(_) => answer(false),
        }
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        if let Some(task) = self.task.take() {
            let (sessions, owner) = (self.system.sessions.clone(), self.owner);
            self.system.spawn(async move {
                let _ = task.await;
                if let Some(session) = sessions.take(owner) {
                    session.close().await;
                }
            });
        }
    }
}
