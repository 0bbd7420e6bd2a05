//! Checking a reply against the packet and the repository. A rule that fails takes no other with it.

use std::collections::{BTreeMap, BTreeSet};

use super::record::{IgnoredEvidence, RejectedPart};
use super::reply::{CommentLabel, DistillReply, EditTypeLabel, ReplyOutcome, SuggestedRule};
use crate::agenda::{FindingStore, Labels};
use crate::assist::entries::location;
use crate::assist::grounding::Grounding;
use crate::assist::session::CheckedReply;
use crate::detect::terms;
use crate::domain::comment::{Candidate, Classification};
use crate::domain::injection::is_dangerous;
use crate::domain::words::{count, mentions, shorten};
use crate::domain::{Evidence, Oid, Text};
use crate::git::Repo;
use crate::model::packet::{Citation, EntryId, Packet};
use crate::model::{Fault, Rejection};
use crate::propose::{Suggestion, candidate};
use crate::rules::file::block::safe_sentence;
use crate::rules::{ALL_LINES, Check, Checker, File, List, Rule, RuleId};

/// A rule that no maintainer asked for needs fixes in this many changes.
const MIN_CHANGES: usize = 2;
/// A reply may have at most this many rules, since each costs searches and a backtest.
const MAX_RULES: usize = 50;
/// At most this many helpers of a rule are looked up, since each takes a search of the whole tree.
const MAX_HELPERS: usize = 50;
const MIN_RULE_WORDS: usize = 3;
const QUOTES_KEPT: usize = 8;
const SAMPLE_FILES: usize = 5;

// Text from the model is cut to these lengths.
const QUOTE_CHARS: usize = 80;
const REJECTED_RULE_CHARS: usize = 300;
const REASON_CHARS: usize = 300;
const PREDICATE_CHARS: usize = 500;
const ROOT_CAUSE_CHARS: usize = 500;

/// A reply, split into the parts that hold and those that were rejected.
#[derive(Default)]
pub struct ValidatedReply {
    pub suggestions: Vec<(Suggestion, Candidate)>,
    pub rejected: Vec<RejectedPart>,
    pub ignored_evidence: Vec<IgnoredEvidence>,
    pub root_cause: Option<String>,
    pub labels: Labels,
    /// Whether the model considered the evidence, and its answer holds.
    pub is_answer: bool,
}

impl ValidatedReply {
    fn reject(&mut self, rule: Option<&str>, rejection: Rejection) {
        let rule = rule.map(|rule| shorten(rule, REJECTED_RULE_CHARS));
        self.rejected.push(RejectedPart { rule, rejection });
    }
}

pub struct Validator<'a> {
    pub repo: &'a Repo,
    pub tree: Oid,
    pub store: &'a FindingStore,
    pub packet: &'a Packet,
}

impl Validator<'_> {
    pub fn reply(&self, reply: DistillReply) -> Result<CheckedReply<ValidatedReply>, Rejection> {
        if reply.rules.len() > MAX_RULES {
            return Err(Rejection::new(Fault::Schema, format!("it has {}", count(reply.rules.len(), "rule"))));
        }
        if reply.outcome == ReplyOutcome::InsufficientEvidence && !reply.rules.is_empty() {
            return Err(Rejection::new(Fault::Schema, "it gives rules, and says that the evidence is insufficient"));
        }
        let mut validated = ValidatedReply::default();
        self.add_comment_labels(reply.classifications, &mut validated);
        self.add_edit_type_labels(reply.edit_types, &mut validated);
        self.add_ignored_evidence(reply.ignored_evidence, &mut validated);
        for suggested in &reply.rules {
            match self.rule(suggested, &validated.labels) {
                Ok(suggestion) => validated.suggestions.push(suggestion),
                Err(rejection) => validated.reject(Some(&suggested.rule), rejection),
            }
        }
        validated.is_answer = validated.rejected.is_empty() || !validated.suggestions.is_empty();
        if validated.is_answer {
            validated.root_cause = reply
                .root_cause
                .filter(|cause| !is_dangerous(cause))
                .map(|cause| shorten(&safe_sentence(&cause), ROOT_CAUSE_CHARS));
        } else {
            // A model that got nothing right is not trusted to take findings off the agenda either.
            validated.labels = Labels::default();
        }
        let problem = |part: &RejectedPart| match &part.rule {
            Some(rule) => format!("{rule:?}: {}", part.rejection),
            None => part.rejection.to_string(),
        };
        Ok(CheckedReply { problems: validated.rejected.iter().map(problem).collect(), usable: validated })
    }

    fn add_comment_labels(&self, labels: Vec<CommentLabel>, validated: &mut ValidatedReply) {
        for label in labels {
            match self.evidence(&label.id) {
                Ok(Evidence::Comment(point)) => {
                    validated.labels.classifications.insert(point.id, label.classification);
                }
                Ok(_) => log::debug!("skipped the classification of {}, which is no comment", label.id),
                Err(rejection) => validated.reject(None, rejection),
            }
        }
    }

    fn add_edit_type_labels(&self, labels: Vec<EditTypeLabel>, validated: &mut ValidatedReply) {
        for label in labels {
            match self.evidence(&label.id) {
                Ok(Evidence::Correction(edit)) => {
                    validated.labels.edit_types.insert(edit.id, label.edit_type);
                }
                Ok(_) => log::debug!("skipped the edit type of {}, which is no correction", label.id),
                Err(rejection) => validated.reject(None, rejection),
            }
        }
    }

    fn add_ignored_evidence(&self, all: Vec<IgnoredEvidence>, validated: &mut ValidatedReply) {
        for mut ignored in all {
            ignored.reason = shorten(&ignored.reason, REASON_CHARS);
            match self.packet.cited(&Citation { id: ignored.id.clone(), quote: ignored.quote.clone() }) {
                Ok(_) => validated.ignored_evidence.push(ignored),
                Err(rejection) => validated.reject(None, rejection),
            }
        }
    }

    /// Returns the evidence that an id names. It must have been in the packet, and must still exist.
    fn evidence(&self, id: &EntryId) -> Result<&Evidence, Rejection> {
        self.packet.entry(id)?;
        if let Ok(id) = id.as_str().parse()
            && let Some(evidence) = self.store.evidence.get(&id)
        {
            return Ok(evidence);
        }
        Err(Rejection::new(Fault::UnknownId, format!("{id} was edited or purged since the request")))
    }

    /// Checks one suggested rule, and makes of it what the proposer takes and what the ledger records.
    fn rule(&self, suggested: &SuggestedRule, labels: &Labels) -> Result<(Suggestion, Candidate), Rejection> {
        let text = safe_sentence(&suggested.rule);
        let predicate = safe_sentence(&suggested.verification_predicate);
        if text.split_whitespace().count() < MIN_RULE_WORDS || predicate.is_empty() {
            return Err(Rejection::new(Fault::Schema, "a rule needs a sentence and a verification predicate"));
        }
        if suggested.classification == Classification::OneOff {
            return Err(Rejection::new(Fault::ThinSupport, "a one-off is no rule"));
        }
        let (evidence, cited) = self.cited_evidence(&suggested.evidence)?;
        let support = support(&evidence, labels)?;
        let grounding = Grounding { repo: self.repo, tree: self.tree, cited: &cited };
        grounding.check(&text)?;
        if is_dangerous(&text) || is_dangerous(&predicate) {
            return Err(Rejection::new(Fault::Injection, "it would have an agent run, send or hide something"));
        }
        for helper in suggested.helpers.iter().take(MAX_HELPERS) {
            grounding.ensure_exists(helper.trim_end_matches("()"))?;
        }
        let vocabulary = vocabulary(suggested, &cited)?;
        let (rule, dropped_check) = self.draft(suggested, text, &vocabulary, &evidence)?;
        let predicate = shorten(&predicate, PREDICATE_CHARS);
        let why = vec![
            format!("Why: {support}. A model worded the rule; its quotations were checked."),
            format!("Evidence:\n{}", self.quotations(&suggested.evidence)?),
            format!("To verify: {predicate}"),
            dropped_check.unwrap_or_default(),
        ];
        let candidate = Candidate {
            classification: suggested.classification,
            rule: rule.text.clone(),
            source_ref: sources(&evidence),
            verification_predicate: predicate,
            applies_to: rule.paths.0.clone(),
            sample_files: sample_files(&evidence),
            vocabulary,
        };
        let suggestion = Suggestion {
            has_example: !candidate.vocabulary.is_empty() || flags_a_commented_line(&rule, &evidence),
            rule: Rule { verify: Some(candidate.verification_predicate.clone()), ..rule },
            evidence: evidence.iter().map(|piece| piece.id()).collect(),
            why,
            skill: suggested.skill.clone().filter(|_| suggested.classification == Classification::SkillRule),
        };
        Ok((suggestion, candidate))
    }

    /// Returns the distinct pieces of evidence that citations name, and the text that the packet has of them.
    fn cited_evidence(&self, citations: &[Citation]) -> Result<(Vec<&Evidence>, String), Rejection> {
        let mut evidence: Vec<&Evidence> = Vec::new();
        let mut text = String::new();
        for citation in citations {
            let entry = self.packet.cited(citation)?;
            let piece = self.evidence(&citation.id)?;
            text += &format!("{}\n{}\n", entry.heading, entry.text);
            if evidence.iter().all(|other| other.id() != piece.id()) {
                evidence.push(piece);
            }
        }
        Ok((evidence, text))
    }

    /// Lists the first few quotations for the commit message, each with where it comes from.
    fn quotations(&self, citations: &[Citation]) -> Result<String, Rejection> {
        let mut lines = Vec::new();
        for citation in citations.iter().take(QUOTES_KEPT) {
            let location = location(self.evidence(&citation.id)?);
            lines.push(format!("  {location}: {}", shorten(&safe_sentence(&citation.quote), QUOTE_CHARS)));
        }
        Ok(lines.join("\n"))
    }

    /// Whether a rule's globs cover any file at HEAD.
    fn covers_a_file(&self, scope: &Checker) -> bool {
        match self.repo.files(self.tree) {
            Ok(files) => files.iter().any(|file| scope.covers(&file.path)),
            // The rule is then rejected, which is the safe side: nothing unchecked is staged.
            Err(error) => {
                log::debug!("could not list the files that {} covers: {error:#}", scope.rule.id);
                false
            }
        }
    }

    /// Builds the rule. If its check does not compile, the check is dropped, and a note that says so is returned too.
    fn draft(
        &self,
        suggested: &SuggestedRule,
        text: String,
        vocabulary: &Vocabulary,
        evidence: &[&Evidence],
    ) -> Result<(Rule, Option<String>), Rejection> {
        let schema = |cause: &str| Rejection::new(Fault::Schema, cause);
        let id = RuleId::from_words(&suggested.name)
            .or_else(|| RuleId::from_words(&text))
            .ok_or_else(|| schema("it needs a name in ASCII"))?;
        let mut rule =
            Rule { paths: List(suggested.applies_to.clone()), source: List(sources(evidence)), ..Rule::new(id, text) };
        let scope = Checker::new(rule.clone()).map_err(|flaw| schema(&flaw.cause))?;
        // The cited files may have moved since, so the files at HEAD count too.
        let edits: Vec<_> = evidence.iter().filter_map(|piece| piece.correction()).collect();
        if !edits.is_empty() && !edits.iter().any(|edit| scope.covers(&edit.path)) && !self.covers_a_file(&scope) {
            return Err(schema("applies_to covers no file"));
        }
        rule.check = candidate::vocabulary_check(vocabulary).or_else(|| suggested_check(suggested));
        Ok(match Checker::new(rule.clone()) {
            Ok(_) => (rule, None),
            Err(flaw) => {
                (Rule { check: None, ..rule }, Some(format!("The suggested check is dropped: {}.", flaw.cause)))
            }
        })
    }
}

/// Returns the check that the model gave. If it gave both a regex and a pattern, the regex is used.
fn suggested_check(suggested: &SuggestedRule) -> Option<Check> {
    let check = suggested.check.as_ref()?;
    if check.regex.is_some() {
        Some(Check { regex: check.regex.clone(), ..Check::default() })
    } else if check.pattern.is_some() {
        Some(Check { pattern: check.pattern.clone(), language: check.language.clone(), ..Check::default() })
    } else {
        None
    }
}

fn sample_files(evidence: &[&Evidence]) -> Vec<String> {
    let mut files = BTreeSet::new();
    for piece in evidence {
        match piece {
            Evidence::Comment(point) => files.extend(point.files()),
            Evidence::Correction(edit) => {
                files.insert(edit.path.clone());
            }
            _ => {}
        }
    }
    files.into_iter().take(SAMPLE_FILES).collect()
}

/// Maps each word to stop using to the word to use instead, if there is one.
type Vocabulary = BTreeMap<String, Option<String>>;

/// Checks that the cited text has every word of the vocabulary, and that no replacement runs the wrong way.
fn vocabulary(suggested: &SuggestedRule, cited: &str) -> Result<Vocabulary, Rejection> {
    let cited = cited.to_lowercase();
    let mut words = suggested.vocabulary.iter().flat_map(|word| [&word.internal].into_iter().chain(&word.product));
    let is_said = |word: &str| {
        !word.trim().is_empty()
            && [word.to_lowercase(), word.to_lowercase() + "s"].iter().any(|word| mentions(&cited, word))
    };
    if let Some(word) = words.find(|word| !is_said(word)) {
        return Err(Rejection::new(Fault::FalseQuotation, format!("the word {word:?} is not in its evidence")));
    }
    let vocabulary: Vocabulary =
        suggested.vocabulary.iter().map(|word| (word.internal.to_lowercase(), word.product.clone())).collect();
    let asked = terms(&cited);
    for (word, replacement) in &vocabulary {
        let Some(replacement) = replacement else { continue };
        let asked_instead = asked.get(&replacement.to_lowercase()).and_then(Option::as_ref);
        if asked_instead == Some(word) {
            return Err(Rejection::new(Fault::FalseQuotation, format!("its evidence asks for the word {word:?}")));
        }
    }
    Ok(vocabulary)
}

/// Says what backs a rule. Rejects the rule unless a maintainer asked for it, or people corrected it in enough changes.
fn support(evidence: &[&Evidence], labels: &Labels) -> Result<String, Rejection> {
    let was_asked_for = evidence.iter().any(|piece| match piece {
        Evidence::Comment(point) => labels.classifications.get(&point.id) != Some(&Classification::OneOff),
        Evidence::Note(_) => true,
        _ => false,
    });
    let changes = independent_changes(evidence);
    let corrected = format!("it was fixed in at least {}", count(changes, "change"));
    if was_asked_for && changes == 0 {
        Ok("a maintainer asked for it".into())
    } else if was_asked_for {
        Ok(format!("a maintainer asked for it, and {corrected}"))
    } else if changes >= MIN_CHANGES {
        Ok(corrected)
    } else {
        let cited = count(changes, "independent change");
        let cause = format!("it cites {cited}; it needs {MIN_CHANGES}, or a maintainer's instruction");
        Err(Rejection::new(Fault::ThinSupport, cause))
    }
}

/// Counts the changes that were fixed. One commit that fixes several changes counts once.
fn independent_changes(evidence: &[&Evidence]) -> usize {
    let mut changes = BTreeSet::new();
    let mut commits = BTreeSet::new();
    let mut independent = 0;
    for edit in evidence.iter().filter_map(|piece| piece.correction()) {
        let is_new_change = changes.insert(edit.change);
        let is_new_commit = edit.human.commit.is_none_or(|commit| commits.insert(commit));
        if is_new_change && is_new_commit {
            independent += 1;
        }
    }
    independent
}

fn sources(evidence: &[&Evidence]) -> Vec<String> {
    let mut seen = BTreeSet::new();
    evidence.iter().map(|piece| location(piece)).filter(|location| seen.insert(location.clone())).collect()
}

/// Whether the rule's check flags a line that a cited comment is about, which shows that the check can match.
fn flags_a_commented_line(rule: &Rule, evidence: &[&Evidence]) -> bool {
    // A check that does not compile flags nothing, and neither does an excerpt that is not text.
    let Ok(checker) = Checker::new(rule.clone()) else { return false };
    for piece in evidence {
        if let Evidence::Comment(point) = piece
            && let Some(anchor) = &point.comment.anchor
        {
            let text = Text::decode(anchor.excerpt.clone().into()).unwrap_or_default();
            if !checker.hits(&File::new(&anchor.path, &text, &[ALL_LINES], false)).is_empty() {
                return true;
            }
        }
    }
    false
}
