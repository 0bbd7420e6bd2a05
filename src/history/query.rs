//! A question for a tally: how often were these constructs written, in this part of the repository?

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::OnceLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::landed::Addition;
use super::tally::{Probe, Sight};
use crate::cache::Key;
use crate::domain::paths::Area;
use crate::domain::{Construct, Language};
use crate::syntax::{self, Document};

#[derive(Serialize, Deserialize)]
pub struct Query {
    constructs: Vec<Construct>,
    area: Option<Area>,
    #[serde(skip)]
    hint: OnceLock<Regex>,
}

impl Query {
    pub fn new(constructs: BTreeSet<Construct>, area: Option<Area>) -> Self {
        Self { constructs: Vec::from_iter(constructs), area, hint: OnceLock::new() }
    }

    fn hinted_lines(&self, sight: &Sight<'_>) -> impl Iterator<Item = u32> {
        let hint = self.hint.get_or_init(|| syntax::hint(&self.constructs));
        let lines = sight.lines.iter().flat_map(|range| range.start..range.end.min(sight.text.line_count()));
        lines.filter(|&line| hint.is_match(sight.text.line(line)))
    }
}

impl Probe for Query {
    fn key(&self) -> Key {
        Key::of(self)
    }

    fn covers(&self, addition: &Addition) -> bool {
        let (path, language) = (&addition.version.path, Language::of(&addition.version.path));
        self.constructs.iter().any(|construct| construct.language == language)
            && (addition.is_new_file || self.needs_parsing())
            && self.area.is_none_or(|area| area == Area::of(path))
    }

    fn needs_parsing(&self) -> bool {
        !self.constructs.iter().any(syntax::is_file_trait)
    }

    fn leads(&self, sight: &Sight<'_>) -> usize {
        self.hinted_lines(sight).count()
    }

    fn hits(&self, sight: &Sight<'_>) -> usize {
        if !self.needs_parsing() {
            let has_trait =
                || syntax::file_traits(sight.path, sight.text).iter().any(|one| self.constructs.contains(one));
            return usize::from(sight.is_new && has_trait());
        }
        let lines: Vec<Range<u32>> = self.hinted_lines(sight).map(|line| line..line + 1).collect();
        let mut found = Document::around(sight.path, sight.text, &lines).constructs(&lines);
        found.retain(|one| self.constructs.contains(&one.construct));
        found.dedup_by_key(|one| one.line);
        found.len()
    }
}
