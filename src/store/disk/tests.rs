//! The back end against a plain map, and against what a crash leaves of its files.

use std::fs;

use proptest::{
    collection::vec, option, prelude::*, sample::select, strategy::Union, test_runner::RngSeed,
};

use super::{data_dir::DataDir, open::CHECKPOINT_BYTES, *};

type Model = BTreeMap<Bytes, Bytes>;

/// The same `cases` inputs at each run, and a minute to shrink one that fails.
fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 1_000_000,
        max_shrink_time: 60_000,
        ..ProptestConfig::default()
    }
}

/// A value that is one byte, repeated.
#[derive(Debug, Clone)]
struct Fill {
    byte: u8,
    length: usize,
}

/// Keys to set or to delete. Where a key comes twice, the last change counts.
type Edits = Vec<(Bytes, Option<Fill>)>;

/// One of only 600 keys, so that commits often meet the rows of earlier ones.
fn key() -> impl Strategy<Value = Bytes> {
    (b'a'..b'd', 0..200_u8).prop_map(|(table, row)| vec![table, row])
}

/// From empty values, through those that only just fit a run, to those of three pieces.
fn fill() -> impl Strategy<Value = Fill> {
    (select(&[0, 30, 500, 4070, 9000]), 0..30_usize, any::<u8>())
        .prop_map(|(least, more, byte)| Fill { byte, length: least + more })
}

/// Some commits mostly set rows, which splits runs. Others mostly delete, which empties them.
fn edits(most: usize) -> impl Strategy<Value = Edits> {
    let shares_of_sets = [0.99, 0.75, 0.5, 0.25, 0.01];
    Union::new(shares_of_sets.map(|share| vec((key(), option::weighted(share, fill())), 1..=most)))
}

fn range() -> impl Strategy<Value = Range> {
    (key(), key(), 1..100_usize, any::<bool>()).prop_map(|(first, last, limit, backwards)| Range {
        limit,
        backwards,
        ..Range::between(first, last)
    })
}

/// What happens to the store between a commit and the scans that follow it.
#[derive(Debug, Clone, Copy)]
enum Interruption {
    Nothing,
    WholeCheckpoint,
    /// It goes on during the scans and the next commits.
    RunningCheckpoint,
    Close,
    Kill,
}

fn interruption(checkpoint: Interruption) -> impl Strategy<Value = Interruption> {
    prop_oneof![
        6 => Just(Interruption::Nothing),
        4 => Just(checkpoint),
        1 => Just(Interruption::Close),
        1 => Just(Interruption::Kill),
    ]
}

fn commit_to_both(open: &mut Open, model: &mut Model, edits: Edits) {
    let mut changes = Changes::new();
    for (key, fill) in edits {
        let value = fill.map(|Fill { byte, length }| vec![byte; length]);
        changes.insert(key.clone(), value.clone());
        match value {
            Some(value) => model.insert(key, value),
            None => model.remove(&key),
        };
    }
    open.commit(changes.into_iter().collect()).unwrap();
}

/// Waits for the last checkpoint, and leaves a new one running.
fn next_checkpoint(open: &mut Open) {
    open.finish_checkpoint().unwrap();
    open.start_checkpoint().unwrap();
}

fn everything(open: &Open) -> Model {
    seen_by(open, None)
}

fn seen_by(open: &Open, view: Option<&View>) -> Model {
    let rows = open.scan(&[Range::between(vec![], vec![u8::MAX])], view).unwrap().concat();
    assert!(rows.is_sorted_by(|one, next| one.0 < next.0), "a row is out of order, or comes twice");
    rows.into_iter().collect()
}

fn watchdog() -> Arc<Watchdog> {
    Watchdog::new(Duration::MAX)
}

fn open_in(dir: &tempfile::TempDir) -> Result<Open> {
    Open::new(dir.path(), Purpose::Run, watchdog())
}

/// Lets go of the files as a killed process would, without a last checkpoint.
fn kill(mut open: Open) {
    open.finish_checkpoint().unwrap();
}

#[test]
fn every_scan_agrees_with_a_map_through_checkpoints_kills_and_closes() {
    // Short histories with no race come first, because only their failures shrink quickly and fully.
    for (cases, most_rounds, most_edits, checkpoint) in
        [(10, 5, 10, Interruption::WholeCheckpoint), (4, 250, 400, Interruption::RunningCheckpoint)]
    {
        let round = (edits(most_edits), interruption(checkpoint), vec(range(), 0..=20));
        let history = vec(round, 1..=most_rounds);
        proptest!(config(cases), |(rounds in history)| scans_agree_with_a_map(rounds));
    }
}

fn scans_agree_with_a_map(rounds: Vec<(Edits, Interruption, Vec<Range>)>) {
    let dir = tempfile::tempdir().unwrap();
    let mut open = open_in(&dir).unwrap();
    let mut model = Model::new();
    // A real store always has its counter of ids. One with no row at all is refused as damaged.
    let counter = (b"#".to_vec(), Some(Fill { byte: 0, length: 1 }));
    commit_to_both(&mut open, &mut model, vec![counter]);
    for (edits, interruption, ranges) in rounds {
        commit_to_both(&mut open, &mut model, edits);
        match interruption {
            Interruption::Nothing => {}
            Interruption::WholeCheckpoint => {
                next_checkpoint(&mut open);
                open.finish_checkpoint().unwrap();
            }
            Interruption::RunningCheckpoint => next_checkpoint(&mut open),
            Interruption::Close => {
                open.close().unwrap();
                open = open_in(&dir).unwrap();
            }
            Interruption::Kill => {
                kill(open);
                open = open_in(&dir).unwrap();
            }
        }
        for range in ranges {
            let rows = model.iter().filter(|(key, _)| range.contains(key));
            let rows = range.in_order(rows).take(range.limit);
            let expected: Rows = rows.map(|(key, value)| (key.clone(), value.clone())).collect();
            let found = open.scan(std::slice::from_ref(&range), None).unwrap();
            assert!(found == [expected], "{range:?}");
        }
    }
    assert!(everything(&open) == model);

    open.commit(model.into_keys().map(|key| (key, None)).collect()).unwrap();
    open.close().unwrap();
    let data_dir = DataDir::claim(dir.path(), Purpose::Run).unwrap();
    let sled = sled::Sled::open(&data_dir, Purpose::Run, watchdog()).unwrap();
    assert_eq!(sled.access().between(&[], &[u8::MAX]).count(), 0, "a run or a piece is left");
}

#[test]
fn each_view_stays_as_it_was_through_commits_and_checkpoints() {
    let takes_view = proptest::bool::weighted(0.2);
    let starts_checkpoint = any::<bool>();
    for (cases, most_rounds, most_edits) in [(30, 8, 30), (3, 40, 400)] {
        let round = (takes_view, edits(most_edits), starts_checkpoint);
        let history = vec(round, 1..=most_rounds);
        proptest!(config(cases), |(rounds in history)| views_stay_as_they_were(rounds));
    }
}

fn views_stay_as_they_were(rounds: Vec<(bool, Edits, bool)>) {
    let dir = tempfile::tempdir().unwrap();
    let mut open = open_in(&dir).unwrap();
    let mut model = Model::new();
    let mut views = Vec::new();
    for (takes_view, edits, starts_checkpoint) in rounds {
        if takes_view {
            views.push((open.view().unwrap(), model.clone()));
        }
        commit_to_both(&mut open, &mut model, edits);
        if starts_checkpoint {
            next_checkpoint(&mut open);
        }
        for (view, model_then) in &views {
            assert!(seen_by(&open, Some(&view.lock())) == *model_then);
        }
    }
    assert!(everything(&open) == model);
    kill(open);
}

#[test]
fn a_split_that_a_crash_cuts_short_leaves_each_row_once() {
    let dir = tempfile::tempdir().unwrap();
    let mut open = open_in(&dir).unwrap();
    let rows = |keys: &[u8]| keys.iter().map(|key| (vec![*key], Some(vec![7; 1300]))).collect();
    open.commit(rows(b"abd")).unwrap();
    let unsplit = open.runs.sled.access().get(b"}").unwrap().unwrap();
    open.commit(rows(b"ce")).unwrap();
    open.runs.apply(&Changes::from_iter(rows(b"ce"))).unwrap();
    // The lower run has been written, and the one that it was split from has not.
    open.runs.sled.access().put(b"}", Some(&unsplit)).unwrap();
    kill(open);
    assert_eq!(
        everything(&open_in(&dir).unwrap()).into_keys().flatten().collect::<Bytes>(),
        b"abcde"
    );
}

#[test]
fn the_journal_stays_short_however_much_is_committed() {
    let dir = tempfile::tempdir().unwrap();
    let mut open = open_in(&dir).unwrap();
    for _ in 0..20 {
        open.commit(vec![(b"k".to_vec(), Some(vec![7; 1 << 20]))]).unwrap();
        let length = dir.path().join("store/journal").metadata().unwrap().len();
        assert!(length < CHECKPOINT_BYTES + (2 << 20));
    }
}

/// Of 120 MB, only the last 3 are kept, and a few rows from all along the way that take little room.
#[test]
fn the_space_of_deleted_rows_is_used_again_though_other_rows_stay() {
    let dir = tempfile::tempdir().unwrap();
    let open = open_in(&dir).unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    let key = |numbers: [u32; 3]| numbers.map(u32::to_be_bytes).concat();
    for round in 0..200 {
        let mut changes = Changes::new();
        for index in 0..200 {
            let mut row = vec![0; 3000];
            rng.fill(&mut row);
            changes.insert(key([0, round, index]), Some(row));
            changes.extend(round.checked_sub(5).map(|old| (key([0, old, index]), None)));
        }
        for _ in 0..40 {
            changes.insert(key([1, rng.u32(..800), round]), Some(vec![7; 3000]));
        }
        open.runs.apply(&changes).unwrap();
    }
    let mib = dir.path().join("store/db").metadata().unwrap().len() >> 20;
    assert!(mib < 20, "sled's file has {mib} MiB");
}

/// A killed store in which sled has `k` as 0, and the journal sets it to 1, 2 and 3 in three frames of equal length.
fn three_commits() -> (tempfile::TempDir, PathBuf, Vec<u8>) {
    let dir = tempfile::tempdir().unwrap();
    let mut open = open_in(&dir).unwrap();
    for value in 0..=3 {
        open.commit(vec![(b"k".to_vec(), Some(vec![value]))]).unwrap();
    }
    let path = dir.path().join("store/journal");
    let bytes = fs::read(&path).unwrap()[..open.journal.len() as usize].to_vec();
    kill(open);
    (dir, path, bytes)
}

#[test]
fn a_torn_last_commit_is_dropped_and_the_rest_are_kept() {
    let (dir, path, bytes) = three_commits();
    let data_dir = DataDir::claim(dir.path(), Purpose::Run).unwrap();
    for cut in bytes.len() / 3 * 2..bytes.len() {
        for zeros in [0, 100] {
            fs::write(&path, [&bytes[..cut], &vec![0; zeros]].concat()).unwrap();
            assert_eq!(
                journal::read(&data_dir, true).unwrap()[&b"k"[..]],
                Some(vec![2]),
                "cut at {cut}"
            );
        }
    }
}

#[test]
fn a_journal_that_is_damaged_before_its_end_is_refused_and_kept() {
    let (dir, path, bytes) = three_commits();
    for at in 0..bytes.len() / 3 * 2 {
        let mut damaged = bytes.clone();
        damaged[at] ^= 1;
        fs::write(&path, &damaged).unwrap();
        let refusal = open_in(&dir).err().unwrap_or_else(|| panic!("byte {at} went unseen"));
        assert!(refusal.to_string().contains("`journal` is unreadable"), "{refusal}");
        assert_eq!(fs::read(&path).unwrap(), damaged);
    }
}

#[test]
fn after_a_crash_in_a_checkpoint_the_newer_journal_wins() {
    let (dir, path, bytes) = three_commits();
    let (older, newer) = bytes.split_at(bytes.len() / 3);
    fs::write(path.with_extension("previous"), older).unwrap();
    fs::write(&path, newer).unwrap();
    for _ in 0..2 {
        assert_eq!(everything(&open_in(&dir).unwrap())[&b"k"[..]], [3]);
    }
}

#[test]
fn a_checkpoint_that_fails_halts_the_store_at_once_and_keeps_its_journal() {
    let (dir, ..) = three_commits();
    let watchdog = watchdog();
    let mut open = Open::new(dir.path(), Purpose::Run, watchdog.clone()).unwrap();
    open.commit(vec![(b"k".to_vec(), Some(vec![4]))]).unwrap();
    let (runs, obstacle) = (open.runs.clone(), dir.path().join("store/journal.spare"));
    let held_up = runs.sled.access();
    open.start_checkpoint().unwrap();
    fs::create_dir(&obstacle).unwrap();
    drop(held_up);
    drop(runs);
    assert!(matches!(futures::executor::block_on(watchdog.halt.wait()), Error::Storage(_)));
    open.close().unwrap_err();
    assert!(dir.path().join("store/journal.previous").exists());

    fs::remove_dir(obstacle).unwrap();
    assert_eq!(everything(&open_in(&dir).unwrap())[&b"k"[..]], [4]);
}

#[test]
fn a_store_misses_its_journal_from_its_first_commit_on() {
    let (dir, path, _) = three_commits();
    fs::remove_file(path).unwrap();
    assert!(open_in(&dir).err().unwrap().to_string().contains("journal is missing"));
}

#[test]
fn a_relative_directory_is_resolved_once() {
    let dir = tempfile::tempdir().unwrap();
    let up: PathBuf = std::env::current_dir().unwrap().components().skip(1).map(|_| "..").collect();
    let relative = up.join(dir.path().components().skip(1).collect::<PathBuf>());
    assert!(DataDir::claim(&relative, Purpose::Run).unwrap().path().is_absolute());
}
