//! An agent's process: its pipes, and what it said outside the protocol.

use std::{
    collections::VecDeque,
    ffi::OsString,
    io,
    path::Path,
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::{Sink, SinkExt, Stream, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio_util::{
    codec::{
        AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead, FramedWrite, LinesCodec,
        LinesCodecError,
    },
    task::AbortOnDropHandle,
};

use super::{
    AcpAgent,
    environment::Environment,
    messages::{Line, Reader},
    opencode,
    redact::Redactor,
    tree::{MARK, Tree},
};
use crate::{
    domain::prefix,
    provider::{ProviderError, SessionContext},
};

/// The longest message. One can hold a whole file, or an image in base 64.
const LINE_BYTES: usize = 32 << 20;
const STDERR_LINE_BYTES: usize = 64 << 10;
/// How many stray lines are kept for an error message, and how many bytes of each.
const STRAY_LINES: usize = 8;
const STRAY_LINE_BYTES: usize = 300;

pub(super) struct Process {
    pub tree: Tree,
    pub child: Watched,
    /// Whether it has been set up to ask before it acts, although no mode of its own says so.
    pub asks_in_every_mode: bool,
}

/// The part of a process that tells when and how it ended.
pub(super) struct Watched {
    child: Child,
    has_closed_stdin: Arc<AtomicBool>,
    _stderr: AbortOnDropHandle<()>,
}

/// The last lines of stderr, and of stdout that were not messages.
#[derive(Clone)]
pub(super) struct Stray {
    lines: Arc<Mutex<VecDeque<String>>>,
    redactor: Arc<Redactor>,
}

impl Stray {
    pub fn new(redactor: Arc<Redactor>) -> Self {
        Self { lines: Arc::default(), redactor }
    }

    fn keep(&self, line: &str) {
        if line.trim().is_empty() {
            return;
        }
        // Redacted before it is cut, so that no cut leaves half a secret.
        let line = prefix(self.redactor.diagnostic(line).trim_end(), STRAY_LINE_BYTES).to_owned();
        tracing::debug!(line, "an agent printed");
        let mut lines = self.lines.lock();
        if lines.len() == STRAY_LINES {
            lines.pop_front();
        }
        lines.push_back(line);
    }

    /// Adds those lines to the cause of a failure.
    pub fn explain(&self, cause: &str) -> String {
        let lines = Vec::from(self.lines.lock().clone());
        if lines.is_empty() {
            cause.into()
        } else {
            format!("{cause}. It last printed:\n{}", lines.join("\n"))
        }
    }
}

pub(super) type Outgoing = std::pin::Pin<Box<dyn Sink<String, Error = io::Error> + Send>>;
pub(super) type Incoming = std::pin::Pin<Box<dyn Stream<Item = io::Result<String>> + Send>>;

pub(super) async fn spawn(
    agent: &AcpAgent,
    context: &SessionContext,
    cwd: &Path,
    stray: &Stray,
) -> Result<(Process, Outgoing, Incoming), ProviderError> {
    let program = agent.command.first();
    let program = program.ok_or_else(|| ProviderError::fatal("the agent's command is empty"))?;
    let mut tree = Tree::new(context.store());
    let mut environment = Environment::new(agent, context, cwd);
    environment.set(MARK, tree.mark());
    let mut asks_in_every_mode = false;
    if context.is_restricted
        && let Some(words) = opencode::settings_command(&agent.command)
    {
        let print_settings = command(&words, &environment, cwd);
        match opencode::make_ask(&mut environment, print_settings).await {
            Ok(()) => asks_in_every_mode = true,
            Err(error) => tracing::warn!(%error, "OpenCode cannot be made to ask for permission"),
        }
    }
    let mut command = command(&agent.command, &environment, cwd);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());

    let mut child = command.spawn().map_err(|error| {
        let message = format!("cannot run `{}`: {error}", program.display());
        match error.kind() {
            io::ErrorKind::NotFound => ProviderError::fatal(format!(
                "{message}; install it, or correct the agent's command"
            )),
            io::ErrorKind::PermissionDenied | io::ErrorKind::InvalidInput => {
                ProviderError::fatal(message)
            }
            _ => ProviderError::retryable(message),
        }
    })?;
    if let Some(pid) = child.id() {
        tree.adopt(pid);
    }
    let (Some(stdin), Some(stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(ProviderError::retryable("the agent's pipes were not opened"));
    };

    let stderr = tokio::spawn(read_stderr(stderr, stray.clone()));
    let incoming = incoming(stdout, stray.clone());
    let has_closed_stdin = Arc::new(AtomicBool::new(false));
    let outgoing = outgoing(stdin, has_closed_stdin.clone());
    let child = Watched { child, has_closed_stdin, _stderr: AbortOnDropHandle::new(stderr) };
    Ok((Process { tree, child, asks_in_every_mode }, outgoing, incoming))
}

/// `words` must not be empty.
fn command(words: &[OsString], environment: &Environment, cwd: &Path) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).current_dir(cwd);
    environment.apply(&mut command);
    // Out of the terminal's group, so that Ctrl-C reaches the host and not its agents.
    #[cfg(unix)]
    command.process_group(0);
    command
}

/// The agent's messages. One that cannot be read is an error, which ends the connection.
fn incoming(stdout: ChildStdout, stray: Stray) -> Incoming {
    let mut reader = Reader::default();
    let read = move |line: String| match reader.read(&line) {
        Line::Messages(messages) => messages.into_iter().map(Ok).collect(),
        Line::Log => {
            stray.keep(&line);
            Vec::new()
        }
        Line::Unreadable(cause) => {
            stray.keep(&line);
            let cause = stray.redactor.diagnostic(&cause);
            let cause = prefix(&cause, STRAY_LINE_BYTES);
            vec![Err(io::Error::other(format!("it sent a message that cannot be read: {cause}")))]
        }
    };
    Box::pin(lines(stdout, LINE_BYTES).map_ok(read).map_ok(futures::stream::iter).try_flatten())
}

/// An agent blocks once this pipe is full, so it is read to its end whatever it holds.
async fn read_stderr(mut stderr: ChildStderr, stray: Stray) {
    loop {
        let keep = |line: String| {
            stray.keep(&line);
            std::future::ready(Ok(()))
        };
        match lines(&mut stderr, STDERR_LINE_BYTES).try_for_each(keep).await {
            // A line was too long. Go on with what follows.
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {}
            Ok(()) | Err(_) => return,
        }
    }
}

/// The ACP crate keeps only the text of an I/O error. So a broken pipe is noted here, in
/// `has_closed_stdin`, while the error still has its kind.
fn outgoing(stdin: ChildStdin, has_closed_stdin: Arc<AtomicBool>) -> Outgoing {
    let lines = FramedWrite::new(stdin, LinesCodec::new());
    Box::pin(SinkExt::<String>::sink_map_err(lines, move |error| {
        if let LinesCodecError::Io(error) = &error
            && error.kind() == io::ErrorKind::BrokenPipe
        {
            has_closed_stdin.store(true, Ordering::Relaxed);
        }
        io::Error::other(error)
    }))
}

fn lines(
    pipe: impl tokio::io::AsyncRead,
    longest: usize,
) -> impl Stream<Item = io::Result<String>> {
    let codec = AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), longest);
    FramedRead::new(pipe, codec).then(move |line| async move {
        // One read can hold thousands of lines, which must not starve the other tasks.
        tokio::task::coop::consume_budget().await;
        match line {
            Ok(line) => Ok(String::from_utf8_lossy(&line).into_owned()),
            Err(AnyDelimiterCodecError::Io(error)) => Err(error),
            Err(AnyDelimiterCodecError::MaxChunkLengthExceeded) => Err(io::Error::new(
                io::ErrorKind::InvalidData,
                format!("it printed a line of more than {} MiB", longest >> 20),
            )),
        }
    })
}

impl Watched {
    /// Whether a write to the process has met a broken pipe.
    pub fn has_closed_stdin(&self) -> bool {
        self.has_closed_stdin.load(Ordering::Relaxed)
    }
    /// Waits for the exit, and a moment more for what the process printed last.
    pub async fn exit(&mut self) -> String {
        let status = self.child.wait().await;
        tokio::time::sleep(Duration::from_millis(100)).await;
        match status {
            Ok(status) => format!("the agent ended ({status})"),
            Err(error) => format!("the agent was lost: {error}"),
        }
    }
}
