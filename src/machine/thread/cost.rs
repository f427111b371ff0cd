//! Telling what was spent from an agent's running total of cost.
//!
//! It is done here, and not by the provider, so that a total is stored in the same step as the usage
//! that it adds. No crash can then make a cost count twice.

use crate::machine::record::CostRecord;

impl CostRecord {
    /// Takes a total above zero, and returns what it adds. `has_restarted` is whether the agent has
    /// been started or has crashed since its last total.
    pub(super) fn count(&mut self, total: f64, has_restarted: bool) -> f64 {
        let from = if total >= self.total {
            self.total
        } else if has_restarted {
            // An agent that was killed goes on from what it had saved. Another counts from zero.
            if total >= self.base { self.base } else { 0.0 }
        } else if total < self.total / 2.0 {
            // Its conversation was cleared.
            0.0
        } else {
            // It has corrected itself. What is counted stays, and counts towards its next total.
            return 0.0;
        };
        if has_restarted || from < self.total {
            self.base = from;
        }
        self.total = total;
        total - from
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_dollar_counts_once_however_the_total_moves() {
        /// Each total, and whether the agent has restarted before it.
        type Totals = &'static [(f64, bool)];
        let cases: [(&str, Totals, f64); 6] = [
            ("it goes on", &[(10.0, true), (10.0, false), (10.5, true)], 10.5),
            ("it starts from zero", &[(10.0, true), (8.0, true), (12.0, false)], 22.0),
            ("it does so twice", &[(4.0, true), (3.0, true), (2.0, true)], 9.0),
            ("it had saved an older total", &[(8.0, true), (10.0, true), (8.5, true)], 10.5),
            ("it is cleared", &[(10.0, true), (1.0, false), (2.0, false)], 12.0),
            ("it is corrected", &[(10.0, true), (9.5, false), (10.5, false)], 10.5),
        ];
        for (what, totals, spent) in cases {
            let mut cost = CostRecord::default();
            let added = totals.iter().map(|(total, restarted)| cost.count(*total, *restarted));
            assert_eq!(added.sum::<f64>(), spent, "{what}");
        }
    }
}
