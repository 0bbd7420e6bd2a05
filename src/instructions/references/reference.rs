//! A reference in an instruction file, and the thing that it refers to.

use serde::{Deserialize, Serialize};

use crate::domain::words::mentions;
use crate::git::entries::TreeEntry;
use crate::instructions::names::name::{NameKind, ReferenceName};
use crate::instructions::names::tree::{Blobs, Presence};
use crate::syntax::outline::Outline;

/// A name in an instruction file that does not lead straight to anything at HEAD.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reference {
    pub file: String,
    pub name: ReferenceName,
    pub(super) presence: Presence,
}

/// A file or folder, or a task, heading or symbol in a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct ReferenceTarget {
    pub path: String,
    /// The kind and the name of the task, heading or symbol.
    pub inner: Option<(NameKind, String)>,
}

impl ReferenceTarget {
    /// Whether the target exists, given the tree entry at its path.
    pub fn is_in(&self, blobs: &Blobs<'_>, entry: Option<TreeEntry>) -> bool {
        let Some((kind, name)) = &self.inner else { return entry.is_some() };
        let Some(blob) = entry.and_then(TreeEntry::file) else { return false };
        if *kind != NameKind::Symbol {
            return blobs.has_inner(*kind, name, blob) == Some(true);
        }
        let Ok(text) = blobs.text(blob) else { return false };
        // Looking for the word first saves parsing most files.
        mentions(text.as_str(), name)
            && Outline::parse(&self.path, &text).is_some_and(|outline| outline.declaration_line(name).is_some())
    }
}
