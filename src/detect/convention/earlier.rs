//! Keeping a convention's id when its group changes.
//!
//! New remarks change the weights of words, and with them the leader and the members of a group. A decision is stored
//! under the finding's id, so a group takes the id of the earlier finding that it continues.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::grouped::Convention;
use crate::domain::{EvidenceId, FindingId};

/// What the ledgers and the merged rules say of the findings that were made before.
#[derive(Default)]
pub struct EarlierFindings {
    /// The evidence of each convention that was recorded, over all its versions.
    pub evidence: BTreeMap<FindingId, BTreeSet<EvidenceId>>,
    /// The findings that someone has triaged, or that a rule answers.
    pub decided: BTreeSet<FindingId>,
}

impl EarlierFindings {
    /// Gives each convention the id of the earlier finding that it continues. No two conventions get the same id.
    pub fn keep_ids(&self, conventions: &mut [Convention]) {
        let mut claims = Vec::new();
        for (position, convention) in conventions.iter().enumerate() {
            // A note has the id that its author was given, whatever else joins it.
            if convention.is_noted {
                claims.push((Claim::Noted, position, convention.finding.id));
                continue;
            }
            for (id, shared) in self.continued_by(convention) {
                let shared = Reverse(shared);
                let claim = if self.decided.contains(&id) { Claim::Decided(shared) } else { Claim::Recorded(shared) };
                claims.push((claim, position, id));
            }
            for (rank, &id) in convention.own_ids.iter().enumerate() {
                claims.push((Claim::Own(rank), position, id));
            }
        }
        // A near miss gives way to a finding.
        claims.sort_by_key(|&(claim, position, id)| (conventions[position].objection.is_some(), claim, position, id));
        let mut granted: BTreeMap<usize, FindingId> = BTreeMap::new();
        let mut taken = BTreeSet::new();
        for (_, position, id) in claims {
            if !granted.contains_key(&position) && taken.insert(id) {
                granted.insert(position, id);
            }
        }
        for (position, Convention { finding, .. }) in conventions.iter_mut().enumerate() {
            let by_evidence = || FindingId::of(&["convention", "evidence", &finding.evidence[0].to_string()]);
            finding.id = granted.get(&position).copied().unwrap_or_else(by_evidence);
        }
    }

    /// Returns the earlier findings that a convention may continue, each with the number of remarks that they share.
    fn continued_by(&self, convention: &Convention) -> Vec<(FindingId, usize)> {
        let evidence = &convention.finding.evidence;
        let mut continued = Vec::new();
        for (&id, earlier) in &self.evidence {
            let shared = evidence.iter().filter(|id| earlier.contains(id)).count();
            if shared > 0 && shared * 2 >= evidence.len().min(earlier.len()) {
                continued.push((id, shared));
            }
        }
        // A rule can answer a finding that was never recorded. Its id is then that of one of the members.
        let decided = convention.own_ids.iter().filter(|id| self.decided.contains(id));
        continued.extend(decided.map(|&id| (id, 1)));
        continued
    }
}

/// A convention's reason to have an id, with the strongest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    Noted,
    /// The convention shares this many remarks with a finding that was decided on.
    Decided(Reverse<usize>),
    /// The convention shares this many remarks with a finding that was only recorded.
    Recorded(Reverse<usize>),
    /// The id is at this position among the convention's own.
    Own(usize),
}
