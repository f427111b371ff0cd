//! The faults that need a file system of their own, and so root.

use std::{
    fs,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use crate::{Victim, audit, count};

fn run(program: &str, args: &[&str], paths: &[&Path]) {
    assert!(
        Command::new(program).args(args).args(paths).status().unwrap().success(),
        "{program} {args:?} failed"
    );
}

struct Mount(PathBuf);

impl Mount {
    fn new(options: &[&str], source: &Path, at: PathBuf) -> Self {
        fs::create_dir(&at).unwrap();
        run("mount", options, &[source, &at]);
        Self(at)
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        run("umount", &[], &[&self.0]);
    }
}

/// A copy of the image of a mounted file system holds what a power cut would leave: only what has
/// been synced, since the journal's own timer is set beyond the test.
pub fn power_cuts() {
    let (cuts, mut acknowledged, mut largest) = (count("TEAMWAKE_POWER_CUTS", 8), 0, 0);
    for cut in 0..cuts {
        let scratch = tempfile::tempdir().unwrap();
        let (image, copy) = (scratch.path().join("image"), scratch.path().join("copy"));
        fs::File::create(&image).unwrap().set_len(1 << 30).unwrap();
        run("mkfs.ext4", &["-q"], &[&image]);
        let before = Mount::new(&["-o", "loop,commit=600"], &image, scratch.path().join("before"));

        let victim = Victim::start(&before.0.join("data"), "large");
        victim.wait_for_lines(fastrand::usize(30..150));
        if cut % 4 != 0 {
            wait_for_overwrite(&before.0.join("data/store"));
        }
        let lines = victim.kill();
        fs::write(before.0.join("control"), "never synced").unwrap();
        run("cp", &["--sparse=always"], &[&image, &copy]);

        let after = Mount::new(&["-o", "loop"], &copy, scratch.path().join("after"));
        assert!(
            fs::read(after.0.join("control")).unwrap_or_default().is_empty(),
            "the cut was not a real one"
        );
        audit(&after.0.join("data"), &lines);
        acknowledged += lines.iter().filter(|line| line.starts_with("item")).count();
        largest += lines.iter().filter(|line| line.ends_with(" 1048576")).count();
    }
    println!("{cuts} power cuts; {acknowledged} items acknowledged, {largest} of them of 1 MiB");
}

/// Returns at the worst moment: a checkpoint has grown sled's file, and has then begun to overwrite
/// an old segment of it.
fn wait_for_overwrite(store: &Path) {
    const SEGMENT: usize = 512 << 10;
    let file = fs::File::open(store.join("db")).unwrap();
    let heads = || -> Vec<[u8; 12]> {
        let head = |at| {
            let mut head = [0; 12];
            file.read_exact_at(&mut head, at).map_or([0; 12], |()| head)
        };
        (0..file.metadata().unwrap().len()).step_by(SEGMENT).map(head).collect()
    };
    let (mut old, mut has_grown, started) = (heads(), false, Instant::now());
    loop {
        let new = heads();
        if has_grown && old.iter().zip(&new).any(|(old, new)| old != new && *old != [0; 12]) {
            return;
        }
        has_grown = store.join("journal.previous").exists() && (has_grown || new.len() > old.len());
        old = new;
        assert!(started.elapsed() < Duration::from_secs(120), "sled never reused a segment");
        std::thread::sleep(Duration::from_micros(300));
    }
}

pub fn full_disk() {
    let scratch = tempfile::tempdir().unwrap();
    let disk = Mount::new(
        &["-t", "tmpfs", "-o", "size=3m"],
        Path::new("none"),
        scratch.path().join("disk"),
    );
    let lines = Victim::start(&disk.0, "small").finish();
    let said: Vec<_> = lines.iter().filter(|line| line.ends_with(" storage")).collect();
    assert_eq!(said, ["failed storage", "then storage", "shutdown storage"]);
    assert!(lines.iter().any(|line| line.starts_with("archived")));

    run("mount", &["-o", "remount,size=200m"], &[&disk.0]);
    audit(&disk.0, &lines);
}
