//! The handle of a tenant.

use std::{collections::BTreeSet, sync::Arc};

use super::Runtime;
use crate::{
    actors::System,
    domain::{Quota, Result, TenantInfo, check_name},
};

/// Whom some [trees belong to](crate::calls::CreateThread::tenant). Slots are shared evenly among
/// tenants, and each has a [`Quota`]. Every change to one is stored.
#[derive(Debug, Clone)]
pub struct Tenant {
    name: String,
    system: Arc<System>,
}

impl Runtime {
    /// The handle of a tenant. It need have no tree yet, so this fails only for a bad name.
    pub fn tenant(&self, name: impl Into<String>) -> Result<Tenant> {
        let name = name.into();
        check_name(&name, true)?;
        Ok(Tenant { name, system: self.system().clone() })
    }

    /// Every tenant that has had a tree, a quota or a hold, in the order of their names.
    pub fn tenants(&self) -> Vec<TenantInfo> {
        let (tenants, policy) = (self.system().tenants(), &self.system().settings.policy);
        let names: BTreeSet<_> = policy.quotas.keys().cloned().chain(tenants.names()).collect();
        names.iter().map(|name| tenants.info(name, policy)).collect()
    }
}

impl Tenant {
    /// Its quota and present state.
    pub fn info(&self) -> TenantInfo {
        self.system.tenants().info(&self.name, &self.system.settings.policy)
    }

    /// Replaces its quota. Work that had run out of its budget goes on by itself if there is room.
    pub async fn set_quota(&self, quota: Quota) -> Result<()> {
        self.change_quota(Some(quota)).await
    }

    /// Goes back to the [builder's](crate::Builder::quota) quota.
    pub async fn reset_quota(&self) -> Result<()> {
        self.change_quota(None).await
    }

    async fn change_quota(&self, quota: Option<Quota>) -> Result<()> {
        let change = self.system.change_shared(|cx| {
            cx.set_quota(&self.name, quota)?;
            self.system.executor.set_most_slots(&self.name, self.info().quota.concurrent_turns);
            Ok(())
        });
        change.await
    }

    /// Starts none of its turns until [`resume`](Self::resume). Those that run may finish, and no
    /// request ends. Unlike a pause, it is not lifted by a prompt.
    pub async fn hold(&self) -> Result<()> {
        self.set_held(true).await
    }

    /// Lifts the hold.
    pub async fn resume(&self) -> Result<()> {
        self.set_held(false).await
    }

    async fn set_held(&self, held: bool) -> Result<()> {
        let change = self.system.change_shared(|cx| {
            cx.hold_tenant(&self.name, held);
            Ok(())
        });
        change.await
    }
}
