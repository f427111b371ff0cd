//! The rule for names. They end up in prompts, tags and commands, so they are kept plain.

use serde::{Deserialize, Deserializer};

use super::{Error, Result, excerpt};

/// What members call the thread that leads their team.
pub(crate) const LEAD: &str = "lead";

const RESERVED: [&str; 3] = [LEAD, "host", "runtime"];
const MAX_LEN: usize = 64;

const LENGTH: &str = "it must have 1 to 64 characters";
const CHARACTERS: &str = "use only ASCII letters, digits, `-`, `_` and `.`";
const START: &str = "it must start with a letter or a digit";
const IS_RESERVED: &str = "`lead`, `host` and `runtime` are reserved";

/// Checks the name of a thread or a team. Only a root thread may take a reserved one.
pub(crate) fn check_name(name: &str, allow_reserved: bool) -> Result<()> {
    let plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    let reason = if name.is_empty() || name.len() > MAX_LEN {
        LENGTH
    } else if !name.chars().all(plain) {
        CHARACTERS
    } else if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        START
    } else if !allow_reserved && RESERVED.iter().any(|word| name.eq_ignore_ascii_case(word)) {
        IS_RESERVED
    } else {
        return Ok(());
    };
    Err(Error::InvalidName { name: excerpt(name), reason })
}

pub(super) fn read_reason<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<&'static str, D::Error> {
    let reason = String::deserialize(deserializer)?;
    let known = [LENGTH, CHARACTERS, START, IS_RESERVED].into_iter().find(|known| *known == reason);
    known.ok_or_else(|| serde::de::Error::custom("no rule for names has this reason"))
}
