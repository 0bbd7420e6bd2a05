//! Matching what agents wrote to the commits that have no mark, and finding what people changed in between.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::drafts::{Draft, Drafts};
use super::event::hash;
use super::step::Edit;
use crate::domain::incident::Written;
use crate::domain::{Correction, DAY, MAX_FILE_BYTES, Oid, Text, Timestamp, paths, redact};
use crate::git::{Commit, FileChange, Repo, TreeEdit, diff_keys};
use crate::history::recent::{self, Captured, Stage};
use crate::history::{Authorship, Identities, Writer};
use crate::ledger::{LedgerScope, all_kept};

/// How long an agent's edit may wait for its commit.
const WINDOW: i64 = 7 * DAY;
/// Two clocks, and a transcript that is written a little late.
const SLACK: i64 = 5;
/// A shorter line, such as `end`, matches by chance.
const MIN_TELLING_LETTERS: usize = 10;
const MIN_SHARE_PERCENT: usize = 10;

#[derive(Default)]
pub struct Matched {
    pub commits: Vec<Written>,
    /// What people changed between an agent's write and the commit.
    pub captured: Vec<Captured>,
}

/// Adds what earlier scans matched, as far as it may go into the `reader` ledger. It reads no transcript.
pub fn recall(repo: &Repo, identities: Identities, reader: LedgerScope) -> Result<Identities> {
    let local = if reader == LedgerScope::Local { all_kept(repo, LedgerScope::Local)? } else { Vec::new() };
    Ok(identities.with_transcripts(all_kept(repo, LedgerScope::Shared)?, local))
}

pub fn attribute(repo: &Repo, identities: &Identities, drafts: &Drafts) -> Result<Matched> {
    let Some(first) = drafts.first() else { return Ok(Matched::default()) };
    let changed = |id: Oid| {
        let commit = repo.commit(id).ok()?;
        let parent = commit.parents.first().map(|&parent| repo.commit(parent)).transpose().ok()?;
        let base = parent.map(|parent| parent.tree);
        Some((repo.changes(commit.tree, &[base]).ok()?, base, commit))
    };
    let commits: Vec<_> = repo.commits_since(first)?.into_par_iter().filter_map(changed).collect();
    // When each version of a file was first committed. Edits before that are already in it.
    let mut born: FxHashMap<Oid, Timestamp> = FxHashMap::default();
    for (changes, _, commit) in &commits {
        for blob in changes.iter().filter_map(|change| change.after) {
            born.entry(blob).and_modify(|time| *time = commit.author.time.min(*time)).or_insert(commit.author.time);
        }
    }
    let matcher = Matcher { repo, identities, drafts, born };
    let unmarked = commits.par_iter().filter(|(.., commit)| identities.classify(commit).writer == Writer::Human);
    let found: Vec<_> =
        unmarked.map(|(changes, base, commit)| matcher.commit(commit, *base, changes)).collect::<Result<_>>()?;
    let (commits, captured): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    Ok(Matched { commits: commits.into_iter().flatten().collect(), captured: captured.into_iter().flatten().collect() })
}

struct Matcher<'a> {
    repo: &'a Repo,
    identities: &'a Identities,
    drafts: &'a Drafts,
    born: FxHashMap<Oid, Timestamp>,
}

impl Matcher<'_> {
    fn commit(
        &self,
        commit: &Commit,
        base: Option<Oid>,
        changes: &[FileChange],
    ) -> Result<(Option<Written>, Option<Captured>)> {
        let shifted = |time: Timestamp, seconds: i64| Timestamp::from_seconds(time.seconds() + seconds);
        let (earliest, latest) = (shifted(commit.author.time, -WINDOW), shifted(commit.committer.time, SLACK));
        let text = |blob: Option<Oid>| blob.map_or(Ok(Text::default()), |blob| self.repo.text(blob)).ok();
        let (mut files, mut drafted, mut newest) =
            (BTreeMap::<String, Vec<Range<u32>>>::new(), Vec::<TreeEdit>::new(), None::<&Draft>);
        for change in changes {
            let born = change.before[0].and_then(|blob| self.born.get(&blob));
            let drafts =
                self.drafts.of(&change.path, &(born.map_or(earliest, |&born| earliest.max(shifted(born, 1)))..=latest));
            let texts = (!drafts.is_empty()).then(|| text(change.before[0]).zip(text(change.after))).flatten();
            let Some((before, after)) = texts else { continue };
            let (lines, author) = agent_lines(&drafts, &before, &after);
            let Some(author) = author else { continue };
            files.insert(change.path.to_string(), lines);
            newest = newest.filter(|newest| newest.step.at > author.step.at).or(Some(author));

            // A rebase or an amend may have changed the file since, and so may a command of the agent's.
            let is_as_made = commit.committer.time.seconds_after(commit.author.time) <= SLACK
                && commit.committer.email == commit.author.email;
            let draft = replayed(&before, &drafts)
                .filter(|draft| is_as_made && keys(draft.lines()) != keys(after.as_str().lines()));
            if let Some(draft) =
                draft.filter(|_| !self.drafts.may_have_changed(&change.path, &(drafts[0].step.at..=latest)))
                && !redact::has_secret(&draft)
            {
                drafted.push((change.path.to_string(), Some(self.repo.write_blob(draft)?)));
            }
        }
        // A few lines of a large commit match by chance: someone else's agent wrote the same boilerplate. Files of
        // other kinds, such as lock files, say nothing either way.
        let is_alike =
            |change: &&FileChange| files.keys().any(|path| paths::extension(path) == paths::extension(&change.path));
        let added = |change: &FileChange| {
            let [old, new] =
                [change.before[0], change.after].map(|blob| keys(text(blob).unwrap_or_default().as_str().lines()));
            diff_keys(&old, &new).into_iter().map(|(_, added)| added.len()).sum::<usize>()
        };
        let matched: usize = files.values().flatten().map(ExactSizeIterator::len).sum();
        let is_enough = matched * 100 >= changes.iter().filter(is_alike).map(added).sum::<usize>() * MIN_SHARE_PERCENT;
        let Some(Draft { step, .. }) = newest.filter(|_| is_enough) else { return Ok((None, None)) };
        let (agent, skill) =
            (self.identities.marks.agent_name(&step.context.agent), step.skill.as_deref().map(str::to_owned));
        let written = Written { commit: commit.id, agent, skill, files };
        let captured =
            (!drafted.is_empty()).then(|| self.corrections(commit, base, &written, &drafted, step.at)).transpose()?;
        Ok((Some(written), captured))
    }

    /// Judges the step from the agent's files to the commit as any other edit is judged.
    fn corrections(
        &self,
        commit: &Commit,
        base: Option<Oid>,
        written: &Written,
        drafted: &[TreeEdit],
        time: Timestamp,
    ) -> Result<Captured> {
        let base = base.map_or_else(|| self.repo.write_tree(None, &[]), Ok)?;
        let committed = |(path, _): &TreeEdit| Ok((path.clone(), self.repo.file(commit.tree, path)?));
        let committed: Vec<TreeEdit> = drafted.iter().map(committed).collect::<Result<_>>()?;
        let skill = written.skill.as_ref().map(|skill| format!("\nImprove-Skill: {skill}")).unwrap_or_default();
        let person = self.identities.canonical(&commit.author).name;
        let stages = [
            Stage {
                tree: self.repo.write_tree(Some(base), drafted)?,
                commit: None,
                who: Authorship::new(Writer::Agent, &written.agent, Correction::SEEN_IN_TRANSCRIPT),
                hands: None,
                time,
                message: format!("Work in progress\n{skill}"),
            },
            Stage {
                tree: self.repo.write_tree(Some(base), &committed)?,
                commit: Some(commit.id),
                who: Authorship::new(Writer::Human, &person, "no edit or command in a transcript explains it"),
                hands: None,
                time: commit.author.time,
                message: commit.subject().into(),
            },
        ];
        Ok(recent::in_stages(self.repo, self.identities, base, &stages, &[]))
    }
}

/// A formatter changes white space, and the lines stay the agent's.
fn keys<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<u64> {
    lines.map(|line| line.split_whitespace().fold(0, |seed, word| hash(word, seed))).collect()
}

/// The lines that a commit adds and an agent wrote, from 1, and the last edit that wrote a telling one.
fn agent_lines<'a>(drafts: &[&'a Draft], before: &Text, after: &Text) -> (Vec<Range<u32>>, Option<&'a Draft>) {
    let old = keys(before.as_str().lines());
    let (new, mut writers) = (keys(after.as_str().lines()), FxHashMap::default());
    let mut file = unix_text(before);
    for (index, edit) in drafts.iter().map(|draft| draft.edit()).enumerate() {
        // An edit may replace part of a line, so the whole file is compared wherever the edit fits.
        let edited = applied(&file, edit);
        let (from, to) =
            edited.as_ref().map_or((edit.old.as_deref().unwrap_or_default(), &edit.new), |edited| (&file, edited));
        let (from, to) = (keys(from.lines()), keys(to.lines()));
        writers.extend(
            diff_keys(&from, &to).into_iter().flat_map(|(_, added)| added).map(|line| (to[line as usize], index)),
        );
        file = edited.unwrap_or(file);
    }
    let (mut ranges, mut last): (Vec<Range<u32>>, _) = (Vec::new(), None);
    for (_, added) in diff_keys(&old, &new) {
        let writer = |line: u32| writers.get(&new[line as usize]).copied();
        let is_telling =
            |&line: &u32| after.line(line).chars().filter(|c| c.is_alphanumeric()).count() >= MIN_TELLING_LETTERS;
        let telling: Vec<Option<usize>> = added.clone().filter(is_telling).map(writer).collect();
        // A stray match among a person's lines is a common idiom.
        if telling.iter().flatten().count() * 3 < telling.len().max(1) {
            continue;
        }
        last = telling.into_iter().fold(last, Option::max);
        for line in added.filter(|&line| writer(line).is_some()).map(|line| line + 1) {
            match ranges.last_mut().filter(|range| range.end == line) {
                Some(range) => range.end += 1,
                None => ranges.push(line..line + 1),
            }
        }
    }
    (ranges, last.map(|index| drafts[index]))
}

fn unix_text(text: &Text) -> String {
    text.as_str().replace("\r\n", "\n")
}

/// `None` if the edit does not fit in exactly one way.
fn applied(text: &str, edit: &Edit) -> Option<String> {
    let Some(old) = &edit.old else { return Some(edit.new.replace("\r\n", "\n")) };
    let matches = text.matches(old).count();
    let fits = !old.is_empty() && (matches == 1 || (matches > 1 && edit.all));
    (fits && text.len() + matches.saturating_mul(edit.new.len()) <= MAX_FILE_BYTES)
        .then(|| text.replace(old, &edit.new))
}

/// The file as the agent left it, if every edit fits. Two runs may have worked in two work trees.
fn replayed(before: &Text, drafts: &[&Draft]) -> Option<String> {
    let run = drafts.first()?.step.context.run;
    let apply = |text: String, draft: &&Draft| applied(&text, draft.edit()).filter(|_| draft.step.context.run == run);
    let text = drafts.iter().try_fold(unix_text(before), apply)?;
    Some(if before.form.crlf { text.replace('\n', "\r\n") } else { text })
}
