//! A project directory, a server on it, and agent processes that the test plays.

mod agent;
#[path = "../../patience/mod.rs"]
mod patience;
mod peer;
mod terminal;

use std::{
    fs,
    path::PathBuf,
    process::{Child, Command, Output, Stdio},
};

pub use agent::{Agents, Turn, command_call};
pub use patience::{PATIENCE, eventually};
pub use peer::Peer;
pub use serde_json::{Value, json};
use tempfile::TempDir;
pub use terminal::Terminal;

pub fn teamwake() -> Command {
    Command::new(env!("CARGO_BIN_EXE_teamwake"))
}

pub fn stdout(output: &Output) -> String {
    assert!(output.status.success(), "{}", stderr(output));
    String::from_utf8(output.stdout.clone()).unwrap()
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8(output.stderr.clone()).unwrap()
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).to_owned()
}

/// Whether a process is running. A zombie is not.
pub fn is_alive(pid: u32) -> bool {
    let state =
        Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

pub fn client() -> ureq::Agent {
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
    config.timeout_global(Some(PATIENCE)).build().into()
}

/// Sends a request, which is a `POST` if it has a body, and returns the status and the JSON.
pub fn request(url: &str, headers: &[(&str, &str)], body: Option<&str>) -> (u16, Value) {
    let method = if body.is_some() { "POST" } else { "GET" };
    let mut builder = ureq::http::Request::builder().uri(url).method(method);
    for (name, value) in headers {
        builder = builder.header(*name, *value);
    }
    let mut response = client().run(builder.body(body.unwrap_or_default()).unwrap()).unwrap();
    let body = response.body_mut().read_to_string().unwrap();
    (response.status().as_u16(), serde_json::from_str(&body).unwrap_or(body.into()))
}

/// A child process that is ended with the test.
pub struct Running(pub Option<Child>);

impl Running {
    pub fn pid(&self) -> u32 {
        self.0.as_ref().unwrap().id()
    }

    pub fn signal(&self, signal: &str) {
        Command::new("sh")
            .args(["-c", &format!("kill -{signal} {}", self.pid())])
            .status()
            .unwrap();
    }

    pub fn wait(mut self) -> Output {
        self.0.take().unwrap().wait_with_output().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.0.is_some() {
            self.signal("TERM");
        }
        if let Some(child) = self.0.take() {
            let _ = child.wait_with_output();
        }
    }
}

pub struct Project {
    server: Option<Running>,
    address: Value,
    pub agents: Agents,
    pub dir: TempDir,
    /// All of the environment that commands get, besides `PATH` and `HOME`.
    pub env: Vec<(String, String)>,
    /// More flags for [`serve`](Self::serve).
    pub flags: Vec<String>,
}

impl Project {
    /// A project whose agent `main` the test plays. `settings` goes at the top of the config file,
    /// and `more` at the end of that agent's table.
    pub fn new(settings: &str, more: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let agents = Agents::listen();
        let window = if settings.contains("batch_window") { "" } else { "batch_window = '10ms'" };
        let config = format!(
            "default_agent = 'main'\n{window}\n{settings}\n[agents.main]\ncommand = {}\n{more}",
            agents.command()
        );
        fs::create_dir(dir.path().join("work")).unwrap();
        fs::write(dir.path().join("teamwake.toml"), config).unwrap();
        Self { server: None, address: Value::Null, agents, dir, env: Vec::new(), flags: Vec::new() }
    }

    pub fn serving(settings: &str, more: &str) -> Self {
        let mut project = Self::new(settings, more);
        project.serve();
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Makes the working directory a repository with one commit.
    pub fn init_repository(&self) {
        let init = "git init -q && git -c user.name=test -c user.email=test@localhost -c commit.gpgSign=false commit -qm start --allow-empty";
        let status = Command::new("sh").args(["-c", init]).current_dir(self.path("work")).status();
        assert!(status.unwrap().success());
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = teamwake();
        command.args(args).args(["--data", "../data"]).current_dir(self.path("work"));
        if matches!(args[0], "run" | "serve") {
            command.args(["--config", "../teamwake.toml"]);
        }
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.dir.path());
        command.envs(self.env.iter().cloned()).stdin(Stdio::null());
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Running {
        Running(Some(
            self.command(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap(),
        ))
    }

    pub fn output(&self, args: &[&str]) -> String {
        stdout(&self.command(args).output().unwrap())
    }

    /// What a command that must fail says.
    #[track_caller]
    pub fn refusal(&self, args: &[&str]) -> String {
        let output = self.command(args).output().unwrap();
        assert!(!output.status.success(), "{args:?} has succeeded");
        stderr(&output)
    }

    pub fn serve(&mut self) {
        let log =
            fs::File::options().create(true).append(true).open(self.path("server.log")).unwrap();
        let mut command = self.command(&["serve", "--grace", "0s", "--log", "debug"]);
        let mut server = command.args(&self.flags).stderr(log).spawn().unwrap();
        self.address = eventually("the server is ready", || {
            assert!(server.try_wait().unwrap().is_none(), "{}", self.log());
            let address: Value =
                serde_json::from_slice(&fs::read(self.path("data/server.json")).ok()?).unwrap();
            (address["pid"] == server.id()).then_some(address)
        });
        self.server = Some(Running(Some(server)));
    }

    /// Waits until the server is no standby.
    #[allow(dead_code, reason = "only a server on PostgreSQL can be one")]
    #[track_caller]
    pub fn leads(&self) {
        eventually("the server leads", || (self.call("/health", None).0 == 200).then_some(()));
    }

    pub fn server(&self) -> &Running {
        self.server.as_ref().unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("server.log")).unwrap()
    }

    pub fn stop(&mut self, signal: &str) -> Output {
        let server = self.server.take().unwrap();
        server.signal(signal);
        server.wait()
    }

    /// Sooner than `stop`, which has to start a shell.
    pub fn kill_at_once(&mut self) {
        let mut server = self.server.take().unwrap();
        server.0.as_mut().unwrap().kill().unwrap();
        server.wait();
    }

    pub fn restart(&mut self) {
        self.kill_at_once();
        self.serve();
    }

    pub fn url(&self, path: &str) -> String {
        text(&self.address["url"]) + path
    }

    pub fn authorization(&self) -> String {
        format!("Bearer {}", text(&self.address["token"]))
    }

    pub fn call(&self, path: &str, body: Option<&str>) -> (u16, Value) {
        request(&self.url(path), &[("Authorization", &self.authorization())], body)
    }

    #[track_caller]
    fn ok(&self, path: &str, body: Option<&str>) -> Value {
        let (status, answer) = self.call(path, body);
        assert_eq!(status, 200, "{path}: {answer}");
        answer
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.ok(path, None)
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.ok(path, Some(&body.to_string()))
    }

    pub fn prompt(&self, thread: &str, prompt: &str) -> String {
        text(
            &self.post(&format!("/v1/threads/{thread}/prompt"), json!({"text": prompt}))["request"],
        )
    }

    /// A new thread with these options, and its first request.
    pub fn begin(&self, options: Value) -> (String, String) {
        let thread = text(&self.post("/v1/threads", options)["id"]);
        (thread.clone(), self.prompt(&thread, "begin"))
    }

    /// The first turn of a new thread.
    pub fn root(&self) -> Turn {
        self.agents.turn(&self.begin(json!({})).0)
    }

    pub fn member(&self, lead: &Turn, name: &str) -> Turn {
        self.agents.turn(&text(
            &lead.call("team_spawn", json!({"name": name, "prompt": "work"}))["thread"],
        ))
    }

    /// A request's status and text, once it has ended.
    pub fn outcome(&self, request: &str) -> (String, String) {
        let outcome = &self.get(&format!("/v1/requests/{request}?wait_s=55"))["outcome"];
        (text(&outcome["status"]), text(&outcome["text"]))
    }

    pub fn thread(&self, thread: &str) -> Value {
        self.get(&format!("/v1/threads/{thread}"))
    }

    #[track_caller]
    pub fn reaches(&self, thread: &str, status: &str) {
        eventually(&format!("{thread} is {status}"), || {
            (self.thread(thread)["status"] == status).then_some(())
        });
    }

    /// The stored events of this type.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let events = self.output(&["events", "--json"]);
        events
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .filter(|event: &Value| event["type"] == kind)
            .collect()
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        if std::thread::panicking() && self.path("server.log").exists() {
            eprintln!("The server's log:\n{}", self.log());
        }
    }
}
