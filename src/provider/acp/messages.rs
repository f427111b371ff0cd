//! Telling an agent's protocol messages from whatever else it prints.
//!
//! The ACP crate answers a line that it cannot read with an error, and goes on. For a log line
//! that is noise. For a message it loses text, or leaves a prompt unanswered for ever.

use agent_client_protocol::RawJsonRpcMessage;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::domain::{escaped_unit, mend_surrogates};

const RPC_FIELDS: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];
const UPDATE: &str = "session/update";
const PERMISSION: &str = "session/request_permission";
const CHUNK_TEXT: &str = "/params/update/content/text";

#[derive(Debug, PartialEq)]
pub(super) enum Line {
    /// What to hand to the ACP crate.
    Messages(Vec<String>),
    Log,
    /// It was meant as a message, and cannot be read for this reason.
    Unreadable(String),
}

/// Reads the lines of one agent's stdout, in order.
#[derive(Default)]
pub(super) struct Reader {
    /// The first half of a character that ended the last chunk of text. With it is a chunk of just
    /// U+FFFD, which stands in for it if the next message does not begin with the second half.
    first_half: Option<(u16, String)>,
}

impl Reader {
    pub fn read(&mut self, line: &str) -> Line {
        let line = line.trim_start_matches('\u{feff}');
        let mended = mend_surrogates(line);
        let mut message = match serde_json::from_str::<Value>(&mended) {
            Ok(value) if is_message(&value) => value,
            Err(error) if is_broken_message(line) => return Line::Unreadable(error.to_string()),
            Ok(_) | Err(_) => return Line::Log,
        };
        if let Err(cause) = check(&message) {
            return Line::Unreadable(cause);
        }
        if mended == line && self.first_half.is_none() {
            return Line::Messages(vec![mended.into_owned()]);
        }
        let stand_in = self.join_halves(line, &mut message);
        Line::Messages(stand_in.into_iter().chain([message.to_string()]).collect())
    }

    /// Mends a character that was cut between two chunks of text. Returns the stand-in for a half
    /// that has turned out to be alone.
    fn join_halves(&mut self, line: &str, message: &mut Value) -> Option<String> {
        let earlier = self.first_half.take();
        let is_chunk = message["params"]["update"]["sessionUpdate"] == "agent_message_chunk";
        let (Some(Value::String(text)), Some(raw), true) =
            (message.pointer_mut(CHUNK_TEXT), raw_text(line), is_chunk)
        else {
            return earlier.map(|(_, stand_in)| stand_in);
        };
        let mut stand_in = None;
        if let Some((first, alone)) = earlier {
            match escaped_unit(raw, 0).map(|second| String::from_utf16(&[first, second])) {
                Some(Ok(whole)) => *text = text.replacen('\u{fffd}', &whole, 1),
                Some(Err(_)) | None => stand_in = Some(alone),
            }
        }
        let last = raw.rfind('\\').filter(|at| raw.len() - at == r"\ud83d".len());
        if let Some(first @ 0xD800..=0xDBFF) = last.and_then(|at| escaped_unit(raw, at))
            && text.ends_with('\u{fffd}')
        {
            text.pop();
            let mut alone = message.clone();
            alone["params"]["update"]["content"]["text"] = "\u{fffd}".into();
            self.first_half = Some((first, alone.to_string()));
        }
        stand_in
    }
}

/// A chunk's text as it was written, without its quotes.
fn raw_text(line: &str) -> Option<&str> {
    let mut json = line;
    for field in CHUNK_TEXT.split('/').skip(1) {
        let fields: std::collections::HashMap<&str, &RawValue> = serde_json::from_str(json).ok()?;
        json = fields.get(field).copied()?.get();
    }
    json.strip_prefix('"')?.strip_suffix('"')
}

/// Whether this JSON is meant as a message. A log record may have an `id`, a `method` or an `error`
/// too, but has fields of its own beside them.
fn is_message(value: &Value) -> bool {
    let fields = match value {
        Value::Object(fields) => fields,
        Value::Array(batch) => return batch.iter().any(is_message),
        _ => return false,
    };
    if fields.contains_key("jsonrpc") {
        return RPC_FIELDS[1..].iter().any(|field| fields.contains_key(*field));
    }
    let has = |field| fields.contains_key(field);
    let is_call = value["method"].as_str().is_some_and(|method| method.starts_with("session/"));
    let is_response = has("id") && (has("result") || has("error"));
    (is_call || is_response) && fields.keys().all(|field| RPC_FIELDS.contains(&field.as_str()))
}

/// Whether a line that is not JSON holds a message, or a part of one.
fn is_broken_message(line: &str) -> bool {
    let line: String = line.chars().filter(|c| !c.is_whitespace()).collect();
    let calls = |method| line.contains(&format!(r#""method":"{method}""#));
    let is_response = line.starts_with(r#"{"id":"#)
        && [r#","result":"#, r#","error":{"#].iter().any(|key| line.contains(key));
    // A log line may quote what the agent has been sent, or its talk with an MCP server.
    let is_for_us = !line.contains(r#""method":""#) && line.contains(r#""jsonrpc":"2.0""#);
    line.starts_with(r#"{"jsonr"#) || calls(UPDATE) || calls(PERMISSION) || is_response || is_for_us
}

/// Refuses a message that would be dropped for its shape.
fn check(message: &Value) -> Result<(), String> {
    if message.is_array() {
        return Err("it is a batch".into());
    }
    RawJsonRpcMessage::deserialize(message)
        .map_err(|error| format!("it is not JSON-RPC: {error}"))?;
    let params = &message["params"];
    let (kind, content) = (&params["update"]["sessionUpdate"], &params["update"]["content"]);
    let has_content =
        content["text"].is_string() || content["type"].as_str().is_some_and(|kind| kind != "text");
    let cause = match message["method"].as_str() {
        None if message["id"].is_null() => "it is an answer that names no request",
        Some(UPDATE) if !kind.is_string() => "it is an update of no kind",
        Some(UPDATE) if kind == "agent_message_chunk" && !has_content => "its chunk has no text",
        Some(PERMISSION) if message["id"].is_null() => "it is a request with no id",
        Some(_) | None => return Ok(()),
    };
    Err(cause.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `text` is JSON, less its quotes.
    fn chunk(text: &str) -> String {
        let update = format!(
            r#"{{"sessionUpdate": "agent_message_chunk", "content": {{"type": "text", "text": "{text}"}}}}"#
        );
        format!(
            r#"{{"jsonrpc": "2.0", "method": "session/update", "params": {{"update": {update}}}}}"#
        )
    }

    const END: &str = r#"{"jsonrpc":"2.0","id":1,"result":{"stopReason":"end_turn"}}"#;

    #[test]
    fn halves_in_chunks_that_follow_each_other_are_joined() {
        for (chunks, expected) in [
            (&[r"a\ud83d", r"\ude00b"][..], "a😀b"),
            (&[r"\ud83d", r"\ude00\ud83d", r"\ude01"], "😀😁"),
            (&[r"a\ud83d", r"\u00e9"], "a\u{fffd}é"),
            (&[r"a\ud83d"], "a\u{fffd}"),
            (&[r"\ude00 \\ud83d", r"\ude00"], "\u{fffd} \\ud83d\u{fffd}"),
        ] {
            let (mut reader, mut text) = (Reader::default(), String::new());
            for line in chunks.iter().map(|text| chunk(text)).chain([END.into()]) {
                let Line::Messages(messages) = reader.read(&line) else { panic!("{line}") };
                for message in messages {
                    let message: Value = serde_json::from_str(&message).unwrap();
                    text += message.pointer(CHUNK_TEXT).and_then(Value::as_str).unwrap_or_default();
                }
            }
            assert_eq!(text, expected);
        }
    }

    #[test]
    fn a_message_that_cannot_be_read_is_not_taken_for_a_log_line() {
        let deep = format!("{}{}", "[".repeat(200), "]".repeat(200));
        for line in [
            END[..30].to_owned(),
            END[..9].to_owned(),
            END.replace(r#""end_turn""#, &deep),
            END.replace(r#""end_turn""#, "NaN"),
            END.replace(r#""jsonrpc":"2.0","#, ""),
            END.replace(r#""id":1"#, r#""id":null"#),
            format!("Loading... {END}"),
            format!("{END}{END}"),
            format!("[{END}]"),
            format!(r#"{{"level":"info"}}{}"#, chunk("a")),
            chunk(r"a \x b"),
            chunk("a\tb"),
            chunk("a").replace(r#""a""#, "7"),
            r#"{"id":1,"result":{"stopRea"#.into(),
            r#"{"jsonrpc":"2.0","id":1}"#.into(),
            r#"{"id":1,"error":"no key"}"#.into(),
            r#"{"method":"session/update","params":{}}"#.into(),
            r#"{"jsonrpc":"2.0","method":"session/update","params":{}}"#.into(),
            r#"{"jsonrpc":"2.0","method":"session/request_permission","params":{}}"#.into(),
            r#"  "jsonrpc": "2.0","#.into(),
        ] {
            assert!(matches!(Reader::default().read(&line), Line::Unreadable(_)), "{line}");
        }
    }

    #[test]
    fn log_lines_are_passed_over() {
        for line in [
            "",
            "jsonrpc server ready",
            r#"{"half":"#,
            r#"{"level":"error","id":7,"error":{"code":1}}"#,
            r#"{"level":"debug","method":"session/update","params":{}}"#,
            r#"{"level":"info","jsonrpc":"2.0","msg":"cut \ud83d"}"#,
            &format!(r#"{{"level":"debug","sent":{END}}}"#),
            r#"received {"jsonrpc":"2.0","id":1,"method":"session/prompt"}"#,
        ] {
            assert_eq!(Reader::default().read(line), Line::Log, "{line}");
        }
    }
}
