//! The routes for work that runs unattended: approvals, backoffs, retries, budgets, merging and purging.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Api, Nothing, Table, threads::with};
use crate::{
    AgentInfo, Approval, ApprovalId, Budget, ItemId, Purged, Result, Spent, TeamId, ThreadId,
    calls::Purge, tools::Merged,
};

pub(super) fn add_routes(table: &mut Table) {
    table.get("/v1/approvals", "List the approvals that wait", approvals);
    table.post("/v1/approvals/{id}/approve", "Allow what an approval asks for", approve);
    table.post("/v1/approvals/{id}/deny", "Refuse what an approval asks for", deny);
    table.get("/v1/agents", "List the agents with their backoffs", agents);
    table.post("/v1/agents/{name}/resume", "Lift an agent's backoff", resume_agent);
    table.post("/v1/requests/{id}/retry", "Ask again for a request that did not complete", retry);
    table.post("/v1/threads/{id}/budget", "Replace the budget of this root's tree", set_budget);
    table.get(
        "/v1/threads/{id}/spent",
        "What a thread and its descendants have used",
        thread_spent,
    );
    table.get(
        "/v1/teams/{id}/spent",
        "What a team's members and their descendants have used",
        team_spent,
    );
    table.post(
        "/v1/teams/{id}/members/{name}/merge",
        "Bring a stopped member's work into the lead's directory",
        merge,
    );
    table.post("/v1/threads/{id}/purge", "Delete a stopped tree", purge_tree);
    table.post("/v1/teams/{id}/purge", "Delete an archived team", purge_team);
}

#[derive(Serialize, JsonSchema)]
struct Approvals {
    approvals: Vec<Approval>,
}

async fn approvals(api: Api, (): (), _: Nothing) -> Result<Approvals> {
    Ok(Approvals { approvals: api.runtime.approvals().await? })
}

async fn approve(api: Api, id: ApprovalId, nothing: Nothing) -> Result<Nothing> {
    api.runtime.approve(id).await.map(|()| nothing)
}

async fn deny(api: Api, id: ApprovalId, nothing: Nothing) -> Result<Nothing> {
    api.runtime.deny(id).await.map(|()| nothing)
}

#[derive(Serialize, JsonSchema)]
struct Agents {
    agents: Vec<AgentInfo>,
}

async fn agents(api: Api, (): (), _: Nothing) -> Result<Agents> {
    Ok(Agents { agents: api.runtime.agents() })
}

async fn resume_agent(api: Api, name: String, nothing: Nothing) -> Result<Nothing> {
    api.runtime.resume_agent(&name).await.map(|()| nothing)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Retry {
    /// An idempotency key: a repeated call returns the first one's request.
    key: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Retried {
    /// The new request.
    request: ItemId,
}

async fn retry(api: Api, id: ItemId, body: Retry) -> Result<Retried> {
    Ok(Retried { request: with!(api.runtime.request(id).await?.retry(), body: key).await?.id() })
}

async fn set_budget(api: Api, id: ThreadId, budget: Budget) -> Result<Budget> {
    api.runtime.thread(id).await?.set_budget(budget).await.map(|()| budget)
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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DryRun {
    /// Whether only to say what would be deleted.
    #[serde(default)]
    dry_run: bool,
}

impl DryRun {
    fn apply(self, purge: Purge) -> Purge {
        if self.dry_run { purge.dry_run() } else { purge }
    }
}

async fn purge_tree(api: Api, id: ThreadId, body: DryRun) -> Result<Purged> {
    body.apply(api.runtime.thread(id).await?.purge()).await
}

async fn purge_team(api: Api, id: TeamId, body: DryRun) -> Result<Purged> {
    body.apply(api.runtime.team(id).await?.purge()).await
}
