//! Trying a check against history: does it catch what people corrected, and leave alone what they accepted?

use std::collections::BTreeSet;
use std::ops::Range;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ALL_LINES, Checker, File};
use crate::cache::{Key, Memo};
use crate::domain::words::{count, grouped};
use crate::domain::{Change, Correction, Count, Oid, Text, Verdict, spelled_enum};
use crate::git::Repo;
use crate::history::{Addition, Footprint, Generated, History, Probe, Sight, Tally};

/// Fewer later corrections than this prove nothing.
const MIN_LATER: usize = 3;
/// In a hunk that removes more lines than this for each hit, the hits died with their surroundings.
const MAX_LINES_PER_HIT: usize = 6;
/// People have made a construct their style when they wrote it this often, and ten times for each correction.
const HOUSE_STYLE: usize = 20;

spelled_enum! {
    pub enum Outcome {
        Validated = "validated",
        TooEarly = "too_early",
        /// It misses too many of the later corrections.
        Weak = "weak",
        Noisy = "noisy",
        Refuted = "refuted",
        Unchecked = "unchecked",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Backtest {
    pub verdict: Outcome,
    pub reason: String,
    /// Corrections that were about a match, and the lines that they removed for it.
    pub caught: usize,
    pub caught_lines: usize,
    /// Corrections in which a match merely died with the code around it, or stayed.
    pub incidental: usize,
    /// The corrections of this kind after the earliest 60% of changes, and how many of them were caught.
    pub later: usize,
    pub later_caught: usize,
    pub merged: Count,
    pub people: Count,
    pub at_head: Count,
}

impl Backtest {
    pub fn catches_enough(&self, percent: usize) -> bool {
        self.later >= MIN_LATER && self.later_caught * 100 > self.later * percent
    }

    pub fn lines(&self) -> Vec<String> {
        let Self { merged, people, at_head, .. } = self;
        let mut lines = vec![format!("Backtest: {}: {}.", self.verdict.as_str().replace('_', " "), self.reason)];
        if self.verdict != Outcome::Unchecked {
            lines.push(format!(
                "Caught {}; {} of the {} later ones.",
                count(self.caught, "correction"),
                self.later_caught,
                grouped(self.later)
            ));
            lines.push(format!("Against: {merged} hits in merged agent work, {people} by people; {at_head} at HEAD."));
        }
        lines
    }
}

/// Splits corrections into those of the earliest 60% of their changes, and the rest.
pub fn split<'c>(corrections: &[&'c Correction]) -> (Vec<&'c Correction>, Vec<&'c Correction>) {
    let mut sorted = corrections.to_vec();
    sorted.sort_by_key(|one| (one.at, one.id));
    let mut seen = BTreeSet::new();
    let changes: Vec<Change> = sorted.iter().map(|one| one.change).filter(|change| seen.insert(*change)).collect();
    let early: BTreeSet<&Change> = changes.iter().take((changes.len() * 3 / 5).max(1)).collect();
    sorted.into_iter().partition(|one| early.contains(&one.change))
}

pub struct Trial<'a> {
    pub repo: &'a Repo,
    pub history: &'a History,
    pub head_tree: Oid,
    /// Every known correction, the ledger's included.
    pub corrections: &'a [&'a Correction],
    pub min_catch_percent: usize,
}

impl Trial<'_> {
    /// `of_its_kind` is a finding's evidence. Without one, the kind is whatever the check matches.
    pub fn run(&self, checker: &Checker, of_its_kind: Option<&[&Correction]>) -> Backtest {
        let evidence: BTreeSet<_> = of_its_kind.into_iter().flatten().map(|one| one.id).collect();
        let relevant = self.corrections.par_iter().filter(|one| {
            one.verdict == Verdict::Correction || evidence.contains(&one.id) || checker.is_about_new_files()
        });
        let matched: Vec<(&Correction, usize)> = relevant
            .filter_map(|&one| Some((one, self.removed_hits(checker, one, evidence.contains(&one.id))?)))
            .collect();
        let caught: Vec<&Correction> =
            matched.iter().filter(|(_, removed)| *removed > 0).map(|(one, _)| *one).collect();
        let caught_ids: BTreeSet<_> = caught.iter().map(|one| one.id).collect();
        // A hunk that rewrote a whole block is a correction of no one kind.
        let is_targeted =
            |one: &&Correction| one.before.lines().count() <= MAX_LINES_PER_HIT || caught_ids.contains(&one.id);
        let (_, later) =
            split(&of_its_kind.map_or_else(|| matched.iter().map(|(one, _)| *one).collect(), <[_]>::to_vec));
        let later: Vec<&Correction> = later.into_iter().filter(is_targeted).collect();
        let (merged, people) = self.accepted(checker, &caught);
        let mut result = Backtest {
            verdict: Outcome::Unchecked,
            reason: String::new(),
            caught: caught.len(),
            caught_lines: matched.iter().map(|(_, removed)| removed).sum(),
            incidental: matched.len() - caught.len(),
            later: later.len(),
            later_caught: later.iter().filter(|one| caught_ids.contains(&one.id)).count(),
            merged,
            people,
            at_head: self.at_head(checker),
        };
        (result.verdict, result.reason) = self.judge(checker, &result, !evidence.is_empty());
        result
    }

    fn judge(&self, checker: &Checker, result: &Backtest, has_evidence: bool) -> (Outcome, String) {
        let Backtest { caught, caught_lines, incidental, later, later_caught, .. } = *result;
        let (merged, people) = (result.merged.count, result.people.count);
        match () {
            () if !checker.is_checked() => {
                (Outcome::Unchecked, "the rule has no check, so a person must review for it".into())
            }
            () if people >= HOUSE_STYLE.max(10 * caught_lines).max(merged) && merged >= caught_lines => {
                (Outcome::Refuted, format!("it is the house style: people wrote {}", result.people))
            }
            () if (has_evidence && caught == 0) || (!has_evidence && incidental >= MIN_LATER.max(4 * caught)) => {
                (Outcome::Refuted, "the corrections were not about what it matches".into())
            }
            () if caught > 0 && merged + people > caught_lines => {
                (Outcome::Noisy, "the correction is real, but most hits are accepted code".into())
            }
            () if later < MIN_LATER => (
                Outcome::TooEarly,
                format!("{} to judge it on; {MIN_LATER} are needed", count(later, "later correction")),
            ),
            () if result.catches_enough(self.min_catch_percent) => {
                (Outcome::Validated, format!("it catches {later_caught} of {later} later corrections"))
            }
            () => (Outcome::Weak, format!("it catches only {later_caught} of {later} later corrections")),
        }
    }

    /// How many hits an edit removed on purpose. `None` if the check matches nothing that the edit touched.
    fn removed_hits(&self, checker: &Checker, edit: &Correction, is_evidence: bool) -> Option<usize> {
        if checker.is_about_paths() {
            let footprint = self.history.footprints.get(&edit.change).filter(|_| is_evidence)?;
            return breaks(checker, &footprint.by_agent, &footprint.cut_by_agent).then_some(1);
        }
        let excerpt = Text::decode(edit.before.clone().into()).ok()?;
        let is_lead =
            checker.is_about_new_files() || checker.leads(&File::new(&edit.path, &excerpt, &[ALL_LINES], false)) > 0;
        let [(old, removed), (new, added)] = (checker.covers(&edit.path) && is_lead).then(|| sides(self.repo, edit))?;
        let hits = |text, lines: &Range<u32>| {
            checker.hits(&File::new(&edit.path, text, std::slice::from_ref(lines), checker.is_about_new_files())).len()
        };
        let before = Some(hits(&old, &removed)).filter(|&before| before > 0)?;
        let gone = before.saturating_sub(hits(&new, &added));
        let is_resave = edit.verdict != Verdict::Correction;
        (is_resave || !checker.is_about_new_files()).then_some(if removed.len() <= gone * MAX_LINES_PER_HIT {
            gone
        } else {
            0
        })
    }

    fn at_head(&self, checker: &Checker) -> Count {
        let files = Addition::whole_tree(self.repo, self.head_tree, &Generated::load(self.repo, self.head_tree));
        Tally::of(&Memo::unused(self.repo), &files, &[checker])[0].usage().people
    }

    /// Hits on the agent's work that was merged, and on people's.
    fn accepted(&self, checker: &Checker, caught: &[&Correction]) -> (Count, Count) {
        if checker.is_about_paths() {
            let corrected: BTreeSet<Change> = caught.iter().map(|one| one.change).collect();
            let changes = self.history.footprints.iter().filter(|(change, _)| !corrected.contains(change));
            let (agent, people): (Vec<&Footprint>, Vec<&Footprint>) =
                changes.map(|(_, one)| one).partition(|one| !one.by_agent.is_empty());
            let merged = agent.iter().filter(|one| breaks(checker, &one.touched, &one.cut_by_agent)).count();
            return (
                Count::exact(merged),
                Count::exact(people.iter().filter(|one| breaks(checker, &one.touched, &one.cut_by_people)).count()),
            );
        }
        let usage = Tally::of(&Memo::unused(self.repo), &self.history.additions, &[checker])[0].usage();
        (usage.merged, usage.people)
    }
}

/// The file before and after an edit, each with the edit's lines. Once the commits are gone, the excerpts stand in.
pub fn sides(repo: &Repo, edit: &Correction) -> [(Text, Range<u32>); 2] {
    let side = |blob: Option<Oid>, first: u32, excerpt: &str| {
        let length = if excerpt.is_empty() { 0 } else { excerpt.split('\n').count() as u32 };
        match blob.and_then(|blob| repo.text(blob).ok()) {
            Some(text) => (text, first.saturating_sub(1)..first.saturating_sub(1).saturating_add(length)),
            None => (Text::decode(format!("{excerpt}\n").into()).unwrap_or_default(), 0..length),
        }
    };
    [side(edit.old_blob, edit.old_line, &edit.before), side(edit.new_blob, edit.line, &edit.after)]
}

pub(super) fn breaks(checker: &Checker, touched: &[std::sync::Arc<str>], existing: &[std::sync::Arc<str>]) -> bool {
    let (touched, existing): (Vec<&str>, Vec<&str>) =
        (touched.iter().map(|path| &**path).collect(), existing.iter().map(|path| &**path).collect());
    !checker.path_hits(&touched, &existing).is_empty()
}

impl Probe for Checker {
    fn key(&self) -> Key {
        Key::of(&format!("{:?}", self.rule))
    }

    fn covers(&self, addition: &Addition) -> bool {
        self.is_checked()
            && !self.is_about_paths()
            && (addition.is_new_file || !self.is_about_new_files())
            && self.covers(&addition.version.path)
    }

    fn needs_parsing(&self) -> bool {
        self.needs_parsing()
    }

    fn leads(&self, sight: &Sight<'_>) -> usize {
        self.leads(&File::new(sight.path, sight.text, sight.lines, sight.is_new))
    }

    fn hits(&self, sight: &Sight<'_>) -> usize {
        self.unwaived_hits(&File::new(sight.path, sight.text, sight.lines, sight.is_new))
    }
}
