//! Tenants: who trees belong to, and what each may use.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Budget, Error, Result, Spent};

/// What all the trees of one tenant may use between them.
///
/// ```
/// use teamwake::{Budget, Quota};
///
/// let trial = Quota::unlimited().budget(Budget::unlimited().cost(5.0)).concurrent_turns(2);
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
#[must_use]
pub struct Quota {
    /// The most that they may ever spend. Each tree's own budget applies too.
    pub budget: Budget,
    /// The most turns at once.
    pub concurrent_turns: Option<usize>,
}

impl Quota {
    /// No bound at all.
    pub fn unlimited() -> Self {
        Self::default()
    }

    /// Sets the budget.
    pub fn budget(self, budget: Budget) -> Self {
        Self { budget, ..self }
    }

    /// Bounds the turns at once.
    pub fn concurrent_turns(self, most: usize) -> Self {
        Self { concurrent_turns: Some(most), ..self }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        if self.concurrent_turns == Some(0) {
            let advice = "`concurrent_turns` must be at least 1; to allow none, hold the tenant";
            return Err(Error::InvalidArgument(advice.into()));
        }
        self.budget.validate()
    }
}

words! {
    /// Why no turn of a tenant starts.
    TenantHold {
        /// The host holds it.
        Host = "host",
        /// Its budget is used up.
        Budget = "budget",
    }
}

/// A tenant's quota and present state.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TenantInfo {
    /// Its name.
    pub name: String,
    /// What it may use.
    pub quota: Quota,
    /// What its trees have used, purged ones included.
    pub spent: Spent,
    /// Why none of its turns starts, if that is so.
    pub hold: Option<TenantHold>,
}
