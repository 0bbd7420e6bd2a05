//! The default agenda: the few findings to act on, and a count of the rest.

use std::collections::BTreeMap;

use super::finding::{self, Length, short};
use super::page::{Page, Tone};
use super::{sources, wording};
use crate::agenda::{Agenda, TriagedFinding};
use crate::domain::words::count;
use crate::domain::{Class, RemedyCommand};

const MAX_LINES: usize = 40;

/// Renders what follows the headline. To fit, it first drops the examples, from the last finding up, and then findings.
pub fn render(page: &mut Page, agenda: &Agenda<'_>) {
    let mut do_next = agenda.do_next();
    let mut in_full = do_next.len();
    loop {
        let mut attempt = page.clone();
        render_findings(&mut attempt, agenda, &do_next, in_full);
        if attempt.as_str().lines().count() <= MAX_LINES || (in_full == 0 && do_next.len() <= 1) {
            *page = attempt;
            return;
        }
        if in_full > 0 {
            in_full -= 1;
        } else {
            do_next.pop();
        }
    }
}

fn render_findings(page: &mut Page, agenda: &Agenda<'_>, do_next: &[&TriagedFinding], in_full: usize) {
    if do_next.is_empty() {
        page.gap();
        page.line(wording::NOTHING_TO_DO);
    } else {
        page.heading("Do next");
    }
    for (index, triaged) in do_next.iter().enumerate() {
        finding::render(page, triaged, if index < in_full { Length::Full } else { Length::Brief });
    }
    page.gap();
    let mut rest = agenda.items.clone();
    rest.retain(|triaged| do_next.iter().all(|shown| shown.finding.id != triaged.finding.id));
    if !rest.is_empty() {
        page.text("Also: ").wrapped(Tone::Plain, "  ", &format!("{} (--all shows them)", counts(&rest)));
    }
    sources::render_briefly(page, &agenda.current_sources());
    render_next_steps(page, agenda, do_next);
}

/// Counts findings by class, and those that have lapsed apart.
fn counts(findings: &[&TriagedFinding]) -> String {
    let mut current: BTreeMap<Class, usize> = BTreeMap::new();
    let mut lapsed = 0;
    for triaged in findings {
        if triaged.current {
            *current.entry(triaged.finding.class).or_default() += 1;
        } else {
            lapsed += 1;
        }
    }
    let mut counts: Vec<String> =
        current.into_iter().map(|(class, number)| count(number, wording::noun(class))).collect();
    if lapsed > 0 {
        counts.push(format!("{} not seen lately", count(lapsed, "lapsed finding")));
    }
    counts.join(", ")
}

/// Suggests a look at the first finding, and the commands that act on the remedies of `shown`.
pub fn render_next_steps(page: &mut Page, agenda: &Agenda<'_>, shown: &[&TriagedFinding]) {
    if let Some(unread) = agenda.unread_by_model.filter(|_| !agenda.is_a_selection) {
        super::assist::render_unread(page, unread);
    }
    let mut commands = Vec::new();
    match shown.first() {
        Some(first) => commands.push(format!("git improve show {}", short(first.finding.id))),
        None if !agenda.items.is_empty() => commands.push("git improve agenda --all".into()),
        None if !agenda.latest_corrections.is_empty() => {
            commands.push("git improve corrections".into());
            commands.push("git improve agenda --rejected".into());
        }
        None => return,
    }
    let mut to_propose = Vec::new();
    let mut has_repair = false;
    for triaged in shown.iter().filter(|triaged| triaged.needs_attention() && triaged.current) {
        match triaged.remedy.as_ref().and_then(|remedy| remedy.kind.command()) {
            Some(RemedyCommand::Propose) if triaged.is_recommended => to_propose.push(short(triaged.finding.id)),
            Some(RemedyCommand::Revise) => has_repair = true,
            _ => {}
        }
    }
    if !to_propose.is_empty() {
        commands.push(format!("git improve propose {}", to_propose.join(" ")));
    }
    if has_repair {
        commands.push("git improve revise".into());
    }
    // A command is never broken across lines, so that it can be copied.
    let in_one_line = format!("Next: {}", commands.join(" · "));
    if page.fits(&in_one_line) {
        return page.line(in_one_line);
    }
    for (index, command) in commands.iter().enumerate() {
        page.line(format!("{:6}{command}", if index == 0 { "Next:" } else { "" }));
    }
}
