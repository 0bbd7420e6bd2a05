//! What a replay of the commits after a bookmark takes over from the replay before it.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::history::bookmark::{Bookmark, Deleted};
use crate::history::delta::{Delta, FileDelta};
use crate::history::graph::NodeId;
use crate::history::origin::Origin;
use crate::history::owners::{LineSet, Owners, Writers};
use crate::history::plan::Plan;
use crate::history::replay::Replay;

pub struct Inheritance {
    owners: Owners,
    writers: Writers,
    pub rejected: LineSet,
    deleted: Vec<(Arc<str>, Deleted)>,
}

impl Inheritance {
    /// What is known of the files that the steps read or write.
    pub fn for_steps(bookmark: Bookmark<'_>, steps: &[(NodeId, Delta)]) -> Option<Self> {
        let edited = steps.iter().flat_map(|(_, delta)| &delta.files);
        let files = edited.clone().chain(steps.iter().flat_map(|(_, delta)| &delta.merged));
        let versions = files.flat_map(|file| file.before.iter().chain(&file.after));
        let mut owners = Owners::default();
        for blob in BTreeSet::from_iter(versions.map(|version| version.blob)) {
            owners.inherit(blob, bookmark.sightings(blob)?);
        }
        let paths = BTreeSet::from_iter(edited.map(FileDelta::path)).into_iter();
        let deleted = paths.map(|path| Some((path.clone(), bookmark.deleted(path)?))).collect::<Option<_>>()?;
        let (writers, rejected) = bookmark.lines()?;
        Some(Self { owners, writers, rejected, deleted })
    }

    /// Of each agent commit whose work the steps could touch.
    pub fn origins(&self, bookmark: Bookmark<'_>) -> Option<FxHashMap<NodeId, Origin>> {
        let owners = self.owners.all().flat_map(|owned| self.writers.runs(owned).map(|run| run.1).chain(owned.creator));
        let deleters = self.deleted.iter().flat_map(|(_, deleted)| deleted.keys().copied());
        let agents = BTreeSet::from_iter(owners.chain(deleters));
        agents.into_iter().map(|agent| Some((agent, bookmark.origin(agent)?))).collect()
    }

    pub fn into_replay<'a>(self, plan: &'a Plan, steps: &'a [(NodeId, Delta)]) -> Replay<'a> {
        let mut replay = Replay::new(plan, steps, false);
        (replay.owners, replay.writers, replay.rejected) = (self.owners, self.writers, self.rejected);
        for (path, deleted) in self.deleted {
            // Whose a line was matters only inside the pull request that deleted it.
            let lines = deleted.iter().flat_map(|(&by, lines)| lines.iter().map(move |&line| (line, (by, None))));
            replay.deleted.insert(path, lines.collect());
        }
        replay
    }
}
