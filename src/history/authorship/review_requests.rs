//! The review comments and prompts that may have asked for an edit. They show that a person was behind an agent's commit.

use std::collections::{BTreeMap, BTreeSet};

use crate::cache::Key;
use crate::domain::comment::Comment;
use crate::domain::request::{PromptedCommit, PromptedRewrite, Request, line_key};
use crate::domain::{Correction, Oid, PrNumber};

/// The comments that open a thread on some lines of a pull request, and the prompts that scans matched to commits.
#[derive(Default)]
pub struct ReviewRequests {
    comments: Vec<Comment>,
    commented_paths: BTreeMap<PrNumber, BTreeSet<String>>,
    prompted: BTreeMap<Oid, Vec<PromptedRewrite>>,
    /// Whether some of the prompts are known only to this clone.
    pub(in crate::history) is_local: bool,
}

impl ReviewRequests {
    pub fn among(comments: impl IntoIterator<Item = Comment>) -> Self {
        let mut requests = Self::default();
        for comment in comments {
            if let (Some(pr), Some(anchor)) = (comment.pr, &comment.anchor)
                && anchor.line.is_some()
                && !comment.is_reply
            {
                requests.commented_paths.entry(pr).or_default().insert(anchor.path.clone());
                requests.comments.push(comment);
            }
        }
        requests
    }

    pub(in crate::history) fn comments(&self) -> &[Comment] {
        &self.comments
    }

    pub fn with_prompts(mut self, shared: Vec<PromptedCommit>, local: Vec<PromptedCommit>) -> Self {
        self.is_local = !local.is_empty();
        for PromptedCommit { commit, rewrites } in shared.into_iter().chain(local) {
            self.prompted.entry(commit).or_default().extend(rewrites);
        }
        self
    }

    /// Whether any request may be behind a commit's edits to a file. `pr` is the commit's pull request.
    pub(in crate::history) fn are_about(&self, pr: Option<PrNumber>, commit: Oid, path: &str) -> bool {
        let commented_paths = pr.and_then(|pr| self.commented_paths.get(&pr));
        commented_paths.is_some_and(|paths| paths.contains(path)) || self.rewrites_in(commit, path).next().is_some()
    }

    /// Returns the prompt that had most of an edit's lines taken out.
    pub(in crate::history) fn prompt_behind(&self, edit: &Correction) -> Option<Request> {
        let mut best = None;
        for rewrite in self.rewrites_in(edit.human.commit?, &edit.path) {
            let lines = edit.before.lines().filter(|line| line.contains(char::is_alphanumeric));
            let removed_lines = lines.filter(|line| rewrite.removed.contains(&line_key(line))).count();
            if removed_lines > 0 {
                best = best.max(Some((removed_lines, rewrite.request)));
            }
        }
        best.map(|(_, request)| request)
    }

    fn rewrites_in(&self, commit: Oid, path: &str) -> impl Iterator<Item = &PromptedRewrite> {
        self.prompted.get(&commit).into_iter().flatten().filter(move |rewrite| rewrite.path == path)
    }

    pub(in crate::history) fn key(&self) -> Key {
        Key::of(&(&self.comments, &self.prompted))
    }
}
