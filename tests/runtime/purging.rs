//! `purge_after`. `worktrees/cleanup.rs` has the case of unmerged work.

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn only_what_has_ended_long_enough_ago_is_purged_by_itself() {
    let rig = Rig::with(|builder| builder.purge_after(10 * HOUR)).await;
    let (lead, team, turn) = rig.lead().await;
    let alice = rig.idle_member(&turn, "alice").await;
    turn.reply("done").await;
    let (stopped, _, turn) = rig.root().await;
    let (child, _) = rig.child(&turn).await;
    stopped.force_stop().await.unwrap();
    let long_idle = rig.runtime.create_thread("test").await.unwrap();
    let exists = async |id| rig.runtime.thread(id).await.is_ok();

    tokio::time::sleep(9 * HOUR).await;
    assert!(exists(stopped.id()).await);
    team.cleanup().await.unwrap();
    long_idle.stop().await.unwrap();
    tokio::time::sleep(3 * HOUR).await;
    assert!(!exists(stopped.id()).await && !exists(child).await);
    assert!(exists(alice).await && exists(long_idle.id()).await);

    tokio::time::sleep(9 * HOUR).await;
    assert!(!exists(alice).await && !exists(long_idle.id()).await && exists(lead).await);
    assert_eq!(team.info().await, Err(Error::UnknownTeam(team.id())));
    assert_eq!(rig.runtime.check().await.unwrap(), [""; 0]);
}
