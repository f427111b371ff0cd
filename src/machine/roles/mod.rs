//! What a thread is to other threads. One thread can play several roles at once: a member may lead
//! a team of its own, and a lead is the parent of its members.
//!
//! | Role | Played by | Keeps |
//! | --- | --- | --- |
//! | [`Root`] | The top of a tree | The tree's budget and size |
//! | [`Parent`] | Any thread that has spawned | Its children, what each owes it, and its [`Waits`] for them |
//! | [`child`] | Any thread that was spawned | Nothing |
//! | [`Lead`] | Any thread that has created a team | That team's stage, and who in it is at work |
//! | [`Member`] | A thread in a team | What it owes its lead |
//!
//! A role's state is private to it, and no role knows another. The thread's rules connect them.

pub(super) mod child;
mod lead;
mod member;
mod parent;
mod root;
mod waits;

pub(super) use lead::{Lead, Retired};
pub(super) use member::Member;
pub(super) use parent::Parent;
pub(super) use root::Root;
pub(super) use waits::{Wait, Waits};

/// Lowers a count that earlier signals have raised by at least as much.
///
/// One thing can break that: a thread that is told to stop gives up a signal on which its actor keeps
/// failing. It must still be able to stop, so only a debug build asserts.
fn count_down(count: &mut usize, by: usize) {
    debug_assert!(*count >= by, "a count of {count} cannot fall by {by}");
    *count = count.saturating_sub(by);
}
