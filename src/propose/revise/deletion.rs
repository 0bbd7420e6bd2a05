//! The deletions that take no judgement. They rest on the structure of the Markdown alone, so they hold in any language.
//!
//! Only a whole list item or paragraph is deleted, and only if it is an exact repeat, or a dead name with its gloss.

use std::ops::Range;

use crate::domain::Text;
use crate::domain::defect::{Edit, Spot};
use crate::domain::words::one_line;
use crate::instructions::markdown::{BlockNode, BlockNodeKind, BlockTree, Markdown, offset_in};

/// A longer gloss says more than what the name is. This is about ten English words, or twenty Japanese characters.
const MAX_GLOSS_BYTES: usize = 64;
/// What may stand between a name and its gloss.
const SEPARATORS: [&str; 6] = [":", "：", "- ", "-- ", "–", "—"];

/// Deletes each copy, if every one is an exact repeat of an earlier item of its list or paragraph of its section.
pub fn of_repeats(text: &Text, copies: &[Spot]) -> Option<Vec<Edit>> {
    let document = Markdown::parse(text.as_str());
    let tree = BlockTree::parse(text.as_str());
    let mut nodes = Vec::new();
    for copy in copies {
        // One run of repeated words may cover several items.
        for block in &document.blocks {
            if block.bytes.start < copy.bytes.end && copy.bytes.start < block.bytes.end {
                nodes.push(tree.node_at(block.bytes.start));
            }
        }
    }
    let are_repeats = nodes.iter().all(|&node| can_stand_alone(text, node) && has_earlier_twin(node));
    are_repeats.then(|| delete_lines(text, &nodes))
}

/// Deletes the entry of each mention, if every one is nothing but the dead name and its gloss.
pub fn of_dead_entries(text: &Text, mentions: &[Spot]) -> Option<Vec<Edit>> {
    let document = Markdown::parse(text.as_str());
    let tree = BlockTree::parse(text.as_str());
    let nodes: Vec<BlockNode<'_>> = mentions.iter().map(|mention| tree.node_at(mention.bytes.start)).collect();
    let stays = |node: &BlockNode<'_>| nodes.iter().all(|deleted| deleted.bytes() != node.bytes());
    for (mention, &node) in mentions.iter().zip(&nodes) {
        if !can_stand_alone(text, node) {
            return None;
        }
        let name = &text.as_str()[mention.bytes.clone()];
        let entry = IndexEntry::parse(&document, node).filter(|entry| entry.is_only_about(name))?;
        let is_entry = |other: BlockNode<'_>| IndexEntry::parse(&document, other).is_some();
        let neighbours: Vec<BlockNode<'_>> = match node.kind() {
            BlockNodeKind::Item => node.parent()?.children().collect(),
            _ => [node.previous(), node.next()].into_iter().flatten().collect(),
        };
        let remaining: Vec<BlockNode<'_>> =
            neighbours.into_iter().filter(|other| other.kind() == node.kind() && stays(other)).collect();
        // Without its last entry, a heading or a lead-in would be left with nothing under it, or with the wrong text.
        if remaining.is_empty() {
            return None;
        }
        // Among rules, a sentence after a name may be one more rule. Among other names, it describes the name.
        if entry.may_be_a_sentence && !remaining.iter().any(|&other| is_entry(other)) {
            return None;
        }
        // A name on a line of its own may be the title of the paragraph under it.
        let is_title = node.next().is_some_and(|next| next.kind() == BlockNodeKind::Paragraph && !is_entry(next));
        if is_title && !entry.is_import {
            return None;
        }
    }
    Some(delete_lines(text, &nodes))
}

/// Whether a block is a plain bullet or paragraph, with nothing that belongs to it.
fn can_stand_alone(text: &Text, node: BlockNode<'_>) -> bool {
    let start = node.bytes().start;
    let starts_its_line = text.as_str()[text.offset(text.line_at(start))..start].trim().is_empty();
    let is_quoted = node.ancestors().any(|outer| outer.kind() == BlockNodeKind::Other);
    let Some(parent) = node.parent().filter(|_| starts_its_line && !is_quoted) else { return false };
    match (parent.kind(), node.kind()) {
        // The items of a numbered list are steps. A step may be needed twice, and other text may cite its number.
        (BlockNodeKind::BulletList, BlockNodeKind::Item) => {
            has_no_children(node) && !node.text().trim_end_matches(['*', '_']).ends_with([':', '：'])
        }
        (BlockNodeKind::Document, BlockNodeKind::Paragraph) => {
            let introduces_next = node
                .next()
                .is_some_and(|next| !matches!(next.kind(), BlockNodeKind::Paragraph | BlockNodeKind::Heading));
            let completes_previous = node.previous().is_some_and(|previous| previous.text().ends_with([':', '：']));
            !introduces_next && !completes_previous
        }
        _ => false,
    }
}

fn has_no_children(item: BlockNode<'_>) -> bool {
    let mut children = item.children();
    // In a list with blank lines, the item's own text is a paragraph.
    let is_own_text = |child: BlockNode<'_>| child.kind() == BlockNodeKind::Paragraph && child.text() == item.text();
    children.next().is_none_or(is_own_text) && children.next().is_none()
}

/// Whether an earlier block reads exactly the same, and nothing between the two could give them different subjects.
fn has_earlier_twin(copy: BlockNode<'_>) -> bool {
    let wording = one_line(copy.text());
    let mut current = copy;
    while let Some(earlier) = current.previous() {
        if !current.adjoins_previous() || earlier.kind() != copy.kind() || is_label(earlier) {
            return false;
        }
        if one_line(earlier.text()) == wording {
            // A paragraph before the first may limit it to one case, so that the copy is needed for another.
            let opens_section = earlier.previous().is_none_or(|above| above.kind() == BlockNodeKind::Heading);
            let is_adjacent = current.bytes() == copy.bytes();
            let is_unconditional = copy.kind() == BlockNodeKind::Item || opens_section || is_adjacent;
            return is_unconditional && has_no_children(earlier) && !earlier.previous().is_some_and(is_label);
        }
        current = earlier;
    }
    false
}

/// Whether a paragraph or a bullet serves as a heading for those after it.
fn is_label(node: BlockNode<'_>) -> bool {
    if node.kind() != BlockNodeKind::Item {
        return node.is_lead_in();
    }
    let text = node.text();
    let is_bold = text.starts_with("**") && text.ends_with("**");
    has_no_children(node) && (is_bold || text.ends_with([':', '：']))
}

/// A list item or a paragraph that opens with a name: `` `lib/dates.py`: date helpers ``.
struct IndexEntry<'a> {
    name: &'a str,
    /// The label of a link, and the words after the name, without the separator.
    glosses: Vec<&'a str>,
    may_be_a_sentence: bool,
    is_import: bool,
}

impl<'a> IndexEntry<'a> {
    fn parse(document: &Markdown<'a>, node: BlockNode<'a>) -> Option<Self> {
        let source = document.source;
        let text = node.text().trim_start_matches('*');
        if text.is_empty() {
            return None;
        }
        let start = offset_in(source, text);
        let mut entry = Self { name: "", glosses: Vec::new(), may_be_a_sentence: false, is_import: false };
        let length = if let Some(link) = document.links.iter().find(|link| link.whole.start == start) {
            entry.name = &source[link.destination.clone()];
            let label = text.strip_prefix('[')?.split_once("](")?.0.trim_matches('`');
            if !entry.name.ends_with(label) {
                entry.glosses.push(label);
                entry.may_be_a_sentence = true;
            }
            link.whole.len()
        } else if let Some(span) = document.code_span_at(start) {
            entry.name = source[span.clone()].trim_matches('`').trim().trim_end_matches("()");
            span.len()
        } else {
            let word = text.split_whitespace().next()?.trim_end_matches([':', '*']);
            entry.is_import = word.starts_with('@');
            entry.name = word.strip_prefix('@').unwrap_or(word);
            if !entry.name.contains(['/', '.']) || !entry.name.is_ascii() {
                return None;
            }
            word.len()
        };
        let rest = text.get(length..)?.trim_start_matches(['*', ' ']);
        if rest.is_empty() {
            return Some(entry);
        }
        let in_brackets = rest.strip_prefix(['(', '（']).and_then(|inner| inner.strip_suffix([')', '）']));
        let gloss = in_brackets.or_else(|| SEPARATORS.iter().find_map(|separator| rest.strip_prefix(separator)))?;
        let gloss = gloss.strip_prefix("** ").unwrap_or(gloss).trim_start_matches(' ');
        let without_stop = gloss.strip_suffix(['.', '。']);
        entry.may_be_a_sentence |= without_stop.is_some();
        entry.glosses.push(without_stop.unwrap_or(gloss));
        Some(entry)
    }

    fn is_only_about(&self, name: &str) -> bool {
        self.name == name && self.glosses.iter().all(|gloss| is_one_phrase(gloss))
    }
}

/// Whether a text is a few words on one line, with no mark that could start another clause or name something else.
fn is_one_phrase(text: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || matches!(c, ' ' | '-' | '\'' | '’');
    let has_dash = text.contains(" -") || text.contains("--");
    !text.is_empty() && text.len() <= MAX_GLOSS_BYTES && text.chars().all(is_plain) && !has_dash
}

/// Deletes the lines of the blocks, and one of the blank lines around them where two would be left.
fn delete_lines(text: &Text, nodes: &[BlockNode<'_>]) -> Vec<Edit> {
    let is_blank = |line: u32| text.line(line).trim().is_empty();
    let mut places: Vec<Range<usize>> = nodes.iter().map(|node| node.bytes()).collect();
    places.sort_by_key(|bytes| bytes.start);
    let mut runs: Vec<Range<u32>> = Vec::new();
    for bytes in places {
        let lines = text.line_at(bytes.start)..text.line_at(bytes.end - 1) + 1;
        match runs.last_mut() {
            Some(run) if (run.end..lines.start).all(is_blank) => run.end = lines.end,
            _ => runs.push(lines),
        }
    }
    let mut edits = Vec::new();
    for mut lines in runs {
        let follows_blank = lines.start == 0 || is_blank(lines.start - 1);
        if follows_blank && lines.start > 0 && lines.end == text.line_count() {
            lines.start -= 1;
        } else if follows_blank && is_blank(lines.end) {
            lines.end += 1;
        }
        edits.push(Edit { bytes: text.offset(lines.start)..text.offset(lines.end), text: String::new() });
    }
    edits
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const RULE: &str = "Run the whole test suite first.";

    fn spots(source: &str, needle: &str) -> Vec<Spot> {
        source.match_indices(needle).map(|(at, _)| Spot { line: 1, bytes: at..at + needle.len() }).collect()
    }

    fn without_dead_entry(source: &str) -> Option<String> {
        let edits = of_dead_entries(&Text::decode(source.into()).unwrap(), &spots(source, "a/old.py"))?;
        Edit::apply(&edits, source)
    }

    /// Each `$` stands for the repeated rule.
    fn without_repeat(template: &str) -> Option<String> {
        let source = template.replace('$', RULE);
        let edits = of_repeats(&Text::decode(source.clone().into()).unwrap(), spots(&source, RULE).get(1..)?)?;
        Some(Edit::apply(&edits, &source)?.replace(RULE, "$"))
    }

    #[test]
    fn a_dead_name_goes_with_its_gloss() {
        for entry in [
            "`a/old.py`",
            "`a/old.py`: date helpers",
            "**`a/old.py`** — Formats dates.",
            "**`a/old.py`:** date helpers",
            "`a/old.py` (date helpers)",
            "a/old.py - date helpers",
            "[Date helpers](a/old.py)",
            "[`a/old.py`](a/old.py): date helpers",
            "`a/old.py`：日付処理",
            "@a/old.py",
        ] {
            let tight = without_dead_entry(&format!("- `b.py`: money\n- {entry}\n- Be brief.\n"));
            assert_eq!(tight.as_deref(), Some("- `b.py`: money\n- Be brief.\n"), "{entry}");
            let loose = without_dead_entry(&format!("* {entry}\n\n* `b.py`: money\n"));
            assert_eq!(loose.as_deref(), Some("* `b.py`: money\n"), "{entry}");
            let paragraph = without_dead_entry(&format!("`b.py`: money\n\n{entry}\n"));
            assert_eq!(paragraph.as_deref(), Some("`b.py`: money\n"), "{entry}");
        }
    }

    #[test]
    fn an_entry_that_says_more_stays() {
        for entry in [
            "Dates are in `a/old.py`.",
            "`a/old.py` darf nie wieder angelegt werden.",
            "`a/old.py`: dates. Never connect to production.",
            "`a/old.py`: dates; never connect to production",
            "`a/old.py`: dates, not for production",
            "`a/old.py`: dates - ask first",
            "`a/old.py`: dates (ask first)",
            "`a/old.py` (dates) and more (ask first)",
            "`a/old.py`：日付処理。本番には接続しない。",
            "`a/old.py`: **forbidden**",
            "`a/old.py`: like `b.py`",
            "`a/old.py`, `b.py`: helpers",
            "`a/old.py --force`: wipes it",
            "[Setup](a/old.py#setup)",
            "`a/old.py`: dates\n  Ask first",
            "`a/old.py`: dates\nAsk first",
            "`a/old.py`: dates\n  - Ask first",
            "`a/old.py`: dates\n\n  Ask first",
            "`a/old.py`:",
            "[ ] `a/old.py`",
            "- `a/old.py`\n  - `c.py`",
        ] {
            assert_eq!(without_dead_entry(&format!("- `b.py`: money\n- {entry}\n")), None, "{entry}");
        }
    }

    #[test]
    fn an_entry_that_other_text_depends_on_stays() {
        for source in [
            "# Files\n\n- `a/old.py`: dates\n\n# Rules\n",
            "# Files\n\n`a/old.py`: dates\n\n# Rules\n",
            "- `a/old.py`\n- `a/old.py`: dates\n",
            "- Helpers\n  - `a/old.py`\n- Money\n",
            "1. `a/old.py`\n2. `b.py`\n",
            "> - `a/old.py`\n> - `b.py`\n",
            "```\na/old.py\nb.py\n```\n",
            "| File | Use |\n| - | - |\n| `a/old.py` | dates |\n| `b.py` | money |\n",
            "Be brief.\n\n**`a/old.py`**\n\nAsk before you edit it.\n",
            "Be brief.\n\n`a/old.py`\n\n- Ask before you edit it.\n",
            "Never run:\n\n`a/old.py`\n\n`b.py` (is safe)\n",
            "- Be brief.\n- `a/old.py`: Never connect to production.\n",
            "- Be brief.\n- [Never push to main](a/old.py)\n",
        ] {
            assert_eq!(without_dead_entry(source), None, "{source}");
        }
    }

    #[test]
    fn an_exact_repeat_goes() {
        for (source, expected) in [
            ("- $\n- Be brief\n- $\n- $\n", "- $\n- Be brief\n"),
            ("Always:\n\n- $\n\n- $\n\n# Next\n", "Always:\n\n- $\n\n# Next\n"),
            ("- $ Ask\n  first.\n- $\n  Ask first.\n", "- $ Ask\n  first.\n"),
            ("# Rules\n\n$\n\nBe brief.\n\n$\n\n$\n", "# Rules\n\n$\n\nBe brief.\n"),
        ] {
            assert_eq!(without_repeat(source).as_deref(), Some(expected), "{source}");
        }
    }

    #[test]
    fn a_repeat_that_may_be_needed_stays() {
        for source in [
            "# Production\n\n- $\n\n# Billing\n\n- $\n",
            "**Production**\n\n$\n\n**Billing.**\n\n$\n",
            "Erlaubt:\n\n- $\n\nVerboten:\n\n- $\n",
            "In CI:\n\n$\n\nBe brief.\n\n$\n",
            "本番では次のとおり。\n\n$\n\n請求では次のとおり。\n\n$\n",
            "- Web\n  - $\n- Server\n  - $\n",
            "- Web:\n- $\n- Server:\n- $\n",
            "<web>\n- $\n</web>\n<server>\n- $\n</server>\n",
            "$\n\n---\n\n$\n",
            "$\n\n```sh\nmigrate\n```\n\n$\n",
            "$\n\n$\n\n```sh\nmake test\n```\n",
            "1. $\n2. Migrate.\n3. $\n",
            "- `web`: $\n- `server`: $\n",
            "- $ Use `-f`.\n- $ Use `-F`.\n",
            "- [x] $\n- [ ] $\n",
            "- $\n- $\n  - Also on Windows.\n",
            "- $\n  - Only on Windows.\n- $\n",
            "> $\n>\n> $\n",
            "$ Be brief. $\n",
        ] {
            assert_eq!(without_repeat(source), None, "{source}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(512))]

        #[test]
        fn no_deletion_takes_any_other_rule(
            source in r"((|  |\t|> )(|- |- |1\. |# )(`a/old\.py`|`a/old\.py`: é|\$|\$|Keep\.|```|<a>|)(\n|\n\n|\r\n|\. )){1,8}"
        ) {
            let results = [
                source.contains("a/old.py").then(|| without_dead_entry(&source)).flatten(),
                without_repeat(&source),
            ];
            for result in results.into_iter().flatten() {
                prop_assert_eq!(result.contains("Keep."), source.contains("Keep."));
                prop_assert_eq!(result.contains('$'), source.contains('$'));
            }
        }
    }
}
