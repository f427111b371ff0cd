//! Lines that are JSON, but no JSON-RPC. The ACP crate passes over them, and whoever waits for such
//! a message would wait for ever.

use std::{future::ready, io, sync::Arc};

use agent_client_protocol::RawJsonRpcMessage;
use futures::TryStreamExt;
use serde::Deserialize;
use serde_json::Value;

use super::{process::Incoming, redact::Redactor};
use crate::domain::prefix;

const QUOTED_BYTES: usize = 500;

/// Ends the stream with an error at a message that cannot be read, and leaves out other JSON.
pub(super) fn checked(incoming: Incoming, redactor: Arc<Redactor>) -> Incoming {
    Box::pin(incoming.try_filter_map(move |line| {
        ready(match read(&line) {
            Ok(is_message) => Ok(is_message.then_some(line)),
            Err(cause) => {
                let line = redactor.diagnostic(&line);
                let (cause, quoted) = (redactor.diagnostic(&cause), prefix(&line, QUOTED_BYTES));
                let cause = prefix(&cause, QUOTED_BYTES);
                Err(io::Error::other(format!("a message cannot be read ({cause}): {quoted}")))
            }
        })
    }))
}

/// Whether the line is a message. If it is meant as one and cannot be read, this says why.
fn read(line: &str) -> Result<bool, String> {
    let value: Value = serde_json::from_str(line).map_err(|error| error.to_string())?;
    match RawJsonRpcMessage::deserialize(&value) {
        // This is how an agent says that it could not read a message of ours.
        Ok(RawJsonRpcMessage::Response(_)) if value["id"].is_null() => {
            Err("it answers no request".into())
        }
        Ok(_) => Ok(true),
        Err(error) if is_meant_as_message(&value) => Err(error.to_string()),
        Err(_) => Ok(false),
    }
}

/// Some agents log JSON on stdout, and such a line can have an `id` or a `method` too.
fn is_meant_as_message(value: &Value) -> bool {
    let has = |key| value.get(key).is_some();
    let has_two_keys = value.as_object().is_some_and(|object| object.len() == 2);
    has("jsonrpc")
        || has_two_keys && has("id") && (has("result") || has("error"))
        || value["method"].as_str().is_some_and(|method| method.starts_with("session/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broken_message_is_told_from_a_line_of_a_log() {
        for (line, is_message) in [
            (r#"{"jsonrpc":"2.0","id":1,"result":null}"#, Some(true)),
            (r#"{"level":30,"id":1,"method":"GET","error":"timeout"}"#, Some(false)),
            (r#"{"id":1,"result":{}}"#, None),
            (r#"{"jsonrpc":"2.0","id":1}"#, None),
            (r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":""}}"#, None),
            (r#"{"jsonrpc":"2.0","id":1,"method":"session/request_permission","params":7}"#, None),
            (r#"{"method":"session/update","params":{}}"#, None),
        ] {
            assert_eq!(read(line).ok(), is_message, "{line}");
        }
    }
}
