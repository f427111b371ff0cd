//! The machine of a thread or a member.
//!
//! A [`Thread`] is made of parts, one to a file here, and of the [roles](super::roles) that it
//! plays. Each keeps its state private. What concerns several of them at once is in [`rules`].
//!
//! ```text
//! input --> rules/input.rs --> does its direct work in the parts and roles
//!                                        |
//!  time ------------------------------> advance: does all that follows from that, in one order
//!                                        |
//!                                       publish: status, presence, and the record if it changed
//! ```
//!
//! `advance` runs after every input. So none can forget to finish the work, to try for the next turn,
//! or to tell the team.

mod approvals;
mod checks;
mod cost;
mod covers;
mod exchanges;
mod holds;
mod host_questions;
mod inbox;
mod journal;
mod launch;
mod life;
mod loose_ends;
mod questions;
mod requests;
mod retries;
mod rules;
mod session;
mod stored;
#[cfg(test)]
mod tests;
mod timers;
mod transcript;
mod turns;
mod watchdog;
mod wind_down;

use std::sync::Arc;

pub(super) use inbox::{Entry, Inbox};
pub(crate) use rules::{create_root, create_spawned};

use super::{
    ActorFault, Cx,
    message::ThreadInput,
    record::{Life, Profile},
    roles::{Lead, Member, Parent, Root, Waits},
};
use crate::domain::{ThreadId, Timestamp};

#[derive(Debug)]
pub(crate) struct Thread {
    profile: Arc<Profile>,

    life: life::LifeCycle,
    holds: holds::Holds,
    inbox: Inbox,
    launch: launch::Launch,
    session: session::Session,
    journal: journal::Journal,
    turns: turns::Turns,
    retries: retries::Retries,
    requests: requests::Requests,
    questions: questions::Questions,
    approvals: approvals::Approvals,
    host_questions: host_questions::HostQuestions,
    timers: timers::Timers,
    checks: checks::Checks,
    covers: covers::Covers,
    loose_ends: loose_ends::LooseEnds,
    exchanges: exchanges::Exchanges,
    wind_down: wind_down::WindDown,

    root: Option<Root>,
    parent: Parent,
    waits: Waits,
    lead: Lead,
    member: Option<Member>,

    published: stored::Published,
    /// How much time the clock had skipped at the last step.
    skipped: Option<i64>,
}

impl Thread {
    /// Takes up the work of a thread that was just loaded. A turn that was running has crashed.
    pub fn recover(&mut self, fault: Option<&ActorFault>, cx: &mut Cx<'_>) {
        self.follow_clock(cx);
        self.end_turn(turns::End::Crashed, cx);
        if let Some(fault) = fault
            && self.life.takes_work()
            && !self.holds.is_parked_by_failures()
        {
            self.park_without_turn(&format!("its actor kept failing: {}", fault.cause), cx);
        }
        self.advance(cx);
    }

    pub fn handle(&mut self, input: ThreadInput, cx: &mut Cx<'_>) {
        self.follow_clock(cx);
        self.on_input(input, cx);
        self.advance(cx);
    }

    /// Acts on whatever has fallen due.
    pub fn tick(&mut self, cx: &mut Cx<'_>) {
        self.follow_clock(cx);
        self.advance(cx);
    }

    /// Draws every conclusion that the facts and the time allow.
    ///
    /// It runs once, and does not loop. So each pass comes after all those whose results it reads.
    fn advance(&mut self, cx: &mut Cx<'_>) {
        // First, because every later pass asks whether a turn is running, or has been cancelled.
        self.advance_turn(cx);

        // These two end what the turn waits for.
        self.advance_waits(cx);
        self.advance_approvals(cx);
        // These two ask whether it still waits: then it is not stalled, nor worth delaying a shutdown.
        self.advance_watchdog(cx);
        self.advance_wind_down(cx);

        // Before `advance_work`, so that a stop ends the open requests as interrupted, and nothing
        // wakes a stopping thread for another try.
        self.advance_stop(cx);
        // Before `advance_work` too: a prompt that recurs unparks the thread, which frees its check.
        // If this step ends the request that a prompt waits for, the alarm fires that prompt next.
        self.advance_timers(cx);
        // Ends the requests, or else adds the item that wakes the thread to go on with them.
        self.advance_work(cx);

        // After all that can add an item or make one quiet.
        self.drop_excess_quiet_items(cx);
        self.advance_retirement(cx);
        // The last decision, so that no turn is started for an item that this same step removes.
        self.advance_launch(cx);
        self.advance_worker_wait();

        self.turns.write_transcript(cx);
        self.publish(cx);
    }

    /// Moves every deadline by the time that the clock has skipped since the last step. Time in
    /// which the runtime could not act counts towards none of them.
    fn follow_clock(&mut self, cx: &mut Cx<'_>) {
        let millis = cx.skipped - self.skipped.unwrap_or(cx.skipped);
        self.skipped = Some(cx.skipped);
        if millis != 0 {
            self.life.shift(millis);
            self.turns.shift(millis);
            self.retries.shift(millis);
            self.waits.shift(millis);
            self.wind_down.shift(millis);
            self.approvals.shift(millis, cx);
        }
    }

    /// When [`tick`](Self::tick) next has something to do.
    pub fn deadline(&self) -> Option<Timestamp> {
        let deadlines = [
            self.turns.deadline(self.next_cancel()),
            self.waits.deadline(),
            self.launch.deadline(),
            self.approvals.deadline(),
        ];
        deadlines.into_iter().flatten().min()
    }

    pub fn id(&self) -> ThreadId {
        self.profile.id
    }

    pub fn is_member(&self) -> bool {
        self.member.is_some()
    }

    pub fn life(&self) -> Life {
        self.life.stage()
    }

    /// Whether it has a turn, or something else that no letter will come to remind it of. If not,
    /// all that it knows is stored, and it can be unloaded.
    pub fn needs_actor(&self) -> bool {
        self.published.needs_actor()
    }

    /// How many items wait for a turn.
    pub fn pending(&self) -> usize {
        self.inbox.len()
    }
}
