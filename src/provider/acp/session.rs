//! One thread's ACP session: the handshake, restoring it, its settings and its prompts.

use std::{fmt, io::ErrorKind, path::PathBuf, sync::Arc, time::Duration};

use agent_client_protocol::{
    schema::ProtocolVersion,
    v1::schema::{
        CancelNotification, HttpHeader, Implementation, InitializeRequest, LoadSessionRequest,
        McpServer, McpServerHttp, NewSessionRequest, PromptRequest,
    },
};
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    AcpAgent, SERVER_NAME, ToolServer,
    classify::{classify, classify_text, describe},
    link::{Failure, Link},
    process::{self, Process, Stray},
    redact::Redactor,
    settings::{ASKING_MODES, Defaults, PLAN_MODES, Setting},
    transcript::Transcript,
    tree::Tree,
};
use crate::{
    domain::{Permissions, ProviderErrorKind},
    provider::{ProviderError, Session, SessionContext, Steer, Turn},
};

/// Less than the time that a cancelled turn has to end.
const STEER_WITHIN: Duration = Duration::from_secs(4);

/// The session of an [`AcpAgent`]. Dropping it revokes its token and kills its processes, which
/// blocks; closing it does not.
pub struct AcpSession {
    grant: Grant,
    /// Before `link`, for the reason given in `close`.
    tree: Tree,
    link: Link,
    agent: AcpAgent,
    redactor: Arc<Redactor>,
    state: State,
    history_lost: bool,
    can_steer: bool,
    /// Whether the agent may be running a turn that the runtime knows nothing of.
    unruly: bool,
    model: Setting,
    mode: Setting,
}

/// What is stored to restore a session.
#[derive(Debug, Default, Serialize, Deserialize)]
struct State {
    session: String,
    /// The agent's last running total, so that a restored session's cost is not counted again.
    cost: f64,
    defaults: Defaults,
}

/// A token that the tool server accepts until this is dropped.
struct Grant {
    server: Arc<dyn ToolServer>,
    token: String,
}

impl Drop for Grant {
    fn drop(&mut self) {
        self.server.revoke(&self.token);
    }
}

impl AcpSession {
    pub(super) async fn open(
        agent: AcpAgent,
        context: &SessionContext,
    ) -> Result<Self, ProviderError> {
        let cwd = directory(context)?;
        let grant =
            Grant { server: agent.tools.clone(), token: uuid::Uuid::new_v4().simple().to_string() };
        grant.server.grant(&grant.token, None);
        let variables = agent.env.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let redactor = Arc::new(Redactor::new(variables.chain([("TOKEN", grant.token.as_str())])));

        let stray = Stray::new(redactor.clone());
        let (Process { tree, child }, outgoing, incoming) =
            process::spawn(&agent, context, &cwd, &stray)?;
        let link = match Link::connect(child, outgoing, incoming, stray).await {
            Ok(link) => link,
            Err(failure) => {
                tree.end().await;
                return Err(error(&redactor, failure));
            }
        };
        let (state, model, mode) = Default::default();
        let mut session = Self {
            grant,
            link,
            tree,
            agent,
            redactor,
            state,
            history_lost: false,
            can_steer: false,
            unruly: false,
            model,
            mode,
        };
        if let Err(error) = session.begin(context.state(), cwd).await {
            session.close().await;
            return Err(error);
        }
        Ok(session)
    }

    async fn begin(&mut self, stored: Option<&str>, cwd: PathBuf) -> Result<(), ProviderError> {
        let client = Implementation::new("teamwake", env!("CARGO_PKG_VERSION"));
        let hello = self
            .request("initialize", InitializeRequest::new(ProtocolVersion::V1).client_info(client))
            .await?;
        self.can_steer = hello["_meta"]["steering"]["supported"] == true;
        let able = &hello["agentCapabilities"];
        if hello["protocolVersion"] != 1 {
            let version = &hello["protocolVersion"];
            return Err(ProviderError::fatal(format!(
                "the agent speaks ACP version {version}, not 1"
            )));
        } else if able["mcpCapabilities"]["http"] != true {
            return Err(ProviderError::fatal(
                "the agent cannot use an MCP server over HTTP, and so has no team tools",
            ));
        }

        let authorization =
            HttpHeader::new("Authorization", format!("Bearer {}", self.grant.token));
        let tools =
            McpServerHttp::new(SERVER_NAME, self.grant.server.url()).headers(vec![authorization]);
        let servers = vec![McpServer::Http(tools)];
        if let Some(stored) =
            stored.map(|stored| serde_json::from_str::<State>(stored).unwrap_or_default())
        {
            // Resuming is cheaper, because loading replays the whole history.
            let ways = [
                ("session/resume", able["sessionCapabilities"]["resume"].is_object()),
                ("session/load", able["loadSession"] == true),
            ];
            for (method, _) in ways.into_iter().filter(|(_, offered)| *offered) {
                let request = LoadSessionRequest::new(stored.session.clone(), cwd.clone())
                    .mcp_servers(servers.clone());
                match self.link.request(method, request).await {
                    Ok(setup) => {
                        self.adopt(stored, &setup);
                        return Ok(());
                    }
                    Err(Failure::Refused(refusal)) if means_no_such_session(&refusal) => {}
                    Err(failure) => return Err(error(&self.redactor, failure)),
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
        (self.state, self.model, self.mode) =
            (state, Setting::read("model", setup), Setting::read("mode", setup));
    }

    async fn configure(&mut self, turn: &Turn) -> Result<(), ProviderError> {
        let defaults = &self.state.defaults;
        let model = turn.model().or(defaults.model.as_deref());
        let asking = self
            .mode
            .first_offered(ASKING_MODES)
            .filter(|_| turn.permissions() != Permissions::Allow);
        let is_narrow = |mode: &&str| ASKING_MODES.contains(mode) || PLAN_MODES.contains(mode);
        let configured =
            self.agent.mode.as_deref().filter(|mode| !turn.must_ask() || is_narrow(mode));
        let planning = self.mode.first_offered(PLAN_MODES).filter(|_| turn.needs_plan());
        let mode = planning.or(turn.mode()).or(configured).or(asking).or(defaults.mode.as_deref());
        self.model.applied = self.apply(&self.model, model).await?;
        self.mode.applied = self.apply(&self.mode, mode).await?;
        Ok(())
    }

    async fn request(&self, method: &str, params: impl Serialize) -> Result<Value, ProviderError> {
        self.link.request(method, params).await.map_err(|failure| error(&self.redactor, failure))
    }

    /// Returns the value that is now in force.
    async fn apply(
        &self,
        setting: &Setting,
        wanted: Option<&str>,
    ) -> Result<Option<String>, ProviderError> {
        let Some(value) = wanted.filter(|_| wanted != setting.applied.as_deref()) else {
            return Ok(setting.applied.clone());
        };
        let (method, params) = setting.request(&self.state.session, value);
        match self.link.request(&method, params).await {
            Ok(_) => Ok(Some(value.to_owned())),
            Err(Failure::Refused(refusal)) => {
                let cause = self.redactor.diagnostic(&describe(&refusal));
                Err(ProviderError::fatal(format!(
                    "the agent refused the {} {value:?}: {cause}",
                    setting.id
                )))
            }
            Err(failure) => Err(error(&self.redactor, failure)),
        }
    }

    /// Returns false if the agent may have made a turn of its own out of the text, as Codex does
    /// when the steered turn has just ended.
    async fn steer(&self, offer: Steer) -> bool {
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
                true
            }
            Ok(Ok(result)) => result["outcome"] != "startedNewTurn",
            Ok(Err(_)) => true,
            Err(_) => false,
        }
    }

    async fn prompt(&mut self, turn: &Turn) -> Result<String, ProviderError> {
        let session = self.state.session.clone();
        let meta = serde_json::Map::from_iter([(SERVER_NAME.to_owned(), json!(turn.envelope()))]);
        let request = PromptRequest::new(session.clone(), vec![turn.text().into()]).meta(meta);
        let transcript = Transcript::new(turn.clone(), self.redactor.clone(), self.state.cost);

        let mut prompt = std::pin::pin!(self.link.prompt(request, transcript));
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
                Some(offer) = offers.next() => self.unruly |= !self.steer(offer).await,
            }
        };
        let mut transcript =
            transcript.ok_or_else(|| ProviderError::retryable("the turn's transcript was lost"))?;
        self.state.cost = transcript.cost;
        self.mode
            .applied
            .take_if(|applied| transcript.mode.as_ref().is_some_and(|now| now != applied));
        let reply = transcript.finish(result.as_ref().ok());
        let result = result.map_err(|failure| error(&self.redactor, failure))?;

        let with_note = |note: &str| Ok(format!("{reply}\n[{note}]").trim_start().to_owned());
        match (result["stopReason"].as_str(), &*transcript.denied.lock()) {
            _ if transcript.system_error => {
                Err(classify_text(&format!("the model failed: {reply}"), &self.redactor))
            }
            (Some("max_tokens"), _) => with_note("the agent stopped at its limit of tokens"),
            (Some("max_turn_requests"), _) => {
                with_note("the agent stopped at its limit of model calls")
            }
            (Some("refusal"), _) => {
                Err(ProviderError::fatal(format!("the model refused to go on. {reply}").trim_end()))
            }
            // Some agents end the turn this way after a refusal. A retry would be refused again.
            (Some("cancelled"), Some(title)) => {
                with_note(&format!("the agent stopped because it was denied: {title}"))
            }
            (Some("cancelled"), None) => {
                Err(ProviderError::retryable("the agent cancelled its turn"))
            }
            (Some(_), _) => Ok(reply),
            (None, _) => {
                Err(ProviderError::retryable("the agent ended its turn without a stop reason"))
            }
        }
    }
}

impl Session for AcpSession {
    async fn run(&mut self, turn: Turn) -> Result<String, ProviderError> {
        self.configure(&turn).await?;
        self.grant.server.grant(&self.grant.token, Some(turn.tools().clone()));
        let reply = self.prompt(&turn).await;
        self.grant.server.grant(&self.grant.token, None);
        if self.unruly {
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
        self.link.is_alive() && !self.unruly
    }

    async fn close(self) {
        drop(self.grant);
        // The link stays until then: if its pipes closed first, the agent could exit and orphan
        // its children before they have been found.
        self.tree.end().await;
    }
}

impl fmt::Debug for AcpSession {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AcpSession").field("state", &self.state).finish_non_exhaustive()
    }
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
            // Such as a want of file descriptors.
            _ => ProviderError::retryable(message),
        }
    })
}

/// Agents do not agree on a code for "no such session". So every refusal to restore one is taken to
/// mean that, unless it has another known cause, such as a rate limit or a missing login.
fn means_no_such_session(refusal: &agent_client_protocol::Error) -> bool {
    classify(refusal, &Redactor::default()).kind == ProviderErrorKind::Retryable
}

fn error(redactor: &Redactor, failure: Failure) -> ProviderError {
    match failure {
        Failure::Refused(refusal) => classify(&refusal, redactor),
        Failure::Gone(cause) => ProviderError::retryable(cause),
    }
}
