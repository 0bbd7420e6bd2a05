//! The agenda itself, and the controls that filter it.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::content::HtmlReport;
use super::evidence;
use super::finding_chart::Timeline;
use super::markup::{Plain, Prose, date};
use crate::agenda::TriagedFinding;
use crate::domain::words::{count, grouped};
use crate::domain::{Class, EvidenceId, Helper, NearMiss, Severity, Status, Subject};
use crate::report::finding::{short, whereabouts};
use crate::report::wording;

const FINDINGS_PER_CLASS: usize = 50;
const EVIDENCE_SHOWN: usize = 20;

/// Returns the line that stands under the number of findings at the top of the page.
pub fn note(report: &HtmlReport<'_>) -> String {
    let severe = report.agenda.items.iter().filter(|triaged| triaged.finding.severity == Severity::High).count();
    format!("{} of high severity", grouped(severe))
}

fn by_class<'a>(report: &'a HtmlReport<'_>) -> BTreeMap<Class, Vec<&'a TriagedFinding>> {
    let mut classes: BTreeMap<Class, Vec<&TriagedFinding>> = BTreeMap::new();
    for triaged in report.agenda.in_reading_order() {
        classes.entry(triaged.finding.class).or_default().push(triaged);
    }
    classes
}

/// Renders the search form, which stays hidden until the page's script runs.
pub fn filters(report: &HtmlReport<'_>) -> Markup {
    html! {
        form #filters role="search" hidden {
            input #search type="search" placeholder="Filter by words, path or #number" autocomplete="off"
                aria-label="Filter the agenda and the corrections" aria-keyshortcuts="/";
            select #class aria-label="Class of finding" {
                option value="" { "All findings" }
                @for (class, findings) in by_class(report) {
                    option value=(class) { (wording::heading(class)) " (" (findings.len()) ")" }
                }
            }
            button type="reset" { "Clear" }
            output #matches aria-live="polite" {}
        }
    }
}

pub fn section(report: &HtmlReport<'_>, timeline: Option<&Timeline>) -> Markup {
    let agenda = report.agenda;
    let most = report.cap(FINDINGS_PER_CLASS);
    let rejected = agenda.rejected.as_deref().unwrap_or_default();
    let private = &agenda.private;
    html! {
        section #agenda tabindex="-1" {
            h2 { "Agenda" }
            @if !agenda.has_findings() {
                div.card {
                    p { (wording::no_findings(agenda)) }
                    @if agenda.filtered_out == 0 {
                        ul.quiet { @for way in wording::ways_to_more_evidence(agenda.summary, agenda.is_just_fetched) { li { (Plain(&way)) } } }
                    }
                }
            } @else {
                p.quiet {
                    "What keeps recurring, with the evidence for and against."
                    @if agenda.filtered_out > 0 { " Filters and triage hide " (count(agenda.filtered_out, "finding")) "." }
                    (evidence::left_out_as_private(private.findings, "finding"))
                }
            }
            @for (class, findings) in by_class(report) {
                div.group data-class=(class) {
                    h3 { (wording::heading(class)) }
                    @for triaged in findings.iter().take(most) { (finding(report, triaged, timeline)) }
                    (evidence::left_out(findings.len(), most))
                }
            }
            @if rejected.len() + private.near_misses > 0 {
                div.group {
                    h3 { "Near misses" }
                    @for miss in rejected.iter().take(most) { (near_miss(report, miss)) }
                    (evidence::left_out(rejected.len(), most))
                    @if private.near_misses > 0 {
                        p.quiet { (evidence::left_out_as_private(private.near_misses, "candidate")) }
                    }
                }
            }
        }
    }
}

fn finding(report: &HtmlReport<'_>, triaged: &TriagedFinding, timeline: Option<&Timeline>) -> Markup {
    let finding = &triaged.finding;
    let links = report.links();
    let fixes = wording::fixes_and_age(triaged);
    html! {
        article.card.finding id={ "finding-" (finding.id) } data-path=[finding.path.as_deref().map(Plain)] {
            div.about {
                header {
                    h4 { (Prose(&finding.title)) }
                    @if triaged.status != Status::Open { span.badge.high[triaged.status == Status::Regressed] { (triaged.status) } }
                    @if !triaged.current { span.badge { "lapsed" } }
                    span class={ "badge " (finding.severity) } { (finding.severity) }
                }
                p.quiet {
                    a href={ "#finding-" (finding.id) } { code { (short(finding.id)) } }
                    " · " (Prose(&whereabouts(finding)))
                    @if let Some(path) = &finding.path { " · " (links.file(Some(report.agenda.head), path, finding.line)) }
                }
                @if let Some(sentences) = &fixes { p.quiet { (sentences) } }
                @for line in finding.detail.lines() { p { (Prose(line)) } }
                @if let Subject::Helpers { helpers } = &finding.subject { (helper_list(report, helpers)) }
                @if let Subject::FailingCheck(failing) = &finding.subject {
                    p { (links.change(failing.example_change)) " " (Plain(&failing.example_subject)) }
                }
                @if let Some(example) = &finding.example { (evidence::example(links, example)) }
                @if let Some(against) = &finding.against { p.against { b { "Against: " } (Prose(&against.summary)) "." } }
                @if let Some(remedy) = &triaged.remedy { p { b { "Remedy: " } (Prose(&remedy.summary)) } }
                @if let Some(timeline) = timeline { (timeline.chart(report, finding)) }
                @if let Some(answer) = &triaged.answered_by {
                    p {
                        "The rule " a href={ "#rule-" (answer.rule) } { (Plain(answer.rule.as_str())) }
                        " has answered it since " (date(answer.at)) "."
                    }
                }
                @for triage in &triaged.notes {
                    p.triage {
                        b { (Plain(&triage.author)) } ", " (date(triage.at))
                        @if let Some(status) = triage.status { ", " (status) }
                        @if let Some(note) = &triage.note { ": " (Prose(note)) }
                    }
                }
            }
            (cited(report, &finding.evidence))
        }
    }
}

fn helper_list(report: &HtmlReport<'_>, helpers: &[Helper]) -> Markup {
    html! {
        ul.helpers {
            @for helper in helpers {
                li {
                    b { code { (Plain(&helper.name)) } } " in " (count(helper.occasions, "change")) " · "
                    (report.links().file(Some(report.agenda.head), &helper.path, Some(helper.line)))
                }
            }
        }
    }
}

fn near_miss(report: &HtmlReport<'_>, miss: &NearMiss) -> Markup {
    html! {
        article.card.finding id={ "finding-" (miss.id) } {
            div.about {
                header { h4 { (Prose(&miss.title)) } }
                p.quiet { code { (short(miss.id)) } " · Rejected: " (Prose(&miss.reason)) "." }
            }
            (cited(report, &miss.evidence))
        }
    }
}

fn cited(report: &HtmlReport<'_>, ids: &[EvidenceId]) -> Markup {
    let cited = report.store.evidence(ids);
    let most = report.cap(EVIDENCE_SHOWN);
    html! {
        @if !cited.is_empty() {
            details {
                summary { "Evidence (" (grouped(cited.len())) ")" }
                @for piece in cited.iter().take(most) { (evidence::render(report, piece)) }
                (evidence::left_out(cited.len(), most))
            }
        }
    }
}
