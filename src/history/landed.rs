//! The lines that reached the main line, and whose they are: the counter-evidence to any finding.

use std::ops::Range;

use super::authorship::Writer;
use super::delta::{FileDelta, Version};
use super::generated::Generated;
use super::owners::Step;
use super::replay::Replay;
use super::tally::Whose;
use super::{hunks, moves};
use crate::domain::{Change, Oid, Text, Timestamp};
use crate::git::{FileEntry, Repo};

/// What one commit added to one file and nobody corrected.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Addition {
    pub(super) step: Step,
    pub version: Version,
    /// Absent for what was there before the first agent.
    pub change: Option<Change>,
    pub at: Timestamp,
    pub is_new_file: bool,
    pub by_agent: Vec<Range<u32>>,
    pub by_people: Vec<Range<u32>>,
}

impl Addition {
    pub fn lines(&self, whose: Whose) -> &[Range<u32>] {
        match whose {
            Whose::Agents => &self.by_agent,
            Whose::People => &self.by_people,
        }
    }

    /// Every file of a tree, as people's work.
    pub fn whole_tree(repo: &Repo, tree: Oid, generated: &Generated) -> Vec<Self> {
        Self::whole_files(repo.files(tree).unwrap_or_default(), generated)
    }

    pub fn whole_files(files: impl IntoIterator<Item = FileEntry>, generated: &Generated) -> Vec<Self> {
        let files = files.into_iter().filter(|file| !generated.covers(&file.path));
        let whole = |file: FileEntry| Self {
            step: 0,
            version: Version { path: file.path, blob: file.blob },
            change: None,
            at: Timestamp::default(),
            is_new_file: true,
            by_agent: Vec::new(),
            by_people: std::iter::once(0..u32::MAX).collect(),
        };
        files.map(whole).collect()
    }
}

/// Everything that people had written when the first agent arrived, then what each later commit added.
pub fn additions(repo: &Repo, replay: &Replay<'_>, generated: &Generated) -> Vec<Addition> {
    let plan = replay.plan;
    let mut landed = replay.steps.iter().enumerate().filter(|(_, (id, _))| plan.is_landed(*id)).peekable();
    let base =
        landed.peek().and_then(|(_, (id, _))| plan.graph[*id].parents.first()).map(|&parent| &plan.graph[parent]);
    let base = base.filter(|base| !base.is_boundary);
    let mut additions = base.map(|base| Addition::whole_tree(repo, base.tree, generated)).unwrap_or_default();
    // Growing by doubling would set the peak of memory for a whole reading.
    additions.reserve_exact(landed.clone().map(|(_, (_, delta))| delta.files.len()).sum());
    for (step, (id, delta)) in landed {
        let node = &plan.graph[*id];
        let by_people = |path: &str, number, line| {
            plan.squashed_head(*id).is_some() || node.writer_of(path, number, line) == Writer::Human
        };
        for (file, version) in delta.files.iter().filter_map(|file| Some((file, file.after.as_ref()?))) {
            let owned = replay.owners.before(step + 1, version);
            let (mut agent, mut people) = (Vec::new(), Vec::new());
            for (number, line) in file.hunks.iter().flat_map(|hunk| hunk.written()) {
                match owned.at(number) {
                    Some(id) if !replay.rejected.contains(id) => extend(&mut agent, number),
                    None if by_people(&version.path, number, line) => extend(&mut people, number),
                    _ => {}
                }
            }
            if !agent.is_empty() || !people.is_empty() {
                let is_new_file = file.before.is_none();
                additions.push(Addition {
                    step,
                    version: version.clone(),
                    change: Some(plan.change(*id)),
                    at: node.time,
                    is_new_file,
                    by_agent: agent,
                    by_people: people,
                });
            }
        }
    }
    additions
}

/// What each agent commit wrote, before anyone corrected it.
pub fn drafts(replay: &Replay<'_>) -> Vec<Addition> {
    let plan = replay.plan;
    let mut drafts = Vec::new();
    for (step, (id, delta)) in replay.agent_steps() {
        let node = &plan.graph[*id];
        for (file, version) in delta.files.iter().filter_map(|file| Some((file, file.after.clone()?))) {
            let mut by_agent = Vec::new();
            let written = file.hunks.iter().flat_map(|hunk| hunk.written());
            written
                .filter(|&(number, line)| node.writer_of(&version.path, number, line) == Writer::Agent)
                .for_each(|(number, _)| extend(&mut by_agent, number));
            let (change, is_new_file) = (Some(plan.change(*id)), file.before.is_none());
            drafts.push(Addition {
                step,
                version,
                change,
                at: node.time,
                is_new_file,
                by_agent,
                by_people: Vec::new(),
            });
        }
    }
    drafts
}

/// The lines that are gone from an old version, and those that are new: neither moved nor merely reformatted.
pub fn edited_lines(before: &Text, after: &Text) -> (Vec<Range<u32>>, Vec<Range<u32>>) {
    let mut file = [FileDelta { before: None, after: None, hunks: hunks::compare(before, after), resaved: false }];
    moves::mark(&mut file);
    let (mut deleted, mut written) = (Vec::new(), Vec::new());
    for hunk in &file[0].hunks {
        hunk.deleted().for_each(|(line, _)| extend(&mut deleted, line));
        hunk.written().for_each(|(line, _)| extend(&mut written, line));
    }
    (deleted, written)
}

pub(super) fn extend(ranges: &mut Vec<Range<u32>>, line: u32) {
    match ranges.last_mut() {
        Some(last) if last.end == line => last.end += 1,
        _ => {
            // Most additions are one range.
            ranges.reserve_exact(usize::from(ranges.is_empty()));
            ranges.push(line..line + 1);
        }
    }
}
