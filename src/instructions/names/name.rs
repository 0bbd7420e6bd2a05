//! A name as instructions write it, and the paths that it may stand for.

use percent_encoding::percent_decode_str;

use super::unspaced::may_touch_a_path;
use crate::domain::words::is_word_char;
use crate::domain::{paths, spelled_enum};

spelled_enum! {
    pub enum NameKind {
        Path = "path",
        Link = "link",
        /// A link to a heading.
        Anchor = "anchor",
        /// `@docs/style.md`
        Import = "import",
        /// A script in `package.json`.
        Script = "script",
        Make = "make-target",
        Just = "just-recipe",
        Symbol = "symbol",
    }
}

impl NameKind {
    /// Whether it names a file or folder, as opposed to something in a file.
    pub fn is_path(self) -> bool {
        matches!(self, Self::Path | Self::Link | Self::Import)
    }

    /// Whether it is written as a link, and so is certainly meant as a reference.
    pub fn is_explicit(self) -> bool {
        matches!(self, Self::Link | Self::Anchor)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct ReferenceName {
    pub kind: NameKind,
    /// The name as it is written: `src/a.py`, `guide.md#setup`, `npm run build`.
    pub text: String,
}

impl ReferenceName {
    /// Returns what it names inside a file: the task, the heading or the symbol.
    pub fn inner(&self) -> &str {
        self.text.rsplit([' ', '#']).next().unwrap_or_default()
    }

    /// Returns the path with plain slashes and no URL escapes. It is still relative to wherever it was written from.
    pub fn path(&self) -> String {
        match self.kind {
            NameKind::Link | NameKind::Anchor => {
                percent_decode_str(self.text.split('#').next().unwrap_or_default()).decode_utf8_lossy().into_owned()
            }
            _ => self.text.replace('\\', "/"),
        }
    }

    /// Returns the paths from the root that the name may stand for when it is in `file`, the likeliest first.
    pub fn candidates(&self, file: &str) -> Vec<String> {
        let path = self.path();
        let own = paths::directory(file);
        let folders: Vec<&str> = match self.kind {
            NameKind::Anchor if path.is_empty() => return vec![file.into()],
            _ if path.starts_with('/') => vec![""],
            NameKind::Link | NameKind::Anchor | NameKind::Import => vec![own, ""],
            NameKind::Path => {
                std::iter::successors(Some(own), |up| (!up.is_empty()).then(|| paths::directory(up))).collect()
            }
            _ => Vec::new(),
        };
        folders.into_iter().filter_map(|folder| join(folder, &path)).collect()
    }

    /// Whether a text has it, other than as part of a longer name.
    pub fn occurs_in(&self, text: &str) -> bool {
        let is_letter = |c: char| is_word_char(c) && !may_touch_a_path(c);
        let joins = |c: char| is_letter(c) || (self.kind != NameKind::Symbol && matches!(c, '/' | '-'));
        text.match_indices(&self.text).any(|(at, found)| {
            let rest = &text[at + found.len()..];
            !text[..at].ends_with(joins) && !rest.strip_prefix('/').unwrap_or(rest).starts_with(joins)
        })
    }
}

/// Resolves a path from a folder. Returns `None` if it leads to the root, or out of it.
fn join(folder: &str, path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop()?;
            }
            name => parts.push(name),
        }
    }
    (!parts.is_empty()).then(|| parts.join("/"))
}
