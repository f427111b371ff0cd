//! Which of all that an agent says in a turn is its reply.
//!
//! Tool calls split its text into *passages*. The last is always in the reply. But a model often
//! gives its report, then completes its task or commits, and signs off. So an earlier passage stays
//! too, unless it is plainly narration. Losing a report would be worse than keeping a remark.

use std::collections::VecDeque;

use serde_json::Value;

use crate::domain::prefix;

const REPLY_BYTES: usize = 4 << 20;
/// A passage of this length is no mere remark, and a last one is no mere sign-off.
const REPORT_BYTES: usize = 300;

#[derive(Debug, Default)]
pub(super) struct Reply {
    earlier: VecDeque<Passage>,
    earlier_bytes: usize,
    /// The text since the last call.
    current: String,
    was_cut: bool,
}

#[derive(Debug)]
struct Passage {
    text: String,
    /// Whether one of the calls that came next is of the kind that follows a report.
    precedes_closing: bool,
}

impl Reply {
    /// A reply that begins with the [reports](Self::reports) of an earlier try.
    pub fn after(reports: Vec<String>) -> Self {
        let mut reply = Self::default();
        for report in reports {
            reply.say(&report);
            reply.end_passage();
            reply.on_closing_call();
        }
        reply
    }

    /// What the model has said before closing calls. If the turn now fails, the model remembers
    /// saying it, and may not say it again in the retry.
    pub fn reports(&self) -> Vec<String> {
        let closed = self.earlier.iter().filter(|passage| passage.precedes_closing);
        closed.map(|passage| passage.text.clone()).filter(|text| !is_narration(text)).collect()
    }

    pub fn say(&mut self, text: &str) {
        // The latest text matters most, so the oldest makes room.
        while self.earlier_bytes + self.current.len() + text.len() > REPLY_BYTES
            && let Some(oldest) = self.earlier.pop_front()
        {
            self.earlier_bytes -= oldest.text.len();
            self.was_cut = true;
        }
        let kept = prefix(text, REPLY_BYTES - self.current.len());
        self.was_cut |= kept.len() < text.len();
        self.current.push_str(kept);
    }

    /// Takes back the text since the last call, because the model is about to say it again.
    pub fn restart_passage(&mut self) {
        self.current.clear();
    }

    pub fn end_passage(&mut self) {
        let text = std::mem::take(&mut self.current).trim().to_owned();
        if !text.is_empty() {
            self.earlier_bytes += text.len();
            self.earlier.push_back(Passage { text, precedes_closing: false });
        }
    }

    /// One of the calls since the last passage is one that a model makes when its work is done.
    pub fn on_closing_call(&mut self) {
        if self.current.trim().is_empty()
            && let Some(passage) = self.earlier.back_mut()
        {
            passage.precedes_closing = true;
        }
    }

    pub fn finish(mut self) -> String {
        self.end_passage();
        let Some(last) = self.earlier.pop_back() else { return String::new() };
        let only_signs_off = last.text.len() < REPORT_BYTES;
        let mut kept = Vec::new();
        for Passage { text, precedes_closing } in &self.earlier {
            let is_long = text.len() >= REPORT_BYTES;
            let may_be_report = (*precedes_closing || only_signs_off) && !is_narration(text);
            if (is_long || may_be_report) && *text != last.text {
                kept.push(text.as_str());
            }
        }
        kept.push(&last.text);
        let mut reply = kept.join("\n\n");
        if self.was_cut {
            reply.push_str(&format!("\n[the reply was cut at {} MiB]", REPLY_BYTES >> 20));
        }
        reply
    }
}

/// Whether each sentence only says what the model is about to do.
fn is_narration(passage: &str) -> bool {
    const FILLERS: [&str; 13] = [
        "ok", "okay", "sure", "alright", "good", "great", "perfect", "now", "first", "next",
        "then", "finally", "so",
    ];
    const OPENINGS: [&str; 16] = [
        "let me",
        "let's",
        "i'll",
        "i will",
        "i'm going to",
        "i am going to",
        "i need to",
        "looking at",
        "looking into",
        "checking the",
        "reading the",
        "running the",
        "searching the",
        "searching for",
        "working on it",
        "one moment",
    ];
    /// With one of these, the sentence goes on to state something.
    const STATING: [&str; 11] = [
        ": ",
        ";",
        " that ",
        " because ",
        " but ",
        " since ",
        " which ",
        " know",
        " recommend",
        " shows ",
        " found ",
    ];
    let passage = passage.to_lowercase().replace('\u{2019}', "'");
    passage.lines().flat_map(|line| line.split(". ")).flat_map(|part| part.split("! ")).all(
        |sentence| {
            let words =
                sentence.split_whitespace().map(|word| word.trim_matches([',', '.', '!', '…']));
            let words: Vec<_> = words.skip_while(|word| FILLERS.contains(word)).collect();
            let sentence = words.join(" ");
            let announces = OPENINGS.iter().any(|opening| sentence.starts_with(opening));
            sentence.is_empty() || announces && !STATING.iter().any(|word| sentence.contains(word))
        },
    )
}

/// A block of content as text. What has none leaves a note in its place.
pub(super) fn text_of(content: &Value) -> String {
    match content {
        Value::Null => return String::new(),
        Value::String(text) => return text.clone(),
        Value::Array(blocks) => return blocks.iter().map(text_of).collect(),
        _ => {}
    }
    let field = |pointer| content.pointer(pointer).and_then(Value::as_str);
    let uri = field("/uri").or(field("/resource/uri")).filter(|uri| !uri.starts_with("data:"));
    match (field("/type").unwrap_or("text"), field("/text").or(field("/resource/text"))) {
        ("text", Some(text)) => text.to_owned(),
        ("content", _) => text_of(&content["content"]),
        ("resource_link", _) => format!("[link: {}]", uri.unwrap_or("no address")),
        (kind, Some(text)) => format!("\n[{kind}: {}]\n{text}\n", uri.unwrap_or("unnamed")),
        ("text", None) => format!("[unreadable text: {}]", prefix(&content.to_string(), 1000)),
        (kind, None) => {
            let name = uri.or(field("/mimeType")).unwrap_or("unnamed");
            format!("[{kind} not passed on: {name}]")
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// In a script, `WORK` and `CLOSE` are calls.
    fn reply_to(script: &[&str]) -> String {
        let mut reply = Reply::default();
        for step in script {
            match *step {
                "WORK" => reply.end_passage(),
                "CLOSE" => {
                    reply.end_passage();
                    reply.on_closing_call();
                }
                text => reply.say(text),
            }
        }
        reply.finish()
    }

    #[test]
    fn a_report_stays_and_narration_goes() {
        let long = "word ".repeat(80) + "end";
        let long = long.as_str();
        let cases: [(&[&str], &[&str]); 9] = [
            (&["Let me look.", "WORK", "It is ", "fine."], &["It is fine."]),
            (&["Great! Now I\u{2019}ll run the tests:", "WORK", "Fine."], &["Fine."]),
            (&["It rounds twice.", "CLOSE", "Done."], &["It rounds twice.", "Done."]),
            (&["It rounds twice.", "WORK", "Committed."], &["It rounds twice.", "Committed."]),
            (
                &["It fails. Let me say so.", "WORK", "CLOSE", long],
                &["It fails. Let me say so.", long],
            ),
            (
                &["Let me be clear: it fails.", "CLOSE", "Bye."],
                &["Let me be clear: it fails.", "Bye."],
            ),
            (&["I see the cause.", "WORK", long], &[long]),
            (&[long, "WORK", "Let me close it.", "CLOSE", "Done."], &[long, "Done."]),
            (&["Let me look.", "WORK", " "], &["Let me look."]),
        ];
        for (script, passages) in cases {
            assert_eq!(reply_to(script), passages.join("\n\n"), "{script:?}");
        }
    }

    #[test]
    fn a_flood_early_in_the_turn_does_not_push_the_report_out() {
        let reply = reply_to(&[&"x".repeat(REPLY_BYTES), "WORK", "It fails."]);
        assert_eq!(reply, "It fails.\n[the reply was cut at 4 MiB]");
    }

    #[test]
    fn every_block_leaves_a_trace() {
        for (block, text) in [
            (
                json!({"type": "image", "mimeType": "image/png", "data": "AA"}),
                "[image not passed on: image/png]",
            ),
            (json!({"type": "resource_link", "uri": "file:///a.md"}), "[link: file:///a.md]"),
            (
                json!({"type": "resource", "resource": {"uri": "a.md", "text": "hi"}}),
                "\n[resource: a.md]\nhi\n",
            ),
            (json!([{"type": "content", "content": {"type": "text", "text": "a"}}, "b"]), "ab"),
            (json!({"text": 7}), r#"[unreadable text: {"text":7}]"#),
        ] {
            assert_eq!(text_of(&block), text);
        }
    }
}
