//! Reading the drafts that the arguments name: rules, the blocks of one section, or whole notes.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Result, bail};

use super::bundle::{Named, Origin, Target};
use crate::domain::{Refusal, Text, paths};
use crate::instructions::block_markers;
use crate::instructions::loading::is_foreign;
use crate::instructions::markdown::{Fences, front_matter};
use crate::instructions::sections::{Sections, is_markdown};
use crate::propose::Proposer;
use crate::rules::file::block;
use crate::rules::{Checker, Rule};

type Drafts = (Target, Vec<(String, Origin)>);

pub fn read(known: &Proposer<'_>, named: &[Named<'_>]) -> Result<Drafts> {
    let paths: Vec<(&String, &Option<String>)> = named
        .iter()
        .filter_map(|one| if let Named::Path { path, part } = one { Some((path, part)) } else { None })
        .collect();
    let is_instructions = |path: &str| known.instructions.files.iter().any(|file| &*file.path == path);
    let is_section = |&(path, part): &(&String, &Option<String>)| part.is_some() || is_instructions(path);
    match paths[..] {
        [] => rules(known, named),
        [one] if named.len() == 1 && is_section(&one) => section(known, one.0, one.1.as_deref()),
        _ if paths.len() == named.len() && !paths.iter().any(is_section) => {
            notes(known, paths.iter().map(|(path, _)| path.as_str()))
        }
        _ => bail!(Refusal::new(
            "one run takes rules, one section, or notes, and not a mixture",
            "run refine once for each"
        )),
    }
}

fn rules(known: &Proposer<'_>, named: &[Named<'_>]) -> Result<Drafts> {
    let is_named = |rule: &Rule| {
        named.iter().any(|one| match one {
            Named::Rule((_, checker)) => checker.rule.id == rule.id,
            Named::Finding(item) => Some(item.finding.id) == rule.finding,
            Named::Path { .. } => false,
        })
    };
    let in_block = |file: &str| {
        known.instructions.text(file).and_then(|text| block::sentences(file, &text).ok()).unwrap_or_default()
    };
    let files = known.instructions.files.iter().filter(|file| !is_foreign(&file.path));
    let blocks: Vec<_> = files.map(|file| (file.path.to_string(), in_block(&file.path))).collect();
    let mut drafts = Vec::new();
    for (path, Checker { rule, .. }) in
        known.rules.rules.iter().filter(|(_, checker)| named.is_empty() || is_named(&checker.rule))
    {
        match rule.stated_in.0.iter().find(|file| !in_block(file).contains_key(&rule.id)) {
            None => {
                // A line in a block outranks the rule's file, so it must change too, even where the file omits it.
                let mut rule = Box::new(rule.clone());
                for (file, sentences) in &blocks {
                    if sentences.contains_key(&rule.id) && !rule.stated_in.0.contains(file) {
                        rule.stated_in.0.push(file.clone());
                    }
                }
                drafts.push((rule.text.trim().to_owned(), Origin::Rule { path: path.clone(), rule }));
            }
            Some(_) if named.is_empty() => {}
            Some(file) => bail!(Refusal::new(
                format!("the rule {} checks a sentence that a person wrote in {file}", rule.id),
                "refine that section instead"
            )),
        }
    }
    Ok((Target::Rules, drafts))
}

fn section(known: &Proposer<'_>, path: &str, part: Option<&str>) -> Result<Drafts> {
    let text = markdown(known, path)?;
    let sections = Sections::of(path, &text);
    let numbered = part.and_then(|part| {
        let (first, last) = part.split_once('-')?;
        let number = |text: &str| text.trim_start_matches('L').parse::<u32>().ok();
        Some(number(first)?.saturating_sub(1)..number(last)?.min(text.line_count())).filter(|lines| !lines.is_empty())
    });
    let lines = match part {
        None => text.line_at(front_matter(text.as_str()))..text.line_count(),
        Some(part) => sections.find(part).map(|section| section.lines.clone()).or(numbered).ok_or_else(|| {
            let anchors = crate::domain::words::list_some(sections.all.iter().map(|section| &section.anchor), 12);
            Refusal::new(
                format!("{path} has no section {part:?}"),
                format!("give lines such as L10-L40, or one of: {anchors}"),
            )
        })?,
    };
    let ours = block_markers::lines_of(&text);
    let mut blocks = blocks(&text, lines.clone());
    blocks.retain(|block| !ours.contains(&block.start));
    let drafts = blocks.into_iter().map(|block| (text.excerpt(block.clone()), Origin::Lines(block)));
    let end = if ours.start > lines.start && ours.start < lines.end { ours.start } else { lines.end };
    Ok((Target::Section { path: path.into(), lines: lines.start..end }, drafts.collect()))
}

fn notes<'a>(known: &Proposer<'_>, named: impl Iterator<Item = &'a str>) -> Result<Drafts> {
    let (repo, tree) = (known.trial.repo, known.trial.head_tree);
    let (mut files, mut folder) = (BTreeSet::new(), None);
    for path in named {
        match repo.folder(tree, path)? {
            Some(inside) => {
                // The marked block changes only with its rules.
                let has_block = |blob| repo.text(blob).is_ok_and(|text| !block_markers::lines_of(&text).is_empty());
                let inside =
                    repo.files(inside)?.into_iter().filter(|file| is_markdown(&file.path) && !has_block(file.blob));
                files.extend(inside.map(|file| format!("{path}/{}", file.path)));
                folder = folder.or(Some(path));
            }
            None => {
                files.insert(path.to_owned());
                folder = folder.or(Some(paths::directory(path)));
            }
        }
    }
    let draft = |path: String| {
        Ok((markdown(known, &path)?.as_str().replace("\r\n", "\n").trim().to_owned(), Origin::Note(path)))
    };
    Ok((
        Target::Notes { folder: folder.unwrap_or_default().into() },
        files.into_iter().map(draft).collect::<Result<_>>()?,
    ))
}

fn markdown(known: &Proposer<'_>, path: &str) -> Result<Text> {
    let text = known.trial.repo.file_text(known.trial.head_tree, path)?.filter(|_| is_markdown(path));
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

/// Paragraphs, code blocks, and list items with all that is nested in them. Headings, imports and lines that are only a
/// tag or a comment are the frame, and stay where they are.
pub fn blocks(text: &Text, lines: Range<u32>) -> Vec<Range<u32>> {
    let (mut blocks, mut fences): (Vec<Range<u32>>, _) = (Vec::new(), Fences::default());
    let mut may_continue = false;
    for number in lines {
        let line = text.line(number);
        let is_frame = line.starts_with(['#', '@'])
            || (line.starts_with('<') && line.trim_end().ends_with('>'))
            || line.trim() == "---";
        let is_adjacent = blocks.last().is_some_and(|last| last.end == number);
        match blocks.last_mut() {
            Some(last) if fences.is_open() => last.end = number + 1,
            _ if line.trim().is_empty() => {}
            _ if is_frame => may_continue = false,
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
