//! Cases from failures that were seen elsewhere: incidents, runtime failures, review rejections, audits.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::{Case, CaseStatus};
use crate::domain::{CaseId, Refusal};
use crate::rules::RuleId;

#[derive(Deserialize)]
struct Failure {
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

/// Reads one JSON object, an array of them, or JSON Lines. All are candidates, whatever the file says.
pub fn import(name: &str, text: &str, owner: &str) -> Result<Vec<Case>> {
    let refusal = |cause: String| {
        Refusal::new(
            format!("{name}: {cause}"),
            "each failure is a JSON object with at least \"bad_output\"; nothing was imported",
        )
    };
    let values: Vec<Value> = serde_json::Deserializer::from_str(text)
        .into_iter()
        .collect::<Result<_, _>>()
        .map_err(|error| refusal(error.to_string()))?;
    let values =
        values.into_iter().flat_map(|value| if let Value::Array(values) = value { values } else { vec![value] });
    let case = |(number, value): (usize, Value)| {
        let failure: Failure =
            serde_json::from_value(value).map_err(|error| refusal(format!("failure {number}: {error}")))?;
        let case = Case {
            id: CaseId::of(&[]),
            status: CaseStatus::Candidate,
            finding: None,
            detector: failure.kind.unwrap_or_else(|| "imported".into()),
            rule: failure.rule,
            source: failure
                .source
                .unwrap_or_else(|| format!("{} item {number}", crate::domain::paths::file_name(name))),
            skill: failure.skill,
            phase: failure.phase,
            input: failure.input,
            path: failure.path,
            bad_lines: 0..failure.bad_output.lines().count() as u32,
            corrected_lines: 0..failure.corrected_output.lines().count() as u32,
            bad_output: failure.bad_output,
            corrected_output: failure.corrected_output,
            expected_quality: failure.expected_quality,
            metric: failure.metric.unwrap_or_else(|| Case::CHECK.into()),
            threshold: failure.threshold.unwrap_or(1.0),
            owner: failure.owner.unwrap_or_else(|| owner.into()),
            checksum: String::new(),
            trace: None,
        };
        Ok(case.sealed())
    };
    (1..).zip(values).map(case).collect()
}
