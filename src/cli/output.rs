//! Printing. What agents and files say is never allowed to drive the terminal.

use std::{
    fmt::Display,
    io::{self, Write},
};

/// Replaces control characters, other than line breaks and tabs, with their escapes.
pub fn plain(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut plain = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if (c.is_control() && !matches!(c, '\n' | '\t')) || reorders(c) {
            plain.extend(c.escape_default());
        } else {
            plain.push(c);
        }
    }
    plain
}

/// The start of a text, on one line.
pub fn brief(text: &str, width: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| word.chars().chain([' ']));
    // One more than fits shows that the text is cut, and one more for the space that is trimmed.
    let start: String = words.take(width + 2).collect();
    let mut line = plain(start.trim_end());
    if let Some((end, _)) = line.char_indices().nth(width) {
        line.replace_range(end.., "…");
    }
    line
}

/// Prints a line of the result, on stdout.
pub fn print(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", plain(&text.to_string()))
}

/// Prints a value as one line of JSON, on stdout.
pub fn json(value: &impl serde::Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(value)?)
}

/// Prints a line of progress, on stderr. Work goes on even if nobody is reading.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", plain(&text.to_string()));
}

pub fn usage(usage: teamwake::Usage) -> String {
    let cost = if usage.cost > 0.0 { format!(", ${:.4}", usage.cost) } else { String::new() };
    format!("{} tokens in, {} out{cost}", usage.input_tokens, usage.output_tokens)
}

/// An approval's title and detail, each on one line. Their line breaks are escaped, so that an
/// agent cannot make its text look like more of our output.
pub fn action(approval: &teamwake::Approval) -> String {
    let parts = [&approval.action.title, &approval.action.detail]
        .into_iter()
        .filter(|part| !part.is_empty());
    let parts: Vec<_> = parts.map(|part| part.replace('\n', r"\n")).collect();
    parts.join("\n    ") + if approval.cut { "\n    [cut: there is more than this]" } else { "" }
}

/// The rest of a sentence that begins with a rate-limited agent.
pub fn rate_limit(agent: &str, until: teamwake::Timestamp) -> String {
    format!("is rate-limited until {}; `teamwake resume --agent {agent}` lifts that", time(until))
}

pub fn time(at: teamwake::Timestamp) -> String {
    date(humantime::format_rfc3339_seconds(at.into()))
}

pub fn exact_time(at: teamwake::Timestamp) -> String {
    date(humantime::format_rfc3339_millis(at.into()))
}

/// A deadline can lie after the last date that can be written, and `to_string` would panic on it.
fn date(date: humantime::Rfc3339Timestamp) -> String {
    let mut text = String::new();
    match std::fmt::write(&mut text, format_args!("{date}")) {
        Ok(()) => text,
        Err(_) => "further notice".into(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_time_past_the_year_9999_is_written_in_words() {
        let far = serde_json::from_str(&u64::MAX.to_string()).unwrap();
        assert_eq!([super::time(far), super::exact_time(far)], ["further notice"; 2]);
    }
}
