//! The correction rate over time, with each rule's arrival.

use maud::{Markup, html};

use super::markup::{Plain, at, date, interval, percent, share};
use super::rate::{Changes, FEW_CHANGES, Series, Unit};
use super::{Report, RuleRecord};
use crate::domain::words::{count, grouped};
use crate::rules::outcome::effect::Rate;

const MAX_LABELS: usize = 8;
/// Rules that arrived closer together than this share of the chart get one flag.
const FLAG_WIDTH: f64 = 0.05;

/// Rules that arrived at about the same time.
struct Flag<'a> {
    x: f64,
    rules: Vec<&'a RuleRecord<'a>>,
}

pub fn section(report: &Report<'_>, changes: &Changes<'_>) -> Markup {
    let series = changes.series(report.at, report.rules.iter().filter_map(|one| one.arrived).max());
    html! {
        section #rate {
            h2 { "Correction rate" }
            p.quiet {
                "The share of agent changes that a person corrected, anywhere in the repository. A change is a pull "
                "request or a direct commit. A fix that a person asks the agent to make is not counted."
                @if changes.unseen > 0 {
                    " Left out, since their commits were not read: " (count(changes.unseen, "squashed pull request")) "."
                }
            }
            @if let Some(series) = series {
                (figure(&series, &flags(&series, report.rules)))
            } @else {
                p.card.empty { "There is no agent work to chart." }
            }
        }
    }
}

fn flags<'a>(series: &Series, rules: &'a [RuleRecord<'a>]) -> Vec<Flag<'a>> {
    let mut placed: Vec<_> = rules.iter().filter_map(|one| Some((series.position(one.arrived?)?, one))).collect();
    placed.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut flags: Vec<Flag<'a>> = Vec::new();
    for (x, rule) in placed {
        match flags.last_mut() {
            Some(flag) if x - flag.x < FLAG_WIDTH => flag.rules.push(rule),
            _ => flags.push(Flag { x, rules: vec![rule] }),
        }
    }
    flags
}

fn figure(series: &Series, flags: &[Flag<'_>]) -> Markup {
    let unit = series.unit.name();
    html! {
        figure.card {
            div.chart role="img" aria-label={ "The correction rate by " (unit) ". The table that follows has its numbers." } {
                (plot(series, flags))
                (volume(series))
            }
            figcaption {
                ul.key {
                    li.key-rate { "Rate by " (unit) }
                    li.key-range { "95% interval" }
                    li.key-few { "Under " (FEW_CHANGES) " changes" }
                    li.key-volume { "Changes, and those corrected" }
                }
                @if !flags.is_empty() {
                    ol.arrivals {
                        @for flag in flags {
                            li { span {
                                @for one in &flag.rules {
                                    span.arrival {
                                        a href={ "#rule-" (one.rule.id) } { (Plain(one.rule.id.as_str())) }
                                        @if let Some(at) = one.arrived { " arrived " (date(at)) }
                                    }
                                }
                            } }
                        }
                    }
                }
                details {
                    summary { "The numbers" }
                    p.quiet { "A change counts when it was written, so the latest " (unit) " can still rise." }
                    (table(series))
                }
            }
        }
    }
}

fn plot(series: &Series, flags: &[Flag<'_>]) -> Markup {
    let width = 1.0 / series.periods.len() as f64;
    let points: Vec<(f64, &(chrono::NaiveDate, Rate))> =
        series.periods.iter().enumerate().map(|(index, period)| ((index as f64 + 0.5) * width, period)).collect();
    let highest = series.periods.iter().map(|(_, rate)| share(rate)).fold(0.0, f64::max);
    let top = [0.04, 0.08, 0.2, 0.4, 0.6, 0.8].into_iter().find(|top| highest * 1.15 <= *top).unwrap_or(1.0);
    let y = |share: f64| at(1.0 - (share / top).min(1.0));
    html! {
        svg.plot {
            @for step in 0..=4 {
                @let level = top * f64::from(step) / 4.0;
                line.grid x1="0" x2="100%" y1=(y(level)) y2=(y(level)) {}
                text.tick x="-8" y=(y(level)) dy="4" { (format!("{:.0}%", level * 100.0)) }
            }
            @for (x, (_, rate)) in points.iter().filter(|(_, (_, rate))| rate.opportunities > 0) {
                line.range x1=(at(*x)) x2=(at(*x)) y1=(y(rate.interval[0])) y2=(y(rate.interval[1])) {}
            }
            @for (number, flag) in (1..).zip(flags) {
                g.flag {
                    line x1=(at(flag.x)) x2=(at(flag.x)) y1="-6" y2="100%" {}
                    circle cx=(at(flag.x)) cy="-15" r="9" {}
                    text x=(at(flag.x)) y="-11" { (number) }
                }
            }
            @for pair in points.windows(2).filter(|pair| pair.iter().all(|(_, (_, rate))| rate.opportunities > 0)) {
                @let ((x1, (_, from)), (x2, (_, to))) = (pair[0], pair[1]);
                line.curve.few[from.opportunities.min(to.opportunities) < FEW_CHANGES]
                    x1=(at(x1)) y1=(y(share(from))) x2=(at(x2)) y2=(y(share(to))) {}
            }
            @for (x, (start, rate)) in points.iter().filter(|(_, (_, rate))| rate.opportunities > 0) {
                g.point {
                    title {
                        (series.unit.label(*start)) ": " (percent(rate)) ", " (grouped(rate.hits)) " of "
                        (count(rate.opportunities, "change"))
                    }
                    rect x=(at(x - width / 2.0)) width=(at(width)) height="100%" {}
                    circle.few[rate.opportunities < FEW_CHANGES] cx=(at(*x)) cy=(y(share(rate))) r="4" {}
                }
            }
        }
    }
}

/// How many changes stand behind each point, above the time axis.
fn volume(series: &Series) -> Markup {
    let width = 1.0 / series.periods.len() as f64;
    let most = series.periods.iter().map(|(_, rate)| rate.opportunities).max().unwrap_or(1);
    let (stride, column) = (series.periods.len().div_ceil(MAX_LABELS), (width * 0.6).min(0.05));
    html! {
        svg.volume {
            text.tick x="-8" y="9" { (grouped(most)) }
            @for (index, (start, rate)) in series.periods.iter().enumerate() {
                @let x = (index as f64 + 0.5) * width;
                @for (class, changes) in [("all", rate.opportunities), ("fill", rate.hits)] {
                    @let height = changes as f64 / most as f64;
                    rect class=(class) x=(at(x - column / 2.0)) width=(at(column)) y=(at(1.0 - height)) height=(at(height)) {}
                }
                @if index % stride == 0 {
                    text.label.minor[index / stride % 2 == 1] x=(at(x)) y="100%" dy="17" { (series.unit.label(*start)) }
                }
            }
        }
    }
}

fn table(series: &Series) -> Markup {
    html! {
        table {
            thead { tr { @for name in ["From", "Changes", "Corrected", "Rate", "Interval"] { th scope="col" { (name) } } } }
            tbody {
                @for (start, rate) in series.periods.iter().filter(|(_, rate)| rate.opportunities > 0) {
                    tr {
                        th scope="row" { (start.format(if matches!(series.unit, Unit::Day | Unit::Week) { "%F" } else { "%Y-%m" })) }
                        td { (grouped(rate.opportunities)) }
                        td { (grouped(rate.hits)) }
                        td { (percent(rate)) }
                        td { (interval(rate)) }
                    }
                }
            }
        }
    }
}
