//! The actors that drive the machines. Only this layer knows ractor, and it decides only restarts.
//!
//! ```text
//!                   Supervisor                  starts, restarts
//!          +-------------+-------------+
//!     ThreadActor   MemberActor    TeamActor    one for each that has mail or work
//!          +-------------+-------------+
//!                     driver/                   mailbox, loading, timer, commit
//!          +-------------+-------------+
//!       machine        store        executor
//! ```
//!
//! Each actor's file says how it handles its mail and how its life ends. [`System`] is what they
//! share, and what the layer above calls them through.

mod alarms;
mod call;
mod coordinator;
mod driver;
mod heartbeat;
mod journal;
mod member;
mod recap;
mod retention;
mod shutdown;
mod supervisor;
mod system;
mod team;
mod thread;

pub(crate) use call::{CallGuard, Undoable};
pub(crate) use system::{Settings, System};
