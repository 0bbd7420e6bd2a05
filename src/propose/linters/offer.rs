//! What the repository's own linter could do about a habit.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::enforcement::Enforcement;
use super::linter_rule::{Linter, LinterRule, Setting};
use super::settings_files::SettingsFiles;
use crate::domain::{Construct, Correction, Language, Oid, paths};
use crate::git::Repo;

/// A linter's rules answer a habit only if they would have reported this share of its fixes, in percent.
const MIN_REPORTED_PERCENT: usize = 66;
/// The count of lines at HEAD stops here, since it takes parsing.
pub const MAX_COUNTED_LINES: usize = 100;
/// Turning a rule on may take two edits: one that stops ignoring it, and one that selects it.
const MAX_EDITS: usize = 2;

pub enum Offer {
    /// The linter's rule is on already.
    On(Enforcement),
    Off(RulesToTurnOn),
}

pub struct RulesToTurnOn {
    pub linter: Linter,
    pub rules: Vec<&'static LinterRule>,
    /// The files of settings that lack them.
    pub files: BTreeSet<String>,
    /// The new text of those files. It is empty if a person has to edit them.
    pub edited: BTreeMap<String, String>,
    /// How many lines at HEAD the rules would report, up to [`MAX_COUNTED_LINES`].
    pub lines_at_head: usize,
}

impl RulesToTurnOn {
    /// Such as "Ruff's `T201` and `T203`".
    pub fn names(&self) -> String {
        let names: Vec<String> = self.rules.iter().map(|rule| format!("`{}`", rule.name)).collect();
        format!("{}'s {}", self.linter.title(), names.join(" and "))
    }

    /// What a person would add to the settings.
    pub fn lines(&self) -> String {
        Vec::from_iter(self.rules.iter().map(|rule| rule.line())).join(" and ")
    }
}

/// `staged` has the text of the files that earlier commits of the same proposal edit. Returns `None` if no linter of the
/// repository has a rule for the habit.
pub fn offer(
    repo: &Repo,
    tree: Oid,
    staged: &BTreeMap<String, String>,
    constructs: &[Construct],
    fixes: &[&Correction],
) -> Result<Option<Offer>> {
    let files = SettingsFiles::new(repo, tree, staged.clone());
    if let Some(on) = enforcement_of(&files, constructs, fixes) {
        return Ok(Some(Offer::On(on)));
    }
    let mut first_off = None;
    for linter in Linter::ALL {
        let rules = rules_for(linter, constructs, fixes);
        let paths = fixed_paths(linter, fixes);
        let mut off = rules.clone();
        off.retain(|rule| rule.enforcement(&files, &paths).is_none());
        let mut lacking = BTreeMap::new();
        for (index, rule) in off.iter().enumerate() {
            for &path in &paths {
                if let Setting::Off(file) = rule.setting_for(&files, path) {
                    lacking.entry((file, index)).or_insert(path);
                }
            }
        }
        if !lacking.is_empty() && reports_enough(&rules, fixes) {
            first_off = Some((linter, off, lacking));
            break;
        }
    }
    let Some((linter, rules, lacking)) = first_off else { return Ok(None) };

    let mut edited = Some(staged.clone());
    for ((file, index), path) in &lacking {
        edited = edited.and_then(|edited| with_rule_on(repo, tree, edited, rules[*index], file, path));
    }
    let lacking: BTreeSet<String> = lacking.into_keys().map(|(file, _)| file).collect();
    let afterwards = edited.clone().map(|edited| SettingsFiles::new(repo, tree, edited));
    let would_start = |rule: &LinterRule, path: &str| match (rule.setting_for(&files, path), &afterwards) {
        // Other files of settings may extend an edited one.
        (Setting::Off(_), Some(afterwards)) => matches!(rule.setting_for(afterwards, path), Setting::On(_)),
        (Setting::Off(file), None) => lacking.contains(&file),
        _ => false,
    };
    let lines_at_head = count_lines(repo, tree, linter, &rules, would_start)?;
    let mut edited = edited.unwrap_or_default();
    edited.retain(|file, _| lacking.contains(file));
    Ok(Some(Offer::Off(RulesToTurnOn { linter, rules, files: lacking, edited, lines_at_head })))
}

/// Whether a linter would have reported what the fixes removed, with the settings in a tree.
pub fn is_on_for(repo: &Repo, tree: Oid, constructs: &[Construct], fixes: &[&Correction]) -> bool {
    enforcement_of(&SettingsFiles::new(repo, tree, BTreeMap::new()), constructs, fixes).is_some()
}

fn enforcement_of(files: &SettingsFiles<'_>, constructs: &[Construct], fixes: &[&Correction]) -> Option<Enforcement> {
    for linter in Linter::ALL {
        let paths = fixed_paths(linter, fixes);
        let mut on = rules_for(linter, constructs, fixes);
        on.retain(|rule| rule.enforcement(files, &paths).is_some());
        if reports_enough(&on, fixes) {
            return on[0].enforcement(files, &paths);
        }
    }
    None
}

/// The fixed files that are in a linter's language.
fn fixed_paths<'f>(linter: Linter, fixes: &[&'f Correction]) -> Vec<&'f str> {
    let paths: BTreeSet<&str> = fixes.iter().map(|fix| fix.path.as_str()).collect();
    paths.into_iter().filter(|path| Language::of(path) == linter.language()).collect()
}

fn would_have_reported(rule: &LinterRule, fix: &Correction) -> bool {
    fix.before.lines().any(|line| rule.may_report(line))
}

/// A linter's rules for the constructs, without those that none of the fixes calls for.
fn rules_for(linter: Linter, constructs: &[Construct], fixes: &[&Correction]) -> Vec<&'static LinterRule> {
    let mut rules: Vec<&LinterRule> = LinterRule::all().iter().filter(|rule| rule.linter == linter).collect();
    rules.retain(|rule| constructs.iter().any(|construct| rule.is_about(construct)));
    rules.retain(|rule| fixes.iter().any(|fix| would_have_reported(rule, fix)));
    rules
}

fn reports_enough(rules: &[&LinterRule], fixes: &[&Correction]) -> bool {
    let reported = fixes.iter().filter(|fix| rules.iter().any(|rule| would_have_reported(rule, fix))).count();
    reported > 0 && reported * 100 >= fixes.len() * MIN_REPORTED_PERCENT
}

/// Edits a file of settings until reading it again shows that the rule is on for `path`.
fn with_rule_on(
    repo: &Repo,
    tree: Oid,
    mut edited: BTreeMap<String, String>,
    rule: &LinterRule,
    file: &str,
    path: &str,
) -> Option<BTreeMap<String, String>> {
    for _ in 0..=MAX_EDITS {
        let files = SettingsFiles::new(repo, tree, edited.clone());
        if matches!(rule.setting_for(&files, path), Setting::On(_)) {
            return Some(edited);
        }
        edited.insert(file.to_owned(), rule.turn_on(&files, file)?);
    }
    None
}

/// Counts the lines that the rules would report, in the files for which `would_start` says that one would be new.
fn count_lines(
    repo: &Repo,
    tree: Oid,
    linter: Linter,
    rules: &[&LinterRule],
    would_start: impl Fn(&LinterRule, &str) -> bool,
) -> Result<usize> {
    let mut count = 0;
    for file in repo.files(tree)? {
        let is_notebook = linter == Linter::Ruff && paths::extension(&file.path) == "ipynb";
        if Language::of(&file.path) != linter.language() && !is_notebook {
            continue;
        }
        let Ok(text) = repo.text(file.blob) else {
            // A file that cannot be read may break the rule, so it keeps the rule from being turned on.
            count += usize::from(rules.iter().any(|rule| would_start(rule, &file.path)));
            continue;
        };
        for rule in rules {
            let candidates = rule.candidate_lines(&text);
            if !candidates.is_empty() && would_start(rule, &file.path) {
                count += rule.reported_lines(&file.path, &text, candidates).len();
            }
        }
        if count >= MAX_COUNTED_LINES {
            return Ok(MAX_COUNTED_LINES);
        }
    }
    Ok(count)
}
