//! What a set must pass before any judge sees it, and again before it is staged. Fluency cannot argue with these.

use std::collections::BTreeSet;

use anyhow::Result;

use super::bundle::{Bundle, Origin, Target, share};
use super::promote::{Promotion, promote};
use super::set::{Group, Item, Set};
use crate::assist::grounding::Ground;
use crate::domain::words::{count, shorten, telling_words};
use crate::domain::{Oid, Text, paths};
use crate::eval::run::{Outcome, evaluate};
use crate::eval::{Case, CaseStatus, Cases};
use crate::git::Repo;
use crate::instructions::markdown::Markdown;
use crate::propose::files::block_bytes;
use crate::propose::{Proposer, Step};
use crate::rules::file::block;
use crate::rules::outcome::backtest::{Backtest, BacktestVerdict};
use crate::rules::outcome::conflicts::{self, Stance};
use crate::rules::{Checker, Rule, RuleSet};

/// Of each hundred of an item's words, this many must be in what it cites; and of a supported draft's, in its heirs.
const SHARED_PERCENT: usize = 25;

pub struct Checks<'a> {
    known: &'a Proposer<'a>,
    bundle: &'a Bundle,
    /// The accepted cases that pass today.
    cases: Vec<Case>,
}

type Verdict<T = ()> = Result<T, String>;

impl<'a> Checks<'a> {
    pub fn new(known: &'a Proposer<'a>, bundle: &'a Bundle) -> Result<Self> {
        let all = Cases::load(known.trial.repo, known.trial.head_tree)?.all.into_values();
        let cases = all.filter(|case| case.status == CaseStatus::Accepted && passes(case, &known.rules)).collect();
        Ok(Self { known, bundle, cases })
    }

    /// The commits for a set, or the first check that it fails.
    pub fn pass(&self, set: &Set) -> Result<Verdict<Vec<Step>>> {
        let groups = set.groups(self.bundle);
        if let Err(why) = groups.iter().try_for_each(|group| self.wording(group, set)).and_then(|()| self.size(set)) {
            return Ok(Err(why));
        }
        Ok(promote(self.known, self.bundle, &groups, &self.cases)?.and_then(|promotion| {
            self.rules(&promotion)?;
            self.links(&groups, &promotion)?;
            Ok(promotion.steps)
        }))
    }

    fn wording(&self, group: &Group<'_>, set: &Set) -> Verdict {
        let name = group.drafts.first().map_or("a new item".into(), |draft| draft.id.to_string());
        if group.why.iter().all(|why| why.trim().is_empty()) {
            return Err(format!("it gives no reason why {name} is {}", group.kind));
        }
        let is_changed = |item: &&&Item| group.drafts.iter().all(|draft| draft.text != item.text);
        for item in group.items.iter().filter(is_changed) {
            self.item(item).map_err(|why| format!("{:?}: {why}", shorten(&item.text, 60)))?;
        }
        for draft in &group.drafts {
            let heirs = set.items.iter().filter(|item| item.from.contains(&draft.id));
            let kept: BTreeSet<String> = heirs.flat_map(|item| telling_words(&item.text)).collect();
            if let Some(support) =
                draft.support.as_ref().filter(|_| share(&telling_words(&draft.text), &kept) < SHARED_PERCENT)
            {
                return Err(format!("it loses {}, which has {support}", draft.id));
            }
        }
        Ok(())
    }

    fn item(&self, item: &Item) -> Verdict {
        let cited = item.cites.iter().map(|citation| self.bundle.sources.cited(citation));
        let cited: Vec<&str> = cited
            .map(|entry| entry.map(|entry| entry.text.as_str()))
            .collect::<Result<_, _>>()
            .map_err(|why| why.to_string())?;
        let (words, cited) = (telling_words(&item.text), cited.join("\n"));
        let drafts: Vec<&str> = item.drafts(self.bundle).map(|draft| draft.text.as_str()).collect();
        let basis = format!("{cited}\n{}", drafts.join("\n"));
        // Code says in other words what a sentence says about it, so one shared word must do where a draft has the rest.
        if share(&words, &telling_words(&cited)) == 0 || share(&words, &telling_words(&basis)) < SHARED_PERCENT {
            return Err("it cites no source that supports it".into());
        }
        let stances = || drafts.iter().filter_map(|draft| conflicts::between(draft, &item.text));
        if stances().any(|stance| stance == Stance::Contradicts)
            && conflicts::between(&cited, &item.text) != Some(Stance::Agrees)
        {
            return Err("it says the opposite of its draft".into());
        }
        if let Some(mark) = marks(&item.text).find(|mark| !drafts.iter().any(|draft| draft.contains(mark))) {
            return Err(format!("it adds {mark}, which could import a file or hide text"));
        }
        let trial = &self.known.trial;
        Ground { repo: trial.repo, tree: trial.head_tree, cited: &basis }
            .check(&item.text)
            .map_err(|why| why.to_string())
    }

    /// A split may need a few more words than its draft had.
    fn size(&self, set: &Set) -> Verdict {
        let before = Set::original(self.bundle).bytes();
        let most = (before + before / 10).max(self.known.guardrails.budget_bytes);
        if set.bytes() > most {
            Err(format!("it has {}; the most is {most}", count(set.bytes(), "byte")))
        } else {
            Ok(())
        }
    }

    fn rules(&self, promotion: &Promotion) -> Verdict {
        if self.bundle.target != Target::Rules {
            return Ok(());
        }
        let mut after = RuleSet::default();
        for rule in &promotion.rules {
            after.rules.push((
                String::new(),
                Checker::new(rule.clone()).map_err(|flaw| format!("{}: {}", rule.id, flaw.cause))?,
            ));
        }
        if let Some(case) = promotion.cases.iter().find(|case| !passes(case, &after)) {
            return Err(format!("the accepted case {} would fail", case.id));
        }
        for (path, content) in promotion.files.iter().filter_map(|(path, content)| Some((path, content.clone()?))) {
            let size = |text: Text| block_bytes(&text);
            let most = self.known.instructions.text(path).map_or(0, size).max(self.known.guardrails.budget_bytes);
            if Text::decode(content).map_or(0, size) > most {
                return Err(format!("the block in {path} would pass {most} bytes (improve.ruleBudget)"));
            }
        }
        promotion.successions.iter().try_for_each(|(old, new)| self.backtests(old, new))
    }

    /// The new rules must catch as many corrections as any sound old one did, and flag no more accepted code.
    fn backtests(&self, old: &[Rule], new: &[Rule]) -> Verdict {
        let checked = |rules: &[Rule]| -> Vec<_> {
            rules.iter().filter_map(|rule| Some((rule.check.clone()?, rule.paths.clone()))).collect()
        };
        if checked(old) == checked(new) {
            return Ok(());
        }
        let run = |rules: &[Rule]| -> Vec<Backtest> {
            let checkers = rules.iter().filter_map(|rule| Checker::new(rule.clone()).ok()).filter(Checker::is_checked);
            checkers.map(|checker| self.known.trial.run(&checker, None)).collect()
        };
        let (before, after) = (run(old), run(new));
        let is_sound = |one: &&Backtest| !matches!(one.verdict, BacktestVerdict::Refuted | BacktestVerdict::Noisy);
        let caught = before.iter().filter(is_sound).map(|one| one.caught).max().unwrap_or(0);
        let accepted =
            |backtests: &[Backtest]| backtests.iter().map(|one| one.merged.count + one.people.count).sum::<usize>();
        match () {
            () if after.iter().map(|one| one.caught).sum::<usize>() < caught => {
                Err(format!("the backtest gets worse: {} caught {}", old[0].id, count(caught, "correction")))
            }
            () if accepted(&after) > accepted(&before) => {
                Err(format!("the backtest gets worse: {} would flag more accepted code", new[0].id))
            }
            () => Ok(()),
        }
    }

    /// New links must lead somewhere, and so must other pages' links to these notes.
    fn links(&self, groups: &[Group<'_>], promotion: &Promotion) -> Verdict {
        let (repo, tree) = (self.known.trial.repo, self.known.trial.head_tree);
        let was_there =
            |path: &str| repo.file(tree, path).ok().flatten().or(repo.folder(tree, path).ok().flatten()).is_some();
        let exists = |path: &str| promotion.files.get(path).map_or_else(|| was_there(path), Option::is_some);
        let before = |page: &str| {
            repo.file_text(tree, page).ok().flatten().map(|text| text.as_str().to_owned()).unwrap_or_default()
        };
        let after = |page: &str| match promotion.files.get(page) {
            Some(content) => String::from_utf8_lossy(content.as_deref().unwrap_or_default()).into_owned(),
            None => before(page),
        };
        let removed = groups.iter().flat_map(|group| &group.drafts).filter_map(|draft| match &draft.origin {
            Origin::Note(path) if !exists(path) => Some(paths::file_name(path)),
            _ => None,
        });
        let mut pages = BTreeSet::new();
        for name in removed {
            let found = repo.pages_with(tree, name);
            pages.extend(found.map_err(|error| format!("could not search for links to {name}: {error:#}"))?);
        }
        pages.extend(promotion.files.keys().filter(|path| !path.starts_with(".improve/")).cloned());
        for page in pages {
            let old = linked(repo, tree, &page, &before(&page));
            let is_newly_broken = |link: &Option<String>| {
                !link.as_deref().is_some_and(exists) && (!old.contains(link) || link.as_deref().is_some_and(was_there))
            };
            if let Some(link) = linked(repo, tree, &page, &after(&page)).into_iter().find(is_newly_broken) {
                return Err(format!(
                    "{page} would link to {}, which does not exist",
                    link.as_deref().unwrap_or("a place outside the repository")
                ));
            }
        }
        Ok(())
    }
}

/// The words that could import a file, or open or close a comment.
fn marks(text: &str) -> impl Iterator<Item = &str> {
    // Markup can hide the sign of an import. A word alone looks like one even where the whole text has it in code.
    let is_unsafe = |text: &str| !block::safe_sentence(text).split_whitespace().eq(text.split_whitespace());
    let has_any = is_unsafe(text);
    text.split_whitespace().filter(move |word| word.starts_with('@') || (has_any && is_unsafe(word)))
}

fn passes(case: &Case, rules: &RuleSet) -> bool {
    evaluate(case, rules, None, None).outcome == Outcome::Pass
}

/// The files that a page links to; `None` for a link that leaves the repository.
fn linked(repo: &Repo, tree: Oid, page: &str, text: &str) -> Vec<Option<String>> {
    let document = Markdown::parse(text);
    let destinations = document.links.iter().filter_map(|link| text[link.destination.clone()].split(['#', '?']).next());
    let resolve = |destination: &str| {
        let destination = percent_encoding::percent_decode_str(destination).decode_utf8_lossy();
        let from = if destination.starts_with('/') { "" } else { paths::directory(page) };
        repo.follow_links(tree, format!("{from}/{destination}").trim_start_matches('/'))
    };
    destinations.filter(|destination| !destination.is_empty() && !destination.contains(':')).map(resolve).collect()
}
