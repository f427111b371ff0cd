//! One thread's ACP session: the handshake, restoring it, its settings and its prompts.

use std::{fmt, io::ErrorKind, path::PathBuf, pin::pin, sync::Arc, time::Duration};

use agent_client_protocol::{
    schema::ProtocolVersion,
    v1::schema::{
        CancelNotification, Implementation, InitializeRequest, LoadSessionRequest,
        NewSessionRequest, PromptRequest,
    },
};
use futures::{FutureExt, StreamExt};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    AcpAgent, SERVER_NAME,
    classify::{Classifier, describe, means_no_such_session},
    link::{Failure, Link},
    listener::Listener,
    mode,
    process::{self, Process, Stray},
    redact::Redactor,
    reply::Reply,
    settings::{Defaults, Setting},
    tools::{Grant, further_server},
    transcript::{Make, Transcript},
    tree::Tree,
};
use crate::provider::{McpEndpoint, ProviderError, Reporter, Session, SessionContext, Steer, Turn};

/// Less than the time that a cancelled turn has to end.
const STEER_WITHIN: Duration = Duration::from_secs(4);
/// How far into a turn an agent must have reached the tools. Each known one does so as it starts.
const TOOLS_WITHIN: Duration = Duration::from_secs(30);

/// The session of an [`AcpAgent`]. Dropping it revokes its token and kills its processes, which
/// blocks; closing it does not.
pub struct AcpSession {
    grant: Grant,
    /// Before `link`, for the reason given in `close`.
    tree: Tree,
    link: Link,
    agent: AcpAgent,
    redactor: Arc<Redactor>,
    classifier: Classifier,
    listener: Arc<Listener>,
    reporter: Reporter,
    state: State,
    history_lost: bool,
    can_steer: bool,
    asks_in_every_mode: bool,
    make: Make,
    /// Whether the agent may be running a turn that the runtime knows nothing of.
    may_run_own_turn: bool,
    /// The reports that the last turn gave before it failed.
    unsent_reports: Vec<String>,
    model: Setting,
    mode: Setting,
}

/// What is stored to restore a session.
#[derive(Debug, Default, Serialize, Deserialize)]
struct State {
    session: String,
    defaults: Defaults,
    /// Whether one of its turns has needed a plan.
    #[serde(default)]
    has_planned: bool,
}

/// What became of text that was offered to a running turn.
#[derive(PartialEq)]
enum Steered {
    Accepted,
    Declined,
    MayHaveStartedTurn,
}

impl AcpSession {
    pub(super) async fn open(
        agent: AcpAgent,
        context: &SessionContext,
    ) -> Result<Self, ProviderError> {
        let cwd = directory(context)?;
        let grant = Grant::new(&agent, context.role());
        let variables = agent.env.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let variables = variables.chain(agent.mcp_servers.iter().flat_map(McpEndpoint::secrets));
        let redactor = Arc::new(Redactor::new(variables.chain([("TOKEN", grant.token())])));
        let classifier = Classifier::new(redactor.clone(), agent.env.get("TZ").map(String::as_str));
        let reporter = context.reporter().clone();
        let listener = Listener::new(reporter.clone(), redactor.clone(), &cwd);

        let stray = Stray::new(redactor.clone());
        let (Process { tree, child, asks_in_every_mode }, outgoing, incoming) =
            process::spawn(&agent, context, &cwd, &stray).await?;
        let link = match Link::connect(child, outgoing, incoming, stray, listener.clone()).await {
            Ok(link) => link,
            Err(failure) => {
                tree.end().await;
                return Err(classifier.of_request(failure));
            }
        };
        let mut session = Self {
            grant,
            link,
            tree,
            agent,
            redactor,
            classifier,
            listener,
            reporter,
            state: State::default(),
            history_lost: false,
            can_steer: false,
            asks_in_every_mode,
            make: Make::Other,
            may_run_own_turn: false,
            unsent_reports: Vec::new(),
            model: Setting::default(),
            mode: Setting::default(),
        };
        if let Err(error) = session.begin(context, cwd).await {
            session.close().await;
            return Err(error);
        }
        Ok(session)
    }

    async fn begin(&mut self, context: &SessionContext, cwd: PathBuf) -> Result<(), ProviderError> {
        let client = Implementation::new("teamwake", env!("CARGO_PKG_VERSION"));
        let hello = self
            .request("initialize", InitializeRequest::new(ProtocolVersion::V1).client_info(client))
            .await?;
        self.can_steer = hello["_meta"]["steering"]["supported"] == true;
        self.make = Make::read(&hello);
        let capabilities = &hello["agentCapabilities"];
        if hello["protocolVersion"] != 1 {
            let version = &hello["protocolVersion"];
            return Err(ProviderError::fatal(format!(
                "the agent speaks ACP version {version}, not 1"
            )));
        }

        let mut servers = self.grant.servers(capabilities)?;
        for endpoint in &self.agent.mcp_servers {
            servers.push(further_server(endpoint, capabilities)?);
        }
        if context.has_moved() {
            // Even if the agent could find the session, that would point to another directory.
            self.history_lost = context.state().is_some();
        } else if let Some(stored) = context.state() {
            let stored: State = serde_json::from_str(stored).unwrap_or_default();
            // Resuming is cheaper, because loading replays the whole history.
            let mut methods = Vec::new();
            if capabilities["sessionCapabilities"]["resume"].is_object() {
                methods.push("session/resume");
            }
            if capabilities["loadSession"] == true {
                methods.push("session/load");
            }
            for method in methods {
                let request = LoadSessionRequest::new(stored.session.clone(), cwd.clone())
                    .mcp_servers(servers.clone());
                match self.link.request(method, request).await {
                    Ok(setup) => {
                        self.adopt(stored, &setup);
                        return Ok(());
                    }
                    Err(Failure::Refused(refusal)) if means_no_such_session(&refusal) => {}
                    Err(failure) => return Err(self.classifier.of_request(failure)),
                }
            }
            self.history_lost = true;
        }

        let setup =
            self.request("session/new", NewSessionRequest::new(cwd).mcp_servers(servers)).await?;
        let session = setup["sessionId"]
            .as_str()
            .ok_or_else(|| ProviderError::retryable("the agent gave no session id"))?;
        self.adopt(State { session: session.into(), ..State::default() }, &setup);
        self.state.defaults =
            Defaults { model: self.model.applied.clone(), mode: self.mode.applied.clone() };
        Ok(())
    }

    fn adopt(&mut self, state: State, setup: &Value) {
        self.state = state;
        self.model = Setting::candidates("model", setup).swap_remove(0);
        self.mode = mode::read(setup);
    }

    async fn configure(&mut self, turn: &Turn) -> Result<(), ProviderError> {
        let model = turn.model().or(self.state.defaults.model.as_deref());
        self.model.applied = self.apply(&self.model, model).await?;

        if let Some(news) = self.listener.take_mode_news() {
            self.mode.on_news(&news);
        }
        let (configured, default) = (&self.agent.mode, &self.state.defaults.mode);
        let mode = mode::choose(&self.mode, turn, configured.as_deref(), default.as_deref());
        self.mode.applied = self.apply(&self.mode, mode).await?;
        if !self.asks_in_every_mode
            && let Some(warning) = mode::warning(&self.mode, turn)
        {
            self.reporter.warn(&warning);
        }
        Ok(())
    }

    fn warn_if_without_tools(&self) {
        if !self.grant.was_used() {
            self.reporter.warn(
                "the agent has never reached the teamwake tools, so it cannot work with other \
                 agents; see that it trusts its directory and may start MCP servers",
            );
        }
    }

    async fn request(&self, method: &str, params: impl Serialize) -> Result<Value, ProviderError> {
        self.link
            .request(method, params)
            .await
            .map_err(|failure| self.classifier.of_request(failure))
    }

    /// Returns the value that is now in force.
    async fn apply(
        &self,
        setting: &Setting,
        wanted: Option<&str>,
    ) -> Result<Option<String>, ProviderError> {
        let value = match wanted {
            Some(value) if wanted != setting.applied.as_deref() => value,
            Some(_) | None => return Ok(setting.applied.clone()),
        };
        let (method, params) = setting.request(&self.state.session, value);
        match self.link.request(&method, params).await {
            Ok(_) => Ok(Some(value.to_owned())),
            Err(Failure::Refused(refusal)) => {
                let cause = self.redactor.diagnostic(&describe(&refusal));
                Err(ProviderError::fatal(format!(
                    "the agent refused the {} {value:?}: {cause}",
                    setting.name
                )))
            }
            Err(failure) => Err(self.classifier.of_request(failure)),
        }
    }

    /// Offers text to the running turn. If that turn has just ended, Codex starts one of its own with
    /// the text.
    async fn steer(&self, offer: Steer) -> Steered {
        let params = json!({
            "sessionId": self.state.session,
            "prompt": [{"type": "text", "text": offer.text()}],
            "_meta": {"steering": {"idleBehavior": "promptRequired"}},
        });
        match tokio::time::timeout(STEER_WITHIN, self.link.request("_session/steering", params))
            .await
        {
            Ok(Ok(result)) if result["outcome"] == "injected" => {
                offer.accept();
                Steered::Accepted
            }
            Ok(Ok(result)) if result["outcome"] == "startedNewTurn" => Steered::MayHaveStartedTurn,
            Ok(Ok(_) | Err(_)) => Steered::Declined,
            Err(_timed_out) => Steered::MayHaveStartedTurn,
        }
    }

    async fn prompt(&mut self, turn: &Turn) -> Result<String, ProviderError> {
        let session = self.state.session.clone();
        let meta = serde_json::Map::from_iter([(SERVER_NAME.to_owned(), json!(turn.envelope()))]);
        let request = PromptRequest::new(session.clone(), vec![turn.text().into()]).meta(meta);
        self.state.has_planned |= turn.needs_plan();
        let has_approved_plan = self.state.has_planned && !turn.needs_plan();
        let reports = std::mem::take(&mut self.unsent_reports);
        let reply = if is_new_work(turn) { Reply::default() } else { Reply::after(reports) };
        let transcript = Transcript::new(turn.clone(), self.make, self.redactor.clone(), reply);
        self.listener.begin_prompt(&session, transcript, has_approved_plan);

        let mut prompt = pin!(self.link.prompt(request));
        let mut tools_are_due = pin!(tokio::time::sleep(TOOLS_WITHIN).fuse());
        let mut offers =
            if self.can_steer { turn.steering() } else { futures::stream::pending().boxed() };
        let (result, transcript) = loop {
            tokio::select! {
                biased;
                ended = &mut prompt => break ended,
                () = turn.cancellation().cancelled() => {
                    self.link.notify(CancelNotification::new(session));
                    break prompt.await;
                }
                () = &mut tools_are_due => self.warn_if_without_tools(),
                Some(offer) = offers.next() => {
                    if self.steer(offer).await == Steered::MayHaveStartedTurn {
                        self.may_run_own_turn = true;
                    }
                }
            }
        };
        if result.is_ok() && !turn.cancellation().is_cancelled() {
            self.warn_if_without_tools();
        }
        let transcript =
            transcript.ok_or_else(|| ProviderError::retryable("the turn's transcript was lost"))?;
        let reports = transcript.reply.reports();
        let reply = transcript.finish(result, &self.classifier);
        if reply.is_err() {
            self.unsent_reports = reports;
        }
        reply
    }
}

impl Session for AcpSession {
    async fn run(&mut self, turn: Turn) -> Result<String, ProviderError> {
        self.configure(&turn).await?;
        self.grant.begin_turn(turn.tools().clone());
        let reply = self.prompt(&turn).await;
        self.grant.end_turn();
        if self.may_run_own_turn {
            self.link.notify(CancelNotification::new(self.state.session.clone()));
        }
        reply
    }

    fn state(&self) -> Option<String> {
        serde_json::to_string(&self.state).ok()
    }

    fn history_lost(&self) -> bool {
        self.history_lost
    }

    fn is_usable(&self) -> bool {
        self.link.is_alive() && !self.may_run_own_turn
    }

    async fn close(self) {
        drop(self.grant);
        // End the processes before the link is dropped. If its pipes closed first, the agent could
        // exit, and its children would be orphans before we had found them.
        self.tree.end().await;
    }
}

impl fmt::Debug for AcpSession {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AcpSession").field("state", &self.state).finish_non_exhaustive()
    }
}

/// Whether the turn has requests, and no earlier turn has tried any of them.
fn is_new_work(turn: &Turn) -> bool {
    let requests = || turn.envelope().items.iter().filter(|item| item.kind.is_request());
    requests().next().is_some() && !requests().any(|item| item.redelivered)
}

fn directory(context: &SessionContext) -> Result<PathBuf, ProviderError> {
    let dir = context.cwd().unwrap_or(".".as_ref());
    let absolute = std::fs::read_dir(dir).and_then(|_| std::path::absolute(dir));
    absolute.map_err(|error| {
        let message = format!("the agent cannot work in {}: {error}", dir.display());
        match error.kind() {
            ErrorKind::NotFound
            | ErrorKind::NotADirectory
            | ErrorKind::PermissionDenied
            | ErrorKind::InvalidInput => ProviderError::fatal(message),
            // For example, the process has run out of file descriptors.
            _ => ProviderError::retryable(message),
        }
    })
}
