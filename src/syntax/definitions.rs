//! Finding where a file defines a name that other files can use.

use super::Document;
use super::grammar::{Parsed, dialect_of, usual_field, walk};
use crate::domain::Text;
use crate::domain::words::{is_word, is_word_char, tokens};

/// Words after which a name is being used, not declared.
const USES: &[&str] = &[
    "return", "await", "new", "else", "throw", "raise", "yield", "import", "in", "of", "is", "as", "and", "or", "not",
    "if", "elif", "with", "assert", "extends", "typeof", "default", "the", "a", "to", "for",
];

/// Whether a mention of a name may be its definition, judged by the text before and after it on its line. This saves
/// parsing the files that only use the name.
pub fn may_define(lead: &str, rest: &str) -> bool {
    let spaced = lead.ends_with([' ', '\t']);
    match tokens(lead).last() {
        None => rest.starts_with('(') && rest.trim_end().ends_with('{'),
        Some(previous) if is_word(previous) => !USES.contains(&previous),
        // These end a type, as in `List<int> name`, `int? name`, `int[] name` and `char *name(`.
        Some(">") => spaced && lead.trim_end().strip_suffix('>').is_some_and(|lead| !lead.ends_with(['=', '-', ' '])),
        Some("?") => spaced && lead.trim_end().strip_suffix('?').is_some_and(|lead| lead.ends_with(is_word_char)),
        Some("]" | ")" | "!") => spaced,
        Some("*" | "&") => rest.starts_with('('),
        Some(_) => lead.ends_with("def self."),
    }
}

/// The line, from 0, of the first definition of `name` outside any function.
pub fn definition_line(path: &str, text: &Text, name: &str) -> Option<u32> {
    dialect_of(path)?;
    let naming = (0..text.line_count()).filter(|&line| text.line(line).contains(name)).map(|line| line..line + 1);
    let document = Document::around(path, text, &Vec::from_iter(naming));
    let Parsed { grammar, code: text, tree } = document.parsed.as_ref()?;
    let mut found = None;
    walk(tree.root_node(), |node, field, ancestors| {
        let Some(&parent) = ancestors.last() else { return true };
        let field = usual_field(node, field, parent);
        let defines = matches!(field, Some("name" | "declarator")) && grammar.kind(parent).is_definition;
        if defines && text.as_str().get(node.byte_range()).is_some_and(|text| text.trim_end_matches(['?', '!']) == name)
        {
            found = found.or(Some(node.start_position().row as u32));
        }
        found.is_none() && !(field == Some("body") && grammar.kind(parent).is_function)
    });
    found.map(|line| document.number_of(line))
}
