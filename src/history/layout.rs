//! Which of an agent's lines an episode is about, and how they are numbered.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::delta::FileDelta;
use super::excerpts::Described;
use super::graph::NodeId;
use super::owners::LineId;
use super::replay::Replay;
use crate::domain::{Construct, Episode, Exposure, Site};

/// The commits whose lines count, and the files to look for them in.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub commits: BTreeSet<NodeId>,
    pub paths: BTreeSet<Arc<str>>,
}

/// A place among the paths of a scope.
pub type PathIndex = u32;

/// Something of the agent's that a person could have changed.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Exposed {
    Line(LineId),
    /// A new file as a whole.
    File(NodeId, PathIndex),
}

#[derive(Serialize, Deserialize)]
pub struct Layout {
    pub scope: Scope,
    /// What is at each position of the episode: by the file that it was first seen in, then by when that was.
    pub lines: Vec<(PathIndex, Exposed)>,
}

fn paths_of(file: &FileDelta) -> impl Iterator<Item = Arc<str>> {
    file.before.iter().chain(&file.after).map(|version| version.path.clone())
}

impl Replay<'_> {
    /// A commit's pull request, or else the commit alone.
    pub fn scope_of(&self, commit: NodeId) -> Scope {
        self.earlier_scopes.get(&commit).cloned().unwrap_or_else(|| {
            let commits = self.plan.pull(commit).map_or(std::slice::from_ref(&commit), |pull| &pull.commits);
            let files = commits.iter().filter_map(|&commit| self.delta_of(commit)).flat_map(|delta| &delta.files);
            Scope { commits: commits.iter().copied().collect(), paths: files.flat_map(paths_of).collect() }
        })
    }

    /// The scope of the episode that has these edits.
    pub fn scope(&self, edits: &[&Described<'_>]) -> Scope {
        let is_direct = self.plan.is_direct(edits[0].edit.agent);
        let agents: BTreeSet<NodeId> =
            edits[..if is_direct { edits.len() } else { 1 }].iter().map(|one| one.edit.agent).collect();
        let mut whole = Scope::default();
        for mut scope in agents.into_iter().map(|agent| self.scope_of(agent)) {
            whole.commits.append(&mut scope.commits);
            whole.paths.append(&mut scope.paths);
        }
        whole.paths.extend(edits.iter().flat_map(|one| paths_of(self.file(one.edit))));
        whole
    }
}

/// The episode that one reading of both would have built. `None` if the later one has another scope.
pub fn join((earlier, first): (Episode, Layout), (later, second): (Episode, Layout)) -> Option<(Episode, Layout)> {
    (first.scope == second.scope).then_some(())?;
    let known: FxHashSet<Exposed> = first.lines.iter().map(|line| line.1).collect();
    let mut lines: Vec<_> =
        first.lines.iter().chain(second.lines.iter().filter(|line| !known.contains(&line.1))).copied().collect();
    lines.sort_by_key(|line| line.0);
    let positions: FxHashMap<Exposed, u32> = lines.iter().map(|line| line.1).zip(0..).collect();
    let (mut sites, mut removals) = (BTreeMap::<Construct, Vec<Site>>::new(), Vec::new());
    let change = earlier.change;
    // A line has the constructs that it had when it was first seen.
    for (episode, layout, skipped) in [(earlier, &first, &FxHashSet::default()), (later, &second, &known)] {
        let exposed = |position: u32| layout.lines[position as usize].1;
        for Exposure { construct, sites: mut own } in episode.exposures {
            own.retain(|site| !skipped.contains(&exposed(site.line)));
            own.dedup_by_key(|site| site.line);
            for site in own {
                let site = Site { line: positions[&exposed(site.line)], ..site };
                sites.entry(construct.clone()).or_default().push(site);
            }
        }
        for mut removal in episode.removals {
            removal.line = positions[&exposed(removal.line)];
            removals.push(removal);
        }
    }
    let exposures = sites.into_iter().map(|(construct, sites)| Exposure { construct, sites }).collect();
    Some((Episode { change, line_count: lines.len() as u32, exposures, removals }, Layout { lines, ..first }))
}
