//! Mailboxes that outlive their actors.
//!
//! Why not ractor's own? It drops an actor's queue when the actor stops or fails, and a message that
//! is sent just after a stop is accepted and lost. Nor could a letter leave that queue in one move
//! with the commit of its step. So letters wait here, and ractor only carries "check your mail".
//!
//! A letter leaves its mailbox together with the step that handled it, under one lock. So each is
//! handled once, whatever dies when.
//!
//! Letters are handled in order. If an actor keeps failing on a signal, which can be neither
//! skipped nor overtaken, its mailbox is *set aside* until a letter comes that resumes or stops it.

use std::collections::{VecDeque, hash_map::Entry};

use foldhash::HashMap;
use parking_lot::Mutex;
use ractor::ActorRef;
use tokio::sync::oneshot;

use super::ActorMessage;
use crate::{
    actors::supervisor::SupervisorMessage,
    domain::{Address, Error, ThreadId},
    machine::{ActorFault, message::Letter, record::Write},
    store::{Backlog, Commit, Store},
};

/// None before the supervisor has started and after the runtime has halted.
#[derive(Debug, Default)]
pub(in crate::actors) struct Mailboxes(Mutex<Option<Open>>);

#[derive(Debug)]
struct Open {
    boxes: HashMap<Address, Mailbox>,
    supervisor: ActorRef<SupervisorMessage>,
    last_signal: u64,
}

/// It exists for as long as its actor is starting, running or about to be restarted.
#[derive(Debug, Default)]
struct Mailbox {
    queue: VecDeque<Queued>,
    actor: Option<ActorRef<ActorMessage>>,
    /// Whether the actor is sure to look here again without being told to.
    will_look: bool,
    /// Whether the actor has begun on the first letter.
    has_begun: bool,
    aside: Option<Aside>,
    /// Dropped with the mailbox, or when it is set aside.
    watchers: Vec<oneshot::Sender<()>>,
}

#[derive(Debug)]
struct Queued {
    letter: Letter,
    /// Its number in the store, if it is a signal.
    signal: Option<u64>,
}

/// The state of a mailbox that keeps signals, refuses calls and hands out nothing.
#[derive(Debug)]
struct Aside {
    refusal: Error,
    /// Whether it has no actor, and none is about to be started.
    is_down: bool,
}

/// What was done about an actor that ran out of restarts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::actors) enum Remedy {
    /// The letter that it failed on is gone, or must be tried again.
    GoOn,
    /// Its next actor only tells of the fault.
    SetAside,
    /// It cannot even be loaded, so no actor is started until a letter asks for one.
    LeftDown { set_aside: bool },
}

impl Open {
    /// A new mailbox gets an actor.
    fn mailbox(&mut self, address: Address) -> &mut Mailbox {
        self.boxes.entry(address).or_insert_with(|| {
            let _ = self.supervisor.cast(SupervisorMessage::Load { address, fault: None });
            Mailbox::default()
        })
    }

    fn push(&mut self, letter: Letter, signal: Option<u64>) {
        let address = letter.address();
        let mailbox = self.mailbox(address);
        let mut needs_actor = false;
        if mailbox.aside.is_some() && (letter.resumes() || letter.stops()) {
            needs_actor = mailbox.aside.take().is_some_and(|aside| aside.is_down);
        }
        match &mailbox.aside {
            Some(aside) if signal.is_none() => refuse(&letter, &aside.refusal),
            Some(_) | None => mailbox.queue.push_back(Queued { letter, signal }),
        }
        if !mailbox.will_look {
            mailbox.tell_actor(ActorMessage::CheckLetters);
        }
        if needs_actor {
            let _ = self.supervisor.cast(SupervisorMessage::Load { address, fault: None });
        }
    }
}

fn refuse(letter: &Letter, refusal: &Error) {
    if let Some(reply) = letter.refusal(refusal.clone()) {
        reply.send();
    }
}

impl Mailbox {
    /// Refuses every letter but the signals, and from now on hands out none.
    fn set_aside(&mut self, refusal: Error, is_down: bool) {
        for queued in std::mem::take(&mut self.queue) {
            match queued.signal {
                Some(_) => self.queue.push_back(queued),
                None => refuse(&queued.letter, &refusal),
            }
        }
        self.aside = Some(Aside { refusal, is_down });
        self.watchers.clear();
    }

    fn tell_actor(&mut self, message: ActorMessage) {
        // If the actor has just failed, its successor looks when it is attached.
        self.will_look = self.actor.as_ref().is_some_and(|actor| actor.cast(message).is_ok());
    }
}

impl Mailboxes {
    fn with<T>(&self, address: Address, action: impl FnOnce(&mut Mailbox) -> T) -> Option<T> {
        self.0.lock().as_mut()?.boxes.get_mut(&address).map(action)
    }

    /// Begins service with the signals of the last run, ahead of every new letter.
    pub fn open(&self, supervisor: ActorRef<SupervisorMessage>, backlog: Backlog) {
        let mut lock = self.0.lock();
        let last_signal = backlog.signals.last().map_or(0, |(number, _)| *number);
        let open = lock.insert(Open { boxes: HashMap::default(), supervisor, last_signal });
        for (number, signal) in backlog.signals {
            open.push(signal.into(), Some(number));
        }
        for thread in backlog.busy {
            open.mailbox(Address::Thread(thread));
        }
    }

    /// Drops every letter, which ends the wait of each caller.
    pub fn close(&self) {
        let open = self.0.lock().take();
        // Outside the lock, so that nothing that a letter's drop sets off can wait for it.
        drop(open);
    }

    pub fn post(&self, letter: Letter) {
        if let Some(open) = &mut *self.0.lock() {
            open.push(letter, None);
        }
    }

    /// See `System::commit`. The lock gives commits and letters one and the same order.
    pub fn commit(
        &self,
        handled: Option<Address>,
        letters: Vec<Letter>,
        mut commit: Commit,
        store: &Store,
    ) -> bool {
        let mut lock = self.0.lock();
        let Some(open) = &mut *lock else {
            // A store that is only inspected has no mailboxes, and takes what concerns no actor.
            if handled.is_none() && letters.is_empty() {
                store.commit(commit);
            }
            return false;
        };
        if let Some(mailbox) = handled.and_then(|address| open.boxes.get_mut(&address)) {
            mailbox.has_begun = false;
            if let Some(Queued { signal: Some(number), .. }) = mailbox.queue.pop_front() {
                commit.writes.push(Write::Signal(number, None));
            }
        }
        for letter in letters {
            let mut number = None;
            if let Some(signal) = letter.signal() {
                open.last_signal += 1;
                commit.writes.push(Write::Signal(open.last_signal, Some(Box::new(signal))));
                number = Some(open.last_signal);
            }
            open.push(letter, number);
        }
        if !commit.writes.is_empty() || !commit.events.is_empty() || commit.then.is_some() {
            store.commit(commit);
        }
        // This saves most actors a second wait for the lock, only to find nothing.
        match handled.and_then(|address| open.boxes.get_mut(&address)) {
            Some(mailbox) if mailbox.queue.is_empty() => {
                mailbox.will_look = false;
                true
            }
            Some(_) | None => false,
        }
    }

    /// A copy of the next letter to handle. The original stays until its step is committed.
    pub fn begin_next(&self, address: Address) -> Option<Letter> {
        self.with(address, |mailbox| {
            let letter = match (&mailbox.aside, mailbox.queue.front()) {
                (None, Some(queued)) => Some(queued.letter.clone()),
                (Some(_), _) | (_, None) => None,
            };
            // An actor keeps looking until it finds nothing.
            mailbox.will_look = letter.is_some();
            mailbox.has_begun = letter.is_some();
            letter
        })?
    }

    /// A copy of the first letter, without beginning on it.
    pub fn first_letter(&self, address: Address) -> Option<Letter> {
        self.with(address, |mailbox| mailbox.queue.front().map(|queued| queued.letter.clone()))?
    }

    /// Gives a mailbox its new actor, and sets that going. Returns false if the mailbox is gone.
    pub fn attach(
        &self,
        address: Address,
        actor: ActorRef<ActorMessage>,
        fault: Option<ActorFault>,
    ) -> bool {
        let attached = self.with(address, |mailbox| {
            mailbox.actor = Some(actor);
            mailbox.tell_actor(ActorMessage::Recover(fault));
        });
        attached.is_some()
    }

    /// Returns whether the mailbox is gone. Its actor must then stop; new mail starts another.
    pub fn remove_if_empty(&self, address: Address) -> bool {
        let mut lock = self.0.lock();
        let Some(open) = &mut *lock else { return true };
        let is_empty = open.boxes.get(&address).is_none_or(|mailbox| mailbox.queue.is_empty());
        if is_empty {
            open.boxes.remove(&address);
        }
        is_empty
    }

    /// Waits until the mailbox has been removed or set aside.
    pub async fn removed(&self, address: Address) {
        let (watcher, dropped) = oneshot::channel();
        self.with(address, move |mailbox| {
            if mailbox.aside.is_none() {
                mailbox.watchers.push(watcher);
            }
        });
        let _ = dropped.await;
    }

    /// Commits a purge, unless the address has an actor that could write its records back. An actor
    /// that is started later loads behind the commit, and finds nothing. A mailbox that is set aside
    /// is deleted too, with its signals.
    pub fn commit_unless_in_use(
        &self,
        address: Address,
        mut commit: Commit,
        store: &Store,
    ) -> Result<(), Commit> {
        let mut lock = self.0.lock();
        if let Some(open) = &mut *lock
            && let Entry::Occupied(entry) = open.boxes.entry(address)
        {
            if entry.get().aside.is_none() {
                return Err(commit);
            }
            let Mailbox { queue, actor, .. } = entry.remove();
            let signals = queue.into_iter().filter_map(|queued| queued.signal);
            commit.writes.extend(signals.map(|number| Write::Signal(number, None)));
            if let Some(actor) = actor {
                actor.stop(None);
            }
        }
        store.commit(commit);
        Ok(())
    }

    /// Deals with the mailbox of an actor that has run out of restarts, and not for the first
    /// time if `again`. Returns also the write that deletes a signal, if one was given up.
    pub fn on_restarts_exhausted(
        &self,
        address: Address,
        refusal: Error,
        again: bool,
    ) -> (Remedy, Option<Write>) {
        let mut lock = self.0.lock();
        let Some(Entry::Occupied(mut entry)) = lock.as_mut().map(|open| open.boxes.entry(address))
        else {
            return (Remedy::LeftDown { set_aside: false }, None);
        };
        let mailbox = entry.get_mut();
        let had_begun = std::mem::take(&mut mailbox.has_begun);
        let failed_on = if had_begun { mailbox.queue.front() } else { None };
        let is_to_stop = mailbox.queue.iter().any(|queued| queued.letter.stops());
        match failed_on {
            // It failed before any letter, as it was loaded. The next actor may yet be able to park it.
            None if !again => (Remedy::GoOn, None),
            None => {
                mailbox.set_aside(refusal, true);
                let set_aside = !mailbox.queue.is_empty();
                if !set_aside {
                    entry.remove();
                }
                (Remedy::LeftDown { set_aside }, None)
            }
            // A stored order to stop is never given up.
            Some(Queued { letter, signal: Some(_) }) if letter.stops() => (Remedy::GoOn, None),
            Some(Queued { signal: Some(_), .. }) if !is_to_stop => {
                mailbox.set_aside(refusal, false);
                (Remedy::SetAside, None)
            }
            // A call can be refused. So can a signal, if all that is left to do is to stop.
            Some(Queued { letter, signal }) => {
                refuse(letter, &refusal);
                let deletion = signal.map(|number| Write::Signal(number, None));
                mailbox.queue.pop_front();
                (Remedy::GoOn, deletion)
            }
        }
    }

    /// The threads whose actors are loaded.
    pub fn threads(&self) -> Vec<ThreadId> {
        let lock = self.0.lock();
        let addresses = lock.iter().flat_map(|open| open.boxes.keys());
        let thread = |address: &Address| match address {
            Address::Thread(id) => Some(*id),
            Address::Team(_) => None,
        };
        addresses.filter_map(thread).collect()
    }
}
