//! Roles, changing agents while the runtime runs, and what a provider knows of its thread.

use std::sync::{Arc, Mutex};

use teamwake::provider::{Provider, SessionContext, Turn};

use crate::rig::*;

fn reviewer() -> Role {
    let role = Role::new().based_on("test").description("Finds faults").instructions("Be strict.");
    role.deny_tools(["team_claim"]).no_spawning()
}

fn tool_names(turn: &Turn) -> Vec<&'static str> {
    turn.tools().definitions().iter().map(|tool| tool.name).collect()
}

#[tokio::test(start_paused = true)]
async fn an_agent_is_shown_and_allowed_only_what_its_role_has() {
    let rig = Rig::with(|builder| builder.role("reviewer", reviewer())).await;
    let (_, _, lead) = rig.lead().await;
    assert!(lead.text().contains("reviewer (Finds faults)") && !lead.text().contains("Be strict."));

    let rita = lead.ok(TeamSpawn::new("rita", "look").agent("reviewer")).await.thread;
    let work = rig.turn(rita).await;
    assert!(work.text().contains("Be strict.") && work.text().contains("`team_message`"));
    for absent in ["team_claim", "thread_spawn", "team_spawn", "team_create", "you can spawn"] {
        assert!(!work.text().contains(absent) && !tool_names(&work).contains(&absent), "{absent}");
    }
    assert_eq!(tool_names(&work).len(), definitions().len() - 4);
    assert_eq!(
        rig.refusal(work.call(TeamClaim::new())).await,
        Error::ToolDenied("team_claim".into())
    );
    assert_eq!(rig.refusal(work.call(ThreadSpawn::new("work"))).await.code(), "tool_denied");
}

#[tokio::test(start_paused = true)]
async fn may_spawn_binds_the_agent_and_not_the_host() {
    let planner = Role::new().may_spawn(["reviewer"]);
    let rig = Rig::with(move |builder| {
        builder.role("test", planner.clone()).role("reviewer", reviewer())
    })
    .await;
    let (thread, _, turn) = rig.root().await;
    assert!(turn.text().contains("The agents that you can spawn: reviewer (Finds faults)."));

    let refusal = rig.refusal(turn.call(ThreadSpawn::new("work"))).await.to_string();
    assert_eq!(refusal, r#"you may not spawn the agent "test"; pass `agent`, one of: reviewer"#);
    turn.ok(ThreadSpawn::new("work").agent("reviewer")).await;
    thread.spawn("work").agent("test").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_change_of_role_reaches_the_next_turn_survives_a_crash_and_can_be_taken_back() {
    let configured = Role::new().instructions("Be brief.").permissions(Permissions::Deny);
    let rig = Rig::with(move |builder| builder.role("test", configured.clone())).await;
    let (thread, _, turn) = rig.root().await;
    let change = Role::new().instructions("Be thorough.").deny_tools(["host_ask"]);
    rig.runtime.set_role("test", change).await.unwrap();
    rig.runtime.set_role("reviewer", reviewer()).await.unwrap();
    turn.reply("done").await;

    let turn = rig.prompt(thread.id(), "more").await;
    assert!(turn.text().contains("Be thorough.") && !tool_names(&turn).contains(&"host_ask"));
    assert_eq!(turn.permissions(), Permissions::Deny, "what a change does not set stays");

    let rig = rig.crash().await;
    let turn = rig.turn(thread.id()).await;
    assert!(turn.text().contains("Be thorough.") && turn.text().contains("Finds faults"));
    turn.reply("done").await;
    for agent in ["test", "reviewer"] {
        rig.runtime.set_role(agent, Role::new()).await.unwrap();
    }
    assert!(rig.prompt(thread.id(), "again").await.text().contains("Be brief."));
    assert_eq!(rig.runtime.agents().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_provider_can_be_added_and_replaced_while_the_runtime_runs() {
    let rig = Rig::new().await;
    let says = |text: &'static str| move |_: Turn| async move { Ok(text.to_owned()) };
    rig.runtime.set_agent("late", says("first")).unwrap();
    let thread = rig.runtime.create_thread("late").await.unwrap();
    let ask = async || thread.prompt("who?").await.unwrap().outcome().await.unwrap().text;
    assert_eq!(ask().await, "first");

    rig.runtime.set_agent("late", says("second")).unwrap();
    assert_eq!(ask().await, "second");
    rig.runtime.set_check("late", async |_| Err("never".into())).unwrap();
    assert!(ask().await.contains("the check kept refusing"));
}

#[tokio::test(start_paused = true)]
async fn a_role_that_names_nothing_real_is_refused() {
    let rig = Rig::with(|builder| builder.role("reviewer", reviewer())).await;
    for (agent, role, cause) in [
        ("test", Role::new().deny_tools(["Bash"]), r#"there is no tool "Bash""#),
        ("test", Role::new().may_spawn(["codr"]), r#"there is no agent "codr""#),
        ("test", Role::new().reply_schema(7.into()), "`reply_schema` is of no use"),
        ("test", Role::new().based_on("test"), "cannot be based on"),
        ("new", Role::new().based_on("reviewer"), "cannot be based on"),
        ("new", Role::new().description("has no provider"), r#"there is no agent "new""#),
        ("a b", Role::new().based_on("test"), "not a valid name"),
    ] {
        let refusal = rig.refusal(rig.runtime.set_role(agent, role.clone())).await.to_string();
        assert!(refusal.contains(cause), "{refusal}");
        let builder =
            Runtime::builder().agent("test", rig.agents.clone()).role("reviewer", reviewer());
        assert!(builder.role(agent, role).validate().is_err(), "{cause}");
    }
    assert_eq!(rig.runtime.agents().len(), 2);
}

/// Keeps each context that it is given.
#[derive(Clone, Default)]
struct Recorder(Arc<Mutex<Vec<SessionContext>>>, ScriptedProvider);

impl Provider for Recorder {
    type Session = <ScriptedProvider as Provider>::Session;

    async fn open(&self, context: SessionContext) -> Result<Self::Session, ProviderError> {
        self.0.lock().unwrap().push(context.clone());
        self.1.open(context).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_session_knows_its_agent_its_root_and_the_roots_labels() {
    let (rig, recorder) = (Rig::new().await, Recorder::default());
    rig.runtime.set_agent("recorder", recorder.clone()).unwrap();
    rig.runtime.set_role("coder", Role::new().based_on("recorder")).await.unwrap();
    let root =
        rig.runtime.create_thread("test").tenant("acme").metadata("repo", "shop").await.unwrap();
    let (child, _) = root.spawn("work").agent("coder").await.unwrap();
    let turn = recorder.1.turn(child.id()).await;

    let context = recorder.0.lock().unwrap().pop().unwrap();
    assert_eq!(
        (context.agent(), context.root(), context.tenant()),
        ("coder", root.id(), Some("acme"))
    );
    assert!(context.root_metadata()["repo"] == "shop" && context.metadata().is_empty());
    assert_eq!(turn.thread().root_metadata["repo"], "shop");
}

#[tokio::test(start_paused = true)]
async fn a_weak_handle_works_from_the_first_turn_and_keeps_nothing_alive() {
    let rig = Rig::new().await;
    let (thread, request, _turn) = rig.root().await;
    let store = rig.store.clone();
    drop(rig);
    settle().await;

    let builder = store.builder();
    let (weak, kept) = (builder.weak_runtime(), builder.weak_runtime());
    let agent = move |_: Turn| {
        let agents = weak.upgrade().map(|runtime| runtime.agents().len());
        async move { Ok(format!("{agents:?}")) }
    };
    let runtime = builder.agent("test", agent).start().await.unwrap();
    let outcome = runtime.request(request.id()).await.unwrap().outcome().await.unwrap();
    assert_eq!(outcome.text, "Some(1)");

    let thread = runtime.thread(thread.id()).await.unwrap();
    drop(runtime);
    assert!(kept.upgrade().is_none());
    assert_eq!(thread.prompt("more").await.unwrap_err(), Error::Closed);
}
