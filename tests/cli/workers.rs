//! `teamwake worker` with real processes: ACP agents, signals, tokens, and TLS through a proxy.

use std::{fs, path::PathBuf, process::Stdio, sync::Arc};

use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, rustls};

use crate::rig::*;

const TOKEN: &str = "worker-0123456789abcdef";

/// A server with the remote agent `far`, which the test plays as it does `main`.
pub fn coordinator(more: &str) -> Project {
    let mut project = Project::new("lease = '3s'", &format!("[agents.far]\nremote = true\n{more}"));
    fs::write(project.path("token"), format!("{TOKEN}\r\n")).unwrap();
    let config = format!("[agents.far]\ncommand = {}", project.agents.command());
    fs::write(project.path("worker.toml"), config).unwrap();
    project.flags = ["--worker-token-file", "../token"].map(Into::into).into();
    project.init_repository();
    project.serve();
    project
}

fn command(project: &Project, name: &str, urls: &[String]) -> std::process::Command {
    let mut worker = teamwake();
    worker.args(["worker", "--name", name, "--data", name, "--log", "debug"]);
    worker.args(["--config", "worker.toml", "--token-file", "token"]);
    worker.args(urls.iter().flat_map(|url| ["--connect", url]));
    worker.current_dir(project.dir.path()).stdin(Stdio::null()).stderr(Stdio::piped());
    worker
}

pub fn worker(project: &Project, name: &str) -> Running {
    with_grace(project, name, "0s")
}

fn with_grace(project: &Project, name: &str, grace: &str) -> Running {
    let log = fs::File::create(project.path(&format!("{name}.log"))).unwrap();
    Running(Some(
        command(project, name, &[project.url("")])
            .args(["--grace", grace])
            .stderr(log)
            .spawn()
            .unwrap(),
    ))
}

fn far_member(project: &Project) -> (Turn, Turn) {
    let lead = project.root();
    lead.call("team_create", json!({"name": "crew"}));
    let spawned =
        lead.call("team_spawn", json!({"name": "alice", "prompt": "work", "agent": "far"}));
    let member = project.agents.turn(&text(&spawned["thread"]));
    (lead, member)
}

fn cwd(project: &Project, turn: &Turn) -> PathBuf {
    text(&project.thread(&turn.thread)["cwd"]).into()
}

#[test]
fn an_acp_agent_on_a_worker_has_its_tools_approvals_and_check_and_the_host_sees_it() {
    let project = coordinator("check = ['test', '-e', 'new']");
    let (waiting, _) = project.begin(json!({"agent": "far"}));
    eventually("the thread says what it waits for", || {
        project
            .output(&["status"])
            .contains("waits, because no worker that has the agent far")
            .then_some(())
    });
    let _worker = worker(&project, "one");
    project.agents.turn(&waiting);

    let (lead, alice) = far_member(&project);
    let status = project.output(&["status"]);
    assert!(
        status.contains("Worker one is connected: 2 running, 2 of 8 sessions; agents far"),
        "{status}"
    );
    assert!(
        status.lines().any(|line| line.contains("alice") && line.contains("on one")),
        "{status}"
    );
    assert!(project.output(&["events"]).contains("joins as a worker"));
    assert!(text(&project.get("/metrics")).contains("teamwake_worker_sessions{worker=\"one\"} 2"));

    let asking = alice.begin_asking(command_call("rm -r build"));
    let approval =
        eventually("it asks", || project.get("/v1/approvals")["approvals"].get(0).cloned());
    project.output(&["approve", &text(&approval["id"])]);
    assert_eq!(asking.join().unwrap(), "yes");
    alice.call("team_message", json!({"to": "lead", "text": "hello"}));
    alice.finish("I forgot the file");

    let alice = project.agents.turn(&alice.thread);
    assert_eq!(alice.kinds(), ["check-failed"]);
    fs::write(cwd(&project, &alice).join("new"), "made far away").unwrap();
    alice.finish("done");
    project.reaches(&alice.thread, "idle");
    lead.call("team_merge", json!({"member": "alice"}));
    assert_eq!(fs::read_to_string(project.path("work/new")).unwrap(), "made far away");
    assert!(!fs::read_to_string(project.path("one.log")).unwrap().contains(TOKEN));
}

#[test]
fn on_sigterm_a_worker_finishes_its_turn_and_its_member_goes_on_elsewhere_in_a_new_session() {
    let project = coordinator("");
    let first = with_grace(&project, "one", "1h");
    let (lead, alice) = far_member(&project);
    first.signal("TERM");
    eventually("it drains", || {
        (project.get("/v1/workers")["workers"][0]["status"] == "draining").then_some(())
    });
    fs::write(cwd(&project, &alice).join("new"), "1").unwrap();
    alice.finish("my first reply");
    assert!(first.wait().status.success() && !is_alive(alice.pid));

    let _second = worker(&project, "two");
    lead.call("team_message", json!({"to": "alice", "text": "go on"}));
    let again = project.agents.turn(&alice.thread);
    assert!(again.text().contains("my first reply") && cwd(&project, &again).join("new").exists());
    assert_eq!(
        (project.events("session-lost").len(), project.agents.received("session/load").len()),
        (1, 0)
    );
}

#[test]
fn a_worker_whose_coordinator_is_frozen_ends_its_agents_and_comes_back() {
    let project = coordinator("");
    let _worker = worker(&project, "one");
    let turn = project.agents.turn(&project.begin(json!({"agent": "far"})).0);
    project.server().signal("STOP");
    eventually("the agent has ended", || (!is_alive(turn.pid)).then_some(()));
    project.server().signal("CONT");
    assert_eq!(project.agents.turn(&turn.thread).envelope()["items"][0]["redelivered"], true);
}

#[test]
fn a_worker_that_cannot_be_let_in_says_why_and_shows_no_token() {
    let project = coordinator("");
    let host_token = project.authorization().replace("Bearer ", "");
    for (token, url, cause) in [
        ("another-0123456789abcdef", project.url(""), "401 Unauthorized"),
        ("another-0123456789abcdef", project.url(""), "see `serve --worker-token-file`"),
        (&host_token, project.url(""), "takes only the token of workers"),
        (TOKEN, project.url(&format!("/#token={TOKEN}")), "the token is given apart"),
        (TOKEN, "127.0.0.1:1".into(), "must begin with http://"),
    ] {
        fs::write(project.path("token"), token).unwrap();
        let output = command(&project, "one", &[url]).output().unwrap();
        let said = stderr(&output);
        assert!(
            !output.status.success() && said.contains(cause) && !said.contains(token),
            "{said}"
        );
    }
}

/// Returns the URL of a proxy that ends TLS in front of the server, and its certificate.
#[allow(deprecated, reason = "the product uses ring too")]
fn tls_proxy(tokio: &tokio::runtime::Runtime, project: &Project) -> (String, String) {
    let rcgen::CertifiedKey { cert, signing_key } =
        rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(signing_key.serialize_der());
    let config = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::ring::default_provider().into(),
    );
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let acceptor = TlsAcceptor::from(Arc::new(
        config.with_single_cert(vec![cert.der().clone()], key.into()).unwrap(),
    ));
    let listener = tokio.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let (url, server) = (
        format!("https://{}", listener.local_addr().unwrap()),
        project.url("").replace("http://", ""),
    );
    tokio.spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (accepting, server) = (acceptor.accept(client), TcpStream::connect(server.clone()));
            tokio::spawn(async {
                tokio::io::copy_bidirectional(&mut accepting.await?, &mut server.await?).await
            });
        }
    });
    (url, cert.pem())
}

#[cfg(target_os = "linux")]
#[test]
fn a_worker_speaks_tls_only_to_a_proxy_that_it_trusts() {
    let (project, tokio) = (coordinator(""), tokio::runtime::Runtime::new().unwrap());
    let ((trusted, certificate), (stranger, _)) =
        (tls_proxy(&tokio, &project), tls_proxy(&tokio, &project));
    fs::write(project.path("trusted.pem"), certificate).unwrap();
    let start = |name: &str, urls: &[String]| {
        let log = fs::File::create(project.path(&format!("{name}.log"))).unwrap();
        let mut worker = command(&project, name, urls);
        Running(Some(worker.env("SSL_CERT_FILE", "trusted.pem").stderr(log).spawn().unwrap()))
    };

    let _misled = start("misled", std::slice::from_ref(&stranger));
    eventually("it names the cause", || {
        let said = fs::read_to_string(project.path("misled.log")).unwrap();
        (said.contains("invalid peer certificate") && said.contains("set SSL_CERT_FILE"))
            .then_some(())
    });
    let _worker = start("one", &[stranger, trusted]);
    let (thread, request) = project.begin(json!({"agent": "far"}));
    project.agents.turn(&thread).finish("over TLS");
    assert_eq!(project.outcome(&request).1, "over TLS");
    assert_eq!(project.get("/v1/workers")["workers"].as_array().unwrap().len(), 1);
}
