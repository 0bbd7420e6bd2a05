//! The share of changes that needed fixing over time, and the share fixed by hand, with each rule's arrival.

use maud::{Markup, html};

use super::content::{HtmlReport, RuleRecord};
use super::markup::{Plain, coordinate, date, interval};
use super::periods::{FEW_CHANGES, PeriodUnit, Series};
use crate::agenda::rates::CountedFixes;
use crate::domain::words::{count, grouped};
use crate::history::AgentChange;
use crate::report::wording::{percent, share};
use crate::rules::outcome::effect::Rate;

const MAX_LABELS: usize = 8;
/// The rates at which the vertical axis may end. The lowest that leaves room above the highest point is used.
const AXIS_TOPS: [f64; 6] = [0.04, 0.08, 0.2, 0.4, 0.6, 0.8];
const HEADROOM: f64 = 1.15;
/// A column of the volume chart fills this share of its period, up to `MAX_COLUMN_WIDTH` of the chart.
const COLUMN_FILL: f64 = 0.6;
const MAX_COLUMN_WIDTH: f64 = 0.05;
/// Rules that arrived closer together than this share of the chart get one marker.
const MARKER_WIDTH: f64 = 0.05;

/// Rules that arrived at about the same time.
struct RuleMarker<'a> {
    x: f64,
    rules: Vec<&'a RuleRecord<'a>>,
}

pub fn section(report: &HtmlReport<'_>, changes: &[&AgentChange]) -> Markup {
    let last_arrival = report.rules.iter().filter_map(|record| record.arrived).max();
    let series = Series::of_changes(changes, CountedFixes::All, report.at, last_arrival);
    let by_hand = Series::of_changes(changes, CountedFixes::ByHand, report.at, last_arrival);
    let unseen =
        report.store.agent_changes.iter().filter(|work| !work.is_seen && work.at >= report.filter.since).count();
    html! {
        section #rate {
            h2 { "How often the agent's work is fixed" }
            p.quiet {
                "The share of agent changes that needed fixing, whether by hand, on request or as the agent's own "
                "rework, and the share that people fixed by hand. A change is a pull request or a direct commit."
                @if unseen > 0 {
                    " Left out, since their commits were not read: " (count(unseen, "squashed pull request")) "."
                }
            }
            @if let (Some(series), Some(by_hand)) = (series, by_hand) {
                (figure(&series, &by_hand, &markers(&series, report.rules)))
            } @else {
                p.card.empty { "There is no agent work to chart." }
            }
        }
    }
}

fn markers<'a>(series: &Series, rules: &'a [RuleRecord<'a>]) -> Vec<RuleMarker<'a>> {
    let mut placed: Vec<_> =
        rules.iter().filter_map(|record| Some((series.position(record.arrived?)?, record))).collect();
    placed.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut markers: Vec<RuleMarker<'a>> = Vec::new();
    for (x, rule) in placed {
        match markers.last_mut() {
            Some(marker) if x - marker.x < MARKER_WIDTH => marker.rules.push(rule),
            _ => markers.push(RuleMarker { x, rules: vec![rule] }),
        }
    }
    markers
}

/// The two series have the same periods.
fn figure(series: &Series, by_hand: &Series, markers: &[RuleMarker<'_>]) -> Markup {
    let unit = series.unit.name();
    html! {
        figure.card {
            div.chart role="img" aria-label={ "The share of changes that were fixed, by " (unit) ". The table that follows has its numbers." } {
                p.axis { "Share of the agents' changes" }
                (plot(series, by_hand, markers))
                p.axis { "Number of changes" }
                (volume(series))
                p.axis.time { "The " (unit) " in which the change was written" }
            }
            figcaption {
                ul.key {
                    li.key-rate { "Needed fixing, by " (unit) }
                    li.key-hand { "Fixed by hand" }
                    li.key-range { "95% interval" }
                    li.key-few { "Under " (FEW_CHANGES) " changes" }
                    li.key-volume { "Changes, and those fixed" }
                }
                @if !markers.is_empty() {
                    ol.arrivals {
                        @for marker in markers {
                            li { span {
                                @for record in &marker.rules {
                                    span.arrival {
                                        a href={ "#rule-" (record.rule.id) } { (Plain(record.rule.id.as_str())) }
                                        @if let Some(at) = record.arrived { " arrived " (date(at)) }
                                    }
                                }
                            } }
                        }
                    }
                }
                details {
                    summary { "The numbers" }
                    p.quiet { "A change counts when it was written, so the latest " (unit) " can still rise." }
                    (table(series, by_hand))
                }
            }
        }
    }
}

fn plot(series: &Series, by_hand: &Series, markers: &[RuleMarker<'_>]) -> Markup {
    let width = 1.0 / series.periods.len() as f64;
    let points = points_of(series);
    let highest = series.periods.iter().map(|(_, rate)| share(rate)).fold(0.0, f64::max);
    let top = AXIS_TOPS.into_iter().find(|top| highest * HEADROOM <= *top).unwrap_or(1.0);
    let y = |share: f64| coordinate(1.0 - (share / top).min(1.0));
    html! {
        svg.plot {
            @for step in 0..=4 {
                @let level = top * f64::from(step) / 4.0;
                line.grid x1="0" x2="100%" y1=(y(level)) y2=(y(level)) {}
                text.tick x="-8" y=(y(level)) dy="4" { (format!("{:.0}%", level * 100.0)) }
            }
            @for (x, (_, rate)) in points.iter().filter(|(_, (_, rate))| rate.opportunities > 0) {
                line.range x1=(coordinate(*x)) x2=(coordinate(*x)) y1=(y(rate.interval[0])) y2=(y(rate.interval[1])) {}
            }
            @for (number, marker) in (1..).zip(markers) {
                g.flag {
                    line x1=(coordinate(marker.x)) x2=(coordinate(marker.x)) y1="-6" y2="100%" {}
                    circle cx=(coordinate(marker.x)) cy="-15" r="9" {}
                    text x=(coordinate(marker.x)) y="-11" { (number) }
                }
            }
            g.hand {
                (curve(by_hand, &y))
                @for (x, (_, rate)) in points_of(by_hand).into_iter().filter(|(_, (_, rate))| rate.opportunities > 0) {
                    circle cx=(coordinate(x)) cy=(y(share(rate))) r="2.5" {}
                }
            }
            (curve(series, &y))
            @for (x, (start, rate)) in points.iter().filter(|(_, (_, rate))| rate.opportunities > 0) {
                g.point {
                    title {
                        (series.unit.label(*start)) ": " (percent(rate)) ", " (grouped(rate.hits)) " of "
                        (count(rate.opportunities, "change"))
                    }
                    rect x=(coordinate(x - width / 2.0)) width=(coordinate(width)) height="100%" {}
                    circle.few[rate.opportunities < FEW_CHANGES] cx=(coordinate(*x)) cy=(y(share(rate))) r="4" {}
                }
            }
        }
    }
}

/// Pairs each period with the place of its middle on the time axis, from 0 to 1.
fn points_of(series: &Series) -> Vec<(f64, &(chrono::NaiveDate, Rate))> {
    let width = 1.0 / series.periods.len() as f64;
    series.periods.iter().enumerate().map(|(index, period)| ((index as f64 + 0.5) * width, period)).collect()
}

/// Joins the neighbouring periods that have changes. `y` gives the height of a share.
fn curve(series: &Series, y: &dyn Fn(f64) -> String) -> Markup {
    let points = points_of(series);
    html! {
        @for pair in points.windows(2).filter(|pair| pair.iter().all(|(_, (_, rate))| rate.opportunities > 0)) {
            @let ((x1, (_, from)), (x2, (_, to))) = (pair[0], pair[1]);
            line.curve.few[from.opportunities.min(to.opportunities) < FEW_CHANGES]
                x1=(coordinate(x1)) y1=(y(share(from))) x2=(coordinate(x2)) y2=(y(share(to))) {}
        }
    }
}

/// Draws how many changes stand behind each point, above the time axis.
fn volume(series: &Series) -> Markup {
    let width = 1.0 / series.periods.len() as f64;
    let most = series.periods.iter().map(|(_, rate)| rate.opportunities).max().unwrap_or(1);
    let stride = series.periods.len().div_ceil(MAX_LABELS);
    let column = (width * COLUMN_FILL).min(MAX_COLUMN_WIDTH);
    html! {
        svg.volume {
            text.tick x="-8" y="9" { (grouped(most)) }
            @for (index, (start, rate)) in series.periods.iter().enumerate() {
                @let x = (index as f64 + 0.5) * width;
                @for (class, changes) in [("all", rate.opportunities), ("fill", rate.hits)] {
                    @let height = changes as f64 / most as f64;
                    rect class=(class) x=(coordinate(x - column / 2.0)) width=(coordinate(column)) y=(coordinate(1.0 - height)) height=(coordinate(height)) {}
                }
                @if index % stride == 0 {
                    text.label.minor[index / stride % 2 == 1] x=(coordinate(x)) y="100%" dy="17" { (series.unit.label(*start)) }
                }
            }
        }
    }
}

fn table(series: &Series, by_hand: &Series) -> Markup {
    html! {
        table {
            thead { tr { @for name in ["From", "Changes", "Fixed", "Rate", "Interval", "By hand"] { th scope="col" { (name) } } } }
            tbody {
                @for ((start, rate), (_, by_hand)) in series.periods.iter().zip(&by_hand.periods).filter(|((_, rate), _)| rate.opportunities > 0) {
                    tr {
                        th scope="row" { (start.format(if matches!(series.unit, PeriodUnit::Day | PeriodUnit::Week) { "%F" } else { "%Y-%m" })) }
                        td { (grouped(rate.opportunities)) }
                        td { (grouped(rate.hits)) }
                        td { (percent(rate)) }
                        td { (interval(rate)) }
                        td { (grouped(by_hand.hits)) }
                    }
                }
            }
        }
    }
}
