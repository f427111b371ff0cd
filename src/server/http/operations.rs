//! The routes for work that runs unattended: retries, budgets, merging and purging.

use super::{Api, Table};
use crate::{
    Budget, ItemId, Purged, Raised, Result, Spent, TeamId, ThreadId,
    api::{Defaults, DryRun, Nothing, Retried, Retry},
    calls::Purge,
    tools::Merged,
};

pub(super) fn add_routes(table: &mut Table) {
    table
        .get("/v1/defaults", defaults)
        .named("get_defaults", "The agent and the directory for new threads that name none");
    table
        .post("/v1/requests/{id}/retry", retry)
        .named("retry_request", "Ask again for a request that did not complete");
    table
        .post("/v1/threads/{id}/budget", set_budget)
        .named("set_budget", "Replace the budget of this root's tree");
    table
        .post("/v1/threads/{id}/budget/raise", raise_budget)
        .named("raise_budget", "Replace the budget, and resume the threads that ran out of it");
    table
        .get("/v1/threads/{id}/spent", thread_spent)
        .named("get_thread_spent", "What a thread and its descendants have used");
    table
        .get("/v1/teams/{id}/spent", team_spent)
        .named("get_team_spent", "What a team's members and their descendants have used");
    table
        .post("/v1/teams/{id}/members/{name}/merge", merge)
        .named("merge_member", "Bring a stopped member's work into the lead's directory");
    table
        .post("/v1/threads/{id}/merge", merge_thread)
        .named("merge_thread", "Bring a member's work into the lead's directory, by its thread");
    table.post("/v1/threads/{id}/purge", purge_tree).named("purge_tree", "Delete a stopped tree");
    table.post("/v1/teams/{id}/purge", purge_team).named("purge_team", "Delete an archived team");
}

async fn defaults(api: Api, (): (), _: Nothing) -> Result<Defaults> {
    Ok(api.defaults())
}

async fn retry(api: Api, id: ItemId, body: Retry) -> Result<Retried> {
    let call = api.runtime.request(id).await?.retry();
    Ok(Retried { request: set_options!(call, body: key).await?.id() })
}

async fn set_budget(api: Api, id: ThreadId, budget: Budget) -> Result<Budget> {
    api.runtime.thread(id).await?.set_budget(budget).await?;
    Ok(budget)
}

async fn raise_budget(api: Api, id: ThreadId, budget: Budget) -> Result<Raised> {
    api.runtime.thread(id).await?.raise_budget(budget).await
}

async fn thread_spent(api: Api, id: ThreadId, _: Nothing) -> Result<Spent> {
    api.runtime.thread(id).await?.spent().await
}

async fn team_spent(api: Api, id: TeamId, _: Nothing) -> Result<Spent> {
    api.runtime.team(id).await?.spent().await
}

async fn merge(api: Api, (id, name): (TeamId, String), _: Nothing) -> Result<Merged> {
    api.runtime.team(id).await?.merge(&name).await
}

async fn merge_thread(api: Api, id: ThreadId, _: Nothing) -> Result<Merged> {
    api.runtime.thread(id).await?.merge().await
}

async fn purge_tree(api: Api, id: ThreadId, body: DryRun) -> Result<Purged> {
    purge(api.runtime.thread(id).await?.purge(), body).await
}

async fn purge_team(api: Api, id: TeamId, body: DryRun) -> Result<Purged> {
    purge(api.runtime.team(id).await?.purge(), body).await
}

async fn purge(call: Purge, body: DryRun) -> Result<Purged> {
    if body.dry_run { call.dry_run().await } else { call.await }
}
