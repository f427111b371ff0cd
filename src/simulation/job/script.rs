//! Lets an agent be written as an async function, and be stepped from one call to the next.

use std::{
    cell::RefCell,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, Waker},
};

use crate::{
    domain::{Error, Progress, Result, ThreadId},
    machine::{
        Reply, team,
        thread::{Act, By, Call, Dispatch, Report},
    },
    simulation::reply::{Pending, State},
};

pub enum Step {
    Calls(ThreadId, Call),
    Reports(Report),
    Ends(Result<String>),
}

#[derive(Default)]
struct Exchange {
    step: Option<Step>,
    reply: Pending,
}

/// The world's side of a turn.
pub struct Script {
    exchange: Rc<RefCell<Exchange>>,
    agent: Pin<Box<dyn Future<Output = Result<String>>>>,
}

/// The agent's side.
pub struct Turn {
    pub dispatch: Dispatch,
    exchange: Rc<RefCell<Exchange>>,
}

impl Script {
    pub fn new<Agent: Future<Output = Result<String>> + 'static>(
        dispatch: Dispatch,
        agent: impl FnOnce(Turn) -> Agent,
    ) -> Self {
        let exchange = Rc::<RefCell<Exchange>>::default();
        Self { agent: Box::pin(agent(Turn { dispatch, exchange: exchange.clone() })), exchange }
    }

    /// Its last call must have been answered or lost.
    pub fn step(&mut self) -> Step {
        match self.agent.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(reply) => Step::Ends(reply),
            Poll::Pending => self.exchange.borrow_mut().step.take().unwrap(),
        }
    }

    pub fn awaits(&mut self, reply: Pending) {
        self.exchange.borrow_mut().reply = reply;
    }
}

impl Turn {
    async fn take(&self, step: Step) {
        self.exchange.borrow_mut().step = Some(step);
        futures::pending!();
    }

    pub async fn report(&self, progress: Progress) {
        self.take(Step::Reports(Report::Progress(
            self.dispatch.start.envelope.turn,
            vec![progress],
        )))
        .await;
    }

    /// A call that is lost is made again, as the runtime does.
    pub async fn call<T: TryFrom<Reply, Error = Error>>(
        &self,
        thread: ThreadId,
        call: Call,
    ) -> Result<T> {
        loop {
            self.take(Step::Calls(thread, call.clone())).await;
            if let State::Answered(reply) = self.exchange.borrow().reply.take() {
                return reply?.try_into();
            }
        }
    }

    pub async fn act<T: TryFrom<Reply, Error = Error>>(&self, act: Act) -> Result<T> {
        let turn = self.dispatch.start.envelope.turn;
        self.call(turn.thread, Call::Act(By::Turn(turn), act)).await
    }

    pub async fn team<T: TryFrom<Reply, Error = Error>>(&self, call: team::Call) -> Result<T> {
        self.act(Act::Team(None, call)).await
    }
}
