//! Model agents, roles, tenants and schedules, as the config file gives them.

use std::{fs, time::Duration};

use crate::{
    mock_model::{Answer, MockModel},
    rig::{Project, Value, eventually, json, text},
};

const KEY: &str = "sk-hunter2-secret";

fn rewrite_config(project: &Project, from: &str, to: &str) {
    let config = fs::read_to_string(project.path("teamwake.toml")).unwrap();
    assert!(config.contains(from));
    fs::write(project.path("teamwake.toml"), config.replace(from, to)).unwrap();
}

fn timers(project: &Project) -> Vec<Value> {
    project.get("/v1/timers")["items"].as_array().unwrap().clone()
}

#[test]
fn a_model_agent_leads_an_agent_that_is_based_on_it_to_a_typed_verdict() {
    let model = MockModel::start(|request| match (request.model.as_str(), request.calls().len()) {
        ("small", _) if request.messages.len() == 1 => Answer::text("Looks fine to me."),
        ("small", _) => Answer::text(r#"{"approved": true}"#),
        (_, 0) => Answer::call("thread_spawn", json!({"agent": "judge", "prompt": "Review it"})),
        _ if request.last().contains(r#"{"approved": true}"#) => Answer::text("It is approved."),
        _ => Answer::text("I wait."),
    });
    let agents = format!(
        "[agents.lead]\napi = 'anthropic'\nbase_url = '{}'\nmodel = 'large'\n\
         key_variable = 'OUR_KEY'\nprices = {{ input = 1000, output = 0 }}\nmay_spawn = 'judge'\n\
         [agents.judge]\nbased_on = 'lead'\nmodel = 'small'\ndescription = 'Finds faults'\n\
         instructions = 'Be strict.'\nmay_spawn = []\nreply_schema = '{{\"required\": [\"approved\"]}}'",
        model.url()
    );
    let mut project = Project::new("", &agents);
    project.env.push(("OUR_KEY".into(), KEY.into()));
    project.serve();
    let (lead, request) = project.begin(json!({"agent": "lead"}));
    assert_eq!(project.outcome(&request), ("completed".into(), "It is approved.".into()));

    let requests = model.requests();
    let (judges, leads): (Vec<_>, Vec<_>) = requests.iter().partition(|one| one.model == "small");
    assert!(requests.iter().all(|request| request.key == KEY));
    assert!(leads[0].system.contains("spawn: judge (Finds faults)."), "{}", leads[0].system);
    assert!(judges[0].system.contains("Be strict."));
    assert!(!judges[0].tools.contains(&"thread_spawn".into()));
    assert_eq!(judges.len(), 2);
    let cost = project.thread(&lead)["usage"]["cost"].as_f64().unwrap();
    assert!((cost - 0.1 * leads.len() as f64).abs() < 1e-9, "{cost}");
    assert!(!project.log().contains(KEY));
}

#[test]
fn an_agent_is_told_of_its_mcp_servers_with_paths_from_the_config_file() {
    let servers = "mcp_servers.files = { command = 'bin/files --all', env = { LEVEL = 2 } }\n\
        mcp_servers.wiki = { url = 'http://127.0.0.1:9/mcp', headers = { X-Token = 'abc' } }";
    let project = Project::serving("", servers);
    project.root().finish("ok");
    let servers = &project.agents.received("session/new")[0]["mcpServers"];
    let named = |name: &str| servers.as_array().unwrap().iter().find(|one| one["name"] == name);
    let (files, wiki) = (named("files").unwrap(), named("wiki").unwrap());
    assert!(text(&files["command"]).ends_with("/work/../bin/files"), "{files}");
    assert_eq!(files["args"], json!(["--all"]));
    assert_eq!(files["env"], json!([{"name": "LEVEL", "value": "2"}]));
    assert_eq!(wiki["headers"], json!([{"name": "X-Token", "value": "abc"}]));
}

#[test]
fn a_check_refuses_as_often_as_the_file_allows_and_gives_away_no_key() {
    let check = "check = 'sh -c \"echo 2 failed $OUR_KEY; exit 1\"'";
    let mut project = Project::new("max_refusals = 1", check);
    project.env.push(("OUR_KEY".into(), KEY.into()));
    project.serve();
    let (thread, request) = project.begin(json!({}));
    project.agents.turn(&thread).finish("done");
    let again = project.agents.turn(&thread);
    assert!(again.text().contains("2 failed [OUR_KEY]"));
    again.finish("done now");
    assert_eq!(project.outcome(&request).0, "failed");
}

#[test]
fn a_budget_of_cost_that_cannot_bind_is_pointed_out() {
    let agent = "[agents.free]\nbase_url = 'http://127.0.0.1:9/v1'\nmodel = 'm'";
    let warns = |settings| Project::serving(settings, agent).log().contains("free has no `prices`");
    assert_eq!(
        ["", "budget.cost = 5", "tenants.a.budget.cost = 5"].map(warns),
        [false, true, true]
    );
}

#[test]
fn a_tenant_has_its_own_quota_or_else_the_default() {
    let settings = "default_quota.concurrent_turns = 1\n[tenants.acme]\nbudget.cost = 5";
    let project = Project::serving(settings, "");
    let quota = |tenant: &str| {
        project.post("/v1/threads", json!({"tenant": tenant}));
        let quota = &project.get(&format!("/v1/tenants/{tenant}"))["quota"];
        (quota["budget"]["cost"].as_f64(), quota["concurrent_turns"].as_u64())
    };
    assert_eq!([quota("acme"), quota("other")], [(Some(5.0), None), (None, Some(1))]);
}

#[test]
fn a_schedule_keeps_its_thread_and_its_beat_until_it_is_changed() {
    let schedule = "[schedules.nightly]\nprompt = 'Triage'\ncron = '0 3 1 1 *'\ntenant = 'acme'";
    let mut project = Project::serving("", schedule);
    let first = eventually("it is set", || timers(&project).pop());
    let thread = text(&first["thread"]);
    assert_eq!(project.thread(&thread)["tenant"], "acme");
    let other = text(&project.post("/v1/threads", json!({}))["id"]);
    let body = json!({"text": "Mine", "schedule": {"every_s": 9999}});
    let hosts = project.post(&format!("/v1/threads/{other}/timers"), body);

    project.restart();
    project.root().finish("turns run, so the schedules are set");
    assert_eq!(timers(&project), [first, hosts.clone()]);

    rewrite_config(&project, "cron = '0 3 1 1 *'", "every = '1s'");
    project.restart();
    project.reaches(&thread, "stopped");
    let second = eventually("it is set anew", || timers(&project).into_iter().nth(1));
    assert_eq!(timers(&project)[0], hosts);
    for _ in 0..2 {
        let turn = project.agents.turn(&text(&second["thread"]));
        assert!(turn.text().contains("Triage"));
        turn.finish("nothing new");
    }
}

#[test]
fn a_schedule_that_was_removed_does_not_run_although_it_is_overdue() {
    let schedule = "[schedules.deploy]\nprompt = 'Deploy'\nevery = '1s'";
    let mut project = Project::serving("", schedule);
    let thread = text(&eventually("it is set", || timers(&project).pop())["thread"]);
    let cut_off = project.agents.turn(&thread);
    project.kill_at_once();
    drop(cut_off);
    std::thread::sleep(Duration::from_secs(1));

    rewrite_config(&project, schedule, "");
    project.serve();
    project.reaches(&thread, "stopped");
    assert_eq!((timers(&project).len(), project.events("turn-started").len()), (0, 1));
}

#[test]
fn a_schedule_that_cannot_work_keeps_the_server_from_starting() {
    let project = Project::new("", "[schedules.a]\nprompt = 'x'\nevery = '1h'\ncwd = 'gone'");
    let problem = project.refusal(&["serve"]);
    assert!(problem.contains("`schedules.a`") && problem.contains("gone is not a directory"));
    assert!(!project.path("data/server.json").exists());
}
