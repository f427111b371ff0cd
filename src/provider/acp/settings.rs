//! A session's model and mode, as the agent describes them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Debug, Default)]
pub(super) struct Setting {
    /// `model` or `mode`.
    pub name: &'static str,
    /// The id of its config option, or none if the agent has a method of its own for it.
    option: Option<String>,
    pub offered: Vec<String>,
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

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

impl Setting {
    /// Each thing in the result of opening a session that could be the `model` or the `mode`, the
    /// likeliest first.
    pub fn candidates(name: &'static str, setup: &Value) -> Vec<Self> {
        let options = || elements(&setup["configOptions"]);
        let by_id = options().filter(|option| option["id"] == name);
        let by_category = options().filter(|option| option["category"] == name);
        let mut found: Vec<_> =
            by_id.chain(by_category).map(|option| Self::of_option(name, option)).collect();

        let own = &setup[format!("{name}s")];
        if own.is_object() {
            let applied = text(&own["currentModelId"]).or(text(&own["currentModeId"]));
            let offered = elements(&own["availableModes"]).filter_map(|mode| text(&mode["id"]));
            found.push(Self { name, option: None, offered: offered.collect(), applied });
        }
        // An agent may take a setting that it does not list.
        found.push(Self { name, option: Some(name.into()), ..Self::default() });
        found
    }

    fn of_option(name: &'static str, option: &Value) -> Self {
        // An entry is a choice, or a group of them.
        let choices = elements(&option["options"])
            .flat_map(|entry| std::iter::once(entry).chain(elements(&entry["options"])));
        Self {
            name,
            option: Some(text(&option["id"]).unwrap_or(name.into())),
            offered: choices.filter_map(|choice| text(&choice["value"])).collect(),
            applied: text(&option["currentValue"]),
        }
    }

    /// The method and parameters that set it.
    pub fn request(&self, session: &str, value: &str) -> (String, Value) {
        let name = self.name;
        match &self.option {
            Some(id) => (
                "session/set_config_option".into(),
                json!({"sessionId": session, "configId": id, "value": value}),
            ),
            None => (
                format!("session/set_{name}"),
                json!({"sessionId": session, format!("{name}Id"): value}),
            ),
        }
    }

    /// If the agent has switched its mode by itself, the next turn must set it again.
    pub fn on_news(&mut self, news: &ModeNews) {
        let current = match news {
            ModeNews::Mode(mode) => Some(mode.as_str()),
            ModeNews::Options(options) => elements(options)
                .find(|option| option["id"].as_str() == self.option.as_deref())
                .and_then(|option| option["currentValue"].as_str()),
        };
        if current.is_some() && current != self.applied.as_deref() {
            self.applied = None;
        }
    }
}

/// An update that may say that the agent's mode has changed.
#[derive(Debug)]
pub(super) enum ModeNews {
    Mode(String),
    /// All its config options, with their values.
    Options(Value),
}

impl ModeNews {
    pub fn read(update: &Value) -> Option<Self> {
        match update["sessionUpdate"].as_str()? {
            "current_mode_update" => text(&update["currentModeId"]).map(Self::Mode),
            "config_option_update" => Some(Self::Options(update["configOptions"].clone())),
            // Gemini says it as if its model had.
            "agent_message_chunk" => {
                let mode = update["content"]["text"].as_str()?.strip_prefix("[MODE_UPDATE] ")?;
                (!mode.contains(char::is_whitespace)).then(|| Self::Mode(mode.to_owned()))
            }
            _ => None,
        }
    }
}
