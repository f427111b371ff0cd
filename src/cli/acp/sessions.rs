//! The editor's sessions. Each is a lead, in a store of its project's data directory.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
};

use agent_client_protocol::{self as acp, Client, v1::ConnectionTo};
use anyhow::{Context, Result};
use futures::TryStreamExt;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use teamwake::{
    Error, ItemId, Question, Runtime, Scope, Thread, ThreadId, ThreadInfo, server::McpServer,
};
use tokio_util::sync::CancellationToken;

use super::{Args, board, conversation::Conversation, editor::Editor, invalid, job};
use crate::{
    always::Always,
    config::Config,
    host::Host,
    leads,
    report::Typing,
    stores::{Store, Use},
};

const NOT_FOUND: i32 = -32002;

/// The parameters of `session/new` and `session/load`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Setup {
    #[serde(default)]
    session_id: String,
    cwd: PathBuf,
    #[serde(default)]
    mcp_servers: Vec<Value>,
}

pub struct Sessions {
    args: Args,
    hosts: tokio::sync::Mutex<Vec<Opened>>,
    loaded: Mutex<HashMap<String, Arc<Session>>>,
}

/// Sessions share a host if they have the same data directory and config file.
struct Opened {
    host: Host,
    data: PathBuf,
    config: Option<PathBuf>,
}

pub struct Session {
    pub runtime: Runtime,
    pub lead: Thread,
    pub editor: Editor,
    data: PathBuf,
    flags: String,
    /// Cancels the latest prompt. It is also cancelled once that has ended.
    latest: Mutex<CancellationToken>,
    state: tokio::sync::Mutex<State>,
}

/// What lasts from one prompt to the next.
#[derive(Default)]
pub struct State {
    pub conversation: Conversation,
    pub always: Always,
    /// To be said with the first prompt. Before that, an editor may not know the session.
    pub remark: Option<String>,
    /// The question that the next prompt answers, and the request that then goes on.
    pub to_answer: Option<(Question, ItemId)>,
}

impl Sessions {
    pub fn new(args: Args) -> Self {
        Self { args, hosts: Default::default(), loaded: Default::default() }
    }

    pub fn get(&self, id: &str) -> Result<Arc<Session>> {
        self.loaded.lock().get(id).cloned().ok_or_else(|| unknown(id, "is open; load it first"))
    }

    pub fn cancel(&self, id: &str) {
        if let Ok(session) = self.get(id) {
            session.latest.lock().cancel();
        }
    }

    pub async fn close(&self) -> Vec<Host> {
        self.hosts.lock().await.drain(..).map(|opened| opened.host).collect()
    }

    /// Returns the session's id.
    pub async fn create(&self, setup: Setup, connection: ConnectionTo<Client>) -> Result<String> {
        let project = setup.project()?;
        let config = self.args.common.config(&project)?;
        let agent = config.choose(self.args.agent.as_deref())?;
        let data = self.args.common.data.dir_for(&project)?;
        let runtime = self.runtime(&data, &config, None).await?;
        let lead = leads::create(&runtime, Use::Acp, agent, &project).await?;
        lead.suspend(Scope::Tree).await?;
        let id = session_id(&lead.info().await?);
        let editor = Editor { session: id.clone(), connection };
        self.add(runtime, lead, editor, data).state.lock().await.remark = setup.remark();
        Ok(id)
    }

    /// Replays the session. Its work stays suspended until the next prompt.
    pub async fn load(&self, setup: Setup, connection: ConnectionTo<Client>) -> Result<()> {
        let session = match self.get(&setup.session_id) {
            Ok(session) => session,
            Err(_) => self.find(&setup, connection).await?,
        };
        let Session { runtime, lead, editor, .. } = &*session;
        if !session.latest.lock().is_cancelled() {
            return Err(invalid("this session is in the middle of a prompt; cancel that first"));
        }
        let mut state = session.state.lock().await;
        state.conversation = Conversation::replay(lead, editor).await?;
        state.remark = setup.remark();
        // The replay does not show that an answer was asked for.
        state.to_answer = None;
        if let Some(team) = lead.info().await?.leads {
            board::show(runtime, &BTreeSet::from([team]), editor).await?;
        }
        if lead.requests(None).try_next().await?.is_some_and(|last| last.outcome.is_none()) {
            editor.note("This job is not finished. Send any message, and its work goes on.")?;
        }
        Ok(())
    }

    async fn find(&self, setup: &Setup, connection: ConnectionTo<Client>) -> Result<Arc<Session>> {
        let (id, project) = (&setup.session_id, setup.project()?);
        let data = self.args.common.data.dir_for(&project)?;
        let missing = || unknown(id, &format!("is stored in {}", data.display()));
        let thread = id.split_once('-').and_then(|(thread, _)| thread.parse().ok());
        let thread: ThreadId = thread.ok_or_else(missing)?;
        let store = store_of(&data, thread)?.ok_or_else(missing)?;
        let config = self.args.common.config(&project)?;
        let runtime = self.runtime(&data, &config, Some(store)).await?;
        let lead = match runtime.thread(thread).await {
            Err(Error::UnknownThread(_)) => return Err(missing()),
            lead => lead?,
        };
        let info = lead.info().await?;
        if session_id(&info) != *id || leads::kind(&info) != Some(Use::Acp) {
            return Err(missing());
        }
        Ok(self.add(runtime, lead, Editor { session: id.clone(), connection }, data))
    }

    fn add(&self, runtime: Runtime, lead: Thread, editor: Editor, data: PathBuf) -> Arc<Session> {
        let ended = CancellationToken::new();
        ended.cancel();
        let (id, flags) = (editor.session.clone(), self.args.common.data.flag());
        let (latest, state) = (ended.into(), Default::default());
        let session = Session { runtime, lead, editor, data, flags, latest, state };
        self.loaded.lock().entry(id).or_insert(session.into()).clone()
    }

    /// The runtime of this store, or else of any that suits a new session.
    async fn runtime(&self, data: &Path, config: &Config, store: Option<Store>) -> Result<Runtime> {
        let mut hosts = self.hosts.lock().await;
        let suits = |opened: &&Opened| match &store {
            Some(store) => opened.host.store == *store,
            None => opened.data == data && opened.config == config.file,
        };
        if let Some(opened) = hosts.iter().find(suits) {
            return Ok(opened.host.runtime.clone());
        }
        let tools = McpServer::start().await?;
        let host = match &store {
            Some(store) => Host::for_leads(store, Use::Acp, config, config.builder(&tools))
                .await
                .context("cannot open the session; another window may have its store")?,
            None => Host::in_free_store(data, Use::Acp, config, || config.builder(&tools)).await?,
        };
        let runtime = host.runtime.clone();
        hosts.push(Opened { host, data: data.into(), config: config.file.clone() });
        Ok(runtime)
    }
}

impl Session {
    /// Takes the prompt at once, so that a cancellation which comes right after it finds it.
    pub fn prompt(
        self: Arc<Self>,
        text: String,
    ) -> Result<impl Future<Output = Result<&'static str>>> {
        let cancelled = CancellationToken::new();
        {
            let mut latest = self.latest.lock();
            if !latest.is_cancelled() {
                return Err(invalid("the last prompt is still running; cancel it first"));
            }
            *latest = cancelled.clone();
        }
        Ok(async move {
            let _ended = cancelled.clone().drop_guard();
            job::run(&self, &mut *self.state.lock().await, text, &cancelled).await
        })
    }

    pub fn typing(&self) -> Result<Typing> {
        let is_only_store = Store::all(&self.data)?.len() == 1;
        Ok(Typing { flags: self.flags.clone(), is_only_store })
    }
}

impl Setup {
    /// With its links resolved, as a command in a terminal there finds it.
    fn project(&self) -> Result<PathBuf> {
        let project =
            self.cwd.canonicalize().ok().filter(|dir| self.cwd.is_absolute() && dir.is_dir());
        project.ok_or_else(|| {
            invalid(format!("`cwd` must be the absolute path of a directory, not {:?}", self.cwd))
        })
    }

    fn remark(&self) -> Option<String> {
        let names: Vec<_> =
            self.mcp_servers.iter().map(|server| server["name"].to_string()).collect();
        (!names.is_empty()).then(|| {
            format!(
                "The editor's MCP servers ({}) are not passed on. To use one, add it to the agent's own settings.",
                names.join(", ")
            )
        })
    }
}

/// Each project counts its threads from 1, so the time tells them apart.
fn session_id(lead: &ThreadInfo) -> String {
    format!("{}-{}", lead.id, serde_json::json!(lead.created_at))
}

/// The editors' store whose ids include this one.
fn store_of(data: &Path, thread: ThreadId) -> Result<Option<Store>> {
    let begins_before = |store: &Store| {
        format!("th_{}", store.ids_after() + 1).parse().is_ok_and(|first: ThreadId| first <= thread)
    };
    let Some(store) = Store::all(data)?.into_iter().rfind(begins_before) else { return Ok(None) };
    Ok((store.note()?.used_for == Some(Use::Acp)).then_some(store))
}

fn unknown(id: &str, what: &str) -> anyhow::Error {
    acp::Error::new(NOT_FOUND, format!("no session {id:?} {what}")).into()
}
