//! Keeping secrets out of what is stored, even when a server or a tool repeats them.

/// Shorter values are flags and numbers, and blanking them would garble every text.
const SHORTEST: usize = 8;

#[derive(Clone)]
pub(super) struct Secrets {
    /// Each name with its value, the longest value first.
    values: Vec<(String, String)>,
}

impl Secrets {
    pub fn new<'a>(named: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let long = named.into_iter().filter(|(_, value)| value.len() >= SHORTEST);
        let mut values: Vec<_> =
            long.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        values.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        Self { values }
    }

    pub fn blank(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (name, value) in &self.values {
            text = text.replace(value, &format!("[{name}]"));
        }
        text
    }
}
