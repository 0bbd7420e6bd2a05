//! Noticing that far fewer changes are marked than used to be. A team that moves to an agent which leaves no mark would
//! otherwise seem to have stopped making mistakes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::words::grouped;
use crate::domain::{DAY, Timestamp};
use crate::history::authorship::identities::Writer;
use crate::history::graph::plan::{LandedChange, Plan};

/// The changes since the first mark are cut into about four stretches, each within these sizes.
const MIN_STRETCH: usize = 15;
const MAX_STRETCH: usize = 200;
/// Only a stretch that ended within this time of the last change is compared with the latest.
const LOOK_BACK: i64 = 365 * DAY;
/// A fall starts from at least this share, and loses over half of it.
const MIN_EARLIER_PERCENT: usize = 30;
/// It must also be this many standard errors, so that a few changes cannot make one by chance.
const MIN_STANDARD_ERRORS: f64 = 3.0;

/// A sharp fall in the share of changes that are marked as an agent's. Bots' changes are left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MarkedShareFall {
    /// How many changes each of the two stretches has.
    pub changes: usize,
    pub earlier_percent: usize,
    /// When the earlier stretch ended.
    pub earlier_until: Timestamp,
    pub recent_percent: usize,
}

impl MarkedShareFall {
    /// One line for the user.
    pub fn warning(&self) -> String {
        format!(
            "Only {}% of the last {} changes are marked as an agent's, down from {}% on {}.",
            self.recent_percent,
            grouped(self.changes),
            self.earlier_percent,
            self.earlier_until.date()
        )
    }
}

pub fn find_fall(plan: &Plan) -> Option<MarkedShareFall> {
    let mut changes: Vec<LandedChange> = plan.changes().collect();
    changes.retain(|change| change.is_marked || plan.graph[change.first_commit].who.writer != Writer::Automation);
    let time_of = |change: &LandedChange| plan.graph[change.landing].time;
    changes.sort_by_key(|change| (time_of(change), change.landing));
    let changes = &changes[changes.iter().position(|change| change.is_marked)?..];

    let size = (changes.len() / 4).clamp(MIN_STRETCH, MAX_STRETCH);
    let marked_in = |stretch: &[LandedChange]| stretch.iter().filter(|change| change.is_marked).count();
    let end_of = |stretch: &[LandedChange]| time_of(&stretch[size - 1]);
    let mut stretches = changes.rchunks_exact(size);
    let recent = stretches.next()?;
    let within_reach = stretches.take_while(|stretch| end_of(recent).seconds_after(end_of(stretch)) <= LOOK_BACK);
    // Of several that are as high, the first is the latest.
    let earlier = within_reach.min_by_key(|stretch| std::cmp::Reverse(marked_in(stretch)))?;
    is_sharp_fall(marked_in(earlier), marked_in(recent), size).then(|| MarkedShareFall {
        changes: size,
        earlier_percent: 100 * marked_in(earlier) / size,
        earlier_until: end_of(earlier),
        recent_percent: 100 * marked_in(recent) / size,
    })
}

/// Compares how many were marked in two stretches of the same size.
fn is_sharp_fall(earlier: usize, recent: usize, size: usize) -> bool {
    if earlier * 100 < MIN_EARLIER_PERCENT * size || recent * 2 >= earlier {
        return false;
    }
    let pooled_share = (earlier + recent) as f64 / (2 * size) as f64;
    let standard_error = (2.0 * size as f64 * pooled_share * (1.0 - pooled_share)).sqrt();
    (earlier - recent) as f64 >= MIN_STANDARD_ERRORS * standard_error
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fall_is_sharp_if_it_is_deep_and_no_accident() {
        for (earlier, recent, size, expected) in [
            (120, 30, 200, true),
            (120, 60, 200, false),
            (50, 0, 200, false),
            (15, 0, 15, true),
            (6, 1, 15, false),
            (30, 120, 200, false),
        ] {
            assert_eq!(is_sharp_fall(earlier, recent, size), expected, "{earlier} to {recent} of {size}");
        }
    }
}
