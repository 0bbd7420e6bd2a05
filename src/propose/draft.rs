//! Wording a rule for a finding, and deriving its check.

use std::collections::{BTreeMap, BTreeSet};

use super::scope::{self, area_of_folder, at_any_depth};
use crate::domain::comment::Candidate;
use crate::domain::incident::Failure;
use crate::domain::paths::{self, Area};
use crate::domain::words::list_some;
use crate::domain::{
    Construct, ConstructKind, Correction, FailingCheck, Finding, FindingId, GeneratedBy, Helper, Subject,
};
use crate::history::KnownCheck;
use crate::instructions::files::Audience;
use crate::rules::check::compile::whole_word_regex;
use crate::rules::file::block;
use crate::rules::{Check, List, Rule, RuleId};
use crate::syntax::{self, catalogue};

/// How many changes a rule's `source` lists.
const MAX_SOURCES: usize = 12;
/// How many helpers a sentence gives as examples.
const MAX_HELPERS: usize = 5;
/// Catalogue constructs that go by one keyword in every repository, with that keyword.
const KEYWORDS: [(&str, &str); 2] = [("try-catch", "try"), ("dynamic-attribute", "getattr")];
/// Catalogue constructs that tests rightly use, even where other code must not.
const USUAL_IN_TESTS: [&str; 2] = ["unwrap", "panic"];

/// What a person gave on the command line, which wins over anything derived.
#[derive(Clone, Default)]
pub struct RuleWording {
    pub name: Option<RuleId>,
    pub text: Option<String>,
    pub check: Option<Check>,
    pub no_check: bool,
    pub paths: Vec<String>,
}

impl RuleWording {
    pub fn is_given(&self) -> bool {
        self.text.is_some() || self.check.is_some()
    }

    /// Whether the rule would look for something other than what its finding counts.
    pub fn changes_the_check(&self) -> bool {
        self.check.is_some() || !self.paths.is_empty()
    }
}

/// A rule as it is derived from a finding, before a person's wording is applied.
struct DerivedRule {
    /// The words to make its id from.
    name: String,
    text: String,
    check: Option<Check>,
    fix: Option<String>,
    paths: Vec<String>,
}

impl DerivedRule {
    fn unchecked(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), check: None, fix: None, paths: Vec::new() }
    }
}

/// `None` if the finding is better answered by something other than a rule. `head_paths` lists the files at HEAD.
pub fn for_finding(
    finding: &Finding,
    evidence: &[&Correction],
    wording: &RuleWording,
    head_paths: &[String],
) -> Option<Rule> {
    let derived = match &finding.subject {
        Subject::Habit { constructs, area, written, replacement, is_exact_swap, .. } => {
            let replacement = replacement.as_deref();
            if needs_no_rule(constructs.first()?, replacement) && !wording.is_given() {
                return None;
            }
            let first = constructs.first()?;
            let name = if syntax::is_plain_comment(first) { "narrating comments" } else { &first.name };
            let mut text = habit_sentence(first, written, spelling(finding, first, evidence), replacement, *area);
            if has_accepted_exceptions(finding, first) {
                text += " Where you must make an exception, say why in a comment.";
            }
            let rule = DerivedRule {
                name: format!("no {name}"),
                text,
                check: Some(Check { construct: List::of(constructs), ..Check::default() }),
                fix: None,
                paths: area.map(|area| scope::globs(area, constructs, evidence, head_paths)).unwrap_or_default(),
            };
            match replacement {
                Some(replacement) if *is_exact_swap => with_fix(rule, written, replacement, evidence),
                _ => rule,
            }
        }
        Subject::Helpers { helpers } => for_helpers(helpers),
        Subject::Restored { directory } => for_restored(directory),
        Subject::Companion { trigger, companion, generated: None } => for_companion(trigger, companion),
        Subject::Companion { trigger, companion, generated: Some(generated) } => {
            for_generated_companion(trigger, companion, generated)
        }
        Subject::FailingCheck(failing) => {
            // The instructions already say to run it, so another sentence would not help.
            if failing.command.as_ref().is_some_and(|command| command.stated_at.is_some()) && !wording.is_given() {
                return None;
            }
            for_failing_check(failing)?
        }
        Subject::Convention { text } => DerivedRule::unchecked(text, text),
        Subject::Candidate(candidate) => for_request(candidate),
        Subject::Failure(failure) => {
            for_failure(failure).or_else(|| wording.text.as_ref().map(|text| DerivedRule::unchecked(text, text)))?
        }
        Subject::Rule { .. } | Subject::FollowUp { .. } | Subject::Defect(_) => return None,
    };
    let rule = Rule {
        check: derived.check,
        fix: derived.fix,
        paths: List(derived.paths),
        source: sources(evidence),
        finding: Some(finding.id),
        ..Rule::new(rule_id(&derived.name, finding.id)?, derived.text)
    };
    Some(reworded(rule, wording))
}

/// A rule that a person wrote on the command line, with no finding behind it.
pub fn by_hand(wording: &RuleWording) -> Option<Rule> {
    let text = wording.text.clone()?;
    let id = rule_id(&text, FindingId::of(&[&text]))?;
    Some(reworded(Rule::new(id, text), wording))
}

/// A name without any ASCII word gives no id, so the hash stands in for it.
fn rule_id(name: &str, hash: FindingId) -> Option<RuleId> {
    RuleId::from_words(name).or_else(|| RuleId::from_words(&format!("rule {hash}")))
}

fn reworded(rule: Rule, wording: &RuleWording) -> Rule {
    Rule {
        id: wording.name.clone().unwrap_or(rule.id),
        text: block::safe_sentence(wording.text.as_ref().unwrap_or(&rule.text)),
        check: if wording.no_check { None } else { wording.check.clone().or(rule.check) },
        // A fix belongs to the check that it was derived with.
        fix: if wording.no_check || wording.check.is_some() { None } else { rule.fix },
        paths: if wording.paths.is_empty() { rule.paths } else { List(wording.paths.clone()) },
        ..rule
    }
}

/// The changes that the evidence comes from, oldest first.
fn sources(evidence: &[&Correction]) -> List {
    let changes: BTreeSet<_> = evidence.iter().map(|edit| (edit.at, edit.place())).collect();
    let mut sources: Vec<String> = changes.iter().map(|(_, place)| place.to_string()).collect();
    let mut seen = BTreeSet::new();
    sources.retain(|source| seen.insert(source.clone()));
    sources.truncate(MAX_SOURCES);
    List(sources)
}

/// Whether a formatter or a linter cures a habit better than a sentence does.
fn needs_no_rule(construct: &Construct, replacement: Option<&str>) -> bool {
    match catalogue::entry(construct) {
        Some(entry) => entry.formatter,
        None => construct.kind == ConstructKind::Import && replacement.is_none(),
    }
}

/// Checks for the text of an exact swap, and not for its construct, so that the fix can be made by itself.
fn with_fix(mut rule: DerivedRule, written: &[String], replacement: &str, evidence: &[&Correction]) -> DerivedRule {
    // A regex knows no language, so the paths must keep it to the kinds of file in which the swap was seen.
    if rule.paths.iter().all(|glob| glob.starts_with('!')) {
        let extensions: BTreeSet<&str> = evidence.iter().map(|edit| paths::extension(&edit.path)).collect();
        if extensions.is_empty() {
            return rule;
        }
        rule.paths.splice(0..0, extensions.into_iter().map(|extension| format!("*.{}", globset::escape(extension))));
    }
    let alternatives: Vec<String> = written.iter().map(|text| whole_word_regex(text)).collect();
    let check = Check { regex: Some(alternatives.join("|")), ..Check::default() };
    DerivedRule { check: Some(check), fix: Some(replacement.replace('$', "$$")), ..rule }
}

/// Whether a flat ban would overstate what the team wants, since it has accepted more uses than it has had fixed.
fn has_accepted_exceptions(finding: &Finding, construct: &Construct) -> bool {
    let Some(against) = &finding.against else { return false };
    catalogue::entry(construct).is_some_and(|entry| entry.excusable)
        && against.merged.count + against.people.count > finding.evidence.len()
}

/// How this repository mostly spells a catalogue construct, such as `waitForTimeout` for a sleep.
fn spelling<'a>(finding: &'a Finding, construct: &Construct, evidence: &[&'a Correction]) -> Option<&'a str> {
    if let Some((_, keyword)) = KEYWORDS.iter().find(|(id, _)| *id == &*construct.name) {
        return Some(keyword);
    }
    let mut removed_texts: Vec<&str> = evidence.iter().map(|edit| edit.before.as_str()).collect();
    if removed_texts.is_empty() {
        // A stored finding can outlive its evidence, and keeps one example.
        removed_texts.extend(finding.example.as_ref().and_then(|example| example.before.as_deref()));
    }
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    let mut total = 0;
    for text in removed_texts {
        let spellings: Vec<&str> = text.lines().filter_map(|line| catalogue::spelling(construct, line)).collect();
        // An edit with no spelling removed the construct in some other form, which counts against all of them.
        total += spellings.len().max(1);
        for spelling in spellings {
            *counts.entry(spelling).or_default() += 1;
        }
    }
    counts.into_iter().find(|(_, count)| count * 2 > total).map(|(spelling, _)| spelling)
}

fn habit_sentence(
    construct: &Construct,
    written: &[String],
    spelling: Option<&str>,
    replacement: Option<&str>,
    area: Option<Area>,
) -> String {
    let mut sentence = match catalogue::entry(construct) {
        Some(entry) => entry.advice.trim_end_matches('.').to_owned(),
        None => open_lesson(construct, written, replacement),
    };
    let names_code = sentence.contains('`');
    if !names_code && let Some(spelling) = spelling {
        sentence += &format!(" (`{spelling}`)");
    }
    // What is said of a whole file, such as that it should not be committed, reads wrongly after "In tests".
    match area.filter(|_| !syntax::is_file_trait(construct)) {
        Some(Area::Source) if USUAL_IN_TESTS.contains(&&*construct.name) => {
            format!("Outside tests, {}.", lowercase_first(&sentence))
        }
        Some(Area::Source) | None => sentence + ".",
        Some(area) => format!("In {area}, {}.", lowercase_first(&sentence)),
    }
}

/// Makes a sentence fit to follow other words.
pub(super) fn lowercase_first(sentence: &str) -> String {
    let mut letters = sentence.chars();
    let first: String = letters.next().into_iter().flat_map(char::to_lowercase).collect();
    first + letters.as_str()
}

/// The lesson of a habit that is not in the catalogue, without a full stop.
fn open_lesson(construct: &Construct, written: &[String], replacement: Option<&str>) -> String {
    let quoted = |name: &str| match construct.kind {
        ConstructKind::Phrase => format!("\"{name}\""),
        _ => format!("`{name}`"),
    };
    let mut names: Vec<String> = written.iter().map(|name| quoted(name)).collect();
    // A stored finding may have only the construct's own name.
    if names.is_empty() {
        names.push(quoted(&construct.name));
    }
    let names = names.join(" or ");
    let verb = match construct.kind {
        ConstructKind::Argument => "Pass",
        ConstructKind::Import => "Import",
        _ => "Write",
    };
    match replacement {
        Some(replacement) => format!("{verb} {}, not {names}", quoted(replacement)),
        None => format!("Leave out {names}"),
    }
}

fn for_helpers(helpers: &[Helper]) -> DerivedRule {
    if let [Helper { name, path, .. }] = helpers {
        let text = format!("Use `{name}` from {path} instead of writing your own.");
        return DerivedRule::unchecked(format!("use {name}"), text);
    }
    let mut by_file: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for helper in helpers.iter().take(MAX_HELPERS) {
        by_file.entry(&helper.path).or_default().push(format!("`{}`", helper.name));
    }
    let examples = by_file.iter().map(|(path, names)| format!("{} in {path}", names.join(" and ")));
    let examples = list_some(examples, MAX_HELPERS);
    DerivedRule::unchecked(
        "reuse helpers",
        format!("Search for an existing helper before you write one, such as {examples}."),
    )
}

fn for_restored(directory: &str) -> DerivedRule {
    let text = if area_of_folder(directory) == Area::Migrations {
        format!("Add a new migration for each change; never edit or delete an existing one in `{directory}/`.")
    } else {
        format!("Keep the existing lines of files in `{directory}/`, unless the task asks you to delete them.")
    };
    let check = Check { existing: List::of([at_any_depth(directory) + "/*"]), ..Check::default() };
    DerivedRule { check: Some(check), ..DerivedRule::unchecked(format!("keep {directory}"), text) }
}

fn for_companion(trigger: &str, companion: &str) -> DerivedRule {
    let check = Check {
        changed: List::of([at_any_depth(trigger) + "/*"]),
        without: List::of([at_any_depth(companion)]),
        ..Check::default()
    };
    let text = format!("When you change `{trigger}/`, update `{companion}` too.");
    DerivedRule { check: Some(check), ..DerivedRule::unchecked(format!("update {companion}"), text) }
}

/// A generator may leave its output as it was, so no check can ask that the file changes.
fn for_generated_companion(trigger: &str, companion: &str, generated: &GeneratedBy) -> DerivedRule {
    let action = match &generated.command {
        Some(command) => format!("run `{command}` to regenerate `{companion}`"),
        None => format!("regenerate `{companion}`"),
    };
    let text = format!("When you change `{trigger}/`, {action}. Do not edit that file by hand.");
    DerivedRule::unchecked(format!("regenerate {companion}"), text)
}

/// `None` if the finding was recorded by a release that knows a check which this one does not.
fn for_failing_check(failing: &FailingCheck) -> Option<DerivedRule> {
    let check = KnownCheck::with_id(&failing.check)?;
    let text = match &failing.command {
        Some(command) if let Some((last, others)) = failing.other_commands.split_last() => {
            let mut first = format!("`{}`", command.command);
            for other in others {
                first += &format!(", `{other}`");
            }
            format!("Run {first} and `{last}` before you push, and fix what they report.")
        }
        // For these the advice says no more than to run the tool.
        Some(command) if matches!(&*check.id, "lint" | "format" | "types") => {
            format!("Run `{}` before you push, and fix what it reports.", command.command)
        }
        Some(command) => format!("{} Use `{}`.", check.advice, command.command),
        None => check.advice.clone(),
    };
    Some(DerivedRule::unchecked(format!("before push {}", check.id), text))
}

/// The rule for what reviewers asked for in their own words.
fn for_request(candidate: &Candidate) -> DerivedRule {
    DerivedRule { paths: candidate.applies_to.clone(), ..DerivedRule::unchecked(&candidate.rule, &candidate.rule) }
}

/// `None` unless the agent itself can avoid the failure.
fn for_failure(failure: &Failure) -> Option<DerivedRule> {
    match failure {
        Failure::FailedThenFixed { failed, fixed, .. } => Some(DerivedRule::unchecked(
            format!("run {fixed} not {failed}"),
            format!("Run `{fixed}`, not `{failed}`, which fails here."),
        )),
        Failure::RepeatedToolUse { tools } => Some(DerivedRule::unchecked(
            format!("no {} loops", tools.join(" ")),
            format!(
                "When a `{}` call gives the same result twice, do not repeat it: change the approach, or ask.",
                tools.join("` or `")
            ),
        )),
        Failure::ToolFailureDensity { tool } => Some(DerivedRule::unchecked(
            format!("check before {tool}"),
            format!(
                "`{tool}` often fails here: check its arguments and what it needs before you call it, and read the \
                 error before you retry."
            ),
        )),
        Failure::UserCorrection { text } => Some(DerivedRule::unchecked(text, text)),
        Failure::ClosureAnomaly { .. } | Failure::SubagentBlock { .. } | Failure::SubagentReadDenial { .. } => None,
    }
}

/// Who must be told of a rule: each agent behind a fifth of the corrections or more, the skill behind over four fifths,
/// and the deepest folder that holds them all.
pub fn audience(evidence: &[&Correction]) -> Audience {
    let mut by_agent: BTreeMap<&String, usize> = BTreeMap::new();
    let mut by_skill: BTreeMap<&String, usize> = BTreeMap::new();
    for edit in evidence {
        *by_agent.entry(&edit.agent.name).or_default() += 1;
        if let Some(skill) = &edit.skill {
            *by_skill.entry(skill).or_default() += 1;
        }
    }
    let percent = |edits: usize| edits * 100 / evidence.len();
    let mut folder = evidence.first().map_or("", |edit| paths::directory(&edit.path));
    while !folder.is_empty() && !evidence.iter().all(|edit| edit.path.starts_with(&format!("{folder}/"))) {
        folder = paths::directory(folder);
    }
    Audience {
        agents: by_agent.into_iter().filter(|&(_, edits)| percent(edits) >= 20).map(|(name, _)| name.clone()).collect(),
        skill: by_skill.into_iter().find(|&(_, edits)| percent(edits) > 80).map(|(skill, _)| skill.clone()),
        folder: folder.into(),
    }
}
