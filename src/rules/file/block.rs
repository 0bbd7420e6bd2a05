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
const COMMAND: &str = "git improve check";
/// The block's last sentence, where one of its rules has a check.
const REMINDER: &str = "If `git-improve` is installed, run `git improve check` before you finish and fix what it reports. If not, skip this.";
/// The sentence that version 0.1.0 wrote in every block.
const EARLIER_REMINDER: &str = "Before you finish, run `git improve check` and fix what it reports.";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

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
        new.extend([BEGIN, HEADING, "", &entry, END, ""].join(newline).bytes());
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

fn is_one_of(line: &[u8], texts: &[&str]) -> bool {
    texts.iter().any(|text| text.as_bytes() == line.trim_ascii())
}

/// Removes a rule's lines. The block goes too if only its own heading and reminder are left.
pub fn remove(path: &str, content: &[u8], id: &RuleId) -> Result<Vec<u8>, RuleProblem> {
    let (mark, content) = split_byte_order_mark(content);
    let mut lines: Vec<&[u8]> = content.lines_with_terminator().collect();
    let Some(mut block) = locate(path, lines.iter().copied())? else { return Ok([mark, content].concat()) };
    if let Some((_, entry)) = entries(&lines, block.clone()).into_iter().find(|(other, _)| other == id) {
        block.end -= entry.len();
        lines.drain(entry);
    }
    if lines[block.clone()].iter().all(|line| is_one_of(line, &[BEGIN, HEADING, REMINDER, EARLIER_REMINDER, END, ""])) {
        lines.drain(with_blank_line(&lines, block));
    }
    Ok([mark, &lines.concat()].concat())
}

fn split_byte_order_mark(content: &[u8]) -> (&[u8], &[u8]) {
    content.split_at(if content.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 })
}

/// Widens a range by the blank line that sets it apart: the one before it, or else the one after it.
fn with_blank_line(lines: &[&[u8]], range: Range<usize>) -> Range<usize> {
    let is_blank = |line: usize| lines.get(line).is_some_and(|line| line.trim_ascii().is_empty());
    if range.start > 0 && is_blank(range.start - 1) {
        range.start - 1..range.end
    } else {
        range.start..range.end + usize::from(is_blank(range.end))
    }
}

/// Moves the block up, so that it comes just before a line that is counted from 0.
pub fn move_before(path: &str, content: &[u8], line: usize) -> Result<Vec<u8>, RuleProblem> {
    let (mark, body) = split_byte_order_mark(content);
    let mut lines: Vec<&[u8]> = body.lines_with_terminator().collect();
    let Some(block) = locate(path, lines.iter().copied())?.filter(|block| line < block.start) else {
        return Ok(content.into());
    };
    let newline = newline_of(body).as_bytes();
    let moved = [lines[block.clone()].concat().trim_ascii_end(), newline, newline].concat();
    lines.drain(with_blank_line(&lines, block));
    lines.insert(line, &moved);
    Ok([mark, &lines.concat()].concat())
}

/// Returns `new`, a file whose rules have changed since `old`, with a reminder to run `git improve check` only if one
/// of them has a check. A reminder that a person has reworded or deleted is left so.
pub fn update_reminder(
    path: &str,
    old: &[u8],
    new: &[u8],
    has_check: impl Fn(&RuleId) -> bool,
) -> Result<Vec<u8>, RuleProblem> {
    let any_has_check = |lines: &[&[u8]]| -> Result<bool, RuleProblem> {
        let block = locate(path, lines.iter().copied())?.unwrap_or_default();
        Ok(entries(lines, block).iter().any(|(id, _)| has_check(id)))
    };
    let mut lines: Vec<&[u8]> = new.lines_with_terminator().collect();
    let Some(block) = locate(path, lines.iter().copied())? else { return Ok(new.into()) };
    let was_needed = any_has_check(&Vec::from_iter(old.lines_with_terminator()))?;
    let is_needed = any_has_check(&lines)?;
    let newline = newline_of(new);
    let reminder = format!("{REMINDER}{newline}");
    let ours = block.clone().find(|&line| is_one_of(lines[line], &[REMINDER, EARLIER_REMINDER]));
    if let Some(line) = ours {
        if is_needed {
            lines[line] = reminder.as_bytes();
        } else {
            lines.drain(with_blank_line(&lines, line..line + 1));
        }
    } else if is_needed && !was_needed && !lines[block.clone()].iter().any(|line| line.contains_str(COMMAND)) {
        let closing_marker = block.end - 1;
        lines.insert(closing_marker, reminder.as_bytes());
        if !lines[closing_marker - 1].trim_ascii().is_empty() {
            lines.insert(closing_marker, newline.as_bytes());
        }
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

    #[test]
    fn the_reminder_follows_the_checks_and_respects_a_persons_wording() {
        let block = |rules: &str, last: &str| {
            let entries: String = rules.chars().map(|id| format!("- Do it. <!-- rule: {id} -->\n")).collect();
            let last = if last.is_empty() { String::new() } else { format!("\n{last}\n") };
            format!("{BEGIN}\n{entries}{last}{END}\n")
        };
        let own = "Run `git improve check`.";
        // Only the rules `c` and `d` have checks.
        for (old_rules, new_rules, before, after) in [
            ("a", "ab", "", ""),
            ("a", "ac", "", REMINDER),
            ("ac", "a", REMINDER, ""),
            ("a", "ab", EARLIER_REMINDER, ""),
            ("c", "cd", EARLIER_REMINDER, REMINDER),
            ("c", "cd", "", ""),
            ("a", "ac", own, own),
        ] {
            let old = block(old_rules, before);
            let new = block(new_rules, before);
            let updated = update_reminder("f", old.as_bytes(), new.as_bytes(), |id| id.as_str() >= "c").unwrap();
            assert_eq!(updated.as_bstr(), block(new_rules, after), "{old_rules} to {new_rules}");
        }
    }

    #[test]
    fn removal_restores_a_file_whose_block_was_moved_up() {
        let id: RuleId = "a".parse().unwrap();
        for (file, line) in [("# A\n\n## B\n", 2), ("# A\r\n## B\r\n", 1), ("\u{feff}Text.\n", 0)] {
            let moved = move_before("f", &insert("f", file.as_bytes(), &id, "Do it.").unwrap(), line).unwrap();
            assert!(moved.lines().nth(line).unwrap().ends_with(BEGIN.as_bytes()), "{file}");
            assert_eq!(remove("f", &moved, &id).unwrap().as_bstr(), file);
        }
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
