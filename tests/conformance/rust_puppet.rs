//! The puppet in Rust. The SDKs' are `sdk/python/tests/puppet.py` and `sdk/typescript/test/puppet.ts`.
//!
//! An order is `{"order": NUMBER, "op": NAME, ...}`, and its answer has that number and a `result`
//! or an error's `code`. One with `in_turn` is carried out by that turn's function. A notice is
//! `{"ready" | "turn" | "cancelled" | "listening" | "check" | "event": VALUE}`.

use std::{
    collections::HashMap,
    sync::{LazyLock, Mutex},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use teamwake::{
    Action, Progress, Result, Role, Runtime, Scope,
    provider::{ProviderError, Submission, Turn},
    server::HttpApi,
    worker::Worker,
};
use tokio::sync::mpsc;

use crate::subject::{TOKEN, WORKER_TOKEN};

/// The variable that has a puppet's settings, as JSON.
pub const SETTINGS: &str = "TEAMWAKE_PUPPET";

/// The way to each function that waits for orders, by the id of its turn or, for a check, its thread.
static WAITING: LazyLock<Mutex<HashMap<String, mpsc::UnboundedSender<Value>>>> =
    LazyLock::new(Mutex::default);

pub fn run(settings: &Value) {
    let tokio = tokio::runtime::Runtime::new().unwrap();
    let orders = std::io::stdin().lines().map(|line| line.unwrap().parse::<Value>().unwrap());
    if settings["urls"].is_null() {
        let runtime = tokio.block_on(embed(settings));
        for order in orders {
            let runtime = runtime.clone();
            tokio.spawn(async move { answer(&order, as_host(&runtime, &order).await) });
        }
        return;
    }
    let worker = Worker::new().name("puppet").agent("plain", agent).agent("checked", agent);
    let worker = worker.check("checked", check);
    let drainer = worker.drainer();
    let mut working =
        tokio.spawn(worker.connect(field::<Vec<String>>(settings, "urls"), WORKER_TOKEN));
    notice("ready", true);
    for order in orders {
        if let Some(function) = order["in_turn"].as_str() {
            let _ = WAITING.lock().unwrap()[function].send(order.clone());
        } else {
            assert_eq!(order["op"], "close");
            drainer.drain(Duration::ZERO);
            answer(&order, tokio.block_on(&mut working).unwrap().map(json));
        }
    }
}

async fn embed(settings: &Value) -> Runtime {
    let builder = Runtime::builder()
        .data_dir(field::<String>(settings, "data_dir"))
        .lease(Duration::from_secs(field(settings, "lease_s")))
        .batch_window(Duration::from_millis(10))
        .remote_agent("plain")
        .remote_agent("checked")
        .remote_check("checked")
        .role("checked", Role::new().no_spawning());
    let runtime = builder.start().await.unwrap();
    let api = HttpApi::new(runtime.clone(), TOKEN).worker_token(WORKER_TOKEN).unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    notice("ready", format!("http://{}", listener.local_addr().unwrap()));
    tokio::spawn(teamwake::server::serve(listener, api.into_router()));
    runtime
}

async fn as_host(runtime: &Runtime, order: &Value) -> Result<Value> {
    let thread = || runtime.thread(field(order, "thread"));
    let text = || field::<String>(order, "text");
    Ok(match order["op"].as_str().unwrap() {
        "create_thread" => json(runtime.create_thread(field::<String>(order, "agent")).await?.id()),
        "prompt" => {
            let thread = thread().await?;
            let request = thread.prompt(text()).await?.id();
            if field(order, "steer") {
                thread.steer(request).await?;
            }
            json(request)
        }
        "outcome" => json(runtime.request(field(order, "request")).await?.outcome().await?),
        "info" => json(thread().await?.info().await?),
        "turns" => json(thread().await?.turns(None).try_collect::<Vec<_>>().await?),
        "transcript" => json(thread().await?.transcript(None).try_collect::<Vec<_>>().await?),
        "interrupt" => json(thread().await?.interrupt(Scope::Thread).await?),
        "approvals" => json(runtime.approvals().await?),
        "approve" => json(runtime.approve(field(order, "id")).await?),
        "questions" => json(runtime.questions().await?),
        "answer" => json(runtime.answer(field(order, "id"), text()).await?),
        "remind" => json(
            thread().await?.remind(text(), Duration::from_secs(field(order, "after_s"))).await?,
        ),
        "cancel_timer" => json(runtime.cancel_timer(field(order, "id")).await?),
        "last_event" => json(runtime.last_event()),
        "follow" => {
            let events = runtime.events(field(order, "after"));
            events.for_each(async |event| notice("event", event.unwrap())).await;
            Value::Null
        }
        other => panic!("there is no order {other}"),
    })
}

async fn agent(turn: Turn) -> Result<String, ProviderError> {
    let id = turn.envelope().turn;
    let mut orders = wait_for_orders(id.to_string());
    let tools = Vec::from_iter(turn.tools().definitions().iter().map(|tool| tool.name));
    let given = json!({
        "envelope": turn.envelope(), "thread": turn.thread(), "text": turn.text(),
        "mail": turn.mail(), "resumes": turn.resumes(), "tools": tools,
    });
    notice("turn", given);
    // A worker that has lost its link drops the future, and that is its cancellation.
    let mut cancelled = Cancelled(Some(json(id)));
    let obey = async {
        loop {
            let order = orders.recv().await.unwrap();
            let text = || field::<String>(&order, "text");
            match order["op"].as_str().unwrap() {
                "reply" => return Ok(text()),
                "throw" => panic!("{}", text()),
                "fatal" => return Err(ProviderError::fatal(text())),
                "rate_limited" => {
                    return Err(ProviderError::rate_limited(text(), Some(Duration::ZERO)));
                }
                _ => answer(&order, as_agent(&turn, &order).await),
            }
        }
    };
    let ended = turn.cancellation().run_until_cancelled(obey).await;
    cancelled.0.take_if(|_| ended.is_some());
    ended.unwrap_or_else(|| Err(ProviderError::retryable("cancelled")))
}

struct Cancelled(Option<Value>);

impl Drop for Cancelled {
    fn drop(&mut self) {
        if let Some(turn) = &self.0 {
            notice("cancelled", turn);
        }
    }
}

async fn as_agent(turn: &Turn, order: &Value) -> Result<Value> {
    let text = || field::<String>(order, "text");
    Ok(match order["op"].as_str().unwrap() {
        "tool" => {
            let tools = match order["key"].as_str() {
                Some(key) => turn.tools().keyed(key),
                None => turn.tools().clone(),
            };
            let call = tools.call_json(order["name"].as_str().unwrap(), order["arguments"].clone());
            let patience =
                order["give_up_ms"].as_u64().map_or(Duration::MAX, Duration::from_millis);
            tokio::time::timeout(patience, call).await.unwrap_or(Ok(json("given up")))?
        }
        "report" => {
            turn.report(Progress::Text(text()));
            turn.report(Progress::Usage(field(order, "usage")));
            Value::Null
        }
        "own_tool" => {
            turn.begin_tool("Read", "a.txt").complete(text());
            Value::Null
        }
        "append" => json(turn.journal().append(&order["entry"]).await?),
        "journal" => json(turn.journal().read::<Value>().await?),
        "ask_permission" => json(turn.ask_permission(Action::new(text())).await?),
        "take_steering" => {
            let mut offers = turn.steering();
            notice("listening", true);
            let offer = offers.next().await.unwrap();
            let mail = json(offer.mail());
            offer.accept();
            mail
        }
        other => panic!("there is no order {other}"),
    })
}

async fn check(work: Submission) -> Result<(), String> {
    let mut orders = wait_for_orders(work.thread.id.to_string());
    notice("check", work);
    let order = orders.recv().await.unwrap();
    match order["op"].as_str().unwrap() {
        "pass" => Ok(()),
        "refuse" => Err(field(&order, "text")),
        _ => panic!("{}", field::<String>(&order, "text")),
    }
}

fn wait_for_orders(name: String) -> mpsc::UnboundedReceiver<Value> {
    let (way, orders) = mpsc::unbounded_channel();
    WAITING.lock().unwrap().insert(name, way);
    orders
}

fn field<T: DeserializeOwned>(object: &Value, name: &str) -> T {
    T::deserialize(&object[name]).unwrap()
}

fn json(value: impl Serialize) -> Value {
    serde_json::to_value(value).unwrap()
}

fn notice(kind: &str, value: impl Serialize) {
    println!("{}", json!({kind: value}));
}

fn answer(order: &Value, result: Result<Value>) {
    match result {
        Ok(result) => println!("{}", json!({"order": order["order"], "result": result})),
        Err(error) => println!("{}", json!({"order": order["order"], "code": error.code()})),
    }
}
