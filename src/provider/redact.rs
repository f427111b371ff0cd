//! Keeping secrets out of what is stored, even when an agent or a server repeats them.

const SECRET_WORDS: [&str; 6] = ["KEY", "TOKEN", "SECRET", "PASS", "AUTH", "CREDENTIAL"];
/// Shorter values are flags and numbers, and blanking them would garble every text.
const SHORTEST: usize = 8;

/// Whether a variable of this name is likely to hold a credential.
pub(super) fn sounds_secret(name: &str) -> bool {
    SECRET_WORDS.iter().any(|word| name.to_ascii_uppercase().contains(word))
}

/// For the output of a command, which has inherited this process's variables.
pub(crate) fn without_own_secrets(text: &str) -> String {
    let variables: Vec<_> = std::env::vars_os().collect();
    let readable = variables.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str()));
    Redactor::new(readable.filter(|(name, _)| sounds_secret(name))).diagnostic(text)
}

#[derive(Clone, Default)]
pub(super) struct Redactor {
    /// Each value with its variable's name, longest first.
    values: Vec<(String, String)>,
}

impl Redactor {
    pub fn new<'a>(variables: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let long = variables.into_iter().filter(|(_, value)| value.len() >= SHORTEST);
        let mut values: Vec<_> =
            long.map(|(name, value)| (value.to_owned(), name.to_owned())).collect();
        values.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        Self { values }
    }

    /// For errors and logs: blanks every value.
    pub fn diagnostic(&self, text: &str) -> String {
        self.blank(text, |_| true)
    }

    /// For replies and progress: blanks only the values whose names sound secret. Another value, such
    /// as a path or a URL, may be a proper part of a reply.
    #[cfg(feature = "acp")]
    pub fn speech(&self, text: &str) -> String {
        self.blank(text, sounds_secret)
    }

    /// How many bytes at the end of `text` could be the start of a secret.
    #[cfg(feature = "acp")]
    pub fn undecided(&self, text: &str) -> usize {
        let secrets = self.values.iter().filter(|(_, name)| sounds_secret(name));
        let starts =
            secrets.flat_map(|(value, _)| value.char_indices().map(|(end, _)| &value[..end]));
        starts.filter(|start| text.ends_with(start)).map(str::len).max().unwrap_or(0)
    }

    fn blank(&self, text: &str, is_secret: impl Fn(&str) -> bool) -> String {
        let mut text = text.to_owned();
        for (value, name) in &self.values {
            if is_secret(name) {
                text = text.replace(value, &format!("[{name}]"));
            }
        }
        text
    }
}
