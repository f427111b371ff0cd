//! What the trees of one tenant share: its quota, what they have spent, and the host's hold.
//!
//! Neither a hold nor a budget parks a thread. Its turn is just not due until they are lifted.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::{
    Cx, Policy,
    message::attempt::Share,
    record::{Profile, TenantRecord, Write},
};
use crate::domain::{EventKind, Quota, Result, TenantHold, TenantInfo, Usage};

/// No actor owns these records: every thread must be able to read them as it decides.
#[derive(Debug, Default)]
pub(crate) struct Tenants(Mutex<BTreeMap<String, TenantRecord>>);

fn quota_of(record: &TenantRecord, policy: &Policy) -> Quota {
    let configured = || policy.quotas.get(&record.name).copied();
    record.quota.or_else(configured).unwrap_or(policy.default_quota)
}

fn hold_of(record: &TenantRecord, policy: &Policy) -> Option<TenantHold> {
    if record.held {
        return Some(TenantHold::Host);
    }
    quota_of(record, policy).budget.reached(&record.spent).map(|_| TenantHold::Budget)
}

impl Tenants {
    pub fn load(records: Vec<TenantRecord>) -> Self {
        Self(Mutex::new(records.into_iter().map(|record| (record.name.clone(), record)).collect()))
    }

    /// A tenant that has none yet has the defaults.
    pub fn record(&self, name: &str) -> TenantRecord {
        let record = self.0.lock().get(name).cloned();
        record.unwrap_or_else(|| TenantRecord { name: name.into(), ..TenantRecord::default() })
    }

    pub fn info(&self, name: &str, policy: &Policy) -> TenantInfo {
        let record = self.record(name);
        let (quota, hold) = (quota_of(&record, policy), hold_of(&record, policy));
        TenantInfo { name: record.name, quota, spent: record.spent, hold }
    }

    pub fn names(&self) -> Vec<String> {
        self.0.lock().keys().cloned().collect()
    }

    /// Why no turn of this thread starts, as far as that is up to its tenant.
    pub fn hold(&self, thread: &Profile, policy: &Policy) -> Option<TenantHold> {
        self.info(thread.tenant.as_ref()?, policy).hold
    }
}

impl Cx<'_> {
    fn change_tenant<T>(&mut self, name: &str, change: impl FnOnce(&mut TenantRecord) -> T) -> T {
        let mut records = self.tenants.0.lock();
        let record = records
            .entry(name.into())
            .or_insert_with(|| TenantRecord { name: name.into(), ..TenantRecord::default() });
        let reached =
            |record: &TenantRecord| quota_of(record, self.policy).budget.reached(&record.spent);
        let was_reached = reached(record).is_some();
        let result = change(record);
        if let Some(bound) = reached(record).filter(|_| !was_reached) {
            self.emit(EventKind::TenantExhausted { tenant: name.into(), bound });
        }
        self.write(Write::Tenant(Box::new(record.clone())));
        result
    }

    /// Sees to it that the tenant is listed.
    pub fn add_tenant(&mut self, name: &str) {
        self.change_tenant(name, |_| {});
    }

    /// With none, the builder's applies again.
    pub fn set_quota(&mut self, name: &str, quota: Option<Quota>) -> Result<()> {
        quota.as_ref().map(Quota::validate).transpose()?;
        self.emit(EventKind::TenantChanged { tenant: name.into() });
        self.change_tenant(name, |record| record.quota = quota);
        Ok(())
    }

    pub fn hold_tenant(&mut self, name: &str, held: bool) {
        self.emit(EventKind::TenantChanged { tenant: name.into() });
        self.change_tenant(name, |record| record.held = held);
    }

    /// Counts a turn of this thread, unless its tenant may start none. It is one move, because
    /// another thread may want the budget's last turn at the same moment.
    pub fn spend_tenants_turn(&mut self, thread: &Profile) -> bool {
        let (Some(name), policy) = (&thread.tenant, self.policy) else { return true };
        self.change_tenant(name, |record| {
            let may_start = hold_of(record, policy).is_none();
            record.spent.turns += u64::from(may_start);
            may_start
        })
    }

    pub fn add_tenants_usage(&mut self, thread: &Profile, usage: Usage) {
        if let Some(name) = &thread.tenant {
            self.change_tenant(name, |record| record.spent.usage += usage);
        }
    }

    /// Whether the tokens or the cost of this thread's tenant have run out.
    pub fn is_tenant_over_budget(&self, thread: &Profile) -> bool {
        let Some(name) = &thread.tenant else { return false };
        let TenantInfo { quota, spent, .. } = self.tenants.info(name, self.policy);
        quota.budget.reached_by(&spent.usage).is_some()
    }

    pub fn share_of(&self, thread: &Profile) -> Share {
        let quota = thread.tenant.as_ref().map(|name| self.tenants.info(name, self.policy).quota);
        let most = quota.and_then(|quota| quota.concurrent_turns);
        Share { tenant: thread.tenant.clone(), most, tree: thread.root }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        domain::{Budget, ThreadId, Timestamp},
        machine::test_rig::Rig,
    };

    #[test]
    fn of_two_threads_that_both_found_a_turn_left_only_one_gets_it() {
        let mut rig = Rig::new();
        rig.policy.default_quota = Quota::unlimited().budget(Budget::unlimited().turns(1));
        let root = Profile::root(ThreadId(1), "agent".into(), Timestamp(0));
        let thread = Profile { tenant: Some("acme".into()), ..root };
        assert_eq!([(); 2].map(|()| rig.run(|cx| cx.spend_tenants_turn(&thread))), [true, false]);
    }
}
