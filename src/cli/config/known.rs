//! The agents that work without a config file.

use anyhow::{Result, ensure};

use super::values::CommandLine;

/// Each agent's name, command and npm package, in the order of preference.
const KNOWN: [(&str, &[&str], &str); 4] = [
    ("opencode", &["opencode", "acp"], "opencode-ai"),
    ("claude", &["claude-agent-acp"], "@agentclientprotocol/claude-agent-acp"),
    ("codex", &["codex-acp"], "@agentclientprotocol/codex-acp"),
    ("gemini", &["gemini", "--acp"], "@google/gemini-cli"),
];

/// Those that are on PATH. It is an error if none is.
pub fn installed() -> Result<Vec<(&'static str, CommandLine)>> {
    let found = KNOWN.iter().filter(|(_, command, _)| which::which(command[0]).is_ok());
    let found: Vec<_> = found
        .map(|(name, command, _)| (*name, CommandLine(command.iter().map(Into::into).collect())))
        .collect();
    let ways =
        KNOWN.map(|(name, _, package)| format!("  {name:<9} npm install -g {package}\n")).concat();
    ensure!(
        !found.is_empty(),
        "no coding agent is on PATH, and no config file names one. Install one of these:\n\n{ways}\n\
         To see a team at work without one, run `teamwake demo`."
    );
    Ok(found)
}

/// How to get the agent of this name, if it is a known one.
pub fn hint(name: &str) -> String {
    let known = KNOWN.iter().find(|(known, _, _)| *known == name);
    let hint = |(_, _, package): &(_, _, &str)| {
        format!(
            ". Install it with `npm install -g {package}`, and name it in the config file if you have one"
        )
    };
    known.map(hint).unwrap_or_default()
}
