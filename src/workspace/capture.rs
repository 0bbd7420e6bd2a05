//! Recording evidence on request: what history shows, a snapshot of the work tree, or review comments.

use std::path::PathBuf;

use anyhow::Result;

use super::Workspace;
use crate::agenda;
use crate::agenda::inputs::objective;
use crate::domain::{PrNumber, Refusal};
use crate::history::Progress;
use crate::intake::comments::Batch;
use crate::intake::hooks;
use crate::intake::snapshots::{self, Turn};
use crate::intake::transcripts::visits;
use crate::ledger::Record;

pub struct SnapshotRequest<'a> {
    /// The agent's name, in any spelling.
    pub agent: &'a str,
    /// The agent's turn is starting, so the changes so far are a person's.
    pub begins_turn: bool,
    pub skill: Option<String>,
    pub phase: Option<String>,
    /// Gives the path of the session's transcript. It is called only if that is needed.
    pub transcript: &'a dyn Fn() -> Option<PathBuf>,
}

impl Workspace {
    /// Records the evidence in `range`, or in all of history, and returns what was new.
    pub fn capture(&self, range: Option<&str>, dry_run: bool, progress: &dyn Progress) -> Result<Vec<Record>> {
        let mut added = if dry_run { Vec::new() } else { self.compare_waiting_snapshots()? };
        added.extend(agenda::capture(&self.repo, &self.shared_inputs()?, range, dry_run, progress)?);
        if range.is_none() {
            added.extend(objective::capture(&self.repo, &self.head, &self.settings.revise, dry_run)?);
        }
        Ok(added)
    }

    /// Takes a snapshot, and returns the paths that differ from HEAD.
    pub fn snapshot(&self, request: SnapshotRequest<'_>, dry_run: bool) -> Result<Vec<String>> {
        // A commit since the last snapshot may be the work of a turn that is ending now, so it waits for the next.
        if request.begins_turn && !dry_run {
            self.compare_waiting_snapshots()?;
        }
        let name = self.identities()?.marks.agent_name(request.agent);
        let turn = Turn::Agent { name, skill: request.skill, phase: request.phase };
        let visited = |since| {
            let places = visits::since(&self.repo, &(request.transcript)()?, since);
            places.inspect_err(|error| log::debug!("cannot tell where the agent has been: {error:#}")).ok()?
        };
        snapshots::take(&self.repo, &self.head, (!request.begins_turn).then_some(turn), visited, dry_run)
    }

    /// Reads one pull request's review comments from the forge.
    pub fn comments_on_pull(&self, pr: PrNumber) -> Result<Batch> {
        let hint = "if it is, set improve.forge to github or gitlab; or save the comments, and use --comments FILE";
        let forge = self.forge().ok_or_else(|| Refusal::new("the remote is not on GitHub or GitLab", hint))?;
        Ok(Batch::of_pull(&forge, pr, &self.identities()?))
    }

    /// Does the work of the post-commit hook where that is not installed.
    fn compare_waiting_snapshots(&self) -> Result<Vec<Record>> {
        hooks::catch_up(&self.repo, self.identities()?, &self.head)
    }
}
