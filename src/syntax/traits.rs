//! Constructs of a new file as a whole: how it was saved, what it is called, and whether it has a licence header.

use super::catalogue::{self, MatchTarget};
use crate::domain::{Construct, ConstructKind, Language, Text};

const HEADER_LINES: u32 = 5;

pub fn file_traits(path: &str, text: &Text) -> Vec<Construct> {
    let language = Language::of(path);
    let header = text.span(0..HEADER_LINES);
    let licensed = catalogue::entry(&catalogue::construct(language, "licence-header"))
        .is_some_and(|entry| entry.is_made_by(language, MatchTarget::Comment, header));
    let mut ids = vec![
        if text.form.bom { "new-file-with-bom" } else { "new-file-without-bom" },
        if text.form.crlf { "new-file-with-crlf" } else { "new-file-with-lf" },
    ];
    if !text.form.final_newline {
        ids.push("new-file-without-final-newline");
    }
    if !licensed {
        ids.push("new-file-without-licence");
    }
    ids.into_iter().map(|id| catalogue::construct(language, id)).chain(scratch_trait(path)).collect()
}

/// The trait of a file whose path says that it is a note on the work, or something left over from it.
pub fn scratch_trait(path: &str) -> Option<Construct> {
    let language = Language::of(path);
    let id = catalogue::matching(language, MatchTarget::Path, path).next()?;
    Some(catalogue::construct(language, id))
}

pub fn is_file_trait(construct: &Construct) -> bool {
    construct.kind == ConstructKind::Catalogue && construct.name.starts_with("new-file-")
}
