//! The rule for names. They end up in prompts, tags and commands, so they are kept plain.

use super::{Error, Result, excerpt};

/// What members call the thread that leads their team.
pub(crate) const LEAD: &str = "lead";

const RESERVED: [&str; 3] = [LEAD, "host", "runtime"];
const MAX_LEN: usize = 64;

/// Checks the name of a thread or a team. Only a root thread may take a reserved one.
pub(crate) fn check_name(name: &str, allow_reserved: bool) -> Result<()> {
    let plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    let reason = if name.is_empty() || name.len() > MAX_LEN {
        "it must have 1 to 64 characters"
    } else if !name.chars().all(plain) {
        "use only ASCII letters, digits, `-`, `_` and `.`"
    } else if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        "it must start with a letter or a digit"
    } else if !allow_reserved && RESERVED.iter().any(|word| name.eq_ignore_ascii_case(word)) {
        "`lead`, `host` and `runtime` are reserved"
    } else {
        return Ok(());
    };
    Err(Error::InvalidName { name: excerpt(name), reason })
}
