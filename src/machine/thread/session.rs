//! What a thread knows of its agent's session: its settings, and how much it remembers.

use crate::{
    domain::{Error, Result},
    machine::{record::SessionRecord, tracked::Tracked},
};

/// The most bytes in a setting, and in the metadata of one thread or team.
const SETTING_BYTES: usize = 16 << 10;

pub(super) fn check_setting(what: &str, bytes: usize) -> Result<()> {
    if bytes > SETTING_BYTES {
        return Err(Error::InvalidArgument(format!(
            "{what} takes more than {SETTING_BYTES} bytes"
        )));
    }
    Ok(())
}

#[derive(Debug)]
pub(super) struct Session(Tracked<SessionRecord>);

impl Session {
    pub fn load(record: SessionRecord) -> Self {
        Self(Tracked::new(record))
    }

    pub fn record(&self) -> SessionRecord {
        self.0.clone()
    }

    pub fn take_changed(&mut self) -> bool {
        self.0.take_changed()
    }

    pub fn model(&self) -> Option<String> {
        self.0.model.clone()
    }

    pub fn set_model(&mut self, model: Option<String>) -> Result<()> {
        check_setting("the model", model.as_ref().map_or(0, String::len))?;
        self.0.edit().model = model;
        Ok(())
    }

    pub fn mode(&self) -> Option<String> {
        self.0.mode.clone()
    }

    pub fn set_mode(&mut self, mode: Option<String>) -> Result<()> {
        check_setting("the mode", mode.as_ref().map_or(0, String::len))?;
        self.0.edit().mode = mode;
        Ok(())
    }

    /// What the provider needs to restore the session.
    pub fn state(&self) -> Option<String> {
        self.0.state.clone()
    }

    pub fn set_state(&mut self, state: Option<String>) {
        self.0.edit().state = state;
    }

    pub fn on_history_lost(&mut self) {
        self.0.edit().history_lost = true;
    }

    pub fn has_lost_history(&self) -> bool {
        self.0.history_lost
    }

    /// Whether the agent has completed a turn since the runtime started, and remembers it.
    pub fn is_briefed(&self, boot: u64) -> bool {
        self.0.briefed_in == Some(boot) && !self.0.history_lost
    }

    pub fn on_turn_completed(&mut self, boot: u64) {
        let record = self.0.edit();
        record.briefed_in = Some(boot);
        record.history_lost = false;
    }
}
