//! The checks that `doctor` makes. One that fails is reported as a problem, and the others still run.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::Workspace;
use crate::domain::words::{count, list_some};
use crate::domain::{Correction, Refusal, SourceName, SourceState, spelled_enum};
use crate::git::Repo;
use crate::history::{Progress, Summary};
use crate::intake::hooks::failures;
use crate::intake::hooks::install::HookFolder;
use crate::ledger::{self, Damage, Event, EventFile, Ledger, LedgerScope};
use crate::settings::Settings;

/// How many events are held in memory at once while the ledger is checked.
const EVENTS_PER_BATCH: usize = 1_000;

spelled_enum! {
    pub enum Health {
        Ok = "ok",
        Warning = "warning",
        Problem = "problem",
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Diagnosis {
    pub name: &'static str,
    pub state: Health,
    pub note: String,
}

/// What one check has to say.
type Remarks = Vec<(Health, String)>;

pub fn diagnose(repo: &Repo, progress: &dyn Progress) -> Vec<Diagnosis> {
    let results = [
        ("ledger", check_ledgers(repo)),
        ("sharing", check_remotes(repo)),
        ("hooks", check_hooks(repo)),
        ("history", check_sources(progress)),
        ("settings", check_settings(repo)),
    ];
    let mut diagnoses = Vec::new();
    for (name, result) in results {
        let remarks = result.unwrap_or_else(|error| match error.downcast_ref::<Refusal>() {
            Some(refusal) => vec![(Health::Problem, format!("{error:#} ({})", refusal.hint))],
            None => vec![(Health::Problem, format!("{error:#}"))],
        });
        for (state, note) in remarks {
            diagnoses.push(Diagnosis { name, state, note });
        }
    }
    diagnoses
}

fn check_ledgers(repo: &Repo) -> Result<Remarks> {
    let mut damage = Damage::new();
    let mut readable = 0;
    for scope in [LedgerScope::Shared, LedgerScope::Local] {
        let ledger = Ledger::open(repo, scope)?;
        for batch in ledger.everything()?.chunks(EVENTS_PER_BATCH) {
            readable += ledger.read::<Value>(batch, &mut damage).len();
        }
    }
    let mut remarks = vec![(Health::Ok, count(readable, "readable event"))];
    let remedy = "sync with a clone that has it whole, or purge it by the id after the dash";
    for record in damage {
        remarks.push((Health::Problem, format!("corrupt record {record} ({remedy})")));
    }
    Ok(remarks)
}

/// Looks in each remote's ledger for evidence that comes from no commit on that remote.
fn check_remotes(repo: &Repo) -> Result<Remarks> {
    let mut remarks = Vec::new();
    if !Ledger::open(repo, LedgerScope::Shared)?.exists() {
        return Ok(remarks);
    }
    for name in repo.remote_names() {
        match ledger::published_in_breach(repo, &repo.remote(Some(&name), false)?) {
            Err(error) => remarks.push((Health::Warning, format!("the ledger on {name} was not checked: {error:#}"))),
            Ok(events) if events.is_empty() => {
                remarks.push((Health::Ok, format!("the ledger on {name} holds no private evidence")));
            }
            Ok(events) => remarks.extend(describe_breach(repo, &name, &events)),
        }
    }
    Ok(remarks)
}

fn describe_breach(repo: &Repo, remote: &str, events: &[EventFile]) -> Remarks {
    let mut remarks = Vec::new();
    let mut ids = Vec::new();
    for event in events {
        // Any other event may share its key with one that is to stay, as a finding does with its triage.
        let id = match event.key() {
            Some(key) if event.kind() == Correction::TYPE => key.to_string(),
            _ => event.digest().to_owned(),
        };
        let mut what = format!("{} {id}", event.kind());
        if let Ok(content) = event.read::<Value>(repo)
            && let Some(path) = content["path"].as_str()
        {
            what.push_str(&format!(" ({path})"));
        }
        remarks.push((Health::Problem, format!("{what} is published on {remote}, but no commit there holds its text")));
        ids.push(id);
    }
    let purge = format!("git improve purge {} --push={remote}", ids.join(" "));
    remarks.push((Health::Problem, format!("revoke any secret in that evidence, and take it out with: {purge}")));
    remarks
}

fn check_hooks(repo: &Repo) -> Result<Remarks> {
    let folder = HookFolder::of(repo)?;
    let mut idle = Vec::new();
    for status in folder.statuses()? {
        if !status.state.is_recording() {
            idle.push(status.hook);
        }
    }
    let mut remarks = vec![if idle.is_empty() {
        (Health::Ok, format!("installed in {}", folder.path.display()))
    } else {
        (Health::Warning, format!("not running: {} (see: git improve hooks status)", list_some(idle, 3)))
    }];
    for failure in failures::read(repo)? {
        remarks.push((Health::Problem, format!("failed at {failure} (then run: git improve capture)")));
    }
    Ok(remarks)
}

fn check_sources(progress: &dyn Progress) -> Result<Remarks> {
    let workspace = Workspace::of(super::open_repository()?)?;
    let store = workspace.findings(progress)?;
    let mut remarks = Vec::new();
    for source in store.sources {
        match source.state {
            // The ledger has a check of its own.
            _ if source.name == SourceName::Ledger => {}
            SourceState::Read => remarks.push((Health::Ok, source.note)),
            state => remarks.push((Health::Warning, format!("{state}: {}", source.note))),
        }
    }
    remarks.extend(doubts_about_counts(&store.summary).into_iter().map(|note| (Health::Warning, note)));
    Ok(remarks)
}

/// Says why the counts in the agenda's headline may be too low.
fn doubts_about_counts(summary: &Summary) -> Vec<String> {
    let mut notes = Vec::new();
    if summary.lacks_content || (summary.may_miss_fixes_in_pulls && summary.pull_requests.total > 0) {
        notes.push("some fixes cannot be seen, so there may be more than the agenda counts".to_owned());
    }
    if let Some(fall) = &summary.marked_share_fall {
        notes.push(fall.warning());
    }
    for mark in &summary.unlisted_marks {
        notes.push(format!("{} {}", mark.advice(), mark.command));
    }
    notes
}

fn check_settings(repo: &Repo) -> Result<Remarks> {
    let ignored = Settings::load(repo, repo.commit(repo.head()?)?.tree)?.ignored;
    if ignored.is_empty() {
        return Ok(vec![(Health::Ok, "all keys are known".into())]);
    }
    Ok(ignored.into_iter().map(|note| (Health::Warning, note)).collect())
}
