//! Team messages. They pass through the team so that cleanup can order itself after them.

use super::{Actor, Post, Team, takes_work};
use crate::{
    domain::{Error, ItemKind, LEAD, Limit, Result, ThreadId},
    machine::{
        Answer, Cx, Made,
        record::Wake,
        thread::{Draft, Signal},
    },
};

impl Team {
    /// Finds a direct message's recipient, and stamps the message with its sender and its kind.
    pub(super) fn address(
        &self,
        by: Actor,
        to: &str,
        post: &Post,
        cx: &Cx<'_>,
    ) -> Result<(ThreadId, Draft)> {
        self.check_active()?;
        cx.policy.limits.check_body(&post.text)?;
        let to = self.teammate(to)?.thread;
        let kind = match by {
            Actor::Thread(id) if id == to => {
                return Err(Error::InvalidArgument("you cannot send a message to yourself".into()));
            }
            Actor::Host if post.wake => ItemKind::Prompt,
            Actor::Thread(id) if post.wake && id == self.record.lead => ItemKind::Request,
            Actor::Host | Actor::Thread(_) => ItemKind::Message,
        };
        Ok((to, self.draft(kind, by, to, post)))
    }

    /// Stores a copy for each teammate in one step, so that all get it or none does.
    pub(super) fn broadcast(&self, by: Actor, post: &Post, cx: &mut Cx<'_>) -> Result<Answer> {
        self.check_active()?;
        let limits = &cx.policy.limits;
        limits.check_body(&post.text)?;
        let members = self.live_members().filter(|member| takes_work(member));
        let recipients: Vec<_> = std::iter::once((self.record.lead, LEAD, self.record.lead_full))
            .chain(
                members.map(|member| (member.thread, member.name.as_str(), member.presence.full)),
            )
            .filter(|(thread, _, _)| by != Actor::Thread(*thread))
            .collect();
        if post.wake {
            for (thread, _, full) in &recipients {
                if *full {
                    return Err(limits.exceeded(Limit::PendingItems));
                }
                limits.check(Limit::BackAndForth, post.rallies.next(*thread))?;
            }
        }
        for (thread, _, _) in &recipients {
            let draft = self.draft(ItemKind::Message, by, *thread, post);
            cx.signal(*thread, Signal::Deliver(Box::new(draft)));
        }
        Answer::now(Made::Broadcast(
            recipients.iter().map(|(_, name, _)| (*name).to_owned()).collect(),
        ))
    }

    fn draft(&self, kind: ItemKind, by: Actor, to: ThreadId, post: &Post) -> Draft {
        Draft {
            from_name: self.name_of(by),
            team: Some(self.record.id),
            wake: if post.wake { Wake::Now } else { Wake::Never },
            // A quiet message is no part of a back-and-forth.
            volley: post.wake.then(|| post.rallies.next(to)),
            for_host: post.for_host,
            ..Draft::new(kind, by.into(), post.text.clone())
        }
    }
}
