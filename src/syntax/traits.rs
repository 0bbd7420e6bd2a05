//! Constructs of a new file as a whole: how it was saved, and whether it has a licence header.

use super::catalogue::{self, MatchTarget};
use crate::domain::{Construct, ConstructKind, Language, Text};

const HEADER_LINES: u32 = 5;

pub fn file_traits(path: &str, text: &Text) -> Vec<Construct> {
    let language = Language::of(path);
    let header = text.span(0..HEADER_LINES);
    let licensed = catalogue::entry(&catalogue::construct(language, "licence-header"))
        .is_some_and(|entry| entry.is_made_by(language, MatchTarget::Comment, header));
    let traits = [
        Some(if text.form.bom { "new-file-with-bom" } else { "new-file-without-bom" }),
        Some(if text.form.crlf { "new-file-with-crlf" } else { "new-file-with-lf" }),
        (!text.form.final_newline).then_some("new-file-without-final-newline"),
        (!licensed).then_some("new-file-without-licence"),
    ];
    traits.into_iter().flatten().map(|id| catalogue::construct(language, id)).collect()
}

pub fn is_file_trait(construct: &Construct) -> bool {
    construct.kind == ConstructKind::Catalogue && construct.name.starts_with("new-file-")
}
