//! The lines that reached the main line and were never corrected, and who wrote them. They are the evidence against any
//! finding.

use std::cell::OnceCell;
use std::ops::Range;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::domain::{Change, Oid, Text, Timestamp};
use crate::git::Repo;
use crate::history::authorship::identities::Writer;
use crate::history::diff::commit_diff::FileVersion;
use crate::history::diff::generated::Generated;
use crate::history::diff::hunks::push_line;
use crate::history::ownership::replay::Replay;

/// The range that stands for all the lines of a file, whose length is not known until it is read.
const WHOLE_FILE: Range<u32> = 0..u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Whose {
    Agents,
    People,
}

/// The lines that one commit added to one file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Addition {
    pub version: FileVersion,
    /// `None` for a whole file that is taken from a tree, and not from a commit's diff.
    pub change: Option<Change>,
    /// `None` in the same case.
    pub commit: Option<Oid>,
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

    /// Every file of a tree that is not generated, as people's work.
    pub fn of_tree(repo: &Repo, tree: Oid, generated: &Generated) -> Result<Vec<Self>> {
        let mut additions = Vec::new();
        for file in repo.files(tree)?.into_iter().filter(|file| !generated.covers(&file.path)) {
            additions.push(Self {
                version: FileVersion { path: file.path, blob: file.blob },
                change: None,
                commit: None,
                at: Timestamp::default(),
                is_new_file: true,
                by_agent: Vec::new(),
                by_people: vec![WHOLE_FILE],
            });
        }
        Ok(additions)
    }

    /// Like [`Self::of_tree`], for a caller that cannot report an error. It is logged, and gives no files.
    pub fn whole_tree(repo: &Repo, tree: Oid, generated: &Generated) -> Vec<Self> {
        Self::of_tree(repo, tree, generated).unwrap_or_else(|error| {
            log::debug!("cannot list the tree {}: {error:#}", tree.short());
            Vec::new()
        })
    }
}

/// Everything that people had written when the first agent commit landed.
pub fn before_first_agent(repo: &Repo, replay: &Replay<'_>, generated: &Generated) -> Result<Vec<Addition>> {
    let plan = replay.plan;
    let first_landed = replay.steps.iter().find(|step| plan.is_landed(step.commit));
    match first_landed.and_then(|step| plan.graph[step.commit].parents.first()) {
        // Nothing is known of who wrote the files at the cut of a shallow clone.
        Some(&parent) if !plan.graph[parent].is_boundary => Addition::of_tree(repo, plan.graph[parent].tree, generated),
        _ => Ok(Vec::new()),
    }
}

/// Appends what each replayed commit of the main line added, leaving out the agents' lines that were corrected later.
pub fn add_accepted(replay: &Replay<'_>, additions: &mut Vec<Addition>) {
    let plan = replay.plan;
    let landed = replay.steps.iter().enumerate().filter(|(_, step)| plan.is_landed(step.commit));
    // Letting this list grow by doubling would set the peak of memory for the whole run.
    additions.reserve_exact(landed.clone().map(|(_, step)| step.diff.files.len()).sum());
    for (index, step) in landed {
        let node = &plan.graph[step.commit];
        // The commits behind such a squash were replayed, so any line of it that has no owner is a person's.
        let is_replayed_squash = plan.is_squash_of_known_writers(step.commit);
        for file in &step.diff.files {
            let Some(version) = &file.after else { continue };
            let owned = replay.owners.before(index + 1, version);
            let mut by_agent = Vec::new();
            let mut by_people = Vec::new();
            for (number, line) in file.hunks.iter().flat_map(|hunk| hunk.written()) {
                if let Some(id) = owned.at(number) {
                    if !replay.rejected.contains(id) {
                        push_line(&mut by_agent, number);
                    }
                } else if is_replayed_squash || node.writer_of(&version.path, number, line) == Writer::Human {
                    push_line(&mut by_people, number);
                }
            }
            if !by_agent.is_empty() || !by_people.is_empty() {
                additions.push(Addition {
                    version: version.clone(),
                    change: Some(plan.change(step.commit)),
                    commit: Some(node.id),
                    at: node.time,
                    is_new_file: file.before.is_none(),
                    by_agent,
                    by_people,
                });
            }
        }
    }
}

/// What each agent commit wrote, whether or not it was corrected later.
pub fn drafts(replay: &Replay<'_>) -> Vec<Addition> {
    let mut drafts = Vec::new();
    for step in replay.agent_steps() {
        let node = &replay.plan.graph[step.commit];
        for file in &step.diff.files {
            let Some(version) = &file.after else { continue };
            let mut by_agent = Vec::new();
            for (number, line) in file.hunks.iter().flat_map(|hunk| hunk.written()) {
                if node.writer_of(&version.path, number, line) == Writer::Agent {
                    push_line(&mut by_agent, number);
                }
            }
            drafts.push(Addition {
                version: version.clone(),
                change: Some(replay.plan.change(step.commit)),
                commit: Some(node.id),
                at: node.time,
                is_new_file: file.before.is_none(),
                by_agent,
                by_people: Vec::new(),
            });
        }
    }
    drafts
}

/// The lines that agents, or people, added to one file, with its text.
pub struct AddedLines<'a> {
    pub path: &'a str,
    pub text: &'a Text,
    pub lines: &'a [Range<u32>],
    /// Whether they also created the file.
    pub is_new: bool,
}

/// An addition whose file is read only when its text is needed, so that a memo can answer without it.
pub struct LazyAddition<'a> {
    repo: &'a Repo,
    addition: &'a Addition,
    text: OnceCell<Option<Text>>,
}

impl<'a> LazyAddition<'a> {
    pub fn new(repo: &'a Repo, addition: &'a Addition) -> Self {
        Self { repo, addition, text: OnceCell::new() }
    }

    /// All that [`Self::sight`] depends on, for a memo's key.
    pub fn inputs(&self) -> impl Serialize {
        let Addition { version, is_new_file, by_agent, by_people, .. } = self.addition;
        (version, is_new_file, by_agent, by_people)
    }

    /// The lines that one side added. `None` if it added none, or the file is generated or cannot be read.
    pub fn added_lines(&self, whose: Whose) -> Option<AddedLines<'_>> {
        let Addition { version, is_new_file, by_agent, .. } = self.addition;
        let lines = self.addition.lines(whose);
        if lines.is_empty() {
            return None;
        }
        let text = self.text.get_or_init(|| self.read()).as_ref()?;
        // A new file that has any of an agent's lines is the agent's.
        let is_new = *is_new_file && (whose == Whose::Agents || by_agent.is_empty());
        Some(AddedLines { path: &version.path, text, lines, is_new })
    }

    fn read(&self) -> Option<Text> {
        let version = &self.addition.version;
        match self.repo.text(version.blob) {
            Ok(text) if Generated::declares_itself(&text) => None,
            Ok(text) => Some(text),
            // Only a file that is taken from a tree can get here. Those of a diff were read when it was made.
            Err(why) => {
                log::debug!("did not count the lines of {}, which is {why}", version.path);
                None
            }
        }
    }
}
