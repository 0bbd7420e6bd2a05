//! Each rule, and how often the agent broke it before and after it arrived.

use maud::{Markup, html};

use super::content::{HtmlReport, RuleRecord};
use super::markup::{Plain, Prose, bar, date, interval};
use crate::domain::words::{count, grouped, one_line};
use crate::report::wording::{percent, share};
use crate::rules::outcome::effect::{Rate, Trend};

/// Returns the line that stands under the number of rules at the top of the page.
pub fn note(rules: &[RuleRecord<'_>]) -> String {
    let helped =
        rules.iter().flat_map(|record| &record.effect).filter(|effect| effect.verdict == Trend::Helped).count();
    match (rules.len(), helped) {
        (0, _) => "none merged yet".into(),
        (_, 0) => "none shown to help yet".into(),
        _ => format!("{} shown to help", grouped(helped)),
    }
}

pub fn section(report: &HtmlReport<'_>) -> Markup {
    html! {
        section #rules {
            h2 { "Rules, before and after" }
            @if report.rules.is_empty() {
                p.quiet { "There are no rules yet. " code { "git improve propose ID" } " stages one from a finding." }
            } @else {
                p.quiet {
                    "The share of agent changes that broke the rule, of those that could have. A difference counts "
                    "only when the 95% intervals do not overlap."
                }
                div.grid { @for record in report.rules { (card(report, record)) } }
            }
        }
    }
}

fn card(report: &HtmlReport<'_>, record: &RuleRecord<'_>) -> Markup {
    let (tone, verdict) = match record.effect.as_ref().map(|effect| effect.verdict) {
        Some(Trend::Helped) => ("good", "Helped"),
        Some(Trend::Worse) => ("high", "Got worse"),
        Some(Trend::NoChange) => ("medium", "No clear change"),
        Some(Trend::TooEarly) => ("low", "Too early to tell"),
        None => ("low", "No check"),
    };
    let text = one_line(&record.rule.text);
    html! {
        article.card.rule id={ "rule-" (record.rule.id) } {
            header { h3 { (Plain(record.rule.id.as_str())) } span class={ "badge " (tone) } { (verdict) } }
            p { (Prose(&text)) }
            @if let Some(effect) = &record.effect {
                ul.rows { li.before { (rate_row("Before", &effect.before)) } li { (rate_row("After", &effect.after)) } }
            } @else {
                p.quiet { "Without a check, history cannot say whether it works." }
            }
            @if let Some(standing) = report.store.standing(&record.rule.id).filter(|_| record.effect.is_some()) {
                p { (Prose(&standing.sentence())) }
            }
            @if let Some(trial) = report.store.trial(record.rule) { p { (Plain(&trial.sentence())) } }
            p.quiet {
                @if let Some(at) = record.arrived { "Since " (date(at)) " · " }
                (report.links().file(Some(report.agenda.head), record.file, None))
            }
        }
    }
}

fn rate_row(label: &str, rate: &Rate) -> Markup {
    let is_known = rate.opportunities > 0;
    html! {
        span { (label) " " small { (grouped(rate.hits)) " of " (count(rate.opportunities, "change")) } }
        span.value { @if is_known { small { (interval(rate)) } " " } b { (percent(rate)) } }
        (bar(share(rate), is_known.then_some(rate.interval)))
    }
}
