//! A client of the host API. It reaches the running server if there is one, and else serves the
//! stopped store to itself, so each command is written once for both.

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
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use teamwake::{Event, Runtime, server::HttpApi};
use tokio::{io::AsyncBufReadExt, net::TcpStream};
use tokio_util::io::StreamReader;
use tower::ServiceExt;

use crate::{data::Address, output};

pub struct Client {
    authority: String,
    token: String,
    stopped: Option<(Runtime, Router)>,
}

impl Client {
    /// Runs `command` with a client for the data in `dir`.
    pub async fn with<T>(dir: &Path, command: impl AsyncFnOnce(&Self) -> Result<T>) -> Result<T> {
        let client = match Address::find(dir) {
            Some(Address { url, token, .. }) => {
                Self { authority: url.trim_start_matches("http://").into(), token, stopped: None }
            }
            None => {
                let runtime = Runtime::builder().data_dir(dir).inspect().await?;
                let router = HttpApi::new(runtime.clone(), "local").into_router();
                Self {
                    authority: "localhost".into(),
                    token: "local".into(),
                    stopped: Some((runtime, router)),
                }
            }
        };
        let result = command(&client).await;
        if let Some((runtime, _)) = client.stopped {
            runtime.shutdown(Duration::ZERO).await?;
        }
        result
    }

    pub fn is_live(&self) -> bool {
        self.stopped.is_none()
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        json(self.send(Method::GET, path, Body::empty()).await?).await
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

    pub async fn post(&self, path: &str, body: Value) -> Result<Value> {
        json(self.send(Method::POST, path, body.to_string().into()).await?).await
    }

    /// Every page of a list.
    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        #[derive(Deserialize)]
        struct Page<T> {
            items: Vec<T>,
            next: Option<String>,
        }
        let (mut all, mut after) = (Vec::new(), String::new());
        loop {
            let page: Page<T> = self.get(&format!("{path}?limit=1000{after}")).await?;
            all.extend(page.items);
            let Some(next) = page.next else { return Ok(all) };
            after = format!("&after={next}");
        }
    }

    pub async fn events(
        &self,
        after: u64,
        follow: bool,
    ) -> Result<impl Stream<Item = Result<Event>> + use<>> {
        let response = self
            .send(Method::GET, &format!("/v1/events?after={after}&follow={follow}"), Body::empty())
            .await?;
        let lines = StreamReader::new(TryStreamExt::map_err(
            response.into_body().into_data_stream(),
            std::io::Error::other,
        ))
        .lines();
        Ok(futures::stream::try_unfold(lines, async |mut lines| {
            while let Some(line) = lines.next_line().await.context("the server has gone")? {
                if let Some(data) = line.strip_prefix("data:") {
                    let event = serde_json::from_str(data)
                        .map_err(|_| refusal(&serde_json::from_str(data).unwrap_or_default()))?;
                    return Ok(Some((event, lines)));
                }
            }
            Ok(None)
        }))
    }

    async fn send(&self, method: Method, path: &str, body: Body) -> Result<Response<Body>> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::HOST, &self.authority)
            .header(header::AUTHORIZATION, format!("Bearer {}", self.token))
            .body(body)?;
        let response = match &self.stopped {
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
            Err(refusal(&json(response).await?))
        }
    }
}

/// The name of `what`, if it can stand in a path as it is. Every valid name can.
pub fn path_name<'a>(name: &'a str, what: &str) -> Result<&'a str> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    ensure!(is_plain && !name.is_empty(), "{:?} is not {what}'s name", output::brief(name, 60));
    Ok(name)
}

async fn json<T: DeserializeOwned>(response: Response<Body>) -> Result<T> {
    let body = response.into_body().collect().await?.to_bytes();
    serde_json::from_slice(&body)
        .context("cannot read the server's answer; is it another version of teamwake?")
}

fn refusal(body: &Value) -> anyhow::Error {
    if body["error"]["code"] == "read_only" {
        return anyhow!(
            "this needs `teamwake serve` or `teamwake run` to be running on the data directory"
        );
    }
    anyhow!("{}", body["error"]["message"].as_str().unwrap_or("the server's answer makes no sense"))
}
