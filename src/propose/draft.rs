//! Wording a rule for a finding, and deriving its check and scope from the earlier evidence.

use std::collections::{BTreeMap, BTreeSet};

use crate::domain::incident::Failure;
use crate::domain::paths::{self, Area};
use crate::domain::words::list_some;
use crate::domain::{Construct, ConstructKind, Correction, Finding, Language, Subject};
use crate::rules::instructions::Audience;
use crate::rules::{Check, List, Rule, RuleId, backtest, block};
use crate::syntax::{self, catalogue};

/// What a person gave on the command line, which wins over anything derived.
#[derive(Clone, Default)]
pub struct Wording {
    pub name: Option<RuleId>,
    pub text: Option<String>,
    pub check: Option<Check>,
    pub no_check: bool,
    pub paths: Vec<String>,
}

impl Wording {
    pub fn is_given(&self) -> bool {
        self.text.is_some() || self.check.is_some()
    }
}

/// `None` if the finding is better answered by something other than a rule.
pub fn for_finding(finding: &Finding, evidence: &[&Correction], wording: &Wording) -> Option<Rule> {
    let (early, _) = backtest::split(evidence);
    let glob = |tail: &str| format!("**/{}", globset::escape(tail));
    let (name, text, check, scope) = match &finding.subject {
        Subject::Habit { constructs, replacement, .. } => {
            let first = constructs.first()?;
            let needs_no_rule =
                catalogue::entry(first).map_or(first.kind == ConstructKind::Import, |entry| entry.formatter);
            if needs_no_rule && !wording.is_given() {
                return None;
            }
            let (area, scope) = scope(&early).filter(|_| first.language.is_code()).unzip();
            let name = if syntax::is_plain_comment(first) { "narrating comments" } else { &first.name };
            let seen_early = constructs
                .iter()
                .filter(|construct| early.iter().any(|one| Language::of(&one.path) == construct.language));
            let check = Check { construct: List::of(seen_early), ..Check::default() };
            (
                format!("no {name}"),
                habit_sentence(finding, first, replacement.as_deref(), area),
                Some(check).filter(|check| !check.construct.is_empty()),
                scope,
            )
        }
        Subject::Helpers { helpers } => {
            let mut by_file: BTreeMap<&str, Vec<String>> = BTreeMap::new();
            helpers
                .iter()
                .take(5)
                .for_each(|helper| by_file.entry(&helper.path).or_default().push(format!("`{}`", helper.name)));
            let named = by_file.iter().map(|(path, names)| format!("{} in {path}", names.join(" and ")));
            (
                String::from("reuse helpers"),
                format!("Search for an existing helper before you write one, such as {}.", list_some(named, 5)),
                None,
                None,
            )
        }
        Subject::Restored { directory } => {
            let is_migration = Area::of(&format!("{directory}/file")) == Area::Migrations;
            let text = match is_migration {
                true => format!("Never edit or delete an existing migration in `{directory}/`; add a new one."),
                false => format!("Do not delete from existing files in `{directory}/` unless the task asks for it."),
            };
            (
                format!("keep {directory}"),
                text,
                Some(Check { existing: List::of([glob(directory) + "/*"]), ..Check::default() }),
                None,
            )
        }
        Subject::Companion { trigger, companion } => {
            let check = Check {
                changed: List::of([glob(trigger) + "/*"]),
                without: List::of([glob(companion)]),
                ..Check::default()
            };
            (
                format!("update {companion}"),
                format!("When you change `{trigger}/`, update `{companion}` too."),
                Some(check),
                None,
            )
        }
        Subject::Convention { text } => (text.clone(), text.clone(), None, None),
        Subject::Candidate(candidate) => super::candidate::parts(candidate),
        Subject::Rule { .. } | Subject::FollowUp { .. } | Subject::Defect(_) => return None,
        Subject::Failure(failure) => {
            let unworded = || wording.text.clone().map(|text| (text.clone(), text));
            let (name, text) = failure_rule(failure).or_else(unworded)?;
            (name, text, None, None)
        }
    };
    let mut rule =
        Rule::new(RuleId::from_words(&name).or_else(|| RuleId::from_words(&format!("rule {}", finding.id)))?, text);
    let changes: BTreeSet<_> = evidence.iter().map(|one| (one.at, one.place())).collect();
    let mut sources: Vec<String> = changes.iter().map(|(_, place)| place.to_string()).collect();
    sources.dedup();
    sources.truncate(12);
    (rule.check, rule.paths, rule.source, rule.finding) =
        (check, List(scope.unwrap_or_default()), List(sources), Some(finding.id));
    Some(reworded(rule, wording))
}

/// A name and a sentence, where the agent itself can avoid the failure.
fn failure_rule(failure: &Failure) -> Option<(String, String)> {
    Some(match failure {
        Failure::FailedThenFixed { failed, fixed, .. } => {
            (format!("run {fixed} not {failed}"), format!("Run `{fixed}`, not `{failed}`, which fails here."))
        }
        Failure::RepeatedToolUse { tools } => (
            format!("no {} loops", tools.join(" ")),
            format!(
                "When a `{}` call gives the same result twice, do not repeat it: change the approach, or ask.",
                tools.join("` or `")
            ),
        ),
        Failure::ToolFailureDensity { tool } => (
            format!("check before {tool}"),
            format!(
                "`{tool}` often fails here: check its arguments and what it needs before you call it, and read the error before you retry."
            ),
        ),
        Failure::UserCorrection { text } => (text.clone(), text.clone()),
        Failure::ClosureAnomaly { .. } | Failure::SubagentBlock { .. } | Failure::SubagentReadDenial { .. } => {
            return None;
        }
    })
}

/// A rule that a person wrote on the command line, with no finding behind it.
pub fn by_hand(wording: &Wording) -> Option<Rule> {
    let text = wording.text.clone()?;
    let id = RuleId::from_words(&text)
        .or_else(|| RuleId::from_words(&format!("rule {}", crate::domain::FindingId::of(&[&text]))))?;
    Some(reworded(Rule::new(id, text), wording))
}

fn reworded(rule: Rule, wording: &Wording) -> Rule {
    Rule {
        id: wording.name.clone().unwrap_or(rule.id),
        text: block::safe_sentence(wording.text.as_ref().unwrap_or(&rule.text)),
        check: wording.check.clone().or(rule.check).filter(|_| !wording.no_check),
        paths: if wording.paths.is_empty() { rule.paths } else { List(wording.paths.clone()) },
        ..rule
    }
}

fn habit_sentence(finding: &Finding, construct: &Construct, replacement: Option<&str>, area: Option<Area>) -> String {
    let name = &construct.name;
    let mut sentence = match construct.kind {
        ConstructKind::Catalogue => {
            catalogue::entry(construct).map_or("", |entry| entry.advice.trim_end_matches('.')).to_owned()
        }
        ConstructKind::Phrase => format!("Do not write \"{name}\""),
        ConstructKind::Argument => format!("Do not pass `{name}`"),
        ConstructKind::Import => format!("Do not import `{name}`"),
        _ => format!("Do not use `{name}`"),
    };
    // The title has the way that this repository spells a catalogue construct.
    if let Some(spelling) = finding.title.split('`').nth(1).filter(|_| !sentence.contains('`')) {
        sentence += &format!(" (`{spelling}`)");
    }
    if let Some(replacement) = replacement.filter(|_| construct.kind != ConstructKind::Catalogue) {
        sentence += &format!("; use `{replacement}`");
    }
    match area {
        Some(area) => format!(
            "In {area}, {}{}.",
            sentence[..sentence.len().min(1)].to_lowercase(),
            sentence.get(1..).unwrap_or_default()
        ),
        None => sentence + ".",
    }
}

/// Globs for the tests or the migrations, if nine in ten of the corrections lie there.
fn scope(corrections: &[&Correction]) -> Option<(Area, Vec<String>)> {
    let inside = |area: Area| corrections.iter().filter(move |one| Area::of(&one.path) == area);
    let area = [Area::Tests, Area::Migrations]
        .into_iter()
        .find(|&area| inside(area).count() * 10 >= (corrections.len() * 9).max(1))?;
    let glob =
        |path: &str| match paths::directory(path).split('/').find(|folder| Area::of(&format!("{folder}/file")) == area)
        {
            Some(folder) => format!("**/{}/**", globset::escape(folder)),
            None if paths::file_name(path).starts_with("test_") => "test_*".into(),
            None => {
                let name = paths::file_name(path);
                let start = ["_test", "_spec", ".test", ".spec", "Test"]
                    .iter()
                    .filter_map(|suffix| name.rfind(suffix))
                    .max()
                    .unwrap_or(0);
                format!("*{}", globset::escape(&name[start..]))
            }
        };
    Some((area, inside(area).map(|one| glob(&one.path)).collect::<BTreeSet<_>>().into_iter().collect()))
}

/// Those behind a fifth of the corrections or more, and the folder that holds them all.
pub fn audience(evidence: &[&Correction]) -> Audience {
    let share = |is_in: &dyn Fn(&Correction) -> bool| {
        evidence.iter().filter(|one| is_in(one)).count() * 100 / evidence.len().max(1)
    };
    let agents: BTreeSet<&String> = evidence.iter().map(|one| &one.agent.name).collect();
    let mut folder = evidence.first().map_or("", |one| paths::directory(&one.path));
    while !folder.is_empty() && !evidence.iter().all(|one| one.path.starts_with(&format!("{folder}/"))) {
        folder = paths::directory(folder);
    }
    Audience {
        agents: agents.into_iter().filter(|&name| share(&|one| one.agent.name == *name) >= 20).cloned().collect(),
        skill: evidence
            .iter()
            .filter_map(|one| one.skill.clone())
            .find(|skill| share(&|one| one.skill.as_ref() == Some(skill)) > 80),
        folder: folder.into(),
    }
}
