//! What new corrections change about the work before a bookmark: its episodes, its counts and its accepted lines.

use std::collections::{BTreeMap, BTreeSet};

use super::{Later, Sequel, require};
use crate::domain::{Episode, Verdict};
use crate::history::bookmark::{Accepted, Claim, Past};
use crate::history::calls::Call;
use crate::history::excerpts::Described;
use crate::history::generated::Generated;
use crate::history::graph::NodeId;
use crate::history::landed::extend;
use crate::history::layout::Layout;
use crate::history::owners::LineSet;
use crate::history::replay::Replay;
use crate::history::{Addition, episodes, footprints, layout};

impl Sequel<'_> {
    /// The episodes that the edits start or add to, their layouts, and what the edits start calling.
    pub(super) fn episodes(
        &self,
        replay: &mut Replay<'_>,
        described: &[Described<'_>],
        generated: &Generated,
    ) -> Option<(Vec<Episode>, Vec<Layout>, Vec<Call>)> {
        // A repeated edit counts once, and one that restores lines is weighed against every change.
        let is_plain = |one: &Described<'_>| {
            self.bookmark.is_free(&Claim::Edit(one.correction.id)) && !footprints::may_restore(one)
        };
        require(described.iter().all(is_plain))?;
        let (mut begun, mut shown) = (BTreeMap::new(), BTreeSet::new());
        for (change, edits) in episodes::by_change(described) {
            let earlier = self.bookmark.episode(change)?;
            for agent in edits.iter().map(|one| one.edit.agent).filter(|agent| replay.plan.earlier.contains_key(agent))
            {
                let scope = match &earlier {
                    Some((_, layout)) => layout.scope.clone(),
                    None => self.bookmark.past(replay.plan.landing(agent))?.scope,
                };
                require(scope.commits.contains(&agent))?;
                replay.earlier_scopes.insert(agent, scope);
            }
            begun.extend(earlier.map(|earlier| (change, earlier)));
            let files = episodes::files_before(self.memo, replay, &edits, &replay.scope(&edits));
            shown.extend(files.into_iter().map(|(.., blob)| blob));
        }
        // An episode is also about the files of its change that no new commit touches.
        for blob in shown {
            replay.owners.inherit(blob, self.bookmark.sightings(blob)?);
        }
        let (built, calls) = episodes::build(self.memo, replay, described, generated);
        let complete = |later: (Episode, _)| match begun.remove(&later.0.change) {
            Some(earlier) => layout::join(earlier, later),
            None => Some(later),
        };
        let episodes =
            built.into_iter().map(complete).map(|whole| whole.map(|(one, layout)| (episodes::settled(one), layout)));
        let (episodes, layouts) = episodes.collect::<Option<_>>()?;
        Some((episodes, layouts, calls))
    }

    /// Counts the pull requests and commits that nobody had corrected until now.
    pub(super) fn count_corrected(
        &self,
        replay: &Replay<'_>,
        described: &[Described<'_>],
        later: &mut Later<'_>,
    ) -> Option<()> {
        let corrections = described.iter().filter(|one| one.correction.verdict == Verdict::Correction);
        let agents: BTreeSet<NodeId> = corrections.map(|one| one.edit.agent).collect();
        let mut seen = BTreeSet::new();
        for (id, origin) in agents.into_iter().filter_map(|id| Some((id, replay.plan.earlier.get(&id)?))) {
            let (summary, agent) = (&mut later.history.summary, &origin.agent.name);
            match self.bookmark.past(origin.landing)?.corrected {
                _ if !seen.insert(origin.landing) => {}
                Some((first, its_agent)) => require(first <= id || its_agent == *agent)?,
                None if replay.plan.is_direct(id) => summary.direct_commits.count(agent),
                None => summary.pull_requests.count(agent),
            }
        }
        Some(())
    }

    /// Takes the newly rejected lines out of the additions that they counted in.
    pub(super) fn retract(&self, replay: &Replay<'_>, rejected_before: &LineSet, later: &mut Later<'_>) -> Option<()> {
        let rejected = replay.rejected.without(rejected_before);
        let origins = rejected.iter().filter_map(|&line| replay.plan.earlier.get(&replay.writers.of(line)));
        let landings: BTreeSet<NodeId> = origins.map(|origin| origin.landing).collect();
        let pasts: Vec<Past> =
            landings.into_iter().map(|landing| self.bookmark.past(landing)).collect::<Option<_>>()?;
        let accepted: BTreeMap<_, _> = (pasts.into_iter().flat_map(|past| past.accepted))
            .map(|one| ((one.commit, one.addition.version.clone()), one))
            .collect();
        let mut remaining = Vec::new();
        for Accepted { addition, lines, .. } in accepted.into_values() {
            let [counted, by_agent] = [rejected_before, &replay.rejected].map(|rejected| {
                let mut kept = Vec::new();
                lines.all().filter(|(_, id)| !rejected.contains(*id)).for_each(|(line, _)| extend(&mut kept, line));
                kept
            });
            if by_agent != counted {
                // The file would then count as people's new file.
                require(!(addition.is_new_file && by_agent.is_empty()) || addition.by_people.is_empty())?;
                let agents_part = Addition { by_agent: counted, by_people: Vec::new(), ..addition };
                remaining.push(Addition { by_agent, ..agents_part.clone() });
                later.retracted.push(agents_part);
            }
        }
        later.history.additions.splice(..0, remaining);
        Some(())
    }
}
