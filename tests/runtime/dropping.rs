//! What dropping a call does, and a shutdown that nobody can hurry along.

use futures::FutureExt;
use tokio::time::{Instant, timeout};

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn a_shutdown_that_is_dropped_goes_on_to_its_end() {
    let rig = Rig::new().await;
    let (thread, _, _turn) = rig.root().await;
    assert!(rig.runtime.shutdown(10 * SECOND).now_or_never().is_none());
    assert!(rig.runtime.health().await.is_err());
    assert_eq!(timeout(HOUR, rig.runtime.halted()).await, Ok(Error::Closed));
    assert_eq!(thread.prompt("anybody?").await.unwrap_err(), Error::Closed);
}

#[tokio::test(start_paused = true)]
async fn a_request_for_permission_that_is_dropped_is_withdrawn_and_the_turn_watched_again() {
    for steps in 0..12 {
        let rig = Rig::with(|builder| builder.turn_timeout(60 * SECOND)).await;
        let (thread, request, turn) = rig.root().await;
        tokio::select! {
            biased;
            answer = turn.ask_permission(Action::new("deploy")) => panic!("{answer:?}"),
            () = lag(steps * steps) => {}
        }
        settle().await;
        assert_eq!(rig.runtime.approvals().await.unwrap(), []);
        assert_eq!(thread.status().await.unwrap(), Status::Working);
        let outcome = timeout(HOUR / 2, request.outcome()).await.unwrap().unwrap();
        assert_eq!(outcome.provenance.status, OutcomeStatus::Failed);
    }
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_does_not_wait_for_a_person_and_keeps_the_approval() {
    let rig = Rig::new().await;
    let (_, _, turn) = rig.root().await;
    let (_, work) = rig.child(&turn).await;
    let began = Instant::now();
    let (asked, waited, ()) = tokio::join!(
        work.ask_permission(Action::new("deploy")),
        turn.call(ThreadWait::new()),
        async {
            settle().await;
            rig.runtime.shutdown(HOUR / 2).await.unwrap();
        }
    );
    assert!(asked.is_err() && waited.is_err() && began.elapsed() < SECOND);
    assert_eq!(rig.crash().await.runtime.approvals().await.unwrap().len(), 1);
}
