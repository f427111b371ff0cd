//! The caller's end of a call.

use std::{fmt::Debug, sync::Arc};

use parking_lot::Mutex;

use crate::{
    domain::{
        Delivery, ItemId, QuestionId, Result, Status, Task, TeamId, ThreadId, Timer, TimerId,
        tools::{Claimed, Tasks},
    },
    machine::{
        message::{
            Admitted, Call, CallId, Caller, Port,
            act::{MailPage, Permission, WaitResult},
            to_team::Unread,
        },
        record::Teams,
    },
};

/// What a reply says is on disk. The checker holds it to that.
pub enum Promise {
    Stored(ItemId),
    Archived(TeamId),
    Covered(Vec<ItemId>),
}

/// The promises of the replies that have been sent and not yet checked.
pub type Promises = Arc<Mutex<Vec<Promise>>>;

pub trait Checked: Send + 'static {
    fn promise(&self) -> Option<Promise> {
        None
    }
}

impl Checked for Admitted {
    fn promise(&self) -> Option<Promise> {
        Some(Promise::Stored(self.item))
    }
}

impl Checked for Unread {
    fn promise(&self) -> Option<Promise> {
        Some(Promise::Archived(self.team))
    }
}

impl Checked for MailPage {
    fn promise(&self) -> Option<Promise> {
        Some(Promise::Covered(self.items.iter().map(|record| record.item.id).collect()))
    }
}

impl Checked for WaitResult {
    fn promise(&self) -> Option<Promise> {
        Some(Promise::Covered(self.outcomes.iter().map(|record| record.item.id).collect()))
    }
}

impl Checked for () {}
impl Checked for bool {}
impl Checked for Claimed {}
impl Checked for Delivery {}
impl Checked for Permission {}
impl Checked for QuestionId {}
impl Checked for Status {}
impl Checked for Task {}
impl Checked for Tasks {}
impl Checked for TeamId {}
impl Checked for Teams {}
impl Checked for ThreadId {}
impl Checked for Timer {}
impl Checked for TimerId {}
impl<T: Send + 'static> Checked for Vec<T> {}

/// Where a reply is put. It stays empty if the actor that had kept the call dies.
pub type ReplySlot<T> = Arc<Mutex<Option<Result<T>>>>;

/// Says whether a call has been neither answered nor lost.
#[derive(Debug, Clone)]
pub struct Pending(Arc<Mutex<bool>>);

impl Pending {
    pub fn is_waiting(&self) -> bool {
        *self.0.lock()
    }

    fn end(&self) {
        *self.0.lock() = false;
    }
}

/// A call with its caller, before it has a recipient.
pub struct Prepared<Any> {
    pub call: Any,
    pub pending: Pending,
    /// A copy for the trace. It has no caller, so it does not keep the call waiting.
    pub copy: Box<dyn Debug>,
}

pub fn prepare<C: Call<Reply: Checked> + 'static>(
    call: C,
    id: CallId,
    slot: ReplySlot<C::Reply>,
    promises: Promises,
) -> Prepared<C::Any> {
    let pending = Pending(Arc::new(Mutex::new(true)));
    let port = Arc::new(SimulatedPort { slot, pending: pending.clone(), promises });
    Prepared {
        copy: Box::new(call.clone()),
        call: call.with(Caller { id, key: None, port }),
        pending,
    }
}

struct SimulatedPort<T> {
    slot: ReplySlot<T>,
    pending: Pending,
    promises: Promises,
}

impl<T: Checked> Port<T> for SimulatedPort<T> {
    fn send(&self, reply: Result<T>) {
        self.promises.lock().extend(reply.as_ref().ok().and_then(T::promise));
        *self.slot.lock() = Some(reply);
        self.pending.end();
    }
}

impl<T> Drop for SimulatedPort<T> {
    fn drop(&mut self) {
        self.pending.end();
    }
}
