//! A PostgreSQL of a test's own, on a loopback port. It needs the server's programs, and no root.

#![allow(dead_code, reason = "each test target uses a part")]

use std::{
    fs,
    io::Write,
    net::TcpListener,
    os::unix::{fs::chown, process::CommandExt},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;

/// It trusts the superuser `teamwake`. It is stopped when this is dropped, or the test is killed.
pub struct Postgres {
    port: u16,
    dir: TempDir,
    /// The user and group to run as. PostgreSQL refuses to run as root.
    owner: Option<(u32, u32)>,
    /// Stops the server once its standard input closes.
    guard: Option<Child>,
}

impl Postgres {
    pub fn start() -> Self {
        let server = Self::empty();
        run(server.program("initdb").args(["-D", "db", "-A", "trust", "-U", "teamwake", "-N"]));
        // A test crashes the server at most, never the machine.
        server.append("postgresql.conf", "fsync = off");
        server.resume();
        server
    }

    /// A read-only server that follows this one, asynchronously.
    pub fn replica(&self) -> Self {
        let replica = Self::empty();
        let copy = ["-D", "db", "-R", "-N", "-c", "fast", "-d", &self.url()];
        run(replica.program("pg_basebackup").args(copy));
        replica.resume();
        replica
    }

    fn empty() -> Self {
        let owner = rustix::process::geteuid().is_root().then(|| (id("-u"), id("-g")));
        let mut server =
            Self { port: free_port(), dir: TempDir::new().unwrap(), owner, guard: None };
        server.take_over(server.dir.path().into());
        let mut guard = server.as_owner(Command::new("sh"));
        guard.args(["-c", r#"read _; "$0" -D db -m immediate stop; rm -rf "$PWD""#]);
        guard.arg(programs().join("pg_ctl")).stdout(Stdio::null()).stderr(Stdio::null());
        // In a group of its own, so that it outlives a Ctrl-C.
        server.guard = Some(guard.stdin(Stdio::piped()).process_group(0).spawn().unwrap());
        server
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        Self::url_at(self.port)
    }

    /// The URL of a server, or of a proxy in front of one.
    pub fn url_at(port: u16) -> String {
        format!("postgres://teamwake@127.0.0.1:{port}/postgres")
    }

    /// The directory of its Unix socket.
    pub fn socket_dir(&self) -> PathBuf {
        self.dir.path().into()
    }

    /// Starts it again after [`stop`](Self::stop) or [`kill`](Self::kill).
    pub fn resume(&self) {
        let options = format!("-p {} -h 127.0.0.1 -k '{}'", self.port, self.dir.path().display());
        let started = self.pg_ctl().args(["-l", "log", "-o", &options, "start"]).output().unwrap();
        let log = || fs::read_to_string(self.dir.path().join("log")).unwrap_or_default();
        assert!(started.status.success(), "PostgreSQL did not start: {}", log());
    }

    pub fn stop(&self) {
        run(self.pg_ctl().args(["-m", "fast", "stop"]));
    }

    /// A crash: it has to recover at its next start.
    pub fn kill(&self) {
        run(self.pg_ctl().args(["-m", "immediate", "stop"]));
    }

    pub fn restart(&self) {
        self.stop();
        self.resume();
    }

    /// Makes a replica the primary.
    pub fn promote(&self) {
        run(self.pg_ctl().arg("promote"));
    }

    /// Runs statements, and returns what they print.
    pub fn sql(&self, statements: &str) -> String {
        let mut psql = self.program("psql");
        run(psql.args(["-XqAt", "-h"]).arg(self.dir.path()).args([
            "-p",
            &self.port.to_string(),
            "-U",
            "teamwake",
            "-c",
            statements,
            "postgres",
        ]))
    }

    /// Writes a file of its data directory, such as `pg_hba.conf`. It counts from the next start.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.dir.path().join("db").join(name);
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
        self.take_over(path);
    }

    pub fn append(&self, name: &str, lines: &str) {
        let file = fs::File::options().append(true).open(self.dir.path().join("db").join(name));
        writeln!(file.unwrap(), "{lines}").unwrap();
    }

    fn take_over(&self, path: PathBuf) {
        if let Some((user, group)) = self.owner {
            chown(path, Some(user), Some(group)).unwrap();
        }
    }

    fn pg_ctl(&self) -> Command {
        let mut command = self.program("pg_ctl");
        command.args(["-D", "db"]);
        command
    }

    fn program(&self, name: &str) -> Command {
        self.as_owner(Command::new(programs().join(name)))
    }

    fn as_owner(&self, mut command: Command) -> Command {
        if let Some((user, group)) = self.owner {
            command.uid(user).gid(group);
        }
        // No `PG…` variable of the user's may point it at another server.
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.current_dir(self.dir.path());
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if let Some(mut guard) = self.guard.take() {
            // This closes its standard input first.
            let _ = guard.wait();
        }
    }
}

pub fn is_installed() -> bool {
    initdb().is_some()
}

fn programs() -> PathBuf {
    initdb().expect("PostgreSQL's `initdb` is not installed").parent().unwrap().into()
}

/// The one on the `PATH`, or else Debian's newest.
fn initdb() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut debian: Vec<_> = versions.map(|version| version.path().join("bin")).collect();
    debian.sort();
    let mut dirs = std::env::split_paths(&path).chain(debian.into_iter().rev());
    // It may be a link, which the other programs lack.
    dirs.find_map(|dir| dir.join("initdb").canonicalize().ok())
}

/// One below the ports that the system hands out, so that it stays free while the server is down.
pub fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| fastrand::u16(20_000..32_000));
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

fn id(kind: &str) -> u32 {
    run(Command::new("id").args([kind, "postgres"])).parse().unwrap()
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}
