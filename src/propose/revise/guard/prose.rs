//! Telling a repair of prose from a new claim, or from the loss of what stood around the problem.
//!
//! No program can tell what a sentence claims. What it can do is allow very few new words, and none that commands.

use std::collections::BTreeSet;

use super::shared::{GuardResult, Multiset, refuse_if};
use crate::domain::Oid;
use crate::domain::defect::Cause;
use crate::domain::words::{list_some, shorten};
use crate::git::Repo;
use crate::instructions::duplicates::normalised;
use crate::instructions::markdown::{BlockKind, Markdown};
use crate::instructions::names::{ReferenceName, mentions};
use crate::instructions::references::unresolved;
use crate::propose::revise::site::RepairSite;

/// How many new words a repair may add for each match, beyond those that replace the match.
const SPARE_WORDS: usize = 2;
const MAX_REPLACED_WORDS: usize = 4;
const FILLERS: [&str; 26] = [
    "a", "an", "the", "and", "or", "of", "to", "in", "on", "at", "for", "with", "by", "from", "as", "is", "are", "be",
    "it", "its", "this", "that", "these", "see", "above", "below",
];
const NEGATIONS: [&str; 9] = ["not", "no", "never", "dont", "doesnt", "cannot", "cant", "avoid", "without"];
const ORDERS: [&str; 8] = ["always", "must", "should", "only", "all", "every", "may", "skip"];

pub fn admits(repo: &Repo, tree: Oid, site: &RepairSite<'_>, before: &str, after: &str) -> GuardResult {
    let defect = site.defect;
    keeps_the_rest(site, after)?;
    let old = normalised(before);
    let new = normalised(after);
    match defect.cause {
        Cause::Gone { .. } => {
            let times = |text: &str| text.matches(&defect.text).count();
            let is_part_of_a_new_name =
                names(after).iter().any(|name| name.text != defect.text && name.text.contains(&defect.text));
            refuse_if(times(after) + defect.spots.len() > times(before) && !is_part_of_a_new_name, || {
                format!("it still names `{}`, where the detector does not look", defect.text)
            })?;
        }
        Cause::Repeated { words, .. } => {
            let saved = old.split(' ').count().saturating_sub(new.split(' ').count());
            refuse_if(saved * 3 < words, || "it says the same in other words, which saves nothing".into())?;
        }
        _ => {}
    }
    let new_names = &names(after) - &names(before);
    if !new_names.is_empty() {
        let missing = unresolved(repo, tree, site.path, after).map_err(|error| format!("{error:#}"))?;
        if let Some(invented) = missing.iter().find(|mention| new_names.contains(&mention.name)) {
            return Err(format!("it adds a claim: there is no `{}`", invented.name.text));
        }
    }
    adds_no_claim(site, &old, &new, &new_names)?;
    refuse_if(
        sentences(after) > sentences(before) && matches!(defect.cause, Cause::Gone { .. } | Cause::Repeated { .. }),
        || "it adds a claim: a new sentence".into(),
    )?;
    // Without its "not", a sentence that stays says the opposite.
    let negations = |text: &str| text.split(' ').filter(|word| NEGATIONS.contains(word)).count();
    let may_lose = sentences(after) < sentences(before) || negations(&normalised(&defect.text)) > 0;
    let is_reversed = negations(&new) > negations(&old) || (negations(&new) < negations(&old) && !may_lose);
    refuse_if(is_reversed, || "it adds a claim: a negation comes or goes".into())
}

fn names(text: &str) -> BTreeSet<ReferenceName> {
    mentions(&Markdown::parse(text)).into_iter().map(|mention| mention.name).collect()
}

fn sentences(text: &str) -> usize {
    let document = Markdown::parse(text);
    document.blocks.iter().map(|block| document.sentences(block).len()).sum()
}

fn adds_no_claim(site: &RepairSite<'_>, old: &str, new: &str, new_names: &BTreeSet<ReferenceName>) -> GuardResult {
    let defect = site.defect;
    let mut known = Multiset::of(old.split(' '));
    let names: Vec<String> = new_names.iter().map(|name| normalised(&name.text)).collect();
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
    refuse_if(
        added.len() > spots * (replaced + SPARE_WORDS) || added.iter().any(asserts) || new_names.len() > 2 * spots,
        || {
            format!(
                "it adds a claim: {}",
                list_some(added.iter().copied().chain(new_names.iter().map(|name| &*name.text)), 8)
            )
        },
    )
}

/// Refuses a repair that changes any sentence but one at fault, or the lead-in or comment just before it.
fn keeps_the_rest(site: &RepairSite<'_>, after: &str) -> GuardResult {
    let source = site.text.as_str();
    let kept = format!(" {} ", normalised(after));
    let document = Markdown::parse(source);
    let is_at_fault = |bytes: &std::ops::Range<usize>| {
        site.defect
            .spots
            .iter()
            .any(|spot| spot.bytes.start <= bytes.end && bytes.start < spot.bytes.end.max(spot.bytes.start + 1))
    };
    let in_scope = |offset: usize| site.scope.iter().any(|lines| lines.contains(&site.text.line_at(offset)));
    // Each sentence of the scope, and whether it is at fault.
    let mut sentences: Vec<(&str, bool)> = Vec::new();
    for block in document.blocks.iter().filter(|block| in_scope(block.bytes.start)) {
        let is_in_faulty_row = matches!(&block.kind, BlockKind::Cell(row) if is_at_fault(row));
        for bytes in document.sentences(block) {
            sentences.push((&source[bytes.clone()], is_in_faulty_row || is_at_fault(&bytes)));
        }
    }
    let may_be_deleted = matches!(site.defect.cause, Cause::Gone { .. } | Cause::Repeated { .. });
    for (index, &(sentence, is_faulty)) in sentences.iter().enumerate() {
        let words = normalised(sentence);
        let is_lost = if is_faulty {
            // At least half of the words around the match must stay.
            let matched = normalised(&site.defect.text);
            let others: Vec<&str> = words.split(' ').filter(|word| !matched.contains(word)).collect();
            let still_there = others.iter().filter(|word| kept.contains(&format!(" {word} "))).count();
            !may_be_deleted && still_there * 2 < others.len()
        } else {
            let precedes_fault = sentences.get(index + 1).is_some_and(|&(_, is_faulty)| is_faulty);
            let is_lead_in = sentence.trim_end_matches('*').ends_with(':') || sentence.starts_with('#');
            !(kept.contains(&words) || (may_be_deleted && precedes_fault && is_lead_in))
        };
        refuse_if(is_lost, || format!("it deletes or rewords the surrounding text: {}", shorten(sentence, 80)))?;
    }
    Ok(())
}
