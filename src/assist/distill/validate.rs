//! Checking a reply against the packet and the repository. A rule that fails takes no other with it.

use std::collections::{BTreeMap, BTreeSet};

use super::record::{IgnoredEvidence, RejectedPart};
use super::reply::{CommentLabel, DistillReply, EditTypeLabel, MergeReply, ReplyOutcome, SuggestedRule};
use super::support::Support;
use crate::agenda::{FindingStore, Labels};
use crate::assist::entries::location;
use crate::assist::grounding::Grounding;
use crate::assist::session::CheckedReply;
use crate::domain::comment::{Candidate, Classification};
use crate::domain::injection::is_dangerous;
use crate::domain::words::{code_spans, count, mentions, shorten};
use crate::domain::{Evidence, Oid, Text};
use crate::git::Repo;
use crate::model::packet::{Citation, EntryId, Packet};
use crate::model::{Fault, Rejection};
use crate::propose::{Suggestion, candidate};
use crate::rules::file::block::safe_sentence;
use crate::rules::{ALL_LINES, Check, Checker, File, List, Rule, RuleId};

/// A reply may have at most this many rules, since each costs searches and a backtest.
pub const MAX_RULES: usize = 50;
/// At most this many helpers of a rule are looked up, since each takes a search of the whole tree.
const MAX_HELPERS: usize = 50;
const MIN_RULE_WORDS: usize = 3;
const QUOTES_KEPT: usize = 8;
const SAMPLE_FILES: usize = 5;
const SOURCES_KEPT: usize = 12;
const BANS_COUNTED: usize = 4;

// Text from the model is cut to these lengths.
const QUOTE_CHARS: usize = 80;
const REJECTED_RULE_CHARS: usize = 300;
const REASON_CHARS: usize = 300;
const PREDICATE_CHARS: usize = 500;
const ROOT_CAUSE_CHARS: usize = 500;

/// A reply, split into the parts that hold and those that were rejected.
pub struct ValidatedReply<R> {
    pub rules: Vec<R>,
    pub rejected: Vec<RejectedPart>,
    pub ignored_evidence: Vec<IgnoredEvidence>,
    pub root_cause: Option<String>,
    pub labels: Labels,
    /// Whether the model considered the evidence, and its answer holds.
    pub is_answer: bool,
}

/// A rule that is ready for the proposer.
pub struct ValidatedRule {
    pub suggestion: Suggestion,
    pub candidate: Candidate,
    pub support: Support,
    /// The pieces of code in the sentence that it says not to write.
    pub banned: Vec<String>,
}

/// A rule from one of several packets. Its citations hold, and the rest is checked once it has been merged.
pub struct ReadLesson<'a> {
    pub suggested: SuggestedRule,
    pub cited: Vec<CitedEvidence<'a>>,
    pub support: Support,
}

/// A piece of evidence, with a quotation that was found in it.
#[derive(Clone)]
pub struct CitedEvidence<'a> {
    evidence: &'a Evidence,
    pub quote: String,
    /// All that the model was shown of it.
    shown: String,
}

type Checked<R> = Result<CheckedReply<ValidatedReply<R>>, Rejection>;

impl<R> Default for ValidatedReply<R> {
    fn default() -> Self {
        Self {
            rules: Vec::new(),
            rejected: Vec::new(),
            ignored_evidence: Vec::new(),
            root_cause: None,
            labels: Labels::default(),
            is_answer: false,
        }
    }
}

impl<R> ValidatedReply<R> {
    /// Stands for a reply of which nothing can be used.
    pub fn rejected(rejection: Rejection) -> Self {
        Self { rejected: vec![RejectedPart { rule: None, rejection }], ..Self::default() }
    }

    /// Takes over the labels and rejections of another reply in the same run, and returns that reply's rules.
    pub fn absorb<T>(&mut self, other: ValidatedReply<T>) -> Vec<T> {
        self.rejected.extend(other.rejected);
        self.ignored_evidence.extend(other.ignored_evidence);
        self.labels.classifications.extend(other.labels.classifications);
        self.labels.edit_types.extend(other.labels.edit_types);
        other.rules
    }

    fn reject(&mut self, rule: Option<&str>, rejection: Rejection) {
        let rule = rule.map(|rule| shorten(rule, REJECTED_RULE_CHARS));
        self.rejected.push(RejectedPart { rule, rejection });
    }

    /// Adds the suggested rules that pass `check`, and lists all that was wrong with the reply.
    fn with_rules(
        mut self,
        reply: MergeReply,
        check: impl Fn(SuggestedRule, &Labels) -> Result<R, Rejection>,
    ) -> Checked<R> {
        if reply.rules.len() > MAX_RULES {
            return Err(Rejection::new(Fault::Schema, format!("it has {}", count(reply.rules.len(), "rule"))));
        }
        if reply.outcome == ReplyOutcome::InsufficientEvidence && !reply.rules.is_empty() {
            return Err(Rejection::new(Fault::Schema, "it gives rules, and says that the evidence is insufficient"));
        }
        for suggested in reply.rules {
            let sentence = suggested.rule.clone();
            match check(suggested, &self.labels) {
                Ok(rule) => self.rules.push(rule),
                Err(rejection) => self.reject(Some(&sentence), rejection),
            }
        }
        self.is_answer = self.rejected.is_empty() || !self.rules.is_empty();
        if self.is_answer {
            self.root_cause = reply
                .root_cause
                .filter(|cause| !is_dangerous(cause))
                .map(|cause| shorten(&safe_sentence(&cause), ROOT_CAUSE_CHARS));
        } else {
            // A model that got nothing right is not trusted to take findings off the agenda either.
            self.labels = Labels::default();
        }
        let problem = |part: &RejectedPart| match &part.rule {
            Some(rule) => format!("{rule:?}: {}", part.rejection),
            None => part.rejection.to_string(),
        };
        Ok(CheckedReply { problems: self.rejected.iter().map(problem).collect(), usable: self })
    }
}

pub struct Validator<'a> {
    pub repo: &'a Repo,
    pub tree: Oid,
    pub store: &'a FindingStore,
}

impl<'a> Validator<'a> {
    /// Checks the reply to a run's only packet.
    pub fn rules(&self, packet: &Packet, reply: DistillReply) -> Checked<ValidatedRule> {
        self.reply(packet, reply, |suggested, cited, labels| self.rule(&suggested, &cited, labels))
    }

    /// Checks the reply to one of several packets. A lesson may have little support, since other packets can add to it.
    pub fn lessons(&self, packet: &Packet, reply: DistillReply) -> Checked<ReadLesson<'a>> {
        self.reply(packet, reply, |suggested, cited, labels| {
            ensure_worded_as_a_rule(&suggested)?;
            if cited.is_empty() {
                return Err(Rejection::new(Fault::ThinSupport, "it cites nothing"));
            }
            Ok(ReadLesson { support: Support::of(&distinct_evidence(&cited), labels), suggested, cited })
        })
    }

    /// Checks the reply that merges lessons. `behind` returns the evidence of the lesson that a citation names.
    pub fn merged_rules(
        &self,
        reply: MergeReply,
        labels: &Labels,
        behind: impl Fn(&Citation) -> Result<Vec<CitedEvidence<'a>>, Rejection>,
    ) -> Checked<ValidatedRule> {
        ValidatedReply::default().with_rules(reply, |suggested, _| {
            let mut cited = Vec::new();
            for citation in &suggested.evidence {
                cited.extend(behind(citation)?);
            }
            self.rule(&suggested, &cited, labels)
        })
    }

    /// Checks a reply's labels and citations against its packet, and then each of its rules with `check`.
    fn reply<R>(
        &self,
        packet: &Packet,
        reply: DistillReply,
        check: impl Fn(SuggestedRule, Vec<CitedEvidence<'a>>, &Labels) -> Result<R, Rejection>,
    ) -> Checked<R> {
        let DistillReply { packet: digest, outcome, rules, classifications, edit_types, ignored_evidence, root_cause } =
            reply;
        let mut validated = ValidatedReply::default();
        self.add_comment_labels(packet, classifications, &mut validated);
        self.add_edit_type_labels(packet, edit_types, &mut validated);
        add_ignored_evidence(packet, ignored_evidence, &mut validated);
        validated.with_rules(MergeReply { packet: digest, outcome, rules, root_cause }, |suggested, labels| {
            let mut cited = Vec::new();
            for citation in &suggested.evidence {
                let entry = packet.cited(citation)?;
                let shown = format!("{}\n{}\n", entry.heading, entry.text);
                let evidence = self.evidence(packet, &citation.id)?;
                cited.push(CitedEvidence { evidence, quote: citation.quote.clone(), shown });
            }
            check(suggested, cited, labels)
        })
    }

    fn add_comment_labels<R>(&self, packet: &Packet, labels: Vec<CommentLabel>, validated: &mut ValidatedReply<R>) {
        for label in labels {
            match self.evidence(packet, &label.id) {
                Ok(Evidence::Comment(point)) => {
                    validated.labels.classifications.insert(point.id, label.classification);
                }
                Ok(_) => log::debug!("skipped the classification of {}, which is no comment", label.id),
                Err(rejection) => validated.reject(None, rejection),
            }
        }
    }

    fn add_edit_type_labels<R>(&self, packet: &Packet, labels: Vec<EditTypeLabel>, validated: &mut ValidatedReply<R>) {
        for label in labels {
            match self.evidence(packet, &label.id) {
                Ok(Evidence::Correction(edit)) => {
                    validated.labels.edit_types.insert(edit.id, label.edit_type);
                }
                Ok(_) => log::debug!("skipped the edit type of {}, which is no correction", label.id),
                Err(rejection) => validated.reject(None, rejection),
            }
        }
    }

    /// Returns the evidence that an id names. It must have been in the packet, and must still exist.
    fn evidence(&self, packet: &Packet, id: &EntryId) -> Result<&'a Evidence, Rejection> {
        packet.entry(id)?;
        if let Ok(id) = id.as_str().parse()
            && let Some(evidence) = self.store.evidence.get(&id)
        {
            return Ok(evidence);
        }
        Err(Rejection::new(Fault::UnknownId, format!("{id} was edited or purged since the request")))
    }

    /// Checks one suggested rule, and makes of it what the proposer takes and what the ledger records.
    fn rule(
        &self,
        suggested: &SuggestedRule,
        cited: &[CitedEvidence<'_>],
        labels: &Labels,
    ) -> Result<ValidatedRule, Rejection> {
        ensure_worded_as_a_rule(suggested)?;
        let text = safe_sentence(&suggested.rule);
        let evidence = distinct_evidence(cited);
        let support = Support::of(&evidence, labels);
        support.ensure_enough()?;
        let shown: String = cited.iter().map(|cited| cited.shown.as_str()).collect();
        let grounding = Grounding { repo: self.repo, tree: self.tree, cited: &shown };
        grounding.check(&text)?;
        for helper in suggested.helpers.iter().take(MAX_HELPERS) {
            grounding.ensure_exists(helper.trim_end_matches("()"))?;
        }
        let vocabulary = vocabulary(suggested, &shown)?;
        let banned = banned_code(suggested, &text);
        let (rule, dropped_check) = self.draft(suggested, text, &vocabulary, &evidence)?;
        let predicate = shorten(&safe_sentence(&suggested.verification_predicate), PREDICATE_CHARS);
        let why = vec![
            format!("Why: {support}. A model worded the rule; its quotations were checked."),
            quotations(cited),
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
        Ok(ValidatedRule { suggestion, candidate, support, banned })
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

fn add_ignored_evidence<R>(packet: &Packet, all: Vec<IgnoredEvidence>, validated: &mut ValidatedReply<R>) {
    for mut ignored in all {
        ignored.reason = shorten(&ignored.reason, REASON_CHARS);
        match packet.cited(&Citation { id: ignored.id.clone(), quote: ignored.quote.clone() }) {
            Ok(_) => validated.ignored_evidence.push(ignored),
            Err(rejection) => validated.reject(None, rejection),
        }
    }
}

/// Rejects what could not stand in an instruction file, whatever its evidence.
fn ensure_worded_as_a_rule(suggested: &SuggestedRule) -> Result<(), Rejection> {
    let text = safe_sentence(&suggested.rule);
    let predicate = safe_sentence(&suggested.verification_predicate);
    if text.split_whitespace().count() < MIN_RULE_WORDS || predicate.is_empty() {
        return Err(Rejection::new(Fault::Schema, "a rule needs a sentence and a verification predicate"));
    }
    if suggested.classification == Classification::OneOff {
        return Err(Rejection::new(Fault::ThinSupport, "a one-off is no rule"));
    }
    if is_dangerous(&text) || is_dangerous(&predicate) {
        return Err(Rejection::new(Fault::Injection, "it would have an agent run, send or hide something"));
    }
    Ok(())
}

fn distinct_evidence<'a>(cited: &[CitedEvidence<'a>]) -> Vec<&'a Evidence> {
    let mut seen = BTreeSet::new();
    cited.iter().map(|cited| cited.evidence).filter(|piece| seen.insert(piece.id())).collect()
}

/// Whether a branch may quote a piece of evidence, or say where it is. Prompts go to the model, and no further.
fn is_for_the_team(piece: &Evidence) -> bool {
    !matches!(piece, Evidence::Prompt(_))
}

/// Lists the first few quotations for the commit message, each with where it comes from.
fn quotations(cited: &[CitedEvidence<'_>]) -> String {
    let mut lines = Vec::new();
    for cited in cited.iter().filter(|cited| is_for_the_team(cited.evidence)).take(QUOTES_KEPT) {
        lines.push(format!("  {}: {}", location(cited.evidence), shorten(&safe_sentence(&cited.quote), QUOTE_CHARS)));
    }
    if lines.is_empty() { String::new() } else { format!("Evidence:\n{}", lines.join("\n")) }
}

/// Returns the code that a sentence bans. If the model does not say, that may be any code in it but its helpers.
fn banned_code(suggested: &SuggestedRule, sentence: &str) -> Vec<String> {
    let is_helper = |code: &str| suggested.helpers.iter().any(|helper| mentions(code, helper.trim_end_matches("()")));
    let named: Vec<&str> = match &suggested.bans {
        Some(bans) => bans.iter().map(|code| code.trim_matches(['`', ' '])).collect(),
        None => code_spans(sentence).filter(|code| !is_helper(code)).collect(),
    };
    let mut seen = BTreeSet::new();
    let in_sentence =
        named.into_iter().filter(|code| !code.is_empty() && sentence.contains(code) && seen.insert(*code));
    in_sentence.take(BANS_COUNTED).map(str::to_owned).collect()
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

/// Checks that the cited text has every word of the vocabulary.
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
    Ok(suggested.vocabulary.iter().map(|word| (word.internal.to_lowercase(), word.product.clone())).collect())
}

fn sources(evidence: &[&Evidence]) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let locations = evidence.iter().filter(|piece| is_for_the_team(piece)).map(|piece| location(piece));
    locations.filter(|location| seen.insert(location.clone())).take(SOURCES_KEPT).collect()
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
