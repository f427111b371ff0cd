//! What a scenario is run on: a host, a runtime and functions, in the processes that a setup has.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    patience::eventually,
    proxy::Proxy,
    puppet::{Puppet, Turn},
    rust_puppet,
};

pub const TOKEN: &str = "the-token-of-the-host";
pub const WORKER_TOKEN: &str = "the-token-of-workers";
const BINARY: &str = env!("CARGO_BIN_EXE_teamwake");

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Language {
    Python,
    TypeScript,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Setup {
    /// One puppet is the host and embeds the runtime. Another is a worker with the functions.
    Rust,
    /// One puppet, which starts its own server.
    Start(Language),
    /// One puppet, which connects to a server and knows of a second address.
    Connect(Language),
}

pub struct Subject {
    setup: Setup,
    lease_s: u64,
    /// The process that has the runtime, unless an SDK has started that.
    runtime: Option<Arc<Puppet>>,
    functions: Option<Arc<Puppet>>,
    /// The first leads to the runtime. The other leads nowhere, until that is killed.
    addresses: [Proxy; 2],
    dir: TempDir,
}

impl Subject {
    /// Its lease is so long that no busy machine makes it lapse.
    pub fn new(setup: Setup) -> Self {
        Self::with_lease(setup, 600)
    }

    pub fn with_lease(setup: Setup, lease_s: u64) -> Self {
        let (dir, addresses) = (TempDir::new().unwrap(), [Proxy::to(0), Proxy::to(0)]);
        let mut subject = Self { setup, lease_s, runtime: None, functions: None, addresses, dir };
        subject.start_runtime();
        subject.start_functions();
        subject
    }

    pub fn host(&self) -> &Arc<Puppet> {
        let host = if self.setup == Setup::Rust { &self.runtime } else { &self.functions };
        host.as_ref().unwrap()
    }

    pub fn functions(&self) -> &Arc<Puppet> {
        self.functions.as_ref().unwrap()
    }

    pub fn network(&self) -> &Proxy {
        &self.addresses[0]
    }

    #[track_caller]
    pub fn try_to(&self, op: &str, order: Value) -> Result<Value, String> {
        self.host().answer(self.host().send(op, order))
    }

    #[track_caller]
    pub fn does(&self, op: &str, order: Value) -> Value {
        self.try_to(op, order).unwrap()
    }

    /// A new root, its request, and its first turn. The agents are `plain` and `checked`.
    #[track_caller]
    pub fn begin(&self, agent: &str) -> (Value, Value, Turn) {
        let thread = self.does("create_thread", json!({"agent": agent}));
        let request = self.prompt(&thread, "begin");
        let turn = self.turn(&thread);
        (thread, request, turn)
    }

    #[track_caller]
    pub fn prompt(&self, thread: &Value, text: &str) -> Value {
        self.does("prompt", json!({"thread": thread, "text": text, "steer": false}))
    }

    #[track_caller]
    pub fn turn(&self, thread: &Value) -> Turn {
        let given = self.functions().notice("turn", |turn| turn["thread"]["id"] == *thread);
        Turn { puppet: self.functions().clone(), given }
    }

    /// Its status and its text.
    #[track_caller]
    pub fn outcome(&self, request: &Value) -> (String, String) {
        let outcome = self.does("outcome", json!({"request": request}));
        (outcome["status"].as_str().unwrap().into(), outcome["text"].as_str().unwrap().into())
    }

    #[track_caller]
    pub fn completes(&self, request: &Value, text: &str) {
        assert_eq!(self.outcome(request), ("completed".into(), text.into()));
    }

    #[track_caller]
    pub fn reaches(&self, thread: &Value, status: &str) {
        let has_it = || self.does("info", json!({"thread": thread}))["status"] == status;
        eventually(&format!("{thread} is {status}"), || has_it().then_some(()));
    }

    /// With SIGKILL. An SDK starts its own server again; any other comes back at the second address.
    pub fn kill_runtime(&mut self) {
        let Some(runtime) = &self.runtime else {
            let kill = format!("kill -KILL {}", self.server_file().unwrap()["pid"]);
            return assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        };
        runtime.kill();
        self.network().lead_to(0);
        self.addresses.swap(0, 1);
        self.start_runtime();
    }

    /// With SIGKILL, and starts them again at once.
    pub fn kill_functions(&mut self) {
        self.functions().kill();
        self.start_functions();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn server_file(&self) -> Option<Value> {
        fs::read_to_string(self.path("data/server.json")).ok()?.parse().ok()
    }

    fn start_runtime(&mut self) {
        let (runtime, url) = match self.setup {
            Setup::Start(_) => return,
            Setup::Rust => {
                let settings = json!({"data_dir": self.path("data"), "lease_s": self.lease_s});
                let runtime = Puppet::spawn(self.puppet(&settings));
                let url = runtime.notice("ready", |_| true);
                (runtime, url)
            }
            Setup::Connect(_) => {
                let _ = fs::remove_file(self.path("data/server.json"));
                let runtime = Puppet::spawn(self.server());
                (runtime, eventually("the server listens", || self.server_file())["url"].take())
            }
        };
        let (_, port) = url.as_str().unwrap().rsplit_once(':').unwrap();
        self.network().lead_to(port.parse().unwrap());
        self.runtime = Some(runtime);
    }

    fn start_functions(&mut self) {
        let urls = self.addresses.each_ref().map(|to| format!("http://127.0.0.1:{}", to.port()));
        let settings = match self.setup {
            Setup::Start(_) => json!({"data_dir": self.path("data"), "binary": BINARY}),
            _ => json!({"urls": urls, "token": TOKEN, "worker_token": WORKER_TOKEN}),
        };
        let functions = Puppet::spawn(self.puppet(&settings));
        functions.notice("ready", |_| true);
        self.functions = Some(functions);
    }

    fn server(&self) -> Command {
        let config = format!(
            "lease = '{}s'\nbatch_window = '10ms'\nagents.plain.remote = true\n\
             agents.checked = {{ remote = true, remote_check = true, may_spawn = [] }}",
            self.lease_s
        );
        for (name, text) in [("teamwake.toml", &*config), ("host", TOKEN), ("worker", WORKER_TOKEN)]
        {
            fs::write(self.path(name), text).unwrap();
        }
        let mut command = Command::new(BINARY);
        command.args(["serve", "--data=data", "--token-file=host", "--worker-token-file=worker"]);
        command.current_dir(self.dir.path()).env_remove("TEAMWAKE_STORE").stderr(self.log());
        command
    }

    fn puppet(&self, settings: &Value) -> Command {
        let checkout = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut command;
        match self.setup {
            Setup::Rust => command = Command::new(std::env::current_exe().unwrap()),
            Setup::Start(Language::Python) | Setup::Connect(Language::Python) => {
                command = Command::new(checkout.join("target/python/bin/python"));
                command.arg(checkout.join("sdk/python/tests/puppet.py"));
            }
            Setup::Start(Language::TypeScript) | Setup::Connect(Language::TypeScript) => {
                command = Command::new("node");
                command.args(["--import=tsx", "test/puppet.ts"]);
                command.current_dir(checkout.join("sdk/typescript"));
            }
        }
        command.env(rust_puppet::SETTINGS, settings.to_string()).stderr(self.log());
        command
    }

    fn log(&self) -> Stdio {
        fs::File::options().create(true).append(true).open(self.path("log")).unwrap().into()
    }
}

impl Drop for Subject {
    fn drop(&mut self) {
        for puppet in self.functions.iter().chain(&self.runtime) {
            puppet.kill();
        }
        if std::thread::panicking() {
            eprintln!("{}", fs::read_to_string(self.path("log")).unwrap_or_default());
        } else if matches!(self.setup, Setup::Start(_)) {
            eventually("the server ends with its parent", || {
                self.server_file().is_none().then_some(())
            });
        }
    }
}
