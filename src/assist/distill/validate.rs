//! Checking a reply against the packet and the repository. A rule that fails takes no other with it.

use std::collections::{BTreeMap, BTreeSet};

use super::reply::{Outcome, Reply, Suggested};
use super::{Ignored, Rejected};
use crate::agenda::{FindingStore, Labels};
use crate::assist::entries::place;
use crate::assist::grounding::Ground;
use crate::assist::session::Checked;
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

const MIN_CHANGES: usize = 2;
/// Each rule costs searches and a backtest.
const MAX_RULES: usize = 50;
/// Each is a search of the whole tree.
const MAX_HELPERS: usize = 50;

#[derive(Default)]
pub struct Accepted {
    pub suggestions: Vec<(Suggestion, Candidate)>,
    pub rejected: Vec<Rejected>,
    pub ignored_evidence: Vec<Ignored>,
    pub root_cause: Option<String>,
    pub labels: Labels,
    /// The model considered the evidence, and its answer holds.
    pub is_answer: bool,
}

pub struct Validator<'a> {
    pub repo: &'a Repo,
    pub tree: Oid,
    pub store: &'a FindingStore,
    pub packet: &'a Packet,
}

impl Validator<'_> {
    pub fn reply(&self, reply: Reply) -> Result<Checked<Accepted>, Rejection> {
        if reply.rules.len() > MAX_RULES {
            return Err(Rejection::new(Fault::Schema, format!("it has {}", count(reply.rules.len(), "rule"))));
        }
        if reply.outcome == Outcome::InsufficientEvidence && !reply.rules.is_empty() {
            return Err(Rejection::new(Fault::Schema, "it gives rules, and says that the evidence is insufficient"));
        }
        let mut accepted = Accepted::default();
        let mut reject = |rule: Option<&str>, rejection| {
            accepted.rejected.push(Rejected { rule: rule.map(|rule| shorten(rule, 300)), rejection })
        };
        for one in reply.classifications {
            match self.evidence(&one.id) {
                Ok(Evidence::Comment(point)) => {
                    accepted.labels.classifications.extend([(point.id, one.classification)])
                }
                Ok(_) => {}
                Err(rejection) => reject(None, rejection),
            }
        }
        for one in reply.edit_types {
            match self.evidence(&one.id) {
                Ok(evidence) => {
                    accepted.labels.edit_types.extend(evidence.correction().map(|edit| (edit.id, one.edit_type)))
                }
                Err(rejection) => reject(None, rejection),
            }
        }
        for one in reply.ignored_evidence {
            match self.packet.cited(&Citation { id: one.id.clone(), quote: one.quote.clone() }) {
                Ok(_) => accepted.ignored_evidence.push(Ignored { reason: shorten(&one.reason, 300), ..one }),
                Err(rejection) => reject(None, rejection),
            }
        }
        for suggested in &reply.rules {
            match self.rule(suggested, &accepted.labels) {
                Ok(sound) => accepted.suggestions.push(sound),
                Err(rejection) => reject(Some(&suggested.rule), rejection),
            }
        }
        accepted.is_answer = accepted.rejected.is_empty() || !accepted.suggestions.is_empty();
        if accepted.is_answer {
            accepted.root_cause =
                reply.root_cause.filter(|cause| !is_dangerous(cause)).map(|cause| shorten(&safe_sentence(&cause), 500));
        } else {
            // A model that got nothing right is not trusted to take findings off the agenda either.
            accepted.labels = Labels::default();
        }
        let problem = |one: &Rejected| match &one.rule {
            Some(rule) => format!("{rule:?}: {}", one.rejection),
            None => one.rejection.to_string(),
        };
        Ok(Checked { problems: accepted.rejected.iter().map(problem).collect(), sound: accepted })
    }

    fn evidence(&self, id: &EntryId) -> Result<&Evidence, Rejection> {
        self.packet.entry(id)?;
        let known = id.as_str().parse().ok().and_then(|id| self.store.evidence.get(&id));
        known.ok_or_else(|| Rejection::new(Fault::UnknownId, format!("{id} was edited or purged since the request")))
    }

    fn rule(&self, suggested: &Suggested, labels: &Labels) -> Result<(Suggestion, Candidate), Rejection> {
        let (text, predicate) = (safe_sentence(&suggested.rule), safe_sentence(&suggested.verification_predicate));
        if text.split_whitespace().count() < 3 || predicate.is_empty() {
            return Err(Rejection::new(Fault::Schema, "a rule needs a sentence and a verification predicate"));
        }
        if suggested.classification == Classification::OneOff {
            return Err(Rejection::new(Fault::ThinSupport, "a one-off is no rule"));
        }
        let (mut evidence, mut cited): (Vec<&Evidence>, String) = Default::default();
        for citation in &suggested.evidence {
            let (entry, one) = (self.packet.cited(citation)?, self.evidence(&citation.id)?);
            cited.extend([&entry.heading, "\n", &entry.text, "\n"]);
            evidence.extend(Some(one).filter(|one| evidence.iter().all(|other| other.id() != one.id())));
        }
        let support = support(&evidence, labels)?;
        let ground = Ground { repo: self.repo, tree: self.tree, cited: &cited };
        ground.check(&text)?;
        if is_dangerous(&text) || is_dangerous(&predicate) {
            return Err(Rejection::new(Fault::Injection, "it would have an agent run, send or hide something"));
        }
        suggested
            .helpers
            .iter()
            .take(MAX_HELPERS)
            .try_for_each(|helper| ground.exists(helper.trim_end_matches("()")))?;
        let vocabulary = vocabulary(suggested, &cited)?;
        let (rule, unusable) = self.draft(suggested, text, &vocabulary, &evidence)?;
        let sources = sources(&evidence);
        let quotes = suggested.evidence.iter().filter_map(|citation| {
            let place = place(self.evidence(&citation.id).ok()?);
            Some(format!("  {place}: {}", shorten(&safe_sentence(&citation.quote), 80)))
        });
        let why = vec![
            format!("Why: {support}. A model worded the rule; its quotations were checked."),
            format!("Evidence:\n{}", quotes.take(8).collect::<Vec<_>>().join("\n")),
            format!("To verify: {}", shorten(&predicate, 500)),
            unusable.unwrap_or_default(),
        ];
        let files = evidence.iter().flat_map(|one| match one {
            Evidence::Comment(point) => point.files(),
            other => Vec::from_iter(other.correction().map(|edit| edit.path.clone())),
        });
        let candidate = Candidate {
            classification: suggested.classification,
            rule: rule.text.clone(),
            source_ref: sources,
            verification_predicate: shorten(&predicate, 500),
            applies_to: rule.paths.0.clone(),
            sample_files: files.collect::<BTreeSet<_>>().into_iter().take(5).collect(),
            vocabulary,
        };
        let suggestion = Suggestion {
            has_example: !candidate.vocabulary.is_empty() || flags_a_commented_line(&rule, &evidence),
            rule: Rule { verify: Some(candidate.verification_predicate.clone()), ..rule },
            evidence: evidence.iter().map(|one| one.id()).collect(),
            why,
            skill: suggested.skill.clone().filter(|_| suggested.classification == Classification::SkillRule),
        };
        Ok((suggestion, candidate))
    }

    /// The rule, and a note if its check had to go because it does not compile.
    fn draft(
        &self,
        suggested: &Suggested,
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
        // The cited files may have moved since, so today's count too.
        let covers_today =
            || self.repo.files(self.tree).is_ok_and(|files| files.iter().any(|file| scope.covers(&file.path)));
        let mut edited = evidence.iter().filter_map(|one| one.correction()).peekable();
        if edited.peek().is_some() && !edited.any(|edit| scope.covers(&edit.path)) && !covers_today() {
            return Err(schema("applies_to covers no file"));
        }
        let given = suggested.check.as_ref().filter(|check| check.regex.is_some() || check.pattern.is_some());
        let given = given.map(|check| Check {
            regex: check.regex.clone(),
            pattern: check.pattern.clone().filter(|_| check.regex.is_none()),
            language: check.language.clone().filter(|_| check.regex.is_none()),
            ..Check::default()
        });
        rule.check = candidate::vocabulary_check(vocabulary).or(given);
        Ok(match Checker::new(rule.clone()) {
            Ok(_) => (rule, None),
            Err(flaw) => {
                (Rule { check: None, ..rule }, Some(format!("The suggested check is dropped: {}.", flaw.cause)))
            }
        })
    }
}

type Vocabulary = BTreeMap<String, Option<String>>;

fn vocabulary(suggested: &Suggested, cited: &str) -> Result<Vocabulary, Rejection> {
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
    let is_reversed = |(banned, product): &(&String, &Option<String>)| {
        product.as_ref().and_then(|product| asked.get(&product.to_lowercase())?.as_ref()) == Some(banned)
    };
    if let Some((word, _)) = vocabulary.iter().find(is_reversed) {
        return Err(Rejection::new(Fault::FalseQuotation, format!("its evidence asks for the word {word:?}")));
    }
    Ok(vocabulary)
}

/// One commit that fixes several changes is one occasion.
fn support(evidence: &[&Evidence], labels: &Labels) -> Result<String, Rejection> {
    let is_instruction = |one: &&&Evidence| match one {
        Evidence::Comment(point) => labels.classifications.get(&point.id) != Some(&Classification::OneOff),
        other => matches!(other, Evidence::Note(_)),
    };
    let (mut changes, mut commits) = (BTreeSet::new(), BTreeSet::new());
    let edits = evidence.iter().filter_map(|one| one.correction());
    let changes = edits
        .filter(|edit| changes.insert(edit.change) & edit.human.commit.is_none_or(|commit| commits.insert(commit)))
        .count();
    match (evidence.iter().filter(is_instruction).count(), changes) {
        (0, few) if few < MIN_CHANGES => Err(Rejection::new(
            Fault::ThinSupport,
            format!(
                "it cites {}; it needs {MIN_CHANGES}, or a maintainer's instruction",
                count(few, "independent change")
            ),
        )),
        (0, _) => Ok(format!("people corrected it in at least {}", count(changes, "change"))),
        (_, 0) => Ok("a maintainer asked for it".into()),
        _ => Ok(format!("a maintainer asked for it, and people corrected it in at least {}", count(changes, "change"))),
    }
}

fn sources(evidence: &[&Evidence]) -> Vec<String> {
    let mut seen = BTreeSet::new();
    evidence.iter().map(|one| place(one)).filter(|place| seen.insert(place.clone())).collect()
}

fn flags_a_commented_line(rule: &Rule, evidence: &[&Evidence]) -> bool {
    let Ok(checker) = Checker::new(rule.clone()) else { return false };
    let mut anchors = evidence.iter().filter_map(|one| match one {
        Evidence::Comment(point) => point.comment.anchor.as_ref(),
        _ => None,
    });
    anchors.any(|anchor| {
        let text = Text::decode(anchor.excerpt.clone().into()).unwrap_or_default();
        !checker.hits(&File::new(&anchor.path, &text, &[ALL_LINES], false)).is_empty()
    })
}
