//! Stored state that knows whether it has to be written.

/// A value that remembers whether it has changed since it was last written.
#[derive(Debug, Default)]
pub(super) struct Tracked<T> {
    value: T,
    changed: bool,
}

impl<T> Tracked<T> {
    pub fn new(value: T) -> Self {
        Self { value, changed: false }
    }

    pub fn edit(&mut self) -> &mut T {
        self.changed = true;
        &mut self.value
    }

    pub fn mark_changed(&mut self) {
        self.changed = true;
    }

    /// For a change that is not worth a write of its own, and goes out with the next one.
    pub fn edit_lazily(&mut self) -> &mut T {
        &mut self.value
    }

    /// Whether it has changed since this was last asked.
    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.changed)
    }
}

impl<T> std::ops::Deref for Tracked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}
