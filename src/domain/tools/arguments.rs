//! Reading a tool's arguments as a model meant them.
//!
//! Models and their clients send `"true"` for `true`, a list as a string of JSON, and `""` for a
//! field that they do not need. The schema says what each value should be. One that has a single
//! clear meaning is rewritten. Any other is left as it is, for serde to refuse with its path.

use serde_json::{Map, Value};

use super::Tool;
use crate::domain::{Error, Result, mend_surrogates};

/// Past this, a float does not hold every whole number.
const EXACT_FLOATS: f64 = (1u64 << 53) as f64;

pub(super) fn read<T: Tool>(arguments: Value, schema: &Map<String, Value>) -> Result<T> {
    // Model clients send no arguments at all for a tool that needs none.
    let arguments = match unquote(arguments) {
        arguments if is_blank(&arguments) => Value::Object(Map::new()),
        arguments => fit(arguments, schema),
    };
    serde_path_to_error::deserialize(arguments).map_err(|error| {
        let cause: String = error.to_string().chars().take(400).collect();
        Error::InvalidArgument(format!("bad arguments for {}: {cause}", T::NAME))
    })
}

fn fit(value: Value, schema: &Map<String, Value>) -> Value {
    let keyword = |name| schema.get(name).unwrap_or(&Value::Null);
    if let Some(words) = keyword("enum").as_array() {
        return word(unquote(value), words);
    }
    match keyword("type").as_str() {
        Some("string") => text(value),
        Some("boolean") => boolean(unquote(value)),
        Some("integer") => integer(unquote(value)),
        Some("number") => unquote(value),
        Some("array") => list(value, keyword("items")),
        Some("object") => object(unquote(value), keyword("properties"), keyword("required")),
        Some(_) | None => value,
    }
}

/// The value that a string holds as JSON, if it does. Some clients encode a value twice.
fn unquote(mut value: Value) -> Value {
    while let Some(json) = value.as_str()
        && let Ok(inner) = serde_json::from_str(&mend_surrogates(json))
    {
        value = inner;
    }
    value
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

fn text(value: Value) -> Value {
    match value {
        Value::Number(number) => number.to_string().into(),
        value => value,
    }
}

fn word(value: Value, words: &[Value]) -> Value {
    let Some(given) = value.as_str() else { return value };
    let letters = |word: &str| word.trim().replace(['_', '-', ' '], "").to_ascii_lowercase();
    let given = letters(given);
    let meant = words.iter().find(|word| word.as_str().is_some_and(|word| letters(word) == given));
    meant.cloned().unwrap_or(value)
}

fn boolean(value: Value) -> Value {
    match integer(value) {
        Value::String(text) if text.trim().eq_ignore_ascii_case("true") => true.into(),
        Value::String(text) if text.trim().eq_ignore_ascii_case("false") => false.into(),
        value if value == 1 => true.into(),
        value if value == 0 => false.into(),
        value => value,
    }
}

fn integer(value: Value) -> Value {
    match value.as_f64() {
        Some(number) if number.fract() == 0.0 && number.abs() <= EXACT_FLOATS => {
            (number as i64).into()
        }
        Some(_) | None => value,
    }
}

fn list(value: Value, item: &Value) -> Value {
    let Some(item) = item.as_object() else { return value };
    let entries = match value {
        Value::Array(entries) => entries,
        Value::String(ref text) => match unquote(value.clone()) {
            Value::Array(entries) => entries,
            // It is a list that cannot be read, and not the text of one entry.
            Value::String(_) if text.trim_start().starts_with('[') => return value,
            blank if is_blank(&blank) => return blank,
            _ => vec![value],
        },
        Value::Null => return value,
        lone => vec![lone],
    };
    if !entries.is_empty() && entries.iter().all(is_blank) {
        return Value::Null;
    }
    entries.into_iter().map(|entry| fit(entry, item)).collect()
}

fn object(value: Value, properties: &Value, required: &Value) -> Value {
    let Value::Object(given) = value else { return value };
    let mut fields = Map::new();
    for (name, value) in given {
        let Some(schema) = properties[&name].as_object() else {
            fields.insert(name, value);
            continue;
        };
        let is_required = required.as_array().is_some_and(|all| all.iter().any(|one| *one == name));
        // Programs rely on the refusal of a number for a name, a prompt and the like.
        let must_be_text = is_required && properties[&name]["type"] == "string";
        let value = if must_be_text { value } else { fit(value, schema) };
        if is_required || !is_blank(&value) {
            fields.insert(name, value);
        }
    }
    Value::Object(fields)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::list::ToolCall, *};

    fn parsed(tool: &str, arguments: Value) -> String {
        match ToolCall::parse(tool, arguments) {
            Ok(call) => format!("{call:?}"),
            Err(refusal) => format!("refused: {refusal}"),
        }
    }

    #[test]
    fn an_argument_with_one_clear_meaning_is_understood() {
        let job = json!({"tasks": [{"content": "job"}]});
        let stop = |force| json!({"member": "ann", "force": force});
        let read = |offset| json!({"id": "it_1_1", "offset": offset});
        for (tool, sent, meant) in [
            ("team_shutdown", stop(json!("true")), stop(json!(true))),
            ("team_shutdown", stop(json!(" False")), stop(json!(false))),
            ("team_shutdown", stop(json!("1")), stop(json!(true))),
            ("team_shutdown", stop(json!(0)), stop(json!(false))),
            ("team_shutdown", stop(json!("null")), json!({"member": "ann"})),
            ("team_shutdown", stop(json!("true")).to_string().into(), stop(json!(true))),
            ("team_status", json!(""), json!({})),
            ("item_read", read(json!("12")), read(json!(12))),
            ("item_read", read(json!(12.0)), read(json!(12))),
            ("thread_wait", json!({"timeout_s": "1.5"}), json!({"timeout_s": 1.5})),
            ("thread_wait", json!({"threads": "th_2"}), json!({"threads": ["th_2"]})),
            ("thread_wait", json!({"threads": "[\"th_2\"]"}), json!({"threads": ["th_2"]})),
            ("thread_wait", json!({"threads": [""], "mode": "", "timeout_s": null}), json!({})),
            ("thread_wait", json!({"mode": "ANY"}), json!({"mode": "any"})),
            ("team_tasks_list", json!({"status": "In Progress"}), json!({"status": "in_progress"})),
            ("team_claim", json!({"task_id": "", "team": " "}), json!({})),
            ("team_tasks_add", json!({"tasks": job["tasks"].to_string()}), job.clone()),
            ("team_tasks_add", json!({"tasks": {"content": "job"}}), job.clone()),
            ("team_tasks_add", json!({"tasks": [job["tasks"][0].to_string()]}), job.clone()),
            (
                "team_tasks_add",
                json!({"tasks": [{"content": "job", "priority": "", "depends_on": null, "assignee": ""}]}),
                job.clone(),
            ),
            (
                "team_tasks_add",
                json!({"tasks": r#"{"content": "cut \ud83d", "key": 2, "depends_on": 1, "priority": "High"}"#}),
                json!({"tasks": [{"content": "cut \u{fffd}", "key": "2", "depends_on": ["1"], "priority": "high"}]}),
            ),
            (
                "team_message",
                json!({"to": "ann", "text": "go", "approve": "true", "reject": ""}),
                json!({"to": "ann", "text": "go", "approve": true}),
            ),
        ] {
            let expected = parsed(tool, meant);
            assert!(!expected.starts_with("refused"), "{expected}");
            assert_eq!(parsed(tool, sent), expected);
        }
    }

    #[test]
    fn text_is_never_reinterpreted() {
        for text in ["true", "null", "1.0", "[1]", "{\"a\": 1}", "\"quoted\"", " padded "] {
            let arguments = json!({"task_id": "task_1", "result": text});
            let Ok(ToolCall::TeamTasksComplete(call)) =
                ToolCall::parse("team_tasks_complete", arguments)
            else {
                panic!("{text} is refused");
            };
            assert_eq!(call.result.as_deref(), Some(text));
        }
    }

    #[test]
    fn a_wrong_or_ambiguous_value_is_refused_with_its_path() {
        for (tool, sent, cause) in [
            ("team_cleanup", json!({"force": "maybe"}), "force: invalid type: string \"maybe\""),
            ("team_cleanup", json!({"force": 2}), "force: invalid type: integer `2`"),
            ("team_cleanup", json!({"forse": null}), "unknown field `forse`"),
            ("team_cleanup", json!("{\"force\": tr"), "invalid type: string"),
            ("team_create", json!({"name": 7}), "name: invalid type: integer"),
            ("team_create", json!({"name": null}), "name: invalid type: null"),
            ("team_create", json!({"name": ["a"]}), "name: invalid type: sequence"),
            ("item_read", json!({"id": "it_1_1", "offset": "1.5"}), "offset: invalid type"),
            ("thread_wait", json!({"timeout_s": "1 min"}), "timeout_s: invalid type"),
            ("thread_wait", json!({"threads": "[th_2"}), "threads: invalid type: string"),
            ("thread_wait", json!({"threads": "th_2, th_3"}), "threads[0]: "),
            ("team_tasks_add", json!({"tasks": "do it"}), "tasks[0]: invalid type"),
            (
                "team_tasks_add",
                json!({"tasks": r#"[{"content": "a", "priority": "urgent"}]"#}),
                "tasks[0].priority: unknown variant `urgent`",
            ),
        ] {
            let refusal = parsed(tool, sent);
            assert!(refusal.starts_with("refused") && refusal.contains(cause), "{refusal}");
        }
    }
}
