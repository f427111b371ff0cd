//! What machines are told, by each other and from outside. No machine is named here, so a thread
//! and a team can write to each other without either knowing the other's code.
//!
//! A [`Letter`] is one message with its address. It is one of three things:
//!
//! | Kind | Somebody waits for a reply | Survives a crash |
//! | --- | --- | --- |
//! | A [`Call`] | yes | no: the caller gets an error, or is gone too |
//! | A [`Signal`] | no | yes: it is stored until it has been handled |
//! | A [report](attempt::Report) from a running turn | no | no: the turn is gone too |

mod call;

pub(crate) mod act;
pub(crate) mod attempt;
mod draft;
mod key;
mod letter;
mod signal;
pub(crate) mod to_team;
pub(crate) mod to_thread;

pub(crate) use call::{Call, CallId, Caller, Port, Replied, Reply};
pub(crate) use draft::{Admitted, Draft, NewThread, NewsKind, Options, OutcomeNotice, SpawnAs};
pub(crate) use key::{Key, KeyFor, Made, Operation, Remembered};
pub(crate) use letter::{
    ActedBy, Acting, CalledBy, Letter, OwnTeam, Recipient, TeamInput, ThreadInput,
};
pub(crate) use signal::{Control, Signal, StoredBound, TeamSignal, ThreadSignal};

/// The most items that a turn starts with, and the most items or tasks that a tool returns at once.
pub(crate) const BATCH: usize = 100;
