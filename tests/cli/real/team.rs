//! A team in a git repository, with a lead that the test plays and one real member.

use std::{fs, io::Write, path::PathBuf, process::Command};

use super::{
    agents,
    model::{Call, Model},
};
use crate::rig::*;

/// The first turn's `team_spawn` makes this thread.
pub const MEMBER: &str = "th_3";

pub struct Team {
    pub project: Project,
    pub model: Model,
    agent: &'static str,
}

impl Team {
    /// `settings` go in the member's table of the config file. One failed attempt parks a thread.
    pub fn new(agent: &'static str, settings: &str) -> Self {
        let (project, model) =
            (Project::new("max_attempts = 1", "permissions = 'allow'"), Model::start());
        let mut config =
            fs::File::options().append(true).open(project.path("teamwake.toml")).unwrap();
        let table = agents::table(agent, settings, &model.url, project.dir.path());
        config.write_all(table.as_bytes()).unwrap();
        let team = Self { project, model, agent };
        team.git(&["init"]);
        team.commit("README.md", "A project\n");
        team
    }

    fn git(&self, args: &[&str]) {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=t", "-c", "user.email=t@example.invalid"]).args(args);
        stdout(&git.current_dir(self.project.path("work")).output().unwrap());
    }

    pub fn commit(&self, name: &str, content: &str) {
        fs::write(self.project.path("work").join(name), content).unwrap();
        self.git(&["add", name]);
        self.git(&["commit", "-m", name]);
    }

    /// Starts the server. The lead spawns the member `bob`, with these further arguments, and ends
    /// its turn. Returns the member's worktree.
    pub fn start(&mut self, mut arguments: Value) -> PathBuf {
        self.project.serve();
        let (lead, _) = self.project.begin(json!({"cwd": self.project.path("work")}));
        let lead = self.project.agents.turn(&lead);
        lead.call("team_create", json!({"name": "crew"}));
        for (name, value) in [("name", "bob"), ("prompt", "Do the job"), ("agent", self.agent)] {
            arguments[name] = value.into();
        }
        let spawned = lead.call("team_spawn", arguments);
        assert_eq!(spawned["thread"], MEMBER);
        lead.finish("Bob is on it.");
        text(&spawned["worktree"]["path"]).into()
    }

    /// The member's next call to the model.
    #[track_caller]
    pub fn call(&self) -> Call {
        self.model.next("bob")
    }

    /// The lead's next turn.
    #[track_caller]
    pub fn wake(&self) -> Turn {
        self.project.agents.turn("th_1")
    }

    /// The lead's next turn. Until then the model says `reply`, if the agent goes on to call it.
    #[track_caller]
    pub fn wake_after(&self, reply: &str) -> Turn {
        eventually("the lead is woken", || {
            if let Some(call) = self.model.take("called `bob`") {
                call.say(reply);
            }
            (self.project.agents.untaken_turns() > 0).then(|| self.wake())
        })
    }

    /// All that the host has been warned of about the member.
    pub fn warnings(&self) -> String {
        let events = self.project.events("session-warning");
        events.iter().filter(|event| event["thread"] == MEMBER).map(Value::to_string).collect()
    }

    /// Waits for the member to ask the host for permission, and gives it. Returns what it asked.
    #[track_caller]
    pub fn approve(&self) -> String {
        let approval = eventually("the member asks for permission", || {
            self.project.get("/v1/approvals")["approvals"].get(0).cloned()
        });
        self.project.output(&["approve", &text(&approval["id"])]);
        approval["action"].to_string()
    }
}
