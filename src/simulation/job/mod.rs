//! One job with a known result: a lead, its members, and a board of tasks that depend on each other.
//!
//! The [`agents`] do what their briefings say, or are forgetful. The host answers approvals
//! and questions,
//! suspends and resumes the tree, raises its budget, and asks again if the request fails.

mod agents;
mod checker;
mod plan;
mod script;

use std::{collections::BTreeMap, rc::Rc};

use checker::{Ending, JobChecker};
use fastrand::Rng;
use plan::Plan;
use script::{Script, Step};

use super::{disk::Disk, reply::Pending, workload, world::World};
use crate::{
    domain::{Budget, Limits, ProviderError, Scope, Text, ThreadId, TurnId},
    machine::{
        Policy,
        message::{
            Control,
            attempt::{Dispatch, Inspection},
            to_thread::{AnswerApproval, ApplyControl, SetBudget},
        },
    },
};

pub struct Job {
    pub checker: JobChecker,
    plan: Rc<Plan>,
    lead: ThreadId,
    /// The host's last prompt.
    prompt: Pending,
    scripts: BTreeMap<TurnId, Script>,
}

impl Job {
    /// A world whose lead has just been given the job.
    pub fn world(mut rng: Rng) -> World {
        let limits = Limits::default();
        let policy =
            Policy { limits, worktree_dir: Some("worktrees".into()), ..workload::policy(&mut rng) };
        let plan = Rc::new(Plan::new(&mut rng));
        let mut world = World::new(rng, policy);
        let lead = world.create_root();
        world.run_to_rest();
        let prompt = world.call(lead, workload::prompt());
        let checker = JobChecker::new(lead, plan.clone());
        world.job = Some(Self { checker, plan, lead, prompt, scripts: BTreeMap::new() });
        world
    }

    fn of(world: &mut World) -> &mut Self {
        world.job.as_mut().unwrap()
    }

    pub fn dispatched(&mut self, dispatch: Dispatch, rng: Rng) {
        self.checker.dispatched(&dispatch);
        let (turn, plan) = (dispatch.start.envelope.turn, self.plan.clone());
        let script = Script::new(dispatch, |turn| agents::run(turn, plan, rng));
        self.scripts.insert(turn, script);
    }

    /// Lets an agent go on to its next call. Returns how its turn ends, if it does.
    pub fn run_agent(world: &mut World, turn: TurnId) -> Option<Result<Text, ProviderError>> {
        match Self::of(world).scripts.get_mut(&turn).unwrap().step() {
            Step::Ends(reply) => return Some(reply.map(Into::into).map_err(Into::into)),
            Step::Reports(report) => world.report(turn.thread, report),
            Step::Calls(send) => {
                let pending = send(world);
                world.held.insert(turn, vec![pending]);
            }
        }
        None
    }

    /// What git would say at the end of a turn.
    pub fn inspect(&mut self, turn: TurnId, disk: &Disk) -> Inspection {
        self.scripts.remove(&turn);
        let mut known = disk.threads[&turn.thread].loose_ends.unmerged.clone();
        known.remove(&turn.thread);
        for (member, work) in &mut known {
            work.changes = self.plan.changes(*member);
        }
        let has_worktree = disk.profiles[&turn.thread].worktree.is_some();
        let own = has_worktree.then(|| self.plan.changes(turn.thread));
        Inspection { own, below: known.into_iter().collect() }
    }

    pub fn host_acts(world: &mut World) {
        let lead = Self::of(world).lead;
        let approval = world.rng.choice(&world.durable.approvals).copied();
        if let Some(id) = world.durable.questions.first().copied().filter(|_| world.rng.bool()) {
            world.call(id.thread, workload::answer(id));
            return;
        }
        match (world.rng.u32(0..10), approval) {
            (0, _) => {
                world.call(lead, ApplyControl(Control::Suspend, Scope::Tree));
            }
            (1..5, _) => {
                world.call(lead, ApplyControl(Control::Resume, Scope::Tree));
            }
            (5, _) => {
                world.checker.lift_holds();
                world.change_shared(workload::free_tenant);
                world.call(lead, SetBudget(Budget::unlimited()));
            }
            (_, Some(id)) => {
                world.call(id.thread, AnswerApproval { id, allow: true });
            }
            (_, None) => {
                Self::ask_again(world);
            }
        }
    }

    /// Repeats a prompt that has failed, or that a crash took back. Returns whether it did.
    fn ask_again(world: &mut World) -> bool {
        let job = Self::of(world);
        let (lead, is_needed) = (job.lead, !job.prompt.is_waiting() && job.checker.needs_request());
        if is_needed {
            Self::of(world).prompt = world.call(lead, workload::prompt());
        }
        is_needed
    }

    /// Stops the faults, and lets the job end.
    pub fn finish(world: &mut World) -> Ending {
        world.heal();
        while Self::ask_again(world) {
            world.heal();
        }
        world.checker.finish(&world.durable);
        world.orchestration.finish(&world.durable);
        Self::of(world).checker.finish()
    }
}
