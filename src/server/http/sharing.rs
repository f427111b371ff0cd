//! The routes for what many trees share: agents and tenants.

use super::{Api, Table};
use crate::{
    Quota, Result, Role, TenantInfo,
    api::{Agents, Done, Nothing, Tenants},
};

pub(super) fn add_routes(table: &mut Table) {
    table
        .get("/v1/agents", agents)
        .named("list_agents", "List the agents with their roles and backoffs");
    table
        .post("/v1/agents/{name}/resume", resume_agent)
        .named("resume_agent", "Lift an agent's backoff");
    table
        .post("/v1/agents/{name}/role", set_role)
        .named("set_role", "Change an agent's role, or add an agent that is based on another");
    table.get("/v1/tenants", tenants).named("list_tenants", "List the tenants");
    table.get("/v1/tenants/{name}", tenant).named("get_tenant", "A tenant's quota and state");
    table
        .post("/v1/tenants/{name}/quota", set_quota)
        .named("set_quota", "Replace a tenant's quota");
    table
        .post("/v1/tenants/{name}/quota/reset", reset_quota)
        .named("reset_quota", "Go back to a tenant's configured quota");
    table
        .post("/v1/tenants/{name}/hold", hold_tenant)
        .named("hold_tenant", "Start no more turns of a tenant");
    table
        .post("/v1/tenants/{name}/resume", resume_tenant)
        .named("resume_tenant", "Lift a tenant's hold");
}

async fn agents(api: Api, (): (), _: Nothing) -> Result<Agents> {
    Ok(Agents { agents: api.runtime.agents() })
}

async fn resume_agent(api: Api, name: String, _: Nothing) -> Result<Done> {
    api.runtime.resume_agent(&name).await?;
    Ok(Done {})
}

async fn set_role(api: Api, name: String, role: Role) -> Result<Done> {
    api.runtime.set_role(&name, role).await?;
    Ok(Done {})
}

async fn tenants(api: Api, (): (), _: Nothing) -> Result<Tenants> {
    Ok(Tenants { tenants: api.runtime.tenants() })
}

async fn tenant(api: Api, name: String, _: Nothing) -> Result<TenantInfo> {
    Ok(api.runtime.tenant(name)?.info())
}

async fn set_quota(api: Api, name: String, quota: Quota) -> Result<TenantInfo> {
    let tenant = api.runtime.tenant(name)?;
    tenant.set_quota(quota).await?;
    Ok(tenant.info())
}

async fn reset_quota(api: Api, name: String, _: Nothing) -> Result<TenantInfo> {
    let tenant = api.runtime.tenant(name)?;
    tenant.reset_quota().await?;
    Ok(tenant.info())
}

async fn hold_tenant(api: Api, name: String, _: Nothing) -> Result<TenantInfo> {
    let tenant = api.runtime.tenant(name)?;
    tenant.hold().await?;
    Ok(tenant.info())
}

async fn resume_tenant(api: Api, name: String, _: Nothing) -> Result<TenantInfo> {
    let tenant = api.runtime.tenant(name)?;
    tenant.resume().await?;
    Ok(tenant.info())
}
