//! What most commands start from: the repository at HEAD, and its settings.
//!
//! A command resolves its arguments, calls one of the methods here or the module that does its work, and prints.

mod capture;
mod cases;
pub mod doctor;
pub mod fetch;
mod note;
mod prompts;
mod purge;
mod report;
mod scan;

use anyhow::{Context, Result};

pub use self::capture::SnapshotRequest;
pub use self::scan::ScanRequest;
use crate::agenda::inputs::objective::{Linting, Objective};
use crate::agenda::{Analysis, FindingStore, Recipient};
use crate::assist::UnfinishedRun;
use crate::domain::{Correction, Forge, Refusal};
use crate::git::{Commit, Remote, Repo};
use crate::history::{self, History, Identities, Inputs, Progress};
use crate::intake;
use crate::intake::transcripts::attribution;
use crate::ledger::{self, Ledger, LedgerScope};
use crate::propose;
use crate::rules::outcome::backtest::Backtester;
use crate::settings::Settings;

pub struct Workspace {
    pub repo: Repo,
    pub head: Commit,
    pub settings: Settings,
}

/// Opens the repository around the current directory. This works before the first commit, and with broken settings.
pub fn open_repository() -> Result<Repo> {
    let repo = Repo::discover(&std::env::current_dir().context("the current directory is gone")?)?;
    migrate(&repo).context("cannot move private data out of the refs where an earlier release kept it")?;
    Ok(repo)
}

fn migrate(repo: &Repo) -> Result<()> {
    intake::snapshots::migrate(repo)?;
    UnfinishedRun::migrate(repo)?;
    ledger::migrate(repo)
}

impl Workspace {
    pub fn of(repo: Repo) -> Result<Self> {
        let head = repo.commit(repo.head()?)?;
        let settings = Settings::load(&repo, head.tree)?;
        log::debug!("opened {} at {}", repo.common_dir().display(), head.id);
        Ok(Self { repo, head, settings })
    }

    /// The remote that has the pull requests, unless another is asked for.
    pub fn forge_remote(&self, asked: Option<&str>, show_progress: bool) -> Result<Remote<'_>> {
        self.repo.remote(asked.or(history::remote_of_heads(&self.repo).as_deref()), show_progress)
    }

    /// The forge that hosts the pull requests. A repository without a remote has none.
    pub fn forge(&self) -> Option<Forge> {
        intake::comments::forge_of(&self.forge_remote(None, false).ok()?, self.settings.forge)
    }

    pub fn identities(&self) -> Result<Identities> {
        intake::identities(&self.repo, self.head.tree, &self.settings)
    }

    /// Gathers all that this clone knows beside its commits.
    pub fn inputs(&self) -> Result<Inputs> {
        self.inputs_for(LedgerScope::Local)
    }

    /// Gathers the inputs for a result that goes to the team, which leave out this clone's transcripts.
    pub fn shared_inputs(&self) -> Result<Inputs> {
        self.inputs_for(LedgerScope::Shared)
    }

    fn inputs_for(&self, scope: LedgerScope) -> Result<Inputs> {
        let identities = attribution::recall(&self.repo, self.identities()?, scope)?;
        let ledger = Ledger::open(&self.repo, LedgerScope::Shared)?;
        let requests = attribution::recall_prompts(&self.repo, intake::comments::review_requests(&ledger)?, scope)?;
        let inputs = Inputs::gather(&self.repo, &self.head, identities, requests, ledger.purged_evidence()?)?;
        Ok(inputs.with_pull_requests(intake::comments::pull_requests(&ledger)?))
    }

    /// Every finding, from every source that is configured.
    pub fn findings(&self, progress: &dyn Progress) -> Result<FindingStore> {
        self.findings_with(progress, Linting::default())
    }

    pub fn findings_with(&self, progress: &dyn Progress, linting: Linting<'_>) -> Result<FindingStore> {
        self.findings_for(Recipient::Owner, progress, linting)
    }

    /// The findings, along with the rework that `id` names, if it names any.
    pub fn findings_naming(&self, id: &str, progress: &dyn Progress, linting: Linting<'_>) -> Result<FindingStore> {
        let mut store = self.findings_with(progress, linting)?;
        if store.names_other_rework(id) {
            store.add_rework(history::read_rework(&self.repo, &self.inputs()?, progress)?);
        }
        Ok(store)
    }

    /// For the team, findings are made without the evidence that no commit holds.
    pub fn findings_for(
        &self,
        recipient: Recipient,
        progress: &dyn Progress,
        linting: Linting<'_>,
    ) -> Result<FindingStore> {
        let mut ledger = Ledger::open(&self.repo, LedgerScope::Shared)?;
        if recipient == Recipient::Team {
            ledger = ledger.committed_only()?;
        }
        // The two run side by side, since each has stretches that keep only one core busy.
        let (analysis, objective) = rayon::join(
            || self.analysis_for(recipient, &ledger, progress),
            || Objective::read(&self.repo, &self.head, &self.settings.revise, linting),
        );
        FindingStore::assemble(analysis?, &objective, &ledger, recipient == Recipient::Owner)
    }

    fn analysis_for(&self, recipient: Recipient, ledger: &Ledger<'_>, progress: &dyn Progress) -> Result<Analysis> {
        let inputs = self.inputs()?;
        let analysis = Analysis::of(&self.repo, &inputs, ledger, progress)?;
        if recipient == Recipient::Owner || !inputs.are_local() {
            return Ok(analysis);
        }
        Ok(analysis.with_findings_of(Analysis::of(&self.repo, &self.shared_inputs()?, ledger, progress)?))
    }

    /// Gives the findings their remedies and priorities, which only the commands that show them need.
    pub fn rank(&self, store: &mut FindingStore) {
        let remedies = propose::remedies(&self.repo, &self.head, &self.settings, store);
        store.rank(remedies);
    }

    /// Every edit to an agent's work in history, whatever its verdict.
    pub fn every_edit(&self, progress: &dyn Progress) -> Result<Vec<Correction>> {
        history::read_edits(&self.repo, &self.inputs()?, progress)
    }

    /// Reads who wrote which lines, for backtests.
    pub fn history(&self, progress: &dyn Progress) -> Result<History> {
        history::read_lines(&self.repo, &self.inputs()?, progress)
    }

    pub fn backtester<'a>(&'a self, history: &'a History, corrections: &'a [&'a Correction]) -> Backtester<'a> {
        let min_catch_percent = self.settings.guardrails.min_catch_percent;
        Backtester { repo: &self.repo, history, head_tree: self.head.tree, corrections, min_catch_percent }
    }

    /// Makes the paths that the user typed relative to the root.
    pub fn paths(&self, typed: &[String]) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        for path in typed {
            let outside = || Refusal::new(format!("{path} is outside the repository"), "name paths inside it");
            paths.push(self.repo.path_from_root(path).ok_or_else(outside)?);
        }
        Ok(paths)
    }
}
