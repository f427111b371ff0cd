//! Generated input, which must never panic, hang or get past the rendering.

use std::cell::Cell;

use proptest::{collection::vec, option, prelude::*, sample::select, strategy::Union};
use serde_json::{Value, json};

use crate::{property::for_all_async, rig::*};

/// Text that is heavy in what is hard: pieces of the tag in any case, and characters of any width.
fn text(most_pieces: usize) -> impl Strategy<Value = String> + Clone {
    const PARTS_OF_A_TAG: &[&str] = &["<", "</", ">", "teamwake-", "-item", "\"", "\n", "\0"];
    let name_in_any_case = any::<[bool; 13]>().prop_map(|capitals| {
        let letters = "teamwake-item".chars().zip(capitals);
        letters.map(|(c, is_capital)| if is_capital { c.to_ascii_uppercase() } else { c }).collect()
    });
    let piece = prop_oneof![
        1 => proptest::char::range('0', 'z').prop_map(String::from),
        1 => select(PARTS_OF_A_TAG).prop_map(String::from),
        1 => name_in_any_case,
        5 => any::<char>().prop_map(String::from),
    ];
    vec(piece, 0..=most_pieces).prop_map(|pieces| pieces.concat())
}

/// A value that usually fits its schema, so that calls get past the parser.
fn value(schema: &Value) -> BoxedStrategy<Value> {
    match schema["type"].as_str() {
        Some(kind) => prop_oneof![11 => value_of_kind(kind, schema), 1 => any_value()].boxed(),
        None => any_value(),
    }
}

fn any_value() -> BoxedStrategy<Value> {
    let kinds = ["null", "boolean", "integer", "number", "string", "object"];
    let flat = Union::new(kinds.map(|kind| value_of_kind(kind, &Value::Null)));
    flat.prop_recursive(2, 4, 2, |inner| vec(inner, 0..3).prop_map(Value::Array)).boxed()
}

fn value_of_kind(kind: &str, schema: &Value) -> BoxedStrategy<Value> {
    const LIKELY: &[&str] = &[
        "lead",
        "beta",
        "crew",
        "th_1",
        "th_3",
        "it_1_1",
        "task_4",
        "th_18446744073709551615",
        "it_1_18446744073709551615",
    ];
    if let Some(words) = schema["enum"].as_array() {
        return select(words.clone()).boxed();
    }
    match kind {
        "string" => {
            prop_oneof![3 => select(LIKELY).prop_map_into(), 1 => text(12).prop_map_into()].boxed()
        }
        "boolean" => any::<bool>().prop_map_into().boxed(),
        "integer" => select(&[0, 1, 3, u64::MAX]).prop_map_into().boxed(),
        "number" => select(&[0.0, -1.0, 0.5, 1e308]).prop_map_into().boxed(),
        "array" => vec(value(&schema["items"]), 0..3).prop_map(Value::Array).boxed(),
        "object" => object(schema),
        _ => Just(Value::Null).boxed(),
    }
}

/// An object with every required field, and a third of the others.
fn object(schema: &Value) -> BoxedStrategy<Value> {
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    let mut fields = Vec::new();
    for (name, field_schema) in schema["properties"].as_object().into_iter().flatten() {
        let field = (Just(name.clone()), value(field_schema));
        if required.contains(&json!(name)) {
            fields.push(field.prop_map(Some).boxed());
        } else {
            fields.push(option::weighted(1.0 / 3.0, field).boxed());
        }
    }
    fields.prop_map(|fields| Value::Object(fields.into_iter().flatten().collect())).boxed()
}

#[derive(Debug)]
struct Call {
    tool: &'static str,
    arguments: Value,
    by_lead: bool,
}

fn call() -> impl Strategy<Value = Call> {
    Union::new(definitions().iter().map(|tool| {
        let arguments = value(&Value::Object(tool.input_schema.clone()));
        (arguments, any::<bool>()).prop_map(|(arguments, by_lead)| Call {
            tool: tool.name,
            arguments,
            by_lead,
        })
    }))
}

#[test]
fn any_tool_arguments_give_a_result_or_a_short_refusal() {
    let (accepted, refused) = (Cell::new(0), Cell::new(0));
    for_all_async(70, vec(call(), 1..=200), async |calls| {
        let rig = Rig::new().await;
        let (_, _, lead) = rig.lead().await;
        let (_, member) = rig.member(&lead, "beta").await;
        for Call { tool, arguments, by_lead } in calls {
            let caller = if by_lead { &lead } else { &member };
            match caller.tools().call_json(tool, arguments).await {
                Ok(_) => accepted.update(|count| count + 1),
                Err(error) => {
                    let is_refusal =
                        !matches!(error, Error::ActorFailed(_) | Error::Storage(_) | Error::Closed);
                    assert!(is_refusal && error.to_string().len() < 2000, "{tool}: {error}");
                    refused.update(|count| count + 1);
                }
            }
        }
        let events = rig.events().await;
        assert!(!events.iter().any(|event| matches!(event, EventKind::ActorRestarted { .. })));
    });
    let (accepted, refused) = (accepted.get(), refused.get());
    assert!(accepted > 500 && refused > 500, "{accepted} accepted, {refused} refused");
}

#[test]
fn any_bodies_render_as_exactly_one_tag_each_within_their_budget() {
    // A long body repeats a short text, because thousands of pieces would take too long to shrink.
    let body =
        prop_oneof![(text(6), 1..=1_usize), (text(600), 1..=1_usize), (text(600), 1..=80_usize)];
    for_all_async(60, vec(body, 1..8), async |bodies| {
        let rig = Rig::new().await;
        let (lead, _, turn) = rig.lead().await;
        let (_, work) = rig.member(&turn, "beta").await;
        for (text, repeats) in &bodies {
            work.say("lead", &format!("x{}", text.repeat(*repeats))).await;
        }
        turn.reply("").await;
        let wake = rig.turn(lead).await;
        assert_eq!(wake.text().to_lowercase().matches("teamwake-item").count(), 2 * bodies.len());
        let bytes = wake.text().replace("[-]", "-").len();
        assert!(bytes <= (32 << 10) + 250 * bodies.len(), "{bytes} bytes");
    });
}

#[tokio::test(start_paused = true)]
async fn an_agent_cannot_be_registered_twice() {
    let builder = TestStore::new().builder();
    let builder = builder.agent("a", ScriptedProvider::new()).agent("a", ScriptedProvider::new());
    let refusal = builder.start().await.unwrap_err().to_string();
    assert!(refusal.contains("\"a\"") && refusal.contains("twice"), "{refusal}");
}
