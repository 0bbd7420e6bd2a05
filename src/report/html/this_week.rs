//! The few findings to act on, with which the page opens.

use maud::{Markup, html};

use super::content::HtmlReport;
use super::finding_chart::Timeline;
use super::markup::Prose;
use crate::agenda::TriagedFinding;
use crate::domain::RemedyCommand;
use crate::report::finding::{short, support};
use crate::report::wording;

pub fn section(report: &HtmlReport<'_>, timeline: Option<&Timeline>) -> Markup {
    let do_next = report.agenda.do_next();
    html! {
        section #next {
            h2 { "What to do this week" }
            @if report.agenda.is_a_selection {
                p.quiet { "This page holds a selection of the findings, which are " a href="#agenda" { "listed below" } "." }
            } @else if do_next.is_empty() {
                p.quiet { (wording::NOTHING_TO_DO) }
            } @else {
                ol.card.steps { @for triaged in do_next { (step(report, triaged, timeline)) } }
            }
        }
    }
}

fn step(report: &HtmlReport<'_>, triaged: &TriagedFinding, timeline: Option<&Timeline>) -> Markup {
    let finding = &triaged.finding;
    html! {
        li {
            div {
                h3 { a href={ "#finding-" (finding.id) } { (Prose(&finding.title)) } }
                p.quiet { (Prose(&support(triaged))) }
                @if let Some(remedy) = &triaged.remedy {
                    p { b { "Remedy: " } (Prose(&remedy.summary)) }
                    @match remedy.kind.command() {
                        Some(RemedyCommand::Propose) => code.command { "git improve propose " (short(finding.id)) },
                        Some(RemedyCommand::Revise) => code.command { "git improve revise" },
                        None => {}
                    }
                }
            }
            @if let Some(timeline) = timeline { (timeline.chart(report, finding)) }
        }
    }
}
