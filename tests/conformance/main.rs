//! One suite for Rust, Python and TypeScript.
//!
//! Each language has a *puppet*: a program that uses teamwake as its users do, and takes orders as
//! lines of JSON on stdin. Its agents and its check hand each turn to the scenario, which so plays
//! the host and every agent. `rust_puppet.rs` lists the orders.
//!
//! The SDKs' trials need what `.ci/sdk-tools` installs, and run with `--ignored`.

#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod faults;
mod functions;
#[path = "../patience/mod.rs"]
mod patience;
#[path = "../proxy/mod.rs"]
mod proxy;
mod puppet;
mod rust_puppet;
mod subject;
mod wakes;

use libtest_mimic::{Arguments, Trial};
use subject::{Language, Setup, Subject};

/// Its name, its function, and which setups it is for.
type Scenario = (&'static str, fn(Setup), fn(Setup) -> bool);

macro_rules! scenarios {
    ($($module:ident::$name:ident for $is_for:expr,)+) => {
        const SCENARIOS: &[Scenario] = &[$((stringify!($name), $module::$name, $is_for),)+];
    };
}

scenarios! {
    wakes::no_report_wakes_the_lead_after_cleanup for all,
    wakes::a_result_arrives_once_and_names_its_source for all,
    wakes::a_call_that_is_given_up_covers_nothing for all,
    wakes::a_job_waits_for_an_approval_an_answer_and_a_timer for all,
    functions::a_failure_is_typed_and_an_exception_has_its_trace for all,
    functions::an_interrupt_cancels_the_function for all,
    functions::a_function_checks_replies_and_tasks for all,
    functions::progress_and_calls_reach_the_transcript_in_order for all,
    functions::a_running_turn_can_be_steered for all,
    functions::errors_keep_their_codes for all,
    faults::a_job_outlives_a_kill_of_the_runtime for all,
    faults::a_job_outlives_a_kill_of_the_functions for all,
    faults::a_check_outlives_a_kill_of_its_function for all,
    faults::a_turn_that_a_close_cuts_off_spends_no_attempt for all,
    faults::a_turn_outlives_a_broken_connection for over_a_network,
    faults::functions_that_are_cut_off_are_cancelled for over_a_network,
    faults::a_call_whose_reply_is_lost_has_one_effect for with_a_remote_host,
}

fn all(_: Setup) -> bool {
    true
}

fn over_a_network(setup: Setup) -> bool {
    !matches!(setup, Setup::Start(_))
}

/// A host in Rust holds its runtime, and so can lose no reply.
fn with_a_remote_host(setup: Setup) -> bool {
    matches!(setup, Setup::Connect(_))
}

fn main() {
    if let Ok(settings) = std::env::var(rust_puppet::SETTINGS) {
        return rust_puppet::run(&settings.parse().unwrap());
    }
    let mut trials = Vec::new();
    for (prefix, setup) in [
        ("rust", Setup::Rust),
        ("python::start", Setup::Start(Language::Python)),
        ("python::connect", Setup::Connect(Language::Python)),
        ("typescript::start", Setup::Start(Language::TypeScript)),
        ("typescript::connect", Setup::Connect(Language::TypeScript)),
    ] {
        for &(name, scenario, _) in SCENARIOS.iter().filter(|(_, _, is_for)| is_for(setup)) {
            let trial = Trial::test(format!("{prefix}::{name}"), move || {
                scenario(setup);
                Ok(())
            });
            trials.push(trial.with_ignored_flag(setup != Setup::Rust));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
