//! Telling a repair from the deletion of the code around the problem.

use super::shared::{GuardResult, Multiset, refuse_if};
use crate::domain::Text;
use crate::domain::words::{is_word, mentions, shorten, tokens};
use crate::propose::revise::site::RepairSite;
use crate::syntax::{is_comment_line, without_trailing_comment};

/// Keywords and placeholders that do no work, and so do not count as code that was kept.
const INERT_WORDS: &str = "pass return try else end do finally begin const let var mut await async None null nil undefined void \
    todo unimplemented raise throw new NotImplementedError NotImplementedException true false";

pub fn admits(site: &RepairSite<'_>, new: &Text, after: &str) -> GuardResult {
    let before = site.scope_text();
    let spans = site.spans();
    let in_comments = |text: &str| {
        let all = text.matches(&site.defect.text).count();
        all.saturating_sub(text.lines().map(|line| code_of(site, line).matches(&site.defect.text).count()).sum())
    };
    refuse_if(in_comments(after) > in_comments(&before), || "commenting code out is not a repair".into())?;

    let lines = site.scope.iter().cloned().flatten().map(|line| (line, code_of(site, site.text.line(line))));
    let (at_fault, others): (Vec<_>, Vec<_>) =
        lines.partition(|(line, _)| spans.iter().any(|span| span.contains(line)));
    // Once the unchanged lines are taken out, what remains are the lines that the repair wrote.
    let mut unmatched = Multiset::of(after.lines().map(|line| code_of(site, line)));
    let changed: Vec<&str> = others.into_iter().map(|(_, line)| line).filter(|line| !unmatched.take(line)).collect();
    let written: Vec<&str> = unmatched.remaining().flat_map(|line| words(line)).collect();
    for (_, line) in &at_fault {
        refuse_if(loses_its_value(site, line, &before, after, &written), || {
            format!("it throws away a value that is still needed: {}", shorten(line, 80))
        })?;
    }
    let mut written = Multiset::of(written);
    // A word that the faulty statement already had is no sign that a changed line was kept in another form.
    for word in at_fault.iter().flat_map(|(_, line)| words(line)) {
        written.take(&word);
    }
    for line in changed {
        let all = words(line).count();
        let kept = words(line).filter(|word| written.take(word)).count();
        // A variable that only the faulty statement used may go with it.
        let is_left_over = assigned(line).is_some_and(|name| {
            at_fault.iter().any(|(_, faulty)| mentions(faulty, name)) && !mentions(new.as_str(), name)
        });
        refuse_if(kept * 2 < all && !is_left_over, || {
            format!("it deletes the surrounding code: {}", shorten(line, 80))
        })?;
    }

    let returns = |text: &str| {
        text.lines().filter(|line| mentions(code_of(site, line), "return") && words(line).count() > 0).count()
    };
    let body = |text: &str| text.lines().skip(1).flat_map(|line| words(code_of(site, line))).count();
    let is_emptied =
        site.finding.section.is_some() && body(&before) > 0 && body(after) == 0 && after.lines().count() > 1;
    refuse_if(is_emptied || (returns(&before) > 0 && returns(after) == 0), || {
        format!("it guts {}", site.finding.section.as_deref().unwrap_or(site.path))
    })
}

/// Whether a line that returned a value, or assigned one that is used later, no longer computes it from its variables.
fn loses_its_value(site: &RepairSite<'_>, line: &str, before: &str, after: &str, written: &[&str]) -> bool {
    let name = assigned(line).filter(|name| mentions(after, name) && !mentions(&site.defect.text, name));
    let is_variable = |word: &&str| {
        tokens(before).filter(|token| token == word).count() > tokens(line).filter(|token| token == word).count()
    };
    let inputs: Vec<&str> = words(line)
        .filter(|word| Some(*word) != name && !mentions(&site.defect.text, word))
        .filter(is_variable)
        .collect();
    let keeps_inputs = inputs.is_empty() || inputs.iter().any(|input| written.contains(input));
    let is_untouched = after.lines().any(|new| code_of(site, new) == line);
    let keeps_value =
        name.map_or(keeps_inputs || !line.starts_with("return"), |name| keeps_inputs && written.contains(&name));
    !(is_untouched || keeps_value)
}

/// Returns the variable that a line assigns to.
fn assigned(line: &str) -> Option<&str> {
    let (left, _) = line.split_once(" = ").or(line.split_once(" := ")).filter(|(left, _)| !left.contains('('))?;
    words(left.split(':').next()?).last()
}

/// Returns a line without its comment and indentation.
fn code_of<'a>(site: &RepairSite<'_>, line: &'a str) -> &'a str {
    if is_comment_line(site.path, line) { "" } else { without_trailing_comment(site.path, line).trim() }
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    tokens(line).filter(|token| is_word(token) && !mentions(INERT_WORDS, token))
}
