//! The result of `check`: as text, as SARIF, and as GitHub annotations.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Page, Tone};
use crate::domain::paths;
use crate::domain::words::{count, list_some, one_line, shorten};
use crate::rules::check::run::{CheckResult, EarlierFix, LostRule, MAX_QUOTED_CHARS, Violation};
use crate::rules::check::unread::UnreadInput;
use crate::rules::{Level, RuleSet};

/// A level as SARIF and GitHub spell it.
fn level(level: Level) -> &'static str {
    match level {
        Level::Error => "error",
        Level::Warn => "warning",
    }
}

fn message(violation: &Violation) -> String {
    let rule = &violation.message;
    match (&violation.replacement, &violation.fixed_before) {
        (Some(replacement), _) => format!("{rule} Write instead: {replacement}"),
        (None, Some(fix)) if fix.after.trim().is_empty() => {
            format!("{rule} Fixed before ({}) by deleting it.", fix.source)
        }
        (None, Some(fix)) => {
            format!(
                "{rule} Fixed before ({}): `{}` became `{}`",
                fix.source,
                one_line(&fix.before),
                one_line(&fix.after)
            )
        }
        (None, None) => rule.clone(),
    }
}

fn lost_advice(lost: &LostRule) -> String {
    let rule = &lost.rule;
    let files = list_some(&lost.files, 3);
    format!("{files} no longer states {rule}. Put the sentence back, or run: git improve rules retire {rule}")
}

pub fn text(page: &mut Page, result: &CheckResult, rules: &RuleSet) {
    let mut with_example = BTreeSet::new();
    for violation in &result.violations {
        render_violation(page, violation);
        // One example is enough for each rule.
        if let Some(fix) = &violation.fixed_before
            && with_example.insert(&violation.rule)
        {
            render_earlier_fix(page, fix);
        }
    }
    if !result.unchecked.is_empty() {
        page.heading("Needs manual review (no check)");
    }
    for unchecked in &result.unchecked {
        page.line(format!("  {} [{}]", unchecked.text.trim(), unchecked.rule));
        if let Some(verify) = &unchecked.verify {
            page.put(Tone::Dim, format!("    {verify}")).end();
        }
    }
    page.gap();
    for unread in &result.skipped {
        page.put(Tone::Warning, "Not read: ").line(unread.to_string());
    }
    for lost in &result.lost {
        page.put(Tone::Warning, "Sentence gone: ").line(lost_advice(lost));
    }
    let violations = count(result.violations.len(), "violation");
    let checks = count(rules.checkers().filter(|checker| checker.is_checked()).count(), "check");
    let files = count(result.files, "changed file");
    let waived = if result.waived.is_empty() { String::new() } else { format!(", {} waived", result.waived.len()) };
    page.line(format!("{violations} from {checks} on {files}{waived}."));
    if let Some(first) = result.violations.first() {
        let advice =
            format!("To waive one, put a comment on its line or above it: improve-allow: {} REASON", first.rule);
        page.put(Tone::Dim, advice).end();
    }
}

fn render_violation(page: &mut Page, violation: &Violation) {
    let tone = if violation.level == Level::Error { Tone::Removed } else { Tone::Warning };
    page.put(Tone::Heading, format!("{}:{}: ", violation.path, violation.line))
        .put(tone, level(violation.level))
        .line(format!(": {} [{}]", violation.message, violation.rule));
    if !violation.text.is_empty() {
        page.put(Tone::Removed, format!("  - {}", violation.text)).end();
    }
    if let Some(replacement) = &violation.replacement {
        page.put(Tone::Added, format!("  + {replacement}")).end();
    }
}

fn render_earlier_fix(page: &mut Page, fix: &EarlierFix) {
    let how = if fix.after.trim().is_empty() { ", by deleting it" } else { "" };
    page.put(Tone::Dim, format!("  Fixed before ({}){how}:", fix.source)).end();
    for (tone, mark, text) in [(Tone::Removed, '-', &fix.before), (Tone::Added, '+', &fix.after)] {
        for line in textwrap::dedent(text).lines().filter(|line| !line.trim().is_empty()) {
            page.put(tone, format!("    {mark} {}", shorten(line, MAX_QUOTED_CHARS))).end();
        }
    }
}

/// Writes GitHub Actions' workflow commands, which show as annotations.
pub fn github(page: &mut Page, result: &CheckResult) {
    let escape_data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let escape_property = |text: &str| escape_data(text).replace(':', "%3A").replace(',', "%2C");
    for violation in &result.violations {
        page.line(format!(
            "::{} file={},line={},title={}::{}",
            level(violation.level),
            escape_property(&violation.path),
            violation.line,
            violation.rule,
            escape_data(&message(violation))
        ));
    }
    for unchecked in &result.unchecked {
        let text = escape_data(unchecked.text.trim());
        page.line(format!("::notice title={}::Needs manual review: {text}", unchecked.rule));
    }
    for unread in &result.skipped {
        page.line(format!("::warning::Not read: {}", escape_data(&unread.to_string())));
    }
    for lost in &result.lost {
        page.line(format!("::notice title={}::{}", lost.rule, escape_data(&lost_advice(lost))));
    }
}

/// Waived hits are left out, because GitHub's code scanning raises an alert even for a suppressed result.
pub fn sarif(result: &CheckResult, rules: &RuleSet) -> Value {
    let descriptions: Vec<Value> = rules
        .checkers()
        .map(|checker| json!({ "id": checker.rule.id, "shortDescription": { "text": checker.rule.text } }))
        .collect();
    let is_complete = rules.problems.is_empty() && !result.skipped.contains(&UnreadInput::Commits);
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "git-improve", "version": env!("CARGO_PKG_VERSION"), "rules": descriptions } },
            "invocations": [{
                "executionSuccessful": is_complete,
                "toolExecutionNotifications": sarif_notifications(result, rules),
            }],
            "results": result.violations.iter().map(sarif_result).collect::<Vec<_>>(),
        }],
    })
}

fn sarif_result(violation: &Violation) -> Value {
    let location = json!({
        "artifactLocation": { "uri": paths::url_encoded(&violation.path) },
        "region": { "startLine": violation.line },
    });
    json!({
        "ruleId": violation.rule,
        "level": level(violation.level),
        "message": { "text": message(violation) },
        "locations": [{ "physicalLocation": location }],
        "suppressions": [],
    })
}

/// Code scanning rejects a result without a location, so everything but a violation is a notification.
fn sarif_notifications(result: &CheckResult, rules: &RuleSet) -> Vec<Value> {
    let notification = |level: &str, text: String| json!({ "level": level, "message": { "text": text } });
    let mut notifications = Vec::new();
    for unchecked in &result.unchecked {
        notifications.push(notification("note", format!("{} needs manual review: {}", unchecked.rule, unchecked.text)));
    }
    for unread in &result.skipped {
        let mut warning = notification("warning", format!("not read: {unread}"));
        if let Some(path) = unread.path() {
            warning["locations"] =
                json!([{ "physicalLocation": { "artifactLocation": { "uri": paths::url_encoded(path) } } }]);
        }
        notifications.push(warning);
    }
    for lost in &result.lost {
        notifications.push(notification("note", lost_advice(lost)));
    }
    for problem in &rules.problems {
        notifications.push(notification("error", problem.to_string()));
    }
    notifications
}
