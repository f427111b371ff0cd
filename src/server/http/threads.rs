//! The routes of threads.

use std::path::Path;

use futures::{StreamExt, TryStreamExt, future::ready};

use super::{
    Api, Table,
    pages::{item_page, page},
};
use crate::{
    Error, ItemId, ItemInfo, ItemState, Request, Result, Status, TeamInfo, Thread, ThreadId,
    ThreadInfo,
    api::{
        Cover, Done, Force, Journal, LeftNow, NewChild, NewTeam, NewThread, Nothing, Page,
        PageQuery, Prompt, Reach, Requested, Setting, Spawned, Stopping, ThreadQuery,
    },
    tools::Activity,
};

pub(super) fn add_routes(table: &mut Table) {
    table.post("/v1/threads", create).named("create_thread", "Create a thread with no parent");
    table.get("/v1/threads", list).named("list_threads", "List threads and members");
    table.get("/v1/threads/{id}", info).named("get_thread", "A thread's identity and state");
    table
        .get("/v1/threads/{id}/activity", activity)
        .named("get_thread_activity", "What a thread has been doing lately");
    table
        .get("/v1/threads/{id}/items", items)
        .named("list_thread_items", "List a thread's items, which covers nothing");
    table
        .get("/v1/threads/{id}/left", left)
        .named("get_thread_left", "What would be left undone if a thread's work ended now");
    table
        .get("/v1/threads/{id}/journal", journal)
        .named("get_thread_journal", "What a thread's provider has stored of its conversation");
    table.post("/v1/threads/{id}/prompt", prompt).named("prompt_thread", "Ask a thread for work");
    table.post("/v1/threads/{id}/children", spawn).named("spawn_child", "Spawn a child");
    table
        .post("/v1/threads/{id}/teams", create_team)
        .named("create_team", "Create a team that this thread leads");
    table
        .post("/v1/threads/{id}/pause", pause)
        .named("pause_thread", "Interrupt a thread and hold it");
    table
        .post("/v1/threads/{id}/suspend", suspend)
        .named("suspend_thread", "Hold a thread, and end none of its requests");
    table
        .post("/v1/threads/{id}/resume", resume)
        .named("resume_thread", "Lift a pause, or let a parked thread try again");
    table
        .post("/v1/threads/{id}/interrupt", interrupt)
        .named("interrupt_thread", "Cancel a thread's running turn");
    table
        .post("/v1/threads/{id}/stop", stop)
        .named("stop_thread", "Stop a thread and its descendants for good");
    table
        .post("/v1/threads/{id}/cover", cover)
        .named("cover_item", "Record that a turn has used an outcome");
    table
        .post("/v1/threads/{id}/model", set_model)
        .named("set_model", "Set the model from the next turn on");
    table
        .post("/v1/threads/{id}/mode", set_mode)
        .named("set_mode", "Set the mode from the next turn on");
}

async fn create(api: Api, (): (), mut body: NewThread) -> Result<ThreadInfo> {
    let Some(agent) = body.agent.or_else(|| api.default_agent.clone()) else {
        return Err(Error::InvalidArgument("name an `agent`: there is no default".into()));
    };
    body.cwd = body.cwd.or_else(|| api.default_cwd.clone());
    check_directory(body.cwd.as_deref())?;
    let call = api.runtime.create_thread(agent);
    let thread =
        set_options!(call, body: name, budget, tenant, model, mode, cwd, key; metadata).await?;
    thread.info().await
}

pub(super) fn check_directory(cwd: Option<&Path>) -> Result<()> {
    if cwd.is_some_and(|cwd| !cwd.is_dir()) {
        return Err(Error::InvalidArgument("`cwd` is not a directory on the server".into()));
    }
    Ok(())
}

async fn list(api: Api, (): (), query: ThreadQuery) -> Result<Page<ThreadInfo, ThreadId>> {
    let label = query.metadata.as_deref().map(parse_label).transpose()?;
    let threads = api.runtime.threads(query.after).try_filter(|thread| {
        let has_label = label
            .is_none_or(|(key, value)| thread.metadata.get(key).is_some_and(|own| own == value));
        let is_in_tree = query.root.is_none_or(|root| root == thread.root);
        ready(has_label && is_in_tree)
    });
    page(threads.boxed(), query.limit, |thread| thread.id).await
}

fn parse_label(label: &str) -> Result<(&str, &str)> {
    label
        .split_once('=')
        .ok_or_else(|| Error::InvalidArgument("write `metadata` as `key=value`".into()))
}

async fn info(api: Api, id: ThreadId, _: Nothing) -> Result<ThreadInfo> {
    api.runtime.thread(id).await?.info().await
}

async fn activity(api: Api, id: ThreadId, _: Nothing) -> Result<Activity> {
    api.runtime.thread(id).await?.activity().await
}

async fn left(api: Api, id: ThreadId, _: Nothing) -> Result<LeftNow> {
    Ok(LeftNow { left: api.runtime.thread(id).await?.left().await? })
}

async fn journal(api: Api, id: ThreadId, _: Nothing) -> Result<Journal> {
    Ok(Journal { entries: api.runtime.thread(id).await?.journal().await? })
}

async fn items(api: Api, id: ThreadId, query: PageQuery<ItemId>) -> Result<Page<ItemInfo, ItemId>> {
    item_page(api.runtime.thread(id).await?.items(query.after), query.limit).await
}

async fn prompt(api: Api, id: ThreadId, body: Prompt) -> Result<Requested> {
    let thread = api.runtime.thread(id).await?;
    let request = set_options!(thread.prompt(body.text), body: reply_schema, key).await?.id();
    let delivery = if body.steer { Some(thread.steer(request).await?) } else { None };
    Ok(Requested { request, delivery })
}

async fn spawn(api: Api, id: ThreadId, body: NewChild) -> Result<Spawned> {
    check_directory(body.cwd.as_deref())?;
    let call = api.runtime.thread(id).await?.spawn(body.prompt);
    let call = set_options!(call, body: name, agent, reply_schema, model, mode, cwd, key; metadata);
    let (child, request) = call.await?;
    spawned(child, request).await
}

pub(super) async fn spawned(thread: Thread, request: Request) -> Result<Spawned> {
    let worktree = thread.info().await?.worktree;
    Ok(Spawned { thread: thread.id(), request: request.id(), worktree })
}

async fn create_team(api: Api, id: ThreadId, body: NewTeam) -> Result<TeamInfo> {
    let call = api.runtime.thread(id).await?.create_team(body.name);
    let team = set_options!(call, body: key; metadata).await?;
    team.info().await
}

async fn pause(api: Api, id: ThreadId, reach: Reach) -> Result<Done> {
    let (thread, scope) = (api.runtime.thread(id).await?, reach.scope());
    api.change(reach.key).pause(&thread, scope).await?;
    Ok(Done {})
}

async fn suspend(api: Api, id: ThreadId, reach: Reach) -> Result<Done> {
    let (thread, scope) = (api.runtime.thread(id).await?, reach.scope());
    api.change(reach.key).suspend(&thread, scope).await?;
    Ok(Done {})
}

async fn resume(api: Api, id: ThreadId, reach: Reach) -> Result<Done> {
    let (thread, scope) = (api.runtime.thread(id).await?, reach.scope());
    api.change(reach.key).resume(&thread, scope).await?;
    Ok(Done {})
}

async fn interrupt(api: Api, id: ThreadId, reach: Reach) -> Result<Done> {
    let (thread, scope) = (api.runtime.thread(id).await?, reach.scope());
    api.change(reach.key).interrupt(&thread, scope).await?;
    Ok(Done {})
}

pub(super) async fn stop(api: Api, id: ThreadId, body: Force) -> Result<Stopping> {
    let thread = api.runtime.thread(id).await?;
    if body.force {
        thread.force_stop().await?;
        return Ok(Stopping { status: Status::Stopped });
    }
    Ok(Stopping { status: thread.stop().await? })
}

async fn cover(api: Api, id: ThreadId, body: Cover) -> Result<ItemState> {
    api.runtime.thread(id).await?.cover(body.item, body.turn).await
}

async fn set_model(api: Api, id: ThreadId, body: Setting) -> Result<Done> {
    api.runtime.thread(id).await?.set_model(body.value.as_deref()).await?;
    Ok(Done {})
}

async fn set_mode(api: Api, id: ThreadId, body: Setting) -> Result<Done> {
    api.runtime.thread(id).await?.set_mode(body.value.as_deref()).await?;
    Ok(Done {})
}
