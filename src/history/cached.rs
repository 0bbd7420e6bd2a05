//! What commands other than the agenda want from history. Each result is cached whole, so asking again replays nothing.

use std::collections::BTreeMap;

use anyhow::Result;

use super::features::pull_commits::PullCommits;
use super::inputs::Inputs;
use super::pipeline::{self, History};
use super::progress::Progress;
use crate::cache::{Cache, Json};
use crate::domain::{Correction, PrNumber};
use crate::git::Repo;

fn cache(repo: &Repo, kind: &'static str, inputs: &Inputs) -> Cache {
    Cache::new(repo, kind, &inputs.fingerprint().to_string())
}

/// Returns every edit to an agent's work, whatever its verdict.
pub fn read_edits(repo: &Repo, inputs: &Inputs, progress: &dyn Progress) -> Result<Vec<Correction>> {
    let read = || pipeline::every_edit(repo, inputs, progress).map(Json);
    Ok(cache(repo, "edits", inputs).get_or_compute(repo, read)?.0)
}

/// Returns who wrote which lines, and all rework.
pub fn read_lines(repo: &Repo, inputs: &Inputs, progress: &dyn Progress) -> Result<History> {
    let mut history: History =
        cache(repo, "lines", inputs).get_or_compute(repo, || pipeline::lines(repo, inputs, progress))?;
    history.rework = read_rework(repo, inputs, progress)?;
    Ok(history)
}

/// Returns all rework, oldest first.
pub fn read_rework(repo: &Repo, inputs: &Inputs, progress: &dyn Progress) -> Result<Vec<Correction>> {
    let read = || pipeline::rework(repo, inputs, progress).map(Json);
    Ok(cache(repo, "rework", inputs).get_or_compute(repo, read)?.0)
}

/// Returns the commits of a merged pull request. `None` if HEAD does not reach it.
pub fn read_pull(repo: &Repo, inputs: &Inputs, number: PrNumber) -> Result<Option<PullCommits>> {
    let read = || Ok(PullCommits::all(&inputs.plan(repo, &inputs.heads)?));
    let mut pulls: BTreeMap<PrNumber, PullCommits> = cache(repo, "pulls", inputs).get_or_compute(repo, read)?;
    Ok(pulls.remove(&number))
}
