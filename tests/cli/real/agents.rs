//! How each real agent is pointed at the mock model, and kept from the network.

use std::{fs, path::Path};

use crate::rig::*;

/// The agent's table of the config file, with `settings` in it. Its own settings go under `home`.
/// They say where the model is, and leave permissions, trust and sandboxes at their defaults.
pub fn table(agent: &str, settings: &str, model: &str, home: &Path) -> String {
    let write = |path: &str, content: String| {
        fs::create_dir_all(home.join(path).parent().unwrap()).unwrap();
        fs::write(home.join(path), content).unwrap();
    };
    let on = |names: &[&str], prefix: &str| {
        names.iter().map(|name| (format!("{prefix}{name}"), "1".to_owned())).collect::<Vec<_>>()
    };
    let (command, more, mut env, own) = match agent {
        "opencode" => {
            let m1 = json!({"tool_call": true, "limit": {"context": 200_000, "output": 8000}, "cost": {"input": 3, "output": 15}});
            let options = json!({"baseURL": format!("{model}/v1"), "apiKey": "dummy"});
            let config = json!({
                "autoupdate": false, "share": "disabled", "enabled_providers": ["mock"], "model": "mock/m1", "small_model": "mock/m1",
                "provider": {"mock": {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m1": m1, "m2": m1}}},
            });
            let off = on(
                &[
                    "AUTOUPDATE",
                    "MODELS_FETCH",
                    "LSP_DOWNLOAD",
                    "DEFAULT_PLUGINS",
                    "CLAUDE_CODE",
                    "FREE_MODELS",
                ],
                "OPENCODE_DISABLE_",
            );
            let own = vec![
                ("OPENCODE_CONFIG_CONTENT", config.to_string()),
                ("npm_config_offline", "true".into()),
            ];
            ("opencode acp", "model = 'mock/m2'", off, own)
        }
        "claude" => {
            let off = [
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
                "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
                "DISABLE_AUTOUPDATER",
            ];
            let own = vec![
                ("ANTHROPIC_BASE_URL", model.into()),
                ("ANTHROPIC_API_KEY", "dummy".into()),
                ("ENABLE_TOOL_SEARCH", "false".into()),
            ];
            ("claude-agent-acp", "", on(&off, ""), own)
        }
        "codex" => {
            let provider = format!(
                "[model_providers.mock]\nname = 'mock'\nbase_url = '{model}/v1'\nwire_api = 'responses'"
            );
            write(
                ".codex/config.toml",
                format!("model = 'm1'\nmodel_provider = 'mock'\n{provider}"),
            );
            ("codex-acp", "", Vec::new(), Vec::new())
        }
        "gemini" => {
            let security = json!({"auth": {"selectedType": "gemini-api-key"}});
            // As when the user has answered Gemini's question in the project.
            let project = home.join("work").display().to_string();
            write(".gemini/trustedFolders.json", json!({project: "TRUST_FOLDER"}).to_string());
            write(
                ".gemini/settings.json",
                json!({"security": security, "privacy": {"usageStatisticsEnabled": false}})
                    .to_string(),
            );
            let own =
                vec![("GOOGLE_GEMINI_BASE_URL", model.into()), ("GEMINI_API_KEY", "dummy".into())];
            ("gemini --acp", "model = 'gemini-2.5-flash'", Vec::new(), own)
        }
        other => panic!("no such agent: {other}"),
    };
    env.extend(own.into_iter().map(|(name, value)| (name.to_owned(), value)));
    let env: String =
        env.iter().map(|(name, value)| format!("{name} = {}\n", json!(value))).collect();
    format!(
        "\n[agents.{agent}]\ncommand = '{command}'\n{more}\n{settings}\n[agents.{agent}.env]\n{env}"
    )
}

/// The call with which the agent's model runs a shell command.
pub fn shell(agent: &str, command: &str) -> (&'static str, Value) {
    match agent {
        "opencode" => ("bash", json!({"command": command, "description": "Run it"})),
        "claude" => ("Bash", json!({"command": command})),
        "codex" => {
            // Codex asks for a command that is to run outside its sandbox.
            let why = "It writes a file";
            (
                "exec_command",
                json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": why}),
            )
        }
        "gemini" => ("run_shell_command", json!({"command": command})),
        other => panic!("no such agent: {other}"),
    }
}

/// The call with which it writes one line to a new file.
pub fn write(agent: &str, path: &Path, line: &str) -> (&'static str, Value) {
    let content = format!("{line}\n");
    match agent {
        "opencode" => ("write", json!({"filePath": path, "content": content})),
        "claude" => ("Write", json!({"file_path": path, "content": content})),
        "codex" => {
            let patch = format!(
                "*** Begin Patch\n*** Add File: {}\n+{content}*** End Patch",
                path.display()
            );
            ("exec_command", json!({"cmd": format!("apply_patch <<'EOF'\n{patch}\nEOF\n")}))
        }
        "gemini" => ("write_file", json!({"file_path": path, "content": content})),
        other => panic!("no such agent: {other}"),
    }
}
