//! Holds every agent back until the command has decided what may run.

use teamwake::provider::{Provider, ProviderError, SessionContext};
use tokio::sync::watch;

/// Starts closed. If it is dropped without being opened, no session ever opens.
#[derive(Default)]
pub struct Gate {
    is_open: watch::Sender<bool>,
}

/// A provider that opens no session until its gate is open.
pub struct Gated<P> {
    is_open: watch::Receiver<bool>,
    provider: P,
}

impl Gate {
    pub fn before<P>(&self, provider: P) -> Gated<P> {
        Gated { is_open: self.is_open.subscribe(), provider }
    }

    pub fn open(self) {
        self.is_open.send_replace(true);
    }
}

impl<P: Provider> Provider for Gated<P> {
    type Session = P::Session;

    async fn reclaim(&self, store: &str) {
        self.provider.reclaim(store).await;
    }

    async fn open(&self, context: SessionContext) -> Result<P::Session, ProviderError> {
        let was_opened = self.is_open.clone().wait_for(|is_open| *is_open).await.is_ok();
        if !was_opened {
            // An error would spend the thread's attempts. The shutdown that follows ends this wait.
            return std::future::pending().await;
        }
        self.provider.open(context).await
    }
}
