//! Running a property on generated inputs.

use proptest::{
    strategy::Strategy,
    test_runner::{Config, RngSeed, TestRunner, contextualize_config},
};

/// Runs `property` on the same `cases` inputs each time. If it panics, this fails with the smallest
/// such input that a minute of shrinking finds.
///
/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` choose other inputs.
#[track_caller]
pub fn for_all<S: Strategy>(cases: u32, inputs: S, property: impl Fn(S::Value)) {
    let config = contextualize_config(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 1_000_000,
        max_shrink_time: 60_000,
        ..Config::default()
    });
    let result = TestRunner::new(config).run(&inputs, |input| {
        property(input);
        Ok(())
    });
    if let Err(failure) = result {
        panic!("{failure}");
    }
}
