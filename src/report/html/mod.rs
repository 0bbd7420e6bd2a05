//! The agenda as one web page that needs no network, and no script to be read.

mod agents;
mod areas;
mod content;
mod evidence;
mod finding_chart;
mod findings;
mod markup;
mod periods;
mod rate_chart;
mod rules;
mod this_week;

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

pub use self::content::{HtmlReport, RuleRecord};
use self::markup::{Plain, Prose, date};
use super::wording::{self, percent};
use crate::agenda::rates::CountedFixes;
use crate::domain::words::{count, grouped};
use crate::domain::{Source, SourceState, Timestamp};
use crate::history::AgentChange;
use crate::rules::outcome::effect::Rate;

const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = include_str!("filter.js");

pub fn render(report: &HtmlReport<'_>) -> String {
    let changes = report.store.seen_changes(report.filter.since);
    let timeline = finding_chart::Timeline::of(report, &changes);
    let corrections = &report.agenda.corrections;
    // If escaping ever fails, this policy still lets a browser load and run only our own style and script.
    let policy = format!(
        "default-src 'none'; style-src '{}'; script-src '{}'; base-uri 'none'; form-action 'none'",
        digest(STYLE),
        digest(SCRIPT)
    );
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="referrer" content="no-referrer";
                title { "Agent corrections in " (Plain(report.name)) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                a.skip href="#agenda" { "Skip to the agenda" }
                (masthead(report))
                main {
                    (this_week::section(report, timeline.as_ref()))
                    (rate_chart::section(report, &changes))
                    (figures(report, &changes))
                    (rules::section(report))
                    div.pair {
                        (areas::section(corrections))
                        div { (areas::files(report)) (agents::section(&changes)) }
                    }
                    div {
                        (findings::filters(report))
                        (findings::section(report, timeline.as_ref()))
                        (evidence::section(report, corrections, report.agenda.private.corrections))
                    }
                }
                (footer(report))
                script { (PreEscaped(SCRIPT)) }
            }
        }
    };
    page.into_string() + "\n"
}

/// Hashes an inline style or script for the Content-Security-Policy.
fn digest(inline: &str) -> String {
    format!("sha256-{}", BASE64_STANDARD.encode(Sha256::digest(inline)))
}

fn masthead(report: &HtmlReport<'_>) -> Markup {
    html! {
        header.masthead {
            nav aria-label="Sections" {
                span.brand { "git improve" }
                div {
                    @for name in ["Next", "Rate", "Rules", "Areas", "Agenda", "Corrections"] {
                        a href={ "#" (name.to_lowercase()) } { (name) }
                    }
                }
                button #theme type="button" aria-pressed="false" hidden { "Dark" }
            }
            h1 { (Plain(report.name)) }
            p.lead { (Plain(&wording::headline(report.agenda.summary))) }
            @if let Some(fall) = &report.agenda.summary.marked_share_fall {
                p.quiet { (Plain(&fall.warning())) }
            }
            @for mark in &report.agenda.summary.unlisted_marks {
                p.quiet { (Plain(&mark.advice())) " " code { (Plain(&mark.command)) } }
            }
            p.quiet {
                "At " (report.links().commit(report.agenda.head)) " of " (date(report.at)) "."
                @if report.filter.since > Timestamp::default() {
                    " Everything below is since " (date(report.filter.since)) ", except the rules."
                }
                @if report.agenda.sources.iter().any(|source| source.state != SourceState::Read) {
                    " " a href="#sources" { "Not everything could be read." }
                }
            }
        }
    }
}

fn figures(report: &HtmlReport<'_>, changes: &[&AgentChange]) -> Markup {
    let fixed = CountedFixes::All.rate(changes);
    let by_hand = CountedFixes::ByHand.rate(changes);
    let of_all = |rate: &Rate| format!("{} of {}", grouped(rate.hits), count(rate.opportunities, "agent change"));
    let figure =
        |label: &str, value: String, note: String| html! { div { dt { (label) } dd { b { (value) } (note) } } };
    html! {
        dl.figures {
            (figure("Needed fixing", percent(&fixed), of_all(&fixed)))
            (figure("Fixed by hand", percent(&by_hand), of_all(&by_hand)))
            (figure("On the agenda", grouped(report.agenda.items.len()), findings::note(report)))
            (figure("Rules", grouped(report.rules.len()), rules::note(report.rules)))
        }
    }
}

/// Lists what was not read.
fn gaps(gaps: &[&Source]) -> Markup {
    html! { @if !gaps.is_empty() { aside.gaps aria-label="What was not read" { (source_list(gaps)) } } }
}

fn source_list(sources: &[&Source]) -> Markup {
    html! { ul { @for source in sources { li { b { (wording::source_label(source)) ": " } (Prose(&source.note)) } } } }
}

fn footer(report: &HtmlReport<'_>) -> Markup {
    let (read, unread): (Vec<&Source>, Vec<&Source>) =
        report.agenda.sources.iter().partition(|source| source.state == SourceState::Read);
    html! {
        footer #sources {
            h2 { "Sources" }
            (gaps(&unread))
            (source_list(&read))
            p {
                "A correction is an edit in which a person fixed what an agent wrote, or asked for the fix. Rework "
                "is what the agent redid before its change landed. Both are judged from history, and work that no agent "
                "marked is not counted. Made by git-improve " (env!("CARGO_PKG_VERSION")) "."
            }
        }
    }
}
