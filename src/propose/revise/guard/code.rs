//! Telling a repair from the deletion of the code around the problem.

use super::{Bag, Verdict, unless};
use crate::domain::Text;
use crate::domain::words::{is_word, mentions, shorten, tokens};
use crate::propose::revise::site::Site;
use crate::syntax::{is_comment_line, without_trailing_comment};

/// Words that give code its shape and do nothing themselves.
const SHAPE: &str = "pass return try else end do finally begin const let var mut await async None null nil undefined void \
    todo unimplemented raise throw new NotImplementedError NotImplementedException true false";

pub fn admits(site: &Site<'_>, new: &Text, after: &str) -> Verdict {
    let (before, spans) = (site.scope_text(), site.spans());
    let in_comments = |text: &str| {
        let all = text.matches(&site.defect.text).count();
        all.saturating_sub(text.lines().map(|line| code_of(site, line).matches(&site.defect.text).count()).sum())
    };
    unless(in_comments(after) > in_comments(&before), || "commenting code out is not a repair".into())?;

    let lines = site.scope.iter().cloned().flatten().map(|line| (line, code_of(site, site.text.line(line))));
    let (at_fault, others): (Vec<_>, Vec<_>) =
        lines.partition(|(line, _)| spans.iter().any(|span| span.contains(line)));
    let mut unmatched = Bag::of(after.lines().map(|line| code_of(site, line)));
    let changed: Vec<&str> = others.into_iter().map(|(_, line)| line).filter(|line| !unmatched.take(line)).collect();
    let written: Vec<&str> =
        unmatched.0.iter().flat_map(|(line, &times)| Vec::from_iter(words(line)).repeat(times)).collect();
    for (_, line) in &at_fault {
        unless(loses_its_value(site, line, &before, after, &written), || {
            format!("it throws away a value that is still needed: {}", shorten(line, 80))
        })?;
    }
    let mut written = Bag::of(written);
    // What the faulty statement had already is no sign that another line lives on in it.
    for word in at_fault.iter().flat_map(|(_, line)| words(line)) {
        written.take(&word);
    }
    for line in changed {
        let (all, kept) = (words(line).count(), words(line).filter(|word| written.take(word)).count());
        // A variable that only the faulty statement used may go with it.
        let is_left_over = assigned(line).is_some_and(|name| {
            at_fault.iter().any(|(_, faulty)| mentions(faulty, name)) && !mentions(new.as_str(), name)
        });
        unless(kept * 2 < all && !is_left_over, || format!("it deletes the surrounding code: {}", shorten(line, 80)))?;
    }

    let returns = |text: &str| {
        text.lines().filter(|line| mentions(code_of(site, line), "return") && words(line).count() > 0).count()
    };
    let body = |text: &str| text.lines().skip(1).flat_map(|line| words(code_of(site, line))).count();
    let is_emptied =
        site.finding.section.is_some() && body(&before) > 0 && body(after) == 0 && after.lines().count() > 1;
    unless(is_emptied || (returns(&before) > 0 && returns(after) == 0), || {
        format!("it guts {}", site.finding.section.as_deref().unwrap_or(site.path))
    })
}

/// A statement that returns a value, or assigns one that is used later, has to go on making it from its variables.
fn loses_its_value(site: &Site<'_>, line: &str, before: &str, after: &str, written: &[&str]) -> bool {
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

fn assigned(line: &str) -> Option<&str> {
    let (left, _) = line.split_once(" = ").or(line.split_once(" := ")).filter(|(left, _)| !left.contains('('))?;
    words(left.split(':').next()?).last()
}

fn code_of<'a>(site: &Site<'_>, line: &'a str) -> &'a str {
    if is_comment_line(site.path, line) { "" } else { without_trailing_comment(site.path, line).trim() }
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    tokens(line).filter(|token| is_word(token) && !mentions(SHAPE, token))
}
