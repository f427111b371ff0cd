//! Teams under load. Each member stays inside one turn and lends its tools to the benchmark; each
//! lead answers at once.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use futures::{FutureExt, future::try_join_all};
use teamwake::{
    Builder, ItemId, ItemState, Limit, Runtime, Team,
    provider::{Provider, Tools, Turn},
    server::{self, HttpApi},
    tools::TeamMessage,
    worker::Worker,
};
use tokio::{
    net::TcpListener,
    sync::{mpsc, watch},
    task::JoinSet,
};

const HOST_TOKEN: &str = "the-benchmarks-host";
const WORKER_TOKEN: &str = "the-benchmarks-worker";

/// Random, so that nothing on the way to the disk can compress it.
pub fn body() -> String {
    static POOL: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        std::iter::repeat_with(fastrand::alphanumeric).take(1 << 20).collect()
    });
    POOL[fastrand::usize(..POOL.len() - 300)..][..300].to_owned()
}

/// The default settings, but for the batch window and the limit on turns at once.
pub fn settings() -> Builder {
    Runtime::builder().batch_window(Duration::ZERO).limit(Limit::ConcurrentTurns, 20_000)
}

pub fn builder(dir: &Path) -> Builder {
    settings().data_dir(dir)
}

pub struct Crew {
    pub runtime: Runtime,
    pub teams: Vec<Team>,
    pub members: Vec<Tools>,
    /// When a lead's provider was last entered.
    pub entered: watch::Receiver<Instant>,
    /// The server and the worker, if it has them.
    tasks: JoinSet<()>,
}

/// A provider that answers at once, and when it was last entered.
fn lead() -> (impl Provider, watch::Receiver<Instant>) {
    let (enter, entered) = watch::channel(Instant::now());
    let lead = move |_: Turn| {
        enter.send_replace(Instant::now());
        async { Ok(String::new()) }
    };
    (lead, entered)
}

impl Crew {
    pub async fn start(builder: Builder, teams: usize, size: usize) -> Result<Self> {
        let (lead, entered) = lead();
        Self::gather(builder.agent("lead", lead), entered, teams, size).await
    }

    /// One team of one, whose lead runs on a worker that dials in over loopback.
    pub async fn with_worker(builder: Builder) -> Result<Self> {
        let (lead, entered) = lead();
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let mut crew = Self::gather(builder.remote_agent("lead"), entered, 1, 1).await?;
        let api = HttpApi::new(crew.runtime.clone(), HOST_TOKEN).worker_token(WORKER_TOKEN)?;
        crew.tasks.spawn(server::serve(listener, api.into_router()).map(drop));
        crew.tasks.spawn(Worker::new().agent("lead", lead).connect([url], WORKER_TOKEN).map(drop));
        Ok(crew)
    }

    async fn gather(
        builder: Builder,
        entered: watch::Receiver<Instant>,
        teams: usize,
        size: usize,
    ) -> Result<Self> {
        let (lend, mut lent) = mpsc::unbounded_channel();
        let member = move |turn: Turn| {
            let _ = lend.send(turn.tools().clone());
            async move {
                turn.cancellation().cancelled().await;
                Ok(String::new())
            }
        };
        let runtime = builder.agent("member", member).start().await?;

        let create = async |_| {
            let team = runtime.create_thread("lead").await?.create_team("crew").await?;
            let spawn =
                |number| team.spawn(format!("m{number}"), "send").agent("member").into_future();
            try_join_all((0..size).map(spawn)).await?;
            anyhow::Ok(team)
        };
        let teams = try_join_all((0..teams).map(create)).await?;
        let mut members = Vec::new();
        while members.len() < teams.len() * size {
            members.push(lent.recv().await.context("a member never started")?);
        }
        Ok(Self { runtime, teams, members, entered, tasks: JoinSet::new() })
    }

    pub async fn send(&self, each: usize) -> Result<Vec<ItemId>> {
        send_all(&self.members, each).await
    }

    /// Waits until the store says that a completed turn had these items, and so all before them.
    pub async fn delivered(&self, items: Vec<ItemId>) -> Result<()> {
        let wait = async |item| {
            while !matches!(self.runtime.item(item).await?.state, ItemState::Delivered { .. }) {}
            anyhow::Ok(())
        };
        try_join_all(items.into_iter().map(wait)).await?;
        Ok(())
    }

    pub async fn stop(self) -> Result<()> {
        Ok(self.runtime.shutdown(Duration::ZERO).await?)
    }
}

pub async fn send(member: &Tools) -> Result<ItemId> {
    Ok(member.call(TeamMessage::new("lead", body())).await?.item)
}

/// Has every member send `each` messages, the next when the last is acknowledged. Returns the
/// last item of each.
pub async fn send_all(members: &[Tools], each: usize) -> Result<Vec<ItemId>> {
    let send = |member: &Tools| {
        let member = member.clone();
        tokio::spawn(async move {
            for _ in 1..each {
                send(&member).await?;
            }
            send(&member).await
        })
    };
    try_join_all(members.iter().map(send)).await?.into_iter().collect()
}
