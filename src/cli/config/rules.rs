//! What keeps a config from working although each of its values has the right type.

use teamwake::{Builder, Role, Runtime, provider::Turn};

use super::{Config, cause, parse::unknown};

/// The key and the cause.
type Refusal = (String, String);

pub fn refusal(config: &Config) -> Option<Refusal> {
    let refused = |(key, builder): (String, Builder)| Some((key, cause(builder.validate().err()?)));
    flawed_table(config)
        .or_else(|| unknown_name(config))
        .or_else(|| builders_by_key(config).into_iter().find_map(refused))
}

fn flawed_table(config: &Config) -> Option<Refusal> {
    for (name, agent) in &config.agents {
        match agent.flaw() {
            Some((Some(key), cause)) => return Some((format!("agents.{name}.{key}"), cause)),
            Some((None, cause)) => return Some((format!("agents.{name}"), cause)),
            None => {}
        }
    }
    let mut schedules = config.schedules.iter();
    schedules.find_map(|(name, job)| Some((format!("schedules.{name}"), job.flaw()?)))
}

fn unknown_name(config: &Config) -> Option<Refusal> {
    // The agents are then those on `PATH`.
    if config.agents.is_empty() {
        return None;
    }
    let agents = config.agent_names();
    let tools: Vec<_> = Role::new().tools().iter().map(|tool| tool.name).collect();
    let mut uses = vec![("default_agent".to_owned(), "agent", config.default_agent.as_slice())];
    for (name, agent) in &config.agents {
        let key = |key| format!("agents.{name}.{key}");
        uses.push((key("based_on"), "agent", agent.based_on.as_slice()));
        uses.extend(agent.may_spawn.as_ref().map(|names| (key("may_spawn"), "agent", &*names.0)));
        uses.extend(agent.deny_tools.as_ref().map(|names| (key("deny_tools"), "tool", &*names.0)));
    }
    for (name, job) in &config.schedules {
        uses.push((format!("schedules.{name}.agent"), "agent", job.agent.as_slice()));
    }
    uses.into_iter().find_map(|(key, what, names)| {
        let known = if what == "tool" { &tools } else { &agents };
        let name = names.iter().find(|name| !known.contains(&name.as_str()))?;
        Some((key, unknown(what, name, known)))
    })
}

/// A builder with just one setting for each key that the library has a rule for.
fn builders_by_key(config: &Config) -> Vec<(String, Builder)> {
    let new = Runtime::builder;
    let silent = |_: Turn| async { Ok(String::new()) };
    let mut builders = vec![
        ("budget.cost".to_owned(), new().budget(config.budget)),
        ("worktree.copy".to_owned(), new().worktree_copy(&config.worktree.copy.0)),
        ("default_quota".to_owned(), new().default_quota(config.default_quota)),
    ];
    if let Some(lease) = config.lease {
        builders.push(("lease".into(), new().lease(lease.into())));
    }
    if let Some(timeout) = config.store_timeout {
        builders.push(("store_timeout".into(), new().store_timeout(timeout.into())));
    }
    for (limit, max) in &config.limits {
        builders.push((format!("limits.{limit}"), new().limit(*limit, *max)));
    }
    for (name, quota) in &config.tenants {
        builders.push((format!("tenants.{name}"), new().quota(name, *quota)));
    }
    for (name, job) in &config.schedules {
        let tenant = job.tenant.as_ref().map(|tenant| new().quota(tenant, Default::default()));
        builders.extend(tenant.map(|builder| (format!("schedules.{name}.tenant"), builder)));
    }
    for (name, agent) in &config.agents {
        builders.push((format!("agents.{name}"), new().agent(name, silent)));
        if let Some(schema) = &agent.reply_schema {
            let role = Role::new().reply_schema(schema.0.clone());
            let builder = new().agent(name, silent).role(name, role);
            builders.push((format!("agents.{name}.reply_schema"), builder));
        }
    }
    // A role names other agents, so each is tried with all of them there.
    for (name, agent) in &config.agents {
        let mut builder = new();
        for other in config.agents.keys() {
            let has_base = config.agents[other].based_on.is_some();
            let is_concerned = other == name || agent.based_on.as_ref() == Some(other);
            builder = match (has_base, is_concerned) {
                (true, true) => builder.role(other, config.agents[other].role()),
                _ => builder.agent(other, silent),
            };
        }
        builders.push((format!("agents.{name}"), builder.role(name, agent.role())));
    }
    builders
}

#[cfg(test)]
mod tests {
    use crate::config::parse::parse;

    #[test]
    fn a_table_that_could_not_work_is_refused_with_its_key_and_no_secret() {
        let model = "[agents.b]\napi = 'openai'\nmodel = 'm'";
        for (text, key, cause) in [
            ("remote = true", "agents.a.remote", "has a `command`"),
            ("[agents.b]\nremote = true\nmode = 'x'", "agents.b.mode", "config of each worker"),
            ("may_spawn = ['b']", "agents.a.may_spawn", "unknown agent `b`"),
            ("deny_tools = 'team_spwan'", "agents.a.deny_tools", "known one is `team_spawn`"),
            ("may_spawn = false", "agents.a.may_spawn", "none as []"),
            ("check = 'a && b'", "agents.a.check", "no shell"),
            ("reply_schema = '{'", "agents.a.reply_schema", "not JSON"),
            ("reply_schema.type = 'text'", "agents.a.reply_schema", "schema"),
            ("key = 'hunter2'", "agents.a.key", "which has a `command`"),
            ("mcp_servers.x.env.A = 'hunter2'", "agents.a.mcp_servers.x", "`command` or `url`"),
            ("mcp_servers.x.url = 'hunter2'", "agents.a.mcp_servers.x", "must begin with http"),
            (
                "[agents.a.mcp_servers.x]\nheaders = { A = 'x', hunter2 }",
                "agents.a.mcp_servers.x.headers",
                "",
            ),
            ("[agents.b]\nmodel = 'gpt-5'", "agents.b", "give `api` instead"),
            ("[agents.b]\napi = 'openai'", "agents.b", "the key `model` is missing"),
            ("[agents.b]\napi = 'antropic'", "agents.b.api", "known one is `anthropic`"),
            (&format!("{model}\nenv.KEY = 'hunter2'"), "agents.b.env", "behind an API"),
            (&format!("{model}\nbase_url = 'hunter2'"), "agents.b", "URL"),
            (&format!("{model}\nkey = hunter2"), "agents.b.key", ""),
            (&format!("{model}\nprices.input = 3"), "agents.b.prices", "`output` is missing"),
            ("[agents.b]\nbased_on = 'c'", "agents.b.based_on", "unknown agent `c`"),
            ("[agents.b]\nbased_on = 'a'\nmode = 'x'", "agents.b.mode", "as its base does"),
            (
                "[agents.b]\nbased_on = 'c'\n[agents.c]\nbased_on = 'a'",
                "agents.b",
                "cannot be based",
            ),
            ("[tenants.acme]\nconcurrent_turns = 0", "tenants.acme", "at least 1"),
            ("[tenants.'a b']", "tenants.a b", "name"),
            ("[schedules.x]\nprompt = 'p'", "schedules.x", "either `every` or `cron`"),
            ("[schedules.x]\nprompt = 'p'\ncron = 'daily'", "schedules.x", "cron expression"),
            (
                "[schedules.x]\nprompt = 'p'\nevery = '1h'\nagent = 'b'",
                "schedules.x.agent",
                "unknown",
            ),
        ] {
            let found = parse(format!("[agents.a]\ncommand = 'a'\n{text}").as_bytes()).err();
            let found = found.unwrap_or_else(|| panic!("{text} is accepted"));
            assert!(found.starts_with(&format!("`{key}` in line")), "{text}: {found}");
            assert!(found.contains(cause) && !found.contains("hunter2"), "{text}: {found}");
        }
    }
}
