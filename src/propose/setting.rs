//! Remedies that lie in the settings of the repository's own tools: a linter's rule, or a property of `.editorconfig`.

use std::collections::BTreeMap;

use anyhow::Result;

use super::linters::{self, MAX_COUNTED_LINES, Offer, Property, RulesToTurnOn, SettingsFiles};
use super::proposals::{ProposalItem, ProposalKind, Risk};
use super::step::FileEdits;
use super::{ProposalStep, Proposer};
use crate::agenda::TriagedFinding;
use crate::domain::words::{count, list_some};
use crate::domain::{Construct, Correction, FixKind, Oid, Remedy, RemedyKind};

/// An edit to one tool's settings, which is the whole remedy.
pub(super) struct SettingPlan {
    pub remedy: Remedy,
    /// The subject and the first paragraph of the commit message.
    pub title: String,
    pub explanation: String,
    pub path: String,
    pub content: String,
    pub notes: Vec<String>,
}

/// Why a finding gets no setting, and no rule either.
pub(super) enum NoSetting {
    /// The team has dealt with it since the last fix.
    Answered(String),
    /// This is what a person can do.
    Manual(String),
}

/// What the repository's linter adds to a rule of ours.
#[derive(Default)]
pub(super) struct LinterPart {
    /// The edits that turn its rule on. They are made only if nothing at HEAD would break it.
    pub files: FileEdits,
    /// The remedy in a few words, if there are edits.
    pub summary: Option<String>,
    pub notes: Vec<String>,
}

impl Proposer<'_> {
    /// The text of the files that the steps so far have edited.
    pub(super) fn staged_texts(&self) -> BTreeMap<String, String> {
        let mut texts = BTreeMap::new();
        for (path, content) in self.steps.iter().flat_map(|step| &step.files) {
            texts.extend(content.as_deref().map(|bytes| (path.clone(), String::from_utf8_lossy(bytes).into_owned())));
        }
        texts
    }

    /// The tree of the latest fix, if this clone has it.
    fn tree_at_last_fix(&self, fixes: &[&Correction]) -> Option<Oid> {
        let last = fixes.iter().max_by_key(|fix| fix.at)?;
        // The fix may itself have turned the setting on, so the agent's commit is the one that shows what it ignored.
        let commit = last.agent.commit.or(last.human.commit)?;
        Some(self.backtester.repo.commit(commit).ok()?.tree)
    }

    pub(super) fn linter_part(
        &self,
        constructs: &[Construct],
        fixes: &[&Correction],
    ) -> Result<Result<LinterPart, NoSetting>> {
        let repo = self.backtester.repo;
        match linters::offer(repo, self.backtester.head_tree, &self.staged_texts(), constructs, fixes)? {
            None => Ok(Ok(LinterPart::default())),
            Some(Offer::Off(off)) => Ok(Ok(part_for(off))),
            Some(Offer::On(on)) => {
                // What the agent fixes by itself once the linter reports it costs nobody anything more.
                let mut by_people = fixes.to_vec();
                by_people.retain(|fix| fix.fix_kind() != Some(FixKind::Rework));
                let is_new = |tree| !linters::is_on_for(repo, tree, constructs, fixes);
                if by_people.is_empty() || self.tree_at_last_fix(&by_people).is_some_and(is_new) {
                    let reason = format!("{on} reports it, and no person has had to fix it since that was turned on");
                    return Ok(Err(NoSetting::Answered(reason)));
                }
                let tool = on.tool;
                let advice = format!("have a git hook run {tool} and fail on it, since {on} is on already");
                Ok(Err(NoSetting::Manual(advice)))
            }
        }
    }

    pub(super) fn plan_property(&self, property: Property, fixes: &[&Correction]) -> Result<SettingPlan, NoSetting> {
        let repo = self.backtester.repo;
        let tree = self.backtester.head_tree;
        let seen_in: Vec<&str> = fixes.iter().map(|fix| fix.path.as_str()).collect();
        let files = SettingsFiles::new(repo, tree, self.staged_texts());
        let line = property.line();
        if let Some(on) = property.enforcement(&files, &seen_in) {
            let is_new =
                |tree| property.enforcement(&SettingsFiles::new(repo, tree, BTreeMap::new()), &seen_in).is_none();
            if self.tree_at_last_fix(fixes).is_some_and(is_new) {
                return Err(NoSetting::Answered(format!("{} has had `{line}` since the last fix", on.file)));
            }
            return Err(NoSetting::Manual(format!(
                "run a formatter that applies {} before each commit. It has `{line}` already, and the agent's own tools \
                 ignore that",
                on.file
            )));
        }
        let mut settings = seen_in.iter().filter_map(|path| property.set_for(&files, path));
        if let Some((file, value)) = settings.find(|(_, value)| value != property.value) {
            let advice = format!("decide whether {file} should have `{line}`. It says `{value}`, and people undo that");
            return Err(NoSetting::Manual(advice));
        }
        let (path, content) = property.add_for(&files, &seen_in);
        Ok(SettingPlan {
            remedy: Remedy::new(RemedyKind::FormatterSetting, &format!("set `{line}` in {path}")),
            title: format!("Set {line} in {path}"),
            explanation: "Editors and formatters that read EditorConfig will save these files that way.".into(),
            path,
            content,
            notes: Vec::new(),
        })
    }

    pub(super) fn commit_setting(
        &self,
        plan: SettingPlan,
        item: &TriagedFinding,
        fixes: &[&Correction],
    ) -> ProposalStep {
        let SettingPlan { title, explanation, path, content, notes, .. } = plan;
        let entry = ProposalItem::new(ProposalKind::Setting, title, item.finding.class, Risk::Low, path.clone());
        ProposalStep {
            body: [vec![explanation], self.why(item, fixes), notes.clone()].concat(),
            files: [(path, Some(content.into_bytes()))].into(),
            entry: ProposalItem { finding: Some(item.finding.id), notes, ..entry },
        }
    }
}

fn part_for(off: RulesToTurnOn) -> LinterPart {
    let names = off.names();
    let files = list_some(&off.files, 3);
    if off.lines_at_head > 0 {
        let estimate = if off.lines_at_head < MAX_COUNTED_LINES { "about" } else { "at least" };
        let lines = count(off.lines_at_head, "existing line");
        let note = format!("This does not turn on {names} in {files}, which would report {estimate} {lines}.");
        return LinterPart { notes: vec![note], ..LinterPart::default() };
    }
    if off.edited.is_empty() {
        let note = format!("To have {} enforce this, add {} in {files}.", off.linter.title(), off.lines());
        return LinterPart { notes: vec![note], ..LinterPart::default() };
    }
    let mut notes = vec![format!("This turns on {names} in {files}. A search found no existing line that breaks it.")];
    if let Some(version) = off.rules.iter().filter_map(|rule| rule.since.as_ref()).max() {
        notes.push(format!("It needs {} {version} or later.", off.linter.title()));
    }
    LinterPart {
        summary: Some(format!("turn on {names} in {files}")),
        files: off.edited.into_iter().map(|(path, text)| (path, Some(text.into_bytes()))).collect(),
        notes,
    }
}
