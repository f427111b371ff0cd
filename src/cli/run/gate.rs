//! Holds every agent back until the command has decided what may run.

use teamwake::provider::{CancellationToken, Provider, ProviderError, SessionContext};

#[derive(Default)]
pub struct Gate(CancellationToken);

pub struct Gated<P> {
    opened: CancellationToken,
    provider: P,
}

impl Gate {
    pub fn before<P>(&self, provider: P) -> Gated<P> {
        Gated { opened: self.0.clone(), provider }
    }

    pub fn open(self) {
        self.0.cancel();
    }
}

impl<P: Provider> Provider for Gated<P> {
    type Session = P::Session;

    async fn reclaim(&self, store: &str) {
        self.provider.reclaim(store).await;
    }

    async fn open(&self, context: SessionContext) -> Result<P::Session, ProviderError> {
        self.opened.cancelled().await;
        self.provider.open(context).await
    }
}
