//! Dialling until a coordinator answers.

use std::{io, time::Duration};

use tokio::time::{Instant, sleep, timeout};

use crate::{
    domain::{Error, Result},
    protocol::{
        Connection,
        greeting::{GREET_WITHIN, Hello, Welcome},
    },
};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// How often the log repeats that no coordinator answers.
const WARN_EVERY: Duration = Duration::from_secs(30);

pub(super) struct Dialler<Dial> {
    dial: Dial,
    /// The lease of the last link, if there has been one.
    lease: Option<Duration>,
}

/// A connection that a coordinator has answered.
pub(super) struct Joined {
    pub connection: Connection,
    pub welcome: Welcome,
    /// The lease counts from here.
    pub asked_at: Instant,
}

enum Failure {
    /// It will be the same until somebody changes a setting.
    Refused(String),
    Passing(String),
}

impl<Dialling, Dial> Dialler<Dial>
where
    Dialling: Future<Output = io::Result<Connection>>,
    Dial: FnMut() -> Dialling,
{
    pub fn new(dial: Dial) -> Self {
        Self { dial, lease: None }
    }

    /// A worker that has worked before outlasts a refusal, which may come from one coordinator that is
    /// being upgraded or is given a new token.
    pub async fn join(&mut self, hello: &Hello) -> Result<Joined> {
        let (mut pause, mut warn_at) = (FIRST_PAUSE, Instant::now() + 2 * LONGEST_PAUSE);
        // A coordinator that is frozen takes a connection and says nothing, while another may lead.
        let patience = self.lease.map_or(GREET_WITHIN, |lease| GREET_WITHIN.min(lease / 3));
        loop {
            let silence = || Failure::Passing(format!("there was no answer within {patience:?}"));
            match timeout(patience, self.try_to_join(hello))
                .await
                .unwrap_or_else(|_| Err(silence()))
            {
                Ok(joined) => {
                    self.lease = Some(Duration::from_millis(joined.welcome.lease_ms));
                    return Ok(joined);
                }
                Err(Failure::Refused(cause)) if self.lease.is_none() => {
                    return Err(Error::InvalidArgument(cause));
                }
                Err(Failure::Refused(cause) | Failure::Passing(cause))
                    if Instant::now() >= warn_at =>
                {
                    tracing::warn!(cause, "no coordinator has let this worker in; it keeps trying");
                    warn_at = Instant::now() + WARN_EVERY;
                }
                Err(_) => {}
            }
            // Random, so that the workers of a coordinator do not all come back at once.
            sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            pause = LONGEST_PAUSE.min(patience / 3).min(2 * pause);
        }
    }

    async fn try_to_join(&mut self, hello: &Hello) -> Result<Joined, Failure> {
        let mut connection = (self.dial)().await.map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => Failure::Refused(error.to_string()),
            _ => Failure::Passing(error.to_string()),
        })?;
        let asked_at = Instant::now();
        match connection.greet(hello).await {
            Some(Ok(welcome)) => Ok(Joined { connection, welcome, asked_at }),
            Some(Err(Error::InvalidArgument(cause))) => Err(Failure::Refused(cause)),
            Some(Err(error)) => Err(Failure::Passing(error.to_string())),
            None => Err(Failure::Passing("the connection broke".into())),
        }
    }
}
