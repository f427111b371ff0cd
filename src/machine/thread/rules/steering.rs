//! Steering: offering items that are already in the inbox to the running turn.
//!
//! The turn holds them while its provider decides, so nothing else can take them meanwhile.

use crate::{
    domain::{Delivery, EventKind, ItemId, Route, TurnId},
    machine::{
        Cx,
        message::{BATCH, Caller, Replied, attempt::Effect},
        record::{ItemRecord, StoredEntry},
        thread::{Thread, covers::Offer, inbox},
    },
};

impl Thread {
    pub(super) fn steer(
        &mut self,
        item: ItemId,
        caller: &Caller<Delivery>,
        cx: &mut Cx<'_>,
    ) -> Replied<Delivery> {
        let (Ok(turn), Some(wanted)) = (self.turns.active(), self.inbox.get(item.seq)) else {
            let is_steered = self.inbox.taken().any(|entry| entry.item.id == item && entry.steered);
            let route = if is_steered { Route::Steered } else { Route::Queued };
            return Replied::Now(self.delivery(route, cx));
        };
        // What the sender said earlier goes along, so that a correction never overtakes its subject.
        let up_to_item = self.inbox.pending_after(0).take_while(|entry| entry.item.id <= item);
        let from_sender = up_to_item.filter(|entry| entry.item.from == wanted.item.from);
        let seqs = inbox::seqs(from_sender.take(BATCH + 1));
        if seqs.len() > BATCH {
            return Replied::Now(self.delivery(Route::Queued, cx));
        }
        let entries = self.inbox.remove_all(seqs.clone());
        cx.effect(Effect::Steer { turn, item, items: entries.clone() });
        self.give_to_turn(entries, turn, cx);
        self.covers.add_offer(Offer { item, seqs, caller: caller.clone() });
        Replied::Later
    }

    pub(super) fn on_steered(
        &mut self,
        turn: TurnId,
        item: ItemId,
        accepted: bool,
        cx: &mut Cx<'_>,
    ) {
        let Some(offer) = self.covers.take_offer(item) else { return };
        if !accepted {
            self.take_back(offer, false, cx);
            return;
        }
        let was_offered = |record: &ItemRecord| offer.seqs.contains(&record.item.id.seq);
        self.inbox.change_taken(was_offered, |record| record.steered = true, cx);
        for entry in self.inbox.taken().filter(|entry| was_offered(entry)) {
            self.turns.note(StoredEntry::Steered(Box::new(entry.item.clone())), cx.now);
        }
        let items = offer.seqs.iter().map(|seq| self.id().item(*seq)).collect();
        cx.emit(EventKind::ItemsSteered { turn, items });
        offer.caller.reply(Ok(self.delivery(Route::Steered, cx)), cx);
    }

    /// Queues the items again. If the provider never answered, its agent may have seen them.
    pub(super) fn take_back(&mut self, offer: Offer, maybe_seen: bool, cx: &mut Cx<'_>) {
        self.uncover(offer.seqs, maybe_seen, cx);
        offer.caller.reply(Ok(self.delivery(Route::Queued, cx)), cx);
    }
}
