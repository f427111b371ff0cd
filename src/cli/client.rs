//! A client of the host API. It calls the running server if there is one. Otherwise it opens the
//! store and calls the same routes in this process, so each command is written once for both.

use std::{io::Write, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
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
    Approval, Event, ItemId, ItemInfo, Left, Outcome, Question, RequestInfo, Runtime, TeamId,
    TeamInfo, ThreadId, ThreadInfo, Timer, TimerId,
    api::{
        ApiError, Approvals, Cause, EventQuery, LeftNow, Page, PageQuery, Questions, RequestState,
    },
    server::{HttpApi, McpServer},
};
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, Lines},
    net::TcpStream,
};
use tokio_util::io::StreamReader;
use tower::ServiceExt;

use crate::{config::Config, data::ServerFile, output, postgres, stores::Store};

const UNREADABLE: &str = "cannot read the server's answer; is it another version of teamwake?";

pub struct Client {
    authority: String,
    token: String,
    /// The store and its routes, if no server is running.
    local: Option<(Runtime, Router)>,
}

impl Client {
    /// Runs `command` with a client for the store in `dir`. With no server, it can only read.
    pub async fn with<T>(dir: &Path, command: impl AsyncFnOnce(&Self) -> Result<T>) -> Result<T> {
        let open = async {
            check_exists(&Store::first(dir))?;
            Ok(Runtime::builder().data_dir(dir).inspect().await?)
        };
        Self::connect(dir, open).await?.run(command).await
    }

    /// The same for a store on PostgreSQL, which is only read, whether or not a server leads it.
    pub async fn on_postgres<T>(
        url: &str,
        command: impl AsyncFnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        Self::of_runtime(Runtime::builder().postgres(url).inspect().await?).run(command).await
    }

    /// Like [`with`](Self::with), for a command that changes the store. With no server, no turn starts.
    pub async fn to_change<T>(
        store: &Store,
        command: impl AsyncFnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let open = async {
            check_exists(store)?;
            let config = match store.note()?.config {
                Some(path) => Config::read_if_there(&path)?,
                None => Config::default(),
            };
            let builder = config.builder(&McpServer::start().await?).hold_turns();
            Ok(builder.data_dir(&store.dir).ids_after(store.ids_after()).start().await?)
        };
        Self::connect(&store.dir, open).await?.run(command).await
    }

    async fn connect(dir: &Path, open: impl Future<Output = Result<Runtime>>) -> Result<Self> {
        if let Some(client) = Self::of_server(dir) {
            return Ok(client);
        }
        match open.await {
            Ok(runtime) => Ok(Self::of_runtime(runtime)),
            // A server that was just starting may have had the store.
            Err(error) => Self::of_server(dir).ok_or(error),
        }
    }

    fn of_runtime(runtime: Runtime) -> Self {
        let router = HttpApi::new(runtime.clone(), "local").into_router();
        Self {
            authority: "localhost".into(),
            token: "local".into(),
            local: Some((runtime, router)),
        }
    }

    fn of_server(dir: &Path) -> Option<Self> {
        let ServerFile { url, token, .. } = ServerFile::find(dir)?;
        Some(Self { authority: url.trim_start_matches("http://").into(), token, local: None })
    }

    async fn run<T>(self, command: impl AsyncFnOnce(&Self) -> Result<T>) -> Result<T> {
        let result = command(&self).await;
        if let Some((runtime, _)) = self.local {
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

    /// The team that a thread is a member of.
    pub async fn team_of(&self, thread: &ThreadInfo) -> Result<Option<TeamInfo>> {
        match thread.team {
            Some(team) => self.get(&format!("/v1/teams/{team}")).await,
            None => Ok(None),
        }
    }

    pub async fn approvals(&self) -> Result<Vec<Approval>> {
        Ok(self.get::<Approvals>("/v1/approvals").await?.approvals)
    }

    pub async fn questions(&self) -> Result<Vec<Question>> {
        Ok(self.get::<Questions>("/v1/questions").await?.questions)
    }

    pub async fn timers(&self) -> Result<Vec<Timer>> {
        self.all_pages::<_, TimerId>("/v1/timers").await
    }

    pub async fn left(&self, thread: ThreadId) -> Result<Vec<Left>> {
        Ok(self.get::<LeftNow>(&format!("/v1/threads/{thread}/left")).await?.left)
    }

    pub async fn last_request(&self, thread: ThreadId) -> Result<Option<RequestInfo>> {
        let path = format!("/v1/threads/{thread}/requests?limit=1");
        Ok(self.get::<Page<RequestInfo, ItemId>>(&path).await?.items.pop())
    }

    pub async fn first_item(&self, thread: ThreadId) -> Result<Option<ItemInfo>> {
        let path = format!("/v1/threads/{thread}/items?limit=1");
        Ok(self.get::<Page<ItemInfo, ItemId>>(&path).await?.items.pop())
    }

    /// None if the request is still open after `wait_s` seconds.
    pub async fn outcome(&self, request: ItemId, wait_s: u16) -> Result<Option<Outcome>> {
        let path = format!("/v1/requests/{request}?wait_s={wait_s}");
        Ok(self.get::<RequestState>(&path).await?.outcome)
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
                let socket = TcpStream::connect(&self.authority).await.with_context(|| {
                    format!("cannot reach the server at {}; has it just ended?", self.authority)
                })?;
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

fn check_exists(store: &Store) -> Result<()> {
    postgres::refuse_if_marked(&store.dir)?;
    ensure!(
        store.exists(),
        "there is no store in {}, so nothing has run here",
        store.dir.display()
    );
    Ok(())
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

/// The server's own words for why a call did not take effect.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
struct Refusal(Cause);

fn refusal(ApiError { error, .. }: ApiError) -> anyhow::Error {
    Refusal(error).into()
}

/// Whether the server has refused a call with an error of this code.
pub fn is_refusal(error: &anyhow::Error, code: &str) -> bool {
    error.downcast_ref().is_some_and(|Refusal(cause)| cause.code == code)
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
