//! What the sections of the web page are made from.

use super::markup::Links;
use crate::agenda::{Agenda, Filter, FindingStore};
use crate::domain::{Forge, Timestamp};
use crate::rules::Rule;
use crate::rules::outcome::effect::Effect;

pub struct HtmlReport<'a> {
    /// The repository, as its team calls it.
    pub name: &'a str,
    pub forge: Option<&'a Forge>,
    /// HEAD's commit date. The page holds no clock time, so the same inputs give the same bytes.
    pub at: Timestamp,
    pub store: &'a FindingStore,
    pub agenda: &'a Agenda<'a>,
    pub filter: &'a Filter,
    pub rules: &'a [RuleRecord<'a>],
    /// Whether to lift the caps that keep the page small.
    pub show_all: bool,
}

pub struct RuleRecord<'a> {
    pub rule: &'a Rule,
    pub file: &'a str,
    pub arrived: Option<Timestamp>,
    /// A rule without a check has no measured effect.
    pub effect: Option<Effect>,
}

impl HtmlReport<'_> {
    pub(super) fn links(&self) -> Links<'_> {
        Links(self.forge)
    }

    /// Returns how many entries a list may show: `most`, unless all were asked for.
    pub(super) fn cap(&self, most: usize) -> usize {
        if self.show_all { usize::MAX } else { most }
    }
}
