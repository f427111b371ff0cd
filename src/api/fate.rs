//! The one explanation of what has become of an item.

use crate::{ItemInfo, ItemState, ParkReason, Status, TenantHold, ThreadInfo};

answer! {
    /// What has become of an item, and why.
    Fate {
        /// Its state, for a program.
        #[serde(flatten)]
        state: ItemState,
        /// The same with its reason, in sentences for a person. The wording may change.
        explanation: String,
    }
}

impl Fate {
    /// The fate of an item. `recipient` is the thread whose inbox has it, and gives the reason if
    /// the item is still pending.
    pub fn of(item: &ItemInfo, recipient: &ThreadInfo) -> Self {
        let explanation = match item.state {
            ItemState::Pending if item.wakes => {
                format!("It is pending, because its recipient {}.", why_pending(recipient))
            }
            ItemState::Pending => {
                "It is pending. It starts no turn now, and rides along with the next one.".into()
            }
            ItemState::InTurn { turn } => format!("The running turn {turn} has it."),
            ItemState::Delivered { turn } => format!("It was delivered: the turn {turn} had it."),
            ItemState::Covered { turn } if item.mail.item.redelivered => format!(
                "A turn that did not complete may have seen it. It needed no further turn, because \
                the turn {turn} had read it."
            ),
            ItemState::Covered { turn } => {
                format!("It started no turn, because the turn {turn} had already read it.")
            }
            ItemState::Dropped { reason } if item.mail.item.redelivered => format!(
                "A turn that did not complete may have seen it. It was then dropped, because {}.",
                reason.in_words()
            ),
            ItemState::Dropped { reason } => {
                format!("It was dropped and started no turn, because {}.", reason.in_words())
            }
        };
        Self { state: item.state, explanation }
    }
}

fn why_pending(recipient: &ThreadInfo) -> String {
    match recipient.status {
        Status::Working => "is in another turn".into(),
        Status::Checking => "waits for the check of its earlier work".into(),
        Status::Starting if recipient.tenant_hold == Some(TenantHold::Host) => {
            "belongs to a tenant that is held".into()
        }
        Status::Starting if recipient.tenant_hold == Some(TenantHold::Budget) => {
            "waits until its tenant's budget is raised".into()
        }
        Status::Starting if recipient.waits_for_worker.is_some() => {
            format!("waits, because {}", recipient.waits_for_worker.as_deref().unwrap_or_default())
        }
        Status::Starting if recipient.rate_limited_until.is_some() => {
            "waits out a rate limit".into()
        }
        Status::Starting => "waits for its batch window, a retry, a free slot or its agent".into(),
        Status::Parked if recipient.park_reason == Some(ParkReason::Budget) => {
            "is parked until its tree's budget is raised".into()
        }
        Status::Idle
        | Status::Waiting
        | Status::Blocked
        | Status::Paused
        | Status::Parked
        | Status::Stopping
        | Status::Stopped => format!("is {}", recipient.status),
    }
}
