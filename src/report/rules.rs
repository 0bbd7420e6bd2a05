//! Rules and how they have fared, as text.

use serde_json::{Value, json};

use super::{Page, Tone};
use crate::domain::words::{count, grouped};
use crate::domain::{Change, Timestamp};
use crate::propose::summary::{RuleSummary, TestResult};
use crate::rules::Rule;
use crate::rules::outcome::past_hit::HitInContext;
use crate::rules::outcome::rate::Rate;
use crate::rules::outcome::state::RuleState;
use crate::rules::outcome::survey::RECENT_CHANGES;
use crate::rules::outcome::trial::{Trial, TrialVerdict};

/// With this many quiet opportunities, it is worth asking whether a rule is still needed.
const QUIET_OPPORTUNITIES: usize = 20;

pub fn render(page: &mut Page, summaries: &[RuleSummary<'_>]) {
    if summaries.is_empty() {
        page.line("There are no rules in .improve/rules.");
        page.line("To find out which of your instructions the agents follow: git improve rules audit");
        page.line("To stage a rule for a finding: git improve propose ID");
    }
    for summary in summaries {
        let rule = summary.rule;
        let level = if summary.checked { rule.level.as_str() } else { "unchecked" };
        page.gap();
        if summary.file.is_empty() {
            page.put(Tone::Heading, rule.text.trim()).end();
        } else {
            page.put(Tone::Id, &rule.id).put(Tone::Dim, format!("  {level}  {}", summary.file)).end();
            page.line(format!("  {}", rule.text.trim()));
        }
        for line in lines_about(summary) {
            page.line(format!("  {line}"));
        }
        if let Some(test) = &summary.history {
            render_test(page, test);
        }
    }
}

fn lines_about(summary: &RuleSummary<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(link) = summary.link {
        lines.push(format!("Its sentence is at {}:{}.", link.path, link.line));
    }
    lines.extend(summary.state_detail.clone());
    if let Some(backtest) = &summary.backtest {
        lines.extend(describe_check(summary.rule));
        lines.extend(backtest.lines());
    }
    // With no opportunity on either side there is nothing to compare, and the state has said so.
    if let Some(effect) = &summary.effect
        && effect.before.opportunities + effect.after.opportunities > 0
    {
        lines.push(effect.to_string());
    }
    lines.extend(summary.trial.as_ref().map(Trial::sentence));
    lines.extend(summary.audit.clone());
    lines
}

/// The check with the keys that its file uses, and with no quotes or escapes added to a regex.
fn describe_check(rule: &Rule) -> Option<String> {
    let Value::Object(mut keys) = json!(rule.check) else { return None };
    if let Some(when) = &rule.when {
        keys.insert("when".into(), json!(when));
    }
    if !rule.paths.is_empty() {
        keys.insert("paths".into(), json!(rule.paths));
    }
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let mut parts = Vec::new();
    for (key, value) in &keys {
        let value = match value {
            Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
            other => plain(other),
        };
        parts.push(format!("{key} `{value}`"));
    }
    Some(format!("Check: {}", parts.join(", ")))
}

fn render_test(page: &mut Page, test: &TestResult) {
    let survey = &test.survey;
    let period = if survey.since == Timestamp::default() {
        "since agents began work here".to_owned()
    } else {
        format!("since {}", survey.since.date())
    };
    page.gap();
    page.put(Tone::Heading, format!("  Changes that broke it {period}, of those that could have")).end();
    let mut rows = vec![("Agents".to_owned(), survey.agents)];
    rows.extend(survey.by_agent.iter().map(|agent| (format!("  {}", agent.agent), agent.rate)));
    rows.push((format!("  in their last {RECENT_CHANGES} changes"), survey.recent));
    rows.push(("People".to_owned(), survey.people));
    let width = rows.iter().map(|(label, _)| label.chars().count()).max().unwrap_or_default();
    for (label, rate) in rows {
        page.line(format!("    {label:width$}  {}", share(rate)));
    }
    if test.sample.is_empty() {
        return;
    }
    page.gap();
    let heading = if test.sample.len() < test.hits {
        format!("  {} of its {}", test.sample.len(), count(test.hits, "hit"))
    } else {
        format!("  Its {}", count(test.hits, "hit"))
    };
    page.put(Tone::Heading, heading).end();
    for hit in &test.sample {
        render_hit(page, hit);
    }
}

fn share(rate: Rate) -> String {
    if rate.opportunities == 0 {
        return "none could have".into();
    }
    let percent = 100.0 * rate.hits as f64 / rate.opportunities as f64;
    let decimals = usize::from(rate.hits > 0 && percent < 1.0);
    format!("{} of {} ({percent:.decimals$}%)", grouped(rate.hits), grouped(rate.opportunities))
}

fn render_hit(page: &mut Page, hit: &HitInContext) {
    let place = hit.place();
    let pull = if let Change::Pr(number) = hit.change { format!(" in {number}") } else { String::new() };
    let author = hit.agent.as_deref().unwrap_or("a person");
    page.text("    ").put(Tone::Id, hit.commit.short()).text(format!("{pull}  {place}"));
    page.put(Tone::Dim, format!("  by {author}, {}", hit.at.date())).end();
    for line in &hit.context {
        let (tone, mark) = if Some(line.line) == hit.line { (Tone::Removed, '>') } else { (Tone::Dim, ' ') };
        page.put(tone, format!("    {mark} {:>4}  {}", line.line, line.text).trim_end()).end();
    }
}

/// Asks whether a rule is still needed. History alone cannot answer that.
pub fn audit(summary: &RuleSummary<'_>) -> Option<String> {
    let rule = summary.rule;
    let question = "Do today's models still need this?";
    let cost = format!("It costs {} on every prompt.", count(rule.text.len(), "byte"));
    // A trial needs a check to score it. Without one, the only way to find out is to take the rule away.
    let way = if summary.checked { "trial" } else { "retire" };
    let trial = format!("{cost} To find out: git improve rules {way} {}", rule.id);
    match summary.trial.as_ref().map(|trial| trial.verdict) {
        Some(TrialVerdict::Helped) => return Some("Still needed, as its trial showed.".into()),
        Some(TrialVerdict::NotNeeded) => {
            return Some(format!("{cost} To remove it: git improve rules retire {}", rule.id));
        }
        _ => {}
    }
    let opportunities = summary.effect.as_ref().map_or(0, |effect| effect.after.opportunities);
    Some(match summary.state? {
        RuleState::Lost => format!("Put its sentence back, or run: git improve rules retire {}", rule.id),
        RuleState::Contradicted | RuleState::Unsupported => "Decide first whether the team still wants it.".into(),
        RuleState::Ignored | RuleState::Slips => "Still needed: the agent has not stopped making the mistake.".into(),
        RuleState::Unchecked => format!("{question} {trial}"),
        RuleState::TooEarly if opportunities < QUIET_OPPORTUNITIES => {
            "It is too early to ask whether it is needed.".into()
        }
        // Retiring a linked rule would take away its check, and leave its sentence.
        _ if summary.link.is_some() => "The sentence may be the reason why the agent does not do it.".into(),
        RuleState::Stale | RuleState::Followed | RuleState::TooEarly => format!("{question} {trial}"),
    })
}
