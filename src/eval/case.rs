//! A case, and slicing one from a correction.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::domain::incident::Failure;
use crate::domain::{CaseId, Correction, EventKey, Finding, FindingId, Text, Timestamp, redact, spelled_enum};
use crate::git::Repo;
use crate::ledger::Event;
use crate::rules::RuleId;
use crate::rules::outcome::backtest;

/// How far a slice reaches for the start and the end of the definition around an edit.
const MAX_CONTEXT_LINES: u32 = 120;

spelled_enum! {
    pub enum CaseStatus {
        Candidate = "candidate",
        Accepted = "accepted",
        Rejected = "rejected",
        Superseded = "superseded",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Case {
    pub id: CaseId,
    pub status: CaseStatus,
    pub finding: Option<FindingId>,
    /// The class of the finding, `slop_removal`, or the kind of an imported failure.
    pub detector: String,
    pub rule: Option<RuleId>,
    /// Where it came from: a piece of evidence, or an outside report.
    pub source: String,
    pub skill: Option<String>,
    pub phase: Option<String>,
    /// What the agent was doing.
    pub input: String,
    pub path: String,
    pub bad_output: String,
    pub corrected_output: String,
    /// The lines of each side that are to be judged, from 0. The rest is context.
    pub bad_lines: Range<u32>,
    pub corrected_lines: Range<u32>,
    pub expected_quality: String,
    /// `check`, or the name of something that `improve.judge` scores.
    pub metric: String,
    pub threshold: f64,
    pub owner: String,
    pub checksum: String,
    /// For a slice of a transcript, which is then the bad output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<Trace>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trace {
    pub failure: Failure,
    /// The newest incident in the slice.
    pub until: Timestamp,
}

impl Event for Case {
    const TYPE: &'static str = "case";
    const ONCE: bool = true;

    fn key(&self) -> EventKey {
        self.id.into()
    }
}

impl Case {
    /// The metric of a case that is judged by the rules' checks.
    pub const CHECK: &'static str = "check";

    pub fn from_correction(repo: &Repo, edit: &Correction, finding: Option<&Finding>) -> Self {
        let [bad, corrected] = backtest::sides(repo, edit).map(|(text, lines)| slice(&text, lines));
        let (bad_output, bad_lines) = bad;
        let (corrected_output, corrected_lines) = corrected;
        let expected_quality = match finding {
            Some(finding) => format!("Free of: {}", finding.title),
            None => "Nothing that a person would delete as filler".into(),
        };
        Self {
            id: CaseId::of(&[]),
            status: CaseStatus::Candidate,
            finding: finding.map(|finding| finding.id),
            detector: finding.map_or(edit.edit_type.as_str(), |finding| finding.class.as_str()).into(),
            rule: None,
            source: format!("{} in {}", edit.id, edit.place()),
            skill: edit.skill.clone(),
            phase: edit.phase.clone(),
            input: edit.agent.subject.clone(),
            path: edit.path.clone(),
            bad_output,
            corrected_output,
            bad_lines,
            corrected_lines,
            expected_quality,
            metric: Self::CHECK.into(),
            threshold: 1.0,
            owner: edit.human.name.clone(),
            checksum: String::new(),
            trace: None,
        }
        .finalised()
    }

    /// Removes secrets, and sets the checksum and the id from what is left.
    pub fn finalised(mut self) -> Self {
        for text in [
            &mut self.bad_output,
            &mut self.corrected_output,
            &mut self.input,
            &mut self.expected_quality,
            &mut self.source,
        ] {
            *text = redact::redact(text).into_owned();
        }
        self.checksum = self.compute_checksum();
        let finding = self.finding.map(|id| id.to_string()).unwrap_or_default();
        self.id = CaseId::of(&["case", &self.checksum, &self.path, &finding]);
        self
    }

    /// Returns the content of the case's tracked file.
    pub fn to_file(&self) -> serde_json::Result<Vec<u8>> {
        Ok((serde_json::to_string_pretty(self)? + "\n").into_bytes())
    }

    /// Computes the SHA-256 of the bad output, a zero byte and the corrected output.
    pub fn compute_checksum(&self) -> String {
        hex::encode(Sha256::digest([&self.bad_output, "\0", &self.corrected_output].concat()))
    }
}

/// Cuts lines out of a file exactly as they were saved, with the top-level definition around them so that they still
/// parse. Returns the slice, and where the lines are in it.
fn slice(text: &Text, lines: Range<u32>) -> (String, Range<u32>) {
    let is_top_level = |&line: &u32| {
        text.line(line).starts_with(|c: char| !c.is_whitespace() && !")]}{".contains(c)) && text.line(line) != "end"
    };
    let first = (0..=lines.start)
        .rev()
        .take(MAX_CONTEXT_LINES as usize)
        .find(is_top_level)
        .unwrap_or(lines.start.saturating_sub(MAX_CONTEXT_LINES));
    let furthest = text.line_count().min(lines.end.saturating_add(MAX_CONTEXT_LINES));
    let end = (lines.end.max(first.saturating_add(1))..furthest).find(is_top_level).unwrap_or(furthest);
    (text.span(first..end).to_owned(), lines.start - first..lines.end - first)
}
