//! Properties that are async.

#[path = "../property/mod.rs"]
mod runner;

use proptest::strategy::Strategy;
pub use runner::for_all;

/// Like [`for_all`]. Each input gets a tokio runtime of its own.
#[track_caller]
pub fn for_all_async<S: Strategy>(cases: u32, inputs: S, property: impl AsyncFn(S::Value)) {
    for_all(cases, inputs, |input| on_paused_clock(property(input)));
}

pub fn on_paused_clock<T>(work: impl Future<Output = T>) -> T {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().start_paused(true).build().unwrap().block_on(work)
}
