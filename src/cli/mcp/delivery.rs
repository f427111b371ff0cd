//! Whether an answer has reached the client. If it has not, its news must come again.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rmcp::{
    RoleServer,
    model::{JsonRpcMessage, RequestId},
    service::{RxJsonRpcMessage, TxJsonRpcMessage},
    transport::Transport,
};
use teamwake::{External, ExternalAnswer};

/// How long an answer is kept, for a cancellation that crosses it.
const KEPT_FOR: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub struct Deliveries(Arc<Mutex<HashMap<RequestId, Delivery>>>);

struct Delivery {
    lead: External,
    answer: ExternalAnswer,
    at: Instant,
    is_written: bool,
}

impl Deliveries {
    pub fn add(&self, id: RequestId, lead: External, answer: ExternalAnswer) {
        let mut all = self.0.lock();
        all.retain(|_, delivery| delivery.at.elapsed() < KEPT_FOR);
        all.insert(id, Delivery { lead, answer, at: Instant::now(), is_written: false });
    }

    /// rmcp writes no answer to a call that is cancelled. One that it had written before has
    /// arrived, unless the client says that its time ran out: OpenCode cancels every call that it
    /// has had the result of.
    pub async fn on_cancelled(&self, id: &RequestId, reason: Option<&str>) {
        let reason = reason.unwrap_or_default().to_lowercase();
        let has_timed_out = reason.contains("timed out") || reason.contains("timeout");
        let delivery = self.0.lock().remove(id);
        if let Some(Delivery { lead, answer, is_written, .. }) = delivery
            && (!is_written || has_timed_out)
            && let Err(error) = lead.take_back(&answer).await
        {
            tracing::warn!("the news of a cancelled call is only in `team_results` now: {error}");
        }
    }

    pub fn watch<T>(&self, transport: T) -> Watched<T> {
        Watched { transport, deliveries: self.clone() }
    }
}

/// A transport that notes which answers it is given to write.
pub struct Watched<T> {
    transport: T,
    deliveries: Deliveries,
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for Watched<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        if let JsonRpcMessage::Response(response) = &message
            && let Some(delivery) = self.deliveries.0.lock().get_mut(&response.id)
        {
            delivery.is_written = true;
        }
        self.transport.send(message)
    }

    fn receive(&mut self) -> impl Future<Output = Option<RxJsonRpcMessage<RoleServer>>> + Send {
        self.transport.receive()
    }

    fn close(&mut self) -> impl Future<Output = Result<(), T::Error>> + Send {
        self.transport.close()
    }
}
