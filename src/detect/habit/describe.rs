//! Putting a habit into words, with its clearest example and the evidence against it.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use clap::ValueEnum;
use rustc_hash::{FxHashMap, FxHashSet};

use super::candidate::{EpisodeLine, Exposures, HIT_WEIGHT, HabitCandidate, WeightedRemoval};
use crate::detect::commonest;
use crate::domain::paths::Area;
use crate::domain::words::{count, grouped};
use crate::domain::{
    Against, Class, Construct, ConstructKind, Episode, EvidenceId, Example, Finding, FindingId, Language, Severity,
    Subject,
};
use crate::history::AcceptedUse;
use crate::syntax::{self, catalogue};

/// A finding cites at most this much rework from one change. What it cites is cached and recorded.
const MAX_REWORK_CITED: usize = 2;

/// `by_people` are the fixes that people made or asked for.
pub(super) fn finding(
    habit: &HabitCandidate<'_>,
    episodes: &[Episode],
    exposures: &Exposures<'_>,
    by_people: &FxHashSet<EvidenceId>,
) -> Finding {
    let construct = habit.construct();
    let area = area(habit);
    let replacement = replacement(habit);
    let for_a_formatter =
        catalogue::entry(construct).map_or(construct.kind == ConstructKind::Import, |entry| entry.formatter);
    let removals = clearest_first(habit, replacement);
    let had_it = count(habit.exposed.len(), "fixed change");
    let support = format!("removed in {} of {had_it} that had it", grouped(habit.hits.len()));
    let mut detail = format!("It was {support}: {} in all.", count(habit.removals.len(), unit(construct)));
    if let Some(replacement) = replacement {
        detail += &format!(" They mostly wrote `{}` instead.", replacement.name);
    }
    if let Some(entry) = catalogue::entry(construct) {
        detail += &format!(" The lesson: {}", entry.advice);
    }
    if for_a_formatter {
        detail += " A formatter, linter or editor setting would fix this better than a rule.";
    }
    Finding {
        id: id(construct),
        class: Class::Habit,
        severity: if for_a_formatter { Severity::Low } else { Severity::of_occasions(habit.hits.len()) },
        title: title(habit, exposures, area),
        path: None,
        section: None,
        line: None,
        occasions: habit.hits.len(),
        evidence: cited(habit, &removals, by_people),
        support,
        detail,
        example: removals.first().map(|&WeightedRemoval { episode, removal, .. }| Example {
            change: episodes[episode].change,
            before: Some(removal.text.clone()),
            after: removal.became.clone(),
        }),
        against: None,
        subject: Subject::Habit {
            constructs: habit.constructs.iter().copied().cloned().collect(),
            area,
            replacement: replacement.map(|construct| construct.name.to_string()),
        },
    }
}

/// Every correction behind the removals, and the clearest rework of each change that counts as an occasion.
fn cited(
    habit: &HabitCandidate<'_>,
    removals: &[WeightedRemoval<'_>],
    by_people: &FxHashSet<EvidenceId>,
) -> Vec<EvidenceId> {
    let mut seen = FxHashSet::default();
    let mut rework_in_episode: FxHashMap<usize, usize> = FxHashMap::default();
    let mut cited = Vec::new();
    for &WeightedRemoval { episode, removal, .. } in removals {
        if !seen.insert(removal.evidence) {
            continue;
        }
        if !by_people.contains(&removal.evidence) {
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

/// The part of the repository that holds nine in ten of the removals.
pub(super) fn area(habit: &HabitCandidate<'_>) -> Option<Area> {
    let (area, removals) = commonest(habit.removals.iter().map(|weighted| Area::of(&weighted.removal.path)))?;
    (removals * 10 >= habit.removals.len() * 9 && habit.construct().language.is_code()).then_some(area)
}

/// The call or type that half the occasions put in the construct's place.
fn replacement<'a>(habit: &HabitCandidate<'a>) -> Option<&'a Construct> {
    let is_named = |construct: &&Construct| {
        matches!(construct.kind, ConstructKind::Call | ConstructKind::Type | ConstructKind::Decorator)
    };
    let mut per_episode = FxHashSet::default();
    for weighted in habit.removals_in_hits().filter(|weighted| weighted.weight >= HIT_WEIGHT) {
        per_episode.extend(weighted.removal.introduced.iter().filter(is_named).map(|new| (weighted.episode, new)));
    }
    let (construct, episodes) = commonest(per_episode.into_iter().map(|(_, construct)| construct))?;
    (episodes >= 2 && episodes * 2 >= habit.hits.len() && !syntax::is_plain_comment(habit.construct()))
        .then_some(construct)
}

/// The removals in the order of how well they show the habit. Targeted ones come first, and among those, one from each
/// episode comes before a second from any.
fn clearest_first<'a>(habit: &HabitCandidate<'a>, replacement: Option<&Construct>) -> Vec<WeightedRemoval<'a>> {
    let is_comment = syntax::is_plain_comment(habit.construct());
    let clarity = |&WeightedRemoval { removal, weight, .. }: &WeightedRemoval<'_>| {
        let is_typical = replacement.is_none_or(|replacement| removal.introduced.contains(replacement));
        // A link or a row of dashes is a comment, but is no example of narrating.
        let is_worded = !is_comment || is_sentence(&removal.text);
        let fits_a_line = removal.text.len().max(removal.became.as_ref().map_or(0, String::len)) <= 80;
        // Code is shown best with its replacement, and a comment by simply going away.
        let shows_the_fix = if is_comment { removal.became.is_none() } else { removal.became.is_some() };
        let weight_in_quarters = (weight * 4.0) as u32;
        Reverse((weight_in_quarters, is_typical && is_worded, fits_a_line, shows_the_fix, removal.at))
    };
    let mut ranked = Vec::new();
    for in_episode in habit.removals.chunk_by(|a, b| a.episode == b.episode) {
        let mut in_episode = in_episode.to_vec();
        in_episode.sort_by_cached_key(clarity);
        ranked.extend(in_episode.into_iter().enumerate());
    }
    ranked.sort_by_cached_key(|(rank, weighted)| (weighted.weight < HIT_WEIGHT, *rank, clarity(weighted)));
    ranked.into_iter().map(|(_, weighted)| weighted).collect()
}

fn is_sentence(line: &str) -> bool {
    !line.contains("://") && line.split_whitespace().filter(|word| word.starts_with(char::is_alphabetic)).count() >= 2
}

fn title(habit: &HabitCandidate<'_>, exposures: &Exposures<'_>, area: Option<Area>) -> String {
    let construct = habit.construct();
    let name = &construct.name;
    let mut title = match construct.kind {
        ConstructKind::Catalogue => {
            catalogue::entry(construct).map_or_else(|| name.to_string(), |entry| entry.title.clone())
        }
        ConstructKind::Call if name.starts_with('<') => format!("Uses `{name}`"),
        ConstructKind::Call | ConstructKind::CallWith => format!("Calls `{name}`"),
        ConstructKind::Argument => format!("Passes `{name}`"),
        ConstructKind::Type => format!("Uses the type `{name}`"),
        ConstructKind::Import => format!("Imports `{name}` needlessly"),
        ConstructKind::Decorator => format!("Annotates with `{name}`"),
        ConstructKind::Phrase => format!("Writes \"{name}\""),
    };
    if let Some(spelling) = spelling(habit).filter(|_| !title.contains('`')) {
        title += &format!(" (`{spelling}`)");
    }
    if let Some(area @ (Area::Tests | Area::Migrations)) = area {
        title += &format!(" in {area}");
    }
    if let Some(context) = sharper_context(habit, exposures) {
        title += &format!(", above all {context}");
    }
    // The languages are named only if the agent also writes the construct in others, where nobody minds.
    let languages: BTreeSet<&str> = habit.constructs.iter().map(|construct| construct.language.title()).collect();
    let is_left_out = |&language: &Language| {
        !languages.contains(language.title()) && exposures.contains_key(&Construct { language, ..construct.clone() })
    };
    if !syntax::is_plain_comment(construct)
        && !title.contains('`')
        && Language::value_variants().iter().any(is_left_out)
    {
        title += &format!(" in {}", Vec::from_iter(languages).join(" and "));
    }
    title
}

/// How most removed lines spell a catalogue construct: `waitForTimeout` for a sleep.
fn spelling(habit: &HabitCandidate<'_>) -> Option<String> {
    let spellings =
        habit.removals.iter().filter_map(|weighted| catalogue::spelling(habit.construct(), &weighted.removal.text));
    commonest(spellings).filter(|(_, lines)| lines * 2 > habit.removals.len()).map(|(spelling, _)| spelling.to_owned())
}

/// Enclosing syntax in which the construct is removed at least twice as readily as elsewhere.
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
    (removed_inside >= 3 && outside > 0 && is_twice_as_likely).then_some(context)
}
