//! A client of the host API. It calls the running server if there is one. Otherwise it opens the
//! store and calls the same routes in this process, so each command is written once for both.

use std::{io::Write, path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use axum::{
    Router,
    body::Body,
    http::{Method, Request, Response, header},
};
use futures::{Stream, TryStreamExt};
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use teamwake::{
    Error, Event, Runtime, TeamId, TeamInfo, ThreadId, ThreadInfo,
    api::{ApiError, EventQuery, Page, PageQuery},
    server::HttpApi,
};
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, Lines},
    net::TcpStream,
};
use tokio_util::io::StreamReader;
use tower::ServiceExt;

use crate::{data::ServerFile, output};

const UNREADABLE: &str = "cannot read the server's answer; is it another version of teamwake?";

pub struct Client {
    authority: String,
    token: String,
    /// The store and its routes, if no server is running.
    local: Option<(Runtime, Router)>,
}

impl Client {
    /// Runs `command` with a client for the data in `dir`.
    pub async fn with<T>(dir: &Path, command: impl AsyncFnOnce(&Self) -> Result<T>) -> Result<T> {
        let client = match ServerFile::find(dir) {
            Some(ServerFile { url, token, .. }) => {
                Self { authority: url.trim_start_matches("http://").into(), token, local: None }
            }
            None => {
                let runtime = Runtime::builder().data_dir(dir).inspect().await?;
                let router = HttpApi::new(runtime.clone(), "local").into_router();
                Self {
                    authority: "localhost".into(),
                    token: "local".into(),
                    local: Some((runtime, router)),
                }
            }
        };
        let result = command(&client).await;
        if let Some((runtime, _)) = client.local {
            runtime.shutdown(Duration::ZERO).await?;
        }
        result
    }

    pub fn has_server(&self) -> bool {
        self.local.is_none()
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        read_json(self.send(Method::GET, path, Body::empty()).await?).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        read_json(self.send(Method::POST, path, serde_json::to_vec(body)?.into()).await?).await
    }

    /// Writes an answer as it arrives.
    pub async fn copy(&self, path: &str, mut to: impl Write) -> Result<()> {
        let mut parts =
            self.send(Method::GET, path, Body::empty()).await?.into_body().into_data_stream();
        while let Some(part) = parts.try_next().await.context("the answer was cut short")? {
            to.write_all(&part)?;
        }
        Ok(to.flush()?)
    }

    pub async fn thread(&self, id: ThreadId) -> Result<ThreadInfo> {
        self.get(&format!("/v1/threads/{id}")).await
    }

    pub async fn threads(&self) -> Result<Vec<ThreadInfo>> {
        self.all_pages::<_, ThreadId>("/v1/threads").await
    }

    pub async fn teams(&self) -> Result<Vec<TeamInfo>> {
        self.all_pages::<_, TeamId>("/v1/teams").await
    }

    async fn all_pages<T, Id>(&self, path: &str) -> Result<Vec<T>>
    where
        T: DeserializeOwned,
        Id: Serialize + DeserializeOwned,
    {
        let mut all = Vec::new();
        let mut query = PageQuery::new();
        query.limit = Some(1000);
        loop {
            let page: Page<T, Id> = self.get(&with_query(path, &query)?).await?;
            all.extend(page.items);
            if page.next.is_none() {
                return Ok(all);
            }
            query.after = page.next;
        }
    }

    pub async fn events(
        &self,
        after: u64,
        follow: bool,
    ) -> Result<impl Stream<Item = Result<Event>> + use<>> {
        let mut query = EventQuery::new();
        query.after = after;
        query.follow = Some(follow);
        let path = with_query("/v1/events", &query)?;
        let body = self.send(Method::GET, &path, Body::empty()).await?.into_body();
        let bytes = TryStreamExt::map_err(body.into_data_stream(), std::io::Error::other);
        Ok(futures::stream::try_unfold(StreamReader::new(bytes).lines(), async |mut lines| {
            let event = next_event(&mut lines).await?;
            Ok(event.map(|event| (event, lines)))
        }))
    }

    async fn send(&self, method: Method, path: &str, body: Body) -> Result<Response<Body>> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::HOST, &self.authority)
            .header(header::AUTHORIZATION, format!("Bearer {}", self.token))
            .body(body)?;
        let response = match &self.local {
            Some((_, router)) => router.clone().oneshot(request).await?,
            None => {
                let socket =
                    TcpStream::connect(&self.authority).await.context("cannot reach the server")?;
                let (mut sender, connection) =
                    hyper::client::conn::http1::handshake(TokioIo::new(socket)).await?;
                tokio::spawn(connection);
                sender.send_request(request).await?.map(Body::new)
            }
        };
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(refusal(read_json(response).await?))
        }
    }
}

/// The name of `what`, if it can stand in a path as it is. Every valid name can.
pub fn path_name<'a>(name: &'a str, what: &str) -> Result<&'a str> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    ensure!(is_plain && !name.is_empty(), "{:?} is not {what}'s name", output::brief(name, 60));
    Ok(name)
}

/// Nothing is escaped, so the query may hold only ids, numbers and booleans.
fn with_query(path: &str, query: &impl Serialize) -> Result<String> {
    let fields: Map<String, Value> = serde_json::from_value(serde_json::to_value(query)?)?;
    let mut pairs = Vec::new();
    for (name, value) in fields {
        match value {
            Value::Null => {}
            Value::String(id) => pairs.push(format!("{name}={id}")),
            value => pairs.push(format!("{name}={value}")),
        }
    }
    Ok(format!("{path}?{}", pairs.join("&")))
}

/// Reads a stream of server-sent events up to its next event, or to its end.
async fn next_event(lines: &mut Lines<impl AsyncBufRead + Unpin>) -> Result<Option<Event>> {
    let mut is_error = false;
    while let Some(line) = lines.next_line().await.context("the server has gone")? {
        match line.split_once(':') {
            Some(("event", name)) => is_error = name.trim() == "error",
            Some(("data", data)) if is_error => {
                return Err(refusal(serde_json::from_str(data).context(UNREADABLE)?));
            }
            Some(("data", data)) => return serde_json::from_str(data).context(UNREADABLE),
            _ => {}
        }
    }
    Ok(None)
}

async fn read_json<T: DeserializeOwned>(response: Response<Body>) -> Result<T> {
    let body = response.into_body().collect().await?.to_bytes();
    serde_json::from_slice(&body).context(UNREADABLE)
}

fn refusal(ApiError { error, .. }: ApiError) -> anyhow::Error {
    if error.code == Error::ReadOnly.code() {
        return anyhow!(
            "this needs `teamwake serve` or `teamwake run` to be running on the data directory"
        );
    }
    anyhow!(error.message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_stream_gives_its_events_and_then_the_error_that_ends_it() {
        let stream = r#": keep-alive

id: 1
data: {"seq":1,"at":0,"type":"agent-resumed","agent":"main"}

event: error
data: {"error":{"code":"closed","message":"the runtime has shut down"}}
"#;
        let mut lines = stream.as_bytes().lines();
        assert_eq!(next_event(&mut lines).await.unwrap().unwrap().seq, 1);
        let error = next_event(&mut lines).await.unwrap_err();
        assert_eq!(error.to_string(), "the runtime has shut down");
    }
}
