//! Printing. What agents and files say is never allowed to drive the terminal.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use teamwake::{Approval, Question, TeamInfo, ThreadInfo};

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

/// Prints text that a program may read, such as a patch. Only for a terminal is it made plain.
pub fn verbatim(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout();
    let text = if stdout.is_terminal() { &plain(text) } else { text };
    stdout.write_all(text.as_bytes())
}

/// Prints a value as one line of JSON, on stdout.
pub fn json(value: &impl serde::Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(value)?)
}

/// Prints a line of progress, on stderr. Work goes on even if nobody is reading.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", plain(&text.to_string()));
}

/// The first of `count` things, and how many more there are.
pub fn list(first: impl Iterator<Item = impl Display>, count: usize) -> String {
    let first: Vec<_> = first.map(|one| one.to_string()).collect();
    match count.saturating_sub(first.len()) {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// An agent's text with a margin on every line, so that none of it can look like our own output.
pub fn quoted(text: &str) -> String {
    let lines: Vec<_> = plain(text).lines().map(|line| format!("  | {line}")).collect();
    lines.join("\n")
}

pub fn usage(usage: teamwake::Usage) -> String {
    let cost = if usage.cost > 0.0 { format!(", ${:.4}", usage.cost) } else { String::new() };
    format!("{} tokens in, {} out{cost}", usage.input_tokens, usage.output_tokens)
}

pub fn spent(turns: u64, used: teamwake::Usage) -> String {
    let turns = if turns == 1 { "1 turn".into() } else { format!("{turns} turns") };
    if used == teamwake::Usage::default() { turns } else { format!("{turns}, {}", usage(used)) }
}

/// Who asks and where, and then the action whole.
pub fn approval(approval: &Approval, asker: &ThreadInfo, team: Option<&TeamInfo>) -> String {
    let mut lines = vec![format!("{}  {} asks for permission:", approval.id, who(asker, team))];
    lines.push(quoted(&approval.action.title));
    if !approval.action.detail.is_empty() && approval.action.detail != approval.action.title {
        lines.push(quoted(&approval.action.detail));
    }
    if approval.cut {
        lines.push("  [cut: there is more than this]".into());
    }
    if approval.action.outside {
        lines.push("  This reaches outside its directory.".into());
    }
    lines.extend(asker.cwd.iter().map(|dir| format!("  In {}", dir.display())));
    lines.join("\n")
}

/// Who asks, the question whole, and its options by number.
pub fn question(question: &Question, asker: &ThreadInfo, team: Option<&TeamInfo>) -> String {
    let mut lines = vec![format!("{}  {} asks you:", question.id, who(asker, team))];
    lines.push(quoted(&question.text));
    for (option, number) in question.options.iter().zip(1..) {
        // On one line, so that no option can pass for two.
        lines.push(format!("  {number}. {}", plain(option).replace('\n', " ")));
    }
    lines.extend(question.expires_at.map(|at| format!("  Until {}", time(at))));
    lines.join("\n")
}

fn who(thread: &ThreadInfo, team: Option<&TeamInfo>) -> String {
    match team {
        Some(team) => format!("{} of the team {}", name(thread), team.name),
        None => name(thread),
    }
}

/// The rest of a sentence that begins with a thread whose reminder is due at this time.
pub fn reminder(at: teamwake::Timestamp) -> String {
    format!("waits for a reminder at {}", time(at))
}

/// The rest of a sentence that begins with a thread whose work was checked.
pub fn checked(task: Option<teamwake::TaskId>, refusal: Option<&str>) -> String {
    let work = task.map_or("its work".into(), |task| task.to_string());
    match refusal {
        Some(cause) => format!("fails the check of {work}: {}", brief(cause, 300)),
        None => format!("passes the check of {work}"),
    }
}

/// A thread's name or, if it has none, its id.
pub fn name(thread: &ThreadInfo) -> String {
    thread.name.clone().unwrap_or_else(|| thread.id.to_string())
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
