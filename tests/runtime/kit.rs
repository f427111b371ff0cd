//! The test kit itself, across a restart.

use futures::StreamExt;

use crate::rig::*;

async fn start(store: &MemoryStore, agents: &ScriptedProvider) -> Runtime {
    let builder = Runtime::builder().memory_store(store.clone());
    builder.agent("test", agents.clone()).start().await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn the_clock_goes_on_where_it_had_got_to() {
    let (store, agents, mut times) = (MemoryStore::new(), ScriptedProvider::new(), Vec::new());
    for _ in 0..2 {
        let runtime = start(&store, &agents).await;
        let mut events = runtime.events(runtime.last_event());
        runtime.create_thread("test").await.unwrap();
        let at = events.next().await.unwrap().unwrap().at;
        times.push(at.as_millis());
        tokio::time::sleep(5 * HOUR).await;
        runtime.shutdown(SECOND).await.unwrap();
    }
    assert_eq!((times[1] - times[0]) / 1000, 5 * HOUR.as_secs());
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_is_used_again_hands_out_no_turn_of_a_dead_runtime() {
    let (store, agents) = (MemoryStore::new(), ScriptedProvider::new());
    let runtime = start(&store, &agents).await;
    let thread = runtime.create_thread("test").await.unwrap();
    let request = thread.prompt("begin").await.unwrap().id();
    settle().await;
    drop((runtime, thread));

    let runtime = start(&store, &agents).await;
    let turn = agents.turn(request.thread()).await;
    assert_eq!(turn.envelope().attempt, 2);
    turn.reply("done").await;
    assert_eq!(runtime.request(request).await.unwrap().outcome().await.unwrap().text, "done");
}
