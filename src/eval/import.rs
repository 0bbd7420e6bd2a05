//! Cases from failures that were seen elsewhere: incidents, runtime failures, review rejections, audits.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::case::{Case, CaseStatus};
use crate::domain::{CaseId, Refusal, paths};
use crate::rules::RuleId;

#[derive(Deserialize)]
struct ImportedFailure {
    #[serde(alias = "type", alias = "source_type")]
    kind: Option<String>,
    source: Option<String>,
    #[serde(default)]
    input: String,
    #[serde(default)]
    path: String,
    #[serde(alias = "bad")]
    bad_output: String,
    #[serde(default, alias = "corrected")]
    corrected_output: String,
    #[serde(default)]
    expected_quality: String,
    rule: Option<RuleId>,
    skill: Option<String>,
    phase: Option<String>,
    metric: Option<String>,
    threshold: Option<f64>,
    owner: Option<String>,
}

/// Reads one JSON object, an array of them, or JSON Lines. Every case is a candidate, whatever the file says.
pub fn import(name: &str, text: &str, owner: &str) -> Result<Vec<Case>> {
    let refusal = |cause: String| {
        Refusal::new(
            format!("{name}: {cause}"),
            "each failure is a JSON object with at least \"bad_output\"; nothing was imported",
        )
    };
    let mut values = Vec::new();
    for value in serde_json::Deserializer::from_str(text).into_iter::<Value>() {
        match value.map_err(|error| refusal(error.to_string()))? {
            Value::Array(array) => values.extend(array),
            single => values.push(single),
        }
    }
    let mut cases = Vec::new();
    for (number, value) in (1..).zip(values) {
        let failure: ImportedFailure =
            serde_json::from_value(value).map_err(|error| refusal(format!("failure {number}: {error}")))?;
        let default_source = format!("{} item {number}", paths::file_name(name));
        cases.push(failure.into_case(default_source, owner));
    }
    Ok(cases)
}

impl ImportedFailure {
    fn into_case(self, default_source: String, default_owner: &str) -> Case {
        let case = Case {
            id: CaseId::of(&[]),
            status: CaseStatus::Candidate,
            finding: None,
            detector: self.kind.unwrap_or_else(|| "imported".into()),
            rule: self.rule,
            source: self.source.unwrap_or(default_source),
            skill: self.skill,
            phase: self.phase,
            input: self.input,
            path: self.path,
            bad_lines: 0..self.bad_output.lines().count() as u32,
            corrected_lines: 0..self.corrected_output.lines().count() as u32,
            bad_output: self.bad_output,
            corrected_output: self.corrected_output,
            expected_quality: self.expected_quality,
            metric: self.metric.unwrap_or_else(|| Case::CHECK.into()),
            threshold: self.threshold.unwrap_or(1.0),
            owner: self.owner.unwrap_or_else(|| default_owner.into()),
            checksum: String::new(),
            trace: None,
        };
        case.finalised()
    }
}
