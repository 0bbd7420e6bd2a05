//! Reading the drafts that the arguments name: rules, the blocks of one section, or whole notes.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Result, bail};

use crate::agenda::TriagedFinding;
use crate::domain::words::list_some;
use crate::domain::{Refusal, Text, paths};
use crate::instructions::block_markers;
use crate::instructions::loading::is_foreign;
use crate::instructions::markdown::{Fences, front_matter};
use crate::instructions::sections::{Sections, is_markdown};
use crate::propose::Proposer;
use crate::rules::file::block;
use crate::rules::{Checker, Rule};

/// An error lists at most this many of a file's sections.
const ANCHORS_LISTED: usize = 12;

/// What is being refined, and so where the winning set is written.
#[derive(Debug, PartialEq)]
pub enum RefineTarget {
    Rules,
    Section { path: String, lines: Range<u32> },
    Notes { folder: String },
}

/// Where a draft was read from.
#[derive(Debug)]
pub enum DraftOrigin {
    Rule { path: String, rule: Box<Rule> },
    Lines(Range<u32>),
    Note(String),
}

/// One argument of the command, which names some drafts.
pub enum DraftSelector<'a> {
    Rule(&'a (String, Checker)),
    Finding(&'a TriagedFinding),
    /// A file or folder at HEAD, and in a file a heading or a range of lines.
    Path {
        path: String,
        part: Option<String>,
    },
}

/// The target, and the text and origin of each draft.
type TargetAndDrafts = (RefineTarget, Vec<(String, DraftOrigin)>);

impl<'a> DraftSelector<'a> {
    /// Works out what an argument names: a path if HEAD has it, otherwise a rule, and otherwise a finding.
    ///
    /// `path` is the part of the argument before any `#`, made relative to the root.
    pub fn resolve(proposer: &'a Proposer<'_>, argument: &str, path: String) -> Result<Self> {
        let repo = proposer.backtester.repo;
        let tree = proposer.backtester.head_tree;
        let part = argument.split_once('#').map(|(_, part)| part.to_owned());
        let path = repo.follow_links(tree, &path).unwrap_or(path);
        let rules = &proposer.rules;
        if let Some(rule) =
            rules.rules.iter().find(|(file, checker)| *file == path || checker.rule.id.as_str() == argument)
        {
            return Ok(Self::Rule(rule));
        }
        if part.is_some() || argument.contains(['.', '/']) || repo.folder(tree, &path)?.is_some() {
            proposer.instructions.ensure_not_generated(&path)?;
            return Ok(Self::Path { path, part });
        }
        match rules.find(argument) {
            Ok(rule) => Ok(Self::Rule(rule)),
            // If it is no finding either, that error is the one that is reported.
            Err(_) => proposer.store.item(argument).map(Self::Finding),
        }
    }
}

/// Reads the text of each draft. With no selectors, the drafts are all the rules.
pub fn read(proposer: &Proposer<'_>, selectors: &[DraftSelector<'_>]) -> Result<TargetAndDrafts> {
    let mut sections = Vec::new();
    let mut notes = Vec::new();
    for selector in selectors {
        let DraftSelector::Path { path, part } = selector else { continue };
        let is_instructions = proposer.instructions.files.iter().any(|file| &*file.path == path.as_str());
        if part.is_some() || is_instructions {
            sections.push((path.as_str(), part.as_deref()));
        } else {
            notes.push(path.as_str());
        }
    }
    match sections[..] {
        [] if notes.is_empty() => read_rules(proposer, selectors),
        [] if notes.len() == selectors.len() => read_notes(proposer, &notes),
        [(path, part)] if selectors.len() == 1 => read_section(proposer, path, part),
        _ => bail!(Refusal::new(
            "one run takes rules, one section, or notes, and not a mixture",
            "run refine once for each"
        )),
    }
}

fn read_rules(proposer: &Proposer<'_>, selectors: &[DraftSelector<'_>]) -> Result<TargetAndDrafts> {
    let is_named = |rule: &Rule| {
        selectors.iter().any(|selector| match selector {
            DraftSelector::Rule((_, checker)) => checker.rule.id == rule.id,
            DraftSelector::Finding(triaged) => Some(triaged.finding.id) == rule.finding,
            DraftSelector::Path { .. } => false,
        })
    };
    let in_block = |file: &str| {
        let Some(text) = proposer.instructions.text(file) else { return Default::default() };
        // A damaged block counts as stating no rule, so no rule in it is rewritten.
        block::sentences(file, &text).unwrap_or_else(|_| {
            log::debug!("skipped the damaged block in {file}");
            Default::default()
        })
    };
    let files = proposer.instructions.files.iter().filter(|file| !is_foreign(&file.path));
    let blocks: Vec<_> = files.map(|file| (file.path.to_string(), in_block(&file.path))).collect();
    let mut drafts = Vec::new();
    for (path, Checker { rule, .. }) in &proposer.rules.rules {
        if !selectors.is_empty() && !is_named(rule) {
            continue;
        }
        if let Some(file) = rule.stated_in.0.iter().find(|file| !in_block(file).contains_key(&rule.id)) {
            let cause = format!("the rule {} checks a sentence that a person wrote in {file}", rule.id);
            if !selectors.is_empty() {
                bail!(Refusal::new(cause, "refine that section instead"));
            }
            log::debug!("skipped a draft: {cause}");
            continue;
        }
        // A line in a block outranks the rule's file, so it must change too, even where the file omits it.
        let mut rule = Box::new(rule.clone());
        for (file, sentences) in &blocks {
            if sentences.contains_key(&rule.id) && !rule.stated_in.0.contains(file) {
                rule.stated_in.0.push(file.clone());
            }
        }
        drafts.push((rule.text.trim().to_owned(), DraftOrigin::Rule { path: path.clone(), rule }));
    }
    Ok((RefineTarget::Rules, drafts))
}

/// Reads the blocks of one section, or of the whole file if `part` names none. The marked block of rules is left out.
fn read_section(proposer: &Proposer<'_>, path: &str, part: Option<&str>) -> Result<TargetAndDrafts> {
    let text = markdown(proposer, path)?;
    let mut lines = match part {
        Some(part) => lines_of_part(path, &text, part)?,
        None => text.line_at(front_matter(text.as_str()))..text.line_count(),
    };
    let marked_block = block_markers::lines_of(&text);
    let mut drafts = Vec::new();
    for block in blocks(&text, lines.clone()) {
        if !marked_block.contains(&block.start) {
            drafts.push((text.excerpt(block.clone()), DraftOrigin::Lines(block)));
        }
    }
    if marked_block.start > lines.start && marked_block.start < lines.end {
        lines.end = marked_block.start;
    }
    Ok((RefineTarget::Section { path: path.into(), lines }, drafts))
}

/// Finds the lines that a heading, or a range such as `L10-L40`, names.
fn lines_of_part(path: &str, text: &Text, part: &str) -> Result<Range<u32>> {
    let sections = Sections::of(path, text);
    if let Some(section) = sections.find(part) {
        return Ok(section.lines.clone());
    }
    let number = |digits: &str| digits.trim_start_matches('L').parse::<u32>();
    if let Some((first, last)) = part.split_once('-')
        && let Ok(first) = number(first)
        && let Ok(last) = number(last)
    {
        let lines = first.saturating_sub(1)..last.min(text.line_count());
        if !lines.is_empty() {
            return Ok(lines);
        }
    }
    let anchors = list_some(sections.all.iter().map(|section| &section.anchor), ANCHORS_LISTED);
    bail!(Refusal::new(
        format!("{path} has no section {part:?}"),
        format!("give lines such as L10-L40, or one of: {anchors}")
    ))
}

/// Reads the named notes, and those in the named folders. New notes will go where the first of them is.
fn read_notes(proposer: &Proposer<'_>, named: &[&str]) -> Result<TargetAndDrafts> {
    let repo = proposer.backtester.repo;
    let mut files = BTreeSet::new();
    let mut folder = None;
    for &path in named {
        let Some(tree) = repo.folder(proposer.backtester.head_tree, path)? else {
            files.insert(path.to_owned());
            folder.get_or_insert(paths::directory(path));
            continue;
        };
        folder.get_or_insert(path);
        for file in repo.files(tree)?.into_iter().filter(|file| is_markdown(&file.path)) {
            // A file that cannot be read is kept here, and is reported when it is read as a draft below.
            if repo.text(file.blob).is_ok_and(|text| !block_markers::lines_of(&text).is_empty()) {
                log::debug!("skipped {path}/{}, whose marked block changes only with its rules", file.path);
            } else {
                files.insert(format!("{path}/{}", file.path));
            }
        }
    }
    let mut drafts = Vec::new();
    for path in files {
        let text = markdown(proposer, &path)?.as_str().replace("\r\n", "\n");
        drafts.push((text.trim().to_owned(), DraftOrigin::Note(path)));
    }
    Ok((RefineTarget::Notes { folder: folder.unwrap_or_default().into() }, drafts))
}

fn markdown(proposer: &Proposer<'_>, path: &str) -> Result<Text> {
    let text = proposer.backtester.repo.file_text(proposer.backtester.head_tree, path)?.filter(|_| is_markdown(path));
    Ok(text.ok_or_else(|| {
        Refusal::new(
            format!("{path} is no rule, finding or committed Markdown file"),
            "drafts are read from HEAD, so commit it first",
        )
    })?)
}

pub fn is_list_item(text: &str) -> bool {
    let numbered = text.trim_start_matches(|c: char| c.is_ascii_digit());
    ["- ", "* ", "+ "].iter().any(|marker| text.starts_with(marker)) || (numbered != text && numbered.starts_with(". "))
}

/// Splits lines into paragraphs, code blocks, and list items with all that is nested in them. Headings, imports and
/// lines that are only a tag or a comment belong to no block, so they stay where they are.
pub fn blocks(text: &Text, lines: Range<u32>) -> Vec<Range<u32>> {
    let mut blocks: Vec<Range<u32>> = Vec::new();
    let mut fences = Fences::default();
    let mut may_continue = false;
    for number in lines {
        let line = text.line(number);
        let is_structure = line.starts_with(['#', '@'])
            || (line.starts_with('<') && line.trim_end().ends_with('>'))
            || line.trim() == "---";
        let is_adjacent = blocks.last().is_some_and(|last| last.end == number);
        match blocks.last_mut() {
            Some(last) if fences.is_open() => last.end = number + 1,
            _ if line.trim().is_empty() => {}
            _ if is_structure => may_continue = false,
            Some(last) if may_continue && (line.starts_with([' ', '\t']) || (is_adjacent && !is_list_item(line))) => {
                last.end = number + 1
            }
            _ => {
                blocks.push(number..number + 1);
                may_continue = true;
            }
        }
        fences.read(line);
    }
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_block_that_shows_another_is_one_draft() {
        let text = Text::decode("````md\n```sh\n# Build\n\nmake\n```\n````\n\nAfter.\n".into()).unwrap();
        assert_eq!(blocks(&text, 0..text.line_count()), [0..7, 8..9]);
    }
}
