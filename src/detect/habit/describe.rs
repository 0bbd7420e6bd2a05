//! Putting a habit into words, with its clearest example and the evidence against it.

use std::collections::BTreeSet;

use clap::ValueEnum;
use rustc_hash::{FxHashMap, FxHashSet};

use super::candidate::{Corrections, EpisodeLine, Exposures, HabitCandidate};
use super::lesson::Lesson;
use super::occasions::{HIT_WEIGHT, WeightedRemoval};
use super::{example, spelling};
use crate::detect::commonest;
use crate::domain::paths::Area;
use crate::domain::words::{count, grouped, list_some};
use crate::domain::{
    Against, Class, Construct, ConstructKind, Episode, EvidenceId, Example, Finding, FindingId, Language, Removal,
    Severity, Subject,
};
use crate::history::AcceptedUse;
use crate::syntax::{self, catalogue};

/// A finding cites at most this much rework from one change. What it cites is cached and recorded.
const MAX_REWORK_CITED: usize = 2;
const MAX_NAMES_IN_TITLE: usize = 3;

/// What the habits were found in.
pub(super) struct Describer<'a, 'e> {
    pub episodes: &'e [Episode],
    pub exposures: &'a Exposures<'e>,
    pub corrections: &'a Corrections<'e>,
}

/// A habit and its replacement, as the code writes them.
struct Wording {
    /// One for each construct. A catalogued habit has none.
    written: Vec<String>,
    replacement: Option<String>,
}

impl Describer<'_, '_> {
    pub fn finding(&self, habit: &HabitCandidate<'_>) -> Finding {
        let construct = habit.construct();
        let area = area(habit);
        let replacement = replacement(habit);
        let wording = Wording::of(habit, replacement);
        let usual_spelling = catalogue_spelling(habit);
        let removals = example::clearest_first(habit, self.corrections, |removal| {
            let became = removal.became.as_deref().unwrap_or_default();
            replacement.is_none_or(|replacement| removal.introduced.contains(replacement))
                && usual_spelling
                    .as_ref()
                    .is_none_or(|spelling| removal.text.contains(spelling) && !became.contains(spelling))
                && wording.written.first().is_none_or(|written| removal.text.contains(written))
        });
        let had_it = count(habit.exposed.len(), "fixed change");
        let verb = if matches!(habit.lesson, Some(Lesson::Replace(_))) { "replaced" } else { "removed" };
        let support = format!("{verb} in {} of {had_it} that had it", grouped(habit.hits.len()));
        Finding {
            id: id(construct),
            class: Class::Habit,
            severity: if habit.is_for_a_formatter() { Severity::Low } else { Severity::of_occasions(habit.hits.len()) },
            title: title(habit, &wording, self.exposures, area),
            path: None,
            section: None,
            line: None,
            occasions: habit.hits.len(),
            evidence: self.cited(habit, &removals),
            detail: detail(habit, &wording, &support),
            support,
            example: removals.first().map(|&WeightedRemoval { episode, removal, .. }| Example {
                change: self.episodes[episode].change,
                before: Some(removal.text.clone()),
                after: removal.became.clone(),
            }),
            against: None,
            subject: Subject::Habit {
                constructs: habit.constructs.iter().copied().cloned().collect(),
                area,
                removed_lines: habit.removals.len(),
                is_exact_swap: wording.is_exact_swap(habit),
                written: wording.written,
                replacement: wording.replacement,
            },
        }
    }

    /// Every correction behind the removals, and the clearest rework of each change that counts as an occasion.
    fn cited(&self, habit: &HabitCandidate<'_>, removals: &[WeightedRemoval<'_>]) -> Vec<EvidenceId> {
        let mut seen = FxHashSet::default();
        let mut rework_in_episode: FxHashMap<usize, usize> = FxHashMap::default();
        let mut cited = Vec::new();
        for &WeightedRemoval { episode, removal, .. } in removals {
            if !seen.insert(removal.evidence) {
                continue;
            }
            if !self.corrections.include(removal) {
                let rework = rework_in_episode.entry(episode).or_default();
                if *rework == MAX_REWORK_CITED || habit.hits.binary_search(&episode).is_err() {
                    continue;
                }
                *rework += 1;
            }
            cited.push(removal.evidence);
        }
        cited
    }
}

impl Wording {
    fn of(habit: &HabitCandidate<'_>, replacement: Option<&Construct>) -> Self {
        let removals = || habit.removals.iter().map(|weighted| weighted.removal);
        let mut written = Vec::new();
        if !habit.is_catalogued() {
            let old_lines: Vec<&str> = removals().map(|removal| removal.text.as_str()).collect();
            written.extend(habit.constructs.iter().map(|construct| spelling::usual(construct, &old_lines)));
        }
        let new_lines: Vec<&str> = removals().filter_map(|removal| removal.became.as_deref()).collect();
        Self { written, replacement: replacement.map(|new| spelling::usual(new, &new_lines)) }
    }

    /// Whether replacing the text is all that nine in ten of the fixes did to their line.
    fn is_exact_swap(&self, habit: &HabitCandidate<'_>) -> bool {
        let Some(replacement) = &self.replacement else { return false };
        let is_swap = |removal: &Removal| {
            self.written.iter().any(|old| removal.became == Some(removal.text.replace(old, replacement)))
        };
        let swaps = habit.removals.iter().filter(|weighted| is_swap(weighted.removal)).count();
        swaps * 10 >= habit.removals.len() * 9
    }
}

fn detail(habit: &HabitCandidate<'_>, wording: &Wording, support: &str) -> String {
    let mut detail = format!("It was {support}: {} in all.", count(habit.removals.len(), unit(habit.construct())));
    if let Some(entry) = catalogue::entry(habit.construct()) {
        if let Some(replacement) = &wording.replacement {
            detail += &format!(" They mostly wrote `{replacement}` instead.");
        }
        detail += &format!(" The lesson: {}", entry.advice);
    } else if let Some(replacement) = &wording.replacement {
        detail += &format!(" The lesson: write `{replacement}` instead.");
    } else if habit.lesson == Some(Lesson::LeaveOut) {
        detail += " The lesson: leave it out.";
    }
    if habit.is_for_a_formatter() {
        detail += " A formatter, linter or editor setting would fix this better than a rule.";
    }
    detail
}

pub(super) fn against(AcceptedUse { merged, people }: AcceptedUse) -> Against {
    let were = if merged.count == 1 { "was" } else { "were" };
    Against { merged, people, summary: format!("{merged} of the agent's uses {were} merged; people wrote {people}") }
}

/// A catalogue entry is one finding in however many languages, and so are all plain comments.
pub(super) fn id(construct: &Construct) -> FindingId {
    match construct.kind {
        _ if syntax::is_plain_comment(construct) => FindingId::of(&["habit", "comments"]),
        ConstructKind::Catalogue => FindingId::of(&["habit", &construct.name]),
        _ => FindingId::of(&["habit", &construct.to_string()]),
    }
}

fn unit(construct: &Construct) -> &'static str {
    if syntax::is_file_trait(construct) { "file" } else { "line" }
}

/// The part of the repository that holds nine in ten of the removals, and all those of four in five occasions.
pub(super) fn area(habit: &HabitCandidate<'_>) -> Option<Area> {
    let (area, removals) = commonest(habit.removals.iter().map(|weighted| Area::of(&weighted.removal.path)))?;
    let outside = habit.removals_in_hits().filter(|weighted| Area::of(&weighted.removal.path) != area);
    let occasions_outside: FxHashSet<usize> = outside.map(|weighted| weighted.episode).collect();
    let is_confined = removals * 10 >= habit.removals.len() * 9 && occasions_outside.len() * 5 <= habit.hits.len();
    (is_confined && habit.construct().language.is_code()).then_some(area)
}

/// What to write instead. For a catalogued habit, that is a call or type that half the occasions put in its place.
fn replacement<'h>(habit: &'h HabitCandidate<'_>) -> Option<&'h Construct> {
    if let Some(Lesson::Replace(replacement)) = &habit.lesson {
        return Some(replacement);
    }
    if !habit.is_catalogued() || syntax::is_plain_comment(habit.construct()) {
        return None;
    }
    let is_named = |construct: &&Construct| {
        matches!(construct.kind, ConstructKind::Call | ConstructKind::Type | ConstructKind::Decorator)
    };
    let mut per_episode = FxHashSet::default();
    for weighted in habit.removals_in_hits().filter(|weighted| weighted.weight >= HIT_WEIGHT) {
        per_episode.extend(weighted.removal.introduced.iter().filter(is_named).map(|new| (weighted.episode, new)));
    }
    let (construct, episodes) = commonest(per_episode.into_iter().map(|(_, construct)| construct))?;
    (episodes >= 2 && episodes * 2 >= habit.hits.len()).then_some(construct)
}

/// The title of a habit that is not in the catalogue. One without a lesson is only ever a near miss.
fn open_title(habit: &HabitCandidate<'_>, wording: &Wording) -> String {
    let kind = habit.construct().kind;
    let quoted =
        |name: &String| if kind == ConstructKind::Phrase { format!("\"{name}\"") } else { format!("`{name}`") };
    let names = list_some(wording.written.iter().map(quoted), MAX_NAMES_IN_TITLE);
    let verb = match kind {
        ConstructKind::Import => "Imports",
        ConstructKind::Argument => "Passes",
        _ => "Writes",
    };
    match (&wording.replacement, &habit.lesson) {
        (Some(replacement), _) => format!("{verb} {names} instead of {}", quoted(replacement)),
        (None, Some(_)) => format!("{verb} {names} needlessly"),
        (None, None) => format!("{verb} {names}"),
    }
}

fn title(habit: &HabitCandidate<'_>, wording: &Wording, exposures: &Exposures<'_>, area: Option<Area>) -> String {
    let construct = habit.construct();
    let mut title = match catalogue::entry(construct) {
        Some(entry) => entry.title.clone(),
        // An episode from a later release can name an entry that this catalogue lacks.
        None if habit.is_catalogued() => construct.name.to_string(),
        None => open_title(habit, wording),
    };
    if let Some(spelling) = catalogue_spelling(habit).filter(|_| !title.contains('`')) {
        title += &format!(" (`{spelling}`)");
    }
    if let Some(area @ (Area::Tests | Area::Migrations)) = area {
        title += &format!(" in {area}");
    }
    // The languages are named only if the agent also writes the construct in others, where nobody minds.
    let languages: BTreeSet<&str> = habit.constructs.iter().map(|construct| construct.language.title()).collect();
    let is_left_out = |&language: &Language| {
        !languages.contains(language.title()) && exposures.contains_key(&Construct { language, ..construct.clone() })
    };
    if !syntax::is_plain_comment(construct)
        && syntax::scratch_trait(&habit.removals[0].removal.path).as_ref() != Some(construct)
        && !title.contains('`')
        && Language::value_variants().iter().any(is_left_out)
    {
        title += &format!(" in {}", Vec::from_iter(languages).join(" and "));
    }
    if let Some(context) = sharper_context(habit, exposures) {
        title += &format!(", above all {context}");
    }
    title
}

/// How most removed lines spell a catalogue construct: `waitForTimeout` for a sleep.
fn catalogue_spelling(habit: &HabitCandidate<'_>) -> Option<String> {
    let spellings =
        habit.removals.iter().filter_map(|weighted| catalogue::spelling(habit.construct(), &weighted.removal.text));
    commonest(spellings).filter(|(_, lines)| lines * 2 > habit.removals.len()).map(|(spelling, _)| spelling.to_owned())
}

/// Enclosing syntax that has a fair part of the removals, and in which the construct is removed at least twice as readily as elsewhere.
fn sharper_context<'a>(habit: &HabitCandidate<'_>, exposures: &Exposures<'a>) -> Option<&'a str> {
    let removed_lines: FxHashSet<EpisodeLine> = habit.removed_lines().collect();
    // The context of every line that had the construct, and of every one that was removed.
    let mut exposed: Vec<Option<&str>> = Vec::new();
    let mut removed: Vec<Option<&str>> = Vec::new();
    for &(episode, sites) in exposures.get(habit.construct())? {
        for site in sites {
            exposed.push(site.context.as_deref());
            if removed_lines.contains(&(episode, site.line)) {
                removed.push(site.context.as_deref());
            }
        }
    }
    let (context, removed_inside) = commonest(removed.iter().copied().flatten())?;
    let removed_outside = removed.len() - removed_inside;
    let inside = exposed.iter().filter(|&&other| other == Some(context)).count();
    let outside = exposed.len() - inside;
    let is_twice_as_likely = removed_inside * outside >= 2 * removed_outside * inside;
    let is_common = removed_inside >= 3 && removed_inside * 16 >= removed.len();
    (is_common && outside > 0 && is_twice_as_likely).then_some(context)
}
