//! Choosing the mode in which the host's policy binds an agent. In its other modes an agent decides
//! for itself, and many start in one of those.

use serde_json::Value;

use super::settings::Setting;
use crate::{domain::Permissions, provider::Turn};

/// The names of modes in which an agent asks before it acts, the surest first.
const ASKING: [&str; 7] =
    ["approve", "default", "ask", "always-ask", "manual", "read-only", "readonly"];
/// The names of modes in which it changes nothing.
const PLANNING: [&str; 4] = ["plan", "planning", "read-only", "readonly"];

/// A mode's id may be a URL, which ends in its name.
fn name_of(id: &str) -> String {
    let name = id.rsplit(['#', '/']).find(|part| !part.is_empty()).unwrap_or(id);
    name.to_ascii_lowercase().replace('_', "-")
}

fn is_among(names: &[&str], id: &str) -> bool {
    names.contains(&name_of(id).as_str())
}

fn binds(id: &str) -> bool {
    is_among(&ASKING, id) || is_among(&PLANNING, id)
}

fn first_offered<'a>(mode: &'a Setting, names: &[&str]) -> Option<&'a str> {
    let named = |name: &&str| mode.offered.iter().find(|id| name_of(id) == *name);
    names.iter().find_map(named).map(String::as_str)
}

/// Reads the mode from the result of opening a session. If the agent has several such settings, it
/// is the one that can make it ask.
pub(super) fn read(setup: &Value) -> Setting {
    let mut candidates = Setting::candidates("mode", setup);
    let asking = candidates.iter().position(|mode| first_offered(mode, &ASKING).is_some());
    candidates.swap_remove(asking.unwrap_or(0))
}

/// The mode that a turn should run in. The first rule that applies decides. `configured` is the
/// agent's mode for threads that name none, and `default` the one that its session began in.
pub(super) fn choose<'a>(
    mode: &'a Setting,
    turn: &'a Turn,
    configured: Option<&'a str>,
    default: Option<&'a str>,
) -> Option<&'a str> {
    let asking = first_offered(mode, &ASKING);
    if turn.needs_plan()
        && let Some(mode) = first_offered(mode, &PLANNING).or(asking)
    {
        return Some(mode);
    }
    if let Some(mode) = turn.mode() {
        return Some(mode);
    }
    if let Some(mode) = configured
        && (binds(mode) || !turn.must_ask())
    {
        return Some(mode);
    }
    if turn.permissions() == Permissions::Allow { default.or(asking) } else { asking.or(default) }
}

/// What to tell the host, if the mode that is in force leaves this turn beyond its policy.
pub(super) fn warning(mode: &Setting, turn: &Turn) -> Option<String> {
    let policy = turn.permissions();
    let rule = match policy {
        Permissions::Allow if !turn.needs_plan() => return None,
        Permissions::Allow => "plan approval".to_owned(),
        policy => format!("the permissions policy `{policy}`"),
    };
    let reason = match &mode.applied {
        Some(applied) if binds(applied) => return None,
        _ if first_offered(mode, &ASKING).is_none() => "the agent offers no asking mode".to_owned(),
        // The host has named this mode, and `ask` is the policy of one who has named none.
        Some(applied) if policy == Permissions::Deny => {
            format!("the agent's mode {applied:?} is no asking mode")
        }
        Some(_) | None => return None,
    };
    Some(format!("{reason}, so {rule} binds it only where its own settings make it ask"))
}
