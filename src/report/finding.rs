//! One finding as an entry of a list, in text.

use super::page::{Page, Tone};
use super::wording;
use crate::agenda::TriagedFinding;
use crate::domain::words::list_some;
use crate::domain::words::shorten;
use crate::domain::{Class, Example, Finding, FindingId, Helper, Status, Subject};

/// Every line of an entry but the first starts under its title.
pub const INDENT: &str = "          ";
const SECTION_WIDTH: usize = 60;
const HELPERS_SHOWN: usize = 4;
/// A finding about files at HEAD shows this many lines of its detail. `show` has the rest.
const DETAIL_LINES_SHOWN: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Length {
    /// The title, the support and the remedy.
    Brief,
    /// Also an example, and the evidence against it.
    Full,
}

/// Abbreviates an id to the part that a person types.
pub fn short(id: FindingId) -> String {
    format!("{id:.6}")
}

/// Returns a finding's support. For a defect it adds the section, the sources that saw it, and whether its report is
/// stale.
pub fn whereabouts(finding: &Finding) -> String {
    let Some(defect) = finding.defect().filter(|defect| defect.also_at.is_empty()) else {
        return finding.support.clone();
    };
    let section =
        finding.section.as_ref().map(|section| format!(" § {}", shorten(section, SECTION_WIDTH))).unwrap_or_default();
    let sources = if defect.seen_by.len() > 1 { format!(" ({})", defect.seen_by.join(", ")) } else { String::new() };
    format!("{}{section}{sources}{}", finding.support, if defect.stale { " [stale]" } else { "" })
}

pub fn render(page: &mut Page, triaged: &TriagedFinding, length: Length) {
    let finding = &triaged.finding;
    page.text("  ").put(Tone::Id, short(finding.id)).text("  ");
    if triaged.status != Status::Open {
        page.put(Tone::Warning, format!("[{}] ", triaged.status));
    }
    page.wrapped(Tone::Heading, INDENT, &finding.title);
    render_support(page, triaged);
    if !triaged.current {
        return;
    }
    if length == Length::Full {
        render_examples(page, finding);
    }
    if let Some(remedy) = &triaged.remedy {
        page.text(INDENT).wrapped(Tone::Plain, INDENT, &wording::remedy(remedy));
    }
}

/// If the support takes two lines, they are divided between its sentences.
fn render_support(page: &mut Page, triaged: &TriagedFinding) {
    let whole = support(triaged);
    page.text(INDENT);
    if !page.fits(&whole)
        && let Some(fixes) = wording::fixes_and_age(triaged)
        && let Some(how_often) = whole.strip_suffix(&fixes)
    {
        page.wrapped(Tone::Plain, INDENT, how_often.trim_end());
        return page.text(INDENT).wrapped(Tone::Plain, INDENT, &fixes);
    }
    page.wrapped(Tone::Plain, INDENT, &whole);
}

/// Says where or how often a finding was seen, how it was fixed, and when it was last seen.
pub fn support(triaged: &TriagedFinding) -> String {
    let finding = &triaged.finding;
    if finding.class.is_objective() {
        return format!("At HEAD: {}", whereabouts(finding));
    }
    let mut sentences = vec![wording::as_sentence(&finding.support)];
    sentences.extend(wording::fixes_and_age(triaged));
    sentences.join(" ")
}

fn render_examples(page: &mut Page, finding: &Finding) {
    match &finding.subject {
        Subject::Helpers { helpers } => page.text(INDENT).cut(Tone::Plain, &where_helpers_are(helpers)),
        Subject::FailingCheck(failing) => {
            page.text(INDENT).cut(Tone::Plain, &format!("{}  {}", failing.example_change, failing.example_subject));
        }
        _ => {}
    }
    if finding.class.is_objective() {
        for line in finding.detail.lines().take(DETAIL_LINES_SHOWN) {
            page.text(INDENT).cut(Tone::Plain, line);
        }
    }
    if let Some(example) = &finding.example {
        render_example(page, example);
    }
    // For the other classes, the counter-evidence is only the changes in which nothing happened.
    if let Some(against) = &finding.against
        && finding.class == Class::Habit
    {
        page.text(INDENT).wrapped(Tone::Dim, INDENT, &format!("Against: {}.", against.summary));
    }
}

fn where_helpers_are(helpers: &[Helper]) -> String {
    if let [helper] = helpers {
        return format!("It is defined at {}:{}.", helper.path, helper.line);
    }
    list_some(helpers.iter().map(|helper| format!("{} ({})", helper.name, helper.occasions)), HELPERS_SHOWN)
}

pub fn render_example(page: &mut Page, example: &Example) {
    let mut label = example.change.to_string();
    for (sign, tone, line) in [('-', Tone::Removed, &example.before), ('+', Tone::Added, &example.after)] {
        if let Some(line) = line {
            page.text(format!("{INDENT}{label}  ")).cut(tone, &format!("{sign} {line}"));
            label = " ".repeat(label.len());
        }
    }
}
