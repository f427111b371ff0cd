//! The routes for what waits for a person or for a time: approvals, questions and timers.

use std::time::Duration;

use super::{Api, Table, pages::page};
use crate::{
    ApprovalId, Error, QuestionId, Result, ThreadId, Timer, TimerId,
    api::{
        Answer, Approvals, Decline, Done, Keyed, NewTimer, Nothing, Page, PageQuery, Questions,
        Timers,
    },
};

pub(super) fn add_routes(table: &mut Table) {
    table.get("/v1/approvals", approvals).named("list_approvals", "List the approvals that wait");
    table
        .post("/v1/approvals/{id}/approve", approve)
        .named("approve_action", "Allow what an approval asks for");
    table
        .post("/v1/approvals/{id}/deny", deny)
        .named("deny_action", "Refuse what an approval asks for");
    table
        .get("/v1/questions", questions)
        .named("list_questions", "List the questions that wait for a person");
    table
        .post("/v1/questions/{id}/answer", answer)
        .named("answer_question", "Answer a question, which wakes its asker");
    table
        .post("/v1/questions/{id}/decline", decline)
        .named("decline_question", "Tell the asker that it gets no answer");
    table
        .get("/v1/timers", timers)
        .named("list_timers", "List all reminders and recurring prompts");
    table
        .get("/v1/threads/{id}/timers", thread_timers)
        .named("list_thread_timers", "List a thread's reminders and recurring prompts");
    table
        .post("/v1/threads/{id}/timers", set_timer)
        .named("set_timer", "Set a reminder, or a prompt that recurs");
    table.post("/v1/timers/{id}/cancel", cancel_timer).named("cancel_timer", "Cancel a timer");
}

async fn approvals(api: Api, (): (), _: Nothing) -> Result<Approvals> {
    Ok(Approvals { approvals: api.runtime.approvals().await? })
}

async fn approve(api: Api, id: ApprovalId, body: Keyed) -> Result<Done> {
    api.change(body.key).approve(id).await?;
    Ok(Done {})
}

async fn deny(api: Api, id: ApprovalId, body: Keyed) -> Result<Done> {
    api.change(body.key).deny(id).await?;
    Ok(Done {})
}

async fn questions(api: Api, (): (), _: Nothing) -> Result<Questions> {
    Ok(Questions { questions: api.runtime.questions().await? })
}

async fn answer(api: Api, id: QuestionId, body: Answer) -> Result<Done> {
    api.change(body.key).answer(id, body.text).await?;
    Ok(Done {})
}

async fn decline(api: Api, id: QuestionId, body: Decline) -> Result<Done> {
    api.change(body.key).decline(id, body.reason.unwrap_or_default()).await?;
    Ok(Done {})
}

async fn timers(api: Api, (): (), query: PageQuery<TimerId>) -> Result<Page<Timer, TimerId>> {
    page(api.runtime.timers(query.after), query.limit, |timer| timer.id).await
}

async fn thread_timers(api: Api, id: ThreadId, _: Nothing) -> Result<Timers> {
    Ok(Timers { timers: api.runtime.thread(id).await?.timers().await? })
}

async fn set_timer(api: Api, id: ThreadId, body: NewTimer) -> Result<Timer> {
    let invalid = |advice: &str| Err(Error::InvalidArgument(advice.into()));
    let thread = api.runtime.thread(id).await?;
    let call = match (body.after_s.map(Duration::try_from_secs_f64), body.schedule) {
        (Some(Ok(after)), None) => thread.remind(body.text, after),
        (Some(Err(_)), None) => return invalid("`after_s` must be a number of seconds, 0 or more"),
        (None, Some(schedule)) => thread.schedule(body.text, schedule),
        (_, _) => return invalid("pass either `after_s` or `schedule`"),
    };
    set_options!(call, body: key).await
}

async fn cancel_timer(api: Api, id: TimerId, body: Keyed) -> Result<Done> {
    api.change(body.key).cancel_timer(id).await?;
    Ok(Done {})
}
