//! What the detectors of history read.

use std::collections::BTreeMap;

use super::habit::Habits;
use crate::domain::{Change, Timestamp};
use crate::history::{AcceptedUse, AgentChange, CheckRepair, CurrentPaths, HelperUse, PathFixes, TouchedFiles};
use crate::instructions::commands::ProjectCommands;

/// Features of the fixes, and of the accepted work that speaks for or against a finding.
pub struct DetectorInput<'a> {
    pub habits: &'a Habits,
    /// For each of [`Habits::probes`], how often the habit was written in work that landed.
    pub habit_usage: &'a [AcceptedUse],
    pub helper_uses: &'a [HelperUse],
    pub path_fixes: &'a PathFixes,
    pub touched_files: &'a BTreeMap<Change, TouchedFiles>,
    pub current_paths: &'a CurrentPaths,
    pub check_repairs: &'a [CheckRepair],
    pub agent_changes: &'a [AgentChange],
    pub project_commands: &'a ProjectCommands,
    /// What happened before this time is no longer current.
    pub current_since: Timestamp,
}
