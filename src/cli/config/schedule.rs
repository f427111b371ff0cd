//! A `[schedules.NAME]` table: a prompt that `serve` sends again and again.

use std::path::PathBuf;

use serde::Deserialize;
use teamwake::Schedule;

use super::values::Span;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recurring {
    pub prompt: String,
    every: Option<Span>,
    cron: Option<String>,
    time_zone: Option<String>,
    pub agent: Option<String>,
    pub tenant: Option<String>,
    pub cwd: Option<PathBuf>,
}

impl Recurring {
    pub fn schedule(&self) -> Schedule {
        let mut schedule = self.every.map(|span| Schedule::every(span.into())).unwrap_or_default();
        schedule.cron = self.cron.clone();
        schedule.time_zone = self.time_zone.clone();
        schedule
    }

    pub(super) fn flaw(&self) -> Option<String> {
        if self.prompt.trim().is_empty() {
            return Some("the prompt is empty".into());
        }
        if self.every.is_some() == self.cron.is_some() {
            return Some("give either `every` or `cron`".into());
        }
        self.schedule().validate().err().map(super::cause)
    }
}
