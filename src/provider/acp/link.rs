//! The JSON-RPC connection to one agent process.

use std::{sync::Arc, time::Duration};

use agent_client_protocol::{self as acp, Agent, Client, Lines, UntypedMessage, v1::ConnectionTo};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::{oneshot, watch};
use tokio_util::task::AbortOnDropHandle;

use super::{
    classify::describe,
    listener::Listener,
    process::{Incoming, Outgoing, Stray, Watched},
    transcript::Transcript,
};

/// Why a request has no result.
#[derive(Debug)]
pub(super) enum Failure {
    /// The agent answered with an error.
    Refused(acp::Error),
    /// The process or the connection has ended, for this reason.
    Gone(String),
}

pub(super) struct Link {
    connection: ConnectionTo<Agent>,
    listener: Arc<Listener>,
    /// Why the connection has ended, once it has.
    gone: watch::Receiver<Option<String>>,
    _task: AbortOnDropHandle<()>,
}

impl Link {
    pub async fn connect(
        mut child: Watched,
        outgoing: Outgoing,
        incoming: Incoming,
        stray: Stray,
        listener: Arc<Listener>,
    ) -> Result<Self, Failure> {
        let (connected, connection) = oneshot::channel();
        let (report, mut gone) = watch::channel(None);
        let serving = serve(Lines::new(outgoing, incoming), listener.clone(), connected);
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            // Wait for either. An agent can close its pipes and go on running. It can also exit while a
            // child of its own keeps them open.
            let cause = tokio::select! {
                biased;
                result = serving => after_close(result, &mut child).await,
                exit = child.exit() => exit,
            };
            report.send_replace(Some(stray.explain(&cause)));
        }));
        match connection.await {
            Ok(connection) => Ok(Self { connection, listener, gone, _task: task }),
            Err(_) => Err(ended(&mut gone).await),
        }
    }

    pub fn is_alive(&self) -> bool {
        self.gone.borrow().is_none()
    }

    /// Results are read as plain JSON, because agents add to them and stray from the schema.
    pub async fn request(&self, method: &str, params: impl Serialize) -> Result<Value, Failure> {
        let (result, ()) = self.exchange(method, params, || ()).await?;
        result
    }

    /// Sends the prompt that the listener has begun, and returns its result with all that the agent
    /// said before that.
    pub async fn prompt(
        &self,
        params: impl Serialize,
    ) -> (Result<Value, Failure>, Option<Transcript>) {
        let listener = self.listener.clone();
        match self.exchange("session/prompt", params, move || listener.end_prompt()).await {
            Ok(answered) => answered,
            Err(failure) => (Err(failure), self.listener.end_prompt()),
        }
    }

    pub fn notify(&self, notification: impl acp::JsonRpcNotification) {
        // If this fails, so does the request that is open.
        let _ = self.connection.send_notification(notification);
    }

    /// Sends a request and waits for its result. `at_result` runs in the dispatch loop as the result
    /// arrives: after every update that came before it, and before any that follows.
    async fn exchange<T: Send + 'static>(
        &self,
        method: &str,
        params: impl Serialize,
        at_result: impl FnOnce() -> T + Send + 'static,
    ) -> Result<(Result<Value, Failure>, T), Failure> {
        let (reply, replied) = oneshot::channel();
        let request = UntypedMessage::new(method, params).map_err(Failure::Refused)?;
        // If it cannot be sent, `reply` is dropped and the end of the connection says why.
        let _ = self.connection.prepare_request(request).on_receiving_result(move |result| {
            if !result.as_ref().is_err_and(is_local) {
                let _ = reply.send((result.map_err(Failure::Refused), at_result()));
            }
            std::future::ready(Ok(()))
        });
        let mut gone = self.gone.clone();
        tokio::select! {
            biased;
            Ok(reply) = replied => Ok(reply),
            failure = ended(&mut gone) => Err(failure),
        }
    }
}

/// Why the connection has ended. Usually the agent has exited, and its exit status says more than
/// the broken pipe that we then met.
async fn after_close(result: Result<(), acp::Error>, child: &mut Watched) -> String {
    let exit = tokio::time::timeout(Duration::from_secs(1), child.exit()).await;
    let exit = exit.unwrap_or_else(|_| "the agent stopped talking".into());
    match result {
        Err(error) if !child.has_closed_stdin() => {
            format!("{exit}; the connection failed: {}", describe(&error))
        }
        Ok(()) | Err(_) => exit,
    }
}

/// Whether the crate made this error up because the connection has ended.
fn is_local(error: &acp::Error) -> bool {
    let terminated =
        error.data.as_ref().is_some_and(|data| data["reason"] == acp::CONNECTION_TERMINATED_REASON);
    terminated || acp::is_incoming_transport_closed(error)
}

async fn ended(gone: &mut watch::Receiver<Option<String>>) -> Failure {
    let cause = gone.wait_for(Option::is_some).await.ok().and_then(|cause| cause.clone());
    Failure::Gone(cause.unwrap_or_else(|| "the connection to the agent was lost".into()))
}

/// The handlers share one dispatch loop, so none of them may wait.
async fn serve(
    transport: Lines<Outgoing, Incoming>,
    listener: Arc<Listener>,
    connected: oneshot::Sender<ConnectionTo<Agent>>,
) -> Result<(), acp::Error> {
    let for_updates = listener.clone();
    Client
        .v1()
        .on_receive_notification(
            async move |message: UntypedMessage, _| {
                if message.method() == "session/update" {
                    for_updates.on_update(message.params());
                }
                Ok(())
            },
            acp::on_receive_notification!(),
        )
        // Untyped, so that a request which strays from the schema still gets a safe answer.
        .on_receive_request(
            async move |request: UntypedMessage,
                        responder: acp::v1::Responder,
                        connection: ConnectionTo<Agent>| {
                if request.method() != "session/request_permission" {
                    return responder.respond_with_error(acp::Error::method_not_found());
                }
                let answer = listener.on_permission(request.params());
                connection.spawn(async move { responder.respond(answer.await) })
            },
            acp::on_receive_request!(),
        )
        .connect_with(transport, async |connection: ConnectionTo<Agent>| {
            let _ = connected.send(connection.clone());
            connection.incoming_closed().await;
            Ok(())
        })
        .await
}
