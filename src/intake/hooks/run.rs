//! What each git hook captures.

use anyhow::Result;

use super::Hook;
use super::recorder::HookRecorder;
use crate::domain::Oid;
use crate::git::{Commit, MoveCause, Repo, TreeEdit};
use crate::history::recent::{self, Captured, Stage};
use crate::history::{Authorship, Identities, Writer};
use crate::intake::commit_steps::CommitSteps;
use crate::intake::snapshots::{self, Chain};
use crate::intake::{self, record};
use crate::ledger::{self, Record};
use crate::settings::Settings;

/// Snapshots are compared with a commit only if it is among this many of the last.
const MAX_COMMITS_SINCE_SNAPSHOT: usize = 32;
/// A commit was written just now if its two dates are less than this far apart.
const FRESH_COMMIT_SECONDS: i64 = 2;

/// A commit that an amend or a rebase replaced.
struct RewrittenCommit {
    old: Oid,
    new: Oid,
}

impl RewrittenCommit {
    /// Parses a line of the `post-rewrite` hook's input. A line that does not start with two ids names no commit.
    fn parse(line: &str) -> Option<Self> {
        let mut ids = line.split(' ');
        let old = ids.next()?.parse().ok()?;
        let new = ids.next()?.parse().ok()?;
        Some(Self { old, new })
    }
}

/// Runs one hook. `arguments` and `input` are what git gave it.
pub fn run(repo: &Repo, hook: Hook, arguments: &[String], input: &str) -> Result<()> {
    let head = repo.commit(repo.head()?)?;
    let identities = intake::identities(repo, head.tree, &Settings::load(repo, head.tree)?)?;
    let agent = identities.marks.agent_in_environment().map(str::to_owned);
    let store = snapshots::open_store(repo)?;
    let recorder = HookRecorder::new(repo, identities);
    let mut hook_run = HookRun { repo, store: store.as_ref(), recorder, head, agent };
    let rewritten: Vec<RewrittenCommit> = input.lines().filter_map(RewrittenCommit::parse).collect();
    // The pre-commit framework passes on neither the argument nor the input.
    let command = arguments.first().cloned().or_else(|| std::env::var("PRE_COMMIT_REWRITE_COMMAND").ok());
    let captured = match (hook, command.as_deref()) {
        (Hook::PostCommit, _) => hook_run.after_commit()?,
        (Hook::PostMerge, _) => hook_run.after_arrival(repo.reference("ORIG_HEAD")?)?,
        (Hook::PostRewrite, Some("amend")) => {
            match rewritten.first().map(|commit| commit.old).or_else(|| repo.previous_head()) {
                Some(old) => hook_run.after_amend(&repo.commit(old)?)?,
                None => Captured::default(),
            }
        }
        (Hook::PostRewrite, _) => hook_run.after_rebase(&rewritten)?,
    };
    hook_run.recorder.save()?;
    record(repo, &captured, Vec::new(), &format!("Capture ({hook})"), false)?;
    // Without a remote, evidence goes to the shared ref as soon as it is committed, so a rewrite can outdate it.
    if hook == Hook::PostRewrite && !repo.has_any_remote() {
        ledger::withhold_what_no_commit_holds(repo)?;
    }
    Ok(())
}

/// Compares waiting snapshots with the commit that followed them, where no hook did.
pub fn catch_up(repo: &Repo, identities: Identities, head: &Commit) -> Result<Vec<Record>> {
    let store = snapshots::open_store(repo)?;
    let chain = Chain::read(repo, store.as_ref())?;
    let Some(taken_on) = chain.head().filter(|&taken_on| taken_on != head.id) else { return Ok(Vec::new()) };
    // A commit that was pulled is not what became of this work tree.
    let moves = repo.head_moves(4 * MAX_COMMITS_SINCE_SNAPSHOT);
    let follows_snapshots = |commit: &Commit| {
        let was_made_here = moves.iter().any(|entry| entry.to == commit.id && entry.cause == MoveCause::Commit);
        was_made_here && (commit.parents == [taken_on] || Some(commit.committer.time) > chain.time())
    };
    let since = repo.first_parents(head).take(MAX_COMMITS_SINCE_SNAPSHOT).take_while(|commit| commit.id != taken_on);
    let Some(next) = since.filter(follows_snapshots).last() else { return Ok(Vec::new()) };
    // The shell that made the commit is gone, so only the commit's marks can show that an agent made it.
    if identities.classify(&next).writer != Writer::Human || next.author.email != next.committer.email {
        return Ok(Vec::new());
    }
    let recorder = HookRecorder::new(repo, identities);
    let mut hook_run = HookRun { repo, store: store.as_ref(), recorder, head: next, agent: None };
    let captured = hook_run.corrections_before_commit(chain)?;
    let captured = hook_run.recorder.assign_to_change(captured, &hook_run.head)?;
    hook_run.recorder.save()?;
    record(repo, &captured, Vec::new(), "Capture (snapshot)", false)
}

/// What one run of a hook works with.
struct HookRun<'r> {
    repo: &'r Repo,
    /// The repository of this work tree's snapshots, if it has any.
    store: Option<&'r Repo>,
    recorder: HookRecorder<'r>,
    head: Commit,
    /// The agent whose shell git was run from.
    agent: Option<String>,
}

impl<'r> HookRun<'r> {
    /// The repository from which both commits and snapshots can be read.
    fn objects(&self) -> &'r Repo {
        self.store.unwrap_or(self.repo)
    }

    fn identities(&self) -> &Identities {
        &self.recorder.identities
    }

    fn after_commit(&mut self) -> Result<Captured> {
        // A rebase makes every commit again. It has its own hook, and so has an amend.
        if self.repo.rebase_step().is_some() || self.head.parents.len() > 1 || self.is_amend() {
            return Ok(Captured::default());
        }
        // A commit that was picked from elsewhere keeps its author date.
        let is_fresh = self.head.committer.time.seconds_after(self.head.author.time) < FRESH_COMMIT_SECONDS;
        let is_unmarked = self.identities().classify(&self.head).writer == Writer::Human;
        if is_unmarked
            && is_fresh
            && let Some(agent) = &self.agent
        {
            self.recorder.record_agent_shell(&self.head, agent)?;
        }
        let chain = Chain::read(self.repo, self.store)?;
        let is_by_person = self.committed_stage(&chain).who.writer == Writer::Human;
        let captured = self.corrections_before_commit(chain)?;
        self.with_fixes_to_earlier_work(captured, is_by_person)
    }

    /// Whether HEAD replaced a commit that had the same parents. The previous commit fails to be read only when
    /// there was none, since HEAD has just left it.
    fn is_amend(&self) -> bool {
        let Some(previous) = self.repo.previous_head() else { return false };
        self.repo.commit(previous).is_ok_and(|previous| previous.parents == self.head.parents)
    }

    /// Adds the corrections that HEAD makes to earlier commits, and assigns all corrections to their change.
    fn with_fixes_to_earlier_work(&mut self, mut captured: Captured, is_by_person: bool) -> Result<Captured> {
        if is_by_person && self.identities().shows_a_person(&self.head) {
            captured.extend(recent::in_commit(self.repo, self.identities(), &self.head)?);
        }
        self.recorder.assign_to_change(captured, &self.head)
    }

    /// Returns the corrections that snapshots show were made in the work tree before HEAD was committed.
    fn corrections_before_commit(&mut self, chain: Chain<'_>) -> Result<Captured> {
        let Some(&start) = self.head.parents.first() else { return Ok(Captured::default()) };
        let mut last = self.committed_stage(&chain);
        let has_snapshots = chain.head() == Some(start);
        let marked = self.identities().classify(&self.head);
        // Snapshots that were taken on another commit say nothing against this commit's own marks.
        if !has_snapshots && marked.writer != Writer::Human {
            last.who = marked;
        }
        let work = self.steps_to_head(&self.repo.commit(start)?, last, chain)?;
        if !has_snapshots && work.earlier.is_empty() {
            return Ok(Captured::default());
        }
        self.recorder.record_steps(self.objects(), &self.head, &work.steps())?;
        self.corrections_in_stages(work.base, &work.stages, work.paths_of_others(self.objects())?)
    }

    fn steps_to_head(&self, start: &Commit, last: Stage, chain: Chain<'_>) -> Result<CommitSteps> {
        chain.end_at(start.id, &self.head, CommitSteps::on(self.repo, self.identities(), start, last)?)
    }

    /// Returns the corrections among the stages that led to HEAD. The `waiting` files are left out: they have lines
    /// that wait elsewhere, such as in the stash, to be committed later.
    fn corrections_in_stages(&self, base: Oid, stages: &[Stage], mut waiting: Vec<String>) -> Result<Captured> {
        if !stages.iter().any(Stage::has_agent_work) {
            return Ok(Captured::default());
        }
        waiting.extend(self.repo.stashed_since(stages[0].time)?);
        let stages = self.without_uncommitted_files(base, stages)?;
        Ok(recent::in_stages(self.objects(), self.identities(), base, &stages, &waiting))
    }

    /// Takes out of each stage the files that no commit holds, such as `.env.local`. They are never evidence.
    fn without_uncommitted_files(&self, base: Oid, stages: &[Stage]) -> Result<Vec<Stage>> {
        let mut committed_trees = vec![self.head.tree, self.repo.tree_before(&self.head)?];
        for commit in stages.iter().filter_map(|stage| stage.commit) {
            committed_trees.push(self.repo.commit(commit)?.tree);
        }
        committed_trees.dedup();
        let mut kept = Vec::new();
        for stage in stages {
            let mut removals: Vec<TreeEdit> = Vec::new();
            for change in self.objects().changes(stage.tree, &[Some(base)])? {
                if !self.is_in_any_tree(&change.path, &committed_trees)? {
                    removals.push((change.path.to_string(), None));
                }
            }
            let tree = if removals.is_empty() {
                stage.tree
            } else {
                self.objects().write_tree(Some(stage.tree), &removals)?
            };
            kept.push(Stage { tree, ..stage.clone() });
        }
        Ok(kept)
    }

    fn is_in_any_tree(&self, path: &str, trees: &[Oid]) -> Result<bool> {
        for &tree in trees {
            if self.repo.file(tree, path)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Describes HEAD as the last stage. It is the committer's work, unless an agent's shell made the commit or an
    /// agent's turn has not ended.
    fn committed_stage(&self, chain: &Chain<'_>) -> Stage {
        let who = match &self.agent {
            Some(agent) => Authorship::new(Writer::Agent, agent, "the commit was made from the agent's shell"),
            None if chain.is_mid_turn() => {
                Authorship::new(Writer::Unknown, &self.head.committer.name, "an agent's turn did not end")
            }
            None => {
                let committer = self.identities().identify(&self.head.committer);
                Authorship { reason: format!("the committer {}", committer.reason), ..committer }
            }
        };
        Stage {
            tree: self.head.tree,
            commit: Some(self.head.id),
            who,
            hands: None,
            request: None,
            time: self.head.committer.time,
            message: self.head.subject().into(),
        }
    }

    fn after_amend(&mut self, old: &Commit) -> Result<Captured> {
        // A fixup's changes are its author's, not those of whoever runs the rebase.
        let is_fixup = self.repo.rebase_step().is_some_and(|step| step.starts_with(['f', 's']));
        if is_fixup || old.parents != self.head.parents || old.parents.len() > 1 {
            return Ok(Captured::default());
        }
        self.recorder.carry_over(old, &self.head)?;
        let chain = Chain::read(self.repo, self.store)?;
        let last = self.committed_stage(&chain);
        let is_by_person = last.who.writer == Writer::Human;
        // Lines that are taken out of a commit, and are still in the work tree, are on their way to another.
        let mut waiting = if chain.head() == Some(old.id) { Vec::new() } else { self.repo.dirty_paths()? };
        let work = self.steps_to_head(old, last, chain)?;
        let base = self.repo.tree_before(old)?;
        waiting.extend(work.paths_of_others(self.objects())?);
        // The amended commit is itself the first stage.
        let first = Stage::of(old, self.identities());
        let mut steps = vec![(base, first.clone())];
        steps.extend(work.steps());
        self.recorder.record_steps(self.objects(), &self.head, &steps)?;
        let mut stages = vec![first];
        stages.extend(work.stages);
        let captured = self.corrections_in_stages(base, &stages, waiting)?;
        if !captured.corrections.is_empty() {
            self.recorder.keep_id(old.id, &self.head)?;
        }
        self.with_fixes_to_earlier_work(captured, is_by_person)
    }

    /// Captures the fixups that the rebase folded away, and then whatever a `pull --rebase` brought.
    fn after_rebase(&mut self, rewritten: &[RewrittenCommit]) -> Result<Captured> {
        let is_by_person = self.agent.is_none() && !Chain::read(self.repo, self.store)?.is_mid_turn();
        // HEAD moves at most twice for each commit, and once each to start and to finish.
        let moves = self.repo.head_moves(2 * rewritten.len() + 2);
        let mut captured = Captured::default();
        // The commits that were folded into one are listed together, and all but the first of them are fixups.
        for folded in rewritten.chunk_by(|a, b| a.new == b.new) {
            let olds: Vec<Commit> = folded.iter().map(|commit| self.repo.commit(commit.old)).collect::<Result<_>>()?;
            if is_by_person {
                for fixup in &olds[1..] {
                    let found = recent::in_commit(self.repo, self.identities(), fixup)?;
                    captured.extend(self.recorder.assign_to_change(found, fixup)?);
                }
            }
            let new = self.repo.commit(folded[0].new)?;
            let had_stopped = moves.iter().any(|entry| entry.to == new.id && entry.cause == MoveCause::Continue);
            self.record_rebased_commit(&olds, &new, is_by_person && had_stopped)?;
            if olds.len() > 1 && !captured.corrections.is_empty() {
                self.recorder.keep_id(olds[0].id, &new)?;
            }
        }
        let orig_head = self.repo.reference("ORIG_HEAD")?;
        let old_tip = rewritten.last().map(|commit| commit.old).or(orig_head);
        captured.extend(self.after_arrival(old_tip)?);
        Ok(captured)
    }

    /// Records who wrote the lines of a commit that a rebase made from `olds`.
    fn record_rebased_commit(&mut self, olds: &[Commit], new: &Commit, was_continued_by_person: bool) -> Result<()> {
        let mut steps = Vec::new();
        for old in olds {
            steps.push((self.repo.tree_before(old)?, Stage::of(old, self.identities())));
        }
        // The lines that settle a conflict are in none of the old commits.
        if was_continued_by_person && steps.iter().any(|(_, stage)| stage.has_agent_work()) {
            let who = self.identities().identify(&new.committer);
            let resolution = Stage { who, hands: None, ..Stage::of(new, self.identities()) };
            steps.push((self.repo.tree_before(new)?, resolution));
        }
        self.recorder.carry_over(&olds[0], new)?;
        if steps.len() > 1 {
            self.recorder.record_steps(self.objects(), new, &steps)?;
        }
        Ok(())
    }

    /// Captures the corrections in the commits that a merge or a pull brought since `old_head`.
    fn after_arrival(&self, old_head: Option<Oid>) -> Result<Captured> {
        match old_head {
            Some(old_head) => recent::in_commits(self.repo, self.identities(), self.head.id, old_head),
            None => Ok(Captured::default()),
        }
    }
}
