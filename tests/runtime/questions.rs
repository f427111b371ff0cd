//! Questions between teammates.

use crate::{jobs::Crew, rig::*};

async fn ask(turn: &HeldTurn, to: &str) -> ItemId {
    turn.ok(TeamMessage::new(to, "which port?").ask(true)).await.item
}

/// The lead has asked `alpha` for work, which has asked `beta`, whose turn is returned.
async fn asked() -> (Crew, ItemId, HeldTurn) {
    let (crew, turn) = Crew::new().await;
    turn.say("alpha", "write the client").await;
    turn.reply("waiting").await;
    let work = crew.rig.turn(crew.alpha).await;
    let question = ask(&work, "beta").await;
    work.reply("waiting for beta").await;
    let answering = crew.rig.turn(crew.beta).await;
    (crew, question, answering)
}

#[tokio::test(start_paused = true)]
async fn the_answer_is_a_message_or_else_the_reply_and_wakes_only_the_asker() {
    for by_message in [false, true] {
        let (mut crew, question, _) = asked().await;
        crew.rig = crew.rig.crash().await;
        let answering = crew.rig.turn(crew.beta).await;
        crew.goes_on().await;
        if by_message {
            answering.ok(TeamMessage::new("alpha", "8080").wake(false)).await;
        }
        answering.reply(if by_message { "" } else { "8080" }).await;

        let work = crew.rig.turn(crew.alpha).await;
        assert_eq!(
            (work.texts(), work.envelope().items[0].answers),
            (vec!["8080"], Some(question))
        );
        crew.goes_on().await;
        work.reply("the client").await;
        assert_eq!(crew.rig.turn(crew.lead).await.texts(), ["the client"]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_asker_is_told_when_no_answer_will_come() {
    for word in ["gave no answer", "no credit", "cannot answer"] {
        let (crew, question, answering) = asked().await;
        match word {
            "gave no answer" => answering.reply("").await,
            "no credit" => answering.fail(ProviderError::fatal(word)).await,
            _ => crew.rig.thread(crew.beta).await.force_stop().await.unwrap(),
        }
        let work = crew.rig.turn(crew.alpha).await;
        assert_eq!(work.envelope().items[0].answers, Some(question));
        assert!(work.text().contains(word), "{}", work.text());
    }
}

#[tokio::test(start_paused = true)]
async fn two_members_that_ask_each_other_both_get_an_answer() {
    let (crew, turn) = Crew::new().await;
    turn.ok(TeamBroadcast::new("agree on a port")).await;
    turn.reply("waiting").await;
    let members = [(crew.alpha, "beta"), (crew.beta, "alpha")];
    let turns = [crew.rig.turn(crew.alpha).await, crew.rig.turn(crew.beta).await];
    for (work, (_, peer)) in turns.iter().zip(members) {
        ask(work, peer).await;
    }
    for work in turns {
        work.reply("waiting").await;
    }
    for work in [crew.rig.turn(crew.alpha).await, crew.rig.turn(crew.beta).await] {
        work.reply("8080").await;
    }
    for (member, _) in members {
        let work = crew.rig.turn(member).await;
        assert_eq!(work.texts(), ["8080"]);
        work.reply("agreed").await;
    }
    assert_eq!(crew.rig.turn(crew.lead).await.texts(), ["agreed", "agreed"]);
}

#[tokio::test(start_paused = true)]
async fn a_leads_answer_to_its_member_is_not_the_end_of_its_job() {
    let (crew, turn) = Crew::new().await;
    let (_, work) = crew.one_task(turn).await;
    ask(&work, "lead").await;
    work.reply("waiting").await;
    crew.rig.turn(crew.lead).await.reply("8080").await;
    let work = crew.rig.turn(crew.alpha).await;
    assert_eq!(work.texts(), ["8080"]);
    crew.goes_on().await;
}

#[tokio::test(start_paused = true)]
async fn work_that_a_question_sets_going_is_reported_like_any_other() {
    let (crew, _, answering) = asked().await;
    let (_, search) = crew.rig.child(&answering).await;
    answering.reply("I will find out").await;
    crew.rig.turn(crew.alpha).await.reply("the client, but for the port").await;
    crew.rig.turn(crew.lead).await.reply("waiting").await;
    search.reply("8080").await;
    crew.rig.turn(crew.beta).await.reply("the port is 8080").await;
    assert_eq!(crew.rig.turn(crew.lead).await.texts(), ["the port is 8080"]);
}
