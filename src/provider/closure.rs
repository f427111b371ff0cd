//! The short form of a provider: an async closure.

use std::{fmt, sync::Arc};

use super::{Provider, ProviderError, Session, SessionContext, Turn, erased};

impl<F, Reply> Provider for F
where
    F: Fn(Turn) -> Reply + Clone + Send + Sync + 'static,
    Reply: Future<Output = Result<String, ProviderError>> + Send + 'static,
{
    type Session = ClosureSession;

    async fn open(&self, _: SessionContext) -> Result<ClosureSession, ProviderError> {
        let closure = self.clone();
        Ok(ClosureSession(Arc::new(move |turn| Box::pin(closure(turn)))))
    }
}

/// The session of a provider that is a closure.
pub struct ClosureSession(Arc<dyn Fn(Turn) -> erased::Reply<'static> + Send + Sync>);

impl Session for ClosureSession {
    fn run(&mut self, turn: Turn) -> impl Future<Output = Result<String, ProviderError>> + Send {
        (self.0)(turn)
    }
}

impl fmt::Debug for ClosureSession {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClosureSession").finish_non_exhaustive()
    }
}
