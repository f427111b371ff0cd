//! A child keeps no state. All that it has to do is to tell its parent things, and each function
//! here does nothing for a thread that has no parent.

use crate::{
    domain::{ItemKind, Sender},
    machine::{
        Cx,
        message::{Draft, ThreadSignal},
        record::{Profile, Topic, Wake},
    },
};

pub(crate) fn tell_parent(child: &Profile, signal: ThreadSignal, cx: &mut Cx<'_>) {
    if let Some(parent) = child.parent {
        cx.signal(parent, signal);
    }
}

/// Puts a `child-needs-attention` item in the parent's inbox.
pub(crate) fn alert_parent(
    child: &Profile,
    topic: Topic,
    text: String,
    wake: Wake,
    cx: &mut Cx<'_>,
) {
    let alert = Draft {
        from_name: child.name.clone(),
        team: child.team_id(),
        wake,
        topic: Some(topic),
        ..Draft::new(ItemKind::ChildNeedsAttention, Sender::Thread(child.id), text.into())
    };
    tell_parent(child, ThreadSignal::Deliver(Box::new(alert)), cx);
}

/// Puts a message from the child in the parent's inbox.
pub(crate) fn message_parent(child: &Profile, text: String, wake: Wake, cx: &mut Cx<'_>) {
    let message = Draft {
        from_name: child.name.clone(),
        team: child.team_id(),
        wake,
        ..Draft::new(ItemKind::Message, Sender::Thread(child.id), text.into())
    };
    tell_parent(child, ThreadSignal::Deliver(Box::new(message)), cx);
}

/// Takes an alert back, if the parent has not read it yet.
pub(crate) fn withdraw_alert(child: &Profile, topic: Topic, cx: &mut Cx<'_>) {
    tell_parent(child, ThreadSignal::Withdraw(topic), cx);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::test_rig::{ALICE, LEAD, Rig, TEAM, member, root};

    #[test]
    fn a_members_alert_is_team_mail_and_a_root_alerts_nobody() {
        let alert = |profile: Profile| {
            let topic = Topic::Stall(profile.id.turn(1));
            Rig::new().step(|cx| alert_parent(&profile, topic, "silent".into(), Wake::Now, cx)).1
        };
        let step = alert(member(ALICE, "alice"));
        let [ThreadSignal::Deliver(draft)] = step.signals_to(LEAD)[..] else { panic!("{step:?}") };
        assert_eq!((draft.team, draft.from_name.as_deref()), (Some(TEAM), Some("alice")));
        assert!(alert(root()).letters.is_empty());
    }
}
