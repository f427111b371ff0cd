//! Public values and their other forms.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use proptest::{num::f64, prelude::*};

use crate::{property::for_all, rig::*};

#[test]
fn a_budget_bound_parses_back_from_its_text() {
    let count = || prop_oneof![0..1000_u64, any::<u64>(), Just(u64::MAX)];
    let dollars = prop_oneof![
        (0..100_000).prop_map(|cents| cents as f64 / 100.0),
        f64::POSITIVE | f64::NORMAL | f64::SUBNORMAL | f64::ZERO,
    ];
    let bounds = prop_oneof![
        count().prop_map(BudgetBound::Turns),
        count().prop_map(BudgetBound::Tokens),
        dollars.prop_map(BudgetBound::Cost),
    ];
    for_all(1000, bounds, |bound| {
        assert_eq!(bound.to_string().parse::<BudgetBound>().unwrap(), bound);
    });
}

#[test]
fn an_address_parses_back_from_its_text() {
    let number = || prop_oneof![1..1000_u64, 1..=u64::MAX, Just(u64::MAX)];
    let addresses = prop_oneof![
        number().prop_map(|number| Address::Thread(format!("th_{number}").parse().unwrap())),
        number().prop_map(|number| Address::Team(format!("tm_{number}").parse().unwrap())),
    ];
    for_all(1000, addresses, |address| {
        assert_eq!(address.to_string().parse::<Address>().unwrap(), address);
    });
}

#[test]
fn a_timestamp_gives_its_milliseconds_since_the_epoch() {
    let at: Timestamp = serde_json::from_str("1700000000123").unwrap();
    assert_eq!(at.as_millis(), 1_700_000_000_123);
    assert_eq!(SystemTime::from(at), UNIX_EPOCH + Duration::from_millis(at.as_millis()));
    assert_eq!((at + SECOND).as_millis(), 1_700_000_001_123);
    assert_eq!((at + Duration::MAX).as_millis(), u64::MAX);
}
