//! The result of `check`: as text, as SARIF, and as GitHub annotations.

use serde_json::{Value, json};

use super::{Page, Tone};
use crate::domain::paths;
use crate::domain::words::count;
use crate::rules::run::{Outcome, Violation};
use crate::rules::{Level, RuleSet};

fn level(level: Level) -> &'static str {
    if level == Level::Error { "error" } else { "warning" }
}

fn message(violation: &Violation) -> String {
    match &violation.replacement {
        Some(replacement) => format!("{} Write instead: {replacement}", violation.message),
        None => violation.message.clone(),
    }
}

pub fn text(page: &mut Page, outcome: &Outcome, rules: &RuleSet) {
    for one in &outcome.violations {
        let tone = if one.level == Level::Error { Tone::Removed } else { Tone::Warning };
        page.put(Tone::Heading, format!("{}:{}: ", one.path, one.line))
            .put(tone, level(one.level))
            .line(format!(": {} [{}]", one.message, one.rule));
        for (sign, tone, line) in [
            ('-', Tone::Removed, Some(&one.text).filter(|text| !text.is_empty())),
            ('+', Tone::Added, one.replacement.as_ref()),
        ] {
            line.into_iter().for_each(|line| page.put(tone, format!("  {sign} {line}")).end());
        }
    }
    if !outcome.unchecked.is_empty() {
        page.heading("Needs manual review (no check)");
        for one in &outcome.unchecked {
            page.line(format!("  {} [{}]", one.text.trim(), one.rule));
            one.verify.iter().for_each(|verify| page.put(Tone::Dim, format!("    {verify}")).end());
        }
    }
    page.gap();
    outcome.skipped.iter().for_each(|file| page.put(Tone::Warning, "Not read: ").line(file));
    let waived = if outcome.waived.is_empty() { String::new() } else { format!(", {} waived", outcome.waived.len()) };
    let checks = count(rules.checkers().filter(|checker| checker.is_checked()).count(), "check");
    page.line(format!(
        "{} from {checks} on {}{waived}.",
        count(outcome.violations.len(), "violation"),
        count(outcome.files, "changed file")
    ));
    if let Some(first) = outcome.violations.first() {
        page.put(
            Tone::Dim,
            format!("To waive one, put a comment on its line or above it: improve-allow: {} REASON", first.rule),
        )
        .end();
    }
}

pub fn github(page: &mut Page, outcome: &Outcome) {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    for one in &outcome.violations {
        page.line(format!(
            "::{} file={},line={},title={}::{}",
            level(one.level),
            property(&one.path),
            one.line,
            one.rule,
            data(&message(one))
        ));
    }
    outcome.unchecked.iter().for_each(|one| {
        page.line(format!("::notice title={}::Needs manual review: {}", one.rule, data(one.text.trim())))
    });
    outcome.skipped.iter().for_each(|file| page.line(format!("::warning::Not read: {}", data(file))));
}

pub fn sarif(outcome: &Outcome, rules: &RuleSet) -> Value {
    let result = |one: &Violation| {
        let location = json!({ "physicalLocation": { "artifactLocation": { "uri": paths::url_encoded(&one.path) }, "region": { "startLine": one.line } } });
        let suppressions: Vec<Value> =
            one.reason.iter().map(|reason| json!({ "kind": "inSource", "justification": reason })).collect();
        json!({ "ruleId": one.rule, "level": level(one.level), "message": { "text": message(one) }, "locations": [location], "suppressions": suppressions })
    };
    let described = rules
        .checkers()
        .map(|checker| json!({ "id": checker.rule.id, "shortDescription": { "text": checker.rule.text } }));
    // Code scanning rejects a result without a location, so what has none is a notification.
    let unchecked =
        outcome.unchecked.iter().map(|one| ("note", format!("{} needs manual review: {}", one.rule, one.text)));
    let gaps = outcome
        .skipped
        .iter()
        .map(|file| ("warning", format!("not read: {file}")))
        .chain(rules.problems.iter().map(|problem| ("error", problem.to_string())));
    let notifications: Vec<Value> =
        unchecked.chain(gaps).map(|(level, text)| json!({ "level": level, "message": { "text": text } })).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "git-improve", "version": env!("CARGO_PKG_VERSION"), "rules": described.collect::<Vec<_>>() } },
            "invocations": [{ "executionSuccessful": rules.problems.is_empty(), "toolExecutionNotifications": notifications }],
            "results": outcome.violations.iter().chain(&outcome.waived).map(result).collect::<Vec<_>>(),
        }],
    })
}
