//! The tools over stdio, for an agent that cannot use an MCP server over HTTP.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use crate::rig::*;

/// The stdio server that a session was given, started as its agent would start it.
struct Bridge {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Bridge {
    fn start(turn: &Turn) -> Self {
        let server = &turn.setup["mcpServers"][0];
        let list = |name: &str| server[name].as_array().unwrap().iter();
        let mut command = Command::new(text(&server["command"]));
        command.args(list("args").map(text)).env_clear();
        command
            .envs(list("env").map(|variable| (text(&variable["name"]), text(&variable["value"]))));
        // No call would get through this proxy.
        command.env("http_proxy", "http://proxy.invalid").env("HTTP_PROXY", "http://proxy.invalid");
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        Self { process, answers }
    }

    fn write(&mut self, line: &str) {
        writeln!(self.process.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    fn send(&mut self, id: u32, method: &str, params: Value) {
        self.write(
            &json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string(),
        );
    }

    fn call(&mut self, id: u32, tool: &str, arguments: Value) {
        self.send(id, "tools/call", json!({"name": tool, "arguments": arguments}));
    }

    fn answer(&mut self) -> Value {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    /// Closes its stdin, and returns what it has printed and was not read.
    fn close(mut self) -> String {
        drop(self.process.stdin.take());
        assert!(self.process.wait().unwrap().success());
        std::io::read_to_string(self.answers).unwrap()
    }
}

fn without_http() -> (Project, Turn, Bridge) {
    let project = Project::serving("", "[limits]\nconcurrent_turns = 1");
    project.agents.offer_no_http();
    let turn = project.root();
    let bridge = Bridge::start(&turn);
    (project, turn, bridge)
}

#[test]
fn an_agent_without_http_gets_the_tools_over_stdio() {
    let (project, turn, mut bridge) = without_http();
    assert_eq!(turn.setup["mcpServers"][0]["args"], json!(["mcp-bridge"]));
    let client = json!({"name": "test", "version": "1"});
    bridge.send(
        1,
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
    );
    assert_eq!(bridge.answer()["result"]["serverInfo"]["name"], "teamwake");
    bridge.write(r#"{"jsonrpc": "2.0", "method": "notifications/initialized"}"#);
    bridge.send(2, "tools/list", json!({}));
    assert_eq!(bridge.answer()["result"]["tools"][0]["name"], "team_create");
    bridge.call(3, "team_create", json!({"name": "crew"}));
    assert_eq!(bridge.answer()["result"]["structuredContent"]["team"], "tm_2");

    // The version of MCP that has no handshake.
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": client,
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    bridge.send(4, "tools/call", json!({"name": "team_status", "_meta": meta}));
    let answer = bridge.answer();
    assert_eq!(answer["result"]["structuredContent"]["members"], json!([]), "{answer}");

    turn.die();
    project.agents.turn(&turn.thread);
    bridge.call(5, "team_status", json!({}));
    assert!(text(&bridge.answer()["error"]["message"]).contains("revoked"));
    assert_eq!(bridge.close(), "");
}

#[test]
fn a_bad_line_is_refused_and_the_bridge_goes_on() {
    let (_project, _turn, mut bridge) = without_http();
    bridge.write("{\"jsonrpc\":");
    assert_eq!(bridge.answer()["error"]["code"], -32700);
    bridge.call(1, "thread_spawn", json!({"prompt": "x".repeat(9 << 20)}));
    let answer = bridge.answer();
    assert!(answer["id"] == 1 && text(&answer["error"]["message"]).contains("8 MiB"), "{answer}");
    bridge.send(2, "no/such/method", json!({}));
    assert_eq!(bridge.answer()["error"]["code"], -32601);
    assert_eq!(bridge.close(), "");
}

#[test]
fn a_wait_that_is_cancelled_or_hung_up_on_reads_nothing() {
    for cancels in [true, false] {
        let (project, parent, mut bridge) = without_http();
        bridge.call(1, "thread_spawn", json!({"prompt": "work"}));
        let child = text(&bridge.answer()["result"]["structuredContent"]["thread"]);
        // There is one slot, so the child starts only once the wait has begun.
        bridge.call(2, "thread_wait", json!({}));
        let work = project.agents.turn(&child);
        bridge.send(3, "ping", json!({}));
        assert_eq!(bridge.answer()["id"], 3);

        let calls = || project.log().matches("tool=\"thread_wait\"").count();
        if cancels {
            let params = json!({"requestId": 2});
            bridge.write(
                &json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params})
                    .to_string(),
            );
            eventually("the wait ends", || (calls() == 1).then_some(()));
        }
        assert_eq!(bridge.close(), "");
        eventually("the wait ends", || (calls() == 1).then_some(()));
        work.finish("the result");
        parent.finish("");
        assert!(project.agents.turn(&parent.thread).text().contains("the result"));
    }
}

#[test]
fn the_bridge_says_why_it_cannot_be_run_by_hand() {
    let output = teamwake().arg("mcp-bridge").env_clear().output().unwrap();
    assert!(!output.status.success() && stderr(&output).contains("TEAMWAKE_MCP_URL is not set"));
}
