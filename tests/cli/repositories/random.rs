//! Random edits by the user and two members, with merges and kills between them. Every line that
//! anybody writes is unique, and must end up in the user's directory unless its author deletes it.
//!
//! `TEAMWAKE_REPOSITORY_SEEDS=0..100` runs other seeds. A seed fixes the edits, but not the moment
//! at which a kill lands.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::*;

const USER: &str = "user";
const MEMBERS: [&str; 2] = ["alpha", "beta"];
const STEPS: usize = 24;

/// The files of a checkout, which here has no directories.
fn files(dir: &Path) -> BTreeMap<String, String> {
    let names = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().file_name());
    let names = names.map(|name| name.into_string().unwrap()).filter(|name| !name.starts_with('.'));
    names
        .filter_map(|name| Some((name.clone(), fs::read_to_string(dir.join(name)).ok()?)))
        .collect()
}

fn lines(dir: &Path) -> BTreeSet<String> {
    files(dir).values().flat_map(|text| text.lines().map(str::to_owned)).collect()
}

fn is_marker(line: &str) -> bool {
    line.starts_with(['<', '=', '>', '|'])
}

#[derive(Debug, Default)]
struct Counts {
    merges: usize,
    conflicts: usize,
    kills: usize,
    /// Kills after which the user's directory had changed, and the merge had not answered.
    kills_that_cut_a_merge: usize,
    lost_worktrees: usize,
}

struct Run<'a> {
    rng: fastrand::Rng,
    project: Project,
    team: String,
    /// Each member's thread and directory.
    members: BTreeMap<&'static str, (String, PathBuf)>,
    /// Every line that has been written and not deleted. Each starts with its author's name.
    written: BTreeSet<String>,
    /// Those that have been in the user's directory.
    arrived: BTreeSet<String>,
    numbers: std::ops::RangeFrom<usize>,
    counts: &'a mut Counts,
}

impl<'a> Run<'a> {
    fn new(seed: u64, counts: &'a mut Counts) -> Self {
        let content = |file| (0..30).map(|line| format!("start {file} {line}\n")).collect();
        let start: Vec<(&str, String)> =
            ["a", "b", "c", "d"].map(|file| (file, content(file))).into();
        let start: Vec<_> = start.iter().map(|(name, text)| (*name, text.as_str())).collect();
        let (project, team) = team_in_repository("", &start);
        let written = lines(&project.path("work"));
        let rng = fastrand::Rng::with_seed(seed);
        let (members, arrived) = (BTreeMap::new(), written.clone());
        Self { rng, project, team, members, written, arrived, numbers: 0.., counts }
    }

    fn users_dir(&self) -> PathBuf {
        self.project.path("work")
    }

    fn play(&mut self) {
        for name in MEMBERS {
            self.edit(USER, &self.users_dir());
            let (thread, dir) = spawn(&self.project, &self.team, name);
            self.project.agents.turn(&thread).finish("ready");
            self.project.reaches(&thread, "idle");
            self.members.insert(name, (thread, dir));
        }
        for _ in 0..STEPS {
            let member = MEMBERS[self.rng.usize(..2)];
            match self.rng.usize(..12) {
                0..=2 => self.edit(USER, &self.users_dir()),
                3..=5 => self.turn(member, |run, dir| run.edit(member, dir)),
                6..=7 => self.merge_and_tidy(member),
                8..=10 => {
                    self.turn(member, |run, dir| run.edit(member, dir));
                    self.kill_during_merge(member);
                }
                _ => {
                    let was_there = fs::remove_dir_all(&self.members[member].1).is_ok();
                    self.counts.lost_worktrees += usize::from(was_there);
                }
            }
            self.check_users_dir();
        }
        for member in MEMBERS {
            self.merge(member);
        }
        let cleaned = self.project.post(&format!("{}/cleanup", self.team), json!({}));
        assert_eq!(cleaned["kept"], json!([]));
        self.check_users_dir();
        assert_eq!(self.arrived, self.written);
    }

    fn check_users_dir(&mut self) {
        let found = lines(&self.users_dir());
        let lost: Vec<_> = self.arrived.difference(&found).collect();
        assert!(lost.is_empty(), "the user's directory has lost {lost:?}");
        assert!(!found.iter().any(|line| is_marker(line)), "conflict markers were merged");
        self.arrived.extend(found.intersection(&self.written).cloned());
    }

    fn turn(&mut self, member: &str, work: impl FnOnce(&mut Self, &Path)) {
        let (thread, dir) = self.members[member].clone();
        let request = self.project.prompt(&thread, "more");
        let turn = self.project.agents.turn(&thread);
        work(self, &dir);
        turn.finish("done");
        assert_eq!(self.project.outcome(&request).0, "completed");
    }

    fn edit(&mut self, author: &str, dir: &Path) {
        for _ in 0..self.rng.usize(1..6) {
            let (name, text) = self.rng.choice(files(dir)).unwrap();
            let mut content: Vec<_> = text.lines().map(str::to_owned).collect();
            let number = self.numbers.next().unwrap();
            let line = format!("{author} {number}");
            match self.rng.usize(..20) {
                0..=10 => {
                    content.insert(self.rng.usize(..=content.len()), line.clone());
                    self.written.insert(line);
                }
                11..=13 => {
                    fs::write(dir.join(format!("new-{number}")), format!("{line}\n")).unwrap();
                    self.written.insert(line);
                }
                14..=15 => {
                    if let Some(at) = content.iter().position(|line| line.starts_with(author)) {
                        let deleted = content.remove(at);
                        self.written.remove(&deleted);
                        self.arrived.remove(&deleted);
                    }
                }
                16 => {
                    fs::rename(dir.join(name), dir.join(format!("moved-{number}"))).unwrap();
                    continue;
                }
                17 if author == USER => {
                    git(dir, &format!("update-index --assume-unchanged {name}"));
                }
                _ => commit(dir),
            }
            fs::write(
                dir.join(name),
                content.iter().map(|line| format!("{line}\n")).collect::<String>(),
            )
            .unwrap();
        }
    }

    fn merge_path(&self, member: &str) -> String {
        format!("{}/members/{member}/merge", self.team)
    }

    /// On a conflict the member does as the refusal says, and keeps both sides.
    fn merge(&mut self, member: &str) {
        let before = files(&self.users_dir());
        let (status, answer) = self.project.call(&self.merge_path(member), Some("{}"));
        if status != 200 {
            assert_eq!(answer["error"]["code"], "merge_conflict", "{answer}");
            assert_eq!(files(&self.users_dir()), before, "a refused merge changed a file");
            self.counts.conflicts += 1;
            let told = text(&answer["error"]["message"]);
            let merge = told.split('`').find(|part| part.starts_with("git merge ")).unwrap();
            self.turn(member, |_, dir| resolve(dir, &merge["git ".len()..]));
            self.project.post(&self.merge_path(member), json!({}));
        }
        self.counts.merges += 1;
        self.arrived.extend(self.written.iter().filter(|line| line.starts_with(member)).cloned());
    }

    fn merge_and_tidy(&mut self, member: &str) {
        let has_worktree = self.members[member].1.exists();
        self.merge(member);
        let tidy = ["checkout .", "stash --include-untracked", "clean -fd", "reset --hard main"];
        if let Some(args) = tidy.get(self.rng.usize(..8)).filter(|_| has_worktree) {
            self.turn(member, |_, dir| assert!(git(dir, args)));
        }
    }

    /// The kill comes after a random time, or just after the user's directory begins to change.
    fn kill_during_merge(&mut self, member: &str) {
        let (dir, before) = (self.users_dir(), files(&self.users_dir()));
        let delay = Duration::from_millis(self.rng.u64(..400));
        let waits_for_change = self.rng.usize(..3) > 0;
        let call = client().post(self.project.url(&self.merge_path(member)));
        let call = call.header("Authorization", self.project.authorization());
        let merging = std::thread::spawn(move || call.send("{}").is_ok());
        if waits_for_change {
            let changed_at = || dir.metadata().unwrap().modified().unwrap();
            let began = changed_at();
            while changed_at() == began && !merging.is_finished() {
                std::thread::sleep(Duration::from_micros(100));
            }
            std::thread::sleep(delay / 16);
        } else {
            std::thread::sleep(delay);
        }
        self.project.kill_at_once();
        let answered = merging.join().unwrap();
        self.counts.kills += 1;
        self.counts.kills_that_cut_a_merge += usize::from(!answered && files(&dir) != before);
        self.project.serve();
    }
}

fn commit(dir: &Path) {
    assert!(git(dir, "add --all") && git(dir, "commit --allow-empty -m work"));
}

fn resolve(dir: &Path, merge: &str) {
    commit(dir);
    git(dir, &format!("{merge} --no-edit"));
    for (name, text) in files(dir) {
        let both_sides = text.split_inclusive('\n').filter(|line| !is_marker(line));
        fs::write(dir.join(name), both_sides.collect::<String>()).unwrap();
    }
    commit(dir);
}

#[test]
fn no_line_is_lost_to_random_edits_merges_and_kills() {
    let seeds = std::env::var("TEAMWAKE_REPOSITORY_SEEDS").unwrap_or("0..3".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let mut counts = Counts::default();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        println!("seed {seed}");
        Run::new(seed, &mut counts).play();
    }
    println!("{counts:?}");
}
