//! A handle that does not keep its runtime alive.

use std::{
    fmt,
    sync::{Arc, OnceLock, Weak},
};

use super::{Owner, Runtime};

/// A way to a [`Runtime`] that does not keep it alive. A provider, a check or a hook that holds a
/// `Runtime` keeps that from ever being dropped, so it should hold one of these.
///
/// ```
/// use teamwake::{Error, Runtime, provider::Turn};
///
/// let builder = Runtime::builder();
/// let runtime = builder.weak_runtime();
/// let builder = builder.agent("auditor", move |turn: Turn| {
///     let runtime = runtime.upgrade().ok_or(Error::Closed);
///     async move {
///         let root = runtime?.thread(turn.thread().root).await?;
///         Ok(format!("{} turns so far", root.spent().await?.turns))
///     }
/// });
/// ```
#[derive(Clone, Default)]
pub struct WeakRuntime(Arc<OnceLock<Weak<Owner>>>);

impl WeakRuntime {
    /// The runtime, from before its first turn until it is dropped. Keep it only for a moment.
    pub fn upgrade(&self) -> Option<Runtime> {
        Some(Runtime { owner: self.0.get()?.upgrade()? })
    }

    pub(super) fn bind(&self, runtime: &Runtime) {
        self.0.get_or_init(|| Arc::downgrade(&runtime.owner));
    }
}

impl Runtime {
    /// A handle that does not keep it alive. [`Builder::weak_runtime`](super::Builder::weak_runtime)
    /// gives one before the start.
    pub fn downgrade(&self) -> WeakRuntime {
        let weak = WeakRuntime::default();
        weak.bind(self);
        weak
    }
}

impl fmt::Debug for WeakRuntime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WeakRuntime").finish_non_exhaustive()
    }
}
