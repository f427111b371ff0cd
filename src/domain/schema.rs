//! Reply schemas: which are accepted, and reading a reply by one.

use jsonschema::Validator;
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::Value;

use super::{Error, Result, clip_title, mend_surrogates};

/// A schema and a value are stored inside other records, which are read to a depth of 128.
const DEEPEST: usize = 64;
const SCHEMA_BYTES: usize = 64 << 10;
/// A value is part of events and envelopes.
const VALUE_BYTES: usize = 256 << 10;
/// How many of a reply's faults the agent is told, and the most bytes of each.
const FAULTS_SHOWN: usize = 10;
const FAULT_BYTES: usize = 400;

pub(crate) fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::default().with_transform(RecursiveTransform(bound_integer));
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// schemars only names the width of a 32-bit integer, and a reply beyond it would pass.
fn bound_integer(schema: &mut Schema) {
    let (least, most): (i64, i64) = match schema.get("format").and_then(Value::as_str) {
        Some("int32") => (i32::MIN.into(), i32::MAX.into()),
        Some("uint32") => (0, u32::MAX.into()),
        _ => return,
    };
    let keywords = schema.ensure_object();
    keywords.entry("minimum").or_insert(least.into());
    keywords.entry("maximum").or_insert(most.into());
}

pub(crate) fn check_schema(schema: &Value) -> Result<()> {
    match compile(schema) {
        Ok(_) => Ok(()),
        Err(cause) => Err(Error::InvalidArgument(format!("`reply_schema` is of no use: {cause}"))),
    }
}

fn compile(schema: &Value) -> Result<Validator, String> {
    if !schema.is_object() {
        return Err(r#"it must be a JSON object, such as {"type": "boolean"}"#.into());
    }
    check_size(schema, SCHEMA_BYTES)?;
    let options = jsonschema::options().with_retriever(NoRetrieval).should_validate_formats(true);
    options.build(schema).map_err(|error| clip_title(error.to_string(), FAULT_BYTES))
}

/// A host's own build may turn the crate's resolvers on, and an agent can write a schema.
struct NoRetrieval;

impl jsonschema::Retrieve for NoRetrieval {
    fn retrieve(
        &self,
        _: &jsonschema::Uri<String>,
    ) -> Result<Value, Box<dyn std::error::Error + Send + Sync>> {
        Err("a schema can refer only to its own parts".into())
    }
}

fn check_size(value: &Value, most_bytes: usize) -> Result<(), String> {
    if is_deeper(value, DEEPEST) {
        return Err(format!("it is nested more than {DEEPEST} deep"));
    }
    if value.to_string().len() > most_bytes {
        return Err(format!("it takes more than {most_bytes} bytes"));
    }
    Ok(())
}

fn is_deeper(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(_) | Value::Object(_) if levels == 0 => true,
        Value::Array(values) => values.iter().any(|value| is_deeper(value, levels - 1)),
        Value::Object(fields) => fields.values().any(|value| is_deeper(value, levels - 1)),
        _ => false,
    }
}

/// The value in a reply, or what is wrong with it, for the agent.
pub(crate) fn read_reply(schema: &Value, reply: &str) -> Result<Value, String> {
    let parse = |json: &str| serde_json::from_str::<Value>(&mend_surrogates(json));
    let value = match (parse(reply), last_code_block(reply)) {
        (Err(_), Some(block)) => parse(&block),
        (whole, _) => whole,
    };
    let mut value = value.map_err(|error| format!("it is not JSON: {error}"))?;
    check_size(&value, VALUE_BYTES)?;
    drop_zero_fractions(&mut value);

    let validator = compile(schema)?;
    let faults = validator.iter_errors(&value).take(FAULTS_SHOWN).map(|fault| {
        let place = fault.instance_path().to_string();
        let place = if place.is_empty() { "the top" } else { &place };
        clip_title(format!("at {place}: {}", fault.masked_with("the value")), FAULT_BYTES)
    });
    let faults: Vec<_> = faults.collect();
    if faults.is_empty() { Ok(value) } else { Err(faults.join("; ")) }
}

/// A schema takes `5.0` for an integer, and serde does not.
fn drop_zero_fractions(value: &mut Value) {
    match value {
        Value::Array(values) => values.iter_mut().for_each(drop_zero_fractions),
        Value::Object(fields) => fields.values_mut().for_each(drop_zero_fractions),
        Value::Number(number) => {
            let text = number.to_string();
            if let Some(whole) = text.strip_suffix(".0").and_then(|whole| whole.parse().ok()) {
                *number = whole;
            }
        }
        Value::Null | Value::Bool(_) | Value::String(_) => {}
    }
}

fn last_code_block(reply: &str) -> Option<String> {
    let lines: Vec<_> = reply.lines().collect();
    let is_fence = |line: &&str| line.trim_start().starts_with("```");
    let end = lines.iter().rposition(is_fence)?;
    let start = lines[..end].iter().rposition(is_fence)?;
    Some(lines[start + 1..end].join("\n"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn verdict() -> Value {
        json!({"type": "object", "properties": {"ship": {"type": "boolean"}}, "required": ["ship"]})
    }

    #[test]
    fn a_reply_is_json_as_a_whole_or_in_its_last_code_block() {
        for reply in [
            " {\"ship\": true}\n",
            "```json\r\n{\"ship\": true}\r\n```",
            "I ran:\n```sh\ncargo test\n```\nSo:\n```\n{\n\"ship\": true\n}\n```\nThat is all.",
        ] {
            assert_eq!(read_reply(&verdict(), reply), Ok(json!({"ship": true})), "{reply}");
        }
    }

    #[test]
    fn a_refusal_says_what_is_wrong_and_where() {
        let deep = format!("{}{}", "[".repeat(100), "]".repeat(100));
        for (reply, cause) in [
            ("Looks fine.", "it is not JSON"),
            ("", "it is not JSON"),
            ("{}", r#"at the top: "ship" is a required property"#),
            (r#"{"ship": "yes"}"#, r#"at /ship: the value is not of type "boolean""#),
            (&deep, "nested more than 64 deep"),
        ] {
            let refusal = read_reply(&verdict(), reply).unwrap_err();
            assert!(refusal.contains(cause), "{refusal}");
        }
    }

    #[test]
    fn a_reply_passes_the_schema_of_a_type_only_if_it_is_of_that_type() {
        #[derive(Debug, PartialEq, serde::Deserialize, JsonSchema)]
        struct Reply(Option<u32>, #[schemars(email)] String);

        let read = |reply| read_reply(&schema_of::<Reply>(), reply);
        let value = read(r#"[5.0, "team@example.com"]"#).unwrap();
        let reply: Reply = serde_json::from_value(value).unwrap();
        assert_eq!(reply, Reply(Some(5), "team@example.com".into()));
        assert!(read(r#"[5000000000, "team@example.com"]"#).unwrap_err().contains("at /0"));
        assert!(read(r#"[5, "x"]"#).unwrap_err().contains("at /1"));
    }

    #[test]
    fn a_schema_that_is_invalid_or_reaches_outside_itself_is_refused() {
        for schema in [json!("object"), json!({"type": "thing"}), json!({"$ref": "other.json"})] {
            assert!(check_schema(&schema).is_err(), "{schema}");
        }
    }

    #[test]
    fn a_schema_that_refers_to_itself_does_not_overflow_the_stack() {
        let circle = json!({"$ref": "#/$defs/a", "$defs": {
            "a": {"allOf": [{"$ref": "#/$defs/b"}]}, "b": {"anyOf": [{"$ref": "#/$defs/a"}]},
        }});
        for schema in [json!({"$ref": "#"}), circle] {
            assert_eq!(read_reply(&schema, "1"), Ok(json!(1)));
        }
    }
}
