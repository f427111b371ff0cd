//! What can go wrong. Each fault heals before it returns.

use std::{fs, thread::sleep, time::Duration};

use rustix::process::Signal;

use super::{Cluster, LEASE, Machine, agents::Kind, log::Line, node, proxy::Proxy, wait_for};

/// Only a commit's statement has this.
const COMMIT: &str = "WITH fence";

#[derive(Debug, Clone, Copy)]
pub enum Fault {
    KillCoordinator,
    FreezeCoordinator,
    /// From PostgreSQL, from its workers, or from both.
    CutOffCoordinator,
    RestartPostgres,
    LoseReplyToCommit,
    /// A commit arrives when its leader has given it up, and perhaps has been replaced.
    DelayCommit,
    /// Its leader is killed, and it arrives when the next has read the store and written to it.
    DelayCommitPastTakeover,
    KillWorker,
    KillWorkerAndLoseItsDisk,
    /// It stays dead until a member that it ran has moved.
    KillWorkerOfRunningMember,
    FreezeWorker,
    CutOffWorker,
    CleanUpTeamOfCutOffWorker,
}

use Fault::*;

pub const OF_COORDINATORS: &[Fault] = &[
    KillCoordinator,
    FreezeCoordinator,
    CutOffCoordinator,
    RestartPostgres,
    LoseReplyToCommit,
    DelayCommit,
    DelayCommitPastTakeover,
];
pub const OF_WORKERS: &[Fault] = &[
    KillWorker,
    KillWorkerAndLoseItsDisk,
    KillWorkerOfRunningMember,
    FreezeWorker,
    CutOffWorker,
    CleanUpTeamOfCutOffWorker,
];

/// Shorter than any deadline, or longer than all.
fn last_a_while() {
    sleep(LEASE.mul_f64(fastrand::f64() * if fastrand::bool() { 0.4 } else { 2.5 }));
}

/// The connections are closed, or else all that they carry arrives late.
fn cut_off(proxies: &[&Proxy], meanwhile: impl FnOnce()) {
    let cut = if fastrand::bool() { Proxy::cut } else { Proxy::silence };
    for proxy in proxies {
        cut(proxy);
    }
    meanwhile();
    for proxy in proxies {
        proxy.heal();
    }
}

impl Machine {
    fn kill(&self, loses_disk: bool) {
        self.node.lock().kill();
        if loses_disk {
            self.node.lock().lose_disk();
        }
        last_a_while();
        self.node.lock().restart();
    }

    fn freeze(&self) {
        self.node.lock().signal(Signal::STOP);
        last_a_while();
        self.node.lock().signal(Signal::CONT);
    }

    fn cut_off(&self, meanwhile: impl FnOnce()) {
        cut_off(&Vec::from_iter(&self.proxies), meanwhile);
    }
}

impl Cluster {
    /// Goes round the faults, so that even a short run has them all.
    pub fn strike(&self, faults: &[Fault], may_strike: impl Fn() -> bool) {
        for fault in faults.iter().cycle().take_while(|_| may_strike()) {
            // The jobs get some time to move.
            sleep(LEASE.mul_f64(0.5 + fastrand::f64()));
            self.strike_once(*fault);
            *self.struck.lock().entry(format!("{fault:?}")).or_default() += 1;
        }
    }

    fn strike_once(&self, fault: Fault) {
        let leader = self.leader();
        // Mostly the leader, since a standby has little to lose.
        let at = if fastrand::u32(..5) == 0 { 1 - leader } else { leader };
        let (coordinator, worker) = (&self.coordinators[at], &self.workers[fastrand::usize(..3)]);
        match fault {
            KillCoordinator => coordinator.kill(fastrand::bool()),
            FreezeCoordinator => coordinator.freeze(),
            CutOffCoordinator => {
                let from_workers = self.workers.iter().map(|worker| &worker.proxies[at]);
                let all = Vec::from_iter(coordinator.proxies.iter().chain(from_workers));
                cut_off([&all[..1], &all[1..], &all][fastrand::usize(..3)], last_a_while);
            }
            RestartPostgres => {
                if fastrand::bool() {
                    self.postgres.stop()
                } else {
                    self.postgres.kill()
                }
                last_a_while();
                self.postgres.resume();
            }
            LoseReplyToCommit => self.trap_commit(Proxy::swallow_reply_to),
            DelayCommit => {
                self.trap_commit(Proxy::delay_request);
                sleep(LEASE * 2);
                self.heal_coordinators();
            }
            DelayCommitPastTakeover => self.delay_commit_past_takeover(),
            KillWorker => worker.kill(false),
            KillWorkerAndLoseItsDisk => worker.kill(true),
            KillWorkerOfRunningMember => self.kill_worker_of_running_member(),
            FreezeWorker => worker.freeze(),
            CutOffWorker => worker.cut_off(last_a_while),
            CleanUpTeamOfCutOffWorker => self.clean_up_team_of_cut_off_worker(),
        }
    }

    /// The coordinator that last began to lead.
    fn leader(&self) -> usize {
        let name = wait_for("a coordinator leads", || {
            let mut logs = self.logs.lock();
            let began = |(node, line): &(String, Line)| {
                if let Line::Leads(at) = line { Some((*at, node.clone())) } else { None }
            };
            logs.read().iter().filter_map(began).max()
        });
        self.coordinators.iter().position(|machine| machine.node.lock().name() == name.1).unwrap()
    }

    /// Returns once a commit has met the trap.
    fn trap_commit(&self, trap: fn(&Proxy, &str)) {
        let proxies = Vec::from_iter(self.coordinators.iter().flat_map(|machine| &machine.proxies));
        for proxy in &proxies {
            trap(proxy, COMMIT);
        }
        wait_for("there is a commit", || {
            proxies.iter().any(|proxy| proxy.has_struck()).then_some(())
        });
        for proxy in proxies {
            proxy.disarm();
        }
    }

    fn delay_commit_past_takeover(&self) {
        self.trap_commit(Proxy::delay_request);
        let old = self.leader();
        self.coordinators[old].node.lock().kill();
        wait_for("the standby leads", || (self.leader() != old).then_some(()));
        sleep(LEASE / 2);
        self.heal_coordinators();
        self.coordinators[old].node.lock().restart();
    }

    fn heal_coordinators(&self) {
        self.coordinators.iter().flat_map(|machine| &machine.proxies).for_each(Proxy::heal);
    }

    fn kill_worker_of_running_member(&self) {
        let job = self.add_job(Kind::Lingering);
        let worker = self.await_lingering(job, None);
        let name = worker.node.lock().name();
        worker.node.lock().kill();
        self.await_lingering(job, Some(&name));
        worker.node.lock().restart();
        self.clean_up(job);
    }

    fn clean_up_team_of_cut_off_worker(&self) {
        let job = self.add_job(Kind::Lingering);
        self.await_lingering(job, None).cut_off(|| {
            sleep(LEASE.mul_f64(fastrand::f64() / 2.0));
            self.clean_up(job);
        });
        sleep(Duration::from_millis(fastrand::u64(..100)));
    }

    /// The worker on which this job's member runs, once that is any but `except`.
    fn await_lingering(&self, job: usize, except: Option<&str>) -> &Machine {
        let name = self.await_line("its member runs", |node, line| {
            let lingers = matches!(line, Line::Lingers { job: own } if *own == job);
            (lingers && Some(node) != except).then(|| node.to_owned())
        });
        self.workers.iter().find(|machine| machine.node.lock().name() == name).unwrap()
    }

    fn clean_up(&self, job: usize) {
        fs::write(node::cleanup_order(&self.dir, job), "").unwrap();
        self.await_line("the cleanup returns", |_, line| {
            matches!(line, Line::CleanedUp { job: own } if *own == job).then_some(())
        });
    }
}
