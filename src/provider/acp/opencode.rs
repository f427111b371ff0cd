//! Making OpenCode ask before it acts, which by default it does in no mode.
//!
//! Its rules are an ordered list in which the last match wins, and whatever the environment adds
//! comes after the user's. A plain `bash: ask` would so undo the user's `rm *: deny`. Instead
//! OpenCode is asked for its settings, and the user's rules are repeated after each `ask`.

use std::{
    ffi::OsString,
    io::{self, Read, Seek},
    path::Path,
    process::Stdio,
    time::Duration,
};

use serde_json::{Map, Value, json};
use tokio::process::Command;
use wildmatch::WildMatch;

use super::environment::{Environment, parse_settings};

const PERMISSION: &str = "OPENCODE_PERMISSION";
const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
const SETTINGS_WITHIN: Duration = Duration::from_secs(30);
const SETTINGS_BYTES: u64 = 16 << 20;
/// OpenCode's own tools that change something or reach the network.
const ACTING_TOOLS: [&str; 4] = ["edit", "bash", "webfetch", "websearch"];
/// Its own agents that are not modes.
const HELPERS: [&str; 5] = ["general", "explore", "compaction", "title", "summary"];

type Object = Map<String, Value>;

/// OpenCode does not pass on a subagent's request for permission, so the turn hangs. Nor does it
/// report a subagent's cost. `thread_spawn` has neither fault.
pub(super) fn forbid_subagents(environment: &mut Environment) {
    if let Some(mut rules) = read_variable(environment, PERMISSION) {
        rules.entry("task").or_insert("deny".into());
        environment.set(PERMISSION, Value::Object(rules).to_string());
    }
}

/// None if the user has set it to something that cannot be added to.
fn read_variable(environment: &Environment, name: &str) -> Option<Object> {
    match environment.filled(name) {
        Some(value) => parse_settings(value.to_str()?),
        None => Some(Object::new()),
    }
}

/// The command that prints OpenCode's settings, if `command` is one that starts OpenCode.
pub(super) fn settings_command(command: &[OsString]) -> Option<Vec<OsString>> {
    let launcher = &command[..command.iter().position(|word| word == "acp")?];
    let mut names = launcher.iter().filter_map(|word| Path::new(word).file_name()?.to_str());
    let is_opencode = names.any(|name| name.starts_with("opencode"));
    is_opencode.then(|| [launcher, &["debug".into(), "config".into()]].concat())
}

/// Adds the rules by which it asks in every mode. `print_settings` runs the [`settings_command`].
pub(super) async fn make_ask(
    environment: &mut Environment,
    print_settings: Command,
) -> io::Result<()> {
    let mut config = read_variable(environment, CONFIG)
        .ok_or_else(|| io::Error::other(format!("{CONFIG} is not a JSON object")))?;
    let settings = read_settings(print_settings).await?;
    for mode in modes(&settings) {
        let agent = object_at(object_at(&mut config, "agent"), mode);
        object_at(agent, "permission").extend(asking_rules(&settings, mode));
    }
    environment.set(CONFIG, Value::Object(config).to_string());
    Ok(())
}

async fn read_settings(mut command: Command) -> io::Result<Value> {
    // A file, so that all of it has been written when the process exits.
    let mut output = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(Stdio::null());
    let status =
        tokio::time::timeout(SETTINGS_WITHIN, command.kill_on_drop(true).status()).await??;
    if !status.success() {
        return Err(io::Error::other(format!("`debug config` failed ({status})")));
    }
    output.rewind()?;
    let settings: Object =
        serde_json::from_reader(io::BufReader::new(output.take(SETTINGS_BYTES)))?;
    Ok(settings.into())
}

/// The object under this key, which is made if need be. A lone action is short for `{"*": action}`.
fn object_at<'a>(parent: &'a mut Object, key: &str) -> &'a mut Object {
    let value = parent.entry(key).or_insert(Value::Null);
    match value {
        Value::Object(_) => {}
        Value::String(action) => *value = json!({"*": action}),
        _ => *value = json!({}),
    }
    value.as_object_mut().expect("it has just been made an object")
}

fn entries(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    object.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

fn modes(settings: &Value) -> impl Iterator<Item = &str> {
    let own = entries(&settings["agent"])
        .filter(|(name, agent)| agent["mode"] != "subagent" && !HELPERS.contains(name));
    ["build", "plan"].into_iter().chain(own.map(|(name, _)| name))
}

/// One of the user's rules. Its tool and its pattern may have wildcards.
struct Rule<'a> {
    tool: &'a str,
    pattern: &'a str,
    action: &'a str,
}

fn users_rules<'a>(settings: &'a Value, mode: &str) -> Vec<Rule<'a>> {
    let mut rules = Vec::new();
    let own = entries(&settings["agent"][mode]["permission"]);
    for (tool, value) in entries(&settings["permission"]).chain(own) {
        let for_all = value.is_string().then_some(("*", value));
        for (pattern, action) in entries(value).chain(for_all) {
            let action = match action.as_str() {
                // Leave for everything is what the host's policy takes the place of.
                Some("allow") if pattern == "*" => "ask",
                Some(action @ ("allow" | "ask")) => action,
                // OpenCode prints `***` for the action of a pattern such as `*secret*`.
                Some(_) | None => "deny",
            };
            rules.push(Rule { tool, pattern, action });
        }
    }
    rules
}

fn asking_rules(settings: &Value, mode: &str) -> Object {
    let users = users_rules(settings, mode);
    let mut rules = Object::new();
    for (server, _) in entries(&settings["mcp"]) {
        let prefix = server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_") + "_";
        // The names of a server's tools are not known yet. If the user may have denied one, the
        // server is left to the user's rules.
        let may_deny = |rule: &Rule<'_>| {
            let start = rule.tool.split(['*', '?']).next().unwrap_or_default();
            rule.action == "deny" && (start.starts_with(&prefix) || prefix.starts_with(start))
        };
        if !users.iter().any(may_deny) {
            rules.insert(format!("{prefix}?*"), "ask".into());
        }
    }
    for tool in ACTING_TOOLS {
        let mut patterns = Object::new();
        // The plan mode denies edits by itself.
        if (mode, tool) != ("plan", "edit") {
            patterns.insert("*".into(), "ask".into());
        }
        for rule in users.iter().filter(|rule| WildMatch::new(rule.tool).matches(tool)) {
            patterns.shift_remove(rule.pattern);
            patterns.insert(rule.pattern.into(), rule.action.into());
        }
        rules.insert(new_key(tool), patterns.into());
    }
    rules.insert(new_key("task"), "deny".into());
    rules
}

/// A key that matches the tool and is not its name: `bas?` for `bash`. Under the name, our rules
/// would be merged into the user's, in their order.
fn new_key(tool: &str) -> String {
    format!("{}?", &tool[..tool.len() - 1])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_rules_follow_ours_in_their_own_order() {
        for (global, own, expected) in [
            (json!({}), json!({}), r#"{"*":"ask"}"#),
            (json!({"*": "allow"}), json!({}), r#"{"*":"ask"}"#),
            (
                json!({"*": "deny"}),
                json!({"bash": {"ls": "allow"}}),
                r#"{"*":"deny","ls":"allow"}"#,
            ),
            (
                json!({"bash": {"ls": "allow"}}),
                json!({"b*": "deny"}),
                r#"{"ls":"allow","*":"deny"}"#,
            ),
            (json!({"bash": {"*secret*": "***"}}), json!({}), r#"{"*":"ask","*secret*":"deny"}"#),
        ] {
            let settings = json!({"permission": global, "agent": {"build": {"permission": own}}});
            assert_eq!(asking_rules(&settings, "build")["bas?"].to_string(), expected);
        }
    }

    #[test]
    fn nothing_that_is_denied_comes_to_be_asked() {
        let settings = json!({"mcp": {"db": {}, "my.wiki": {}}, "permission": {"db_drop": "deny"}});
        let rules = Value::Object(asking_rules(&settings, "plan"));
        assert_eq!(
            [&rules["db_?*"], &rules["my_wiki_?*"], &rules["edi?"]],
            [&Value::Null, &json!("ask"), &json!({})]
        );
    }

    #[test]
    fn opencode_is_known_by_its_command() {
        for (command, expected) in [
            ("/bin/opencode acp --port 1", Some("/bin/opencode debug config")),
            ("npx opencode-ai@1 acp", Some("npx opencode-ai@1 debug config")),
            ("goose acp", None),
            ("opencode", None),
        ] {
            let words = |line: &str| line.split(' ').map(OsString::from).collect::<Vec<_>>();
            assert_eq!(settings_command(&words(command)), expected.map(words));
        }
    }
}
