//! The review comments that may have asked for an edit. They show that a person was behind an agent's commit.

use std::collections::{BTreeMap, BTreeSet};

use crate::cache::Key;
use crate::domain::PrNumber;
use crate::domain::comment::Comment;

/// The comments that open a thread on some lines of a pull request.
#[derive(Default)]
pub struct ReviewRequests {
    comments: Vec<Comment>,
    commented_paths: BTreeMap<PrNumber, BTreeSet<String>>,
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

    /// Whether any request is about a file of a pull request.
    pub(in crate::history) fn are_about(&self, pr: PrNumber, path: &str) -> bool {
        self.commented_paths.get(&pr).is_some_and(|paths| paths.contains(path))
    }

    pub(in crate::history) fn key(&self) -> Key {
        Key::of(&self.comments)
    }
}
