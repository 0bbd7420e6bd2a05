//! The sections of a file: what lies under each heading in Markdown, and each definition in code.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::domain::{Text, paths};
use crate::instructions::markdown::{BlockKind, Markdown};
use crate::syntax::outline::{Definition, Outline, definitions_around};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    /// A heading's anchor as a forge makes it (`running-tests`), or a definition's name (`Cart.total`).
    pub anchor: String,
    /// The lines of the heading and of all that is nested under it, counted from 0.
    pub lines: Range<u32>,
}

/// The sections of one file. Each comes before those inside it.
#[derive(Clone, Default)]
pub struct Sections {
    pub all: Vec<Section>,
    line_count: u32,
}

pub fn is_markdown(path: &str) -> bool {
    matches!(paths::extension(path), "md" | "mdc" | "mdx" | "markdown" | "cursorrules" | "windsurfrules" | "clinerules")
}

impl Sections {
    pub fn of(path: &str, text: &Text) -> Self {
        Self::with(path, text, || Outline::parse(path, text).map(|outline| outline.definitions()).unwrap_or_default())
    }

    /// Returns the anchor of the innermost section around each line. It parses no more than it must.
    pub fn anchors_at(path: &str, text: &Text, lines: &[u32]) -> Vec<Option<String>> {
        let wanted = Vec::from_iter(BTreeSet::from_iter(lines).into_iter().map(|&line| line..line + 1));
        let sections = LazyCell::new(|| Self::with(path, text, || definitions_around(path, text, &wanted)));
        lines.iter().map(|&line| sections.anchor_at(line).map(str::to_owned)).collect()
    }

    fn with(path: &str, text: &Text, definitions: impl FnOnce() -> Vec<Definition>) -> Self {
        if is_markdown(path) {
            return Self::of_markdown(&Markdown::parse(text.as_str()), text);
        }
        let all =
            definitions().into_iter().map(|Definition { name, lines, .. }| Section { anchor: name, lines }).collect();
        Self { all, line_count: text.line_count() }
    }

    pub fn of_markdown(document: &Markdown<'_>, text: &Text) -> Self {
        let mut all: Vec<Section> = Vec::new();
        // The level and the index of each section that has not ended yet.
        let mut open: Vec<(usize, usize)> = Vec::new();
        let mut uses: BTreeMap<String, usize> = BTreeMap::new();
        for block in &document.blocks {
            let BlockKind::Heading(level, title) = &block.kind else { continue };
            let line = text.line_at(block.bytes.start);
            while let Some((_, index)) = open.pop_if(|(outer, _)| *outer >= *level) {
                all[index].lines.end = line;
            }
            // A forge numbers the anchors of headings that read the same.
            let slug = slug(title);
            let earlier = uses.entry(slug.clone()).or_default();
            let anchor = if *earlier == 0 { slug } else { format!("{slug}-{earlier}") };
            *earlier += 1;
            open.push((*level, all.len()));
            all.push(Section { anchor, lines: line..text.line_count() });
        }
        Self { all, line_count: text.line_count() }
    }

    /// Returns the section with an anchor, or with a heading that gives it.
    pub fn find(&self, name: &str) -> Option<&Section> {
        let slug = slug(name.trim_start_matches('#'));
        self.all.iter().find(|section| section.anchor == name || section.anchor == slug)
    }

    /// Returns the innermost section around a line.
    pub fn at(&self, line: u32) -> Option<&Section> {
        let started = self.all.partition_point(|section| section.lines.start <= line);
        self.all[..started].iter().rfind(|section| section.lines.contains(&line))
    }

    pub fn anchor_at(&self, line: u32) -> Option<&str> {
        self.at(line).map(|section| section.anchor.as_str())
    }

    /// Returns the lines around a line that are in the same section, and in none nested in it.
    pub fn own_lines(&self, line: u32) -> Range<u32> {
        let mut own = self.at(line).map_or(0..self.line_count, |section| section.lines.clone());
        for other in self.all.iter().filter(|section| !section.lines.contains(&line)) {
            if other.lines.end <= line {
                own.start = own.start.max(other.lines.end);
            } else {
                own.end = own.end.min(other.lines.start);
            }
        }
        own
    }
}

fn slug(title: &str) -> String {
    let kept = title.trim().chars().filter(|&c| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_'));
    kept.flat_map(char::to_lowercase).map(|c| if c == ' ' { '-' } else { c }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headings_nest_and_get_the_anchors_of_a_forge() {
        let source = "intro\n# Build & `test`\n```\n# no\n```\n## Notes\nx\n\nNotes\n=====\ny\n";
        let sections = Sections::of("a.md", &Text::decode(source.into()).unwrap());
        let found: Vec<_> = sections.all.iter().map(|section| (&*section.anchor, section.lines.clone())).collect();
        assert_eq!(found, [("build--test", 1..8), ("notes", 5..8), ("notes-1", 8..11)]);
        assert_eq!([0, 3, 6].map(|line| sections.own_lines(line)), [0..1, 1..5, 5..8]);
        assert_eq!(sections.find("## Notes"), sections.at(6));
    }
}
