//! Promoting into rule files and the marked block. A model writes no check here: each is inherited.

use std::collections::BTreeSet;

use anyhow::Result;

use super::promoter::{FileContents, GroupEdit, Promoter, free_name};
use crate::assist::entries;
use crate::assist::refine::bundle::DraftText;
use crate::assist::refine::drafts::DraftOrigin;
use crate::assist::refine::set::{ChangeGroup, SetItem};
use crate::eval::case_path;
use crate::instructions::files::Audience;
use crate::instructions::placement::{RuleScope, is_only_preamble};
use crate::propose::files::{damaged_block, rule_path};
use crate::propose::proposals::ProposalKind;
use crate::rules::file::block::{self, MAX_SENTENCE_CHARS};
use crate::rules::{Check, List, RULES_FOLDER, Rule, RuleId, Timeline, Words};

/// A rule, after the path of its file.
type RuleAtPath<'a> = (&'a String, &'a Rule);

fn rule_of(draft: &DraftText) -> Option<RuleAtPath<'_>> {
    if let DraftOrigin::Rule { path, rule } = &draft.origin { Some((path, rule)) } else { None }
}

impl Promoter<'_> {
    /// Replaces the rules of one group. The inner error says why they cannot be replaced.
    pub(super) fn edit_rules(&mut self, group: &ChangeGroup<'_>) -> Result<Result<GroupEdit, String>> {
        let old: Vec<RuleAtPath<'_>> = group.drafts.iter().copied().filter_map(rule_of).collect();
        let mut files: FileContents = old.iter().map(|(path, _)| ((*path).clone(), None)).collect();
        self.done.rules.retain(|rule| old.iter().all(|(_, gone)| gone.id != rule.id));
        let mut new: Vec<Rule> = Vec::new();
        let mut inherited = BTreeSet::new();
        for item in &group.items {
            let parents: Vec<RuleAtPath<'_>> = item.drafts(self.bundle).filter_map(rule_of).collect();
            // A rule's check and cases go to the first item that comes from it, and to no other.
            let mut inherits_from = Vec::new();
            for &(path, parent) in &parents {
                if inherited.insert(parent.id.clone()) {
                    inherits_from.push((path, parent));
                }
            }
            let rule = match self.successor(item, group.kind, &parents, &inherits_from)? {
                Ok(rule) => rule,
                Err(why) => return Ok(Err(why)),
            };
            for case in &mut self.done.cases {
                let is_inherited = inherits_from.iter().any(|(_, parent)| case.rule.as_ref() == Some(&parent.id));
                if is_inherited && case.rule.as_ref() != Some(&rule.id) {
                    case.rule = Some(rule.id.clone());
                    files.insert(case_path(case.id), Some(case.to_file()?));
                }
            }
            let own_path = parents.iter().find(|(_, parent)| parent.id == rule.id).map(|(path, _)| (*path).clone());
            files.insert(own_path.unwrap_or_else(|| rule_path(&rule.id)), Some(serde_saphyr::to_string(&rule)?.into()));
            self.done.rules.push(rule.clone());
            new.push(rule);
        }
        let marker = files.keys().find(|path| path.starts_with(RULES_FOLDER)).cloned().unwrap_or_default();
        let old: Vec<Rule> = old.into_iter().map(|(_, rule)| rule.clone()).collect();
        files.extend(self.restate(&old, &new)?);
        let names = new.iter().map(|rule| rule.id.to_string()).collect();
        self.done.replacements.push((old, new));
        Ok(Ok(GroupEdit { files, marker, names }))
    }

    /// Makes the rule for an item. A reworded rule keeps everything but its sentence. Any other takes the sources of all
    /// its parents, and the checks and `verify` of those in `inherits_from`.
    fn successor(
        &self,
        item: &SetItem,
        kind: ProposalKind,
        parents: &[RuleAtPath<'_>],
        inherits_from: &[RuleAtPath<'_>],
    ) -> Result<Result<Rule, String>> {
        if item.text.chars().count() > MAX_SENTENCE_CHARS {
            return Ok(Err(format!("a rule has at most {MAX_SENTENCE_CHARS} characters")));
        }
        if let (ProposalKind::Reworded, [(_, only)]) = (kind, parents) {
            return Ok(Ok(Rule { text: item.text.clone(), ..(*only).clone() }));
        }
        let is_own = |id: &_| parents.iter().any(|(_, parent)| parent.id == *id);
        let id = free_name(item, |id| {
            let is_in_use = self.done.rules.iter().any(|rule| rule.id == *id);
            Ok(is_in_use || (!is_own(id) && self.content(&rule_path(id))?.is_some()))
        })?;
        let checked: Vec<&Rule> =
            inherits_from.iter().map(|(_, rule)| *rule).filter(|rule| rule.check.is_some()).collect();
        let union = |field: fn(&Rule) -> &List| {
            List::of(parents.iter().flat_map(|(_, rule)| &field(rule).0).collect::<BTreeSet<_>>())
        };
        let mut rule = Rule::new(id, item.text.clone());
        for check in checked.iter().filter_map(|rule| rule.check.as_ref()) {
            rule.check = match &rule.check {
                Some(so_far) => join_checks(so_far, check),
                None => Some(check.clone()),
            };
            if rule.check.is_none() {
                return Ok(Err(format!("it merges {} with a rule whose check is of another kind", checked[0].id)));
            }
        }
        if let [only] = checked[..] {
            rule.fix.clone_from(&only.fix);
        }
        let verify: Vec<&str> = inherits_from.iter().filter_map(|(_, rule)| rule.verify.as_deref()).collect();
        rule.verify = (!verify.is_empty()).then(|| verify.join(" "));
        rule.paths = covering(&Vec::from_iter(parents.iter().map(|(_, rule)| &rule.paths)));
        rule.level = checked.iter().map(|rule| rule.level).max().unwrap_or_default();
        rule.finding = inherits_from.iter().find_map(|(_, rule)| rule.finding);
        rule.source = union(|rule| &rule.source);
        for location in self.cited_locations(item) {
            if !rule.source.0.contains(&location) {
                rule.source.0.push(location);
            }
        }
        rule.stated_in = if parents.is_empty() {
            List::of(self.proposer.instructions.place(&Audience::default(), RuleScope::default())?.keys())
        } else {
            union(|rule| &rule.stated_in)
        };
        rule.since = self.earliest_arrival(inherits_from).filter(|_| rule.check.is_some());
        Ok(Ok(rule))
    }

    /// Returns the pull requests, comments and tracked files that an item cites. Drafts and untracked files have no
    /// location that a reader could open, so they are left out.
    fn cited_locations(&self, item: &SetItem) -> BTreeSet<String> {
        let mut locations = BTreeSet::new();
        for citation in &item.cites {
            if let Some((_, path)) = self.bundle.source_paths.iter().find(|(id, _)| *id == citation.id) {
                locations.insert(path.clone());
            } else if let Ok(id) = citation.id.as_str().parse()
                && let Some(evidence) = self.proposer.store.evidence.get(&id)
            {
                locations.insert(entries::location(evidence));
            }
        }
        locations
    }

    /// Returns the commit in which the oldest of some rules arrived, so that their successor is still measured from then.
    fn earliest_arrival(&self, rules: &[RuleAtPath<'_>]) -> Option<String> {
        let repo = self.proposer.backtester.repo;
        let head = repo.head().and_then(|id| repo.commit(id));
        let timeline = match head.and_then(|head| Timeline::read(repo, &head, head.committer.time)) {
            Ok(timeline) => timeline,
            // The successor is then measured from its own arrival, like any new rule.
            Err(error) => {
                log::debug!("could not read when the rules arrived: {error:#}");
                return None;
            }
        };
        let arrivals = rules.iter().filter_map(|(path, rule)| timeline.start(repo, path, rule));
        let earliest = arrivals.min_by_key(|arrival| arrival.at)?;
        Some(earliest.commit.to_string())
    }

    /// Returns the instruction files with the old rules' lines taken out of the block, and the new ones' put in.
    fn restate(&self, old: &[Rule], new: &[Rule]) -> Result<FileContents> {
        let mut files = FileContents::new();
        let has_check = |id: &RuleId| match self.done.rules.iter().find(|rule| rule.id == *id) {
            Some(rule) => rule.check.is_some(),
            None => self.proposer.has_check(id),
        };
        let preambles = || self.proposer.instructions.place(&Audience::default(), RuleScope::default());
        for path in old.iter().chain(new).flat_map(|rule| &rule.stated_in.0).collect::<BTreeSet<_>>() {
            let before = match self.content(path)? {
                Some(content) => content,
                None => preambles()?.remove(path).unwrap_or_default().into_bytes(),
            };
            let mut content = before.clone();
            // Adding first keeps the block where it is; a rule that keeps its id then loses its first, older line.
            for rule in new.iter().filter(|rule| rule.stated_in.0.contains(path)) {
                content = block::insert(path, &content, &rule.id, &rule.text).map_err(damaged_block)?;
            }
            for rule in old.iter().filter(|rule| rule.stated_in.0.contains(path)) {
                content = block::remove(path, &content, &rule.id).map_err(damaged_block)?;
            }
            content = block::update_reminder(path, &before, &content, has_check).map_err(damaged_block)?;
            files.insert(path.clone(), Some(content).filter(|content| !is_only_preamble(path, content)));
        }
        Ok(files)
    }
}

/// Returns globs that cover all that any of the scopes does. A scope that only excludes starts from every file.
fn covering(scopes: &[&List]) -> List {
    let excludes = |glob: &String| glob.starts_with('!');
    let is_everywhere = scopes.iter().any(|scope| scope.0.iter().all(excludes));
    let stays = |glob: &&String| {
        if excludes(glob) { scopes.iter().all(|scope| scope.0.contains(glob)) } else { !is_everywhere }
    };
    List::of(scopes.iter().flat_map(|scope| &scope.0).filter(stays).collect::<BTreeSet<_>>())
}

/// Returns a check that matches what either does, if the two are of a kind that can be joined.
fn join_checks(first: &Check, second: &Check) -> Option<Check> {
    if first == second {
        return Some(first.clone());
    }
    if let (Some(a), Some(b)) = (&first.regex, &second.regex) {
        return Some(Check { regex: Some(format!("(?:{a})|(?:{b})")), ..Check::default() });
    }
    let union = |a: &List, b: &List| List::of(a.0.iter().chain(&b.0).collect::<BTreeSet<_>>());
    let words = match (&first.words, &second.words) {
        (Some(Words::Banned(a)), Some(Words::Banned(b))) => Some(Words::Banned(union(a, b))),
        (Some(Words::Mapped(a)), Some(Words::Mapped(b))) => {
            Some(Words::Mapped(a.clone().into_iter().chain(b.clone()).collect()))
        }
        _ => None,
    };
    if words.is_some() {
        return Some(Check { words, ..Check::default() });
    }
    if first.construct.is_empty() || second.construct.is_empty() {
        return None;
    }
    Some(Check { construct: union(&first.construct, &second.construct), ..Check::default() })
}
