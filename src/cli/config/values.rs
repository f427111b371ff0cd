//! The config file's values that can be written in more than one way.
//!
//! Their errors never quote the value, which may be a secret.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Deserializer, de::Error};
use toml::Value;

/// A length of time, such as `90s`, `2m` or `1h 30m`.
#[derive(Debug, Clone, Copy)]
pub struct Span(pub Duration);

impl From<Span> for Duration {
    fn from(span: Span) -> Self {
        span.0
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const FORM: &str =
            r#"write a time in quotes and with its unit, such as "250ms", "90s" or "2m""#;
        match Value::deserialize(deserializer)? {
            Value::Integer(0) => Ok(Self(Duration::ZERO)),
            // In lower case, because humantime would read "2M" as two months.
            Value::String(text) => humantime::parse_duration(&text.trim().to_lowercase())
                .map(Self)
                .map_err(|_| D::Error::custom(FORM)),
            _ => Err(D::Error::custom(FORM)),
        }
    }
}

/// A program and its arguments: a list, or one string that is split as a shell would split it.
#[derive(Default)]
pub struct CommandLine(pub Vec<OsString>);

impl<'de> Deserialize<'de> for CommandLine {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const FORM: &str =
            r#"write the command as ["program", "argument"] or as "program argument""#;
        let words = match Value::deserialize(deserializer)? {
            Value::String(line) => shell_words::split(&line)
                .map_err(|_| D::Error::custom("a quote in the command is not closed"))?,
            Value::Array(words) => words
                .into_iter()
                .map(text)
                .collect::<Option<_>>()
                .ok_or_else(|| D::Error::custom(FORM))?,
            _ => return Err(D::Error::custom(FORM)),
        };
        match words.first() {
            None => Err(D::Error::custom("the command is empty")),
            Some(program) if program.contains('=') && !program.starts_with(['/', '.', '~']) => {
                Err(D::Error::custom("no shell runs the command, so set variables in `env`"))
            }
            Some(_) => Ok(Self(words.into_iter().map(Into::into).collect())),
        }
    }
}

impl CommandLine {
    /// Makes a program's relative path start at the config file, since the agent starts elsewhere.
    pub fn resolve(&mut self, config_dir: &Path) {
        if let Some(program) = self.0.first_mut()
            && Path::new(program).components().count() > 1
        {
            *program = from_config_dir(Path::new(program), config_dir).into();
        }
    }

    pub fn words(&self) -> Vec<String> {
        self.0.iter().map(|word| word.to_string_lossy().into_owned()).collect()
    }
}

/// Where a path in the config file leads. `~` is the user's home.
pub fn from_config_dir(path: &Path, config_dir: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => config_dir.join(path),
    }
}

#[derive(Default)]
pub struct Environment(pub BTreeMap<String, String>);

impl<'de> Deserialize<'de> for Environment {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let variables = pairs(Value::deserialize(deserializer)?);
        let invalid = || D::Error::custom(r#"write the variables as env = { NAME = "value" }"#);
        variables.map(Self).ok_or_else(invalid)
    }
}

#[derive(Default)]
pub struct Headers(pub BTreeMap<String, String>);

impl<'de> Deserialize<'de> for Headers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let headers = pairs(Value::deserialize(deserializer)?);
        let invalid = || D::Error::custom(r#"write the headers as headers = { Name = "value" }"#);
        headers.map(Self).ok_or_else(invalid)
    }
}

fn pairs(value: Value) -> Option<BTreeMap<String, String>> {
    let Value::Table(table) = value else { return None };
    let pair = |(name, value): (String, Value)| {
        let value = text(value)?;
        let is_valid = !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0');
        is_valid.then_some((name, value))
    };
    table.into_iter().map(pair).collect()
}

/// A float is refused, because 1.10 would become "1.1".
fn text(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Integer(number) => Some(number.to_string()),
        Value::Boolean(flag) => Some(flag.to_string()),
        Value::Float(_) | Value::Datetime(_) | Value::Array(_) | Value::Table(_) => None,
    }
}

fn one_or_many(value: Value) -> Option<Vec<String>> {
    match value {
        Value::Array(values) => values.into_iter().map(text).collect(),
        value => text(value).map(|text| vec![text]),
    }
}

/// The files that a worktree gets: one pattern, or a list.
#[derive(Default)]
pub struct Patterns(pub Vec<String>);

impl<'de> Deserialize<'de> for Patterns {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let patterns = one_or_many(Value::deserialize(deserializer)?);
        patterns
            .map(Self)
            .ok_or_else(|| D::Error::custom(r#"write the files as [".env", "certs"]"#))
    }
}

/// A worktree's setup, or a check. An empty one is none.
#[derive(Default)]
pub struct Script(pub CommandLine);

impl<'de> Deserialize<'de> for Script {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        if value.as_str() == Some("") || value.as_array().is_some_and(Vec::is_empty) {
            return Ok(Self::default());
        }
        let command =
            CommandLine::deserialize(value).map_err(|error| D::Error::custom(error.message()))?;
        if command.0.iter().any(|word| ["&&", "||", "|", ";", ">"].iter().any(|sign| word == sign))
        {
            return Err(D::Error::custom(
                r#"no shell runs the setup or a check; for one, write ["sh", "-c", "first && second"]"#,
            ));
        }
        Ok(Self(command))
    }
}

/// One model, or a pool of them.
#[derive(Default)]
pub struct Models(pub Vec<String>);

impl<'de> Deserialize<'de> for Models {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        one_or_many(Value::deserialize(deserializer)?).map(Self).ok_or_else(|| {
            D::Error::custom(r#"write the model as "name", or a pool as ["one", "two"]"#)
        })
    }
}

/// Agents or tools: one, or a list.
pub struct Names(pub Vec<String>);

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let names = Some(Value::deserialize(deserializer)?).filter(|value| !value.is_bool());
        let advice = r#"write the names as ["one", "two"], or none as []"#;
        names.and_then(one_or_many).map(Self).ok_or_else(|| D::Error::custom(advice))
    }
}

/// A JSON Schema: a table, or JSON in a string.
pub struct Schema(pub serde_json::Value);

impl<'de> Deserialize<'de> for Schema {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let schema = match Value::deserialize(deserializer)? {
            Value::String(json) => serde_json::from_str(&json),
            table => serde_json::to_value(table),
        };
        schema.map(Self).map_err(|error| D::Error::custom(format!("this is not JSON: {error}")))
    }
}
