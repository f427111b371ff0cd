//! The environment of an agent's process.
//!
//! An agent names itself only once it runs, and its command may be a wrapper. So a variable that
//! one make reads is set for all.

use std::{collections::BTreeMap, ffi::OsString, path::Path};

use tokio::process::Command;

use super::{AcpAgent, gemini, opencode};
use crate::{domain::STORE_VARIABLE, provider::SessionContext};

const LOOPBACK: [&str; 3] = ["127.0.0.1", "localhost", "::1"];
const PLAIN_HTTP_PROXIES: [&str; 4] = ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];
/// When a background shell ends, Claude goes on by itself, at a time when it has no tools.
const NO_BACKGROUND_SHELLS: &str = "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS";

/// This process's environment, with changes. None removes a variable.
pub(super) struct Environment(BTreeMap<String, Option<OsString>>);

impl Environment {
    pub fn new(agent: &AcpAgent, context: &SessionContext, cwd: &Path) -> Self {
        let own = agent.env.iter().map(|(name, value)| (name.clone(), Some(value.into())));
        let mut environment = Self(own.collect());
        environment.0.entry(STORE_VARIABLE.into()).or_default();
        // Some agents trust this over their real directory.
        environment.set("PWD", cwd);
        environment.name_member(context);
        environment.exempt_loopback();
        if environment.get(NO_BACKGROUND_SHELLS).is_none() {
            environment.set(NO_BACKGROUND_SHELLS, "1");
        }
        opencode::forbid_subagents(&mut environment);
        if let Some(project) = &context.project {
            gemini::carry_trust(&mut environment, project, cwd);
        }
        environment
    }

    pub fn get(&self, name: &str) -> Option<OsString> {
        self.0.get(name).cloned().unwrap_or_else(|| std::env::var_os(name))
    }

    /// Like `get`, but an empty variable counts as unset.
    pub fn filled(&self, name: &str) -> Option<OsString> {
        self.get(name).filter(|value| !value.is_empty())
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.0.insert(name.into(), Some(value.into()));
    }

    pub fn apply(&self, command: &mut Command) {
        for (name, value) in &self.0 {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }

    fn name_member(&mut self, context: &SessionContext) {
        let member = if context.team().is_some() { context.name() } else { None };
        for (name, value) in [
            ("TEAMWAKE_TEAM", context.team()),
            ("TEAMWAKE_MEMBER", member),
            ("TEAMWAKE_BRANCH", context.branch()),
        ] {
            // The host may itself run as a member of another team. Its agents must not inherit that.
            self.0.insert(name.into(), value.map(Into::into));
        }
    }

    /// Agents send even loopback traffic to a proxy, which would get the token and could not reach
    /// the tools. Some read one spelling first and some the other, so both keep the user's entries.
    fn exempt_loopback(&mut self) {
        let (upper, lower) = (self.filled("NO_PROXY"), self.filled("no_proxy"));
        for (name, own, other) in [("NO_PROXY", &upper, &lower), ("no_proxy", &lower, &upper)] {
            let users = own.as_ref().or(other.as_ref()).map(|list| list.to_string_lossy());
            let users = users.unwrap_or_default();
            let mut hosts: Vec<_> =
                users.split(',').map(str::trim).filter(|host| !host.is_empty()).collect();
            if hosts == ["*"] {
                // For most programs `*` means all hosts only if it stands alone. For Codex it
                // covers no IP address. So the proxy, which the user has turned off, is removed.
                self.0.extend(PLAIN_HTTP_PROXIES.map(|proxy| (proxy.into(), None)));
            } else {
                let missing: Vec<_> =
                    LOOPBACK.iter().filter(|host| !hosts.contains(host)).collect();
                hosts.extend(missing);
            }
            self.set(name, hosts.join(","));
        }
    }
}

/// Reads an agent's settings, which are JSON that may have comments.
pub(super) fn parse_settings(text: &str) -> Option<serde_json::Map<String, serde_json::Value>> {
    jsonc_parser::parse_to_serde_value(text, &Default::default()).ok()
}
