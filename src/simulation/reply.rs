//! The caller's end of a call.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::{
    domain::Result,
    machine::{CallId, Caller, Port, Reply},
};

#[derive(Debug, Default)]
pub enum State {
    #[default]
    Waiting,
    Answered(Result<Reply>),
    /// The actor that had kept the call has died.
    Lost,
}

#[derive(Debug, Clone, Default)]
pub struct Pending(Arc<Mutex<State>>);

#[derive(Debug)]
struct Sender(Pending);

impl Pending {
    pub fn caller(&self, id: CallId) -> Caller {
        Caller { id, key: None, port: Arc::new(Sender(self.clone())) }
    }

    pub fn is_waiting(&self) -> bool {
        matches!(*self.0.lock(), State::Waiting)
    }

    pub fn take(&self) -> State {
        std::mem::replace(&mut self.0.lock(), State::Lost)
    }
}

impl Port for Sender {
    fn send(&self, reply: Result<Reply>) {
        *self.0.0.lock() = State::Answered(reply);
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        if self.0.is_waiting() {
            self.0.take();
        }
    }
}
