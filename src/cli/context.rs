//! What most commands start from: the repository at HEAD, and its settings.

use std::path::PathBuf;

use anyhow::{Context as _, Result};

use super::Ui;
use crate::agenda::objective::{Absorbed, Linting, Objective};
use crate::agenda::{Analysis, Board, Filter, PathFilter, Readers};
use crate::assist::Workshop;
use crate::domain::{Correction, Forge, Refusal, Since};
use crate::git::{Commit, Remote, Repo};
use crate::history::{self, History, Identities, Inputs};
use crate::intake;
use crate::intake::transcripts::attribution;
use crate::ledger::{self, Book, Ledger};
use crate::rules::backtest::Trial;
use crate::settings::Settings;

pub struct Context {
    pub repo: Repo,
    pub head: Commit,
    pub settings: Settings,
}

/// The flags that narrow evidence by time and place.
#[derive(clap::Args, Default)]
pub struct Scope {
    /// Only evidence since a date, or within an age (24h, 30d) counted back from HEAD's commit date
    #[arg(long, value_name = "WHEN")]
    since: Option<Since>,

    /// Only evidence in these files, folders or globs
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
}

/// The flag that brings in linters' results.
#[derive(clap::Args, Default)]
pub struct Reports {
    /// Also read this linter's SARIF report (repeatable)
    #[arg(long = "sarif", value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl Reports {
    pub fn linting(&self) -> Linting<'_> {
        Linting { reports: &self.files, afresh: false }
    }
}

impl Context {
    /// The repository around the current directory.
    pub fn open(ui: &mut Ui) -> Result<Self> {
        Self::of(Self::repository()?, ui)
    }

    /// For commands that must work before the first commit, or with broken settings.
    pub fn repository() -> Result<Repo> {
        let repo = Repo::discover(&std::env::current_dir().context("the current directory is gone")?)?;
        Self::migrate(&repo).context("cannot move private data out of the refs where an earlier release kept it")?;
        Ok(repo)
    }

    fn migrate(repo: &Repo) -> Result<()> {
        intake::snapshots::migrate(repo)?;
        Workshop::migrate(repo)?;
        ledger::migrate(repo)
    }

    pub fn of(repo: Repo, ui: &mut Ui) -> Result<Self> {
        ui.configure(&repo.config());
        let head = repo.commit(repo.head()?)?;
        let settings = Settings::load(&repo, head.tree)?;
        Ok(Self { repo, head, settings })
    }

    /// The remote that has the pull requests, unless another is asked for.
    pub fn forge_remote(&self, asked: Option<&str>, show_progress: bool) -> Result<Remote<'_>> {
        self.repo.remote(asked.or(history::remote_of_heads(&self.repo).as_deref()), show_progress)
    }

    pub fn forge(&self) -> Option<Forge> {
        self.forge_remote(None, false).ok()?.forge(self.settings.forge)
    }

    pub fn identities(&self) -> Result<Identities> {
        intake::identities(&self.repo, self.head.tree, &self.settings)
    }

    pub fn inputs(&self) -> Result<Inputs> {
        self.inputs_for(Book::Local)
    }

    /// For what goes to the shared ledger: nothing that only this clone's transcripts show.
    pub fn shared_inputs(&self) -> Result<Inputs> {
        self.inputs_for(Book::Shared)
    }

    fn inputs_for(&self, book: Book) -> Result<Inputs> {
        let identities = attribution::recall(&self.repo, self.identities()?, book)?;
        let purged = Ledger::open(&self.repo, Book::Shared)?.purged_evidence()?;
        Inputs::gather(&self.repo, &self.head, identities, purged)
    }

    pub fn board(&self, ui: &Ui) -> Result<Board> {
        Ok(self.board_with(ui, Linting::default())?.0)
    }

    /// With the findings that were folded into others.
    pub fn board_with(&self, ui: &Ui, linting: Linting<'_>) -> Result<(Board, Absorbed)> {
        self.board_for(Readers::Owner, ui, linting)
    }

    /// For the team, findings are made without the evidence that no commit holds.
    pub fn board_for(&self, readers: Readers, ui: &Ui, linting: Linting<'_>) -> Result<(Board, Absorbed)> {
        let mut ledger = Ledger::open(&self.repo, Book::Shared)?;
        if readers == Readers::Team {
            ledger = ledger.committed_only()?;
        }
        // Each has stretches that keep only one core busy.
        let (analysis, objective) = rayon::join(
            || Analysis::of(&self.repo, &self.inputs()?, &ledger, ui),
            || Objective::read(&self.repo, &self.head, &self.settings.revise, linting),
        );
        let mut analysis = analysis?;
        let absorbed = objective.add_to(&mut analysis);
        Ok((Board::merge(analysis, &ledger)?, absorbed))
    }

    /// Every edit to an agent's work in history, whatever its verdict.
    pub fn every_edit(&self, ui: &Ui) -> Result<Vec<Correction>> {
        history::read_edits(&self.repo, &self.inputs()?, ui)
    }

    /// Who wrote which lines, for backtests.
    pub fn lines(&self, ui: &Ui) -> Result<History> {
        history::read_lines(&self.repo, &self.inputs()?, ui)
    }

    pub fn trial<'a>(&'a self, history: &'a History, corrections: &'a [&'a Correction]) -> Trial<'a> {
        let min_catch_percent = self.settings.guardrails.min_catch_percent;
        Trial { repo: &self.repo, history, head_tree: self.head.tree, corrections, min_catch_percent }
    }

    pub fn filter(&self, scope: &Scope) -> Result<Filter> {
        Ok(Filter {
            since: scope.since.unwrap_or(Since::All).cutoff(self.head.committer.time),
            paths: PathFilter::new(self.paths(&scope.paths)?)?,
            ..Filter::default()
        })
    }

    /// Paths as the user typed them, from the root.
    pub fn paths(&self, typed: &[String]) -> Result<Vec<String>> {
        let outside = |path: &String| Refusal::new(format!("{path} is outside the repository"), "name paths inside it");
        Ok(typed
            .iter()
            .map(|path| self.repo.path_from_root(path).ok_or_else(|| outside(path)))
            .collect::<Result<_, _>>()?)
    }
}
