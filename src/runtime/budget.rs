//! Raising a tree's budget, and letting those go on that ran out of it.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Thread, family};
use crate::{
    actors::System,
    domain::{Budget, BudgetBound, ParkReason, Result, Scope, Status, ThreadId},
};

/// What came of raising a budget.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Raised {
    /// The threads that had run out of budget, and now go on.
    pub resumed: Vec<ThreadId>,
    /// The part of the new budget that is used up already, if any is. Nobody is then resumed.
    pub reached: Option<BudgetBound>,
}

pub(super) async fn raise(system: &Arc<System>, root: &Thread, budget: Budget) -> Result<Raised> {
    root.set_budget(budget).await?;
    let stored = system.store.thread(root.id()).await?;
    let mut raised = Raised { resumed: Vec::new(), reached: budget.reached(&stored.1.root.spent) };
    if raised.reached.is_some() {
        return Ok(raised);
    }
    for (profile, record) in family::with_descendants(system, vec![stored]).await? {
        // One that is paused as well has that status, and must stay paused.
        let is_parked = record.presence.status == Status::Parked;
        if is_parked && record.holds.park_reason() == Some(ParkReason::Budget) {
            Thread::new(system, profile.id).resume(Scope::Thread).await?;
            raised.resumed.push(profile.id);
        }
    }
    Ok(raised)
}
