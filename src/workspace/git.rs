//! Running `git`. No shell is involved, and no argument comes from an agent unchecked.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};

use crate::domain::{Error, Result};

/// These would point git at the repository of whatever started the host, such as a git hook.
const FOREIGN: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

/// A command that hangs, in a hook for example, would keep its repository locked for good.
const DEADLINE: Duration = Duration::from_secs(10 * 60);

#[derive(Debug, Clone)]
pub(super) struct Git {
    dir: PathBuf,
    index: Option<PathBuf>,
}

impl Git {
    pub fn at(dir: &Path) -> Self {
        Self { dir: dir.into(), index: None }
    }

    /// Runs git to its end, whatever its exit code.
    pub fn output(
        &self,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: &[u8],
    ) -> Result<Output> {
        let mut command = Command::new("git");
        command
            .arg("-C")
            .arg(&self.dir)
            .args(["-c", "core.splitIndex=false"])
            .args(args)
            .env("LC_ALL", "C")
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_LITERAL_PATHSPECS", "1");
        for name in FOREIGN {
            command.env_remove(name);
        }
        if let Some(index) = &self.index {
            command.env("GIT_INDEX_FILE", index);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Ctrl-C at the host's terminal must not cut a merge in half.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let output = command.spawn().and_then(|child| feed_and_wait(child, input));
        output.map_err(|error| Error::Git(format!("cannot run git: {error}")))
    }

    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<u8>> {
        succeeded(self.output(args, &[])?)
    }

    pub fn line(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        let line = String::from_utf8(self.run(args)?)
            .map_err(|_| Error::Git("a path is not valid UTF-8".into()))?;
        Ok(line.strip_suffix('\n').unwrap_or(&line).to_owned())
    }

    /// Runs a command that says "no" with exit code 1. Returns its answer and its output.
    pub fn test(
        &self,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<(bool, Vec<u8>)> {
        let output = self.output(args, &[])?;
        if output.status.code() == Some(1) {
            return Ok((false, output.stdout));
        }
        Ok((true, succeeded(output)?))
    }

    /// The commit that a name stands for, if it exists.
    pub fn commit(&self, name: &str) -> Result<Option<String>> {
        let (exists, id) =
            self.test(["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")])?;
        Ok(exists.then(|| String::from_utf8_lossy(&id).trim().to_owned()))
    }

    pub fn head(&self) -> Result<String> {
        self.commit("HEAD")?
            .ok_or_else(|| Error::Git(format!("{} has no commit", self.dir.display())))
    }

    pub fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        let (is_ancestor, _) = self.test(["merge-base", "--is-ancestor", older, newer])?;
        Ok(is_ancestor)
    }

    /// The paths that differ between two trees.
    pub fn changes(&self, from: &str, to: &str) -> Result<BTreeSet<String>> {
        Ok(fields(&self.run(["diff-tree", "-r", "-z", "--name-only", "--no-renames", from, to])?)
            .collect())
    }

    /// A commit, on top of HEAD, of the files as they are now. No branch, index or file changes.
    pub fn snapshot(&self) -> Result<String> {
        let index = PathBuf::from(self.line([
            "rev-parse",
            "--path-format=absolute",
            "--git-path",
            "index",
        ])?);
        let scratch = index.with_file_name(format!("teamwake-index-{}", fastrand::u64(..)));
        let git = Self { dir: self.dir.clone(), index: Some(scratch.clone()) };
        // git trusts an entry by comparing its time with the index file's, so that time is kept.
        let copy = || {
            fs::copy(&index, &scratch)?;
            File::options().write(true).open(&scratch)?.set_modified(index.metadata()?.modified()?)
        };
        let tree = copy()
            .map_err(|error| Error::Git(format!("cannot copy {}: {error}", index.display())))
            .and_then(|()| {
                git.run(["add", "--all"])?;
                git.line(["write-tree"])
            });
        let _ = fs::remove_file(scratch);
        self.commit_tree(&tree?, "HEAD")
    }

    /// A commit that no branch points to.
    pub fn commit_tree(&self, tree: &str, parent: &str) -> Result<String> {
        let identity = ["-c", "user.name=teamwake", "-c", "user.email=teamwake@localhost"];
        self.line(identity.into_iter().chain([
            "commit-tree",
            "--no-gpg-sign",
            "-m",
            "Snapshot",
            "-p",
            parent,
            tree,
        ]))
    }
}

/// Writes `input` to a command and collects its output. At the [`DEADLINE`] it is killed.
fn feed_and_wait(mut child: Child, input: &[u8]) -> io::Result<Output> {
    let stdin = child.stdin.take();
    let pid = child.id();
    let (report_end, ended) = mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            if let Some(mut stdin) = stdin {
                // If git stops reading, its exit status says why.
                let _ = stdin.write_all(input);
            }
        });
        scope.spawn(move || {
            if ended.recv_timeout(DEADLINE) == Err(RecvTimeoutError::Timeout) {
                kill_group(pid);
            }
        });
        let output = child.wait_with_output();
        let _ = report_end.send(());
        output
    })
}

#[cfg(all(unix, feature = "git"))]
fn kill_group(leader: u32) {
    use rustix::process::{Pid, Signal, kill_process_group};
    if let Some(leader) = leader.try_into().ok().and_then(Pid::from_raw) {
        let _ = kill_process_group(leader, Signal::KILL);
    }
}

#[cfg(not(all(unix, feature = "git")))]
fn kill_group(_: u32) {}

pub(super) fn succeeded(output: Output) -> Result<Vec<u8>> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said: String = String::from_utf8_lossy(&output.stderr).trim().chars().take(1000).collect();
    Err(Error::Git(if said.is_empty() { output.status.to_string() } else { said }))
}

/// The mode that git gives a nested repository, such as a submodule.
pub(super) const NESTED_REPOSITORY: &str = "160000";
/// The mode that a diff gives a path on the side where it does not exist.
pub(super) const ABSENT: &str = "000000";

/// The fields of output that was asked for with `-z`.
pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = String> {
    output
        .split(|byte| *byte == 0)
        .filter(|field| !field.is_empty())
        .map(|field| String::from_utf8_lossy(field).into_owned())
}
