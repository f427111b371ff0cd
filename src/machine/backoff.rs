//! Capped exponential backoff with jitter.

use std::time::Duration;

/// The pause after the `failures`-th failure in a row: `first`, doubling up to `cap`, less up to a half.
pub(crate) fn backoff(
    first: Duration,
    cap: Duration,
    failures: u32,
    rng: &mut fastrand::Rng,
) -> Duration {
    let doubled = first.saturating_mul(1 << failures.saturating_sub(1).min(20));
    doubled.min(cap).mul_f64(1.0 - rng.f64() / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_doubles_up_to_the_cap_and_jitters_downwards() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (failures, most) in [(1, 1), (2, 2), (5, 16), (6, 30), (u32::MAX, 30)] {
            let most = Duration::from_secs(most);
            let pauses = [(); 50].map(|()| {
                backoff(Duration::from_secs(1), Duration::from_secs(30), failures, &mut rng)
            });
            assert!(pauses.iter().all(|pause| (most / 2..=most).contains(pause)), "{pauses:?}");
            assert!(pauses.iter().any(|pause| *pause != pauses[0]));
        }
    }
}
