//! What the text around a name says, as far as it decides whether the name can be rewritten without judgement.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::domain::Text;
use crate::domain::words::one_line;
use crate::instructions::markdown::{BlockKind, BlockNodeKind, BlockTree, Markdown};
use crate::instructions::names::mention::mentions;

/// A sentence that holds a name, with the text above it that it depends on. Line wrapping makes no difference.
#[derive(PartialEq, Eq)]
pub(super) struct SentenceInContext {
    /// In a table this is the row, and in a code block the line with the comment above it.
    sentence: String,
    /// The list items and lead-ins that the sentence stands under, and then its heading.
    introduced_by: Vec<String>,
}

/// For each name, the offset of each mention and the sentence that it is in.
pub(super) type SentencesByName = BTreeMap<String, Vec<(usize, SentenceInContext)>>;

pub(super) fn sentences_with(text: &Text, names: &BTreeSet<&str>) -> SentencesByName {
    let document = Markdown::parse(text.as_str());
    let tree = BlockTree::parse(text.as_str());
    let headings: Vec<_> =
        document.blocks.iter().filter(|block| matches!(block.kind, BlockKind::Heading(..))).collect();
    let mut found = SentencesByName::new();
    for mention in mentions(&document) {
        if !names.contains(mention.name.text.as_str()) {
            continue;
        }
        let offset = mention.bytes.start;
        let mut introduced_by = lead_ins(&tree, offset);
        let headings_above = &headings[..headings.partition_point(|heading| heading.bytes.start <= offset)];
        if let Some(heading) = headings_above.last() {
            introduced_by.push(one_line(&text.as_str()[heading.bytes.clone()]));
        }
        let sentence = one_line(&text.as_str()[sentence_at(text, &document, offset)]);
        found.entry(mention.name.text).or_default().push((offset, SentenceInContext { sentence, introduced_by }));
    }
    found
}

fn sentence_at(text: &Text, document: &Markdown<'_>, offset: usize) -> Range<usize> {
    let line = text.line_at(offset);
    let whole_line = text.offset(line)..text.offset(line + 1);
    // The definition of a reference link is in no block.
    let Some(block) = document.block_at(offset) else { return whole_line };
    match &block.kind {
        BlockKind::Code(_) if line > 0 && text.line(line - 1).trim_start().starts_with('#') => {
            text.offset(line - 1)..whole_line.end
        }
        BlockKind::Code(_) | BlockKind::Cell(_) => whole_line,
        _ => document.sentences(block).into_iter().find(|sentence| sentence.contains(&offset)).unwrap_or(whole_line),
    }
}

fn lead_ins(tree: &BlockTree<'_>, offset: usize) -> Vec<String> {
    let mut found = Vec::new();
    for (depth, node) in tree.node_at(offset).ancestors().enumerate() {
        if depth > 0 && node.kind() == BlockNodeKind::Item {
            found.push(one_line(node.text().lines().next().unwrap_or_default()));
        }
        if let Some(lead_in) = node.previous().filter(|previous| previous.is_lead_in()) {
            found.push(one_line(lead_in.text()));
        }
    }
    found
}

/// Whether the paragraph around the old name at `old` also has the new name. Such a paragraph may contrast the two.
///
/// The paragraph is all that lies between two blank lines, so a table or a tight list counts as one.
pub fn paragraph_names(text: &Text, document: &Markdown<'_>, old: &Range<usize>, new_name: &str) -> bool {
    let source = text.as_str();
    let block = document.block_at(old.start).map_or(old, |block| &block.bytes);
    let is_blank = |line: u32| text.line(line).trim().is_empty();
    let mut first = text.line_at(block.start);
    while first > 0 && !is_blank(first - 1) {
        first -= 1;
    }
    let mut end = text.line_at(block.end.saturating_sub(1)) + 1;
    while !is_blank(end) {
        end += 1;
    }
    // The label and the destination of one link are a single reference, and are rewritten one after the other.
    let own = document.links.iter().map(|link| &link.whole).find(|whole| whole.contains(&old.start)).unwrap_or(old);
    let before = source.get(text.offset(first)..own.start).unwrap_or_default();
    let after = source.get(own.end..text.offset(end)).unwrap_or_default();
    let old_name = &source[old.clone()];
    let rest = format!("{before} {after}").replace('\\', "/");
    has_name(&rest, &old_name.replace('\\', "/"), &new_name.replace('\\', "/"))
}

/// Whether a text has the new name, or just enough of its end to tell it from the old one.
fn has_name(text: &str, old: &str, new: &str) -> bool {
    let old = old.trim_end_matches('/');
    let new = new.trim_end_matches('/');
    let parts: Vec<&str> = new.split('/').filter(|part| !matches!(*part, "" | "." | "..")).collect();
    let shared = parts.iter().rev().zip(old.rsplit('/')).take_while(|(ours, theirs)| *ours == theirs).count();
    let ending = parts[parts.len().saturating_sub(shared + 1)..].join("/");
    let is_plain_word = ending.chars().all(|c| c.is_lowercase());
    // Only ASCII continues a name, since Chinese and Japanese put no space around one.
    let continues = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    text.match_indices(&ending).any(|(start, _)| {
        let end = start + ending.len();
        let (before, after) = (&text[..start], &text[end..]);
        let is_whole =
            !before.ends_with(continues) && !after.strip_prefix(['/', '.']).unwrap_or(after).starts_with(continues);
        let is_marked_as_name = before.ends_with(['`', '/']) || after.starts_with(['`', '/', '(']);
        is_whole && (is_marked_as_name || !is_plain_word) && !text[..end].ends_with(old)
    })
}

#[cfg(test)]
mod tests {
    use super::has_name;

    #[test]
    fn the_new_name_is_found_in_any_spelling() {
        for (text, old, new, expected) in [
            ("Call it `hooks.json`.", "hooks/claude-hooks.json", "hooks/hooks.json", true),
            ("Again, `hooks/claude-hooks.json`.", "hooks/claude-hooks.json", "hooks/hooks.json", false),
            ("正しくはtools/a.shです。", "./bin/a.sh", "./tools/a.sh", true),
            ("Run `a.sh`.", "bin/a.sh", "tools/a.sh", false),
            ("Again, `bin/a.sh`.", "bin/a.sh", "a.sh", false),
            ("The tools are in `tools/a.sh`.", "bin/", "tools/", false),
            ("They belong in `tools`.", "bin/", "tools/", true),
        ] {
            assert_eq!(has_name(text, old, new), expected, "{text}");
        }
    }
}
