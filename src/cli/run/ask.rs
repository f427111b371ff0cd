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
            return self.screen.suspend(|| {
                output::note(format_args!(
                    "Denied, because there is no terminal to ask on. {advice}"
                ))
            });
        }
        // Only now, because a job in the background is stopped if it reads the terminal. A plain
        // thread, because tokio's own stdin would keep the process from exiting.
        self.typed.get_or_insert_with(|| {
            let (sender, typed) = mpsc::unbounded_channel();
            std::thread::spawn(move || {
                io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
            });
            typed
        });
        self.queue.push_back((approval, who));
        if self.queue.len() == 1 {
            self.show_first();
        }
    }

    /// It was answered, here or elsewhere, or it has expired.
    pub fn remove(&mut self, id: ApprovalId) {
        if self
            .queue
            .iter()
            .position(|(approval, _)| approval.id == id)
            .inspect(|at| _ = self.queue.remove(*at))
            == Some(0)
        {
            self.show_first();
        }
    }

    fn show_first(&mut self) {
        let Some((approval, who)) = self.queue.front() else {
            return self.screen.set_draw_target(ProgressDrawTarget::stderr());
        };
        // What was typed before the question is no answer to it.
        while self.typed.as_mut().is_some_and(|typed| typed.try_recv().is_ok()) {}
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
        if let Err(error) =
            if yes { self.runtime.approve(id).await } else { self.runtime.deny(id).await }
        {
            output::note(error);
        }
        self.remove(id);
    }
}
