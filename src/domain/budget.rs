//! What a tree may spend, and what it has.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Error, Result, Usage};

/// The most that a whole tree may spend. It is checked before each turn. When reported tokens or
/// cost reach it, running turns have a second to end, and are then stopped.
///
/// ```
/// let budget = teamwake::Budget::unlimited().turns(200).cost(5.0);
/// assert_eq!(budget.tokens, None);
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Budget {
    /// Turns, retries included.
    pub turns: Option<u64>,
    /// Tokens, read and written.
    pub tokens: Option<u64>,
    /// US dollars, as far as providers report a cost.
    pub cost: Option<f64>,
}

impl Budget {
    /// No bound at all.
    pub fn unlimited() -> Self {
        Self::default()
    }

    /// Bounds the turns.
    #[must_use]
    pub fn turns(self, turns: u64) -> Self {
        Self { turns: Some(turns), ..self }
    }

    /// Bounds the tokens.
    #[must_use]
    pub fn tokens(self, tokens: u64) -> Self {
        Self { tokens: Some(tokens), ..self }
    }

    /// Bounds the cost.
    #[must_use]
    pub fn cost(self, dollars: f64) -> Self {
        Self { cost: Some(dollars), ..self }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        match self.cost {
            Some(cost) if !cost.is_finite() || cost < 0.0 => Err(Error::InvalidArgument(
                "a budget's cost must be a number of dollars, 0 or more".into(),
            )),
            Some(_) | None => Ok(()),
        }
    }

    /// The bound that leaves nothing for another turn, if there is one.
    pub(crate) fn reached(&self, spent: &Spent) -> Option<String> {
        let turns = self.turns.filter(|max| spent.turns >= *max);
        turns.map(|max| format!("{max} turns")).or_else(|| self.reached_by(&spent.usage))
    }

    /// The bound that leaves nothing even for a turn that is running, if there is one.
    pub(crate) fn reached_by(&self, usage: &Usage) -> Option<String> {
        let used = usage.input_tokens.saturating_add(usage.output_tokens);
        let tokens = self.tokens.filter(|max| used >= *max).map(|max| format!("{max} tokens"));
        tokens.or_else(|| self.cost.filter(|max| usage.cost >= *max).map(|max| format!("${max}")))
    }
}

/// What some threads have used between them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Spent {
    /// Turns, retries included.
    pub turns: u64,
    /// Tokens and cost.
    #[serde(flatten)]
    pub usage: Usage,
}

impl AddAssign for Spent {
    fn add_assign(&mut self, more: Self) {
        self.turns += more.turns;
        self.usage += more.usage;
    }
}
