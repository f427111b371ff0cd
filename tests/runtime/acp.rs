//! The ACP adapter, with a shell script as the agent. `tests/cli` has the rest.

use teamwake::{provider::acp::AcpAgent, server::McpServer};

use crate::rig::*;

/// It answers `initialize`, but has closed its stdin by then. So the next request cannot be written.
const STOPS_READING: &str = r#"
    read -r request
    exec <&-
    id=$(printf '%s' "$request" | sed -E 's/.*"id":("[^"]*"|[0-9]+).*/\1/')
    hello='{"protocolVersion":1,"agentCapabilities":{"mcpCapabilities":{"http":true}}}'
    printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$hello"
    exec sleep 60
"#;

#[tokio::test]
async fn an_agent_that_closes_its_stdin_is_reported_without_the_broken_pipe() {
    let agent = AcpAgent::new(["sh", "-c", STOPS_READING], McpServer::start().await.unwrap());
    let builder = TestStore::new().builder().max_attempts(1);
    let runtime = builder.agent("test", agent).start().await.unwrap();
    let thread = runtime.create_thread("test").await.unwrap();
    let outcome = thread.prompt("begin").await.unwrap().outcome().await.unwrap();
    assert_eq!(outcome.text, "the agent stopped talking");
    runtime.shutdown(SECOND).await.unwrap();
}

#[tokio::test]
async fn an_agent_without_http_is_refused_until_the_host_names_a_bridge() {
    let script = STOPS_READING.replace(r#""http":true"#, "");
    let agent = AcpAgent::new(["sh", "-c", &script], McpServer::start().await.unwrap());
    let builder = TestStore::new().builder();
    let runtime = builder.agent("test", agent).start().await.unwrap();
    let thread = runtime.create_thread("test").await.unwrap();
    let outcome = thread.prompt("begin").await.unwrap().outcome().await.unwrap();
    assert!(outcome.text.contains("`AcpAgent::bridge`"), "{}", outcome.text);
    runtime.shutdown(SECOND).await.unwrap();
}
