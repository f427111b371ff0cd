//! The tokens in a prompt's result, each counted once.
//!
//! Agents differ in whether `inputTokens` includes the cached ones, and `outputTokens` the thoughts.
//! What `totalTokens` has beyond those two tells them apart.
//!
//! | Agent | Cached | Thoughts | `totalTokens` |
//! | --- | --- | --- | --- |
//! | OpenCode | apart | apart | all four |
//! | Claude | apart | not given | input, cached and output |
//! | Codex | apart | included | input, cached and output |
//! | Gemini | included | apart | input and output |

use serde_json::Value;

use crate::domain::Usage;

pub(super) fn count(usage: &Value) -> Usage {
    let count = |name: &str| usage[name].as_u64().unwrap_or(0);
    let (input, output) = (count("inputTokens"), count("outputTokens"));
    let cached = count("cachedReadTokens").saturating_add(count("cachedWriteTokens"));
    let thoughts = count("thoughtTokens");

    let beyond = count("totalTokens").checked_sub(input.saturating_add(output));
    // Without a cached token, Codex's figures add up as Gemini's do. But Gemini leaves a zero out.
    let states_no_cache = cached == 0 && usage["cachedReadTokens"] == 0;
    let (cached, thoughts) = match beyond {
        Some(0) if states_no_cache && thoughts <= output => (0, 0),
        Some(0) => (0, thoughts),
        Some(beyond) if beyond == cached => (cached, 0),
        Some(beyond) if beyond == thoughts => (0, thoughts),
        Some(_) | None => (cached, thoughts),
    };
    Usage::new(input.saturating_add(cached), output.saturating_add(thoughts), 0.0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_agents_tokens_count_once() {
        for (agent, mut usage, counted) in [
            ("OpenCode", json!({"cachedReadTokens": 80, "totalTokens": 195}), (180, 15)),
            ("Codex", json!({"cachedReadTokens": 80, "totalTokens": 190}), (180, 10)),
            ("Codex, cold", json!({"cachedReadTokens": 0, "totalTokens": 110}), (100, 10)),
            ("Gemini", json!({"cachedReadTokens": 80, "totalTokens": 110}), (100, 15)),
            ("Gemini, cold", json!({"totalTokens": 110}), (100, 15)),
            ("Gemini's server", json!({"cachedReadTokens": 80, "totalTokens": 115}), (100, 15)),
            ("no total", json!({"cachedReadTokens": 80, "cachedWriteTokens": 3}), (183, 15)),
        ] {
            usage["inputTokens"] = 100.into();
            usage["outputTokens"] = 10.into();
            usage["thoughtTokens"] = 5.into();
            let usage = count(&usage);
            assert_eq!((usage.input_tokens, usage.output_tokens), counted, "{agent}");
        }
    }
}
