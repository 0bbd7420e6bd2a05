//! Telling a repair of prose from a new claim, or from the loss of what stood around the problem.
//!
//! No program can tell what a sentence claims. What it can do is allow very few new words, and none that commands.

use std::collections::BTreeSet;

use super::{Bag, Guard, Verdict, unless};
use crate::domain::defect::Cause;
use crate::domain::words::{list_some, shorten};
use crate::rules::markdown::{BlockKind, Markdown};
use crate::rules::references::{Name, mentions, unresolved};
use crate::rules::repeats::normalised;

/// New words for each match, beyond those that take the place of its own.
const SPARE_WORDS: usize = 2;
const MAX_REPLACED_WORDS: usize = 4;
const FILLERS: [&str; 26] = [
    "a", "an", "the", "and", "or", "of", "to", "in", "on", "at", "for", "with", "by", "from", "as", "is", "are", "be",
    "it", "its", "this", "that", "these", "see", "above", "below",
];
const NEGATIONS: [&str; 9] = ["not", "no", "never", "dont", "doesnt", "cannot", "cant", "avoid", "without"];
const ORDERS: [&str; 8] = ["always", "must", "should", "only", "all", "every", "may", "skip"];

pub fn admits(guard: &Guard<'_>, before: &str, after: &str) -> Verdict {
    let defect = guard.site.defect;
    keeps_the_rest(guard, after)?;
    let (old, new) = (normalised(before), normalised(after));
    match defect.cause {
        Cause::Gone { .. } => {
            let times = |text: &str| text.matches(&defect.text).count();
            let is_part_of_a_new_name =
                names(after).iter().any(|name| name.text != defect.text && name.text.contains(&defect.text));
            unless(times(after) + defect.spots.len() > times(before) && !is_part_of_a_new_name, || {
                format!("it still names `{}`, where the detector does not look", defect.text)
            })?;
        }
        Cause::Repeated { words, .. } => {
            let saved = old.split(' ').count().saturating_sub(new.split(' ').count());
            unless(saved * 3 < words, || "it says the same in other words, which saves nothing".into())?;
        }
        _ => {}
    }
    let new_names = &names(after) - &names(before);
    if !new_names.is_empty() {
        let missing =
            unresolved(guard.repo, guard.tree, guard.site.path, after).map_err(|error| format!("{error:#}"))?;
        let invented = missing.iter().find(|mention| new_names.contains(&mention.name));
        invented.map_or(Ok(()), |one| Err(format!("it adds a claim: there is no `{}`", one.name.text)))?;
    }
    adds_no_claim(guard, &old, &new, &new_names)?;
    unless(
        sentences(after) > sentences(before) && matches!(defect.cause, Cause::Gone { .. } | Cause::Repeated { .. }),
        || "it adds a claim: a new sentence".into(),
    )?;
    // Without its "not", a sentence that stays says the opposite.
    let negations = |text: &str| text.split(' ').filter(|word| NEGATIONS.contains(word)).count();
    let may_lose = sentences(after) < sentences(before) || negations(&normalised(&defect.text)) > 0;
    let is_reversed = negations(&new) > negations(&old) || (negations(&new) < negations(&old) && !may_lose);
    unless(is_reversed, || "it adds a claim: a negation comes or goes".into())
}

fn names(text: &str) -> BTreeSet<Name> {
    mentions(&Markdown::parse(text)).into_iter().map(|mention| mention.name).collect()
}

fn sentences(text: &str) -> usize {
    let document = Markdown::parse(text);
    document.blocks.iter().map(|block| document.sentences(block).len()).sum()
}

fn adds_no_claim(guard: &Guard<'_>, old: &str, new: &str, new_names: &BTreeSet<Name>) -> Verdict {
    let defect = guard.site.defect;
    let (mut known, names) =
        (Bag::of(old.split(' ')), Vec::from_iter(new_names.iter().map(|name| normalised(&name.text))));
    let is_a_name =
        |word: &str| names.iter().any(|name| name.split(' ').any(|part| !part.is_empty() && word.ends_with(part)));
    let added = new.split(' ').filter(|word| !word.is_empty() && !known.take(word));
    let added: Vec<&str> =
        added.filter(|word| !FILLERS.contains(word) && !NEGATIONS.contains(word) && !is_a_name(word)).collect();
    let replaced = match defect.cause {
        Cause::Gone { .. } | Cause::Repeated { .. } => 0,
        _ => defect.text.split_whitespace().count().min(MAX_REPLACED_WORDS),
    };
    let asserts = |word: &&str| ORDERS.contains(word) || word.starts_with("http") || word.starts_with(char::is_numeric);
    let spots = defect.spots.len();
    unless(
        added.len() > spots * (replaced + SPARE_WORDS) || added.iter().any(asserts) || new_names.len() > 2 * spots,
        || {
            format!(
                "it adds a claim: {}",
                list_some(added.iter().copied().chain(new_names.iter().map(|name| &*name.text)), 8)
            )
        },
    )
}

/// Only a sentence at fault may change, with one that leads up to it.
fn keeps_the_rest(guard: &Guard<'_>, after: &str) -> Verdict {
    let site = guard.site;
    let (source, kept) = (site.text.as_str(), format!(" {} ", normalised(after)));
    let document = Markdown::parse(source);
    let is_at_fault = |bytes: &std::ops::Range<usize>| {
        site.defect
            .spots
            .iter()
            .any(|spot| spot.bytes.start <= bytes.end && bytes.start < spot.bytes.end.max(spot.bytes.start + 1))
    };
    let in_scope = |offset: usize| site.scope.iter().any(|lines| lines.contains(&site.text.line_at(offset)));
    let blocks = document.blocks.iter().filter(|block| in_scope(block.bytes.start));
    let all: Vec<(&str, bool)> = blocks
        .flat_map(|block| {
            let is_in_faulty_row = matches!(&block.kind, BlockKind::Cell(row) if is_at_fault(row));
            document
                .sentences(block)
                .into_iter()
                .map(move |bytes| (&source[bytes.clone()], is_in_faulty_row || is_at_fault(&bytes)))
        })
        .collect();
    let may_be_deleted = matches!(site.defect.cause, Cause::Gone { .. } | Cause::Repeated { .. });
    let faulty = |index: Option<usize>| index.and_then(|index| all.get(index)).is_some_and(|(_, is_faulty)| *is_faulty);
    for (index, &(sentence, is_faulty)) in all.iter().enumerate() {
        let words = normalised(sentence);
        let goes_with_it =
            faulty(Some(index + 1)) && (sentence.trim_end_matches('*').ends_with(':') || sentence.starts_with('#'));
        let is_lost = match is_faulty {
            true => {
                let own = normalised(&site.defect.text);
                let rest = words.split(' ').filter(|word| !own.contains(word));
                !may_be_deleted
                    && rest.clone().filter(|word| kept.contains(&format!(" {word} "))).count() * 2 < rest.count()
            }
            false => !(kept.contains(&words) || (may_be_deleted && goes_with_it)),
        };
        unless(is_lost, || format!("it deletes or rewords the surrounding text: {}", shorten(sentence, 80)))?;
    }
    Ok(())
}
