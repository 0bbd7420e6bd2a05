//! The settings of `scan`.

use anyhow::{Result, ensure};

use super::reader::KeyReader;
use crate::domain::Refusal;

#[derive(Clone, Debug, Default)]
pub struct Scan {
    pub thresholds: Thresholds,
    /// This many later runs must be free of a failure before its case passes without a rule.
    pub clean_runs: usize,
    /// Whether what transcripts show goes to the shared ledger.
    pub share: bool,
}

/// How often each kind of failure must be seen before it is reported.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    pub repeats: usize,
    pub closures: usize,
    pub failures: usize,
    pub failure_percent: usize,
    pub blocks: usize,
    pub fixed_runs: usize,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { repeats: 4, closures: 1, failures: 3, failure_percent: 25, blocks: 2, fixed_runs: 3 }
    }
}

impl Thresholds {
    /// Lowers the thresholds for a failure that is already known, where once is enough.
    pub fn once(self) -> Self {
        Self { closures: 1, failures: 1, blocks: 1, fixed_runs: 1, ..self }
    }
}

impl Scan {
    pub(super) fn read(keys: &KeyReader) -> Result<Self> {
        let at_least = |least: usize, key: &str, default: usize| {
            let value = keys.number(key, default)?;
            let hint = format!("give at least {least}; its default is {default}");
            ensure!(value >= least, Refusal::new(format!("{key} is {value}"), hint));
            Ok(value)
        };
        let usual = Thresholds::default();
        Ok(Self {
            thresholds: Thresholds {
                repeats: at_least(2, "improve.minRepeats", usual.repeats)?,
                closures: at_least(1, "improve.minClosures", usual.closures)?,
                failures: at_least(1, "improve.minFailures", usual.failures)?,
                failure_percent: keys.number("improve.minFailureRate", usual.failure_percent)?,
                blocks: at_least(1, "improve.minBlocks", usual.blocks)?,
                fixed_runs: at_least(1, "improve.minFixedRuns", usual.fixed_runs)?,
            },
            clean_runs: at_least(1, "improve.minCleanRuns", 3)?,
            share: keys.own_flag("improve.shareTranscripts")?,
        })
    }
}
