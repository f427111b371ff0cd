//! What a tree may spend, and what it has.

use std::{fmt, ops::AddAssign, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Error, Result, Usage, excerpt};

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
    pub(crate) fn reached(&self, spent: &Spent) -> Option<BudgetBound> {
        match self.turns {
            Some(max) if spent.turns >= max => Some(BudgetBound::Turns(max)),
            _ => self.reached_by(&spent.usage),
        }
    }

    /// The bound that leaves nothing even for a turn that is running, if there is one.
    pub(crate) fn reached_by(&self, usage: &Usage) -> Option<BudgetBound> {
        let tokens = usage.input_tokens.saturating_add(usage.output_tokens);
        match (self.tokens, self.cost) {
            (Some(max), _) if tokens >= max => Some(BudgetBound::Tokens(max)),
            (_, Some(max)) if usage.cost >= max => Some(BudgetBound::Cost(max)),
            _ => None,
        }
    }
}

/// The part of a [`Budget`] that has run out, with the most that it allowed.
///
/// In JSON it is an object such as `{"turns": 200}`. In Rust it displays as `200 turns`,
/// `50000 tokens` or `$2.5`, and parses back from that.
///
/// ```
/// use teamwake::{BudgetBound, Error};
///
/// let refusal = Error::BudgetExhausted("$2.5".into());
/// assert_eq!(refusal.budget_bound(), Some(BudgetBound::Cost(2.5)));
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BudgetBound {
    /// Turns, retries included.
    Turns(u64),
    /// Tokens, read and written.
    Tokens(u64),
    /// US dollars.
    Cost(f64),
}

impl fmt::Display for BudgetBound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Turns(max) => write!(f, "{max} turns"),
            Self::Tokens(max) => write!(f, "{max} tokens"),
            Self::Cost(max) => write!(f, "${max}"),
        }
    }
}

impl FromStr for BudgetBound {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bound = match text.split_once([' ', '$']) {
            Some((max, "turns")) => max.parse().ok().map(Self::Turns),
            Some((max, "tokens")) => max.parse().ok().map(Self::Tokens),
            Some(("", max)) => max.parse().ok().map(Self::Cost),
            _ => None,
        };
        bound.ok_or_else(|| {
            Error::InvalidArgument(format!("{:?} is not a bound of a budget", excerpt(text)))
        })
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
