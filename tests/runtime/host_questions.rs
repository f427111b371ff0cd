//! Questions to a person.

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn a_question_holds_the_job_but_no_slot_or_session_and_its_answer_wakes_only_the_asker() {
    let rig = Rig::new().await;
    let (lead, _, turn) = rig.lead().await;
    let (alice, work) = rig.member(&turn, "alice").await;
    turn.reply("").await;
    let ask = || HostAsk::new("Which database?").options(vec!["sled".into(), "SQLite".into()]);
    let id = work.ok(ask()).await.question;

    let rig = rig.crash().await;
    let retry = rig.turn(alice).await;
    assert_eq!(retry.ok(ask()).await.question, id, "the person is not asked twice");
    retry.reply("I have asked.").await;
    rig.no_turn().await;
    assert_eq!((rig.status(alice).await, rig.agents.open_sessions()), (Status::Blocked, 0));
    let [question] = &rig.runtime.questions().await.unwrap()[..] else { panic!() };
    assert_eq!(
        (question.thread, &*question.text, question.options.len()),
        (alice, "Which database?", 2)
    );

    assert_eq!(rig.refusal(rig.runtime.answer(id, " ")).await.code(), "invalid_argument");
    rig.runtime.answer(id, "PostgreSQL").await.unwrap();
    assert_eq!(rig.runtime.answer(id, "again").await, Err(Error::UnknownQuestion(id)));
    let wake = rig.turn(alice).await;
    assert_eq!((wake.kinds(), wake.texts()), (vec![ItemKind::Answer], vec!["PostgreSQL"]));
    assert!(wake.text().contains("Which database?"));
    wake.reply("Done.").await;
    assert_eq!(rig.turn(lead).await.texts(), ["Done."]);
}

#[tokio::test(start_paused = true)]
async fn an_expiry_differs_from_a_refusal_and_comes_even_after_a_restart() {
    let rig = Rig::with(|builder| builder.question_expiry(5 * HOUR)).await;
    let (thread, request, turn) = rig.root().await;
    let declined = turn.ok(HostAsk::new("May I?")).await.question;
    turn.ok(HostAsk::new("Soon?").expires_after_s(5400)).await;
    let last = turn.ok(HostAsk::new("Ever?").expires_after_s(1e7)).await.question;
    turn.reply("asked").await;
    rig.runtime.decline(declined, "").await.unwrap();
    let wake = rig.turn(thread.id()).await;
    assert_eq!(wake.kinds(), [ItemKind::QuestionDeclined]);
    assert!(wake.text().contains(&format!("your question {last}")));
    wake.reply("").await;

    let rig = rig.crash().await;
    rig.no_turn().await;
    for (text, within) in [("Soon?", HOUR), ("Ever?", 4 * HOUR)] {
        assert_eq!(rig.outcome(request.id()).await, None);
        let wake = rig.agents.any_turn_within(within).await.unwrap();
        assert_eq!(wake.kinds(), [ItemKind::QuestionExpired]);
        assert_eq!(wake.mail()[0].item.question.as_ref().unwrap().text, text);
        wake.reply("I assumed no.").await;
    }
    assert_eq!(rig.ended(request.id()).await.1, "I assumed no.");
    assert_eq!(rig.runtime.answer(last, "late").await, Err(Error::UnknownQuestion(last)));
}

#[tokio::test(start_paused = true)]
async fn a_lead_that_waits_for_a_person_still_answers_its_members() {
    let rig = Rig::new().await;
    let (lead, _, turn) = rig.lead().await;
    let (_, work) = rig.member(&turn, "alice").await;
    turn.ok(HostAsk::new("Which?")).await;
    turn.reply("").await;
    work.ok(TeamMessage::new("lead", "Tabs?").ask(true)).await;
    rig.turn(lead).await.reply("Tabs.").await;
    assert_eq!(rig.status(lead).await, Status::Blocked);
}

#[tokio::test(start_paused = true)]
async fn a_question_outlives_a_suspension_and_goes_with_an_interrupt_a_failure_or_a_stop() {
    let rig = Rig::new().await;
    for end in ["interrupt", "fail", "stop"] {
        let (thread, request, turn) = rig.root().await;
        turn.ok(HostAsk::new("Which?")).await;
        thread.suspend(Scope::Tree).await.unwrap();
        thread.resume(Scope::Tree).await.unwrap();
        let turn = rig.turn(thread.id()).await;
        assert_eq!(rig.runtime.questions().await.unwrap().len(), 1);
        match end {
            "interrupt" => thread.interrupt(Scope::Tree).await.unwrap(),
            "fail" => turn.fail(ProviderError::fatal("no key")).await,
            _ => thread.force_stop().await.unwrap(),
        }
        request.outcome().await.unwrap();
        assert_eq!(rig.runtime.questions().await.unwrap(), [], "{end}");
    }
    rig.no_turn().await;
}
