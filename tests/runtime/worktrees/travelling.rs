//! Worktrees on workers: what travels with a member, and what survives the loss of its machine.

use super::*;
use crate::{
    far::{Machine, Network},
    workers::{Fleet, LEASE, pass},
};

struct Job {
    fleet: Fleet,
    team: Team,
    lead: HeldTurn,
    dir: PathBuf,
    _scratch: tempfile::TempDir,
}

impl Job {
    async fn new() -> Self {
        Self::with(|builder| builder, Path::to_owned).await
    }

    /// A lead on the coordinator, in a repository whose one commit has `shared`.
    async fn with(
        configure: fn(Builder) -> Builder,
        prepare: impl FnOnce(&Path) -> PathBuf,
    ) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        git(&top, "init --quiet project");
        commit(&top.join("project"), "shared", LINES);
        let dir = prepare(&top.join("project"));
        let fleet =
            Fleet::with(move |builder| configure(builder.worktree_dir(top.join("worktrees"))))
                .await;
        let thread = fleet.runtime.create_thread("test").cwd(&dir).await.unwrap();
        let lead = fleet.prompt(thread.id(), "begin").await;
        let team = fleet.runtime.team(lead.ok(TeamCreate::new("crew")).await.team).await.unwrap();
        Self { fleet, team, lead, dir, _scratch: scratch }
    }

    async fn spawn(&self, lead: &HeldTurn, name: &str) -> (ThreadId, HeldTurn) {
        let member = lead.ok(TeamSpawn::new(name, "work").agent("far")).await.thread;
        (member, self.fleet.turn(member).await)
    }

    async fn finish(&self, turn: HeldTurn) {
        let thread = turn.thread().id;
        turn.reply("done").await;
        assert_ne!(self.fleet.status(thread).await, Status::Working);
    }
}

fn cwd(turn: &HeldTurn) -> PathBuf {
    turn.thread().cwd.clone().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_member_moves_with_all_that_it_was_given_and_has_done() {
    let configure =
        |builder: Builder| builder.worktree_copy([".env"]).worktree_setup(["touch", "built"]);
    let job = Job::with(configure, |dir| {
        commit(dir, ".gitignore", ".env\n");
        write(dir, ".env", "a secret");
        write(dir, "untracked", "the lead's\n");
        edit(dir, "shared", "one", "uncommitted");
        dir.into()
    })
    .await;
    let (a, b) = (Machine::new("a"), Machine::new("b"));
    let first = job.fleet.start(&a).await;
    let (alice, turn) = job.spawn(&job.lead, "alice").await;
    assert!(cwd(&turn).starts_with(a.dir()));
    write(&cwd(&turn), "committed", "1");
    git(&cwd(&turn), "add committed");
    git(&cwd(&turn), "commit -m mine");
    // Several parts of a parcel.
    let large: String = std::iter::repeat_with(fastrand::alphanumeric).take(1 << 20).collect();
    write(&cwd(&turn), "large", &large);
    edit(&cwd(&turn), "untracked", "lead's", "member's");
    job.finish(turn).await;

    drop((first, a));
    let _second = job.fleet.start(&b).await;
    job.lead.say("alice", "go on").await;
    let turn = job.fleet.turn(alice).await;
    let there = cwd(&turn);
    assert!(there.starts_with(b.dir()) && there.join("built").exists());
    assert_eq!(job.fleet.info(alice).await.worktree.unwrap().path, there);
    assert_eq!(
        [".env", "large", "untracked"].map(|file| read(&there, file)),
        ["a secret", &large, "the member's\n"]
    );
    assert_eq!(
        git(&there, "log --format=%s"),
        "mine\nThe lead's uncommitted changes\nchange\nchange\n"
    );
    job.finish(turn).await;

    assert_eq!(job.team.merge("alice").await.unwrap().files, ["committed", "large", "untracked"]);
    assert_eq!(read(&job.dir, "untracked"), "the member's\n");
    assert!(!is_stored(&job.dir, ".env"));
    assert_eq!(job.team.cleanup().await.unwrap().kept, []);
    assert!(!there.exists());
    assert_eq!(git(&job.dir, "for-each-ref --format=%(refname)").lines().count(), 1);
    assert_eq!(job.fleet.runtime.check().await.unwrap(), [""; 0]);
    assert!(
        job.fleet.runtime.export().await.unwrap().len() < 100_000,
        "its parcels are still stored"
    );
}

#[tokio::test(start_paused = true)]
async fn only_its_owner_can_enter_the_directory_that_a_worker_makes() {
    let (fleet, scratch) = (Fleet::new().await, tempfile::tempdir().unwrap());
    let dir = scratch.path().join("new");
    let _far = fleet
        .connect(worker::Worker::new().data_dir(&dir).agent("far", fleet.agents.clone()))
        .await;
    assert_eq!(dir.metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[tokio::test(start_paused = true)]
async fn the_files_of_a_completed_task_outlive_its_turn_and_those_of_a_lost_reply_do_not_count() {
    let (job, a, b) = (Job::new().await, Machine::new("a"), Machine::new("b"));
    let first = job.fleet.start(&a).await;
    let (alice, turn) = job.spawn(&job.lead, "alice").await;
    job.lead.ok(TeamTasksAdd::new([NewTask::new("write")])).await;
    let task = turn.ok(TeamClaim::new()).await.task.unwrap().id;
    write(&cwd(&turn), "of the task", "1");
    turn.ok(TeamTasksComplete::new(task)).await;

    // Its reply arrives, and the call for its files does not.
    write(&cwd(&turn), "later", "2");
    first.set(Network::SilentToWorker);
    turn.reply("I wrote both").await;
    drop(first);
    let _second = job.fleet.start(&b).await;

    let again = job.fleet.turn(alice).await;
    assert!(again.mail()[0].item.redelivered);
    assert!(cwd(&again).join("of the task").exists() && !cwd(&again).join("later").exists());
}

#[tokio::test(start_paused = true)]
async fn work_is_merged_and_cleaned_up_while_its_worker_is_cut_off() {
    let (job, machine) = (Job::new().await, Machine::new("a"));
    let far = job.fleet.start(&machine).await;
    let (_, merged) = job.spawn(&job.lead, "merged").await;
    let (_, unmerged) = job.spawn(&job.lead, "unmerged").await;
    let (_, running) = job.spawn(&job.lead, "running").await;
    let dirs = [&merged, &unmerged, &running].map(cwd);
    for (dir, file) in dirs.iter().zip(["one", "two", "three"]) {
        write(dir, file, file);
    }
    job.finish(merged).await;
    job.finish(unmerged).await;

    far.set(Network::Silent);
    assert_eq!(job.team.diff("unmerged").await.unwrap().files, ["two"]);
    assert_eq!(job.team.merge("merged").await.unwrap().files, ["one"]);
    let kept = job.team.cleanup().force().await.unwrap().kept;
    assert_eq!(
        Vec::from_iter(kept.iter().map(|kept| (&*kept.member, &kept.path))),
        [("unmerged", &Some(dirs[1].clone()))]
    );

    far.set(Network::Working);
    pass(LEASE).await;
    assert_eq!(dirs.each_ref().map(|dir| dir.exists()), [false, true, false]);
    let set_aside = fs::read_dir(machine.dir().join("worktrees/.kept")).unwrap();
    assert_eq!(Vec::from_iter(set_aside.map(|dir| read(&dir.unwrap().path(), "three"))), ["three"]);
    assert_eq!(job.team.merge("unmerged").await.unwrap().files, ["two"]);
}

#[tokio::test(start_paused = true)]
async fn a_member_that_comes_back_to_a_worker_does_not_find_its_old_files() {
    let (job, a, b) = (Job::new().await, Machine::new("a"), Machine::new("b"));
    let first = job.fleet.start(&a).await;
    let (alice, turn) = job.spawn(&job.lead, "alice").await;
    write(&cwd(&turn), "superseded", "1");
    drop(first);

    let second = job.fleet.start(&b).await;
    let turn = job.fleet.turn(alice).await;
    write(&cwd(&turn), "current", "2");
    job.finish(turn).await;
    second.drainer.drain(SECOND);
    job.lead.say("alice", "go on").await;
    pass(LEASE).await;

    let _first = job.fleet.start(&a).await;
    let there = cwd(&job.fleet.turn(alice).await);
    assert!(there.join("current").exists() && !there.join("superseded").exists());
    let mut set_aside = fs::read_dir(a.dir().join("worktrees/.kept")).unwrap();
    assert_eq!(read(&set_aside.next().unwrap().unwrap().path(), "superseded"), "1");
}

#[tokio::test(start_paused = true)]
async fn a_drain_takes_the_files_of_an_agent_that_ignores_its_cancellation() {
    let (job, a, b) = (Job::new().await, Machine::new("a"), Machine::new("b"));
    let first = job.fleet.start(&a).await;
    let (alice, turn) = job.spawn(&job.lead, "alice").await;
    turn.ignore_cancellation();
    write(&cwd(&turn), "half done", "1");
    first.drainer.drain(SECOND);
    first.task.await.unwrap().unwrap();

    let _second = job.fleet.start(&b).await;
    assert_eq!(read(&cwd(&job.fleet.turn(alice).await), "half done"), "1");
}

#[tokio::test(start_paused = true)]
async fn what_a_lead_had_merged_is_left_again_if_it_moves_to_another_clone() {
    for is_shared in [true, false] {
        let configure = |builder: Builder| builder.worktree_setup(["touch", "built"]);
        let job = Job::with(configure, Path::to_owned).await;
        git(&job.dir, "clone --quiet --no-local . ../clone");
        let first = job.fleet.start(&Machine::new("a")).await;
        let lead = job.fleet.runtime.create_thread("far").cwd(&job.dir).await.unwrap().id();
        let turn = job.fleet.prompt(lead, "begin").await;
        turn.ok(TeamCreate::new("far")).await;
        let (_, alice) = job.spawn(&turn, "alice").await;
        write(&cwd(&alice), "new", "1");
        job.finish(alice).await;
        assert_eq!(turn.ok(TeamMerge::new("alice")).await.files, ["new"]);

        drop(first);
        if !is_shared {
            fs::remove_dir_all(&job.dir).unwrap();
            fs::rename(job.dir.with_file_name("clone"), &job.dir).unwrap();
        }
        let _second = job.fleet.start(&Machine::new("b")).await;
        let turn = job.fleet.turn(lead).await;
        let left: &[&str] = if is_shared { &[] } else { &["new"] };
        assert_eq!(turn.ok(TeamMerge::new("alice")).await.files, left);
        assert!(job.dir.join("new").exists() && !job.dir.join("built").exists());
        assert!(format!("{:?}", job.fleet.events().await).contains("does not travel"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_team_under_a_member_survives_the_loss_of_its_leads_worker_at_each_step() {
    let job = Job::new().await;
    let machines = ["a", "b", "c"].map(Machine::new);
    let worker = |at: usize| {
        job.fleet
            .connect(machines[at].worker().agent("far", job.fleet.agents.clone()).max_sessions(1))
    };
    let first = worker(0).await;
    let (alice, turn) = job.spawn(&job.lead, "alice").await;
    edit(&cwd(&turn), "shared", "one", "alice's");
    turn.ok(TeamCreate::new("inner")).await;
    // No worker has room for it, so only the commit that it starts from exists.
    let bob = turn.ok(TeamSpawn::new("bob", "work")).await.thread;
    drop(first);

    let (second, third) = (worker(1).await, worker(2).await);
    let (turn, bobs) = (job.fleet.turn(alice).await, job.fleet.turn(bob).await);
    assert!(read(&cwd(&bobs), "shared").starts_with("alice's"));
    write(&cwd(&bobs), "bob's", "1");
    job.finish(bobs).await;
    assert_eq!(turn.ok(TeamMerge::new("bob")).await.files, ["bob's"]);

    let _other = if job.fleet.worker_of(alice).await == "b" {
        (drop(second), third)
    } else {
        (drop(third), second)
    };
    let turn = job.fleet.turn(alice).await;
    assert_eq!(read(&cwd(&turn), "bob's"), "1");
    assert_eq!(turn.ok(TeamCleanup::new()).await.kept, []);
    job.finish(turn).await;
    assert_eq!(job.team.merge("alice").await.unwrap().files, ["bob's"]);
}

#[tokio::test(start_paused = true)]
async fn a_member_on_the_coordinator_works_for_a_lead_on_a_worker() {
    let (job, machine) = (Job::new().await, Machine::new("a"));
    let _far = job.fleet.start(&machine).await;
    let (_, lead) = job.spawn(&job.lead, "alice").await;
    lead.ok(TeamCreate::new("inner")).await;
    let bob = lead.ok(TeamSpawn::new("bob", "work").agent("test")).await.thread;
    let turn = job.fleet.turn(bob).await;
    assert!(!cwd(&turn).starts_with(machine.dir()));
    write(&cwd(&turn), "bob's", "1");
    job.finish(turn).await;

    lead.ok(TeamMerge::new("bob")).await;
    assert_eq!(read(&cwd(&lead), "bob's"), "1");
}

#[tokio::test(start_paused = true)]
async fn a_shallow_clone_travels() {
    let job = Job::with(
        |builder| builder,
        |origin| {
            commit(origin, "second", "2");
            git(origin, "clone --quiet --no-local --depth 1 . ../shallow");
            origin.with_file_name("shallow")
        },
    )
    .await;
    let machine = Machine::new("a");
    let _far = job.fleet.start(&machine).await;
    let (_, turn) = job.spawn(&job.lead, "alice").await;
    commit(&cwd(&turn), "third", "3");
    assert_eq!(git(&cwd(&turn), "rev-list --count HEAD"), "2\n");
    job.finish(turn).await;
    assert_eq!(job.team.merge("alice").await.unwrap().files, ["third"]);
}

#[tokio::test(start_paused = true)]
async fn a_check_runs_on_the_worker_and_again_elsewhere_if_that_is_lost() {
    let configure = |builder: Builder| {
        builder.role("far", Role::new().check(["sh", "-c", "pwd; test -e fixed"]))
    };
    let (job, a, b) =
        (Job::with(configure, Path::to_owned).await, Machine::new("a"), Machine::new("b"));
    let first = job.fleet.start(&a).await;
    let (alice, turn) = job.spawn(&job.lead, "alice").await;
    let there = cwd(&turn);
    job.finish(turn).await;
    let turn = job.fleet.turn(alice).await;
    assert!(turn.text().contains(there.to_str().unwrap()), "{}", turn.text());

    // The drain ends with this turn, so the check finds no worker.
    write(&there, "fixed", "");
    first.drainer.drain(HOUR);
    job.finish(turn).await;
    first.task.await.unwrap().unwrap();
    let info = job.fleet.info(alice).await;
    assert_eq!((info.status, info.waits_for_worker.is_some()), (Status::Checking, true));
    let _second = job.fleet.start(&b).await;
    assert_eq!(
        job.lead.ok(ThreadWait::new()).await.outcomes[0].provenance.status,
        OutcomeStatus::Completed
    );
}

#[tokio::test(start_paused = true)]
async fn a_coordinator_with_only_the_store_and_a_clone_can_merge() {
    let (job, machine) = (Job::new().await, Machine::new("a"));
    let _far = job.fleet.start(&machine).await;
    let (_, turn) = job.spawn(&job.lead, "alice").await;
    write(&cwd(&turn), "new", "1");
    job.finish(turn).await;

    git(&job.dir, "clone --quiet --no-local --single-branch . ../clone");
    fs::remove_dir_all(&job.dir).unwrap();
    fs::remove_dir_all(job.dir.with_file_name("worktrees")).unwrap();
    fs::rename(job.dir.with_file_name("clone"), &job.dir).unwrap();
    let (store, backup) = (TestStore::new(), job.fleet.runtime.export().await.unwrap());
    store.builder().import(&backup[..]).await.unwrap();
    let standby = store.builder().worktree_dir(job.dir.with_file_name("other")).hold_turns();
    let standby =
        standby.agent("test", ScriptedProvider::new()).remote_agent("far").start().await.unwrap();

    standby.team(job.team.id()).await.unwrap().merge("alice").await.unwrap();
    assert_eq!(read(&job.dir, "new"), "1");
}

#[tokio::test(start_paused = true)]
async fn a_member_has_its_leads_branch_and_a_rebase_that_it_leaves_half_done_refuses_the_merge() {
    let (job, machine) = (Job::new().await, Machine::new("a"));
    let _far = job.fleet.start(&machine).await;
    let (alice, turn) = job.spawn(&job.lead, "alice").await;
    commit(&cwd(&turn), "shared", "the member's\n");
    job.finish(turn).await;
    commit(&job.dir, "shared", "the lead's\n");

    job.lead.say("alice", "rebase").await;
    let (turn, branch) = (job.fleet.turn(alice).await, git(&job.dir, "branch --show-current"));
    assert!(!try_git(&cwd(&turn), &format!("rebase {}", branch.trim())).status.success());
    job.finish(turn).await;
    let refusal = job.team.merge("alice").await.unwrap_err();
    assert!(
        matches!(&refusal, Error::MergeUnfinished { files, .. } if *files == ["shared"]),
        "{refusal}"
    );
}
