//! Writing a rule's sentence into the instruction files that its audience loads.

use anyhow::Result;

use super::Proposer;
use super::files::{block_bytes, damaged_block, rule_path};
use super::step::FileEdits;
use crate::domain::Text;
use crate::domain::words::grouped;
use crate::instructions::block_markers;
use crate::instructions::files::Audience;
use crate::instructions::markdown::front_matter;
use crate::instructions::placement::RuleScope;
use crate::instructions::sections::Sections;
use crate::rules::file::block;
use crate::rules::{List, Rule, RuleId};

impl Proposer<'_> {
    /// Adds the edited files to `files`, and sets the rule's `stated_in`. The inner error says why the sentence does
    /// not fit.
    pub(super) fn state_rule(
        &self,
        rule: &mut Rule,
        audience: &Audience,
        files: &mut FileEdits,
        notes: &mut Vec<String>,
    ) -> Result<Result<(), String>> {
        let placements =
            self.instructions.place(audience, RuleScope { name: rule.id.as_str(), globs: &rule.paths.0 })?;
        rule.stated_in = List::of(placements.keys());
        let has_check = |id: &RuleId| if *id == rule.id { rule.check.is_some() } else { self.has_check(id) };
        let room = placements.keys().filter_map(|path| self.instructions.room_in(path, audience)).min();
        for (path, preamble) in placements {
            let old = self.content(&path)?.unwrap_or(preamble.into_bytes());
            let new = block::insert(&path, &old, &rule.id, &rule.text).map_err(damaged_block)?;
            let mut new = block::update_reminder(&path, &old, &new, has_check).map_err(damaged_block)?;
            let Ok(text) = Text::decode(new.clone()) else {
                return Ok(Err(format!("{path} would become too large to read; shorten it first")));
            };
            if block_bytes(&text) > self.guardrails.budget_bytes {
                let budget = grouped(self.guardrails.budget_bytes);
                return Ok(Err(format!(
                    "the rules in {path} would pass {budget} bytes (improve.ruleBudget); retire a rule first"
                )));
            }
            // Copies of the file that Codex loads get the same edit, so that they stay copies.
            if let Some(room) = room
                && text.offset(block_markers::lines_of(&text).end) > room
                && self.is_loaded_by_codex_or_a_copy(&path, audience, &rule.stated_in)
            {
                let Some(line) = early_line(&path, &text, room) else {
                    return Ok(Err(format!("Codex would stop reading {path} before this rule; retire a rule first")));
                };
                new = block::move_before(&path, &new, line as usize).map_err(damaged_block)?;
                notes.push(format!("The rules go near the top of {path}, because Codex does not read to its end."));
            }
            notes.extend(self.instructions.overflow(&path, &new));
            files.insert(path, Some(new));
        }
        Ok(Ok(()))
    }

    fn is_loaded_by_codex_or_a_copy(&self, path: &str, audience: &Audience, chosen: &List) -> bool {
        let blob = |path: &str| self.instructions.files.iter().find(|file| &*file.path == path).map(|file| file.blob);
        chosen.0.iter().any(|other| blob(other) == blob(path) && self.instructions.room_in(other, audience).is_some())
    }

    /// Whether a rule that is committed, or that an earlier step adds, has a check.
    pub fn has_check(&self, id: &RuleId) -> bool {
        let staged = self.steps.iter().rev().find_map(|step| step.files.get(&rule_path(id))?.as_deref());
        match staged {
            // A step's rule file was written from a rule, so it parses.
            Some(file) => serde_saphyr::from_slice(file).is_ok_and(|rule: Rule| rule.check.is_some()),
            None => self.rules.checkers().any(|checker| checker.rule.id == *id && checker.rule.check.is_some()),
        }
    }
}

/// A line before which the block would end within `room` bytes: the heading after the title, or else the first line.
fn early_line(path: &str, text: &Text, room: usize) -> Option<u32> {
    let first = text.as_str()[..front_matter(text.as_str())].lines().count() as u32;
    let sections = Sections::of(path, text);
    let heading = sections.all.iter().map(|section| section.lines.start).find(|&line| line > first);
    // The block is followed by a blank line.
    heading.into_iter().chain([first]).find(|&line| text.offset(line) + block_bytes(text) + 2 <= room)
}
