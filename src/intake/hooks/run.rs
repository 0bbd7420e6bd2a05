//! What each git hook captures.

use anyhow::Result;

use super::Hook;
use super::recorder::HookRecorder;
use crate::domain::Oid;
use crate::git::{Cause, Commit, Repo, TreeEdit};
use crate::history::recent::{self, Captured, Stage};
use crate::history::{Authorship, Identities, Writer};
use crate::intake::commit_steps::CommitSteps;
use crate::intake::snapshots::{self, Chain};
use crate::intake::{self, record};
use crate::ledger::{self, Record};
use crate::settings::Settings;

/// `arguments` and `input` are what git gave the hook.
pub fn run(repo: &Repo, hook: Hook, arguments: &[String], input: &str) -> Result<()> {
    let head = repo.commit(repo.head()?)?;
    let identities = intake::identities(repo, head.tree, &Settings::load(repo, head.tree)?)?;
    let agent = identities.marks.agent_in_environment().map(str::to_owned);
    let store = snapshots::open_store(repo)?;
    let mut hooked = Hooked { repo, store: store.as_ref(), recorder: HookRecorder::new(repo, identities), head, agent };
    let pair = |line: &str| {
        let mut ids = line.split(' ').map(|id| id.parse().ok());
        ids.next()?.zip(ids.next()?)
    };
    let rewritten: Vec<(Oid, Oid)> = input.lines().filter_map(pair).collect();
    // The pre-commit framework passes on neither the argument nor the input.
    let command = arguments.first().cloned().or_else(|| std::env::var("PRE_COMMIT_REWRITE_COMMAND").ok());
    let captured = match (hook, command.as_deref()) {
        (Hook::PostCommit, _) => hooked.after_commit()?,
        (Hook::PostMerge, _) => hooked.after_arrival(repo.reference("ORIG_HEAD")?)?,
        (Hook::PostRewrite, Some("amend")) => {
            match rewritten.first().map(|pair| pair.0).or_else(|| repo.previous_head()) {
                Some(old) => hooked.after_amend(&repo.commit(old)?)?,
                None => Captured::default(),
            }
        }
        (Hook::PostRewrite, _) => hooked.after_rebase(&rewritten)?,
    };
    hooked.recorder.save()?;
    record(repo, &captured, Vec::new(), &format!("Capture ({hook})"), false)?;
    // Without a remote, evidence goes to the shared ref as soon as it is committed, so a rewrite can outdate it.
    if hook == Hook::PostRewrite && !repo.has_any_remote() {
        ledger::withhold_what_no_commit_holds(repo)?;
    }
    Ok(())
}

/// Compares waiting snapshots with the commit that followed them, where no hook did.
pub fn catch_up(repo: &Repo, identities: Identities, head: &Commit) -> Result<Vec<Record>> {
    const MAX_COMMITS_SINCE: usize = 32;
    let store = snapshots::open_store(repo)?;
    let chain = Chain::read(repo, store.as_ref())?;
    let Some(taken_on) = chain.head().filter(|&taken_on| taken_on != head.id) else { return Ok(Vec::new()) };
    // A commit that was pulled is not what became of this work tree.
    let moves = repo.head_moves(4 * MAX_COMMITS_SINCE);
    let follows = |commit: &Commit| {
        moves.iter().any(|one| one.to == commit.id && one.cause == Cause::Commit)
            && (commit.parents == [taken_on] || Some(commit.committer.time) > chain.time())
    };
    let since = repo.first_parents(head).take(MAX_COMMITS_SINCE).take_while(|commit| commit.id != taken_on);
    let Some(next) = since.filter(follows).last() else { return Ok(Vec::new()) };
    // The shell that made the commit is gone, so its marks are all that can speak for an agent.
    if identities.classify(&next).writer != Writer::Human || next.author.email != next.committer.email {
        return Ok(Vec::new());
    }
    let mut hooked =
        Hooked { repo, store: store.as_ref(), recorder: HookRecorder::new(repo, identities), head: next, agent: None };
    let captured = hooked.before_commit(chain)?;
    let captured = hooked.recorder.file(captured, &hooked.head)?;
    hooked.recorder.save()?;
    record(repo, &captured, Vec::new(), "Capture (snapshot)", false)
}

struct Hooked<'r> {
    repo: &'r Repo,
    /// The repository of this work tree's snapshots, if it has any.
    store: Option<&'r Repo>,
    recorder: HookRecorder<'r>,
    head: Commit,
    /// The agent whose shell git was run from.
    agent: Option<String>,
}

impl<'r> Hooked<'r> {
    /// The repository from which both commits and snapshots can be read.
    fn objects(&self) -> &'r Repo {
        self.store.unwrap_or(self.repo)
    }

    fn identities(&self) -> &Identities {
        &self.recorder.identities
    }

    fn after_commit(&mut self) -> Result<Captured> {
        // A rebase makes every commit again. It has its own hook, and so has an amend.
        let replaces = |old: Oid| self.repo.commit(old).is_ok_and(|old| old.parents == self.head.parents);
        let is_amend = || self.repo.previous_head().is_some_and(replaces);
        if self.repo.rebase_step().is_some() || self.head.parents.len() > 1 || is_amend() {
            return Ok(Captured::default());
        }
        // A commit that was picked from elsewhere keeps its author date.
        let is_fresh = self.head.committer.time.seconds_after(self.head.author.time) < 2;
        let is_unmarked = self.identities().classify(&self.head).writer == Writer::Human;
        if let Some(agent) = self.agent.as_deref().filter(|_| is_unmarked && is_fresh) {
            self.recorder.saw_shell(&self.head, agent)?;
        }
        let chain = Chain::read(self.repo, self.store)?;
        let is_by_person = self.committed_stage(&chain).who.writer == Writer::Human;
        let drafted = self.before_commit(chain)?;
        self.with_fixes_to_earlier_work(drafted, is_by_person)
    }

    fn with_fixes_to_earlier_work(&mut self, mut captured: Captured, is_by_person: bool) -> Result<Captured> {
        if is_by_person && self.identities().shows_a_person(&self.head) {
            captured.extend(recent::in_commit(self.repo, self.identities(), &self.head)?);
        }
        self.recorder.file(captured, &self.head)
    }

    /// The corrections in what snapshots show of the way to HEAD.
    fn before_commit(&mut self, chain: Chain<'_>) -> Result<Captured> {
        let Some(&start) = self.head.parents.first() else { return Ok(Captured::default()) };
        let (mut last, was_watched) = (self.committed_stage(&chain), chain.head() == Some(start));
        let named = self.identities().classify(&self.head);
        // Snapshots from elsewhere say nothing against a commit's own marks.
        if !was_watched && named.writer != Writer::Human {
            last.who = named;
        }
        let work = self.work_on(&self.repo.commit(start)?, last, chain)?;
        if !was_watched && work.earlier.is_empty() {
            return Ok(Captured::default());
        }
        self.recorder.saw_steps(self.objects(), &self.head, &work.steps())?;
        self.in_stages(work.base, &work.stages, work.paths_of_others(self.objects())?)
    }

    fn work_on(&self, start: &Commit, last: Stage, chain: Chain<'_>) -> Result<CommitSteps> {
        chain.end_at(start.id, &self.head, CommitSteps::on(self.repo, self.identities(), start, last)?)
    }

    /// The corrections among the stages that led to HEAD, but for files with lines that are `waiting` elsewhere.
    fn in_stages(&self, base: Oid, stages: &[Stage], mut waiting: Vec<String>) -> Result<Captured> {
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
            'files: for change in self.objects().changes(stage.tree, &[Some(base)])? {
                for &tree in &committed_trees {
                    if self.repo.file(tree, &change.path)?.is_some() {
                        continue 'files;
                    }
                }
                removals.push((change.path.to_string(), None));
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

    /// HEAD as the work of its committer, unless an agent explains it.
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
        self.recorder.carry(old, &self.head)?;
        let chain = Chain::read(self.repo, self.store)?;
        let last = self.committed_stage(&chain);
        let is_by_person = last.who.writer == Writer::Human;
        // Lines that are taken out of a commit, and are still in the work tree, are on their way to another.
        let mut waiting = if chain.head() == Some(old.id) { Vec::new() } else { self.repo.dirty_paths()? };
        let (work, base) = (self.work_on(old, last, chain)?, self.repo.tree_before(old)?);
        waiting.extend(work.paths_of_others(self.objects())?);
        let first = Stage::of(old, self.identities());
        self.recorder.saw_steps(self.objects(), &self.head, &[vec![(base, first.clone())], work.steps()].concat())?;
        let captured = self.in_stages(base, &[vec![first], work.stages].concat(), waiting)?;
        if !captured.corrections.is_empty() {
            self.recorder.keep_id(old.id, &self.head)?;
        }
        self.with_fixes_to_earlier_work(captured, is_by_person)
    }

    /// Fixups that the rebase folded away, then whatever a `pull --rebase` brought.
    fn after_rebase(&mut self, rewritten: &[(Oid, Oid)]) -> Result<Captured> {
        let is_by_person = self.agent.is_none() && !Chain::read(self.repo, self.store)?.is_mid_turn();
        let (mut captured, moves) = (Captured::default(), self.repo.head_moves(2 * rewritten.len() + 2));
        for folded in rewritten.chunk_by(|a, b| a.1 == b.1) {
            let olds: Vec<Commit> = folded.iter().map(|pair| self.repo.commit(pair.0)).collect::<Result<_>>()?;
            for fixup in olds[1..].iter().filter(|_| is_by_person) {
                let found = recent::in_commit(self.repo, self.identities(), fixup)?;
                captured.extend(self.recorder.file(found, fixup)?);
            }
            let step = |old| Ok((self.repo.tree_before(old)?, Stage::of(old, self.identities())));
            let (mut steps, new) = (olds.iter().map(step).collect::<Result<Vec<_>>>()?, self.repo.commit(folded[0].1)?);
            // The lines that settle a conflict are in none of the old commits.
            if is_by_person
                && steps.iter().any(|(_, stage)| stage.has_agent_work())
                && moves.iter().any(|one| one.to == new.id && one.cause == Cause::Continue)
            {
                let who = self.identities().identify(&new.committer);
                steps.push((
                    self.repo.tree_before(&new)?,
                    Stage { who, hands: None, ..Stage::of(&new, self.identities()) },
                ));
            }
            self.recorder.carry(&olds[0], &new)?;
            if steps.len() > 1 {
                self.recorder.saw_steps(self.objects(), &new, &steps)?;
            }
            if olds.len() > 1 && !captured.corrections.is_empty() {
                self.recorder.keep_id(olds[0].id, &new)?;
            }
        }
        let old_tip = rewritten.last().map(|pair| pair.0).or(self.repo.reference("ORIG_HEAD")?);
        captured.extend(self.after_arrival(old_tip)?);
        Ok(captured)
    }

    fn after_arrival(&self, old_head: Option<Oid>) -> Result<Captured> {
        let arrived = |old| recent::in_commits(self.repo, self.identities(), self.head.id, old);
        old_head.map_or(Ok(Captured::default()), arrived)
    }
}
