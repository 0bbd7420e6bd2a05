//! Whether the instruction files still state a rule.

use anyhow::Result;

use crate::domain::Text;
use crate::rules::check::checker::Checker;
use crate::rules::file::block;
use crate::rules::outcome::conflicts;

/// The instruction files that should state a rule and no longer do. `read` gives a file's text, if there is such a file.
pub fn lost_from(checker: &Checker, read: impl Fn(&str) -> Result<Option<Text>>) -> Result<Vec<String>> {
    let rule = &checker.rule;
    let mut lost_from = Vec::new();
    // A linked sentence may have moved to another file, and agents are still told of it there.
    if checker.link.is_some() && rule.stated_in.0.len() == 1 {
        return Ok(lost_from);
    }
    for path in rule.instruction_files() {
        let text = read(path)?.unwrap_or_default();
        // A block that cannot be parsed may still hold the rule, so it is not said to have lost it.
        let is_in_block = block::sentences(path, &text).map_or(true, |sentences| sentences.contains_key(&rule.id));
        if is_in_block || checker.link.as_ref().is_some_and(|link| link.path == path) {
            continue;
        }
        let statements = conflicts::in_file(path, &text);
        if !statements.iter().any(|statement| conflicts::agrees(checker, &statement.text)) {
            lost_from.push(path.to_owned());
        }
    }
    Ok(lost_from)
}
