//! Pure decisions: state, an input and the time go in; a [`Step`] of writes and effects comes out.
//!
//! | Module | Is |
//! | --- | --- |
//! | [`thread`] | The machine of a thread or a member: inbox, turn, requests, life cycle |
//! | [`roles`] | What a thread is to others: root, parent, child, lead, member |
//! | [`team`] | The machine of a team: roster, board, cleanup |
//! | [`message`] | All that they can be told |
//! | [`record`] | All that they store |
//!
//! Whatever drives a machine calls `load`, then `recover` once, then `handle` for each letter. It
//! calls a thread's `tick` when its `deadline` has come, and sends it any letter when its
//! [alarm](record::ThreadRecord::alarm) has. The machines rely on three promises:
//!
//! - A step's writes and stored signals reach the disk together, in the order of the steps.
//! - A step's letters join their mailboxes before any later step's do, and each is handled once,
//!   in order. So when one machine tells two others something, neither can hear a consequence of
//!   it first.
//! - A turn's end is reported only when its calls have been answered, apart from those that wait.
//!   So a thread knows of all the work that its turn has set going.

mod agents;
mod backoff;
pub(crate) mod message;
mod policy;
pub(crate) mod record;
mod registry;
mod roles;
mod step;
pub(crate) mod team;
mod tenants;
#[cfg(test)]
pub(crate) mod test_rig;
pub(crate) mod thread;
mod tracked;

pub(crate) use agents::Agents;
pub(crate) use backoff::backoff;
pub(crate) use policy::Policy;
pub(crate) use registry::Registry;
pub(crate) use step::{Cx, Ids, Step};
pub(crate) use tenants::Tenants;

/// Why an actor ran out of restarts.
#[derive(Debug, Clone)]
pub(crate) struct ActorFault {
    pub cause: String,
    /// Whether it handles no more letters until it is resumed or stopped.
    pub set_aside: bool,
}

/// A machine as it is loaded from the store.
#[derive(Debug)]
pub(crate) enum Machine {
    Thread(Box<thread::Thread>),
    Team(Box<team::Team>),
}
