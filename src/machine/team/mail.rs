//! Team messages. They pass through the team so that cleanup can order itself after them.

use super::Team;
use crate::{
    domain::{Error, ItemKind, LEAD, Limit, Result, ThreadId},
    machine::{
        Cx,
        message::{
            Admitted, CalledBy, Caller, Draft, Replied, ThreadSignal,
            to_team::{Content, Message},
            to_thread::Admit,
        },
        record::Wake,
    },
};

impl Team {
    /// Stamps a direct message with its sender and its kind, and passes it on to its recipient.
    pub(super) fn message(
        &self,
        by: CalledBy,
        message: Message,
        caller: &Caller<Admitted>,
        cx: &mut Cx<'_>,
    ) -> Result<Replied<Admitted>> {
        let Message { to, content, asks, approves } = message;
        if approves.is_some() && !self.has_lead_rights(by) {
            return Err(Error::NotLead);
        }
        self.check_active()?;
        cx.policy.limits.check_body(&content.text)?;
        let to = self.roster.teammate(&to)?.thread;
        let kind = match by {
            CalledBy::Thread(id) if id == to => {
                return Err(Error::InvalidArgument("you cannot send a message to yourself".into()));
            }
            CalledBy::Host if content.wake => ItemKind::Prompt,
            CalledBy::Thread(id) if content.wake && id == self.record.lead => ItemKind::Request,
            CalledBy::Host | CalledBy::Thread(_) => ItemKind::Message,
        };
        // The lead's message is a request, which it waits for anyway.
        let asks = asks && kind == ItemKind::Message;
        let draft = Draft { asks, approves, ..self.draft(kind, by, to, &content) };
        Ok(cx.forward(to, Admit(Box::new(draft)), caller))
    }

    /// Stores a copy for each teammate in one step, so that all get it or none does.
    pub(super) fn broadcast(
        &self,
        by: CalledBy,
        content: &Content,
        cx: &mut Cx<'_>,
    ) -> Result<Vec<String>> {
        self.check_active()?;
        let limits = &cx.policy.limits;
        limits.check_body(&content.text)?;
        let mut recipients = vec![(self.record.lead, LEAD, self.record.lead_full)];
        for member in self.roster.live().filter(|member| member.takes_work()) {
            recipients.push((member.thread, &member.name, member.presence.full));
        }
        recipients.retain(|(thread, _, _)| by != CalledBy::Thread(*thread));
        if content.wake {
            for (thread, _, is_full) in &recipients {
                if *is_full {
                    return Err(limits.exceeded(Limit::PendingItems));
                }
                limits.check(Limit::BackAndForth, content.exchanges.next(*thread))?;
            }
        }
        let mut names = Vec::new();
        for (thread, name, _) in recipients {
            let draft = self.draft(ItemKind::Message, by, thread, content);
            cx.signal(thread, ThreadSignal::Deliver(Box::new(draft)));
            names.push(name.to_owned());
        }
        Ok(names)
    }

    fn draft(&self, kind: ItemKind, by: CalledBy, to: ThreadId, content: &Content) -> Draft {
        Draft {
            from_name: self.roster.name_of(by),
            team: Some(self.record.id),
            wake: if content.wake { Wake::Now } else { Wake::Never },
            // A quiet message is no part of a back-and-forth.
            exchange_count: content.wake.then(|| content.exchanges.next(to)),
            for_host: content.for_host,
            ..Draft::new(kind, by.into(), content.text.clone())
        }
    }
}
