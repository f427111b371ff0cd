//! What the tests of the library share. They run on the real clock.

pub use std::time::Duration;

use futures::TryStreamExt;
pub use teamwake::{Builder, Error, Runtime, testing::ScriptedProvider};

use crate::rig::PATIENCE;
pub use crate::{postgres_server::Postgres, proxy::Proxy};

/// For a test in which it lapses.
pub const SHORT_LEASE: Duration = Duration::from_secs(3);
/// For a test in which it must not matter: it outlasts the test's patience.
pub const LONG_LEASE: Duration = Duration::from_secs(600);

pub fn on(url: &str) -> Builder {
    Runtime::builder().postgres(url).agent("idle", ScriptedProvider::new())
}

pub async fn start(builder: Builder) -> Runtime {
    soon(builder.start()).await.unwrap()
}

pub async fn soon<T>(work: impl IntoFuture<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.expect("it did not happen")
}

pub async fn until(condition: impl Fn() -> bool) {
    soon(async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
}

/// Makes a commit that has this name in it.
pub async fn create(runtime: &Runtime, name: &str) -> Result<(), Error> {
    soon(runtime.create_thread("idle").name(name)).await.map(drop)
}

pub async fn names(runtime: &Runtime) -> Vec<String> {
    let names = runtime.threads(None).map_ok(|thread| thread.name.unwrap());
    soon(names.try_collect()).await.unwrap()
}

/// The names in the store, which must be sound, as a new reader finds them.
pub async fn stored_names(url: &str) -> Vec<String> {
    let reader = on(url).inspect().await.unwrap();
    assert_eq!(reader.check().await.unwrap(), [""; 0]);
    names(&reader).await
}

pub async fn refusal(builder: Builder) -> String {
    soon(builder.start()).await.unwrap_err().to_string()
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{text:?} lacks {part:?}");
}
