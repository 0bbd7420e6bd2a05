//! How common the code is that a sentence bans. A sentence with no check has no backtest, so this is all the evidence
//! against it that its reader gets.

use anyhow::Result;

use crate::cache::Memo;
use crate::domain::words::{count, is_word_char};
use crate::history::{Addition, Generated, Probe, Tally};
use crate::propose::ProposalStep;
use crate::rules::outcome::backtest::Backtester;
use crate::rules::{Check, Checker, Rule};

/// If the rule that a step adds has no check, notes in the step how many lines at HEAD have each piece of code.
pub fn note_counts(backtester: &Backtester<'_>, step: &mut ProposalStep, banned: &[String]) -> Result<()> {
    let Some(rule) = step.added_rule().filter(|rule| rule.check.is_none()) else { return Ok(()) };
    let mut searches = Vec::new();
    for code in banned {
        let check = Check { regex: Some(regex_for(code)), ..Check::default() };
        match Checker::new(Rule { check: Some(check), ..rule.clone() }) {
            Ok(checker) => searches.push((code, checker)),
            Err(flaw) => log::debug!("did not count `{code}`: {}", flaw.cause),
        }
    }
    if searches.is_empty() {
        return Ok(());
    }
    let Backtester { repo, head_tree, .. } = *backtester;
    let files = Addition::of_tree(repo, head_tree, &Generated::load(repo, head_tree))?;
    let probes: Vec<&dyn Probe> = searches.iter().map(|(_, checker)| checker as &dyn Probe).collect();
    let mut counts = Vec::new();
    for ((code, _), tally) in searches.iter().zip(Tally::of(&Memo::unused(repo), &files, &probes)) {
        counts.push(format!("`{code}` is on {}", count(tally.usage().people.count, "line")));
    }
    let note = format!("In the files that it covers at HEAD, {}.", counts.join(", and "));
    step.body.push(note.clone());
    step.entry.notes.push(note);
    Ok(())
}

/// Matches a piece of code as it is written. `name()` stands for any call of that name.
fn regex_for(code: &str) -> String {
    let code = code.strip_suffix(')').filter(|call| call.ends_with('(')).unwrap_or(code);
    let boundary = |is_word: bool| if is_word { r"\b" } else { "" };
    let start = boundary(code.starts_with(is_word_char));
    let end = boundary(code.ends_with(is_word_char));
    format!("{start}{}{end}", regex::escape(code))
}
