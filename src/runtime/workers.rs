//! The workers of a running runtime.

use super::Runtime;
use crate::{
    domain::{Error, Result, WorkerInfo},
    protocol::Connection,
};

impl Runtime {
    /// The workers that are connected or awaited, in the order of their names.
    pub fn workers(&self) -> Vec<WorkerInfo> {
        self.system().executor.workers()
    }

    /// Serves one connection of a [worker](crate::worker), until that ends. The HTTP API does this for
    /// a WebSocket, so call it only for a transport of your own. Check first who is calling.
    ///
    /// The future does not keep the runtime alive.
    ///
    /// # Cancel safety
    ///
    /// Dropping it breaks the connection, which the worker then makes again.
    pub fn serve_worker(
        &self,
        connection: Connection,
    ) -> impl Future<Output = Result<()>> + Send + use<> {
        let system = self.system().clone();
        async move {
            if system.settings.read_only {
                return Err(Error::ReadOnly);
            }
            system.executor.clone().serve_worker(system, connection).await;
            Ok(())
        }
    }
}
