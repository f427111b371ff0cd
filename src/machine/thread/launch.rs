//! How far a thread without a running turn has got towards its next one. It is not stored: an
//! actor that restarts begins again.

use crate::domain::Timestamp;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Launch {
    None,
    /// It waits out the batch window or a backoff.
    At(Timestamp),
    /// It waits for a slot, and then for the tree's budget to grant the turn.
    Queued {
        ticket: u64,
    },
    /// The turn is granted, and waits for its session.
    Opening {
        ticket: u64,
    },
}

impl Launch {
    /// Whether a report with this ticket is about the attempt that is under way.
    pub fn has_ticket(self, wanted: u64) -> bool {
        matches!(self, Self::Queued { ticket } | Self::Opening { ticket } if ticket == wanted)
    }

    pub fn is_granted(self) -> bool {
        matches!(self, Self::Opening { .. })
    }

    pub fn deadline(self) -> Option<Timestamp> {
        match self {
            Self::At(time) => Some(time),
            Self::None | Self::Queued { .. } | Self::Opening { .. } => None,
        }
    }
}
