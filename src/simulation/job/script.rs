//! Lets an agent be written as an async function, and be stepped from one call to the next.

use std::{
    cell::RefCell,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, Waker},
};

use crate::{
    domain::{Progress, Result},
    machine::message::{
        Acting, Call, OwnTeam, Recipient,
        act::Act,
        attempt::{Dispatch, Report},
        to_team::TeamCall,
    },
    simulation::{
        reply::{Checked, Pending, ReplySlot},
        world::World,
    },
};

pub enum Step {
    Calls(Box<dyn FnOnce(&mut World) -> Pending>),
    Reports(Report),
    Ends(Result<String>),
}

/// Where the agent leaves its step for the world.
type NextStep = Rc<RefCell<Option<Step>>>;

/// The world's side of a turn.
pub struct Script {
    next: NextStep,
    agent: Pin<Box<dyn Future<Output = Result<String>>>>,
}

/// The agent's side.
pub struct Turn {
    pub dispatch: Dispatch,
    next: NextStep,
}

impl Script {
    pub fn new<Agent: Future<Output = Result<String>> + 'static>(
        dispatch: Dispatch,
        agent: impl FnOnce(Turn) -> Agent,
    ) -> Self {
        let next = NextStep::default();
        Self { agent: Box::pin(agent(Turn { dispatch, next: next.clone() })), next }
    }

    /// Its last call must have been answered or lost.
    pub fn step(&mut self) -> Step {
        match self.agent.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(reply) => Step::Ends(reply),
            Poll::Pending => self.next.take().unwrap(),
        }
    }
}

impl Turn {
    async fn take(&self, step: Step) {
        self.next.replace(Some(step));
        futures::pending!();
    }

    pub async fn report(&self, progress: Progress) {
        let turn = self.dispatch.start.envelope.turn;
        self.take(Step::Reports(Report::Progress(
            turn,
            vec![crate::domain::transcript::Note::Progress(progress)],
        )))
        .await;
    }

    /// A call that is lost is made again, as the runtime does.
    pub async fn call<R, C>(&self, to: R, call: C) -> Result<C::Reply>
    where
        R: Recipient + Clone + 'static,
        C: Call<Any = R::Call, Reply: Checked> + 'static,
    {
        let reply = ReplySlot::default();
        loop {
            let (to, call, slot) = (to.clone(), call.clone(), reply.clone());
            let send = move |world: &mut World| world.send(to, world.prepare(call, slot));
            self.take(Step::Calls(Box::new(send))).await;
            if let Some(reply) = reply.lock().take() {
                return reply;
            }
        }
    }

    pub async fn act<C: Call<Any = Act, Reply: Checked> + 'static>(
        &self,
        act: C,
    ) -> Result<C::Reply> {
        self.call(Acting::in_turn(self.dispatch.start.envelope.turn), act).await
    }

    pub async fn team<C: Call<Any = TeamCall, Reply: Checked> + 'static>(
        &self,
        call: C,
    ) -> Result<C::Reply> {
        self.call(OwnTeam { turn: self.dispatch.start.envelope.turn, name: None }, call).await
    }
}
