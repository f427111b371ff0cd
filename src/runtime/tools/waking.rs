//! The tools that have their caller woken later: reminders, and questions to a person.

use std::time::Duration;

use super::TurnTools;
use crate::{
    domain::{Error, Result, tools::*},
    machine::message::{
        Key,
        act::{AskHost, CancelTimer, LONGEST_DELAY, SetTimer, When},
    },
};

impl TurnTools {
    pub(super) async fn remind(&self, call: ThreadRemind, key: Option<Key>) -> Result<Reminded> {
        let set = SetTimer { text: call.text, when: When::After(delay("after_s", call.after_s)?) };
        Ok(Reminded { timer: self.once(key, self.acting(), set).await?.id })
    }

    pub(super) async fn cancel_reminder(
        &self,
        call: ThreadRemindCancel,
        key: Option<Key>,
    ) -> Result<Cancelled> {
        Ok(Cancelled { cancelled: self.once(key, self.acting(), CancelTimer(call.timer)).await? })
    }

    pub(super) async fn ask_host(&self, call: HostAsk, key: Option<Key>) -> Result<Asked> {
        let HostAsk { text, options, expires_after_s } = call;
        // Models fill a number that they do not need with 0.
        let expiry = expires_after_s.filter(|seconds| *seconds != 0.0);
        let expiry = expiry.map(|seconds| delay("expires_after_s", seconds)).transpose()?;
        let ask = AskHost { text, options: options.unwrap_or_default(), expiry };
        Ok(Asked { question: self.once(key, self.acting(), ask).await? })
    }
}

fn delay(name: &str, seconds: f64) -> Result<Duration> {
    let delay = Duration::try_from_secs_f64(seconds).ok().filter(|delay| *delay <= LONGEST_DELAY);
    delay.ok_or_else(|| {
        Error::InvalidArgument(format!("`{name}` must be a number of seconds, from 0 to a year's"))
    })
}
