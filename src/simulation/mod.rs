//! A seeded simulation of the shipped machines, with no actor, task or real store.
//!
//! A seed picks what hosts and agents do, the order of deliveries, clock jumps, provider faults,
//! actor restarts, and crashes that lose the unsynced tail. Then the faults stop, and everything
//! must come to rest. `TEAMWAKE_SEEDS=FROM..TO` picks other seeds than the usual ones.

mod checker;
mod disk;
mod real;
mod workload;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};

use world::World;

const USUAL_SEEDS: std::ops::Range<u64> = 0..1500;
/// The moves of one run before its faults stop.
const MOVES: usize = 600;

#[test]
fn no_seed_breaks_a_guarantee() {
    let chosen = std::env::var("TEAMWAKE_SEEDS").ok().map(|seeds| {
        let (from, to) = seeds.split_once("..").expect("write TEAMWAKE_SEEDS as FROM..TO");
        from.parse().unwrap()..to.parse().unwrap()
    });
    let (mut turns, mut archived) = (0, 0);
    for seed in chosen.unwrap_or(USUAL_SEEDS) {
        let mut world = World::new(seed);
        let run = catch_unwind(AssertUnwindSafe(|| {
            (0..MOVES).for_each(|_| world.disturb());
            world.heal();
            world.checker.finish(&world.durable);
        }));
        let next = seed + 1;
        assert!(
            run.is_ok(),
            "{}\nTo repeat it: TEAMWAKE_SEEDS={seed}..{next}",
            world.checker.story()
        );
        turns += world.checker.turns();
        archived += world.checker.archived();
    }
    println!("{turns} turns ran and {archived} teams were archived");
}
