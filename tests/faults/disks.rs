//! The faults that need a file system of their own, and so root.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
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
    let (cuts, mut acknowledged, mut largest) = (count("TEAMWAKE_POWER_CUTS", 2), 0, 0);
    for _ in 0..cuts {
        let scratch = tempfile::tempdir().unwrap();
        let (image, copy) = (scratch.path().join("image"), scratch.path().join("copy"));
        fs::File::create(&image).unwrap().set_len(512 << 20).unwrap();
        run("mkfs.ext4", &["-q"], &[&image]);
        let before = Mount::new(&["-o", "loop,commit=600"], &image, scratch.path().join("before"));

        let victim = Victim::start(&before.0.join("data"), true);
        victim.wait_for_lines(fastrand::usize(30..150));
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

pub fn full_disk() {
    let scratch = tempfile::tempdir().unwrap();
    let disk = Mount::new(
        &["-t", "tmpfs", "-o", "size=3m"],
        Path::new("none"),
        scratch.path().join("disk"),
    );
    let lines = Victim::start(&disk.0, false).finish();
    let said: Vec<_> = lines.iter().filter(|line| line.ends_with(" storage")).collect();
    assert_eq!(said, ["failed storage", "then storage", "shutdown storage"]);
    assert!(lines.iter().any(|line| line.starts_with("archived")));

    run("mount", &["-o", "remount,size=200m"], &[&disk.0]);
    audit(&disk.0, &lines);
}
