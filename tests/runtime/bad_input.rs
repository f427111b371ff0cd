//! Seeded random input, which must never panic, hang or get past the rendering.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::rig::*;

/// Text that is heavy in what is hard: pieces of the tag in any case, and characters of any width.
fn text(rng: &mut Rng, pieces: usize) -> String {
    let piece = |rng: &mut Rng| match rng.u32(0..8) {
        0 => "teamwake-item"
            .chars()
            .map(|c| if rng.bool() { c.to_ascii_uppercase() } else { c })
            .collect(),
        1 => ["<", "</", ">", "teamwake-", "-item", "\"", "\n", "\0"][rng.usize(..8)].into(),
        2 => rng.alphanumeric().to_string(),
        _ => rng.char(..).to_string(),
    };
    (0..pieces).map(|_| piece(rng)).collect()
}

/// A value that often fits its schema, so that calls get past the parser.
fn value(rng: &mut Rng, schema: &Value) -> Value {
    const LIKELY: [&str; 9] = [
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
    let kinds = ["string", "boolean", "integer", "number", "array", "object", "null"];
    match schema["type"]
        .as_str()
        .filter(|_| rng.u32(0..12) > 0)
        .unwrap_or(kinds[rng.usize(..kinds.len())])
    {
        "string" if schema["enum"].is_array() => {
            rng.choice(schema["enum"].as_array().unwrap()).unwrap().clone()
        }
        "string" if rng.u32(0..4) > 0 => LIKELY[rng.usize(..LIKELY.len())].into(),
        "string" => text(rng, 6).into(),
        "boolean" => rng.bool().into(),
        "integer" => [0, 1, 3, u64::MAX][rng.usize(..4)].into(),
        "number" => [0.0, -1.0, 0.5, 1e308][rng.usize(..4)].into(),
        "array" => (0..rng.usize(0..3)).map(|_| value(rng, &schema["items"])).collect(),
        "object" => {
            let needed = |name: &str| {
                schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)))
            };
            let fields = schema["properties"].as_object().into_iter().flatten();
            let chosen: Vec<_> =
                fields.filter(|(name, _)| needed(name) || rng.u32(0..3) == 0).collect();
            Value::Object(
                chosen.into_iter().map(|(name, field)| (name.clone(), value(rng, field))).collect(),
            )
        }
        _ => Value::Null,
    }
}

#[tokio::test(start_paused = true)]
async fn any_tool_arguments_give_a_result_or_a_short_refusal() {
    let (mut accepted, mut refused) = (0, 0);
    for seed in 0..60 {
        let (rig, mut rng) = (Rig::new().await, Rng::with_seed(seed));
        let (_, _, lead) = rig.lead().await;
        let (_, member) = rig.member(&lead, "beta").await;
        for _ in 0..100 {
            let tool = rng.choice(definitions()).unwrap();
            let arguments = value(&mut rng, &Value::Object(tool.input_schema.clone()));
            match if rng.bool() { &lead } else { &member }
                .tools()
                .call_json(tool.name, arguments.clone())
                .await
            {
                Ok(_) => accepted += 1,
                Err(error) => {
                    let is_refusal =
                        !matches!(error, Error::ActorFailed(_) | Error::Storage(_) | Error::Closed);
                    assert!(
                        is_refusal && error.to_string().len() < 2000,
                        "seed {seed}, {}({arguments}): {error}",
                        tool.name
                    );
                    refused += 1;
                }
            }
        }
        assert!(
            !rig.events()
                .await
                .iter()
                .any(|event| matches!(event, EventKind::ActorRestarted { .. })),
            "seed {seed}"
        );
    }
    assert!(accepted > 500 && refused > 500, "{accepted} accepted, {refused} refused");
}

#[tokio::test(start_paused = true)]
async fn any_bodies_render_as_exactly_one_tag_each_within_their_budget() {
    for seed in 0..40 {
        let (rig, mut rng) = (Rig::new().await, Rng::with_seed(seed));
        let (lead, _, turn) = rig.lead().await;
        let (_, work) = rig.member(&turn, "beta").await;
        let count = rng.usize(1..8);
        for _ in 0..count {
            let pieces = [3, 300, 9000][rng.usize(..3)];
            work.say("lead", &format!("x{}", text(&mut rng, pieces))).await;
        }
        turn.reply("").await;
        let wake = rig.turn(lead).await;
        assert_eq!(
            wake.text().to_lowercase().matches("teamwake-item").count(),
            2 * count,
            "seed {seed}"
        );
        let bodies = wake.text().replace("[-]", "-").len();
        assert!(bodies <= (32 << 10) + 250 * count, "seed {seed}: {bodies} bytes");
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_cannot_be_registered_twice() {
    let builder = Runtime::builder().memory_store(MemoryStore::new());
    let builder = builder.agent("a", ScriptedProvider::new()).agent("a", ScriptedProvider::new());
    let refusal = builder.start().await.unwrap_err().to_string();
    assert!(refusal.contains("\"a\"") && refusal.contains("twice"), "{refusal}");
}
