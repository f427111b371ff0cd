//! Stores that grow and shrink faster than their disk can write.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use teamwake::{NewTask, Result, Runtime};

use crate::{bad_machine, victim::body};

/// The deadlock itself is a race. So the victim is ended as soon as its precondition holds.
pub fn a_slow_disk_never_fills_sleds_pool() {
    let dir = tempfile::tempdir().unwrap();
    let mut victim = Command::new(std::env::current_exe().unwrap());
    victim.arg("churn").env("TEAMWAKE_VICTIM", dir.path());
    victim.env("LD_PRELOAD", bad_machine::build(dir.path())).env("SLOW_DISK", "5");
    assert!(victim.status().unwrap().success());
}

#[tokio::main(worker_threads = 2)]
pub async fn run(dir: PathBuf) {
    let stores = [("a", 1 << 20), ("b", 1 << 20), ("c", 900)];
    let churns = stores.map(|(name, bytes)| churn(&dir, name, bytes));
    futures::future::try_join_all(churns).await.unwrap();
}

async fn churn(dir: &Path, name: &str, bytes: usize) -> Result<()> {
    let builder = Runtime::builder().data_dir(dir.join(name));
    let runtime = builder.agent("agent", async |_| Ok(String::new())).start().await?;
    let (lead, content) = (runtime.create_thread("agent").await?, body(bytes));
    for _ in 0..2 {
        let team = lead.create_team("crew").await?;
        let tasks = team.add_tasks(vec![NewTask::new(&content); (5 << 20) / bytes]).await?;
        assert_eq!(team.claim("lead", None).await?.unwrap().content, tasks[0].content);
        team.cleanup().await?;
        team.purge().await?;
    }
    assert_eq!(runtime.check().await?, [""; 0]);
    runtime.shutdown(Duration::ZERO).await
}
