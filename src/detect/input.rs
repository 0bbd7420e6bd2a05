//! What the detectors of history read.

use std::collections::BTreeMap;

use super::habit::Habits;
use crate::domain::Change;
use crate::history::{AcceptedUse, HelperUse, PathFixes, TouchedFiles};

/// Features of the fixes, and of the accepted work that speaks for or against a finding.
pub struct DetectorInput<'a> {
    pub habits: &'a Habits,
    /// For each of [`Habits::probes`], how often the habit was written in work that landed.
    pub habit_usage: &'a [AcceptedUse],
    pub helper_uses: &'a [HelperUse],
    pub path_fixes: &'a PathFixes,
    pub touched_files: &'a BTreeMap<Change, TouchedFiles>,
}
