//! The tools, as data: arguments, results and schemas.

mod arguments;
pub(crate) mod calls;
pub(crate) mod results;

use std::{any::Any, sync::LazyLock};

pub use calls::*;
pub use results::*;
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::{Error, Result, excerpt};

/// The arguments of one tool, tied to its name and its result.
pub trait Tool: sealed::Sealed + Serialize + DeserializeOwned + JsonSchema + Send {
    /// The name that a model calls it by.
    const NAME: &'static str;
    /// What a successful call returns.
    type Output: Serialize + DeserializeOwned + Send + 'static;
}

pub(crate) mod sealed {
    pub trait Sealed {
        fn erase(self) -> super::list::ToolCall;
    }
}

/// A tool as a model client needs it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "ToolDefinition")]
#[non_exhaustive]
pub struct Definition {
    /// The name that a model calls it by.
    pub name: &'static str,
    /// What it does, written for a model.
    pub description: String,
    /// The JSON Schema of its arguments. It has no `$ref` or union, which some models reject.
    pub input_schema: Map<String, Value>,
    /// What a call can do. It is not serialized, because a model's API refuses unknown fields.
    #[serde(skip)]
    pub effect: Effect,
}

/// The most that a call to a tool can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// It changes nothing, apart from noting what the caller has read.
    Reads,
    /// It adds something, such as a message, a task's result or a thread.
    Adds,
    /// It can end work, take it away, or overwrite files.
    Destroys,
}

impl Definition {
    fn of<T: Tool>(effect: Effect) -> Self {
        let settings = SchemaSettings::draft07().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
            settings.transforms.push(Box::new(RecursiveTransform(simplify)));
        });
        let schema = settings.into_generator().into_root_schema_for::<T>();
        let mut input_schema = schema.as_object().cloned().unwrap_or_default();
        input_schema.remove("title");
        let description = input_schema.remove("description");
        let description = description.as_ref().and_then(Value::as_str).unwrap_or_default();
        Self { name: T::NAME, description: description.into(), input_schema, effect }
    }
}

/// Keeps to the part of JSON Schema that every model accepts: one `type`, and `enum` for a choice.
fn simplify(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    // An optional value is `anyOf` itself and null. Keep only itself.
    if let Some(Value::Array(mut options)) = schema.remove("anyOf")
        && let Some(Value::Object(present)) = options.first_mut().map(Value::take)
    {
        for (keyword, value) in present {
            schema.entry(keyword).or_insert(value);
        }
    }
    // A list of words is `oneOf` a constant for each.
    if let Some(Value::Array(options)) = schema.remove("oneOf") {
        let words = options.iter().filter_map(|option| option.get("const").cloned());
        schema.insert("enum".into(), words.collect());
        schema.insert("type".into(), "string".into());
    }
    // An optional string has the types `["string", "null"]`. Keep only the first.
    if let Some(present) = schema.get("type").and_then(|types| types.get(0)).cloned() {
        schema.insert("type".into(), present);
    }
    // A description is a doc comment, whose line breaks mean nothing.
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    schema.remove("format");
    // A model copies ids from results, so their patterns would only cost it tokens.
    schema.remove("pattern");
}

/// Every tool, to hand to a model client.
///
/// ```
/// let spawn = teamwake::tools::definitions().iter().find(|tool| tool.name == "team_spawn");
/// assert_eq!(spawn.unwrap().input_schema["required"], serde_json::json!(["name", "prompt"]));
/// ```
pub fn definitions() -> &'static [Definition] {
    static ALL: LazyLock<Vec<Definition>> = LazyLock::new(list::define_all);
    &ALL
}

/// The result of whichever tool was called.
pub(crate) trait AnyOutput: Any + Send {
    fn to_json(&self) -> Value;
}

impl<T: Serialize + Send + 'static> AnyOutput for T {
    fn to_json(&self) -> Value {
        serde_json::to_value(self).unwrap_or_default()
    }
}

pub(crate) mod list {
    use super::*;

    macro_rules! tool_list {
        ($($tool:ident: $effect:ident,)+) => {
            /// A call to any tool.
            #[derive(Debug, Serialize)]
            #[serde(untagged)]
            pub enum ToolCall {
                $($tool($tool),)+
            }

            $(impl sealed::Sealed for $tool {
                fn erase(self) -> ToolCall {
                    ToolCall::$tool(self)
                }
            })+

            impl ToolCall {
                pub(crate) fn parse(name: &str, json: Value) -> Result<Self> {
                    let tool = definitions().iter().find(|tool| tool.name == name);
                    match tool.map(|tool| (tool.name, &tool.input_schema)) {
                        $(Some(($tool::NAME, schema)) => {
                            arguments::read(json, schema).map(Self::$tool)
                        })+
                        _ => Err(Error::UnknownTool {
                            name: excerpt(name),
                            known: vec![$($tool::NAME.to_owned(),)+],
                        }),
                    }
                }

                /// Reads the result of a call of this tool.
                pub(crate) fn output(&self, json: Value) -> serde_json::Result<Box<dyn AnyOutput>> {
                    Ok(match self {
                        $(Self::$tool(_) => {
                            Box::new(serde_json::from_value::<<$tool as Tool>::Output>(json)?)
                        })+
                    })
                }

                pub(crate) fn name(&self) -> &'static str {
                    match self {
                        $(Self::$tool(_) => $tool::NAME,)+
                    }
                }
            }

            pub(super) fn define_all() -> Vec<Definition> {
                vec![$(Definition::of::<$tool>(Effect::$effect),)+]
            }
        };
    }

    tool_list! {
        TeamCreate: Adds,
        TeamSpawn: Adds,
        TeamMessage: Adds,
        TeamBroadcast: Adds,
        TeamResults: Reads,
        TeamRoster: Reads,
        TeamView: Reads,
        TeamTasksAdd: Adds,
        TeamTasksList: Reads,
        TeamClaim: Adds,
        TeamTasksComplete: Adds,
        TeamTasksCancel: Destroys,
        TeamTasksUpdate: Destroys,
        TeamShutdown: Destroys,
        TeamMerge: Destroys,
        TeamCleanup: Destroys,
        ThreadSpawn: Adds,
        ThreadSend: Adds,
        ThreadWait: Reads,
        ThreadStop: Destroys,
        ItemRead: Reads,
        ThreadRemind: Adds,
        ThreadRemindCancel: Adds,
        HostAsk: Adds,
    }
}
