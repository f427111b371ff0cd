//! The routes of threads.

use std::{collections::BTreeMap, path::PathBuf};

use futures::{StreamExt, TryStreamExt, future::ready};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Api, Nothing, Page, Paging, Table, item_page, page};
use crate::{
    Budget, Delivery, Error, ItemId, ItemInfo, ItemState, Request, Result, Scope, Status, TeamInfo,
    Thread, ThreadId, ThreadInfo, TurnId, Worktree, tools::Activity,
};

pub(super) fn add_routes(table: &mut Table) {
    table.post("/v1/threads", "Create a thread with no parent", create);
    table.get("/v1/threads", "List threads and members", list);
    table.get("/v1/threads/{id}", "A thread's identity and state", info);
    table.get("/v1/threads/{id}/activity", "What a thread has been doing lately", activity);
    table.get("/v1/threads/{id}/items", "List a thread's items, which covers nothing", items);
    table.post("/v1/threads/{id}/prompt", "Ask a thread for work", prompt);
    table.post("/v1/threads/{id}/children", "Spawn a child", spawn);
    table.post("/v1/threads/{id}/teams", "Create a team that this thread leads", create_team);
    table.post("/v1/threads/{id}/pause", "Interrupt a thread and hold it", pause);
    table.post("/v1/threads/{id}/suspend", "Hold a thread, and end none of its requests", suspend);
    table.post("/v1/threads/{id}/resume", "Lift a pause, or let a parked thread try again", resume);
    table.post("/v1/threads/{id}/interrupt", "Cancel a thread's running turn", interrupt);
    table.post("/v1/threads/{id}/stop", "Stop a thread and its descendants for good", stop);
    table.post("/v1/threads/{id}/cover", "Record that a turn has used an outcome", cover);
    table.post("/v1/threads/{id}/model", "Set the model from the next turn on", set_model);
    table.post("/v1/threads/{id}/mode", "Set the mode from the next turn on", set_mode);
}

/// Calls the setter of each option that is given.
macro_rules! with {
    ($call:expr, $body:ident: $($option:ident),+ $(; $labels:ident)?) => {{
        let mut call = $call;
        $(if let Some(value) = $body.$option {
            call = call.$option(value);
        })+
        $(for (key, value) in $body.$labels {
            call = call.$labels(key, value);
        })?
        call
    }};
}
pub(super) use with;

/// Declares a body that has the options of every new thread, besides its own fields.
macro_rules! thread_body {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $field:ident: $type:ty,)+ }) => {
        $(#[$doc])*
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        struct $name {
            $($(#[$about])* $field: $type,)+
            /// The default is the parent's agent, or else the server's default one.
            agent: Option<String>,
            model: Option<String>,
            mode: Option<String>,
            /// The directory that the agent works in.
            cwd: Option<PathBuf>,
            /// Your own labels.
            #[serde(default)]
            metadata: BTreeMap<String, String>,
            /// An idempotency key: a repeated call returns what the first one made.
            key: Option<String>,
        }
    };
}
pub(super) use thread_body;

thread_body! {
    NewThread {
        /// The budget of its tree.
        budget: Option<Budget>,
        name: Option<String>,
    }
}

async fn create(api: Api, (): (), mut body: NewThread) -> Result<ThreadInfo> {
    body.cwd = body.cwd.or_else(|| api.default_cwd.clone());
    let agent = body.agent.or_else(|| api.default_agent.clone());
    let agent = agent
        .ok_or_else(|| Error::InvalidArgument("name an `agent`: there is no default".into()))?;
    check_directory(body.cwd.as_ref())?;
    with!(api.runtime.create_thread(agent), body: name, budget, model, mode, cwd, key; metadata)
        .await?
        .info()
        .await
}

pub(super) fn check_directory(cwd: Option<&PathBuf>) -> Result<()> {
    match cwd {
        Some(cwd) if !cwd.is_dir() => {
            Err(Error::InvalidArgument("`cwd` is not a directory on the server".into()))
        }
        Some(_) | None => Ok(()),
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ThreadQuery {
    /// The `next` of the page before.
    after: Option<ThreadId>,
    /// From 1 to 1,000. The default is 100.
    limit: Option<usize>,
    /// Only the threads of this root's tree.
    root: Option<ThreadId>,
    /// Only the threads with this label, written `key=value`.
    metadata: Option<String>,
}

async fn list(api: Api, (): (), query: ThreadQuery) -> Result<Page<ThreadInfo, ThreadId>> {
    let label = query.metadata.as_deref().map(|label| label.split_once('='));
    let label = label
        .map(|label| {
            label.ok_or_else(|| Error::InvalidArgument("write `metadata` as `key=value`".into()))
        })
        .transpose()?;
    let threads = api.runtime.threads(query.after).try_filter(|thread| {
        let labelled = label
            .is_none_or(|(key, value)| thread.metadata.get(key).is_some_and(|own| own == value));
        ready(labelled && query.root.is_none_or(|root| root == thread.root))
    });
    page(threads.boxed(), query.limit, |thread| thread.id).await
}

async fn info(api: Api, id: ThreadId, _: Nothing) -> Result<ThreadInfo> {
    api.runtime.thread(id).await?.info().await
}

async fn activity(api: Api, id: ThreadId, _: Nothing) -> Result<Activity> {
    api.runtime.thread(id).await?.activity().await
}

async fn items(api: Api, id: ThreadId, paging: Paging<ItemId>) -> Result<Page<ItemInfo, ItemId>> {
    item_page(api.runtime.thread(id).await?.items(paging.after), paging.limit).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Prompt {
    text: String,
    /// Whether to offer it to the running turn.
    #[serde(default)]
    steer: bool,
    /// An idempotency key: a repeated call returns the first one's request.
    key: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Requested {
    request: ItemId,
    /// Present if `steer` was.
    #[serde(flatten)]
    delivery: Option<Delivery>,
}

async fn prompt(api: Api, id: ThreadId, body: Prompt) -> Result<Requested> {
    let thread = api.runtime.thread(id).await?;
    let request = with!(thread.prompt(body.text), body: key).await?.id();
    Ok(Requested {
        request,
        delivery: if body.steer { Some(thread.steer(request).await?) } else { None },
    })
}

thread_body! {
    NewChild {
        prompt: String,
        name: Option<String>,
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Spawned {
    /// Its own checkout, or null if it shares its parent's directory.
    worktree: Option<Worktree>,
    thread: ThreadId,
    request: ItemId,
}

pub(super) async fn spawned((thread, request): (Thread, Request)) -> Result<Spawned> {
    Ok(Spawned {
        thread: thread.id(),
        request: request.id(),
        worktree: thread.info().await?.worktree,
    })
}

async fn spawn(api: Api, id: ThreadId, body: NewChild) -> Result<Spawned> {
    check_directory(body.cwd.as_ref())?;
    let call = api.runtime.thread(id).await?.spawn(body.prompt);
    spawned(with!(call, body: name, agent, model, mode, cwd, key; metadata).await?).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewTeam {
    name: String,
    /// Your own labels.
    #[serde(default)]
    metadata: BTreeMap<String, String>,
    /// An idempotency key: a repeated call returns the first one's team.
    key: Option<String>,
}

async fn create_team(api: Api, id: ThreadId, body: NewTeam) -> Result<TeamInfo> {
    with!(api.runtime.thread(id).await?.create_team(body.name), body: key; metadata)
        .await?
        .info()
        .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reach {
    /// Whether it applies to the thread's descendants too.
    #[serde(default)]
    tree: bool,
}

impl From<Reach> for Scope {
    fn from(reach: Reach) -> Self {
        if reach.tree { Self::Tree } else { Self::Thread }
    }
}

async fn pause(api: Api, id: ThreadId, reach: Reach) -> Result<Nothing> {
    api.runtime.thread(id).await?.pause(reach.into()).await.map(|()| Nothing {})
}

async fn suspend(api: Api, id: ThreadId, reach: Reach) -> Result<Nothing> {
    api.runtime.thread(id).await?.suspend(reach.into()).await.map(|()| Nothing {})
}

async fn resume(api: Api, id: ThreadId, reach: Reach) -> Result<Nothing> {
    api.runtime.thread(id).await?.resume(reach.into()).await.map(|()| Nothing {})
}

async fn interrupt(api: Api, id: ThreadId, reach: Reach) -> Result<Nothing> {
    api.runtime.thread(id).await?.interrupt(reach.into()).await.map(|()| Nothing {})
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Force {
    /// Whether to cancel running turns now.
    #[serde(default)]
    pub force: bool,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Stopping {
    status: Status,
}

pub(super) async fn stop(api: Api, id: ThreadId, body: Force) -> Result<Stopping> {
    let thread = api.runtime.thread(id).await?;
    let status = if body.force {
        thread.force_stop().await.map(|()| Status::Stopped)
    } else {
        thread.stop().await
    };
    Ok(Stopping { status: status? })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Cover {
    /// The outcome's item.
    item: ItemId,
    /// This thread's running turn, or a completed one.
    turn: TurnId,
}

async fn cover(api: Api, id: ThreadId, body: Cover) -> Result<ItemState> {
    api.runtime.thread(id).await?.cover(body.item, body.turn).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Setting {
    /// Null means the agent's default.
    value: Option<String>,
}

async fn set_model(api: Api, id: ThreadId, body: Setting) -> Result<Nothing> {
    api.runtime.thread(id).await?.set_model(body.value.as_deref()).await.map(|()| Nothing {})
}

async fn set_mode(api: Api, id: ThreadId, body: Setting) -> Result<Nothing> {
    api.runtime.thread(id).await?.set_mode(body.value.as_deref()).await.map(|()| Nothing {})
}
