//! The tools over stdio: a program that an agent starts, and that posts each line to the MCP server.

use std::{
    collections::HashMap,
    error::Error,
    io::{self, BufRead, Read},
};

use axum::{
    body::Body,
    http::{HeaderValue, Request, Uri, header},
};
use futures::{
    FutureExt, StreamExt,
    future::{AbortHandle, abortable},
    stream::{self, BoxStream, FuturesUnordered},
};
use http_body_util::{BodyExt, Limited};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, net::TcpStream, sync::mpsc};

use super::REQUEST_BYTES;
use crate::provider::acp::{TOKEN_VARIABLE, URL_VARIABLE, mend_surrogates};

/// The longest line, in or out. It is well over the largest request, so that one which is too large
/// can still be refused by its id.
const LINE_BYTES: usize = 8 * REQUEST_BYTES;
const MOST_CALLS: usize = 256;
const PARSE_ERROR: i32 = -32700;
const INTERNAL_ERROR: i32 = -32603;

type Failure = Box<dyn Error + Send + Sync>;

/// Serves the tools on this process's stdin and stdout, until stdin closes.
///
/// Call it in the program that you name with [`AcpAgent::bridge`](crate::provider::acp::AcpAgent::bridge),
/// and print nothing else to stdout. The agent starts that program, with the server's address and a
/// token in its environment.
///
/// Calls run side by side. One that is cancelled, or still open at the end, is hung up on.
pub async fn bridge() -> io::Result<()> {
    let server = Server::from_environment()?;
    let mut lines = stdin_lines()?;
    let mut stdout = tokio::io::stdout();
    let mut calls = FuturesUnordered::new();
    let mut cancellable = HashMap::<Value, AbortHandle>::new();
    loop {
        let answer = tokio::select! {
            line = lines.next() => {
                let Some(line) = line.transpose()? else { return Ok(()) };
                match serde_json::from_str::<Head>(&line) {
                    Err(_) if line.trim().is_empty() => None,
                    Err(error) => Some(refusal(&Value::Null, PARSE_ERROR, &error.to_string())),
                    Ok(head) if head.method == "notifications/cancelled" => {
                        let id = head.params.unwrap_or_default().request_id;
                        if let Some(call) = cancellable.remove(&id) {
                            call.abort();
                        }
                        None
                    }
                    // The server keeps no state, so it has no use for notifications and responses.
                    Ok(head) if head.id.is_null() || head.method.is_empty() => None,
                    Ok(head) if calls.len() >= MOST_CALLS => {
                        let cause = format!("{MOST_CALLS} calls are open already");
                        Some(refusal(&head.id, INTERNAL_ERROR, &cause))
                    }
                    Ok(head) => {
                        let id = head.id.clone();
                        let (call, handle) = abortable(server.answer(head, line));
                        cancellable.insert(id.clone(), handle);
                        calls.push(call.map(|answer| (id, answer.ok())));
                        None
                    }
                }
            }
            Some((id, answer)) = calls.next() => {
                cancellable.remove(&id);
                answer
            }
        };
        if let Some(answer) = answer {
            stdout.write_all(format!("{answer}\n").as_bytes()).await?;
            stdout.flush().await?;
        }
    }
}

/// What the bridge reads of a message.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Head {
    id: Value,
    method: String,
    params: Option<Params>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    name: Value,
    request_id: Value,
    #[serde(rename = "_meta")]
    meta: Value,
}

fn refusal(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

/// The lines of this process's stdin, for a server that reads JSON-RPC there.
///
/// Bytes that are not UTF-8, and half an emoji in a JSON string, become U+FFFD. A line of over
/// 64 MiB is an error. Unlike tokio's stdin, this does not keep the process from exiting.
#[doc(hidden)]
pub fn stdin_lines() -> io::Result<BoxStream<'static, io::Result<String>>> {
    let (sender, mut lines) = mpsc::channel(1);
    std::thread::Builder::new().name("stdin".into()).spawn(move || {
        while let Some(line) = read_line().transpose() {
            if sender.blocking_send(line).is_err() {
                return;
            }
        }
    })?;
    Ok(stream::poll_fn(move |cx| lines.poll_recv(cx)).boxed())
}

fn read_line() -> io::Result<Option<String>> {
    let mut line = Vec::new();
    match io::stdin().lock().take(LINE_BYTES as u64).read_until(b'\n', &mut line)? {
        0 => Ok(None),
        LINE_BYTES => Err(io::Error::other(format!("a line has over {} MiB", LINE_BYTES >> 20))),
        _ => Ok(Some(mend_surrogates(&String::from_utf8_lossy(&line)).into_owned())),
    }
}

struct Server {
    url: Uri,
    token: String,
}

impl Server {
    fn from_environment() -> io::Result<Self> {
        let variable = |name| {
            std::env::var(name).map_err(|_| {
                io::Error::other(format!("{name} is not set; the bridge is for an agent to start"))
            })
        };
        let url = variable(URL_VARIABLE)?.parse::<Uri>().ok();
        let url = url.filter(|url| url.scheme_str() == Some("http"));
        let url = url.ok_or_else(|| io::Error::other(format!("{URL_VARIABLE} is no http URL")))?;
        Ok(Self { url, token: variable(TOKEN_VARIABLE)? })
    }

    async fn answer(&self, head: Head, line: String) -> Value {
        let id = head.id.clone();
        match self.post(head, line).await {
            Ok(answer) => answer,
            Err(cause) => refusal(&id, INTERNAL_ERROR, &format!("teamwake's tool server: {cause}")),
        }
    }

    /// Each call has a connection of its own, which no proxy sees. Dropping this closes it.
    async fn post(&self, head: Head, line: String) -> Result<Value, Failure> {
        if line.len() > REQUEST_BYTES {
            return Err(format!("a request may have at most {} MiB", REQUEST_BYTES >> 20).into());
        }
        let host = self.url.host().unwrap_or_default();
        let address = format!("{host}:{}", self.url.port_u16().unwrap_or(80));
        let mut request =
            Request::post(self.url.path_and_query().map_or("/", |path| path.as_str()))
                .header(header::HOST, &address)
                .header(header::AUTHORIZATION, format!("Bearer {}", self.token))
                .header(header::CONTENT_TYPE, "application/json")
                .header(header::ACCEPT, "application/json, text/event-stream");
        // Over HTTP, newer versions of MCP want these parts of a message as headers too.
        let params = head.params.unwrap_or_default();
        for (name, value) in [
            (
                "MCP-Protocol-Version",
                params.meta["io.modelcontextprotocol/protocolVersion"].as_str(),
            ),
            ("Mcp-Method", Some(head.method.as_str())),
            ("Mcp-Name", params.name.as_str()),
        ] {
            if let Some(Ok(value)) = value.map(HeaderValue::from_str) {
                request = request.header(name, value);
            }
        }

        let socket = TokioIo::new(TcpStream::connect(address).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(socket).await?;
        let _connection = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(connection));
        let response = sender.send_request(request.body(Body::from(line))?).await?;
        let status = response.status();
        let body = Limited::new(response.into_body(), LINE_BYTES).collect().await?.to_bytes();
        match serde_json::from_slice::<Value>(&body) {
            Ok(answer) if answer["id"] == head.id => Ok(answer),
            Ok(_) | Err(_) => Err(format!("{status}: {}", String::from_utf8_lossy(&body)).into()),
        }
    }
}
