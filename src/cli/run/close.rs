//! The end of a run: its answer, its report and its exit code.

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use anyhow::Result;
use serde::Serialize;
use teamwake::{LeftKind, OutcomeStatus, Provenance, ThreadId};

use super::{Args, conversation::Ending, question::ends_on_question};
use crate::{
    output,
    report::{Report, SOMETHING_LEFT, Typing},
};

/// As a shell reports an interrupt.
const INTERRUPTED: u8 = 130;
const OUT_OF_BUDGET: u8 = 3;

pub struct Closing {
    pub lead: ThreadId,
    pub ending: Ending,
    pub report: Report,
    pub is_only_store: bool,
    /// Whether somebody has stopped the lead.
    pub has_stopped: bool,
}

/// What `--json` prints.
#[derive(Serialize)]
struct Json<'a> {
    run: ThreadId,
    #[serde(flatten)]
    provenance: Option<serde_json::Map<String, serde_json::Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<&'a str>,
    interrupted: bool,
    out_of_budget: Option<&'a str>,
    #[serde(flatten)]
    report: &'a Report,
}

impl Closing {
    pub fn print(&self, args: &Args) -> Result<ExitCode> {
        let Self { ending, report, .. } = self;
        let resume = args.resume_command(self.lead);
        let status = ending.outcome.as_ref().map(|outcome| outcome.provenance.status);
        let text = ending.outcome.as_ref().map_or("", |outcome| &outcome.text);
        let is_interrupted = ending.is_open || status == Some(OutcomeStatus::Interrupted);
        if args.json {
            self.print_json(is_interrupted)?;
        } else if status == Some(OutcomeStatus::Completed)
            && !(ending.is_shown && io::stdout().is_terminal())
        {
            output::print(text)?;
        }

        let typing = Typing { flags: args.data.flag(), is_only_store: self.is_only_store };
        let go_on =
            if is_interrupted { resume.clone() } else { format!("{resume} 'finish what is left'") };
        output::note(report.text(&typing, &go_on));
        let was_denied =
            report.left.iter().any(|left| matches!(left.kind, LeftKind::Denied { .. }));
        if was_denied && !args.allow {
            output::note("With --allow, every request for permission is granted.");
        }

        let (verdict, code) = if self.has_stopped && is_interrupted {
            ("The run was stopped, and cannot be resumed.".into(), INTERRUPTED)
        } else if let Some(cause) = &ending.out_of_budget {
            let flags = "--max-turns, --max-tokens or --max-cost";
            (
                format!("Out of budget: {cause}\nTo go on, add a higher {flags} to: {resume}"),
                OUT_OF_BUDGET,
            )
        } else if is_interrupted {
            (format!("Suspended. To go on: {resume}"), INTERRUPTED)
        } else if status == Some(OutcomeStatus::Failed) {
            (format!("error: the lead failed: {text}\nTo try again: {resume}"), 1)
        } else if !report.left.is_empty() || !report.questions.is_empty() {
            ("The job is not finished.".into(), SOMETHING_LEFT)
        } else if ends_on_question(text) {
            (format!("The lead has asked you something. To answer: {resume} ANSWER"), 0)
        } else {
            ("Nothing is left.".into(), 0)
        };
        output::note(verdict);
        Ok(code.into())
    }

    fn print_json(&self, interrupted: bool) -> Result<()> {
        let outcome = self.ending.outcome.as_ref();
        Ok(output::json(&Json {
            run: self.lead,
            provenance: outcome.map(|outcome| without_left(&outcome.provenance)).transpose()?,
            text: outcome.map(|outcome| outcome.text.as_str()),
            interrupted,
            out_of_budget: self.ending.out_of_budget.as_deref(),
            report: &self.report,
        })?)
    }
}

/// The report has a later `left`.
fn without_left(provenance: &Provenance) -> Result<serde_json::Map<String, serde_json::Value>> {
    let mut fields: serde_json::Map<_, _> =
        serde_json::from_value(serde_json::to_value(provenance)?)?;
    fields.remove("left");
    Ok(fields)
}
