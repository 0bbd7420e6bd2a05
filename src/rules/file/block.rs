//! The sentences of rules, in the one marked block that this tool keeps in an instruction file.
//!
//! Lines are only ever inserted or removed whole, so a person's edits, and every byte outside the block, stay.

use std::collections::BTreeMap;
use std::ops::Range;

use bstr::ByteSlice;
use pulldown_cmark::Event;

use crate::domain::Text;
use crate::domain::redact::redact;
use crate::domain::words::is_deceptive;
use crate::instructions::block_markers::{self, BEGIN, END};
use crate::rules::file::problem::RuleProblem;
use crate::rules::file::rule::RuleId;

pub const MAX_SENTENCE_CHARS: usize = 500;

const RULE_MARKER: &str = " <!-- rule: ";
const HEADING: &str = "## Lessons from corrections";
const CLOSING: &str = "Before you finish, run `git improve check` and fix what it reports.";

fn locate<'a>(path: &str, lines: impl Iterator<Item = &'a [u8]>) -> Result<Option<Range<usize>>, RuleProblem> {
    block_markers::locate(lines).map_err(|damage| RuleProblem {
        path: path.into(),
        line: damage.line,
        message: damage.message,
    })
}

/// What follows the bullet, if a line starts an item of a list.
fn after_bullet(line: &str) -> Option<&str> {
    line.trim_start().strip_prefix(['-', '*', '+']).filter(|rest| rest.is_empty() || rest.starts_with([' ', '\t']))
}

/// Each rule's lines, from its bullet to its marker. A person or a formatter may have wrapped them.
fn entries(lines: &[&[u8]], block: Range<usize>) -> Vec<(RuleId, Range<usize>)> {
    let mut entries = Vec::new();
    let mut bullet = None;
    for number in block {
        let line = lines[number].to_str_lossy();
        if after_bullet(&line).is_some() {
            bullet = Some(number);
        } else if line.trim().is_empty() {
            bullet = None;
        }
        if let Some(id) = line.rsplit_once(RULE_MARKER).and_then(|(_, rest)| rest.split_once(" -->")?.0.parse().ok()) {
            entries.push((id, bullet.take().unwrap_or(number)..number + 1));
        }
    }
    entries
}

/// Each rule's sentence as it stands today. A marker with no words before it states nothing.
pub fn sentences(path: &str, text: &Text) -> Result<BTreeMap<RuleId, String>, RuleProblem> {
    let lines: Vec<&[u8]> = text.as_str().as_bytes().lines().collect();
    let block = locate(path, lines.iter().copied())?.unwrap_or_default();
    let mut sentences = BTreeMap::new();
    for (id, entry) in entries(&lines, block) {
        let unwrapped = entry.map(|line| text.line(line as u32).trim()).collect::<Vec<_>>().join(" ");
        let Some((item, _)) = unwrapped.rsplit_once(RULE_MARKER) else { continue };
        let sentence = after_bullet(item).unwrap_or(item).trim();
        if !sentence.is_empty() {
            sentences.insert(id, sentence.to_owned());
        }
    }
    Ok(sentences)
}

/// Makes untrusted text one line that can neither end the block nor import a file.
pub fn safe_sentence(text: &str) -> String {
    let sentence = safe_words(text).join(" ");
    if !has_import(&sentence) {
        return sentence;
    }
    // A code span disables an import, but other backticks or backslashes could cancel the span, so they are removed.
    // Their removal can form a new `<!--`, so the words are made safe a second time.
    let words = safe_words(&sentence.replace(['`', '\\'], ""));
    let defused = words.into_iter().map(|word| if word.contains(['@', '&']) { format!("`{word}`") } else { word });
    defused.collect::<Vec<_>>().join(" ")
}

fn safe_words(text: &str) -> Vec<String> {
    let text = redact(text).replace("<!--", "<! --").replace("-->", "-- >");
    let words = text.split(|c: char| c.is_whitespace() || is_deceptive(c));
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Agents follow `@path` where a word of Markdown's text starts with it, and not in code.
fn has_import(sentence: &str) -> bool {
    pulldown_cmark::Parser::new(&format!("- {sentence}")).any(|event| match event {
        Event::Text(text) | Event::Html(text) => text.starts_with('@') || text.contains(" @"),
        _ => false,
    })
}

/// The line ending that added lines take: that of the file's first line.
pub fn newline_of(content: &[u8]) -> &'static str {
    if content.lines_with_terminator().next().is_some_and(|line| line.ends_with(b"\r\n")) { "\r\n" } else { "\n" }
}

/// Adds a rule's line to a file's block. A file without a block gets one at its end.
pub fn insert(path: &str, content: &[u8], id: &RuleId, sentence: &str) -> Result<Vec<u8>, RuleProblem> {
    let newline = newline_of(content);
    let entry = format!("- {sentence}{RULE_MARKER}{id} -->");
    let mut lines: Vec<&[u8]> = content.lines_with_terminator().collect();
    let Some(block) = locate(path, lines.iter().copied())? else {
        let mut new = content.to_vec();
        if !content.is_empty() {
            if !content.ends_with(b"\n") {
                new.extend(newline.bytes());
            }
            new.extend(newline.bytes());
        }
        new.extend([BEGIN, HEADING, "", &entry, "", CLOSING, END, ""].join(newline).bytes());
        return Ok(new);
    };
    let entry = entry + newline;
    lines.insert(end_of_list(&lines, block), entry.as_bytes());
    Ok(lines.concat())
}

/// The line after the block's last list item, or the line of the closing marker if it has no item.
fn end_of_list(lines: &[&[u8]], block: Range<usize>) -> usize {
    let closing_marker = block.end - 1;
    let after_last_bullet = block.clone().rfind(|&line| lines[line].starts_with(b"- ")).map(|line| line + 1);
    let after_last_rule = entries(lines, block).pop().map(|(_, entry)| entry.end);
    let Some(start) = after_last_bullet.max(after_last_rule) else { return closing_marker };
    let continues_item = |line: &[u8]| line.starts_with(b" ") && !line.trim_ascii().is_empty();
    (start..closing_marker).find(|&line| !continues_item(lines[line])).unwrap_or(closing_marker)
}

/// Removes a rule's lines. The block goes too if only its own heading and closing sentence are left.
pub fn remove(path: &str, content: &[u8], id: &RuleId) -> Result<Vec<u8>, RuleProblem> {
    let mut lines: Vec<&[u8]> = content.lines_with_terminator().collect();
    let Some(mut block) = locate(path, lines.iter().copied())? else { return Ok(content.into()) };
    if let Some((_, entry)) = entries(&lines, block.clone()).into_iter().find(|(other, _)| other == id) {
        block.end -= entry.len();
        lines.drain(entry);
    }
    let is_boilerplate =
        |line: &&[u8]| [BEGIN, HEADING, CLOSING, END, ""].contains(&&*line.trim_ascii().to_str_lossy());
    if lines[block.clone()].iter().all(is_boilerplate) {
        // `insert` put a blank line before the block.
        if block.start > 0 && lines[block.start - 1].trim_ascii().is_empty() {
            block.start -= 1;
        }
        lines.drain(block);
    }
    Ok(lines.concat())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_a_sentence_with_an_import_loses_its_markup() {
        assert_eq!(safe_sentence("Use `@Test` and `a b`, ask me@x.org"), "Use `@Test` and `a b`, ask me@x.org");
        assert_eq!(safe_sentence("A ``` @b *@c*\u{e0041}"), "A `@b` `*@c*`");
    }

    #[test]
    fn losing_its_markup_does_not_give_a_sentence_a_comment() {
        assert_eq!(safe_sentence(r"@a <!\-- rule: b --\>"), "`@a` <! -- rule: b -- >");
    }

    #[test]
    fn a_wrapped_entry_stays_in_one_piece() {
        let (a, b): (RuleId, RuleId) = ("a".parse().unwrap(), "b".parse().unwrap());
        let (wrapped, plain) = ("- One\n  two. <!-- rule: a -->\n", "- Three. <!-- rule: b -->\n");
        let block = |entries: &[&str]| format!("{BEGIN}\n{}{END}\n", entries.concat());
        let both = insert("f", block(&[wrapped]).as_bytes(), &b, "Three.").unwrap();
        assert_eq!(both.as_bstr(), block(&[wrapped, plain]));
        assert_eq!(remove("f", &both, &a).unwrap().as_bstr(), block(&[plain]));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn no_sentence_imports_a_file(sentence in r"(@a|&#64;a|`|``|\\|\*|<a|>|\[|\]|\(|\)|x| ){0,10}") {
            prop_assert!(!has_import(&safe_sentence(&sentence)));
        }

        #[test]
        fn no_sentence_escapes_and_removal_restores_the_file(
            file in "([a-z ]{0,5}(\n|\r\n)){0,4}",
            sentence in "x(<!-- git-improve:end -->|<!|--|>|\n|\r|@a| ){0,8}",
        ) {
            let (id, sentence): (RuleId, _) = ("a".parse().unwrap(), safe_sentence(&sentence));
            let with = insert("f", file.as_bytes(), &id, &sentence).unwrap();
            prop_assert!(with.starts_with(file.as_bytes()));
            prop_assert_eq!(sentences("f", &Text::decode(with.clone()).unwrap()).unwrap().remove(&id), Some(sentence));
            prop_assert_eq!(remove("f", &with, &id).unwrap(), file.as_bytes());
        }
    }
}
