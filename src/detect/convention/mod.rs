//! `convention`: someone stated a rule, or asked for the same thing in three pull requests or sessions.

mod chatter;
mod earlier;
mod finding;
mod grouped;
mod groups;
mod id;
mod points;
mod prose;
mod remark;
mod restated;
mod similarity;
mod stated;

use std::cmp::Reverse;

pub use self::chatter::is_chatter;
pub use self::earlier::EarlierFindings;
pub use self::grouped::Convention;
pub use self::id::convention_id;
pub use self::points::points;
pub use self::restated::take_restated;
use crate::domain::Note;
use crate::domain::comment::Point;
use crate::domain::prompt::Prompt;

/// Returns a convention for each rule that was asked for. Those with the most occasions are first, and of those, the
/// latest. Their ids are final once [`EarlierFindings::keep_ids`] has seen them.
pub fn conventions(notes: &[Note], points: &[Point], prompts: &[&Prompt]) -> Vec<Convention> {
    let remarks = remark::remarks(notes, points, prompts);
    let mut groups = groups::groups(&remarks);
    groups.sort_by_key(|group| Reverse(group.members.last().map(|member| member.at)));
    let mut conventions = Vec::new();
    for group in &groups {
        conventions.push(Convention {
            finding: finding::finding(group),
            objection: finding::objection(group),
            own_ids: finding::own_ids(group),
            is_noted: group.leader.note().is_some(),
        });
    }
    conventions.sort_by_key(|convention| Reverse(convention.finding.occasions));
    conventions
}
