//! Which key is where in a config file, even in one that is not valid TOML.

use std::ops::Range;

use toml::de::{DeTable, DeValue};

/// Each key, as `agents.main.command`, with the bytes from its name to the end of its value. A table
/// comes before its own keys.
pub struct Keys(Vec<(String, Range<usize>)>);

impl Keys {
    pub fn of(text: &str) -> Self {
        let mut keys = Self(Vec::new());
        keys.add("", DeTable::parse_recoverable(text).0.get_ref());
        keys
    }

    fn add(&mut self, parent: &str, table: &DeTable<'_>) {
        for (key, value) in table {
            let path = format!("{parent}{}", key.get_ref());
            self.0.push((path.clone(), key.span().start..value.span().end.max(key.span().end)));
            // What looks like a key in a broken `env` or `headers` may be a part of a secret.
            if let DeValue::Table(inner) = value.get_ref()
                && !["env", "headers"].contains(&key.get_ref().as_ref())
            {
                self.add(&format!("{path}."), inner);
            }
        }
    }

    pub fn offset_of(&self, path: &str) -> Option<usize> {
        self.0.iter().find(|(own, _)| own == path).map(|(_, bytes)| bytes.start)
    }

    /// The key that a mistake at `offset` belongs to.
    pub fn at(&self, text: &str, offset: usize) -> Option<String> {
        let line_start = text.get(..offset)?.rfind('\n').map_or(0, |at| at + 1);
        let reaches_line = |bytes: &Range<usize>| bytes.start <= offset && bytes.end > line_start;
        let around = self.0.iter().filter(|(_, bytes)| reaches_line(bytes));
        // A line with no `=` has no key, and may be a secret that was pasted.
        let has_value = |bytes: &Range<usize>| {
            let line = text.get(bytes.start..).and_then(|rest| rest.lines().next());
            line.is_some_and(|line| line.contains(['=', ']']))
        };
        match around.filter(|(_, bytes)| has_value(bytes)).max_by_key(|(_, bytes)| bytes.start) {
            Some((path, _)) => Some(path.clone()),
            // The parser drops a key that is given twice.
            None => self.repeated_in(text[line_start..].lines().next()?),
        }
    }

    fn repeated_in(&self, line: &str) -> Option<String> {
        let name = line.split('=').next()?.trim().trim_matches(['[', ']']);
        let is_known = |path: &str| path == name || path.ends_with(&format!(".{name}"));
        self.0.iter().any(|(path, _)| is_known(path)).then(|| name.to_owned())
    }
}
