//! Headless Chromium, driven over WebDriver.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use crate::rig::*;

// WebDriver's codes for keys.
pub const ENTER: char = '\u{e007}';
pub const ESCAPE: char = '\u{e00c}';
pub const DOWN: char = '\u{e015}';
pub const LEFT: char = '\u{e012}';

pub struct Browser {
    session: String,
    _driver: Running,
    _profile: tempfile::TempDir,
}

/// chromedriver picks a port that is free for IPv6, and exits if that port is taken for IPv4.
/// This then returns none, and can be tried again.
fn start_driver() -> Option<(Running, String)> {
    let driver = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn();
    let mut driver = driver.expect("chromedriver is not on PATH");
    let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines().map(Result::unwrap);
    let driver = Running(Some(driver));
    let port = lines
        .find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")))?;
    // Go on reading, so that it never blocks on a full pipe.
    std::thread::spawn(move || lines.count());
    Some((driver, port))
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let (driver, port) = eventually("chromedriver to find a port", start_driver);
        let profile = tempfile::tempdir().unwrap();

        let flags = "--headless --hide-scrollbars --disable-gpu --disable-quic --no-first-run --disable-sync --disable-dev-shm-usage \
            --disable-background-networking --disable-component-update --no-proxy-server --window-size=1400,900";
        let mut args: Vec<_> = flags.split(' ').map(String::from).collect();
        args.push(format!("--user-data-dir={}", profile.path().display()));
        args.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1".into());
        // Chromium refuses to start as root with its sandbox on.
        if rustix::process::geteuid().is_root() {
            args.push("--no-sandbox".into());
        }
        let wanted = json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let sessions = format!("http://127.0.0.1:{port}/session");
        let created = command(&sessions, json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        let session = format!("{sessions}/{}", text(&created["sessionId"]));
        let browser = Self { session, _driver: driver, _profile: profile };
        browser.go(url);
        browser
    }

    fn call(&self, path: &str, body: Value) -> Result<Value, Value> {
        command(&format!("{}/{path}", self.session), body)
    }

    pub fn go(&self, url: &str) {
        self.call("url", json!({"url": url})).unwrap();
    }

    pub fn reload(&self) {
        self.call("refresh", json!({})).unwrap();
    }

    /// A window cannot be as narrow as a phone, so this emulates the screen.
    pub fn resize(&self, width: u32, height: u32) {
        let screen =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        let command = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": screen});
        self.call("goog/cdp/execute", command).unwrap();
    }

    pub fn run(&self, script: &str) -> Value {
        self.call("execute/sync", json!({"script": format!("return {script}"), "args": []}))
            .unwrap()
    }

    /// Waits until an element that matches the selector has this text in it.
    #[track_caller]
    pub fn shows(&self, selector: &str, wanted: &str) {
        let texts =
            format!("[...document.querySelectorAll({selector:?})].map((e) => e.textContent)");
        eventually(&format!("`{selector}` shows {wanted:?}"), || {
            self.run(&texts)
                .as_array()?
                .iter()
                .any(|shown| text(shown).contains(wanted))
                .then_some(())
        });
    }

    #[track_caller]
    pub fn counts(&self, selector: &str, count: usize) {
        let script = format!("document.querySelectorAll({selector:?}).length");
        eventually(&format!("there are {count} of `{selector}`"), || {
            (self.run(&script) == count).then_some(())
        });
    }

    /// Waits until some elements match the selector, and the condition holds for the `box` of each.
    #[track_caller]
    pub fn all(&self, selector: &str, condition: &str) {
        let script = format!(
            "[...document.querySelectorAll({selector:?})]
                .map((e) => e.getBoundingClientRect()).map((box) => {condition})"
        );
        eventually(&format!("{condition} for each `{selector}`"), || {
            let results = self.run(&script);
            (results[0] == true && !results.as_array()?.contains(&json!(false))).then_some(())
        });
    }

    /// Prompts the selected thread, and waits for this notice.
    #[track_caller]
    pub fn send(&self, prompt: &str, notice: &str) {
        self.click("textarea");
        self.keys(prompt);
        self.press("Send");
        self.shows(".notice", notice);
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.click_found(json!({"using": "css selector", "value": selector}));
    }

    #[track_caller]
    pub fn press(&self, label: &str) {
        self.click_found(json!({"using": "xpath", "value": format!("//button[.={label:?} and not(@aria-disabled='true')]")}));
    }

    #[track_caller]
    fn click_found(&self, query: Value) {
        eventually(&format!("{query} is clicked"), || {
            let found = self.call("element", query.clone()).ok()?;
            // chromedriver cannot scroll a box that opens at its end.
            let script = "arguments[0].scrollIntoView({block: 'nearest'})";
            self.call("execute/sync", json!({"script": script, "args": [found]})).ok()?;
            self.call(
                &format!("element/{}/click", text(found.as_object()?.values().next()?)),
                json!({}),
            )
            .ok()
        });
    }

    /// Types into whatever has the focus.
    pub fn keys(&self, keys: &str) {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard =
            json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()});
        self.call("actions", json!({"actions": [keyboard]})).unwrap();
    }

    /// Script errors, policy violations and failed loads, since the last call.
    pub fn errors(&self) -> Value {
        self.call("se/log", json!({"type": "browser"})).unwrap()
    }
}

fn command(url: &str, body: Value) -> Result<Value, Value> {
    let (status, mut answer) = request(url, &[], Some(&body.to_string()));
    if status == 200 { Ok(answer["value"].take()) } else { Err(answer) }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let read = json!({"script": "return document.body.innerText", "args": []});
        if std::thread::panicking()
            && let Ok(page) = self.call("execute/sync", read)
        {
            eprintln!("The page:\n{}", page.as_str().unwrap_or_default());
        }
        let _ = client().delete(&self.session).call();
    }
}
