//! Stored data as a promise.

use std::{collections::BTreeSet, fs, path::Path};

use futures::TryStreamExt;

use crate::rig::*;

/// A backup in format 1, with every kind of record. It must open in every later version, so it is
/// never changed or made again.
const FORMAT_1: &str = include_str!("../fixtures/format-1.jsonl");
/// The same for format 2: the export of a runtime that was in the middle of all that it can do.
pub const FORMAT_2: &str = include_str!("../fixtures/format-2.jsonl");

/// The letters of the tables that a backup has rows of.
fn tables(backup: &str) -> String {
    let letter = |line: &str| char::from(u8::from_str_radix(&line[8..10], 16).unwrap());
    backup.lines().skip(1).map(letter).collect::<BTreeSet<_>>().into_iter().collect()
}

#[tokio::test(start_paused = true)]
async fn a_store_in_format_1_opens_whole_and_goes_on() {
    assert_eq!(tables(FORMAT_1), "#abceiklmoprstuwx");
    let (dir, agents) = (tempfile::tempdir().unwrap(), ScriptedProvider::new());
    let builder = || Runtime::builder().data_dir(dir.path()).agent("test", agents.clone());
    builder().import(FORMAT_1.as_bytes()).await.unwrap();
    let runtime = builder().start().await.unwrap();

    let lead = runtime.create_thread("test").key("k").await.unwrap();
    let info = lead.info().await.unwrap();
    assert_eq!(
        (&*info.metadata["job"], info.budget, info.model.as_deref()),
        ("7", Some(Budget::unlimited().turns(50)), Some("a"))
    );
    let tasks = runtime.team(info.leads.unwrap()).await.unwrap().tasks().await.unwrap();
    assert_eq!(
        tasks.iter().map(|task| task.status).collect::<Vec<_>>(),
        [TaskStatus::Pending, TaskStatus::Blocked]
    );
    assert_eq!(runtime.approvals().await.unwrap()[0].action.title, "deploy");
    let turn = agents.turn(lead.id()).await;
    assert_eq!(
        (&turn.texts()[..3], turn.kinds()[3], turn.texts()[4]),
        (&["begin", "ready", "news"][..], ItemKind::ChildNeedsAttention, "on its way")
    );
    assert_eq!(runtime.check().await.unwrap(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_lead_from_format_1_learns_what_is_left_on_its_board() {
    let (store, agents) = (TestStore::new(), ScriptedProvider::new());
    let builder = || store.builder().agent("test", agents.clone());
    builder().import(FORMAT_1.as_bytes()).await.unwrap();
    let runtime = builder().start().await.unwrap();
    let lead = runtime.thread("th_1".parse().unwrap()).await.unwrap();
    settle().await;
    lead.interrupt(Scope::Tree).await.unwrap();
    let outcome =
        runtime.request("it_1_1".parse().unwrap()).await.unwrap().outcome().await.unwrap();
    let left = crate::jobs::tasks_in(outcome.left());
    assert!(left.iter().map(|(_, status)| *status).eq([TaskStatus::Pending, TaskStatus::Blocked]));
}

fn contents(dir: &Path) -> Vec<Vec<u8>> {
    let paths: BTreeSet<_> =
        fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths
        .iter()
        .flat_map(|path| if path.is_dir() { contents(path) } else { vec![fs::read(path).unwrap()] })
        .collect()
}

#[tokio::test]
async fn a_newer_or_damaged_store_is_refused_and_left_untouched() {
    type Harm = fn(&mut Vec<u8>);
    let harms: [(&str, Harm, &str); 4] = [
        ("format", |bytes| *bytes = b"3\n".into(), "has format 3"),
        ("store/db", |bytes| bytes[100] ^= 1, "is damaged"),
        ("store/db", |bytes| bytes.truncate(50), "is damaged"),
        ("store/db", |bytes| bytes.fill(7), "is damaged"),
    ];
    for (file, harm, cause) in harms {
        let dir = tempfile::tempdir().unwrap();
        let builder = || Runtime::builder().data_dir(dir.path());
        builder().import(FORMAT_1.as_bytes()).await.unwrap();
        let mut bytes = fs::read(dir.path().join(file)).unwrap();
        harm(&mut bytes);
        fs::write(dir.path().join(file), bytes).unwrap();

        let before = contents(dir.path());
        let refusal = builder().start().await.unwrap_err().to_string();
        assert!(refusal.contains(cause) && contents(dir.path()) == before, "{refusal}");
    }
}

#[tokio::test]
async fn a_store_that_lost_everything_after_a_crash_is_not_taken_for_a_new_one() {
    let dir = tempfile::tempdir().unwrap();
    let builder = || Runtime::builder().data_dir(dir.path());
    builder().import(FORMAT_1.as_bytes()).await.unwrap();
    fs::remove_file(dir.path().join("seal")).unwrap();
    fs::remove_dir_all(dir.path().join("store")).unwrap();
    assert!(builder().start().await.unwrap_err().to_string().contains("is damaged"));
}

/// The files of a process that was killed: a backup's rows in sled, a prompt of several pieces there
/// too, and another prompt in the journal alone. Like the backups, they are never made again.
#[tokio::test]
async fn the_files_of_each_format_open_whole() {
    for (fixture, backup) in [("format-1", FORMAT_1), ("format-2", FORMAT_2)] {
        let (dir, fixture) =
            (tempfile::tempdir().unwrap(), Path::new("tests/fixtures").join(fixture));
        fs::create_dir(dir.path().join("store")).unwrap();
        fs::copy(fixture.join("format"), dir.path().join("format")).unwrap();
        for file in fs::read_dir(fixture.join("store")).unwrap().map(Result::unwrap) {
            fs::copy(file.path(), dir.path().join("store").join(file.file_name())).unwrap();
        }
        let runtime = Runtime::builder().data_dir(dir.path()).inspect().await.unwrap();
        assert_eq!(runtime.check().await.unwrap(), [""; 0]);
        let thread = runtime.threads(None).try_collect::<Vec<_>>().await.unwrap().pop().unwrap().id;
        let items = runtime.thread(thread).await.unwrap().items(None).map_ok(|item| item.mail.text);
        assert_eq!(
            items.try_collect::<Vec<_>>().await.unwrap(),
            ["in sled ".repeat(2000), "in the journal".into()]
        );
        let first_thread = backup.lines().find(|line| line.starts_with(r#"{"key":"74"#)).unwrap();
        let export = String::from_utf8(runtime.export().await.unwrap()).unwrap();
        assert!(export.contains(first_thread), "{fixture:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_pending_text_of_format_1_moves_to_a_row_of_its_own() {
    let (store, agents, text) = (TestStore::new(), ScriptedProvider::new(), "long ".repeat(999));
    let builder = || store.builder().agent("test", agents.clone());
    let backup = FORMAT_1.replace(r#""text":"news""#, &format!(r#""text":"{text}""#));
    builder().import(backup.as_bytes()).await.unwrap();
    let runtime = builder().start().await.unwrap();
    assert_eq!(agents.turn("th_1".parse().unwrap()).await.texts()[2], text);
    let export = String::from_utf8(runtime.export().await.unwrap()).unwrap();
    assert!(export.contains(&format!(r#""record":"{text}""#)));
}

#[tokio::test(start_paused = true)]
async fn a_thread_that_the_budget_parked_in_format_1_is_known_as_such() {
    for (cause, reason) in [
        (
            "the tree's budget of 50 turns is used up; only the host can raise it",
            ParkReason::Budget,
        ),
        ("the model is down", ParkReason::Failures),
    ] {
        let (store, agents) = (TestStore::new(), ScriptedProvider::new());
        let builder = || store.builder().agent("test", agents.clone());
        let backup = FORMAT_1.replacen(
            r#""life":"live","#,
            &format!(r#""life":"live","parked":"{cause}","#),
            1,
        );
        builder().import(backup.as_bytes()).await.unwrap();
        let runtime = builder().start().await.unwrap();
        let lead = runtime.thread("th_1".parse().unwrap()).await.unwrap();
        assert_eq!(lead.info().await.unwrap().park_reason, Some(reason));
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_in_format_2_opens_whole() {
    assert_eq!(tables(FORMAT_2), "#abcdefghijklmnopqrstuvwxyz");
    let store = TestStore::new();
    store.builder().import(FORMAT_2.as_bytes()).await.unwrap();
    let runtime = store.builder().inspect().await.unwrap();
    assert_eq!(runtime.check().await.unwrap(), [""; 0]);

    let lead = runtime.thread("th_1".parse().unwrap()).await.unwrap();
    assert_eq!(lead.timers().await.unwrap()[0].text, "triage");
    assert_eq!(runtime.questions().await.unwrap()[0].options, ["yes", "no"]);
    assert_eq!(runtime.approvals().await.unwrap()[0].action.title, "deploy");
    assert_eq!(runtime.tenant("acme").unwrap().info().quota.concurrent_turns, Some(3));
    let verdict =
        runtime.request("it_8_1".parse().unwrap()).await.unwrap().outcome().await.unwrap();
    assert_eq!(verdict.value::<serde_json::Value>().unwrap()["approved"], true);

    let team = runtime.team(lead.info().await.unwrap().leads.unwrap()).await.unwrap();
    let first = team.tasks().await.unwrap().remove(0);
    assert_eq!((first.content, first.result), ("long ".repeat(300), Some("first result".into())));
    let alice = runtime.thread("th_3".parse().unwrap()).await.unwrap();
    let info = alice.info().await.unwrap();
    assert_eq!(
        (info.worker.unwrap(), info.unmerged.unwrap().files),
        ("a".into(), vec!["notes".into()])
    );
    let entries: Vec<_> = alice.transcript(None).try_collect().await.unwrap();
    let transcript = serde_json::to_string(&entries).unwrap();
    for part in ["I write the notes.", "written", "halfway"] {
        assert!(transcript.contains(part), "{part} in {transcript}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_work_in_a_store_of_format_2_goes_on() {
    let (store, agents) = (TestStore::new(), ScriptedProvider::new());
    store.builder().import(FORMAT_2.as_bytes()).await.unwrap();
    let runtime = store.builder().agent("test", agents.clone()).start().await.unwrap();
    let role = runtime.agents().into_iter().find(|agent| agent.name == "test").unwrap().role;
    assert_eq!(role.description.unwrap(), "Keeps the notes");

    let turn = agents.turn("th_1".parse().unwrap()).await;
    assert_eq!(turn.texts(), ["begin", "halfway", "done", "on its way"]);
    runtime.approve(runtime.approvals().await.unwrap()[0].id).await.unwrap();
    let other = runtime.create_thread("test").tenant("acme").key("other").await.unwrap();
    assert!(agents.turn(other.id()).await.ask_permission(Action::new("deploy")).await.unwrap());
    assert_eq!(runtime.check().await.unwrap(), [""; 0]);
}
