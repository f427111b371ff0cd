//! The routes of teams and their boards.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Api, Nothing, Page, Paging, Table, item_page, page,
    threads::{self, Force, Spawned, Stopping, check_directory, spawned, thread_body, with},
};
use crate::{
    Delivery, Error, ItemId, ItemInfo, Member, NewTask, Result, Task, TaskId, TeamId, TeamInfo,
    tools::CleanedUp,
};

pub(super) fn add_routes(table: &mut Table) {
    table.get("/v1/teams", "List teams, archived ones included", list);
    table.get("/v1/teams/{id}", "A team's identity and state", info);
    table.get("/v1/teams/{id}/members", "List a team's members", members);
    table.post("/v1/teams/{id}/members", "Spawn a member", spawn);
    table.post("/v1/teams/{id}/members/{name}/shutdown", "Stop a member for good", shutdown);
    table.get(
        "/v1/teams/{id}/messages",
        "List the lead's mail from this team, which covers nothing",
        history,
    );
    table.post("/v1/teams/{id}/messages", "Send to a member or to the lead", message);
    table.post("/v1/teams/{id}/broadcast", "Send to the lead and every member", broadcast);
    table.get("/v1/teams/{id}/tasks", "List the board", tasks);
    table.post("/v1/teams/{id}/tasks", "Add tasks, all or none", add_tasks);
    table.post("/v1/teams/{id}/claim", "Claim a task for a member", claim);
    table.post("/v1/teams/{id}/tasks/{task}/complete", "Complete a task", complete);
    table.post("/v1/teams/{id}/tasks/{task}/cancel", "Cancel a task", cancel);
    table.post("/v1/teams/{id}/tasks/{task}/update", "Reassign or release a task", update);
    table.post("/v1/teams/{id}/resume", "Let a team that is set aside try again", resume);
    table.post("/v1/teams/{id}/cleanup", "Stop the members and archive the team", cleanup);
}

async fn list(api: Api, (): (), paging: Paging<TeamId>) -> Result<Page<TeamInfo, TeamId>> {
    page(api.runtime.teams(paging.after), paging.limit, |team| team.id).await
}

async fn info(api: Api, id: TeamId, _: Nothing) -> Result<TeamInfo> {
    api.runtime.team(id).await?.info().await
}

#[derive(Serialize, JsonSchema)]
struct Members {
    members: Vec<Member>,
}

async fn members(api: Api, id: TeamId, _: Nothing) -> Result<Members> {
    Ok(Members { members: api.runtime.team(id).await?.members().await? })
}

thread_body! {
    NewMember {
        name: String,
        prompt: String,
        /// A ready task to claim for it.
        claim_task: Option<TaskId>,
        /// Whether it gets a git worktree, if the lead is in a repository. The default is true.
        worktree: Option<bool>,
        /// Whether it must have a plan approved before it changes anything.
        plan_approval: Option<bool>,
    }
}

async fn spawn(api: Api, id: TeamId, body: NewMember) -> Result<Spawned> {
    check_directory(body.cwd.as_ref())?;
    let call = api.runtime.team(id).await?.spawn(body.name, body.prompt);
    spawned(with!(call, body: claim_task, worktree, plan_approval, agent, model, mode, cwd, key; metadata).await?).await
}

async fn shutdown(api: Api, (id, name): (TeamId, String), body: Force) -> Result<Stopping> {
    let member = api.runtime.team(id).await?.member(&name).await?;
    threads::stop(api, member.id(), body).await
}

async fn history(api: Api, id: TeamId, paging: Paging<ItemId>) -> Result<Page<ItemInfo, ItemId>> {
    item_page(api.runtime.team(id).await?.history(paging.after), paging.limit).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Message {
    /// A member's name, or `lead`.
    to: String,
    text: String,
    /// If false, it starts no turn and is no request.
    wake: Option<bool>,
    /// Whether to offer it to the recipient's running turn.
    #[serde(default)]
    steer: bool,
    /// True approves the member's plan, and false rejects it.
    approve: Option<bool>,
    /// An idempotency key: a repeated call returns the first one's item.
    key: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Sent {
    item: ItemId,
    /// The same id, if the message is a request.
    request: Option<ItemId>,
    #[serde(flatten)]
    delivery: Delivery,
}

async fn message(api: Api, id: TeamId, body: Message) -> Result<Sent> {
    let call = with!(api.runtime.team(id).await?.message(body.to, body.text), body: key);
    let call = match body.approve {
        Some(true) => call.approve_plan(),
        Some(false) => call.reject_plan(),
        None => call,
    };
    let call = if body.steer { call.steer() } else { call };
    let receipt = if body.wake == Some(false) { call.quiet() } else { call }.await?;
    Ok(Sent {
        item: receipt.item,
        request: receipt.request.map(|request| request.id()),
        delivery: receipt.delivery,
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Broadcast {
    text: String,
    /// If false, it starts no turn.
    wake: Option<bool>,
    /// An idempotency key: a repeated call sends nothing.
    key: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Recipients {
    recipients: Vec<String>,
}

async fn broadcast(api: Api, id: TeamId, body: Broadcast) -> Result<Recipients> {
    let call = with!(api.runtime.team(id).await?.broadcast(body.text), body: key);
    Ok(Recipients { recipients: if body.wake == Some(false) { call.quiet() } else { call }.await? })
}

#[derive(Serialize, JsonSchema)]
struct Tasks {
    tasks: Vec<Task>,
}

async fn tasks(api: Api, id: TeamId, _: Nothing) -> Result<Tasks> {
    Ok(Tasks { tasks: api.runtime.team(id).await?.tasks().await? })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewTasks {
    tasks: Vec<NewTask>,
    /// An idempotency key: a repeated call returns the first one's tasks.
    key: Option<String>,
}

async fn add_tasks(api: Api, id: TeamId, body: NewTasks) -> Result<Tasks> {
    Ok(Tasks { tasks: with!(api.runtime.team(id).await?.add_tasks(body.tasks), body: key).await? })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Claim {
    /// A member's name, or `lead`.
    member: String,
    /// The default is the next ready task.
    task_id: Option<TaskId>,
}

#[derive(Serialize, JsonSchema)]
struct Claimed {
    /// Null if no task was ready.
    task: Option<Task>,
}

async fn claim(api: Api, id: TeamId, body: Claim) -> Result<Claimed> {
    Ok(Claimed { task: api.runtime.team(id).await?.claim(&body.member, body.task_id).await? })
}

#[derive(Serialize, JsonSchema)]
struct Ready {
    /// The tasks that no longer wait for anything.
    ready: Vec<TaskId>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Completion {
    /// What came of it, for the tasks that depend on it.
    result: Option<String>,
}

async fn complete(api: Api, (id, task): (TeamId, TaskId), body: Completion) -> Result<Ready> {
    let result = body.result.unwrap_or_default();
    Ok(Ready { ready: api.runtime.team(id).await?.complete_task_with(task, &result).await? })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TaskUpdate {
    /// The member to give it to, or `lead`.
    assignee: Option<String>,
    /// Whether to let anybody claim it instead.
    #[serde(default)]
    release: bool,
}

async fn update(api: Api, (id, task): (TeamId, TaskId), body: TaskUpdate) -> Result<Task> {
    let team = api.runtime.team(id).await?;
    match (body.assignee, body.release) {
        (Some(member), false) => team.assign_task(task, &member).await,
        (None, true) => team.release_task(task).await,
        (_, _) => Err(Error::InvalidArgument("pass either `assignee` or release: true".into())),
    }
}

async fn resume(api: Api, id: TeamId, nothing: Nothing) -> Result<Nothing> {
    api.runtime.team(id).await?.resume().await.map(|()| nothing)
}

async fn cancel(api: Api, (id, task): (TeamId, TaskId), _: Nothing) -> Result<Ready> {
    Ok(Ready { ready: api.runtime.team(id).await?.cancel_task(task).await? })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Cleanup {
    /// Whether to cancel running turns now.
    #[serde(default)]
    force: bool,
    /// Whether to remove worktrees whose changes are neither committed nor merged.
    #[serde(default)]
    acknowledge_uncommitted: bool,
}

async fn cleanup(api: Api, id: TeamId, body: Cleanup) -> Result<CleanedUp> {
    let call = api.runtime.team(id).await?.cleanup();
    let call = if body.force { call.force() } else { call };
    if body.acknowledge_uncommitted { call.acknowledge_uncommitted() } else { call }.await
}
