//! Rules with how they have fared.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::{Page, Tone};
use crate::domain::words::count;
use crate::rules::Rule;
use crate::rules::backtest::Backtest;
use crate::rules::effect::Effect;

/// With this many quiet opportunities, it is worth asking whether a rule is still needed.
const QUIET_OPPORTUNITIES: usize = 20;

#[derive(Serialize, JsonSchema)]
pub struct Row<'a> {
    #[serde(flatten)]
    pub rule: &'a Rule,
    pub file: &'a str,
    pub checked: bool,
    pub effect: Option<Effect>,
    pub backtest: Option<Backtest>,
    /// The titles of its `rule-health` findings.
    pub health: Vec<String>,
    pub audit: Option<String>,
}

pub fn render(page: &mut Page, rows: &[Row<'_>]) {
    if rows.is_empty() {
        page.line("There are no rules. To stage some: git improve propose ID");
    }
    for row in rows {
        page.gap();
        page.put(Tone::Id, &row.rule.id)
            .put(
                Tone::Dim,
                format!("  {}  {}", if row.checked { row.rule.level.as_str() } else { "unchecked" }, row.file),
            )
            .end();
        let check = row
            .rule
            .check
            .as_ref()
            .filter(|_| row.backtest.is_some())
            .map(|check| format!("Check: {}, paths: {}", json!(check), json!(row.rule.paths)));
        let facts = check
            .into_iter()
            .chain(row.backtest.iter().flat_map(Backtest::lines))
            .chain(row.effect.as_ref().map(ToString::to_string));
        [row.rule.text.trim().to_owned()]
            .into_iter()
            .chain(facts)
            .chain(row.health.clone())
            .chain(row.audit.clone())
            .for_each(|line| page.line(format!("  {line}")));
    }
}

/// Only taking a rule away can show that it is not needed, so this asks and does not tell.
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
