//! Running a program with a deadline. No shell is involved.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    process::{Command, Output},
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant},
};

use crate::domain::STORE_VARIABLE;

/// A command that hangs, in a hook for example, would keep its repository locked for good.
const DEADLINE: Duration = Duration::from_secs(10 * 60);

const LOOK_EVERY: Duration = Duration::from_millis(100);

/// Says whether anybody still waits for a command.
pub(super) type IsWanted<'a> = &'a (dyn Fn() -> bool + Sync);

/// What a host may inherit from a git hook or alias that started it. These would point git at
/// another repository, or change what a pathspec means.
const FOREIGN: [&str; 10] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];

/// Hooks and filters inherit this environment, so it adds only what they too must obey.
pub(super) fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env("GIT_TERMINAL_PROMPT", "0");
    for name in FOREIGN.into_iter().chain([STORE_VARIABLE]) {
        command.env_remove(name);
    }
    // Ctrl-C at the host's terminal must not cut it in half.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command
}

/// Runs a command to its end, and writes `input` to it if its stdin is a pipe. It is killed at the
/// [`DEADLINE`], or once it is no longer wanted.
pub(super) fn run(command: Command, input: &[u8], is_wanted: IsWanted<'_>) -> io::Result<Output> {
    let began = Instant::now();
    run_while(command, input, &|| began.elapsed() < DEADLINE && is_wanted())
}

/// The same, with no deadline.
pub(super) fn run_while(
    mut command: Command,
    input: &[u8],
    is_wanted: IsWanted<'_>,
) -> io::Result<Output> {
    let mut child = command.spawn()?;
    let stdin = child.stdin.take();
    let pid = child.id();
    let (report_end, ended) = mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            if let Some(mut stdin) = stdin {
                // If it stops reading, its exit status says why.
                let _ = stdin.write_all(input);
            }
        });
        scope.spawn(move || {
            while ended.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
                if !is_wanted() {
                    return kill_group(pid);
                }
            }
        });
        let output = child.wait_with_output();
        let _ = report_end.send(());
        output
    })
}

/// The last `bytes` that a command has printed to this file, and how many came before them.
pub(super) fn tail(mut log: File, bytes: u64) -> io::Result<(String, u64)> {
    let skipped = log.metadata()?.len().saturating_sub(bytes);
    log.seek(SeekFrom::Start(skipped))?;
    let mut kept = Vec::new();
    log.take(bytes).read_to_end(&mut kept)?;
    Ok((String::from_utf8_lossy(&kept).trim().to_owned(), skipped))
}

#[cfg(unix)]
fn kill_group(leader: u32) {
    use rustix::process::{Pid, Signal, kill_process_group};
    if let Some(leader) = leader.try_into().ok().and_then(Pid::from_raw) {
        let _ = kill_process_group(leader, Signal::KILL);
    }
}

#[cfg(not(unix))]
fn kill_group(_: u32) {}
