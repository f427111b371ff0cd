//! `teamwake serve --embedded`: a server that belongs to the program that has started it.

use std::{collections::BTreeMap, io, path::Path, time::Duration};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Map, Value};
use teamwake::{Builder, Role};
use tokio::{sync::oneshot, time::Instant};

use crate::{
    config::{Config, ConfigArg},
    data::ServerFile,
    token::Tokens,
};

/// How long the server of a program that has just been killed may take to end.
const EARLIER_SERVER_PATIENCE: Duration = Duration::from_secs(3);

/// The first line of stdin. It has no `Debug`, because it holds secrets.
#[derive(Deserialize)]
pub struct Parent {
    token: String,
    worker_token: String,
    /// Those that the program runs, as a worker.
    #[serde(default)]
    agents: Vec<String>,
    /// The agents whose check functions it has.
    #[serde(default)]
    checks: Vec<String>,
    #[serde(default)]
    roles: BTreeMap<String, Role>,
    /// The keys of a config file.
    #[serde(default)]
    config: Map<String, Value>,
}

impl Parent {
    pub fn read() -> Result<Self> {
        let mut line = String::new();
        io::stdin().read_line(&mut line).context("cannot read stdin")?;
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&line))
            .context("the settings are malformed")
    }

    pub fn config(&self, arg: &ConfigArg) -> Result<Config> {
        Config::embedded(arg, &self.config.clone().into(), &self.agents)
    }

    pub fn tokens(&self) -> Result<Tokens> {
        Tokens::of_host_and_worker(self.token.clone(), self.worker_token.clone())
    }

    pub fn configure(&self, mut builder: Builder) -> Builder {
        for (agent, role) in &self.roles {
            builder = builder.role(agent, role.clone());
        }
        self.checks.iter().fold(builder, Builder::remote_check)
    }
}

/// Waits until stdin is closed, which the system does however the parent ends.
pub async fn parent_ended() {
    let (ended, wait) = oneshot::channel();
    // Not one of tokio's threads, which the end of `main` would wait for.
    std::thread::spawn(move || ended.send(io::copy(&mut io::stdin(), &mut io::sink())));
    let _ = wait.await;
}

/// A program that is restarted at once can be quicker than its last server is to end.
pub async fn outlast_earlier_server(dir: &Path) {
    let deadline = Instant::now() + EARLIER_SERVER_PATIENCE;
    while ServerFile::find(dir).is_some() && Instant::now() < deadline {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
