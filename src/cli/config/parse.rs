//! From the bytes of a config file to a [`Config`], or to the key, the line and the cause of a problem.

use encoding_rs::UTF_8;

use super::{Config, keys::Keys, rules};
use crate::output::brief;

#[cfg(test)]
pub fn parse(bytes: &[u8]) -> Result<Config, String> {
    parse_with(bytes, &[])
}

/// `remote` are further agents, which workers run. The problem never quotes the line, which may hold
/// a secret.
pub fn parse_with(bytes: &[u8], remote: &[String]) -> Result<Config, String> {
    let text = decode(bytes)?;
    let mut config: Config = toml::from_str(&text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let key = Keys::of(&text).at(&text, offset);
        problem_at(&text, offset, key.as_deref(), &reword_serde_message(error.message()))
    })?;
    config.add_remote_agents(remote);
    if let Some((key, cause)) = rules::refusal(&config) {
        let offset = Keys::of(&text).offset_of(&key).unwrap_or(0);
        return Err(problem_at(&text, offset, Some(&key), &cause));
    }
    Ok(config)
}

/// Like [`parse_with`], for the same keys and values as JSON.
pub fn from_json(json: &serde_json::Value, remote: &[String]) -> Result<Config, String> {
    let problem = |key: &str, cause: &str| format!("`{}`: {cause}", brief(key, 100));
    let mut config: Config = serde_path_to_error::deserialize(json).map_err(|error| {
        problem(&error.path().to_string(), &reword_serde_message(&error.inner().to_string()))
    })?;
    config.add_remote_agents(remote);
    match rules::refusal(&config) {
        Some((key, cause)) => Err(problem(&key, &cause)),
        None => Ok(config),
    }
}

/// The file's text, with `\n` as its only line ending.
///
/// It is UTF-8, unless a byte order mark says UTF-16, which PowerShell and older Notepads write.
fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, encoding, has_bad_bytes) = UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if has_bad_bytes {
        let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
        let line = line_number(&text, offset);
        let expected = if encoding == UTF_8 { "UTF-8" } else { "valid UTF-16" };
        return Err(format!("line {line}: the file is not {expected}; save it as UTF-8"));
    }
    Ok(text)
}

/// The number, from 1, of the line that holds the byte at `offset`.
fn line_number(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

/// The cause with its key and its line, and a hint if the line has a character that is easy to miss.
fn problem_at(text: &str, offset: usize, key: Option<&str>, cause: &str) -> String {
    let number = line_number(text, offset);
    let line = text.lines().nth(number - 1).unwrap_or_default();
    let hint = if line.contains(['“', '”', '‘', '’']) {
        " (the line has curly quotes; use straight ones)"
    } else if line.contains('\u{a0}') {
        " (the line has a no-break space; use an ordinary one)"
    } else {
        ""
    };
    match key.filter(|key| !key.is_empty()) {
        Some(key) => format!("`{}` in line {number}: {cause}{hint}", brief(key, 100)),
        None => format!("line {number}: {cause}{hint}"),
    }
}

/// Puts serde's message in a user's words.
///
/// This reads the message's wording, because toml's error keeps only the text of what serde told
/// it. The tests below fail if that wording changes.
fn reword_serde_message(message: &str) -> String {
    // For example: unknown field `comand`, expected one of `command`, `env`
    let opening = message.split('`').next().unwrap_or_default();
    let quoted: Vec<_> = message.split('`').skip(1).step_by(2).collect();
    match (opening, quoted.as_slice()) {
        ("unknown field ", [key, ..]) if is_top_level(key) => {
            format!("`{key}` belongs at the top of the file, above the first table")
        }
        ("unknown field ", [key, known @ ..]) => unknown("key", key, known),
        ("unknown variant ", [word, known @ ..]) => unknown("word", word, known),
        ("missing field ", [key, ..]) => format!("the key `{key}` is missing"),
        // This message quotes the value, which may be a secret. So only its end is kept.
        _ if message.starts_with("invalid type") => {
            let expected = match message.rsplit_once(", expected ") {
                None => "another kind of value",
                Some((_, rust_type)) if rust_type.starts_with("struct") || rust_type == "a map" => {
                    "a table, under a [heading] or as { key = value }"
                }
                Some((_, "u32" | "u64" | "usize" | "a nonzero u32")) => {
                    "a whole number, without quotes"
                }
                Some((_, "f64")) => "a number, without quotes",
                Some((_, "a string")) => "text in quotes",
                Some((_, other)) => other,
            };
            format!("expected {expected}")
        }
        _ if message.ends_with("expected a nonzero u32") => {
            "expected a whole number, 1 or more".into()
        }
        _ if ["u32", "u64", "usize"].iter().any(|number| message.ends_with(number)) => {
            "expected a whole number, 0 or more".into()
        }
        _ if message.starts_with("wanted ") => "expected a word in quotes".into(),
        _ => message.trim().replace('\n', "; "),
    }
}

fn is_top_level(key: &str) -> bool {
    let alone = toml::Table::from_iter([(key.to_owned(), 0.into())]).try_into::<Config>();
    alone.err().is_none_or(|error| !error.message().starts_with("unknown field"))
}

pub fn unknown(what: &str, found: &str, known: &[&str]) -> String {
    let problem = format!("unknown {what} `{}`", brief(found, 60));
    let found = found.to_lowercase();
    match known.iter().min_by_key(|word| strsim::damerau_levenshtein(&found, word)) {
        Some(nearest) => format!("{problem}; the nearest known one is `{nearest}`"),
        None => problem,
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const CLEAN: &str = "default_agent = \"main\"\nshutdown_deadline = \"90s\"\n\n[agents.main]\n\
        command = [\"open code\", \"acp\"]\nenv = { KEY = \"hunter2-secret\", DEBUG = \"1\" }\n";

    /// With a byte order mark.
    fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
    }

    #[test]
    fn a_file_means_the_same_however_it_was_saved() {
        let changed = |from, to| CLEAN.replace(from, to).into_bytes();
        for bytes in [
            CLEAN.into(),
            format!("\u{feff}{CLEAN}").into_bytes(),
            utf16(CLEAN, u16::to_le_bytes),
            utf16(CLEAN, u16::to_be_bytes),
            utf16(&CLEAN.replace('\n', "\r\n"), u16::to_le_bytes),
            format!("# A real \u{fffd} is no bad byte.\n{CLEAN}").into_bytes(),
            changed("\n", "\r\n"),
            changed("\n", "\r"),
            changed(r#"["open code", "acp"]"#, r#""'open code'  acp""#),
            changed("90s", "1m 30s"),
            changed("90s", "1.5M"),
            changed("90s", " 90 seconds"),
            changed(r#""1""#, "1"),
        ] {
            let config = parse(&bytes)
                .unwrap_or_else(|problem| panic!("{problem}: {}", bytes.escape_ascii()));
            let agent = &config.agents[config.default_agent().unwrap()];
            assert_eq!(config.shutdown_deadline.map(Duration::from), Some(Duration::from_secs(90)));
            assert_eq!(agent.command.as_ref().unwrap().0, ["open code", "acp"]);
            let env = &agent.env.as_ref().unwrap().0;
            assert_eq!([&env["KEY"], &env["DEBUG"]], ["hunter2-secret", "1"]);
        }
    }

    #[test]
    fn a_problem_has_its_line_and_cause_and_no_secret() {
        let env = r#"{ KEY = "hunter2-secret", DEBUG = "1" }"#;
        for (from, to, problem) in [
            (
                "shutdown_deadline",
                "shutdown-dedline",
                "line 2: unknown key `shutdown-dedline`; the nearest known one is `shutdown_deadline`",
            ),
            (
                "command",
                "Comand",
                "line 5: unknown key `Comand`; the nearest known one is `command`",
            ),
            (
                "= \"main\"",
                "= \"mian\"",
                "line 1: unknown agent `mian`; the nearest known one is `main`",
            ),
            ("\"90s\"", "90", "line 2: write a time in quotes and with its unit"),
            ("90s", "90", "line 2: write a time in quotes and with its unit"),
            ("\"90s\"", "“90s”", "(the line has curly quotes; use straight ones)"),
            (r#"["open code", "acp"]"#, "[]", "line 5: the command is empty"),
            (
                r#"["open code", "acp"]"#,
                "'KEY=hunter2-secret opencode'",
                "line 5: no shell runs the command",
            ),
            (env, "'KEY=hunter2-secret'", "line 6: write the variables as env = "),
            (env, "{ KEY = hunter2-secret }", "line 6: "),
            ("command =", "# command =", "line 4: the key `command` is missing"),
            ("\n\n", "\nmax_attempts = 'hunter2'\n", "line 3: expected a whole number"),
            ("\n\n", "\nbudget.turns = 'hunter2'\n", "line 3: expected a whole number"),
            ("\n\n", "\nlimits.tree_depth = 'hunter2'\n", "line 3: expected a whole number"),
            (
                "[agents.main]",
                "[agents]\nmain = 'hunter2-secret'\n[agents.other]",
                "line 5: expected a table",
            ),
            (
                "env =",
                "permissions = 'alow'\nenv =",
                "line 6: unknown word `alow`; the nearest known one is `allow`",
            ),
            (
                "[agents.main]",
                "[limits]\ntree_dept = 2\n[agents.main]",
                "line 5: unknown word `tree_dept`; the nearest known one is `tree_depth`",
            ),
        ] {
            let found = parse(CLEAN.replace(from, to).as_bytes()).err().unwrap();
            assert!(found.contains(problem) && !found.contains("hunter2"), "{to}: {found}");
        }
    }

    #[test]
    fn every_problem_names_its_key() {
        for (text, problem) in [
            ("retention = '3 dys'", "`retention` in line 2: write a time"),
            ("retention = 3d", "`retention` in line 2: "),
            ("retention = '3d'\nretention = '4d'", "`retention` in line 3: duplicate key"),
            ("store_timeout = '10ms'", "`store_timeout` in line 2: `store_timeout` must be"),
            ("default_agent = 3", "`default_agent` in line 2: expected text in quotes"),
            ("recovery = 3", "`recovery` in line 2: expected a word in quotes"),
            ("max_attempts = 0", "`max_attempts` in line 2: expected a whole number, 1 or more"),
            ("[limits]\nconcurrent_turns = 0", "`limits.concurrent_turns` in line 3: `conc"),
            ("[limits]\ntree_depth = -1", "`limits.tree_depth` in line 3: expected a whole"),
            ("[limits]\ndepth = 1", "`limits.depth` in line 3: unknown word"),
            ("[budget]\nturns = 1\ncost = -1", "`budget.cost` in line 4: a budget's cost"),
            ("budget = { cost = '$5' }", "`budget.cost` in line 2: expected a number"),
            ("budget = 5", "`budget` in line 2: expected a table"),
            ("[worktree]\ncopy = ['../a']", "`worktree.copy` in line 3: a worktree cannot"),
            ("[worktree]\ncopy = [\n'a'\n'b']", "`worktree.copy` in line 5: "),
            ("[agents.'my agent']\ncommand = 'a'", "`agents.my agent` in line 2: "),
            ("[agents.a]\nmode = 'x'", "`agents.a` in line 2: the key `command` is missing"),
            ("[agents.a]\ncommand = 'a'\nmodle = 1", "`agents.a.modle` in line 4: unknown key"),
            (
                "[agents.a]\nretention = '1d'",
                "`agents.a.retention` in line 3: `retention` belongs at",
            ),
            ("[agents.a]\ncommand = a b", "`agents.a.command` in line 3: "),
            ("[agents.a]\nenv = { A = 'x', hunter2 }", "`agents.a.env` in line 3: "),
            ("hunter2", "line 2: "),
        ] {
            let found = parse(format!("\n{text}\n").as_bytes()).err().unwrap();
            assert!(found.starts_with(problem) && !found.contains("hunter2"), "{text}: {found}");
        }
    }

    #[test]
    fn bad_bytes_are_refused_with_their_line() {
        let comment = utf16("\r\n# ", u16::to_le_bytes);
        let half_a_surrogate_pair = [&comment[..], &[0x00, 0xd8, b'\n', 0]].concat();
        let half_a_code_unit = [&comment[..], b"x"].concat();
        for (bytes, cause) in [
            (b"\n# caf\xe9".to_vec(), "not UTF-8"),
            (b"\xef\xbb\xbf\r# caf\xe9".to_vec(), "not UTF-8"),
            (half_a_surrogate_pair, "not valid UTF-16"),
            (half_a_code_unit, "not valid UTF-16"),
        ] {
            let problem = parse(&bytes).err().unwrap();
            assert_eq!(problem, format!("line 2: the file is {cause}; save it as UTF-8"));
        }
    }
}
