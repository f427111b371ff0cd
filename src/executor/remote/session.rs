//! A session on a worker. To an attempt it is like any other, and to the turn's tools it is the agent.

use std::{
    any::Any,
    collections::{HashMap, HashSet, VecDeque},
    pin::pin,
    sync::{Arc, Weak},
    task::Poll,
};

use futures::{
    FutureExt, StreamExt,
    future::{AbortHandle, BoxFuture, abortable},
    stream::FuturesUnordered,
};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::{sync::mpsc, time::Instant};

use super::Remote;
use crate::{
    domain::{
        ItemId, ProviderError, Result, TurnId,
        tools::{Sent, list::ToolCall},
        transcript::Note,
    },
    executor::Coordinator,
    machine::message::attempt::Report,
    protocol::{Cancel, Incoming, turns::*},
    provider::{AnySession, Revocable, SessionContext, Steer, ToolHost, Tools, Turn},
};

/// How many of a turn's latest calls the worker can still cancel.
const CANCELLABLE: usize = 1024;

struct RemoteSession {
    worker: Arc<Remote>,
    /// Weak, because the coordinator owns the idle sessions.
    coordinator: Weak<dyn Coordinator>,
    id: u64,
    state: Option<String>,
    history_lost: bool,
    is_closed: bool,
}

impl Remote {
    pub async fn open(
        self: Arc<Self>,
        context: SessionContext,
        coordinator: Weak<dyn Coordinator>,
    ) -> Result<Box<dyn AnySession>, ProviderError> {
        let id = {
            let mut state = self.state.lock();
            state.last_session += 1;
            let id = state.last_session;
            state.threads.insert(id, context.thread.id);
            id
        };
        // It exists from here on, so that the worker's is closed even if this future is dropped.
        let mut session = RemoteSession {
            worker: self,
            coordinator,
            id,
            state: None,
            history_lost: false,
            is_closed: false,
        };
        let open = OpenSession {
            session: id,
            provider: context.agent.provider.clone(),
            thread: (*context.thread).clone(),
            role: context.agent.role.clone(),
            state: context.state,
            has_moved: context.has_moved,
            project: context.project,
            is_restricted: context.is_restricted,
            tools: session.worker.is_thin.then(|| context.agent.role.tools()),
        };
        let Opened { error, state, history_lost } = session.worker.link.request(&open).await?;
        if let Some(mut error) = error {
            session.worker.state.lock().failed_at = Some(Instant::now());
            error.message = format!("on the worker {}, {}", session.worker.name, error.message);
            return Err(error.into());
        }
        (session.state, session.history_lost) = (state, history_lost);
        Ok(Box::new(session))
    }
}

impl AnySession for RemoteSession {
    fn run(&mut self, turn: Turn) -> BoxFuture<'_, Result<String, ProviderError>> {
        async move {
            let Ended { reply, error, state } = RunningTurn::new(self, turn).run(self.id).await?;
            self.state = state;
            error.map_or(Ok(reply), |error| Err(error.into()))
        }
        .boxed()
    }

    fn state(&self) -> Option<String> {
        self.state.clone()
    }

    fn history_lost(&self) -> bool {
        self.history_lost
    }

    fn is_usable(&self) -> BoxFuture<'static, bool> {
        self.worker
            .link
            .request(&IsUsable { session: self.id })
            .map(|usable| usable == Ok(true))
            .boxed()
    }

    fn close(mut self: Box<Self>) -> BoxFuture<'static, ()> {
        self.is_closed = true;
        let closing = self.worker.link.request(&CloseSession { session: self.id });
        // It fails only if the worker is lost, and has then ended its agents by itself.
        closing.map(move |_| drop(self)).boxed()
    }
}

impl Drop for RemoteSession {
    fn drop(&mut self) {
        if !self.is_closed {
            self.worker.link.notify(&CloseSession { session: self.id });
        }
        self.worker.state.lock().threads.remove(&self.id);
    }
}

/// A turn that a worker runs. One task handles all its messages, so they take effect in their order.
struct RunningTurn {
    worker: Arc<Remote>,
    coordinator: Weak<dyn Coordinator>,
    id: TurnId,
    turn: Turn,
    incoming: mpsc::UnboundedReceiver<Incoming>,
    /// Its calls, and the offers to steer it, that have not been answered.
    open: FuturesUnordered<BoxFuture<'static, ()>>,
    calls: VecDeque<Call>,
    /// The messages that it has sent. A transcript shows the text of any item that a note points to.
    sent: Arc<Mutex<HashSet<ItemId>>>,
    /// The transcript's number for each call that a thin worker has reported.
    own_calls: HashMap<u64, u64>,
}

struct Call {
    id: Option<u64>,
    abort: AbortHandle,
    revoke: Box<dyn FnOnce() + Send>,
}

impl RunningTurn {
    fn new(session: &RemoteSession, turn: Turn) -> Self {
        let id = turn.envelope().turn;
        let (route, incoming) = mpsc::unbounded_channel();
        session.worker.state.lock().turns.insert(id, route);
        Self {
            worker: session.worker.clone(),
            coordinator: session.coordinator.clone(),
            id,
            turn,
            incoming,
            open: FuturesUnordered::new(),
            calls: VecDeque::new(),
            sent: Arc::default(),
            own_calls: HashMap::new(),
        }
    }

    async fn run(mut self, session: u64) -> Result<Ended> {
        let (worker, turn, id) = (self.worker.clone(), self.turn.clone(), self.id);
        let mut offers = turn.steering();
        let run =
            RunTurn { session, turn: id, text: turn.text().into(), facts: turn.facts().clone() };
        let mut ending = worker.link.request(&run);
        drop(run);
        let mut cancelled = pin!(turn.cancellation().cancelled().fuse());
        let mut out_of_time = pin!(worker.out_of_time.cancelled().fuse());
        let ended = loop {
            tokio::select! {
                biased;
                () = &mut cancelled => worker.link.notify(&CancelTurn { turn: id }),
                () = &mut out_of_time => self.report(Report::WorkerLeaves(id)),
                Some(()) = self.open.next() => {}
                Some(call) = self.incoming.recv() => self.handle(call).await,
                ended = &mut ending => break ended,
                Some(offer) = offers.next() => self.offer(offer),
            }
        };
        // What the worker sent just before the end may have arrived just after the last look.
        while let Ok(call) = self.incoming.try_recv() {
            self.handle(call).await;
        }
        while let Poll::Ready(Some(())) = futures::poll!(self.open.next()) {}
        // The turn's end waits for those that have an effect, and refuses the others.
        if ended.is_ok() && !self.open.is_empty() {
            tokio::spawn(std::mem::take(&mut self.open).collect::<()>());
        }
        ended
    }

    fn report(&self, report: Report) {
        if let Some(coordinator) = self.coordinator.upgrade() {
            coordinator.report(self.id.thread(), report);
        }
    }

    fn offer(&mut self, offer: Steer) {
        let steer = SteerTurn { turn: self.id, mail: offer.mail().to_vec(), text: offer.text() };
        let accepting = self.worker.link.request(&steer);
        self.open.push(Box::pin(async move {
            if accepting.await == Ok(true) {
                offer.accept();
            }
        }));
    }

    async fn handle(&mut self, call: Incoming) {
        if let Err(refusal) = self.try_to_handle(&call).await {
            self.worker.link.answer(&call).refuse(refusal);
        }
    }

    async fn try_to_handle(&mut self, call: &Incoming) -> Result<()> {
        if call.is::<MayBegin>() {
            self.worker.link.answer(call).send(Ok(!self.turn.cancellation().is_cancelled()));
        } else if call.is::<Began>() {
            self.report(Report::Began(self.id));
        } else if call.is::<Progress>() && self.worker.is_thin {
            self.on_thin_progress(call.params()?);
        } else if call.is::<Progress>() {
            self.on_progress(call.params()?);
        } else if call.is::<Cancel>() {
            self.cancel(call.params()?);
        } else if call.is::<CallTool>() && self.worker.is_thin {
            self.call_and_record(call).await?;
        } else if call.is::<CallTool>() {
            self.call_tool(call).await?;
        } else if call.is::<AskPermission>() {
            let AskPermission { action, .. } = call.params()?;
            self.begin(call, |host| async move { host.ask(action).await }).await;
        } else if call.is::<CheckBudget>() {
            self.begin(call, |host| async move { host.check_budget().await }).await;
        } else if call.is::<WriteJournal>() {
            let (WriteJournal { entries, replaces, .. }, journal) =
                (call.params()?, self.turn.journal().clone());
            self.begin(call, |_| async move { journal.0.write(entries, replaces).await }).await;
        } else {
            return Err(call.unknown());
        }
        Ok(())
    }

    /// The worker records this call by itself.
    async fn call_tool(&mut self, call: &Incoming) -> Result<()> {
        let CallTool { name, arguments, key, .. } = call.params()?;
        let (tool, sent) = (ToolCall::parse(&name, arguments)?, self.sent.clone());
        let work = |host: Arc<dyn ToolHost>| async move {
            let output = host.call(tool, key).await?;
            let message = (output.as_ref() as &dyn Any).downcast_ref::<Sent>();
            sent.lock().extend(message.map(|message| message.item));
            Ok(output.as_ref().to_json())
        };
        self.begin(call, work).await;
        Ok(())
    }

    /// A thin worker's call is made as that of a provider in this process is.
    async fn call_and_record(&mut self, call: &Incoming) -> Result<()> {
        let CallTool { name, arguments, key, .. } = call.params()?;
        let progress = self.turn.progress().clone();
        let work =
            |host| async move { Tools { host, progress, key }.call_json(&name, arguments).await };
        self.begin(call, work).await;
        Ok(())
    }

    fn on_progress(&self, Progress { mut notes, .. }: Progress) {
        notes.retain(|note| match note {
            Note::Sent { sent, .. } => self.sent.lock().contains(&sent.item),
            _ => true,
        });
        self.report(Report::Progress(self.id, notes.into_iter().map(Note::clipped).collect()));
    }

    /// The turn's own buffer paces these, and keeps them in order with the calls that it records.
    fn on_thin_progress(&mut self, Progress { notes, .. }: Progress) {
        self.turn.heartbeat();
        let buffer = self.turn.progress();
        for note in notes {
            match note.clipped() {
                Note::Progress(progress) => buffer.report(progress),
                Note::Call(number, call) => {
                    let own = self.own_calls.entry(number).or_insert_with(|| buffer.new_call());
                    buffer.push(Note::Call(*own, call));
                }
                Note::Sent { .. } | Note::Refused { .. } | Note::ReplyIsSaid | Note::Cut { .. } => {
                }
            }
        }
    }

    /// Runs a call as far as it gets without waiting, so that the next one cannot overtake it.
    async fn begin<T: Serialize, Work: Future<Output = Result<T>> + Send + 'static>(
        &mut self,
        call: &Incoming,
        work: impl FnOnce(Arc<dyn ToolHost>) -> Work,
    ) {
        let Revocable { host, revoke } = self.turn.tools().host.clone().revocable();
        let (answer, work) = (self.worker.link.answer(call), work(host));
        let (answering, abort) = abortable(async move { answer.send(work.await) });
        if self.calls.len() == CANCELLABLE {
            self.calls.pop_front();
        }
        self.calls.push_back(Call { id: call.id, abort, revoke });
        let mut answering = answering.map(drop).boxed();
        if futures::poll!(&mut answering).is_pending() {
            self.open.push(answering);
        }
    }

    /// Its result may be on its way, and has then covered items that the agent will never see.
    fn cancel(&mut self, Cancel { id }: Cancel) {
        let at = self.calls.iter().position(|call| call.id == Some(id));
        if let Some(Call { abort, revoke, .. }) = at.and_then(|at| self.calls.remove(at)) {
            abort.abort();
            revoke();
        }
    }
}

impl Drop for RunningTurn {
    fn drop(&mut self) {
        self.worker.state.lock().turns.remove(&self.id);
        self.incoming.close();
        while let Ok(call) = self.incoming.try_recv() {
            // A cancellation has no id, so nothing is sent for it.
            drop(self.worker.link.answer(&call));
        }
    }
}
