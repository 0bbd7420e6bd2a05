//! When each of this tool's tracked files arrived on the current branch.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::cache::{Memo, Memos};
use crate::domain::{Oid, Timestamp};
use crate::git::{Commit, Repo};
use crate::rules::check::checker::Checker;
use crate::rules::file::rule::Rule;
use crate::rules::file::sentence::{Words, first_written};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Arrival {
    pub commit: Oid,
    pub at: Timestamp,
}

/// Every file that `.improve/` has held, with the merge or commit that last brought it.
#[derive(Default)]
pub struct Timeline(BTreeMap<String, Arrival>);

impl Timeline {
    /// Follows first parents back from `head` until `.improve/` is gone, and at least as far as `until`.
    pub fn read(repo: &Repo, head: &Commit, until: Timestamp) -> Result<Self> {
        let mut arrivals = BTreeMap::new();
        let mut commit = head.clone();
        let mut folder = repo.folder(head.tree, ".improve")?;
        while folder.is_some() || commit.committer.time > until {
            // In a shallow or partial clone, history ends at what is missing, and its files count as arriving there.
            let parent = commit.parents.first().and_then(|&parent| repo.commit(parent).ok());
            let earlier = parent.as_ref().and_then(|parent| repo.folder(parent.tree, ".improve").ok().flatten());
            if folder != earlier
                && let Some(folder) = folder
            {
                let arrival = Arrival { commit: commit.id, at: commit.committer.time };
                for added in repo.changes(folder, &[earlier])?.iter().filter(|change| change.before[0].is_none()) {
                    arrivals.entry(format!(".improve/{}", added.path)).or_insert(arrival);
                }
            }
            let Some(parent) = parent else { break };
            commit = parent;
            folder = earlier;
        }
        Ok(Self(arrivals))
    }

    pub fn arrival(&self, path: &str) -> Option<Arrival> {
        self.0.get(path).copied()
    }

    /// When a rule began to apply: at the commit it names, or else when its file arrived.
    pub fn start(&self, repo: &Repo, path: &str, rule: &Rule) -> Option<Arrival> {
        // The agenda's `rules` source reports a `since` that names no commit.
        Arrival::named_by(repo, rule).ok().flatten().or_else(|| self.arrival(path))
    }

    /// Like [`Self::start`] for each rule with its path, except that a linked rule starts when its sentence was written.
    /// A rule that no commit has yet has no start. What could not be looked up is added to `gaps`.
    pub fn starts(
        &self,
        repo: &Repo,
        head: &Commit,
        rules: &[&(String, Checker)],
        gaps: &mut Vec<String>,
    ) -> Vec<Option<Arrival>> {
        let mut starts = Vec::new();
        let mut linked_by_file: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (index, (path, checker)) in rules.iter().enumerate() {
            let named = Arrival::named_by(repo, &checker.rule).unwrap_or_else(|gap| {
                gaps.push(gap);
                None
            });
            if let (None, Some(link)) = (named, &checker.link) {
                linked_by_file.entry(&link.path).or_default().push(index);
            }
            starts.push(named.or_else(|| self.arrival(path)));
        }
        let memo = Memos::Kept.open(repo, "sentences");
        for (file, indices) in linked_by_file {
            let sentences: Vec<&str> = indices.iter().map(|&index| rules[index].1.rule.text.as_str()).collect();
            match Arrival::of_sentences_in(&memo, head, file, &sentences) {
                Ok(written) => {
                    for (index, written) in indices.into_iter().zip(written) {
                        starts[index] = [written, starts[index]].into_iter().flatten().min_by_key(|start| start.at);
                    }
                }
                Err(error) => gaps.push(format!("rules linked to {file} count from their own files, as {error:#}")),
            }
        }
        starts
    }
}

impl Arrival {
    /// The commit in a rule's `since`. The error is a gap to report, since the rule then counts from its file.
    pub fn named_by(repo: &Repo, rule: &Rule) -> Result<Option<Self>, String> {
        let Some(since) = &rule.since else { return Ok(None) };
        match Self::of(repo, since) {
            Ok(arrival) => Ok(Some(arrival)),
            Err(_) => Err(format!(
                "{} counts from when its file arrived, because its `since` ({since:?}) names no commit here",
                rule.id
            )),
        }
    }

    /// When each sentence of an instruction file was written. It is `None` for one that the file lacks at `head`.
    pub fn of_sentences(repo: &Repo, head: &Commit, path: &str, sentences: &[&str]) -> Result<Vec<Option<Self>>> {
        let words = Words::of(&repo.file_text(head.tree, path)?.unwrap_or_default());
        let mut arrivals = Vec::new();
        for (sentence, commit) in sentences.iter().zip(first_written(repo, head, path, sentences)?) {
            arrivals.push(words.has(sentence).then_some(Self { commit: commit.id, at: commit.committer.time }));
        }
        Ok(arrivals)
    }

    /// Like [`Self::of_sentences`], unless the memo has the result.
    pub fn of_sentences_in(
        memo: &Memo<'_>,
        head: &Commit,
        path: &str,
        sentences: &[&str],
    ) -> Result<Vec<Option<Self>>> {
        let inputs = (head.id, memo.repo.shallow_commits()?, path, sentences);
        memo.try_get(&inputs, || Self::of_sentences(memo.repo, head, path, sentences))
    }

    pub fn of(repo: &Repo, revision: &str) -> Result<Self> {
        let commit = repo.commit(repo.resolve(revision)?)?;
        Ok(Self { commit: commit.id, at: commit.committer.time })
    }
}
