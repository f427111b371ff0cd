//! Further MCP servers, with a shell script as one and teamwake's own server as another.

use std::fs;

use tempfile::TempDir;

use super::rig::*;

/// `where` gives its directory and its variables. `fail` repeats one in an error, and `quit` exits.
const SERVER: &str = r#"
    echo started >> log
    while read -r request; do
        id=$(printf '%s' "$request" | sed -nE 's/.*"id":([0-9]+).*/\1/p')
        text() { printf '{"content":[{"type":"text","text":"%s"}],"isError":%s}' "$1" "$2"; }
        case $request in
        *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},
            "serverInfo":{"name":"script","version":"1"}}' ;;
        *tools/list*) result='{"tools":[
            {"name":"where","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},
            {"name":"fail","inputSchema":{"type":"object"}},
            {"name":"quit","inputSchema":{"type":"object"}}]}' ;;
        *'"where"'*) result=$(text "$(pwd -P) $PLAIN $TOKEN" false) ;;
        *'"fail"'*) result=$(text "bad $PLAIN" true) ;;
        *'"quit"'*) exit ;;
        *) continue ;;
        esac
        printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$(printf '%s' "$result" | tr -d '\n')"
    done
    echo ended >> log
"#;

fn script() -> McpEndpoint {
    let endpoint = McpEndpoint::command("sh", ["sh", "-c", SERVER]);
    endpoint.env("PLAIN", "a-plain-value").env("TOKEN", "a-secret-value")
}

/// A rig whose thread works in a directory of its own.
async fn rig_in(dir: &TempDir, agent: ModelAgent, permissions: Permissions) -> Rig {
    let mut rig = Rig::with(agent, permissions).await;
    rig.thread = rig.runtime.create_thread("model").cwd(dir.path()).await.unwrap();
    rig
}

fn call(name: &str) -> Answer {
    Answer::call(name, json!({}))
}

#[tokio::test]
async fn a_command_runs_once_in_the_threads_directory_and_ends_with_the_session() {
    let done = || Answer::text("done");
    let mock = MockModel::script([call("sh__where"), done(), call("sh__fail"), done()]);
    let (dir, agent) = (TempDir::new().unwrap(), agent(Vendor::OpenAi, &mock).mcp_server(script()));
    assert!(!format!("{agent:?}").contains("-value"));
    let rig = rig_in(&dir, agent, Permissions::Ask).await;
    rig.ask("begin").await;
    let request = rig.send("again").await;
    let approval = rig.approval().await;
    assert_eq!(approval.action.title, "sh__fail");
    rig.runtime.approve(approval.id).await.unwrap();
    rig.reply(request).await;

    let place = format!("{} a-plain-value [TOKEN]", dir.path().canonicalize().unwrap().display());
    assert_eq!(last(&mock).results(), [&place, "Error: bad [PLAIN]"]);
    rig.runtime.shutdown(std::time::Duration::from_secs(60)).await.unwrap();
    assert_eq!(fs::read_to_string(dir.path().join("log")).unwrap(), "started\nended\n");
}

#[tokio::test]
async fn a_server_that_dies_leaves_its_call_in_doubt_and_is_started_again() {
    let done = || Answer::text("done");
    let mock = MockModel::script([call("sh__quit"), done(), call("sh__where"), done()]);
    let (dir, agent) = (TempDir::new().unwrap(), agent(Vendor::OpenAi, &mock).mcp_server(script()));
    let rig = rig_in(&dir, agent, Permissions::Allow).await;
    rig.ask("begin").await;
    rig.ask("again").await;
    has(last(&mock).results()[0], "may or may not have taken effect");
    has(last(&mock).results()[1], "a-plain-value");
}

#[tokio::test]
async fn a_server_that_is_of_no_use_is_reported() {
    use ProviderErrorKind::{Fatal, Retryable};
    let mock = MockModel::script([]);
    let with = |endpoint| agent(Vendor::OpenAi, &mock).mcp_server(endpoint);
    let exits = McpEndpoint::command("a", ["sh", "-c", "echo bad $TOKEN >&2"]);
    let url = || McpEndpoint::url("a", mock.url());
    let dir = TempDir::new().unwrap();
    for (agent, kind, cause) in [
        (with(exits.env("TOKEN", "a-secret-value")), Retryable, "bad [TOKEN]"),
        (with(McpEndpoint::command("a", ["/no/such/program"])), Fatal, "cannot be started"),
        (with(McpEndpoint::command("a", [""; 0])), Fatal, "its command is empty"),
        (with(McpEndpoint::url("teamwake", mock.url())), Fatal, "teamwake's own tools"),
        (with(url()).mcp_server(url()), Fatal, "another has that name"),
        (with(url().env("A", "b")), Fatal, "takes headers"),
        (with(url().header("A", "b\nc")), Fatal, "`A` is malformed"),
        (with(url()), Retryable, "`a` is of no use"),
        (with(script()).tool(Runs::default().tool("sh__fail")), Fatal, "another tool"),
    ] {
        let rig = rig_in(&dir, agent, Permissions::Allow).await;
        rig.send("begin").await;
        let error = rig.error().await;
        has(&error.1, cause);
        assert_eq!(error.0, kind, "{cause}");
    }
}

#[cfg(feature = "acp")]
#[tokio::test]
async fn a_url_is_sent_its_headers() {
    use teamwake::provider::acp::ToolServer;

    let server = server::McpServer::start().await.unwrap();
    server.grant("a-secret-value", None);
    let endpoint = McpEndpoint::url("web", server.url());
    let endpoint = endpoint.header("Authorization", "Bearer a-secret-value");
    assert!(!format!("{endpoint:?}").contains("secret"));
    let mock = MockModel::script([call("web__team_status"), Answer::text("done")]);
    Rig::new(agent(Vendor::OpenAi, &mock).mcp_server(endpoint)).await.ask("begin").await;
    // The token is accepted, and is of no turn.
    has(last(&mock).last(), "your turn is over");
}
