//! Each rule, and how often the agent broke it before and after it arrived.

use maud::{Markup, html};

use super::Report;
use super::markup::{Plain, Prose, bar, date, interval, percent, share};
use crate::domain::Timestamp;
use crate::domain::words::{count, grouped, one_line};
use crate::rules::Rule;
use crate::rules::outcome::effect::{Effect, Rate, Trend};

pub struct RuleRecord<'a> {
    pub rule: &'a Rule,
    pub file: &'a str,
    pub arrived: Option<Timestamp>,
    /// Absent for a rule without a check.
    pub effect: Option<Effect>,
}

pub fn note(rules: &[RuleRecord<'_>]) -> String {
    let helped = rules.iter().flat_map(|one| &one.effect).filter(|effect| effect.verdict == Trend::Helped).count();
    match (rules.len(), helped) {
        (0, _) => "none merged yet".into(),
        (_, 0) => "none shown to help yet".into(),
        _ => format!("{} shown to help", grouped(helped)),
    }
}

pub fn section(report: &Report<'_>) -> Markup {
    html! {
        section #rules {
            h2 { "Rules, before and after" }
            @if report.rules.is_empty() {
                p.quiet { "There are no rules yet. " code { "git improve propose ID" } " stages one from a finding." }
            } @else {
                p.quiet {
                    "The share of agent changes that broke the rule, of those that could have. A difference counts "
                    "only when the 95% intervals part."
                }
                div.grid { @for one in report.rules { (card(report, one)) } }
            }
        }
    }
}

fn card(report: &Report<'_>, record: &RuleRecord<'_>) -> Markup {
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
                ul.rows { li.before { (side("Before", &effect.before)) } li { (side("After", &effect.after)) } }
            } @else {
                p.quiet { "Without a check, history cannot say whether it works." }
            }
            p.quiet {
                @if let Some(at) = record.arrived { "Since " (date(at)) " · " }
                (report.links().file(Some(report.agenda.head), record.file, None))
            }
        }
    }
}

fn side(label: &str, rate: &Rate) -> Markup {
    let is_known = rate.opportunities > 0;
    html! {
        span { (label) " " small { (grouped(rate.hits)) " of " (count(rate.opportunities, "change")) } }
        span.value { @if is_known { small { (interval(rate)) } " " } b { (percent(rate)) } }
        (bar(share(rate), is_known.then_some(rate.interval)))
    }
}
