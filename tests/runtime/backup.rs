//! Export, import and check.

use std::cell::Cell;

use proptest::prelude::*;

use crate::{
    property::{for_all_async, on_paused_clock},
    rig::*,
};

/// A runtime in the middle of a team's work, and its backup.
async fn at_work() -> (Rig, Vec<u8>) {
    let rig = Rig::new().await;
    let (_, team, turn) = rig.lead().await;
    team.add_tasks([NewTask::new("a").key("a"), NewTask::new("b").depends_on("a")])
        .key("k")
        .await
        .unwrap();
    rig.idle_member(&turn, "alpha").await;
    rig.member(&turn, "beta").await.1.say("lead", "news\n\u{2028}é").await;
    settle().await;
    let backup = rig.runtime.export().await.unwrap();
    (rig, backup)
}

async fn import(backup: &[u8]) -> Result<TestStore> {
    let store = TestStore::new();
    store.builder().import(backup).await.map(|()| store)
}

#[tokio::test(start_paused = true)]
async fn a_backup_of_a_running_runtime_restores_to_the_same_store_and_goes_on() {
    let (rig, backup) = at_work().await;
    assert_eq!(rig.runtime.check().await.unwrap(), [""; 0]);
    let dir = tempfile::tempdir().unwrap();
    let builder = || Runtime::builder().data_dir(dir.path());
    builder()
        .import(String::from_utf8(backup.clone()).unwrap().replace('\n', "\r\n").as_bytes())
        .await
        .unwrap();
    assert!(
        builder()
            .import(&backup[..])
            .await
            .unwrap_err()
            .to_string()
            .contains("already a store here")
    );
    assert_eq!(builder().inspect().await.unwrap().export().await.unwrap(), backup);

    let agents = ScriptedProvider::new();
    let _restored = builder().agent("test", agents.clone()).start().await.unwrap();
    assert_eq!(
        agents.turn("th_1".parse().unwrap()).await.texts(),
        ["begin", "ready", "news\n\u{2028}é"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_backup_that_is_newer_cut_short_or_inconsistent_is_refused() {
    let backup = String::from_utf8(at_work().await.1).unwrap();
    for (file, cause) in [
        (String::new(), "the backup is empty"),
        (backup.replace("\"teamwake_format\":2", "\"teamwake_format\":3"), "it has format 3"),
        (backup.trim_end().rsplit_once('\n').unwrap().0.into(), "rows"),
        (backup.replace("\"floor\":1,", "\"floor\":9,"), "no thread would ever load it_1_1"),
        (backup.replace("\"lead\":\"th_1\"", "\"lead\":\"th_9\""), "tm_2 has no lead"),
        (
            format!("{}\n{}", backup.lines().next().unwrap(), "[".repeat(1_000_000)),
            "line 2 of the backup",
        ),
    ] {
        let refusal = import(file.as_bytes()).await.unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

/// The backup without the row that has this letter for its table and these numbers.
fn without_row(backup: &str, table: char, numbers: &[u64]) -> String {
    let numbers: String = numbers.iter().map(|number| format!("{number:016x}")).collect();
    let start = format!(r#"{{"key":"{:02x}{numbers}""#, table as u8);
    let rows: Vec<_> = backup.lines().skip(1).filter(|line| !line.starts_with(&start)).collect();
    format!("{{\"teamwake_format\":2,\"rows\":{}}}\n{}", rows.len(), rows.join("\n"))
}

#[tokio::test(start_paused = true)]
async fn a_missing_row_is_named_by_the_row_that_links_to_it() {
    let rig = Rig::new().await;
    let (_, team, turn) = rig.lead().await;
    let long = "long ".repeat(1000);
    let tasks = [NewTask::new(&long).key("a"), NewTask::new("b").depends_on("a")];
    team.add_tasks(tasks).await.unwrap();
    let (_, member) = rig.member(&turn, "beta").await;
    member.say("lead", &long).await;
    let asking = member.ask_permission(Action::new("deploy"));
    let mut asking = std::pin::pin!(asking);
    tokio::time::timeout(SECOND, &mut asking).await.unwrap_err();
    let backup = String::from_utf8(rig.runtime.export().await.unwrap()).unwrap();

    for (table, numbers, problem) in [
        ('t', &[1, 0][..], "tm_2 has no lead, or an id that was never given out"),
        ('t', &[1, 1], "no thread would ever load it_1_1"),
        ('t', &[5, 0], "th_5 has no profile"),
        ('w', &[1], "start-up is wrong about whether th_1 has work"),
        ('i', &[5, 1], "it_5_1, which th_5 is working on, is missing"),
        ('d', &[1, 2], "the text of it_1_2 is missing"),
        ('n', &[1, 2], "tm_2 is not listed under its lead"),
        ('m', &[2], "the team of task_3, or a task that it depends on, is missing"),
        ('b', &[2, 3], "the team of task_4, or a task that it depends on, is missing"),
        ('d', &[2, 3], "the text of task_3 is missing"),
        ('q', &[2, 4], "its team is wrong about whether task_4 has ended"),
    ] {
        let refusal = import(without_row(&backup, table, numbers).as_bytes()).await.unwrap_err();
        assert!(refusal.to_string().ends_with(problem), "{table} {numbers:?}: {refusal}");
    }
}

#[test]
fn a_backup_with_any_byte_changed_is_refused_or_opens() {
    let backup = on_paused_clock(async { at_work().await.1 });
    let (opened, refused) = (Cell::new(0), Cell::new(0));
    // A digit often leaves the JSON valid, and so gets past the parser.
    let changes = (0..backup.len(), prop_oneof![any::<u8>(), b'0'..=b'9']);
    for_all_async(400, changes, async |(at, byte)| {
        let mut changed = backup.clone();
        changed[at] = byte;
        match import(&changed).await {
            Err(refusal) => {
                assert!(matches!(refusal, Error::InvalidArgument(_)), "{refusal:?}");
                refused.update(|count| count + 1);
            }
            Ok(store) => {
                let builder = store.builder();
                let runtime = builder.agent("test", ScriptedProvider::new()).start().await.unwrap();
                settle().await;
                runtime.create_thread("test").await.unwrap();
                opened.update(|count| count + 1);
            }
        }
    });
    assert!(opened.get() > 0 && refused.get() > 0, "{opened:?} opened, {refused:?} refused");
}

#[tokio::test]
async fn an_import_that_fails_on_the_way_leaves_nothing() {
    let (dir, backup) = (tempfile::tempdir().unwrap(), include_str!("../fixtures/format-1.jsonl"));
    let import = Runtime::builder().data_dir(dir.path().join("new"));
    import.import(&backup.as_bytes()[..backup.len() / 2]).await.unwrap_err();
    assert_eq!(dir.path().read_dir().unwrap().count(), 0);
}
