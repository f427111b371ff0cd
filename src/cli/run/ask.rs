//! Answering approvals: by asking on the terminal or, if nobody can be asked, by denying.

use std::{
    collections::VecDeque,
    io::{self, IsTerminal},
};

use indicatif::{MultiProgress, ProgressDrawTarget};
use teamwake::{Approval, ApprovalId, Runtime};
use tokio::sync::mpsc;

use crate::output;

pub struct Asker {
    runtime: Runtime,
    /// The lines that the user types, if there is a user.
    typed: Option<mpsc::UnboundedReceiver<String>>,
    /// Each approval with the name of who asks. The first is on the screen.
    queue: VecDeque<(Approval, String)>,
    screen: MultiProgress,
    has_dashboard: bool,
}

impl Asker {
    pub fn new(runtime: Runtime, screen: MultiProgress, has_dashboard: bool) -> Self {
        Self { runtime, typed: None, queue: VecDeque::new(), screen, has_dashboard }
    }

    pub fn is_asking(&self) -> bool {
        !self.queue.is_empty()
    }

    pub async fn add(&mut self, approval: Approval, who: String) {
        if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
            if self.has_dashboard {
                return;
            }
            let _ = self.runtime.deny(approval.id).await;
            let advice = r#"To allow such things, pass --allow or --dashboard, or set permissions = "allow" for the agent."#;
            self.screen.suspend(|| {
                output::note(format_args!(
                    "Denied, because there is no terminal to ask on. {advice}"
                ));
            });
            return;
        }
        // Start reading only at the first question, because the shell stops a job in the
        // background that reads the terminal.
        if self.typed.is_none() {
            self.typed = Some(read_stdin());
        }
        self.queue.push_back((approval, who));
        if self.queue.len() == 1 {
            self.show_first();
        }
    }

    /// It was answered, here or elsewhere, or it has expired.
    pub fn remove(&mut self, id: ApprovalId) {
        let Some(at) = self.queue.iter().position(|(approval, _)| approval.id == id) else {
            return;
        };
        self.queue.remove(at);
        if at == 0 {
            self.show_first();
        }
    }

    fn show_first(&mut self) {
        let Some((approval, who)) = self.queue.front() else {
            self.screen.set_draw_target(ProgressDrawTarget::stderr());
            return;
        };
        // What was typed before the question is no answer to it.
        if let Some(typed) = &mut self.typed {
            while typed.try_recv().is_ok() {}
        }
        let _ = self.screen.clear();
        self.screen.set_draw_target(ProgressDrawTarget::hidden());
        output::note(format_args!(
            "\n{who} asks for permission: {}\nAllow it? Type y or n, and Enter.",
            output::action(approval)
        ));
    }

    /// Waits for the user's next line. It is cancel-safe.
    pub async fn next_line(&mut self) -> String {
        match &mut self.typed {
            Some(typed) if !self.queue.is_empty() => typed.recv().await.unwrap_or_default(),
            Some(_) | None => std::future::pending().await,
        }
    }

    pub async fn answer(&mut self, line: &str) {
        let Some(id) = self.queue.front().map(|(approval, _)| approval.id) else { return };
        let yes = matches!(line.trim().to_lowercase().as_str(), "y" | "yes");
        let answered =
            if yes { self.runtime.approve(id).await } else { self.runtime.deny(id).await };
        if let Err(error) = answered {
            output::note(error);
        }
        self.remove(id);
    }
}

/// Reads lines on a plain thread, because tokio's own stdin would keep the process from exiting.
fn read_stdin() -> mpsc::UnboundedReceiver<String> {
    let (sender, lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            if sender.send(line).is_err() {
                break;
            }
        }
    });
    lines
}
