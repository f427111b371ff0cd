//! The messages about a link itself. They belong to one connection, so they are neither counted nor
//! sent again.

use std::{path::PathBuf, time::Duration};

use futures::{SinkExt, StreamExt};
use serde::{Deserialize, Serialize};

use super::{
    Connection, Message, VERSION,
    frame::{self, Frame},
};
use crate::domain::{Error, Result, check_name};

methods! {
    Hello = "link/hello" -> Welcome,
    Ping = "link/ping",
    Pong = "link/pong",
    End = "link/end",
}

/// How the method of each begins.
pub(super) const PREFIX: &str = "link/";
/// How long either end waits for the other's first message.
pub(crate) const GREET_WITHIN: Duration = Duration::from_secs(10);

/// A worker's first message on each connection.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Hello {
    pub version: u32,
    pub name: String,
    pub agents: Vec<String>,
    /// The agents whose check functions it has.
    #[serde(default)]
    pub checks: Vec<String>,
    pub sessions: usize,
    /// Whether the coordinator is to send it the tools' definitions, record its tool calls and pace
    /// its notes. The library does all that by itself.
    #[serde(default)]
    pub thin: bool,
    /// Where it keeps worktrees. With none, it works in the coordinator's directories.
    pub worktrees: Option<PathBuf>,
    pub resume: Option<Resume>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Resume {
    pub link: String,
    pub received: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Welcome {
    /// None if the link that was to be resumed has ended. The connection is then closed.
    pub link: Option<String>,
    pub received: u64,
    pub lease_ms: u64,
    /// Those of the worker's agents that the coordinator does not leave to workers.
    #[serde(default)]
    pub unused_agents: Vec<String>,
    /// The same of its checks.
    #[serde(default)]
    pub unused_checks: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Ping {
    /// The worker's own clock, which the pong repeats.
    pub at_ms: u64,
    pub received: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Pong {
    pub at_ms: u64,
    pub received: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct End {
    pub cause: String,
}

impl Hello {
    pub fn validate(&self) -> Result<()> {
        for name in self.agents.iter().chain(&self.checks).chain([&self.name]) {
            check_name(name, true)?;
        }
        if self.agents.is_empty() && self.checks.is_empty() || self.sessions == 0 {
            return Err(Error::InvalidArgument(
                "a worker needs an agent or a check, and room for a session".into(),
            ));
        }
        Ok(())
    }
}

impl Connection {
    /// None if the connection breaks first.
    pub(crate) async fn greet(&mut self, hello: &Hello) -> Option<Result<Welcome>> {
        self.outgoing.send(frame::call(Some(0), hello).ok()?).await.ok()?;
        match Frame::parse(&self.incoming.next().await?) {
            Ok(Frame::Response(_, response)) => Some(response.read(Hello::METHOD)),
            Ok(Frame::Call(call)) => Some(Err(call.unknown())),
            Err(error) => Some(Err(error)),
        }
    }

    /// The first request's id, and the hello that it must be.
    pub(crate) async fn await_hello(&mut self) -> Option<(u64, Result<Hello>)> {
        #[derive(Deserialize)]
        struct AnyVersion {
            version: u32,
        }
        let call = match Frame::parse(&self.incoming.next().await?) {
            Ok(Frame::Call(call)) if call.is::<Hello>() => call,
            _ => {
                let advice = format!("the first message must be `{}`", Hello::METHOD);
                return Some((0, Err(Error::InvalidArgument(advice))));
            }
        };
        let hello = call.params().and_then(|AnyVersion { version }| match version {
            VERSION => call.params::<Hello>(),
            _ => Err(Error::InvalidArgument(format!(
                "the worker speaks version {version} of the protocol, and its coordinator version \
                 {VERSION}; upgrade the older of the two"
            ))),
        });
        let hello = hello.and_then(|hello| hello.validate().map(|()| hello));
        Some((call.id.unwrap_or(0), hello))
    }

    /// If this fails, so does the next use of the connection.
    pub(crate) async fn answer_hello(&mut self, id: u64, welcome: Result<Welcome>) {
        let _ = self.outgoing.send(frame::response(id, welcome)).await;
    }
}
