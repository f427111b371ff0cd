//! From the bytes of a config file to a [`Config`], or to the line and the cause of a problem.

use super::Config;

/// The problem never quotes the line, which may hold a secret.
pub fn parse(bytes: &[u8]) -> Result<Config, String> {
    let text = decode(bytes)?.replace("\r\n", "\n").replace('\r', "\n");
    let at = |offset: usize, cause: &str| {
        let (number, line) = line_at(text.as_bytes(), offset);
        let line = String::from_utf8_lossy(line);
        let hint = if line.contains(['“', '”', '‘', '’']) {
            " (the line has curly quotes; use straight ones)"
        } else if line.contains('\u{a0}') {
            " (the line has a no-break space; use an ordinary one)"
        } else {
            ""
        };
        format!("line {number}: {cause}{hint}")
    };

    let config: Config = toml::from_str(&text)
        .map_err(|error| at(error.span().map_or(0, |span| span.start), &reword(error.message())))?;
    match &config.default_agent {
        Some(name) if !config.agents.is_empty() && !config.agents.contains_key(name.get_ref()) => {
            let known: Vec<_> = config.agents.keys().map(String::as_str).collect();
            Err(at(name.span().start, &unknown("agent", name.get_ref(), &known)))
        }
        Some(_) | None => Ok(config),
    }
}

/// UTF-8, or the UTF-16 that PowerShell and older Notepads write.
fn decode(bytes: &[u8]) -> Result<String, String> {
    let wide = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units)
            .map_err(|_| "line 1: the file is not valid UTF-16; save it as UTF-8".to_owned())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8(rest.to_vec()).map_err(|error| {
            let (number, _) = line_at(rest, error.utf8_error().valid_up_to());
            format!("line {number}: the file is not UTF-8; save it as UTF-8")
        }),
    }
}

fn line_at(text: &[u8], offset: usize) -> (usize, &[u8]) {
    let index = text.iter().take(offset).filter(|byte| **byte == b'\n').count();
    (index + 1, text.split(|byte| *byte == b'\n').nth(index).unwrap_or_default())
}

/// Puts serde's complaints in a user's words.
fn reword(message: &str) -> String {
    let quoted: Vec<_> = message.split('`').skip(1).step_by(2).collect();
    match (message.split('`').next(), quoted.split_first()) {
        (Some("unknown field "), Some((key, known))) => unknown("key", key, known),
        (Some("unknown variant "), Some((word, known))) => unknown("word", word, known),
        (Some("missing field "), Some((key, _))) => format!("the key `{key}` is missing"),
        // This would quote the value.
        _ if message.starts_with("invalid type") => {
            let expected = message
                .rsplit_once(", expected ")
                .map_or("another kind of value", |(_, expected)| expected);
            let expected = if expected.starts_with("struct") || expected == "a map" {
                "a table, such as [agents.main]"
            } else {
                expected
            };
            let is_number = ["u32", "u64", "usize"].iter().any(|name| expected.ends_with(name));
            format!(
                "expected {}",
                if is_number { "a whole number, without quotes" } else { expected }
            )
        }
        _ => message.trim().replace('\n', "; "),
    }
}

fn unknown(what: &str, found: &str, known: &[&str]) -> String {
    let nearest =
        known.iter().min_by_key(|word| strsim::damerau_levenshtein(&found.to_lowercase(), word));
    let nearest =
        nearest.map(|word| format!("; the nearest known one is `{word}`")).unwrap_or_default();
    format!("unknown {what} `{}`{nearest}", crate::output::brief(found, 60))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const CLEAN: &str = "default_agent = \"main\"\nshutdown_deadline = \"90s\"\n\n[agents.main]\n\
        command = [\"open code\", \"acp\"]\nenv = { KEY = \"hunter2-secret\", DEBUG = \"1\" }\n";

    #[test]
    fn a_file_means_the_same_however_it_was_saved() {
        let wide = |unit: fn(u16) -> [u8; 2]| {
            format!("\u{feff}{CLEAN}").encode_utf16().flat_map(unit).collect()
        };
        let changed = |from, to| CLEAN.replace(from, to).into_bytes();
        for bytes in [
            CLEAN.into(),
            format!("\u{feff}{CLEAN}").into_bytes(),
            wide(u16::to_le_bytes),
            wide(u16::to_be_bytes),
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
            assert_eq!(agent.command.0, ["open code", "acp"]);
            assert_eq!([&agent.env.0["KEY"], &agent.env.0["DEBUG"]], ["hunter2-secret", "1"]);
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
        assert_eq!(
            parse(b"\n# caf\xe9").err().unwrap(),
            "line 2: the file is not UTF-8; save it as UTF-8"
        );
    }
}
