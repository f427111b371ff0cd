//! A seeded simulation of the shipped machines, with no actor, task or real store.
//!
//! A seed picks what hosts and agents do, the order of deliveries, clock jumps, provider faults,
//! actor restarts, and crashes that lose the unsynced tail. Then the faults stop, and everything
//! must come to rest. `TEAMWAKE_SEEDS=FROM..TO` picks other seeds than the usual ones.
//!
//! In one test, hosts and agents make random calls. In the other they work on a [`job`].

mod checker;
#[cfg(all(unix, feature = "git", feature = "http", feature = "postgres", feature = "worker"))]
mod cluster;
mod disk;
mod job;
mod orchestration;
mod real;
mod reply;
mod workload;
mod world;

use std::{
    collections::BTreeMap,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
};

use fastrand::Rng;
use job::Job;
use world::World;

const USUAL_SEEDS: Range<u64> = 0..1500;
/// The moves of one run before its faults stop.
const MOVES: usize = 600;
const MOST_JOB_MOVES: usize = 3000;

fn seeds() -> Range<u64> {
    let Ok(seeds) = std::env::var("TEAMWAKE_SEEDS") else { return USUAL_SEEDS };
    let (from, to) = seeds.split_once("..").expect("write TEAMWAKE_SEEDS as FROM..TO");
    from.parse().unwrap()..to.parse().unwrap()
}

/// Adds the trace and the seed to a failure.
fn explained<T>(seed: u64, world: &mut World, run: impl FnOnce(&mut World) -> T) -> T {
    catch_unwind(AssertUnwindSafe(|| run(world))).unwrap_or_else(|_| {
        panic!("{}\nTo repeat it: TEAMWAKE_SEEDS={seed}..{}", world.checker.story(), seed + 1)
    })
}

#[test]
fn no_seed_breaks_a_guarantee() {
    let (mut turns, mut archived) = (0, 0);
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let policy = workload::policy(&mut rng);
        let mut world = World::new(rng, policy);
        explained(seed, &mut world, |world| {
            for _ in 0..MOVES {
                world.disturb();
            }
            world.heal();
            world.checker.finish(&world.durable);
            world.orchestration.finish(&world.durable);
        });
        turns += world.checker.turns();
        archived += world.checker.archived();
    }
    println!("{turns} turns ran and {archived} teams were archived");
}

#[test]
fn no_seed_strands_a_job() {
    let (mut endings, mut turns) = (BTreeMap::<_, usize>::new(), 0);
    for seed in seeds() {
        let mut world = Job::world(Rng::with_seed(seed));
        let ending = explained(seed, &mut world, |world| {
            // One job in eight meets no fault at all.
            let moves = if seed % 8 == 0 { 0 } else { world.rng.usize(..MOST_JOB_MOVES) };
            for _ in 0..moves {
                world.disturb();
            }
            Job::finish(world)
        });
        *endings.entry(ending).or_default() += 1;
        turns += world.checker.turns();
    }
    println!("{turns} turns ran, and the jobs ended: {endings:?}");
}
