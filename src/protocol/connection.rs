//! Frames of text between a worker and its coordinator.

use std::{fmt, pin::Pin};

use futures::{Sink, SinkExt, Stream, StreamExt, stream::BoxStream};

/// One end of something that carries whole texts in order, such as a WebSocket. It may break at any
/// time. Whoever makes one has checked that the other end may be a worker.
pub struct Connection {
    pub(super) outgoing: Pin<Box<dyn Sink<String, Error = ()> + Send>>,
    pub(super) incoming: BoxStream<'static, String>,
}

impl Connection {
    /// The most bytes in one text.
    pub const MESSAGE_BYTES: usize = super::MESSAGE_BYTES;

    /// It has broken once the sink fails or the stream ends.
    pub fn new(
        outgoing: impl Sink<String> + Send + 'static,
        incoming: impl Stream<Item = String> + Send + 'static,
    ) -> Self {
        Self { outgoing: Box::pin(outgoing.sink_map_err(drop)), incoming: incoming.boxed() }
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}
