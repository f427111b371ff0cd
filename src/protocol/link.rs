//! The conversation between a coordinator and one worker, which outlives its connections.
//!
//! Each end counts the messages that it has received, and keeps those that it has sent until the
//! other has counted them. A new connection begins with both counts, and goes on from there. So a
//! message is handled once and in order, or else the link ends and nothing more is handled.

use std::{
    collections::{HashMap, VecDeque},
    marker::PhantomData,
    pin::Pin,
    sync::{Arc, OnceLock},
    task::{Context, Poll, ready},
    time::Duration,
};

use futures::{FutureExt, Sink, SinkExt, StreamExt, stream::BoxStream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use super::{
    Connection, Incoming, Message, Request,
    frame::{self, Frame, Response},
    greeting::{End, PREFIX},
};
use crate::domain::{Error, Result, clip_title};

/// How long a link that has ended tries to say so.
const SAY_END_WITHIN: Duration = Duration::from_secs(1);
const CAUSE_BYTES: usize = 500;

methods! {
    Cancel = "request/cancel",
}

/// Nobody waits for this request any more, and its result has reached nobody.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Cancel {
    pub id: u64,
}

pub(crate) struct Link {
    state: Mutex<State>,
    has_output: Notify,
    cause: OnceLock<String>,
    ended: CancellationToken,
    /// What a request fails with once the link has ended.
    lost: Error,
}

#[derive(Default)]
struct State {
    received: u64,
    /// How many messages the other end has counted, and those that follow them.
    counted: u64,
    outbox: VecDeque<String>,
    /// The next ping or pong, which goes ahead of those.
    beat: Option<String>,
    last_id: u64,
    waiting: HashMap<u64, oneshot::Sender<Response>>,
}

impl Link {
    pub fn new(lost: Error) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::default(),
            has_output: Notify::new(),
            cause: OnceLock::new(),
            ended: CancellationToken::new(),
            lost,
        })
    }

    pub fn notify(&self, message: &impl Message) {
        match frame::call(None, message) {
            Ok(text) => self.send(text),
            Err(error) => self.end(error.to_string()),
        }
    }

    /// It is sent at once, whether or not the result is polled.
    pub fn request<R: Request>(self: &Arc<Self>, request: &R) -> Pending<R> {
        let (respond, response) = oneshot::channel();
        let id = {
            let mut state = self.state.lock();
            state.last_id += 1;
            let id = state.last_id;
            // Under the lock, so that `end` either comes first or finds it.
            if !self.has_ended() {
                state.waiting.insert(id, respond);
            }
            id
        };
        let unsent = frame::call(Some(id), request).map(|text| self.send(text)).err();
        Pending { link: self.clone(), id, response, unsent, is_done: false, request: PhantomData }
    }

    /// The way to answer this message. If it is a notification, the answer goes nowhere.
    pub fn answer(self: &Arc<Self>, call: &Incoming) -> Answer {
        Answer { link: self.clone(), id: call.id }
    }

    /// Sends a ping or a pong, in the place of one that has not left yet.
    pub fn beat(&self, message: &impl Message) {
        self.state.lock().beat = frame::call(None, message).ok();
        self.has_output.notify_one();
    }

    fn send(&self, text: String) {
        if !self.has_ended() {
            self.state.lock().outbox.push_back(text);
            self.has_output.notify_one();
        }
    }

    pub fn received(&self) -> u64 {
        self.state.lock().received
    }

    /// Forgets the messages that the other end says it has received.
    pub fn note_counted(&self, counted: u64) {
        let mut state = self.state.lock();
        let new = counted.saturating_sub(state.counted);
        if new > state.outbox.len() as u64 {
            drop(state);
            return self.end("more messages were counted than had been sent");
        }
        state.outbox.drain(..new as usize);
        state.counted += new;
    }

    /// The first cause stands.
    pub fn end(&self, cause: impl Into<String>) {
        self.cause.get_or_init(|| clip_title(cause.into(), CAUSE_BYTES));
        self.ended.cancel();
        self.state.lock().waiting.clear();
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    /// Waits for the end, and returns its cause.
    pub async fn ended(&self) -> &str {
        self.ended.cancelled().await;
        self.cause.get().map_or("", String::as_str)
    }

    /// Carries the link over a connection until that breaks or the link ends. `counted` is what the
    /// other end has said as it connected. `on_frame` runs before each frame is looked at, and may
    /// end the link.
    ///
    /// # Cancel safety
    ///
    /// Dropping it only breaks the connection. Two must not run at once.
    pub async fn carry(
        &self,
        connection: Connection,
        counted: u64,
        on_frame: impl Fn(),
        handle: impl Fn(Incoming),
    ) {
        self.note_counted(counted);
        let Connection { mut outgoing, incoming } = connection;
        let too_late = async {
            self.ended().await;
            tokio::time::sleep(SAY_END_WITHIN).await;
        };
        tokio::select! {
            // Reading comes first, so that an end which has arrived is seen even if writing fails.
            biased;
            () = self.read(incoming, on_frame, handle) => {}
            _ = self.write(&mut outgoing) => {}
            () = too_late => {}
        }
    }

    async fn read(
        &self,
        mut incoming: BoxStream<'_, String>,
        on_frame: impl Fn(),
        handle: impl Fn(Incoming),
    ) {
        while let Some(text) = incoming.next().await {
            on_frame();
            if self.has_ended() {
                continue;
            }
            match Frame::parse(&text) {
                Ok(Frame::Call(call)) if call.is::<End>() => {
                    self.end(call.params().map_or(String::new(), |End { cause }| cause));
                }
                Ok(Frame::Call(call)) => {
                    self.state.lock().received += u64::from(!call.method.starts_with(PREFIX));
                    handle(call);
                }
                Ok(Frame::Response(id, response)) => {
                    let mut state = self.state.lock();
                    state.received += 1;
                    if let Some(waiting) = state.waiting.remove(&id) {
                        let _ = waiting.send(response);
                    }
                }
                Err(error) => self.end(error.to_string()),
            }
        }
    }

    async fn write(
        &self,
        outgoing: &mut (impl Sink<String, Error = ()> + Unpin),
    ) -> Result<(), ()> {
        let mut sent = 0;
        loop {
            // Looked at first, so that all that was sent before the end goes out before it.
            let cause = self.cause.get();
            while let Some(text) = self.next_to_write(&mut sent) {
                outgoing.feed(text).await?;
            }
            if let Some(cause) = cause {
                outgoing
                    .feed(frame::call(None, &End { cause: cause.clone() }).map_err(drop)?)
                    .await?;
                return outgoing.close().await;
            }
            outgoing.flush().await?;
            self.ended.run_until_cancelled(self.has_output.notified()).await;
        }
    }

    /// `sent` is how many messages the other end has, or has on their way over this connection.
    fn next_to_write(&self, sent: &mut u64) -> Option<String> {
        let mut state = self.state.lock();
        if let Some(beat) = state.beat.take() {
            return Some(beat);
        }
        *sent = state.counted.max(*sent);
        let text = state.outbox.get((*sent - state.counted) as usize)?.clone();
        *sent += 1;
        Some(text)
    }
}

/// The result of a request. If this is dropped first, the request is cancelled.
pub(crate) struct Pending<R> {
    link: Arc<Link>,
    id: u64,
    response: oneshot::Receiver<Response>,
    unsent: Option<Error>,
    is_done: bool,
    request: PhantomData<fn() -> R>,
}

impl<R: Request> Future for Pending<R> {
    type Output = Result<R::Reply>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(error) = self.unsent.take() {
            return Poll::Ready(Err(error));
        }
        let response = ready!(self.response.poll_unpin(cx));
        self.is_done = true;
        Poll::Ready(response.map_err(|_| self.link.lost.clone())?.read(R::METHOD))
    }
}

impl<R> Drop for Pending<R> {
    fn drop(&mut self) {
        if !self.is_done {
            self.link.state.lock().waiting.remove(&self.id);
            self.link.notify(&Cancel { id: self.id });
        }
    }
}

/// Answers one request. If it is dropped instead, the answer is that the turn is over.
pub(crate) struct Answer {
    link: Arc<Link>,
    id: Option<u64>,
}

impl Answer {
    pub fn send(mut self, result: Result<impl Serialize>) {
        if let Some(id) = self.id.take() {
            self.link.send(frame::response(id, result));
        }
    }

    pub fn refuse(self, error: Error) {
        self.send(Err::<(), _>(error));
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            self.link.send(frame::response(id, Err::<(), _>(Error::TurnOver)));
        }
    }
}
