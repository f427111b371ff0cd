//! Rewrites the schemas of Rust enums into forms that generators of clients understand.
//!
//! schemars describes every enum as a `oneOf` of nameless variants, and puts the fields of a struct
//! that flattens one beside the `oneOf`. Generators make a type for each word of such a list, or
//! ignore the fields beside it. So each union is either given named variants or merged into one
//! plain schema.

use serde_json::{Map, Value, json};

use super::SCHEMAS;

/// Turns a tagged union into a choice of references, and returns the schemas that they refer to.
/// Each has all its fields, and a name such as `TurnEndedEvent` for the `turn-ended` of `Event`.
pub(super) fn name_variants(union_name: &str, union: &mut Value) -> Map<String, Value> {
    let mut named = Map::new();
    let mut choice = json!({"description": union["description"]});
    let mut references = Vec::new();
    for variant in list(&union["oneOf"]) {
        let Some((tag, word)) = tag_of(variant) else {
            unreachable!("a variant of {union_name} has no tag: {variant}");
        };
        let name = format!("{}{union_name}", pascal_case(word));
        let reference = format!("#{SCHEMAS}/{name}");
        references.push(json!({"$ref": reference}));
        choice["discriminator"]["propertyName"] = tag.into();
        choice["discriminator"]["mapping"][word] = reference.into();

        let mut whole = variant.clone();
        for (field, schema) in fields(union) {
            whole["properties"][field] = schema.clone();
        }
        whole["required"] = [list(&union["required"]), list(&variant["required"])].concat().into();
        named.insert(name, whole);
    }
    choice["oneOf"] = references.into();
    *union = choice;
    named
}

/// Turns a union of nameless variants into one schema. Any other schema stays as it is.
pub(super) fn merge_variants(schema: &mut Value) {
    let variants = list(&schema["oneOf"]).to_vec();
    let Some(first) = variants.first() else { return };
    if first["$ref"].is_string() {
        return;
    }
    if first["const"].is_string() {
        let words = variants.iter().map(|variant| (text(&variant["const"]), variant));
        *schema = word_list(text(&schema["description"]), words);
    } else if let Some((tag, _)) = tag_of(first) {
        merge_tagged(schema, tag, &variants);
    } else {
        merge_single_fields(schema, &variants);
    }
    if let Some(schema) = schema.as_object_mut() {
        schema.remove("oneOf");
    }
}

/// For variants like `{"state": "dropped", "reason": …}`. The tag becomes a list of words, and the
/// other fields become optional.
fn merge_tagged(schema: &mut Value, tag: &str, variants: &[Value]) {
    let mut words = Vec::new();
    for variant in variants {
        let word = text(&variant["properties"][tag]["const"]);
        words.push((word, variant));
        for (field, field_schema) in fields(variant).filter(|(field, _)| *field != tag) {
            let has_field = |other: &&Value| other["properties"].get(field).is_some();
            let owners: Vec<_> = variants
                .iter()
                .filter(has_field)
                .map(|owner| format!("`{}`", text(&owner["properties"][tag]["const"])))
                .collect();
            let merged = &mut schema["properties"][field];
            *merged = field_schema.clone();
            merged["description"] =
                format!("Present if `{tag}` is {}.", owners.join(" or ")).into();
        }
    }
    schema["type"] = "object".into();
    schema["properties"][tag] = word_list("", words);
    schema["required"] = [list(&schema["required"]), &[tag.into()]].concat().into();
}

/// For variants like `{"text": …}` and `{"tool": …}`. The result has exactly one of those fields.
fn merge_single_fields(schema: &mut Value, variants: &[Value]) {
    for variant in variants {
        for (field, field_schema) in fields(variant) {
            schema["properties"][field] = field_schema.clone();
            schema["properties"][field]["description"] = variant["description"].clone();
        }
    }
    schema["type"] = "object".into();
    schema["minProperties"] = 1.into();
    schema["maxProperties"] = 1.into();
}

/// An `enum` has no place for what each word means, so its description lists that.
fn word_list<'a>(about: &str, words: impl IntoIterator<Item = (&'a str, &'a Value)>) -> Value {
    let mut allowed = Vec::new();
    let mut description = format!("{about}\n");
    for (word, variant) in words {
        allowed.push(word);
        let meaning = text(&variant["description"]).replace('\n', " ");
        description.push_str(&format!("\n- `{word}`: {meaning}"));
    }
    json!({"type": "string", "enum": allowed, "description": description.trim_start()})
}

/// The field that tells this variant from the others, and its value.
fn tag_of(variant: &Value) -> Option<(&str, &str)> {
    fields(variant).find_map(|(field, schema)| Some((field.as_str(), schema["const"].as_str()?)))
}

fn pascal_case(kebab: &str) -> String {
    let mut name = String::new();
    for word in kebab.split('-') {
        let mut letters = word.chars();
        name.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        name.extend(letters);
    }
    name
}

fn fields(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
