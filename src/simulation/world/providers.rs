//! What the providers and the checks of a [`World`] do.

use super::World;
use crate::{
    domain::{ProviderError, Text, TurnId},
    machine::message::attempt::{CheckEnd, Report, SessionNews, SessionOrigin},
    simulation::{job::Job, reply::Pending, workload},
};

/// How far a thread's attempt has got, and so what its provider can do next.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stage {
    Queued(u64),
    HasSlot(u64),
    Granted(u64),
    Opened,
    Dispatched(TurnId),
    Running(TurnId),
}

impl World {
    /// Moves one provider on. Returns false if none can move.
    pub(super) fn provide(&mut self, faulty: bool) -> bool {
        if let Some((turn, item)) = self.offers.pop() {
            let accepted = self.rng.bool();
            self.report(turn.thread, Report::Steered { turn, item, accepted });
            return true;
        }
        // While there are faults, a check takes long enough for them to meet it.
        if (!faulty || self.rng.u32(0..6) == 0)
            && let Some((thread, ticket)) = self.checks.pop_first()
        {
            let end = if faulty { workload::check_end(&mut self.rng) } else { CheckEnd::Passed };
            self.report(thread, Report::Checked { ticket, end });
            return true;
        }
        let movable: Vec<_> = self
            .attempts
            .iter()
            .filter(|(_, stage)| match stage {
                Stage::HasSlot(_) | Stage::Opened => false,
                Stage::Running(turn) => {
                    !self.held.get(turn).into_iter().flatten().any(Pending::is_waiting)
                }
                Stage::Queued(_) | Stage::Granted(_) | Stage::Dispatched(_) => true,
            })
            .collect();
        let Some((&thread, &stage)) = self.rng.choice(movable) else { return false };
        // A job's turn can fail between any two of its calls.
        let one_in = if self.job.is_some() { 25 } else { 4 };
        let error = (faulty && self.rng.u32(0..one_in) == 0).then(|| match self.rng.u32(0..6) {
            0 => ProviderError::fatal("fatal"),
            1 => ProviderError::rate_limited("limited", None),
            2 => ProviderError::context_full("full"),
            _ => ProviderError::retryable("down"),
        });
        let is_workers_fault = error.is_some() && self.rng.u32(0..4) == 0;
        let (next, report) = match (stage, error) {
            (stage, _) if is_workers_fault => self.worker_fault(stage),
            (Stage::Queued(ticket), _) => {
                (Some(Stage::HasSlot(ticket)), Report::GotSlot { ticket })
            }
            (Stage::Granted(ticket), Some(error)) if self.rng.bool() => {
                (None, Report::OpenFailed { ticket, error })
            }
            (Stage::Granted(ticket), _) => {
                let origin = SessionOrigin::Kept;
                (Some(Stage::Opened), Report::Opened { ticket, session: None, origin })
            }
            (Stage::Dispatched(turn), _) => (Some(Stage::Running(turn)), Report::Began(turn)),
            (Stage::Running(turn), error) => {
                let Some(result) = self.run_agent(turn, error, faulty) else { return true };
                self.held.remove(&turn);
                if let Some(found) = self.job.as_mut().map(|job| job.inspect(turn, &self.durable)) {
                    self.report(thread, Report::Inspected(turn, found));
                }
                let saw_cancel = self.rng.bool();
                (None, Report::Ended { turn, result, saw_cancel, session: None })
            }
            (Stage::HasSlot(_) | Stage::Opened, _) => unreachable!("these wait for the machine"),
        };
        self.attempts.remove(&thread);
        self.attempts.extend(next.map(|stage| (thread, stage)));
        let has_ended = matches!(report, Report::Ended { .. });
        self.report(thread, report);
        if has_ended && faulty && self.job.is_none() && self.rng.u32(0..8) == 0 {
            self.report(thread, Report::Session(SessionNews::Said("one more thing".into())));
        }
        true
    }

    /// What a worker that is missing, leaves or is lost does to an attempt.
    fn worker_fault(&mut self, stage: Stage) -> (Option<Stage>, Report) {
        match stage {
            Stage::Queued(ticket) => {
                (Some(stage), Report::WaitsForWorker { ticket, cause: Some("none".into()) })
            }
            Stage::Granted(ticket) => (None, Report::OpenLost { ticket }),
            Stage::Dispatched(turn) | Stage::Running(turn) if self.rng.bool() => {
                (Some(stage), Report::WorkerLeaves(turn))
            }
            Stage::Dispatched(turn) | Stage::Running(turn) => {
                self.held.remove(&turn);
                (None, Report::TurnLost(turn))
            }
            Stage::HasSlot(_) | Stage::Opened => unreachable!("these wait for the machine"),
        }
    }

    /// Lets a running agent take one step. Returns how its turn ends, if it does.
    fn run_agent(
        &mut self,
        turn: TurnId,
        error: Option<ProviderError>,
        faulty: bool,
    ) -> Option<Result<Text, ProviderError>> {
        match (&self.job, error) {
            (Some(_), None) => Job::run_agent(self, turn),
            // Most turns go on for a while, so that agents get to use their tools.
            (None, _) if faulty && self.rng.u32(0..6) > 0 => None,
            (None, None) => self.rng.choice(["", "a reply", "7"]).map(|reply| Ok(reply.into())),
            (_, Some(error)) => Some(Err(error)),
        }
    }
}
