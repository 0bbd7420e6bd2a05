//! Rules and how they have fared, as text.

use serde_json::json;

use super::{Page, Tone};
use crate::domain::words::count;
use crate::propose::summary::RuleSummary;
use crate::rules::Rule;
use crate::rules::outcome::effect::Effect;

/// With this many quiet opportunities, it is worth asking whether a rule is still needed.
const QUIET_OPPORTUNITIES: usize = 20;

pub fn render(page: &mut Page, summaries: &[RuleSummary<'_>]) {
    if summaries.is_empty() {
        page.line("There are no rules. To stage some: git improve propose ID");
    }
    for summary in summaries {
        let rule = summary.rule;
        let level = if summary.checked { rule.level.as_str() } else { "unchecked" };
        page.gap();
        page.put(Tone::Id, &rule.id).put(Tone::Dim, format!("  {level}  {}", summary.file)).end();

        let mut lines = vec![rule.text.trim().to_owned()];
        if let Some(backtest) = &summary.backtest {
            if let Some(check) = &rule.check {
                lines.push(format!("Check: {}, paths: {}", json!(check), json!(rule.paths)));
            }
            lines.extend(backtest.lines());
        }
        lines.extend(summary.effect.as_ref().map(ToString::to_string));
        lines.extend(summary.health.clone());
        lines.extend(summary.audit.clone());
        for line in lines {
            page.line(format!("  {line}"));
        }
    }
}

/// Asks whether a rule is still needed. It gives no verdict, because only taking the rule away can show that.
pub fn audit(rule: &Rule, effect: Option<&Effect>) -> String {
    let trial = format!(
        "It costs {} on every prompt. To find out: git improve rules retire {}",
        count(rule.text.len(), "byte"),
        rule.id
    );
    match effect.map(|effect| effect.after) {
        None => format!("Do today's models still need this? It has no check, so history cannot say. {trial}"),
        Some(after) if after.hits > 0 => format!("Still needed: the agent did it in {after} changes."),
        Some(after) if after.opportunities >= QUIET_OPPORTUNITIES => {
            format!("Do today's models still need this? None of {} changes did it. {trial}", after.opportunities)
        }
        Some(after) => format!("Too early to ask: only {} could have broken it.", count(after.opportunities, "change")),
    }
}
