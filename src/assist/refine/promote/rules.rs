//! Promoting into rule files and the marked block. A model writes no check here: each is inherited.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Edit, Files, Promoter, free_name};
use crate::assist::refine::bundle::{Draft, Origin};
use crate::assist::refine::set::{Group, Item};
use crate::eval::case_path;
use crate::instructions::files::{self, Audience};
use crate::propose::files::{damaged_block, rule_path};
use crate::propose::proposals::Kind;
use crate::rules::file::block::{self, MAX_SENTENCE_CHARS};
use crate::rules::{Check, List, RULES_FOLDER, Rule, Timeline, Words};

fn rule_of(draft: &Draft) -> Option<(&String, &Rule)> {
    if let Origin::Rule { path, rule } = &draft.origin { Some((path, rule)) } else { None }
}

impl Promoter<'_> {
    pub(super) fn rules(&mut self, group: &Group<'_>) -> Result<Result<Edit, String>> {
        let old: Vec<(&String, &Rule)> = group.drafts.iter().copied().filter_map(rule_of).collect();
        let mut files: Files = old.iter().map(|(path, _)| ((*path).clone(), None)).collect();
        self.done.rules.retain(|rule| old.iter().all(|(_, gone)| gone.id != rule.id));
        let (mut new, mut bequeathed): (Vec<Rule>, _) = (Vec::new(), BTreeSet::new());
        for item in &group.items {
            let parents: Vec<(&String, &Rule)> = item.drafts(self.bundle).filter_map(rule_of).collect();
            let first_heir_of: Vec<(&String, &Rule)> =
                parents.iter().copied().filter(|(_, rule)| bequeathed.insert(rule.id.clone())).collect();
            let rule = match self.heir(item, group.kind, &parents, &first_heir_of)? {
                Ok(rule) => rule,
                Err(why) => return Ok(Err(why)),
            };
            for case in self.done.cases.iter_mut().filter(|case| case.rule.as_ref() != Some(&rule.id)) {
                if first_heir_of.iter().any(|(_, parent)| case.rule.as_ref() == Some(&parent.id)) {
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
        self.done.successions.push((old, new));
        Ok(Ok(Edit { files, marker, names }))
    }

    /// A reworded rule keeps everything but its sentence. Any other takes its parents' sources, and the checks and
    /// `verify` of those whose first heir it is.
    fn heir(
        &self,
        item: &Item,
        kind: Kind,
        parents: &[(&String, &Rule)],
        first_heir_of: &[(&String, &Rule)],
    ) -> Result<Result<Rule, String>> {
        if item.text.chars().count() > MAX_SENTENCE_CHARS {
            return Ok(Err(format!("a rule has at most {MAX_SENTENCE_CHARS} characters")));
        }
        if let (Kind::Reworded, [(_, only)]) = (kind, parents) {
            return Ok(Ok(Rule { text: item.text.clone(), ..(*only).clone() }));
        }
        let is_own = |id: &_| parents.iter().any(|(_, parent)| parent.id == *id);
        let id = free_name(item, |id| {
            let is_in_use = self.done.rules.iter().any(|rule| rule.id == *id);
            Ok(is_in_use || (!is_own(id) && self.content(&rule_path(id))?.is_some()))
        })?;
        let checked: Vec<&Rule> =
            first_heir_of.iter().map(|(_, rule)| *rule).filter(|rule| rule.check.is_some()).collect();
        let all = |of: fn(&Rule) -> &List| {
            List::of(parents.iter().flat_map(|(_, rule)| &of(rule).0).collect::<BTreeSet<_>>())
        };
        let mut rule = Rule::new(id, item.text.clone());
        for check in checked.iter().filter_map(|rule| rule.check.as_ref()) {
            let Some(both) = rule.check.as_ref().map_or(Some(check.clone()), |so_far| either(so_far, check)) else {
                return Ok(Err(format!("it merges {} with a rule whose check is of another kind", checked[0].id)));
            };
            rule.check = Some(both);
        }
        if let [only] = checked[..] {
            rule.fix.clone_from(&only.fix);
        }
        let verify: Vec<&str> = first_heir_of.iter().filter_map(|(_, rule)| rule.verify.as_deref()).collect();
        rule.verify = (!verify.is_empty()).then(|| verify.join(" "));
        rule.paths = covering(&Vec::from_iter(parents.iter().map(|(_, rule)| &rule.paths)));
        rule.level = checked.iter().map(|rule| rule.level).max().unwrap_or_default();
        rule.finding = first_heir_of.iter().find_map(|(_, rule)| rule.finding);
        rule.source = all(|rule| &rule.source);
        rule.source.0.extend(self.places(item).into_iter().filter(|place| !all(|rule| &rule.source).0.contains(place)));
        rule.stated_in = if parents.is_empty() {
            List(self.known.instructions.targets(&Audience::default())?)
        } else {
            all(|rule| &rule.stated_in)
        };
        rule.since = self.start(first_heir_of).filter(|_| rule.check.is_some());
        Ok(Ok(rule))
    }

    /// The pull requests, comments and tracked files that an item cites.
    fn places(&self, item: &Item) -> BTreeSet<String> {
        let place = |id: &crate::model::packet::EntryId| {
            let file = self.bundle.source_paths.iter().find(|(own, _)| own == id).map(|(_, path)| path.clone());
            file.or_else(|| {
                Some(crate::assist::entries::place(self.known.store.evidence.get(&id.as_str().parse().ok()?)?))
            })
        };
        item.cites.iter().filter_map(|citation| place(&citation.id)).collect()
    }

    /// When the oldest of some rules arrived, so that their heir is still measured from then.
    fn start(&self, rules: &[(&String, &Rule)]) -> Option<String> {
        let repo = self.known.trial.repo;
        let head = repo.commit(repo.head().ok()?).ok()?;
        let timeline = Timeline::read(repo, &head, head.committer.time).ok()?;
        Some(
            rules
                .iter()
                .filter_map(|(path, rule)| timeline.start(repo, path, rule))
                .min_by_key(|start| start.at)?
                .commit
                .to_string(),
        )
    }

    /// The instruction files with the old rules' lines taken out of the block, and the new ones' put in.
    fn restate(&self, old: &[Rule], new: &[Rule]) -> Result<Files> {
        let mut files = Files::new();
        for path in old.iter().chain(new).flat_map(|rule| &rule.stated_in.0).collect::<BTreeSet<_>>() {
            let mut content = self.content(path)?.unwrap_or_else(|| files::preamble(path).into());
            // Adding first keeps the block where it is; a rule that keeps its id then loses its first, older line.
            for rule in new.iter().filter(|rule| rule.stated_in.0.contains(path)) {
                content = block::insert(path, &content, &rule.id, &rule.text).map_err(damaged_block)?;
            }
            for rule in old.iter().filter(|rule| rule.stated_in.0.contains(path)) {
                content = block::remove(path, &content, &rule.id).map_err(damaged_block)?;
            }
            files.insert(path.clone(), Some(content).filter(|content| !content.is_empty()));
        }
        Ok(files)
    }
}

/// Globs that cover all that any of the scopes does. One that only excludes starts from every file.
fn covering(scopes: &[&List]) -> List {
    let excludes = |glob: &String| glob.starts_with('!');
    let is_everywhere = scopes.iter().any(|scope| scope.0.iter().all(excludes));
    let stays = |glob: &&String| match excludes(glob) {
        true => scopes.iter().all(|scope| scope.0.contains(glob)),
        false => !is_everywhere,
    };
    List::of(scopes.iter().flat_map(|scope| &scope.0).filter(stays).collect::<BTreeSet<_>>())
}

/// A check that matches what either does, if the two are of a kind that can be joined.
fn either(one: &Check, other: &Check) -> Option<Check> {
    let joined = |a: &List, b: &List| List::of(a.0.iter().chain(&b.0).collect::<BTreeSet<_>>());
    Some(match (&one.regex, &other.regex, &one.words, &other.words) {
        _ if one == other => one.clone(),
        (Some(a), Some(b), ..) => Check { regex: Some(format!("(?:{a})|(?:{b})")), ..Check::default() },
        (.., Some(Words::Banned(a)), Some(Words::Banned(b))) => {
            Check { words: Some(Words::Banned(joined(a, b))), ..Check::default() }
        }
        (.., Some(Words::Mapped(a)), Some(Words::Mapped(b))) => {
            Check { words: Some(Words::Mapped(a.clone().into_iter().chain(b.clone()).collect())), ..Check::default() }
        }
        _ if one.construct.is_empty() || other.construct.is_empty() => return None,
        _ => Check { construct: joined(&one.construct, &other.construct), ..Check::default() },
    })
}
