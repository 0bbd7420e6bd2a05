//! The repairs that take no judgement: a known fix, or the least deletion that leaves whole sentences.

use std::ops::Range;

use super::guard::continues_the_last;
use super::site::Site;
use crate::domain::defect::{Cause, Edit, Spot};
use crate::domain::{Finding, Text};
use crate::rules::markdown::{Block, BlockKind, Markdown};
use crate::rules::repeats::normalised;

/// A longer sentence says more than where something is.
const MAX_DELETED_WORDS: usize = 24;
/// They join on a second thing or a second order, which may still hold.
const CONJUNCTIONS: [&str; 7] = ["and", "or", "andor", "nor", "but", "then", "plus"];
const JOINERS: [&str; 5] = [", and ", ", or ", ", ", " and ", " or "];

pub struct Draft {
    /// All of the file.
    pub text: String,
    /// What it does, for the log and the commit.
    pub summary: String,
}

/// The item's own fix. Fixing one of two problems on a line makes the other a new finding, so then both are fixed.
pub fn fix<'a>(site: &Site<'_>, others: impl Iterator<Item = &'a Finding>) -> Option<Draft> {
    let (defect, mut edits) = (site.defect, site.defect.fix.clone());
    let shares_a_line = |spot: &Spot| defect.spots.iter().any(|own| own.line == spot.line);
    let neighbours = others.filter(|other| other.path == site.finding.path).filter_map(Finding::defect);
    for other in neighbours.filter(|other| other.cause == Cause::Rule && other.spots.iter().all(shares_a_line)) {
        let both = [&edits[..], &other.fix].concat();
        edits = if Edit::apply(&both, site.text.as_str()).is_some() { both } else { edits };
    }
    let edits: Vec<Edit> =
        edits.into_iter().map(|edit| Edit { text: site.with_line_endings(&edit.text), ..edit }).collect();
    let summary = match &defect.cause {
        Cause::Gone { renamed_to: Some(new), .. } => format!("wrote `{new}` for `{}`", defect.text),
        Cause::Rule => "applied the rule's fix".into(),
        _ => "applied the linter's fix".into(),
    };
    Some(Draft { text: Edit::apply(&edits, site.text.as_str()).filter(|_| !defect.fix.is_empty())?, summary })
}

/// Ways to do without a reference or a repetition.
pub fn removals(site: &Site<'_>) -> Vec<Draft> {
    let prose = Prose { document: Markdown::parse(site.text.as_str()), text: &site.text };
    let draft = |summary: &str, way: &dyn Fn(&Spot) -> Option<Vec<Edit>>| {
        let edits: Vec<Vec<Edit>> = site.defect.spots.iter().map(way).collect::<Option<_>>()?;
        Some(Draft { text: Edit::apply(&edits.concat(), site.text.as_str())?, summary: summary.into() })
    };
    let drafts = match site.defect.cause {
        Cause::Gone { renamed_to: None, .. } => vec![
            draft("reworded the sentence without it", &|spot| Some(vec![prose.without_reference(&spot.bytes)?])),
            draft("deleted what refers to it", &|spot| prose.without_its_sentence(&spot.bytes)),
        ],
        Cause::Repeated { .. } => vec![draft("deleted the copy", &|spot| prose.without_sentences(&spot.bytes))],
        _ => Vec::new(),
    };
    drafts.into_iter().flatten().collect()
}

struct Prose<'a> {
    document: Markdown<'a>,
    text: &'a Text,
}

fn deletion(bytes: Range<usize>) -> Edit {
    Edit { bytes, text: String::new() }
}

impl Prose<'_> {
    /// The link or code span that a name is in.
    fn markup(&self, name: &Range<usize>) -> Range<usize> {
        let link = self.document.links.iter().map(|link| &link.whole).find(|whole| whole.contains(&name.start));
        link.or(self.document.code_span_at(name.start)).unwrap_or(name).clone()
    }

    fn sentence(&self, offset: usize) -> Option<(&Block, Range<usize>)> {
        let block = self.document.block_at(offset)?;
        Some((block, self.document.sentences(block).into_iter().find(|sentence| sentence.contains(&offset))?))
    }

    /// Takes a name out of an aside or a list of names, or takes the link off its words.
    fn without_reference(&self, name: &Range<usize>) -> Option<Edit> {
        let (source, whole) = (self.text.as_str(), self.markup(name));
        let (_, sentence) =
            self.sentence(whole.start).filter(|(block, _)| !matches!(block.kind, BlockKind::Code(_)))?;
        if let Some(at) = source[name.clone()].find('#').filter(|&at| at > 0) {
            return Some(deletion(name.start + at..name.end));
        }
        let (before, after) = (&source[sentence.start..whole.start], source.get(whole.end..sentence.end)?);
        let aside = [" (", " (see ", " (in ", " (e.g. ", " (e.g., "].into_iter().find(|lead| before.ends_with(lead));
        if let Some(lead) = aside.filter(|_| after.starts_with(')')) {
            return Some(deletion(whole.start - lead.len()..whole.end + 1));
        }
        let left =
            JOINERS.into_iter().find(|joiner| before.strip_suffix(joiner).is_some_and(|rest| rest.ends_with('`')));
        let right =
            JOINERS.into_iter().find(|joiner| after.strip_prefix(joiner).is_some_and(|rest| rest.starts_with('`')));
        let is_bare_name = !source[whole.clone()].contains(' ');
        match (left, right) {
            (Some(joiner), _) if is_bare_name => Some(deletion(whole.start - joiner.len()..whole.end)),
            (None, Some(joiner)) if is_bare_name => Some(deletion(whole.start..whole.end + joiner.len())),
            _ => {
                let (label, _) = source[whole.clone()].strip_prefix('[')?.rsplit_once("](")?;
                let stands_alone = self.without_its_sentence(name).is_none() && !label.contains(['.', '/', '`']);
                stands_alone.then(|| Edit { bytes: whole, text: label.into() })
            }
        }
    }

    /// Only one short clause that refers to nothing else, a command on its own, or a row that is about the name.
    fn without_its_sentence(&self, name: &Range<usize>) -> Option<Vec<Edit>> {
        let (source, whole) = (self.text.as_str(), self.markup(name));
        let (block, sentence) = self.sentence(whole.start)?;
        let rest = [&source[sentence.start..whole.start], source.get(whole.end..sentence.end)?].concat();
        match &block.kind {
            BlockKind::Cell(row) => {
                let is_first = source[row.start..block.bytes.start].trim_matches([' ', '|']).is_empty();
                (is_first && rest.trim().is_empty()).then(|| vec![self.without_lines(row)])
            }
            BlockKind::Code(_) => {
                let is_continued = source[..sentence.start].trim_end().ends_with('\\');
                let is_alone = !is_continued && !rest.contains(['&', '|', ';']) && !rest.ends_with('\\');
                let lines = self.document.sentences(block);
                let has_others = lines.iter().any(|line| *line != sentence && !source[line.clone()].starts_with('#'));
                let above = lines.iter().rfind(|line| line.end < sentence.start).filter(|line| {
                    source[line.start..].starts_with('#') && source[line.end..sentence.start].matches('\n').count() == 1
                });
                (is_alone && has_others)
                    .then(|| vec![self.without_lines(&(above.unwrap_or(&sentence).start..sentence.end))])
            }
            _ if rest.contains(['`', ';', '—'])
                || rest.contains("](")
                || normalised(&rest).split(' ').any(|word| CONJUNCTIONS.contains(&word))
                || rest.split_whitespace().count() > MAX_DELETED_WORDS =>
            {
                None
            }
            _ => self.without_sentences(&sentence),
        }
    }

    /// `None` unless the text is whole sentences that nothing after them leans on.
    fn without_sentences(&self, bytes: &Range<usize>) -> Option<Vec<Edit>> {
        let source = self.text.as_str();
        let overlaps = |other: &Range<usize>| other.start < bytes.end && bytes.start < other.end;
        let edit = |block: &Block| {
            let sentences = self.document.sentences(block);
            let (first, last) = (sentences.iter().position(overlaps)?, sentences.iter().rposition(overlaps)?);
            let (start, end) = (sentences[first].start, sentences[last].end);
            let beyond = [source.get(start..bytes.start), source.get(bytes.end..end)].map(Option::unwrap_or_default);
            let is_whole =
                normalised(&beyond.concat()).is_empty() && !source[..end].trim_end_matches('*').ends_with(':');
            let is_balanced = source[start..end].matches("**").count().is_multiple_of(2);
            if !is_whole || !is_balanced || !matches!(block.kind, BlockKind::Paragraph | BlockKind::Quote) {
                return None;
            }
            match (first.checked_sub(1), sentences.get(last + 1)) {
                (_, Some(next)) => (!continues_the_last(&source[next.clone()])).then(|| deletion(start..next.start)),
                (Some(previous), None) => Some(deletion(sentences[previous].end..end)),
                (None, None) => (!self.has_children(block)).then(|| self.without_lines(&block.bytes)),
            }
        };
        self.document.blocks.iter().filter(|block| overlaps(&block.bytes)).map(edit).collect()
    }

    fn has_children(&self, block: &Block) -> bool {
        let indent = |line: u32| self.text.line(line).chars().take_while(|c| c.is_whitespace()).count();
        let mut later = self.text.line_at(block.bytes.end - 1) + 1..self.text.line_count();
        let next = later.find(|&line| !self.text.line(line).trim().is_empty());
        next.is_some_and(|next| indent(next) > indent(self.text.line_at(block.bytes.start)))
    }

    /// Deletes whole lines, and one of the blank lines around them if there would be two.
    fn without_lines(&self, bytes: &Range<usize>) -> Edit {
        let (mut first, mut end) = (self.text.line_at(bytes.start), self.text.line_at(bytes.end - 1) + 1);
        let is_blank = |line: u32| self.text.line(line).trim().is_empty();
        match first.checked_sub(1) {
            Some(above) if is_blank(above) && end == self.text.line_count() => first = above,
            above if above.is_none_or(is_blank) && is_blank(end) => end += 1,
            _ => {}
        }
        deletion(self.text.offset(first)..self.text.offset(end))
    }
}
