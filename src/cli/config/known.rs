//! The agents that work without a config file.

use anyhow::{Result, ensure};

use super::values::CommandLine;

struct Known {
    name: &'static str,
    command: &'static [&'static str],
    npm_package: &'static str,
}

/// In the order of preference.
const KNOWN: [Known; 4] = [
    Known { name: "opencode", command: &["opencode", "acp"], npm_package: "opencode-ai" },
    Known {
        name: "claude",
        command: &["claude-agent-acp"],
        npm_package: "@agentclientprotocol/claude-agent-acp",
    },
    Known { name: "codex", command: &["codex-acp"], npm_package: "@agentclientprotocol/codex-acp" },
    Known { name: "gemini", command: &["gemini", "--acp"], npm_package: "@google/gemini-cli" },
];

/// The known agents that are on PATH. It is an error if none is.
pub fn installed() -> Result<Vec<(&'static str, CommandLine)>> {
    let found: Vec<_> = KNOWN
        .iter()
        .filter(|agent| which::which(agent.command[0]).is_ok())
        .map(|agent| (agent.name, CommandLine(agent.command.iter().map(Into::into).collect())))
        .collect();
    let ways = KNOWN
        .map(|agent| format!("  {:<9} npm install -g {}\n", agent.name, agent.npm_package))
        .concat();
    ensure!(
        !found.is_empty(),
        "no coding agent is on PATH, and no config file names one. Install one of these:\n\n{ways}\n\
         To see a team at work without one, run `teamwake demo`."
    );
    Ok(found)
}

/// How to get the agent of this name, if it is a known one.
pub fn hint(name: &str) -> String {
    match KNOWN.iter().find(|agent| agent.name == name) {
        Some(Known { npm_package, .. }) => format!(
            ". Install it with `npm install -g {npm_package}`, and name it in the config file if you have one"
        ),
        None => String::new(),
    }
}
