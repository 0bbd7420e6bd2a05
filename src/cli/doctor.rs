use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{Context, Ui};
use crate::domain::words::{count, list_some};
use crate::domain::{Correction, Refusal, Source, SourceState, spelled_enum};
use crate::git::Repo;
use crate::intake::hooks::install::HookFolder;
use crate::intake::hooks::{Hook, failures};
use crate::ledger::{self, Book, Damage, Event, Ledger};
use crate::report::Tone;
use crate::settings::Settings;

/// Check the ledger, the hooks, the pull request heads and the settings
///
/// If there is a ledger and a remote, it also reads the remote's ledger, to find evidence that should not be there.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve doctor")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

spelled_enum! {
    pub enum Health {
        Ok = "ok",
        Warning = "warning",
        Problem = "problem",
    }
}

#[derive(Serialize, JsonSchema)]
struct Check {
    name: &'static str,
    state: Health,
    note: String,
}

type Outcome = Result<Vec<(Health, String)>>;

#[derive(Serialize, JsonSchema)]
pub struct Report {
    healthy: bool,
    checks: Vec<Check>,
}

pub fn run(ui: &mut Ui, args: &Args) -> Result<()> {
    let repo = Context::repository()?;
    ui.configure(&repo.config());
    let outcomes = [
        ("ledger", ledger(&repo)),
        ("sharing", sharing(&repo)),
        ("hooks", hooks(&repo)),
        ("history", history(ui)),
        ("settings", settings(&repo)),
    ];
    let mut checks = Vec::new();
    for (name, outcome) in outcomes {
        let results = outcome.unwrap_or_else(|error| {
            let hint =
                error.downcast_ref::<Refusal>().map(|refusal| format!(" ({})", refusal.hint)).unwrap_or_default();
            vec![(Health::Problem, format!("{error:#}{hint}"))]
        });
        checks.extend(results.into_iter().map(|(state, note)| Check { name, state, note }));
    }
    if args.json {
        return ui.json(&Report { healthy: checks.iter().all(|check| check.state != Health::Problem), checks });
    }
    let mut page = ui.page();
    for check in checks {
        let tone = match check.state {
            Health::Ok => Tone::Added,
            Health::Warning => Tone::Warning,
            Health::Problem => Tone::Removed,
        };
        page.put(tone, format!("{:<8}", check.state)).line(format!(" {:<9} {}", check.name, check.note));
    }
    ui.show(&page)
}

fn ledger(repo: &Repo) -> Outcome {
    let (mut damage, mut events) = (Damage::new(), 0);
    for book in [Book::Shared, Book::Local] {
        let ledger = Ledger::open(repo, book)?;
        for entries in ledger.everything()?.chunks(1_000) {
            events += ledger.read::<Value>(entries, &mut damage).len();
        }
    }
    let remedy = "sync with a clone that has it whole, or purge it by the id after the dash";
    let corrupt = damage.into_iter().map(|record| (Health::Problem, format!("corrupt record {record} ({remedy})")));
    Ok([(Health::Ok, count(events, "readable event"))].into_iter().chain(corrupt).collect())
}

/// Looks in each remote's ledger for evidence that comes from no commit on that remote.
fn sharing(repo: &Repo) -> Outcome {
    let mut results = Vec::new();
    if !Ledger::open(repo, Book::Shared)?.exists() {
        return Ok(results);
    }
    for name in repo.remote_names() {
        let entries = match ledger::published_in_breach(repo, &repo.remote(Some(&name), false)?) {
            Ok(entries) => entries,
            Err(error) => {
                results.push((Health::Warning, format!("the ledger on {name} was not checked: {error:#}")));
                continue;
            }
        };
        if entries.is_empty() {
            results.push((Health::Ok, format!("the ledger on {name} holds no private evidence")));
            continue;
        }
        let mut ids = Vec::new();
        for entry in &entries {
            // A finding shares its key with its triage, which is to stay.
            let id = match entry.key() {
                Some(key) if entry.kind() == Correction::TYPE => key.to_string(),
                _ => entry.digest().to_owned(),
            };
            let path = entry.read::<Value>(repo).ok().and_then(|event| Some(format!(" ({})", event["path"].as_str()?)));
            let what = format!("{} {id}{}", entry.kind(), path.unwrap_or_default());
            results
                .push((Health::Problem, format!("{what} is published on {name}, but no commit there holds its text")));
            ids.push(id);
        }
        let purge = format!("git improve purge {} --push={name}", ids.join(" "));
        results.push((Health::Problem, format!("revoke any secret in that evidence, and take it out with: {purge}")));
    }
    Ok(results)
}

fn hooks(repo: &Repo) -> Outcome {
    let hooks = HookFolder::of(repo)?;
    let statuses = hooks.statuses()?.into_iter();
    let idle: Vec<Hook> = statuses.filter(|status| !status.state.is_recording()).map(|status| status.hook).collect();
    let state = match idle[..] {
        [] => (Health::Ok, format!("installed in {}", hooks.path.display())),
        _ => (Health::Warning, format!("not running: {} (see: git improve hooks status)", list_some(idle, 3))),
    };
    let failed = failures::read(repo)?
        .into_iter()
        .map(|failure| (Health::Problem, format!("failed at {failure} (then run: git improve capture)")));
    Ok([state].into_iter().chain(failed).collect())
}

fn history(ui: &mut Ui) -> Outcome {
    let sources = Context::open(ui)?.board(ui)?.sources.into_iter().filter(|source| source.name != "ledger");
    let check = |source: Source| match source.state {
        SourceState::Read => (Health::Ok, source.note),
        state => (Health::Warning, format!("{state}: {}", source.note)),
    };
    Ok(sources.map(check).collect())
}

fn settings(repo: &Repo) -> Outcome {
    let ignored = Settings::load(repo, repo.commit(repo.head()?)?.tree)?.ignored;
    Ok(match ignored.is_empty() {
        true => vec![(Health::Ok, "all keys are known".into())],
        false => ignored.into_iter().map(|note| (Health::Warning, note)).collect(),
    })
}
