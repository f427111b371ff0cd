//! Mailboxes that outlive their actors.
//!
//! ractor drops an actor's queue when it stops or fails. So letters wait here, and ractor's own
//! mailbox only carries the ring of the bell. A letter leaves its mailbox together with the step
//! that handled it, under one lock, so each is handled once whatever dies when.
//!
//! Letters are handled in order. If an actor keeps failing on a signal, which can be neither
//! skipped nor overtaken, its mailbox is *set aside* until a letter comes that resumes or stops it.

use std::collections::{HashMap, VecDeque, hash_map::Entry};

use parking_lot::Mutex;
use ractor::ActorRef;
use tokio::sync::oneshot;

use super::{resident::Bell, supervisor::Start};
use crate::{
    domain::{Error, ThreadId},
    machine::{Address, Caller, Letter, record::Write},
    store::{Backlog, Commit, Store},
};

/// None before the supervisor has started and after the runtime has halted.
#[derive(Debug, Default)]
pub(super) struct Mailboxes(Mutex<Option<Open>>);

#[derive(Debug)]
struct Open {
    boxes: HashMap<Address, Mailbox>,
    supervisor: ActorRef<Start>,
    last_signal: u64,
}

/// It exists for as long as its actor is starting, running or about to be restarted.
#[derive(Debug, Default)]
struct Mailbox {
    /// Each letter with its number in the store, if it is a signal.
    letters: VecDeque<(Letter, Option<u64>)>,
    actor: Option<ActorRef<Bell>>,
    /// Whether the actor is sure to look here again without another ring.
    rung: bool,
    /// Whether the actor has begun on the first letter.
    in_hand: bool,
    aside: Option<Aside>,
    /// Dropped with the mailbox, or when it is set aside.
    watchers: Vec<oneshot::Sender<()>>,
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
pub(super) enum Remedy {
    /// The letter that it failed on is gone, or must be tried again.
    GoOn,
    /// Its next actor only tells of the fault.
    SetAside,
    /// It cannot even be loaded, so no actor is started until a letter asks for one.
    LeftDown { set_aside: bool },
}

impl Open {
    fn mailbox(&mut self, address: Address) -> &mut Mailbox {
        self.boxes.entry(address).or_insert_with(|| {
            let _ = self.supervisor.cast(Start { address, fault: None });
            Mailbox::default()
        })
    }

    fn push(&mut self, letter: Letter, signal: Option<u64>) {
        let address = letter.address();
        let mailbox = self.mailbox(address);
        let lifted = mailbox.aside.take_if(|_| letter.resumes() || letter.stops());
        match (&mailbox.aside, signal) {
            (Some(aside), None) => refuse(letter, &aside.refusal),
            (_, _) => mailbox.letters.push_back((letter, signal)),
        }
        if !mailbox.rung {
            mailbox.ring();
        }
        if lifted.is_some_and(|aside| aside.is_down) {
            let _ = self.supervisor.cast(Start { address, fault: None });
        }
    }
}

fn refuse(letter: Letter, refusal: &Error) {
    if let Some(caller) = letter.into_caller() {
        caller.port.send(Err(refusal.clone()));
    }
}

impl Mailbox {
    /// Refuses every letter but the signals, and from now on hands out none.
    fn set_aside(&mut self, refusal: Error, is_down: bool) {
        for (letter, number) in std::mem::take(&mut self.letters) {
            match number {
                Some(_) => self.letters.push_back((letter, number)),
                None => refuse(letter, &refusal),
            }
        }
        self.aside = Some(Aside { refusal, is_down });
        self.watchers.clear();
    }

    fn ring(&mut self) {
        // If the actor has just failed, its successor is rung when it is attached.
        self.rung = self.actor.as_ref().is_some_and(|actor| actor.cast(Bell::Mail).is_ok());
    }
}

impl Mailboxes {
    fn with<T>(&self, address: Address, action: impl FnOnce(&mut Mailbox) -> T) -> Option<T> {
        self.0.lock().as_mut()?.boxes.get_mut(&address).map(action)
    }

    /// Begins service with the signals of the last run, ahead of every new letter.
    pub fn open(&self, supervisor: ActorRef<Start>, backlog: Backlog) {
        let mut lock = self.0.lock();
        let last_signal = backlog.signals.last().map_or(0, |(number, _)| *number);
        let open = lock.insert(Open { boxes: HashMap::new(), supervisor, last_signal });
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
        drop(open);
    }

    pub fn post(&self, letter: Letter) {
        if let Some(open) = &mut *self.0.lock() {
            open.push(letter, None);
        }
    }

    /// See `System::commit`. The lock gives commits and letters one and the same order.
    pub fn exchange(
        &self,
        handled: Option<Address>,
        letters: Vec<Letter>,
        mut commit: Commit,
        store: &Store,
    ) {
        let letters: Vec<_> = letters.into_iter().map(|letter| (letter.signal(), letter)).collect();
        let mut lock = self.0.lock();
        let Some(open) = &mut *lock else { return };
        let done = handled.and_then(|address| open.boxes.get_mut(&address)).and_then(|mailbox| {
            mailbox.in_hand = false;
            mailbox.letters.pop_front()
        });
        if let Some((_, Some(number))) = &done {
            commit.writes.push(Write::Signal(*number, None));
        }
        for (signal, letter) in letters {
            let number = signal.map(|signal| {
                open.last_signal += 1;
                commit.writes.push(Write::Signal(open.last_signal, Some(Box::new(signal))));
                open.last_signal
            });
            open.push(letter, number);
        }
        if !commit.writes.is_empty() || !commit.events.is_empty() || commit.then.is_some() {
            store.commit(commit);
        }
    }

    /// A copy of the next letter. The original stays until its step is committed.
    pub fn peek(&self, address: Address) -> Option<Letter> {
        self.with(address, |mailbox| {
            let next = mailbox.letters.front().filter(|_| mailbox.aside.is_none());
            let letter = next.map(|(letter, _)| letter.clone());
            (mailbox.rung, mailbox.in_hand) = (letter.is_some(), letter.is_some());
            letter
        })?
    }

    /// Whether there is a letter and, if so, who waits for it. It is not taken in hand.
    pub fn first_caller(&self, address: Address) -> Option<Option<Caller>> {
        self.with(address, |mailbox| {
            mailbox.letters.front().map(|(letter, _)| letter.clone().into_caller())
        })?
    }

    pub fn attach(&self, address: Address, actor: ActorRef<Bell>) {
        self.with(address, |mailbox| {
            mailbox.actor = Some(actor);
            mailbox.ring();
        });
    }

    /// Removes the mailbox if it is empty. Its actor must then stop; new mail starts another.
    pub fn vacate(&self, address: Address) -> bool {
        let mut lock = self.0.lock();
        let Some(open) = &mut *lock else { return true };
        let empty = open.boxes.get(&address).is_none_or(|mailbox| mailbox.letters.is_empty());
        if empty {
            open.boxes.remove(&address);
        }
        empty
    }

    /// Commits, unless the address has an actor. The next one would load behind the commit. It is
    /// for a purge, so a mailbox that is set aside goes too, with its signals.
    pub fn commit_if_vacant(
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
            let Mailbox { letters, actor, .. } = entry.remove();
            let signals = letters.into_iter().filter_map(|(_, number)| number);
            commit.writes.extend(signals.map(|number| Write::Signal(number, None)));
            if let Some(actor) = actor {
                actor.stop(None);
            }
        }
        store.commit(commit);
        Ok(())
    }

    pub async fn vacated(&self, address: Address) {
        let (watcher, gone) = oneshot::channel();
        self.with(address, |mailbox| {
            mailbox.watchers.extend(mailbox.aside.is_none().then_some(watcher))
        });
        let _ = gone.await;
    }

    /// Deals with the mailbox of an actor that has run out of restarts, and not for the first
    /// time if `again`. Returns also the write that deletes a signal, if one was given up.
    pub fn give_up(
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
        let in_hand = std::mem::take(&mut mailbox.in_hand);
        let is_to_stop = mailbox.letters.iter().any(|(letter, _)| letter.stops());
        match mailbox.letters.front().filter(|_| in_hand) {
            // It failed as it was loaded. The next actor may yet be able to park it.
            None if !again => (Remedy::GoOn, None),
            None => {
                mailbox.set_aside(refusal, true);
                let set_aside = !mailbox.letters.is_empty();
                if !set_aside {
                    entry.remove();
                }
                (Remedy::LeftDown { set_aside }, None)
            }
            Some((letter, Some(_))) if letter.stops() => (Remedy::GoOn, None),
            Some((_, Some(_))) if !is_to_stop => {
                mailbox.set_aside(refusal, false);
                (Remedy::SetAside, None)
            }
            // A call can be refused. So can a signal, if all that is left to do is to stop.
            Some(&(_, number)) => {
                if let Some((letter, _)) = mailbox.letters.pop_front() {
                    refuse(letter, &refusal);
                }
                (Remedy::GoOn, number.map(|number| Write::Signal(number, None)))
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
