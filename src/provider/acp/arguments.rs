//! What a tool call is to do, as a person would judge it: a command, a diff, or `key: value` lines.
//!
//! A field of the input is left out only if the command or the diff shows what it says.

use std::time::Duration;

use serde_json::{Map, Value};
use similar::TextDiff;

use super::directory::Directory;
use crate::domain::{ActionKind, readable};

/// The agents' names for the same fields.
const COMMAND: [&str; 2] = ["command", "cmd"];
const COMMAND_DIR: [&str; 4] = ["cwd", "workdir", "dir_path", "directory"];
const FILE: [&str; 4] = ["file_path", "filePath", "filepath", "path"];
const OLD_AND_NEW: [(&str, &str); 2] = [("old_string", "new_string"), ("oldString", "newString")];

/// After this a diff is still right, but no longer the shortest.
const DIFF_WITHIN: Duration = Duration::from_millis(200);
/// The largest file that is read to show what overwriting it would change.
const FILE_BYTES: u64 = 1 << 20;

/// All that an agent has said of what a call is to do.
#[derive(Debug, Default, Clone, PartialEq)]
pub(super) struct Arguments {
    /// Every `rawInput` so far, merged: OpenCode leaves a command's directory out of its request.
    fields: Map<String, Value>,
    edits: Vec<Edit>,
    /// The text in its content.
    note: String,
    locations: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
struct Edit {
    path: String,
    /// None if the whole file is written.
    old: Option<String>,
    /// None if the file is deleted.
    new: Option<String>,
}

/// Whether a call is about to run, so that a file still has what the call would overwrite.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Moment {
    Before,
    Any,
}

#[derive(Debug)]
pub(super) struct Shown {
    pub title: String,
    pub detail: String,
    pub outside: bool,
}

impl Arguments {
    /// `note` is the update's text, unless that is a result.
    pub fn merge(&mut self, update: &Value, note: &str, is_over: bool) {
        match &update["rawInput"] {
            Value::Null => {}
            Value::Object(fields) => self.fields.extend(fields.clone()),
            other => drop(self.fields.insert("input".into(), other.clone())),
        }
        let edits: Vec<_> = list(&update["content"]).iter().filter_map(Edit::of_content).collect();
        if !edits.is_empty() && (!is_over || self.edits.is_empty()) {
            self.edits = edits;
        }
        if !note.is_empty() {
            self.note = note.to_owned();
        }
        let paths = list(&update["locations"]).iter().filter_map(|place| place["path"].as_str());
        let paths: Vec<_> = paths.map(str::to_owned).collect();
        if !paths.is_empty() {
            self.locations = paths;
        }
    }

    pub fn has_edits(&self) -> bool {
        !self.edits.is_empty()
    }

    pub fn has_command(&self) -> bool {
        COMMAND.iter().any(|key| self.fields.contains_key(*key))
    }

    pub fn show(&self, title: &str, kind: ActionKind, dir: &Directory, moment: Moment) -> Shown {
        let mut page = Page {
            dir,
            rest: self.fields.clone(),
            parts: Vec::new(),
            paths: Vec::new(),
            outside: false,
        };
        let mut edits = self.edits.clone();
        let title =
            if kind == ActionKind::Command { page.command(title) } else { dir.in_title(title) };
        if matches!(kind, ActionKind::Edit | ActionKind::Delete) {
            page.take_edits(&mut edits);
        }
        page.diffs(&edits, moment);
        page.the_rest(self);
        Shown { title, detail: page.parts.join("\n\n"), outside: page.outside }
    }
}

impl Edit {
    fn of_content(block: &Value) -> Option<Self> {
        let text = |key: &str| block[key].as_str().map(str::to_owned);
        let is_deleted = block["_meta"]["kind"] == "delete";
        let new =
            Some(text("newText").unwrap_or_default()).filter(|new| !is_deleted || !new.is_empty());
        let path = text("path").unwrap_or_default();
        (block["type"] == "diff").then(|| Self { path, old: text("oldText"), new })
    }

    fn shows(&self, other: &Self, dir: &Directory) -> bool {
        let has = |whole: &Option<String>, part: &Option<String>| {
            whole.as_deref().unwrap_or_default().contains(part.as_deref().unwrap_or_default())
        };
        let is_whole = other.old.is_none();
        dir.show(&self.path) == dir.show(&other.path)
            && has(&self.old, &other.old)
            && if is_whole { self.new == other.new } else { has(&self.new, &other.new) }
    }
}

/// A detail in the making.
struct Page<'a> {
    dir: &'a Directory,
    /// The fields that no part shows yet.
    rest: Map<String, Value>,
    parts: Vec<String>,
    /// The paths that it shows.
    paths: Vec<String>,
    outside: bool,
}

impl Page<'_> {
    fn path(&mut self, path: &str) -> String {
        self.outside |= self.dir.is_outside(path);
        let shown = self.dir.show(path);
        self.paths.push(shown.clone());
        shown
    }

    fn text(&self, keys: &[&str]) -> Option<String> {
        keys.iter().find_map(|key| self.rest.get(*key)?.as_str().map(str::to_owned))
    }

    /// Takes out those of these fields that have this value.
    fn take(&mut self, keys: &[&str], value: &str) {
        self.rest.retain(|key, own| !keys.contains(&key.as_str()) || own != value);
    }

    /// Returns the title. Gemini gives a command only as that.
    fn command(&mut self, title: &str) -> String {
        let field =
            COMMAND.iter().find_map(|key| Some((*key, command_line(self.rest.get(*key)?)?)));
        let command = match field {
            Some((key, command)) => {
                self.rest.shift_remove(key);
                command
            }
            None => title.to_owned(),
        };
        let from = self.text(&COMMAND_DIR).unwrap_or_else(|| ".".into());
        self.outside |= self.dir.command_names_outside(&command, &from);
        if !self.dir.is_itself(&from) {
            self.parts.push(command);
            return title.to_owned();
        }
        self.take(&COMMAND_DIR, &from);
        let shown = self.dir.in_command(&command);
        self.parts.push(shown.clone());
        if title.contains(&command) { title.replace(&command, &shown) } else { title.to_owned() }
    }

    /// Moves what the input says of files into `edits`, as far as they do not show it already.
    fn take_edits(&mut self, edits: &mut Vec<Edit>) {
        let has_patches = self.take_patches(edits);
        let Some(path) = self.text(&FILE) else { return };
        let mut found = Vec::new();
        if let Some(content) = self.text(&["content"]) {
            self.take(&["content"], &content);
            found.push(Edit { path: path.clone(), old: None, new: Some(content) });
        }
        for (old_key, new_key) in OLD_AND_NEW {
            if let (Some(old), Some(new)) = (self.text(&[old_key]), self.text(&[new_key])) {
                self.take(&[old_key], &old);
                self.take(&[new_key], &new);
                found.push(Edit { path: path.clone(), old: Some(old), new: Some(new) });
            }
        }
        found.retain(|edit| !has_patches && !edits.iter().any(|known| known.shows(edit, self.dir)));
        edits.extend(found);
        if has_patches || edits.iter().any(|edit| self.dir.show(&edit.path) == self.dir.show(&path))
        {
            self.take(&FILE, &path);
        }
    }

    /// OpenCode sends patches, and beside each the texts, unless it could not apply it. Returns
    /// whether any is shown.
    fn take_patches(&mut self, edits: &[Edit]) -> bool {
        let shown_before = self.parts.len();
        let files = list(self.rest.get("files").unwrap_or(&Value::Null)).to_vec();
        let is_patch = |file: &Value| file["filePath"].is_string() && file["patch"].is_string();
        if !files.is_empty() && files.iter().all(is_patch) {
            for file in &files {
                let text = |key: &str| file[key].as_str().unwrap_or_default();
                let (from, to) = (text("filePath"), text("movePath"));
                if !to.is_empty() {
                    let (from, to) = (self.path(from), self.path(to));
                    self.parts.push(format!("rename from {from}\nrename to {to}"));
                } else if text("type") == "delete" {
                    let path = self.path(from);
                    self.parts.push(format!("delete {path}"));
                }
                if !edits.iter().any(|edit| edit.path == from || edit.path == to) {
                    self.patch(from, text("patch"));
                }
            }
            self.rest.retain(|key, _| {
                !["files", "filepath", "diff", "patchText"].contains(&key.as_str())
            });
        } else if let (Some(path), Some(patch)) = (self.text(&FILE), self.text(&["diff"])) {
            self.take(&["diff"], &patch);
            if edits.is_empty() {
                self.patch(&path, &patch);
            }
        }
        self.parts.len() > shown_before
    }

    /// A patch of one file, under our own heading.
    fn patch(&mut self, path: &str, patch: &str) {
        let path = self.path(path);
        let is_heading = |line: &&str| {
            ["Index: ", "====", "--- ", "+++ "].iter().any(|start| line.starts_with(start))
        };
        let hunks: Vec<_> = patch.lines().skip_while(is_heading).collect();
        self.parts.push(format!("--- {path}\n+++ {path}\n{}", hunks.join("\n")));
    }

    fn diffs(&mut self, edits: &[Edit], moment: Moment) {
        let mut text = String::new();
        for Edit { path, old, new } in edits {
            let mut old = old.clone();
            let shown = self.path(path);
            // Claude says of any file that it writes whole that there was none.
            if old.is_none() && moment == Moment::Before && self.dir.has(path) {
                old = self.dir.read(path, FILE_BYTES);
                if old.is_none() {
                    text.push_str(&format!("This replaces all that is now in {shown}.\n"));
                }
            }
            let name = |side: &Option<String>| if side.is_some() { &shown } else { "/dev/null" };
            text.push_str(&format!("--- {}\n+++ {}\n", name(&old), name(new)));
            text.push_str(&hunks(old.unwrap_or_default(), new.clone().unwrap_or_default()));
        }
        if let Some(text) = text.strip_suffix('\n') {
            self.parts.push(text.to_owned());
        }
    }

    fn the_rest(&mut self, arguments: &Arguments) {
        let mut rest = std::mem::take(&mut self.rest);
        for (key, value) in &mut rest {
            self.make_relative(key, value);
        }
        let mut places = Vec::new();
        for path in &arguments.locations {
            if !self.paths.contains(&self.dir.show(path)) {
                places.push(self.path(path));
            }
        }
        let note = arguments.note.trim();
        let repeats_a_field =
            arguments.fields.values().any(|value| value.as_str().map(str::trim) == Some(note));
        let mut lines = vec![readable(&rest.into())];
        if !note.is_empty() && !repeats_a_field {
            lines.push(readable(&serde_json::json!({"note": note})));
        }
        lines.extend(places.iter().map(|path| readable(&serde_json::json!({"location": path}))));
        lines.retain(|line| !line.is_empty());
        if !lines.is_empty() {
            self.parts.push(lines.join("\n"));
        }
    }

    /// Only a field that is named like a path is changed. Any other may be text to be written.
    fn make_relative(&mut self, key: &str, value: &mut Value) {
        let key = key.to_lowercase();
        let endings = ["path", "paths", "file", "files", "dir", "directory", "directories", "cwd"];
        match value {
            Value::String(text)
                if text.is_empty() || text.contains(['\n', '\0']) || text.contains("://") => {}
            Value::String(path) if endings.iter().any(|ending| key.ends_with(ending)) => {
                *path = self.path(path);
            }
            Value::String(text) => self.outside |= self.dir.names_outside(text, "."),
            Value::Array(values) => {
                for value in values {
                    self.make_relative(&key, value);
                }
            }
            Value::Object(fields) => {
                for (key, value) in fields {
                    self.make_relative(key, value);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn command_line(command: &Value) -> Option<String> {
    match command {
        Value::String(line) => Some(line.clone()),
        Value::Array(words) => {
            words.iter().map(Value::as_str).collect::<Option<Vec<_>>>().map(shell_words::join)
        }
        _ => None,
    }
}

fn hunks(mut old: String, mut new: String) -> String {
    // These are mostly excerpts, whose ends are not the end of the file.
    if !old.ends_with('\n') && !new.ends_with('\n') {
        for text in [&mut old, &mut new].into_iter().filter(|text| !text.is_empty()) {
            text.push('\n');
        }
    }
    TextDiff::configure().timeout(DIFF_WITHIN).diff_lines(&old, &new).unified_diff().to_string()
}
