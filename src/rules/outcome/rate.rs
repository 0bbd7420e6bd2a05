//! How often something happened, out of the times that it could have.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::{Change, Timestamp};

/// A change that could have broken a rule.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Opportunity {
    pub change: Change,
    pub at: Timestamp,
    pub is_hit: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Rate {
    pub hits: usize,
    pub opportunities: usize,
    /// The 95% Wilson interval of the share.
    pub interval: [f64; 2],
}

impl Rate {
    pub fn of<'a>(all: impl IntoIterator<Item = &'a Opportunity>) -> Self {
        let mut hits = 0;
        let mut opportunities = 0;
        for opportunity in all {
            hits += usize::from(opportunity.is_hit);
            opportunities += 1;
        }
        Self::from_counts(hits, opportunities)
    }

    pub fn from_counts(hits: usize, opportunities: usize) -> Self {
        const Z: f64 = 1.96;
        let k = hits as f64;
        let n = opportunities as f64;
        let spread = Z * (k * (n - k) / n.max(1.0) + Z * Z / 4.0).sqrt();
        // Each bound is rounded to three places, and `abs` keeps a zero from printing as -0.
        let bound = |offset: f64| ((k + Z * Z / 2.0 + offset) / (n + Z * Z) * 1000.0).round().abs() / 1000.0;
        Self { hits, opportunities, interval: [bound(-spread), bound(spread)] }
    }
}

impl std::fmt::Display for Rate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.opportunities == 0 {
            return f.write_str("0 of 0");
        }
        let [low, high] = self.interval.map(|bound| bound * 100.0);
        write!(f, "{} of {} ({low:.0}–{high:.0}%)", self.hits, self.opportunities)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_wilsons() {
        let one =
            |is_hit| Opportunity { change: Change::Pr(crate::domain::PrNumber(1)), at: Timestamp::default(), is_hit };
        assert_eq!(Rate::of(&[vec![one(true); 16], vec![one(false); 23]].concat()).interval, [0.271, 0.566]);
        assert_eq!(Rate::of(&[]).interval, [0.0, 1.0]);
    }
}
