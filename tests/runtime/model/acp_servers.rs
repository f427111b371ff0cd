//! Further MCP servers for an ACP agent, which is a shell script.

use teamwake::{provider::acp::AcpAgent, server::McpServer};
use tempfile::TempDir;

use super::rig::*;

/// It writes its second request to the file `$1`, and refuses it with the secrets in it.
const AGENT: &str = r#"
    answer() {
        id=$(printf '%s' "$request" | sed -E 's/.*"id":("[^"]*"|[0-9]+).*/\1/')
        printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"
    }
    read -r request
    answer '"result":{"protocolVersion":1,"agentCapabilities":{"mcpCapabilities":{"http":true}}}'
    read -r request
    printf '%s' "$request" > "$1"
    answer '"error":{"code":-32603,"message":"no use for first-secret and second-secret"}'
    read -r request
"#;

/// The cause of the failure, and the servers that the agent was named.
async fn open(script: &str, endpoints: Vec<McpEndpoint>) -> (String, Value) {
    let dir = TempDir::new().unwrap();
    let file = dir.path().join("request");
    let command = ["sh", "-c", script, "sh", file.to_str().unwrap()];
    let agent =
        AcpAgent::new(command, McpServer::start().await.unwrap()).bridge("/bridge", [""; 0]);
    let agent = endpoints.into_iter().fold(agent, AcpAgent::mcp_server);
    assert!(!format!("{agent:?}").contains("secret"));
    let builder = TestStore::new().builder().max_attempts(1);
    let runtime = builder.agent("test", agent).start().await.unwrap();
    let thread = runtime.create_thread("test").await.unwrap();
    let outcome = thread.prompt("begin").await.unwrap().outcome().await.unwrap();
    let request = std::fs::read_to_string(file).unwrap_or("null".into());
    (outcome.text, request.parse::<Value>().unwrap()["params"]["mcpServers"].clone())
}

fn wiki() -> McpEndpoint {
    McpEndpoint::url("wiki", "http://127.0.0.1:1/mcp").header("X-Key", "Bearer second-secret")
}

#[tokio::test]
async fn an_acp_agent_is_named_its_servers_and_their_secrets_are_blanked() {
    let files = McpEndpoint::command("files", ["/files", "-v"]).env("LEVEL", "first-secret");
    let (cause, servers) = open(AGENT, vec![files, wiki()]).await;
    has(&cause, "no use for [LEVEL] and [X-Key]");
    assert_eq!(servers[0]["name"], "teamwake");
    let env = json!([{"name": "LEVEL", "value": "first-secret"}]);
    assert_eq!(
        servers[1],
        json!({"name": "files", "command": "/files", "args": ["-v"], "env": env})
    );
    assert_eq!(servers[2]["headers"], json!([{"name": "X-Key", "value": "Bearer second-secret"}]));
}

#[tokio::test]
async fn an_acp_agent_is_refused_a_server_that_it_cannot_have() {
    let (cause, _) = open(&AGENT.replace(r#""http":true"#, ""), vec![wiki()]).await;
    has(&cause, "cannot use an MCP server over HTTP, and `wiki` is one");
    let (cause, _) = open(AGENT, vec![McpEndpoint::command("teamwake", ["/files"])]).await;
    has(&cause, "teamwake's own tools have that name");
}
