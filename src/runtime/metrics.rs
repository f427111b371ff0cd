//! The runtime's figures in Prometheus's text format. No label holds an id or an agent's text.

use std::{collections::BTreeMap, fmt::Display};

use super::Runtime;
use crate::{
    actors::System,
    domain::{DropReason, Initiator, ItemKind, TurnStatus},
    store::Tally,
};

impl Runtime {
    /// Counts of turns, suppressed wakes, restarts and usage since the start, the depth of the
    /// inboxes and the latency of commits, in Prometheus's text format.
    pub fn metrics(&self) -> String {
        render(self.system())
    }
}

fn render(system: &System) -> String {
    let (tally, depths, mut page) = (system.store.tally(), system.inbox_depths(), Page::default());

    page.family("turns_started_total", "counter", "Turns started, by on whose behalf.");
    page.by("initiator", Initiator::ALL, &tally.turns_started);
    page.family("turns_ended_total", "counter", "Turns ended, by how.");
    page.by("status", TurnStatus::ALL, &tally.turns_ended);
    page.family("items_total", "counter", "Items admitted to an inbox.");
    page.by("kind", ItemKind::ALL, &tally.items);
    page.family("wakes_suppressed_total", "counter", "Waking items that no turn had to start for.");
    page.sample(r#"{reason="covered"}"#, tally.wakes_covered);
    page.by("reason", DropReason::ALL, &tally.wakes_dropped);
    page.family("actor_restarts_total", "counter", "Actors restarted after a failure.");
    page.sample("", tally.restarts);

    page.family("tokens_total", "counter", "Tokens that providers reported.");
    page.sample(r#"{direction="input"}"#, tally.usage.input_tokens);
    page.sample(r#"{direction="output"}"#, tally.usage.output_tokens);
    page.family("cost_dollars_total", "counter", "Cost that providers reported.");
    page.sample("", tally.usage.cost);

    page.family("inbox_items", "gauge", "Pending items of all threads used since the start.");
    page.sample("", depths.iter().sum::<usize>());
    page.family("inbox_items_max", "gauge", "Pending items of the fullest of those threads.");
    page.sample("", depths.iter().max().unwrap_or(&0));

    page.family("commit_seconds", "histogram", "Time to put a group of commits on disk.");
    for (bound, count) in Tally::COMMIT_BOUNDS.iter().zip(tally.commits_within) {
        page.sample(&format!(r#"_bucket{{le="{bound}"}}"#), count);
    }
    page.sample(r#"_bucket{le="+Inf"}"#, tally.commits);
    page.sample("_sum", tally.commit_time.as_secs_f64());
    page.sample("_count", tally.commits);
    page.text
}

#[derive(Default)]
struct Page {
    text: String,
    family: &'static str,
}

impl Page {
    fn family(&mut self, name: &'static str, kind: &str, help: &str) {
        self.family = name;
        self.text += &format!("# HELP teamwake_{name} {help}\n# TYPE teamwake_{name} {kind}\n");
    }

    fn sample(&mut self, suffix: &str, value: impl Display) {
        self.text += &format!("teamwake_{}{suffix} {value}\n", self.family);
    }

    /// Zeros are there from the start, or a rate would miss the first increase.
    fn by<Word: Display + Ord>(
        &mut self,
        label: &str,
        words: &[Word],
        counts: &BTreeMap<Word, u64>,
    ) {
        for word in words {
            self.sample(&format!(r#"{{{label}="{word}"}}"#), counts.get(word).unwrap_or(&0));
        }
    }
}
