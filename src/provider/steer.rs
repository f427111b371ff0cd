//! Items that are offered to a turn while it runs.

use std::fmt;

use futures::{StreamExt, channel::mpsc, stream::BoxStream};
use parking_lot::Mutex;

use super::render;
use crate::domain::Mail;

/// Mail whose sender wants it to reach the running turn. [Accept](Self::accept) it once the agent
/// has it. If it is dropped instead, it stays in the inbox for the next turn.
pub struct Steer {
    mail: Vec<Mail>,
    answer: Option<Box<dyn FnOnce(bool) + Send + Sync>>,
}

impl Steer {
    pub(crate) fn new(mail: Vec<Mail>, answer: impl FnOnce(bool) + Send + Sync + 'static) -> Self {
        Self { mail, answer: Some(Box::new(answer)) }
    }

    /// The items, with their whole bodies.
    pub fn mail(&self) -> &[Mail] {
        &self.mail
    }

    /// The same, for a model.
    pub fn text(&self) -> String {
        render::items(&Vec::from_iter(&self.mail)).join("\n\n")
    }

    /// Makes the items part of this turn. Its reply then answers any request among them.
    pub fn accept(mut self) {
        if let Some(answer) = self.answer.take() {
            answer(true);
        }
    }
}

impl Drop for Steer {
    fn drop(&mut self) {
        if let Some(answer) = self.answer.take() {
            answer(false);
        }
    }
}

impl fmt::Debug for Steer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Steer").field("mail", &self.mail).finish_non_exhaustive()
    }
}

/// The way into one turn. Until its provider listens, every offer is declined.
#[derive(Debug, Default)]
pub(crate) struct Steering(Mutex<Option<mpsc::UnboundedSender<Steer>>>);

impl Steering {
    pub fn listen(&self) -> BoxStream<'static, Steer> {
        let (sender, offers) = mpsc::unbounded();
        *self.0.lock() = Some(sender);
        offers.boxed()
    }

    pub fn offer(&self, steer: Steer) {
        let listener = self.0.lock().clone();
        if let Some(listener) = listener {
            // If the provider no longer listens, the offer is dropped, which declines it.
            let _ = listener.unbounded_send(steer);
        }
    }
}
