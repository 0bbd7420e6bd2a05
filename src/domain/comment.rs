//! What a maintainer said in a review, and what each point of it asks for.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{EvidenceId, Language, Oid, PrNumber, Timestamp, paths, spelled_enum};

spelled_enum! {
    pub enum CommentKind {
        Conversation = "conversation",
        Inline = "inline",
        /// The body of a review.
        Review = "review",
    }
}

/// One version of a comment by a maintainer or a review bot. An edit is another version with the same id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Comment {
    pub id: EvidenceId,
    /// One more than that of the version it replaces.
    pub revision: u32,
    pub kind: CommentKind,
    pub pr: Option<PrNumber>,
    pub url: String,
    pub author: String,
    /// Why the author is trusted, in the forge's word.
    pub association: String,
    /// A program wrote it, under its own login or a maintainer's. It can ask for an edit, but states no convention.
    #[serde(default)]
    pub is_bot: bool,
    /// Verbatim, redaction aside. A bot's may be cut short.
    pub body: String,
    pub at: Timestamp,
    pub updated_at: Timestamp,
    /// The command that fetched it.
    pub command: String,
    pub anchor: Option<Anchor>,
    /// It answers another comment in a thread.
    pub is_reply: bool,
    /// The first later commit of the pull request that changed the lines it is on.
    pub answered_by: Option<Oid>,
}

/// The lines that an inline comment was made on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Anchor {
    pub path: String,
    pub commit: Option<Oid>,
    /// In that commit's version, from 1. Absent for a comment on a whole file, or on deleted lines.
    pub start_line: Option<u32>,
    pub line: Option<u32>,
    pub excerpt: String,
}

spelled_enum! {
    pub enum Classification {
        RepoConvention = "target_repo_convention",
        Vocabulary = "product_vocabulary",
        SkillRule = "skill_rule",
        OneOff = "one_off",
    }
}

/// An item of a comment's numbered list, or the whole of a comment that has none.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Point {
    pub id: EvidenceId,
    pub number: Option<u32>,
    pub text: String,
    pub classification: Classification,
    pub comment: Arc<Comment>,
}

/// A rule that reviewers asked for, as far as it can be told from their words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Candidate {
    pub classification: Classification,
    pub rule: String,
    /// The comments that ask for it.
    pub source_ref: Vec<String>,
    /// A check, or the exact thing that a reviewer must look at.
    pub verification_predicate: String,
    /// Globs; none for the whole repository.
    pub applies_to: Vec<String>,
    pub sample_files: Vec<String>,
    /// Internal words, each with the product's word if there is one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub vocabulary: BTreeMap<String, Option<String>>,
}

impl Comment {
    /// Where a reader finds it.
    pub fn source_ref(&self) -> String {
        match (self.url.as_str(), self.pr) {
            ("", Some(pr)) => format!("{pr}, {}", self.author),
            ("", None) => self.author.clone(),
            (url, _) => url.into(),
        }
    }
}

impl Point {
    /// The file that it is on and those that it names, or failing that, those that the rest of its comment names.
    pub fn files(&self) -> Vec<String> {
        let mut files = Vec::new();
        if let Some(anchor) = &self.comment.anchor {
            files.push(anchor.path.clone());
        }
        files.extend(named_files(&self.text));
        if files.is_empty() {
            files.extend(named_files(&self.comment.body));
        }
        files
    }
}

fn named_files(text: &str) -> impl Iterator<Item = String> {
    const PRODUCTS: [&str; 8] =
        ["Node.js", "Next.js", "Nuxt.js", "Vue.js", "React.js", "Express.js", "Three.js", "D3.js"];
    let words =
        text.split(|c: char| !c.is_alphanumeric() && !"/._-".contains(c)).map(|word| word.trim_end_matches('.'));
    let is_file = |word: &&str| {
        !word.starts_with('/') && !paths::file_name(word).starts_with('.') && Language::of(word) != Language::Other
    };
    words.filter(is_file).filter(|word| !PRODUCTS.contains(word)).map(str::to_owned)
}
