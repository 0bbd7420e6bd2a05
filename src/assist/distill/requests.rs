//! The text of the requests that `distill` makes.

use super::packet::DistillInput;
use super::reply::{DistillReply, MergeReply};
use super::validate::MAX_RULES;
use crate::model::Request;
use crate::model::packet::Packet;

const READING_TASK: &str = include_str!("task.md");
const MERGING_TASK: &str = include_str!("merge.md");
const GOOD_RULE: &str = include_str!("good_rule.md");
/// The model is asked for this many rules even if fewer can be staged, so that the user sees what else it found.
const RULES_LISTED: usize = 15;
/// Several packets hold more lessons than one.
const MERGED_RULES_LISTED: usize = 20;

/// Returns the request for each packet of a run. `staged` is the most rules that the run may stage.
pub fn for_packets(input: &DistillInput, staged: usize) -> Vec<Request> {
    let packets = input.packets();
    let most = staged.clamp(RULES_LISTED, MAX_RULES);
    let mut requests = Vec::new();
    for (index, packet) in packets.iter().enumerate() {
        let how_many = if packets.len() == 1 {
            format!(
                "Give at most {most} rules, the most valuable first. The first {staged} that hold up are staged, and the \
                 others are only listed."
            )
        } else {
            format!(
                "This is packet {} of {}, and a later step merges the rules from all of them. Give at most {most}, the \
                 most valuable first. After those that have enough support here, add any that fall short but are likely \
                 to recur in the other packets.",
                index + 1,
                packets.len()
            )
        };
        let task = format!("{READING_TASK}\n{GOOD_RULE}\n{how_many}\n");
        requests.push(Request::about::<DistillReply>(&task, packet));
    }
    requests
}

/// Returns the request to merge a packet of lessons.
pub fn for_merge(lessons: &Packet, staged: usize) -> Request {
    let most = staged.clamp(MERGED_RULES_LISTED, MAX_RULES);
    let task = MERGING_TASK.replace("{most}", &most.to_string()).replace("{staged}", &staged.to_string());
    Request::about::<MergeReply>(&format!("{task}\n{GOOD_RULE}"), lessons)
}
