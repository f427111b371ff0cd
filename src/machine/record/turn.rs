//! What a thread stores of its turns.

use serde::{Deserialize, Serialize};

use super::{Written, is_default};
use crate::domain::{Timestamp, TurnId, Usage};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TurnsRecord {
    /// How many it has started.
    #[serde(rename = "turns")]
    pub count: u64,
    #[serde(rename = "turn", skip_serializing_if = "Option::is_none")]
    pub running: Option<RunningTurn>,
    /// How many of the latest in a row went on with the work of a turn that was cut short.
    #[serde(skip_serializing_if = "is_default")]
    pub resumed: u64,
    /// What all of them have used.
    pub usage: Usage,
    pub last_active: Option<Timestamp>,
    /// How much its transcript has of what it said after the last one.
    #[serde(skip_serializing_if = "is_default")]
    pub after_turn: Written,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RunningTurn {
    pub id: TurnId,
    /// The numbers of the items that it started with. Their own rows still say `pending`.
    pub items: Vec<u64>,
    /// Whether it has reported early.
    pub reported: bool,
    /// Whether it has been reported as silent, and still is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stalled: bool,
    pub cancel: Option<Cancel>,
    pub usage: Usage,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Cancel {
    #[serde(rename = "why")]
    pub reason: CancelReason,
    /// When the turn is given up if the provider has not confirmed.
    pub abandon_at: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CancelReason {
    Interrupt,
    /// The interrupt of a tree has come down to it, and has reached its parent too.
    TreeInterrupt,
    Stop,
    Timeout,
    RuntimeShutdown,
    /// Its worker is leaving, and has no more time for it.
    Drain,
    Suspend,
    Budget,
    /// A check has refused its task once too often.
    Refused,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Retry {
    /// How many attempts have failed since the last success.
    #[serde(rename = "spent")]
    pub failures: u32,
    pub at: Timestamp,
}
