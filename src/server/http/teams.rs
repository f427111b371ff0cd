//! The routes of teams and their boards.

use super::{
    Api, Table,
    pages::{item_page, page},
    threads::{self, check_directory, spawned},
};
use crate::{
    Error, ItemId, ItemInfo, Result, Task, TaskId, TeamId, TeamInfo,
    api::{
        Broadcast, Claim, Claimed, Cleanup, Completion, Done, Force, Keyed, Members, Message,
        NewMember, NewTasks, Nothing, Page, PageQuery, Ready, Recipients, Sent, Spawned, Stopping,
        TaskUpdate, Tasks,
    },
    tools::CleanedUp,
};

pub(super) fn add_routes(table: &mut Table) {
    table.get("/v1/teams", list).named("list_teams", "List teams, archived ones included");
    table.get("/v1/teams/{id}", info).named("get_team", "A team's identity and state");
    table.get("/v1/teams/{id}/members", members).named("list_members", "List a team's members");
    table.post("/v1/teams/{id}/members", spawn).named("spawn_member", "Spawn a member");
    table
        .post("/v1/teams/{id}/members/{name}/shutdown", shutdown)
        .named("shut_down_member", "Stop a member for good");
    table
        .get("/v1/teams/{id}/messages", history)
        .named("list_messages", "List the lead's mail from this team, which covers nothing");
    table
        .post("/v1/teams/{id}/messages", message)
        .named("send_message", "Send to a member or to the lead");
    table
        .post("/v1/teams/{id}/broadcast", broadcast)
        .named("broadcast_message", "Send to the lead and every member");
    table.get("/v1/teams/{id}/tasks", tasks).named("list_tasks", "List the board");
    table.post("/v1/teams/{id}/tasks", add_tasks).named("add_tasks", "Add tasks, all or none");
    table.post("/v1/teams/{id}/claim", claim).named("claim_task", "Claim a task for a member");
    table
        .post("/v1/teams/{id}/tasks/{task}/complete", complete)
        .named("complete_task", "Complete a task");
    table.post("/v1/teams/{id}/tasks/{task}/cancel", cancel).named("cancel_task", "Cancel a task");
    table
        .post("/v1/teams/{id}/tasks/{task}/update", update)
        .named("update_task", "Reassign or release a task");
    table
        .post("/v1/teams/{id}/resume", resume)
        .named("resume_team", "Let a team that is set aside try again");
    table
        .post("/v1/teams/{id}/cleanup", cleanup)
        .named("clean_up_team", "Stop the members and archive the team");
}

async fn list(api: Api, (): (), query: PageQuery<TeamId>) -> Result<Page<TeamInfo, TeamId>> {
    page(api.runtime.teams(query.after), query.limit, |team| team.id).await
}

async fn info(api: Api, id: TeamId, _: Nothing) -> Result<TeamInfo> {
    api.runtime.team(id).await?.info().await
}

async fn members(api: Api, id: TeamId, _: Nothing) -> Result<Members> {
    Ok(Members { members: api.runtime.team(id).await?.members().await? })
}

async fn spawn(api: Api, id: TeamId, body: NewMember) -> Result<Spawned> {
    check_directory(body.cwd.as_deref())?;
    let call = api.runtime.team(id).await?.spawn(body.name, body.prompt);
    let call = set_options!(call, body: claim_task, worktree, plan_approval, reply_schema);
    let call = set_options!(call, body: agent, model, mode, cwd, key; metadata);
    let (member, request) = call.await?;
    spawned(member, request).await
}

async fn shutdown(api: Api, (id, name): (TeamId, String), body: Force) -> Result<Stopping> {
    let member = api.runtime.team(id).await?.member(&name).await?;
    threads::stop(api, member.id(), body).await
}

async fn history(api: Api, id: TeamId, query: PageQuery<ItemId>) -> Result<Page<ItemInfo, ItemId>> {
    item_page(api.runtime.team(id).await?.history(query.after), query.limit).await
}

async fn message(api: Api, id: TeamId, body: Message) -> Result<Sent> {
    let team = api.runtime.team(id).await?;
    let mut call = set_options!(team.message(body.to, body.text), body: key);
    match body.approve {
        Some(true) => call = call.approve_plan(),
        Some(false) => call = call.reject_plan(),
        None => {}
    }
    if body.steer {
        call = call.steer();
    }
    if body.wake == Some(false) {
        call = call.quiet();
    }
    let receipt = call.await?;
    Ok(Sent {
        item: receipt.item,
        request: receipt.request.map(|request| request.id()),
        delivery: receipt.delivery,
    })
}

async fn broadcast(api: Api, id: TeamId, body: Broadcast) -> Result<Recipients> {
    let team = api.runtime.team(id).await?;
    let mut call = set_options!(team.broadcast(body.text), body: key);
    if body.wake == Some(false) {
        call = call.quiet();
    }
    Ok(Recipients { recipients: call.await? })
}

async fn tasks(api: Api, id: TeamId, _: Nothing) -> Result<Tasks> {
    Ok(Tasks { tasks: api.runtime.team(id).await?.tasks().await? })
}

async fn add_tasks(api: Api, id: TeamId, body: NewTasks) -> Result<Tasks> {
    let team = api.runtime.team(id).await?;
    Ok(Tasks { tasks: set_options!(team.add_tasks(body.tasks), body: key).await? })
}

async fn claim(api: Api, id: TeamId, body: Claim) -> Result<Claimed> {
    let team = api.runtime.team(id).await?;
    Ok(Claimed { task: api.change(body.key).claim(&team, &body.member, body.task_id).await? })
}

async fn complete(api: Api, (id, task): (TeamId, TaskId), body: Completion) -> Result<Ready> {
    let (team, result) = (api.runtime.team(id).await?, body.result.unwrap_or_default());
    Ok(Ready { ready: api.change(body.key).complete_task_with(&team, task, &result).await? })
}

async fn cancel(api: Api, (id, task): (TeamId, TaskId), body: Keyed) -> Result<Ready> {
    let team = api.runtime.team(id).await?;
    Ok(Ready { ready: api.change(body.key).cancel_task(&team, task).await? })
}

async fn update(api: Api, (id, task): (TeamId, TaskId), body: TaskUpdate) -> Result<Task> {
    let team = api.runtime.team(id).await?;
    match (body.assignee, body.release) {
        (Some(member), false) => api.change(body.key).assign_task(&team, task, &member).await,
        (None, true) => api.change(body.key).release_task(&team, task).await,
        _ => Err(Error::InvalidArgument("pass either `assignee` or release: true".into())),
    }
}

async fn resume(api: Api, id: TeamId, _: Nothing) -> Result<Done> {
    api.runtime.team(id).await?.resume().await?;
    Ok(Done {})
}

async fn cleanup(api: Api, id: TeamId, body: Cleanup) -> Result<CleanedUp> {
    let mut call = api.runtime.team(id).await?.cleanup();
    if body.force {
        call = call.force();
    }
    if body.acknowledge_uncommitted {
        call = call.acknowledge_uncommitted();
    }
    call.await
}
