//! A session's model and mode.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The modes in which Claude, Gemini and Codex ask before they act. By default Claude and Codex
/// decide for themselves, which would put them beyond the host's policy.
pub(super) const ASKING_MODES: [&str; 2] = ["default", "read-only"];

/// The modes in which they change nothing.
pub(super) const PLAN_MODES: [&str; 2] = ["plan", "read-only"];

/// One setting, as the agent describes it.
#[derive(Debug, Default)]
pub(super) struct Setting {
    pub id: &'static str,
    /// Whether the agent has a method of its own for it, in place of a config option.
    has_own_method: bool,
    offered: Vec<String>,
    /// What is in force, as far as we know.
    pub applied: Option<String>,
}

/// The agent's own choices when its session was new, to return to when a thread stops naming one.
/// A restored session reports what was last applied instead.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Defaults {
    pub model: Option<String>,
    pub mode: Option<String>,
}

/// The elements of an array. Any other value has none.
fn elements(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl Setting {
    /// Reads `model` or `mode` from the result of opening a session.
    pub fn read(id: &'static str, setup: &Value) -> Self {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let texts =
            |list: &Value, key| elements(list).filter_map(|entry| text(&entry[key])).collect();
        if let Some(option) = elements(&setup["configOptions"]).find(|option| option["id"] == id) {
            let offered = texts(&option["options"], "value");
            return Self {
                id,
                has_own_method: false,
                offered,
                applied: text(&option["currentValue"]),
            };
        }
        let (applied, offered) = if id == "model" {
            (text(&setup["models"]["currentModelId"]), Vec::new())
        } else {
            (text(&setup["modes"]["currentModeId"]), texts(&setup["modes"]["availableModes"], "id"))
        };
        Self { id, has_own_method: applied.is_some(), offered, applied }
    }

    /// The first of these values that the agent offers.
    pub fn first_offered(&self, values: [&'static str; 2]) -> Option<&'static str> {
        values.into_iter().find(|value| self.offered.iter().any(|offered| offered == value))
    }

    /// The method and parameters that set it.
    pub fn request(&self, session: &str, value: &str) -> (String, Value) {
        let id = self.id;
        if self.has_own_method {
            (format!("session/set_{id}"), json!({"sessionId": session, format!("{id}Id"): value}))
        } else {
            (
                "session/set_config_option".into(),
                json!({"sessionId": session, "configId": id, "value": value}),
            )
        }
    }
}
