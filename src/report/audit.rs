//! An audit of the instruction files, as text.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Page, Tone};
use crate::assist::audit::{Audit, AuditVerdict, AuditedStatement};
use crate::domain::Change;
use crate::domain::words::{count, grouped, list_some, shorten};

const INDENT: &str = "      ";
const HITS_SHOWN: usize = 3;
const MAX_STATEMENT_CHARS: usize = 300;

pub fn render(page: &mut Page, audit: &Audit) {
    if audit.statements.is_empty() {
        page.line("No instruction file at HEAD has a statement to audit. To audit another file, name it.");
    } else {
        page.wrapped(Tone::Plain, "", &summary(audit));
    }
    let with = |verdict| audit.statements.iter().filter(move |statement| statement.verdict == verdict);
    for (verdict, heading) in [
        (AuditVerdict::Ignored, "Ignored: agents keep breaking these"),
        (AuditVerdict::Contradicted, "Contradicted: agents keep breaking these, and so do people"),
        (AuditVerdict::Slips, "Slips: agents have broken these, but not often of late"),
        (AuditVerdict::Enforced, "Enforced: a linter or hook already does this"),
    ] {
        section(page, heading, with(verdict), render_in_full);
    }
    section(page, "Followed, as far as their checks can see", with(AuditVerdict::Followed), render_with_opportunities);
    section(page, "Too early to tell", with(AuditVerdict::TooEarly), render_with_opportunities);
    if audit.usage.is_some() {
        render_reasons(page, with(AuditVerdict::Unchecked));
    } else {
        section(
            page,
            "Unchecked, with the date on which each was written",
            with(AuditVerdict::Unchecked),
            render_with_date,
        );
    }
    render_not_loaded(page, audit);

    page.gap();
    for gap in &audit.gaps {
        page.put(Tone::Warning, "Not read: ").wrapped(Tone::Plain, "  ", gap);
    }
    for rejection in &audit.rejected {
        page.put(Tone::Warning, "A request failed: ").wrapped(Tone::Plain, "  ", &rejection.to_string());
    }
    if !audit.rejected.is_empty() {
        page.line("Run this again to repeat the failed requests. The other replies are kept.");
    }
    match audit.usage {
        Some(usage) if usage.calls > 0 => page.line(format!("Cost: {usage}.")),
        None if with(AuditVerdict::Unchecked).count() > 0 => {
            page.line("To have a model write checks for the unchecked ones: git improve rules audit");
        }
        _ => {}
    }
}

fn summary(audit: &Audit) -> String {
    let mut by_verdict: BTreeMap<AuditVerdict, usize> = BTreeMap::new();
    for statement in &audit.statements {
        *by_verdict.entry(statement.verdict).or_default() += 1;
    }
    let mut counts = Vec::new();
    for (verdict, number) in by_verdict {
        counts.push(format!("{} {}", grouped(number), verdict.as_str().replace('_', " ")));
    }
    let mut files: Vec<&str> = audit.statements.iter().map(|statement| statement.path.as_str()).collect();
    files.dedup();
    format!(
        "{} of the {} in {} could be judged: {}.",
        grouped(audit.judged),
        count(audit.statements.len(), "statement"),
        list_some(files, 3),
        counts.join(", ")
    )
}

/// Lists statements under a heading, if there are any. Those that agents broke most often of late come first.
fn section<'a>(
    page: &mut Page,
    heading: &str,
    statements: impl Iterator<Item = &'a AuditedStatement>,
    render_one: fn(&mut Page, &AuditedStatement),
) {
    let mut statements = Vec::from_iter(statements);
    statements.sort_by_key(|statement| {
        Reverse(statement.history.as_ref().map(|survey| (survey.recent.hits, survey.agents.hits)))
    });
    if !statements.is_empty() {
        page.heading(heading);
    }
    for statement in statements {
        render_one(page, statement);
    }
}

fn start_with_place<'p>(page: &'p mut Page, statement: &AuditedStatement) -> &'p mut Page {
    page.text("  ").put(Tone::Id, format!("{}:{}", statement.path, statement.line)).text("  ")
}

fn render_in_full(page: &mut Page, statement: &AuditedStatement) {
    start_with_place(page, statement).wrapped(Tone::Plain, INDENT, &shorten(&statement.text, MAX_STATEMENT_CHARS));
    if statement.verdict != AuditVerdict::Enforced {
        let mut facts = Vec::from_iter(statement.figures());
        if let Some(counts) = statement.confirmation {
            facts.push(format!("The model confirmed {} of {} hits.", counts.confirmed, counts.shown));
        }
        if !statement.not_loaded_by.is_empty() {
            facts.push(format!("It is in no file that is loaded by {}.", statement.not_loaded_by.join(" or ")));
        }
        page.text(INDENT).wrapped(Tone::Dim, INDENT, &facts.join(" "));
        for hit in statement.hits.iter().take(HITS_SHOWN) {
            let pull = if let Change::Pr(number) = hit.change { format!(" in {number}") } else { String::new() };
            page.text(INDENT).put(Tone::Id, hit.commit.short()).text(format!("{pull}  {}", hit.place())).end();
            if !hit.text().is_empty() {
                page.text(INDENT).text("  ").cut(Tone::Removed, hit.text());
            }
        }
    }
    if let Some(next) = &statement.next {
        page.text(INDENT).wrapped(Tone::Plain, INDENT, &format!("Next: {next}"));
    }
}

fn render_with_opportunities(page: &mut Page, statement: &AuditedStatement) {
    let opportunities = statement.history.as_ref().map_or(0, |survey| survey.agents.opportunities);
    start_with_place(page, statement).put(Tone::Dim, format!("in {}  ", count(opportunities, "change")));
    page.cut(Tone::Plain, &statement.text);
}

fn render_with_date(page: &mut Page, statement: &AuditedStatement) {
    let date = statement.written_at.map_or_else(|| "no date".into(), |at| at.date());
    start_with_place(page, statement).put(Tone::Dim, format!("{date}  ")).cut(Tone::Plain, &statement.text);
}

/// Names the statements that might have had a check, under the reason that they have none.
fn render_reasons<'a>(page: &mut Page, unchecked: impl Iterator<Item = &'a AuditedStatement>) {
    let mut by_reason: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for statement in unchecked {
        if let Some(reason) = &statement.reason {
            by_reason.entry(reason).or_default().push(format!("{}:{}", statement.path, statement.line));
        }
    }
    if !by_reason.is_empty() {
        page.heading("Unchecked, although they may have a check");
    }
    for (reason, places) in by_reason {
        page.text("  ").wrapped(Tone::Plain, INDENT, &format!("{}: {reason}.", list_some(places, 5)));
    }
}

fn render_not_loaded(page: &mut Page, audit: &Audit) {
    let mut by_agent: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for statement in &audit.statements {
        for agent in &statement.not_loaded_by {
            by_agent.entry(agent).or_default().push(&statement.path);
        }
    }
    if !by_agent.is_empty() {
        page.heading("Not loaded by an agent that works here");
    }
    for (agent, mut files) in by_agent {
        let statements = count(files.len(), "statement");
        files.dedup();
        let sentence = format!("{agent} is not given {statements} of {}.", list_some(files, 4));
        page.text("  ").wrapped(Tone::Plain, INDENT, &sentence);
    }
}
