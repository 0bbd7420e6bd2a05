//! The probe that counts a habit: how often were these constructs written, in this part of the repository?

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::OnceLock;

use regex::Regex;

use super::accepted_lines::{AddedLines, Addition};
use super::tally::Probe;
use crate::cache::Key;
use crate::domain::paths::Area;
use crate::domain::{Construct, Language};
use crate::syntax::{self, Document};

pub struct ConstructProbe {
    constructs: Vec<Construct>,
    area: Option<Area>,
    /// See [`syntax::hint`]. It is compiled only if a memo does not have the answer.
    hint: OnceLock<Regex>,
}

impl ConstructProbe {
    pub fn new(constructs: BTreeSet<Construct>, area: Option<Area>) -> Self {
        Self { constructs: constructs.into_iter().collect(), area, hint: OnceLock::new() }
    }

    /// The added lines that may have one of the constructs.
    fn lead_lines(&self, added: &AddedLines<'_>) -> impl Iterator<Item = u32> {
        let hint = self.hint.get_or_init(|| syntax::hint(&self.constructs));
        let lines = added.lines.iter().flat_map(|range| range.start..range.end.min(added.text.line_count()));
        lines.filter(|&line| hint.is_match(added.text.line(line)))
    }
}

impl Probe for ConstructProbe {
    fn key(&self) -> Key {
        Key::of(&(&self.constructs, self.area))
    }

    fn covers(&self, addition: &Addition) -> bool {
        let path = &addition.version.path;
        let language = Language::of(path);
        self.constructs.iter().any(|construct| construct.language == language)
            && (addition.is_new_file || self.needs_parsing())
            && self.area.is_none_or(|area| area == Area::of(path))
    }

    /// The traits of a new file, such as its line endings, are the only constructs that need no parsing.
    fn needs_parsing(&self) -> bool {
        !self.constructs.iter().any(syntax::is_file_trait)
    }

    fn leads(&self, added: &AddedLines<'_>) -> usize {
        self.lead_lines(added).count()
    }

    fn hits(&self, added: &AddedLines<'_>) -> usize {
        if !self.needs_parsing() {
            let has_trait = added.is_new
                && syntax::file_traits(added.path, added.text).iter().any(|found| self.constructs.contains(found));
            return usize::from(has_trait);
        }
        let lines: Vec<Range<u32>> = self.lead_lines(added).map(|line| line..line + 1).collect();
        let mut occurrences = Document::around(added.path, added.text, &lines).constructs(&lines);
        occurrences.retain(|occurrence| self.constructs.contains(&occurrence.construct));
        occurrences.dedup_by_key(|occurrence| occurrence.line);
        occurrences.len()
    }
}
