//! The paths in a tool call, as seen from the thread's directory.

use std::path::{Component, Path, PathBuf};

/// These programs do the same with a relative path as with an absolute one. `ln`, `echo` or `ssh`
/// would not, so any other program's arguments are shown as they are.
const TAKE_PATHS: [&str; 23] = [
    "bash", "cat", "chmod", "cp", "diff", "du", "file", "head", "ls", "mkdir", "mv", "node",
    "pytest", "python", "python3", "rm", "rmdir", "sh", "stat", "tail", "touch", "tree", "wc",
];
/// After one of these, only a shell can tell what is a path.
const SHELL_SYNTAX: [char; 12] = ['\'', '"', '\\', '$', '`', '(', '{', '<', '\n', ';', '|', '&'];
const NOT_FILES: [&str; 4] = ["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"];

#[derive(Debug)]
pub(super) struct Directory {
    given: PathBuf,
    /// With its links followed. An agent may use either form.
    real: PathBuf,
}

impl Directory {
    pub fn new(given: &Path) -> Self {
        Self { given: given.components().collect(), real: resolve(given) }
    }

    /// Where a path leads, if that is inside.
    fn find(&self, path: &str) -> Option<PathBuf> {
        let real = resolve(&self.real.join(path));
        (!is_in_home(path) && real.starts_with(&self.real)).then_some(real)
    }

    pub fn is_outside(&self, path: &str) -> bool {
        !NOT_FILES.contains(&path) && self.find(path).is_none()
    }

    pub fn has(&self, path: &str) -> bool {
        self.real.join(path).exists()
    }

    /// The text of an ordinary file that is inside, and has at most `bytes`.
    pub fn read(&self, path: &str, bytes: u64) -> Option<String> {
        let path = self.find(path)?;
        path.metadata().ok().filter(|file| file.is_file() && file.len() <= bytes)?;
        std::fs::read_to_string(path).ok()
    }

    pub fn is_itself(&self, path: &str) -> bool {
        self.find(path).as_ref() == Some(&self.real)
    }

    /// Relative if it is inside, and otherwise absolute. A link that leads outside is followed.
    pub fn show(&self, path: &str) -> String {
        let real = resolve(&self.real.join(path));
        let seems_inside = Path::new(path).is_relative() || self.strip(path).is_some();
        match real.strip_prefix(&self.real) {
            _ if is_in_home(path) => path.into(),
            Ok(rest) if rest.as_os_str().is_empty() => ".".into(),
            Ok(rest) => rest.display().to_string(),
            Err(_) if seems_inside => real.display().to_string(),
            Err(_) => path.into(),
        }
    }

    fn strip<'a>(&self, path: &'a str) -> Option<&'a Path> {
        [&self.given, &self.real].into_iter().find_map(|top| Path::new(path).strip_prefix(top).ok())
    }

    /// Whether a word of a command, or some other text that need not be a path, names one outside.
    /// `from` is the directory that it is relative to.
    pub fn names_outside(&self, word: &str, from: &str) -> bool {
        if is_in_home(word) {
            return true;
        }
        // `/api/users` is no path unless there is an `/api`.
        let top: PathBuf = Path::new(word).components().take(2).collect();
        let may_be_path = top.is_relative() || !word.starts_with("//") && top.exists();
        may_be_path && self.is_outside(&Path::new(from).join(word).to_string_lossy())
    }

    pub fn command_names_outside(&self, command: &str, from: &str) -> bool {
        let command = command.replace("${HOME}", "$HOME");
        // The directory's own name may have spaces, and is then quoted.
        let words = shell_words::split(&command).unwrap_or_else(|_| vec![command.clone()]);
        let is_break = |c: char| c.is_whitespace() || "=<>(){}`'\";|&".contains(c);
        words.iter().any(|word| match self.strip(word) {
            Some(rest) => {
                let rest = rest.to_string_lossy();
                rest.split(is_break).any(|part| self.names_outside(part, "."))
            }
            None => word.split(is_break).any(|part| self.names_outside(part, from)),
        })
    }

    /// A title, with each path in it that is inside made relative.
    pub fn in_title(&self, title: &str) -> String {
        let is_break = |c: char| c.is_whitespace() || "'\"`(),".contains(c);
        let mut title = title.to_owned();
        for top in [&self.given, &self.real].map(|top| top.to_string_lossy()) {
            let starts: Vec<_> = title.match_indices(&*top).map(|(start, _)| start).collect();
            for start in starts.into_iter().rev() {
                let Some(rest) = title.get(start + top.len()..) else { continue };
                let end = start + top.len() + rest.find(is_break).unwrap_or(rest.len());
                let begins_word = title[..start].chars().next_back().is_none_or(is_break);
                if begins_word && self.strip(&title[start..end]).is_some() {
                    title.replace_range(start..end, &self.show(&title[start..end]));
                }
            }
        }
        title
    }

    /// A command that runs in this directory, with its paths relative as far as that is sure to mean
    /// the same. That ends with the first step that could change the directory.
    pub fn in_command(&self, command: &str) -> String {
        let mut is_sure = true;
        let mut steps = Vec::new();
        for step in command.split(" && ") {
            let words: Vec<_> = step.split(' ').collect();
            is_sure &= match words[..] {
                _ if step.contains(SHELL_SYNTAX) => false,
                ["cd", target] => self.is_itself(target),
                [program, ..] => TAKE_PATHS.contains(&program),
                [] => false,
            };
            // `rm -r .` is refused, where the same with the directory's name is not.
            let may_change = |word: &str| is_sure && (words[0] == "cd" || !self.is_itself(word));
            let shown = words.iter().map(|word| match self.after_top(word) {
                Some(rest) if may_change(word) && !self.is_outside(word) => format!(".{rest}"),
                Some(_) | None => (*word).to_owned(),
            });
            steps.push(shown.collect::<Vec<_>>().join(" "));
        }
        steps.join(" && ")
    }

    /// Like `strip`, but the rest is exactly as it was written.
    fn after_top<'a>(&self, path: &'a str) -> Option<&'a str> {
        let tops = [&self.given, &self.real].into_iter();
        let mut rests = tops.filter_map(|top| path.strip_prefix(top.to_str()?));
        rests.find(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

fn is_in_home(path: &str) -> bool {
    matches!(path.split('/').next(), Some("~" | "$HOME"))
}

/// An absolute path with no `..`, and with its links followed as far as it exists.
fn resolve(path: &Path) -> PathBuf {
    /// As many as Linux follows.
    const LINKS: usize = 40;
    follow(path, LINKS)
}

fn follow(path: &Path, links: usize) -> PathBuf {
    let mut real = PathBuf::new();
    let mut parts = path.components();
    while let Some(part) = parts.next() {
        match part {
            Component::ParentDir => drop(real.pop()),
            Component::CurDir => {}
            other => real.push(other),
        }
        // Not `canonicalize`, because writing to a link whose target is missing makes that target.
        if links > 0
            && let Ok(target) = real.read_link()
        {
            real.pop();
            return follow(&real.join(target).join(parts.as_path()), links - 1);
        }
    }
    real
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_gets_relative_paths_only_where_they_mean_the_same() {
        let dir = Directory::new("/w/app".as_ref());
        for (command, shown) in [
            ("rm -r /w/app/-x /w/app/b/", "rm -r ./-x ./b/"),
            ("cd /w/app && cat /w/app/a && cargo test", "cd . && cat ./a && cargo test"),
        ] {
            assert_eq!(dir.in_command(command), shown);
        }
        for command in [
            "cd /tmp && rm /w/app/a",
            "cd src; rm /w/app/a",
            "ln -s /w/app/a /tmp/b",
            "echo /w/app/a > conf",
            "cat 'a && rm /w/app/a'",
            "rm /w/app/../a /w/apple /x/w/app/a",
            "rm -r /w/app",
        ] {
            assert_eq!(dir.in_command(command), command);
        }
    }

    #[test]
    fn a_command_is_outside_if_any_word_of_it_is() {
        let dir = Directory::new("/tmp/my app".as_ref());
        for (command, is_outside) in [
            ("cat '/tmp/my app/a' src/../b 2>/dev/null", false),
            ("curl https://example.com/a && grep /api/users a && git diff a..b HEAD~1", false),
            ("cat '/tmp/my app/../a'", true),
            ("cat ../a", true),
            ("echo x>/etc/hosts", true),
            ("tar --file=~/a", true),
            ("sh -c 'rm ${HOME}/a'", true),
            ("rm -rf /", true),
        ] {
            assert_eq!(dir.command_names_outside(command, "."), is_outside, "{command}");
        }
    }

    #[cfg(unix)]
    #[test]
    fn a_link_that_leads_outside_is_shown_as_its_target() {
        let temporary = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink("/missing/file", temporary.path().join("link")).unwrap();
        let dir = Directory::new(temporary.path());
        let top = temporary.path().display();
        assert!(dir.is_outside("link"));
        assert_eq!(
            dir.in_title(&format!("Copy `{top}/a` to {top}/link in {top}, not {top}2")),
            format!("Copy `a` to /missing/file in ., not {top}2")
        );
    }
}
