//! Trying a check against history: does it catch what had to be fixed, and leave alone what was accepted?

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cache::{Key, Memo};
use crate::domain::paths::Area;
use crate::domain::words::grouped;
use crate::domain::{Change, Correction, Count, Finding, Language, Oid, Subject, Text, Verdict, spelled_enum};
use crate::git::Repo;
use crate::history::{AddedLines, Addition, Generated, History, Probe, Tally};
use crate::rules::check::checker::{ALL_LINES, Checker, File};

/// Fewer later corrections than this prove nothing.
const MIN_LATER: usize = 3;
/// An edit that removes more lines than this for each hit was about the code around the hits, and not about them.
const MAX_LINES_PER_HIT: usize = 6;
/// A construct is the house style if people wrote it this often, and at least ten times for each corrected line.
const HOUSE_STYLE: usize = 20;
const BESIDE_THE_POINT: &str = "the fixes were not about what it matches";

spelled_enum! {
    pub enum BacktestVerdict {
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
    pub verdict: BacktestVerdict,
    pub reason: String,
    /// Fixes of any kind that were about a match, and the lines that they removed for it.
    pub caught: usize,
    pub caught_lines: usize,
    /// Fixes in which a match was only deleted with the code around it, or stayed.
    pub incidental: usize,
    /// The fixes of this kind after the earliest 60% of changes, and how many of them were caught.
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
        if self.verdict == BacktestVerdict::Unchecked {
            return lines;
        }
        lines.push(match self.caught {
            0 => "The check matches nothing that had to be fixed.".into(),
            caught => format!("The check would have caught {}.", fixes(caught)),
        });
        lines
            .push(format!("Hits in merged work: {merged} by agents, and {people} by people. Hits at HEAD: {at_head}."));
        lines
    }
}

/// What a finding's detector counted. A check that looks for the same thing is judged on these, and nothing is counted
/// a second time.
#[derive(Clone, Copy)]
pub struct FindingCounts {
    /// The lines that fixes removed. For a finding about paths, the changes that were fixed.
    pub fixed: usize,
    pub merged: Count,
    pub people: Count,
}

impl FindingCounts {
    /// `None` for a finding that does not count what a check would flag.
    pub fn of(finding: &Finding) -> Option<Self> {
        let fixed = match finding.subject {
            // A finding from an earlier release has no count of lines, and each piece of its evidence removed one.
            Subject::Habit { removed_lines: 0, .. } => finding.evidence.len(),
            Subject::Habit { removed_lines, .. } => removed_lines,
            Subject::Restored { .. } | Subject::Companion { .. } => finding.occasions,
            _ => return None,
        };
        let (merged, people) =
            finding.against.as_ref().map(|against| (against.merged, against.people)).unwrap_or_default();
        Some(Self { fixed, merged, people })
    }

    /// The reason, if accepted work shows that nobody minds what the check flags. People who break a rule that the team
    /// wrote down show no such thing, so a rule whose `stated_in` names a file is never the house style.
    fn house_style(self, checker: &Checker) -> Option<String> {
        let Self { fixed, merged, people } = self;
        let is_usual = people.count >= HOUSE_STYLE.max(10 * fixed).max(merged.count) && merged.count >= fixed;
        (is_usual && checker.rule.stated_in.is_empty()).then(|| format!("it is the house style: people wrote {people}"))
    }
}

/// "1 fix", or "3 fixes".
fn fixes(number: usize) -> String {
    format!("{} {}", grouped(number), if number == 1 { "fix" } else { "fixes" })
}

/// Whether a check that was scoped by the early fixes alone would cover a later one. It would know only their languages,
/// and only the tests or the migrations if nine in ten of them lie there.
fn is_in_scope_of(early: &[&Correction], later: &Correction) -> bool {
    for area in [Area::Tests, Area::Migrations] {
        let inside = early.iter().filter(|edit| Area::of(&edit.path) == area).count();
        if inside * 10 >= early.len() * 9 && Area::of(&later.path) != area {
            return false;
        }
    }
    early.iter().any(|edit| Language::of(&edit.path) == Language::of(&later.path))
}

/// Splits corrections into those of the earliest 60% of their changes, and the rest.
fn split<'c>(corrections: &[&'c Correction]) -> (Vec<&'c Correction>, Vec<&'c Correction>) {
    let mut sorted = corrections.to_vec();
    sorted.sort_by_key(|edit| (edit.at, edit.id));
    let mut seen = BTreeSet::new();
    let changes: Vec<Change> = sorted.iter().map(|edit| edit.change).filter(|change| seen.insert(*change)).collect();
    let early: BTreeSet<&Change> = changes.iter().take((changes.len() * 3 / 5).max(1)).collect();
    sorted.into_iter().partition(|edit| early.contains(&edit.change))
}

/// The history that checks are backtested against.
pub struct Backtester<'a> {
    pub repo: &'a Repo,
    pub history: &'a History,
    pub head_tree: Oid,
    /// Every known correction, the ledger's included.
    pub corrections: &'a [&'a Correction],
    pub min_catch_percent: usize,
}

impl Backtester<'_> {
    /// `evidence` is the corrections that the rule is meant to catch. Without it, those are whatever the check matches.
    pub fn run(&self, checker: &Checker, evidence: Option<&[&Correction]>) -> Backtest {
        let evidence_ids: BTreeSet<_> = evidence.unwrap_or_default().iter().map(|edit| edit.id).collect();
        let matched: Vec<(&Correction, usize)> = self
            .known_edits()
            .par_iter()
            .filter(|edit| edit.fix_kind().is_some() || evidence_ids.contains(&edit.id) || checker.is_about_new_files())
            .filter_map(|&edit| Some((edit, self.removed_hits(checker, edit, evidence_ids.contains(&edit.id))?)))
            .collect();
        let caught: Vec<&Correction> =
            matched.iter().filter(|(_, removed)| *removed > 0).map(|(edit, _)| *edit).collect();
        let caught_ids: BTreeSet<_> = caught.iter().map(|edit| edit.id).collect();
        let meant_to_catch: Vec<&Correction> = match evidence {
            Some(evidence) => evidence.to_vec(),
            None => matched.iter().map(|(edit, _)| *edit).collect(),
        };
        let (_, mut later) = split(&meant_to_catch);
        // An edit that rewrote a whole block was not about any one construct, so missing it does not count.
        later.retain(|edit| edit.before.lines().count() <= MAX_LINES_PER_HIT || caught_ids.contains(&edit.id));
        let (merged, people) = self.accepted(checker, &caught);
        let mut result = Backtest {
            verdict: BacktestVerdict::Unchecked,
            reason: String::new(),
            caught: caught.len(),
            caught_lines: matched.iter().map(|(_, removed)| removed).sum(),
            incidental: matched.len() - caught.len(),
            later: later.len(),
            later_caught: later.iter().filter(|edit| caught_ids.contains(&edit.id)).count(),
            merged,
            people,
            at_head: self.at_head(checker),
        };
        (result.verdict, result.reason) = self.judge(checker, &result, !evidence_ids.is_empty());
        result
    }

    /// Backtests a rule that is meant to catch `evidence`, which may be empty. With `counts`, history is not needed.
    pub fn run_for(&self, checker: &Checker, evidence: &[&Correction], counts: Option<FindingCounts>) -> Backtest {
        let Some(counts) = counts else {
            return self.run(checker, if evidence.is_empty() { None } else { Some(evidence) });
        };
        let caught: BTreeSet<_> =
            evidence.par_iter().filter(|edit| self.catches(checker, edit)).map(|edit| edit.id).collect();
        let (early, mut later) = split(evidence);
        later.retain(|edit| edit.before.lines().count() <= MAX_LINES_PER_HIT || caught.contains(&edit.id));
        let is_foreseen = |edit: &Correction| checker.is_about_paths() || is_in_scope_of(&early, edit);
        let mut result = Backtest {
            verdict: BacktestVerdict::Unchecked,
            reason: String::new(),
            caught: caught.len(),
            caught_lines: counts.fixed,
            incidental: evidence.len() - caught.len(),
            later: later.len(),
            later_caught: later.iter().filter(|edit| caught.contains(&edit.id) && is_foreseen(edit)).count(),
            merged: counts.merged,
            people: counts.people,
            at_head: self.at_head(checker),
        };
        (result.verdict, result.reason) = self.judge(checker, &result, !evidence.is_empty());
        result
    }

    /// The reason for which [`Self::run_for`] would refute a check, found without the rest of its figures.
    pub fn refutation(&self, checker: &Checker, evidence: &[&Correction], counts: FindingCounts) -> Option<String> {
        if !checker.is_checked() {
            return None;
        }
        counts.house_style(checker).or_else(|| {
            let catches_none = !evidence.is_empty() && !evidence.iter().any(|edit| self.catches(checker, edit));
            catches_none.then(|| BESIDE_THE_POINT.into())
        })
    }

    /// Whether a check that was derived from a finding catches one of that finding's fixes.
    fn catches(&self, checker: &Checker, edit: &Correction) -> bool {
        // The detector has already found that the change touched the paths which such a check names.
        checker.is_about_paths() || self.removed_hits(checker, edit, true).is_some_and(|removed| removed > 0)
    }

    /// The corrections, and the rework that is not already among them.
    fn known_edits(&self) -> Vec<&Correction> {
        let mut edits = self.corrections.to_vec();
        let listed: BTreeSet<_> = edits.iter().map(|edit| edit.id).collect();
        edits.extend(self.history.rework.iter().filter(|edit| !listed.contains(&edit.id)));
        edits
    }

    fn judge(&self, checker: &Checker, result: &Backtest, has_evidence: bool) -> (BacktestVerdict, String) {
        let Backtest { caught, caught_lines, incidental, later, later_caught, .. } = *result;
        let merged = result.merged.count;
        let people = result.people.count;
        if !checker.is_checked() {
            return (BacktestVerdict::Unchecked, "the rule has no check, so a person must review for it".into());
        }
        let counts = FindingCounts { fixed: caught_lines, merged: result.merged, people: result.people };
        if let Some(reason) = counts.house_style(checker) {
            return (BacktestVerdict::Refuted, reason);
        }
        let is_beside_the_point = if has_evidence { caught == 0 } else { incidental >= MIN_LATER.max(4 * caught) };
        if is_beside_the_point {
            return (BacktestVerdict::Refuted, BESIDE_THE_POINT.into());
        }
        if caught > 0 && merged + people > caught_lines {
            return (BacktestVerdict::Noisy, "the mistake is real, but most hits are accepted code".into());
        }
        if later < MIN_LATER {
            return (BacktestVerdict::TooEarly, "there are too few fixes to test it on".into());
        }
        if result.catches_enough(self.min_catch_percent) {
            (BacktestVerdict::Validated, format!("it catches {later_caught} of the latest {later} fixes"))
        } else {
            (BacktestVerdict::Weak, format!("it catches only {later_caught} of the latest {later} fixes"))
        }
    }

    /// How many hits an edit removed on purpose. `None` if the check matches nothing that the edit touched.
    fn removed_hits(&self, checker: &Checker, edit: &Correction, is_evidence: bool) -> Option<usize> {
        if checker.is_about_paths() {
            let files = self.history.touched_files.get(&edit.change)?;
            return (is_evidence && breaks(checker, &files.by_agent, &files.cut_by_agent)).then_some(1);
        }
        let is_about_new_files = checker.is_about_new_files();
        // How a file was saved changes in edits that leave its text alone, and those are never corrections.
        if !checker.covers(&edit.path) || (is_about_new_files && edit.verdict == Verdict::Correction) {
            return None;
        }
        // Rework to a file as a whole is placed at its first line.
        if is_about_new_files && edit.rework && (edit.old_line, edit.line) != (1, 1) {
            return None;
        }
        // The stored excerpt rules out most edits, with no need to read their files. One that is not text has no hit.
        let excerpt = Text::decode(edit.before.clone().into()).ok()?;
        if !is_about_new_files && checker.leads(&File::new(&edit.path, &excerpt, &[ALL_LINES], false)) == 0 {
            return None;
        }
        let [(old, removed), (new, added)] = sides(self.repo, edit);
        let hits = |text, lines: &Range<u32>| {
            checker.hits(&File::new(&edit.path, text, std::slice::from_ref(lines), is_about_new_files)).len()
        };
        let before = hits(&old, &removed);
        if before == 0 {
            return None;
        }
        let is_file_deleted = edit.old_blob.is_some() && edit.new_blob.is_none();
        let gone = if is_file_deleted { before } else { before.saturating_sub(hits(&new, &added)) };
        if removed.len() <= gone * MAX_LINES_PER_HIT {
            return Some(gone);
        }
        // Agents rewrite whole blocks all the time, which says nothing against a check that matches a line in one.
        let says_nothing = edit.rework && (is_about_new_files || removed.len() > MAX_LINES_PER_HIT);
        if says_nothing { None } else { Some(0) }
    }

    /// The hits in every file at HEAD.
    pub fn at_head(&self, checker: &Checker) -> Count {
        let files = Addition::whole_tree(self.repo, self.head_tree, &Generated::load(self.repo, self.head_tree));
        Tally::of(&Memo::unused(self.repo), &files, &[checker])[0].usage().people
    }

    /// Hits on the agent's work that was merged, and on people's.
    fn accepted(&self, checker: &Checker, caught: &[&Correction]) -> (Count, Count) {
        if checker.is_about_paths() {
            let corrected: BTreeSet<Change> = caught.iter().map(|edit| edit.change).collect();
            let mut merged = 0;
            let mut people = 0;
            for (_, files) in self.history.touched_files.iter().filter(|(change, _)| !corrected.contains(change)) {
                if files.by_agent.is_empty() {
                    people += usize::from(breaks(checker, &files.touched, &files.cut_by_people));
                } else {
                    merged += usize::from(breaks(checker, &files.touched, &files.cut_by_agent));
                }
            }
            return (Count::exact(merged), Count::exact(people));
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

/// Whether a change breaks a path check, given the files that it touched and those of them that existed before.
pub(in crate::rules) fn breaks(checker: &Checker, touched: &[Arc<str>], existing: &[Arc<str>]) -> bool {
    let touched: Vec<&str> = touched.iter().map(|path| &**path).collect();
    let existing: Vec<&str> = existing.iter().map(|path| &**path).collect();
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

    fn leads(&self, sight: &AddedLines<'_>) -> usize {
        self.leads(&File::new(sight.path, sight.text, sight.lines, sight.is_new))
    }

    fn hits(&self, sight: &AddedLines<'_>) -> usize {
        self.unwaived_hits(&File::new(sight.path, sight.text, sight.lines, sight.is_new))
    }
}
