//! Steering: offering items that are already in the inbox to the running turn.
//!
//! The turn holds them while its provider decides, so nothing else can take them meanwhile.

use super::{
    Thread,
    inbox::{self, BATCH},
};
use crate::{
    domain::{Delivery, EventKind, ItemId, Result, Route, TurnId},
    machine::{Answer, Caller, Cx, Effect},
};

#[derive(Debug)]
pub(super) struct Offer {
    /// The item that was asked for, which is the last of `seqs`.
    item: ItemId,
    seqs: Vec<u64>,
    caller: Caller,
}

impl Thread {
    pub(super) fn delivery(&self, route: Route, cx: &Cx<'_>) -> Delivery {
        let last_active = self.record.last_active;
        Delivery { route, last_active, silent_s: last_active.map(|at| cx.now.since(at).as_secs()) }
    }

    pub(super) fn steer(
        &mut self,
        item: ItemId,
        caller: &Caller,
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        let (Ok(turn), Some(wanted)) = (self.active_turn(), self.inbox.get(item.seq)) else {
            let steered = self.inbox.taken().any(|entry| entry.item.id == item && entry.steered);
            return Answer::now(
                self.delivery(if steered { Route::Steered } else { Route::Queued }, cx),
            );
        };
        // What the sender said earlier goes along, so that a correction never overtakes its subject.
        let earlier = self.inbox.pending_after(0).take_while(|entry| entry.item.id <= item);
        let seqs = inbox::seqs(
            earlier.filter(|entry| entry.item.from == wanted.item.from).take(BATCH + 1),
        );
        if seqs.len() > BATCH {
            return Answer::now(self.delivery(Route::Queued, cx));
        }
        let entries = self.inbox.remove_all(seqs.clone());
        cx.effect(Effect::Steer { turn, item, items: entries.clone() });
        self.take_on(&entries);
        self.inbox.cover(entries, turn, cx);
        self.in_turn.offers.push(Offer { item, seqs, caller: caller.clone() });
        Ok(Answer::Later)
    }

    pub(super) fn on_steered(
        &mut self,
        turn: TurnId,
        item: ItemId,
        accepted: bool,
        cx: &mut Cx<'_>,
    ) {
        let Some(at) = self.in_turn.offers.iter().position(|offer| offer.item == item) else {
            return;
        };
        let offer = self.in_turn.offers.remove(at);
        if !accepted {
            return self.take_back(offer, false, cx);
        }
        self.inbox.change_taken(
            |record| offer.seqs.contains(&record.item.id.seq),
            |record| record.steered = true,
            cx,
        );
        cx.emit(EventKind::ItemsSteered {
            turn,
            items: offer.seqs.iter().map(|seq| self.id().item(*seq)).collect(),
        });
        cx.answer(offer.caller, Answer::now(self.delivery(Route::Steered, cx)));
    }

    /// Queues the items again. If the provider never answered, its agent may have seen them.
    pub(super) fn take_back(&mut self, offer: Offer, maybe_seen: bool, cx: &mut Cx<'_>) {
        self.uncover(offer.seqs, maybe_seen, cx);
        cx.answer(offer.caller, Answer::now(self.delivery(Route::Queued, cx)));
    }
}
