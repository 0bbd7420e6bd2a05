//! Running the detectors that read instruction files, or taking their result from the cache.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::cache::Cache;
use crate::detect::{broken_reference, duplicate_text};
use crate::domain::words::{count, list_some};
use crate::domain::{Class, Finding, NearMiss, Oid, Source, SourceName, SourceState};
use crate::git::{Commit, Repo};
use crate::instructions::duplicates;
use crate::instructions::loading::{self, Loaded};
use crate::instructions::names::{Blobs, Gaps, Tree};
use crate::instructions::references::{ReferenceVerdict, TraceCache, Tracer};

/// How far back to look for a commit whose result is cached.
const MAX_COMMITS_SINCE: usize = 1024;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct InstructionFindings {
    pub findings: Vec<Finding>,
    pub near_misses: Vec<NearMiss>,
    files: usize,
    /// How many references were written before a shallow clone's history starts.
    unjudged: usize,
    gaps: Gaps,
    /// Where the targets of the broken references used to be.
    former_paths: Vec<FormerPath>,
}

#[derive(Clone, Serialize, Deserialize)]
struct FormerPath {
    /// The instruction file, and the name as it is written there.
    file: String,
    name: String,
    path: String,
}

/// Reads the instructions at any commit. What it learns at one speeds up the next.
pub struct InstructionReader<'a> {
    repo: &'a Repo,
    allowed_duplicates: &'a [String],
    shallow: Vec<Oid>,
}

/// The findings at one commit, with what a run at a later commit can reuse.
#[derive(Clone, Default)]
pub struct InstructionReading {
    pub found: InstructionFindings,
    traces: TraceCache,
    /// The files themselves, unless the reading came from the cache.
    files: Vec<Arc<Loaded>>,
}

impl<'a> InstructionReader<'a> {
    pub fn new(repo: &'a Repo, allowed_duplicates: &'a [String]) -> Result<Self> {
        Ok(Self { repo, allowed_duplicates, shallow: repo.shallow_commits()? })
    }

    fn cache(&self, kind: &'static str, commit: Oid) -> Cache {
        Cache::new(self.repo, kind, &format!("{commit} {:?} {:?}", self.shallow, self.allowed_duplicates))
    }

    fn cached(&self, commit: Oid) -> Option<InstructionFindings> {
        let found: InstructionFindings = self.cache(SourceName::Instructions.as_str(), commit).read()?;
        if found.gaps.missing.iter().any(|&id| self.repo.has_object(id)) {
            log::debug!("the cached findings in the instructions at {commit} lacked an object that has since arrived");
            return None;
        }
        Some(found)
    }

    pub fn found_at(&self, head: &Commit) -> Result<InstructionFindings> {
        match self.cached(head.id) {
            Some(found) => self.without_untracked(found),
            None => self.without_untracked(self.at(head)?.found),
        }
    }

    /// Drops the references to files that are merely no longer tracked: those still on disk, and those ignored now.
    /// That depends on the work tree and not on the commit, so it is never cached.
    pub fn without_untracked(&self, mut found: InstructionFindings) -> Result<InstructionFindings> {
        let paths: BTreeSet<&str> = found.former_paths.iter().map(|former| former.path.as_str()).collect();
        let untracked = self.repo.on_disk_or_ignored(&paths)?;
        for former in found.former_paths.iter().filter(|former| untracked.contains(&former.path)) {
            log::debug!(
                "{}: `{}` is not broken, since {} is on disk or ignored",
                former.file,
                former.name,
                former.path
            );
            found.findings.retain(|finding| {
                let is_there = finding.class == Class::BrokenReference && finding.path.as_ref() == Some(&former.file);
                !(is_there && finding.defect().is_some_and(|defect| defect.text == former.name))
            });
        }
        Ok(found)
    }

    pub fn at(&self, head: &Commit) -> Result<InstructionReading> {
        // The trees from the nearest cached commit to HEAD.
        let mut since = Vec::new();
        let mut known = None;
        for commit in self.repo.first_parents(head).take(MAX_COMMITS_SINCE) {
            since.push(commit.tree);
            if let Some(found) = self.cached(commit.id)
                && let Some(traces) = self.cache("references", commit.id).read()
            {
                known = Some(InstructionReading { found, traces, files: Vec::new() });
                break;
            }
        }
        since.reverse();
        let reading = match known {
            Some(known) if since.len() == 1 => return Ok(known),
            Some(known) => self.advance(known, &since, head)?,
            None => self.read(head, InstructionReading::default())?,
        };
        self.cache("references", head.id).write(&reading.traces);
        self.cache(SourceName::Instructions.as_str(), head.id).write(&reading.found);
        Ok(reading)
    }

    /// Brings the reading of the first of `trees` up to the last, which must be the tree of `head`.
    fn advance(&self, mut known: InstructionReading, trees: &[Oid], head: &Commit) -> Result<InstructionReading> {
        let blobs = Blobs::new(self.repo);
        let mut still_holds = true;
        for step in trees.windows(2) {
            still_holds &= known.traces.survives(&blobs, &self.repo.differences(Some(step[0]), step[1])?);
        }
        known.found.gaps.missing.append(&mut blobs.gaps().missing);
        if !still_holds {
            log::debug!("the instructions are read again at {}, since something that they name changed", head.id);
            return self.read(head, known);
        }
        known.traces.advance_to(head.id);
        Ok(known)
    }

    /// Brings a reading up to `head`, in which only the file at `path` was edited. If that is an instruction file, only
    /// the files that depend on it are judged again. The result has the findings, but not their near misses.
    pub fn after_edit(&self, mut known: InstructionReading, path: &str, head: &Commit) -> Result<InstructionReading> {
        let index = known.files.iter().position(|file| file.path == path);
        let text = self.repo.file_text(head.tree, path).ok().flatten();
        let edited = index.zip(text).and_then(|(index, text)| Some((index, known.files[index].edited(text)?)));
        let Some((index, edited)) = edited else {
            let parent = self.repo.commit(head.parents[0])?;
            return self.advance(known, &[parent.tree, head.tree], head);
        };
        let affected: Vec<usize> = (0..known.files.len()).filter(|&at| known.files[at].depends_on(&edited)).collect();
        known.files[index] = Arc::new(edited);

        // An affected file may repeat any file that is loaded with it, so those are read too.
        let mut files = Vec::new();
        for (at, file) in known.files.iter().enumerate() {
            if affected.iter().any(|&other| other == at || file.loading.accompanies(&known.files[other].loading)) {
                files.push(Loaded::clone(file));
            }
        }
        let judged: BTreeSet<String> = files.iter().map(|file| file.path.clone()).collect();
        let affected: BTreeSet<&str> = affected.iter().map(|&at| known.files[at].path.as_str()).collect();
        let tree = Tree::read(self.repo, head.tree)?;
        let (mut new, traces) = self.judge(&Blobs::new(self.repo), head, &tree, &files, &known.traces)?;

        let is_affected = |finding: &Finding| finding.path.as_deref().is_some_and(|path| affected.contains(path));
        known.found.findings.retain(|finding| !is_affected(finding));
        known.found.findings.extend(new.findings.extract_if(.., |finding| is_affected(finding)));
        known.found.former_paths.retain(|former| !judged.contains(&former.file));
        known.found.former_paths.append(&mut new.former_paths);
        known.found.near_misses.clear();
        known.traces.merge(traces, &judged);
        Ok(known)
    }

    fn read(&self, head: &Commit, known: InstructionReading) -> Result<InstructionReading> {
        let blobs = Blobs::new(self.repo);
        let tree = Tree::read(self.repo, head.tree)?;
        blobs.gaps().missing = known.found.gaps.missing;
        let files = loading::load(&blobs, &tree);
        let (found, traces) = self.judge(&blobs, head, &tree, &files, &known.traces)?;
        Ok(InstructionReading { found, traces, files: files.into_iter().map(Arc::new).collect() })
    }

    fn judge(
        &self,
        blobs: &Blobs<'_>,
        head: &Commit,
        tree: &Tree,
        files: &[Loaded],
        cache: &TraceCache,
    ) -> Result<(InstructionFindings, TraceCache)> {
        let tracer = Tracer { blobs, head, shallow: &self.shallow, cache };
        let (judged, duplicates) = rayon::join(
            || tracer.judge(tree, files),
            || duplicate_text::detect(&duplicates::repeats(files), self.allowed_duplicates),
        );
        let (verdicts, traces) = judged?;
        let broken = broken_reference::detect(files, &verdicts);
        let mut former_paths = Vec::new();
        for (reference, verdict) in &verdicts {
            let ReferenceVerdict::Broken(fate) = verdict else { continue };
            for path in &fate.former_paths {
                let name = reference.name.text.clone();
                former_paths.push(FormerPath { file: reference.file.clone(), name, path: path.clone() });
            }
        }
        let found = InstructionFindings {
            former_paths,
            findings: [broken.findings, duplicates].concat(),
            near_misses: broken.near_misses,
            files: files.len(),
            unjudged: verdicts.iter().filter(|(_, verdict)| matches!(verdict, ReferenceVerdict::Unknown)).count(),
            gaps: blobs.gaps().clone(),
        };
        Ok((found, traces))
    }
}

impl InstructionFindings {
    pub fn failed(error: &anyhow::Error) -> Source {
        Source::new(
            SourceName::Instructions,
            SourceState::Failed,
            format!("the instruction files: {error:#} (run: git fsck)"),
        )
    }

    /// Says what was read and what was not. Returns `None` where there are no instruction files.
    pub fn source(&self) -> Option<Source> {
        let Gaps { missing, unread } = &self.gaps;
        let mut gaps = Vec::new();
        if !unread.is_empty() {
            gaps.push(list_some(unread, 3));
        }
        if self.unjudged > 0 {
            let names = count(self.unjudged, "name");
            gaps.push(format!("history is too shallow to tell if {names} ever existed (run: git fetch --unshallow)"));
        }
        if !missing.is_empty() {
            let versions = count(missing.len(), "file version");
            gaps.push(format!("references were checked without {versions} (run: git fetch --refetch --no-filter)"));
        }
        let state = if gaps.is_empty() { SourceState::Read } else { SourceState::Partial };
        let note = [vec![count(self.files, "instruction file")], gaps].concat().join("; ");
        (self.files > 0 || state != SourceState::Read).then(|| Source::new(SourceName::Instructions, state, note))
    }
}
