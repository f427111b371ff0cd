//! "Always, for this run": the kinds of action that the user no longer wants to be asked about.

use teamwake::{ActionKind, Approval};

/// It lasts as long as its process, and holds for every thread of the run.
#[derive(Debug, Default)]
pub struct Always(Vec<Scope>);

#[derive(Debug, PartialEq, Eq)]
enum Scope {
    /// Whatever is of this kind, and names no path outside the directory.
    Kind(ActionKind),
    /// What has no known kind, such as a tool of an MCP server.
    Title(String),
    /// What reaches outside the directory.
    Exactly { title: String, detail: String },
}

impl Scope {
    fn of(Approval { action, .. }: &Approval) -> Self {
        let title = action.title.clone();
        match action.kind {
            _ if action.outside => Self::Exactly { title, detail: action.detail.clone() },
            ActionKind::Other => Self::Title(title),
            kind => Self::Kind(kind),
        }
    }
}

impl Always {
    /// What "always" would do for this approval, such as `allow edits`.
    pub fn scope(approval: &Approval) -> String {
        let what = match Scope::of(approval) {
            Scope::Kind(ActionKind::Command) => "any command".into(),
            Scope::Kind(ActionKind::Fetch) => "any fetch".into(),
            Scope::Kind(kind) => format!("any {kind} in an agent's own directory"),
            Scope::Title(_) => "what has this title".into(),
            Scope::Exactly { .. } => "exactly this".into(),
        };
        format!("allow {what}")
    }

    pub fn add(&mut self, approval: &Approval) {
        self.0.push(Scope::of(approval));
    }

    pub fn covers(&self, approval: &Approval) -> bool {
        let scope = Scope::of(approval);
        // Two texts that were cut may differ in the part that nobody saw.
        self.0.contains(&scope) && (matches!(scope, Scope::Kind(_)) || !approval.cut)
    }
}
