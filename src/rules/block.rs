//! The one marked block that this tool keeps in an instruction file.
//!
//! Lines are only ever inserted or removed whole, so a person's edits, and every byte outside the block, stay.

use std::collections::BTreeMap;
use std::ops::Range;

use bstr::ByteSlice;
use pulldown_cmark::Event;

use super::{Problem, RuleId};
use crate::domain::Text;
use crate::domain::redact::redact;
use crate::domain::words::is_deceptive;

pub const MAX_SENTENCE_CHARS: usize = 500;

const BEGIN: &str = "<!-- git-improve:begin -->";
const END: &str = "<!-- git-improve:end -->";
const RULE: &str = " <!-- rule: ";
const HEADING: &str = "## Lessons from corrections";
const CLOSING: &str = "Before you finish, run `git improve check` and fix what it reports.";

/// The lines from the opening marker to the closing one, both included.
fn locate<'a>(path: &str, lines: impl Iterator<Item = &'a [u8]>) -> Result<Option<Range<usize>>, Problem> {
    let damaged = |line: usize, what: &str| Problem {
        path: path.into(),
        line: line as u32 + 1,
        message: format!("damaged block: {what}"),
    };
    let (mut begin, mut block) = (None, None);
    for (number, line) in lines.enumerate().filter(|(_, line)| line.contains_str("git-improve:")) {
        let line = line.to_str_lossy();
        match (line.trim_start_matches('\u{feff}').trim(), begin) {
            (BEGIN, None) if block.is_none() => begin = Some(number),
            (BEGIN, _) => return Err(damaged(number, "a second opening marker")),
            (END, Some(first)) => (begin, block) = (None, Some(first..number + 1)),
            (END, None) => return Err(damaged(number, &format!("this has no {BEGIN} before it"))),
            (line, _) if line.starts_with("<!--") => {
                return Err(damaged(number, &format!("the markers are {BEGIN} and {END}")));
            }
            _ => {}
        }
    }
    begin.map_or(Ok(block), |first| Err(damaged(first, &format!("this has no {END} after it"))))
}

/// The block's lines; none if there is no block, or it is damaged.
pub fn lines_of(text: &Text) -> Range<u32> {
    let block = locate("", text.as_str().as_bytes().lines()).ok().flatten().unwrap_or_default();
    block.start as u32..block.end as u32
}

/// Each rule's sentence as it stands today.
pub fn sentences(path: &str, text: &Text) -> Result<BTreeMap<RuleId, String>, Problem> {
    let block = locate(path, text.as_str().as_bytes().lines())?.unwrap_or_default();
    let parse = |line: usize| {
        let (sentence, id) = text.line(line as u32).trim().rsplit_once(RULE)?;
        Some((id.strip_suffix(" -->")?.parse().ok()?, sentence.trim_start_matches(['-', '*', ' ']).to_owned()))
    };
    Ok(block.filter_map(parse).collect())
}

/// Makes untrusted text one line that can neither end the block nor import a file.
pub fn safe_sentence(text: &str) -> String {
    let text = redact(text).replace("<!--", "<! --").replace("-->", "-- >");
    let words: Vec<&str> =
        text.split(|c: char| c.is_whitespace() || is_deceptive(c)).filter(|word| !word.is_empty()).collect();
    let sentence = words.join(" ");
    if !has_import(&sentence) {
        return sentence;
    }
    // Putting an import in a code span is certain only with no other markup around it.
    let defused = words.iter().map(|word| {
        let word = word.replace(['`', '\\'], "");
        if word.contains(['@', '&']) { format!("`{word}`") } else { word }
    });
    defused.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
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

pub fn insert(path: &str, content: &[u8], id: &RuleId, sentence: &str) -> Result<Vec<u8>, Problem> {
    let newline = newline_of(content);
    let entry = format!("- {sentence}{RULE}{id} -->");
    let mut lines: Vec<&[u8]> = content.lines_with_terminator().collect();
    let Some(block) = locate(path, lines.iter().copied())? else {
        let gap = newline.repeat(if content.is_empty() {
            0
        } else if content.ends_with(b"\n") {
            1
        } else {
            2
        });
        return Ok([
            content,
            gap.as_bytes(),
            [BEGIN, HEADING, "", &entry, "", CLOSING, END, ""].join(newline).as_bytes(),
        ]
        .concat());
    };
    let after_last_rule = block.clone().rfind(|&line| lines[line].starts_with(b"- ")).map(|line| line + 1);
    let entry = entry + newline;
    lines.insert(after_last_rule.unwrap_or(block.end - 1), entry.as_bytes());
    Ok(lines.concat())
}

/// Removes a rule's line, and the block if nothing of anyone's is left in it.
pub fn remove(path: &str, content: &[u8], id: &RuleId) -> Result<Vec<u8>, Problem> {
    let mut lines: Vec<&[u8]> = content.lines_with_terminator().collect();
    let Some(mut block) = locate(path, lines.iter().copied())? else { return Ok(content.into()) };
    if let Some(line) = block.clone().find(|&line| lines[line].contains_str(format!("{RULE}{id} -->"))) {
        lines.remove(line);
        block.end -= 1;
    }
    if lines[block.clone()]
        .iter()
        .all(|line| [BEGIN, HEADING, CLOSING, END, ""].contains(&&*line.trim_ascii().to_str_lossy()))
    {
        let gap = usize::from(block.start > 0 && lines[block.start - 1].trim_ascii().is_empty());
        lines.drain(block.start - gap..block.end);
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
