//! Showing what a merge would bring.

use super::*;

/// The lines that a diff adds or removes, or that name a binary file.
fn changes(diff: &Diff) -> Vec<&str> {
    diff.text.lines().filter(|line| line.starts_with(['+', '-', 'B', '['])).collect()
}

#[tokio::test]
async fn a_working_members_changes_are_shown_whatever_the_users_settings_and_nothing_is_touched() {
    agents_on_this_disk();
    let crew = Crew::new().await;
    for setting in ["diff.external false", "color.ui always", "diff.noprefix true"] {
        git(&crew.dir, &format!("config {setting}"));
    }
    let (alice, _working) = crew.rig.member(&crew.lead, "alice").await;
    let dir = crew.rig.thread(alice).await.info().await.unwrap().cwd.unwrap();
    assert_eq!(crew.team.diff("alice").await.unwrap(), Diff::default());
    commit(&dir, "é.txt", "new\n");
    edit(&dir, "shared", "one", "ONE");
    write(&dir, "logo.png", "\0\x01");
    write(&dir, "big", &format!("{}\nlast\n", "x".repeat(2 << 20)));
    edit(&crew.dir, "shared", "seven", "the user's");

    let state =
        || [&dir, &crew.dir].map(|dir| git(dir, "status --porcelain") + &git(dir, "show-ref"));
    let before = state();
    let diff = crew.team.diff("alice").await.unwrap();
    assert_eq!(
        changes(&diff),
        [
            ["--- /dev/null", "+++ b/big", "[… 2097160 bytes cut …]"].as_slice(),
            &["Binary files /dev/null and b/logo.png differ"],
            &["--- a/shared", "+++ b/shared", "-one", "+ONE"],
            &["--- /dev/null", "+++ b/é.txt", "+new"],
        ]
        .concat()
    );
    assert_eq!((diff.cut, diff.files.len(), state()), (2_097_160, 4, before));
}

#[tokio::test]
async fn a_diff_leaves_out_what_is_merged_names_conflicts_and_needs_only_the_branch() {
    agents_on_this_disk();
    let crew = Crew::new().await;
    crew.idle("alice", |dir| write(dir, "first", "1\n")).await;
    crew.merge("alice").await;
    crew.again("alice", |dir| {
        fs::remove_file(dir.join("first")).unwrap();
        commit(dir, "shared", &LINES.replace("one", "hers"));
    })
    .await;
    let hers =
        ["--- a/first", "+++ /dev/null", "-1", "--- a/shared", "+++ b/shared", "-one", "+hers"];
    assert_eq!(crew.kept().await, ["alice"]);
    assert_eq!(changes(&crew.team.diff("alice").await.unwrap()), hers);

    edit(&crew.dir, "shared", "one", "the user's");
    let alice = crew.team.member("alice").await.unwrap().id();
    crew.rig.runtime.shutdown(SECOND).await.unwrap();
    let inspected = crew.rig.store.builder().inspect().await.unwrap();
    let diff = inspected.thread(alice).await.unwrap().diff().await.unwrap();
    assert_eq!((changes(&diff), &diff.conflicts), (hers.into(), &vec!["shared".to_owned()]));
}

#[tokio::test]
async fn a_merge_writes_nothing_while_another_process_changes_the_repository() {
    agents_on_this_disk();
    let crew = Crew::with(|builder| builder.start_timeout(SECOND)).await;
    crew.idle("alice", |dir| write(dir, "new", "hers")).await;
    let other = fs::File::open(crew.dir.join(".git/teamwake.lock")).unwrap();
    other.lock().unwrap();
    assert!(crew.refusal("alice").await.to_string().contains("another teamwake process"));
    other.unlock().unwrap();
    assert_eq!(crew.merge("alice").await, ["new"]);
}
