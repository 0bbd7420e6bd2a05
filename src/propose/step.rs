//! A change that is ready to be staged.

use std::collections::BTreeMap;

use super::proposals::Entry;

/// One commit to make.
pub struct Step {
    pub entry: Entry,
    /// The paragraphs of the commit message after its subject, which is the entry's title.
    pub body: Vec<String>,
    /// The new content of each file, or `None` to delete it.
    pub files: BTreeMap<String, Option<Vec<u8>>>,
}
