//! `teamwake acp`: an editor talks to leads, over version 1 of the Agent Client Protocol on stdio.

mod board;
mod conversation;
mod editor;
mod job;
mod members;
mod permissions;
mod prompt;
mod questions;
mod sessions;

use std::{io, process::ExitCode, sync::Arc};

use agent_client_protocol::{
    self as acp, Agent, Client, Lines, UntypedMessage,
    v1::{ConnectionTo, Responder},
};
use anyhow::{Result, anyhow};
use futures::{FutureExt, TryStreamExt, future::BoxFuture};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sessions::Sessions;
use tokio_util::codec::{FramedWrite, LinesCodec};

use crate::{host::Signals, stdio};

const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The agent that leads: one from the config file, or opencode, claude, codex or gemini.
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    #[command(flatten)]
    common: stdio::Args,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut signals = Signals::catch()?;
    let sessions = Arc::new(Sessions::new(args));
    let mut ended = stdio::until_signal(serve(sessions.clone()), &mut signals).await;
    for host in sessions.close().await {
        ended = ended.and(stdio::shut_down(host, &mut signals).await);
    }
    ended.map(|()| ExitCode::SUCCESS)
}

/// The handlers share one dispatch loop, so none of them may wait.
async fn serve(sessions: Arc<Sessions>) -> Result<()> {
    let incoming = teamwake::server::stdin_lines()?
        .try_filter(|line| std::future::ready(!line.trim().is_empty()));
    let outgoing = FramedWrite::new(tokio::io::stdout(), LinesCodec::new());
    let outgoing = futures::SinkExt::<String>::sink_map_err(outgoing, io::Error::other);
    let for_cancel = sessions.clone();
    let served = Agent
        .v1()
        .on_receive_notification(
            async move |message: UntypedMessage, _| {
                if message.method() == "session/cancel" {
                    for_cancel.cancel(message.params()["sessionId"].as_str().unwrap_or_default());
                }
                Ok(())
            },
            acp::on_receive_notification!(),
        )
        .on_receive_request(
            async move |request: UntypedMessage,
                        responder: Responder,
                        editor: ConnectionTo<Client>| {
                if request.method() == "initialize" {
                    return responder.respond(capabilities());
                }
                match begin(&sessions, &request, editor.clone()) {
                    Ok(answer) => editor.spawn(async move {
                        responder.respond_with_result(answer.await.map_err(protocol_error))
                    }),
                    Err(error) => responder.respond_with_error(protocol_error(error)),
                }
            },
            acp::on_receive_request!(),
        )
        .connect_with(Lines::new(outgoing, incoming), async |editor: ConnectionTo<Client>| {
            editor.incoming_closed().await;
            Ok(())
        });
    served.await.map_err(|error| anyhow!("the connection to the editor failed: {error}"))
}

fn capabilities() -> Value {
    json!({
        "protocolVersion": 1,
        "agentInfo": {"name": "teamwake", "version": env!("CARGO_PKG_VERSION")},
        "agentCapabilities": {"loadSession": true, "promptCapabilities": {"embeddedContext": true}},
        "authMethods": [],
    })
}

/// Does what must come before the editor's next message, and returns the rest.
fn begin(
    sessions: &Arc<Sessions>,
    request: &UntypedMessage,
    connection: ConnectionTo<Client>,
) -> Result<BoxFuture<'static, Result<Value>>> {
    let sessions = sessions.clone();
    Ok(match request.method() {
        "session/new" => {
            let setup = params(request)?;
            async move { Ok(json!({"sessionId": sessions.create(setup, connection).await?})) }
                .boxed()
        }
        "session/load" => {
            let setup = params(request)?;
            async move { sessions.load(setup, connection).await.map(|()| json!({})) }.boxed()
        }
        "session/prompt" => {
            let prompt: prompt::Prompt = params(request)?;
            let job = sessions.get(&prompt.session_id)?.prompt(prompt.text()?)?;
            async move { Ok(json!({"stopReason": job.await?})) }.boxed()
        }
        _ => return Err(acp::Error::method_not_found().into()),
    })
}

fn params<T: DeserializeOwned>(request: &UntypedMessage) -> Result<T> {
    let params = serde_path_to_error::deserialize(request.params());
    params.map_err(|error| invalid(format!("{}: {error}", request.method())))
}

/// The editor has asked for something that cannot be done.
fn invalid(cause: impl Into<String>) -> anyhow::Error {
    acp::Error::new(INVALID_PARAMS, cause).into()
}

/// Editors show the message, so that has the whole cause.
fn protocol_error(error: anyhow::Error) -> acp::Error {
    error.downcast().unwrap_or_else(|error| acp::Error::new(INTERNAL_ERROR, format!("{error:#}")))
}
