//! The host's own code around a turn: a hook before it, and a check of the work after it.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ThreadContext;
use crate::domain::Task;

/// Work that an agent says is done, as a check function gets it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Submission {
    /// The thread that did it. Its files are in that thread's `cwd`.
    pub thread: ThreadContext,
    /// The task that it wants to complete. With none, it wants to end its requests.
    pub task: Option<Task>,
    /// The task's result, or the reply. It may be empty.
    pub text: String,
    /// The reply as JSON, if a request has a schema, which it then fits.
    pub value: Option<Value>,
}

/// An async function of the host's.
pub(crate) type Hook<In, Out> = Arc<dyn Fn(In) -> BoxFuture<'static, Out> + Send + Sync>;
pub(crate) type CheckFunction = Hook<Submission, Result<(), String>>;

pub(crate) fn hook<In, Work: Future + Send + 'static>(
    function: impl Fn(In) -> Work + Send + Sync + 'static,
) -> Hook<In, Work::Output> {
    Arc::new(move |input| function(input).boxed())
}
