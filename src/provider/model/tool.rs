//! The host's own tools.

use std::{fmt, panic::AssertUnwindSafe, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::{
    domain::{excerpt, tools::definitions},
    provider::{ThreadContext, Turn},
};

pub(super) const NAME_BYTES: usize = 64;

/// A call whose arguments have been read. It gives the text of a result, or of an error.
pub(super) type Run = Box<dyn FnOnce(Call) -> BoxFuture<'static, Result<String, String>> + Send>;
type Prepare = dyn Fn(&Value) -> Result<Run, String> + Send + Sync;

/// A function of the host's that a [`ModelAgent`](super::ModelAgent) can call.
///
/// By default a call needs [permission](crate::Builder::permissions), and runs at most once: if a
/// crash cuts it off, the model is told that it may or may not have taken effect.
///
/// ```
/// use teamwake::provider::model::{Call, Tool};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Refund {
///     /// The order's number.
///     order: u64,
/// }
///
/// # async fn refund_once(_: u64, _: &str) -> std::io::Result<u64> { Ok(0) }
/// let refund = Tool::new("refund", "Refunds an order.", async |args: Refund, call: Call| {
///     refund_once(args.order, call.key()).await
/// })
/// .repeatable();
/// ```
#[derive(Clone)]
#[must_use]
pub struct Tool {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) schema: Map<String, Value>,
    pub(super) is_read_only: bool,
    pub(super) is_repeatable: bool,
    prepare: Arc<Prepare>,
}

impl Tool {
    /// A tool whose arguments are a struct. The model reads the doc comments of its fields.
    ///
    /// `run` is cloned for each call, so an `async move` closure can hold an `Arc`. The model gets
    /// a string as it is, any other value as JSON, and an error or a panic as its message. When a
    /// turn is cancelled, a call has one more second, and is then dropped.
    ///
    /// A name has 1 to 64 ASCII letters, digits, `-` and `_`, and begins with a letter or `_`.
    pub fn new<Args, Work, Output, Error>(
        name: impl Into<String>,
        description: impl Into<String>,
        run: impl FnOnce(Args, Call) -> Work + Clone + Send + Sync + 'static,
    ) -> Self
    where
        Args: DeserializeOwned + JsonSchema + Send + 'static,
        Work: Future<Output = Result<Output, Error>> + Send + 'static,
        Output: Serialize,
        Error: fmt::Display,
    {
        let prepare = move |arguments: &Value| -> Result<Run, String> {
            let arguments: Args = read_arguments(arguments)
                .map_err(|cause| format!("the arguments are not valid: {cause}"))?;
            let run = run.clone();
            Ok(Box::new(move |call| {
                let work = async move { as_text(run(arguments, call).await) };
                let caught = AssertUnwindSafe(work).catch_unwind();
                caught.map(|ended| ended.unwrap_or_else(|panic| Err(panic_text(&*panic)))).boxed()
            }))
        };
        Self {
            name: name.into(),
            description: description.into(),
            schema: Map::new(),
            is_read_only: false,
            is_repeatable: false,
            prepare: Arc::new(prepare),
        }
        .with_schema(schema_of::<Args>())
    }

    /// Says that it changes nothing. It then needs no permission, and runs again after a crash.
    pub fn read_only(mut self) -> Self {
        self.is_read_only = true;
        self
    }

    /// Says that a second run with the same [key](Call::key) has no second effect. A call that a
    /// crash cuts off then runs again.
    pub fn repeatable(mut self) -> Self {
        self.is_repeatable = true;
        self
    }

    /// Sets the schema, with the keywords that the APIs insist on.
    pub(super) fn with_schema(mut self, schema: Map<String, Value>) -> Self {
        self.schema = schema;
        self.schema.remove("$schema");
        self.schema.remove("title");
        self.schema.entry("type").or_insert("object".into());
        self.schema.entry("properties").or_insert(json!({}));
        self
    }

    /// Reads a call's arguments, and runs nothing yet.
    pub(super) fn prepare(&self, arguments: &Value) -> Result<Run, String> {
        let prepare = AssertUnwindSafe(|| (self.prepare)(arguments));
        std::panic::catch_unwind(prepare).unwrap_or_else(|panic| Err(panic_text(&*panic)))
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tool")
            .field("name", &self.name)
            .field("read_only", &self.is_read_only)
            .field("repeatable", &self.is_repeatable)
            .finish_non_exhaustive()
    }
}

/// One call of a [`Tool`].
#[derive(Debug, Clone)]
pub struct Call {
    pub(super) key: String,
    pub(super) turn: Turn,
}

impl Call {
    /// Names this call. It is the same if the call runs again after a crash, and no other call in
    /// the store has it. As an idempotency key for a system that sees several stores, give it a prefix.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The thread whose model calls, with its directory and its metadata.
    pub fn thread(&self) -> &ThreadContext {
        self.turn.thread()
    }
}

/// Checks the tools of one agent.
pub(super) fn check_all(tools: &[Tool]) -> Result<(), String> {
    for (at, Tool { name, schema, .. }) in tools.iter().enumerate() {
        let flaw = if !is_tool_name(name) {
            "a name has 1 to 64 ASCII letters, digits, `-` and `_`, and begins with a letter or `_`"
        } else if definitions().iter().any(|own| own.name == name) {
            "one of teamwake's own tools has that name"
        } else if tools[..at].iter().any(|other| other.name == *name) {
            "another tool has that name"
        } else if schema.get("type").is_none_or(|kind| kind != "object") {
            "its arguments must be an object, such as a struct with named fields"
        } else {
            continue;
        };
        return Err(format!("the tool `{name}` is refused: {flaw}"));
    }
    Ok(())
}

/// Whether every API accepts this name.
pub(super) fn is_tool_name(name: &str) -> bool {
    name.len() <= NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(is_name_char)
}

pub(super) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_')
}

/// An unknown one is refused, since the model counts on it: think of a misspelt `dry_run`.
fn read_arguments<Args: DeserializeOwned>(arguments: &Value) -> Result<Args, String> {
    let mut unknown = None;
    let mut note = |path: serde_ignored::Path<'_>| unknown = Some(path.to_string());
    let reader = serde_ignored::Deserializer::new(arguments, &mut note);
    let read = serde_path_to_error::deserialize(reader).map_err(|error| error.to_string())?;
    match unknown {
        Some(name) => Err(format!("the tool has no argument `{}`", excerpt(&name))),
        None => Ok(read),
    }
}

/// Without `$ref` as far as possible, which some models do not follow.
fn schema_of<Args: JsonSchema>() -> Map<String, Value> {
    let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<Args>();
    schema.as_object().cloned().unwrap_or_default()
}

fn as_text(result: Result<impl Serialize, impl fmt::Display>) -> Result<String, String> {
    let output = result.map_err(|error| format!("{error:#}"))?;
    match serde_json::to_value(output) {
        Ok(Value::String(text)) => Ok(text),
        Ok(Value::Null) => Ok(String::new()),
        Ok(json) => Ok(json.to_string()),
        Err(error) => Err(format!("the tool ran, but its result is not JSON: {error}")),
    }
}

fn panic_text(panic: &(dyn std::any::Any + Send)) -> String {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or(panic.downcast_ref::<&str>().copied());
    format!("the tool panicked: {}", message.unwrap_or("no message"))
}
