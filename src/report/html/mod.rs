//! The agenda as one web page that needs no network, and no script to be read.

mod areas;
mod content;
mod evidence;
mod findings;
mod markup;
mod rate;
mod rate_chart;
mod rules;

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

pub use self::content::{HtmlReport, RuleRecord};
use self::markup::{Plain, Prose, date, percent};
use self::rate::{ChangeOutcomes, CountedFixes};
use super::wording;
use crate::domain::words::{count, grouped};
use crate::domain::{Source, SourceState, Timestamp};
use crate::rules::outcome::effect::Rate;

const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = include_str!("filter.js");

pub fn render(report: &HtmlReport<'_>) -> String {
    let changes = ChangeOutcomes::of(report);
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
                    (figures(report, &changes))
                    (gaps(report.agenda.sources))
                    (rate_chart::section(report, &changes))
                    (rules::section(report))
                    div.pair {
                        (areas::section(corrections))
                        div { (areas::files(report)) (rate::by_agent(&changes)) }
                    }
                    div {
                        (findings::filters(report))
                        (findings::section(report))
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
                    @for name in ["Rate", "Rules", "Areas", "Agenda", "Corrections"] {
                        a href={ "#" (name.to_lowercase()) } { (name) }
                    }
                }
                button #theme type="button" aria-pressed="false" hidden { "Dark" }
            }
            h1 { (Plain(report.name)) }
            p.lead { (Plain(&wording::headline(report.agenda.summary))) }
            p.quiet {
                "At " (report.links().commit(report.agenda.head)) " of " (date(report.at)) "."
                @if report.filter.since > Timestamp::default() {
                    " Everything below is since " (date(report.filter.since)) ", except the rules."
                }
            }
        }
    }
}

fn figures(report: &HtmlReport<'_>, changes: &ChangeOutcomes<'_>) -> Markup {
    let fixed = changes.rate(CountedFixes::All);
    let by_hand = changes.rate(CountedFixes::ByHand);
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

/// Lists what was not read. This comes before the charts, since it changes what they mean.
fn gaps(sources: &[Source]) -> Markup {
    let gaps: Vec<&Source> = sources.iter().filter(|source| source.state != SourceState::Read).collect();
    html! { @if !gaps.is_empty() { aside.gaps aria-label="What was not read" { (source_list(gaps)) } } }
}

fn source_list<'a>(sources: impl IntoIterator<Item = &'a Source>) -> Markup {
    html! { ul { @for source in sources { li { b { (wording::source_label(source)) ": " } (Prose(&source.note)) } } } }
}

fn footer(report: &HtmlReport<'_>) -> Markup {
    html! {
        footer {
            h2 { "Sources" }
            (source_list(report.agenda.sources))
            p {
                "A correction is an edit in which a person fixed what an agent wrote, or asked for the fix. Rework "
                "is what the agent redid before its change landed. Both are judged from history, and work that no agent "
                "marked is not counted. Made by git-improve " (env!("CARGO_PKG_VERSION")) "."
            }
        }
    }
}
