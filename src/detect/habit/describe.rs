//! Putting a habit into words, with its clearest example and the evidence against it.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use clap::ValueEnum;
use rustc_hash::FxHashSet;

use super::{Candidate, Exposures};
use crate::detect::commonest;
use crate::domain::paths::Area;
use crate::domain::words::{count, grouped};
use crate::domain::{
    Against, Class, Construct, ConstructKind, Episode, Example, Finding, FindingId, Language, Removal, Severity,
    Subject,
};
use crate::history::AcceptedUse;
use crate::syntax::{self, catalogue};

pub(super) fn finding(habit: &Candidate<'_>, episodes: &[Episode], exposures: &Exposures<'_>) -> Finding {
    let construct = habit.constructs[0];
    let (area, replacement) = (area(habit), replacement(habit));
    let for_a_formatter =
        catalogue::entry(construct).map_or(construct.kind == ConstructKind::Import, |entry| entry.formatter);
    let purges = clearest_first(habit, replacement);
    let mut seen = FxHashSet::default();
    let had_it = count(habit.exposed.len(), "corrected change");
    let support = format!("removed in {} of {had_it} that had it", grouped(habit.hits.len()));
    let mut detail = format!("It was {support}: {} in all.", count(habit.purges.len(), unit(construct)));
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
        evidence: purges.iter().map(|(_, removal)| removal.evidence).filter(|id| seen.insert(*id)).collect(),
        support,
        detail,
        example: purges.first().map(|&(episode, removal)| Example {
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
pub(super) fn area(habit: &Candidate<'_>) -> Option<Area> {
    let (area, removals) = commonest(habit.purges.iter().map(|(_, removal, _)| Area::of(&removal.path)))?;
    (removals * 10 >= habit.purges.len() * 9 && habit.constructs[0].language.is_code()).then_some(area)
}

/// The call or type that half the occasions put in the construct's place.
fn replacement<'a>(habit: &Candidate<'a>) -> Option<&'a Construct> {
    let is_named = |construct: &&Construct| {
        matches!(construct.kind, ConstructKind::Call | ConstructKind::Type | ConstructKind::Decorator)
    };
    let in_hits = habit.purges.iter().filter(|purge| habit.is_hit(purge.0) && purge.2 >= 0.5);
    let per_episode: FxHashSet<_> = in_hits
        .flat_map(|&(episode, removal, _)| removal.introduced.iter().filter(is_named).map(move |new| (episode, new)))
        .collect();
    let (construct, episodes) = commonest(per_episode.into_iter().map(|(_, construct)| construct))?;
    (episodes >= 2 && episodes * 2 >= habit.hits.len() && !syntax::is_plain_comment(habit.constructs[0]))
        .then_some(construct)
}

/// Targeted removals first, one from each episode before a second from any.
fn clearest_first<'a>(habit: &Candidate<'a>, replacement: Option<&Construct>) -> Vec<(usize, &'a Removal)> {
    let clarity = |&(_, removal, weight): &(usize, &Removal, f32)| {
        let typical = replacement.is_none_or(|replacement| removal.introduced.contains(replacement));
        let explains = removal.became.is_some() != syntax::is_plain_comment(habit.constructs[0]);
        let fits = removal.text.len().max(removal.became.as_ref().map_or(0, String::len)) <= 80;
        // A link or a row of dashes is a comment, and no example of narrating.
        let is_worded = !syntax::is_plain_comment(habit.constructs[0]) || is_sentence(&removal.text);
        Reverse(((weight * 4.0) as u32, typical && is_worded, fits, explains, removal.at))
    };
    let mut dealt = Vec::new();
    for purges in habit.purges.chunk_by(|a, b| a.0 == b.0) {
        let mut purges = Vec::from_iter(purges.iter().map(|purge| (clarity(purge), purge)));
        purges.sort_by_key(|(clarity, _)| *clarity);
        dealt.extend(purges.into_iter().enumerate());
    }
    dealt.sort_by_key(|&(round, (clarity, purge))| (purge.2 < 0.5, round, clarity));
    dealt.into_iter().map(|(_, (_, &(episode, removal, _)))| (episode, removal)).collect()
}

fn is_sentence(line: &str) -> bool {
    !line.contains("://") && line.split_whitespace().filter(|word| word.starts_with(char::is_alphabetic)).count() >= 2
}

fn title(habit: &Candidate<'_>, exposures: &Exposures<'_>, area: Option<Area>) -> String {
    let construct = habit.constructs[0];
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
fn spelling(habit: &Candidate<'_>) -> Option<String> {
    let spellings =
        habit.purges.iter().filter_map(|(_, removal, _)| catalogue::spelling(habit.constructs[0], &removal.text));
    commonest(spellings).filter(|(_, lines)| lines * 2 > habit.purges.len()).map(|(spelling, _)| spelling.to_owned())
}

/// Enclosing syntax in which the construct is removed at least twice as readily as elsewhere.
fn sharper_context<'a>(habit: &Candidate<'_>, exposures: &Exposures<'a>) -> Option<&'a str> {
    let purged: FxHashSet<(usize, u32)> = habit.lines().collect();
    let sites = exposures
        .get(habit.constructs[0])?
        .iter()
        .flat_map(|&(episode, sites)| sites.iter().map(move |site| (site.context.as_deref(), (episode, site.line))));
    let sites: Vec<(Option<&str>, bool)> = sites.map(|(context, line)| (context, purged.contains(&line))).collect();
    let (context, removed) = commonest(sites.iter().filter(|site| site.1).filter_map(|site| site.0))?;
    let inside = sites.iter().filter(|site| site.0 == Some(context)).count();
    let (removed_outside, outside) = (sites.iter().filter(|site| site.1).count() - removed, sites.len() - inside);
    (removed >= 3 && outside > 0 && removed * outside >= 2 * removed_outside * inside).then_some(context)
}
