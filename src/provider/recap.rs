//! How far a thread's work has got, as text for an agent that has lost its conversation.

use super::render::{self, defuse, share};
use crate::domain::{Changes, ItemId, ItemKind, Mail, TaskId, ThreadId, prefix};

/// The most bytes of its last reply, and of all its tasks together.
const REPLY_BYTES: usize = 16 << 10;
const TASK_BYTES: usize = 16 << 10;

#[derive(Debug, Default)]
pub(crate) struct Recap {
    /// The request that it was spawned with, if that has ended.
    pub first_request: Option<Mail>,
    /// The requests that earlier turns were given, and that have not ended.
    pub open_requests: Vec<Mail>,
    /// How many later ones are left out.
    pub more_requests: usize,
    /// The latest results and messages that it has had since the oldest of those.
    pub received: Vec<Mail>,
    /// The tasks that it holds, each with its content.
    pub tasks: Vec<(TaskId, String)>,
    /// Its children that are in no team.
    pub children: Vec<ChildSummary>,
    /// Its questions that have no answer yet.
    pub questions: Vec<ItemId>,
    /// Its own changes that are not merged.
    pub unmerged: Option<Changes>,
    pub last_reply: Option<String>,
}

#[derive(Debug)]
pub(crate) struct ChildSummary {
    pub thread: ThreadId,
    pub name: Option<String>,
    pub owes_result: bool,
}

impl Recap {
    pub fn render(&self) -> String {
        let mut blocks = vec![
            "Your earlier conversation could not be restored, or had grown too long. Work that you \
             did in it may already be on disk, so look before you repeat anything."
                .to_owned(),
        ];
        // Even requests are cut here, since they may be what filled the last session.
        let requests = self.first_request.iter().chain(&self.open_requests);
        let request_bytes = share(requests.map(|mail| mail.text.len()));
        if let Some(first) = &self.first_request {
            let first = item(first, request_bytes);
            blocks.push(format!("You were started with this, and have replied to it:\n{first}"));
        }
        for request in &self.open_requests {
            let request = item(request, request_bytes);
            blocks.push(format!("You were asked this, and it is still open:\n{request}"));
        }
        if self.more_requests > 0 {
            blocks.push(format!("{} later requests are open too.", self.more_requests));
        }
        if !self.received.is_empty() {
            let bytes = share(self.received.iter().map(|mail| mail.text.len()));
            blocks.push("These are the latest items that you have already had:".into());
            blocks.extend(self.received.iter().map(|mail| item(mail, bytes)));
        }
        blocks.extend(self.standing().iter().map(|line| defuse(line)));
        blocks.push("[teamwake] That was the past. What follows is for this turn.".into());
        blocks.join("\n")
    }

    /// A line for each thing that it holds or waits for. What agents wrote is quoted.
    fn standing(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (task, content) in &self.tasks {
            let content = quote(content, TASK_BYTES / self.tasks.len());
            lines.push(format!("You hold the task {task}: {content}"));
        }
        for ChildSummary { thread, name, owes_result } in &self.children {
            let name = name.as_ref().map(|name| format!(", called `{name}`,")).unwrap_or_default();
            let state = if *owes_result { "is still working for you" } else { "owes you nothing" };
            lines.push(format!("Your child {thread}{name} {state}."));
        }
        for question in &self.questions {
            let asked = question.thread();
            lines.push(format!("You wait for {asked} to answer your question {question}."));
        }
        if let Some(Changes { files, more, .. }) = &self.unmerged
            && !files.is_empty()
        {
            let more = if *more > 0 { format!(" and {more} more") } else { String::new() };
            lines.push(format!("Your changes to {files:?}{more} are not merged yet."));
        }
        if let Some(reply) = &self.last_reply {
            lines.push(format!("Your last reply was: {}", quote(reply, REPLY_BYTES)));
        }
        lines
    }
}

/// As in a turn, only the host's own words go without a tag.
fn item(Mail { item, text }: &Mail, bytes: usize) -> String {
    let text = render::cut(item.id, text, bytes);
    if item.kind == ItemKind::Prompt { text.into_owned() } else { render::wrap(item, &text) }
}

fn quote(text: &str, bytes: usize) -> String {
    let kept = prefix(text, bytes);
    if kept.len() == text.len() {
        format!("{text:?}")
    } else {
        format!("{kept:?} [cut at {} of {} bytes]", kept.len(), text.len())
    }
}
