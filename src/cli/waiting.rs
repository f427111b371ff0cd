//! What waits for the user, and what the user's words mean as the answer to a question.

use std::fmt;

use anyhow::Result;
use teamwake::{Approval, ApprovalId, Error, Question, QuestionId, Runtime, ThreadId};

use crate::output;

/// What a typed answer begins with to be a refusal.
pub const DECLINE: &str = "/decline";

#[derive(Debug, Clone)]
pub enum Waiting {
    Approval(Approval),
    Question(Question),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum WaitingId {
    Approval(ApprovalId),
    Question(QuestionId),
}

impl Waiting {
    pub fn id(&self) -> WaitingId {
        match self {
            Self::Approval(approval) => WaitingId::Approval(approval.id),
            Self::Question(question) => WaitingId::Question(question.id),
        }
    }

    pub fn thread(&self) -> ThreadId {
        match self {
            Self::Approval(approval) => approval.thread(),
            Self::Question(question) => question.thread,
        }
    }

    /// Who asks, and all that the user needs to decide.
    pub async fn describe(&self, runtime: &Runtime) -> Result<String> {
        let asker = runtime.thread(self.thread()).await?.info().await?;
        let team = match asker.team {
            Some(team) => Some(runtime.team(team).await?.info().await?),
            None => None,
        };
        Ok(match self {
            Self::Approval(approval) => output::approval(approval, &asker, team.as_ref()),
            Self::Question(question) => output::question(question, &asker, team.as_ref()),
        })
    }
}

impl fmt::Display for WaitingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Approval(id) => id.fmt(f),
            Self::Question(id) => id.fmt(f),
        }
    }
}

/// What the user says to a question.
#[derive(Debug, PartialEq, Eq)]
pub enum Response<'a> {
    Answer(&'a str),
    /// With the reason, which may be empty.
    Decline(&'a str),
}

impl<'a> Response<'a> {
    pub fn read(typed: &'a str, options: &'a [String]) -> Self {
        let typed = typed.trim();
        let (first, rest) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
        if first == DECLINE {
            Self::Decline(rest.trim())
        } else {
            Self::Answer(pick(typed, options))
        }
    }

    /// Returns whether the question still waited. It may have been answered elsewhere, or expired.
    pub async fn send(&self, runtime: &Runtime, id: QuestionId) -> teamwake::Result<bool> {
        let sent = match *self {
            Self::Answer(text) => runtime.answer(id, text).await,
            Self::Decline(reason) => runtime.decline(id, reason).await,
        };
        match sent {
            Ok(()) => Ok(true),
            Err(Error::UnknownQuestion(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

/// The option with this number, or else the text itself. Among the options 2, 4 and 8, "2" means 2.
pub fn pick<'a>(text: &'a str, options: &'a [String]) -> &'a str {
    if options.iter().any(|option| option.trim() == text.trim()) {
        return text;
    }
    let mut numbered = options.iter().zip(1_usize..);
    let picked = numbered.find(|(_, number)| number.to_string() == text.trim());
    picked.map_or(text, |(option, _)| option)
}

/// The command that answers a question. `flags` is what the user has to add to any command.
pub fn answer_command(id: QuestionId, flags: &str) -> String {
    format!("teamwake answer {id} ANSWER{flags}")
}

#[cfg(test)]
mod tests {
    use super::Response::{self, Answer, Decline};

    #[test]
    fn a_number_picks_an_option_unless_it_is_one_and_only_the_whole_word_declines() {
        let options = ["sled".to_owned(), "3".to_owned(), "SQLite".to_owned()];
        for (typed, meant) in [
            (" 1 ", Answer("sled")),
            ("3", Answer("3")),
            ("0", Answer("0")),
            ("4", Answer("4")),
            ("1 or 2", Answer("1 or 2")),
            ("/decline", Decline("")),
            ("/decline  ask Bob", Decline("ask Bob")),
            ("/declined/path", Answer("/declined/path")),
        ] {
            assert_eq!(Response::read(typed, &options), meant, "{typed}");
        }
    }
}
