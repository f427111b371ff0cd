//! Mailboxes that outlive their actors.
//!
//! ractor drops an actor's queue when it stops or fails. So letters wait here, and ractor's own
//! mailbox only carries the ring of the bell. A letter leaves its mailbox together with the step
//! that handled it, under one lock, so each is handled once whatever dies when.

use std::collections::{HashMap, VecDeque};

use parking_lot::Mutex;
use ractor::ActorRef;
use tokio::sync::oneshot;

use super::{resident::Bell, supervisor::Start};
use crate::{
    domain::ThreadId,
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
    /// Dropped with the mailbox.
    watchers: Vec<oneshot::Sender<()>>,
}

impl Open {
    fn mailbox(&mut self, address: Address) -> &mut Mailbox {
        self.boxes.entry(address).or_insert_with(|| {
            let _ = self.supervisor.cast(Start { address, fault: None });
            Mailbox::default()
        })
    }

    fn push(&mut self, letter: Letter, signal: Option<u64>) {
        let mailbox = self.mailbox(letter.address());
        mailbox.letters.push_back((letter, signal));
        if !mailbox.rung {
            mailbox.ring();
        }
    }
}

impl Mailbox {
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
            let letter = mailbox.letters.front().map(|(letter, _)| letter.clone());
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

    /// Commits, unless the address has an actor. The next one would load behind the commit.
    pub fn commit_if_vacant(
        &self,
        address: Address,
        commit: Commit,
        store: &Store,
    ) -> Result<(), Commit> {
        match &*self.0.lock() {
            Some(open) if open.boxes.contains_key(&address) => Err(commit),
            Some(_) | None => {
                store.commit(commit);
                Ok(())
            }
        }
    }

    pub async fn vacated(&self, address: Address) {
        let (watcher, gone) = oneshot::channel();
        self.with(address, |mailbox| mailbox.watchers.push(watcher));
        let _ = gone.await;
    }

    /// Gives up on the letter that the actor died of, if there is one, and returns its caller. A
    /// signal must still arrive, so it only goes to the back, behind letters that may be handled.
    pub fn give_up_in_hand(&self, address: Address) -> Option<Vec<Caller>> {
        self.with(address, |mailbox| {
            std::mem::take(&mut mailbox.in_hand).then_some(())?;
            Some(match mailbox.letters.pop_front()? {
                (letter, None) => letter.into_caller().into_iter().collect(),
                signal => {
                    mailbox.letters.push_back(signal);
                    Vec::new()
                }
            })
        })?
    }

    /// Gives up on every letter but the signals, and returns their callers.
    pub fn give_up_all(&self, address: Address) -> Vec<Caller> {
        let others = self.with(address, |mailbox| {
            let (signals, others): (VecDeque<_>, _) =
                mailbox.letters.drain(..).partition(|(_, number)| number.is_some());
            mailbox.letters = signals;
            others
        });
        others.into_iter().flatten().filter_map(|(letter, _)| letter.into_caller()).collect()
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
