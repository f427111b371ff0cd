//! What each failure of the model's server means for the turn.

use std::{io, sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::rig::*;

const KEY: &str = "sk-very-secret-key";

/// Its kind in a word, with the seconds to wait if the server named them.
async fn kind_of(vendor: Vendor, answer: Answer) -> String {
    let mock = MockModel::script([answer]);
    match failure(agent(vendor, &mock)).await.0 {
        ProviderErrorKind::RateLimited { retry_after: Some(wait), .. } => format!("{wait:?}"),
        ProviderErrorKind::RateLimited { .. } => "limited".into(),
        kind => format!("{kind:?}").to_lowercase(),
    }
}

#[tokio::test]
async fn each_failure_has_its_kind() {
    let error = |status, error| Answer::error_body(status, json!({"error": error}));
    let begun = || Answer::text("So far");
    let cases = [
        (Answer::error(429, "slow down").header("retry-after", "7"), "7s"),
        (Answer::error(429, "slow down").header("retry-after", "-1"), "limited"),
        (error(429, json!({"message": "quota", "details": [{"retryDelay": "37s"}]})), "37s"),
        (Answer::error(529, "Overloaded"), "limited"),
        (Answer::error(503, "The model is overloaded."), "limited"),
        (begun().then_error(json!({"type": "overloaded_error"})), "limited"),
        (begun().then_error(json!({"code": 429})), "limited"),
        (error(429, json!({"code": "insufficient_quota"})), "fatal"),
        (error(429, json!({"details": [{"quotaId": "RequestsPerDayPerProject"}]})), "fatal"),
        (Answer::error(400, "Your credit balance is too low"), "fatal"),
        (Answer::error(401, "bad key"), "fatal"),
        (Answer::error(404, "no such model"), "fatal"),
        (Answer::error(307, "moved").header("location", "/v1/messages"), "fatal"),
        (Answer::error(500, "oops"), "retryable"),
        (Answer::error_body(502, json!("<html>")), "retryable"),
        (begun().then_error(json!({"type": "api_error"})), "retryable"),
        (begun().then_break_off(), "retryable"),
        (say("team_status", "").then_break_off(), "retryable"),
        (Answer::error(400, "prompt is too long: 9 tokens > 8 maximum"), "contextfull"),
        (error(400, json!({"code": "context_length_exceeded"})), "contextfull"),
        (Answer::error(400, "The input token count (9) exceeds the maximum"), "contextfull"),
    ];
    for vendor in Vendor::ALL {
        for (answer, kind) in &cases {
            assert_eq!(kind_of(vendor, answer.clone()).await, *kind, "{vendor:?}: {answer:?}");
        }
    }
}

#[tokio::test]
async fn a_wait_can_be_given_as_a_date() {
    let answer = Answer::error(429, "no").header("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT");
    assert!(kind_of(Vendor::OpenAi, answer).await.ends_with('s'));
}

#[tokio::test]
async fn a_silent_stream_is_retried_from_the_last_step() {
    let mock = MockModel::script([say("echo", "a"), Answer::hang(), Answer::text("done")]);
    let runs = Runs::default();
    let agent = agent(Vendor::Anthropic, &mock).silence_timeout(Duration::from_secs(1));
    let rig = Rig::new(agent.tool(runs.tool("echo"))).await;
    assert_eq!((rig.ask("begin").await, runs.count()), ("done".into(), 1));
    has(&rig.error().await.1, "timed out");
    assert_eq!(mock.requests()[1].messages, last(&mock).messages);
}

#[tokio::test]
async fn a_server_that_hangs_up_at_once_is_retried_with_tls_too() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let mut first = [0];
        io::Read::read_exact(&mut listener.accept().unwrap().0, &mut first).unwrap();
        first[0]
    });
    let (kind, message) = failure(ModelAgent::new("local").base_url(url)).await;
    assert_eq!(kind, ProviderErrorKind::Retryable, "{message}");
    assert_eq!(server.join().unwrap(), 22, "a TLS handshake begins with 22");
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn the_key_is_in_no_error_log_or_record() {
    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt().with_writer(move || writer.clone()).finish();
    // While there is only one, another test's thread can turn a line off for all.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let _logging = tracing::subscriber::set_default(subscriber);

    let refusal = Answer::error(401, &format!("Incorrect key: {KEY}"));
    let mock = MockModel::script([Answer::call("env", json!({})), refusal]);
    let env = Tool::new("env", "", async |_: Value, _| Ok::<_, String>(KEY));
    let agent = agent(Vendor::OpenAi, &mock).key(KEY).tool(env);
    let rig = Rig::new(agent.clone()).await;
    rig.send("begin").await;
    assert_eq!(rig.error().await.1, "the model's server answered 401: Incorrect key: [KEY]");
    assert_eq!(last(&mock).results(), ["[KEY]"]);
    let logged = String::from_utf8(log.0.lock().clone()).unwrap();
    for text in [rig.stored().await, format!("{agent:?}"), logged] {
        assert!(!text.contains(KEY), "{text}");
    }
}

#[tokio::test]
async fn a_wrong_setting_is_fatal_and_says_what_to_do() {
    let mock = MockModel::script([]);
    let agent = || agent(Vendor::OpenAi, &mock);
    let scalar = Tool::new("scalar", "", async |text: String, _| Ok::<_, String>(text));
    let named = |name| agent().tool(Runs::default().tool(name));
    for (agent, cause) in [
        (agent().key_variable("TEAMWAKE_TEST_UNSET_KEY"), "variable TEAMWAKE_TEST_UNSET_KEY"),
        (agent().key("two words"), "has a character that no key has"),
        (ModelAgent::new("mystery"), "`api` or `base_url`"),
        (agent().base_url("localhost/v1"), "http://"),
        (agent().max_steps(0), "at least 1"),
        (agent().context_tokens(10).max_output_tokens(10), "`context_tokens`"),
        (agent().prices(f64::NAN, 1.0), "a price"),
        (named("team_spawn"), "`team_spawn` is refused: one of teamwake's own"),
        (named("echo").tool(echo()), "`echo` is refused: another tool"),
        (named("a b"), "`a b` is refused: a name has"),
        (agent().tool(scalar), "must be an object"),
    ] {
        assert_eq!(agent.validate().is_ok(), cause.contains("KEY") || cause.contains("no key"));
        let (kind, message) = failure(agent).await;
        assert_eq!(kind, ProviderErrorKind::Fatal);
        has(&message, cause);
    }
    assert!(mock.requests().is_empty());
}
