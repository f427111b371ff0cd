//! Hands each input to the part or the rule that it is for.

use crate::{
    domain::{EventKind, Result, Scope, ThreadId, TurnId},
    machine::{
        Cx,
        message::{
            ActedBy, Admitted, CallId, Caller, StoredBound, TeamSignal, ThreadInput, ThreadSignal,
            act::{self, Act},
            to_team::TeamCall,
            to_thread::{self, ThreadCall},
        },
        thread::{Thread, session::Session},
    },
};

/// What a tool call says about the turn that makes it.
#[derive(Debug, Clone, Copy)]
enum ToolUse {
    Message,
    Permission,
    Work,
}

impl ToolUse {
    fn of_act(act: &Act) -> Self {
        match act {
            Act::Request(..) | Act::ReportEarly(..) => Self::Message,
            Act::AskPermission(..) | Act::AwaitApproval(..) => Self::Permission,
            _ => Self::Work,
        }
    }

    fn of_team_call(call: &TeamCall) -> Self {
        match call {
            TeamCall::Message(..) | TeamCall::Broadcast(..) => Self::Message,
            _ => Self::Work,
        }
    }
}

impl Thread {
    pub(in crate::machine::thread) fn on_input(&mut self, input: ThreadInput, cx: &mut Cx<'_>) {
        match input {
            ThreadInput::Call(call) => self.on_call(call, cx),
            ThreadInput::Act(ActedBy::Host, act) => self.on_act(ActedBy::Host, act, cx),
            ThreadInput::Act(ActedBy::Turn(turn), act) => {
                match self.allow_tool(turn, ToolUse::of_act(&act), cx) {
                    Ok(()) => self.on_act(ActedBy::Turn(turn), act, cx),
                    Err(error) => cx.step.replies.push(act.refusal(error)),
                }
            }
            ThreadInput::CallTeam { turn, name, call } => {
                match self.allow_tool(turn, ToolUse::of_team_call(&call), cx) {
                    Ok(()) => self.call_team(name.as_deref(), call, cx),
                    Err(error) => cx.step.replies.push(call.refusal(error)),
                }
            }
            ThreadInput::Signal(signal, caller) => self.on_signal(signal, caller, cx),
            ThreadInput::Report(report) => self.on_report(report, cx),
            ThreadInput::CallerGone(call) => self.on_caller_gone(call, cx),
            // `advance` looks at the backoff again.
            ThreadInput::RecheckBackoff => {}
            ThreadInput::MemberRefused => self.as_root().end_reservation(),
        }
    }

    /// Refuses a tool call from any turn but the active one, and notes what it says of that turn.
    fn allow_tool(&mut self, turn: TurnId, tool: ToolUse, cx: &Cx<'_>) -> Result<()> {
        self.turns.check_active(turn)?;
        self.turns.on_sign_of_life(cx.now);
        match tool {
            ToolUse::Message => self.exchanges.on_message_sent(),
            // Whether the turn gets past its earlier refusals depends on the answer.
            ToolUse::Permission => self.exchanges.reset(),
            ToolUse::Work => {
                self.exchanges.reset();
                self.loose_ends.forget_denials();
            }
        }
        Ok(())
    }

    fn on_call(&mut self, call: ThreadCall, cx: &mut Cx<'_>) {
        use to_thread::{
            Admit, AnswerApproval, ApplyControl, CreateDescendant, NoteWorktree, Place, SetBudget,
            SetMode, SetModel, Steer,
        };
        match call {
            ThreadCall::Admit(Admit(draft), caller) => caller.reply(self.admit(*draft, cx), cx),
            ThreadCall::CreateDescendant(CreateDescendant(new), caller) => {
                caller.reply_or_defer(self.create_descendant(new, &caller, cx), cx);
            }
            ThreadCall::Stop(stop, caller) => {
                caller.reply_or_defer(self.on_stop_call(stop, &caller, cx), cx)
            }
            ThreadCall::AwaitStop(_, caller) => {
                caller.reply_or_defer(self.await_stop(&caller, cx), cx)
            }
            ThreadCall::ApplyControl(ApplyControl(control, scope), caller) => {
                self.control(control, scope, false, cx);
                caller.reply(Ok(self.parent.children()), cx);
            }
            ThreadCall::Cover(cover, caller) => caller.reply(self.cover_for_host(cover, cx), cx),
            ThreadCall::Steer(Steer(item), caller) => {
                caller.reply_or_defer(Ok(self.steer(item, &caller, cx)), cx);
            }
            ThreadCall::WithdrawRequest(request, caller) => {
                caller.reply(Ok(self.withdraw_request(request.0, cx)), cx);
            }
            ThreadCall::SetModel(SetModel(model), caller) => {
                caller.reply(self.change_session(|session| session.set_model(model), cx), cx);
            }
            ThreadCall::SetMode(SetMode(mode), caller) => {
                caller.reply(self.change_session(|session| session.set_mode(mode), cx), cx);
            }
            ThreadCall::SetBudget(SetBudget(budget), caller) => {
                caller.reply(self.set_budget(budget, cx), cx);
            }
            ThreadCall::AnswerApproval(AnswerApproval { id, allow }, caller) => {
                caller.reply(self.approvals.answer(id, allow, cx), cx);
            }
            ThreadCall::AnswerQuestion(call, caller) => {
                caller.reply(self.answer_question(call, cx), cx)
            }
            ThreadCall::NoteWorktree(NoteWorktree { event, unmerged }, caller) => {
                self.loose_ends.on_worktree(event, unmerged, self.turns.count(), cx);
                caller.reply(Ok(()), cx);
            }
            ThreadCall::Place(Place(placement), caller) => {
                self.place(placement, cx);
                caller.reply(Ok(()), cx);
            }
            ThreadCall::WriteJournal(call, caller) => {
                caller.reply(self.write_journal(call, cx), cx)
            }
            ThreadCall::CheckIdle(_, caller) => caller.reply(self.check_idle(), cx),
            ThreadCall::GetChildren(_, caller) => caller.reply(Ok(self.parent.children()), cx),
            ThreadCall::GetActivity(_, caller) => {
                caller.reply(Ok((self.status(), self.turns.last_active())), cx);
            }
            ThreadCall::BeginCall(_, caller) => caller.reply(self.begin_call(cx), cx),
            ThreadCall::EndCall(end, caller) => caller.reply(self.end_call(end, caller.id, cx), cx),
            ThreadCall::CatchUp(_, caller) => caller.reply(Ok(()), cx),
            ThreadCall::WindDown(call, caller) => {
                caller.reply_or_defer(Ok(self.wind_down(call.deadline, &caller, cx)), cx);
            }
        }
    }

    fn change_session(
        &mut self,
        change: impl FnOnce(&mut Session) -> Result<()>,
        cx: &mut Cx<'_>,
    ) -> Result<()> {
        self.life.check_takes_work()?;
        change(&mut self.session)?;
        cx.emit(EventKind::SettingsChanged { thread: self.id() });
        Ok(())
    }

    fn on_act(&mut self, by: ActedBy, act: Act, cx: &mut Cx<'_>) {
        use act::{
            AskPermission, AwaitApproval, CancelTimer, NoteTaskCheck, ReportEarly, StopChild,
            TakeMail,
        };
        match act {
            Act::CreateTeam(team, caller) => caller.reply(self.create_team(team, cx), cx),
            Act::Spawn(spawn, caller) => {
                caller.reply_or_defer(self.spawn(by, spawn, &caller, cx), cx)
            }
            Act::Request(request, caller) => {
                caller.reply_or_defer(self.request(request, &caller, cx), cx)
            }
            Act::StopChild(StopChild { child, force }, caller) => {
                cx.forward(child, to_thread::Stop { force, by: by.into() }, &caller);
            }
            Act::ReportEarly(ReportEarly(text), caller) => {
                caller.reply_or_defer(self.report_early(text, &caller, cx), cx);
            }
            Act::Wait(wait, caller) => caller.reply_or_defer(self.wait(wait, &caller, cx), cx),
            Act::TakeMail(TakeMail(filter), caller) => {
                caller.reply(self.take_mail(&filter, caller.id, cx), cx);
            }
            Act::AskPermission(AskPermission(action), caller) => {
                caller.reply(self.ask_permission(action, caller.id, cx), cx);
            }
            Act::AwaitApproval(AwaitApproval(id), caller) => {
                self.approvals.reply_when_answered(id, caller);
            }
            Act::SetTimer(timer, caller) => caller.reply(self.set_timer(timer, cx), cx),
            Act::CancelTimer(CancelTimer(id), caller) => {
                caller.reply(self.cancel_timer(id, by == ActedBy::Host, cx), cx);
            }
            Act::AskHost(question, caller) => {
                let asked = self
                    .life
                    .check_takes_work()
                    .and_then(|()| self.host_questions.ask(question, cx));
                caller.reply(asked, cx);
            }
            Act::NoteTaskCheck(NoteTaskCheck(task, end), caller) => {
                caller.reply(self.on_task_checked(task, end, cx), cx);
            }
            Act::CheckTurn(_, caller) => caller.reply(Ok(()), cx),
            Act::CheckBudget(_, caller) => caller.reply(self.check_budget(cx), cx),
            Act::GetTeams(_, caller) => caller.reply(Ok(self.teams()), cx),
        }
    }

    /// Undoes what a call began, because its result will never reach the agent.
    fn on_caller_gone(&mut self, call: CallId, cx: &mut Cx<'_>) {
        // A cancelled turn drops all its calls. Whether their approvals stay is then decided by the
        // reason for the cancellation, in `advance_approvals`.
        if self.turns.active().is_ok() {
            self.approvals.on_caller_gone(call, cx);
        }
        self.waits.remove(call);
        self.lead.on_caller_gone(call);
        if let Some(seqs) = self.covers.take_call(call) {
            self.uncover(seqs, false, cx);
        }
    }

    /// A root sends its own signals to itself, within the step.
    pub(super) fn signal(&mut self, to: ThreadId, signal: ThreadSignal, cx: &mut Cx<'_>) {
        if to == self.id() {
            self.on_signal(signal, None, cx);
        } else {
            cx.signal(to, signal);
        }
    }

    fn on_signal(
        &mut self,
        signal: ThreadSignal,
        caller: Option<Caller<Admitted>>,
        cx: &mut Cx<'_>,
    ) {
        match signal {
            ThreadSignal::Deliver(draft) if self.leaves_to_host(&draft) => {}
            ThreadSignal::Deliver(draft) => {
                self.deliver(*draft, cx);
            }
            ThreadSignal::Withdraw(topic) => self.withdraw(&topic, cx),

            // From its parent.
            ThreadSignal::Adopted { paused } => self.on_adopted(paused, cx),
            ThreadSignal::Stop { deadline } => self.stop(deadline, false, cx),
            ThreadSignal::Control(control) => self.control(control, Scope::Tree, true, cx),
            ThreadSignal::OverBudget(is_over) => self.on_over_budget(is_over, cx),

            // From its root.
            ThreadSignal::TurnGranted { ticket } => self.on_turn_granted(ticket, cx),
            ThreadSignal::TurnRefused { ticket, bound } => {
                self.on_turn_refused(ticket, bound.0, cx)
            }

            // From a team.
            ThreadSignal::Probe(probe) => {
                if let Some(team) = self.profile.team_id() {
                    cx.signal_team(team, TeamSignal::ProbeAnswered { member: self.id(), probe });
                }
            }
            ThreadSignal::OpenTasks { team, tasks } => {
                self.loose_ends.on_open_tasks(team, tasks, cx)
            }
            ThreadSignal::TaskClaimed(task) => self.on_task_claimed(task, cx),
            ThreadSignal::TaskEnded(task) => self.on_task_ended(task, cx),

            // From the other side of a question.
            ThreadSignal::QuestionAdmitted(question) => self.on_question_admitted(question),
            ThreadSignal::Answer(draft) => self.on_answer(*draft, cx),
            ThreadSignal::QuestionAnswered(question) => self.on_question_answered(question, cx),

            // As a parent.
            ThreadSignal::Adopt { child, group, asked } => self.adopt(child, group, asked, cx),
            ThreadSignal::RequestAdmitted { child } => self.parent.on_request_admitted(child),
            ThreadSignal::Outcome(notice) => {
                let item = self.on_outcome(*notice, cx);
                if let Some(caller) = caller {
                    caller.reply(Ok(self.receipt(item, false, cx)), cx);
                }
            }
            ThreadSignal::ChildOutOfBudget { child, bound } => {
                self.waits.on_child_out_of_budget(child, bound.map(|StoredBound(bound)| bound));
            }
            ThreadSignal::ChildStopped { child } => self.on_child_stopped(child, cx),
            ThreadSignal::Unmerged { member, work } => {
                self.loose_ends.on_unmerged(member, *work, cx)
            }

            // As a root.
            ThreadSignal::MemberAdded => {
                self.as_root().end_reservation();
                self.as_root().add_descendant();
            }
            ThreadSignal::DescendantStopped => self.as_root().remove_descendant(),
            ThreadSignal::TurnWanted { thread, ticket } => self.on_turn_wanted(thread, ticket, cx),
            ThreadSignal::TurnUnused => self.as_root().refund_turn(),
            ThreadSignal::Used(usage) => self.change_root(|root| root.add_usage(usage), cx),

            // As a lead.
            ThreadSignal::AtWork(members) => self.on_at_work(members, cx),
            ThreadSignal::Unseen(unseen) => self.lead.on_unseen(unseen),
            ThreadSignal::BoardListed => self.lead.mark_seen(),
            ThreadSignal::TeamRests => {}
            ThreadSignal::TeamClosing => self.lead.on_team_closing(&mut self.inbox),
            ThreadSignal::RetireTeam => self.on_retire_team(cx),
        }
    }
}
