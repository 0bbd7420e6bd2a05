//! The settings of the objective detectors, and of `revise`.

use std::time::Duration;

use anyhow::Result;

use super::reader::KeyReader;

#[derive(Clone, Debug, Default)]
pub struct Revise {
    /// SARIF files, from the root of the repository.
    pub reports: Vec<String>,
    /// Commands that print SARIF.
    pub linters: Vec<String>,
    /// Phrases that may be repeated, and globs of files that may repeat others.
    pub allowed_duplicates: Vec<String>,
    /// This takes the place of `improve.model` for repairs.
    pub model: Option<String>,
    pub reviser: Option<String>,
    pub gate: Option<String>,
    pub reviser_timeout: Duration,
    pub gate_timeout: Duration,
    pub linter_timeout: Duration,
    /// How many violations that are older than their rule `revise --rule` repairs.
    pub max_older: usize,
}

impl Revise {
    pub(super) fn read(keys: &KeyReader) -> Result<Self> {
        Ok(Self {
            reports: keys.list("improve.sarif"),
            linters: keys.commands("improve.linter"),
            allowed_duplicates: keys.list("improve.allowDuplicate"),
            model: keys.command("improve.reviseModel"),
            reviser: keys.command("improve.reviser"),
            gate: keys.command("improve.gate"),
            reviser_timeout: keys.seconds("improve.reviserTimeout", 600)?,
            gate_timeout: keys.seconds("improve.gateTimeout", 1800)?,
            linter_timeout: keys.seconds("improve.linterTimeout", 600)?,
            max_older: keys.number("improve.maxOlder", 20)?,
        })
    }
}
