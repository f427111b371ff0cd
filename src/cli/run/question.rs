//! Whether a reply ends on a question.

/// A question is often followed by its choices, and those by a last remark.
const LAST_PARAGRAPHS: usize = 3;

/// A wrong yes costs the user one Enter, and after a wrong no `--resume` takes the answer.
pub fn ends_on_question(reply: &str) -> bool {
    // Every second piece lies between backticks, and is code.
    let prose: String = reply.replace("```", "`").split('`').step_by(2).collect();
    let paragraphs = prose.rsplit("\n\n").filter(|paragraph| !paragraph.trim().is_empty());
    paragraphs.take(LAST_PARAGRAPHS).flat_map(str::split_whitespace).any(|word| {
        word.trim_end_matches(['*', '_', ')', '"']).ends_with('?') || word.contains(['？', '؟'])
    })
}

#[cfg(test)]
mod tests {
    use super::ends_on_question;

    #[test]
    fn a_question_near_the_end_counts_and_a_question_mark_in_code_or_a_link_does_not() {
        for (reply, is_question) in [
            ("Which database?", true),
            ("**Which one should I use?**\n\n1. SQLite\n2. Postgres\n\nLet me know.", true),
            ("Shall I run `make`? It takes a while.", true),
            ("どちらにしますか？", true),
            ("Done.", false),
            ("", false),
            ("It now ends in `parse()?` and returns.\n```rust\nread()?\n```", false),
            ("See https://example.com/?q=1", false),
            ("Why did it fail?\n\nA typo.\n\nI mended it.\n\nThe tests pass.", false),
        ] {
            assert_eq!(ends_on_question(reply), is_question, "{reply}");
        }
    }
}
