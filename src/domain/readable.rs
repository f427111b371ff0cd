//! JSON as a person reads it.

use serde_json::Value;

/// A `key: value` line for each field and a `- value` line for each element, with what is nested
/// or has several lines indented below. Strings are neither quoted nor escaped.
pub(crate) fn readable(value: &Value) -> String {
    let lines: Vec<String> = match value {
        Value::Null => Vec::new(),
        Value::String(text) => return text.clone(),
        Value::Bool(_) | Value::Number(_) => return value.to_string(),
        Value::Array(elements) => {
            elements.iter().map(|value| format!("- {}", nested(value))).collect()
        }
        Value::Object(fields) => fields.iter().map(|(key, value)| field(key, value)).collect(),
    };
    lines.join("\n")
}

fn field(key: &str, value: &Value) -> String {
    let text = nested(value);
    let has_parts = (value.is_array() || value.is_object()) && !is_empty(value);
    if has_parts || text.contains('\n') {
        format!("{key}:\n  {text}")
    } else {
        format!("{key}: {text}")
    }
}

fn nested(value: &Value) -> String {
    if is_empty(value) { value.to_string() } else { readable(value).replace('\n', "\n  ") }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(_) | Value::Number(_) => false,
        Value::String(text) => text.is_empty(),
        Value::Array(elements) => elements.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn nothing_is_escaped_and_no_value_can_pass_for_a_key() {
        let value = json!({"a": "say \"hi\"", "b": "x\nc: y", "d": [{"e": 1, "f": []}], "g": null});
        assert_eq!(
            readable(&value),
            "a: say \"hi\"\nb:\n  x\n  c: y\nd:\n  - e: 1\n    f: []\ng: null"
        );
    }
}
